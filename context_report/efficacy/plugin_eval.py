"""An efficacy row from the results of `claude plugin eval`."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import now, read_json
from context_report._util.text import short, some
from context_report._util.validation import check_against
from context_report.efficacy.lifts import Observation, lifts, unpaired_tasks
from context_report.efficacy.row import ARMS, NULL_JUDGE_MODEL
from context_report.efficacy.schemas import PLUGIN_EVAL, PLUGIN_EVAL_CASES, fits
from context_report.efficacy.transcript_store import day_of
from context_report.probes.produce import produce_statement
from context_report.profiles.targets import DEFAULT_TARGET
from context_report.statement.digests import scan
from context_report.statement.efficacy_values import EfficacyValues, VendorRun
from context_report.statement.model import Conditions, Resource, Row
from context_report.statement.schema import NOT_APPLICABLE

_Path = str | os.PathLike[str]
_KNOWN_GRADERS = ("regex", "llm", "tool_used", "tool_order", "file_exists", "baseline")


def ingest_eval(
    result: _Path,
    *,
    subject: _Path,
    model: str,
    subject_kind: str | None = None,
    target: str = DEFAULT_TARGET,
    client_version: str | None = None,
) -> dict[str, Any]:
    """The subject's statement, with an efficacy row from a vendor's `aggregate-result.json` about `model`."""
    file = Path(result)
    if not model:
        raise InputError("--model must name the model that the evaluation was run with")
    if "efficacy" in NOT_APPLICABLE.get(subject_kind or "", ()):
        raise InputError(f"v0.1 has no efficacy row for the kind {subject_kind}")
    row = _row(checked_result(read_json(file), file), model)
    digest = {"sha256": scan(file).digests()["sha256"]}
    byproduct = Resource(name=file.name, digest=digest, media_type="application/json")
    return produce_statement(
        subject=subject,
        subject_kind=subject_kind,
        target=target,
        client_version=client_version,
        efficacy_row=row,
        byproducts=[byproduct.to_dict()],
    )


@dataclass(frozen=True)
class _Run:
    """One run of one case in one arm. `fields` is the vendor's object for it."""

    case: str
    rule: str
    arm: str
    fields: Mapping[str, Any]


def checked_result(document: Any, file: Path) -> Mapping[str, Any]:
    """Return a result of `claude plugin eval`, or raise `InputError` if it lacks what we read."""
    if not fits(document, PLUGIN_EVAL):
        raise InputError(f'{file}: not a result of `claude plugin eval`, which has "schemaVersion" and a "cases" list')
    check_against(PLUGIN_EVAL_CASES, document, file)
    return dict(document)


def _runs(cases: Sequence[Mapping[str, Any]]) -> list[_Run]:
    runs = []
    for case in cases:
        for arm in ARMS:
            runs += [_Run(case["name"], _rule_of(case), arm, fields) for fields in case["arms"].get(arm) or ()]
    return runs


def outcome_of(run: Mapping[str, Any]) -> bool | str:
    """Whether the run is a hit, or why it is no result. A grader that only one arm has cannot compare them."""
    if run.get("error"):
        return "errored"
    graders = [
        each for each in run.get("graders") or () if each.get("scored") is not False and not each.get("withOnly")
    ]
    if (
        run.get("skippedPaidGraders")
        or not graders
        or not all(isinstance(each.get("passed"), bool) for each in graders)
    ):
        return "unscored"
    return all(each["passed"] for each in graders)


def _rule_of(case: Mapping[str, Any]) -> str:
    tags = case.get("tags") if isinstance(case.get("tags"), list) else ()
    named = (tag.removeprefix("rule:") for tag in tags or () if isinstance(tag, str) and tag.startswith("rule:"))
    return next(named, "") or str(case["name"])


def _row(document: Mapping[str, Any], model: str) -> Row:
    runs = _runs(document["cases"])
    observations = []
    left_out: Counter[str] = Counter()
    for run in runs:
        outcome = outcome_of(run.fields)
        if isinstance(outcome, bool):
            observations.append(Observation(run.rule, run.case, run.arm, outcome))
        else:
            left_out[outcome] += 1
    rules = list(dict.fromkeys(map(_rule_of, document["cases"])))
    found = lifts(observations, rules, evened=True)
    sizes = Counter((each.task, each.arm) for each in observations)
    vendor = _vendor(document, runs)
    conditions = Conditions(
        ablation=f"claude-plugin-eval@{vendor.schema_version}",
        model=model,
        judge="vendor-grader",
        measured_on=day_of(document.get("startedAt")) or now()[:10],
        n_per_arm=min(sizes.values(), default=0),
        extra=NULL_JUDGE_MODEL,
    )
    values = EfficacyValues(
        per_rule=found.per_rule,
        ungraded=found.ungraded(rules),
        across_tasks=found.across_tasks,
        tokens_per_arm=_tokens(runs),
        runs_left_out=dict(left_out) or None,
        vendor=vendor,
    )
    notes = [] if found.result else ["No case has a scored run in both arms."]
    notes += [f"{count} of {len(runs)} runs are left out as {cause}." for cause, count in left_out.items()]
    if unpaired := unpaired_tasks(observations):
        notes.append(f"Not counted, as only one arm was scored: {some(sorted(unpaired))}.")
    if document.get("partial"):
        notes.append("The vendor's tool stopped early, so its results are partial.")
    if vendor.schema_version != "1":
        notes.append(f"The file's schemaVersion is {vendor.schema_version}, and it was read as version 1.")
    return Row(
        "efficacy",
        found.result or "NotAvailable",
        reasoning=" ".join(notes) or None,
        conditions=conditions,
        values=values,
        estimate=found.estimate,
        basis="claimed",
    )


def _tokens(runs: Sequence[_Run]) -> dict[str, dict[str, int]] | None:
    """Add up each arm's tokens over the runs that report any, as v0.1 has it."""
    totals = {}
    for arm in ARMS:
        known = [run.fields["tokens"] for run in runs if run.arm == arm and _are_counts(run.fields.get("tokens"))]
        if not known:
            return None
        totals[arm] = {
            "inputTokens": sum(each["input"] for each in known),
            "outputTokens": sum(each["output"] for each in known),
        }
    return totals


def _are_counts(tokens: object) -> bool:
    return isinstance(tokens, dict) and all(type(tokens.get(key)) is int for key in ("input", "output"))


def _vendor(document: Mapping[str, Any], runs: Sequence[_Run]) -> VendorRun:
    kinds: set[str] = set()
    for run in runs:
        kinds.update(each["type"] for each in run.fields.get("graders") or () if isinstance(each.get("type"), str))
    return VendorRun(
        tool="claude plugin eval",
        schema_version=short(document["schemaVersion"], 20),
        cases=len(document["cases"]),
        suite=_text(document.get("suite")),  # Where it is an object it holds paths of the machine that it ran on.
        version=_text(document.get("claudeVersion")),
        partial=True if document.get("partial") is True else None,
        skipped_grader_types=sorted(kinds - set(_KNOWN_GRADERS)) or None,
    )


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None
