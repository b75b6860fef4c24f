"""The `claude-cli` provider: plain prompts through Claude Code, on the user's own login.

The login is in the user's home, so this is the one client that runs outside the sandbox. All that could run code, or
bring the subject into the arm that is without it, is turned off.
"""

import json
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from context_report._util.errors import InputError, UnavailableError
from context_report._util.nested import dig
from context_report.llm.credentials import check_url, secrets_of
from context_report.llm.failures import HOPELESS_STATUSES, attempt, failed
from context_report.llm.protocol import Answer, Model, Prompt
from context_report.llm.replies import (
    answer_of,
    count,
    message_ending,
    message_text,
    message_usage,
    model_name,
)
from context_report.sandbox import Run, run_trusted

TIME_LIMIT = 600
_FLAGS = (
    *("-p", "--output-format=stream-json", "--verbose", "--include-partial-messages", "--no-session-persistence"),
    *("--safe-mode", "--setting-sources=", '--settings={"disableAllHooks":true}'),
    *("--tools=", "--strict-mcp-config", "--disable-slash-commands"),
)
_SWITCHES = (
    # With no tools at all, it still reads the file that an `@path` in the prompt names.
    *("DISABLE_ATTACHMENTS", "DISABLE_FILE_MENTIONS"),
    *("DISABLE_CLAUDE_MDS", "DISABLE_AUTO_MEMORY", "DISABLE_GIT_INSTRUCTIONS"),
    # The answer must be the named model's own, a refusal too.
    *("NO_MODEL_FALLBACK", "DISABLE_REFUSAL_FALLBACK", "DISABLE_REFUSAL_RETRY"),
    "DISABLE_NONESSENTIAL_TRAFFIC",
)
_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK")
_STORED_TOKEN = re.compile(r"sk-ant-[\w-]+")  # We never read the login, so we know its token only by its look.
_HOPELESS_ERRORS = ("authentication_failed", "billing_error", "model_not_found")


class ClaudeCliProvider:
    """Starts Claude Code once for each prompt, in `cwd` or else in an empty folder."""

    batch = 1

    def __init__(self, model: Model, cwd: Path | None = None) -> None:
        if cwd is not None and not cwd.is_dir():
            raise InputError(f"{model.label}: the workdir {cwd} is not a folder. Create it, or leave workdir out")
        program = shutil.which(model.client or "claude")
        if program is None:
            raise UnavailableError(
                f"{model.label} needs Claude Code, and there is no program {model.client or 'claude'}. "
                "Run `npm install -g @anthropic-ai/claude-code` and log in, or give its path as `client`"
            )
        url = os.environ.get("ANTHROPIC_BASE_URL")
        if url:
            check_url(model, url)
        self.concurrency = model.concurrency or 4
        self._argv = [os.path.abspath(program), *_FLAGS, f"--model={model.id}"]
        self._cwd = cwd
        self._secrets = secrets_of(*(os.environ.get(name, "").strip() for name in _KEY_VARIABLES), url=url)
        self._env = {f"CLAUDE_CODE_{switch}": "1" for switch in _SWITCHES}
        # As many as the SDKs make. The client retries even a wrong key.
        self._env["CLAUDE_CODE_MAX_RETRIES"] = os.environ.get("CLAUDE_CODE_MAX_RETRIES", "2")
        if model.max_tokens:
            self._env["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(model.max_tokens)

    def answer(self, prompts: Sequence[Prompt]) -> list[Answer]:
        """Make one call for each prompt. A failure is returned as a failed answer."""
        return [self._answer(prompt) for prompt in prompts]

    def _answer(self, prompt: Prompt) -> Answer:
        return attempt(lambda: self._read(self._run(prompt.text)), self._secrets)

    def _run(self, text: str) -> Run:
        if text.startswith("/"):
            text = "\n" + text  # Or the client would take it for a command, and answer in the model's place.
        with nullcontext(self._cwd) if self._cwd else TemporaryDirectory() as folder:
            return run_trusted(self._argv, cwd=folder, timeout=TIME_LIMIT, env=self._env, stdin=text.encode())

    def _read(self, run: Run) -> Answer:
        secrets = {*self._secrets, *_STORED_TOKEN.findall(run.stdout + run.stderr)}
        events = _events(run.stdout)
        result = next((event for event in reversed(events) if event.get("type") == "result"), None)
        if result is None:
            return _no_result(run, secrets)
        answer = _first_reply(events, result) or _failure(events, result, secrets)
        usage = message_usage(result.get("usage"))
        if usage and not (usage.input_tokens or usage.output_tokens):
            usage = None  # The client writes zeros where it was told nothing.
        return replace(answer, usage=usage, requests=count(result, "num_turns") or 1)


def _no_result(run: Run, secrets: set[str]) -> Answer:
    if run.stopped:
        return failed(f"claude gave no answer in {TIME_LIMIT} s")
    if "unknown option" in run.stderr:
        return failed(f"this claude is too old; run `claude update`. {run.stderr}", secrets, hopeless=True)
    why = f"claude exited with {run.exit_code} and no result. {run.stderr}"
    return failed(why, secrets, hopeless=run.exit_code in (126, 127))


def _events(stdout: str) -> list[dict[str, Any]]:
    events = []
    for line in stdout.split("\n"):  # `splitlines` would also split at characters that JSON leaves unescaped.
        with suppress(ValueError):
            events.append(json.loads(line))
    return [event for event in events if isinstance(event, dict)]


def _first_reply(events: list[dict[str, Any]], result: dict[str, Any]) -> Answer | None:
    """Return what the model said to our prompt, if it came to an end.

    After a truncated or empty reply the client prompts again in words of its own, and its result holds only the last
    piece. That is no answer to our prompt.
    """
    turn = list(takewhile(lambda event: event.get("type") != "user", events))
    text, stop_reason, model = "", None, None
    for event in turn:
        if dig(event, "event", "type") == "message_start":  # A retry starts afresh.
            text, stop_reason, model = "", None, model_name(dig(event, "event", "message"))
        elif dig(event, "event", "type") == "message_delta":
            stop_reason = dig(event, "event", "delta", "stop_reason")
        elif event.get("type") == "assistant" and not event.get("aborted"):
            message = event.get("message")
            if dig(message, "model") != "<synthetic>":
                text, model = text + message_text(message), model_name(message)
                stop_reason = dig(message, "stop_reason") or stop_reason
    if stop_reason is None and result.get("stop_reason") == "refusal":
        stop_reason = "refusal"
    return answer_of(text, message_ending(stop_reason), None, model) if stop_reason else None


def _failure(events: list[dict[str, Any]], result: dict[str, Any], secrets: set[str]) -> Answer:
    if not result.get("is_error"):  # Its `subtype` says "success" either way.
        return failed("claude ended with no whole reply from the model")
    kinds = [event.get("error") for event in events if event.get("type") == "assistant"]
    hopeless = result.get("api_error_status") in HOPELESS_STATUSES or any(kind in _HOPELESS_ERRORS for kind in kinds)
    return failed(str(result.get("result") or result.get("errors") or "claude failed"), secrets, hopeless=hopeless)
