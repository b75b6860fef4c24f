"""Runs a probe so that a crash, or an invalid row from another package, costs only that one row."""

import json
import logging
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace

from context_report._util.disk_space import full_temporary_folder
from context_report._util.files import encodable_json
from context_report._util.text import short
from context_report.probes.context import ProbeContext
from context_report.probes.registry import Probe
from context_report.statement.model import Predicate, Producer, Resource, Row, Statement, Target
from context_report.statement.schema import validate

_ANY_DIGEST = "0" * 64

log = logging.getLogger("context_report")


def row_or_error(attribute: str, measure: Callable[[], Row]) -> Row:
    """Return the row of one of our own probes, or an Error row if it crashes."""
    try:
        return measure()
    except Exception as error:
        log.debug("the %s probe crashed", attribute, exc_info=True)
        crash = f"context-report crashed here ({type(error).__name__}); --verbose shows where."
        return Row(attribute, "Error", full_temporary_folder(error) or crash)


def extension_row(probe: Probe, context: ProbeContext) -> Row:
    """Return the row of another package's probe, or an Error row if it crashes or its row is not valid."""
    try:
        with redirect_stdout(sys.stderr):  # The statement itself may be going to stdout.
            row = probe.measure(context)
    except (Exception, SystemExit) as error:
        log.debug("the %s probe crashed", probe.attribute, exc_info=True)
        reasoning = f"The probe of {probe.package} crashed ({type(error).__name__}); --verbose shows where."
        return Row(probe.attribute, "Error", reasoning)
    try:
        return _validated_copy(probe.attribute, row)
    except Exception as error:
        reasoning = f"The probe of {probe.package} returned no valid row: {short(str(error), 300)}."
        return Row(probe.attribute, "Error", reasoning)


def _validated_copy(attribute: str, row: object) -> Row:
    """Return a row that holds nothing but JSON, so that it can be stored, hashed and sent to another process."""
    if not isinstance(row, Row):
        raise TypeError(f"a {type(row).__name__} is not a Row")
    if row.attribute != attribute:
        raise ValueError(f"its attribute is {row.attribute!r}, not {attribute!r}")
    unhashed = replace(row, input_hash=None).to_dict()
    written, inputs = json.loads(json.dumps(encodable_json([unhashed, list(row.inputs or ())]), allow_nan=False))
    copy = replace(Row.from_dict(written), inputs=inputs)
    predicate = Predicate(
        subject_kind="plugin",
        target=Target(name="any"),
        producer=Producer(id="any"),
        attributes=[Row.from_dict({**written, "inputHash": f"sha256:{_ANY_DIGEST}"})],
    )
    errors = validate(Statement(subjects=[Resource(digest={"sha256": _ANY_DIGEST})], predicate=predicate).to_dict())
    if errors:
        raise ValueError(errors[0].removeprefix("/predicate/attributes/0").lstrip(": "))
    return copy
