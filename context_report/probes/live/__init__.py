"""Rows from the real client. Each starts from the offline row, and the client has the last word on what happened."""

from collections.abc import Callable

from context_report.probes.faults import FAULTS
from context_report.probes.live.context_tokens import context_tokens
from context_report.probes.live.decision import decision
from context_report.probes.live.faults import fault
from context_report.probes.live.interference import interference
from context_report.probes.live.reachability import reachability
from context_report.probes.live.session import Live
from context_report.statement.rows import Row
from context_report.witness.scene import ControlError

_PROBES: dict[str, Callable[[Live, Row], Row]] = {
    "reachability": reachability,
    "decision": decision,
    **dict.fromkeys(FAULTS, fault),
    "cost.context_tokens": context_tokens,
    "interference": interference,
}


def witnessed(live: Live, offline: Row) -> Row:
    """The row as the client shows it."""
    if offline.attribute not in _PROBES or offline.result == "NotApplicable":
        return offline
    try:
        return _PROBES[offline.attribute](live, offline)
    except ControlError as error:
        return live.failed(offline, str(error))


__all__ = ["Live", "witnessed"]
