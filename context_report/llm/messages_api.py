"""The `anthropic` provider: the Messages API, through the official SDK."""

from collections.abc import Sequence
from typing import Any

from context_report.llm.attempts import DEFAULT_MAX_TOKENS, SECONDS_TO_CONNECT, Attempts, timeout_of
from context_report.llm.credentials import credentials_of
from context_report.llm.protocol import Answer, Model, Prompt
from context_report.llm.reply_readers import MessagesReader

_MOST_TOKENS_UNSTREAMED = 21_333
"""A longer answer may take over ten minutes, for which Anthropic asks that it be streamed."""


class MessagesProvider:
    """Sends each prompt to Anthropic's Messages API as a conversation of one turn."""

    batch = 1

    def __init__(self, model: Model) -> None:
        self.concurrency = model.concurrency or 16
        credentials = credentials_of(model, allow_token=True)
        self._settings: dict[str, Any] = {"model": model.id, "max_tokens": model.max_tokens or DEFAULT_MAX_TOKENS}
        if model.temperature is not None:
            self._settings["extra_body"] = {"temperature": model.temperature}  # Newer SDKs have no such argument.

        import anthropic  # It takes a second or two, which a refusal above should not have to wait for.

        if credentials.is_bearer_token:
            client = anthropic.Anthropic(base_url=credentials.url, api_key=None, auth_token=credentials.key)
        else:
            client = anthropic.Anthropic(base_url=credentials.url, api_key=credentials.key, auth_token=None)
        self._messages = client.messages
        self._settings["timeout"] = anthropic.Timeout(timeout_of(model), connect=SECONDS_TO_CONNECT)
        self._attempts = Attempts(model, self._call, anthropic.APITimeoutError, credentials.secrets)

    def answer(self, prompts: Sequence[Prompt]) -> list[Answer]:
        """Make one call for each prompt. A failure is returned as a failed answer."""
        return [self._attempts.answer(prompt) for prompt in prompts]

    def _call(self, prompt: Prompt) -> Answer:
        request: dict[str, Any] = {**self._settings, "messages": [{"role": "user", "content": prompt.text}]}
        reader = MessagesReader()
        if request["max_tokens"] > _MOST_TOKENS_UNSTREAMED:
            with self._messages.create(**request, stream=True) as stream:
                for event in stream:
                    reader.read_event(event.to_dict(warnings=False))
                    if reader.closed:
                        break
        else:
            response = self._messages.with_raw_response.create(**request)
            reader.read_whole(response.http_response.json())
        return reader.answer()
