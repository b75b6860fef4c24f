import re
from html.parser import HTMLParser

import pytest

from context_report.statement.model import Statement
from tests.report.sample_statements import HOSTILE, finding, row, saying, statement, tokens


class Fragment(HTMLParser):
    """The tags, the names of their attributes and the text of a statement's HTML."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def at_a_prompt(document):
    return repr(Statement.from_dict(document))


def in_a_notebook(document):
    return Fragment(Statement.from_dict(document)._repr_html_()).text


both_displays = pytest.mark.parametrize("shown", [at_a_prompt, in_a_notebook])

GUARD = statement(
    "guard",
    row("conformance", "FAILED", finding()),
    row("reachability", "FAILED", finding(), values={"unmeasured": [{"part": "docs", "reason": "It is remote."}]}),
    row("decision", "NotAvailable", reasoning="There are no cases."),
    tokens(1200),
)


def test_a_prompt_shows_the_rows_and_then_each_finding_once():
    assert at_a_prompt(GUARD).splitlines() == [
        "guard: plugin for claude_code",
        "Each row stands alone; in cost and fault rows, PASSED only means measured.",
        "",
        "conformance          FAILED         1 error",
        "reachability         FAILED         1 error; 1 unmeasured part",
        "decision             NotAvailable   There are no cases.",
        "cost.context_tokens  PASSED         1,200 tokens always loaded, 0 on demand",
        "",
        "error  script-missing  hooks/hooks.json:7",
        "  No guard.sh.",
        "  Fix: Add it.",
        "",
        "Not measured: docs. It is remote.",
    ]


def test_a_notebook_shows_the_same():
    text = in_a_notebook(GUARD)
    for part in ("There are no cases.", "1,200 tokens", "hooks/hooks.json:7", "Fix: Add it.", "docs. It is remote."):
        assert text.count(part) == 1


def test_a_passed_row_gets_no_colour_and_no_tick():
    html = Statement.from_dict(statement("guard", row("conformance")))._repr_html_()
    assert re.search(r"<td[^>]*>PASSED</td>", html)
    assert html.isascii()


def test_hostile_text_stays_text():
    fragment = Fragment(Statement.from_dict(saying(HOSTILE))._repr_html_())
    assert fragment.tags <= {"div", "p", "b", "br", "span", "code", "table", "thead", "tbody", "tr", "th", "td"}
    assert fragment.attributes == {"class", "style"}
    assert HOSTILE in fragment.text


@both_displays
def test_control_characters_are_spelt_out(shown):
    text = shown(saying("a\x1b[2J\n\ud800\u202eb"))
    assert text.replace("\n", "").isprintable()
    assert "\n\\x00" not in text


@both_displays
def test_a_flood_of_findings_is_cut_after_the_worst(shown):
    notes = [finding("few-samples", "note", line=line) for line in range(1, 41)]
    text = shown(statement("guard", row("conformance", "FAILED", *notes, finding())))
    assert "script-missing" in text
    assert "Not shown: 11 more findings." in text


@both_displays
def test_any_producers_statement_is_shown(shown, vectors):
    for case in vectors("statements-valid")["cases"]:
        assert case["statement"]["predicate"]["attributes"][0]["attribute"] in shown(case["statement"])
