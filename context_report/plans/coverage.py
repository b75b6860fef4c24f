"""Do the plans answer the request, and does a step stand behind each requirement?"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from context_report._util.text import short
from context_report.plans.model import Json, Plan, describe, requirement, words_of


def uncovered(plan: Plan) -> Iterator[str]:
    if not plan.requirements:
        yield f'{plan.name}: has no "requirements", so there is nothing to prove'
    covered = {id for step in plan.steps.values() for id in step["covers"]}
    for each in plan.requirements:
        if each["priority"] != "may" and each["id"] not in covered:
            yield f"{plan.name}: no step covers the requirement {short(each['id'])}"


def unanswered(request: Mapping[str, Any], plans: Sequence[Plan]) -> Iterator[str]:
    for asked in request["requirements"]:
        wanted = requirement(asked)
        holders = [plan for plan in plans if wanted in _spelt_out(plan)]
        if not holders:
            yield f"the request's {short(wanted['id'])} is in no plan with the same description and priority"
        elif wanted["priority"] != "may":
            steps = [step for plan in holders for step in plan.steps.values() if wanted["id"] in step["covers"]]
            planned = [_comparable(check) for step in steps for check in step["verify"]]
            for check in (check for check in asked["acceptance_checks"] if _comparable(check) not in planned):
                yield f"no step that covers {short(wanted['id'])} has its acceptance check, as given: {describe(check)}"


def _spelt_out(plan: Plan) -> list[Json]:
    """A requirement that is a bare string has no id of its own, so it answers no request."""
    return [requirement(each) for each in plan.contract["requirements"] if isinstance(each, dict)]


def _comparable(check: Json) -> Json:
    if check["type"] == "pytest":
        return {"expect_exit": 0, **check, "args": words_of(check)}
    return {**check, "type": "run"} if check["type"] == "exec" else check
