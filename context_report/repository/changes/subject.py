"""Compares two measurements of one subject for one client."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from context_report._util.matching import match
from context_report._util.text import counted, some
from context_report.policy.policy_file import Waiver
from context_report.policy.rules import TIMING_NOISE
from context_report.repository.changes.model import Change, ChangeKind
from context_report.repository.result import Measured
from context_report.statement.causes import Cause, match_causes, without_numbers
from context_report.statement.findings import Gap
from context_report.statement.guard_summary import GUARD_ROW, call_text
from context_report.statement.guard_values import GuardAction, GuardValues
from context_report.statement.model import MEASURED, Row
from context_report.statement.overview import NO_REASON, MergedFinding, Overview
from context_report.statement.values import (
    Component,
    FaultValues,
    LatencyValues,
    Measurement,
    TokenValues,
)

_LATENCY = "cost.latency_ms"
_FEWEST_SAMPLES = 3
_SMALLEST_SHIFT_MS = 5
_RANK_OF_SEVERITY = {"note": 0, "warning": 1, "error": 2}


def change_of(measured: Measured, kind: ChangeKind, message: str) -> Change:
    """Return a change of a subject as a whole."""
    return Change(kind, measured.name, measured.target, message, measured.path)


def finding_change(measured: Measured, kind: ChangeKind, finding: MergedFinding) -> Change:
    """Return a finding as a change, at its place from the repository's root."""
    path = measured.located(finding.path)
    line = None if measured.is_folder and path == measured.path else finding.line
    fix = finding.fix if kind is ChangeKind.NEW_FINDING else None
    return Change(kind, measured.name, measured.target, finding.message, path, line, finding.id, finding.severity, fix)


def unwaived_findings(measured: Measured, waivers: Sequence[Waiver]) -> list[MergedFinding]:
    """Return the findings that no waiver covers."""
    findings = Overview(measured.statement).findings
    return [each for each in findings if not measured.waiver_for(each.id, each.path, waivers)]


def stopped_risky_calls(measured: Measured) -> list[GuardAction]:
    """Return the risky calls that the subject's guards stop."""
    return [call for call in _calls(measured) if call.stopped and not call.harmless]


def describe_call(call: GuardAction) -> str:
    """Return a call's tool and its command, path or prompt."""
    return f"{call.tool or 'prompt'}: {call_text(call)}"


@dataclass(frozen=True)
class SubjectComparison:
    """One subject for one client, before and after."""

    old: Measured
    new: Measured
    waivers: Sequence[Waiver]

    def changes(self) -> Iterator[Change]:
        """Yield every change."""
        if self.old.statement is self.new.statement:
            return
        yield from self._findings()
        yield from self._parts()
        yield from self._guarded_calls()
        yield from self._tokens()
        yield from self._latency()
        for attribute, old in self.old.statement.rows.items():
            if old.is_measured:
                yield from self._unmeasured(old)
                yield from self._result(old, self.new.statement.rows.get(attribute))

    def _change(self, kind: ChangeKind, message: str) -> Change:
        return change_of(self.new, kind, message)

    def _measured_rows(self, attribute: str) -> tuple[Row, Row] | None:
        old, new = (each.statement.measurement_row(attribute) for each in (self.old, self.new))
        return (old, new) if old and new and old.is_measured and new.is_measured else None

    def _findings(self) -> Iterator[Change]:
        reworded = self.old.statement.predicate.producer != self.new.statement.predicate.producer
        old, new = (
            [(Cause.of(finding, each.statement), finding) for finding in unwaived_findings(each, self.waivers)]
            for each in (self.old, self.new)
        )
        matches = match_causes(old, new, reworded=reworded)
        for finding in matches.only_new:
            yield finding_change(self.new, ChangeKind.NEW_FINDING, finding)
        # A fault that is still there with another severity is not mended, nor is one in a part that stopped loading.
        regraded = {(each.id, each.path, without_numbers(each.message)): each.severity for each in matches.only_new}
        failing = {part.path for _, part in self._lost_parts if part and not part.loads}
        for finding in matches.only_old:
            severity_now = regraded.get((finding.id, finding.path, without_numbers(finding.message)))
            if severity_now not in (None, finding.severity):
                continue
            if finding.path not in failing and any(map(self._is_measured_as_well, finding.rows)):
                yield finding_change(self.old, ChangeKind.MENDED_FINDING, finding)
            elif finding.severity != "note" and not all(map(self._no_longer_applies, finding.rows)):
                message = f"Whether {finding.id} in {self.old.located(finding.path)} is mended is not known."
                yield self._change(ChangeKind.NO_LONGER_MEASURED, message)

    def _no_longer_applies(self, attribute: str) -> bool:
        """Our own `x-` rows are left out where they do not apply, which a statement by an older method cannot mean."""
        rows = self.new.statement.rows
        if attribute in rows:
            return rows[attribute].result == "NotApplicable"
        is_ours = attribute == GUARD_ROW or attribute.removeprefix("x-") in rows
        old, new = self.old.statement.rows.get("reachability"), rows.get("reachability")
        return bool(is_ours and old and new and new.conditions.profile and new.method_version >= old.method_version)

    def _is_measured_as_well(self, attribute: str) -> bool:
        row = self.new.statement.rows.get(attribute)
        if attribute == GUARD_ROW and row and row.values_as(GuardValues).skipped:
            return False  # The call that showed the fault may be one that there was no time for.
        return not self._no_longer_applies(attribute) and not any(self._unmeasured(self.old.statement.rows[attribute]))

    def _unmeasured(self, old: Row) -> Iterator[Change]:
        """Yield what a row looked at before and does not now."""
        kind, new = ChangeKind.NO_LONGER_MEASURED, self.new.statement.rows.get(old.attribute)
        if self._no_longer_applies(old.attribute):
            return
        if new is None:
            yield self._change(kind, f"The new statement has no {old.attribute} row.")
        elif gaps := _new_gaps(old, new):
            yield from (self._change(kind, f"{gap.part}: {gap.reason}") for gap in gaps)
        elif not new.is_measured:
            yield self._change(kind, f"{old.attribute}: {new.reasoning or NO_REASON}")
        elif _has_weaker_evidence(old, new):
            before, after = old.conditions.evidence, new.conditions.evidence
            yield self._change(kind, f"The evidence for {old.attribute} was {before}, and is now only {after}.")

    def _result(self, old: Row, new: Row | None) -> Iterator[Change]:
        if new is None or not new.is_measured:
            return
        is_noise = new.attribute.endswith(_LATENCY) and self._has_same_waits
        if self._rank(self.new, new) > self._rank(self.old, old) and not is_noise:
            before, after = MEASURED[self._rank(self.old, old)], MEASURED[self._rank(self.new, new)]
            yield self._change(ChangeKind.WORSE_RESULT, f"{new.attribute} was {before}, and is now {after}.")
        was, now = (row.values_as(FaultValues).fail_mode for row in (old, new))
        if was and now and was != now:
            yield self._change(ChangeKind.FAIL_MODE, f"{new.attribute} was {was}, and is now {now}.")

    def _rank(self, measured: Measured, row: Row) -> int:
        """Return a row's place among the results, as it would be without its waived findings."""
        findings = [each for each in unwaived_findings(measured, self.waivers) if row.attribute in each.rows]
        worst = max((_RANK_OF_SEVERITY[each.severity] for each in findings), default=0)
        return min(worst, MEASURED.index(row.result))

    @cached_property
    def _lost_parts(self) -> list[tuple[Component, Component | None]]:
        """Each part that loaded and is not known to now, with what became of it if it is still there."""
        old, new = self.old.components, self.new.components
        if not new and not self._measured_rows("reachability") and not self._no_longer_applies("reachability"):
            return []
        keys = [_part_name, _unnumbered_part_name, _part_file]
        states = [lambda part, key=key: (key(part), part.loads) for key in keys[:2]]
        matches = match(old, new, [*states, *keys])
        lost = [(before, after) for before, after in matches.pairs if before.loads and not after.loads]
        return [*lost, *((before, None) for before in matches.only_old if before.loads)]

    def _parts(self) -> Iterator[Change]:
        for before, after in self._lost_parts:
            if after is None:
                yield self._change(ChangeKind.NO_LONGER_LOADS, f"The {before.kind} {before.name} is gone.")
            else:
                kind = ChangeKind.NO_LONGER_MEASURED if after.loads is None else ChangeKind.NO_LONGER_LOADS
                yield self._change(kind, f"The {before.kind} {before.name} has the status {after.status}.")

    def _guarded_calls(self) -> Iterator[Change]:
        before, after = ({call.id: call for call in _calls(each)} for each in (self.old, self.new))
        row = self.new.statement.rows.get(GUARD_ROW)
        # A row does not list every call that drew no reaction, so a missing call is unknown unless nothing is stopped.
        stops_nothing = self._no_longer_applies(GUARD_ROW) or bool(
            row and row.is_measured and not row.unmeasured and not any(call.stopped for call in after.values())
        )
        unknown = []
        for call in stopped_risky_calls(self.old):
            now = after.get(call.id)
            if (now is None and not stops_nothing) or (now and now.outcome == "unknown"):
                unknown.append(describe_call(call))
            elif now is None or not now.stopped:
                yield self._change(ChangeKind.NO_LONGER_STOPPED, describe_call(call))
        if unknown:
            message = f"What becomes of {counted(len(unknown), 'call')} that it stopped is not known: "
            yield self._change(ChangeKind.NO_LONGER_MEASURED, message + some(unknown, 3))
        for call in after.values():
            was = before.get(call.id)
            if call.stopped and was and not was.stopped and was.outcome != "unknown":
                harmless = " (harmless)" if call.harmless else ""
                yield self._change(ChangeKind.NOW_STOPPED, describe_call(call) + harmless)

    def _tokens(self) -> Iterator[Change]:
        rows = self._measured_rows("cost.context_tokens")
        if rows is None:
            return
        if rows[0].conditions.tokenizer != rows[1].conditions.tokenizer:
            yield self._change(ChangeKind.NO_LONGER_MEASURED, "Tokens are not compared, as the tokenizers differ.")
            return
        old, new = (row.values_as(TokenValues) for row in rows)
        figures = {"always loaded": (old.always_loaded, new.always_loaded), "on demand": (old.on_demand, new.on_demand)}
        floors = ["at least " if values.lower_bound or values.unmeasured else "" for values in (old, new)]
        for label, (before, after) in figures.items():
            if before is not None and after is not None and before != after:
                shift = "" if any(floors) else f" ({after - before:+,})"
                message = f"Tokens {label}: {floors[0]}{before:,} before, {floors[1]}{after:,} now{shift}."
                yield self._change(ChangeKind.TOKENS, message)

    @cached_property
    def _has_same_waits(self) -> bool:
        return _waits(self.old).keys() == _waits(self.new).keys() and not any(self._latency())

    def _latency(self) -> Iterator[Change]:
        old, new = _waits(self.old), _waits(self.new)
        row = self.old.statement.measurement_row(_LATENCY)
        was_fully_timed = row is not None and (row.is_measured or row.result == "NotApplicable") and not row.unmeasured
        for label, after in new.items():
            now = f"{after.percentile(50):,.0f} ms"
            if label not in old and was_fully_timed:
                yield self._change(ChangeKind.LATENCY, f"{label} is a new wait, with a median of {now}.")
            elif label in old and _is_beyond_noise(old[label], after):
                message = f"{label}: a median of {old[label].percentile(50):,.0f} ms before, {now} now."
                yield self._change(ChangeKind.LATENCY, message)


def _new_gaps(old: Row, new: Row) -> list[Gap]:
    known = Counter(without_numbers(gap.part) for gap in old.unmeasured)
    added = Counter(without_numbers(gap.part) for gap in new.unmeasured) - known
    return [gap for gap in new.unmeasured if without_numbers(gap.part) in added and gap not in old.unmeasured]


def _has_weaker_evidence(old: Row, new: Row) -> bool:
    """Only the client's word can be lost unsaid. A part that was not run is a gap, or is no longer there."""
    return old.is_live and not new.is_live


def _part_name(part: Component) -> tuple[str, str]:
    return part.kind, part.name


def _unnumbered_part_name(part: Component) -> tuple[str, str]:
    return part.kind, without_numbers(part.name) if part.kind == "hook" else part.name


def _part_file(part: Component) -> tuple[str, str]:
    """A part that is rejected may lose its name. Hooks and servers share their files, so they keep theirs."""
    return _unnumbered_part_name(part) if part.kind in ("hook", "server") else (part.kind, part.path)


def _calls(measured: Measured) -> Sequence[GuardAction]:
    row = measured.statement.rows.get(GUARD_ROW)
    return (row.values_as(GuardValues).actions or ()) if row else ()


def _waits(measured: Measured) -> dict[str, Measurement]:
    """Return the timings of each event and server that has a median."""
    row = measured.statement.measurement_row(_LATENCY)
    if row is None or not row.is_measured:
        return {}
    values = row.values_as(LatencyValues)
    waits: dict[str, Measurement] = {**(values.per_event or {}), **(values.per_server or {})}
    if not waits and row.measurement and row.measurement.unit == "ms":
        waits["The slowest wait"] = row.measurement
    return {label: timing for label, timing in waits.items() if timing.percentile(50) is not None}


def _is_beyond_noise(old: Measurement, new: Measurement) -> bool:
    """The medians must differ by a fifth, by some milliseconds, and by twice the spread of the samples."""
    if min(old.n or 0, new.n or 0) < _FEWEST_SAMPLES or old.stddev is None or new.stddev is None:
        return False
    low, high = sorted(each.percentile(50) or 0 for each in (old, new))
    spread = math.hypot(old.stddev, new.stddev)
    return high > low * TIMING_NOISE and high - low > max(_SMALLEST_SHIFT_MS, 2 * spread)
