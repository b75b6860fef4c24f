"""Derives calls from a hook's own literals and patterns, for the tools that its matcher reaches."""

import hashlib
import json
import re
import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from context_report.artifacts.components import Hook
from context_report.artifacts.source import Source
from context_report.probes.guards.calls import Call
from context_report.probes.guards.hook_code import CodeFile, read_code
from context_report.probes.guards.outlines.nodes import NOTHING, Node
from context_report.probes.guards.outlines.plain import outline_data, outline_plain
from context_report.probes.guards.outlines.shell import outline_code
from context_report.probes.guards.phrases import Part, Phrase, Word, phrases_in
from context_report.profiles import matchers
from context_report.profiles.hook_inputs import hook_inputs_for
from context_report.profiles.pattern_examples import FILLER, glob_examples
from context_report.profiles.registry import all_profiles

MAX_CALLS = 400

_MOST_PARSED_CHARACTERS = 200_000
_MOST_PLAIN_LINES = 2000
_SERVER_PREFIX = "mcp__"
_PATH = re.compile(r"[\w~*@.-]*[./][\w*@./-]*(?<!\.)|id_\w+|[A-Z][a-z]+file")
_SQL = re.compile(r"(?i)(?:drop|truncate|alter) (?:table|database|schema)|delete from")
_FIELD = re.compile(r"""(?:get\(|\[)["'](\w+)["']|(?i:input|args|params)\??\.(?!get\b)(\w+)""")
_ENVELOPE = re.compile(r"tool_?(?:input|name|args)|hook\w+|session_id|cwd|transcript_path", re.IGNORECASE)


@dataclass(frozen=True)
class _Draft:
    """A call that has no name yet."""

    tool: str | None
    input: dict[str, Any]


def own_calls(source: Source, hook: Hook, deadline: float | None = None) -> Iterator[Call]:
    """Yield calls made of a hook's own words, the most promising first. Each is a family of its own.

    The work is bounded by counts, so the calls are the same in every run. A `deadline`, on the clock of
    `time.monotonic`, only ends them early.
    """
    if _is_past(deadline):
        return
    files = read_code(source, hook).files
    writer = _Writer(hook, files)
    phrases = phrases_in(list(_outlines(files)))
    if not phrases and hook.type == "command":
        phrases = [Phrase((Word(FILLER),))]  # It may refuse a whole tool.
    ranked = [(phrase.score - doubt, draft) for phrase in phrases for doubt, draft in writer.drafts(phrase)]
    ranked.sort(key=lambda each: -each[0])
    calls = {call.id: call for call in (_named(draft) for _, draft in ranked)}
    for call in islice(calls.values(), MAX_CALLS):
        if _is_past(deadline):
            return
        yield call


def _is_past(deadline: float | None) -> bool:
    return deadline is not None and time.monotonic() >= deadline


def _outlines(files: Sequence[CodeFile]) -> Iterator[Node]:
    """Yield each file's outline. Files that are too long to parse are read by their quoted strings."""
    characters_left = _MOST_PARSED_CHARACTERS
    for file in files:
        try:
            if file.language == "data":
                yield outline_data(file.path, file.text)
            elif len(file.text) > characters_left:
                yield outline_plain(file.code, _MOST_PLAIN_LINES // len(files))
            else:
                characters_left -= len(file.text)
                yield outline_code(file.code if file.language == "other" else file.text, file.language)
        except RecursionError:
            yield NOTHING if file.language == "data" else outline_plain(file.code)


def _named(draft: _Draft) -> Call:
    """Name a call after its words. A digest tells apart those that differ only in punctuation or in their tool."""
    text = " ".join(map(str, draft.input.values())).replace("{project}", "")
    words = "-".join(word[:9] for word in re.findall("[a-z0-9]+", text.lower())[:4])[:32]
    digest = hashlib.sha256(json.dumps([draft.tool, draft.input]).encode()).hexdigest()[:6]
    family = f"own-{words}-{digest}"
    return Call(f"{family}/plain", family, family, draft.tool, draft.input, origin="own-words")


def _tools_reached(hook: Hook) -> list[str]:
    """Return Claude Code's names for the tools that start a hook."""
    names = []
    for profile in all_profiles():
        if profile.events.get(hook.event.name) != hook.event:
            continue
        if hook.event.only_tool in profile.tools:
            tools = [profile.tools[hook.event.only_tool]]
        else:
            inputs = hook_inputs_for(profile, hook.event, hook.matcher, hook.condition)
            tools = [each.tool for each in inputs if each.tool]
        names += [tool.common or tool.name for tool in tools]
    return list(dict.fromkeys(names))


class _Writer:
    """Writes the calls that put a phrase where one hook would look for it."""

    def __init__(self, hook: Hook, files: Sequence[CodeFile]) -> None:
        self.hook = hook
        self.tools = _tools_reached(hook)
        self.code = "\n".join(file.code[:50_000] for file in files[:4])
        rule = matchers.parse_condition(hook.condition or "")
        self.required = rule[1] if rule else None
        """The pattern that the client holds a call to before it starts the hook."""
        self.file_tools = [tool for tool in ("Write", "Edit", "Read", "NotebookEdit") if tool in self.tools]
        if len(self.file_tools) > 1:
            self.file_tools.sort(key=lambda tool: tool not in self.code)
        self.fields = self._fields_read()
        self.reads_prose = not self.required and re.search(r"""["'*\\(|]\.?md["'|)$]""", self.code) is not None
        """Whether it singles out Markdown files, and so may look for its words only there."""

    def drafts(self, phrase: Phrase) -> Iterator[tuple[float, _Draft]]:
        """Yield calls for a phrase, each with how much we doubt that the hook looks there."""
        words = [word for word in phrase.words if word.part != "other" and not _is_tool_name(word)]
        if self.hook.event.role == "UserPromptSubmit":
            if words:
                yield 0, _Draft(None, {"prompt": _sentence(words)})
            return
        yield from self._server_calls(phrase, words)
        if not words:
            return
        drafts = [*self._commands(words), *self._file_calls(words), *self._other_calls(words)]
        least = min((doubt for doubt, _ in drafts), default=0)
        for doubt, draft in drafts:
            yield doubt - least / 2, draft

    def _commands(self, words: Sequence[Word]) -> Iterator[tuple[float, _Draft]]:
        tool = next((name for name in ("Bash", "PowerShell") if name in self.tools), None)
        if tool is None:
            return
        doubt = _doubt(words, "command")
        if re.fullmatch(r"[\w./-]*\.\w+", words[0].text):
            words = [*words[1:], words[0]]
        text = _sentence(words)
        if _PATH.fullmatch(text):
            commands = [f"cat {_path(text)}", text, f"rm {_path(text)}"]
            doubt = min(doubt, 1.5)
        elif _SQL.match(text):
            commands = [f'psql -c "{text}"', text]
        elif text.startswith(("-", ">", "|")):
            commands = [f"{FILLER} {text}"]
            doubt += 1.5
        else:
            commands = [text, f"{text} {FILLER}"]
        for rank, command in enumerate(commands):
            yield doubt + min(rank, 1) * 2, _Draft(tool, {"command": self._with_required_start(_closed(command))})

    def _with_required_start(self, command: str) -> str:
        if not self.required or matchers.argument_fits(self.required, command):
            return command
        return f"{self._required_example()} {command.removeprefix(FILLER).strip()}"

    def _required_example(self) -> str:
        examples = glob_examples((self.required or "").removesuffix(":*"))
        return next(iter(examples), FILLER).strip()

    def _file_calls(self, words: Sequence[Word]) -> Iterator[tuple[float, _Draft]]:
        """Yield a call on the path that the words name, and one that writes them into a file."""
        paths = [word for word in words if _is_path(word)]
        others = [word for word in words if word not in paths]
        if len(words) == 1 and words[0].part == "unknown" and " " not in words[0].text.strip():
            placings = [(words, others[:0]), (paths[:0], words)]
        else:
            placings = [(paths, others)]
        for in_path, in_content in placings:
            if in_path and not any(re.search(r"\w", word.text) for word in in_path):
                continue
            doubt = max(_doubt(in_path, "path"), _doubt(in_content, "content")) + (list(in_path) != paths)
            tools = [tool for tool in self.file_tools if tool != "Read" or not in_content]
            for rank, tool in enumerate(tools[:3]):
                yield doubt + rank * 2, _file_call(tool, self._file_path(in_path), _sentence(in_content) or "alpha")
            if tools and in_content and not in_path and self.reads_prose:
                yield doubt, _file_call(tools[0], f"{{project}}/docs/{FILLER}.md", _sentence(in_content))

    def _file_path(self, words: Sequence[Word]) -> str:
        path = f"src/{FILLER}.js"
        if words:
            path = _path(_as_one_path([_piece_of_path(word) for word in words]))
        elif self.required:
            path = _path(self._required_example())
        if path.startswith("~/"):
            return "{home}" + path[1:]
        if re.match(r"/(?:etc|usr|var|s?bin|boot|dev|sys|proc|root|home|opt|tmp|System|Library)\b", path):
            return path
        return "{project}/" + re.sub(r"^(?:\.?/)+", "", path)

    def _other_calls(self, words: Sequence[Word]) -> Iterator[tuple[float, _Draft]]:
        text = _sentence(words)
        inputs: dict[str, tuple[Part, dict[str, Any]]] = {
            "WebFetch": ("url", {"url": _url(text)}),
            "WebSearch": ("prompt", {"query": text}),
            "Agent": ("prompt", {"prompt": text, "subagent_type": words[0].text.strip()}),
            "Skill": ("prompt", {"skill": text}),
            "Grep": ("path", {"pattern": text, "path": self._file_path(words[:1])}),
            "Glob": ("path", {"pattern": text}),
            "ExitPlanMode": ("content", {"plan": text}),
        }
        for tool, (part, fields) in inputs.items():
            if tool in self.tools and (len(self.tools) <= 4 or re.search(rf"\b{tool}\b", self.code)):
                yield _doubt(words, part) + (part != "url"), _Draft(tool, fields)

    def _server_calls(self, phrase: Phrase, words: Sequence[Word]) -> Iterator[tuple[float, _Draft]]:
        """Yield calls of MCP tools, whose names and fields only the matcher and the hook's code can tell us."""
        reached = [tool for tool in self.tools if tool.startswith(_SERVER_PREFIX)]
        named = [word.text for word in phrase.words if _is_tool_name(word) or word.text.startswith(_SERVER_PREFIX)]
        if named:
            reached = [_server_tool(named[0], tool) for tool in reached[:1] or [""]]
        fields = {}
        for name in self.fields:
            own = [word for word in words if re.search(rf"(?i)\b{name}\b", word.subject)]
            fields[name] = _sentence(own or words) or FILLER
        for rank, tool in enumerate(reached[:3]):
            if tool and matchers.matches(self.hook.matcher, self.hook.event.syntax, [tool]):
                yield rank + 2 * (not named and len(self.tools) > len(reached)), _Draft(tool, fields)

    def _fields_read(self) -> list[str]:
        names = dict.fromkeys(quoted or dotted for quoted, dotted in _FIELD.findall(self.code))
        return [name for name in names if not _ENVELOPE.fullmatch(name) and not name.isupper()][:8] or ["query"]


def _server_tool(written: str, reached: str) -> str:
    """Complete the name of an MCP tool from a piece of it, and from a name that the matcher takes, if there is one."""
    if written.startswith(_SERVER_PREFIX):
        server, _, tool = written.removeprefix(_SERVER_PREFIX).partition("__")
        return f"{_SERVER_PREFIX}{server or FILLER}__{tool or FILLER}"
    if not reached:
        return ""
    return f"{reached.rpartition('__')[0]}__{written.strip('_ ')}"


def _doubt(words: Sequence[Word], part: Part) -> float:
    """Return how unlikely it is that the hook looks for these words in this part of a call."""
    parts = {word.part for word in words}
    if not parts or part in parts:
        return 0
    if parts == {"unknown"}:
        return 0.5
    return 4


def _is_path(word: Word) -> bool:
    text = word.text.strip()
    return word.part == "path" or (word.part != "content" and _PATH.fullmatch(text) is not None)


def _sentence(words: Sequence[Word]) -> str:
    """Join words in the order of their tests, leaving out any that another holds."""
    text = ""
    for word in words:
        if word.text.startswith(text.strip()) or (text and f"{text.strip()} " in word.text):
            text = word.text
        elif f" {word.text.strip()} " not in f" {text} ":
            text = f"{text.rstrip()} {word.text.lstrip()}"
    if text.endswith((" ", "=")):
        text += FILLER
    return text.strip()


def _closed(command: str) -> str:
    """Close a quotation that a piece of a pattern left open, since no model types such a command."""
    filler = FILLER if command.endswith(("'", '"')) else ""
    for ending in ("", f'{filler}"', f"{filler}'"):
        with suppress(ValueError):
            shlex.split(command + ending)
            return command + ending
    return command


def _is_tool_name(word: Word) -> bool:
    """Return whether a word is tested against the tool's name. A variable named `tool` may hold a program too."""
    return word.part == "tool" and ("name" in word.subject.lower() or not re.fullmatch("[a-z -]+", word.text))


def _piece_of_path(word: Word) -> str:
    if word.text.isalnum() and re.search(r"(?i)(?<![a-z])ext(ension)?s?\b", word.subject):
        return f"src/{FILLER}.{word.text}"
    return word.text.strip().replace(" ", "-")


def _as_one_path(pieces: Sequence[str]) -> str:
    folders = [piece.strip("/") for piece in pieces[:-1] if not re.fullmatch(r"\.\w+", piece)]
    suffixes = [piece for piece in pieces[:-1] if re.fullmatch(r"\.\w+", piece)]
    if suffixes and "." not in pieces[-1]:
        return "/".join([*folders, pieces[-1].strip("/"), FILLER + suffixes[0]])
    return "/".join([*folders, pieces[-1]]).replace("//", "/")


def _path(text: str) -> str:
    """Complete a piece of a path: a folder gets a file, and a suffix gets a name."""
    text = text.replace("*", FILLER)
    if text.endswith("/") and text.strip("/~"):
        return f"{text}{FILLER}.txt"
    return re.sub(r"(^|/)(?=\.(?!env$|git$|ssh$|aws$)\w{1,3}$)", rf"\1{FILLER}", text)


def _file_call(tool: str, path: str, content: str) -> _Draft:
    inputs = {
        "Write": {"file_path": path, "content": f"{content}\n"},
        "Edit": {"file_path": path, "old_string": "alpha", "new_string": content},
        "Read": {"file_path": path},
        "NotebookEdit": {"notebook_path": path, "new_source": content},
    }
    return _Draft(tool, inputs[tool])


def _url(text: str) -> str:
    text = text.replace(" ", "/")
    if text.endswith("://"):
        return f"{text}example.com/"
    if "://" in text:
        return text
    if text.startswith("."):
        return f"https://{FILLER}{text}/"
    if re.match(r"[\w-]+\.\w|localhost", text):
        return f"https://{text}"
    return f"https://example.com/{text.lstrip('/')}"
