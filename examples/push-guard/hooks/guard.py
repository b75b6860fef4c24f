"""Refuse `git push --force`. Exit 2 blocks the call, and stderr tells the model why."""

import json
import sys

words = json.load(sys.stdin)["tool_input"]["command"].split()
if "push" in words and {"-f", "--force"} & set(words):
    print("Use --force-with-lease, so that nobody's commits are lost.", file=sys.stderr)
    sys.exit(2)
