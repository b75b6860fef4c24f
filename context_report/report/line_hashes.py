"""Computes `primaryLocationLineHash`, the only fingerprint by which GitHub's code scanning tells alerts apart.

GitHub's upload action computes it too, and warns of each result whose value is not the same as its own.
"""

import re
import struct
from collections import Counter
from pathlib import Path

from context_report._util.files import read_within

_WINDOW = 100
_BASE = 37
_END_OF_FILE = 0xFFFF


def line_hashes(text: str) -> list[str]:
    """Return a hash for each line: of the 100 UTF-16 code units from its start, without spaces and tabs."""
    data = re.sub(r"[ \t]", "", re.sub(r"\r\n?", "\n", text)).encode("utf-16-le")
    units = [unit for (unit,) in struct.iter_unpack("<H", data)]
    starts = [0, *(index + 1 for index, unit in enumerate(units) if unit == ord("\n"))]
    units += [_END_OF_FILE, *[0] * _WINDOW]
    seen: Counter[int] = Counter()
    hashes = []
    for start in starts:
        value = 0
        for unit in units[start : start + _WINDOW]:
            value = (value * _BASE + unit) % 2**64
        seen[value] += 1
        hashes.append(f"{value:x}:{seen[value]}")
    return hashes


def file_line_hashes(root: Path, path: str) -> list[str]:
    """Return the hashes of a file's lines, or none if it cannot be read."""
    text = read_within(root, path)
    return [] if text is None else line_hashes(text)
