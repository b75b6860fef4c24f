"""The efficacy row of one subject and one model, from its stored transcripts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from context_report._util.files import now
from context_report._util.text import counted
from context_report.efficacy.design import ABLATIONS
from context_report.efficacy.grades import Graded, Grading
from context_report.efficacy.lifts import Lifts, Observation, lifts, unpaired_tasks
from context_report.efficacy.manifest import Arms
from context_report.efficacy.transcript_store import StoredAnswer, usage_fields
from context_report.llm.protocol import Model
from context_report.statement.efficacy_values import ArmTrials, EfficacyValues
from context_report.statement.efficacy_verdict import may_be_about_length
from context_report.statement.model import Conditions, Row

ARMS = ("with", "without")
NULL_JUDGE_MODEL = {"judgeModel": None}
"""The `extra` of an efficacy row's conditions. v0.1 has this key even where there is no judge."""


def efficacy_row(grading: Grading, model: Model, obstacle: str = "", client: Conditions | None = None) -> Row:
    """Grade what is stored, and build the row.

    `obstacle` is why calls that are missing were not made. `client` has the conditions of a run in a real client.
    """
    design, graded = grading.design, grading.graded()
    kept = [each.kept for each in graded if each.kept]
    # A run that was stopped is not graded: whoever stops it may have looked at the figures first.
    stopped = len(kept) < len(graded) or grading.has_unasked() or bool(obstacle and grading.judge_calls())
    scored = [] if stopped else [each for each in graded if each.passed is not None]
    rules = [rule.id for rule in design.exercised]
    found = lifts([_observation(each) for each in scored], rules, paired=not grading.is_first_method)
    conditions = replace(
        model_conditions(model, kept, design.arms, client),
        ablation=ABLATIONS[design.arms.mode],
        judge_model=grading.judge.label if grading.judge else None,
        judge="model" if any(each.by_judge for each in scored) else "deterministic",
        method_version=None if grading.is_first_method else grading.method_version,
        extra=NULL_JUDGE_MODEL,
    )
    values = _values(grading, graded, found)
    row = Row("efficacy", "NotAvailable", conditions=conditions, values=values, basis="claimed")
    if found.result:
        caveats = _caveats(grading, graded, values)
        return replace(row, result=found.result, estimate=found.estimate, reasoning=caveats)
    if all_failed(kept):
        return as_error(row, kept)
    return replace(row, reasoning=_why_not(grading, graded, obstacle, stopped))


def all_failed(kept: Sequence[StoredAnswer]) -> bool:
    """Say whether calls were made and every one of them failed."""
    return bool(kept) and all(each.answer.ending == "failed" for each in kept)


def as_error(row: Row, failures: Sequence[StoredAnswer]) -> Row:
    """Return the row as an Error, with the first failure as its reason."""
    return replace(row, result="Error", reasoning=f"Every call that was made failed: {failures[0].answer.error}")


def model_conditions(model: Model, kept: Sequence[StoredAnswer], arms: Arms, client: Conditions | None) -> Conditions:
    """Return the conditions that `efficacy` and `x-trigger` share. Of `client`, only what describes it is taken."""
    client = client or Conditions()
    last_call = max((each.on for each in kept), default="") or now()
    return Conditions(
        model=model.label,
        measured_on=last_call[:10],
        n_per_arm=arms.n_per_arm,
        seed=arms.seed,
        revisions=sorted({each.answer.revision for each in kept if each.answer.revision}) or None,
        max_tokens=model.max_tokens,
        temperature=model.temperature,
        evidence=client.evidence,
        client_version=client.client_version,
        loaded=client.loaded,
    )


def total_usage(kept: Iterable[StoredAnswer]) -> dict[str, int] | None:
    """Add up the tokens, or return None if any answer's are unknown: a sum of the rest would pass for the whole."""
    usages = [each.answer.usage for each in kept if each.answer.usage or each.answer.ending != "failed"]
    known = [usage_fields(usage) for usage in usages if usage]
    if not known or len(known) < len(usages):
        return None
    total = {}
    for key in known[0]:
        if all(key in each for each in known):
            total[key] = sum(each[key] for each in known)
    return {key: count for key, count in total.items() if count or key in ("inputTokens", "outputTokens")}


def _observation(graded: Graded) -> Observation:
    trial = graded.trial
    return Observation(trial.rule.id, trial.task.prompt, trial.arm, bool(graded.passed))


def _values(grading: Grading, graded: Sequence[Graded], found: Lifts) -> EfficacyValues:
    rules = [rule.id for rule in grading.design.exercised]
    trials = {arm: _arm_trials(_in_arm(graded, arm)) for arm in ARMS}
    return EfficacyValues(
        per_rule=found.per_rule,
        ungraded=found.ungraded(rules),
        unexercised=[rule.id for rule in grading.design.rules if rule.id not in rules] or None,
        across_tasks=found.across_tasks,
        tokens_per_arm=_tokens_per_arm(graded),
        trials=trials if any(each.kept for each in graded) else None,
        failed_calls=grading.store.failures["trial"] or None,
        judge_agreement=grading.agreement(),
        judge_tokens=total_usage(grading.judge_replies()),
    )


def _in_arm(graded: Sequence[Graded], arm: str) -> list[Graded]:
    return [each for each in graded if each.trial.arm == arm]


def _tokens_per_arm(graded: Sequence[Graded]) -> dict[str, dict[str, int]] | None:
    totals = {}
    for arm in ARMS:
        total = total_usage(each.kept for each in _in_arm(graded, arm) if each.kept)
        if not total:
            return None
        totals[arm] = total
    return totals


def _endings(graded: Sequence[Graded]) -> Counter[str]:
    return Counter(each.kept.answer.ending for each in graded if each.kept)


def _arm_trials(graded: Sequence[Graded]) -> ArmTrials:
    endings = _endings(graded)
    return ArmTrials(
        planned=len(graded),
        graded=sum(each.passed is not None for each in graded),
        cut_off=endings["truncated"],
        refused=endings["refused"],
        empty=endings["empty"],
        failed=endings["failed"],
    )


def _caveats(grading: Grading, graded: Sequence[Graded], values: EfficacyValues) -> str | None:
    """Say what a reader of a measured row should know: trials left out or cut off, and a judge near chance."""
    endings, agreement = _endings(graded), values.judge_agreement
    lost = [each for each in graded if each.passed is None]
    left_out = {ending: endings[ending] for ending in ("failed", "refused", "empty")}
    unanswered = sum(grading.output(each.kept) is None for each in lost)
    left_out["ended before an answer"] = unanswered - sum(left_out.values())
    left_out["had no verdict"] = len(lost) - unanswered
    notes = []
    if lost:
        causes = ", ".join(f"{count} {cause}" for cause, count in left_out.items() if count)
        notes.append(f"{len(lost)} of {len(graded)} trials are left out: {causes}.")
    if not grading.is_first_method:
        notes += _uneven_losses(graded)
    if endings["truncated"]:
        how = (
            "and are graded as they stand" if grading.is_first_method else "and are graded on any answer that they hold"
        )
        notes.append(f"{endings['truncated']} of {len(graded)} answers were cut off, {how}.")
    if may_be_about_length(values) and not grading.is_first_method:
        present, absent = (_endings(_in_arm(graded, arm))["truncated"] for arm in ARMS)
        notes.append(f"That is {present} with and {absent} without, so the lift may be about length; raise maxTokens.")
    if agreement and agreement.near_chance:
        notes.append(
            f"The judge is near chance: it agrees with code on {agreement.agreement:.0%} of {agreement.n} "
            "answers. Do not rely on what it graded."
        )
    return " ".join(notes) or None


def _uneven_losses(graded: Sequence[Graded]) -> list[str]:
    present, absent = (sum(each.passed is None for each in _in_arm(graded, arm)) for arm in ARMS)
    unpaired = unpaired_tasks([_observation(each) for each in graded if each.passed is not None])
    notes = []
    if present != absent:
        notes.append(f"The losses are uneven: {present} with and {absent} without.")
    if unpaired:
        notes.append(f"Not counted where only one arm was graded: {counted(len(unpaired), 'task')}.")
    return notes


def _why_not(grading: Grading, graded: Sequence[Graded], obstacle: str, stopped: bool) -> str:
    if not graded:
        return "No task exercises a rule of it." if grading.design.rules else "No rule was found in it."
    made = sum(each.kept is not None for each in graded)
    if stopped and not made:
        return f"No call was made: {obstacle or 'the run was interrupted'}"
    if stopped and made == len(graded) and not obstacle:
        return "The judge has not been asked about every answer. `judge` or `run --resume` asks it."
    if stopped:
        cause = (obstacle or "the run was interrupted").rstrip(".")
        return f"{made} of {len(graded)} calls were made, and then {cause}. `run --resume` goes on from there."
    if grading.judge is None and any(each.by_judge for each in graded):
        return "Code cannot grade its rules, and there is no judge. `judge --judge PROVIDER/ID` grades what is stored."
    why = "No task has a graded answer in both arms: calls failed, replies held no answer, or verdicts were unclear."
    return " ".join([why, *_uneven_losses(graded)])
