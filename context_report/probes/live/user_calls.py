"""Calls, as a user would, the skills and commands that the client does not list for the model."""

import re
from collections.abc import Sequence

from context_report.artifacts.components import TextComponent
from context_report.clients.request_diff import body_arrived
from context_report.clients.scenario import PROMPT, Step
from context_report.llm.gateway.wire_formats import Request
from context_report.probes.context import ProbeContext
from context_report.probes.live.session import LiveSession, runs_commands

_MOST_RUNS = 8
_PLAIN_NAME = re.compile(r"[\w:./-]+", re.ASCII)


def is_never_listed(context: ProbeContext, text: TextComponent) -> bool:
    """Return whether the client tells the model of no part of this kind, so that only users can call them."""
    rules = context.profile.prose.get((text.kind, "plugin" if context.artifact.in_plugin else "project"))
    return rules is not None and not rules.listing


def called_by_user(live: LiveSession, unlisted: Sequence[TextComponent]) -> dict[str, bool | None]:
    """Return, by the file of each part that a user can call, whether its text then reached the model.

    It is None where the run does not tell, and for the parts beyond our limit of runs.
    """
    driver = live.client.driver
    wanted = [text for text in unlisted if text.loads and text.kind in driver.user_prefix]
    called: dict[str, bool | None] = dict.fromkeys(text.place.path for text in wanted)
    wanted = [text for text in wanted if _PLAIN_NAME.fullmatch(text.listed_as) and live.may_invoke(text)]
    # A client with no tool for skills takes any number of mentions in one prompt.
    if wanted and isinstance(driver.skill_call(""), str):
        request = _request_after(live, " ".join([PROMPT, *(_mention(live, text) for text in wanted)]))
        return called | {text.place.path: _arrived(text, request) for text in wanted}
    wanted.sort(key=runs_commands)
    for text in wanted[:_MOST_RUNS]:
        called[text.place.path] = _arrived(text, _request_after(live, _mention(live, text)))
    return called


def _mention(live: LiveSession, text: TextComponent) -> str:
    return live.client.driver.user_prefix[text.kind] + text.listed_as


def _request_after(live: LiveSession, prompt: str) -> Request | None:
    """Return the first request for a prompt. Nothing is approved, so a shell line that needs approval does not run."""
    quiet = Step(muted=live.prompt_guards([live.context]))
    return live.run([live.package()], [quiet], prompt=prompt, granted=False).opening


def _arrived(text: TextComponent, request: Request | None) -> bool | None:
    if request is None:
        return None
    arrived = body_arrived(text, request.texts)
    return None if not arrived and runs_commands(text) else arrived
