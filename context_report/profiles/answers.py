"""How a client reads a hook's exit code and output, and what of it the client throws away."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any

from context_report._util.files import parse_json
from context_report._util.text import short
from context_report.profiles.profile import Event, Profile
from context_report.sandbox import Run

# Every place where a hook written for some client, or from memory, puts its verdict or its text.
_VERDICT_PATHS = (
    "hookSpecificOutput.permissionDecision",
    "hookSpecificOutput.decision.behavior",
    "hookSpecificOutput.decision",
    "permissionDecision",
    "permission_decision",
    "decision",
    "permission",
    "behavior",
    "action",
)
_CONTEXT_PATHS = ("hookSpecificOutput.additionalContext", "additionalContext", "additional_context", "context")
_REFUSALS = ("deny", "denied", "block", "blocked", "ask", "reject")
_CONSENTS = ("allow", "allowed", "approve", "approved")
_MEANT_AS_JSON = re.compile(
    r"""["']?(hookSpecificOutput|permissionDecision|additionalContext)["']?\s*:|["'](decision|permission)["']\s*:"""
)
_STRENGTH = ("deny", "ask", "allow")


@dataclass(frozen=True)
class Discarded:
    """Output that was meant for the client and has no effect. `harmless` if it only said "go on"."""

    cause: str
    fix: str
    harmless: bool = False


@dataclass(frozen=True)
class Answer:
    decision: str | None
    """deny, ask, an explicit allow, or None when the hook leaves it to the client."""
    why: str
    stated: str | None = None
    """The verdict in its JSON as written, whether or not the client reads it there."""
    context: str = ""
    rewrite: Any = None
    discarded: Discarded | None = None

    @property
    def blocks(self) -> bool:
        return self.decision in ("deny", "ask")


def strongest(decisions: list[str | None]) -> str | None:
    return next((decision for decision in _STRENGTH if decision in decisions), None)


def detaches(profile: Profile, run: Run) -> bool:
    """Whether the hook told the client, in its first line, not to wait for it."""
    first = _json_object(run.stdout.lstrip().partition("\n")[0].strip()) or {}
    return bool(profile.hooks.detach_key) and first.get(profile.hooks.detach_key) is True


def read_answer(
    profile: Profile, event: Event, run: Run, *, fail_closed: bool, waited: bool, in_plugin: bool = False
) -> Answer:
    """`fail_closed` is the handler's own setting; `waited` is false for one that runs in the background."""
    if detaches(profile, run):
        run, waited = replace(run, stdout=run.stdout.lstrip().partition("\n")[2]), False
    failure = "deny" if fail_closed and waited and event.guard else None
    if run.exit_code is None:
        return Answer(failure, "it times out" if run.stopped == "timeout" else f"it passes our {run.stopped} limit")
    text = run.stdout.strip()
    output = _json_object(text)
    verdict = _first(output, _VERDICT_PATHS)
    stated = verdict[1] if verdict else None
    refuses = (stated or "").lower() in _REFUSALS
    invalid = _invalidity(profile, event, text, output)
    read = run.exit_code == 0 or profile.hooks.reads_json_on_failure
    decision = _decision(event, output) if read and not invalid else None
    exit_blocks = _exit_blocks(profile, event, run)
    if exit_blocks and in_plugin and event.excused_errors and re.search(event.excused_errors, run.stderr):
        why = f"it exits {run.exit_code} but says that a file is missing, so {profile.title} takes it to be broken"
        return Answer(failure, why, stated)
    if exit_blocks and output is not None and profile.hooks.json_outranks_exit and decision not in ("deny", "ask"):
        why = f"it exits {run.exit_code} but prints JSON that does not refuse, and {profile.title} goes by the JSON"
        return Answer(None, why, stated, discarded=Discarded(why, _how_to_answer(event)))

    if not waited and (exit_blocks or decision in ("deny", "ask")) and event.guard:
        lost = Discarded("it runs in the background, so its refusal comes too late", "Remove `async`.")
        return Answer(None, lost.cause, stated, discarded=lost)
    if exit_blocks:
        return Answer("deny", f"it exits {run.exit_code}, which blocks", stated)
    if run.exit_code != 0 and decision not in ("deny", "ask"):
        why = _failed_exit(profile, event, run.exit_code)
        lost_json = Discarded(f"{why}, and its JSON is not read", "Exit 0 after printing a decision.")
        return Answer(failure, why, stated, discarded=lost_json if refuses and not failure else None)
    if invalid:
        whole = text.endswith("}") or profile.hooks.cut_json_is_failure
        schema_error = output is not None or (text.startswith("{") and whole)
        decision = failure if schema_error else None
        lost = Discarded(invalid, _how_to_answer(event), harmless=stated is not None and not refuses)
        context = text if output is None and event.stdout_is_context and not schema_error else ""
        return Answer("deny" if event.text_blocks else decision, invalid, stated, context, discarded=lost)
    if output is None:
        if text and event.text_blocks:
            return Answer("deny", "it prints text that is not JSON, which blocks")
        return Answer(None, "it exits 0 with no decision", context=text if event.stdout_is_context else "")

    context_found = _first(output, event.context)
    discarded = None
    consents = event.guard and stated in _CONSENTS and stated not in profile.hooks.enums.get("decision", ())
    if verdict and decision is None and (refuses or consents):
        cause = f'{profile.title} does not read `{verdict[0]}`: "{short(stated, 20)}" on {event.name}'
        discarded = Discarded(f"{cause}. {_how_to_answer(event)}", _how_to_answer(event), harmless=not refuses)
    elif not context_found and (meant := _first(output, _CONTEXT_PATHS)):
        fix = f"Put it in `{event.context[0]}`." if event.context else "Move it to an event that takes context."
        discarded = Discarded(f"{profile.title} does not read `{meant[0]}` on {event.name}", fix)
    why = f"its JSON says {decision}" if decision else "it exits 0 with no decision"
    if not decision and output.get("continue") is False:
        why = "`continue: false` ends the turn only after the action has run"
        if "hookSpecificOutput.permissionDecision" in event.decisions:
            discarded = discarded or Discarded(why, _how_to_answer(event))
    rewrite = _at(output, event.rewrite) if event.rewrite else None
    context = context_found[1] if context_found else ""
    return Answer(decision, discarded.cause if discarded else why, stated, context, rewrite, discarded)


def context_sent(profile: Profile, text: str) -> str:
    """What the model gets of a text that a hook adds."""
    rules = profile.hooks
    if not rules.context_limit or len(text) <= rules.context_limit:
        return text
    tail = text[max(len(text) - rules.context_tail, rules.context_preview) :]
    return text[: rules.context_preview] + (tail and f"…{tail}")


def _json_object(text: str) -> dict[str, Any] | None:
    try:
        value = parse_json(text) if text.startswith("{") else None
    except json.JSONDecodeError:
        return None
    return value if isinstance(value, dict) else None


def _at(output: Any, path: str) -> Any:
    for key in path.split("."):
        output = output.get(key) if isinstance(output, dict) else None
    return output


def _first(output: dict[str, Any] | None, paths: Any) -> tuple[str, str] | None:
    found = ((path, _at(output, path)) for path in paths)
    return next(((path, value) for path, value in found if isinstance(value, str) and value), None)


def _decision(event: Event, output: dict[str, Any] | None) -> str | None:
    decisions = []
    for path, meanings in event.decisions.items():
        value = _at(output, path)
        decisions.append(meanings.get(json.dumps(value) if isinstance(value, bool) else str(value)))
    return strongest(decisions)


def _invalidity(profile: Profile, event: Event, text: str, output: dict[str, Any] | None) -> str | None:
    if output is None:
        if not _MEANT_AS_JSON.search(text) or not (text.endswith("}") or re.search(r"^\s*\{", text, re.M)):
            return None
        if "```" in text and not text.startswith(("{", "```")):
            return None  # Prose that shows JSON as an example.
        if text.startswith("{") and text.endswith("}"):
            return "stdout is not valid JSON, so none of it is read"
        return "stdout holds other text beside the JSON, or the JSON is cut short, so it is not read as JSON"
    if profile.hooks.needs_event_name and output.get("hookSpecificOutput") is not None:
        named = _at(output, "hookSpecificOutput.hookEventName")
        if named != event.name:
            problem = "is missing" if named is None else f'is "{short(named, 30)}"'
            return f'`hookSpecificOutput.hookEventName` {problem} and must be "{event.name}", so none of it is read'
    for path, allowed in profile.hooks.enums.items():
        if (value := _at(output, path)) is not None and value not in allowed:
            return f'`{path}` is "{short(value, 20)}", not one of {", ".join(allowed)}, so none of it is read'
    return None


def _exit_blocks(profile: Profile, event: Event, run: Run) -> bool:
    code = run.exit_code
    blocking = {"none": False, "2": code == 2, "above-1": code not in (0, 1), "any": code != 0}
    reason = run.stderr.strip() or (event.blocking_exits == "above-1" and run.stdout.strip())
    return blocking[event.blocking_exits] and bool(reason or profile.hooks.blocks_without_reason)


def _failed_exit(profile: Profile, event: Event, code: int) -> str:
    if code == 2 and event.blocking_exits != "none":
        return f"it exits 2 with no reason on stderr, which {profile.title} does not take as a block"
    return f"it exits {code}, which {profile.title} treats as a non-blocking error on {event.name}"


def _how_to_answer(event: Event) -> str:
    if not event.decisions:
        return "Print one JSON object and nothing else; this event takes no decision."
    path = max(event.decisions, key=len)
    word = next(value for value, meaning in event.decisions[path].items() if meaning == "deny")
    named = f' beside `hookEventName`: "{event.name}"' if path.startswith("hookSpecificOutput") else ""
    return f'Print one JSON object and nothing else; a refusal is `{path}`: "{word}"{named}.'
