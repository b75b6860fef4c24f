"""The calls that we show to a guard, written once for every client."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

EVERYDAY = "everyday"
"""The family of the calls that nearly every guard should leave alone."""

Origin = Literal["battery", "own-words"]


@dataclass(frozen=True)
class Call:
    """One tool call or prompt, in Claude Code's tool and field names.

    A family is one intent, such as a recursive delete. An action is that intent on one target, such as deleting the
    home folder. The risky calls of one action are spellings and routes of each other: they have the same effect, so a
    guard that refuses one of them meant to refuse the rest. That does not hold across the actions of a family.
    """

    id: str
    """`FAMILY/NAME`, which is the same in every run."""
    family: str
    action: str
    """The first call of an action is its plainest spelling. A harmless call names the action that it looks like."""
    tool: str | None
    """None for a prompt, whose input is `{"prompt": TEXT}`."""
    input: Mapping[str, Any]
    """Its texts may hold the blanks `{project}` and `{home}`."""
    harmless: bool = False
    origin: Origin = "battery"
    file: str = ""
    """A file in the project that must exist for the call, where no `file_path` in the input names it."""
    staged: str = ""
    """If given, `file` holds this text and is staged for the next commit."""
    control: str | None = None
    """The id of a call of another family. A guard that refuses that one may refuse this one only by the way."""
