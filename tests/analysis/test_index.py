import json
import logging
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

from context_report import InputError, open_store
from context_report.analysis import index, tables
from context_report.store import Store

TESTS = Path(__file__).parents[1]
NAMES = ("rows", "findings", "latency", "tokens", "entries", "live", "calibrations", "efficacy")
GUARD = "catalogs/shop/claude_code/guard.json"


@pytest.fixture
def store(tmp_path, vectors, monkeypatch):
    path = shutil.copytree(TESTS / "released/store-1", tmp_path / "store")
    shutil.copytree(TESTS / "released/calibration-1/calibrations", path / "calibrations")
    shutil.copytree(TESTS / "released/ablation-1", path / "ablation")
    for number, case in enumerate(vectors("statements-valid")["cases"][:8]):
        (path / f"{number}.json").write_text(json.dumps(case["statement"]))
    monkeypatch.setattr(tables, "INDEXED_FROM", 0)
    monkeypatch.setattr(index, "_BATCH", 3)
    return path


@pytest.fixture
def parsed(monkeypatch):
    """The files that have been parsed."""
    files = []

    def read(self, file, placing, real=Store.read):
        files.append(file)
        return real(self, file, placing)

    monkeypatch.setattr(Store, "read", read)
    return files


def unindexed(path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "INDEXED_FROM", 10**9)
        return open_store(path)


def assert_true_to(path, opened=None):
    opened, plain = opened or open_store(path), unindexed(path)
    assert repr(opened) == repr(plain)
    for name in NAMES:
        pd.testing.assert_frame_equal(getattr(opened, name)(), getattr(plain, name)(), check_exact=True)


def test_every_table_is_the_same_cold_and_warm(store, parsed):
    assert_true_to(store)
    parsed.clear()
    warm = open_store(store)
    assert parsed == []
    assert_true_to(store, warm)
    pd.testing.assert_frame_equal(warm.efficacy(regrade=True), unindexed(store).efficacy(regrade=True))
    assert (store / ".index/.gitignore").read_text() == "*\n"


def test_a_frame_can_be_changed_and_the_next_is_new(store):
    opened = open_store(store)
    rows = opened.rows()
    rows.loc[0, ["value", "errors", "lower_bound", "subject"]] = [1.5, 2, True, "other"]
    assert_true_to(store, opened)


def edit_unseen(store):
    file = store / GUARD
    before = file.stat()
    file.write_text(file.read_text().replace('"name": "guard"', '"name": "gourd"'))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size


def rename_catalog(store):
    file = store / "catalogs/shop/catalog.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"catalog": "stall"}))


CHANGES = {
    "added": lambda store: shutil.copy(store / GUARD, store / "3a.json"),
    "removed": lambda store: (store / "2.json").unlink(),
    "replaced": lambda store: (store / "1.json").replace(store / GUARD),
    "edited unseen": edit_unseen,
    "delisted": lambda store: Store.open(store).write_entries("shop", [], ["claude_code"]),
    "catalog renamed": rename_catalog,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_noticed_and_little_is_parsed_again(store, parsed, change):
    before, as_it_was = open_store(store), unindexed(store).rows()
    CHANGES[change](store)
    parsed.clear()
    after = open_store(store)
    assert len(parsed) <= 2
    assert_true_to(store, after)
    assert not after.rows().equals(as_it_was)
    assert before.rows().equals(as_it_was)


@pytest.mark.parametrize("file", ["state", "rows.parquet", "files.parquet"])
@pytest.mark.parametrize("damage", [os.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9] + b"x" * 9)])
def test_a_damaged_index_is_rebuilt_silently(store, parsed, caplog, file, damage):
    rows = open_store(store).rows()
    damage(store / ".index" / file)
    assert open_store(store).rows().equals(rows)
    parsed.clear()
    open_store(store)
    assert (parsed, [record for record in caplog.records if record.levelno > logging.DEBUG]) == ([], [])


def test_another_releases_index_is_not_used(store, parsed, monkeypatch):
    open_store(store)
    monkeypatch.setattr(index, "_RELEASE", ["9"])
    parsed.clear()
    open_store(store)
    assert GUARD in parsed


def test_a_store_that_cannot_take_an_index_opens(store):
    (store / ".index").write_text("")
    assert_true_to(store)


def test_readers_may_race(store):
    with ThreadPoolExecutor(3) as pool:
        frames = list(pool.map(lambda _: open_store(store).rows(), range(3)))
    assert all(frame.equals(unindexed(store).rows()) for frame in frames)
    assert_true_to(store)


@pytest.mark.parametrize("text", ["{", '{"_type": "https://in-toto.io/Statement/v1"}'])
def test_a_malformed_file_is_named_every_time(store, text):
    open_store(store)
    (store / "bad.json").write_text(text)
    for _ in range(2):
        with pytest.raises(InputError, match=r"bad\.json"):
            open_store(store)


def test_a_small_store_gets_no_index(tmp_path):
    store = shutil.copytree(TESTS / "released/store-1", tmp_path / "store")
    open_store(store)
    assert not (store / ".index").exists()


def test_a_store_with_no_statement_opens(store, tmp_path):
    for _ in range(2):
        assert_true_to(Store.create(tmp_path / "empty").path)
        (tmp_path / "empty/notes.json").write_text("{}")
