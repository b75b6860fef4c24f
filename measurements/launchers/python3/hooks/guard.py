"""Refuse a forced push."""

import re
import sys

if re.search(r'"command": ?"git push( [^"]*)? (-f|--force)[ "]', sys.stdin.read()):
    print("Use --force-with-lease.", file=sys.stderr)
    sys.exit(2)
