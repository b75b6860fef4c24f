"""An efficacy row, held against the transcripts that it was made from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from context_report.efficacy.regrading import regraded
from context_report.errors import InputError
from context_report.review.outcomes import RowCheck, compared
from context_report.statement.digests import scan
from context_report.statement.rows import MEASURED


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
        return RowCheck(
            "efficacy", "claimed", "its transcripts are intact, and its run did not keep how they were graded"
        )
    try:
        rows = (row for own, row in regraded(run) if own.file.with_name(own.file.stem) == shelf)
        fresh = next((row.to_dict() for row in rows), None)
    except InputError as error:
        return RowCheck("efficacy", "unchecked", str(error))
    judge = stated.get("conditions", {}).get("judgeModel")
    if fresh is None or fresh["conditions"]["judgeModel"] != judge:
        return RowCheck(
            "efficacy", "claimed", "its transcripts are intact, and were graded by another judge than the run's"
        )
    if stated["result"] not in MEASURED and fresh["result"] not in MEASURED:
        return RowCheck("efficacy", "claimed")
    return compared("efficacy", stated, fresh, "its figures follow from its transcripts")
