"""Each row of a statement, held against a fresh measurement. Which rows there must be is ours to say."""

from collections.abc import Mapping, Sequence
from typing import Any

from context_report._util.text import short, some
from context_report.statement.digests import TREE_DIGEST, input_hash
from context_report.statement.fields import nested, records
from context_report.statement.finding_ids import FindingId
from context_report.statement.schema import ATTRIBUTES, extension_attribute
from context_report.verification.latency import check_latency
from context_report.verification.remeasure import (
    Repeat,
    Supplies,
    UnrepeatableError,
    repeat,
    settings_digest,
    was_put_to_client,
)
from context_report.verification.row_checks import Difference, RowCheck, compared
from context_report.verification.subject_location import other_place, under_its_name
from context_report.verification.v01 import check_v01_row

Row = Mapping[str, Any]

_LATENCY = ("cost.latency_ms", extension_attribute("cost.latency_ms"))
_OURS = (*ATTRIBUTES, *(extension_attribute(name) for name in ATTRIBUTES if name != "efficacy"))
_LACKS = (FindingId.PROGRAM_MISSING, FindingId.DEPENDENCY_MISSING)


def rederive(statement: Mapping[str, Any], supplies: Supplies, obstacle: str = "") -> list[RowCheck]:
    """With an `obstacle` nothing is measured, and the rows that would have been are unchecked for that reason."""
    checks, again = _attempt(statement, supplies, obstacle)
    if again is None or not _differing(checks):
        return checks
    if doubt := other_place(statement, again.statement, supplies):
        return _excused(checks, _differing(checks), doubt)
    with under_its_name(statement, supplies) as renamed:
        if renamed:
            retried, second = _attempt(statement, renamed, "")
            if second and len(_differing(retried)) < len(_differing(checks)):
                checks, again, supplies = retried, second, renamed
        unsteady = _unsteady(_differing(checks), statement, again, supplies)
    return _excused(checks, unsteady, "it comes out differently each time that it is measured here")


def _differing(checks: Sequence[RowCheck]) -> list[str]:
    """The rows whose content differs, as against those that are missing or repeated."""
    return [check.attribute for check in checks if check.differences and check.differences[0].at != "basis"]


def _excused(checks: Sequence[RowCheck], names: Sequence[str], reason: str) -> list[RowCheck]:
    return [RowCheck(each.attribute, "unchecked", reason) if each.attribute in names else each for each in checks]


def _unsteady(names: Sequence[str], statement: Mapping[str, Any], again: Repeat, supplies: Supplies) -> list[str]:
    """Those of the rows that rest on code which does not do the same twice."""
    first = _rows(again.statement)
    ran = [name for name in names if nested(first[name], "conditions").get("evidence") in ("executed", "client")]
    if not (ran := [name for name in ran if name not in _LATENCY]):
        return []
    try:
        second = _rows(repeat(statement, supplies).statement)
    except UnrepeatableError:
        return ran
    return [name for name in ran if first[name] != second.get(name)]


def _attempt(statement: Mapping[str, Any], supplies: Supplies, obstacle: str) -> tuple[list[RowCheck], Repeat | None]:
    stated: dict[str, list[Row]] = {name: [] for name in ATTRIBUTES}
    for row in statement["predicate"]["attributes"]:
        stated.setdefault(row["attribute"], []).append(row)
    ours, again = settings_digest(statement) is not None, None
    if ours and TREE_DIGEST not in statement["subject"][0]["digest"]:
        obstacle = obstacle or f"the statement lacks its {TREE_DIGEST} digest"
    if ours and not obstacle:
        try:
            again = repeat(statement, supplies)
        except UnrepeatableError as error:
            obstacle = str(error)
    for name in _rows(again.statement) if again else ():
        stated.setdefault(name, [])
    checks = []
    for name, rows in stated.items():
        if check := (again and _check_twin(name, statement, again.statement)) or _check_place(name, rows):
            checks.append(check)
        elif obstacle:
            checks.append(RowCheck(name, "unchecked", obstacle))
        else:
            checks.append(
                _check(rows[0], statement, again, supplies) if again else check_v01_row(rows[0], statement, supplies)
            )
    return checks, again


def _rows(statement: Mapping[str, Any]) -> dict[str, Row]:
    return {row["attribute"]: row for row in statement["predicate"]["attributes"]}


def _check_twin(name: str, statement: Mapping[str, Any], fresh: Mapping[str, Any]) -> RowCheck | None:
    """Whether a row has an `x-` twin can depend on what the machine could run. Its stub says whether it has."""
    twin = name if name.startswith("x-") else extension_attribute(name)
    there, here = _rows(statement), _rows(fresh)
    if twin not in _OURS or (twin in there) == (twin in here):
        return None
    stub = next(there.get(each, {}) for each in ATTRIBUTES if twin == extension_attribute(each))
    consistent = stub.get("result") == "NotApplicable" and (twin in stub.get("reasoning", "")) == (twin in there)
    if consistent and _parts(there.get("reachability", {})) != _parts(here["reachability"]):
        return RowCheck(name, "unchecked", "one of the two machines could not run all of it")
    return None


def _check_place(name: str, rows: Sequence[Row]) -> RowCheck | None:
    """What can be said of a row with no measuring."""
    if len(rows) != 1:
        return RowCheck(name, "differs", f"the row is there {len(rows)} times" if rows else "the row is missing")
    if name == "efficacy" or (name not in _OURS and rows[0]["basis"] == "claimed"):
        return RowCheck(name, "claimed")
    if name not in _OURS:
        return RowCheck(name, "unchecked", "this release does not know how to derive it")
    if rows[0]["basis"] != "re-derivable":
        return RowCheck(name, "differs", "", [Difference("basis", rows[0]["basis"], "re-derivable")])
    return None


def _check(stated: Row, statement: Mapping[str, Any], again: Repeat, supplies: Supplies) -> RowCheck:
    name, conditions = stated["attribute"], stated.get("conditions", {})
    if (fresh := _rows(again.statement).get(name)) is None:
        return RowCheck(name, "differs", "measuring again gives no such row")
    if conditions.get("sandbox") == "none" and "sandbox" in fresh.get("conditions", {}):
        # Code that was run with no isolation there is run with it here.
        fresh = {**fresh, "conditions": {**fresh["conditions"], "sandbox": "none", "network": True}}
    if name in _LATENCY and "n" in fresh.get("conditions", {}):
        check = check_latency(stated, _with_stated_n(fresh, conditions.get("n"), again.statement))
    else:
        check = compared(name, stated, fresh)
    if check.outcome == "differs" and (excuse := _excuse(stated, fresh, statement, again, supplies)):
        return RowCheck(name, "unchecked", excuse)
    return check


def _with_stated_n(fresh: Row, n: Any, statement: Mapping[str, Any]) -> Row:
    target = statement["predicate"]["target"]
    about = (
        statement["subject"][0]["digest"]["sha256"],
        target["name"],
        target.get("annotations", {}).get("clientVersion"),
    )
    hashed = input_hash(*about, fresh["attribute"], settings_digest(statement), n)
    return {**fresh, "conditions": {**fresh["conditions"], "n": n}, "inputHash": hashed}


def _excuse(stated: Row, fresh: Row, statement: Mapping[str, Any], again: Repeat, supplies: Supplies) -> str:
    """Why two rows that differ need not contradict each other: one side had something that the other lacked."""
    there, here = stated.get("conditions", {}), fresh.get("conditions", {})
    if again.no_client and was_put_to_client(stated):
        return again.no_client
    if fresh["result"] == "Error":
        return f"measuring it here failed: {fresh['reasoning']}"
    if there.get("tokenizer", here.get("tokenizer")) != here.get("tokenizer"):
        return f"it was counted with {short(there['tokenizer'], 60)}; pass that as --tokenizer if you trust it"
    if there.get("casesSha256") != here.get("casesSha256") and (supplies.cases or "casesSha256" in there):
        return "it was measured with other decision cases; pass the same --cases, or none if none was given"
    if there.get("with", []) != here.get("with", []) and "with" in there and "with" in here:
        return "it was measured beside other artifacts; pass the same ones, in order, with --with"
    gaps_there, gaps_here = (_parts(row) for row in (stated, fresh))
    new = [gap for gap in records(nested(fresh, "values"), "unmeasured") if str(gap.get("part")) not in gaps_there]
    if new and "executed" in (there.get("evidence"), here.get("evidence")):
        return f"{short(new[0].get('part'))} could not be measured here: {new[0].get('reason')}"
    if here.get("evidence") in ("executed", "client") or "programs" in here:
        if one_sided := sorted(_lacks(statement) ^ _lacks(again.statement)):
            return (
                f"this machine and the one that it was measured on have different programs: {short(one_sided[0], 160)}"
            )
        if gaps_there - gaps_here:
            return f"{some(sorted(gaps_there - gaps_here))} could not be measured where it was made, and can be here"
    return ""


def _parts(row: Row) -> set[str]:
    return {str(gap.get("part")) for gap in records(nested(row, "values"), "unmeasured")}


def _lacks(statement: Mapping[str, Any]) -> set[str]:
    findings = records(nested(_rows(statement).get("reachability", {}), "values"), "findings")
    return {str(each.get("message")) for each in findings if each.get("id") in _LACKS}
