"""What a run would cost and what it could show, before any call is made."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from context_report._util.power import detectable_lift, fewest_tasks, pass_fail_sd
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
_LIFTS = (0.1, 0.2, 0.3)
_BASE_RATES = (0.1, 0.4, 0.7)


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


def plan_run(manifest: Manifest, *, base_rate: float | None = None, spread: float = 0.0) -> RunPlan:
    """The calls, the estimated tokens, and the lifts that the design could detect. Nothing is written.

    `base_rate` and `spread` are as for `tasks_needed`. With no base rate, the tasks needed are given for several.
    """
    pass_fail_sd(0, base_rate or 0, spread, 1)  # It refuses a rate or a spread that cannot be.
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
        lines += rule_lines(design, has_judge=manifest.judge is not None, base_rate=base_rate, spread=spread)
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
        "",
        *_size_lines(manifest.arms.n_per_arm, base_rate, spread),
    ]
    return RunPlan(calls, judged, read, written, lines)


def _size_lines(repeats: int, base_rate: float | None, spread: float) -> list[str]:
    """Say how many tasks some lifts need, and what that rests on."""
    lines = [f"Tasks needed for a lift across tasks, at {repeats} in each arm and a spread of {spread:g}:"]
    for rate in _BASE_RATES if base_rate is None else [base_rate]:
        lifts = [lift for lift in _LIFTS if round(rate + lift, 12) <= 1]
        sizes = [f"{fewest_tasks(lift, pass_fail_sd(lift, rate, spread, repeats))} for {lift:+.2f}" for lift in lifts]
        lines.append(f"  if {rate:.0%} pass without the rule: {', '.join(sizes) or 'there is no room for +0.10'}")
    assumed = "at any base rate; --base-rate gives yours" if base_rate is None else f"at a base rate of {base_rate:g}"
    return [
        *lines,
        "A lift is detectable if its 95% interval would exclude zero four times in five.",
        f"The smallest one above holds {assumed}. A lift that varies between tasks (--spread) needs more.",
    ]


def rule_lines(design: Design, *, has_judge: bool, base_rate: float | None = None, spread: float = 0.0) -> list[str]:
    """Describe what the design would try for each rule."""
    lines, n = [], design.arms.n_per_arm
    for rule in design.exercised:
        trials = [trial for trial in design.trials if trial.rule.id == rule.id]
        tasks, judged = len({trial.task.prompt for trial in trials}), any(map(_needs_judge, trials))
        grader = "graded by code" if not judged else "graded by the judge" if has_judge else "UNGRADED without a judge"
        lifts = (
            detectable_lift(len(trials) // 2 // n, n, across_tasks=False, base_rate=base_rate),
            detectable_lift(tasks, n, across_tasks=True, base_rate=base_rate, spread=spread),
        )
        pooled, across = ("none" if lift is None else f"{lift:+.2f}" for lift in lifts)
        lines.append(f"  {rule.id}: {tasks} tasks x {n}, {grader}")
        lines.append(f"    smallest detectable lift: {pooled} on these tasks, {across} across tasks")
    if idle := [rule.id for rule in design.rules if rule not in design.exercised]:
        lines.append(f"  unexercised: {', '.join(idle)}")
    lines += [f"  skipped: {each}" for each in design.skipped]
    return lines


def _needs_judge(trial: Trial) -> bool:
    task, rule = trial.task, trial.rule
    return bool(task.criterion(rule.id)) or not has_check(rule.text, task.patterns(rule.id))
