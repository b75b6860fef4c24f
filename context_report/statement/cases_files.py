"""Finds the files of decision cases that a measurement could not use."""

import posixpath

from context_report.statement.findings import Gap
from context_report.statement.model import Statement

CASES_FILE = "decision-cases.json"


def unusable_cases_files(statement: Statement) -> list[Gap]:
    """Return a gap for each such file. It should have judged the subject, so nothing may pass without it."""
    row = statement.measurement_row("decision")
    return [gap for gap in row.unmeasured if posixpath.basename(gap.part) == CASES_FILE] if row else []
