"""Writing down what a run found: its statements, its summary, and the index of all runs."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from context_report._util.files import dump_json, now, read_json, write_text
from context_report.efficacy.run_folders import RunStatement, read_index, statements_in
from context_report.efficacy.summaries import render_history, run_markdown
from context_report.statement.model import Resource, Row, Statement
from context_report.statement.records import to_json


def with_rows(statement: Statement, rows: Sequence[Row], byproducts: Sequence[Resource]) -> Statement:
    """Return a copy of a statement, with these rows in the place of its own of the same names."""
    predicate = statement.predicate
    by_name = {row.attribute: row for row in (*predicate.attributes, *rows)}
    predicate = replace(predicate, attributes=list(by_name.values()), byproducts=byproducts or predicate.byproducts)
    return replace(statement, predicate=predicate)


def write_if_changed(file: Path, statement: Statement) -> None:
    """Write a statement, unless the file says the same already."""
    if file.exists():
        stored = read_json(file)
        if isinstance(stored, dict) and _lasting_parts(Statement.from_dict(stored)) == _lasting_parts(statement):
            return
    write_text(file, dump_json(statement.to_dict()))


def _lasting_parts(statement: Statement) -> object:
    """Return all that a resumed run can change, without the clock and the timings, which differ every time."""
    predicate = statement.predicate
    claimed = [row for row in predicate.attributes if row.basis == "claimed"]
    return to_json([statement.subjects, predicate.target, claimed, predicate.byproducts])


def _index_row(stated: RunStatement) -> dict[str, Any]:
    row, figures = stated.row(), None
    if row.estimate:
        interval = row.estimate.confidence_interval
        figures = [row.estimate.point_estimate, interval.lower_bound, interval.upper_bound]
    return {"subject": stated.subject, "model": stated.model, "result": row.result, "estimate": figures}


def summarise(out: Path, folder: Path, started: str) -> None:
    """Write the SUMMARY.md of the run in `folder`, and enter the run in the out folder's runs.json and SUMMARY.md."""
    from filelock import FileLock

    rows = [_index_row(each) for each in statements_in(folder)]
    write_text(folder / "SUMMARY.md", run_markdown(folder))
    if folder == out:
        return
    with FileLock(out / ".lock"):
        index = {entry["runId"]: entry for entry in read_index(out)}
        index[folder.name] = {
            "runId": folder.name,
            "startedOn": index.get(folder.name, {}).get("startedOn", started),
            "finishedOn": now(),
            "manifestSha256": hashlib.sha256((folder / "manifest.json").read_bytes()).hexdigest(),
            "rows": rows,
        }
        write_text(out / "runs.json", dump_json([index[name] for name in sorted(index)]))
        write_text(out / "SUMMARY.md", render_history(out))
