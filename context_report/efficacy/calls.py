"""Making many calls of one provider: several at once, each kept as it comes, and never past the budget."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from context_report._util.errors import InputError
from context_report._util.text import short
from context_report._util.tokens import DEFAULT_TOKENIZER, load_counter
from context_report.llm.protocol import Answer, Prompt, Provider, Usage

_MOST_FAILURES_IN_A_ROW = 40


@dataclass
class Budget:
    """What one command may spend, on subjects and judges together."""

    max_calls: int | None = None
    max_tokens: int | None = None
    calls: int = 0
    answered: int = 0
    tokens: int = 0
    reached: str = ""
    """The flag whose limit kept a call from being made."""

    def __post_init__(self) -> None:
        for flag, limit in (("--max-calls", self.max_calls), ("--max-tokens", self.max_tokens)):
            if limit is not None and limit < 0:
                raise InputError(f"{flag} must not be negative")

    def allowance(self, wanted: int) -> int:
        """How many more calls may start. Those in flight are expected to cost what the others did."""
        allowed, flying = wanted, self.calls - self.answered
        if self.max_calls is not None:
            allowed = min(allowed, self.max_calls - self.calls)
        limit = "--max-calls" if allowed < 1 else "--max-tokens"
        if self.max_tokens is not None:
            left = self.max_tokens - self.tokens
            fitting = left * self.answered // self.tokens if self.tokens else int(left > 0)
            allowed = min(allowed, fitting - flying)
        if allowed < 1 and not flying:
            self.reached = limit
        return max(allowed, 0)

    def charge(self, prompt: Prompt, answer: Answer) -> None:
        """Count an answer and its tokens against the budget."""
        self.answered += 1
        if answer.usage:
            self.tokens += answer.usage.input_tokens + answer.usage.output_tokens
        elif self.max_tokens is not None:  # Unknown usage is not free.
            self.tokens += load_counter(DEFAULT_TOKENIZER)(f"{prompt.text} {answer.text}")


@dataclass(frozen=True)
class Call:
    """A prompt to send, and the function that stores its answer."""

    prompt: Prompt
    keep: Callable[[Answer], None]
    """Puts the answer on disk. It runs in the thread that asked, so that one wait for the disk holds up no other."""


def call_all(
    provider: Provider,
    calls: Sequence[Call],
    budget: Budget,
    tick: Callable[[], None] = lambda: None,
    *,
    first_alone: bool = False,
) -> str:
    """Make the calls, and return why it gave up early, if it did.

    No call starts until the answer whose place it takes is kept. With `first_alone`, the others wait for the first
    call, so that a setting which the server refuses is refused once.
    """
    at_once = 1 if first_alone else provider.concurrency
    waiting, flying, failures, reason = deque(calls), 0, 0, ""
    done: queue.SimpleQueue[tuple[list[Call], list[Answer] | BaseException]] = queue.SimpleQueue()

    def ask(batch: list[Call]) -> None:
        try:
            answers = provider.answer([call.prompt for call in batch])
            for call, answer in zip(batch, answers, strict=True):
                call.keep(answer)
            done.put((batch, answers))
        except BaseException as error:
            done.put((batch, error))

    while True:
        while waiting and not reason and flying < at_once:
            if not (count := budget.allowance(min(provider.batch, len(waiting)))):
                break
            budget.calls, flying = budget.calls + count, flying + 1
            batch = [waiting.popleft() for _ in range(count)]
            if provider.concurrency == 1:
                ask(batch)
            else:  # A daemon, so that Ctrl-C does not wait for a slow model.
                threading.Thread(target=ask, args=(batch,), daemon=True).start()
        if not flying:
            return reason
        batch, answers = done.get()
        flying, at_once = flying - 1, provider.concurrency
        if isinstance(answers, BaseException):
            raise answers
        for call, answer in zip(batch, answers, strict=True):
            budget.charge(call.prompt, answer)
            tick()
            failures = failures + 1 if answer.ending == "failed" else 0
            if answer.hopeless or failures >= _MOST_FAILURES_IN_A_ROW:
                reason = reason or answer.error or "its calls fail"


class AskerProvider:
    """A caller's own object with `ask(prompt)`. It keeps `last_usage` on itself, so it is asked one thing at a time."""

    concurrency = batch = 1

    def __init__(self, asker: Any) -> None:
        self._asker = asker

    def answer(self, prompts: Sequence[Prompt]) -> list[Answer]:
        """Put the prompts to the caller's asker, one at a time."""
        return [self._one(prompt) for prompt in prompts]

    def _one(self, prompt: Prompt) -> Answer:
        try:
            text = self._asker.ask(prompt.text)
        except Exception as error:
            return Answer("", "failed", error=f"the asker raised {type(error).__name__}")
        if not isinstance(text, str):
            return Answer("", "failed", error=f"the asker gave a {short(type(text).__name__)}, not text")
        answer = Answer(text, "complete" if text.strip() else "empty")
        return replace(answer, usage=usage_of(getattr(self._asker, "last_usage", None)))


def usage_of(fields: Any) -> Usage | None:
    """Read token counts in the form that a transcript holds them."""
    keys = ("inputTokens", "outputTokens", "cachedInputTokens", "reasoningTokens")
    counts = [fields.get(key) if isinstance(fields, dict) else None for key in keys]
    used, made, cached, reasoning = (count if type(count) is int and count >= 0 else None for count in counts)
    return None if used is None or made is None else Usage(used, made, cached, reasoning)
