"""Reads a real model's reply in three APIs: its text, its tool calls, how it ended and the tokens that it used.

The providers read the answer to a plain prompt with these classes, and the gateway each reply that it forwards.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from context_report._util.nested import dig
from context_report.llm.gateway.wire_formats import Call, Json
from context_report.llm.outages import outage_in_reply
from context_report.llm.protocol import Answer, Ending, Outage, Usage
from context_report.llm.replies import (
    ENDINGS,
    BadReplyError,
    answer_of,
    complaint,
    error_text,
    inclusive_usage,
    message_ending,
    message_text,
    message_usage,
    model_name,
)

_MALFORMED = (BadReplyError, ValueError, LookupError, TypeError, AttributeError, RecursionError)
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource", "tool_calls")
"""The reasons for which a chat completion stops without having answered a plain prompt."""


@dataclass(frozen=True)
class Outcome:
    """How one forwarded request went. `calls` are by id, and only a request that was turned down has a `status`."""

    ending: Ending
    text: str = ""
    calls: Mapping[str, Call] = field(default_factory=dict)
    usage: Usage | None = None
    revision: str | None = None
    error: str = ""
    status: int | None = None
    outage: Outage | None = None

    @property
    def is_provider_failure(self) -> bool:
        """Whether the provider failed. A request that it found invalid is the client's fault, and does not count."""
        return self.ending == "failed" and (self.status != 400 or self.outage is not None)


def total(outcomes: Sequence[Outcome]) -> Usage | None:
    """Add up the usage of some requests.

    One that was turned down used nothing. Any other must have reported its usage, or the sum is unknown.
    """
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


@dataclass
class _PartialCall:
    """A tool call whose pieces are still arriving."""

    id: str = ""
    name: str = ""
    arguments: str = ""
    namespace: str = ""

    def call(self) -> Call:
        """Return the finished call. Arguments that are not a JSON object stay text."""
        with suppress(ValueError, RecursionError):
            fields = json.loads(self.arguments or "{}")
            if isinstance(fields, dict):
                return Call(self.name, fields, self.namespace)
        return Call(self.name, self.arguments, self.namespace)


class ReplyReader(ABC):
    """Gathers one reply, from each event of a stream or else from the whole document."""

    def __init__(self) -> None:
        self.closed = False
        """The last event has come."""
        self._ending: Ending | None = None
        self._text = ""
        self._calls: dict[object, _PartialCall] = {}
        self._counts: Json = {}
        self._revision: str | None = None
        self._error = ""
        self._outage: Outage | None = None

    def take(self, data: bytes, *, whole: bool = False) -> None:
        """Read the bytes of one event, or of the whole reply. What is malformed fails the outcome, and never raises."""
        if data.strip() == b"[DONE]":
            self.closed = True
            return
        try:
            document = json.loads(data)
            if document.get("error") or document.get("type") == "error":
                self._fail(f"the model's API reported an error: {error_text(document)}")
                self._outage = outage_in_reply(document)
            elif whole:
                self.read_whole(document)
            else:
                self.read_event(document)
        except _MALFORMED:
            self._fail("the reply is not in the form of the model's API")

    def outcome(self) -> Outcome:
        """Return the reply as one turn of a client's conversation, which may end in tool calls."""
        if self._error or self._ending is None:
            return Outcome("failed", error=self._error or "the reply was cut off before its end", outage=self._outage)
        calls = {partial.id or f"call {index}": partial.call() for index, partial in self._calls.items()}
        blank = self._ending == "complete" and not calls and not self._text.strip()
        return Outcome("empty" if blank else self._ending, self._text, calls, self._usage(), self._revision)

    @abstractmethod
    def read_event(self, event: Json) -> None:
        """Read one event of a stream. It may raise if the event is malformed."""

    @abstractmethod
    def read_whole(self, reply: Json) -> None:
        """Read a reply that was not streamed. It may raise if the reply is malformed."""

    def _usage(self) -> Usage | None:
        return inclusive_usage(self._counts)

    def _fail(self, error: str) -> None:
        self._error, self.closed = error, True

    def _note_model_and_usage(self, document: object) -> None:
        """Counts are running totals, so a later one replaces an earlier."""
        self._revision = model_name(document) or self._revision
        usage = dig(document, "usage")
        if isinstance(usage, dict):
            self._counts |= {key: value for key, value in usage.items() if value is not None}


class MessagesReader(ReplyReader):
    """Reads a reply of Anthropic's Messages API."""

    _stop_reason: Any = None

    def read_event(self, event: Json) -> None:
        """Read one event. Only `message_stop` gives the reply an ending."""
        kind, delta = event.get("type"), event.get("delta") or {}
        self._note_model_and_usage(event.get("message") or event)
        if kind == "content_block_start":
            self._text += event["content_block"].get("text", "")
            self._note_tool_call(event["index"], event["content_block"])
        elif kind == "content_block_delta":
            self._text += delta.get("text", "")
            if event["index"] in self._calls:
                self._calls[event["index"]].arguments += delta.get("partial_json", "")
        elif kind == "message_delta":
            self._stop_reason = delta.get("stop_reason") or self._stop_reason
        elif kind == "message_stop":
            self._end()

    def read_whole(self, reply: Json) -> None:
        """Read a whole message. Raises `BadReplyError` if it is not one."""
        self._text = message_text(reply)
        self._note_model_and_usage(reply)
        for index, block in enumerate(reply["content"]):
            self._note_tool_call(index, block)
        self._stop_reason = reply.get("stop_reason")
        self._end()

    def answer(self) -> Answer:
        """Return the reply as the answer to a plain prompt. Raises `BadReplyError` if it is none."""
        if not self.closed:
            raise BadReplyError("the stream was cut before the end of the reply")
        return answer_of(self._text, message_ending(self._stop_reason), self._usage(), self._revision)

    def _note_tool_call(self, index: int, block: Json) -> None:
        if dig(block, "type") == "tool_use":
            arguments = json.dumps(block["input"]) if block.get("input") else ""
            self._calls[index] = _PartialCall(str(block["id"]), str(block["name"]), arguments)

    def _end(self) -> None:
        self._ending, self.closed = ENDINGS.get(str(self._stop_reason), "complete"), True

    def _usage(self) -> Usage | None:
        return message_usage(self._counts)


class ChatReader(ReplyReader):
    """Reads a reply of the Chat Completions API. Only its first choice counts."""

    _refused = False

    def read_event(self, event: Json) -> None:
        """Read one chunk. The one with a `finish_reason` gives the reply its ending."""
        self._note_model_and_usage(event)
        if not event.get("choices"):
            return
        choice = event["choices"][0]
        message = choice.get("delta") or choice.get("message") or {}
        content, refusal = message.get("content") or "", message.get("refusal") or ""
        self._text += content if isinstance(content, str) else message_text(message)
        self._text += str(refusal)
        self._refused |= bool(refusal)
        for index, piece in enumerate(message.get("tool_calls") or ()):
            self._note_tool_call(index, piece)
        reason = choice.get("finish_reason")
        if reason == "error":
            self._fail("the model's API ended the reply with an error")
        elif reason:
            self._ending = self._ending_for(reason)

    def read_whole(self, reply: Json) -> None:
        """Read a whole completion, which has the shape of a single chunk."""
        self.read_event(reply)

    def answer_in(self, completion: Any) -> Answer:
        """Read a whole completion as the answer to a plain prompt. Raises `BadReplyError` if it is none."""
        choices = dig(completion, "choices")
        choice = choices[0] if isinstance(choices, list) and choices else None
        if not isinstance(dig(choice, "message"), dict):
            raise BadReplyError(f"the reply is not a chat completion. {complaint(completion)}")
        reason = dig(choice, "finish_reason")
        if reason in _BROKEN_OFF:
            raise BadReplyError(f"the reply stopped for {reason!r}. {complaint(choice)}")
        self.read_whole(completion)
        return answer_of(self._text, self._ending_for(reason), self._usage(), self._revision)

    def _ending_for(self, reason: str) -> Ending:
        return "refused" if self._refused else ENDINGS.get(reason, "complete")

    def _note_tool_call(self, index: int, piece: Json) -> None:
        partial = self._calls.setdefault(piece.get("index", piece.get("id", index)), _PartialCall())
        function = piece.get("function") or piece.get("custom") or {}
        partial.id = partial.id or str(piece.get("id") or "")
        partial.name = partial.name or str(function.get("name") or "")
        partial.arguments += function.get("arguments") or function.get("input") or ""


class ResponsesReader(ReplyReader):
    """Reads a reply of OpenAI's Responses API."""

    _refused = False
    _itemised = False

    def read_event(self, event: Json) -> None:
        """Read one event. Only finished items and the end of the response matter."""
        kind = event.get("type")
        if kind == "response.output_item.done":
            self._itemised = True
            self._read_item(event["item"])
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            self.read_whole({"status": kind.removeprefix("response."), **event["response"]})

    def read_whole(self, reply: Json) -> None:
        """Read a whole response, but for the items that earlier events have brought."""
        self._note_model_and_usage(reply)
        if not self._itemised:
            for item in reply.get("output") or ():
                self._read_item(item)
        self.closed = True
        if reply["status"] == "incomplete":
            self._ending = ENDINGS.get((reply.get("incomplete_details") or {}).get("reason", ""), "truncated")
        elif reply["status"] == "completed":
            self._ending = "refused" if self._refused else "complete"
        else:
            self._fail(f"the model's API reported an error: {error_text(reply.get('error') or reply['status'])}")
            self._outage = outage_in_reply(reply)

    def _read_item(self, item: Json) -> None:
        """Of several messages in one reply, the earlier ones are commentary."""
        if item["type"] == "message":
            self._text = "".join(part.get("text") or part.get("refusal") or "" for part in item["content"])
            self._refused = any(part.get("type") == "refusal" for part in item["content"])
        elif "call_id" in item:
            given = item.get("arguments") or item.get("input") or ""
            arguments = given if isinstance(given, str) else json.dumps(given)
            name, namespace = str(item.get("name", "")), str(item.get("namespace") or "")
            self._calls[len(self._calls)] = _PartialCall(str(item["call_id"]), name, arguments, namespace)
