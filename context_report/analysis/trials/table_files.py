"""Reads a tidy table from a CSV, JSON Lines or Parquet file."""

import csv
import io
import json
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from context_report._util.errors import InputError
from context_report._util.files import decode_text
from context_report._util.text import short
from context_report.analysis.trials.cells import Cells
from context_report.analysis.trials.model import COLUMNS
from context_report.analysis.trials.tidy import REQUIRED, cells_of, check_headings, column_name, frame_cells

MOST_BYTES = 512 << 20
MOST_PARQUET_ROWS = 10_000_000
SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet")

_DELIMITERS = ",;\t|"
_HEAD_CHARACTERS, _HEAD_ROWS = 1 << 16, 50
_LINES_AT_ONCE = 50_000
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(path: Path) -> Cells:
    """Read a table, whose format is told from its content."""
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path}: larger than the limit of {MOST_BYTES >> 20} MiB; split it, and import each part")
    data = path.read_bytes()
    if data.startswith(b"PAR1"):
        return _parquet(path, data)
    if data.startswith(_WORKBOOK_STARTS):
        raise InputError(f"{path}: is a workbook or an archive; save the sheet as CSV, or unpack the archive")
    try:
        text = decode_text(data)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8; save the file as CSV UTF-8") from None
    del data
    if not text or text.isspace():
        raise InputError(f"{path}: is empty")
    return _json_lines(path, text) if text[:_HEAD_CHARACTERS].lstrip().startswith("{") else _delimited(path, text)


def _parquet(path: Path, data: bytes) -> Cells:
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        if file.metadata.num_rows > MOST_PARQUET_ROWS:
            raise InputError(f"{path}: has more than the limit of {MOST_PARQUET_ROWS:,} rows; split it")
        headings = file.schema_arrow.names
        check_headings([*map(column_name, headings)], headings, str(path))
        table = file.read([heading for heading in headings if column_name(heading) in COLUMNS])
        return cells_of(zip(table.column_names, table.columns, strict=True), str(path))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: not a valid Parquet file: {short(error, 160)}") from None


def _json_lines(path: Path, text: str) -> Cells:
    """Lines are parsed a batch at a time, since a million dicts would fill the memory."""
    lines, parts = enumerate(text.split("\n"), 1), []
    while batch := list(islice(lines, _LINES_AT_ONCE)):
        parts.append(records_frame([_record(path, number, line) for number, line in batch]))
    return frame_cells(pd.concat(parts, ignore_index=True), str(path))


def _record(path: Path, number: int, line: str) -> dict[str, Any]:
    try:
        record = json.loads(line) if line.strip() else {}
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: line {number} is not valid JSON: {short(getattr(error, 'msg', error))}") from None
    if not isinstance(record, dict):
        raise InputError(f"{path}: line {number} is not a JSON object")
    return record


def records_frame(records: list[dict[str, Any]]) -> pd.DataFrame:
    """Return JSON objects as a DataFrame, in which a whole number stays one even where its neighbour is missing."""
    return pd.DataFrame(records, dtype=object).convert_dtypes()


@dataclass(frozen=True)
class _Header:
    """The row of headings, counted from 1, and the character at which the rows below it start."""

    delimiter: str
    headings: list[str]
    row: int
    end: int

    @property
    def likeness(self) -> int:
        return len(set(map(column_name, self.headings)) & {*REQUIRED, "subject", "model"})


def _find_header(path: Path, head: str) -> _Header:
    """Find the row, and the delimiter, that give most of our headings. What stands above it is a title."""
    candidates = []
    for delimiter in _DELIMITERS:
        lines = io.StringIO(head, newline="")
        for row, line in enumerate(islice(iter(lines.readline, ""), _HEAD_ROWS), 1):
            headings = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            candidates.append(_Header(delimiter, headings, row, lines.tell()))
    header = max(candidates, key=lambda each: each.likeness)
    check_headings([*map(column_name, header.headings)], [short(each, 30) for each in header.headings], str(path))
    return header


def _delimited(path: Path, text: str) -> Cells:
    header = _find_header(path, text[:_HEAD_CHARACTERS])
    places = [str(place) for place in range(len(header.headings))]
    known = {place: name for place, name in zip(places, header.headings, strict=True) if column_name(name) in COLUMNS}
    uneven = []

    def skip_if_blank(row: Any) -> str:
        if not row.text.strip(f" \t{header.delimiter}"):
            return "skip"
        uneven.append(row)
        return "error"

    body = (text[header.end :] or "\n").encode(errors="replace")
    parsing = {"newlines_in_values": True, "ignore_empty_lines": False, "invalid_row_handler": skip_if_blank}
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=places, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(delimiter=header.delimiter, **parsing),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(known, pa.string()), include_columns=list(known)),
        )
    except pa.ArrowInvalid as error:
        if not uneven:
            raise InputError(f"{path}: not a valid CSV file: {short(error, 160)}") from None
        row = uneven[0]
        raise InputError(
            f"{path}: row {header.row + row.number} has {row.actual_columns} cells, and the header has "
            f'{row.expected_columns}: "{short(row.text, 60)}". Remove the row if it is no trial, and put quotes '
            f"around a cell that holds {header.delimiter!r}."
        ) from None
    return cells_of(zip(known.values(), table.columns, strict=True), str(path), header.row + 1)
