"""Following a trial from what passes the gateway, which nothing in the sandbox can rewrite."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from context_report.llm.gateway.wire_formats import Call, Request
from context_report.llm.reply_readers import Outcome

_TURNS_TO_TRIGGER = 4


@dataclass
class Conversation:
    aside_header: str
    skills_in: Callable[[Call], Iterable[str]]
    until_skill: str | None = None
    skills: list[str] = field(default_factory=list)
    last: Outcome | None = None
    """How the latest request of the main conversation went."""
    ended: bool = False
    """We ended it, and the client did not."""
    lost: bool = False
    """Others have spoken since the last reply's calls, and nothing has gone on from those."""
    _replies: list[Outcome] = field(default_factory=list)

    @property
    def triggered(self) -> bool:
        return self.until_skill in self.skills

    def hear(self, request: Request, headers: Mapping[str, str], outcome: Outcome) -> bool:
        """Whether there is no more to learn."""
        if self.ended:
            return True
        called = (skill for call in outcome.calls.values() for skill in self.skills_in(call))
        self.skills = list(dict.fromkeys([*self.skills, *called]))
        # A call for a title or a verdict offers no tools.
        is_turn = len(request.tools) > 1 and self.aside_header not in headers
        if is_turn and not self._goes_on(request):
            self.lost = bool(self._replies[-1].calls)
        elif is_turn:
            self.last, self.lost = outcome, False
            self._replies += [] if outcome.ending == "failed" else [outcome]
            # A client asks for the rest of an answer that was cut, and that rest would pass for a whole one.
            self.ended = outcome.ending in ("truncated", "refused")
        if self.until_skill is not None:
            self.ended |= self.triggered or len(self._replies) >= _TURNS_TO_TRIGGER
        return self.ended

    def _goes_on(self, request: Request) -> bool:
        """Whether it holds the last reply, as a subagent's request does not."""
        if not self._replies:
            return True
        reply = self._replies[-1]
        if reply.calls:
            return any(id in given for id in reply.calls for given in request.call_ids)
        return reply.text.strip() in "".join(request.texts)
