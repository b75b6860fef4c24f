"""The `anthropic` provider: the Messages API, through the official SDK."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from context_report.llm.credentials import credentials_of
from context_report.llm.protocol import Answer, Model, Prompt
from context_report.llm.replies import (
    BadReplyError,
    answer_of,
    attempt,
    dig,
    message_ending,
    message_text,
    message_usage,
)


class MessagesProvider:
    batch = 1

    def __init__(self, model: Model) -> None:
        self.concurrency = model.concurrency or 16
        credentials = credentials_of(model, allow_token=True)
        self._secrets = credentials.secrets
        self._settings: dict[str, Any] = {"model": model.id, "max_tokens": model.max_tokens or 4096}
        if model.temperature is not None:
            self._settings["extra_body"] = {"temperature": model.temperature}  # Newer SDKs have no such argument.

        import anthropic  # It takes a second or two, which a refusal above should not have to wait for.

        if credentials.is_bearer_token:
            client = anthropic.Anthropic(base_url=credentials.url, api_key=None, auth_token=credentials.key)
        else:
            client = anthropic.Anthropic(base_url=credentials.url, api_key=credentials.key, auth_token=None)
        self._messages = client.messages

    def answer(self, prompts: Sequence[Prompt]) -> list[Answer]:
        return [attempt(partial(self._call, prompt), self._secrets) for prompt in prompts]

    def _call(self, prompt: Prompt) -> Answer:
        request: dict[str, Any] = {**self._settings, "messages": [{"role": "user", "content": prompt.text}]}
        try:
            response = self._messages.with_raw_response.create(**request)
        except ValueError as error:
            # Raised before anything is sent, by a rule that depends on the model and the SDK's version.
            if "streaming is" not in str(error).lower():
                raise
            with self._messages.create(**request, stream=True) as stream:
                message = _gather(event.to_dict(warnings=False) for event in stream)
        else:
            message = response.http_response.json()
        text, ending = message_text(message), message_ending(dig(message, "stop_reason"))
        return answer_of(text, ending, message_usage(dig(message, "usage")), dig(message, "model"))


def _gather(events: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """The message that a stream spells out. It is one only if the stream reaches its last event."""
    message: dict[str, Any] = {}
    usage: dict[str, Any] = {}
    blocks = []
    for event in events:
        match event["type"]:
            case "message_start":
                message = event["message"]
                usage = message.get("usage") or {}
            case "content_block_start":
                blocks.append(event["content_block"])
            case "content_block_delta" if event["delta"]["type"] == "text_delta":
                blocks.append({"type": "text", "text": event["delta"]["text"]})
            case "message_delta":
                message |= event["delta"]
                usage |= {name: total for name, total in (event.get("usage") or {}).items() if total is not None}
            case "message_stop":
                return {**message, "content": blocks, "usage": usage}
    raise BadReplyError("the stream was cut before the end of the reply")
