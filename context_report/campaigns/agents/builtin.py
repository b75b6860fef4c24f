"""Implements the built-in agent, which shows a model the task's files and writes back the code blocks of one reply."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.files import read_text
from context_report.campaigns.agents.model_access import ModelAccess, check_prompted
from context_report.campaigns.agents.protocol import AgentRequest, AgentResult, sandbox_on
from context_report.campaigns.agents.transcript import Transcript
from context_report.campaigns.changes import text_at
from context_report.campaigns.spec import Json
from context_report.clients.home_layout import CHECKOUT
from context_report.llm.gateway.wire_formats import Request
from context_report.llm.protocol import Answer
from context_report.llm.reply_readers import Outcome
from context_report.sandbox import Command

VERSION = "1"
"""It changes with the prompt, or with how a reply is read."""

_BLOCK = re.compile(r"^ *(`{3,})[^`\n]*\n(.*?)^ *\1`*[ \t]*$", re.MULTILINE | re.DOTALL)
_WRITE = 'mkdir -p -- "$(dirname -- "$1")" && cat > "$1"'


def check(adapter: Json, model: Json | None, artifacts: Mapping[str, Path], _: Path) -> None:
    """Raise unless the version is this release's, the model takes plain prompts, and each artifact is a text file."""
    if adapter["version"] != VERSION:
        raise InputError(f'the built-in agent of this release has the version "{VERSION}"')
    if model:
        check_prompted(model)
    for arm, artifact in artifacts.items():
        if not artifact.is_file():
            raise InputError(f"the built-in agent takes one instruction file, and the {arm} artifact is a folder")
        try:
            read_text(artifact)
        except InputError as error:
            raise InputError(str(error).replace(str(artifact), f"the {arm} artifact")) from None


class BuiltInAgent:
    """An agent that makes one call to any provider."""

    def __init__(self, access: ModelAccess) -> None:
        self._access = access
        access.open()

    def work(self, request: AgentRequest) -> AgentResult:
        """Ask the model once and, unless it is planning, write the files in its reply from inside the sandbox."""
        with sandbox_on(request.checkout) as box:
            request.ready(box)
            prompt, transcript = _prompt(request), Transcript()
            answer, call = self._access.ask(prompt, request.seed)
            outcome = Outcome(answer.ending, answer.text, usage=answer.usage, error=answer.error)
            transcript.add(Request([prompt], {}), outcome)
            if answer.ending == "failed":
                return AgentResult("", False, [call], answer.error, answer.hopeless, transcript=transcript)
            transcript.reached = True if request.artifact else None
            edits = {} if request.planning else edits_in(answer, request.files)
            writes = [
                box.run(Command(("sh", "-c", _WRITE, "sh", f"./{path}"), CHECKOUT, stdin=text.encode(errors="replace")))
                for path, text in edits.items()
            ]
        written = bool(writes) and all(each.exit_code == 0 for each in writes)
        return AgentResult(answer.text, written and answer.ending == "complete", [call], transcript=transcript)


def _prompt(request: AgentRequest) -> str:
    parts = [read_text(request.artifact).strip()] if request.artifact else []
    for path in request.files:
        text = text_at(request.checkout, path).strip()
        if text:
            parts.append(f"{path} holds:\n```\n{text}\n```")
    parts.append(request.prompt)
    if not request.planning:
        naming = ", each in a code block under its name" if len(request.files) > 1 else " in a code block"
        parts.append(f"Give the whole new content of {', '.join(request.files)}{naming}.")
    return "\n\n".join(parts)


def edits_in(answer: Answer, files: Sequence[str]) -> dict[str, str]:
    """Return each file's new content: the first whole code block that names it.

    With one file, the block need not name it, and a complete reply with no block is itself the content.
    """
    edits: dict[str, str] = {}
    text, start = answer.text, 0
    for block in _BLOCK.finditer(text):
        heading = text[start : block.start()].strip().rpartition("\n")[2]
        named = files if len(files) == 1 else sorted((path for path in files if path in heading), key=len)
        if named:
            edits.setdefault(named[-1], block[2])
        start = block.end()
    if len(files) == 1 and answer.ending == "complete" and "```" not in text and text.strip():
        return {files[0]: f"{text.strip()}\n"}
    return edits
