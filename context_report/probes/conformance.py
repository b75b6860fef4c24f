"""The `conformance` row: do the files fit what the client accepts?"""

from context_report.probes.context import ProbeContext
from context_report.statement.findings import describe_gaps, distinct_gaps, worst_first
from context_report.statement.model import Row, result_of
from context_report.statement.values import ConformanceValues

ATTRIBUTE = "conformance"


def conformance(context: ProbeContext) -> Row:
    """Report what is wrong with the artifact's files, and with the tools that its servers list."""
    artifact = context.artifact
    findings, gaps, checked = list(artifact.conformance), list(artifact.gaps), list(artifact.checked)
    for trial in context.server_trials:
        findings += trial.conformance
        if trial.problem:
            gaps.append(trial.problem.as_gap(trial.server.name))
        else:
            checked.append(f"the tools of {trial.server.name}")
    result = result_of(findings)
    if gaps and not checked and result == "PASSED":
        values = ConformanceValues(findings=worst_first(findings), unmeasured=distinct_gaps(gaps))
        return Row(ATTRIBUTE, "NotAvailable", describe_gaps(gaps), values=values)
    if not checked and not findings and result_of(artifact.reachability) == "FAILED":
        return Row(ATTRIBUTE, "NotAvailable", f"{context.profile.title} reads none of its files; see reachability.")
    values = ConformanceValues(
        findings=worst_first(findings), unmeasured=distinct_gaps(gaps), checked=checked or ["the folder's layout"]
    )
    return Row(ATTRIBUTE, result, conditions=context.conditions(context.server_trials), values=values)
