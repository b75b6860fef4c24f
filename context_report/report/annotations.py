"""Turns the result of `check` into GitHub's annotations, which show a message at a line of a pull request."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from context_report._util.text import one_line, some
from context_report.profiles.registry import client_title
from context_report.repository.changes.comparison import compare
from context_report.repository.changes.display import title_of
from context_report.repository.changes.model import Change, ChangeKind
from context_report.repository.result import CheckResult

_MOST_MESSAGES = 10
_DATA_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _DATA_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


class _Heading(NamedTuple):
    """What the changes of one annotation have in common."""

    level: str
    title: str
    path: str
    line: int | None


def annotations(result: CheckResult, workspace: Path) -> Iterator[str]:
    """Yield a workflow command for what got worse, errors first. With no earlier commit, every finding is new.

    GitHub shows only ten of each level, so changes of one sort at one place share an annotation.
    """
    diff = result.changes or compare(CheckResult(result.root, []), result)
    groups: dict[_Heading, list[Change]] = {}
    explained = {each.subject for each in diff.changes if each.fails and each.kind is not ChangeKind.WORSE_RESULT}
    for change in sorted(diff.changes, key=lambda each: not each.fails):
        if change.kind is ChangeKind.WORSE_RESULT and change.subject in explained:
            continue  # Another annotation gives the cause, at its place.
        if change.fails or (change.kind is ChangeKind.NEW_FINDING and change.severity == "warning"):
            level = "error" if change.fails else "warning"
            heading = _Heading(level, change.id or title_of(change), change.path, change.line)
            groups.setdefault(heading, []).append(change)
    for heading, changes in groups.items():
        properties = {"title": heading.title}
        file = Path(os.path.relpath(result.root / heading.path, workspace))
        if os.pardir not in file.parts and not (workspace / file).is_dir():
            properties |= {"file": file.as_posix(), "line": str(heading.line or 1)}
        listed = ",".join(f"{name}={one_line(text).translate(_PROPERTY_ESCAPES)}" for name, text in properties.items())
        yield f"::{heading.level} {listed}::{_message(changes).translate(_DATA_ESCAPES)}"


def _message(changes: list[Change]) -> str:
    """Return each message and fix once, and then the subjects and clients that they hold for."""
    messages = list(dict.fromkeys(change.message for change in changes))
    lines = messages[:_MOST_MESSAGES]
    if len(messages) > _MOST_MESSAGES:
        lines.append(f"and {len(messages) - _MOST_MESSAGES:,} more")
    fixes = dict.fromkeys(f"Fix: {change.fix}" for change in changes if change.fix)
    lines += list(fixes)[:_MOST_MESSAGES]
    labels = dict.fromkeys(f"{each.subject} for {client_title(each.target)}" for each in changes if each.target)
    if labels:
        lines.append(f"In {some(list(labels))}.")
    return "\n".join(map(one_line, lines))
