"""The command that explains a finding's id."""

import textwrap
from argparse import Namespace

from context_report._util.errors import InputError
from context_report._util.text import short

_WIDTH = 80


def explain(arguments: Namespace) -> int:
    """Say what a finding means, and how it is usually fixed."""
    from context_report.statement.finding_ids import find_finding, near_matches

    finding = find_finding(arguments.id)
    if finding is None:
        near = near_matches(arguments.id)
        advice = f"did you mean {', '.join(near)}?" if near else "a report prints the id after each finding's severity"
        raise InputError(f"there is no finding {short(arguments.id)!r}; {advice}")
    print(f"{finding} ({' or '.join(finding.severities)})\n")
    print(textwrap.fill(finding.meaning, _WIDTH))
    print(textwrap.fill(f"Fix: {finding.fix}", _WIDTH))
    return 0
