"""Reads skill-creator's `benchmark.json`, and the `grading.json` files of its workspace.

A model writes most of these files, so their keys vary. A run is any object that has a pass rate, a task and an arm.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import read_json
from context_report._util.nested import dig
from context_report.analysis.columns import as_number
from context_report.analysis.trials.arms import ArmNames, less_arm
from context_report.analysis.trials.model import Trial
from context_report.analysis.trials.sources import SourceFile, amount_in, name_in, score_in

FORMAT = "skill-creator"

_TASK_KEYS = ("eval_id", "eval_name", "eval", "id", "name")
_ARM_KEYS = ("configuration", "config", "variant")
_MODEL_KEYS = ("executor_model", "model")
_CHECK_KEYS = ("expectations", "assertion_results", "assertions")
_RUN_FOLDER = re.compile(r"run[-_]?(\d+)")
_MOST_DEPTH = 6


def read_skill_creator(
    benchmarks: Mapping[SourceFile, Any], gradings: Sequence[SourceFile], arms: ArmNames, subject: str | None
) -> list[Trial]:
    """Return the runs of each benchmark, and of each grading that no benchmark above it sums up."""
    by_file = {file: list(_benchmark_trials(document, arms)) for file, document in benchmarks.items()}
    summed_up = {file.path.parent for file, trials in by_file.items() if trials}
    headers = {file.path.parent: document for file, document in benchmarks.items()}
    for file in gradings:
        if summed_up.isdisjoint(file.path.parents):
            by_file[file] = list(_grading_trials(file, arms))
    several = len({_iteration(file) for file, trials in by_file.items() if trials}) > 1
    found = []
    for file, trials in by_file.items():
        header = next((headers[folder] for folder in file.path.parents if folder in headers), None)
        skill = name_in(dig(header, "metadata", "skill_name"), dig(header, "skill_name"), subject, _workspace(file))
        if several and _iteration(file):  # Each iteration tries another version of the skill.
            skill = f"{skill or file.root.name} ({_iteration(file)})"
        model = name_in(*(dig(part, key) for part in (dig(header, "metadata"), header) for key in _MODEL_KEYS))
        found += [file.claim(replace(each, subject=skill, model=each.model or model), FORMAT) for each in trials]
    return found


def _iteration(file: SourceFile) -> str | None:
    return next((name for name in file.folders if name.startswith("iteration")), None)


def _workspace(file: SourceFile) -> str | None:
    return next((name.removesuffix("-workspace") for name in file.folders if name.endswith("-workspace")), None)


def _benchmark_trials(document: Any, arms: ArmNames) -> Iterator[Trial]:
    """Only one key's runs are taken, since the others may say the same again."""
    sections = document if isinstance(document, dict) else {"runs": document}
    for key in sorted(sections, key=lambda key: key != "runs"):
        section = sections[key]
        if arms.arm_of(key):  # Each arm has a key of its own.
            section = {name: each for name, each in sections.items() if arms.arm_of(name)}
        runs = list(_runs(section, None, None, arms, 0))
        if any(_score(run) is not None for _, _, run in runs):
            for task, name, run in runs:
                if arm := arms.arm_of(name):
                    yield _trial(task, arm, name_in(run.get("run_number")), run, run.get("timing"))
                else:
                    arms.unplaced[name] += 1
            return


def _runs(
    value: Any, task: str | None, arm: str | None, arms: ArmNames, depth: int
) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield each run's task, its arm's name and itself. Either may be named in the run, or in what holds it."""
    if depth > _MOST_DEPTH:
        return
    if isinstance(value, list):
        for each in value:
            yield from _runs(each, task, arm, arms, depth + 1)
    if not isinstance(value, dict):
        return
    own_name = name_in(value.get("name"))
    names_arm = bool(own_name and arms.arm_of(own_name))
    arm = name_in(*map(value.get, _ARM_KEYS), own_name if names_arm else None, arm)
    task = name_in(task, *(value.get(key) for key in _TASK_KEYS if not (key == "name" and names_arm)))
    if task and arm and not isinstance(value.get("runs"), list):
        yield task, arm, value
        return
    holds_arms = {key for key, each in value.items() if isinstance(each, dict) and any(map(arms.arm_of, each))}
    for key, each in value.items():
        keyed_by_task = key in holds_arms and len(holds_arms) == len(value) and depth == 0
        yield from _runs(each, key if keyed_by_task else task, key if arms.arm_of(key) else arm, arms, depth + 1)


def _grading_trials(file: SourceFile, arms: ArmNames) -> Iterator[Trial]:
    """The folders are TASK/ARM, ARM/TASK or TASK-ARM, and may have a `run-N` or an `outputs` below them."""
    number = next(filter(None, map(_RUN_FOLDER.fullmatch, file.folders[:2])), None)
    names = [name for name in file.folders if name != "outputs" and not _RUN_FOLDER.fullmatch(name)]
    inner, outer = [*names, "", ""][:2]
    grading, timing = _lenient_json(file, "grading.json"), _lenient_json(file, "timing.json")
    if arm := arms.arm_of(inner):
        task = less_arm(inner) if _is_task_and_arm(inner, outer) else outer
    elif arm := arms.first_arm([outer, name_in(*(dig(grading, key) for key in _ARM_KEYS)) or ""]):
        task = inner
    else:
        arms.unplaced[inner] += 1
        return
    fields = grading if isinstance(grading, dict) else {"expectations": grading}
    yield _trial(task, arm, number and number[1], fields, timing or fields.get("timing"))


def _is_task_and_arm(inner: str, outer: str) -> bool:
    return bool(less_arm(inner)) and (inner.startswith("eval") or outer.startswith("iteration"))


def _lenient_json(file: SourceFile, name: str) -> Any:
    """A grading that is not JSON makes an errored trial, and a timing that is not makes the time unknown."""
    try:
        return read_json(file.path.with_name(name))
    except InputError:
        return None


def _trial(task: str, arm: str, number: str | None, run: dict[str, Any], timing: Any) -> Trial:
    parts = (run.get("result"), run, timing)

    def amount(*keys: str) -> float | None:
        return amount_in(*(dig(part, key) for part in parts for key in keys))

    score, milliseconds = _score(run), amount("duration_ms")
    return Trial(
        task=task,
        arm=arm,
        trial=number,
        model=name_in(*map(run.get, _MODEL_KEYS)),
        score=score,
        error="it has no grade that can be read" if score is None else None,
        cost_usd=amount("cost_usd", "total_cost_usd"),
        tokens=amount("tokens", "total_tokens"),
        seconds=amount("time_seconds", "total_duration_seconds", "duration_seconds")
        or (milliseconds and milliseconds / 1000),
    )


def _score(run: dict[str, Any]) -> float | None:
    """skill-creator writes a pass rate of 0, out of 0 checks, where it found no summary. That is no score."""
    for part in (run.get("result"), run.get("summary"), dig(run, "grading", "summary"), run):
        rate = score_in(dig(part, "pass_rate"))
        passed, total = as_number(dig(part, "passed")), as_number(dig(part, "total"))
        if rate is not None and (rate or total != 0):
            return rate
        if total and passed is not None:
            return score_in(passed / total)
    for key in _CHECK_KEYS:
        checks = run.get(key)
        grades = [dig(check, "passed") for check in checks] if isinstance(checks, list) else []
        if grades and all(isinstance(grade, bool) for grade in grades):
            return grades.count(True) / len(grades)
    return None
