"""Decides from two measurements whether a repair removed its finding and made nothing worse."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from context_report.profiles.registry import client_title
from context_report.repository.clients import in_order
from context_report.repository.fixing.repairs import Repair
from context_report.repository.result import Measured
from context_report.statement.finding_ids import FindingId
from context_report.statement.guard_summary import GUARD_ROW
from context_report.statement.guard_values import GuardValues
from context_report.statement.overview import Overview

_HARMFUL = (
    FindingId.BLOCKS_ORDINARY_INPUT,
    FindingId.GUARD_REFUSES_EVERYTHING,
    FindingId.GUARD_APPROVES,
    FindingId.EDITS_CONFIGURATION,
    FindingId.RUNAWAY,
    FindingId.STOP_LOOP,
)
"""A hook that does one of these is worse than one that never runs."""
_MATTERS_OF_TIMING = (FindingId.SLOW_HOOK, FindingId.FEW_SAMPLES, FindingId.NOISY_SAMPLES)


class _Seen(NamedTuple):
    id: str
    severity: str
    path: str


def objection(repair: Repair, before: Sequence[Measured], after: Sequence[Measured]) -> str | None:
    """Say why a repair must not be applied, or return None if it may be."""
    for target in in_order(each.target for each in before):
        old, new = ([each for each in side if each.target == target] for side in (before, after))
        if loss := next(_losses(repair, old, new), None):
            return f"in {client_title(target)}, {loss}"
    old, new = ([each for each in side if each.target == repair.target] for side in (before, after))
    if _count(repair, new) >= _count(repair, old):
        return "the finding stays"
    return None


def _count(repair: Repair, measured: Sequence[Measured]) -> int:
    return sum(seen.id == repair.finding for seen in _findings(repair, measured).elements())


def _losses(repair: Repair, before: Sequence[Measured], after: Sequence[Measured]) -> Iterator[str]:
    """Yield what got worse for one client.

    Where an error went, a part that never ran may now show the faults that it had all along. Those are no loss.
    """
    old, new = _findings(repair, before), _findings(repair, after)
    is_revived = any(seen.severity == "error" for seen in old - new)
    for seen in new - old:
        is_widened = repair.remedy.keeps_rule and seen.id == FindingId.HOOK_KEY_IGNORED
        is_meant = repair.remedy.keeps_rule and seen.id == FindingId.BLOCKS_ORDINARY_INPUT
        if not is_revived or is_widened or (seen.id in _HARMFUL and not is_meant):
            yield f"it would cause {seen.id}"
    if len(after) < len(before) or _parts_loaded(after) < _parts_loaded(before):
        yield "fewer parts would load"
    if not is_revived and _calls_stopped(after) < _calls_stopped(before):
        yield "fewer risky calls would be stopped"
    rows = {(each.path, each.name): each.statement.rows for each in before}
    for each in after:
        for name, row in rows.get((each.path, each.name), {}).items():
            now = each.statement.rows.get(name)
            if now and now.result == "Error":
                yield f"{name} could not be measured"
            elif now and row.result in ("PASSED", "WARNED") and now.result == "FAILED":
                yield f"{name} would fail"


def _findings(repair: Repair, measured: Sequence[Measured]) -> Counter[_Seen]:
    """Count the errors, warnings and harmful notes. A file that the repair moves counts under its old name."""
    old_names = {repair.change.new.path: repair.change.old.path}
    found: Counter[_Seen] = Counter()
    for each in measured:
        for finding in Overview(each.statement).findings:
            if (finding.severity != "note" or finding.id in _HARMFUL) and finding.id not in _MATTERS_OF_TIMING:
                path = each.located(finding.path)
                found[_Seen(finding.id, finding.severity, old_names.get(path, path))] += 1
    return found


def _parts_loaded(measured: Sequence[Measured]) -> int:
    return sum(bool(component.loads) for each in measured for component in each.components)


def _calls_stopped(measured: Sequence[Measured]) -> int:
    rows = [each.statement.rows.get(GUARD_ROW) for each in measured]
    shares = [row.values_as(GuardValues).risky_stopped for row in rows if row]
    return sum(share.count or 0 for share in shares if share)
