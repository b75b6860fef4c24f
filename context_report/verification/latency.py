"""A latency row cannot come out the same twice. Its figures must follow from its samples, and its parts be ours."""

from collections.abc import Mapping
from typing import Any

from context_report._util.stats import is_number, summarise
from context_report.verification.row_checks import RowCheck, compared

_SERIES = ("perHook", "perEvent", "perServer")
_OF_THE_MACHINE = ("warmUp", "samples")


def check_latency(stated: Mapping[str, Any], fresh: Mapping[str, Any]) -> RowCheck:
    """Held against the fresh row with the stated samples in the place of its own, and all else worked out from them."""
    attribute, values, own = stated["attribute"], dict(fresh["values"]), stated.get("values", {})
    most = stated.get("conditions", {}).get("n")
    for group in _SERIES:
        given = own[group] if isinstance(own.get(group), dict) else {}
        values[group] = {name: _from_samples(series, given.get(name), most) for name, series in values[group].items()}
    expected = {**fresh, "values": values, "environment": stated.get("environment")}
    if waits := values["perEvent"] or values["perServer"]:
        values["slowest"] = slowest = max(waits, key=lambda name: waits[name]["percentiles"]["50"])
        expected["measurement"] = summarise(waits[slowest]["samples"], "ms")
    if isinstance(own.get("findings"), list):
        # Its findings are notes on how the timing went.
        values["findings"] = [
            each for each in own["findings"] if isinstance(each, dict) and each.get("severity") == "note"
        ]
    return compared(attribute, stated, expected, f"its figures follow from its samples{_beside(stated, fresh)}")


def _from_samples(fresh: Mapping[str, Any], stated: Any, most: Any) -> Mapping[str, Any]:
    samples = stated.get("samples") if isinstance(stated, dict) else None
    usable = isinstance(samples, list) and samples and all(is_number(each) and each >= 0 for each in samples)
    if not (usable and samples and is_number(most) and len(samples) <= most):
        return fresh
    return {**fresh, **summarise(samples, "ms"), **{key: stated.get(key) for key in _OF_THE_MACHINE}}


def _beside(stated: Mapping[str, Any], fresh: Mapping[str, Any]) -> str:
    there, here = (row.get("measurement", {}).get("percentiles", {}).get("50") for row in (stated, fresh))
    if not (is_number(there) and is_number(here)):
        return ""
    return f"; p50 is {there:,.1f} ms as stated, and {here:,.1f} ms in {fresh['measurement']['n']} runs here"
