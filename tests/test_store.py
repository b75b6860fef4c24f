import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_report import InputError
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
