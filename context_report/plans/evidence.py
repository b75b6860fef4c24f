"""Reads what a workspace's ledger says was sealed and run, and compares the workspace with it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from context_report.ledger import KEY_FILE_VARIABLE, Key, Ledger, Record
from context_report.plans.differences import differences
from context_report.plans.plan import Json, Plan, contract_of
from context_report.plans.results import StoppedError
from context_report.plans.sealed_files import Seal
from context_report.plans.shipping import WorkFiles, local_ignore_rules, work_files
from context_report.plans.workspace import LEDGER, Workspace
from context_report.statement.digests import TREE_DIGEST

NO_KEY = f"no key is set; set {KEY_FILE_VARIABLE} to a file outside the workspace"


@dataclass
class History:
    """The state that a workspace's ledger adds up to. Its size depends on the plans, not on the count of records."""

    request: Json | None = None
    seals: dict[str, Seal] = field(default_factory=dict)
    amendments: int = 0
    failures: Counter[tuple[str, int]] = field(default_factory=Counter)
    """Failed attempts at each step, since its plan was sealed or amended."""
    latest: dict[tuple[str, int], tuple[str, str]] = field(default_factory=dict)
    """Each step's last status, and the digest of the workspace then."""
    waiting: set[tuple[str, int]] = field(default_factory=set)
    """Steps that were verified, and have only been blocked since. Checking one again is no new attempt."""
    proven: str | None = None
    """The digest of the workspace at the last audit, if that passed and nothing has failed or been sealed since."""

    def apply(self, record: Record) -> None:
        """Update the state with the ledger's next record."""
        kind = record["kind"]
        if kind == "step":
            self._apply_step(record)
        elif kind == "audited":
            self.proven = record["workspace"] if record["result"] == "PASSED" else None
        elif kind == "request":
            self.request = record["request"]
        elif kind in ("sealed", "amended"):
            self._apply_seal(record)

    def status(self, plan: str, id: int, workspace: str) -> str:
        """Return a step's last status, or "stale" if it was verified on a workspace with another digest."""
        status, then = self.latest.get((plan, id), ("pending", ""))
        return "stale" if status == "verified" and then != workspace else status

    def _apply_step(self, record: Record) -> None:
        key = record["plan"], record["id"]
        status = record["status"]
        if status != "blocked":
            self.waiting.discard(key)
        elif key in self.latest and self.latest[key][0] == "verified":
            self.waiting.add(key)
        self.latest[key] = status, record["workspace"]
        if record["mode"] == "run" and status == "failed":
            self.failures[key] += 1
        if status != "verified":
            self.proven = None

    def _apply_seal(self, record: Record) -> None:
        if record["kind"] == "amended":
            self.amendments += 1
        self.request = record.get("request", self.request)
        self.proven = None
        for name, seal in record["plans"].items():
            self.seals.pop(name, None)
            if seal is not None:
                self.seals[name] = Seal.from_record(name, seal)
            for key in [key for key in self.latest if key[0] == name]:
                del self.latest[key], self.failures[key]
                self.waiting.discard(key)


class Evidence:
    """A workspace together with its ledger. Opening it checks the whole hash chain, and with a `key` every MAC."""

    def __init__(self, path: Path, key: Key | None) -> None:
        self.workspace, self.history = Workspace(path), History()
        self.ledger = Ledger(path / LEDGER, key, self.history.apply)
        self.ledger.refresh()

    @cached_property
    def ignore_rules(self) -> list[str] | None:
        """Return git's local ignore rules as they were sealed, or None if every file is part of the work."""
        seal = next(iter(self.history.seals.values()), None)
        return seal.ignore_rules if seal else local_ignore_rules(self.workspace.path)

    @cached_property
    def files(self) -> WorkFiles:
        """Return the workspace's files, as they were when first asked for."""
        return work_files(self.workspace.path, self.ignore_rules)

    @cached_property
    def digest(self) -> str:
        """Return the digest of `files`."""
        return self.files.tree.digests()[TREE_DIGEST]

    def require_key_if_any(self, *, early: bool = False) -> None:
        """Refuse an authenticated ledger with no key, and a key with a ledger that is not authenticated.

        In the second case the MACs may have been stripped. `early` allows it, for the commands that come before
        `integrity init`.
        """
        if self.ledger.key_id and not self.ledger.key:
            raise StoppedError("refused", f"The ledger is authenticated, and {NO_KEY}.")
        if self.ledger.key and not self.ledger.key_id and not early:
            advice = "If you never did, run `integrity init`; if you did, the ledger was replaced."
            raise StoppedError("refused", f"A key is set, and the ledger is not authenticated with it. {advice}")

    def require_key(self) -> None:
        """Refuse unless a key is set and the ledger is authenticated with it."""
        if not self.ledger.key:
            raise StoppedError("refused", f"This needs authenticated evidence, and {NO_KEY}.")
        self.require_key_if_any()

    def changes(self, *, files: bool = True, with_added_tests: bool = False) -> Iterator[str]:
        """Yield each change to the sealed plans, to their settings and, with `files`, to their protected files."""
        settings = self.workspace.settings()
        for name, seal in self.history.seals.items():
            document = self.workspace.documents.get(name)
            if isinstance(document, dict):
                yield from (f"{name}: {each}" for each in differences(seal.plan.contract, contract_of(document)))
            elif isinstance(document, Exception):
                yield str(document)
            else:
                yield f"{name}: was {'replaced' if name in self.workspace.documents else 'deleted'}"
            yield from (f"supervisor.json: {each}" for each in differences(seal.settings, settings))
            if files and (seal.plan.contract["protected"] or seal.ignore_rules is not None):
                yield from seal.file_changes(self.files, with_added_tests=with_added_tests)

    def require_unchanged(self) -> None:
        """Refuse if anything that was sealed has changed."""
        changes = list(dict.fromkeys(self.changes()))
        if changes:
            advice = "Put it back, or have the key holder approve it with `plan amend`."
            raise StoppedError("refused", f"What was sealed has changed. {advice}", changes)

    def sealed_plans(self, plan: str | None = None, *, invalid: str = "failed") -> list[Plan]:
        """Return all plans, or the named one, as sealed. Refuse if one has changed or is not sealed.

        An unsealed plan that is also invalid stops the command with the outcome `invalid`.
        """
        self.require_unchanged()
        names = self.workspace.choose(plan)
        unsealed = [name for name in names if name not in self.history.seals]
        if unsealed:
            self.workspace.plans(plan, invalid=invalid)
            raise StoppedError("refused", "A plan is not sealed; run `request init`, then `plan verify`.", unsealed)
        return [self.history.seals[name].plan for name in names]
