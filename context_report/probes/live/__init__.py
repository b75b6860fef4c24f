"""Corrects the offline rows by what the real client does. The client has the last word on what happened.

A plugin is installed with the client's own flag or marketplace commands, and any other part is put where the client
looks for it, all under a path with a space. If the space breaks it, it gets the warning `path-with-space`, and the
rest is measured without one. Its files are edited in only three ways: a hook that has `args` is registered through
the wrapper; a Claude Code manifest loses its `dependencies` and `defaultEnabled`, and its options get dummy defaults;
and for the fault rows timeouts are cut to about a second.

Nobody is there to answer a hook that asks, so `ask` is told from `deny` by the hook's own answer. Cases share a
conversation, and one that then differs from the offline answer is tried again in a conversation of its own. A hook
counts as not started only if a hook of ours was started for the same event and call.
"""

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
from context_report.probes.crashes import row_or_error
from context_report.probes.faults import FAULTS
from context_report.probes.live.conformance import corrected_conformance
from context_report.probes.live.context_tokens import context_tokens
from context_report.probes.live.decision import decision
from context_report.probes.live.faults import fault
from context_report.probes.live.guard import guard
from context_report.probes.live.interference import interference
from context_report.probes.live.reachability import reachability
from context_report.probes.live.rows import UNWATCHED, control_failed, not_seen, with_unseen
from context_report.probes.live.session import LiveSession, baseline_request
from context_report.statement.model import Row

# The slowest come first. One run serves all four fault rows, so three of them come last.
_LIVE_PROBES: dict[str, Callable[[LiveSession, Row], Row]] = {
    "fault.timeout": fault,
    "x-guard": guard,
    "decision": decision,
    "reachability": reachability,
    "cost.context_tokens": context_tokens,
    "interference": interference,
    **dict.fromkeys(FAULTS, fault),
}
_OF_HOOKS = ("x-guard", "decision", *FAULTS)
_SAFE_WITHOUT_SANDBOX = ("reachability", "cost.context_tokens")


def start_baseline(client: Client | ControlError) -> None:
    """Start the client's run with nothing installed in the background, while the offline rows are being made."""

    def run() -> None:
        with suppress(ContextReportError):  # Whoever needs the baseline will meet the same failure.
            if isinstance(client, Client):
                baseline_request(client, True, ".")

    threading.Thread(target=run, daemon=True).start()


def live_rows(
    context: ProbeContext, client: Client | ControlError, entry: Mapping[str, Any], offline: Mapping[str, Row]
) -> dict[str, Row]:
    """Return those of the `offline` rows that a client can confirm, as the client shows them."""
    rows = _confirmable(offline)
    if not context.profile.events:
        rows = [row for row in rows if row.attribute not in _OF_HOOKS]
    if not rows or offline["reachability"].result == "Error" or not _can_be_installed(context):
        return {}
    spaced = LiveSession(context, client, entry)
    # Reachability finds out whether a space in the path breaks it. The other rows go ahead on what was seen offline.
    guess = spaced
    if any(trial.survives_space is False for trial in context.hook_trials):
        guess = spaced.without_space
    work = [(spaced if row.attribute == "reachability" else guess, row) for row in rows]
    seen = _in_parallel(work, context.options.clients_at_once)
    with_space = seen["reachability"].conditions.path_with_space
    if with_space is not None and with_space != guess.spaced:
        settled = spaced if with_space else spaced.without_space
        work = [(settled, row) for row in rows if row.attribute != "reachability"]
        seen |= _in_parallel(work, context.options.clients_at_once)
    return seen | corrected_conformance(spaced, offline, seen["reachability"])


def _can_be_installed(context: ProbeContext) -> bool:
    """Return False for a plugin or a hook, if the client takes none in a form that we know."""
    profile, kind = context.profile, context.artifact.kind
    return not ((kind == "plugin" and not profile.layouts) or (kind == "hook" and not profile.events))


def _confirmable(offline: Mapping[str, Row]) -> list[Row]:
    rows = [offline[attribute] for attribute in _LIVE_PROBES if attribute in offline]
    return [row for row in rows if row.result not in ("NotApplicable", "Error")]


def _in_parallel(work: Sequence[tuple[LiveSession, Row]], workers: int) -> dict[str, Row]:
    pool = ThreadPoolExecutor(workers)
    try:
        futures = {
            row.attribute: pool.submit(row_or_error, row.attribute, partial(_live_row, live, row)) for live, row in work
        }
        return {attribute: future.result() for attribute, future in futures.items()}
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _live_row(live: LiveSession, offline: Row) -> Row:
    if not live.isolated and offline.attribute not in _SAFE_WITHOUT_SANDBOX:
        return with_unseen(offline, [not_seen("every part", UNWATCHED)])
    try:
        return _LIVE_PROBES[offline.attribute](live, offline)
    except ControlError as error:
        return control_failed(live, offline, str(error))
