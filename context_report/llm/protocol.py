"""The types that every provider shares: a model's settings, a prompt, and the answer to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

Ending = Literal["complete", "truncated", "refused", "empty", "failed"]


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
class Answer:
    """What came of one call.

    A call that failed has no text, and `error` says why, with no key or other secret in it.
    """

    text: str
    ending: Ending = "complete"
    usage: Usage | None = None
    error: str = ""
    hopeless: bool = False
    """Every further call would fail alike: the key is wrong, or there is no such model."""
    revision: str | None = None
    """What really answered, as the provider names it: a dated model name, or the commit of the weights."""
    skills: Sequence[str] = ()
    """In a client, the skills that the model called for."""
    requests: int = 1
    """In a client, how many requests the conversation took."""

    @property
    def is_gradable(self) -> bool:
        """Whether there is text to grade. A refusal or an empty reply would keep every prohibition."""
        return self.ending in ("complete", "truncated")


class Provider(Protocol):
    """Answers prompts with one model.

    Up to `concurrency` threads may call `answer` at once, each with up to `batch` prompts.
    """

    concurrency: int
    batch: int

    def answer(self, prompts: Sequence[Prompt]) -> list[Answer]:
        """Return an answer for each prompt, each from its own call. A failure is an answer too, and never raises."""
