"""Caches a big store's tables as Parquet files in `.index`, and checks them against the store on every opening."""

import hashlib
import json
import logging
import os
import time
import zlib
from array import array
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from context_report._version import __version__
from context_report.analysis import parquet
from context_report.analysis.columns import ENTRY_COLUMNS
from context_report.analysis.store_reader import TABLES, Counts, ParsedStatement, entry_lines, parse_stored
from context_report.store import Store

log = logging.getLogger("context_report")

FOLDER = ".index"

_STATE = "state"
_COLUMNS = {name: dict(table.types) for name, table in TABLES.items()} | {"entries": ENTRY_COLUMNS}
_RELEASE = [__version__, hashlib.sha256(json.dumps(_COLUMNS).encode()).hexdigest()]
# Each line holds the place of its file in the table of files, which says how that file was when it was read.
_PLACE = "_place"
_FILES = pa.schema({"key": pa.binary(16), "target": pa.string(), "signed": pa.bool_()})
_BATCH = 1000


class IndexedStore:
    """A store that is read through its index, which is brought up to date first.

    It holds the Parquet files as bytes, so that nothing another process does to the store changes its tables.
    """

    def __init__(self, store: Store, stamps: Mapping[str, int]) -> None:
        self._store, self._folder = store, store.path / FOLDER
        current = [_digest(stamps), _digest(store.catalog_stamps())]
        state, self._parts = _read(self._folder)
        if state.get("files") == current:
            self.counts = Counts(**state["counts"])
            return
        self._parts, self.counts = _refresh(store, stamps, self._parts)
        state = {"release": _RELEASE, "files": current, "counts": asdict(self.counts), "sums": _checksums(self._parts)}
        try:
            _write(self._folder, state, self._parts)
        except OSError as error:
            log.debug("%s: the index is not kept: %s", self._folder, error)

    def statements(self) -> Iterator[ParsedStatement]:
        """Read every statement from the store's own files."""
        return (parse_stored(self._store, stored) for stored in self._store.statements())

    def frame(self, name: str) -> pd.DataFrame:
        """Return the table of that name."""
        return parquet.to_frame(self._parts[name], _COLUMNS[name])


def _digest(stamps: Mapping[str, int]) -> str:
    return hashlib.sha256(os.fsencode("\0".join(stamps)) + array("q", stamps.values()).tobytes()).hexdigest()


def _checksums(parts: Mapping[str, bytes]) -> dict[str, int]:
    return {name: zlib.crc32(data) for name, data in parts.items()}


def _with_checksum(state: Mapping[str, Any]) -> bytes:
    text = json.dumps(state).encode()
    return b"%d\n%b" % (zlib.crc32(text), text)


def _read(folder: Path) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Return the index's state and files, or nothing unless all are whole and from one writing by this release."""
    paths = {name: folder / f"{name}.parquet" for name in ("files", *_COLUMNS)}
    with suppress(OSError, ValueError, LookupError, TypeError):
        if all(path.is_file() for path in (folder / _STATE, *paths.values())):
            written = (folder / _STATE).read_bytes()
            state = json.loads(written.partition(b"\n")[2])
            if _with_checksum(state) == written and state["release"] == _RELEASE:
                parts = {name: path.read_bytes() for name, path in paths.items()}
                if _checksums(parts) == state["sums"]:
                    return state, parts
    return {}, {}


def _write(folder: Path, state: Mapping[str, Any], parts: Mapping[str, bytes]) -> None:
    """Write the index. It takes no lock, since the checksums expose any mix of two writers' files."""
    if folder.is_symlink():
        raise OSError("it is a link")
    folder.mkdir(exist_ok=True)
    files = {
        ".gitignore": b"*\n",
        **{f"{name}.parquet": data for name, data in parts.items()},
        _STATE: _with_checksum(state),
    }
    for name, data in files.items():
        partial = folder / f".{os.urandom(8).hex()}.partial"
        try:
            partial.write_bytes(data)
            partial.replace(folder / name)
        finally:
            partial.unlink(missing_ok=True)


def _refresh(store: Store, stamps: Mapping[str, int], old: Mapping[str, bytes]) -> tuple[dict[str, bytes], Counts]:
    """Return the tables of the store as it is now. Only files that are new or changed since `old` are parsed."""
    # A second write within one tick of the disk's clock keeps the stamp, so no file is read before that tick ends.
    time.sleep(0.02 if store.path.stat().st_ctime_ns % 10**9 else 2)
    entries = parquet.to_arrow(entry_lines(store.entries()), ENTRY_COLUMNS)
    placing = store.placing()
    earlier = parquet.from_bytes(old["files"]).to_pylist() if old else []
    known = {line["key"]: place for place, line in enumerate(earlier)}
    moved = np.full(len(earlier), -1)
    files: list[dict[str, Any]] = []
    fresh: dict[str, list[parquet.Arrow]] = {name: [] for name in TABLES}
    batch: dict[int, ParsedStatement] = {}
    for place, (file, stamp) in enumerate(stamps.items()):
        description = ascii((file, stamp, placing.catalog_of(file), file in placing.outdated))
        key = hashlib.sha256(description.encode()).digest()[:16]
        if key in known:
            moved[known[key]] = place
            files.append(earlier[known[key]])
            continue
        stored = store.read(file, placing)
        if stored is None:
            files.append({"key": key, "target": None, "signed": False})
            continue
        parsed = batch[place] = parse_stored(store, stored)
        files.append({"key": key, "target": ascii(parsed.statement.target), "signed": parsed.signed})
        if len(batch) == _BATCH:
            _flush_batch(batch, fresh)
    _flush_batch(batch, fresh)
    parts = {name: parquet.to_bytes(_merge(old.get(name), moved, fresh.pop(name))) for name in TABLES}
    parts |= {"entries": parquet.to_bytes(entries), "files": parquet.to_bytes(pa.Table.from_pylist(files, _FILES))}
    targets = [line["target"] for line in files if line["target"] is not None]
    signed, catalogs = sum(line["signed"] for line in files), len(entries["catalog"].unique())
    return parts, Counts(len(targets), signed, catalogs, len(set(targets)))


def _flush_batch(batch: dict[int, ParsedStatement], fresh: Mapping[str, list[parquet.Arrow]]) -> None:
    """Add the lines of a batch of statements to `fresh`, and empty the batch."""
    for name, table in TABLES.items():
        lines = [(place, line) for place, stored in batch.items() for line in table.lines([stored])]
        places = pa.array([place for place, _ in lines], pa.int64())
        fresh[name].append(parquet.to_arrow((line for _, line in lines), table.types).append_column(_PLACE, places))
    batch.clear()


def _merge(old: bytes | None, moved: "np.ndarray[Any, Any]", fresh: list[parquet.Arrow]) -> parquet.Arrow:
    """Return the old lines that still hold, at their files' new places, among the fresh ones. The sort is stable."""
    if old is None:
        return pa.concat_tables(fresh)
    kept = parquet.from_bytes(old)
    places = moved[kept[_PLACE].to_numpy()]
    kept = kept.drop_columns(_PLACE).append_column(_PLACE, pa.array(places)).filter(pa.array(places >= 0))
    return pa.concat_tables([kept, *fresh]).unify_dictionaries().sort_by(_PLACE)
