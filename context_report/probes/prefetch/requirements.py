"""Reads which packages a call of `npx`, `bunx`, `uvx` or `uv run` would download. Nothing is run.

The package manager later runs outside the sandbox, so it is given only names and versions of a registry's packages:
no option, path or address that the artifact wrote.
"""

import posixpath
import re
import shlex
import tomllib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any, Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from context_report._util.nested import dig
from context_report._util.text import short
from context_report.artifacts.components import Artifact, Launch
from context_report.artifacts.shell import UNKNOWN
from context_report.artifacts.source import join

_NPM_SPEC = re.compile(r"(@\w[\w.-]*/)?\w[\w.-]*(@[\w^~<>=*][\w.^~<>=*|+ -]*)?", re.ASCII)
_ARCHIVE = re.compile(r"\.(tgz|tar|gz|zip|whl|bz2|xz|zst|tbz|txz|tlz|lz|lzma)$", re.IGNORECASE)
_PYTHON_VERSION = re.compile(r"(?:c?python@?)?([\d<>=~!][\d<>=~!.,* ]*)")
_SCRIPT_METADATA = re.compile(r"^# /// script\r?\n((?:#.*\n)+?)# ///\r?$", re.MULTILINE)
_MOST_BYTES = 8 << 20
_NPX_VALUES = ("-p", "--package", "-c", "--call", "--registry", "--cache", "--prefix", "--loglevel", "--node-options")
_UV_INDEXES = ("-i", "--index", "--index-url", "--default-index", "--extra-index-url", "-f", "--find-links")
_UV_VALUES = (
    *_UV_INDEXES,
    *("--from", "-w", "--with", "--with-editable", "--with-requirements", "-p", "--python", "--directory", "--project"),
    *("--extra", "--group", "--only-group", "--no-group", "--package", "--env-file", "--cache-dir", "--config-file"),
    *("-c", "--constraints", "--overrides", "--prerelease", "--resolution", "--exclude-newer", "--index-strategy"),
    *("--color", "--link-mode", "--python-preference", "--refresh-package", "--reinstall-package", "-P"),
)
_UV_NOT_FOLLOWED = (*_UV_INDEXES, "--with-editable", "--with-requirements", "--cache-dir", "--no-cache", "-n")


class CannotPrefetchError(Exception):
    """Some packages cannot be downloaded ahead. The message is a clause that says why."""


@dataclass(frozen=True)
class Need:
    """The packages that one call would download."""

    kind: Literal["npx", "bunx", "uvx", "script", "project"]
    packages: tuple[str, ...]
    python: str = ""
    """The versions of Python that will do, or nothing if any will."""
    locked: tuple[str, ...] = ()
    """The versions that a lock file fixes."""
    build: tuple[str, ...] = ()
    """What a project needs to build itself."""
    path: str = ""
    """Where the script or the project is installed."""
    may_be_local: bool = False
    """It names a tool with no version and no `--yes`, as one does for a tool that the project has installed."""


@dataclass
class _Call:
    options: dict[str, list[str]] = field(default_factory=dict)
    rest: Sequence[str] = ()

    def values(self, *names: str) -> list[str]:
        return [value for name in names for value in self.options.get(name, ())]

    def last(self, *names: str) -> str:
        return ["", *self.values(*names)][-1]

    def refuse(self, *names: str) -> None:
        for name in names:
            if name in self.options:
                raise CannotPrefetchError(f"--prefetch does not follow the option {name}")


def need_of(artifact: Artifact, launch: Launch) -> Need | None:
    """Return what a launch would download, or None if nothing. Raises `CannotPrefetchError` if that cannot be had."""
    words = _with_interpreter(launch)
    if not words:
        return None
    program, arguments = posixpath.basename(words[0]), words[1:]
    if program in ("npm", "bun") and arguments[:1] in (("exec",), ("x",)):
        program, arguments = {"npm": "npx", "bun": "bunx"}[program], arguments[1:]
    if program in ("npx", "bunx"):
        return _node_need("npx" if program == "npx" else "bunx", _parse(arguments, _NPX_VALUES))
    if program == "uvx":
        return _tool_need(_parse(arguments, _UV_VALUES))
    if program != "uv":
        return None
    call = _parse(arguments, _UV_VALUES)
    if tuple(call.rest[:2]) == ("tool", "run"):
        return _tool_need(_parse(call.rest[2:], _UV_VALUES, call))
    if tuple(call.rest[:1]) == ("run",):
        return _run_need(artifact, launch.cwd, _parse(call.rest[1:], _UV_VALUES, call))
    return None


def _with_interpreter(launch: Launch) -> tuple[str, ...]:
    """Return a launch's words, with those of the `#!` line in front if a script is started directly."""
    script = launch.shipped_script
    if not (script and launch.direct and script.first_line.startswith(b"#!")):
        return launch.words
    try:
        words = shlex.split(script.first_line[2:].decode(errors="replace"))
    except ValueError:
        return ()
    while words and (posixpath.basename(words[0]) == "env" or words[0].startswith("-")):
        del words[0]
    return (*words, script.installed)


def _parse(words: Sequence[str], with_value: Collection[str], earlier: _Call | None = None) -> _Call:
    """Split off the options that come before the first other word."""
    options, rest = earlier.options if earlier else {}, list(words)
    while rest and rest[0].startswith("-"):
        name, equals, value = rest.pop(0).partition("=")
        if name == "--":
            break
        if name in with_value and not equals and rest:
            value = rest.pop(0)
        options.setdefault(name, []).append(value)
    return _Call(options, rest)


def _node_need(kind: Literal["npx", "bunx"], call: _Call) -> Need | None:
    specs = call.values("-p", "--package") or call.rest[:1]
    if not specs or "--no" in call.options or "--no-install" in call.options:
        return None
    call.refuse("--registry", "--cache")
    for spec in specs:
        if not _NPM_SPEC.fullmatch(spec) or _ARCHIVE.search(spec):
            raise _not_a_package(spec)
    may_be_local = not call.options.keys() & {"-y", "--yes"} and "@" not in specs[0][1:]
    return Need(kind, tuple(specs if kind == "npx" else specs[:1]), may_be_local=may_be_local)


def _tool_need(call: _Call) -> Need | None:
    if not call.rest:
        return None
    call.refuse(*_UV_NOT_FOLLOWED)
    tool = (call.last("--from") or call.rest[0]).removesuffix("@latest")
    tool = re.sub(r"@(?=\d[\w.+!-]*$)", "==", tool)
    packages = _requirements([tool, *_added(call)])
    return Need("uvx", packages, _python(call.last("-p", "--python")))


def _added(call: _Call) -> list[str]:
    """Return the requirements of `--with`, where a comma before a name starts another."""
    return [each for value in call.values("-w", "--with") for each in re.split(r",\s*(?=[A-Za-z])(?![^\[]*\])", value)]


def _run_need(artifact: Artifact, cwd: str, call: _Call) -> Need | None:
    cwd = join(cwd, call.last("--directory") or ".")
    script = join(cwd, call.rest[0]) if call.rest else ""
    metadata = _SCRIPT_METADATA.search(_read(artifact, script)) if script else None
    need = Need("uvx", ())
    if metadata:
        table = _toml(re.sub(r"(?m)^# ?", "", metadata[1]), script)
        packages = _from_registry(table, _strings(table, "dependencies"))
        python = _python(dig(table, "requires-python"))
        need = Need("script", packages, python, _locked(artifact, f"{script}.lock"), path=script)
    elif "--no-project" not in call.options:
        need = _project_need(artifact, join(cwd, call.last("--project") or "."), call) or need
    packages = (*need.packages, *_requirements(_added(call)))
    if not packages and not need.build:
        return None
    call.refuse(*_UV_NOT_FOLLOWED)
    return replace(need, packages=packages, python=_python(call.last("-p", "--python")) or need.python)


def _project_need(artifact: Artifact, folder: str, call: _Call) -> Need | None:
    """Read the nearest project that the artifact ships, from `folder` upwards."""
    while not (text := _read(artifact, f"{folder}/pyproject.toml")):
        if posixpath.dirname(folder) == folder:
            return None
        folder = posixpath.dirname(folder)
    table = _toml(text, "pyproject.toml")
    wanted = _strings(table, "project", "dependencies")
    for extra in call.values("--extra"):
        wanted += _strings(table, "project", "optional-dependencies", extra)
    groups = call.values("--group", "--only-group")
    if "--no-dev" not in call.options:
        groups += _strings(table, "tool", "uv", "default-groups") or ["dev"]
        wanted += _strings(table, "tool", "uv", "dev-dependencies")
    for group in groups:
        wanted += _strings(table, "dependency-groups", group)
    build = _strings(table, "build-system", "requires")
    if dig(table, "build-system", "build-backend") == "hatchling.build":
        build.append("editables")  # Hatchling asks for it only once it runs.
    python = _python(_read(artifact, f"{folder}/.python-version").strip() or dig(table, "project", "requires-python"))
    locked = _locked(artifact, f"{folder}/uv.lock")
    return Need("project", _from_registry(table, wanted), python, locked, _requirements(build), folder)


def _from_registry(table: dict[str, Any], wanted: Sequence[str]) -> tuple[str, ...]:
    """Return the requirements, unless one has a source of its own. A namesake in the registry is another package."""
    packages, sources = _requirements(wanted), dig(table, "tool", "uv", "sources")
    elsewhere = {canonicalize_name(name) for name in sources} if isinstance(sources, dict) else set()
    for package in packages:
        if canonicalize_name(Requirement(package).name) in elsewhere:
            raise _not_a_package(package)
    if packages and dig(table, "tool", "uv", "index"):
        raise CannotPrefetchError("it names a package index of its own, and --prefetch asks only yours")
    return packages


def _locked(artifact: Artifact, path: str) -> tuple[str, ...]:
    """Return the pins of a lock file, less those of packages that have several versions in it."""
    entries = _toml(_read(artifact, path), path).get("package")
    versions: dict[str, list[str]] = {}
    for entry in entries if isinstance(entries, list) else ():
        if dig(entry, "source", "registry"):
            versions.setdefault(str(dig(entry, "name")), []).append(dig(entry, "version"))
    return _requirements(f"{name}=={each[0]}" for name, each in versions.items() if len(each) == 1)


def _requirements(texts: Iterable[str]) -> tuple[str, ...]:
    checked = []
    for text in texts:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            raise _not_a_package(text) from None
        if requirement.url or _ARCHIVE.search(requirement.name) or not re.fullmatch(r"[^\x00-\x1f/\\$#]*", text):
            raise _not_a_package(text)
        checked.append(str(requirement))
    return tuple(checked)


def _not_a_package(text: str) -> CannotPrefetchError:
    if UNKNOWN in text or "$" in text:
        return CannotPrefetchError("a package's name is only known once it runs")
    shown = short(re.sub(r"//[^/]*@", "//", text), 80)
    return CannotPrefetchError(f"{shown} does not come from a registry, and --prefetch downloads nothing else")


def _python(request: object) -> str:
    if not request:
        return ""
    match = _PYTHON_VERSION.fullmatch(str(request))
    if not match:
        raise CannotPrefetchError("it asks for a Python by something other than its version")
    return match[1]


def _read(artifact: Artifact, installed: str) -> str:
    """Return the text of the shipped file that is installed at a path, or nothing if there is none."""
    if UNKNOWN in installed or not installed.startswith("/") or "\0" in installed:
        return ""
    path = posixpath.relpath(installed, artifact.mount)
    is_shipped = any(PurePosixPath(installed).is_relative_to(join(artifact.mount, each)) for each in artifact.shipped)
    if not is_shipped or artifact.source.status(path) != "file":
        return ""
    return artifact.source.read(path, head=_MOST_BYTES).decode(errors="replace")


def _toml(text: str, path: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        raise CannotPrefetchError(f"the TOML in {short(posixpath.basename(path))} cannot be read") from None


def _strings(table: dict[str, Any], *keys: str) -> list[str]:
    value = dig(table, *keys)
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []
