"""Keeps what an agent and its model said to each other in one phase of an attempt."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

from context_report.campaigns.spec import Json
from context_report.llm.gateway.wire_formats import Call, Request
from context_report.llm.reply_readers import Outcome


@dataclass(frozen=True)
class Exchange:
    """One request and its reply. `sent` has only the texts that no earlier request had."""

    sent: list[str]
    outcome: Outcome
    is_aside: bool
    """Whether the client asked for something of its own, such as a title, and the reply was no part of the work."""

    def to_dict(self) -> Json:
        """Return the exchange as a transcript's file holds it."""
        outcome = self.outcome
        return {
            "sent": self.sent,
            "reply": outcome.text,
            "toolCalls": [
                {"id": id, "name": call.full_name, "input": call.input} for id, call in outcome.calls.items()
            ],
            "ending": outcome.ending,
            "error": outcome.error or None,
            "usage": asdict(outcome.usage) if outcome.usage else None,
            "aside": self.is_aside,
        }


@dataclass
class Transcript:
    """The exchanges of one phase, and what they show of the arm's artifact. None means that it cannot be told."""

    exchanges: list[Exchange] = field(default_factory=list)
    reached: bool | None = None
    """Whether any part of the artifact was put before the model."""
    used: bool | None = None
    """Whether the model invoked one of its skills, or called a tool of one of its servers."""
    _texts: Counter[str] = field(default_factory=Counter)
    _tools: dict[str, Json] = field(default_factory=dict)

    def add(self, request: Request, outcome: Outcome, *, is_aside: bool = False) -> None:
        """Add an exchange. Each request repeats the conversation so far, of which one copy is kept."""
        texts = Counter(request.texts)
        self.exchanges.append(Exchange(list((texts - self._texts).elements()), outcome, is_aside))
        self._texts |= texts
        self._tools.update(request.tools)

    def hear(self, request: Request, _: Mapping[str, str], outcome: Outcome) -> bool:
        """Add an exchange as a gateway's listener, which never ends the conversation."""
        self.add(request, outcome)
        return False

    @property
    def all_sent(self) -> Request:
        """Return every text and tool that the model was given, as one request."""
        return Request(list(self._texts), self._tools)

    @property
    def replies(self) -> list[Outcome]:
        """Return the model's replies in the work itself."""
        return [each.outcome for each in self.exchanges if not each.is_aside and each.outcome.ending != "failed"]

    @property
    def tool_calls(self) -> list[Call]:
        """Return the tool calls that the model made, in order."""
        return [call for reply in self.replies for call in reply.calls.values()]

    def summary(self) -> Json:
        """Return the counts that the ledger holds."""
        return {
            "replies": len(self.replies),
            "cutOff": sum(reply.ending == "truncated" for reply in self.replies),
            "toolCalls": dict(Counter(call.full_name for call in self.tool_calls)),
            "reached": self.reached,
            "used": self.used,
        }
