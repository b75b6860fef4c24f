"""Each table's columns and types, and lines as a DataFrame that has them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from context_report.statement.fields import Line, as_count, as_flag, as_number, as_text

if TYPE_CHECKING:
    import pandas as pd

_TEXT, _COUNT, _NUMBER, _FLAG = "string", "Int64", "Float64", "boolean"


def _columns(**types: str) -> dict[str, str]:
    return {"catalog": _TEXT, "subject": _TEXT, "kind": _TEXT, "target": _TEXT, **types, "file": _TEXT}


ROW_COLUMNS = _columns(
    attribute=_TEXT,
    result=_TEXT,
    basis=_TEXT,
    evidence=_TEXT,
    value=_NUMBER,
    unit=_TEXT,
    lower_bound=_FLAG,
    fail_mode=_TEXT,
    errors=_COUNT,
    warnings=_COUNT,
    unmeasured_parts=_COUNT,
    reasoning=_TEXT,
)
FINDING_COLUMNS = _columns(attribute=_TEXT, id=_TEXT, severity=_TEXT, path=_TEXT, line=_COUNT, message=_TEXT, fix=_TEXT)
LATENCY_COLUMNS = _columns(
    scope=_TEXT,
    name=_TEXT,
    event=_TEXT,
    waited=_FLAG,
    n=_COUNT,
    p50=_NUMBER,
    p95=_NUMBER,
    p99=_NUMBER,
    reasoning=_TEXT,
)
TOKEN_COLUMNS = _columns(
    result=_TEXT,
    always_loaded=_COUNT,
    on_demand=_COUNT,
    total=_COUNT,
    lower_bound=_FLAG,
    tokenizer=_TEXT,
    reasoning=_TEXT,
)
ENTRY_COLUMNS = _columns(status=_TEXT, reason=_TEXT, path=_TEXT, url=_TEXT, ref=_TEXT, commit=_TEXT)
LIVE_COLUMNS = _columns(
    attribute=_TEXT,
    client_version=_TEXT,
    model=_TEXT,
    result=_TEXT,
    offline_result=_TEXT,
    fail_mode=_TEXT,
    offline_fail_mode=_TEXT,
    always_loaded=_COUNT,
    offline_always_loaded=_COUNT,
    disagreements=_COUNT,
    unseen=_COUNT,
    agrees=_FLAG,
)
EFFICACY_COLUMNS = _columns(
    **dict.fromkeys(("model", "ablation", "result", "rule"), _TEXT),
    **dict.fromkeys(
        ("lift", "low", "high", "across_low", "across_high", "p_holm", "rate_with", "rate_without"), _NUMBER
    ),
    **dict.fromkeys(("tasks", "observations", "trials", "graded", "cut_off"), _COUNT),
    verdict=_TEXT,
    confirmed=_FLAG,
    reasoning=_TEXT,
)
CALIBRATION_COLUMNS = dict.fromkeys(
    ("target", "client_version", "model", "group", "id", "description", "predicted", "observed", "status", "reason"),
    _TEXT,
)

_READERS: dict[str, Callable[[object], object]] = {
    _TEXT: as_text,
    _COUNT: as_count,
    _NUMBER: as_number,
    _FLAG: as_flag,
}


def frame(lines: Iterable[Line], columns: Mapping[str, str]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame({name: pd.Series(values, dtype=columns[name]) for name, values in cells(lines, columns)})


def cells(lines: Iterable[Line], columns: Mapping[str, str]) -> Iterator[tuple[str, list[Any]]]:
    """Each column's name and values. One of another type than the column's is None."""
    held = list(lines)
    for name, dtype in columns.items():
        read = _READERS[dtype]
        yield name, [None if (value := line.get(name)) is None else read(value) for line in held]
