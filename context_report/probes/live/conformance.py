"""The live `conformance` row, which is made only if the client used a part that the offline row rejects."""

from collections.abc import Mapping
from dataclasses import replace

from context_report.probes.live.rows import live_row, with_overruled
from context_report.probes.live.session import LiveSession
from context_report.statement.model import Row, result_of
from context_report.statement.values import Disagreement


def corrected_conformance(live: LiveSession, offline_rows: Mapping[str, Row], reachability: Row) -> dict[str, Row]:
    """Return, under its attribute, the row without the findings that `reachability` took back, if it has any."""
    offline, gist = offline_rows["conformance"], reachability.values.offline
    if reachability.result == "Error" or gist is None:
        return {}
    taken_back = {(finding.id, finding.place) for finding in gist.findings or ()}
    wrong = [finding for finding in offline.findings if (finding.id, finding.place) in taken_back]
    if not wrong:
        return {}
    left = tuple(finding for finding in offline.findings if finding not in wrong)
    corrected = replace(offline, result=result_of(left), values=replace(offline.values, findings=left))
    disagreements = [Disagreement(finding.path, str(finding.id), "loads") for finding in wrong]
    return {offline.attribute: with_overruled(live_row(live, offline, corrected, disagreements), wrong)}
