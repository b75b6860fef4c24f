"""Rows from the real client. Each starts from the offline row, and the client has the last word on what happened."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from context_report._util.errors import ContextReportError
from context_report.clients.client import Client
from context_report.clients.scenario import ControlError
from context_report.probes.context import ProbeContext
from context_report.probes.crashes import guarded
from context_report.probes.faults import FAULTS
from context_report.probes.live.context_tokens import context_tokens
from context_report.probes.live.decision import decision
from context_report.probes.live.faults import fault
from context_report.probes.live.interference import interference
from context_report.probes.live.reachability import reachability
from context_report.probes.live.session import Live, bare_request
from context_report.statement.rows import Row

# The longest first. One run serves all four fault rows, so three of them come last.
_PROBES: dict[str, Callable[[Live, Row], Row]] = {
    "fault.timeout": fault,
    "decision": decision,
    "reachability": reachability,
    "cost.context_tokens": context_tokens,
    "interference": interference,
    **dict.fromkeys(FAULTS, fault),
}


def prepare(client: Client | ControlError) -> None:
    """Start on the run that has nothing installed, while the offline rows are being made."""

    def baseline() -> None:
        with suppress(ContextReportError):  # Whoever needs it will meet the same failure.
            if isinstance(client, Client):
                bare_request(client, True, ".")

    threading.Thread(target=baseline, daemon=True).start()


def witnessed(
    context: ProbeContext, client: Client | ControlError, entry: Mapping[str, Any], offline: Mapping[str, Row]
) -> dict[str, Row]:
    """Those of the `offline` rows that a client can bear out, as it shows them."""
    rows = [offline[name] for name in _PROBES if name in offline]
    rows = [row for row in rows if row.result not in ("NotApplicable", "Error")]
    if not rows or offline["reachability"].result == "Error":
        return {}
    spaced = Live(context, client, entry)
    # Reachability finds out whether a space breaks it. The other rows go ahead on what was seen offline.
    guess = spaced.plain if any(trial.survives_space is False for trial in context.hook_trials) else spaced
    seen = _side_by_side([(spaced if row.attribute == "reachability" else guess, row) for row in rows])
    settled = spaced if seen["reachability"].conditions.get("pathWithSpace", guess.spaced) else spaced.plain
    if settled is not guess:
        seen |= _side_by_side([(settled, row) for row in rows if row.attribute != "reachability"])
    return seen


def _side_by_side(work: Sequence[tuple[Live, Row]]) -> dict[str, Row]:
    pool = ThreadPoolExecutor(work[0][0].context.options.clients_at_once if work else 1)
    try:
        futures = {row.attribute: pool.submit(guarded, row.attribute, partial(_row, live, row)) for live, row in work}
        return {attribute: future.result() for attribute, future in futures.items()}
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _row(live: Live, offline: Row) -> Row:
    try:
        return _PROBES[offline.attribute](live, offline)
    except ControlError as error:
        return live.failed(offline, str(error))
