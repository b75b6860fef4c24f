"""Defines `Plan`, a valid plan in the form that is sealed, and reads the parts of its checks."""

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
    """Return the part of a plan that a seal fixes, with its defaults filled in.

    It takes any object, so that a plan which was broken after its seal can still be compared.
    """
    steps = document.get("steps")
    return {
        "task": document.get("task"),
        **{key: document.get(key, []) for key in ("requirements", "required_tools", "protected")},
        **({"held_out": document["held_out"]} if "held_out" in document else {}),
        "steps": [_step_contract(step) for step in steps] if isinstance(steps, list) else steps,
    }


def _step_contract(step: Any) -> Any:
    if not isinstance(step, dict):
        return step
    return {"id": step.get("id"), "title": step.get("title"), **{key: step.get(key, []) for key in _STEP_LISTS}}


@dataclass(frozen=True)
class Plan:
    """A valid plan. `name` is its path in the state folder, and `contract` comes from `contract_of`."""

    name: str
    contract: Json

    @cached_property
    def digest(self) -> str:
        """Return the SHA-256 of the contract."""
        return json_digest(self.contract)

    @cached_property
    def steps(self) -> dict[int, Json]:
        """Return the steps by id, in the order in which they run. Those in a cycle are left out."""
        waiting = list(self.contract["steps"])
        ordered: dict[int, Json] = {}
        while True:
            ready = (step for step in waiting if all(id in ordered for id in step["depends_on"]))
            step = next(ready, None)
            if step is None:
                return ordered
            ordered[int(step["id"])] = step
            waiting.remove(step)

    @property
    def requirements(self) -> list[Json]:
        """Return the requirements. One that is a bare string gets an id from its position."""
        return [
            requirement(each if isinstance(each, dict) else {"id": f"REQ-{number:03}", "description": each})
            for number, each in enumerate(self.contract["requirements"], 1)
        ]

    def ancestors(self, ids: Sequence[int]) -> set[int]:
        """Return the ids of the steps that these depend on, directly or not."""
        found: set[int] = set()
        for id, step in reversed(self.steps.items()):
            if id in ids or id in found:
                found.update(step["depends_on"])
        return found

    def checks(self) -> Iterator[Json]:
        """Yield every check of every step."""
        return (check for step in self.contract["steps"] for check in checks_of(step))


def requirement(given: Mapping[str, Any]) -> Json:
    """Normalise a requirement to its id, description and lower-case priority."""
    return {"id": given["id"], "description": given["description"], "priority": given.get("priority", "must").lower()}


def checks_of(step: Mapping[str, Any]) -> list[Json]:
    """Return a step's own checks, and then those of its outputs."""
    return [*step["verify"], *(check for output in step["outputs"] for check in output["verify"])]


def command_words(check: Mapping[str, Any]) -> list[str]:
    """Return a check's command, or a pytest check's arguments. Raise `ValueError` if a quote is left open."""
    if check["type"] == "pytest":
        return _split(check.get("args", []))
    return _split(check.get("argv") or check.get("cmd", []))


def _split(command: str | Sequence[str]) -> list[str]:
    return shlex.split(command) if isinstance(command, str) else list(command)


def pytest_arguments(check: Mapping[str, Any]) -> list[str] | None:
    """Return the arguments that a check gives to pytest, or None if it does not start pytest itself."""
    if check["type"] == "pytest":
        return command_words(check)
    if check["type"] not in ("run", "exec"):
        return None
    program, *rest = command_words(check)
    line = "\0".join([os.path.basename(program), *rest])
    start = _PYTEST.match(line)
    if not start:
        return None
    return line[start.end() :].split("\0")[1:]


def runs_pytest(check: Mapping[str, Any]) -> bool:
    """Tell whether a check starts pytest itself."""
    return pytest_arguments(check) is not None


def describe(check: Mapping[str, Any]) -> str:
    """Return the short text that names a check in results."""
    if check["type"] == "file_exists":
        return f"{short(check['path'])} exists"
    if check["type"] == "regex":
        return f"{short(check['path'])} matches {short(check['pattern'])}"
    words = command_words(check)
    if check["type"] == "pytest":
        words.insert(0, "pytest")
    return short(shlex.join(words), 100)
