"""Lines as Arrow tables, as Parquet bytes, and back as the DataFrames that `columns.frame` would give."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from context_report.analysis.columns import cells
from context_report.statement.fields import Line

Arrow = Any
"""A `pyarrow.Table` whose text is in dictionaries, as most of it repeats."""

_LINES_IN_A_GROUP = 1 << 17
_TYPES = {"string": pa.large_string(), "Int64": pa.int64(), "Float64": pa.float64(), "boolean": pa.bool_()}
_DTYPES = {kind: pd.api.types.pandas_dtype(name) for name, kind in _TYPES.items()}
_CODED = pa.dictionary(pa.int32(), pa.string())


def arrow(lines: Iterable[Line], columns: Mapping[str, str]) -> Arrow:
    kinds = {name: _CODED if dtype == "string" else _TYPES[dtype] for name, dtype in columns.items()}
    return pa.table({name: pa.array(values, kinds[name]) for name, values in cells(lines, columns)})


def dumped(table: Arrow) -> bytes:
    schema = pa.schema(field.with_type(_TYPES["string"]) if field.type == _CODED else field for field in table.schema)
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, schema, compression="zstd", write_statistics=False) as writer:
        for start in range(0, len(table), _LINES_IN_A_GROUP):
            writer.write_table(table.slice(start, _LINES_IN_A_GROUP).cast(schema))
    return bytes(sink.getvalue())


def loaded(data: bytes) -> Arrow:
    schema = pq.read_schema(pa.BufferReader(data))
    texts = [field.name for field in schema if field.type == _TYPES["string"]]
    table = pq.ParquetFile(pa.BufferReader(data), read_dictionary=texts).read()
    return table.cast(pa.schema(field.with_type(_CODED) if field.name in texts else field for field in schema))


def frame(data: bytes, columns: Mapping[str, str]) -> pd.DataFrame:
    table = pq.ParquetFile(pa.BufferReader(data)).read(list(columns))
    result: pd.DataFrame = table.to_pandas(types_mapper=_DTYPES.get)
    return result
