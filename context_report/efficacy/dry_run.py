"""What a run would cost and what it could show, before any call is made."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from context_report._util.intervals import detectable_lift
from context_report._util.text import one_line
from context_report._util.tokens import DEFAULT_TOKENIZER, load_counter
from context_report.efficacy.code_graders import has_check
from context_report.efficacy.design import Design, Trial, designs_of
from context_report.efficacy.grades import MOST_SPOT_CHECKS
from context_report.efficacy.manifest import Manifest
from context_report.efficacy.model_access import check_judge
from context_report.efficacy.triggers import trigger_attempts
from context_report.llm.registry import is_known

ASSUMED_ANSWER_TOKENS = 400
_JUDGE_TOKENS = 80


@dataclass(frozen=True)
class RunPlan:
    """Calls are those of a new run, with no retry. The judge may need fewer, as equal answers get one verdict."""

    calls: int
    judge_calls: int
    input_tokens: int
    output_tokens: int
    lines: Sequence[str]

    def __repr__(self) -> str:
        return "\n".join(map(one_line, self.lines))


def plan_run(manifest: Manifest) -> RunPlan:
    """The calls, the estimated tokens, and the smallest lift that the design could detect. Nothing is written."""
    if manifest.judge and manifest.models:
        check_judge(manifest.judge)
    designs, count = designs_of(manifest), load_counter(DEFAULT_TOKENIZER)
    models = [model for model in manifest.models if is_known(model.provider)]
    answers = sum(min(model.max_tokens or ASSUMED_ANSWER_TOKENS, ASSUMED_ANSWER_TOKENS) for model in models)
    lines = [f"Judge: {manifest.judge.label if manifest.judge else 'none'}"]
    calls = judged = read = written = 0
    for subject in manifest.subjects:
        design = designs[subject.id]
        attempts = trigger_attempts(manifest, subject, design)
        prompts = Counter([*map(design.prompt, design.trials), *(attempt.prompt for attempt in attempts)])
        for_judge = sum(map(_needs_judge, design.trials))
        verdicts = for_judge + min(MOST_SPOT_CHECKS, len(design.trials) - for_judge) if manifest.judge else 0
        calls, judged = calls + prompts.total() * len(models), judged + verdicts * len(models)
        read += len(models) * sum(count(prompt) * times for prompt, times in prompts.items())
        read += verdicts * (answers + _JUDGE_TOKENS * len(models))
        written += prompts.total() * answers + verdicts * len(models)
        lines += ["", f"{subject.id} ({subject.kind}): {len(design.rules)} rules, {len(design.exercised)} exercised"]
        lines += rule_lines(design, has_judge=manifest.judge is not None)
        for model in manifest.models:
            made = f"{prompts.total():,} calls" if model in models else "0 calls: there is no such provider"
            lines.append(f"  {model.label}: {made}")
    in_client = manifest.triggers or manifest.arms.mode == "installed"
    lines += [
        "",
        f"{calls:,} calls of subject models, and up to {judged:,} of the judge.",
        f"Estimated tokens: {read:,} in, {written:,} out, if an answer has {ASSUMED_ANSWER_TOKENS} or its maxTokens.",
        *(
            ["A client adds thousands of tokens to each request, and may make several; those are not in this."]
            * bool(in_client)
        ),
        "A lift is detectable if its 95% interval would exclude zero four times in five, with rates around a half and",
        "the same lift on every task. More tasks narrow the interval across tasks; more repeats hardly do.",
    ]
    return RunPlan(calls, judged, read, written, lines)


def rule_lines(design: Design, *, has_judge: bool) -> list[str]:
    """Describe what the design would try for each rule."""
    lines, n = [], design.arms.n_per_arm
    for rule in design.exercised:
        trials = [trial for trial in design.trials if trial.rule.id == rule.id]
        tasks, judged = len({trial.task.prompt for trial in trials}), any(map(_needs_judge, trials))
        grader = "graded by code" if not judged else "graded by the judge" if has_judge else "UNGRADED without a judge"
        lifts = (
            detectable_lift(len(trials) // 2 // n, n, across_tasks=False),
            detectable_lift(tasks, n, across_tasks=True),
        )
        pooled, across = ("none" if lift is None else f"{lift:+.2f}" for lift in lifts)
        lines.append(f"  {rule.id}: {tasks} tasks x {n}, {grader}")
        lines.append(f"    smallest detectable lift: {pooled} on these tasks, {across} across tasks")
    if idle := [rule.id for rule in design.rules if rule not in design.exercised]:
        lines.append(f"  unexercised: {', '.join(idle)}")
    return lines


def _needs_judge(trial: Trial) -> bool:
    task, rule = trial.task, trial.rule
    return bool(task.criterion(rule.id)) or not has_check(rule.text, task.patterns(rule.id))
