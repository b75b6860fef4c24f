"""Reads Inspect's logs, with its own library. A sample is a task, and each epoch is a trial."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from context_report._util.errors import InputError
from context_report._util.nested import dig
from context_report._util.text import short
from context_report.analysis.trials.arms import ArmNames, less_arm
from context_report.analysis.trials.model import Trial
from context_report.analysis.trials.sources import SourceFile, amount_in, score_in

FORMAT = "inspect"

_GRADES = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


def is_inspect_log(document: Any) -> bool:
    """Say whether a JSON document is a log."""
    return dig(document, "eval", "task") is not None and "status" in document


def read_inspect(files: Sequence[SourceFile], arms: ArmNames, subject: str | None) -> list[Trial]:
    """Return the trials of some logs. If an arm has several of Inspect's tasks, a sample is named with its own."""
    found: list[tuple[str, Trial]] = []
    names: dict[str, set[str]] = {}
    for file in files:
        spec, samples = _read(file)
        arm = arms.first_arm(_labels(spec)) or arms.folder_arm(file.path.parents)
        if arm is None:
            arms.unplaced[spec.task] += len(samples)
            continue
        name = less_arm(spec.task)
        names.setdefault(arm, set()).add(name)
        found += [(name, file.claim(_trial(file, spec, sample, arm), FORMAT)) for sample in samples]
    every_name = {name for name, _ in found}
    if not subject and len(every_name) == 1:
        subject = every_name.pop() or None
    several = any(len(own) > 1 for own in names.values())
    return [
        replace(each, subject=subject, task=f"{name}/{each.task}" if several else each.task) for name, each in found
    ]


def _read(file: SourceFile) -> tuple[Any, list[Any]]:
    from inspect_ai.log import read_eval_log, read_eval_log_sample_summaries

    try:
        return read_eval_log(str(file.path), header_only=True).eval, read_eval_log_sample_summaries(str(file.path))
    except Exception as error:  # The library lets through whatever its zip, JSON and model readers raise.
        raise InputError(f"{file.path}: Inspect cannot read this log: {short(error, 160)}") from None


def _labels(spec: Any) -> Iterator[str]:
    """Yield all that may name the arm. An argument such as `with_skill=False` is said as `without skill`."""
    yield spec.task
    yield from spec.tags or ()
    for key, value in (*spec.task_args.items(), *(spec.metadata or {}).items()):
        yield f"{key}={value}" if not isinstance(value, str) else value
        if isinstance(value, bool) and key.removeprefix("with_").removeprefix("use_") in ("skill", "skills"):
            yield "with" if value else "without"


def _trial(file: SourceFile, spec: Any, sample: Any, arm: str) -> Trial:
    score = None if sample.error else _score(file, sample)
    usages = list(sample.model_usage.values())
    costs = [getattr(usage, "total_cost", None) for usage in usages]
    return Trial(
        task=str(sample.id),
        arm=arm,
        model=spec.model,
        trial=str(sample.epoch),
        score=score,
        error=short(sample.error or "it was not scored") if score is None else None,
        cost_usd=None if None in costs else amount_in(sum(cost or 0 for cost in costs)),
        input_tokens=amount_in(sum(usage.input_tokens for usage in usages)),
        output_tokens=amount_in(sum(usage.output_tokens for usage in usages)),
        tokens=amount_in(sum(usage.total_tokens for usage in usages)),
        seconds=amount_in(sample.total_time),
    )


def _score(file: SourceFile, sample: Any) -> float | None:
    """Return the first scorer's value. Inspect's own conversion makes 0 of what it cannot read, so it is not used."""
    if not sample.scores:
        return None
    value = next(iter(sample.scores.values())).value
    if value != value:  # NaN is how a scorer says that it gave no score.
        return None
    score = _GRADES.get(value.casefold()) if isinstance(value, str) else score_in(value)
    if score is None:
        raise InputError(
            f"{file.path}: sample {short(sample.id, 40)} has the score {short(value, 40)}, which is neither a grade "
            "nor a number from 0 to 1; make a table of the scores that you want"
        )
    return score
