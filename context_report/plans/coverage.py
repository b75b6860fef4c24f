"""Checks that a step covers each requirement of a plan, and that the plans answer the request."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from context_report._util.text import short
from context_report.plans.plan import Json, Plan, command_words, describe, requirement


def uncovered_requirements(plan: Plan) -> Iterator[str]:
    """Yield a message for each requirement, other than a "may", that no step of the plan covers."""
    if not plan.requirements:
        yield f'{plan.name}: has no "requirements", so there is nothing to prove'
    covered = {id for step in plan.steps.values() for id in step["covers"]}
    for each in plan.requirements:
        if each["priority"] != "may" and each["id"] not in covered:
            yield f"{plan.name}: no step covers the requirement {short(each['id'])}"


def unanswered_requirements(request: Mapping[str, Any], plans: Sequence[Plan]) -> Iterator[str]:
    """Yield a message for each requirement or acceptance check of the request that the plans lack."""
    for asked in request["requirements"]:
        wanted = requirement(asked)
        holders = [plan for plan in plans if wanted in _requirements_with_ids(plan)]
        if not holders:
            yield f"the request's {short(wanted['id'])} is in no plan with the same description and priority"
            continue
        if wanted["priority"] == "may":
            continue
        planned = list(_checks_covering(wanted["id"], holders))
        for check in asked["acceptance_checks"]:
            if _comparable(check) not in planned:
                yield f"no step that covers {short(wanted['id'])} has its acceptance check, as given: {describe(check)}"


def _checks_covering(requirement_id: str, plans: Sequence[Plan]) -> Iterator[Json]:
    for plan in plans:
        for step in plan.steps.values():
            if requirement_id in step["covers"]:
                yield from map(_comparable, step["verify"])


def _requirements_with_ids(plan: Plan) -> list[Json]:
    """A requirement that is a bare string has no id of its own, so it answers no request."""
    return [requirement(each) for each in plan.contract["requirements"] if isinstance(each, dict)]


def _comparable(check: Json) -> Json:
    """Normalise a check, so that two spellings of the same one are equal."""
    if check["type"] == "pytest":
        return {"expect_exit": 0, **check, "args": command_words(check)}
    return {**check, "type": "run"} if check["type"] == "exec" else check
