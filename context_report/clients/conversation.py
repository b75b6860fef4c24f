"""Follows a conversation with a real model from the traffic at the gateway, which the sandbox cannot rewrite."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from context_report.llm.gateway.wire_formats import Call, Request
from context_report.llm.reply_readers import Outcome

_TURNS_TO_TRIGGER = 4


@dataclass
class Conversation:
    """The state of a client's main conversation, told apart from its side requests and its subagents.

    A request with the header `aside_header` is a subagent's. `skills_in` names the skills that a tool call invokes.
    With `until_skill`, the conversation is ended once that skill is invoked, or after a few turns.
    """

    aside_header: str
    skills_in: Callable[[Call], Iterable[str]]
    until_skill: str | None = None
    skills: list[str] = field(default_factory=list)
    last: Outcome | None = None
    """How the latest request of the main conversation went."""
    ended: bool = False
    """Whether we ended the conversation before the client did."""
    lost: bool = False
    """Whether other requests followed the last reply's tool calls, and none has continued from those calls."""
    _replies: list[Outcome] = field(default_factory=list)

    @property
    def triggered(self) -> bool:
        """Whether the model has invoked the skill that we wait for."""
        return self.until_skill in self.skills

    @property
    def failure(self) -> Outcome | None:
        """The outcome of the latest request, if that failed."""
        return self.last if self.last and self.last.ending == "failed" else None

    def hear(self, request: Request, headers: Mapping[str, str], outcome: Outcome) -> bool:
        """Record a request and its outcome. Return True if there is no more to learn, so the client can stop."""
        if self.ended:
            return True
        called = (skill for call in outcome.calls.values() for skill in self.skills_in(call))
        self.skills = list(dict.fromkeys([*self.skills, *called]))
        # A call for a title or a verdict offers no tools.
        is_turn = len(request.tools) > 1 and self.aside_header not in headers
        if is_turn and not self._continues_conversation(request):
            self.lost = bool(self._replies[-1].calls)
        elif is_turn:
            self.last, self.lost = outcome, False
            if outcome.ending != "failed":
                self._replies.append(outcome)
            # A client asks for the rest of an answer that was cut, and that rest would pass for a whole one.
            self.ended = outcome.ending in ("truncated", "refused")
        if self.until_skill is not None:
            self.ended |= self.triggered or len(self._replies) >= _TURNS_TO_TRIGGER
        return self.ended

    def _continues_conversation(self, request: Request) -> bool:
        """Return whether the request contains the last reply, which a subagent's request does not."""
        if not self._replies:
            return True
        reply = self._replies[-1]
        if reply.calls:
            return any(id in given for id in reply.calls for given in request.call_ids)
        return reply.text.strip() in "".join(request.texts)
