"""An efficacy row, held against the transcripts that it was made from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report.efficacy.regrade import regraded
from context_report.statement.digests import scan
from context_report.statement.model import MEASURED
from context_report.verification.row_checks import RowCheck, compared


def check_efficacy(statement: Mapping[str, Any], folder: Path) -> RowCheck:
    """`folder` is the `transcripts` of a run. That a model wrote them stays the producer's claim."""
    predicate = statement["predicate"]
    stated = next(row for row in predicate["attributes"] if row["attribute"] == "efficacy")
    digests = [each.get("digest", {}) for each in predicate.get("byproducts", ()) if each.get("name") == "transcripts"]
    if not digests or digests[0].get("sha256") != scan(folder).digests()["sha256"]:
        return RowCheck("efficacy", "differs", "the transcripts at hand are not those that it names")
    shelf = folder.resolve().parent
    run = shelf.parent.parent
    if not (run / "design.json").is_file():
        reason = "its transcripts are intact, and are not in a run's folder with the design.json that grades them"
        return RowCheck("efficacy", "claimed", reason)
    judge = stated.get("conditions", {}).get("judgeModel")
    try:
        graded = regraded(run, judge if isinstance(judge, str) and "/" in judge else None)
        rows = (row for own, row in graded if own.file.with_name(own.file.stem) == shelf)
        fresh = next((row.to_dict() for row in rows), None)
    except InputError as error:
        return RowCheck("efficacy", "unchecked", str(error))
    if fresh is None:
        return RowCheck("efficacy", "unchecked", f"{run / 'design.json'} has no design for these transcripts")
    if stated["result"] not in MEASURED and fresh["result"] not in MEASURED:
        return RowCheck("efficacy", "claimed")
    return compared("efficacy", stated, fresh, "its figures follow from its transcripts")
