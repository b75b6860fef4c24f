"""Applies each rule of a policy to one statement."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from context_report._util.stats import is_number
from context_report._util.text import short, some
from context_report.policy.policy_file import Policy, Waiver
from context_report.statement.cases_files import unusable_cases_files
from context_report.statement.causes import Cause, match_causes
from context_report.statement.efficacy_verdict import has_verdict, shown_result
from context_report.statement.findings import Finding
from context_report.statement.model import MEASURED, Row, Statement, result_of
from context_report.statement.schema import extension_attribute
from context_report.statement.values import FaultValues, LatencyValues, ReachabilityValues

Outcome = Literal["met", "breached", "undetermined", "skipped", "known"]

_EVIDENCE = ("static", "executed", "client")
TIMING_NOISE = 1.2
_SIGNS_OF_A_LOWER_BOUND = ("lowerBound", "unmeasured", "skippedHooks")


@dataclass(frozen=True)
class RuleResult:
    """The outcome of one rule for one subject. `known` is a breach that is no worse than in the baseline."""

    subject: str
    rule: str
    outcome: Outcome
    message: str
    size: float = field(default=0, repr=False)
    """How bad a breach is, on the rule's own scale."""
    causes: frozenset[Hashable] = field(default=frozenset(), repr=False)
    """The guards behind a breach, named by facts that outlast a change of their order."""
    findings: Sequence[Cause] = field(default=(), repr=False)
    """The findings behind a breach."""
    worded_by: Hashable = field(default=None, repr=False)
    """The producer, its version and that of the row's method. Another may word the same findings otherwise."""

    def is_no_worse_than(self, earlier: "RuleResult") -> bool:
        """Return whether the earlier result was a breach at least as large, with every cause that this one has."""
        slack = TIMING_NOISE if self.rule == "max_p95_ms" else 1
        if earlier.outcome != "breached" or self.size > earlier.size * slack or not self.causes <= earlier.causes:
            return False
        old, new = ([(cause, cause) for cause in each.findings] for each in (earlier, self))
        return not match_causes(old, new, reworded=self.worded_by != earlier.worded_by).only_new

    def __str__(self) -> str:
        return f"{self.outcome}  {self.subject}  {self.rule}: {self.message}"


@dataclass(frozen=True)
class RuleChecker:
    """Checks one statement against the rules of a policy that concern its rows."""

    policy: Policy
    statement: Statement
    label: str = ""
    """How the statement is named to the user."""
    used_waivers: set[Waiver] = field(default_factory=set)
    """The waivers that were needed are added to this."""

    def results(self) -> Iterator[RuleResult]:
        """Yield a result for each rule and each row that it applies to."""
        policy = self.policy
        if policy.never:
            yield from self._never()
        for name, allowed in policy.results.items():
            yield from self._apply(f"results.{name}", name, partial(self._check_whole_result, allowed=allowed))
        for name, least in policy.min_evidence.items():
            yield from self._apply(f"min_evidence.{name}", name, partial(self._check_evidence, least=least))
        for name in policy.fail_closed:
            yield from self._apply(f"fail_closed.{name}", name, self._check_fail_mode)
        limits = (
            ("max_p95_ms", "cost.latency_ms", policy.max_p95_ms, worst_p95),
            ("max_always_loaded_tokens", "cost.context_tokens", policy.max_always_loaded_tokens, _always_loaded),
        )
        for rule, name, limit, figure_of in limits:
            if limit is not None:
                yield from self._apply(rule, name, partial(self._check_limit, figure_of=figure_of, limit=limit))

    def _never(self) -> Iterator[RuleResult]:
        rows = self.statement.predicate.attributes
        allowed = [result for result in MEASURED if result not in self.policy.never]
        attempted = [row for row in rows if row.is_measured or row.result == "Error"]
        if not attempted:
            yield self._undetermined("never", f"no row is measured: {short(rows[0].reasoning, 200)}")
        for gap in unusable_cases_files(self.statement):
            yield self._undetermined("never", f"{short(gap.part)} cannot be used: {short(gap.reason, 200)}")
        for row in attempted:
            rule = f"never.{row.attribute}"
            if row.is_measured:
                yield self._check_result(rule, row, allowed)
            else:
                yield self._unmeasured(rule, row.attribute, row)

    def _apply(self, rule: str, name: str, check: Callable[[str, Row], RuleResult]) -> Iterator[RuleResult]:
        """Run a check on each measured row of a name. A row that is missing or unmeasured satisfies no rule."""
        rows = self._rows(name)
        if not rows:
            yield self._undetermined(rule, f"the statement has no {name} row")
        for row in rows:
            yield check(rule, row) if row.is_measured else self._unmeasured(rule, name, row)

    def _rows(self, name: str) -> Sequence[Row]:
        """Return every row of a name, or of its `x-` twin where v0.1 rules it out."""
        every_row = self.statement.predicate.attributes
        rows = [row for row in every_row if row.attribute == name]
        twins = [row for row in every_row if row.attribute == extension_attribute(name)]
        if twins and all(row.result == "NotApplicable" for row in rows):
            return twins
        return rows

    def _undetermined(self, rule: str, message: str) -> RuleResult:
        return RuleResult(self.label, rule, "undetermined", message)

    def _unmeasured(self, rule: str, name: str, row: Row) -> RuleResult:
        message = f"{name} is {row.result}: {short(row.reasoning, 200)}"
        if row.result != "NotApplicable":
            return self._undetermined(rule, message)
        if self.policy.skip_not_applicable:
            return RuleResult(self.label, rule, "skipped", message)
        return self._undetermined(rule, f"{message} (`skip_not_applicable = true` passes over such rows.)")

    def _check_whole_result(self, rule: str, row: Row, allowed: Sequence[str]) -> RuleResult:
        """Check a row's result, which an unmeasured part could still turn into FAILED."""
        checked = self._check_result(rule, row, allowed)
        if checked.outcome == "met" and row.unmeasured and "FAILED" not in allowed:
            parts = some([short(gap.part, 40) for gap in row.unmeasured])
            return self._undetermined(rule, f"{checked.message}, with a part unmeasured: {parts}")
        return checked

    def _check_result(self, rule: str, row: Row, allowed: Sequence[str]) -> RuleResult:
        findings = [finding for finding in row.findings if finding.severity in ("warning", "error")]
        waivers, unwaived = self._waive(findings)
        result = row.result
        # A waiver can lift a result only as far as the findings account for it.
        if result not in allowed and waivers and result_of(findings) == result:
            result = result_of(unwaived)
            self.used_waivers.update(waivers)
        lifted_past_allowed = result != row.result and MEASURED.index(result) < max(map(MEASURED.index, allowed))
        if result in allowed or lifted_past_allowed:
            return RuleResult(self.label, rule, "met", _described(row, result))
        causes = [finding for finding in unwaived if result_of([finding]) not in allowed]
        message = f"{_described(row, result)}, and must be {' or '.join(allowed)}"
        if causes:
            message += f" ({some([_cite(finding) for finding in causes])})"
        producer = self.statement.predicate.producer
        return RuleResult(
            self.label,
            rule,
            "breached",
            message,
            MEASURED.index(result),
            findings=tuple(Cause.of(finding, self.statement) for finding in causes),
            worded_by=(producer.id, str(producer.version), row.method_version),
        )

    def _waive(self, findings: Sequence[Finding]) -> tuple[set[Waiver], list[Finding]]:
        """Return the waivers that cover any of the findings, and the findings that none covers."""
        subject = self.statement.subject.name or ""
        waivers: set[Waiver] = set()
        unwaived = []
        for finding in findings:
            covering = [waiver for waiver in self.policy.waive if waiver.covers(subject, finding)]
            waivers.update(covering)
            if not covering:
                unwaived.append(finding)
        return waivers, unwaived

    def _check_evidence(self, rule: str, row: Row, least: str) -> RuleResult:
        evidence = row.conditions.evidence
        if evidence is None or evidence not in _EVIDENCE:
            return self._undetermined(rule, "the row does not say what it rests on")
        shortfall = _EVIDENCE.index(least) - _EVIDENCE.index(evidence)
        if shortfall > 0:
            message = f"the evidence is {evidence}, and must be {least}"
            return RuleResult(self.label, rule, "breached", message, shortfall)
        return RuleResult(self.label, rule, "met", evidence)

    def _check_fail_mode(self, rule: str, row: Row) -> RuleResult:
        values = row.values_as(FaultValues)
        failing_open = [hook for hook, fault in (values.per_hook or {}).items() if fault.fail_mode == "fail-open"]
        if failing_open or values.fail_mode == "fail-open":
            guards = some([short(hook, 40) for hook in failing_open]) or "a guard"
            message = f"the action runs when {guards} breaks in this way"
            causes = _numbered(map(self._fired_on, failing_open))
            return RuleResult(self.label, rule, "breached", message, len(failing_open), causes)
        if values.fail_mode != "fail-closed" or row.unmeasured:
            return self._undetermined(rule, "the row does not say that every guard fails closed")
        return RuleResult(self.label, rule, "met", "fail-closed")

    def _fired_on(self, hook: str) -> Hashable:
        """Return what a hook fires on, which outlasts its number when another hook is put before it."""
        rows = self._rows("reachability")
        per_hook = rows[0].values_as(ReachabilityValues).per_hook if rows else None
        reach = (per_hook or {}).get(hook)
        if reach is None or reach.fired_on is None:
            return hook
        return tuple(reach.fired_on)

    def _check_limit(self, rule: str, row: Row, figure_of: Callable[[Row], float | None], limit: float) -> RuleResult:
        figure = figure_of(row)
        if figure is None:
            return self._undetermined(rule, f"{row.attribute} does not give that figure")
        # Another producer may list its gaps in a form that the typed values leave out, and they count too.
        is_lower_bound = any(row.values.stated.get(key) for key in _SIGNS_OF_A_LOWER_BOUND)
        shown = f"{figure:,.10g}"
        if figure > limit:
            amount = f"at least {shown}" if is_lower_bound else shown
            return RuleResult(self.label, rule, "breached", f"{amount} is over the limit of {limit:,.10g}", figure)
        if is_lower_bound:
            return self._undetermined(rule, f"{shown} is only a lower bound, as a part is unmeasured")
        return RuleResult(self.label, rule, "met", shown)


def _described(row: Row, result: str) -> str:
    """Word a row's result. A rule reads an ablation's stored result, but a person needs its verdict first."""
    return f"{shown_result(row)} across tasks; the stored result is {result}" if has_verdict(row) else result


def _cite(finding: Finding) -> str:
    """Name a finding and its place, as far as its producer gave them."""
    stated = finding.stated
    return f"{short(stated.get('id'), 40)} at {short(stated.get('path'))}:{short(finding.line)}"


def _numbered(kinds: Iterable[Hashable]) -> frozenset[Hashable]:
    """Turn a list with repeats into a set, by numbering the items that are equal."""
    numbered: set[Hashable] = set()
    for kind, count in Counter(kinds).items():
        numbered.update((kind, number) for number in range(count))
    return frozenset(numbered)


def worst_p95(row: Row) -> float | None:
    """Return the worst p95 of any wait. `measurement` is of the event with the highest median, which may be another."""
    values = row.values_as(LatencyValues)
    if row.measurement is None:
        hooks = (values.per_hook or {}).values()
        in_background = bool(hooks) and all(hook.waited is False for hook in hooks)
        return 0 if in_background and not _has_unreadable_series(values, "perHook") else None
    figures = [series.percentile(95) for series in (row.measurement, *(values.per_event or {}).values())]
    if row.measurement.unit != "ms" or None in figures or _has_unreadable_series(values, "perEvent"):
        return None
    return max(float(figure) for figure in figures if figure is not None)


def _has_unreadable_series(values: LatencyValues, group: str) -> bool:
    """The typed values leave out a series that is not an object, and it might be the slowest."""
    stored = values.stated.get(group)
    return isinstance(stored, dict) and not all(isinstance(series, dict) for series in stored.values())


def _always_loaded(row: Row) -> float | None:
    """Return the always-loaded tokens. A plain v0.1 count is of whole files, whenever they load, so it has none."""
    figure = row.values.stated.get("alwaysLoaded")  # An estimate need not be a whole number.
    if figure is None or not is_number(figure) or figure < 0:
        return None
    return float(figure)
