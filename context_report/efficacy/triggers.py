"""x-trigger: does the model call for a skill when it should, and leave it alone when it should not?"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from context_report._util.errors import InputError, UnavailableError
from context_report._util.intervals import wilson
from context_report._util.text import short, some
from context_report.artifacts.components import Artifact
from context_report.efficacy.client_backend import artifact_of
from context_report.efficacy.design import Design
from context_report.efficacy.lifts import EfficacyRow
from context_report.efficacy.manifest import Manifest, Subject, Trigger
from context_report.efficacy.row import model_conditions, total_usage
from context_report.efficacy.transcript_store import Kept, TranscriptStore
from context_report.llm.protocol import Model
from context_report.statement.digests import json_digest

ATTRIBUTE = "x-trigger"
OFFERED = ("listed", "cut", "name-only")

_NAME_ONLY = "the client shows the model no description of it, so only its name was tested."


@dataclass(frozen=True)
class Attempt:
    skill: str
    prompt: str
    should: bool
    number: int

    @property
    def name(self) -> str:
        return f"{self.skill}.{json_digest(self.prompt)[:12]}.{self.number}"

    def input(self, design: Design) -> str:
        return json_digest([self.prompt, design.digest])


def trigger_attempts(manifest: Manifest, subject: Subject, design: Design) -> list[Attempt]:
    own = [trigger for trigger in manifest.triggers if trigger.subject == subject.id]
    try:
        return _attempts(own, artifact_of(subject, manifest.target.name)[0], design) if own else []
    except (InputError, UnavailableError) as error:
        raise InputError(f"{manifest.source}: {error}") from None


def _attempts(triggers: Sequence[Trigger], artifact: Artifact, design: Design) -> list[Attempt]:
    attempts = {
        Attempt(skill, prompt, should, number): None
        for trigger in triggers
        for skill in [_skill(trigger, artifact)]
        for should, prompts in ((True, trigger.should), (False, trigger.should_not))
        for prompt in prompts
        for number in range(design.arms.n_per_arm)
    }
    return random.Random(design.seed(ATTRIBUTE)).sample(list(attempts), len(attempts))


def _skill(trigger: Trigger, artifact: Artifact) -> str:
    """The name by which the client would list it."""
    skills = [prose for prose in artifact.prose if prose.kind in ("skill", "command")]
    meant = [prose for prose in skills if trigger.skill in (None, prose.name, prose.listed_as)]
    if len(meant) != 1:
        known = some([short(prose.name, 40) for prose in skills], 8) or "none"
        raise InputError(f'triggers: "skill" must name one skill of {trigger.subject}, which has {known}')
    return meant[0].listed_as or meant[0].name


def trigger_row(
    attempts: Sequence[Attempt],
    design: Design,
    shelf: TranscriptStore,
    model: Model,
    statuses: Mapping[str, str],
    obstacle: str,
    more: Mapping[str, Any],
) -> EfficacyRow:
    """`statuses` say how the client was seen to list each skill. PASSED means measured."""
    kept = {attempt: shelf.reply("trigger", attempt.name, attempt.input(design), model) for attempt in attempts}
    made = [each for each in kept.values() if each]
    per_skill, gaps = [], []
    for skill in sorted({attempt.skill for attempt in attempts}):
        own = {attempt: each for attempt, each in kept.items() if attempt.skill == skill}
        rates = [_rate({a: each for a, each in own.items() if a.should == should}) for should in (True, False)]
        if statuses and statuses.get(skill) not in OFFERED:
            gaps.append((skill, "the client does not offer it to the model, so it was not scored; see reachability."))
        elif None in own.values() or not statuses:
            gaps.append((skill, f"not every prompt was tried: {obstacle.rstrip('.')}."))
        elif not all(rates):
            gaps.append((skill, "every try of one kind of prompt failed."))
        else:
            per_skill.append({"skill": skill, "status": statuses[skill], "should": rates[0], "shouldNot": rates[1]})
    conditions = {**model_conditions(model, made, design.arms.n_per_arm, design.arms.seed), **more}
    optional = {"unmeasured": [{"part": part, "reason": why} for part, why in gaps], "tokens": total_usage(made)}
    values = {"perSkill": per_skill, **{key: value for key, value in optional.items() if value}}
    bare = [(each["skill"], _NAME_ONLY) for each in per_skill if each["status"] == "name-only"]
    reasoning = " ".join(f"{short(part)}: {why}" for part, why in (*gaps, *bare)) or None
    if made and all(each.answer.ending == "failed" for each in made):
        reasoning = f"Every call that was made failed: {made[0].answer.error}"
        return EfficacyRow("Error", conditions, values, reasoning=reasoning, attribute=ATTRIBUTE)
    result = "PASSED" if per_skill else "NotAvailable"
    return EfficacyRow(result, conditions, values, reasoning=reasoning, attribute=ATTRIBUTE)


def _rate(kept: Mapping[Attempt, Kept | None]) -> dict[str, Any] | None:
    """A conversation that broke off before the skill was called for says nothing, and is left out."""
    by_prompt: dict[str, list[bool]] = {}
    for attempt, each in kept.items():
        if each and ((called := attempt.skill in each.answer.skills) or each.answer.ending == "complete"):
            by_prompt.setdefault(attempt.prompt, []).append(called)
    if not by_prompt:
        return None
    hits, n = sum(map(sum, by_prompt.values())), sum(map(len, by_prompt.values()))
    return {
        "invoked": hits,
        "n": n,
        "rate": hits / n,
        "rateCI": list(wilson(hits, n)),
        "prompts": len(by_prompt),
        "acrossPromptsCI": list(wilson(sum(sum(each) / len(each) for each in by_prompt.values()), len(by_prompt))),
        "leftOut": len(kept) - n,
    }
