"""Replaces the dates, times and random ids in a command's output, so that a row is the same on any day."""

import re

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:uary|ruary|ch|il|e|y|ust|tember|ober|ember)?"
_FIXED = (
    (re.compile(r"\b(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?\b"), "Mon"),
    (re.compile(rf"\b\d\d? {_MONTH}\b|\b{_MONTH} +\d\d?\b"), "Jan 00"),
    (re.compile(rf"\b{_MONTH}(?= \d)"), "Jan"),
    (re.compile(r"\b\d\d?/\d\d?/\d{4}\b|\d{4}[-/]\d\d[-/]\d\d"), "0000-00-00"),
    (re.compile(r"(?<!\d)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s[AP]M\b)?"), "00:00:00"),
    (re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"), "00000000-0000-0000-0000-000000000000"),
    (re.compile(r"\b\d{8}(?:[-_T]?\d{2,})?(?:\.\d+)?\b"), "0"),
)
_NUMBERED = re.compile(r"\b[^\W\d]*\d\w*")
_PLACEHOLDER = re.compile(r"(?:Mon,? )?Jan 00|0000-00-00T?|00:00:00Z?")
_VARYING = re.compile(r"\b(0x)?(?=\w*\d)[0-9a-f-]{5,}\b|\b\d+(\.\d+)?|\btmp[\w.]{6,}")


def normalize(text: str, again: str | None = None) -> str:
    """Return `text` with fixed values in place of its dates, times and ids.

    `again` is the output of another run. Numbers that differ between the two are fixed as well.
    """
    for pattern, fixed in _FIXED:
        text = pattern.sub(fixed, text)
    if again is None:
        return text
    others = _NUMBERED.findall(normalize(again))
    if len(others) != len(_NUMBERED.findall(text)):
        return text
    other = iter(others)
    return _NUMBERED.sub(lambda match: match[0] if match[0] == next(other) else "0", text)


def masked(line: str) -> str:
    """Return a line of a diagnostic with `#` in place of all that may differ in the next run."""
    return _VARYING.sub("#", _PLACEHOLDER.sub("#", normalize(line)))
