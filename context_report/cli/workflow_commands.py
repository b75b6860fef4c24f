"""Keeps printed text from being read as a command by a GitHub Actions runner.

The runner obeys a line that starts with `::` after any blanks, and a line that has `##[` anywhere, on stdout or stderr.
"""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

# The runner compares text by locale, which passes over characters that have no width.
_UNSEEN = r"[^\w!-~ \r\n]*"
_BLANKS = r"[^\w!-~\r\n]*"
_COMMAND_START = re.compile(rf"(?<![^\r\n]){_BLANKS}:{_UNSEEN}:|#{_UNSEEN}#{_UNSEEN}\[")


def without_commands(text: str) -> str:
    """Spell out the last character of each command's marker. JSON keeps its value, since the escape is JSON's own."""
    return _COMMAND_START.sub(lambda match: f"{match[0][:-1]}\\u{ord(match[0][-1]):04x}", text)


class EscapingStream:
    """A text stream that writes no workflow command, however a line is wrapped or split between writes."""

    def __init__(self, stream: TextIO) -> None:
        self.unescaped = stream
        self._line = ""

    def write(self, text: str) -> int:
        """Write the text, with each command's marker spelled out."""
        escaped = without_commands(self._line + text)
        self.unescaped.write(escaped[len(self._line) :])
        self._line = escaped.rpartition("\n")[2]
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        """Write each of the lines."""
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unescaped, name)


def escaping(stream: TextIO) -> TextIO:
    """Return a stream that writes no workflow command to the given one."""
    return cast(TextIO, EscapingStream(stream))


@contextmanager
def escaped_output() -> Iterator[None]:
    """Let nothing that is printed to stdout or stderr be a workflow command."""
    with redirect_stdout(escaping(sys.stdout)), redirect_stderr(escaping(sys.stderr)):
        yield


def print_commands(commands: Iterable[str]) -> None:
    """Print workflow commands of our own, which the runner is meant to obey."""
    stream = sys.stdout.unescaped if isinstance(sys.stdout, EscapingStream) else sys.stdout
    stream.writelines(f"{command}\n" for command in commands)
