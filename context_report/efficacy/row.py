"""The efficacy row of one subject and one model, from what is on its shelf."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from context_report._util.files import now
from context_report.efficacy.design import ABLATIONS
from context_report.efficacy.grades import Graded, Grading
from context_report.efficacy.lifts import EfficacyRow, Observation, lifts
from context_report.efficacy.transcript_store import Kept, usage_fields
from context_report.llm.protocol import Model

ARMS = ("with", "without")
_ENDINGS = {"truncated": "cutOff", "refused": "refused", "empty": "empty", "failed": "failed"}


def efficacy_row(
    grading: Grading, model: Model, obstacle: str = "", more: Mapping[str, Any] | None = None
) -> EfficacyRow:
    """`obstacle` is why calls that are missing were not made. `more` are further conditions."""
    design, graded = grading.design, grading.graded()
    kept = [each.kept for each in graded if each.kept]
    unasked = len(graded) - len(kept)
    # A run that was stopped is not graded: whoever stops it may have looked at the figures first.
    stopped = bool(unasked or grading.has_unasked() or (obstacle and grading.judge_calls()))
    seen = [] if stopped else [each for each in graded if each.passed is not None]
    rules = [rule.id for rule in design.exercised]
    found = lifts([Observation(e.trial.rule.id, e.trial.task.prompt, e.trial.arm, bool(e.passed)) for e in seen], rules)
    conditions = {
        "ablation": ABLATIONS[design.arms.mode],
        "judgeModel": grading.judge and grading.judge.label,
        "judge": "model" if any(each.by_judge for each in seen) else "deterministic",
        **model_conditions(model, kept, design.arms.n_per_arm, design.arms.seed),
        **(more or {}),
    }
    optional = {
        "unexercised": [rule.id for rule in design.rules if rule.id not in rules],
        "acrossTasks": found.across_tasks,
        "tokensPerArm": _tokens_per_arm(graded),
        "trials": kept and {arm: _outcomes([each for each in graded if each.trial.arm == arm]) for arm in ARMS},
        "failedCalls": grading.shelf.failures["trial"],
        "judgeAgreement": grading.agreement(),
        "judgeTokens": total_usage(grading.judge_replies()),
    }
    values = {
        "perRule": found.per_rule,
        "ungraded": [rule for rule in rules if all(each["ruleId"] != rule for each in found.per_rule)],
        **{key: value for key, value in optional.items() if value},
    }
    if found.result:
        return EfficacyRow(found.result, conditions, values, found.estimate, _caveats(graded, values))
    failures = [each.answer.error for each in kept if each.answer.ending == "failed"]
    if failures and len(failures) == len(kept):
        return EfficacyRow("Error", conditions, values, reasoning=f"Every call that was made failed: {failures[0]}")
    return EfficacyRow("NotAvailable", conditions, values, reasoning=_why_not(grading, graded, obstacle, stopped))


def model_conditions(model: Model, kept: Sequence[Kept], n: int, seed: int) -> dict[str, Any]:
    revisions = sorted({each.answer.revision for each in kept if each.answer.revision})
    optional = {"revisions": revisions or None, "maxTokens": model.max_tokens, "temperature": model.temperature}
    return {
        "model": model.label,
        "measuredOn": (max((each.on for each in kept), default="") or now())[:10],
        "nPerArm": n,
        "seed": seed,
        **{key: value for key, value in optional.items() if value is not None},
    }


def total_usage(kept: Iterable[Kept]) -> dict[str, int] | None:
    """None if any answer's usage is unknown, since a sum of the rest would pass for the whole."""
    usages = [each.answer.usage for each in kept if each.answer.usage or each.answer.ending != "failed"]
    known = [usage_fields(usage) for usage in usages if usage]
    if not known or len(known) < len(usages):
        return None
    total = {key: sum(each[key] for each in known) for key in known[0] if all(key in each for each in known)}
    return {key: count for key, count in total.items() if count or key in ("inputTokens", "outputTokens")}


def _tokens_per_arm(graded: Sequence[Graded]) -> dict[str, Any] | None:
    totals = {arm: total_usage(each.kept for each in graded if each.kept and each.trial.arm == arm) for arm in ARMS}
    return totals if all(totals.values()) else None


def _outcomes(graded: Sequence[Graded]) -> dict[str, int]:
    endings = Counter[str](each.kept.answer.ending for each in graded if each.kept)
    return {
        "planned": len(graded),
        "graded": sum(each.passed is not None for each in graded),
        **{name: endings[ending] for ending, name in _ENDINGS.items()},
    }


def _caveats(graded: Sequence[Graded], values: Mapping[str, Any]) -> str | None:
    total = {name: sum(values["trials"][arm][name] for arm in ARMS) for name in ("graded", *_ENDINGS.values())}
    unread = len(graded) - sum(total[name] for name in ("graded", "refused", "empty", "failed"))
    left_out = {
        "failed": total["failed"],
        "refused": total["refused"],
        "empty": total["empty"],
        "had no verdict": unread,
    }
    notes = []
    if any(left_out.values()):
        causes = ", ".join(f"{count} {cause}" for cause, count in left_out.items() if count)
        notes.append(f"{len(graded) - total['graded']} of {len(graded)} trials are left out: {causes}.")
    if total["cutOff"]:
        notes.append(f"{total['cutOff']} of {len(graded)} answers were cut off, and are graded as they stand.")
    if (agreement := values.get("judgeAgreement")) and agreement["nearChance"]:
        notes.append(
            f"The judge is near chance: it agrees with code on {agreement['agreement']:.0%} of {agreement['n']} "
            "answers. Do not rely on what it graded."
        )
    return " ".join(notes) or None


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
    return "No rule has a graded answer in both arms: the calls failed, or the answers or verdicts could not be read."
