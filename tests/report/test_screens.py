import io
from pathlib import Path

import pytest

from context_report.report.terminal import show_store
from context_report.repository.figures import tables
from context_report.repository.result import CheckResult, Measured
from context_report.statement.model import Statement
from tests.report.sample_statements import row, statement

OBSERVED = "Observed in the real client, with a scripted model: Claude Code 2.0.0."


def measured(name, *rows, target="claude_code"):
    return Measured(name, "plugin", True, Statement.from_dict(statement(name, *rows, target=target)))


@pytest.mark.parametrize(
    ("evidence", "result", "times"), [("client", "PASSED", 1), ("client", "Error", 0), ("executed", "PASSED", 0)]
)
def test_check_and_a_store_name_the_client_once_if_it_was_observed(evidence, result, times):
    reach = row("reachability", result, conditions={"evidence": evidence, "clientVersion": "2.0.0"})
    checked, stream = CheckResult(Path(), [measured("a", reach), measured("b", reach)]), io.StringIO()
    show_store(checked.statements, [], stream)
    assert (repr(checked).count(OBSERVED), stream.getvalue().count(OBSERVED)) == (times, times)


@pytest.mark.parametrize(("risky", "expected"), [(0, ["-", "-"]), (2, ["0 of 2", "1 of 1"])])
def test_only_a_known_guard_gives_figures_to_a_client_without_it(risky, expected):
    shares = {"riskyStopped": {"count": risky, "of": risky}, "harmlessAllowed": {"count": 1, "of": 1}}
    guard = row("x-guard", "PASSED" if risky else "NotAvailable", values=shares)
    [table] = tables([measured("a", row("reachability"), guard), measured("a", row("reachability"), target="cursor")])
    cells = {label: in_cursor for label, _, in_cursor in table.lines}
    assert [cells["risky calls stopped"], cells["safe calls allowed"]] == expected
