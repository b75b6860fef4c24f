"""Checks a latency row, which cannot come out the same twice.

Its figures must follow from its own samples, and its hooks, events and servers must be those that are found here.
Samples can be made up, so a row that is many times faster than a fresh timing is not confirmed.
"""

from collections.abc import Mapping
from dataclasses import replace

from context_report._util.stats import is_number, summarise
from context_report._util.text import short
from context_report.statement.digests import input_hash
from context_report.statement.model import FIRST_METHOD_VERSION, Row, Statement
from context_report.statement.values import LatencyValues, Measurement, Timing
from context_report.verification.remeasure import settings_digest
from context_report.verification.row_checks import RowCheck, compare_rows

_MOST_TIMES_FASTER = 5


def check_latency(stated: Row, fresh: Row, remeasured: Statement) -> RowCheck:
    """Compare a row with the one that we would have made from its samples. `fresh` is a row of `remeasured`."""
    n = stated.conditions.n
    stated_values, fresh_values = stated.values_as(LatencyValues), fresh.values_as(LatencyValues)
    values = replace(
        fresh_values,
        per_hook=_with_stated_samples(fresh_values.per_hook, stated_values.per_hook, n),
        per_event=_with_stated_samples(fresh_values.per_event, stated_values.per_event, n),
        per_server=_with_stated_samples(fresh_values.per_server, stated_values.per_server, n),
    )
    if stated_values.findings is not None:
        # Its findings are notes on how the timing went.
        values = replace(values, findings=[finding for finding in stated.findings if finding.severity == "note"])
    measurement = fresh.measurement
    waits = values.per_event or values.per_server
    if waits:
        slowest = max(waits, key=lambda name: waits[name].percentile(50) or 0)
        values = replace(values, slowest=slowest)
        measurement = Measurement.from_dict(summarise(waits[slowest].samples or (), "ms"))
    expected = replace(
        fresh,
        conditions=replace(fresh.conditions, n=n),
        values=values,
        measurement=measurement,
        environment=stated.stated.get("environment"),
        input_hash=_input_hash(fresh, remeasured, n),
    )
    check = compare_rows(stated, expected, f"its figures follow from its samples{_both_medians(stated, fresh)}")
    doubt = _too_fast(stated_values, fresh_values) if check.outcome == "reproduced" else None
    return RowCheck(stated.attribute, "unchecked", doubt) if doubt else check


def _too_fast(stated: LatencyValues, fresh: LatencyValues) -> str | None:
    """Describe a series whose median is far below even the fastest run here, which load disturbs the least."""
    groups = zip(
        (stated.per_event, stated.per_hook, stated.per_server),
        (fresh.per_event, fresh.per_hook, fresh.per_server),
        strict=True,
    )
    for there, here in groups:
        for name, series in (here or {}).items():
            claimed = there[name].percentile(50) if there and name in there else None
            fastest = min(series.samples or (), default=0)
            if claimed is not None and fastest > claimed * _MOST_TIMES_FASTER:
                return (
                    f"{short(name)} has a p50 of {claimed:,.2f} ms as stated, and its fastest run here took "
                    f"{fastest:,.2f} ms, over {_MOST_TIMES_FASTER} times as long; verify it on a like machine at rest"
                )
    return None


def _with_stated_samples(
    fresh: Mapping[str, Timing] | None, stated: Mapping[str, Timing] | None, n: int | None
) -> dict[str, Timing]:
    """Put the stated samples into each fresh series, if they could be true, and work out its figures from them."""
    expected = dict(fresh or {})
    for name, series in (stated or {}).items():
        samples = series.samples or ()
        plausible = 0 < len(samples) <= (n or 0) and all(is_number(sample) and sample >= 0 for sample in samples)
        if name in expected and plausible:
            timed = {"warmUp": list(series.warm_up or ()), "samples": list(samples)}
            expected[name] = Timing.from_dict({**expected[name].stated, **summarise(samples, "ms"), **timed})
    return expected


def _input_hash(fresh: Row, remeasured: Statement, n: int | None) -> str:
    """Return the hash that the fresh row would have if `n` samples had been asked for."""
    inputs: list[object] = [settings_digest(remeasured), n]
    if fresh.method_version != FIRST_METHOD_VERSION:
        inputs.append({"methodVersion": fresh.method_version})
    subject = (remeasured.subject.digest or {})["sha256"]
    return input_hash(subject, remeasured.target, remeasured.predicate.target.client_version, fresh.attribute, *inputs)


def _both_medians(stated: Row, fresh: Row) -> str:
    if stated.measurement is None or fresh.measurement is None:
        return ""
    there, here = stated.measurement.percentile(50), fresh.measurement.percentile(50)
    if not (is_number(there) and is_number(here)):
        return ""
    return f"; p50 is {there:,.1f} ms as stated, and {here:,.1f} ms in {fresh.measurement.n} runs here"
