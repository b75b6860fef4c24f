"""A workspace held against its ledger: what was sealed, and whether that still stands."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from context_report.ledger import KEY_FILE_VARIABLE, Key, Ledger
from context_report.plans.differences import differences
from context_report.plans.history import History
from context_report.plans.model import Plan, contract_of
from context_report.plans.pins import pin_changes, pins_of, snapshot
from context_report.plans.results import StoppedError
from context_report.plans.workspace import LEDGER, Workspace
from context_report.statement.digests import TREE_DIGEST, Tree

NO_KEY = f"no key is set; set {KEY_FILE_VARIABLE} to a file outside the workspace"


class Evidence:
    """Opening it checks the whole chain, and with a `key` every MAC."""

    def __init__(self, path: Path, key: Key | None) -> None:
        self.workspace, self.history = Workspace(path), History()
        self.ledger = Ledger(path / LEDGER, key, self.history.hear)
        self.ledger.refresh()

    @cached_property
    def tree(self) -> Tree:
        """The workspace's files when they were first asked for."""
        return snapshot(self.workspace.path)

    @cached_property
    def digest(self) -> str:
        return self.tree.digests()[TREE_DIGEST]

    def require_key_if_any(self, *, early: bool = False) -> None:
        """A key that the ledger does not know is refused too, unless it is `early`: the MACs may have been stripped."""
        if self.ledger.key_id and not self.ledger.key:
            raise StoppedError("refused", f"The ledger is authenticated, and {NO_KEY}.")
        if self.ledger.key and not self.ledger.key_id and not early:
            advice = "If you never did, run `integrity init`; if you did, the ledger was replaced."
            raise StoppedError("refused", f"A key is set, and the ledger is not authenticated with it. {advice}")

    def require_key(self) -> None:
        if not self.ledger.key:
            raise StoppedError("refused", f"This needs authenticated evidence, and {NO_KEY}.")
        self.require_key_if_any()

    def changes(self, *, files: bool = True) -> Iterator[str]:
        """How the plans that were sealed, their settings and their protected `files` differ now."""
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
            if files and seal.plan.contract["protected"]:
                pins = pins_of(seal.plan, self.workspace.path, self.tree)
                yield from (f"protected: {each}" for each in pin_changes(seal.pins, pins))

    def require_unchanged(self) -> None:
        if changes := list(dict.fromkeys(self.changes())):
            advice = "Put it back, or have the key holder approve it with `plan amend`."
            raise StoppedError("refused", f"What was sealed has changed. {advice}", changes)

    def sealed_plans(self, plan: str | None = None, *, invalid: str = "failed") -> list[Plan]:
        self.require_unchanged()
        names = self.workspace.choose(plan)
        if unsealed := [name for name in names if name not in self.history.seals]:
            self.workspace.plans(plan, invalid=invalid)
            raise StoppedError("refused", "A plan is not sealed; run `request init`, then `plan verify`.", unsealed)
        return [self.history.seals[name].plan for name in names]
