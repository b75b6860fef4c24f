"""Validates a plan or a request: first against its schema, and then by the rules that a schema cannot express."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from context_report._util.text import short
from context_report._util.validation import problems_against, repeats, unknown_key
from context_report.plans.pins import why_not_pinnable
from context_report.plans.plan import Json, Plan, checks_of, command_words, contract_of

_HERE = Path(__file__).parent
_COMMAND_KEYS = ("type", "expect_exit", "timeout", "output_regex", "max_output_bytes", "junit")
_CHECK_KEYS = {
    **dict.fromkeys(("run", "exec"), (*_COMMAND_KEYS, "argv", "cmd", "formal_planning")),
    "pytest": (*_COMMAND_KEYS, "args"),
    "file_exists": ("type", "path"),
    "regex": ("type", "path", "pattern", "max_bytes"),
}
_STEP_KEYS = ("id", "title", "verify", "covers", "depends_on", "outputs", "requires_outputs", "status")
_PLAN_KEYS = ("task", "created", "id", "requirements", "required_tools", "snapshot", "protected", "held_out", "steps")


def plan_problems(document: Any) -> list[str]:
    """Return all that makes a plan invalid."""
    problems = problems_against(_HERE / "plan.schema.json", document)
    if problems:
        return problems
    plan = Plan("", contract_of(document))
    problems = [*_plan_problems(plan, document)]
    return problems or [*_graph_problems(plan)]


def request_problems(document: Any) -> list[str]:
    """Return all that makes a request invalid."""
    problems = problems_against(_HERE / "request.schema.json", document)
    if problems:
        return problems
    wanted = document["requirements"]
    problems = [f"the requirement {short(id)} is given twice" for id in repeats(each["id"] for each in wanted)]
    for each in wanted:
        for check in each.get("acceptance_checks", ()):
            problems += (f"requirement {short(each['id'])}: {problem}" for problem in _check_problems(check))
    return problems


def unread_keys(document: Mapping[str, Any]) -> Iterator[str]:
    """Yield a warning for each key that we do not read.

    A valid plan may have keys of its own, but a misspelt one of ours would drop a condition unseen.
    """
    found: list[tuple[str, Mapping[str, Any], tuple[str, ...]]] = [("the plan", document, _PLAN_KEYS)]
    for step, contract in zip(document["steps"], contract_of(document)["steps"], strict=True):
        found.append((f"step {step['id']}", step, _STEP_KEYS))
        found += ((f"a check of step {step['id']}", each, _CHECK_KEYS[each["type"]]) for each in checks_of(contract))
    for where, given, known in found:
        yield from (f"{where}: has no effect: {unknown_key(key, known)}" for key in given if key not in known)


def unsupported_checks(plan: Plan) -> Iterator[str]:
    """Yield a message for each step with a check that only plan-auditor can run."""
    for step in plan.contract["steps"]:
        if any("formal_planning" in check for check in checks_of(step)):
            yield f"step {step['id']}: formal planning is not supported here; audit this plan with plan-auditor"


def _plan_problems(plan: Plan, document: Json) -> Iterator[str]:
    try:
        datetime.fromisoformat(document["created"])
    except ValueError:
        yield f"created: {short(document['created'])!r} is not a time such as 2026-01-31T09:00:00Z"
    for path in (*document.get("snapshot", ()), *document.get("protected", ())):
        yield from _path_problems(path)
    if not document.get("held_out", "").isprintable():
        yield "held_out: the path holds a control character"
    yield from filter(None, map(why_not_pinnable, plan.contract["protected"]))
    steps = plan.contract["steps"]
    requirement_ids = [each["id"] for each in plan.requirements]
    step_ids = [step["id"] for step in steps]
    yield from (f"the requirement {short(id)} is given twice" for id in repeats(requirement_ids))
    yield from (f"the step {id} is given twice" for id in repeats(step_ids))
    for step, given in zip(steps, document["steps"], strict=True):
        for problem in _step_problems(step, given, step_ids, requirement_ids):
            yield f"step {step['id']}: {problem}"


def _step_problems(step: Json, given: Json, step_ids: list[int], requirement_ids: list[str]) -> Iterator[str]:
    """Yield the problems of one step. `given` is the step as it was written, without its defaults."""
    for check in checks_of(step):
        yield from _check_problems(check)
    if len(step_ids) > 1 and "depends_on" not in given:
        yield 'with several steps, each needs "depends_on", even if it is []'
    for id in step["depends_on"]:
        if id not in step_ids:
            yield f"depends on the step {id}, and there is none"
    for id in step["covers"]:
        if id not in requirement_ids:
            yield f"covers {short(id)}, which is no requirement"
    for name in repeats(output["name"] for output in step["outputs"]):
        yield f"has two outputs named {short(name)}"


def _graph_problems(plan: Plan) -> Iterator[str]:
    """Yield the problems of the dependencies between steps: cycles, and outputs that are not there."""
    stuck = [str(step["id"]) for step in plan.contract["steps"] if step["id"] not in plan.steps]
    if stuck:
        yield f"these steps wait for each other, or for such a step: {', '.join(stuck)}"
    for id, step in plan.steps.items():
        for need in step["requires_outputs"]:
            if need["step"] not in plan.ancestors([id]):
                yield f"step {id}: requires an output of step {need['step']}, on which it does not depend"
            elif all(output["name"] != need["name"] for output in plan.steps[need["step"]]["outputs"]):
                yield f"step {id}: requires the output {short(need['name'])}, which step {need['step']} does not have"
        for parent in sorted({*step["depends_on"]} - {need["step"] for need in step["requires_outputs"]}):
            yield f'step {id}: depends on step {parent}, so "requires_outputs" must name one of its outputs'


def _check_problems(check: Json) -> Iterator[str]:
    if check["type"] in ("file_exists", "regex"):
        yield from _path_problems(check["path"])
    else:
        try:
            if any("\0" in word for word in command_words(check)):
                yield "a command cannot hold a NUL"
            if re.search("[\ud800-\udfff]", "".join(command_words(check))):
                yield "a command cannot hold half a character (a lone surrogate)"
        except ValueError as error:
            yield f"a command cannot be split into words: {str(error).lower()}"
    if "junit" in check:
        yield from _path_problems(check["junit"])
        if not check["junit"].endswith(".xml") or re.search(r"[^/]\*\*|\*\*[^/]", check["junit"]):
            yield f"junit: {short(check['junit'])!r} must name .xml files, with ** only as a whole folder"
    for pattern in (check[key] for key in ("pattern", "output_regex") if key in check):
        try:
            re.compile(pattern)
        except (re.error, RecursionError, OverflowError) as error:
            yield f"{short(pattern)!r} is not a regular expression: {error}"


def _path_problems(path: str) -> Iterator[str]:
    if PurePosixPath(path).is_absolute() or {*PureWindowsPath(path).parts} & {".."} or not path.isprintable():
        yield f"the path {short(path)!r} must be relative to the workspace, with no .. and no control character"
