"""Adds to a row what every live row says of itself: the client that was run, and where it differs from the profile."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from context_report.clients.client import Client
from context_report.probes.live.session import LiveSession
from context_report.sandbox import choose_backend
from context_report.statement.findings import Finding, Gap, GapCode, distinct_gaps, worst_first
from context_report.statement.model import Conditions, Row
from context_report.statement.values import Disagreement, FaultValues, OfflineResult, TokenValues, Values

NOT_INSTALLED = "the client does not install it; see reachability."
UNWATCHED = "with no sandbox, the client is made to call no tool, and its hooks can be neither watched nor broken."


def live_row(
    live: LiveSession, offline: Row, corrected: Row, disagreements: Sequence[Disagreement], unseen: Iterable[Gap] = ()
) -> Row:
    """Mark a corrected row as seen in the client. It keeps the gist of the offline row, so the two can be compared."""
    gist = OfflineResult(result=offline.result)
    if isinstance(offline.values, FaultValues):
        gist = replace(gist, fail_mode=offline.values.fail_mode)
    elif isinstance(offline.values, TokenValues):
        gist = replace(gist, always_loaded=offline.values.always_loaded)
    values = replace(corrected.values, offline=gist, disagreements=disagreements)
    return with_unseen(_with_client(live, offline, replace(corrected, values=values)), unseen)


def control_failed(live: LiveSession, offline: Row, cause: str) -> Row:
    """Return the Error row for a run that failed for reasons of ours. It keeps the offline row's findings."""
    reasoning = f"A control failed, so the client's run says nothing of the artifact: {cause.rstrip('.')}."
    values = Values(offline=OfflineResult(result=offline.result, findings=offline.findings))
    return _with_client(live, offline, Row(offline.attribute, "Error", reasoning, values=values))


def not_seen(part: str, reason: str) -> Gap:
    """Name a part of which the client showed nothing."""
    return Gap(part, reason, GapCode.NOT_SEEN_IN_CLIENT)


def with_unseen(row: Row, unseen: Iterable[Gap]) -> Row:
    """Add the parts of which the client showed nothing, and for which the profile's word therefore stands."""
    parts = distinct_gaps(unseen)
    if parts is None:
        return row
    return replace(row, values=replace(row.values, unseen=parts))


def with_overruled(row: Row, findings: Sequence[Finding]) -> Row:
    """Keep, in a live row's gist of the offline one, the findings that the client did not bear out."""
    if not findings or row.values.offline is None:
        return row
    gist = replace(row.values.offline, findings=worst_first(findings))
    return replace(row, values=replace(row.values, offline=gist))


def overruled(finding: Finding) -> Finding:
    """Turn an error that the real client did not bear out into a note, so that it stays on record."""
    if finding.severity != "error":
        return finding
    message = f"The profile expected this, and the client did not bear it out: {finding.message}"
    return replace(finding, severity="note", message=message)


def _with_client(live: LiveSession, offline: Row, row: Row) -> Row:
    """Put the client into a row's conditions, and into the inputs that its hash covers."""
    conditions = offline.conditions
    if conditions.profile is None:
        conditions = replace(conditions, profile=live.context.conditions().profile)
    inputs = [*(offline.inputs or ()), _client_conditions(live, Conditions()).to_dict()]
    return replace(row, conditions=_client_conditions(live, conditions), inputs=inputs)


def _client_conditions(live: LiveSession, base: Conditions) -> Conditions:
    sandbox = choose_backend(isolated=live.isolated).name
    conditions = replace(
        base, evidence="client", sandbox=sandbox, network=not live.isolated, path_with_space=live.spaced
    )
    if isinstance(live.found, Client):
        return replace(conditions, client_version=live.found.version, model=live.found.driver.model)
    return conditions
