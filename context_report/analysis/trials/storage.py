"""Keeps imported trials in a store, as one Parquet file for each import."""

import hashlib
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from context_report._util.errors import InputError
from context_report._util.files import visible_files, write_bytes
from context_report._util.text import short
from context_report.analysis.trials.model import COLUMNS, TEXTS, joined

FOLDER = "trials"
FORMAT, VERSION = b"context-report-trials", b"1"

_KINDS = {"string": pa.dictionary(pa.int32(), pa.string()), "Float64": pa.float64(), "boolean": pa.bool_()}
_SCHEMA = pa.schema({name: _KINDS[kind] for name, kind in COLUMNS.items()}, {b"format": FORMAT, b"version": VERSION})


def write_trials(store: Path, trials: pd.DataFrame) -> Path:
    """Add a file of trials to a store, and return it."""
    columns = [pa.array(trials[name], from_pandas=True).cast(_SCHEMA.field(name).type) for name in COLUMNS]
    sink = pa.BufferOutputStream()
    table = pa.table(columns, schema=_SCHEMA)
    pq.write_table(table, sink, compression="zstd", use_dictionary=list(TEXTS), write_statistics=False)
    data = sink.getvalue().to_pybytes()
    file = store / FOLDER / f"{hashlib.sha256(data).hexdigest()[:16]}.parquet"
    write_bytes(file, data)
    return file


def imported_trials(store: Path) -> pd.DataFrame:
    """Return every trial that was imported into a store."""
    return joined(list(imports_of(store).values()))


def imports_of(store: Path) -> dict[Path, pd.DataFrame]:
    """Return the trials of each import into a store, by the file that holds them."""
    return {file: _read(file) for file in visible_files(store, f"{FOLDER}/*.parquet")}


def _read(file: Path) -> pd.DataFrame:
    try:
        parquet = pq.ParquetFile(pa.BufferReader(file.read_bytes()))
        stated = parquet.schema_arrow.metadata or {}
        if stated.get(b"format") != FORMAT:
            raise InputError(f"{file}: was not written by `context-report ingest`; move it out, and import it")
        if stated.get(b"version") != VERSION:
            raise InputError(f"{file}: this release reads trials of version {VERSION.decode()}; upgrade context-report")
        table = parquet.read(use_threads=False).select(list(COLUMNS)).cast(_SCHEMA)
    except (pa.ArrowException, OSError, KeyError) as error:
        raise InputError(f"{file}: is damaged ({short(error)}); delete it, and import its source again") from None
    frame: pd.DataFrame = table.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get, use_threads=False)
    return frame
