"""Reads a workspace's plans, request and settings from where plan-auditor keeps them. It writes none of them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import read_json
from context_report._util.text import short
from context_report.plans.pins import STATE
from context_report.plans.plan import DEFAULT_PLAN, Json, Plan, contract_of
from context_report.plans.results import StoppedError
from context_report.plans.validation import plan_problems, request_problems, unsupported_checks

LEDGER = f"{STATE}/context-report/ledger.jsonl"
REQUEST = f"{STATE}/request-source.json"

_ATTEMPTS = 3
_MAX_BYTES = 2_000_000
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}")


class Workspace:
    """A folder with plans. Each plan is read once, so what is compared with the seal is what is run."""

    def __init__(self, path: Path) -> None:
        if not path.is_dir():
            raise InputError(f"{path}: no such folder")
        self.path, self.state = path, path / STATE
        files = [self.state / DEFAULT_PLAN, *sorted(self.state.glob("plans/*.json"))]
        self.documents: dict[str, Any] = {}
        """Each plan's JSON by its name, or the error if its file cannot be read."""
        for file in files:
            if not (file.is_symlink() or file.exists()):
                continue
            name = file.relative_to(self.state).as_posix()
            try:
                self.documents[name] = _read_plan(file)
            except InputError as error:
                self.documents[name] = error

    def choose(self, plan: str | None) -> list[str]:
        """Return the names of all plans, or of the one that `--plan` means."""
        if not self.documents:
            advice = "`context-report auditor init` starts one"
            raise StoppedError("failed", f"There is no plan at {self.state / DEFAULT_PLAN}; {advice}.")
        if plan is None:
            return list(self.documents)
        for name in (f"plans/{plan}.json", DEFAULT_PLAN if plan == "default" else plan):
            if name in self.documents:
                return [name]
        raise StoppedError("failed", f"There is no plan named {short(plan)}.", list(self.documents))

    def plans(self, plan: str | None = None, *, invalid: str = "failed") -> list[Plan]:
        """Return the chosen plans. Stop with the outcome `invalid` if one is not valid.

        A plan with a check that we cannot run is refused.
        """
        names = self.choose(plan)
        problems = [problem for name in names for problem in self._problems(name)]
        if problems:
            raise StoppedError(invalid, "The plan is not valid.", problems)
        plans = [Plan(name, contract_of(self.documents[name])) for name in names]
        problems = [f"{self.state / plan.name}: {each}" for plan in plans for each in unsupported_checks(plan)]
        if problems:
            raise StoppedError("refused", "The plan has a check that cannot be run, and none is ignored.", problems)
        return plans

    def settings(self) -> Json:
        """Return the settings in `supervisor.json`, with the default for `max_attempts`."""
        if any(self.state.glob("policies/*")):
            raise InputError(f"{self.state / 'policies'}: plan-auditor's policies are not supported, nor ignored")
        file = self.state / "supervisor.json"
        settings = read_json(file, unambiguous=True) if file.is_file() else {}
        if not isinstance(settings, dict):
            raise InputError(f"{file}: must be an object")
        attempts = settings.setdefault("max_attempts", _ATTEMPTS)
        if type(attempts) is not int or not 1 <= attempts <= 100:
            raise InputError(f"{file}: max_attempts must be a whole number from 1 to 100")
        return settings

    def _problems(self, name: str) -> Iterator[str]:
        document = self.documents[name]
        if isinstance(document, InputError):
            yield str(document)
        else:
            yield from (f"{self.state / name}: {problem}" for problem in plan_problems(document))


def read_request(path: Path) -> Json:
    """Read a request, and refuse it if it is not valid."""
    request: Json = _read(path)
    problems = request_problems(request)
    if problems:
        raise StoppedError("refused", "The request is not valid.", [f"{path}: {problem}" for problem in problems])
    return request


def _read_plan(path: Path) -> Any:
    if not _NAME.fullmatch(path.stem):
        raise InputError(f"{path}: a plan's name may have only letters, digits, dots, hyphens and underscores")
    return _read(path)


def _read(path: Path) -> Any:
    if not path.is_file():
        raise InputError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}")
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {_MAX_BYTES:,} bytes")
    return read_json(path, unambiguous=True)
