"""The `openai-compatible` provider: Chat Completions at any address, through the official SDK."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

from context_report._util.errors import InputError, UnavailableError
from context_report.llm.credentials import credentials_of
from context_report.llm.protocol import Answer, Ending, Model, Prompt
from context_report.llm.replies import (
    BadReplyError,
    answer_of,
    attempt,
    complaint,
    dig,
    inclusive_usage,
    message_text,
)

_SEEDS = 2**31  # What every server's integer can hold.
_ENDINGS: dict[str, Ending] = {"length": "truncated", "model_length": "truncated", "content_filter": "refused"}
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource", "tool_calls")


class ChatProvider:
    batch = 1

    def __init__(self, model: Model) -> None:
        if not model.base_url:
            raise InputError(f"{model.label} needs a baseUrl, such as http://127.0.0.1:8080/v1")
        credentials = credentials_of(model)
        try:
            import openai
        except ImportError as error:
            raise UnavailableError(
                'the openai-compatible provider needs the `openai` extra. In a clone, run: pip install ".[openai]"'
            ) from error
        self.concurrency = model.concurrency or 8
        self._secrets = credentials.secrets
        self._max_tokens = model.max_tokens or 4096
        self._limit_name = "max_tokens"
        # The SDK fills these from the user's OpenAI account, which is no business of another server.
        ambient = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")]
        headers = {
            name: openai.Omit()
            for name in ("OpenAI-Organization", "OpenAI-Project", *ambient)
            if name and name.lower() != "authorization"
        }
        self._settings: dict[str, Any] = {"model": model.id, "extra_headers": headers}
        if model.temperature is not None:
            self._settings["temperature"] = model.temperature
        key = credentials.key or "no-key"
        client = openai.OpenAI(base_url=model.base_url, api_key=key, default_headers={"Authorization": f"Bearer {key}"})
        self._create = client.chat.completions.with_raw_response.create
        self._bad_request = openai.BadRequestError

    def answer(self, prompts: Sequence[Prompt]) -> list[Answer]:
        return [attempt(partial(self._call, prompt), self._secrets) for prompt in prompts]

    def _call(self, prompt: Prompt) -> Answer:
        # Most servers know only the old name of the limit, and some ignore the new one. OpenAI's ask for the new one.
        limit_name = self._limit_name
        try:
            return self._send(prompt, limit_name)
        except self._bad_request as error:
            if limit_name != "max_tokens" or "max_completion_tokens" not in str(error):
                raise
        answer = self._send(prompt, "max_completion_tokens")
        self._limit_name = "max_completion_tokens"
        return answer

    def _send(self, prompt: Prompt, limit_name: str) -> Answer:
        request: dict[str, Any] = {**self._settings, limit_name: self._max_tokens, "seed": prompt.seed % _SEEDS}
        response = self._create(**request, messages=[{"role": "user", "content": prompt.text}])
        return _read(response.http_response.json())


def _read(completion: object) -> Answer:
    choices = dig(completion, "choices")
    choice = choices[0] if isinstance(choices, list) and choices else None
    if not isinstance(message := dig(choice, "message"), dict):
        raise BadReplyError(f"the reply is not a chat completion. {complaint(completion)}")
    if (reason := dig(choice, "finish_reason")) in _BROKEN_OFF:
        raise BadReplyError(f"the reply stopped for {reason!r}. {complaint(choice)}")
    content = message.get("content") or ""
    text, ending = content if isinstance(content, str) else message_text(message), _ENDINGS.get(reason, "complete")
    if refusal := message.get("refusal"):
        text, ending = text or str(refusal), "refused"
    return answer_of(text, ending, inclusive_usage(dig(completion, "usage")), dig(completion, "model"))
