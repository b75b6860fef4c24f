"""Converts lines to Arrow tables and Parquet bytes, and those to the DataFrames that `columns.frame` gives."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from context_report.analysis.columns import Line, cells

Arrow = Any
"""A `pyarrow.Table` whose text is in dictionaries, as most of it repeats."""

_LINES_IN_A_GROUP = 1 << 17
_TYPES = {"string": pa.large_string(), "Int64": pa.int64(), "Float64": pa.float64(), "boolean": pa.bool_()}
_DTYPES = {kind: pd.api.types.pandas_dtype(name) for name, kind in _TYPES.items()}
_DICTIONARY_TEXT = pa.dictionary(pa.int32(), pa.string())


def to_arrow(lines: Iterable[Line], columns: Mapping[str, str]) -> Arrow:
    """Return `lines` as an Arrow table with the given columns."""
    kinds = {name: _DICTIONARY_TEXT if dtype == "string" else _TYPES[dtype] for name, dtype in columns.items()}
    return pa.table({name: pa.array(values, kinds[name]) for name, values in cells(lines, columns)})


def to_bytes(table: Arrow) -> bytes:
    """Return a table as the bytes of a Parquet file."""
    schema = pa.schema(
        field.with_type(_TYPES["string"]) if field.type == _DICTIONARY_TEXT else field for field in table.schema
    )
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, schema, compression="zstd", write_statistics=False) as writer:
        for start in range(0, len(table), _LINES_IN_A_GROUP):
            writer.write_table(table.slice(start, _LINES_IN_A_GROUP).cast(schema))
    return bytes(sink.getvalue())


def from_bytes(data: bytes) -> Arrow:
    """Return the table that `to_bytes` wrote."""
    schema = pq.read_schema(pa.BufferReader(data))
    texts = [field.name for field in schema if field.type == _TYPES["string"]]
    table = pq.ParquetFile(pa.BufferReader(data), read_dictionary=texts).read()
    return table.cast(
        pa.schema(field.with_type(_DICTIONARY_TEXT) if field.name in texts else field for field in schema)
    )


def to_frame(data: bytes, columns: Mapping[str, str]) -> pd.DataFrame:
    """Return some columns of a Parquet file as a DataFrame."""
    table = pq.ParquetFile(pa.BufferReader(data)).read(list(columns))
    result: pd.DataFrame = table.to_pandas(types_mapper=_DTYPES.get)
    return result
