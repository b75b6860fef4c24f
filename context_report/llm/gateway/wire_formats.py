"""Reads requests and writes replies in four model APIs, as far as a client needs them."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

# Keys whose values steer the API and are no text for the model.
_ID_KEYS = ("id", "call_id", "tool_call_id", "tool_use_id")
_CONTROL_KEYS = frozenset(("type", "role", "cache_control", "status", *_ID_KEYS))


@dataclass(frozen=True)
class Call:
    """A tool call in the client's own words. `input` is text for a tool that takes no JSON."""

    name: str
    input: Mapping[str, Any] | str = field(default_factory=dict)
    namespace: str = ""

    @property
    def full_name(self) -> str:
        """The tool's name as a `Request` lists it, with its namespace if it has one."""
        return f"{self.namespace}__{self.name}" if self.namespace else self.name


@dataclass(frozen=True)
class Reply:
    """What a scripted model says. `number` makes the ids of its calls differ from those of every other reply."""

    number: int
    text: str = ""
    calls: Sequence[Call] = ()

    def numbered(self) -> Iterator[tuple[str, Call]]:
        """Yield each tool call with its id."""
        return ((f"call_{self.number}_{index}", call) for index, call in enumerate(self.calls))


@dataclass(frozen=True)
class Request:
    """All the text that a request would put before a model, and the tools that it offers, by name."""

    texts: Sequence[str]
    tools: Mapping[str, Json]
    call_ids: Sequence[str] = ()

    def follows(self, number: int) -> bool:
        """Say whether it goes on from the calls in the reply of this number. A client may decorate their ids."""
        return any(f"call_{number}_0" in id for id in self.call_ids)


@dataclass(frozen=True)
class Wire:
    """The format of one API. `events` gives a streamed reply, and `whole` the same reply as one document."""

    text_keys: Sequence[str]
    events: Callable[[Reply], list[Json]]
    whole: Callable[[Reply], Json]
    named_events: bool = False
    closing: str = ""

    def read(self, body: Json) -> Request:
        """Gather the texts, the tools and the ids of tool calls from a request's body."""
        parts = [body.get(key) for key in self.text_keys]
        tools: dict[str, Json] = {}
        for holder in tool_holders(body):
            tools.update(_tools(holder.get("tools")))
        return Request(list(strings_in(parts)), tools, list(_ids(parts)))

    def stream(self, reply: Reply) -> bytes:
        """Return a reply as server-sent events."""
        frames = []
        for event in self.events(reply):
            name = f"event: {event['type']}\n" if self.named_events else ""
            frames.append(f"{name}data: {json.dumps(event)}\n\n")
        return ("".join(frames) + self.closing).encode()


def tool_holders(body: Json) -> list[Json]:
    """Return the objects whose `tools` are on offer. For some models Codex sends them as an item of the input."""
    items = body["input"] if isinstance(body.get("input"), list) else []
    return [body, *(item for item in items if isinstance(item, dict) and item.get("type") == "additional_tools")]


def strings_in(value: Any) -> Iterator[str]:
    """Yield every text in a JSON value that is meant for the model."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from strings_in(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key not in _CONTROL_KEYS or not isinstance(item, str | dict):
                yield from strings_in(item)


def _ids(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (value[key] for key in _ID_KEYS if isinstance(value.get(key), str))
        yield from _ids(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _ids(item)


def _tools(tools: Any, prefix: str = "") -> Iterator[tuple[str, Json]]:
    if not isinstance(tools, list):
        return
    for tool in tools:
        if not isinstance(tool, dict):
            continue
        function = tool["function"] if isinstance(tool.get("function"), dict) else {}
        name = str(tool.get("name") or function.get("name") or tool.get("type"))
        if "functionDeclarations" in tool:
            yield from _tools(tool["functionDeclarations"])
        elif "tools" in tool:
            yield name, {key: value for key, value in tool.items() if key != "tools"}
            yield from _tools(tool["tools"], f"{name}__")
        else:
            yield prefix + name, {key: value for key, value in tool.items() if key != "cache_control"}


def _messages_whole(reply: Reply) -> Json:
    calls = [{"type": "tool_use", "id": id, "name": call.name, "input": call.input} for id, call in reply.numbered()]
    return {
        "id": f"msg_{reply.number}",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": calls or [{"type": "text", "text": reply.text}],
        "stop_reason": "tool_use" if calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }


def _messages_events(reply: Reply) -> list[Json]:
    message = _messages_whole(reply)
    events: list[Json] = [{"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}]
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        events += [
            {"type": "content_block_start", "index": index, "content_block": empty},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    return [*events, {"type": "message_delta", "delta": ending, "usage": message["usage"]}, {"type": "message_stop"}]


def _responses_whole(reply: Reply) -> Json:
    items: list[Json] = []
    for id, call in reply.numbered():
        item = {"call_id": id, "name": call.name}
        if call.namespace:
            item["namespace"] = call.namespace
        if isinstance(call.input, str):
            items.append({**item, "type": "custom_tool_call", "input": call.input})
        else:
            items.append({**item, "type": "function_call", "arguments": json.dumps(call.input)})
    message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply.text}]}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return {"id": f"resp_{reply.number}", "status": "completed", "output": items or [message], "usage": usage}


def _responses_events(reply: Reply) -> list[Json]:
    response = _responses_whole(reply)
    items = [{"type": "response.output_item.done", "item": item} for item in response["output"]]
    return [*items, {"type": "response.completed", "response": response}]


def _chat(reply: Reply, kind: str, key: str) -> Json:
    calls = [
        {"index": index, "id": id, "type": "function", "function": {"name": c.name, "arguments": json.dumps(c.input)}}
        for index, (id, c) in enumerate(reply.numbered())
    ]
    content: Json = {"tool_calls": calls} if calls else {"content": reply.text}
    message = {"role": "assistant", **content}
    choice = {"index": 0, key: message, "finish_reason": "tool_calls" if calls else "stop"}
    head = {"id": f"chat_{reply.number}", "object": kind, "created": 0, "model": "scripted"}
    return {**head, "choices": [choice], "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}}


def _generate_content(reply: Reply) -> Json:
    parts: list[Json] = [{"functionCall": {"id": id, "name": c.name, "args": c.input}} for id, c in reply.numbered()]
    content = {"role": "model", "parts": parts or [{"text": reply.text}]}
    return {"candidates": [{"content": content, "finishReason": "STOP"}]}


_MESSAGES = Wire(("system", "messages"), _messages_events, _messages_whole, named_events=True)
_RESPONSES = Wire(("instructions", "input"), _responses_events, _responses_whole, named_events=True)
_CHAT = Wire(
    ("messages",),
    lambda reply: [_chat(reply, "chat.completion.chunk", "delta")],
    lambda reply: _chat(reply, "chat.completion", "message"),
    closing="data: [DONE]\n\n",
)
_GENERATE = Wire(("systemInstruction", "contents"), lambda reply: [_generate_content(reply)], _generate_content)
_WIRES_BY_PATH_SUFFIX = {
    "/messages": _MESSAGES,
    "/responses": _RESPONSES,
    "/chat/completions": _CHAT,
    ":generateContent": _GENERATE,
    ":streamGenerateContent": _GENERATE,
}


def wire_of(path: str) -> Wire | None:
    """Return the format of the API that a path belongs to, or None if the path asks no model for an answer."""
    route = path.partition("?")[0]
    return next((wire for suffix, wire in _WIRES_BY_PATH_SUFFIX.items() if route.endswith(suffix)), None)
