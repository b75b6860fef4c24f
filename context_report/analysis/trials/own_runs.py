"""Reads our own ablations as trials, by grading their stored transcripts again. No model is called."""

from collections.abc import Iterator
from pathlib import Path

from context_report.analysis.trials.model import Trial
from context_report.efficacy.grades import Grading
from context_report.efficacy.regrade import gradings_in, judge_model
from context_report.efficacy.run_folders import RunStatement, recorded, statements_in


def run_trials(store: Path, runs: list[Path]) -> list[Trial]:
    """Return the trials of each subject and model, from the last of the runs that measured it.

    An earlier run may have tried another text of the subject, so runs are not pooled.
    """
    last: dict[tuple[str, str | None], tuple[Path, RunStatement]] = {}
    for run in sorted(runs, key=lambda run: (run.name, run)):
        for stated in statements_in(run, judged=True):
            if stated.row().is_measured:
                last[stated.subject, stated.model] = run, stated
    trials: list[Trial] = []
    for run, stated in last.values():
        was = recorded(run)
        for own, _, grading in gradings_in(run, was, judge_model(stated.row().conditions.judge_model, was)):
            if (own.subject, own.model) == (stated.subject, stated.model):
                trials += _trials(stated, grading, stated.file.relative_to(store).as_posix())
    return trials


def _trials(stated: RunStatement, grading: Grading, source: str) -> Iterator[Trial]:
    """Tasks with the same prompt are one task, and each rule is a stratum, as they are in the run's statement."""
    task_ids = {task.prompt: task.id for task in reversed(grading.design.tasks)}
    for graded in grading.graded():
        usage = graded.kept.answer.usage if graded.kept else None
        yield Trial(
            subject=stated.subject,
            model=stated.model,
            task=task_ids[graded.trial.task.prompt],
            stratum=graded.trial.rule.id,
            arm=graded.trial.arm,
            trial=str(graded.trial.number),
            score=None if graded.passed is None else float(graded.passed),
            error="it was not graded" if graded.passed is None else None,
            input_tokens=usage.input_tokens if usage else None,
            output_tokens=usage.output_tokens if usage else None,
            evidence="run",
            source=source,
        )
