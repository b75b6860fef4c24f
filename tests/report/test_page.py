"""The HTML report, in a real browser."""

import json

import pytest

from context_report import Statement
from context_report.report.checks import print_check
from context_report.report.reports import render_report
from context_report.repository.result import CheckResult, Measured, NotMeasured
from context_report.store import Store
from tests.report.browser import ENTER, chromium, programs
from tests.report.sample_statements import HOSTILE, envelope, finding, row, saying, statement, store_of, tokens
from tests.report.test_guards import VALUES as GUARD_VALUES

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
    assert browser.texts("#source") == ["Source: shop, in plugins/broken; no commit is recorded"]
    assert "No tokenizer." in browser.texts(".rows td")


def test_one_statement_has_its_charts_and_evidence(browser, visit):
    visit(envelope(saying("2.0.0")))
    titles = ["Tokens always loaded", "Tokens on demand", "Latency, p50 / p95 in ms", "Fail modes", "Lift in efficacy"]
    assert browser.texts("figure:has(svg) h3") == titles
    assert len(browser.texts("circle.sample")) == 2
    assert browser.texts(".intervals .label")[:2] == ["overall across tasks", "overall on these tasks"]
    assert "client 2.0.0, scripted model, claimed" in browser.texts(".rows td")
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


def timing(p50, p95, **more):
    return {"unit": "ms", "n": 20, "percentiles": {"50": p50, "95": p95}, **more}


def latency(p50, p95, **more):
    machine = {"environmentSensitive": True, "environment": {"platform": "Linux"}}
    return row("cost.latency_ms", measurement=timing(p50, p95), conditions={"evidence": "executed"}, **machine, **more)


def guard_rows():
    """The rows of a guard that was seen in a client, except for its tokens."""
    live = {"evidence": "client", "clientVersion": "2.1.0", "model": "claude-opus-5-6"}
    hook = {"name": "PreToolUse:0", "kind": "hook", "path": "hooks/hooks.json", "status": "reachable"}
    unseen = [{"part": "every part", "reason": "it cannot start."}]
    waits = {
        "perEvent": {"PreToolUse(Bash)": timing(50, 60), "Stop": timing(10, 400)},
        "perHook": {"Stop:1": timing(900, 990, waited=False)},
    }
    return [
        row("conformance", conditions={"evidence": "static"}),
        row("reachability", values={"components": [hook]}, conditions=live),
        row("fault.timeout", values={"failMode": "fail-open"}, conditions=live),
        latency(50, 60, values=waits),
        tokens(7, lowerBound=True, unseen=unseen),
    ]


@pytest.fixture(scope="module")
def catalog_page(tmp_path_factory):
    """One page for the tests of a maintainer's steps. Only one of its statements has the row `x-guard`."""
    folder = tmp_path_factory.mktemp("catalog")
    statements = [
        statement("guard", *guard_rows(), row("x-guard", values=GUARD_VALUES)),
        statement("guard", row("reachability", values={"components": []}), tokens(0), target="codex_cli"),
        statement("older", *guard_rows()[1:3], latency(90, 100)),
    ]
    absent = [{"name": "guard", "target": "copilot", "status": "error", "reason": "It crashed."}]
    store = store_of(folder / "store", {"shop": statements}, absent)
    Store.open(store).write_origin("shop", url="https://x.invalid/shop", commit="def456", path="market")
    (index,) = store.glob("catalogs/*/catalog.json")
    remote = '"url": "https://x.invalid/guard.git", "commit": "abc123", "path": "plugins/guard"'
    index.write_text(index.read_text().replace('"path": "plugins/guard"', remote))
    (folder / "page.html").write_text(render_report(store, "html"), encoding="utf-8")
    return (folder / "page.html").as_uri()


@pytest.fixture
def catalog(browser, catalog_page):
    browser.open(catalog_page)
    yield browser
    assert browser.complaints() == []


def open_plugin(browser, name):
    browser.click(f"a.name[href$='claude_code%2F{name}.json']")
    browser.find("#back")


def test_a_plugin_says_how_each_row_is_known(catalog):
    open_plugin(catalog, "guard")
    assert catalog.texts("#terms dt") == ["static", "executed", "client", "scripted model", "claimed"]
    assert "scripted (the client was told that it is claude-opus-5-6)" in catalog.texts("dd")
    assert catalog.texts(".rows tr:has(.unseen) :is(code, .unseen)") == [
        "cost.context_tokens",
        "This row was not seen in the client: it cannot start.",
    ]
    assert "every part" not in catalog.texts("main")[0]


def test_squares_have_labels_and_only_a_whole_pass_has_a_tick(catalog):
    signs = dict(zip(catalog.texts(".labels span"), catalog.texts("#list tbody tr:first-child .glyph"), strict=True))
    assert [signs[name] for name in ("conformance", "timeout", "context_tokens", "x-guard")] == ["✓", "○", "½", "✓"]
    catalog.find(".glyph[aria-label^='fault.timeout: PASSED, fails open']")


def test_rows_can_be_searched_and_filtered_and_back_undoes_each_step(catalog):
    catalog.type("[name=q]", "fail-open")
    assert catalog.texts(NAMES) == ["guard", "older"]
    catalog.click("[name=row] [value=x-guard]")
    open_plugin(catalog, "guard")
    for count in ("1 of 4 match", "2 of 4 match", "4 of 4 match"):
        catalog.back()
        assert catalog.texts("#count") == [count]
    catalog.click("[name=result] [value='partly measured']")
    catalog.type("[name=q]", "guard")
    assert catalog.texts("#count") == ["1 of 4 match"]
    catalog.click("#clear")
    assert catalog.texts("#count") == ["4 of 4 match"]
    assert catalog.run("return [...document.querySelectorAll('.filters [name]')].every(each => !each.value)")


def test_p95_is_the_longest_wait_and_background_hooks_are_marked(catalog):
    catalog.click("[data-sort=p95]")
    assert catalog.texts("td.p95") == ["400.0" + "1 in background", "100.0"]
    open_plugin(catalog, "guard")
    assert "Stop:1 hook, in the background" in catalog.texts(".label")


def test_a_plugin_has_its_clients_side_by_side_with_its_source_and_what_it_stops(catalog):
    open_plugin(catalog, "guard")
    assert catalog.texts(".clients th") == ["", "Claude Code", "Codex"]
    cells = catalog.texts(".clients td")
    lines = {cells[start]: cells[start + 1 : start + 3] for start in range(0, len(cells), 3)}
    assert lines["tokens always loaded"] == ["7+", "0"]
    assert lines["risky calls stopped"] == ["1 of 3", "0 of 3"]
    assert any(text.endswith("It crashed.") for text in catalog.texts("#clients p"))
    assert catalog.texts("#source") == ["Source: https://x.invalid/guard.git, in plugins/guard, at commit abc123"]
    assert catalog.texts("#stopped code") == ["git push --force"]
    catalog.click(".clients a")
    catalog.find(".clients th:last-child [aria-current]")
    catalog.click("#back")
    open_plugin(catalog, "older")
    assert catalog.texts("#source") == ["Source: https://x.invalid/shop, in market/plugins/older, at commit def456"]
    assert "is unknown" in catalog.texts("#untried")[0]


def test_what_check_measured_for_no_target_is_not_a_target(browser, tmp_path):
    measured = Measured(".", "plugin", True, Statement.from_dict(statement("guard", *guard_rows())))
    result = CheckResult(tmp_path, [measured], [NotMeasured("tests/sample", None, "It is test data.")])
    with (tmp_path / "check.html").open("w", encoding="utf-8") as page:
        print_check(result, "html", page)
    browser.open((tmp_path / "check.html").as_uri())
    assert "1 target" in browser.texts(".lead")[0].split(" · ")
    assert browser.texts("[name=target] option") == ["Any", "claude_code"]
