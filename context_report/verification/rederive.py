"""Checks each row of a statement against a fresh measurement. We say which rows there must be, not the statement."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from context_report.probes.registry import Probe, registered_probes
from context_report.sandbox.backend import NoIsolation, Promise
from context_report.sandbox.choice import ISOLATING_BACKENDS
from context_report.statement.digests import TREE_DIGEST
from context_report.statement.model import Conditions, Row, Statement
from context_report.statement.schema import ATTRIBUTES, extension_attribute
from context_report.statement.values import ReachabilityValues
from context_report.verification.latency import check_latency
from context_report.verification.remeasure import (
    CannotRemeasureError,
    Remeasurement,
    VerifierInputs,
    remeasure,
    settings_digest,
)
from context_report.verification.row_checks import Difference, RowCheck, compare_rows, other_method
from context_report.verification.subject_location import location_mismatch, under_stated_name
from context_report.verification.unlike_conditions import twin_depends_on_machine, unlike_conditions
from context_report.verification.v01 import check_v01_row

_LATENCY = ("cost.latency_ms", extension_attribute("cost.latency_ms"))
_ROWS_OF_EVERY_RELEASE = (*ATTRIBUTES, *map(extension_attribute, ATTRIBUTES))


def rederive(statement: Statement, inputs: VerifierInputs, obstacle: str = "") -> list[RowCheck]:
    """Measure the subject again, and return a check for each row that the statement has or should have.

    With an `obstacle` nothing is measured, and the rows that would have been are unchecked for that reason.
    """
    checks, again = _measure_and_check(statement, inputs, obstacle)
    if again is None or not _differing(checks):
        return checks
    mismatch = location_mismatch(statement, again.statement, inputs)
    if mismatch:
        return _mark_unchecked(checks, _differing(checks), mismatch)
    with under_stated_name(statement, inputs) as renamed:
        if renamed:
            retried, second = _measure_and_check(statement, renamed, "")
            if second and len(_differing(retried)) < len(_differing(checks)):
                checks, again, inputs = retried, second, renamed
        unsteady = _unsteady(_differing(checks), statement, again, inputs)
    return _mark_unchecked(checks, unsteady, "it comes out differently each time that it is measured here")


def _differing(checks: Sequence[RowCheck]) -> list[str]:
    """Return the rows whose content differs, as against those that are missing, repeated or relabelled."""
    return [check.attribute for check in checks if check.differences and check.differences[0].at != "basis"]


def _mark_unchecked(checks: Sequence[RowCheck], names: Sequence[str], reason: str) -> list[RowCheck]:
    return [RowCheck(each.attribute, "unchecked", reason) if each.attribute in names else each for each in checks]


def _unsteady(names: Sequence[str], statement: Statement, again: Remeasurement, inputs: VerifierInputs) -> list[str]:
    """Return those of the named rows that rest on code which does not do the same twice."""
    first = again.statement.rows
    ran_code = [name for name in names if first[name].conditions.evidence in ("executed", "client")]
    suspects = [name for name in ran_code if name not in _LATENCY]
    if not suspects:
        return []
    try:
        second = remeasure(statement, inputs).statement.rows
    except CannotRemeasureError:
        return suspects
    return [name for name in suspects if name not in second or compare_rows(first[name], second[name]).differences]


def _measure_and_check(
    statement: Statement, inputs: VerifierInputs, obstacle: str
) -> tuple[list[RowCheck], Remeasurement | None]:
    is_plain_v01 = settings_digest(statement) is None
    again = None
    if not is_plain_v01 and not obstacle:
        if TREE_DIGEST in (statement.subject.digest or {}):
            try:
                again = remeasure(statement, inputs)
            except CannotRemeasureError as error:
                obstacle = str(error)
        else:
            obstacle = f"the statement lacks its {TREE_DIGEST} digest"
    checker = _RowChecker(statement, inputs, again, obstacle, is_plain_v01, _probes_by_row(is_plain_v01))
    names = dict.fromkeys([*ATTRIBUTES, *statement.rows, *(again.statement.rows if again else ())])
    return [checker.check(name) for name in names], again


def _probes_by_row(is_plain_v01: bool) -> dict[str, Probe]:
    """Return the probe of each row that can be derived here. An `x-` twin has that of the row it stands in for."""
    probes = {}
    for probe in registered_probes():
        if probe.attribute in ATTRIBUTES:
            probes[probe.attribute] = probes[extension_attribute(probe.attribute)] = probe
        elif not is_plain_v01:
            probes[probe.attribute] = probe
    return probes


def _as_if_run_like(row: Row, there: Conditions) -> Row:
    """Code that was run in another sandbox there, or in none, is run in ours. Leave out what only ours can show."""
    unisolated = there.sandbox == NoIsolation.name
    unwatched = unisolated or Promise.NETWORK_WATCH in (there.sandbox_lacks or ())
    values = row.values
    if unwatched and isinstance(values, ReachabilityValues) and values.side_effects:
        effects = {hook: replace(each, tried_network=None) for hook, each in values.side_effects.items()}
        values = replace(values, side_effects=effects)
    conditions = replace(row.conditions, sandbox=there.sandbox, sandbox_lacks=there.sandbox_lacks)
    return replace(row, values=values, conditions=replace(conditions, network=True) if unisolated else conditions)


@dataclass(frozen=True)
class _RowChecker:
    """Decides the outcome of each row. `again` is None if there is an obstacle, or the statement is plain v0.1."""

    statement: Statement
    inputs: VerifierInputs
    again: Remeasurement | None
    obstacle: str
    is_plain_v01: bool
    probes: dict[str, Probe]

    def check(self, name: str) -> RowCheck:
        """Return the outcome for the row of this name, which the statement may lack or repeat."""
        if self.again and twin_depends_on_machine(name, self.statement, self.again.statement):
            return RowCheck(name, "unchecked", "one of the two machines could not run all of it")
        rows = [row for row in self.statement.predicate.attributes if row.attribute == name]
        if not rows:
            return self._missing(name)
        if len(rows) > 1:
            return RowCheck(name, "differs", f"the row is there {len(rows)} times")
        stated = rows[0]
        if stated.basis == "claimed":
            return self._claimed(stated)
        if name not in self.probes:
            return RowCheck(name, "unchecked", "this release does not know how to derive it")
        if self.obstacle:
            return RowCheck(name, "unchecked", self.obstacle)
        if self.again is None:
            return check_v01_row(stated, self.statement, self.inputs)
        if self._is_of_another_method(stated):
            return other_method(stated, self.probes[name].version_with(stated.conditions.tokenizer))
        return self._compare(stated, self.again)

    def _is_of_another_method(self, row: Row) -> bool:
        probe = self.probes.get(row.attribute)
        if probe is None or self.is_plain_v01:
            return False
        return row.method_version != probe.version_with(row.conditions.tokenizer)

    def _missing(self, name: str) -> RowCheck:
        """A missing row was taken out, unless the statement's producer may not have had its probe."""
        probe = self.probes.get(name)
        if probe and probe.package:
            return RowCheck(name, "unchecked", f"the row is missing, and its producer may have lacked {probe.package}")
        if name not in _ROWS_OF_EVERY_RELEASE:
            return RowCheck(name, "unchecked", "the row is missing, and the statement may be older than its probe")
        rederivable = [row for row in self.statement.predicate.attributes if row.basis == "re-derivable"]
        if any(map(self._is_of_another_method, rederivable)):
            reason = "the row is missing, and the statement was made by other methods than those installed here"
            return RowCheck(name, "unchecked", reason)
        return RowCheck(name, "differs", "the row is missing")

    def _claimed(self, stated: Row) -> RowCheck:
        """A row that can be derived must not be labelled as claimed. Another package's probe may make either sort."""
        name, probe = stated.attribute, self.probes.get(stated.attribute)
        if probe is None:
            return RowCheck(name, "claimed")
        if probe.package:
            fresh = self.again.statement.rows.get(name) if self.again else None
            if fresh is None or fresh.basis == "claimed":
                return RowCheck(name, "claimed")
            if self._is_of_another_method(stated) or fresh.result == "Error":
                return RowCheck(name, "unchecked", f"it is claimed, and the row that {probe.package} makes here is not")
        return RowCheck(name, "differs", "", [Difference("basis", stated.basis, "re-derivable")])

    def _compare(self, stated: Row, again: Remeasurement) -> RowCheck:
        name = stated.attribute
        fresh = again.statement.rows.get(name)
        if fresh is None:
            return RowCheck(name, "differs", "measuring again gives no such row")
        if stated.conditions.sandbox in (NoIsolation.name, *ISOLATING_BACKENDS) and fresh.conditions.sandbox:
            fresh = _as_if_run_like(fresh, stated.conditions)
        if name in _LATENCY and fresh.conditions.n is not None:
            check = check_latency(stated, fresh, again.statement)
        else:
            check = compare_rows(stated, fresh)
        if check.outcome != "differs":
            return check
        if self.probes[name].package and (self.probes[name].timed or fresh.environment_sensitive):
            return RowCheck(name, "unchecked", "it depends on the machine, and did not come out the same here")
        reason = unlike_conditions(stated, self.statement, again, self.inputs)
        return RowCheck(name, "unchecked", reason) if reason else check
