"""The `values` of the rows that take runs of a model: `efficacy` and `x-trigger`. `spec/runs.md` defines the keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from context_report.statement.records import Record, json_key
from context_report.statement.values import Values


@dataclass(frozen=True, kw_only=True)
class RuleLift(Record):
    """How much more often one rule is followed with the artifact than without it."""

    rule_id: str
    lift: float | None = None
    lift_ci: Sequence[float] | None = json_key("liftCI")
    adherence_with: float | None = None
    adherence_without: float | None = None
    observations_per_arm: int | None = None
    verdict: str | None = None
    confirmed: bool | None = None


@dataclass(frozen=True, kw_only=True)
class TaskLift(Record):
    """A lift with its interval across tasks, for the whole subject or for one rule."""

    rule_id: str | None = None
    method: str | None = None
    confidence_level: float | None = None
    tasks: int | None = None
    lift: float | None = None
    lift_ci: Sequence[float] | None = json_key("liftCI")
    p: float | None = None
    p_holm: float | None = None


@dataclass(frozen=True, kw_only=True)
class LiftAcrossTasks(TaskLift):
    """The whole subject's lift across tasks, and each rule's."""

    per_rule: Sequence[TaskLift] | None = None


@dataclass(frozen=True, kw_only=True)
class ArmTrials(Record):
    """How the trials of one arm ended."""

    planned: int | None = None
    graded: int | None = None
    cut_off: int | None = None
    refused: int | None = None
    empty: int | None = None
    failed: int | None = None


@dataclass(frozen=True, kw_only=True)
class JudgeAgreement(Record):
    """How often the judge gave the same grade as code, on answers that code can grade."""

    n: int | None = None
    agreement: float | None = None
    agreement_ci: Sequence[float] | None = json_key("agreementCI")
    balanced: float | None = json_key(null=True)
    """The agreement with passes and fails weighed alike. It is null unless code found both."""
    near_chance: bool | None = None


@dataclass(frozen=True, kw_only=True)
class VendorRun(Record):
    """The run of a vendor's tool whose results a row was made from."""

    tool: str | None = None
    schema_version: str | None = None
    cases: int | None = None
    suite: str | None = None
    version: str | None = None
    partial: bool | None = None
    skipped_grader_types: Sequence[str] | None = None


@dataclass(frozen=True, kw_only=True)
class EfficacyValues(Values):
    """What an ablation found."""

    per_rule: Sequence[RuleLift] | None = None
    ungraded: Sequence[str] | None = None
    unexercised: Sequence[str] | None = None
    across_tasks: LiftAcrossTasks | None = None
    tokens_per_arm: Mapping[str, Mapping[str, int]] | None = None
    trials: Mapping[str, ArmTrials] | None = None
    failed_calls: int | None = None
    judge_agreement: JudgeAgreement | None = None
    judge_tokens: Mapping[str, int] | None = None
    runs_left_out: Mapping[str, int] | None = None
    vendor: VendorRun | None = None


@dataclass(frozen=True, kw_only=True)
class TriggerRate(Record):
    """How often the model called for a skill on one group of prompts."""

    invoked: int | None = None
    n: int | None = None
    rate: float | None = None
    rate_ci: Sequence[float] | None = json_key("rateCI")
    prompts: int | None = None
    across_prompts_ci: Sequence[float] | None = json_key("acrossPromptsCI")
    left_out: int | None = None


@dataclass(frozen=True, kw_only=True)
class SkillTrigger(Record):
    """One skill's rates on the prompts that should call for it, and on those that should not."""

    skill: str
    status: str
    should: TriggerRate | None = json_key(null=True)
    should_not: TriggerRate | None = json_key(null=True)


@dataclass(frozen=True, kw_only=True)
class TriggerValues(Values):
    """Whether the model calls for each skill when it should."""

    per_skill: Sequence[SkillTrigger] | None = None
    tokens: Mapping[str, int] | None = None
