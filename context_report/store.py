"""The measurements store: plain JSON files under one folder. `spec/store.md` defines the layout."""

import hashlib
import os
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from stat import S_ISDIR, S_ISLNK, S_ISREG
from typing import TYPE_CHECKING, Any

from context_report._util.errors import InputError
from context_report._util.files import dump_json, is_clutter, read_json, visible_files, write_text
from context_report._util.text import encodable
from context_report.statement.attestations import attestation_type
from context_report.statement.envelopes import PAYLOAD_TYPE, is_envelope, unwrap
from context_report.statement.schema import STATEMENT_TYPE

if TYPE_CHECKING:
    from context_report.statement.model import Statement

FORMAT = "context-report-store"
VERSION = 1
CALIBRATION_FORMAT = "context-report-calibration"
CALIBRATION_VERSION = 1

_MARKER = "store.json"
_INDEX = "catalog.json"
_SIGNS_OF_A_RUN_FOLDER = ("manifest.json", "runs/*/manifest.json", "campaign.lock.json")
_CALIBRATION_TYPES = {
    "target": str,
    "clientVersion": str,
    "model": str,
    "profile": dict,
    "behaviours": list,
    "unchecked": list,
}
_BEHAVIOUR_KEYS = ("id", "group", "description", "predicted", "observed", "status")
# A program can restore a file's mtime, but not its ctime.
_STAMPED = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns", "st_ino")
_PLAIN_NAME = re.compile(r"[a-z0-9](?:[a-z0-9._-]{0,78}[a-z0-9])?")


def slug(name: str) -> str:
    """Return a file name for `name` that no other name shares, even on a disk that ignores case."""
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

    @cached_property
    def typed(self) -> "Statement":
        """The statement as a typed object. It is built on first use, as many readers need only the JSON."""
        from context_report.statement.model import Statement

        return Statement.from_dict(self.statement)


@dataclass(frozen=True)
class Placing:
    """Which catalog each of a store's folders holds, and which statements the catalogs have superseded."""

    catalogs: Mapping[str, str]
    outdated: Container[str]

    def catalog_of(self, file: str) -> str | None:
        """Return the name of the catalog that a statement's file belongs to, if any."""
        return self.catalogs.get(file.rpartition("/")[0].rpartition("/")[0])


@dataclass(frozen=True)
class Store:
    """A folder of statements, catalog indexes and calibrations."""

    path: Path

    @classmethod
    def open(cls, path: Path) -> "Store":
        """Open an existing store. A folder that is no store, or is of a later format, raises `InputError`."""
        if not (path / _MARKER).is_file():
            if any(any(path.glob(each)) for each in _SIGNS_OF_A_RUN_FOLDER):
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
        """Store a statement or an envelope, or the JSON text of one, and return its file in the store."""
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
            gone = [key for key, entry in merged.items() if key not in current and entry["target"] in targets]
            current |= {key: _delisted(merged[key]) for key in gone}
            for (name, target), entry in current.items():
                file = statement_file(catalog, target, name)
                if "statement" not in entry and (self.path / file).exists():
                    entry["earlierStatement"] = file
            merged |= current
            write_text(index, dump_json({"catalog": catalog, "entries": [merged[key] for key in sorted(merged)]}))
        return len(gone)

    def write_origin(self, catalog: str, *, url: str, commit: str, path: str) -> None:
        """Record the commit and the folder that a catalog was just measured from. Its next run removes the record."""
        index = self.path / "catalogs" / slug(catalog) / _INDEX
        write_text(index, dump_json(_read_index(index) | {"origin": {"url": url, "commit": commit, "path": path}}))

    def origins(self) -> dict[str, dict[str, Any]]:
        """Map each catalog whose repository and commit are recorded to that record."""
        indexes = self._indexes().values()
        return {index["catalog"]: index["origin"] for index in indexes if isinstance(index.get("origin"), dict)}

    def entries(self) -> Iterator[dict[str, Any]]:
        """Yield every catalog entry, measured or not, with its catalog's name."""
        for index in self._indexes().values():
            for entry in index["entries"]:
                yield {"catalog": index["catalog"], **entry}

    def statements(self) -> Iterator[Stored]:
        """Yield every current statement in the store, wherever it was put, in the order of their paths."""
        placing = self.placing()
        for file in self.stamps():
            stored = self.read(file, placing)
            if stored:
                yield stored

    def stamps(self) -> dict[str, int]:
        """Map each JSON file that may hold a statement, in the order of paths, to a number that any write changes."""
        found: dict[str, int] = {}
        _stamp_folder(str(self.path), "", found)
        return found

    def catalog_stamps(self) -> dict[str, int]:
        """Map each catalog's folder to a number that any write to its `catalog.json` changes."""
        return {path.parent.name: hash(_STAMPED(path.stat())) for path in self._index_paths()}

    def placing(self) -> Placing:
        """Read from the catalogs' indexes which catalog each file belongs to, and which files are superseded."""
        catalogs: dict[str, str] = {}
        outdated: set[str] = set()
        for folder, index in self._indexes().items():
            catalogs[f"catalogs/{folder.name}"] = index["catalog"]
            finished = (entry for entry in index["entries"] if entry.get("status") != "pending")
            outdated.update(str(entry.get("earlierStatement")) for entry in finished)
        return Placing(catalogs, outdated)

    def read(self, file: str, placing: Placing) -> Stored | None:
        """Return the statement in one of the store's files, if it holds a current one."""
        folder, _, name = file.rpartition("/")
        if name == _INDEX and folder in placing.catalogs:
            return None
        path = self.path / file
        found = _statement_in(path, read_json(path))
        if found is None or file in placing.outdated:
            return None
        return Stored(file, placing.catalog_of(file), *found)

    def write_calibration(self, calibration: Mapping[str, Any]) -> str:
        """Store a calibration in place of any earlier one of the same client and version, and return its file."""
        file = f"calibrations/{slug(calibration['target'])}/{slug(calibration['clientVersion'])}.json"
        write_text(self.path / file, dump_json(calibration))
        return file

    def calibrations(self) -> Iterator[dict[str, Any]]:
        """Yield every calibration in the store, in the order of their paths."""
        for path in visible_files(self.path, "calibrations/*/*.json"):
            document = read_json(path)
            if not (is_envelope(document) or _statement_in(path, document)):
                yield _checked_calibration(path, document)

    def _indexes(self) -> dict[Path, dict[str, Any]]:
        return {path.parent: _read_index(path) for path in self._index_paths()}

    def _index_paths(self) -> list[Path]:
        return visible_files(self.path, f"catalogs/*/{_INDEX}")


def _delisted(entry: Mapping[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in entry.items() if key != "statement"}
    return kept | {"status": "delisted", "reason": "It is no longer in the catalog."}


def _stamp_folder(folder: str, prefix: str, found: dict[str, int]) -> None:
    """Add the stamps of a folder's JSON files to `found`, leaving out clutter, transcripts and links to folders.

    A big store spends its time here, so files are looked at through their open folder, with no `Path`.
    """
    transcripts = os.path.basename(folder) == "transcripts"
    try:
        names = sorted(name for name in os.listdir(folder) if not is_clutter(folder, name))
        opened = os.open(folder, os.O_RDONLY) if os.stat in os.supports_dir_fd else None
    except (PermissionError, FileNotFoundError):
        return
    base = os.path.join(folder, "") if opened is None else ""
    try:
        for name in names:
            try:
                status = os.lstat(base + name, dir_fd=opened)
                is_link = S_ISLNK(status.st_mode)
                if is_link:
                    status = os.stat(base + name, dir_fd=opened)
            except OSError:  # It has just gone, or is a link that leads nowhere.
                continue
            if S_ISREG(status.st_mode):
                if name.endswith(".json") and not (transcripts and name.count(".") >= 4):
                    found[prefix + name] = hash(_STAMPED(status))
            elif S_ISDIR(status.st_mode) and not is_link:
                _stamp_folder(os.path.join(folder, name), f"{prefix}{name}/", found)
    finally:
        if opened is not None:
            os.close(opened)


def statement_file(catalog: str, target: str, name: str) -> str:
    """Return where a catalog entry's statement is kept, relative to the store."""
    return f"catalogs/{slug(catalog)}/{slug(target)}/{slug(name)}.json"


def _statement_in(path: Path, document: Any) -> tuple[dict[str, Any], dict[str, Any] | None] | None:
    """Return the statement that a file holds and its envelope, or None if it holds something else."""
    envelope = document if is_envelope(document) else None
    if envelope and envelope["payloadType"] != PAYLOAD_TYPE:
        return None
    try:
        statement = unwrap(document)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if not isinstance(statement, dict) or statement.get("_type") != STATEMENT_TYPE or attestation_type(statement):
        return None
    return statement, envelope


def _has_texts(item: object, keys: Sequence[str]) -> bool:
    return isinstance(item, dict) and all(isinstance(item.get(key), str) for key in keys)


def _read_index(path: Path) -> dict[str, Any]:
    index: dict[str, Any] = read_json(path)
    entries = index.get("entries") if _has_texts(index, ["catalog"]) else None
    if not isinstance(entries, list) or not all(_has_texts(entry, ("name", "target")) for entry in entries):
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
    wrong = [key for key, kind in _CALIBRATION_TYPES.items() if not isinstance(document.get(key), kind)]
    if not wrong and not all(_has_texts(each, _BEHAVIOUR_KEYS) for each in document["behaviours"]):
        wrong = ["behaviours"]
    if wrong:
        raise InputError(f'{path}: its "{wrong[0]}" is malformed; delete it and calibrate again')
    return document
