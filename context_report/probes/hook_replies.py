"""Sends one input to every hook that it reaches, and collects their answers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from context_report.probes.context import ProbeContext
from context_report.probes.execution.run_problems import WAS_STOPPED, RunProblem
from context_report.profiles.hook_inputs import HookInput
from context_report.statement.findings import Gap, GapCode

if TYPE_CHECKING:
    from context_report.probes.hooks.trials import HookTrial
    from context_report.profiles.answers import Answer
    from context_report.sandbox import Run


@dataclass(frozen=True)
class Reply:
    """One hook's answer to one input, or why we could not get it."""

    trial: HookTrial
    answer: Answer | None
    why: str
    run: Run | None = None
    """The run and its input, if the hook worked."""
    hook_input: HookInput | None = None
    gap_code: GapCode | None = None
    """Why there is no answer, if there is none."""

    @property
    def gap(self) -> Gap:
        """The gap that a reply with no answer leaves in a row."""
        return Gap(self.trial.hook.id, self.why, self.gap_code)


def replies(context: ProbeContext, hook_input: HookInput) -> list[Reply]:
    """Run each hook that fires on an input, and return their replies."""
    return [_reply(context, trial, hook_input) for trial in context.hook_trials if trial.hook.fires_on(hook_input)]


def _reply(context: ProbeContext, trial: HookTrial, hook_input: HookInput) -> Reply:
    from context_report.probes.hooks.problems import problem_of

    earlier_problem = trial.problem
    if trial.stuck or not trial.started:
        if earlier_problem:
            return _unanswered(trial, earlier_problem)
        return Reply(trial, None, WAS_STOPPED, gap_code=GapCode.STOPPED)
    installation = context.installation()
    run = installation.fire(trial.hook, hook_input)
    trial.stuck = run.stopped is not None
    problem = problem_of(installation, trial.hook, run, known_to_work=not earlier_problem)
    answer = installation.answer(trial.hook, run)
    if problem and not (problem.finding and problem.finding.severity == "error"):
        return _unanswered(trial, problem)
    if not problem and earlier_problem and earlier_problem.kind == "broken":
        problem = earlier_problem
    if problem:  # The hook is broken for its users too, so this is the answer that their client gets.
        return Reply(trial, answer, f"{answer.why}; {problem.reason}")
    if earlier_problem and not answer.blocks:
        return _unanswered(trial, earlier_problem)
    return Reply(trial, answer, answer.why, run, hook_input)


def _unanswered(trial: HookTrial, problem: RunProblem) -> Reply:
    return Reply(trial, None, problem.reason, gap_code=problem.code)
