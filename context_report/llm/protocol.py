"""The types that every provider shares: a model's settings, a prompt, and the answer to it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

Ending = Literal["complete", "truncated", "refused", "empty", "failed"]
OutageKind = Literal["rate-limit", "server", "credit"]

# Some servers leave a model's thinking in its text. Where the prompt's template opens it, only its end is there.
_THINKING = re.compile(r"\s*<think>.*?</think>|\s*\[THINK\].*?\[/THINK\]|[^`]*?^</think>$", re.DOTALL | re.MULTILINE)
_OPEN_THINKING = re.compile(
    r"\s*[<\[](think|thinking|thought|reasoning)[>\]](?!.*[<\[]/\1[>\]]\s*\S)", re.DOTALL | re.IGNORECASE
)


@dataclass(frozen=True)
class Model:
    """A model as a manifest names it. A setting that is None is left to the provider."""

    provider: str
    id: str
    base_url: str | None = None
    api_key_env: str | None = None
    """The name of the variable that holds the key. The key itself is in no object that is ever stored."""
    revision: str | None = None
    max_tokens: int | None = None
    """The most that one answer may have."""
    temperature: float | None = None
    concurrency: int | None = None
    """Calls in flight at once; for a local model, the size of a batch."""
    client: str | None = None
    """The path of a client's program, if it is not to be looked up on PATH."""
    timeout: float | None = None
    """The seconds for which a call may go unanswered."""

    @property
    def has_settings(self) -> bool:
        """Whether the user chose a setting that a server might refuse."""
        return self.temperature is not None or self.max_tokens is not None

    @property
    def label(self) -> str:
        """The model's name in statements and messages, as `provider/id`."""
        return f"{self.provider}/{self.id}"


@dataclass(frozen=True)
class Usage:
    """The tokens of one call.

    Cached tokens are a part of `input_tokens`, and reasoning tokens of `output_tokens`. None means not reported.
    """

    input_tokens: int
    output_tokens: int
    cached_input_tokens: int | None = None
    reasoning_tokens: int | None = None


@dataclass(frozen=True)
class Prompt:
    """The text of one user message."""

    text: str
    seed: int = 0
    """Where a provider samples by a seed, the same prompt and seed give the same answer."""


@dataclass(frozen=True)
class Outage:
    """A failure that is the provider's, and that any other request might have met."""

    kind: OutageKind
    wait: float | None = None
    """The seconds that the provider asked us to wait."""
    may_have_cost: bool = False
    """Whether the model may have begun to answer. A request that was turned down used nothing."""


@dataclass(frozen=True)
class Answer:
    """What came of one call.

    A call that failed has no text, and `error` says why, with no key or other secret in it.
    """

    text: str
    ending: Ending = "complete"
    usage: Usage | None = None
    error: str = ""
    hopeless: bool = False
    """Every further call would fail alike: the key is wrong, there is no such model, or a setting is refused."""
    revision: str | None = None
    """What really answered, as the provider names it: a dated model name, or the commit of the weights."""
    skills: Sequence[str] = ()
    """In a client, the skills that the model called for."""
    requests: int = 1
    """In a client, how many requests the conversation took."""
    outage: Outage | None = None

    @property
    def is_gradable(self) -> bool:
        """Whether there is text to grade. A refusal or an empty reply would keep every prohibition."""
        return self.ending in ("complete", "truncated")

    @property
    def final_text(self) -> str | None:
        """What the model answered, without its thinking. It is None if the reply never got as far as an answer."""
        if not self.is_gradable or _OPEN_THINKING.match(self.text):
            return None
        thinking = _THINKING.match(self.text)
        text = self.text[thinking.end() :].lstrip() if thinking else self.text
        return text if text.strip() else None


class Provider(Protocol):
    """Answers prompts with one model.

    Up to `concurrency` threads may call `answer` at once, each with up to `batch` prompts.
    """

    concurrency: int
    batch: int

    def answer(self, prompts: Sequence[Prompt]) -> list[Answer]:
        """Return an answer for each prompt, each from its own call. A failure is an answer too, and never raises."""
