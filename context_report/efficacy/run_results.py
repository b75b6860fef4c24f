"""Writing down what a run found: its statements, its summary, and the index of all runs."""

import copy
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from context_report._util.files import dump_json, now, read_json, write_text
from context_report.efficacy.run_folders import statements_in
from context_report.efficacy.summaries import read_index, render_history, run_markdown


def with_rows(
    statement: Mapping[str, Any], rows: Sequence[Mapping[str, Any]], byproducts: Sequence[Any]
) -> dict[str, Any]:
    """A copy of a statement, with these rows in the place of its own of the same names."""
    changed = copy.deepcopy(dict(statement))
    predicate = changed["predicate"]
    by_name = {row["attribute"]: row for row in (*predicate["attributes"], *rows)}
    predicate |= {"attributes": list(by_name.values()), **({"byproducts": list(byproducts)} if byproducts else {})}
    return changed


def write_if_changed(file: Path, statement: Mapping[str, Any]) -> None:
    """A statement that says the same already stays as it is."""
    if not file.exists() or _gist(read_json(file)) != _gist(statement):
        write_text(file, dump_json(statement))


def _gist(statement: Any) -> object:
    """All that a resumed run can change. The clock and the timings differ every time."""
    try:
        predicate = statement["predicate"]
        claimed = [row for row in predicate["attributes"] if row["basis"] == "claimed"]
        return dump_json([statement["subject"], predicate["target"], claimed, predicate.get("byproducts")])
    except (KeyError, TypeError):
        return None


def summarise(out: Path, folder: Path, started: str) -> None:
    from filelock import FileLock

    rows = []
    for each in statements_in(folder):
        row = each.row()
        estimate = row.get("estimate")
        bounds = estimate and [estimate["confidenceInterval"][key] for key in ("lowerBound", "upperBound")]
        figures = [estimate["pointEstimate"], *bounds] if estimate and bounds else None
        rows.append({"subject": each.subject, "model": each.model, "result": row["result"], "estimate": figures})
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
