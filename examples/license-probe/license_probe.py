"""A probe for context-report that says whether an artifact ships a license."""

from context_report import Conditions, Finding, Place, ProbeContext, Row, Values


def measure(context: ProbeContext) -> Row:
    """List the license files at the top of the artifact, and warn if there is none."""
    source = context.artifact.source
    if not source.is_folder:
        return Row("x-license", "NotApplicable", "A single file has no room for a license file.")
    files = [name for name in source.names(".") if name.upper().startswith(("LICENSE", "COPYING"))]
    findings = []
    if not files:
        findings.append(Finding("x-no-license", "warning", Place("."), "It has no license file.", "Add a LICENSE."))
    return Row(
        "x-license",
        "WARNED" if findings else "PASSED",
        conditions=Conditions(evidence="static"),
        values=Values(findings=findings, extra={"files": files}),
    )
