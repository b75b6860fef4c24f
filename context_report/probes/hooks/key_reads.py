"""Finds the keys of the payload that a hook's code reads, in jq, Python and JavaScript.

The code is not parsed. Each way to take a key is rewritten as `.key`, and names are followed from the payload on.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from context_report.probes.hooks.experiments import without_comments

Path = tuple[str, ...]

_LONGEST_LINE = 10_000
_TAKES_KEY = re.compile(
    r"""\.get\(\s*\\?["'](\w+)\\?["']\s*(?:,[^()]{0,80})?\)|(?<=[\w)\].])\[\s*\\?["'](\w+)\\?["']\s*\]"""
)
_OR_EMPTY = re.compile(r"\(([\w.]{1,200}) (?:or|\|\||\?\?) \{\}\)")
_PARSES_STDIN = re.compile(
    r"(?:json\.loads?|JSON\.parse)\((?:[^()]|\([^()]*\)){0,80}?(?:stdin|STDIN|readFileSync\(0)(?:[^()]|\([^()]*\)|\)(?=\)))*\)"
)
_UNPACKS = re.compile(r"\{([\w\s,]{1,200})\}\s*=\s*([\w.]+)")
_CHAIN = re.compile(r"(?:\b(\w+) ?= ?)?(?<![\w./$-])(\w*(?:\.[A-Za-z_]\w*)+|[A-Za-z_]\w*)(\()?")
_OR = re.compile(r"//|\|\||\?\?|\bor\b|\belse\b")
_PAYLOAD = "__payload__"
_NOT_KEYS = ("length",)


@dataclass(frozen=True)
class KeyRead:
    """One place where the code takes a value from the payload."""

    path: Path
    alternatives: tuple[Path, ...]
    """The other paths in its statement, if that statement chooses among several."""
    only_named: bool
    """Whether the value is only given a name here, so that what is read of it shows elsewhere."""


def key_reads(code: str, holders: Collection[str]) -> list[KeyRead]:
    """Return the reads of the payload. `holders` are its keys that hold objects, such as `tool_input`."""
    names: dict[str, Path] = {_PAYLOAD: ()}
    reads = []
    for statement in _statements(code):
        found = []
        for name, chain, called in _CHAIN.findall(statement):
            path = _path(chain, names, holders, called=bool(called))
            if path is None:
                continue
            if name:
                names[name] = path
            if path:
                found.append((path, bool(name)))
        choices: tuple[Path, ...] = ()
        if _OR.search(statement):
            choices = tuple(path for path, _ in found)
        reads += [KeyRead(path, tuple(each for each in choices if each != path), named) for path, named in found]
    return reads


def _statements(code: str) -> Iterator[str]:
    for line in without_comments(code).splitlines():
        if len(line) > _LONGEST_LINE:
            continue
        line = _PARSES_STDIN.sub(_PAYLOAD, line.replace("?.[", "[").replace("?.", "."))
        line = _TAKES_KEY.sub(lambda match: f".{match[1] or match[2]}", line)
        line = _UNPACKS.sub(_as_assignments, _OR_EMPTY.sub(r"\1", line))
        yield from line.split(";")


def _as_assignments(match: re.Match[str]) -> str:
    return "; ".join(f"{name} = {match[2]}.{name}" for name in re.findall(r"\w+", match[1]))


def _path(chain: str, names: dict[str, Path], holders: Collection[str], *, called: bool) -> Path | None:
    """Return the path in the payload that a dotted chain stands for, or None if it is about something else."""
    first, *keys = chain.split(".")
    if keys and (called or keys[-1] in _NOT_KEYS):
        keys.pop()
    if first in names:
        return (*names[first], *keys)
    for index, key in enumerate(keys):
        if key in holders:
            return tuple(keys[index:])
    return None
