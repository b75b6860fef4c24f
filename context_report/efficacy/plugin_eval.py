"""An efficacy row from the results of `claude plugin eval`."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import now, read_json
from context_report._util.text import short
from context_report.efficacy.lifts import EfficacyRow, Observation, lifts
from context_report.efficacy.row import ARMS
from context_report.efficacy.transcript_store import day_of
from context_report.probes.produce import produce_statement
from context_report.profiles.registry import DEFAULT_TARGET
from context_report.statement.digests import scan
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
    row = _row(_checked(read_json(file), file), model)
    byproduct = {
        "name": file.name,
        "digest": {"sha256": scan(file).digests()["sha256"]},
        "mediaType": "application/json",
    }
    return produce_statement(
        subject=subject,
        subject_kind=subject_kind,
        target=target,
        client_version=client_version,
        efficacy_row=row,
        byproducts=[byproduct],
    )


def _checked(document: Any, file: Path) -> Mapping[str, Any]:
    if not isinstance(document, dict) or not isinstance(document.get("cases"), list) or "schemaVersion" not in document:
        raise InputError(f'{file}: not a result of `claude plugin eval`, which has "schemaVersion" and a "cases" list')
    for number, case in enumerate(document["cases"], 1):
        arms = case.get("arms") if isinstance(case, dict) else None
        if not isinstance(arms, dict) or not isinstance(case.get("name"), str):
            raise InputError(f'{file}: case {number} needs a "name" and "arms"')
        for runs in (arms.get(arm) or [] for arm in ARMS):
            if not _are_objects(runs) or not all(_are_objects(run.get("graders") or []) for run in runs):
                raise InputError(
                    f"{file}: case {short(case['name'])}: an arm is a list of runs, each with a list of graders"
                )
    return document


def _are_objects(items: Any) -> bool:
    return isinstance(items, list) and all(isinstance(item, dict) for item in items)


def _outcome(run: Mapping[str, Any]) -> bool | str:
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


def _row(document: Mapping[str, Any], model: str) -> EfficacyRow:
    cases, version = document["cases"], short(document["schemaVersion"], 20)
    runs = [(case, arm, run) for case in cases for arm in ARMS for run in case["arms"].get(arm) or ()]
    outcomes = [(case, arm, _outcome(run)) for case, arm, run in runs]
    observations = [
        Observation(_rule_of(case), case["name"], arm, hit) for case, arm, hit in outcomes if isinstance(hit, bool)
    ]
    rules = list(dict.fromkeys(map(_rule_of, cases)))
    found, sizes = lifts(observations, rules, evened=True), Counter((each.task, each.arm) for each in observations)
    left_out = Counter(hit for _, _, hit in outcomes if isinstance(hit, str))
    conditions = {
        "ablation": f"claude-plugin-eval@{version}",
        "model": model,
        "judgeModel": None,
        "judge": "vendor-grader",
        "measuredOn": day_of(document.get("startedAt")) or now()[:10],
        "nPerArm": min(sizes.values(), default=0),
    }
    optional = {"acrossTasks": found.across_tasks, "tokensPerArm": _tokens(runs), "runsLeftOut": dict(left_out)}
    values = {
        "perRule": found.per_rule,
        "ungraded": [rule for rule in rules if all(each["ruleId"] != rule for each in found.per_rule)],
        **{key: value for key, value in optional.items() if value},
        "vendor": _vendor(document, version, [run for *_, run in runs]),
    }
    notes = [
        "" if found.result else "No case has a scored run in both arms.",
        *(f"{count} of {len(runs)} runs are left out as {cause}." for cause, count in left_out.items()),
        "The vendor's tool stopped early, so its results are partial." if document.get("partial") else "",
        "" if version == "1" else f"The file's schemaVersion is {version}, and it was read as version 1.",
    ]
    reasoning = " ".join(filter(None, notes)) or None
    return EfficacyRow(found.result or "NotAvailable", conditions, values, found.estimate, reasoning)


def _tokens(runs: Sequence[tuple[Any, str, Mapping[str, Any]]]) -> dict[str, Any] | None:
    """As v0.1 has it, the sum over the runs that report any."""
    totals = {}
    for arm in ARMS:
        given = [run["tokens"] for _, side, run in runs if side == arm and isinstance(run.get("tokens"), dict)]
        known = [each for each in given if all(type(each.get(key)) is int for key in ("input", "output"))]
        if not known:
            return None
        totals[arm] = {f"{key}Tokens": sum(each[key] for each in known) for key in ("input", "output")}
    return totals


def _vendor(document: Mapping[str, Any], version: str, runs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    suite = document.get("suite")
    kinds = {each.get("type") for run in runs for each in run.get("graders") or () if isinstance(each.get("type"), str)}
    optional = {
        # Where it is an object it holds paths of the machine that it ran on.
        "suite": suite if isinstance(suite, str) else None,
        "version": isinstance(document.get("claudeVersion"), str) and document["claudeVersion"],
        "partial": document.get("partial") is True,
        "skippedGraderTypes": sorted(kinds - set(_KNOWN_GRADERS)),
    }
    known = {key: value for key, value in optional.items() if value}
    return {"tool": "claude plugin eval", "schemaVersion": version, "cases": len(document["cases"]), **known}
