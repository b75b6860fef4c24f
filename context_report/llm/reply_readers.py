"""Reading a real model's reply as it goes by, in three APIs: its text, its calls, how it ended and what it used."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from context_report.llm.gateway.wire_formats import Call, Json
from context_report.llm.protocol import Ending, Usage
from context_report.llm.replies import inclusive_usage, message_usage


@dataclass(frozen=True)
class Outcome:
    """How one forwarded request went. `calls` are by id, and `status` is that of a request that was turned down."""

    ending: Ending
    text: str = ""
    calls: Mapping[str, Call] = field(default_factory=dict)
    usage: Usage | None = None
    revision: str | None = None
    error: str = ""
    status: int | None = None


def total(outcomes: Sequence[Outcome]) -> Usage | None:
    """A request that was turned down used nothing. Any other must have told its usage, or the sum is unknown."""
    served = [outcome.usage for outcome in outcomes if outcome.status is None]
    known = [usage for usage in served if usage]
    if not known or len(known) < len(served):
        return None

    def reported(counts: Sequence[int | None]) -> int | None:
        return None if all(count is None for count in counts) else sum(count or 0 for count in counts)

    return Usage(
        sum(usage.input_tokens for usage in known),
        sum(usage.output_tokens for usage in known),
        reported([usage.cached_input_tokens for usage in known]),
        reported([usage.reasoning_tokens for usage in known]),
    )


def message_in(error: Any) -> str:
    """The words of an error, however an API nests them."""
    while isinstance(error, dict) and (inner := error.get("error") or error.get("message") or error.get("detail")):
        error = inner
    return str(error)


@dataclass
class _Draft:
    id: str = ""
    name: str = ""
    arguments: str = ""

    def call(self) -> Call:
        with suppress(ValueError, RecursionError):
            if isinstance(fields := json.loads(self.arguments or "{}"), dict):
                return Call(self.name, fields)
        return Call(self.name, self.arguments)


class Meter(ABC):
    """Is given each event of a stream, or else the reply whole."""

    def __init__(self) -> None:
        self.closed = False
        """The last event has come."""
        self._ending: Ending | None = None
        self._text = ""
        self._drafts: dict[object, _Draft] = {}
        self._counts: Json = {}
        self._revision: str | None = None
        self._error = ""

    def take(self, data: bytes, *, whole: bool = False) -> None:
        if data.strip() == b"[DONE]":
            self.closed = True
            return
        try:
            document = json.loads(data)
            if document.get("error") or document.get("type") == "error":
                self._fail(f"the model's API reported an error: {message_in(document)}")
            elif whole:
                self._whole(document)
            else:
                self._event(document)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            self._fail("the reply is not in the form of the model's API")

    def outcome(self) -> Outcome:
        if self._error or self._ending is None:
            return Outcome("failed", error=self._error or "the reply was cut off before its end")
        calls = {draft.id or f"call {index}": draft.call() for index, draft in self._drafts.items()}
        blank = self._ending == "complete" and not calls and not self._text.strip()
        return Outcome("empty" if blank else self._ending, self._text, calls, self._usage(), self._revision)

    def _fail(self, error: str) -> None:
        self._error, self.closed = error, True

    def _note(self, document: Json) -> None:
        """Counts are running totals, so a later one replaces an earlier."""
        self._revision = str(document.get("model") or "") or self._revision
        self._counts |= {key: value for key, value in (document.get("usage") or {}).items() if value is not None}

    @abstractmethod
    def _event(self, event: Json) -> None: ...

    @abstractmethod
    def _whole(self, reply: Json) -> None: ...

    @abstractmethod
    def _usage(self) -> Usage | None: ...


_ENDINGS: dict[str, Ending] = {
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded", "length"), "truncated"),
    **dict.fromkeys(("refusal", "content_filter"), "refused"),
}


class MessagesMeter(Meter):
    _reason = ""

    def _event(self, event: Json) -> None:
        kind, delta = event.get("type"), event.get("delta") or {}
        self._note(event.get("message") or event)
        if kind == "content_block_start":
            self._block(event["index"], event["content_block"])
        elif kind == "content_block_delta":
            self._text += delta.get("text", "")
            if event["index"] in self._drafts:
                self._drafts[event["index"]].arguments += delta.get("partial_json", "")
        elif kind == "message_delta":
            self._reason = delta.get("stop_reason") or self._reason
        elif kind == "message_stop":
            self._ending, self.closed = _ENDINGS.get(self._reason, "complete"), True

    def _whole(self, reply: Json) -> None:
        self._note(reply)
        for index, block in enumerate(reply["content"]):
            self._block(index, block)
        self._ending = _ENDINGS.get(reply["stop_reason"], "complete")

    def _block(self, index: int, block: Json) -> None:
        self._text += block.get("text", "")
        if block["type"] == "tool_use":
            arguments = json.dumps(block["input"]) if block.get("input") else ""
            self._drafts[index] = _Draft(str(block["id"]), str(block["name"]), arguments)

    def _usage(self) -> Usage | None:
        return message_usage(self._counts)


class ChatMeter(Meter):
    _refused = False

    def _event(self, event: Json) -> None:
        self._note(event)
        for choice in (event.get("choices") or [])[:1]:
            said = choice.get("delta") or choice.get("message") or {}
            self._text += (said.get("content") or "") + (said.get("refusal") or "")
            self._refused |= bool(said.get("refusal"))
            for index, piece in enumerate(said.get("tool_calls") or ()):
                draft = self._drafts.setdefault(piece.get("index", piece.get("id", index)), _Draft())
                function = piece.get("function") or piece.get("custom") or {}
                draft.id = draft.id or str(piece.get("id") or "")
                draft.name = draft.name or str(function.get("name") or "")
                draft.arguments += function.get("arguments") or function.get("input") or ""
            if (reason := choice.get("finish_reason")) == "error":
                self._fail("the model's API ended the reply with an error")
            elif reason:
                self._ending = "refused" if self._refused else _ENDINGS.get(reason, "complete")

    def _whole(self, reply: Json) -> None:
        self._event(reply)

    def _usage(self) -> Usage | None:
        return inclusive_usage(self._counts)


class ResponsesMeter(Meter):
    _refused = False
    _itemised = False

    def _event(self, event: Json) -> None:
        kind = event.get("type")
        if kind == "response.output_item.done":
            self._itemised = True
            self._item(event["item"])
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            self._whole({"status": kind.removeprefix("response."), **event["response"]})

    def _whole(self, reply: Json) -> None:
        self._note(reply)
        for item in () if self._itemised else reply.get("output") or ():
            self._item(item)
        self.closed = True
        if reply["status"] == "incomplete":
            self._ending = _ENDINGS.get((reply.get("incomplete_details") or {}).get("reason", ""), "truncated")
        elif reply["status"] == "completed":
            self._ending = "refused" if self._refused else "complete"
        else:
            self._fail(f"the model's API reported an error: {message_in(reply.get('error') or reply['status'])}")

    def _item(self, item: Json) -> None:
        """Of several messages in one reply, the earlier ones are commentary."""
        if item["type"] == "message":
            self._text = "".join(part.get("text") or part.get("refusal") or "" for part in item["content"])
            self._refused = any(part.get("type") == "refusal" for part in item["content"])
        elif "call_id" in item:
            given = item.get("arguments") or item.get("input") or ""
            arguments = given if isinstance(given, str) else json.dumps(given)
            self._drafts[len(self._drafts)] = _Draft(str(item["call_id"]), str(item.get("name", "")), arguments)

    def _usage(self) -> Usage | None:
        return inclusive_usage(self._counts)
