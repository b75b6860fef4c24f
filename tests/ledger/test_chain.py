import hashlib
import hmac
import itertools
import json
import os
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from context_report._util.errors import InputError
from context_report.ledger import Key, Ledger, LedgerError, lines


def written(path, key, notes=2):
    ledger = Ledger(path, key)
    ledger.authenticate()
    ledger.append(*({"kind": "note", "n": n} for n in range(notes)))
    return ledger


def read(path, key):
    (ledger := Ledger(path, key, (records := []).append)).refresh()
    return ledger, records


def kinds(path, key):
    return [record["kind"] for record in read(path, key)[1]]


def test_the_bytes_are_those_of_the_spec(path, key):
    Ledger(path, None).append({"kind": "early", "text": "é\n\ud800"})
    head, previous = written(path, key).head_path, None
    for number, line in enumerate([*path.read_bytes().splitlines(), head.read_bytes()], 1):
        fields, digest = json.loads(line), hashlib.sha256(line[: line.rindex(b',"hash":')]).hexdigest()
        signed = f"context-report:ledger-{'record' if number < 6 else 'head'}:v1\0{digest}".encode()
        mac = hmac.new(key.secret, signed, "sha256").hexdigest() if number > 2 else None
        link = (fields["seq"], fields["prev"]) if number < 6 else (fields["records"] + 1, fields["last"])
        assert (fields["hash"], fields["mac"], link) == (digest, mac, (number, previous))
        previous = digest
    assert kinds(path, key) == ["opened", "early", "keyed", "note", "note"]


def test_with_no_key_it_can_be_read_and_not_extended_and_with_another_neither(path, key):
    written(path, key)
    assert read(path, None)[0].key_id == key.id
    with pytest.raises(LedgerError, match="no key is set"):
        Ledger(path, None).append({"kind": "note"})
    with pytest.raises(LedgerError, match=f"authenticated with the key {key.id}"):
        read(path, Key(b"z" * 32))


@pytest.mark.parametrize("forger", [None, Key(b"z" * 32)])
def test_a_record_or_a_head_with_a_good_hash_needs_the_key_too(path, key, forger):
    ledger, whole = written(path, key), path.read_bytes()
    path.write_bytes(whole + lines.encode({"seq": 5, "prev": ledger.hash, "kind": "note"}, forger, lines.RECORD)[0])
    with pytest.raises(LedgerError, match="record 5 was not written with the key"):
        read(path, key)
    path.write_bytes(b"".join(kept := whole.splitlines(keepends=True)[:3]))
    head = {"format": "context-report-ledger", "version": 1, "records": 3, "last": json.loads(kept[-1])["hash"]}
    ledger.head_path.write_bytes(lines.encode(head, forger, lines.HEAD)[0])
    with pytest.raises(LedgerError, match="its head"):
        read(path, key)


def test_a_later_version_is_named_and_not_called_tampering(path, key):
    head = {"format": "context-report-ledger", "version": 2}
    written(path, key).head_path.write_bytes(lines.encode(head, key, lines.HEAD)[0])
    with pytest.raises(LedgerError, match="upgrade context-report"):
        read(path, key)


def test_a_line_with_a_good_hash_that_is_no_json_or_no_record_is_refused(path):
    assert lines.decode(b'[,"hash":"%s","mac":null}\n' % hashlib.sha256(b"[").hexdigest().encode()) is None
    written(path, None)
    with pytest.raises(LedgerError, match="record 1 is malformed"):
        Ledger(path, None, lambda record: record["missing"]).refresh()


@pytest.mark.parametrize(("suffix", "cause"), [(".head", "put back"), (".jsonl", "truncated")])
def test_a_rollback_is_seen_by_whoever_has_it_open(path, key, suffix, cause):
    ledger, earlier = written(path, key), path.with_suffix(suffix).read_bytes()
    ledger.append({"kind": "note"})
    path.with_suffix(suffix).write_bytes(earlier)
    with pytest.raises(LedgerError, match=cause):
        ledger.refresh()


def test_writers_at_once_lose_nothing(path, key):
    def write(name):
        (ledger := Ledger(path, key)).authenticate()
        for n in range(15):
            ledger.append({"kind": name, "n": n})

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, "abc"))
    ledger, records = read(path, key)
    assert [[each["n"] for each in records if each["kind"] == name] for name in "abc"] == [[*range(15)]] * 3
    assert (ledger.count, ledger.interruption) == (47, "")


def test_a_write_cut_at_any_byte_is_an_interruption_and_the_same_cut_under_its_head_is_tampering(path, key):
    ledger = written(path, key)
    before, old_head = path.read_bytes(), ledger.head_path.read_bytes()
    ledger.append({"kind": "a"}, {"kind": "b"})
    after = path.read_bytes()
    for end in reversed(range(len(before), len(after))):
        os.truncate(path, end)
        with pytest.raises(LedgerError, match="truncated"):
            read(path, key)
    ledger.head_path.write_bytes(old_head)
    path.write_bytes(after)
    for end in range(len(after), len(before), -1):
        os.truncate(path, end)
        crashed, records = read(path, key)
        assert ("interrupted" in crashed.interruption, len(records)) == (True, after[:end].count(b"\n"))
    Ledger(path, key).append({"kind": "next"})
    mended, records = read(path, key)
    assert (mended.interruption, records[-2]["kind"], records[-2]["tornBytes"]) == ("", "recovered", 1)
    assert path.read_bytes().startswith(before)


class Crash(BaseException):
    pass


@pytest.mark.parametrize("point", range(7))
def test_a_crash_at_each_flush_of_a_ledger_s_life_is_mended_by_the_next_writer(path, key, monkeypatch, point):
    def live():
        (ledger := Ledger(path, key)).append({"kind": "early"})
        ledger.authenticate()
        ledger.append({"kind": "late"})

    def fsync(_):
        if next(flushes) == point:
            raise Crash

    flushes = itertools.count()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(Crash):
            live()
    survivors = read(path, key)[1]
    live()
    ledger, records = read(path, key)
    assert (records[: len(survivors)], records[-1]["kind"], ledger.interruption) == (survivors, "late", "")


def test_reading_keeps_no_record(path, key):
    written(path, key, notes=2000)
    tracemalloc.start()
    Ledger(path, key).refresh()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 2


@pytest.mark.parametrize("obstacle", ["state", "state/ledger.jsonl/file"])
def test_a_place_that_cannot_be_written_is_named(tree, obstacle):
    with pytest.raises(InputError, match=r"ledger\.jsonl: cannot be written"):
        Ledger(tree({obstacle: ""}) / "state/ledger.jsonl", None).append({"kind": "note"})


@pytest.mark.parametrize("suffix", [".head", ".jsonl"])
def test_a_file_that_cannot_be_read_is_not_called_tampering(path, key, monkeypatch, suffix):
    def denied(self, *arguments, usual=Path.open):
        if self.suffix == suffix:
            raise PermissionError(13, "Permission denied")
        return usual(self, *arguments)

    written(path, key)
    monkeypatch.setattr(Path, "open", denied)
    with pytest.raises(InputError, match=f"{suffix}: cannot be read: Permission denied"):
        read(path, key)
