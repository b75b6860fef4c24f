"""Applies a policy to a statement or to a whole store. The verdict is the consumer's own, and is stored nowhere."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from context_report._util.errors import InputError
from context_report._util.text import encodable, one_line, short
from context_report.policy.policy_file import Policy, Waiver, read_policy
from context_report.policy.rules import RuleChecker, RuleResult
from context_report.statement.envelopes import is_envelope, read_signed_or_plain, unwrap
from context_report.statement.model import Statement
from context_report.statement.schema import validate
from context_report.store import Store, Stored

_Path = str | os.PathLike[str]
_Source = _Path | Mapping[str, Any] | Statement
_MISFILED = "misfiled"


@dataclass(frozen=True)
class GateResult:
    """What `gate` found. Each of its `rulings` has a `subject`, a `rule`, an `outcome` and a `message`."""

    rulings: Sequence[RuleResult]
    notes: Sequence[str] = ()

    @property
    def breaches(self) -> list[RuleResult]:
        """The rules that were breached, and that no baseline excuses."""
        return [ruling for ruling in self.rulings if ruling.outcome == "breached"]

    @property
    def undetermined(self) -> list[RuleResult]:
        """The rules that rest on something which was not measured."""
        return [ruling for ruling in self.rulings if ruling.outcome == "undetermined"]

    @property
    def ok(self) -> bool:
        """Whether no rule is breached or undetermined."""
        return not (self.breaches or self.undetermined)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as `gate --json` prints it."""
        rulings = [
            {"subject": each.subject, "rule": each.rule, "outcome": each.outcome, "message": each.message}
            for each in self.rulings
        ]
        return {"ok": self.ok, "rulings": rulings, "notes": list(self.notes)}

    def __repr__(self) -> str:
        counts = Counter(ruling.outcome for ruling in self.rulings)
        total = f"{counts['met']} met, {counts['breached']} breached, {counts['undetermined']} undetermined"
        if counts["known"]:
            total += f", {counts['known']} no worse than the baseline"
        if counts["skipped"]:
            total += f", {counts['skipped']} skipped"
        known = [ruling for ruling in self.rulings if ruling.outcome == "known"]
        listed = _merge_repeated_lines([*self.breaches, *self.undetermined, *known])
        return "\n".join(map(one_line, (*listed, *self.notes, f"Rules: {total}.")))


def _merge_repeated_lines(results: Sequence[RuleResult]) -> list[RuleResult]:
    """Put rules that would print the same line on one line."""
    alike: dict[tuple[str, str, str], list[RuleResult]] = {}
    for result in results:
        alike.setdefault((result.outcome, result.subject, result.message), []).append(result)
    return [replace(group[0], rule=", ".join(each.rule for each in group)) for group in alike.values()]


def gate(source: _Source, policy: _Path, *, baseline: _Source | None = None) -> GateResult:
    """Apply the TOML file `policy` to a statement, an envelope, a file of either, or a store.

    With a `baseline`, of any of the same sorts, a breach counts only if it is new or has got worse. The rows are
    taken at their word: it is `verify` that finds out whether they are true.
    """
    return apply_policy(read_policy(Path(policy)), source, baseline)


def apply_policy(policy: Policy, source: _Source, baseline: _Source | None = None) -> GateResult:
    """Do what `gate` does, with a policy that has been read already."""
    statements, entries = read_statements(source)
    matches: dict[str, Stored] = {}
    notes: list[str] = []
    if baseline is not None:
        matches, notes = _match_baseline(statements, read_statements(baseline)[0])
    used_waivers: set[Waiver] = set()
    results = list(_check_entries_without_statement(policy, entries))
    for stored in statements:
        if policy.trusted_keys:
            results.append(_check_signature(policy, stored))
        results += _check_rows(policy, stored, matches.get(stored.file), used_waivers)
    if not statements:
        results.append(RuleResult("the store", "statements", "undetermined", "it holds none"))
    notes += [f"waived  {waiver.id}: {waiver.reason}" for waiver in policy.waive if waiver in used_waivers]
    if not policy.trusted_keys and any(stored.envelope for stored in statements):
        notes.append("Signatures were not checked, as the policy has no trusted_keys.")
    return GateResult(results, notes)


def read_statements(source: _Source) -> tuple[list[Stored], list[Mapping[str, Any]]]:
    """Return a source's statements, all valid, and the catalog entries that have no statement among them.

    An entry whose file holds the statement of something else has none, and is given the status `misfiled`.
    """
    folder = Path()
    entries: list[Mapping[str, Any]] = []
    if isinstance(source, Statement):
        found = [Stored("the statement", None, source.to_dict())]
    elif isinstance(source, Mapping):
        envelope = dict(source) if is_envelope(source) else None
        found = [Stored("the statement", None, unwrap(source), envelope)]
    elif os.path.isdir(source):
        folder = Path(source)
        store = Store.open(folder)
        found, entries = list(store.statements()), list(store.entries())
    else:
        found = [Stored(os.fspath(source), None, *read_signed_or_plain(Path(source)))]
    for stored in found:
        errors = validate(stored.statement)
        if errors:
            raise InputError(f"{folder / stored.file}: not a valid statement: {errors[0]}")
    by_file = {stored.file: stored for stored in found}
    lacking: list[Mapping[str, Any]] = []
    rightly_filed, misfiled = set(), set()
    for entry in entries:
        own = by_file.get(str(entry.get("statement")))
        if own is None:
            lacking.append(entry)
        elif reason := _why_misfiled(own, entry):
            lacking.append({**entry, "status": _MISFILED, "reason": reason})
            misfiled.add(own.file)
        else:
            rightly_filed.add(own.file)
    strays = misfiled - rightly_filed
    return [stored for stored in found if stored.file not in strays], lacking


def _why_misfiled(stored: Stored, entry: Mapping[str, Any]) -> str | None:
    """A signature covers what a statement says it is about, and not the file that it lies in."""
    name, target = stored.typed.subject.name, stored.typed.target
    if (name, target) == (encodable(entry["name"]), encodable(entry["target"])):
        return None
    return f"its file is about {short(name or 'an unnamed subject')} ({short(target, 30)}); measure the catalog again."


class Identity(NamedTuple):
    """What two statements must share to be measurements of the same thing."""

    name: str | None
    target: str
    model: str | None
    """The model of its efficacy row, as an ablation makes a statement for each."""


def identity(statement: Statement) -> Identity:
    """Return what a statement is a measurement of."""
    efficacy = statement.rows.get("efficacy")
    model = efficacy.conditions.model if efficacy else None
    return Identity(statement.subject.name, statement.target, model)


def _match_baseline(statements: Sequence[Stored], earlier: Sequence[Stored]) -> tuple[dict[str, Stored], list[str]]:
    """Return each statement's counterpart in the baseline, by the statement's file, and notes for the user."""
    by_catalog = {(each.catalog, identity(each.typed)): each for each in earlier}
    # A statement outside any catalog can match one in any.
    outside_catalogs = bool(statements) and statements[0].catalog is None
    by_identity = {identity(each.typed): each for each in earlier if outside_catalogs or each.catalog is None}
    matches = {}
    for stored in statements:
        key = identity(stored.typed)
        match = by_catalog.get((stored.catalog, key)) or by_identity.get(key)
        if match:
            matches[stored.file] = match
    if matches or len(statements) != 1:
        return matches, []
    if len(earlier) == 1 and _same_but_for_name(statements[0], earlier[0]):
        # The same subject is often measured in a folder of another name.
        note = f"The baseline has another name, {_label(earlier[0])}, and is taken for the same subject."
        return {statements[0].file: earlier[0]}, [note]
    return {}, ["The baseline holds no statement of this subject and target, so it excuses nothing."]


def _same_but_for_name(one: Stored, other: Stored) -> bool:
    same_kind = one.typed.kind == other.typed.kind
    return same_kind and identity(one.typed)._replace(name=None) == identity(other.typed)._replace(name=None)


def _label(stored: Stored) -> str:
    name, target, model = identity(stored.typed)
    # The file of an ablation's statement names the run and the model.
    where = short(target, 30) if model is None else short(stored.file, 200)
    label = f"{short(name or stored.file)} ({where})"
    return f"{short(stored.catalog)}: {label}" if stored.catalog else label


def _check_rows(
    policy: Policy, stored: Stored, baseline: Stored | None, used_waivers: set[Waiver]
) -> Iterator[RuleResult]:
    earlier: dict[str, RuleResult] = {}
    if baseline:
        earlier = {result.rule: result for result in RuleChecker(policy, baseline.typed).results()}
    for result in RuleChecker(policy, stored.typed, _label(stored), used_waivers).results():
        if result.outcome == "breached" and result.rule in earlier and result.is_no_worse_than(earlier[result.rule]):
            yield replace(result, outcome="known")
        else:
            yield result


def _check_entries_without_statement(policy: Policy, entries: Sequence[Mapping[str, Any]]) -> Iterator[RuleResult]:
    """An entry with no statement satisfies nothing."""
    for entry in entries:
        if entry.get("status") == "delisted":
            continue
        label = f"{short(entry['catalog'])}: {short(entry['name'])} ({short(entry['target'], 30)})"
        skipped = policy.skip_not_fetched and entry.get("status") == "not-fetched"
        message = f"it has no statement: {short(entry.get('reason', 'its file is gone.'), 200)}"
        if entry.get("status") == _MISFILED:
            yield RuleResult(label, "statements", "breached", message)
        else:
            yield RuleResult(label, "statements", "skipped" if skipped else "undetermined", message)


def _check_signature(policy: Policy, stored: Stored) -> RuleResult:
    label = _label(stored)
    if not stored.envelope:
        return RuleResult(label, "trusted_keys", "breached", "it is not signed")
    for key in policy.trusted_keys:
        if key.signed(stored.envelope):
            return RuleResult(label, "trusted_keys", "met", f"signed with {key.path.name}")
    return RuleResult(label, "trusted_keys", "breached", "no trusted key has signed these bytes")
