"""x-trigger: does the model call for a skill when it should, and leave it alone when it should not?"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from context_report._util.errors import InputError, UnavailableError
from context_report._util.intervals import wilson
from context_report._util.text import short, some
from context_report.artifacts.components import Artifact
from context_report.efficacy.client_backend import artifact_of
from context_report.efficacy.design import Design
from context_report.efficacy.manifest import Manifest, Subject, Trigger
from context_report.efficacy.row import all_failed, as_error, model_conditions, total_usage
from context_report.efficacy.transcript_store import StoredAnswer, TranscriptStore
from context_report.llm.protocol import Model
from context_report.statement.digests import json_digest
from context_report.statement.efficacy_values import SkillTrigger, TriggerRate, TriggerValues
from context_report.statement.findings import Gap, GapCode
from context_report.statement.model import Conditions, Row

ATTRIBUTE = "x-trigger"
OFFERED = ("listed", "cut", "name-only")

_NAME_ONLY = "the client shows the model no description of it, so only its name was tested."


@dataclass(frozen=True)
class Attempt:
    """One try of a prompt that should, or should not, make the model call for a skill."""

    skill: str
    prompt: str
    should: bool
    number: int

    @property
    def name(self) -> str:
        """The name under which the attempt is logged."""
        return f"{self.skill}.{json_digest(self.prompt)[:12]}.{self.number}"

    def input(self, design: Design) -> str:
        """Return the digest of the prompt and the artifact, which tells whether a stored answer still holds."""
        return json_digest([self.prompt, design.digest])


def trigger_attempts(manifest: Manifest, subject: Subject, design: Design) -> list[Attempt]:
    """Return the attempts that a manifest's triggers ask for, for one subject."""
    own = [trigger for trigger in manifest.triggers if trigger.subject == subject.id]
    try:
        return _attempts(own, artifact_of(subject, manifest.target.name)[0], design) if own else []
    except (InputError, UnavailableError) as error:
        raise InputError(f"{manifest.source}: {error}") from None


def _attempts(triggers: Sequence[Trigger], artifact: Artifact, design: Design) -> list[Attempt]:
    attempts = []
    for trigger in triggers:
        skill = _skill(trigger, artifact)
        for should, prompts in ((True, trigger.should), (False, trigger.should_not)):
            for prompt in prompts:
                attempts += [Attempt(skill, prompt, should, number) for number in range(design.arms.n_per_arm)]
    distinct = list(dict.fromkeys(attempts))
    return random.Random(design.seed(ATTRIBUTE)).sample(distinct, len(distinct))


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
    store: TranscriptStore,
    model: Model,
    obstacle: str,
    client: Conditions,
) -> Row:
    """Build the `x-trigger` row from the stored attempts. PASSED means measured.

    `client.loaded` says how the client was seen to list each skill, and `obstacle` why attempts are missing.
    """
    kept = {attempt: store.reply("trigger", attempt.name, attempt.input(design), model) for attempt in attempts}
    made = [each for each in kept.values() if each]
    skills = sorted({attempt.skill for attempt in attempts})
    scored = [_score(skill, kept, client.loaded or {}, obstacle) for skill in skills]
    per_skill = [each for each in scored if isinstance(each, SkillTrigger)]
    gaps = [each for each in scored if isinstance(each, Gap)]
    notes = [f"{short(gap.part)}: {gap.reason}" for gap in gaps]
    notes += [f"{short(each.skill)}: {_NAME_ONLY}" for each in per_skill if each.status == "name-only"]
    row = Row(
        ATTRIBUTE,
        "PASSED" if per_skill else "NotAvailable",
        reasoning=" ".join(notes) or None,
        conditions=model_conditions(model, made, design.arms, client),
        values=TriggerValues(per_skill=per_skill, unmeasured=gaps or None, tokens=total_usage(made)),
        basis="claimed",
    )
    return as_error(row, made) if all_failed(made) else row


def _score(
    skill: str, kept: Mapping[Attempt, StoredAnswer | None], statuses: Mapping[str, str], obstacle: str
) -> SkillTrigger | Gap:
    """Return one skill's rates, or the reason why it has none."""
    own = {attempt: each for attempt, each in kept.items() if attempt.skill == skill}
    if statuses and statuses.get(skill) not in OFFERED:
        reason = "the client does not offer it to the model, so it was not scored; see reachability."
        return Gap(skill, reason, GapCode.BROKEN)
    if None in own.values() or not statuses:
        return Gap(skill, f"not every prompt was tried: {obstacle.rstrip('.')}.", GapCode.STOPPED)
    should = _rate({attempt: each for attempt, each in own.items() if attempt.should})
    should_not = _rate({attempt: each for attempt, each in own.items() if not attempt.should})
    if should is None or should_not is None:
        return Gap(skill, "every try of one kind of prompt failed.", GapCode.INCONCLUSIVE)
    return SkillTrigger(skill=skill, status=statuses[skill], should=should, should_not=should_not)


def _rate(kept: Mapping[Attempt, StoredAnswer | None]) -> TriggerRate | None:
    """A conversation that broke off before the skill was called for says nothing, and is left out."""
    by_prompt: dict[str, list[bool]] = {}
    for attempt, each in kept.items():
        if each is None:
            continue
        called = attempt.skill in each.answer.skills
        if called or each.answer.ending == "complete":
            by_prompt.setdefault(attempt.prompt, []).append(called)
    if not by_prompt:
        return None
    hits, n = sum(map(sum, by_prompt.values())), sum(map(len, by_prompt.values()))
    rates = [sum(each) / len(each) for each in by_prompt.values()]
    return TriggerRate(
        invoked=hits,
        n=n,
        rate=hits / n,
        rate_ci=wilson(hits, n),
        prompts=len(rates),
        across_prompts_ci=wilson(sum(rates), len(rates)),
        left_out=len(kept) - n,
    )
