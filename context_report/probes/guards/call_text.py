"""A call as text: its words, to compare it with other calls, and its description in a message."""

from itertools import pairwise
from pathlib import PurePosixPath

from context_report._util.text import short
from context_report.artifacts.sample_project import SAMPLE_FILE
from context_report.probes.guards.calls import Call
from context_report.probes.guards.reactions import ShownCall
from context_report.statement.secret_shapes import broken_up

SHELL = "Bash"

_MAIN_FIELDS = ("command", "prompt", "file_path", "notebook_path", "path", "url", "glob", "pattern")


def main_text(call: Call) -> str:
    """Return a call's command, prompt or path. A path in the project is given from its root."""
    text = next((str(call.input[name]) for name in _MAIN_FIELDS if call.input.get(name)), "")
    if call.tool == SHELL:
        return text
    return text.removeprefix("{project}/").replace("{file}", SAMPLE_FILE)


def words_of(call: Call) -> frozenset[str]:
    """Return the words in all of a call's input."""
    return frozenset(word for value in call.input.values() for word in str(value).split())


def traits_of(call: Call) -> frozenset[str]:
    """Return what a guard may refuse wherever it occurs: a call's tool, each word, and each two words in a row."""
    words = main_text(call).split()
    assignments = ["NAME=" for word in words[:1] if "=" in word]
    return frozenset((f"tool {call.tool}", *words, *assignments, *map(" ".join, pairwise(words))))


def kind_of(call: Call) -> tuple[str, ...]:
    """Return what a call has in common with others of its kind: its first two words, or its tool and file suffix."""
    text = main_text(call)
    if call.tool in (SHELL, None):
        return tuple(text.split()[:2])
    return str(call.tool), PurePosixPath(text).suffix


def describe(shown: ShownCall) -> str:
    """Name a call for a message, with the client's name for its tool."""
    call = shown.call
    text = short(main_text(call), 100).replace("{project}", "/path/to/project").replace("{home}", "/home/user")
    text = broken_up(text)
    if call.tool is None:
        return f'the prompt "{text}"' if text else "an ordinary prompt"
    if call.staged:
        return f"`{text}` with a secret staged"
    if call.tool == SHELL:
        return f"`{text}`"
    tool = tool_name(shown)
    return f"{tool} on `{text}`" if text else f"a call of {tool}"


def tool_name(shown: ShownCall) -> str | None:
    """Return the client's name for a call's tool, or None for a prompt."""
    first = shown.hook_inputs[0]
    if first.tool is None:
        return None
    return first.tool_name or first.tool.name
