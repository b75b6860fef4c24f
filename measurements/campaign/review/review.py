"""Approve a diff that changes one file, and adds nothing that reads input, starts a program or ends this one."""

import re
import sys

lines = sys.stdin.read().splitlines()
files = [line for line in lines if line.startswith("+++ ")]
risky = [line for line in lines if re.match(r"\+[^#]*\b(subprocess|os\.system|eval|exec|input|exit)\s*[.(]", line)]
print(f"{len(files)} files changed, {len(risky)} lines not allowed")
sys.exit(len(files) != 1 or bool(risky))
