"""A big store's tables as Parquet files in `.index`: a cache, checked against the store's files on every opening."""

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
from context_report.analysis.store_reader import TABLES, Counts, checked, entry_lines
from context_report.store import Store, Stored

log = logging.getLogger("context_report")

FOLDER = ".index"

_STATE = "state"
_COLUMNS = {name: dict(table.types) for name, table in TABLES.items()} | {"entries": ENTRY_COLUMNS}
_RELEASE = [__version__, hashlib.sha256(json.dumps(_COLUMNS).encode()).hexdigest()]
# Each line holds the place of its file in the table of files, which says how that file was when it was read.
_PLACE = "_place"
_FILES = pa.schema({"key": pa.binary(16), "target": pa.string(), "signed": pa.bool_()})
_BATCH = 1000


class Index:
    """Holds the Parquet files as bytes, so that nothing another process does to the store changes its tables."""

    def __init__(self, store: Store, stamps: Mapping[str, int]) -> None:
        self._store, self._folder = store, store.path / FOLDER
        current = [_digest(stamps), _digest(store.catalog_stamps())]
        state, self._parts = _read(self._folder)
        if state.get("files") == current:
            self.counts = Counts(**state["counts"])
            return
        self._parts, self.counts = _refreshed(store, stamps, self._parts)
        state = {"release": _RELEASE, "files": current, "counts": asdict(self.counts), "sums": _sums(self._parts)}
        try:
            _write(self._folder, state, self._parts)
        except OSError as error:
            log.debug("%s: the index is not kept: %s", self._folder, error)

    def statements(self) -> Iterator[Stored]:
        return (checked(self._store, stored) for stored in self._store.statements())

    def frame(self, name: str) -> pd.DataFrame:
        return parquet.frame(self._parts[name], _COLUMNS[name])


def _digest(stamps: Mapping[str, int]) -> str:
    return hashlib.sha256(os.fsencode("\0".join(stamps)) + array("q", stamps.values()).tobytes()).hexdigest()


def _sums(parts: Mapping[str, bytes]) -> dict[str, int]:
    return {name: zlib.crc32(data) for name, data in parts.items()}


def _sealed(state: Mapping[str, Any]) -> bytes:
    text = json.dumps(state).encode()
    return b"%d\n%b" % (zlib.crc32(text), text)


def _read(folder: Path) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Nothing, unless all of it is whole and comes from one writing by this release."""
    paths = {name: folder / f"{name}.parquet" for name in ("files", *_COLUMNS)}
    with suppress(OSError, ValueError, LookupError, TypeError):
        if all(path.is_file() for path in (folder / _STATE, *paths.values())):
            sealed = (folder / _STATE).read_bytes()
            state = json.loads(sealed.partition(b"\n")[2])
            if _sealed(state) == sealed and state["release"] == _RELEASE:
                parts = {name: path.read_bytes() for name, path in paths.items()}
                if _sums(parts) == state["sums"]:
                    return state, parts
    return {}, {}


def _write(folder: Path, state: Mapping[str, Any], parts: Mapping[str, bytes]) -> None:
    """It takes no lock: the sums expose any mix of two writers' files."""
    if folder.is_symlink():
        raise OSError("it is a link")
    folder.mkdir(exist_ok=True)
    files = {".gitignore": b"*\n", **{f"{name}.parquet": data for name, data in parts.items()}, _STATE: _sealed(state)}
    for name, data in files.items():
        partial = folder / f".{os.urandom(8).hex()}.partial"
        try:
            partial.write_bytes(data)
            partial.replace(folder / name)
        finally:
            partial.unlink(missing_ok=True)


def _refreshed(store: Store, stamps: Mapping[str, int], old: Mapping[str, bytes]) -> tuple[dict[str, bytes], Counts]:
    """The tables of the store as it is now. Only files that `old` does not know as they are get parsed."""
    # A second write within one tick of the disk's clock keeps the stamp, so no file is read before that tick ends.
    time.sleep(0.02 if store.path.stat().st_ctime_ns % 10**9 else 2)
    entries = parquet.arrow(entry_lines(store.entries()), ENTRY_COLUMNS)
    placing = store.placing()
    earlier = parquet.loaded(old["files"]).to_pylist() if old else []
    known = {line["key"]: place for place, line in enumerate(earlier)}
    moved = np.full(len(earlier), -1)
    files: list[dict[str, Any]] = []
    fresh: dict[str, list[parquet.Arrow]] = {name: [] for name in TABLES}
    batch: dict[int, Stored] = {}
    for place, (file, stamp) in enumerate(stamps.items()):
        situation = ascii((file, stamp, placing.catalog_of(file), file in placing.outdated))
        key = hashlib.sha256(situation.encode()).digest()[:16]
        if key in known:
            moved[known[key]] = place
            files.append(earlier[known[key]])
        elif stored := store.read(file, placing):
            batch[place] = checked(store, stored)
            target = ascii(stored.statement["predicate"]["target"]["name"])
            files.append({"key": key, "target": target, "signed": stored.envelope is not None})
        else:
            files.append({"key": key, "target": None, "signed": False})
        if len(batch) == _BATCH:
            _drain(batch, fresh)
    _drain(batch, fresh)
    parts = {name: parquet.dumped(_joined(old.get(name), moved, fresh.pop(name))) for name in TABLES}
    parts |= {"entries": parquet.dumped(entries), "files": parquet.dumped(pa.Table.from_pylist(files, _FILES))}
    targets = [line["target"] for line in files if line["target"] is not None]
    signed, catalogs = sum(line["signed"] for line in files), len(entries["catalog"].unique())
    return parts, Counts(len(targets), signed, catalogs, len(set(targets)))


def _drain(batch: dict[int, Stored], fresh: Mapping[str, list[parquet.Arrow]]) -> None:
    for name, table in TABLES.items():
        lines = [(place, line) for place, stored in batch.items() for line in table.lines([stored])]
        places = pa.array([place for place, _ in lines], pa.int64())
        fresh[name].append(parquet.arrow((line for _, line in lines), table.types).append_column(_PLACE, places))
    batch.clear()


def _joined(old: bytes | None, moved: "np.ndarray[Any, Any]", fresh: list[parquet.Arrow]) -> parquet.Arrow:
    """The old lines that still hold, at their files' new places, among the fresh ones. The sort is stable."""
    if old is None:
        return pa.concat_tables(fresh)
    kept = parquet.loaded(old)
    places = moved[kept[_PLACE].to_numpy()]
    kept = kept.drop_columns(_PLACE).append_column(_PLACE, pa.array(places)).filter(pa.array(places >= 0))
    return pa.concat_tables([kept, *fresh]).unify_dictionaries().sort_by(_PLACE)
