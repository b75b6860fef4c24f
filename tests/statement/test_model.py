import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_report import Finding, InputError, Row, Statement, read_statement, sign
from context_report.statement.values import TokenValues

RELEASED = Path(__file__).parents[1] / "released/store-1/catalogs/shop/claude_code/guard.json"
KEYS = st.sampled_from(["findings", "perHook", "samples", "components", "id", "line", "exit", "alwaysLoaded", "new"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=12,
)


def test_a_released_statement_is_read_whole():
    statement = read_statement(RELEASED)
    assert statement.to_dict() == json.loads(RELEASED.read_text())
    assert (statement.target, statement.rows["reachability"].result) == ("claude_code", "PASSED")
    finding = statement.rows["fault.timeout"].findings[0]
    assert isinstance(finding, Finding)
    assert (finding.id, finding.severity, finding.path) == ("fails-open", "note", "hooks/hooks.json")


def test_a_signed_statement_is_read_too(keys, tmp_path):
    document = json.loads(RELEASED.read_text())
    (tmp_path / "signed.json").write_text(json.dumps(sign(document, keys()[0])))
    assert read_statement(tmp_path / "signed.json").to_dict() == document


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_with_a_byte_order_mark_opens(encoding, tmp_path):
    (tmp_path / "s.json").write_text(RELEASED.read_text(), encoding=encoding)
    assert read_statement(tmp_path / "s.json") == read_statement(RELEASED)


def test_what_is_no_statement_is_refused_by_name(tmp_path):
    (tmp_path / "list.json").write_text("[]")
    with pytest.raises(InputError, match=r"list\.json: not a valid statement"):
        read_statement(tmp_path / "list.json")


def test_unknown_rows_and_fields_survive_an_edit():
    document = json.loads(RELEASED.read_text())
    foreign = {"attribute": "x-new", "basis": "claimed", "result": "PASSED", "values": {"score": [1, None]}}
    document["predicate"]["attributes"].append(foreign)
    document["later"] = {"key": None}
    statement = Statement.from_dict(document)
    assert replace(statement, predicate=replace(statement.predicate)).to_dict() == document
    assert replace(statement.rows["x-new"], result="WARNED").to_dict() == {**foreign, "result": "WARNED"}


@pytest.mark.parametrize(("stated", "read"), [(900, 900), (900.0, 900), ("900", None), (True, None), (0.5, None)])
def test_a_value_of_another_type_is_unknown_and_not_zero(stated, read):
    assert TokenValues.from_dict({"alwaysLoaded": stated}).always_loaded == read


@given(
    st.sampled_from(["reachability", "fault.timeout", "cost.latency_ms", "cost.context_tokens", "efficacy", "x-new"]),
    st.dictionaries(KEYS, JSON),
)
def test_any_values_survive_a_round_trip(attribute, values):
    document = {"attribute": attribute, "basis": "claimed", "result": "PASSED", "values": values}
    row = Row.from_dict(document)
    assert row.to_dict() == document
    assert all(isinstance(finding.id, str) for finding in row.findings)
