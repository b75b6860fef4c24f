"""A plan, once it is known to be valid."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from context_report._util.text import short
from context_report.statement.digests import json_digest

Json = dict[str, Any]

DEFAULT_PLAN = "plan.json"
"""The name of the main plan. Any other is `plans/NAME.json`."""

_STEP_LISTS = ("depends_on", "requires_outputs", "outputs", "covers", "verify")
# Words are joined by NUL. Python's -I and -E are left out: under them our plugin would not be found.
_PYTEST = re.compile(r"(py\.?test|(python|pypy)[\d.]*(\0-[bBOPqsu]+|\0-[WX]\0?[^\0]+)*\0-m\0?pytest)(?=\0|\Z)")


def contract_of(document: Mapping[str, Any]) -> Json:
    """What a seal fixes. It takes any object, so that a plan which was broken after its seal can be compared."""
    steps = document.get("steps")
    return {
        "task": document.get("task"),
        **{key: document.get(key, []) for key in ("requirements", "required_tools", "protected")},
        "steps": [_step_contract(step) for step in steps] if isinstance(steps, list) else steps,
    }


def _step_contract(step: Any) -> Any:
    if not isinstance(step, dict):
        return step
    return {"id": step.get("id"), "title": step.get("title"), **{key: step.get(key, []) for key in _STEP_LISTS}}


@dataclass(frozen=True)
class Plan:
    name: str
    contract: Json

    @cached_property
    def digest(self) -> str:
        return json_digest(self.contract)

    @cached_property
    def steps(self) -> dict[int, Json]:
        """By id, in the order in which they run. Those in a cycle are left out."""
        waiting, ordered = list(self.contract["steps"]), dict[int, Json]()
        while step := next((each for each in waiting if all(id in ordered for id in each["depends_on"])), None):
            ordered[int(step["id"])] = step
            waiting.remove(step)
        return ordered

    @property
    def requirements(self) -> list[Json]:
        return [
            requirement(each if isinstance(each, dict) else {"id": f"REQ-{number:03}", "description": each})
            for number, each in enumerate(self.contract["requirements"], 1)
        ]

    def ancestors(self, ids: Sequence[int]) -> set[int]:
        found: set[int] = set()
        for id, step in reversed(self.steps.items()):
            if id in ids or id in found:
                found.update(step["depends_on"])
        return found

    def checks(self) -> Iterator[Json]:
        return (check for step in self.contract["steps"] for check in checks_of(step))


def requirement(given: Mapping[str, Any]) -> Json:
    return {"id": given["id"], "description": given["description"], "priority": given.get("priority", "must").lower()}


def checks_of(step: Mapping[str, Any]) -> list[Json]:
    return [*step["verify"], *(check for output in step["outputs"] for check in output["verify"])]


def words_of(check: Mapping[str, Any]) -> list[str]:
    """A check's command, or a pytest check's arguments. Raises `ValueError` if a quote is left open."""
    given = check.get("args", []) if check["type"] == "pytest" else check.get("argv") or check.get("cmd", [])
    return shlex.split(given) if isinstance(given, str) else list(given)


def pytest_arguments(check: Mapping[str, Any]) -> list[str] | None:
    """What a check gives to pytest, if it starts pytest itself."""
    if check["type"] not in ("run", "exec"):
        return words_of(check) if check["type"] == "pytest" else None
    program, *rest = words_of(check)
    start = _PYTEST.match(line := "\0".join([os.path.basename(program), *rest]))
    return line[start.end() :].split("\0")[1:] if start else None


def runs_pytest(check: Mapping[str, Any]) -> bool:
    return pytest_arguments(check) is not None


def describe(check: Mapping[str, Any]) -> str:
    if check["type"] == "file_exists":
        return f"{short(check['path'])} exists"
    if check["type"] == "regex":
        return f"{short(check['path'])} matches {short(check['pattern'])}"
    return short(shlex.join(["pytest"] * (check["type"] == "pytest") + words_of(check)), 100)
