import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from context_report import InputError, open_store
from context_report.statement.schema import PREDICATE_TYPE, STATEMENT_TYPE
from context_report.store import Store
from tests.analysis.live_statements import behaviour, calibration, live_row, token_row

TABLES = ("rows", "findings", "parts", "latency", "tokens", "entries", "live", "calibrations")
VECTORS = Path(__file__).parents[1] / "vectors"
LATENCY, TOKENS = "cost.latency_ms", "cost.context_tokens"


def row(attribute, result="PASSED", **fields):
    return {"attribute": attribute, "basis": "claimed", "result": result, **fields}


def statement(*rows, kind="plugin"):
    return {
        "_type": STATEMENT_TYPE,
        "subject": [{"name": "guard", "digest": {"sha256": "0" * 64}}],
        "predicateType": PREDICATE_TYPE,
        "predicate": {
            "subjectKind": kind,
            "target": {"name": "claude_code"},
            "producer": {"id": "urn:test"},
            "attributes": list(rows),
        },
    }


def opened(path, *statements):
    Store.create(path)
    for index, each in enumerate(statements):
        (path / f"{index}.json").write_text(json.dumps(each))
    return open_store(str(path))


def lines(frame, *columns):
    return [tuple(None if pd.isna(cell) else cell for cell in line) for line in frame[list(columns)].values]


@pytest.fixture
def plain(tmp_path):
    cases = json.loads((VECTORS / "statements-valid.json").read_text())["cases"]
    return opened(tmp_path / "plain", *(case["statement"] for case in cases))


@pytest.mark.parametrize("name", TABLES)
def test_an_empty_store_has_the_same_columns_and_types(tmp_path, plain, name):
    empty = getattr(opened(tmp_path / "empty"), name)()
    assert empty.empty
    assert list(empty.dtypes.items()) == list(getattr(plain, name)().dtypes.items())


def test_the_docs_name_every_column(plain):
    page = (Path(__file__).parents[2] / "docs" / "notebooks.md").read_text()
    assert [each for name in TABLES for each in getattr(plain, name)() if f"`{each}`" not in page] == []


def test_rows_count_findings_and_leave_the_unknown_missing(tmp_path):
    findings = [{"id": "a", "severity": "error", "line": 3}, {"id": "b", "severity": "note"}]
    tables = opened(
        tmp_path,
        statement(
            row("conformance", "FAILED", values={"findings": findings}, conditions={"evidence": "static"}),
            row("reachability", "NotAvailable", reasoning="No network.", values={"findings": []}),
            row("fault.timeout", values={"failMode": "fail-open"}),
            row(TOKENS, measurement={"unit": "tokens", "n": 1, "mean": 0}, values={"lowerBound": True}),
        ),
    )
    assert lines(tables.rows(), "evidence", "errors", "warnings", "fail_mode", "value", "lower_bound") == [
        ("static", 1, 0, None, None, None),
        (None, None, None, None, None, None),
        (None, None, None, "fail-open", None, None),
        (None, None, None, None, 0, True),
    ]
    assert lines(tables.findings(), "subject", "attribute", "id", "line") == [
        ("guard", "conformance", "a", 3),
        ("guard", "conformance", "b", None),
    ]


def test_latency_is_recomputed_and_lists_what_was_not_timed(tmp_path):
    series = {"n": 1, "percentiles": {"50": 999}, "samples": list(range(100, 0, -1))}
    values = {
        "perHook": {"Stop:0": {**series, "event": "Stop", "waited": False}},
        "perEvent": {"Stop": series},
        "unmeasured": [{"part": "docs", "reason": "remote"}],
    }
    components = {"components": [{"kind": "server", "name": "docs"}]}
    tables = opened(
        tmp_path,
        statement(row("reachability", values=components), row(LATENCY, values=values)),
        statement(row(LATENCY, "Error", reasoning="crashed")),
        statement(row(LATENCY, "NotApplicable", reasoning="no hook")),
    )
    assert lines(tables.latency(), "scope", "name", "waited", "n", "p50", "p95", "p99", "reasoning") == [
        ("hook", "Stop:0", False, 100, 50, 95, 99, None),
        ("event", "Stop", None, 100, 50, 95, 99, None),
        ("server", "docs", None, None, None, None, None, "remote"),
        ("subject", None, None, None, None, None, None, "crashed"),
    ]


def test_tokens_come_from_the_twin_where_the_row_is_ruled_out(tmp_path):
    twin = row(f"x-{TOKENS}", values={"alwaysLoaded": 7, "onDemand": 0}, conditions={"tokenizer": "t"})
    tables = opened(
        tmp_path,
        statement(row(TOKENS, "NotApplicable", reasoning=""), twin, kind="hook"),
        statement(row(TOKENS, "NotAvailable", reasoning="", values={"alwaysLoaded": 0, "onDemand": 0})),
        statement(row("conformance")),
    )
    assert lines(tables.tokens(), "always_loaded", "on_demand", "total", "lower_bound", "tokenizer") == [
        (7, 0, 7, False, "t"),
        (None,) * 5,
        (None,) * 5,
    ]


def test_plain_statements_keep_their_own_figures_and_gain_none(plain):
    assert lines(plain.tokens(), "always_loaded", "on_demand", "total")[0] == (None, None, 9)
    timed, skipped, lone = lines(plain.latency(), "scope", "name", "n")[:3]
    assert (timed, skipped, lone) == (("hook", "PreToolUse:0", 3), ("hook", "Stop:0", None), ("subject", None, 3))


def test_entries_join_statements_by_file(tmp_path):
    store = Store.create(tmp_path)
    file = store.write_statement("acme/tools", "claude_code", "guard", statement(row("conformance")))
    entries = [
        {"name": "guard", "target": "claude_code", "status": "measured", "statement": file},
        {"name": "far", "target": "claude_code", "status": "not-fetched", "source": {"commit": "abc"}},
    ]
    store.write_entries("acme/tools", entries, ["claude_code"])
    tables = open_store(tmp_path)
    assert lines(tables.entries(), "subject", "status", "commit", "file") == [
        ("far", "not-fetched", "abc", None),
        ("guard", "measured", None, file),
    ]
    assert lines(tables.rows(), "catalog", "file") == [("acme/tools", file)]
    assert "1 statement, 1 catalog, 1 target" in repr(tables)


@pytest.mark.parametrize(
    "broken",
    [
        {"_type": STATEMENT_TYPE},
        statement(),
        statement("row"),
        statement(row("conformance", ["PASSED"])),
        statement(row("conformance", values=[])),
        statement(row("conformance"), kind={}),
        statement(row("conformance")) | {"subject": []},
        statement(row("conformance")) | {"predicateType": "https://slsa.dev/provenance/v1"},
    ],
)
def test_a_malformed_statement_is_refused_by_name(tmp_path, broken):
    with pytest.raises(InputError, match=r"0\.json: not a valid statement: /"):
        opened(tmp_path, broken)


KEYS = st.sampled_from(
    "findings perHook perEvent samples percentiles 50 n unit unmeasured skippedHooks part hook_id components "  # noqa: SIM905
    "kind name alwaysLoaded onDemand lowerBound failMode severity line tokenizer".split()
)
ANYTHING = st.recursive(
    st.sampled_from([None, True, -1, 0, 1.5, 2**53, 10**400, "", "ms", "hook", "\udc80"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=5),
    max_leaves=12,
)


@settings(max_examples=100, deadline=None)
@given(st.dictionaries(KEYS, ANYTHING, max_size=8))
def test_free_form_values_never_break_a_table(tmp_path_factory, values):
    rows = (row(name, values=values, conditions=values) for name in ("reachability", LATENCY, TOKENS))
    tables = opened(tmp_path_factory.mktemp("store"), statement(*rows))
    for name in TABLES:
        getattr(tables, name)().to_csv().encode()


@pytest.mark.parametrize(
    ("seen", "agrees"),
    [
        (live_row("reachability"), True),
        (live_row("reachability", "FAILED"), False),
        (live_row("reachability", disagreements=[{"part": "a", "profile": "loaded", "client": "absent"}]), False),
        (live_row("reachability", disagreements="none"), None),
        (live_row("reachability", offline={"result": 3}), None),
        (live_row("reachability", "Error"), None),
        (live_row("reachability", "NotAvailable"), None),
        (live_row("fault.timeout", failMode="fail-open", offline={"failMode": "fail-open"}), True),
        (live_row("x-fault.timeout", failMode="fail-open", offline={"failMode": "fail-closed"}), False),
        (token_row(100, 110), True),
        (token_row(100, 90), True),
        (token_row(100, 111), False),
        (token_row(100, 89, "x-cost.context_tokens"), False),
        (token_row(0, 0), True),
        (token_row(0, 1), False),
        (token_row(100, None), None),
    ],
)
def test_a_live_row_agrees_only_where_that_is_known(tmp_path, seen, agrees):
    assert lines(opened(tmp_path, statement(seen)).live(), "agrees") == [(agrees,)]


def test_live_holds_the_rows_that_rest_on_a_client(tmp_path):
    unseen = [{"part": "Stop:0", "reason": "It did not fire."}]
    offline = row("decision", conditions={"evidence": "executed"}, values={"unseen": unseen})
    rows = offline, token_row(9, 8), live_row("reachability", unseen=unseen), live_row("fault.timeout", "Error")
    live = opened(tmp_path, statement(*rows)).live()
    assert set(lines(live, "client_version", "model", "offline_result")) == {("2.0.0", "some-model", "PASSED")}
    assert lines(live, "attribute", "always_loaded", "offline_always_loaded", "disagreements", "unseen") == [
        (TOKENS, 9, 8, 0, 0),
        ("reachability", None, None, 0, 1),
        ("fault.timeout", None, None, None, None),
    ]


def test_calibrations_have_a_line_for_each_behaviour(tmp_path):
    behaviours = behaviour("a", "blocked", "drift"), behaviour("b", "", "undetermined", reason="It hung.")
    file = Store.create(tmp_path).write_calibration(calibration("copilot", "1.2", *behaviours))
    assert lines(open_store(tmp_path).calibrations(), "target", "client_version", "id", "status", "reason") == [
        ("copilot", "1.2", "fault.a", "drift", None),
        ("copilot", "1.2", "fault.b", "undetermined", "It hung."),
    ]
    (tmp_path / file).write_text("{}")
    with pytest.raises(InputError, match="not a calibration"):
        open_store(tmp_path)


def test_a_text_that_is_absent_is_missing_and_an_empty_one_is_empty(tmp_path):
    findings = [{"id": "a"}, {"id": "b", "path": "", "fix": ""}]
    tables = opened(tmp_path, statement(row("conformance", values={"findings": findings})))
    assert lines(tables.findings(), "severity", "path", "fix") == [(None, None, None), (None, "", "")]


def test_parts_say_whether_each_one_loads_and_leave_the_unknown_missing(tmp_path):
    statuses = {"a": "listed", "b": "dropped", "c": "needs-program", "d": None}
    components = [{"kind": "skill", "name": name, "status": status} for name, status in statuses.items()]
    parts = opened(tmp_path, statement(row("reachability", "FAILED", values={"components": components}))).parts()
    assert lines(parts, "name", "loads") == [("a", True), ("b", False), ("c", None), ("d", None)]
    assert set(lines(parts, "kind", "part_kind")) == {("plugin", "skill")}
