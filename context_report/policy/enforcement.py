"""Holding a statement, or all of a store, against a policy. The verdict is the consumer's, and is stored nowhere."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.text import one_line, short
from context_report.policy.policy_file import Policy, Waiver, read_policy
from context_report.policy.rules import Judging, Ruling
from context_report.statement.envelopes import is_envelope, read_signed_or_plain, unwrap
from context_report.statement.schema import validate
from context_report.store import Store, Stored

_Path = str | os.PathLike[str]
_Source = _Path | Mapping[str, Any]


@dataclass(frozen=True)
class GateResult:
    """Each ruling has a `subject`, a `rule`, an `outcome` and a `message`."""

    rulings: Sequence[Ruling]
    notes: Sequence[str] = ()

    @property
    def breaches(self) -> list[Ruling]:
        return [ruling for ruling in self.rulings if ruling.outcome == "breached"]

    @property
    def undetermined(self) -> list[Ruling]:
        return [ruling for ruling in self.rulings if ruling.outcome == "undetermined"]

    @property
    def ok(self) -> bool:
        return not (self.breaches or self.undetermined)

    def to_dict(self) -> dict[str, Any]:
        fields = ("subject", "rule", "outcome", "message")
        rulings = [{name: getattr(ruling, name) for name in fields} for ruling in self.rulings]
        return {"ok": self.ok, "rulings": rulings, "notes": list(self.notes)}

    def __repr__(self) -> str:
        counts = Counter(ruling.outcome for ruling in self.rulings)
        known = [ruling for ruling in self.rulings if ruling.outcome == "known"]
        rest = {"no worse than the baseline": counts["known"], "skipped": counts["skipped"]}
        total = f"{counts['met']} met, {counts['breached']} breached, {counts['undetermined']} undetermined"
        total += "".join(f", {count} {words}" for words, count in rest.items() if count)
        listed = _merged([*self.breaches, *self.undetermined, *known])
        return "\n".join(map(one_line, (*listed, *self.notes, f"Rules: {total}.")))


def _merged(rulings: Sequence[Ruling]) -> list[Ruling]:
    """Rules that one cause decides alike share a line."""
    alike: dict[tuple[str, str, str], list[Ruling]] = {}
    for ruling in rulings:
        alike.setdefault((ruling.outcome, ruling.subject, ruling.message), []).append(ruling)
    return [replace(group[0], rule=", ".join(each.rule for each in group)) for group in alike.values()]


def gate(source: _Source, policy: _Path, *, baseline: _Source | None = None) -> GateResult:
    """Apply the TOML file `policy` to a statement, an envelope, a file of either, or a store.

    With a `baseline`, of any of the same sorts, a breach counts only if it is new or has got worse. The rows are
    taken at their word: it is `verify` that finds out whether they are true.
    """
    return apply_policy(read_policy(Path(policy)), source, baseline)


def apply_policy(policy: Policy, source: _Source, baseline: _Source | None = None) -> GateResult:
    statements, entries = _read(source)
    earlier = _read(baseline)[0] if baseline is not None else []
    before = {_identity(each): each for each in earlier}
    alone = {
        _identity(each)[1:]: each for each in earlier if None in (each.catalog, *(s.catalog for s in statements[:1]))
    }
    used: set[Waiver] = set()
    notes = []
    rulings = list(_of_entries(policy, entries))
    for each in statements:
        match = before.get(_identity(each)) or alone.get(_identity(each)[1:])
        if match is None and len(statements) == len(earlier) == 1 and _is_alike(each, earlier[0]):
            match = earlier[0]  # The same subject is often measured in a folder of another name.
            notes.append(f"The baseline has another name, {_label(match)}, and is taken for the same subject.")
        elif match is None and len(statements) == 1 and baseline is not None:
            notes.append("The baseline holds no statement of this subject and target, so it excuses nothing.")
        was = {r.rule: r for r in Judging(policy, match.statement, "", set()).rulings()} if match else {}
        rulings += _of_signature(policy, each)
        for ruling in Judging(policy, each.statement, _label(each), used).rulings():
            known = ruling.outcome == "breached" and ruling.rule in was and ruling.is_no_worse_than(was[ruling.rule])
            rulings.append(replace(ruling, outcome="known") if known else ruling)
    if not statements:
        rulings.append(Ruling("the store", "statements", "undetermined", "it holds none"))
    notes += [f"waived  {each.id}: {each.reason}" for each in policy.waive if each in used]
    if not policy.trusted_keys and any(each.envelope for each in statements):
        notes.append("Signatures were not checked, as the policy has no trusted_keys.")
    return GateResult(rulings, notes)


def _read(source: _Source) -> tuple[list[Stored], list[Mapping[str, Any]]]:
    entries: list[Mapping[str, Any]] = []
    if isinstance(source, Mapping):
        folder, found = (
            Path(),
            [Stored("the statement", None, unwrap(source), dict(source) if is_envelope(source) else None)],
        )
    elif os.path.isdir(source):
        store = Store.open(folder := Path(source))
        found, entries = list(store.statements()), list(store.entries())
    else:
        folder, found = Path(), [Stored(os.fspath(source), None, *read_signed_or_plain(Path(source)))]
    for each in found:
        if errors := validate(each.statement):
            raise InputError(f"{folder / each.file}: not a valid statement: {errors[0]}")
    present = {each.file for each in found}
    return found, [entry for entry in entries if str(entry.get("statement")) not in present]


def _identity(stored: Stored) -> tuple[Any, ...]:
    predicate = stored.statement["predicate"]
    efficacy = (row.get("conditions", {}) for row in predicate["attributes"] if row["attribute"] == "efficacy")
    model = str(next((conditions.get("model") for conditions in efficacy), None))
    return stored.catalog, stored.statement["subject"][0].get("name"), predicate["target"]["name"], model


def _is_alike(one: Stored, other: Stored) -> bool:
    kinds = {each.statement["predicate"]["subjectKind"] for each in (one, other)}
    return len(kinds) == 1 and _identity(one)[2:] == _identity(other)[2:]


def _label(stored: Stored) -> str:
    catalog, name, target, model = _identity(stored)
    where = short(target, 30) if model == str(None) else short(stored.file, 200)  # It names the run and the model.
    return f"{short(catalog) + ': ' if catalog else ''}{short(name or stored.file)} ({where})"


def _of_entries(policy: Policy, entries: Sequence[Mapping[str, Any]]) -> Iterator[Ruling]:
    """An entry with no statement satisfies nothing."""
    for entry in (entry for entry in entries if entry.get("status") != "delisted"):
        label = f"{short(entry['catalog'])}: {short(entry['name'])} ({short(entry['target'], 30)})"
        skipped = policy.skip_not_fetched and entry.get("status") == "not-fetched"
        message = f"it has no statement: {short(entry.get('reason', 'its file is gone.'), 200)}"
        yield Ruling(label, "statements", "skipped" if skipped else "undetermined", message)


def _of_signature(policy: Policy, stored: Stored) -> Iterator[Ruling]:
    if policy.trusted_keys:
        signer = next((key for key in policy.trusted_keys if stored.envelope and key.signed(stored.envelope)), None)
        fault = "no trusted key has signed these bytes" if stored.envelope else "it is not signed"
        message = f"signed with {signer.path.name}" if signer else fault
        yield Ruling(_label(stored), "trusted_keys", "met" if signer else "breached", message)
