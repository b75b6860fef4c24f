"""Reads a plan's held-out folder: checks that lie outside the workspace, where the agent has not seen them."""

from dataclasses import dataclass
from pathlib import Path

from context_report._util.errors import InputError
from context_report.plans.pins import snapshot
from context_report.plans.plan import Plan
from context_report.statement.digests import TREE_DIGEST, Tree, is_within


@dataclass(frozen=True)
class HeldOut:
    """A held-out folder, and its files."""

    folder: Path
    tree: Tree

    def summary(self) -> dict[str, str | int]:
        """Return all that a seal or a statement says of the folder."""
        return {"sha256": self.tree.digests()[TREE_DIGEST], "files": len(self.tree.entries)}


def held_out_folder(plan: Plan, workspace: Path) -> Path | None:
    """Return the folder that a plan names in `held_out`, if it names one."""
    name = plan.contract.get("held_out")
    return (workspace / Path(name).expanduser()).resolve() if name else None


def read_held_out(plan: Plan, workspace: Path) -> HeldOut | None:
    """Hash a plan's held-out folder, if it has one. Raise if it could not serve as one."""
    folder = held_out_folder(plan, workspace)
    if folder is None:
        return None
    where = f"{plan.name}: held_out: {folder}"
    if is_within(folder, workspace) or is_within(workspace, folder):
        raise InputError(f"{where} must lie outside the workspace, and not around it")
    if not folder.is_dir():
        raise InputError(f"{where} is not a folder")
    tree = snapshot(folder)
    if not tree.entries:
        raise InputError(f"{where} holds no file")
    for entry in tree.entries:
        if entry.type not in ("file", "executable"):
            raise InputError(f"{where} may hold only regular files, and {entry.path} is not one")
    return HeldOut(folder, tree)
