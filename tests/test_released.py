"""What a release wrote opens whole in every later one. Add samples here; never rewrite them."""

import json
from pathlib import Path

from context_report import open_store, validate, verify

RELEASED = Path(__file__).parent / "released"


def test_a_version_1_store_opens_whole():
    store = open_store(RELEASED / "store-1")
    assert len(store.rows()) == 11
    assert dict(zip(store.entries()["subject"], store.entries()["status"], strict=True)) == {
        "guard": "measured",
        "remote": "not-fetched",
    }
    assert store.findings().query("severity == 'error'")["id"].tolist() == ["case-mismatch"]
    assert store.latency().query("scope == 'hook'")["n"].tolist() == [3]
    assert store.tokens()["always_loaded"].tolist() == [8]


def test_its_statement_is_valid_and_still_bound_to_its_subject():
    statement = json.loads((RELEASED / "store-1/catalogs/shop/claude_code/guard.json").read_text())
    assert validate(statement) == []
    assert verify(statement, subject_path=RELEASED / "catalog-1/guard").ok
