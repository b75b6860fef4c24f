"""Defines `Seal`, and compares a workspace's files with what a seal fixed of them."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from context_report._util.errors import InputError
from context_report.plans.added_tests import Outline, is_test_file, without_additions
from context_report.plans.baseline import Baseline
from context_report.plans.pins import SHADOWS_PYTEST, STEERS_PYTHON, pin_changes, pins_of
from context_report.plans.plan import Json, Plan, runs_pytest
from context_report.plans.shipping import WorkFiles, ignore_file_pins, unshipped_pins
from context_report.statement.digests import json_digest

SEAL_VERSION = 2


@dataclass(frozen=True)
class Seal:
    """A plan as it was sealed. `spec/plans.md` describes each field, and version 1 has none after `settings`."""

    plan: Plan
    pins: dict[str, str]
    settings: Json
    version: int = 1
    ignore_rules: list[str] | None = None
    ignore_files: dict[str, str] = field(default_factory=dict)
    unshipped: dict[str, str] = field(default_factory=dict)
    test_files: dict[str, Outline | None] = field(default_factory=dict)
    baselines: dict[str, Baseline] = field(default_factory=dict)
    held_out: dict[str, str | int] | None = None
    texts: str | None = None

    @classmethod
    def from_record(cls, name: str, record: Json) -> Self:
        """Read a seal as the ledger stores it."""
        version = record.get("version", 1)
        if version not in (1, SEAL_VERSION):
            raise InputError(f"{name}: has a seal of version {version}; upgrade context-report")
        fields = {key: value for key, value in record.items() if key in cls.__dataclass_fields__}
        fields["test_files"] = {path: each and Outline(**each) for path, each in record.get("test_files", {}).items()}
        fields["baselines"] = {check: Baseline(**each) for check, each in record.get("baselines", {}).items()}
        return cls(Plan(name, record["contract"]), **fields)

    def to_record(self) -> Json:
        """Return the seal as the ledger stores it."""
        fields = asdict(self)
        contract = fields.pop("plan")["contract"]
        if self.version == 1:
            return {"contract": contract, "pins": self.pins, "settings": self.settings}
        return {"contract": contract, **fields}

    def baseline(self, check: Json) -> Baseline | None:
        """Return how a check ended at the seal, if that was recorded."""
        return self.baselines.get(json_digest(check))

    def pins_now(self, files: WorkFiles) -> dict[str, str]:
        """Return the pins that this seal would have if it were made of these files."""
        if self.version == 1:
            return pins_of(self.plan, files.path, files.tree)
        others = (self.baseline(check) for check in self.plan.checks() if not runs_pytest(check))
        wrapped = any(baseline and baseline.runner for baseline in others)
        return pins_of(self.plan, files.path, files.tree, any_runner=True, search_all=wrapped)

    def added_tests(self, files: WorkFiles) -> dict[str, bytes | None]:
        """Return each new test file with None, and each pinned one that only gained tests with its text less those.

        An empty `__init__.py` among the pinned files counts as a new test file, since a new folder of tests needs one.
        Tests may be added only if the seal pins some files, and recorded the tests that a check runs.
        """
        if not (self.plan.contract["protected"] and any(each.runner for each in self.baselines.values())):
            return {}
        pins = self.pins_now(files)
        added: dict[str, bytes | None] = {}
        for entry in files.tree.entries:
            if entry.type not in ("file", "executable"):
                continue
            if not is_test_file(entry.path):
                if entry.path in pins and entry.path not in self.pins and _only_marks_package(files.path, entry.path):
                    added[entry.path] = None
            elif entry.path not in self.test_files:
                added[entry.path] = None
            elif (outline := self.test_files[entry.path]) and pins.get(entry.path) != self.pins.get(entry.path):
                sealed_text = without_additions(files.path / entry.path, outline)
                if sealed_text is not None:
                    added[entry.path] = sealed_text
        return added

    def file_changes(self, files: WorkFiles, *, with_added_tests: bool = False) -> Iterator[str]:
        """Yield each change to the pinned files, to git's ignore rules, and to the ignored files that steer checks."""
        if self.plan.contract["protected"]:
            pins = self.pins_now(files)
            welcome = {} if with_added_tests or pins == self.pins else self.added_tests(files)
            then, now = ({path: each[path] for path in each if path not in welcome} for each in (self.pins, pins))
            yield from (f"protected: {each}" for each in pin_changes(then, now))
        if self.ignore_rules is not None:
            yield from (f"ignore rules: {each}" for each in pin_changes(self.ignore_files, ignore_file_pins(files)))
            yield from self.unshipped_changes(files)

    def unshipped_changes(self, files: WorkFiles) -> Iterator[str]:
        """Yield each ignored file that would steer a check, and is new or edited. A clean clone has none at all."""
        now = unshipped_pins(files)
        then = {path: pin for path, pin in self.unshipped.items() if path in now}
        yield from (f"not shipped, but obeyed: {each}" for each in pin_changes(then, now))


def _only_marks_package(workspace: Path, path: str) -> bool:
    """Tell whether a file is an empty `__init__.py`, and is of no package that Python or pytest would load unasked."""
    if STEERS_PYTHON.search(path) or SHADOWS_PYTEST.fullmatch(path):
        return False
    return path.endswith("/__init__.py") and (workspace / path).stat().st_size == 0
