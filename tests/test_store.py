import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_report import InputError, open_store
from context_report.analysis import tables
from context_report.statement.envelopes import PAYLOAD_TYPE
from context_report.store import Store, slug


@given(st.text(min_size=1), st.text(min_size=1))
def test_a_slug_is_one_safe_file_name_that_no_other_name_shares(one, other):
    assert set(slug(one)) <= set("abcdefghijklmnopqrstuvwxyz0123456789._-+")
    assert not slug(one).startswith(".")
    assert len(slug(one)) <= 80
    assert (slug(one) == slug(other)) == (one == other)


def test_a_folder_in_use_is_not_taken_over(tree):
    with pytest.raises(InputError, match="not a store"):
        Store.create(tree({"notes.txt": "mine"}))


def test_a_later_format_is_refused_with_the_next_move(tree):
    with pytest.raises(InputError, match=r"version 2.*Upgrade"):
        Store.open(tree({"store.json": {"format": "context-report-store", "version": 2}}))


def test_statements_are_found_wherever_they_are_put(tmp_path, vectors):
    store = Store.create(tmp_path / "store")
    statement = vectors("statements-valid")["cases"][0]["statement"]
    file = store.write_statement("shop", "copilot", "catalog", statement)
    store.write_entries("shop", [{"name": "catalog", "target": "copilot", "statement": file}], ["copilot"])
    (store.path / "loose.json").write_text(json.dumps(statement))
    assert [(each.catalog, each.statement) for each in store.statements()] == [("shop", statement), (None, statement)]


def envelope(payload, kind=PAYLOAD_TYPE):
    return {"payloadType": kind, "payload": base64.b64encode(payload.encode()).decode(), "signatures": []}


@pytest.mark.parametrize("indexed_from", [0, 1000])
def test_envelopes_are_opened_with_one_notice(tree, vectors, caplog, monkeypatch, indexed_from):
    monkeypatch.setattr(tables, "INDEXED_FROM", indexed_from)
    statement = vectors("statements-valid")["cases"][0]["statement"]
    signed = envelope(json.dumps(statement))
    path = Store.create(tree({})).path
    tree({"a.json": signed, "b.json": signed, "c.json": statement, "d.json": envelope("hello", "text/plain")})
    found = [(each.statement, each.envelope) for each in Store.open(path).statements()]
    assert found == [(statement, signed), (statement, signed), (statement, None)]
    for _ in range(2):
        caplog.clear()
        assert len(open_store(path).tokens()) == 3
        assert ["2 statements were not checked" in message for message in caplog.messages] == [True]


def test_a_broken_envelope_is_named(tree):
    store = Store.create(tree({}))
    tree({"broken.json": envelope("{")})
    with pytest.raises(InputError, match=r"broken\.json.*not JSON"):
        list(store.statements())
