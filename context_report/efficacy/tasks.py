"""Tasks: from a manifest, a file, or a folder of eval cases."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import read_text
from context_report._util.text import short
from context_report.artifacts.frontmatter import Frontmatter, parse_frontmatter
from context_report.efficacy.code_graders import Pattern
from context_report.profiles.profile import TextRules

log = logging.getLogger("context_report")

_NOT_RUN = ("tool_used", "tool_order", "file_exists", "baseline")


@dataclass(frozen=True)
class Task:
    """No `rules` means all of them. A criterion under `*` is for each rule that has none of its own."""

    id: str
    prompt: str
    subjects: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    criteria: Mapping[str, str] = field(default_factory=dict)
    regex_graders: tuple[Pattern, ...] = ()

    def criterion(self, rule: str) -> str | None:
        return self.criteria.get(rule) or self.criteria.get("*")

    def patterns(self, rule: str) -> list[Pattern]:
        return [pattern for pattern in self.regex_graders if pattern.rule in (rule, None)]


def listed_tasks(document: Mapping[str, Any], file: Path) -> list[Task]:
    """From a document that fits the schema."""
    shared = [pattern_of(each, f"{file}: graders") for each in document.get("graders", ())]
    tasks = []
    for each in document["tasks"]:
        rules = tuple(dict.fromkeys(each.get("rules", ())))
        own = [pattern_of(grader, f"{file}: task {each['id']}") for grader in each.get("graders", ())]
        patterns = (*own, *(pattern for pattern in shared if not rules or pattern.rule in (*rules, None)))
        subjects = tuple(dict.fromkeys(each.get("subjects") or ()))
        tasks.append(Task(each["id"], each["prompt"], subjects, rules, each.get("criteria", {}), patterns))
    return tasks


def pattern_of(fields: Mapping[str, Any], where: str) -> Pattern:
    pattern = Pattern(**fields)
    try:
        pattern.compiled()
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None
    return pattern


def eval_cases(folder: Path, subjects: Mapping[str, Path]) -> list[Task]:
    """Each `ID/prompt.md`, with the graders beside it. `subjects` are the manifest's, by id."""
    cases = [file.parent for file in sorted(folder.glob("*/prompt.md")) if file.parent.name != "mocks"]
    if not cases:
        raise InputError(f"{folder}: holds no eval case, which is a folder with a prompt.md")
    for file in sorted(folder.glob("*/case.yaml")):
        if file.parent not in cases:
            log.warning("%s is left out: only cases with a prompt.md are read.", file.parent)
    return [_eval_case(case, subjects) for case in cases]


def _eval_case(case: Path, subjects: Mapping[str, Path]) -> Task:
    file = case / "prompt.md"
    matter = _matter(file)
    if not matter.body.strip():
        raise InputError(f"{file}: holds no prompt")
    ids = {os.path.realpath(path): id for id, path in subjects.items()}
    plugins = [os.path.realpath(case / path) for path in _strings(matter, "plugins", file)]
    if unknown := [path for path in plugins if path not in ids]:
        raise InputError(f"{file}: `plugins` names {unknown[0]}, which is no subject of the manifest")
    rules = tuple(tag.removeprefix("rule:") for tag in _strings(matter, "tags", file) if tag.startswith("rule:"))
    criteria: dict[str, str] = {}
    patterns = []
    for grader in sorted(case.glob("graders/*.md")):
        fields = _matter(grader)
        kind, rule = fields.string("type"), fields.string("rule") or None
        if kind == "llm":
            if not (criterion := fields.string("criteria") or fields.body.strip()):
                raise InputError(f"{grader}: an llm grader needs `criteria`")
            criteria[rule or "*"] = "\n".join(filter(None, (criteria.get(rule or "*"), criterion)))
        elif kind == "regex" and fields.string("target") in ("", "last_message"):
            if not isinstance(written := fields.fields.get("pattern", fields.body.strip()), str | int) or written == "":
                raise InputError(f"{grader}: a regex grader needs a `pattern`, in quotes")
            given = {"flags": fields.string("flags"), "match": fields.string("match") or "contains", "rule": rule}
            patterns.append(pattern_of({"pattern": str(written), **given}, str(grader)))
        elif kind in (*_NOT_RUN, "regex"):
            log.warning("%s is not run: only the model's last message is graded.", grader)
        else:
            raise InputError(f"{grader}: `type` is {short(kind)!r}, not llm, regex, {', '.join(_NOT_RUN)}")
    chosen = tuple(dict.fromkeys(ids[path] for path in plugins))
    return Task(case.name, matter.body.strip(), chosen, tuple(dict.fromkeys(rules)), criteria, tuple(patterns))


def _matter(file: Path) -> Frontmatter:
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
