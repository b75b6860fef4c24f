"""conformance: do the files fit what the client accepts?"""

from context_report.probes.context import Survey
from context_report.statement.rows import Gap, Row, explain, listed, result_of


def conformance(survey: Survey) -> Row:
    artifact, servers = survey.artifact, survey.server_trials
    findings = [*artifact.conformance, *(finding for trial in servers for finding in trial.conformance)]
    gaps = [
        *artifact.gaps,
        *(Gap(trial.server.name, trial.trouble.reason) for trial in servers if trial.trouble),
    ]
    checked = [
        *artifact.checked,
        *(f"the tools of {trial.server.name}" for trial in servers if not trial.trouble),
    ]
    values = {**listed(findings, gaps), "checked": checked or ["the folder's layout"]}
    if gaps and not checked and result_of(findings) == "PASSED":
        return Row("conformance", "NotAvailable", explain(gaps), values=listed(findings, gaps))
    if not checked and not findings and any(finding.severity == "error" for finding in artifact.reachability):
        return Row(
            "conformance",
            "NotAvailable",
            f"{survey.profile.title} reads none of its files; see reachability.",
        )
    return Row("conformance", result_of(findings), conditions=survey.conditions(servers), values=values)
