"""Print the seconds in all the durations given."""

import sys

from durations import parse

if __name__ == "__main__":
    print(sum(map(parse, sys.argv[1:])))
