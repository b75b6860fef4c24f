"""The measurements store: plain JSON files under one folder. `spec/store.md` defines the layout."""

import hashlib
import os
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from stat import S_ISDIR, S_ISLNK, S_ISREG
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import dump_json, encodable, read_json, write_text
from context_report.statement.attestations import attestation_type
from context_report.statement.envelopes import PAYLOAD_TYPE, is_envelope, unwrap
from context_report.statement.schema import STATEMENT_TYPE

FORMAT = "context-report-store"
VERSION = 1
CALIBRATION_FORMAT = "context-report-calibration"
CALIBRATION_VERSION = 1

_MARKER = "store.json"
_INDEX = "catalog.json"
_BEHAVIOUR_KEYS = ("id", "group", "description", "predicted", "observed", "status")
# A program can restore a file's mtime, but not its ctime.
_STAMPED = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns", "st_ino")
_PLAIN_NAME = re.compile(r"[a-z0-9](?:[a-z0-9._-]{0,78}[a-z0-9])?")


def slug(name: str) -> str:
    """A file name that no other name shares, even on a disk that ignores case."""
    name = encodable(name)
    if _PLAIN_NAME.fullmatch(name) and not name.endswith(".json") and name != "catalog":
        return name
    readable = re.sub(r"[^a-z0-9._-]+", "_", name.lower()).strip("._-")[:70]
    return f"{readable}+{hashlib.sha256(name.encode()).hexdigest()[:8]}"


@dataclass(frozen=True)
class Stored:
    """A statement, its file relative to the store, and the catalog that it was measured in."""

    file: str
    catalog: str | None
    statement: dict[str, Any]
    envelope: dict[str, Any] | None = None
    """The DSSE envelope that it came in, if any. Reading a store checks no signature."""


@dataclass(frozen=True)
class Placing:
    """What the catalogs' own records say of files: each folder's catalog, and the statements that are superseded."""

    catalogs: Mapping[str, str]
    outdated: Container[str]

    def catalog_of(self, file: str) -> str | None:
        return self.catalogs.get(file.rpartition("/")[0].rpartition("/")[0])


@dataclass(frozen=True)
class Store:
    path: Path

    @classmethod
    def open(cls, path: Path) -> "Store":
        if not (path / _MARKER).is_file():
            if any(any(path.glob(each)) for each in ("manifest.json", "runs/*/manifest.json", "campaign.lock.json")):
                return cls(path)  # The folder of ablations, or of a campaign, needs no marker.
            cause = f"it has no {_MARKER}" if path.exists() else "no such folder"
            raise InputError(f"{path}: not a store ({cause}); `context-report catalog` makes one")
        marker = read_json(path / _MARKER)
        if not isinstance(marker, dict) or marker.get("format") != FORMAT:
            raise InputError(f'{path / _MARKER}: its "format" is not "{FORMAT}"')
        if marker.get("version") != VERSION:
            raise InputError(
                f"{path}: store format version {marker.get('version')!r}; this release reads "
                f"version {VERSION}. Upgrade context-report."
            )
        return cls(path)

    @classmethod
    def create(cls, path: Path) -> "Store":
        """Open the store at `path`, or start one if the folder is new or empty."""
        in_use = path.exists() and (not path.is_dir() or any(not name.startswith(".") for name in os.listdir(path)))
        if not in_use:
            write_text(path / _MARKER, dump_json({"format": FORMAT, "version": VERSION}))
        elif not (path / _MARKER).exists():
            raise InputError(f"{path}: is in use and is not a store; name a new or empty folder")
        return cls.open(path)

    def write_statement(self, catalog: str, target: str, name: str, statement: Mapping[str, Any] | str) -> str:
        """Store a statement or an envelope, or the JSON text of one."""
        file = statement_file(catalog, target, name)
        write_text(self.path / file, statement if isinstance(statement, str) else dump_json(statement))
        return file

    def write_entries(self, catalog: str, entries: Sequence[Mapping[str, Any]], targets: Sequence[str]) -> int:
        """Record a catalog's entries for `targets`, and return how many earlier ones are delisted.

        A statement is never deleted. An entry that has none from this run names the earlier one, if any.
        """
        from filelock import FileLock

        index = self.path / "catalogs" / slug(catalog) / _INDEX
        with FileLock(self.path / ".store.lock"):
            earlier = _read_index(index)["entries"] if index.exists() else []
            merged = {(entry["name"], entry["target"]): entry for entry in earlier}
            current = {(entry["name"], entry["target"]): dict(entry) for entry in entries}
            gone = {key: entry for key, entry in merged.items() if key not in current and key[1] in targets}
            for key, entry in gone.items():
                kept = {field: value for field, value in entry.items() if field != "statement"}
                current[key] = kept | {"status": "delisted", "reason": "It is no longer in the catalog."}
            for (name, target), entry in current.items():
                file = statement_file(catalog, target, name)
                if "statement" not in entry and (self.path / file).exists():
                    entry["earlierStatement"] = file
            merged |= current
            write_text(index, dump_json({"catalog": catalog, "entries": [merged[key] for key in sorted(merged)]}))
        return len(gone)

    def entries(self) -> Iterator[dict[str, Any]]:
        """Every catalog entry, measured or not, with its catalog's name."""
        for index in self._indexes().values():
            for entry in index["entries"]:
                yield {"catalog": index["catalog"], **entry}

    def statements(self) -> Iterator[Stored]:
        """Every current statement in the store, wherever it was put, in the order of their paths."""
        placing = self.placing()
        for file in self.stamps():
            if stored := self.read(file, placing):
                yield stored

    def stamps(self) -> dict[str, int]:
        """Each JSON file that may hold a statement, in the order of paths, with a number that any write changes."""
        found: dict[str, int] = {}
        _stamp_folder(str(self.path), "", found)
        return found

    def catalog_stamps(self) -> dict[str, int]:
        """The same for each `catalog.json`."""
        return {path.parent.name: hash(_STAMPED(path.stat())) for path in self._index_paths()}

    def placing(self) -> Placing:
        indexes = self._indexes()
        entries = (entry for index in indexes.values() for entry in index["entries"])
        return Placing(
            {f"catalogs/{folder.name}": index["catalog"] for folder, index in indexes.items()},
            {str(entry.get("earlierStatement")) for entry in entries if entry.get("status") != "pending"},
        )

    def read(self, file: str, placing: Placing) -> Stored | None:
        """The statement in one of the store's files, if it holds a current one."""
        folder, _, name = file.rpartition("/")
        if name == _INDEX and folder in placing.catalogs:
            return None
        path = self.path / file
        found = _statement_in(path, read_json(path))
        return Stored(file, placing.catalog_of(file), *found) if found and file not in placing.outdated else None

    def write_calibration(self, calibration: Mapping[str, Any]) -> str:
        """It takes the place of an earlier one of the same client and version."""
        file = f"calibrations/{slug(calibration['target'])}/{slug(calibration['clientVersion'])}.json"
        write_text(self.path / file, dump_json(calibration))
        return file

    def calibrations(self) -> Iterator[dict[str, Any]]:
        """Every calibration in the store, in the order of their paths."""
        for path in sorted(self.path.glob("calibrations/*/*.json")):
            document = read_json(path)
            if not (is_envelope(document) or _statement_in(path, document)):
                yield _checked_calibration(path, document)

    def _indexes(self) -> dict[Path, dict[str, Any]]:
        return {path.parent: _read_index(path) for path in self._index_paths()}

    def _index_paths(self) -> list[Path]:
        return sorted(self.path.glob(f"catalogs/*/{_INDEX}"))


def _stamp_folder(folder: str, prefix: str, found: dict[str, int]) -> None:
    """A big store spends its time here, so files are looked at through their open folder, with no `Path`."""
    transcripts = os.path.basename(folder) == "transcripts"
    try:
        names = sorted(os.listdir(folder))
        opened = os.open(folder, os.O_RDONLY) if os.stat in os.supports_dir_fd else None
    except (PermissionError, FileNotFoundError):
        return
    base = os.path.join(folder, "") if opened is None else ""
    try:
        for name in names:
            try:
                status = os.lstat(base + name, dir_fd=opened)
                if not (regular := S_ISREG(status.st_mode)) and S_ISLNK(status.st_mode):
                    status = os.stat(base + name, dir_fd=opened)
                    if not (regular := S_ISREG(status.st_mode)):
                        continue
            except OSError:  # It has just gone, or is a link that leads nowhere.
                continue
            if regular:
                if name.endswith(".json") and not (transcripts and name.count(".") >= 4):
                    found[prefix + name] = hash(_STAMPED(status))
            elif S_ISDIR(status.st_mode):
                _stamp_folder(os.path.join(folder, name), f"{prefix}{name}/", found)
    finally:
        if opened is not None:
            os.close(opened)


def statement_file(catalog: str, target: str, name: str) -> str:
    return f"catalogs/{slug(catalog)}/{slug(target)}/{slug(name)}.json"


def _statement_in(path: Path, document: Any) -> tuple[dict[str, Any], dict[str, Any] | None] | None:
    """The statement that a file holds and its envelope, or None if it holds something else."""
    envelope = document if is_envelope(document) else None
    if envelope and envelope["payloadType"] != PAYLOAD_TYPE:
        return None
    try:
        statement = unwrap(document)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    in_toto = isinstance(statement, dict) and statement.get("_type") == STATEMENT_TYPE
    return (statement, envelope) if in_toto and not attestation_type(statement) else None


def _read_index(path: Path) -> dict[str, Any]:
    index = read_json(path)
    if not (
        isinstance(index, dict)
        and isinstance(index.get("catalog"), str)
        and isinstance(index.get("entries"), list)
        and all(
            isinstance(entry, dict) and all(isinstance(entry.get(key), str) for key in ("name", "target"))
            for entry in index["entries"]
        )
    ):
        raise InputError(f"{path}: not a catalog index; delete it and measure that catalog again")
    return index


def _checked_calibration(path: Path, document: Any) -> dict[str, Any]:
    if not isinstance(document, dict) or document.get("format") != CALIBRATION_FORMAT:
        raise InputError(f'{path}: not a calibration (its "format" is not "{CALIBRATION_FORMAT}"); move it away')
    if document.get("version") != CALIBRATION_VERSION:
        raise InputError(
            f"{path}: calibration format version {document.get('version')!r}; this release reads "
            f"version {CALIBRATION_VERSION}. Upgrade context-report."
        )
    kinds = {"target": str, "clientVersion": str, "model": str, "profile": dict, "behaviours": list, "unchecked": list}
    wrong = [key for key, kind in kinds.items() if not isinstance(document.get(key), kind)]
    if wrong or not all(
        isinstance(each, dict) and all(isinstance(each.get(key), str) for key in _BEHAVIOUR_KEYS)
        for each in document["behaviours"]
    ):
        raise InputError(f'{path}: its "{(wrong or ["behaviours"])[0]}" is malformed; delete it and calibrate again')
    return document
