"""Reads tasks from a manifest, a file, or a folder of eval cases."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import read_text, visible_files
from context_report._util.text import short
from context_report.artifacts.frontmatter import Frontmatter, parse_frontmatter
from context_report.efficacy.code_graders import Pattern
from context_report.profiles.profile import TextRules

log = logging.getLogger("context_report")

WHOLE = "whole-artifact"
"""The rule id under which a task tries all of an artifact at once."""

_NOT_RUN = ("tool_used", "tool_order", "file_exists", "baseline")


@dataclass(frozen=True)
class Task:
    """A prompt for the model, and how to grade the answer.

    No `rules` means all of them. A criterion under `*` is for each rule that has none of its own.
    """

    id: str
    prompt: str
    subjects: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    criteria: Mapping[str, str] = field(default_factory=dict)
    regex_graders: tuple[Pattern, ...] = ()

    def criterion(self, rule: str) -> str | None:
        """Return what the judge is to ask about a rule, if this task says so."""
        return self.criteria.get(rule) or self.criteria.get("*")

    def patterns(self, rule: str) -> list[Pattern]:
        """Return the regex graders that apply to a rule."""
        return [pattern for pattern in self.regex_graders if pattern.rule in (rule, None)]


def listed_tasks(document: Mapping[str, Any], file: Path) -> list[Task]:
    """Read the tasks of a document that fits the schema."""
    shared = [_written_pattern(each, f"{file}: graders") for each in document.get("graders", ())]
    tasks = []
    for each in document["tasks"]:
        rules = tuple(dict.fromkeys(each.get("rules", ())))
        own = [_written_pattern(grader, f"{file}: task {each['id']}") for grader in each.get("graders", ())]
        patterns = (*own, *(pattern for pattern in shared if not rules or pattern.rule in (*rules, None)))
        subjects = tuple(dict.fromkeys(each.get("subjects") or ()))
        tasks.append(Task(each["id"], each["prompt"], subjects, rules, each.get("criteria", {}), patterns))
    return tasks


def pattern_of(fields: Mapping[str, Any], where: str) -> Pattern:
    """Build a regex grader, or raise `InputError` if it does not compile."""
    pattern = Pattern(**fields)
    try:
        pattern.compiled()
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None
    return pattern


def _written_pattern(fields: Mapping[str, Any], where: str) -> Pattern:
    """Build a grader from a user's file. A stored run's graders are not held to this, so that it still opens."""
    if "\b" in fields["pattern"]:
        raise InputError(
            f'{where}: `pattern` holds a backspace, which is what "\\b" means between double quotes in JSON and '
            'YAML, so it would never match. For a word boundary write "\\\\b"'
        )
    return pattern_of(fields, where)


def eval_cases(folder: Path, subjects: Mapping[str, Path]) -> list[Task]:
    """Read each `ID/prompt.md`, with the graders beside it. `subjects` are the manifest's, by id."""
    cases = [file.parent for file in visible_files(folder, "*/prompt.md") if file.parent.name != "mocks"]
    if not cases:
        raise InputError(f"{folder}: holds no eval case, which is a folder with a prompt.md")
    for file in sorted(folder.glob("*/case.yaml")):
        if file.parent not in cases:
            log.warning("%s is left out: only cases with a prompt.md are read.", file.parent)
    return [_eval_case(case, subjects) for case in cases]


def _eval_case(case: Path, subjects: Mapping[str, Path]) -> Task:
    file = case / "prompt.md"
    matter = _read_frontmatter(file)
    if not matter.body.strip():
        raise InputError(f"{file}: holds no prompt")
    chosen = _subjects_of_case(matter, file, subjects)
    rules = tuple(tag.removeprefix("rule:") for tag in _strings(matter, "tags", file) if tag.startswith("rule:"))
    criteria, patterns = _graders_of_case(case)
    return Task(case.name, matter.body.strip(), chosen, tuple(dict.fromkeys(rules)), criteria, tuple(patterns))


def _subjects_of_case(matter: Frontmatter, file: Path, subjects: Mapping[str, Path]) -> tuple[str, ...]:
    """Return the ids of the subjects whose paths a case lists under `plugins`."""
    ids = {os.path.realpath(path): id for id, path in subjects.items()}
    plugins = [os.path.realpath(file.parent / path) for path in _strings(matter, "plugins", file)]
    for path in plugins:
        if path not in ids:
            raise InputError(f"{file}: `plugins` names {path}, which is no subject of the manifest")
    return tuple(dict.fromkeys(ids[path] for path in plugins))


def _graders_of_case(case: Path) -> tuple[dict[str, str], list[Pattern]]:
    """Return a case's criteria for the judge, by rule, and its regex graders."""
    criteria: dict[str, str] = {}
    patterns = []
    for grader in visible_files(case, "graders/*.md"):
        matter = _read_frontmatter(grader)
        kind = matter.string("type")
        if kind == "llm":
            criterion = matter.string("criteria") or matter.body.strip()
            if not criterion:
                raise InputError(f"{grader}: an llm grader needs `criteria`")
            rule = matter.string("rule") or "*"
            criteria[rule] = "\n".join(filter(None, (criteria.get(rule), criterion)))
        elif kind == "regex" and matter.string("target") in ("", "last_message"):
            patterns.append(_regex_grader(matter, grader))
        elif kind in (*_NOT_RUN, "regex"):
            log.warning("%s is not run: only the model's last message is graded.", grader)
        else:
            raise InputError(f"{grader}: `type` is {short(kind)!r}, not llm, regex, {', '.join(_NOT_RUN)}")
    return criteria, patterns


def _regex_grader(matter: Frontmatter, file: Path) -> Pattern:
    written = matter.fields.get("pattern", matter.body.strip())
    if not isinstance(written, str | int) or written == "":
        raise InputError(f"{file}: a regex grader needs a `pattern`, in quotes")
    fields = {
        "pattern": str(written),
        "flags": matter.string("flags"),
        "match": matter.string("match") or "contains",
        "rule": matter.string("rule") or None,
    }
    return _written_pattern(fields, str(file))


def _read_frontmatter(file: Path) -> Frontmatter:
    matter = parse_frontmatter(re.sub(r"\r\n?", "\n", read_text(file)), TextRules(""))
    if matter.state not in ("valid", "absent") or matter.problem:
        raise InputError(f"{file}: its front matter cannot be read: {matter.problem or 'it is too long'}")
    return matter


def _strings(matter: Frontmatter, key: str, file: Path) -> Sequence[str]:
    value = matter.fields.get(key) or []
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list) or not all(isinstance(item, str) and "\0" not in item for item in items):
        raise InputError(f"{file}: `{key}` must be a list of strings; write a tag as rule:ID, with no space")
    return items
