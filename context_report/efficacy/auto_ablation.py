"""An ablation of instruction files with no manifest: the model writes the tasks, and a cache keeps every reply."""

import json
import logging
import os
import re
import threading
from collections import Counter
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
from context_report.efficacy.design import Design, Trial
from context_report.efficacy.dry_run import rule_lines
from context_report.efficacy.imported_prose import imported_prose
from context_report.efficacy.lifts import Observation, lifts
from context_report.efficacy.manifest import Arms
from context_report.efficacy.model_access import AskerFactory, ModelAccess, check_judge
from context_report.efficacy.rules import Rule, Skipped, rules_in, skipped_in, warn_of_skipped
from context_report.efficacy.schemas import CACHE, CACHE_KEY_PREFIX, SCENARIOS, fits
from context_report.efficacy.tasks import Task
from context_report.llm.judge import criterion_question, criterion_verdict
from context_report.llm.protocol import Answer, Model, Prompt, Provider
from context_report.statement.digests import json_digest
from context_report.statement.efficacy_values import ArmTrials, EfficacyValues, RuleLift, TaskLift
from context_report.statement.efficacy_verdict import may_be_about_length, verdict_of

log = logging.getLogger("context_report")

DEFAULT_FILES = ("CLAUDE.md", "AGENTS.md", ".cursorrules", ".windsurfrules")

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
    """The rules to ablate, with the number of tasks for each rule and of trials for each task."""

    rules: Sequence[Rule]
    given: Mapping[str, Sequence[str]]
    """The user's own prompts for some rules."""
    scenarios: int
    trials: int
    skipped: Sequence[Skipped] = ()

    @classmethod
    def of(cls, paths: Sequence[Path], only: Sequence[str], file: Path | None, scenarios: int, trials: int) -> "Study":
        """Read the rules of the given files, or else of the usual ones in this folder, and keep those in `only`."""
        if min(scenarios, trials) < 1:
            raise InputError("--trials and --scenarios-per-rule must be at least 1")
        paths = paths or [Path(name) for name in DEFAULT_FILES if os.path.isfile(name)]
        texts = _with_imports(paths)
        given = _scenarios(file) if file else {}
        rules = rules_in(texts, {*only, *given})
        known = {rule.id for rule in rules}
        _check_rule_ids(given, known, str(file))
        chosen = [rule for rule in rules if not only or rule.id in only]
        skipped = [] if only else skipped_in(texts, rules)
        if not chosen:
            warn_of_skipped(some(list(texts)), skipped, most=len(skipped))
            where = some(list(texts)) or f"this folder, which has none of {', '.join(DEFAULT_FILES)}"
            what = "rule with such an id" if only else "rule"
            raise NothingToMeasureError(f"no {what} was found in {where}")
        _check_rule_ids(only, known, "--only")
        return cls(chosen, given, scenarios, trials, skipped)

    def design(self, prompts: Mapping[str, Sequence[str]]) -> Design:
        """Build the design that tries each rule on its own prompts."""
        tasks = [Task(f"{id}-{n}", prompt, rules=(id,)) for id in prompts for n, prompt in enumerate(prompts[id])]
        return Design("rules", Arms(self.trials), self.rules, tasks, skipped=self.skipped)

    def plan(self) -> list[str]:
        """Return the lines of a dry run: the rules, and the most calls that they need."""
        design = self.design({r.id: self.given.get(r.id) or list(map(str, range(self.scenarios))) for r in self.rules})
        judged = sum(not has_check(trial.rule.text, ()) for trial in design.trials)
        calls = sum(rule.id not in self.given for rule in self.rules) + len(design.trials) + judged
        texts = [f"{rule.id}: {rule.text}" for rule in self.rules]
        return [*texts, "", *rule_lines(design, has_judge=True), "", f"Up to {calls:,} calls, less those in the cache."]


def _with_imports(paths: Sequence[Path]) -> dict[str, str]:
    """Return the text of each file, and then of all that they import. No file is taken twice."""
    files = {os.path.realpath(path): path for path in paths}
    texts = {str(path): read_text(path) for path in files.values()}
    seen = set(files)
    for real, path in files.items():
        file = Path(real) if path.is_symlink() else path
        for name, text in imported_prose(file, {file.name: texts[str(path)]}, Path.cwd()).items():
            if os.path.realpath(file.parent / name) not in seen:
                seen.add(os.path.realpath(file.parent / name))
                texts[str(file.parent / name)] = text
    return texts


def _check_rule_ids(ids: Iterable[str], known: set[str], where: str) -> None:
    for id in ids:
        if id not in known:
            raise InputError(f"{where}: no rule has the id {short(id)}; --dry-run lists the ids")


def _scenarios(file: Path) -> dict[str, list[str]]:
    given = read_json(file)
    if not fits(given, SCENARIOS):
        raise InputError(f'{file}: must map ids of rules to lists of prompts, as in {{"ID": ["PROMPT"]}}')
    return {id: list(dict.fromkeys(prompts)) for id, prompts in given.items()}


class _Cache:
    """Replies by model, prompt and trial. Those of 0.1.0 stay in the file, unused."""

    def __init__(self, file: Path) -> None:
        self._file, self._entries = file, read_json(file) if file.exists() else {}
        self._writing = threading.Lock()
        if not fits(self._entries, CACHE):
            raise InputError(f"{file}: is not a cache; pass another --cache")

    def replies(
        self, model: Model, open_provider: Callable[[], Provider], asked: Iterable[tuple[Prompt, str]]
    ) -> list[Answer]:
        """Each prompt comes with the name of its trial, so that a repeat is a new call and not the same reply."""
        keys = [(CACHE_KEY_PREFIX + json_digest([model.label, prompt.text, name]), prompt) for prompt, name in asked]
        failed: dict[str, Answer] = {}
        calls = [Call(p, partial(self._keep, key, failed)) for key, p in dict(keys).items() if key not in self._entries]
        reason = call_all(open_provider(), calls, Budget()) if calls else ""
        if reason:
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
    """Run the study, and return a record for each rule, as `efficacy --json` prints it."""
    check_judge(judge)
    warn_of_skipped("the instructions", study.skipped)
    kept, access = _Cache(cache), ModelAccess(factory, Path.cwd())
    ask = partial(kept.replies, model, partial(access.subject, model))
    lacking = [rule for rule in study.rules if rule.id not in study.given]
    written = ask((Prompt(_request_for_tasks(rule, study.scenarios)), "tasks") for rule in lacking)
    prompts = {rule.id: _tasks_in(reply.text)[: study.scenarios] for rule, reply in zip(lacking, written, strict=True)}
    design = study.design({rule.id: study.given.get(rule.id) or prompts[rule.id] for rule in study.rules})
    answers = ask((Prompt(design.prompt(trial), design.seed(trial.name)), trial.name) for trial in design.trials)
    observations = _grade(design.trials, answers, partial(kept.replies, judge, partial(access.judge, judge)))
    found = lifts(observations, [rule.id for rule in study.rules])
    pooled = {each.rule_id: each for each in found.per_rule}
    per_rule = found.across_tasks.per_rule if found.across_tasks else None
    across = {each.rule_id: each for each in per_rule or ()}
    records = []
    for rule in study.rules:
        own = [(trial, answer) for trial, answer in zip(design.trials, answers, strict=True) if trial.rule == rule]
        graded = Counter(each.arm for each in observations if each.rule == rule.id)
        record = _record(rule, design, pooled.get(rule.id), across.get(rule.id, TaskLift()))
        records.append(record | {"caveats": _caveats(own, graded)})
    return records


def _caveats(answers: Sequence[tuple[Trial, Answer]], graded: Mapping[str, int]) -> list[str]:
    """Say what may distort one rule's lift. `graded` counts the trials of each arm that got a grade."""
    arms = {}
    for arm in ("with", "without"):
        endings = Counter(answer.ending for trial, answer in answers if trial.arm == arm)
        arms[arm] = ArmTrials(planned=endings.total(), cut_off=endings["truncated"], failed=endings["failed"])
    caveats = []
    if graded["with"] != graded["without"]:
        counts = f"{graded['with']} trials were graded with and {graded['without']} without"
        caveats.append(f"The losses are uneven: {counts}. Only tasks with both arms count.")
    if may_be_about_length(EfficacyValues(trials=arms)):
        caveats.append("Over a tenth of an arm's answers were cut off, so the lift may be about length.")
    return caveats


def _grade(
    trials: Sequence[Trial],
    answers: Sequence[Answer],
    ask_judge: Callable[[Iterable[tuple[Prompt, str]]], list[Answer]],
) -> list[Observation]:
    """Grade each answer by code where that can tell, and else by the judge."""
    passed: dict[int, bool | None] = {}
    questions = {}
    for number, (trial, answer) in enumerate(zip(trials, answers, strict=True)):
        if output := answer.final_text:
            passed[number] = graded_by_code(trial.rule.text, (), output)
            if passed[number] is None:
                questions[number] = criterion_question(trial.rule.text, trial.task.prompt, output)
    replies = ask_judge((Prompt(question), "verdict") for question in questions.values())
    passed.update(zip(questions, map(criterion_verdict, replies), strict=True))
    return [
        Observation(trials[number].rule.id, trials[number].task.prompt, trials[number].arm, grade)
        for number, grade in passed.items()
        if grade is not None
    ]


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


def _advice(lift: RuleLift, scenarios: int) -> str:
    if lift.verdict is None:
        return "No answer could be graded in both arms." if scenarios else "The model wrote no tasks; pass --scenarios."
    doubt = "" if lift.confirmed else " That is not confirmed: try more scenarios and trials."
    return _ADVICE[lift.verdict] + doubt


def _record(rule: Rule, design: Design, pooled: RuleLift | None, across: TaskLift) -> dict[str, Any]:
    pooled = pooled or RuleLift(rule_id=rule.id, confirmed=False, observations_per_arm=0)
    scenarios = sum(rule.id in task.rules for task in design.tasks)
    return {
        "rule_id": rule.id,
        "verdict": pooled.verdict or "ungraded",
        "confirmed": pooled.confirmed,
        "advice": _advice(pooled, scenarios),
        "adherence_with": pooled.adherence_with,
        "adherence_without": pooled.adherence_without,
        "lift": pooled.lift,
        "lift_ci": pooled.lift_ci,
        "scenarios": scenarios,
        "trials": design.arms.n_per_arm,
        "observations_per_arm": pooled.observations_per_arm,
        "verdict_across_tasks": verdict_of(across) if across.tasks else None,
        "tasks": across.tasks,
        "lift_across_tasks": across.lift,
        "lift_ci_across_tasks": across.lift_ci,
        "p_holm": across.p_holm,
    }
