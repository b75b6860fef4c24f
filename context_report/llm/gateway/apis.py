"""The endpoints that the gateway forwards, and how a request to each is made to follow the user's settings."""

from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from context_report._util.nested import dig
from context_report.llm.gateway.wire_formats import Json, tool_holders
from context_report.llm.protocol import Model
from context_report.llm.reply_readers import ChatReader, MessagesReader, ReplyReader, ResponsesReader

# Any other tool runs at the provider, and would give the sandbox the web, or the files of the user's account.
_CLIENT_TOOLS = (None, "custom", "function", "namespace", "tool_search")
# These would choose another model or a dearer service, multiply the answer, or reach beyond the request.
_WITHHELD = frozenset(
    (
        *("models", "fallbacks", "n", "service_tier", "speed", "background"),
        *("mcp_servers", "container", "web_search_options", "previous_response_id", "conversation", "prompt"),
    )
)
_LEAST_THINKING = 1024


@dataclass(frozen=True)
class Api:
    """One endpoint of a provider: where it is, how its replies are read, and how its requests are adjusted."""

    path: str
    """Below the provider's base URL."""
    reader: type[ReplyReader]
    adjust: Callable[[Json, Model], None]
    effort: tuple[str, ...]
    """Where in a request the effort is named. A message or an item of its input can name another, in the same way."""

    def shaped(self, body: Json, model: Model, effort: str | None = None) -> Json:
        """Return a client's request with the user's model and settings, and without what a client may not ask for."""
        body = {key: value for key, value in body.items() if key not in _WITHHELD} | {"model": model.id}
        _withhold_hosted_tools(body)
        if model.temperature is not None:
            body["temperature"] = model.temperature
        if effort:
            body = _with(body, self.effort, effort)
            for key in ("messages", "input"):
                if _list_at(body, key):
                    body[key] = [self._with_effort(item, effort) for item in body[key]]
        self.adjust(body, model)
        return body

    def _with_effort(self, item: Json, effort: str) -> Json:
        return _with(item, self.effort, effort) if dig(item, *self.effort) else item


def _withhold_hosted_tools(body: Json) -> None:
    """Tools are offered at the start, and can be added by an item of the input or a block of a message."""
    lists = [(holder, "tools") for holder in tool_holders(body)]
    for item in _list_at(body, "input"):
        lists += [(dig(item, "tools"), "add"), (dig(item, "tools"), "replace")]
    for holder, key in lists:
        tools = _list_at(holder, key)
        if tools:
            holder[key] = list(filter(_runs_in_client, tools))
    for message in _list_at(body, "messages"):
        blocks = _list_at(message, "content")
        if blocks:
            message["content"] = [each for each in blocks if _runs_in_client(dig(each, "tool", "definition") or {})]


def _runs_in_client(tool: object) -> bool:
    return isinstance(tool, dict) and tool.get("type") in _CLIENT_TOOLS


def _list_at(holder: object, key: str) -> list[Json]:
    found = dig(holder, key)
    return found if isinstance(found, list) else []


def _with(holder: object, path: tuple[str, ...], value: str) -> Json:
    """Return a copy that has `value` at `path`."""
    fields = holder if isinstance(holder, dict) else {}
    key, rest = path[0], path[1:]
    if not rest:
        return fields | {key: value}
    return fields | {key: _with(fields.get(key), rest, value)}


def _adjust_messages(body: Json, model: Model) -> None:
    """The API refuses thinking with a temperature, or with a budget that is not below `max_tokens`."""
    thinking = body["thinking"] if isinstance(body.get("thinking"), dict) else {}
    fits = True
    if model.max_tokens is not None:
        body["max_tokens"] = model.max_tokens
        budget = thinking.get("budget_tokens")
        if isinstance(budget, int) and budget >= model.max_tokens:
            thinking["budget_tokens"] = model.max_tokens - 1
            fits = model.max_tokens > _LEAST_THINKING
    if thinking.get("type") in ("enabled", "adaptive") and (not fits or model.temperature not in (None, 1)):
        del body["thinking"]
        body.pop("context_management", None)  # It asks for earlier thinking to be kept or cleared.


def _adjust_chat(body: Json, model: Model) -> None:
    if body.get("stream"):
        body["stream_options"] = {"include_usage": True}
    if model.max_tokens is not None:
        # OpenAI's newer models refuse the older name, and many other servers know no other.
        newer = "max_completion_tokens" in body or urlsplit(model.base_url or "").hostname == "api.openai.com"
        body.pop("max_tokens", None)
        body["max_completion_tokens" if newer else "max_tokens"] = model.max_tokens


def _adjust_responses(body: Json, model: Model) -> None:
    if model.max_tokens is not None:
        body["max_output_tokens"] = model.max_tokens


APIS = {
    "anthropic": {
        "/v1/messages": Api("/v1/messages?beta=true", MessagesReader, _adjust_messages, ("output_config", "effort"))
    },
    "openai-compatible": {
        "/v1/chat/completions": Api("/chat/completions", ChatReader, _adjust_chat, ("reasoning_effort",)),
        "/v1/responses": Api("/responses", ResponsesReader, _adjust_responses, ("reasoning", "effort")),
    },
}
"""Each provider's endpoints, by the path that a client asks for."""

EFFORTS = {
    "anthropic": ("low", "medium", "high", "xhigh", "max"),
    "openai-compatible": ("none", "minimal", "low", "medium", "high", "xhigh", "max"),
}
