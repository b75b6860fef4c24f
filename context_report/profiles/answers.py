"""Reads a hook's exit code and output as a client would, and says what of it the client discards."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from context_report._util.files import parse_json
from context_report._util.nested import dig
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
_REFUSALS = ("deny", "denied", "block", "blocked", "ask", "reject")
_CONSENTS = ("allow", "allowed", "approve", "approved")
_MEANT_AS_JSON = re.compile(
    r"""["']?(hookSpecificOutput|permissionDecision|additionalContext)["']?\s*:|["'](decision|permission)["']\s*:"""
)
_STRENGTH = ("deny", "ask", "allow")
_BLOCKING = ("deny", "ask")
_EVENT_NAME_PATH = "hookSpecificOutput.hookEventName"
_NO_DECISION = "it exits 0 with no decision"


class AnswerCode(Enum):
    """How the client read a hook's answer. Code branches on this, and never on the sentence in `Answer.why`."""

    STOPPED = auto()
    """The hook did not end by itself."""
    EXIT_BLOCKS = auto()
    """Its exit code blocks the action."""
    EXIT_EXCUSED = auto()
    """Its exit code would block, but its stderr makes the client take it to be broken."""
    EXIT_OUTRANKED = auto()
    """Its exit code would block, but the client goes by its JSON, which does not refuse."""
    EXIT_WITHOUT_REASON = auto()
    """It exits 2, but the client blocks only if there is also a reason on stderr."""
    NON_BLOCKING_ERROR = auto()
    """The client takes its exit code as an error that blocks nothing."""
    TOO_LATE = auto()
    """It refuses, but runs in the background."""
    INVALID_OUTPUT = auto()
    """Its output was meant as JSON, and the client reads none of it."""
    TEXT_BLOCKS = auto()
    """It prints plain text, which blocks on this event."""
    SILENCE_BLOCKS = auto()
    """It prints nothing, which blocks because it is set to fail closed."""
    JSON_DECISION = auto()
    """Its JSON holds a decision that the client reads."""
    NO_DECISION = auto()
    """It exits 0 with no decision, and nothing that it printed as JSON is discarded."""
    VERDICT_NOT_READ = auto()
    """Its JSON holds a verdict in a place or a word that the client does not read."""
    EVENT_TAKES_NO_DECISION = auto()
    """Its JSON holds a verdict, on an event that takes none."""
    CONTEXT_NOT_READ = auto()
    """Its JSON holds text for the model in a place that the client does not read."""
    ENDS_TURN = auto()
    """Its JSON says `continue: false`, which lets the action run first."""


@dataclass(frozen=True)
class Discarded:
    """Output that was meant for the client and has no effect."""

    cause: str
    fix: str
    harmless: bool = False
    """Whether the output only said "go on", so that nothing is lost."""
    names_other_event: bool = False
    """Whether it is discarded because its `hookEventName` is that of another event."""


@dataclass(frozen=True)
class Answer:
    """What the client makes of one run of a hook."""

    decision: str | None
    """deny, ask, an explicit allow, or None when the hook leaves it to the client."""
    code: AnswerCode
    why: str
    """The code as a clause for a message."""
    stated: str | None = None
    """The verdict in its JSON as written, whether or not the client reads it there."""
    context: str = ""
    """The text that the hook adds to what the model sees."""
    rewrite: Any = None
    """The input that the hook gives the tool in place of the model's."""
    discarded: Discarded | None = None

    @property
    def blocks(self) -> bool:
        """Whether the action is kept from running, at least until the user allows it."""
        return self.decision in _BLOCKING

    @property
    def undecided(self) -> bool:
        """Whether the hook exited 0 and gave no decision, or gave one on an event that takes none."""
        return self.code in (AnswerCode.NO_DECISION, AnswerCode.EVENT_TAKES_NO_DECISION)

    @property
    def exit_ignored(self) -> bool:
        """Whether the hook failed with an exit code that the client does not take as a block."""
        return self.code in (AnswerCode.NON_BLOCKING_ERROR, AnswerCode.EXIT_WITHOUT_REASON)


def strongest(decisions: list[str | None]) -> str | None:
    """Return the decision that wins among several: deny, then ask, then allow."""
    return next((decision for decision in _STRENGTH if decision in decisions), None)


def detaches(profile: Profile, run: Run) -> bool:
    """Tell whether the hook told the client, in its first line, not to wait for it."""
    first = _json_object(run.stdout.lstrip().partition("\n")[0].strip()) or {}
    return bool(profile.hooks.detach_key) and first.get(profile.hooks.detach_key) is True


def read_answer(
    profile: Profile, event: Event, run: Run, *, fail_closed: bool, waited: bool, in_plugin: bool = False
) -> Answer:
    """Read a hook's exit code and output as the client would.

    `fail_closed` is the handler's own setting. `waited` is false for a hook that runs in the background.
    """
    if detaches(profile, run):
        run = replace(run, stdout=run.stdout.lstrip().partition("\n")[2])
        waited = False
    on_failure = "deny" if fail_closed and waited and event.guard else None
    if run.exit_code is None:
        why = "it times out" if run.stopped == "timeout" else f"it passes our {run.stopped} limit"
        return Answer(on_failure, AnswerCode.STOPPED, why)
    return _AnswerReader(profile, event, run, on_failure).read(waited=waited, in_plugin=in_plugin)


class _AnswerReader:
    """Reads a run that ended by itself. `on_failure` is what the client decides when the hook fails."""

    def __init__(self, profile: Profile, event: Event, run: Run, on_failure: str | None) -> None:
        self.profile = profile
        self.event = event
        self.run = run
        self.on_failure = on_failure
        self.text = run.stdout.strip()
        self.output = _json_object(self.text)
        self.verdict_path, stated = _first(self.output, _VERDICT_PATHS) or ("", "")
        self.stated = stated or None
        self.states_refusal = stated.lower() in _REFUSALS
        self.invalid = _why_invalid(profile, event, self.text, self.output)
        reads_json = run.exit_code == 0 or profile.hooks.reads_json_on_failure
        self.decision = _decision(event, self.output) if reads_json and not self.invalid else None

    def read(self, *, waited: bool, in_plugin: bool) -> Answer:
        exit_code = self.run.exit_code
        exit_blocks = _exit_blocks(self.profile, self.event, self.run)
        json_blocks = self.decision in _BLOCKING
        overruled = self._exit_overruled(in_plugin=in_plugin) if exit_blocks else None
        if overruled:
            return overruled
        if not waited and (exit_blocks or json_blocks) and self.event.guard:
            lost = Discarded("it runs in the background, so its refusal comes too late", "Remove `async`.")
            return Answer(None, AnswerCode.TOO_LATE, lost.cause, self.stated, discarded=lost)
        if exit_blocks:
            return Answer("deny", AnswerCode.EXIT_BLOCKS, f"it exits {exit_code}, which blocks", self.stated)
        if exit_code != 0 and not json_blocks:
            return self._failed_exit()
        if self.invalid:
            return self._invalid_output(self.invalid)
        if self.output is None:
            return self._plain_text()
        return self._valid_json(self.output)

    def _exit_overruled(self, *, in_plugin: bool) -> Answer | None:
        """Return the answer if the client sets aside an exit code that would block."""
        title, exit_code, excused = self.profile.title, self.run.exit_code, self.event.excused_errors
        if in_plugin and excused and re.search(excused, self.run.stderr):
            why = f"it exits {exit_code} but says that a file is missing, so {title} takes it to be broken"
            return Answer(self.on_failure, AnswerCode.EXIT_EXCUSED, why, self.stated)
        if self.output is not None and self.profile.hooks.json_outranks_exit and self.decision not in _BLOCKING:
            why = f"it exits {exit_code} but prints JSON that does not refuse, and {title} goes by the JSON"
            lost = Discarded(why, _how_to_answer(self.event))
            return Answer(None, AnswerCode.EXIT_OUTRANKED, why, self.stated, discarded=lost)
        return None

    def _failed_exit(self) -> Answer:
        title, exit_code = self.profile.title, self.run.exit_code
        if exit_code == 2 and self.event.blocking_exits != "none":
            code = AnswerCode.EXIT_WITHOUT_REASON
            why = f"it exits 2 with no reason on stderr, which {title} does not take as a block"
        else:
            code = AnswerCode.NON_BLOCKING_ERROR
            why = f"it exits {exit_code}, which {title} treats as a non-blocking error on {self.event.name}"
        lost = None
        if self.states_refusal and not self.on_failure:
            lost = Discarded(f"{why}, and its JSON is not read", "Exit 0 after printing a decision.")
        return Answer(self.on_failure, code, why, self.stated, discarded=lost)

    def _invalid_output(self, why: str) -> Answer:
        event, text = self.event, self.text
        whole = text.endswith("}") or self.profile.hooks.cut_json_is_failure
        is_failure = self.output is not None or (text.startswith("{") and whole)
        decision = self.on_failure if is_failure else None
        if event.text_blocks:
            decision = "deny"
        named = _at(self.output, _EVENT_NAME_PATH)
        lost = Discarded(
            why,
            _how_to_answer(event),
            harmless=self.stated is not None and not self.states_refusal,
            names_other_event=self.profile.hooks.needs_event_name and named not in (None, event.name),
        )
        context = text if event.stdout_is_context and not is_failure else ""
        return Answer(decision, AnswerCode.INVALID_OUTPUT, why, self.stated, context, discarded=lost)

    def _plain_text(self) -> Answer:
        if self.text and self.event.text_blocks:
            return Answer("deny", AnswerCode.TEXT_BLOCKS, "it prints text that is not JSON, which blocks")
        if not self.text and self.on_failure and self.profile.hooks.silence_is_failure:
            why = f"it is set to fail closed and prints nothing, which {self.profile.title} takes as a failure"
            return Answer(self.on_failure, AnswerCode.SILENCE_BLOCKS, why)
        context = self.text if self.event.stdout_is_context else ""
        return Answer(None, AnswerCode.NO_DECISION, _NO_DECISION, context=context)

    def _valid_json(self, output: dict[str, Any]) -> Answer:
        event = self.event
        _, context = _first(output, event.context) or ("", "")
        lost_verdict = self._unread_verdict()
        lost_context = None if context else self._unread_context()
        lost = lost_verdict or lost_context
        if lost_verdict:
            code = AnswerCode.VERDICT_NOT_READ if event.decisions else AnswerCode.EVENT_TAKES_NO_DECISION
            why = lost_verdict.cause
        elif lost_context:
            code, why = AnswerCode.CONTEXT_NOT_READ, lost_context.cause
        elif self.decision:
            code, why = AnswerCode.JSON_DECISION, f"its JSON says {self.decision}"
        elif output.get("continue") is False:
            code, why = AnswerCode.ENDS_TURN, "`continue: false` ends the turn only after the action has run"
            if "hookSpecificOutput.permissionDecision" in event.decisions:
                lost = Discarded(why, _how_to_answer(event))
        else:
            code, why = AnswerCode.NO_DECISION, _NO_DECISION
        rewrite = _at(output, event.rewrite) if event.rewrite else None
        return Answer(self.decision, code, why, self.stated, context, rewrite, lost)

    def _unread_verdict(self) -> Discarded | None:
        event, stated = self.event, self.stated
        known_words = self.profile.hooks.enums.get("decision", ())
        consents = event.guard and stated in _CONSENTS and stated not in known_words
        if self.decision is not None or not (self.states_refusal or consents):
            return None
        cause = f'{self.profile.title} does not read `{self.verdict_path}`: "{short(stated, 20)}" on {event.name}'
        fix = _how_to_answer(event)
        return Discarded(f"{cause}. {fix}", fix, harmless=not self.states_refusal)

    def _unread_context(self) -> Discarded | None:
        event = self.event
        unread = unread_output(event, self.text)
        meant = _first(self.output, [path for path in unread if path.lower().endswith("context")])
        if not meant:
            return None
        fix = f"Put it in `{event.context[0]}`." if event.context else "Move it to an event that takes context."
        return Discarded(f"{self.profile.title} does not read `{meant[0]}` on {event.name}", fix)


def unread_output(event: Event, stdout: str) -> dict[str, Any]:
    """Return the values in a hook's JSON output that the profile does not know the client to read, by dotted path."""
    known = [*event.output_keys, *event.decisions, *event.context, event.rewrite, _EVENT_NAME_PATH]
    return dict(_outside(_json_object(stdout.strip()) or {}, "", known))


def _outside(output: dict[str, Any], prefix: str, known: list[str]) -> Iterator[tuple[str, Any]]:
    for key, value in output.items():
        path = prefix + key
        if path in known:
            continue
        if isinstance(value, dict) and any(each.startswith(f"{path}.") for each in known):
            yield from _outside(value, f"{path}.", known)
        else:
            yield path, value


def context_sent(profile: Profile, text: str) -> str:
    """Return what the model gets of a text that a hook adds, once the client has cut it to its limit."""
    rules = profile.hooks
    if not rules.context_limit or len(text) <= rules.context_limit:
        return text
    tail = text[max(len(text) - rules.context_tail, rules.context_preview) :]
    head = text[: rules.context_preview]
    return f"{head}…{tail}" if tail else head


def _json_object(text: str) -> dict[str, Any] | None:
    try:
        value = parse_json(text) if text.startswith("{") else None
    except json.JSONDecodeError:
        return None
    return value if isinstance(value, dict) else None


def _at(output: Any, path: str) -> Any:
    return dig(output, *path.split("."))


def _first(output: dict[str, Any] | None, paths: Iterable[str]) -> tuple[str, str] | None:
    """Return the first of the dotted paths that holds some text, with that text."""
    for path in paths:
        value = _at(output, path)
        if isinstance(value, str) and value:
            return path, value
    return None


def _decision(event: Event, output: dict[str, Any] | None) -> str | None:
    decisions = []
    for path, meanings in event.decisions.items():
        value = _at(output, path)
        word = json.dumps(value) if isinstance(value, bool) else str(value)
        decisions.append(meanings.get(word))
    return strongest(decisions)


def _why_invalid(profile: Profile, event: Event, text: str, output: dict[str, Any] | None) -> str | None:
    """Say why the client reads none of an output that was meant as JSON, or return None if it does read it."""
    if output is None:
        return _why_not_json(text)
    if profile.hooks.needs_event_name and output.get("hookSpecificOutput") is not None:
        named = _at(output, _EVENT_NAME_PATH)
        if named != event.name:
            problem = "is missing" if named is None else f'is "{short(named, 30)}"'
            return f'`{_EVENT_NAME_PATH}` {problem} and must be "{event.name}", so none of it is read'
    for path, allowed in profile.hooks.enums.items():
        value = _at(output, path)
        if value is not None and value not in allowed:
            return f'`{path}` is "{short(value, 20)}", not one of {", ".join(allowed)}, so none of it is read'
    return None


def _why_not_json(text: str) -> str | None:
    if not _MEANT_AS_JSON.search(text) or not (text.endswith("}") or re.search(r"^\s*\{", text, re.M)):
        return None
    if "```" in text and not text.startswith(("{", "```")):
        return None  # Prose that shows JSON as an example.
    if text.startswith("{") and text.endswith("}"):
        return "stdout is not valid JSON, so none of it is read"
    return "stdout holds other text beside the JSON, or the JSON is cut short, so it is not read as JSON"


def _exit_blocks(profile: Profile, event: Event, run: Run) -> bool:
    code = run.exit_code
    blocking = {"none": False, "2": code == 2, "above-1": code not in (0, 1), "any": code != 0}
    reason = run.stderr.strip() or (event.blocking_exits == "above-1" and run.stdout.strip())
    return blocking[event.blocking_exits] and bool(reason or profile.hooks.blocks_without_reason)


def _how_to_answer(event: Event) -> str:
    if not event.decisions:
        return "Print one JSON object and nothing else; this event takes no decision."
    path = max(event.decisions, key=len)
    word = next(value for value, meaning in event.decisions[path].items() if meaning == "deny")
    named = f' beside `hookEventName`: "{event.name}"' if path.startswith("hookSpecificOutput") else ""
    return f'Print one JSON object and nothing else; a refusal is `{path}`: "{word}"{named}.'
