"""What a real client showed, beside what was predicted: live rows and calibrations as lines."""

from collections.abc import Iterator, Mapping
from typing import Any

from context_report.statement.fields import Line, as_count, as_text, nested, records
from context_report.statement.model import MEASURED, TOKEN_TOLERANCE

TOKEN_ROWS = ("cost.context_tokens", "x-cost.context_tokens")


def is_live(row: Mapping[str, Any]) -> bool:
    return nested(row, "conditions").get("evidence") == "client"


def live_lines(rows: list[Line]) -> Iterator[Line]:
    for row in filter(is_live, rows):
        values, conditions = nested(row, "values"), nested(row, "conditions")
        offline = nested(values, "offline")
        line = {
            "attribute": row["attribute"],
            "client_version": conditions.get("clientVersion"),
            "model": conditions.get("model"),
            "result": row["result"],
            "offline_result": as_text(offline.get("result")),
            "offline_fail_mode": as_text(offline.get("failMode")),
            "offline_always_loaded": as_count(offline.get("alwaysLoaded")),
        }
        if row["result"] in MEASURED:
            line |= {
                "fail_mode": as_text(values.get("failMode")),
                "always_loaded": as_count(values.get("alwaysLoaded")),
                "disagreements": _length(values, "disagreements"),
                "unseen": _length(values, "unseen") if "unseen" in values else 0,
            }
            line["agrees"] = _agrees(line)
        yield line


def _length(values: Line, key: str) -> int | None:
    return len(records(values, key)) if isinstance(values.get(key), list) else None


def _agrees(line: Line) -> bool | None:
    if line["attribute"] in TOKEN_ROWS:
        live, offline = line["always_loaded"], line["offline_always_loaded"]
        return None if live is None or offline is None else bool(abs(offline - live) <= TOKEN_TOLERANCE * live)
    if line["offline_result"] is None:
        return None
    if line["disagreements"] or any(line[key] != line[f"offline_{key}"] for key in ("result", "fail_mode")):
        return False
    return None if line["disagreements"] is None else True


def behaviour_lines(calibration: Line) -> Iterator[Line]:
    client = {key: calibration[key] for key in ("target", "model")} | {"client_version": calibration["clientVersion"]}
    return ({**behaviour, **client} for behaviour in calibration["behaviours"])
