"""Charges work that was done on another host to the assignments that it served."""

import json
from collections.abc import Iterator
from pathlib import Path

from context_report._util.errors import GapsError, InputError
from context_report._util.files import parse_json, read_text, refuse_repeated_keys
from context_report._util.text import short
from context_report._util.validation import problems_against
from context_report.campaigns.assignments import Population
from context_report.campaigns.folder import Opened
from context_report.campaigns.spec import Json
from context_report.campaigns.usage import model_call, read_usage

_SCHEMA = Path(__file__).with_name("campaign-import.schema.json")
_SELECTORS = ("task", "arm", "provenance", "transport")


def import_upstream(opened: Opened, file: Path) -> int:
    """Add the lines of a file to the ledger, all of them or none. Return the number that were new."""
    records: dict[str, Json] = {}
    gaps = []
    with opened.ledger.exclusive():
        for number, line in _lines(file):
            try:
                record = _record(line, opened.population)
                earlier = records.get(record["id"]) or opened.population.imports.get(record["id"])
                if earlier is None:
                    records[record["id"]] = record
                elif any(earlier[key] != value for key, value in record.items()):
                    raise InputError(f"the id {short(record['id'])} stands for other figures already")
            except InputError as error:
                gaps.append(f"line {number}: {error}")
        if gaps:
            raise GapsError(f"{file}: nothing was imported:", gaps)
        if records:
            opened.ledger.append(*records.values())
    return len(records)


def _lines(file: Path) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(read_text(file).split("\n"), 1) if line.strip())


def _record(line: str, population: Population) -> Json:
    """Check one line of the file, and convert it to the ledger's record."""
    given = _parse_line(line)
    ids = _served_assignments(given, population)
    if not ids:
        raise InputError("it names no assignment of this campaign")
    # Else a cost could be added to one arm after its results were seen.
    spec, phase = population.spec, given["phase"]
    if spec["upstream"].get(phase) == "excluded" and any(phase in population.units[id].upstream_phases for id in ids):
        raise InputError(f'the lock leaves this out of every figure: upstream.{phase} is "excluded"')
    usage = None if given["usage"] is None else read_usage(given["usage"])
    if "prices" in spec and "model" not in given and usage and usage.input_tokens + usage.output_tokens:
        raise InputError('it needs a "model", or its tokens can never be priced')
    fields = {key: given[key] for key in ("id", "host", "phase", "seconds")}
    call = model_call(usage, "imported", given.get("model"))
    return {"kind": "imported", **fields, "assignments": ids, "calls": [call]}


def _parse_line(line: str) -> Json:
    try:
        given: Json = parse_json(line, refuse_repeated_keys)
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error.msg}; each line must be one whole object") from None
    problems = problems_against(_SCHEMA, given)
    if problems:
        raise InputError("; ".join(problems))
    return given


def _served_assignments(given: Json, population: Population) -> list[str]:
    """Return the ids of the assignments that match all of a line's selectors."""
    wanted = {key: given[key] for key in _SELECTORS if key in given}
    if given["phase"] == "plan" and "task" in given:
        # A planner-built assignment makes its own plan, so one for the whole task is not its to pay for.
        wanted.setdefault("provenance", "caller-supplied")
    if "assignment" in given:
        wanted["id"] = given["assignment"]
    return [id for id, state in population.units.items() if wanted.items() <= state.assignment.items()]
