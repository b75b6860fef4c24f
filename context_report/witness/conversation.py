"""Following a trial from what passes the gateway, which nothing in the sandbox can rewrite."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from context_report.gateway.metering import Outcome
from context_report.gateway.wire import Call, Request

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
        if self._is_main(request, headers):
            self.last = outcome
            self._replies += [] if outcome.ending == "failed" else [outcome]
            # A client asks for the rest of an answer that was cut, and that rest would pass for a whole one.
            self.ended = outcome.ending in ("truncated", "refused")
        if self.until_skill is not None:
            self.ended |= self.triggered or len(self._replies) >= _TURNS_TO_TRIGGER
        return self.ended

    def _is_main(self, request: Request, headers: Mapping[str, str]) -> bool:
        """A call for a title or a verdict offers no tools, and a subagent's does not go on from the last reply."""
        if len(request.tools) < 2 or self.aside_header in headers:
            return False
        if not self._replies:
            return True
        reply = self._replies[-1]
        if reply.calls:
            return any(id in given for id in reply.calls for given in request.call_ids)
        return reply.text.strip() in "".join(request.texts)
