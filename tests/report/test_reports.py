import io
import json
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from context_report._util.errors import InputError
from context_report.report.reports import FORMATS, render_report
from context_report.report.terminal import show_statement
from context_report.statement.model import Statement
from tests.report.sample_statements import HOSTILE, efficacy, envelope, finding, row, saying, statement, store_of

RELEASED = Path(__file__).parent.parent / "released/store-1"
GUARD = RELEASED / "catalogs/shop/claude_code/guard.json"
REMOTE = {"name": "far", "status": "not-fetched", "reason": "It is remote."}
UNCHECKED = "the signature was not checked"

every_format = pytest.mark.parametrize("format", FORMATS)


def test_text_is_what_a_pipe_gets():
    stream = io.StringIO()
    show_statement(Statement.from_dict(json.loads(GUARD.read_text())), stream)
    assert render_report(GUARD, "text") == stream.getvalue()


@every_format
def test_a_typed_statement_renders_as_its_file_does(format):
    assert render_report(Statement.from_dict(json.loads(GUARD.read_text())), format) == render_report(GUARD, format)


@every_format
def test_a_signature_is_said_to_be_unchecked(format, tmp_path):
    bare = statement("guard", row("conformance"))
    store = store_of(tmp_path / "store", {"shop": [bare]})

    def says(source):
        return UNCHECKED in render_report(source, format).split("<script>")[0]

    assert not any(map(says, (bare, store, envelope(bare) | {"signatures": []})))
    (store / "signed.json").write_text(json.dumps(envelope(bare)))
    assert all(map(says, (envelope(bare), store / "signed.json", store)))


@every_format
def test_other_producers_and_earlier_releases_render(format, vectors):
    for source in (RELEASED, *(case["statement"] for case in vectors("statements-valid")["cases"])):
        assert render_report(source, format) == render_report(source, format) != ""


@every_format
@pytest.mark.parametrize("odd", [None, True, -1, 10**400, "\ud800\x1b", [], [[1], {}], {"a": None}], ids=range(8))
def test_free_fields_of_any_type_render(format, odd):
    def spoilt(value, depth):
        if depth and isinstance(value, dict):
            return {key: spoilt(item, depth - 1) for key, item in value.items()}
        return [spoilt(item, depth - 1) for item in value] if depth and isinstance(value, list) else odd

    for depth in (1, 2, 3, 4):
        source = saying("text")
        for each in source["predicate"]["attributes"]:
            each |= {key: spoilt(each[key], depth) for key in ("values", "conditions") if key in each}
        assert b"\x1b" not in render_report(source, format).encode()


@every_format
def test_a_figure_too_large_for_a_float_renders(format):
    timed = {"unit": "ms", "n": 1, "percentiles": {"50": 10**400, "95": 10**400}}
    lift = efficacy()
    lift["estimate"]["pointEstimate"] = 10**400
    assert render_report(statement("big", row("x-cost.latency_ms", measurement=timed), lift), format)


@pytest.mark.parametrize("content", ["{", "[]", json.dumps(envelope({})), json.dumps(envelope({}) | {"payload": "*"})])
def test_bad_input_names_its_file(content, tmp_path):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(InputError, match=r"bad\.json: "):
        render_report(tmp_path / "bad.json")


def test_a_bad_statement_in_a_store_and_a_bad_format_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"empty\.json: not a valid statement"):
        render_report(store_of(tmp_path, {"shop": [statement("empty")]}))
    with pytest.raises(InputError, match="choose from text, markdown"):
        render_report(GUARD, "pdf")


def test_markdown_has_rows_findings_gaps_and_both_intervals():
    assert "| `decision` | **FAILED** | 1 error; 1 case | executed |" in render_report(GUARD)
    text = render_report(saying("so"))
    for part in (
        "- **error** `so` at `so:7`: so\n  - Fix: so\n",
        "| `interference` | NotAvailable | so |",
        "### Parts not measured\n\n- `so`: so\n",
        "reachability, so: so by the profile, so in the client",
        "(-0.05 to +0.45) across 30 tasks; +0.20 (+0.10 to +0.30) on these tasks",
    ):
        assert part in text


@pytest.mark.parametrize("text", [HOSTILE, HOSTILE.replace("`", ""), "a\n\n# b\r| c |", "`@a`@b\\`@c", "a@b.invalid"])
def test_hostile_markdown_stays_text(text, tmp_path):
    absent = [{"name": text, "status": text, "reason": text}]
    for source in (saying(text), store_of(tmp_path, {text: [saying(text)]}, absent)):
        report = render_report(source)
        blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(report)
        spans = [span for block in blocks for span in block.children or ()]
        assert {span.type for span in spans} <= {"text", "code_inline", "strong_open", "strong_close"}
        assert not any(re.search(r"@|#\d|://|www\.", span.content) for span in spans if span.type == "text")
        tags = {
            tag for block in blocks if block.type == "html_block" for tag in re.findall("</?([^>]*)", block.content)
        }
        assert tags <= {"details", "summary", "code"}
        assert len({len(re.findall(r"(?<!\\)\|", line)) for line in report.splitlines() if line.startswith("|")}) == 1


def test_markdown_of_a_store_has_only_what_needs_attention(tmp_path):
    statements = [statement("sound", row("conformance")), statement("broken", row("conformance", "FAILED", finding()))]
    text = render_report(store_of(tmp_path, {"shop": statements}, [REMOTE]))
    assert "| `conformance` | 1 | 0 | 1 | 0 | 0 | 0 |" in text
    assert "<summary><code>broken</code> for <code>claude_code</code> in <code>shop</code>: 1 error" in text
    assert "- `not-fetched`: It is remote. (`far`)" in text
    assert "sound" not in text


def test_markdown_fits_a_comment_and_says_what_it_left_out(tmp_path):
    flood = [finding(line=line, message="é<" * 900) for line in range(1, 101)]
    rows = row("conformance", "FAILED", *flood, values={"unmeasured": [{"part": "server", "reason": "It is remote."}]})
    store = store_of(tmp_path, {"shop": [statement(f"p{number}", rows) for number in range(6)]})
    for source, left_out in ((statement("x" * 99_999, rows), "100 errors and warnings"), (store, "6 statements")):
        text = render_report(source)
        assert 45_000 < len(text.encode()) <= 65_000
        assert re.search(rf"Left out to fit a comment: \d+ of {left_out}", text)
        assert "It is remote." in text
        assert text.count("<details>") == text.count("</details>")
