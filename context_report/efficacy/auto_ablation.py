"""An ablation of instruction files with no manifest: the model writes the tasks, and a cache keeps every reply."""

import json
import logging
import os
import re
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from context_report._util.errors import ContextReportError, InputError
from context_report._util.files import dump_json, read_json, read_text, write_text
from context_report._util.text import short, some
from context_report.efficacy.calls import Budget, Call, call_all
from context_report.efficacy.code_graders import graded_by_code, has_check
from context_report.efficacy.design import Design
from context_report.efficacy.dry_run import rule_lines
from context_report.efficacy.lifts import Observation, lifts
from context_report.efficacy.manifest import Arms
from context_report.efficacy.model_access import Access, AskerFactory, check_judge
from context_report.efficacy.rules import Rule, rules_in
from context_report.efficacy.tasks import Task
from context_report.llm.judge import criterion_question, criterion_verdict
from context_report.llm.protocol import Answer, Model, Prompt, Provider
from context_report.statement.digests import json_digest

log = logging.getLogger("context_report")

DEFAULT_FILES = ("CLAUDE.md", "AGENTS.md", ".cursorrules", ".windsurfrules")

_OURS = "context-report-cache-1:"
_ADVICE = {
    "keep": "The model follows it, and would not without it.",
    "dead-weight": "The model does this anyway; the rule may go.",
    "ineffective": "The model mostly breaks it even when told; reword it, or enforce it with a hook.",
    "weak": "It makes little difference here.",
}


class NothingToMeasureError(ContextReportError):
    """There is no rule, or no model, to measure with."""


@dataclass(frozen=True)
class Study:
    rules: Sequence[Rule]
    given: Mapping[str, Sequence[str]]
    """The user's own prompts for some rules."""
    scenarios: int
    trials: int

    @classmethod
    def of(cls, paths: Sequence[Path], only: Sequence[str], file: Path | None, scenarios: int, trials: int) -> "Study":
        if min(scenarios, trials) < 1:
            raise InputError("--trials and --scenarios-per-rule must be at least 1")
        paths = paths or [Path(name) for name in DEFAULT_FILES if os.path.isfile(name)]
        texts = {str(path): read_text(path) for path in {os.path.realpath(path): path for path in paths}.values()}
        given = _scenarios(file) if file else {}
        rules = rules_in(texts, {*only, *given})
        if unknown := [id for id in given if all(rule.id != id for rule in rules)]:
            raise InputError(f"{file}: no rule has the id {short(unknown[0])}; --dry-run lists the ids")
        if not (chosen := [rule for rule in rules if not only or rule.id in only]):
            where = some(list(texts)) or f"this folder, which has none of {', '.join(DEFAULT_FILES)}"
            raise NothingToMeasureError(f"no rule {'with such an id ' * bool(only)}was found in {where}")
        if unknown := [id for id in only if all(rule.id != id for rule in chosen)]:
            raise InputError(f"--only: no rule has the id {short(unknown[0])}; --dry-run lists the ids")
        return cls(chosen, given, scenarios, trials)

    def design(self, prompts: Mapping[str, Sequence[str]]) -> Design:
        tasks = [Task(f"{id}-{n}", prompt, rules=(id,)) for id in prompts for n, prompt in enumerate(prompts[id])]
        return Design("rules", Arms(self.trials), self.rules, tasks)

    def plan(self) -> list[str]:
        design = self.design({r.id: self.given.get(r.id) or list(map(str, range(self.scenarios))) for r in self.rules})
        judged = sum(not has_check(trial.rule.text, ()) for trial in design.trials)
        calls = sum(rule.id not in self.given for rule in self.rules) + len(design.trials) + judged
        texts = [f"{rule.id}: {rule.text}" for rule in self.rules]
        return [*texts, "", *rule_lines(design, has_judge=True), "", f"Up to {calls:,} calls, less those in the cache."]


def _scenarios(file: Path) -> dict[str, list[str]]:
    given = read_json(file)
    lists = given.values() if isinstance(given, dict) else [None]
    if not all(
        isinstance(each, list) and each and all(isinstance(text, str) and text for text in each) for each in lists
    ):
        raise InputError(f'{file}: must map ids of rules to lists of prompts, as in {{"ID": ["PROMPT"]}}')
    return {id: list(dict.fromkeys(prompts)) for id, prompts in given.items()}


def _is_entry(key: str, value: Any) -> bool:
    """Ours, or one of 0.1.0, which is a text under a digest."""
    if key.startswith(_OURS):
        return isinstance(value, list) and len(value) == 2 and all(isinstance(each, str) for each in value)
    return bool(re.fullmatch(r"[0-9a-f]{16,}", key))


class _Cache:
    """Replies by model, prompt and trial. Those of 0.1.0 stay in the file, unused."""

    def __init__(self, file: Path) -> None:
        self._file, self._entries = file, read_json(file) if file.exists() else {}
        self._writing = threading.Lock()
        if not isinstance(self._entries, dict) or not all(_is_entry(*each) for each in self._entries.items()):
            raise InputError(f"{file}: is not a cache; pass another --cache")

    def replies(self, model: Model, reach: Callable[[], Provider], asked: Iterable[tuple[Prompt, str]]) -> list[Answer]:
        """Each prompt comes with the name of its trial, so that a repeat is a new call and not the same reply."""
        keys = [(_OURS + json_digest([model.label, prompt.text, name]), prompt) for prompt, name in asked]
        failed: dict[str, Answer] = {}
        calls = [Call(p, partial(self._keep, key, failed)) for key, p in dict(keys).items() if key not in self._entries]
        if calls and (reason := call_all(reach(), calls, Budget())):
            raise NothingToMeasureError(f"{model.label} was given up on: {reason}")
        if failed:
            log.warning(
                "%d calls failed and are left out; a rerun tries them: %s",
                len(failed),
                next(iter(failed.values())).error,
            )
        return [failed.get(key) or Answer(*self._entries[key]) for key, _ in keys]

    def _keep(self, key: str, failed: dict[str, Answer], answer: Answer) -> None:
        if answer.ending == "failed":
            failed[key] = answer
        else:
            with self._writing:
                self._entries[key] = [answer.text, answer.ending]
                write_text(self._file, dump_json(self._entries))


def measure(
    study: Study, model: Model, judge: Model, cache: Path, factory: AskerFactory | None = None
) -> list[dict[str, Any]]:
    """A record for each rule, as `efficacy --json` prints it."""
    check_judge(judge)
    kept, access = _Cache(cache), Access(factory, Path.cwd())
    ask = partial(kept.replies, model, partial(access.subject, model))
    lacking = [rule for rule in study.rules if rule.id not in study.given]
    written = ask((Prompt(_request_for_tasks(rule, study.scenarios)), "tasks") for rule in lacking)
    prompts = {rule.id: _tasks_in(reply.text)[: study.scenarios] for rule, reply in zip(lacking, written, strict=True)}
    design = study.design({rule.id: study.given.get(rule.id) or prompts[rule.id] for rule in study.rules})
    answers = ask((Prompt(design.prompt(trial), design.seed(trial.name)), trial.name) for trial in design.trials)
    usable = [(t, a.text) for t, a in zip(design.trials, answers, strict=True) if a.ending in ("complete", "truncated")]
    passed = [graded_by_code(trial.rule.text, (), text) for trial, text in usable]
    questions = {
        n: criterion_question(t.rule.text, t.task.prompt, text)
        for n, (t, text) in enumerate(usable)
        if passed[n] is None
    }
    verdicts = kept.replies(
        judge, partial(access.judge, judge), ((Prompt(each), "verdict") for each in questions.values())
    )
    for number, reply in zip(questions, verdicts, strict=True):
        passed[number] = criterion_verdict(reply)
    seen = [
        Observation(t.rule.id, t.task.prompt, t.arm, hit)
        for (t, _), hit in zip(usable, passed, strict=True)
        if hit is not None
    ]
    found = lifts(seen, [rule.id for rule in study.rules])
    pooled = {each["ruleId"]: each for each in found.per_rule}
    across = {each["ruleId"]: each for each in (found.across_tasks or {}).get("perRule", ())}
    return [_record(rule, design, pooled.get(rule.id, {}), across.get(rule.id, {})) for rule in study.rules]


def _request_for_tasks(rule: Rule, count: int) -> str:
    return (
        f"Write {count} different short requests that a user might make of a coding assistant, in whose answers this "
        f"rule could be kept or broken: {rule.text}\n\nA request must not mention the rule or hint at it, and must "
        "need no files. Reply with a JSON array of strings, and nothing else."
    )


def _tasks_in(reply: str) -> list[str]:
    try:
        items = json.loads(reply[reply.find("[") : reply.rfind("]") + 1])
    except (ValueError, RecursionError):
        items = re.findall(r"^\s*(?:[-*]|\d+[.)])\s+(.+)", reply, re.MULTILINE)
    return list(dict.fromkeys(item.strip() for item in items if isinstance(item, str) and item.strip()))


def _record(rule: Rule, design: Design, pooled: Mapping[str, Any], across: Mapping[str, Any]) -> dict[str, Any]:
    scenarios = sum(rule.id in task.rules for task in design.tasks)
    unread = "No answer could be graded in both arms." if scenarios else "The model wrote no tasks; pass --scenarios."
    doubt = "" if pooled.get("confirmed") else " That is not confirmed: try more scenarios and trials."
    return {
        "rule_id": rule.id,
        "verdict": pooled.get("verdict", "ungraded"),
        "confirmed": pooled.get("confirmed", False),
        "advice": _ADVICE[pooled["verdict"]] + doubt if pooled else unread,
        "adherence_with": pooled.get("adherenceWith"),
        "adherence_without": pooled.get("adherenceWithout"),
        "lift": pooled.get("lift"),
        "lift_ci": pooled.get("liftCI"),
        "scenarios": scenarios,
        "trials": design.arms.n_per_arm,
        "observations_per_arm": pooled.get("observationsPerArm", 0),
        "lift_ci_across_tasks": across.get("liftCI"),
        "p_holm": across.get("pHolm"),
    }
