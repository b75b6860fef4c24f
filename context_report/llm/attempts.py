"""Makes a provider's calls through an SDK, and tells a failure of one prompt from one that every call would meet."""

import threading
from collections.abc import Callable, Collection
from dataclasses import replace

from context_report.llm.failures import attempt, failed
from context_report.llm.protocol import Answer, Model, Prompt

DEFAULT_MAX_TOKENS = 4096
SECONDS_TO_CONNECT = 5.0

_SHORTEST_TIMEOUT = 120
_SLOW_TOKENS_A_SECOND = 35
_REJECTED = (400, 422)
_SETTINGS = ("model", "temperature", "seed", "max_tokens", "max_completion_tokens")
_HARMLESS = Prompt("Reply with OK.")


def timeout_of(model: Model) -> float:
    """Return the seconds for which a server may be silent. By default a slow one has time for its longest answer."""
    return model.timeout or max(_SHORTEST_TIMEOUT, (model.max_tokens or DEFAULT_MAX_TOKENS) // _SLOW_TOKENS_A_SECOND)


class Attempts:
    """The calls of one model. `send` makes a call, and raises `timeout_error` if the server stays silent."""

    def __init__(
        self, model: Model, send: Callable[[Prompt], Answer], timeout_error: type[Exception], secrets: Collection[str]
    ) -> None:
        self._model, self._send, self._timeout_error, self._secrets = model, send, timeout_error, secrets
        self._has_answered = False
        self._refuses_settings: bool | None = None
        self._checking = threading.Lock()

    def answer(self, prompt: Prompt) -> Answer:
        """Make one call. A failure is returned as a failed answer."""
        raised: list[Exception] = []

        def call() -> Answer:
            try:
                return self._send(prompt)
            except Exception as error:
                raised.append(error)
                raise

        answer = attempt(call, self._secrets)
        if not raised:
            self._has_answered = True
            return answer
        if isinstance(raised[0], self._timeout_error):
            why = f"timed out: the server was silent for {timeout_of(self._model):g} s, which is the model's `timeout`"
            return failed(why, hopeless=not self._has_answered)
        if answer.outage:
            return answer
        if _is_rejection(raised[0]) and self._is_about_a_setting(raised[0]):
            return replace(answer, error=f"the request is refused whatever its prompt. {answer.error}", hopeless=True)
        return answer

    def _is_about_a_setting(self, rejection: Exception) -> bool:
        """Go by the field that the API names. If it names none, try the user's settings once on a harmless prompt."""
        field = getattr(rejection, "param", None)
        if field in _SETTINGS:
            # A limit can also be refused because one long prompt leaves no room for it.
            return field in ("model", "temperature", "seed") or self._fails_on_any_prompt()
        return not field and self._model.has_settings and self._fails_on_any_prompt()

    def _fails_on_any_prompt(self) -> bool:
        with self._checking:
            if self._refuses_settings is None and not self._has_answered:
                try:
                    self._send(_HARMLESS)
                except Exception as error:
                    self._refuses_settings = _is_rejection(error)
                else:
                    self._refuses_settings = False
            return bool(self._refuses_settings)


def _is_rejection(error: Exception) -> bool:
    return getattr(error, "status_code", None) in _REJECTED
