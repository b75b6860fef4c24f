"""Reads skill-creator's `evals/evals.json` as tasks, each of which tries the whole skill."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import read_text
from context_report._util.text import short
from context_report._util.validation import check_against
from context_report.efficacy.schemas import SKILL_EVALS
from context_report.efficacy.tasks import WHOLE, Task
from context_report.statement.digests import is_within

log = logging.getLogger("context_report")

_MOST_INPUT_BYTES = 200_000


class _UnusableError(Exception):
    """An eval cannot be put to a model, or its answer cannot be graded."""


def skill_evals(document: Mapping[str, Any], file: Path, subjects: Mapping[str, Path]) -> list[Task]:
    """Return a task for each eval that can be run, and warn of the others. `subjects` are the manifest's, by id."""
    check_against(SKILL_EVALS, document, file)
    skill = file.parent.parent if file.parent.name == "evals" else file.parent
    name = document.get("skill_name")
    meant = tuple(id for id, path in subjects.items() if name in (id, path.name) or path in (skill, skill / "SKILL.md"))
    tasks = []
    for number, fields in enumerate(document["evals"], 1):
        id = str(fields.get("id", number))
        try:
            prompt, criterion = _prompt(fields, skill), _criterion(fields)
        except _UnusableError as error:
            log.warning("%s: eval %s is left out, because %s.", file, short(id), error)
        else:
            tasks.append(Task(f"eval-{id}", prompt, meant, (WHOLE,), {"*": criterion}))
    if not tasks:
        raise InputError(f"{file}: holds no eval that can be run")
    return tasks


def _criterion(fields: Mapping[str, Any]) -> str:
    """An answer passes if it meets every expectation. skill-creator also calls them assertions."""
    listed = [*(fields.get("expectations") or ()), *(fields.get("assertions") or ())]
    texts = [each if isinstance(each, str) else each.get("text") or each.get("description") for each in listed]
    if not all(texts):
        raise _UnusableError("one of its expectations has no text")
    if texts:
        return "All of these hold:" + "".join(f"\n- {text}" for text in texts)
    if not fields.get("expected_output"):
        raise _UnusableError("it has neither expectations nor an expected_output")
    return f"The answer fits this description: {fields['expected_output']}"


def _prompt(fields: Mapping[str, Any], skill: Path) -> str:
    """Return the prompt, followed by the text of each input file."""
    inputs = [f"The file {name} holds:\n{_input_text(name, skill)}" for name in fields.get("files") or ()]
    return "\n\n".join([fields["prompt"], *inputs])


def _input_text(name: str, skill: Path) -> str:
    path, shown = skill / name, f"its input {short(name)}"
    try:
        if not is_within(path, skill) or not path.is_file():
            raise _UnusableError(f"{shown} is no file in the skill's folder")
        if path.stat().st_size > _MOST_INPUT_BYTES:
            raise _UnusableError(f"{shown} has over {_MOST_INPUT_BYTES:,} bytes")
        text = read_text(path)
    except (OSError, ValueError):
        raise _UnusableError(f"{shown} cannot be read as text") from None
    if "\0" in text or text.startswith("%PDF-"):
        raise _UnusableError(f"{shown} cannot be read as text")
    return text
