"""The `openai-compatible` provider: Chat Completions at any address, through the official SDK."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from context_report._util.errors import InputError
from context_report.llm.attempts import DEFAULT_MAX_TOKENS, SECONDS_TO_CONNECT, Attempts, timeout_of
from context_report.llm.credentials import credentials_of
from context_report.llm.protocol import Answer, Model, Prompt
from context_report.llm.reply_readers import ChatReader

if TYPE_CHECKING:
    from openai import BadRequestError

_SEEDS = 2**31  # What every server's integer can hold.


class ChatProvider:
    """Sends each prompt to a Chat Completions endpoint as a conversation of one turn."""

    batch = 1

    def __init__(self, model: Model) -> None:
        if not model.base_url:
            raise InputError(f"{model.label} needs a baseUrl, such as http://127.0.0.1:8080/v1")
        credentials = credentials_of(model)
        import openai

        self.concurrency = model.concurrency or 8
        self._attempts = Attempts(model, self._call, openai.APITimeoutError, credentials.secrets)
        self._max_tokens = model.max_tokens or DEFAULT_MAX_TOKENS
        self._limit_name = "max_tokens"
        headers = {name: openai.Omit() for name in _account_headers()}
        self._settings: dict[str, Any] = {"model": model.id, "extra_headers": headers}
        self._settings["timeout"] = openai.Timeout(timeout_of(model), connect=SECONDS_TO_CONNECT)
        if model.temperature is not None:
            self._settings["temperature"] = model.temperature
        key = credentials.key or "no-key"
        client = openai.OpenAI(base_url=model.base_url, api_key=key, default_headers={"Authorization": f"Bearer {key}"})
        self._create = client.chat.completions.with_raw_response.create
        self._bad_request = openai.BadRequestError

    def answer(self, prompts: Sequence[Prompt]) -> list[Answer]:
        """Make one call for each prompt. A failure is returned as a failed answer."""
        return [self._attempts.answer(prompt) for prompt in prompts]

    def _call(self, prompt: Prompt) -> Answer:
        # Most servers know only the old name of the limit, and some ignore the new one. OpenAI's ask for the new one.
        limit_name = self._limit_name
        try:
            return self._send(prompt, limit_name)
        except self._bad_request as error:
            if limit_name != "max_tokens" or not _wants_new_limit_name(error):
                raise
        answer = self._send(prompt, "max_completion_tokens")
        self._limit_name = "max_completion_tokens"
        return answer

    def _send(self, prompt: Prompt, limit_name: str) -> Answer:
        request: dict[str, Any] = {**self._settings, limit_name: self._max_tokens, "seed": prompt.seed % _SEEDS}
        response = self._create(**request, messages=[{"role": "user", "content": prompt.text}])
        return ChatReader().answer_in(response.http_response.json())


def _wants_new_limit_name(error: "BadRequestError") -> bool:
    """Go by the error's `param` and `code`. A proxy that drops them is believed if it names the new field at all."""
    if error.param:
        return (error.param, error.code) == ("max_tokens", "unsupported_parameter")
    return "max_completion_tokens" in str(error.body)


def _account_headers() -> list[str]:
    """Name the headers that the SDK fills from the user's OpenAI account, which is no business of another server."""
    custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")]
    names = ["OpenAI-Organization", "OpenAI-Project", *custom]
    return [name for name in names if name and name.lower() != "authorization"]
