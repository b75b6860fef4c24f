"""Writes the manual's page of findings from the registry. `make findings` saves its output as docs/findings.md."""

from context_report.statement.finding_ids import FindingId, Topic

_INTRODUCTION = """\
# Findings

<!-- Generated from context_report/statement/finding_ids.py by `make findings`. -->

Every finding has an id, a file and line, the cause and a fix. An error makes its row FAILED, a warning WARNED, and a
note changes nothing. Where several severities are given, it depends on what the target does with the fault. With
[`--live`](live.md), an error that the client does not bear out becomes a note. An id never changes its meaning.
"""
_TOPIC_NOTES = {Topic.LIVE: "These come only with [`--live`](live.md)."}


def findings_page() -> str:
    """Return the Markdown of the page, with one table for each topic."""
    lines = [_INTRODUCTION]
    for topic in Topic:
        lines += [f"## {topic}", ""]
        if topic in _TOPIC_NOTES:
            lines += [_TOPIC_NOTES[topic], ""]
        lines += ["| Id | Severity | Meaning | Usual fix |", "|---|---|---|---|"]
        lines += [_table_row(finding) for finding in FindingId if finding.topic is topic]
        lines.append("")
    return "\n".join(lines)


def _table_row(finding: FindingId) -> str:
    return f"| `{finding}` | {', '.join(finding.severities)} | {finding.meaning} | {finding.fix} |"


if __name__ == "__main__":
    print(findings_page(), end="")
