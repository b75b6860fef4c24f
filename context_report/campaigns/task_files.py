"""Reads tasks from a JSON Lines file in the shape of SWE-bench's data, into the form that a spec gives them."""

import json
import os
import re
from pathlib import Path
from typing import Any

from context_report._util.errors import GapsError, InputError
from context_report._util.files import parse_json, read_text, refuse_repeated_keys
from context_report._util.text import counted
from context_report._util.validation import find_problems

SCHEMA = Path(__file__).with_name("campaign-task.schema.json")

_TEST_LISTS = ("FAIL_TO_PASS", "PASS_TO_PASS")
_MOST_SHOWN = 10
_GITHUB_NAME = re.compile(r"\w[\w-]*/[\w.-]+", re.ASCII)


def read_tasks(file: Path, spec_folder: Path) -> list[dict[str, Any]]:
    """Read a file of tasks. Raise `InputError` with the first lines that are wrong."""
    tasks, problems = [], []
    for number, text in enumerate(read_text(file).split("\n"), 1):
        if not text.strip():
            continue
        try:
            tasks.append(task_of(_parse(text), file.parent, spec_folder))
        except InputError as error:
            problems.append(f"line {number}: {error}")
    if problems:
        raise GapsError(f"{file}: {counted(len(problems), 'line')} cannot be read as tasks:", problems[:_MOST_SHOWN])
    if not tasks:
        raise InputError(f"{file}: holds no task")
    return tasks


def task_of(line: dict[str, Any], file_folder: Path, spec_folder: Path) -> dict[str, Any]:
    """Convert one valid line to a task. The keys that we have no use for, such as `hints_text`, are dropped."""
    task = {
        "id": line.get("instance_id") or f"{Path(line['repo']).name}-{line['base_commit'][:10]}",
        "intent": line["problem_statement"],
        "target": {"repository": _repository(line["repo"], file_folder, spec_folder), "commit": line["base_commit"]},
        "oracle": {
            "testPatch": line["test_patch"],
            "failToPass": line["FAIL_TO_PASS"],
            "passToPass": line.get("PASS_TO_PASS", []),
        },
    }
    if (line.get("patch") or "").strip():
        task["solution"] = {"patch": line["patch"]}
    return task | {key: line[key] for key in ("setup", "files", "plan") if line.get(key) is not None}


def _parse(text: str) -> dict[str, Any]:
    try:
        line = parse_json(text, refuse_repeated_keys)
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON ({error.msg}); each task must be one object on one line") from None
    if not isinstance(line, dict):
        raise InputError("each line must be one JSON object")
    for key in _TEST_LISTS:
        if isinstance(line.get(key), str):  # SWE-bench stores each list as the text of its JSON.
            try:
                line[key] = parse_json(line[key])
            except json.JSONDecodeError:
                raise InputError(f"{key}: must be a list of tests, or the JSON text of one") from None
    problems = find_problems(SCHEMA, line)
    if problems:
        raise InputError("; ".join(map(str, problems[:3])))
    return line


def _repository(given: str, file_folder: Path, spec_folder: Path) -> str:
    """Return a line's `repo` as a spec names it. An `owner/name` that is no path here is on GitHub."""
    if _GITHUB_NAME.fullmatch(given) and not os.path.exists(file_folder / given):
        return f"https://github.com/{given}"
    if ":" in given or os.path.isabs(given):
        return given
    return Path(os.path.relpath(file_folder.resolve() / given, spec_folder.resolve())).as_posix()
