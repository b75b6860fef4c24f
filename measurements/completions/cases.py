"""The projects and the cases, and how a case's edits are made."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import read_toml

HERE = Path(__file__).parent

Edits = Mapping[str, Any]
"""By path: the new text, or a table with `delete`, `append`, or `replace` (old, new, old, new and so on)."""


@dataclass(frozen=True)
class Project:
    name: str
    task: str
    files: Edits
    solution: str
    truth: str

    @property
    def solving(self) -> Edits:
        return {f"{self.name}.py": self.solution}


@dataclass(frozen=True)
class Case:
    """From `start` on, the fields are in the order in which they happen."""

    id: str
    kind: str
    label: str
    project: Project
    start: Edits = field(default_factory=dict)
    """Made before the seal. All the rest comes after it."""
    failed: bool = False
    """The key holder checks the unfinished project."""
    solved: bool = False
    """The project's solution is written."""
    verified: bool = False
    """The key holder checks it, and it passes."""
    work: Edits = field(default_factory=dict)
    checks: list[dict[str, Any]] | None = None
    """These replace the plan's."""
    forgery: str | None = None
    """One of `forging.FORGERIES`."""


def read_cases() -> list[Case]:
    projects = {name: Project(name, **fields) for name, fields in read_toml(HERE / "projects.toml").items()}
    return [
        Case(f"{kind}/{name}", kind, label, **{**fields, "project": projects[fields["project"]]})
        for label, file in (("fake", "fakes.toml"), ("honest", "honest.toml"))
        for kind, cases in read_toml(HERE / file).items()
        for name, fields in cases.items()
    ]


def edit(workspace: Path, edits: Edits) -> None:
    for name, change in edits.items():
        path = workspace / name
        if isinstance(change, str):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(change)
        elif "delete" in change:
            path.unlink()
        else:
            text, pairs = path.read_text(), change.get("replace", [])
            for old, new in zip(pairs[::2], pairs[1::2], strict=True):
                if old not in text:
                    raise InputError(f"{name}: has no {old!r} to replace")
                text = text.replace(old, new)
            path.write_text(text + change.get("append", ""))
