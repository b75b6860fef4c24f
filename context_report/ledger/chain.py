"""Reads and extends a ledger safely, among other writers and after a crash."""

import hashlib
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from context_report._util.errors import InputError
from context_report._util.files import now, write_text
from context_report.ledger import lines
from context_report.ledger.folder_lock import folder_lock
from context_report.ledger.keys import KEY_FILE_VARIABLE, Key
from context_report.ledger.lines import LedgerError

FORMAT = "context-report-ledger"
VERSION = 1

Record = dict[str, Any]

_LONGEST_LINE = 64 << 20


class Ledger:
    """An append-only file of records, each of which holds the hash of the one before.

    A small head file beside it gives the count of records and the last hash, so that truncation is seen. `on_record` is
    called with each record once, in order, as it is read or written; no record is kept here. With no `key`, the hashes
    of an authenticated ledger are still checked, but it cannot be extended.
    """

    def __init__(self, path: Path, key: Key | None, on_record: Callable[[Record], None] = lambda _: None) -> None:
        self.path, self.head_path = path, path.with_suffix(".head")
        self.key, self._on_record = key, on_record
        self.count = 0
        self.hash: str | None = None
        self.key_id: str | None = None
        """The id of the key that the ledger has been authenticated with, if any."""
        self._end = self._head_count = self._torn_bytes = 0
        self._holds_lock = False
        self._thread_lock = threading.RLock()

    @property
    def interruption(self) -> str:
        """Describe what a crash in mid-write left behind, or return "". The next write repairs it."""
        if self._torn_bytes:
            return (
                f"a write was interrupted: {self._torn_bytes} bytes of an unfinished record follow record {self.count}"
            )
        if self._head_count < self.count:
            return f"a write was interrupted: record {self.count} is whole, and the head does not count it yet"
        return ""

    @property
    def position(self) -> Record:
        """Return the count of records, the last hash and the key's id, as statements and reports give them."""
        return {"records": self.count, "last": self.hash, "keyId": self.key_id}

    def require_writable(self) -> None:
        """Raise `LedgerError` if the ledger is authenticated and there is no key to extend it with."""
        if self.key_id and not self.key:
            raise LedgerError(f"{self.path}: is authenticated, and no key is set; set {KEY_FILE_VARIABLE}")

    def refresh(self) -> None:
        """Check and report the records written since the last read. Raise `LedgerError` at the first fault."""
        if self.count or self.path.parent.is_dir():
            with self._locked(exclusive=False):
                self._read()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Read any new records and keep other writers out, so that a record can depend on those before it."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{self.path}: cannot be written: {error.strerror}") from None
        with self._locked(exclusive=True):
            self._read()
            yield

    def authenticate(self) -> None:
        """Authenticate every record so far, and each later one, with the key."""
        with self.exclusive():
            if self.key and not self.key_id:
                self._write_head(self.key)  # First, so that no crash leaves what anyone could have written.
                self.append({"kind": "keyed", "keyId": self.key.id})

    def append(self, *records: Mapping[str, Any]) -> None:
        """Add records, each of which has a `kind`. They are on disk when this returns."""
        with self.exclusive():
            self.require_writable()
            if not self.head_path.exists():
                self._write_head(None)  # First, so that records with no head are never the work of a crash.
            try:
                with open(self.path, "r+b", opener=_open_or_create) as file:
                    file.seek(self._end)
                    data = b"".join(self._encode([*self._preamble(file.read()), *records]))
                    file.truncate(file.seek(self._end))
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
            except OSError as error:
                raise InputError(f"{self.path}: cannot be written: {error.strerror}") from None
            self._read()
            self._write_head(self.key if self.key_id else None)

    def _preamble(self, torn: bytes) -> Iterator[Record]:
        """Yield the ledger's own records that must come first: its opening, and a note of any repair."""
        if not self.count:
            yield {"kind": "opened", "format": FORMAT, "version": VERSION, "id": os.urandom(16).hex()}
        if self.interruption:
            yield {"kind": "recovered", "tornBytes": len(torn), "tornSha256": hashlib.sha256(torn).hexdigest()}

    def _encode(self, records: list[Mapping[str, Any]]) -> Iterator[bytes]:
        previous, keyed = self.hash, bool(self.key_id)
        for number, record in enumerate(records, self.count + 1):
            keyed |= record["kind"] == "keyed"
            fields = {"seq": number, "prev": previous, "at": now(), **record}
            line, previous = lines.encode(fields, self.key if keyed else None, lines.RECORD)
            yield line

    def _write_head(self, key: Key | None) -> None:
        fields = {"format": FORMAT, "version": VERSION, "records": self.count, "last": self.hash}
        write_text(self.head_path, lines.encode(fields, key, lines.HEAD)[0].decode())
        self._head_count = self.count

    @contextmanager
    def _locked(self, *, exclusive: bool) -> Iterator[None]:
        """Keep other threads out, and lock the ledger's folder unless this thread already holds that lock."""
        with self._thread_lock:
            if self._holds_lock:
                yield
                return
            with folder_lock(self.path.parent, exclusive=exclusive):
                self._holds_lock = True
                try:
                    yield
                finally:
                    self._holds_lock = False

    def _read(self) -> None:
        """Check the lines that have not been read yet, and hold them against the head."""
        head = self._read_head()
        head_count = head.fields["records"] if head else 0
        if head_count < self._head_count:
            self._refuse("its head was put back while it was open")
        self._check_head(head)
        self._torn_bytes = 0
        for raw in self._unread():
            if head is None:
                self._refuse(f"it has lost its head, {self.head_path.name}")
            if not raw.endswith(b"\n") and len(raw) < _LONGEST_LINE:
                self._torn_bytes = len(raw)
                break
            self._accept(raw)
            self._check_head(head)
        if self.count < head_count:
            self._refuse(f"it was truncated: its head counts {head_count} records, and only {self.count} are whole")
        if head and self.key_id and not head.mac:
            self._refuse("its head was not written with the key")
        self._head_count = head_count

    def _unread(self) -> Iterator[bytes]:
        size = self.path.stat().st_size if self.path.is_file() else 0
        if size < self._end:
            self._refuse("it was truncated while it was open")
        if size == self._end:
            return
        try:
            with self.path.open("rb") as file:
                file.seek(self._end)
                while raw := file.readline(_LONGEST_LINE):
                    yield raw
        except OSError as error:
            raise InputError(f"{self.path}: cannot be read: {error.strerror}") from None

    def _accept(self, raw: bytes) -> None:
        """Check one line's hash, place in the chain and MAC, and then pass its record on."""
        number, line = self.count + 1, lines.decode(raw)
        if line is None:
            self._refuse(f"record {number} was edited")
        record = line.fields
        if record.get("seq") != number:
            self._refuse(f"records were removed, added or reordered at line {number}")
        if record.get("prev") != self.hash:
            self._refuse(f"record {number} does not follow the one before: one was replaced, or is another ledger's")
        if record.get("kind") == "keyed" and not self.key_id:
            self.key_id = str(record.get("keyId"))
            if self.key and self.key.id != self.key_id:
                raise LedgerError(f"{self.path}: was authenticated with the key {self.key_id}, not {self.key.id}")
        if not self._is_authentic(line):
            self._refuse(f"record {number} was not written with the key")
        self.count, self.hash, self._end = number, line.hash, self._end + len(raw)
        try:
            self._on_record(record)
        except (LookupError, TypeError, ValueError, AttributeError):
            self._refuse(f"record {number} is malformed")

    def _is_authentic(self, line: lines.Line) -> bool:
        if not self.key_id:
            return line.mac is None
        return line.made_with(self.key, lines.RECORD) if self.key else line.mac is not None

    def _read_head(self) -> lines.Line | None:
        if not self.head_path.is_file():
            return None
        try:
            with self.head_path.open("rb") as file:
                head = lines.decode(file.read(4096))
        except OSError as error:
            raise InputError(f"{self.head_path}: cannot be read: {error.strerror}") from None
        if head and head.fields.get("format") == FORMAT and head.fields.get("version") != VERSION:
            raise LedgerError(f"{self.path}: this release reads ledgers of version {VERSION}; upgrade context-report")
        if not head or type(count := head.fields.get("records")) is not int or count < 0:
            self._refuse(f"its head, {self.head_path.name}, was edited")
        return head

    def _check_head(self, head: lines.Line | None) -> None:
        """Check the head's hash and MAC, if the record that it names is the one that was just read."""
        if head is None or head.fields["records"] != self.count:
            return
        forged = head.mac and self.key and not head.made_with(self.key, lines.HEAD)
        if forged or head.fields.get("last") != self.hash:
            self._refuse(f"its head does not vouch for record {self.count}: one was replaced, or is another ledger's")

    def _refuse(self, fault: str) -> NoReturn:
        raise LedgerError(f"{self.path}: has been tampered with: {fault}")


def _open_or_create(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT, 0o666)
