"""What each rule of a policy makes of one statement."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from context_report._util.stats import is_number
from context_report._util.text import short, some
from context_report.policy.policy_file import Policy, Waiver
from context_report.statement.fields import nested, records
from context_report.statement.model import MEASURED
from context_report.statement.schema import extension_attribute

Row = Mapping[str, Any]
Outcome = Literal["met", "breached", "undetermined", "skipped", "known"]

_RESULTS = ("PASSED", "WARNED", "FAILED")
_EVIDENCE = ("static", "executed", "client")
_SEVERITIES = {"warning": "WARNED", "error": "FAILED"}
_TIMING_NOISE = 1.2


@dataclass(frozen=True)
class Ruling:
    """`known` is a breach that is no worse than in the baseline."""

    subject: str
    rule: str
    outcome: Outcome
    message: str
    size: float = field(default=0, repr=False)
    causes: frozenset[object] = field(default=frozenset(), repr=False)

    def is_no_worse_than(self, earlier: "Ruling") -> bool:
        slack = _TIMING_NOISE if self.rule == "max_p95_ms" else 1
        return earlier.outcome == "breached" and self.size <= earlier.size * slack and self.causes <= earlier.causes

    def __str__(self) -> str:
        return f"{self.outcome}  {self.subject}  {self.rule}: {self.message}"


@dataclass(frozen=True)
class Judging:
    """`label` is how the statement is named to the user. Waivers that were needed are added to `used`."""

    policy: Policy
    statement: Mapping[str, Any]
    label: str
    used: set[Waiver]

    def rulings(self) -> Iterator[Ruling]:
        policy, every_row = self.policy, self.statement["predicate"]["attributes"]
        if policy.never:
            allowed = [result for result in _RESULTS if result not in policy.never]
            tried = [row for row in every_row if row["result"] in (*MEASURED, "Error")]
            if not tried:
                why = short(next((row.get("reasoning") for row in every_row), ""), 200)
                yield Ruling(self.label, "never", "undetermined", f"no row is measured: {why}")
            for row in tried:
                rule = f"never.{row['attribute']}"
                yield self._unmeasured(rule, row["attribute"], row) or self._result(rule, row, allowed)
        for name, results in policy.results.items():
            for row in self._rows(name):
                yield self._unmeasured(rule := f"results.{name}", name, row) or self._whole(rule, row, results)
        for name, least in policy.min_evidence.items():
            for row in self._rows(name):
                yield self._unmeasured(rule := f"min_evidence.{name}", name, row) or self._evidence(rule, row, least)
        for name in policy.fail_closed:
            for row in self._rows(name):
                yield self._unmeasured(rule := f"fail_closed.{name}", name, row) or self._fail_mode(rule, row)
        limits = (
            ("max_p95_ms", "cost.latency_ms", policy.max_p95_ms, _p95),
            ("max_always_loaded_tokens", "cost.context_tokens", policy.max_always_loaded_tokens, _always_loaded),
        )
        for rule, name, limit, figure_of in limits:
            for row in self._rows(name) if limit is not None else ():
                yield self._unmeasured(rule, name, row) or self._limit(rule, row, figure_of(row), limit or 0)

    def _rows(self, name: str) -> Sequence[Row]:
        """Every row of a name, or of its `x-` twin where v0.1 rules it out. An empty one stands for none."""
        every_row = self.statement["predicate"]["attributes"]
        rows, twins = (
            [row for row in every_row if row["attribute"] == each] for each in (name, extension_attribute(name))
        )
        return (twins if twins and all(row["result"] == "NotApplicable" for row in rows) else rows) or [{}]

    def _unmeasured(self, rule: str, name: str, row: Row) -> Ruling | None:
        if not row:
            return Ruling(self.label, rule, "undetermined", f"the statement has no {name} row")
        if row["result"] in MEASURED:
            return None
        message = f"{name} is {row['result']}: {short(row['reasoning'], 200)}"
        if row["result"] != "NotApplicable":
            return Ruling(self.label, rule, "undetermined", message)
        if self.policy.skip_not_applicable:
            return Ruling(self.label, rule, "skipped", message)
        return Ruling(
            self.label, rule, "undetermined", f"{message} (`skip_not_applicable = true` passes over such rows.)"
        )

    def _whole(self, rule: str, row: Row, allowed: Sequence[str]) -> Ruling:
        ruling, gaps = self._result(rule, row, allowed), records(nested(row, "values"), "unmeasured")
        if ruling.outcome == "met" and gaps and "FAILED" not in allowed:
            parts = some([short(gap.get("part"), 40) for gap in gaps])
            return Ruling(self.label, rule, "undetermined", f"{ruling.message}, with a part unmeasured: {parts}")
        return ruling

    def _result(self, rule: str, row: Row, allowed: Sequence[str]) -> Ruling:
        findings = [
            each for each in records(nested(row, "values"), "findings") if str(each.get("severity")) in _SEVERITIES
        ]
        subject, result = self.statement["subject"][0].get("name", ""), row["result"]
        waivers = {w for w in self.policy.waive if any(w.covers(subject, finding) for finding in findings)}
        left = [finding for finding in findings if not any(waiver.covers(subject, finding) for waiver in waivers)]
        # A waiver can lift a result only as far as the findings account for it.
        if result not in allowed and waivers and _result_of(findings) == result:
            result = _result_of(left)
            self.used.update(waivers)
        if result in allowed or (
            result != row["result"] and _RESULTS.index(result) < max(map(_RESULTS.index, allowed))
        ):
            return Ruling(self.label, rule, "met", result)
        counted = [each for each in left if _SEVERITIES[each["severity"]] not in allowed]
        causes = [
            f"{short(each.get('id'), 40)} at {short(each.get('path'))}:{short(each.get('line'))}" for each in counted
        ]
        message = f"{result}, and must be {' or '.join(allowed)}" + (f" ({some(causes)})" if causes else "")
        # Lines move as a file is edited, so findings of one kind in one file are told apart by their number.
        kinds = [(str(each.get("id")), str(each.get("path"))) for each in counted]
        return Ruling(self.label, rule, "breached", message, _RESULTS.index(result), _numbered(kinds))

    def _evidence(self, rule: str, row: Row, least: str) -> Ruling:
        evidence = row.get("conditions", {}).get("evidence")
        if evidence not in _EVIDENCE:
            return Ruling(self.label, rule, "undetermined", "the row does not say what it rests on")
        if (shortfall := _EVIDENCE.index(least) - _EVIDENCE.index(evidence)) > 0:
            return Ruling(self.label, rule, "breached", f"the evidence is {evidence}, and must be {least}", shortfall)
        return Ruling(self.label, rule, "met", evidence)

    def _fail_mode(self, rule: str, row: Row) -> Ruling:
        values = row.get("values", {})
        per_hook = nested(values, "perHook")
        open_ = [id for id, each in per_hook.items() if isinstance(each, dict) and each.get("failMode") == "fail-open"]
        if open_ or values.get("failMode") == "fail-open":
            message = f"the action runs when {some([short(id, 40) for id in open_]) or 'a guard'} breaks in this way"
            return Ruling(self.label, rule, "breached", message, len(open_), _numbered(self._guarded(open_)))
        if values.get("failMode") != "fail-closed" or records(nested(row, "values"), "unmeasured"):
            return Ruling(self.label, rule, "undetermined", "the row does not say that every guard fails closed")
        return Ruling(self.label, rule, "met", "fail-closed")

    def _guarded(self, hooks: Sequence[str]) -> list[str]:
        """What each hook fires on, which outlasts its number when another is put before it."""
        reached = nested(nested(self._rows("reachability")[0], "values"), "perHook")
        return [str(nested(reached, id).get("firedOn", id)) for id in hooks]

    def _limit(self, rule: str, row: Row, figure: float | None, limit: float) -> Ruling:
        if figure is None:
            return Ruling(self.label, rule, "undetermined", f"{row['attribute']} does not give that figure")
        values = row.get("values", {})
        partial = values.get("lowerBound") or values.get("unmeasured") or values.get("skippedHooks")
        if figure > limit:
            message = f"{'at least ' * bool(partial)}{figure:,.10g} is over the limit of {limit:,.10g}"
            return Ruling(self.label, rule, "breached", message, figure)
        if partial:
            return Ruling(
                self.label, rule, "undetermined", f"{figure:,.10g} is only a lower bound, as a part is unmeasured"
            )
        return Ruling(self.label, rule, "met", f"{figure:,.10g}")


def _numbered(kinds: Sequence[object]) -> frozenset[object]:
    return frozenset((kind, kinds[:index].count(kind)) for index, kind in enumerate(kinds))


def _result_of(findings: Sequence[Row]) -> str:
    return max((_SEVERITIES[each["severity"]] for each in findings), key=_RESULTS.index, default="PASSED")


def _p95(row: Row) -> float | None:
    """The worst of any wait: `measurement` is of the event with the highest median, which need not be that one."""
    values, measurement = row.get("values", {}), row.get("measurement")
    events, hooks = nested(values, "perEvent"), nested(values, "perHook")
    if not measurement:
        in_background = hooks and all(isinstance(each, dict) and each.get("waited") is False for each in hooks.values())
        return 0 if in_background else None
    series = [each.get("percentiles") if isinstance(each, dict) else None for each in (measurement, *events.values())]
    figures = [each.get("95") if isinstance(each, dict) else None for each in series]
    known = [float(figure) for figure in figures if figure is not None and is_number(figure)]
    return max(known) if measurement["unit"] == "ms" and len(known) == len(figures) else None


def _always_loaded(row: Row) -> float | None:
    """A plain v0.1 count is of whole files, whenever they load, and so is no answer."""
    figure = row.get("values", {}).get("alwaysLoaded")
    return figure if is_number(figure) and figure >= 0 else None
