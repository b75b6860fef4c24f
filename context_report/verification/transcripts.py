"""Checks an efficacy row against the transcripts that it was made from."""

from pathlib import Path

from context_report._util.errors import InputError
from context_report.efficacy.regrade import regraded
from context_report.statement.digests import scan
from context_report.statement.model import Row, Statement
from context_report.verification.row_checks import RowCheck, compare_rows


def check_efficacy(statement: Statement, transcripts: Path) -> RowCheck:
    """Grade a run's folder of `transcripts` again. That a model wrote them stays the producer's claim."""
    stated = statement.rows["efficacy"]
    digests = [each.digest or {} for each in statement.predicate.byproducts or () if each.name == "transcripts"]
    if not digests or digests[0].get("sha256") != scan(transcripts).digests()["sha256"]:
        return RowCheck("efficacy", "differs", "the transcripts at hand are not those that it names")
    model_folder = transcripts.resolve().parent
    run = model_folder.parent.parent
    if not (run / "design.json").is_file():
        reason = "its transcripts are intact, and are not in a run's folder with the design.json that grades them"
        return RowCheck("efficacy", "claimed", reason)
    try:
        fresh = _regrade(run, model_folder, _judge_of(stated), stated.method_version)
    except InputError as error:
        return RowCheck("efficacy", "unchecked", str(error))
    if fresh is None:
        return RowCheck("efficacy", "unchecked", f"{run / 'design.json'} has no design for these transcripts")
    if not stated.is_measured and not fresh.is_measured:
        return RowCheck("efficacy", "claimed")
    return compare_rows(stated, fresh, "its figures follow from its transcripts")


def _judge_of(row: Row) -> str | None:
    """Return the row's judge, if it names one as PROVIDER/ID."""
    judge = row.conditions.stated.get("judgeModel")
    return judge if isinstance(judge, str) and "/" in judge else None


def _regrade(run: Path, model_folder: Path, judge: str | None, method_version: int) -> Row | None:
    for stored, row in regraded(run, judge, method_version):
        if stored.file.with_name(stored.file.stem) == model_folder:
            return Row.from_dict(row.to_dict())
    return None
