"""Finds each skill, command, subagent and instruction file in what the client sent to the model."""

from collections.abc import Sequence

from context_report.artifacts.components import TextComponent
from context_report.clients.request_diff import body_arrived, listing_status, text_status
from context_report.clients.scenario import PROMPT, ClientRun, Step
from context_report.llm.gateway.wire_formats import Call
from context_report.probes.context import ProbeContext
from context_report.probes.live.session import Conversation, LiveSession, runs_commands

ARRIVES = ("listed", "loaded", "cut", "name-only")
"""The statuses of a component of which the model gets something."""

_MOST_RETRIES = 8


def status_in(live: LiveSession, conversation: Conversation, context: ProbeContext, text: TextComponent) -> str | None:
    """Return a component's status in the first request: "absent" if it is not there, None if that cannot be told."""
    if text.is_sent_whole:
        return text_status(conversation.addition, context.artifact, text)
    status = listing_status(conversation.addition, context.artifact, context.profile, text)
    if status == "absent" and text.status == "unlisted":
        offered = live.client.driver.user_commands(conversation.client_run.stdout)
        return "unlisted" if offered and text.listed_as in offered else None
    return status


def bodies_arrived(live: LiveSession, listed: Sequence[TextComponent]) -> dict[str, bool | None]:
    """Return, by the file of each `listed` skill and command, whether its body arrived once it was invoked."""
    quiet = Step(muted=live.prompt_guards([live.context]))
    return _invoked_by_tool(live, listed, quiet) | _named_in_prompt(live, listed, quiet)


def _invoked_by_tool(live: LiveSession, listed: Sequence[TextComponent], quiet: Step) -> dict[str, bool | None]:
    conversation = live.conversation()
    arrived = {}
    for number, text in enumerate(conversation.invoked, 1):
        if text in listed:
            arrived[text.place.path] = _arrived(live, text, conversation.client_run, number)
    # They shared a conversation, and one skill can keep the model from calling the next.
    doubtful = [text for text in conversation.invoked[1:] if arrived.get(text.place.path) is False]
    for text in doubtful[:_MOST_RETRIES]:
        call = live.client.driver.skill_call(text.listed_as)
        assert isinstance(call, Call)
        arrived[text.place.path] = _arrived(live, text, live.run([live.package()], [quiet, Step([call])]), 1)
    for text in doubtful[_MOST_RETRIES:]:
        if arrived[text.place.path] is False:
            arrived[text.place.path] = None
    return arrived


def _named_in_prompt(live: LiveSession, listed: Sequence[TextComponent], quiet: Step) -> dict[str, bool | None]:
    """Some clients have no tool for skills, and load those that the user's prompt names."""
    invoked = live.conversation().invoked
    named = [
        text for text in live.listed_skills() if text in listed and text not in invoked and text.listed_as.isascii()
    ]
    if not named:
        return {}
    mentions = [str(live.client.driver.skill_call(text.listed_as)) for text in named]
    request = live.run([live.package()], [quiet], prompt=" ".join([PROMPT, *mentions])).opening
    if request is None:
        return dict.fromkeys(text.place.path for text in named)
    return {text.place.path: body_arrived(text, request.texts) for text in named}


def _arrived(live: LiveSession, text: TextComponent, client_run: ClientRun, number: int) -> bool | None:
    record = client_run.completed(number)
    if record is None:
        return None
    sent: list[str] = []
    for later in client_run.phases[number:]:
        sent += later.texts
    seen = body_arrived(text, sent)
    # A guard can refuse the call, and a command that the body runs can fail for want of a program.
    if live.isolated:
        refused = bool(record.hook_runs) and not record.ran
    else:
        refused = any(hook.is_guard for hook in live.context.artifact.hooks)
    if not seen and (refused or runs_commands(text)):
        return None
    return seen
