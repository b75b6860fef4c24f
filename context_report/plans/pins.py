"""Takes snapshots of a workspace, and pins by digest the files that judge the work, such as its tests."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.files import read_text
from context_report._util.text import short
from context_report.plans.plan import Plan, command_words, pytest_arguments, runs_pytest
from context_report.statement.digests import Entry, Tree, json_digest, scan

STATE = ".plan-auditor"
"""The folder of a workspace that holds its plans and its ledger."""

TOOL_FOLDERS = (".git", "__pycache__", ".pytest_cache")
"""The folders that git, Python and pytest write for themselves."""
NOT_WORK = frozenset((*TOOL_FOLDERS, STATE))
"""The folders that are no part of anyone's work, and that a snapshot leaves out."""

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
# What pytest obeys in a test's folder or above it.
_PYTEST_FILES = ("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")  # make reads the first of these that it finds.
_STARTS_MAKE = re.compile(r"(^|[\s;&|(/])g?make(\s|$)")
_SHARED_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")
# What `python -m pytest` would import from the workspace in place of pytest, or of our plugin.
SHADOWS_PYTEST = re.compile(r"(_?pytest|pluggy|context_report_witness)(/__init__|/__main__)?\.(pyc?|(.+\.)?so)")
_STARTS_WITH_PYTHON = re.compile(r"(^|/)(site|user)customize(/__init__)?\.(pyc?|(.+\.)?so)\Z")
# What pytest or Python loads without being told to, from whichever folder it is started in or has on its path.
STEERS_PYTHON = re.compile(r"(^|/)(conftest\.py|\.?pytest\.(ini|toml))\Z|" + _STARTS_WITH_PYTHON.pattern)
_UNCOLLECTED = re.compile(r"(^|/)(\.[^/]*|build|dist|node_modules|venv)/")
_TAKES_A_VALUE = ("-c", "-k", "-m", "-n", "-o", "-p", "-r", "-W", "--deselect", "--ignore", "--maxfail", "--tb")


def snapshot(workspace: Path) -> Tree:
    """List and hash the files that make up the work in a workspace."""
    return scan(workspace, ignored=NOT_WORK)


def why_not_pinnable(pattern: str) -> str | None:
    """Return why a `protected` pattern could never pin a file, or None if it could."""
    inside = NOT_WORK.intersection(pattern.split("/"))
    if not inside:
        return None
    return f"protected: nothing in {min(inside)} is part of the work, so it cannot be pinned"


def pins_of(
    plan: Plan, workspace: Path, tree: Tree, *, any_runner: bool = False, search_all: bool = False
) -> dict[str, str]:
    """Return a digest of each protected file, and of each other file that would tell pytest what to do with them.

    With `any_runner`, a command is taken to start pytest even if it does not say so. With `search_all`, pytest is taken
    to search the whole workspace.
    """
    patterns = [_compiled(pattern) for pattern in plan.contract["protected"]]
    pins = {}
    for entry in tree.entries:
        if any(pattern.fullmatch(entry.path) for pattern in patterns):
            pins[entry.path] = entry_pin(entry)
    if patterns and (any_runner or any(map(runs_pytest, plan.checks()))):
        pins |= _pytest_pins({"", *_collected(plan)} if search_all else {*_collected(plan)}, workspace, tree, pins)
    if patterns and any_runner:
        pins |= {entry.path: entry_pin(entry) for entry in tree.entries if _STARTS_WITH_PYTHON.search(entry.path)}
        pins |= _makefile_pins(tree, pins)
    return dict(sorted(pins.items()))


def _makefile_pins(tree: Tree, protected: Mapping[str, str]) -> dict[str, str]:
    """Pin each file that make could read in place of a protected makefile."""
    folders = {folder for folder, name in map(posixpath.split, protected) if name in _MAKEFILES}
    rivals = {posixpath.join(folder, name) for folder in folders for name in _MAKEFILES}
    return {entry.path: entry_pin(entry) for entry in tree.entries if entry.path in rivals}


def _pytest_pins(searched: set[str], workspace: Path, tree: Tree, protected: Mapping[str, str]) -> dict[str, str]:
    """Pin the files that pytest obeys when it runs the protected ones, and those that could replace pytest."""
    above = {""}
    for path in protected:
        above.update(path[:end] for end, char in enumerate(path) if char == "/")
    conftests = _conftests(tree, above & searched)
    pins = {}
    for entry in tree.entries:
        if entry.path in protected:
            continue
        folder, name = posixpath.split(entry.path)
        obeyed = entry.path in conftests or (folder in above and name in _PYTEST_FILES)
        if obeyed or SHADOWS_PYTEST.fullmatch(entry.path):
            pins[entry.path] = entry_pin(entry)
        elif folder in above and name in _SHARED_SETTINGS:
            settings = _pytest_settings(workspace, entry)
            if settings:
                pins[entry.path] = settings
    return pins


def pin_changes(sealed: Mapping[str, str], now: Mapping[str, str]) -> Iterator[str]:
    """Yield a line for each path that was added, deleted or edited between two sets of pins."""
    for path in sorted({*sealed, *now}):
        if path not in sealed:
            yield f"{short(path, 200)} was added"
        elif path not in now:
            yield f"{short(path, 200)} was deleted"
        elif sealed[path] != now[path]:
            yield f"{short(path, 200)} was edited"


def tree_changes(then: Tree, now: Tree) -> list[str]:
    """Describe each file that differs between two snapshots."""
    return list(pin_changes(*({entry.path: repr(entry) for entry in tree.entries} for tree in (then, now))))


def pin_warnings(plan: Plan, tree: Tree, pins: Mapping[str, str]) -> Iterator[str]:
    """Yield a warning for each thing that whoever seals the plan might wrongly take to be pinned."""
    if not plan.contract["protected"] and any(map(runs_pytest, plan.checks())):
        yield 'a pytest check has no files pinned, so its tests can be rewritten; add "protected": ["tests"]'
    for pattern in plan.contract["protected"]:
        if not any(map(_compiled(pattern).fullmatch, pins)):
            yield f"protected: {short(pattern)} matches no file, so only its absence is pinned"
    runs_make = any(_STARTS_MAKE.search(" ".join(command_words(check))) for check in plan.checks())
    for entry in tree.entries:
        if runs_make and entry.path in _MAKEFILES and entry.path not in pins:
            yield f'a check runs make, and {entry.path} can be rewritten; add it to "protected"'
        if entry.path in pins and entry.type == "link" and entry.sha256 is None:
            yield f"protected: {short(entry.path)} is a link, and what it leads to is not pinned with it"


def _collected(plan: Plan) -> Iterator[str]:
    """Yield the paths in which the plan's checks tell pytest to look. The workspace itself is the empty path."""
    for words in map(pytest_arguments, plan.checks()):
        if words is None:
            continue
        pairs = pairwise(["", *words])
        paths = [word for before, word in pairs if not word.startswith("-") and before not in _TAKES_A_VALUE]
        for path in map(posixpath.normpath, paths or ["."]):
            yield "" if path == "." else path


def _conftests(tree: Tree, folders: set[str]) -> set[str]:
    """Return each conftest.py that pytest would load below these folders. Any can change the verdict on all tests."""
    paths = [entry.path for entry in tree.entries]
    searched = tuple(f"{folder}/".lstrip("/") for folder in folders)
    installed = tuple(f"{posixpath.dirname(path)}/lib" for path in paths if path.endswith("/pyvenv.cfg"))
    found = (path for path in paths if posixpath.basename(path) == "conftest.py" and path.startswith(searched))
    return {path for path in found if not (path.startswith(installed) or _UNCOLLECTED.search(path))}


def _compiled(pattern: str) -> re.Pattern[str]:
    """Compile a `protected` pattern. One that names a folder also matches everything below it."""
    plain = posixpath.normpath(pattern.replace("\\", "/"))
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", "**" if plain == "." else plain)
    return re.compile("".join(_WILDCARDS.get(part) or re.escape(part) for part in parts) + "(?:/.*)?", re.DOTALL)


def entry_pin(entry: Entry) -> str:
    """Return the digest that pins one file."""
    return json_digest([entry.type, entry.sha256, entry.link])


def _pytest_settings(workspace: Path, entry: Entry) -> str | None:
    """Digest only pytest's part of a file that other tools share, so that honest work can still edit the rest."""
    import configparser
    import tomllib

    if entry.sha256 is None:
        return entry_pin(entry)
    try:
        text = read_text(workspace / entry.path)
        if entry.path.endswith(".toml"):
            settings = tomllib.loads(text).get("tool", {}).get("pytest")
        else:
            parser = configparser.RawConfigParser()
            parser.read_string(text)
            settings = {name: dict(parser[name]) for name in ("pytest", "tool:pytest") if name in parser} or None
    except (InputError, ValueError, AttributeError, RecursionError, configparser.Error):
        return entry_pin(entry)
    return None if settings is None else json_digest(repr(settings))
