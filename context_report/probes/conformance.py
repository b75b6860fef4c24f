"""conformance: do the files fit what the client accepts?"""

from context_report.probes.context import ProbeContext
from context_report.statement.findings import Gap, describe_gaps
from context_report.statement.model import result_of
from context_report.statement.rows import Row, listed


def conformance(context: ProbeContext) -> Row:
    artifact, servers = context.artifact, context.server_trials
    findings = [*artifact.conformance, *(finding for trial in servers for finding in trial.conformance)]
    gaps = [
        *artifact.gaps,
        *(Gap(trial.server.name, trial.problem.reason) for trial in servers if trial.problem),
    ]
    checked = [
        *artifact.checked,
        *(f"the tools of {trial.server.name}" for trial in servers if not trial.problem),
    ]
    values = {**listed(findings, gaps), "checked": checked or ["the folder's layout"]}
    if gaps and not checked and result_of(findings) == "PASSED":
        return Row("conformance", "NotAvailable", describe_gaps(gaps), values=listed(findings, gaps))
    if not checked and not findings and any(finding.severity == "error" for finding in artifact.reachability):
        return Row(
            "conformance",
            "NotAvailable",
            f"{context.profile.title} reads none of its files; see reachability.",
        )
    return Row("conformance", result_of(findings), conditions=context.conditions(servers), values=values)
