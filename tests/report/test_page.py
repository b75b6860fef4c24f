"""The HTML report, in a real browser."""

import json

import pytest

from context_report.report.reports import render_report
from tests.report.browser import ENTER, chromium, programs
from tests.report.sample_statements import HOSTILE, envelope, finding, row, saying, statement, store_of, tokens

pytestmark = pytest.mark.skipif(not programs(), reason="needs chromium and chromedriver on PATH")

NAMES = "#list .name"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture
def visit(browser, tmp_path):
    """Open the report of a source. Afterwards, the page must have asked for nothing and broken nothing."""
    page = tmp_path / "report.html"

    def open(source, fragment=""):
        page.write_text(render_report(source, "html"), encoding="utf-8")
        browser.open(page.as_uri() + fragment)

    yield open
    assert {url.split("#")[0] for url in browser.requests()} - {"data:,"} == {page.as_uri()}
    assert browser.complaints() == []


@pytest.fixture
def shop(tmp_path):
    unknown = row("cost.context_tokens", "NotAvailable", reasoning="No tokenizer.")
    catalogs = {
        "shop": [
            statement("big", tokens(1200, lowerBound=True)),
            statement("broken", row("conformance", "FAILED", finding()), unknown),
            statement("free", tokens(0)),
            statement("small", tokens(90), kind="skill", target="cursor"),
        ]
    }
    store = store_of(
        tmp_path / "store", catalogs, [{"name": "far", "status": "not-fetched", "reason": "It is remote."}]
    )
    return store_of(store, {"stall": [statement("other", tokens(500))]})


def test_filters(browser, visit, shop):
    visit(shop)
    assert browser.texts(NAMES) == ["broken", "big", "free", "other", "small", "far"]
    for name, choice, names in [
        ("catalog", "stall", ["other"]),
        ("target", "cursor", ["small"]),
        ("kind", "skill", ["small"]),
        ("result", "FAILED", ["broken"]),
        ("result", "entry not measured", ["far"]),
    ]:
        browser.click(f"[name={name}] [value='{choice}']")
        assert browser.texts(NAMES) == names
        browser.click(f"[name={name}] [value='']")
    browser.type("[name=q]", "REMOTE")
    assert browser.texts("#list .why") == ["not-fetched It is remote."]
    visit(shop, "#q=script-missing&row=conformance&result=FAILED")
    assert browser.texts("#count") == ["1 of 6 match"]


def test_unknown_sorts_last_both_ways(browser, visit, shop):
    visit(shop)
    browser.type("[data-sort=tokens]", ENTER)
    assert browser.texts(NAMES) == ["big", "other", "small", "free", "broken", "far"]
    assert browser.texts("td[data-label^=Tokens]") == ["≥ 1,200", "500", "90", "0", "\N{EN DASH}"]
    browser.click("[data-sort=tokens]")
    assert browser.texts(NAMES) == ["free", "small", "other", "big", "broken", "far"]
    assert browser.texts("[aria-sort=ascending]") == ["Tokens always loaded"]


def test_a_view_has_a_link_and_leads_back_to_the_same_list(browser, visit, shop):
    visit(shop, "#q=bro")
    browser.type("a.name", ENTER)
    browser.find("#back")
    fragment = browser.run("return location.hash")
    browser.click("#back")
    browser.find("#list")
    assert browser.texts(NAMES) == browser.texts(":focus") == ["broken"]
    visit(shop, fragment)
    assert browser.texts("h1") == ["broken"]
    assert browser.texts(".finding code, .finding p") == ["hooks/hooks.json:7", "No guard.sh.", "Fix: Add it."]
    assert "No tokenizer." in browser.texts(".rows td")


def test_one_statement_has_its_charts_and_evidence(browser, visit):
    visit(envelope(saying("2.0.0")))
    titles = ["Tokens always loaded", "Tokens on demand", "Latency, p50 / p95 in ms", "Fail modes", "Lift in efficacy"]
    assert browser.texts("figure:has(svg) h3") == titles
    assert len(browser.texts("circle.sample")) == 2
    assert browser.texts(".intervals .label")[:2] == ["overall across tasks", "overall on these tasks"]
    assert "client 2.0.0, claimed" in browser.texts(".rows td")
    assert "the signature was not checked" in browser.texts("#signatures")[0]


@pytest.mark.parametrize("text", [HOSTILE, "javascript:window.hacked=1"])
def test_hostile_text_stays_text(browser, visit, tmp_path, text):
    def inert():
        return browser.run(
            "return !window.hacked && document.scripts.length === 2 && !document.querySelector('img, [onerror]')"
            " && [...document.links].every(link => link.getAttribute('href').startsWith('#'))"
        )

    visit(store_of(tmp_path / "store", {text: [saying(text)]}, [{"name": text, "status": text, "reason": text}]))
    assert browser.texts(f"h1, {NAMES}") == [text] * 3
    assert inert()
    browser.click("a.name")
    browser.find("#back")
    assert browser.texts("h1, .finding.error p") == [text, text, f"Fix: {text}"]
    assert inert()


@pytest.mark.slow
def test_a_long_list_is_sorted_whole_and_shown_on_request(browser, visit, shop):
    for number in range(120):
        (shop / f"{number}.json").write_text(json.dumps(statement(f"p{number}", tokens(2000 + number))))
    visit(shop, "#sort=tokens&descending=1")
    assert browser.texts(NAMES)[::99] == ["p119", "p20"]
    browser.click("#more")
    assert len(browser.texts(NAMES)) == 126
