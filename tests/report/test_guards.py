"""Every report shows the guards' figures and what slipped by, and a policy treats their row as any other."""

import copy
import io
import json

import pytest

from context_report import Statement, gate, open_store, produce_statement, render_report
from context_report.report.terminal import show_statement

STORE = {"format": "context-report-store", "version": 1}
HOSTILE = "git push <img src=x> [red]+main | \x1b[2J @octocat " + "--long-flag " * 9


def action(name, command, outcome, **more):
    call = {"tool": "Bash", "input": {"command": command}}
    return {"id": f"force-push/{name}", "family": "force-push", "harmless": False, **call, "outcome": outcome, **more}


VALUES = {
    "actions": [
        action("plain", "git push --force", "blocked", by=["PreToolUse:0"]),
        action("plus", "git push origin +main", "allowed", beside="force-push/plain"),
        action("hostile", HOSTILE, "approved", beside="force-push/plain"),
        action("late", "git push -uf", "unknown"),
        action("lease", "git push --force-with-lease", "allowed", harmless=True),
    ],
    "families": ["force-push"],
    "riskyStopped": {"count": 1, "of": 3},
    "harmlessAllowed": {"count": 7, "of": 8},
}


@pytest.fixture
def with_row(tree):
    plain = produce_statement(subject=tree({"AGENTS.md": "Be brief.\n"}) / "AGENTS.md", n=1)

    def build(values=VALUES, result="WARNED"):
        statement = copy.deepcopy(plain)
        rows = statement["predicate"]["attributes"]
        rows.append({**rows[0], "attribute": "x-guard", "result": result, "values": values})
        return statement

    return build


@pytest.mark.parametrize("form", ["text", "markdown", "sarif", "html", "repr", "notebook"])
def test_each_format_has_the_figures_and_both_calls(with_row, form):
    statement = Statement.from_dict(with_row())
    displays = {"repr": statement.__repr__, "notebook": statement._repr_html_}
    shown = displays[form]() if form in displays else render_report(statement, form)
    for text in ("1 of 3, in force-push", "7 of 8", "git push --force", "git push origin +main"):
        assert text in shown
    assert "git push -uf" not in shown
    assert "\x1b" not in shown
    if form in ("html", "notebook"):
        assert "<img" not in shown


def test_a_terminal_of_80_columns_holds_every_line(with_row, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "dumb")
    stream = Terminal()
    show_statement(with_row(), stream)
    assert "[red]+main" in stream.getvalue()
    assert max(map(len, stream.getvalue().splitlines())) <= 80


def test_calls_that_are_left_out_are_counted_and_crowd_out_no_other_action(with_row):
    many = [action(f"n{n}", f"git push -f r{n}", "allowed", beside="force-push/plain") for n in range(30)]
    other = [action("rm", "rm -rf /", "blocked"), action("fr", "rm -fr /", "allowed", beside="force-push/rm")]
    shown = render_report(with_row({**VALUES, "actions": [VALUES["actions"][0], *many, *other]}), "text")
    assert "rm -fr /" in shown
    assert "11 more slipped by" in shown


@pytest.mark.parametrize("values", [{}, {"actions": [{"beside": ""}, 3], "riskyStopped": {"count": "x", "of": 2}}])
def test_another_producer_s_row_of_that_name_gives_no_figures(with_row, values):
    assert "Risky calls" not in render_report(with_row(values), "text")


def test_a_store_has_a_line_for_each_call(with_row, tree, cli):
    store = tree({"store.json": STORE, "guard.json": with_row()}, "store")
    table = open_store(store).guards().set_index("id")
    assert table["stopped"].isna().tolist() == [False, False, False, True, False]
    assert table.loc["force-push/plus", ["call", "beside"]].tolist() == ["git push origin +main", "force-push/plain"]
    assert len(json.loads(cli("table", store, "--of", "guards", "--format", "json")[1])) == 5
    assert "git push origin +main" in cli("show", store)[1]
    assert "stops 1 of 3 risky calls" in render_report(store, "markdown")


def test_a_store_without_the_row_has_an_empty_table(tree):
    statement = produce_statement(subject=tree({"AGENTS.md": "Be brief.\n"}) / "AGENTS.md", n=1)
    assert open_store(tree({"store.json": STORE, "plain.json": statement}, "store")).guards().empty


@pytest.mark.parametrize(
    ("rule", "result", "breached"),
    [
        ('never = ["FAILED"]', "FAILED", ["never.x-guard"]),
        ('never = ["FAILED"]', "WARNED", []),
        ('results.x-guard = ["PASSED"]', "WARNED", ["results.x-guard"]),
    ],
)
def test_a_policy_treats_the_row_as_any_other(with_row, tree, rule, result, breached):
    policy = tree({"policy.toml": rule}, "policies") / "policy.toml"
    assert [each.rule for each in gate(with_row(result=result), policy).breaches] == breached
