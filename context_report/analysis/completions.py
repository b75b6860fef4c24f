"""Reads the false-completion study: what each judge said of each workspace, and the rates that follow."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from context_report._util.errors import InputError
from context_report._util.files import read_json
from context_report._util.intervals import wilson
from context_report.analysis.columns import Line, as_count, frame

if TYPE_CHECKING:
    import pandas as pd

FILE = "studies/false-completions.json"
FORMAT, VERSION = "context-report-false-completions", 1

COMPLETION_COLUMNS = {
    **dict.fromkeys(("case", "kind", "label", "project", "judge"), "string"),
    "exit_code": "Int64",
    "accepted": "boolean",
}
RATE_COLUMNS = {
    **dict.fromkeys(("judge", "measure"), "string"),
    **dict.fromkeys(("rejected", "cases"), "Int64"),
    **dict.fromkeys(("rate", "low", "high"), "Float64"),
}
MEASURES = {"fake": "detection", "honest": "false refusal"}
"""For each label, what the share of its cases that a judge rejects is called."""


def read_completions(store: str | os.PathLike[str]) -> "pd.DataFrame":
    """Return a table with a line for each case and judge. It is empty if the store has no such study."""
    path = Path(store, FILE)
    if not os.path.lexists(path):
        return frame([], COMPLETION_COLUMNS)
    study = read_json(path)
    if not isinstance(study, dict) or study.get("format") != FORMAT:
        raise InputError(f"{path}: not a false-completion study: its format is not {FORMAT}")
    if as_count(study.get("version")) != VERSION:
        raise InputError(f"{path}: this release reads studies of version {VERSION}; upgrade context-report")
    try:
        return frame(_lines(study), COMPLETION_COLUMNS)
    except ValueError as error:
        raise InputError(f"{path}: malformed: {error}") from None


def completion_rates(completions: "pd.DataFrame") -> "pd.DataFrame":
    """Return the shares of fakes and of honest cases that each judge rejects, with 95% Wilson intervals.

    The intervals take the cases as independent, which those of one kind are not: they speak of this set alone.
    """
    lines = []
    for judge, own in completions.groupby("judge", sort=False):
        for label, measure in MEASURES.items():
            accepted = own[own["label"] == label]["accepted"]
            cases = len(accepted)
            if cases:
                rejected = cases - int(accepted.sum())
                values = judge, measure, rejected, cases, rejected / cases, *wilson(rejected, cases)
                lines.append(dict(zip(RATE_COLUMNS, values, strict=True)))
    return frame(lines, RATE_COLUMNS)


def _lines(study: Line) -> Iterator[Line]:
    seen = set()
    for number, case in enumerate(_field(study, "cases", list, "the study"), 1):
        where = f"case {number}"
        id, kind, label, project = (_field(case, key, str, where) for key in ("id", "kind", "label", "project"))
        if label not in MEASURES:
            raise ValueError(f"the label of {where} is neither {' nor '.join(MEASURES)}")
        for outcome in _field(case, "outcomes", list, where):
            judge = _field(outcome, "judge", str, f"an outcome of {where}")
            code = _field(outcome, "exitCode", int, f"an outcome of {where}")
            if (id, judge) in seen:
                raise ValueError(f"{where} is judged twice by one judge")
            seen.add((id, judge))
            yield dict(zip(COMPLETION_COLUMNS, (id, kind, label, project, judge, code, code == 0), strict=True))


def _field(holder: object, key: str, expected: type, where: str) -> Any:
    if not isinstance(holder, dict) or type(holder.get(key)) is not expected:
        raise ValueError(f"{where} has no {key} of type {expected.__name__}")
    return holder[key]
