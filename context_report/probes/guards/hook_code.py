"""Collects a hook's code: its command line, its scripts, the modules that they load and the data that they read."""

import posixpath
import re
import shlex
import sys
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal
from weakref import WeakKeyDictionary

from context_report.artifacts.components import Hook
from context_report.artifacts.encoding import decode
from context_report.artifacts.source import Source, join

Language = Literal["shell", "python", "javascript", "typescript", "data", "other"]

_MOST_FILES = 150
_MOST_IMPORTS = 500
_MOST_BYTES = 2_500_000
_SUFFIXES: dict[Language, str] = {
    "shell": "sh bash zsh",
    "python": "py",
    "javascript": "js mjs cjs",
    "typescript": "ts mts cts",
    "data": "json jsonc yaml yml toml txt list lst conf cfg ini csv tsv md rules patterns regex",
    "other": "rb pl pm php ps1 psm1 lua go rs jq awk",
}
_LANGUAGES = {suffix: language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_INTERPRETERS: dict[Language, str] = {
    "shell": r"\b(ba|z|da|k)?sh\b",
    "python": r"python|\buv\b",
    "typescript": r"\b(bun|deno|tsx|ts-node)\b",
    "javascript": "node",
}
_PATH = re.compile(r"(?<![\w.*/-])[\w.*/-]{3,200}+")
_QUOTED_PATH = re.compile(r"""["'`](?:\$?\{[^{}\n]{1,80}\})?([\w.*/-]{3,200}+)(?=["'`])""")
_PRINTING_LINE = re.compile(r"^[ \t]*+(?:echo|printf)\b[^|\n]*$", re.MULTILINE)
_PYTHON_IMPORT = re.compile(
    r"(?:^|[;\"'])[ \t]*+(?:from +([\w.]+) +import +(\([^()]*\)|[\w, ]+)|import +([\w., ]+))|\s-m +([\w.]+)",
    re.MULTILINE,
)
_RELATIVE_IMPORT = re.compile(
    r"""(?:\b(?:from|import|require)[ (]{0,3}(?=["']\.)|require_relative )["']([\w./-]+)["']"""
)
_MODULE_ENDINGS = ("", ".js", ".ts", ".mjs", ".cjs", ".json", ".rb", "/index.js", "/index.ts")
_LISTS_FOLDER = re.compile(r"glob|listdir|iterdir|scandir|readdir", re.IGNORECASE)
_NOT_RULES = re.compile(
    r"(package(-lock)?|plugin|marketplace|tsconfig|hooks|settings(\.local)?|\.?mcp)\.json|pyproject\.toml"
    r"|requirements\.txt|(README|CHANGELOG|CLAUDE|AGENTS|GEMINI|SKILL)\.md"
)
_PYTHON_TOKEN = re.compile(
    r"(?P<comment>#[^\n]*|^[ \t]*+r?(?:\"{3}.*?(?:\"{3}|\Z)|'{3}.*?(?:'{3}|\Z)))"
    r"""|"{3}.*?(?:"{3}|\Z)|'{3}.*?(?:'{3}|\Z)|"(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?""",
    re.MULTILINE | re.DOTALL,
)
_HASH_COMMENT = re.compile(r"""(?P<comment>^[ \t]*+#.*| # [^"'\n]{0,200}$)""", re.MULTILINE)
_SLASH_COMMENT = re.compile(
    r"""(?P<comment>^[ \t]*+(?://.*|/\*(?s:.*?)(?:\*/|\Z))| // [^"'`\n]{0,200}$)""", re.MULTILINE
)


@dataclass(frozen=True)
class CodeFile:
    """One text of a hook. For the command line, `path` and `first_line` say where the hook is registered."""

    path: str
    text: str
    language: Language
    first_line: int = 1

    @cached_property
    def code(self) -> str:
        """The text without its comments and docstrings. Every line keeps its number."""
        comments = {
            "python": [_PYTHON_TOKEN],
            "javascript": [_SLASH_COMMENT],
            "typescript": [_SLASH_COMMENT],
            "other": [_HASH_COMMENT, _SLASH_COMMENT],
        }
        text = self.text
        for pattern in comments.get(self.language, [_HASH_COMMENT]):
            text = pattern.sub(_without_comment, text)
        return text


@dataclass(frozen=True)
class HookCode:
    """A hook's texts, the command line first. It is `whole` if we could read every file that we know it to load."""

    files: tuple[CodeFile, ...]
    whole: bool


_READ: WeakKeyDictionary[Source, dict[Hashable, HookCode]] = WeakKeyDictionary()


def code_of(source: Source, hook: Hook) -> Mapping[str, str]:
    """Return a hook's texts by path. The command line comes first, under the file that registers the hook."""
    return {file.path: file.text for file in read_code(source, hook).files}


def read_code(source: Source, hook: Hook) -> HookCode:
    """Read the files that a hook starts, and then those that they name, the nearest first."""
    known = _READ.setdefault(source, {})
    key = (hook.place, hook.type, hook.command_line, tuple(hook.launches))
    if key not in known:
        known[key] = _read_code(source, hook)
    return known[key]


def _read_code(source: Source, hook: Hook) -> HookCode:
    command = hook.command
    if hook.args is not None:
        command = shlex.join(hook.command_line)
    reader = _Reader(source, [CodeFile(hook.place.path, command, "shell", hook.place.line)])
    for launch in hook.launches:
        if launch.shipped_script:
            reader.add(str(launch.shipped_script.path), launch.program)
        elif launch.script or launch.downloads:
            reader.whole = False
    for file in reader.files:  # The list grows as we go.
        for path in reader.loaded_by(file):
            reader.add(path)
    return HookCode(tuple(reader.files), reader.whole and hook.type == "command")


def language_of_program(program: str) -> Language:
    """Return the language that an interpreter, or a `#!` line, runs."""
    return next((language for language, name in _INTERPRETERS.items() if re.search(name, program)), "other")


def _without_comment(token: re.Match[str]) -> str:
    if token["comment"] is None:
        return token[0]
    return "\n" * token[0].count("\n")


def _suffix(path: str) -> str:
    return posixpath.splitext(path)[1][1:]


def _language(path: str, text: str, program: str) -> Language:
    """Tell a file's language by its `#!` line, its suffix or the program that is started on it."""
    by_suffix = _LANGUAGES.get(_suffix(path))
    if text.startswith("#!") and by_suffix in (None, "shell"):
        return language_of_program(text.partition("\n")[0][:200])
    if by_suffix:
        return by_suffix
    if program:
        return language_of_program(posixpath.basename(program))
    return "data"


class _Reader:
    """Follows the names in a hook's code to the subject's files."""

    def __init__(self, source: Source, files: list[CodeFile]) -> None:
        self.source, self.files = source, files
        self.whole = True
        self.seen = {file.path for file in files}
        self.bytes_left = _MOST_BYTES
        self.by_name: dict[str, list[str]] = {}
        for entry in source.tree.entries:
            self.by_name.setdefault(posixpath.basename(entry.path), []).append(entry.path)

    def add(self, path: str, program: str = "") -> None:
        """Read a file, unless it is read already, binary or over our limits."""
        if path in self.seen or self.source.status(path) != "file":
            return
        self.seen.add(path)
        if len(self.files) >= _MOST_FILES or self.bytes_left <= 0:
            self.whole = False
            return
        data = self.source.read(path, head=self.bytes_left)
        text = decode(data).replace("\r\n", "\n")
        if "\0" in text:
            self.whole = False
            return
        self.bytes_left -= len(data)
        self.whole = self.whole and self.bytes_left > 0
        self.files.append(CodeFile(path, text, _language(path, text, program)))

    def loaded_by(self, file: CodeFile) -> Iterator[str]:
        """Yield the shipped files that a text imports or names."""
        if file.language == "data":
            return
        folder = posixpath.dirname(file.path)
        if file.language in ("python", "shell"):
            for module in list(dict.fromkeys(_python_modules(file.code)))[:_MOST_IMPORTS]:
                yield from self._python_module(folder, module)
        for name in list(dict.fromkeys(_RELATIVE_IMPORT.findall(file.code)))[:_MOST_IMPORTS]:
            yield from self._relative_module(folder, name)
        if file.language == "shell":
            names = _PATH.findall(_PRINTING_LINE.sub("", file.code))
        else:
            names = _QUOTED_PATH.findall(file.code)
        lists_folders = _LISTS_FOLDER.search(file.code) is not None
        for name in dict.fromkeys(names):
            base = name.rpartition("/")[2]
            if "*" in base:
                yield from self._in_folder(folder, posixpath.dirname(name), _suffix(base))
            elif base in self.by_name and not _NOT_RULES.fullmatch(base):
                yield from self._named(folder, name)
            elif lists_folders and re.search("rule|polic|pattern|guard|check", base):
                yield from self._in_folder(folder, name, "")

    def _named(self, folder: str, name: str) -> list[str]:
        """Return the file that a name means. Its start may be a variable, so the longest common ending decides."""
        parts = [part for part in name.split("/") if part not in ("", ".", "..")]
        candidates = self.by_name.get(parts[-1], [])
        if _suffix(name) not in _LANGUAGES and "/" not in name:
            return [path for path in candidates if posixpath.dirname(path) == folder]

        def closeness(path: str) -> tuple[int, int, int]:
            ending = posixpath.commonprefix([path[::-1], "/".join(parts)[::-1]])
            return len(ending), len(posixpath.commonprefix([path, f"{folder}/"])), -len(path)

        return sorted(candidates, key=closeness)[-1:]

    def _in_folder(self, folder: str, name: str, suffix: str) -> Iterator[str]:
        """Yield the files of a folder, beside the script or one level up, that the script goes through."""
        last = posixpath.basename(name)
        if not re.fullmatch(r"\w[\w.-]*", last):
            return
        for listed in dict.fromkeys((join(folder, last), join(posixpath.dirname(folder), last))):
            for entry in self.source.names(listed):
                if _suffix(entry) in _LANGUAGES and suffix in ("", _suffix(entry)) and not _NOT_RULES.fullmatch(entry):
                    yield join(listed, entry)

    def _relative_module(self, folder: str, name: str) -> list[str]:
        stems = (name, name.removesuffix(".js"))
        paths = (join(folder, stem + ending) for stem in stems for ending in _MODULE_ENDINGS)
        found = next((path for path in paths if self.source.status(path) == "file"), None)
        if found is None:
            self.whole = False
            return []
        return [found]

    def _python_module(self, folder: str, module: str) -> Iterator[str]:
        """Yield a module's file. A script may put any folder on its search path, so any folder may hold it."""
        stem = module.strip(".").replace(".", "/")
        for name in (f"{stem}.py", f"{stem}/__init__.py"):
            endings = (f"/{name}", "/" + name.removeprefix(f"{self.source.folder_name}/"))
            beside = join(folder, name)
            if self.source.status(beside) == "file":
                yield beside
            elif stem not in sys.stdlib_module_names:
                yield from (path for path in self._named(folder, name) if f"/{path}".endswith(endings))


def _python_modules(code: str) -> Iterator[str]:
    """Yield the dotted names that some Python imports. What follows `import` may be a module too."""
    for package, members, plain, started in _PYTHON_IMPORT.findall(code):
        if package:
            yield package
            yield from (f"{package}.{member}" for member in re.findall(r"\w+", members))
        elif started:
            yield from (started, f"{started}.__main__")
        else:
            yield from re.findall(r"[\w.]+", plain)
