"""A workspace as it is now, and the files in it that judge the work."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.files import read_text
from context_report._util.text import short
from context_report.plans.model import Plan, pytest_arguments, runs_pytest
from context_report.statement.digests import Entry, Tree, json_digest, scan

STATE = ".plan-auditor"

_IGNORED = frozenset((".git", STATE, "__pycache__", ".pytest_cache"))
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
# What pytest obeys in a test's folder or above it.
_OBEYED = ("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")
_SHARED = ("pyproject.toml", "setup.cfg", "tox.ini")
# What `python -m pytest` would import from the workspace in place of pytest, or of our plugin.
_IMPOSTOR = re.compile(r"(_?pytest|pluggy|context_report_witness)(/__init__|/__main__)?\.(pyc?|(.+\.)?so)")
_UNCOLLECTED = re.compile(r"(^|/)(\.[^/]*|build|dist|node_modules|venv)/")
_TAKES_A_VALUE = ("-c", "-k", "-m", "-n", "-o", "-p", "-r", "-W", "--deselect", "--ignore", "--maxfail", "--tb")


def snapshot(workspace: Path) -> Tree:
    return scan(workspace, ignored=_IGNORED)


def why_not_pinnable(pattern: str) -> str | None:
    inside = _IGNORED.intersection(pattern.split("/"))
    return f"protected: nothing in {min(inside)} is part of the work, so it cannot be pinned" if inside else None


def pins_of(plan: Plan, workspace: Path, tree: Tree) -> dict[str, str]:
    """Each protected file, and a digest of it. With them goes whatever else would tell pytest what to do there."""
    patterns = [_compiled(pattern) for pattern in plan.contract["protected"]]
    pins = {each.path: _pin(each) for each in tree.entries if any(p.fullmatch(each.path) for p in patterns)}
    if patterns and any(map(runs_pytest, plan.checks())):
        above = {"", *(path[:end] for path in pins for end, char in enumerate(path) if char == "/")}
        met = _conftests(tree, above.intersection(_collected(plan)))
        for entry in (entry for entry in tree.entries if entry.path not in pins):
            folder, name = posixpath.split(entry.path)
            if entry.path in met or (folder in above and name in _OBEYED) or _IMPOSTOR.fullmatch(entry.path):
                pins[entry.path] = _pin(entry)
            elif folder in above and name in _SHARED and (settings := _pytest_settings(workspace, entry)):
                pins[entry.path] = settings
    return dict(sorted(pins.items()))


def pin_changes(sealed: Mapping[str, str], now: Mapping[str, str]) -> Iterator[str]:
    for path in sorted({*sealed, *now}):
        if sealed.get(path) != now.get(path):
            yield f"{short(path, 200)} was {'added' if path not in sealed else 'edited' if path in now else 'deleted'}"


def loose_ends(plan: Plan, tree: Tree, pins: Mapping[str, str]) -> Iterator[str]:
    """What whoever seals a plan should know is not pinned."""
    if not plan.contract["protected"] and any(map(runs_pytest, plan.checks())):
        yield 'a pytest check has no files pinned, so its tests can be rewritten; add "protected": ["tests"]'
    for pattern in plan.contract["protected"]:
        if not any(map(_compiled(pattern).fullmatch, pins)):
            yield f"protected: {short(pattern)} matches no file, so only its absence is pinned"
    for entry in tree.entries:
        if entry.path in pins and entry.type == "link" and entry.sha256 is None:
            yield f"protected: {short(entry.path)} is a link, and what it leads to is not pinned with it"


def _collected(plan: Plan) -> Iterator[str]:
    """Where pytest is told to look."""
    for words in (words for words in map(pytest_arguments, plan.checks()) if words is not None):
        pairs = pairwise(["", *words])
        paths = [word for before, word in pairs if not word.startswith("-") and before not in _TAKES_A_VALUE]
        yield from ("" if path == "." else path for path in map(posixpath.normpath, paths or ["."]))


def _conftests(tree: Tree, folders: set[str]) -> set[str]:
    """Those that pytest would meet below these folders. Any of them can change the verdict on all tests."""
    paths, searched = [entry.path for entry in tree.entries], tuple(f"{folder}/".lstrip("/") for folder in folders)
    installed = tuple(f"{posixpath.dirname(path)}/lib" for path in paths if path.endswith("/pyvenv.cfg"))
    found = (path for path in paths if posixpath.basename(path) == "conftest.py" and path.startswith(searched))
    return {path for path in found if not (path.startswith(installed) or _UNCOLLECTED.search(path))}


def _compiled(pattern: str) -> re.Pattern[str]:
    """A pattern that names a folder takes in all below it."""
    plain = posixpath.normpath(pattern.replace("\\", "/"))
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", "**" if plain == "." else plain)
    return re.compile("".join(_WILDCARDS.get(part) or re.escape(part) for part in parts) + "(?:/.*)?", re.DOTALL)


def _pin(entry: Entry) -> str:
    return json_digest([entry.type, entry.sha256, entry.link])


def _pytest_settings(workspace: Path, entry: Entry) -> str | None:
    """A digest of pytest's part of a file that other tools share, so that honest work can still edit the rest."""
    import configparser
    import tomllib

    if entry.sha256 is None:
        return _pin(entry)
    try:
        text = read_text(workspace / entry.path)
        if entry.path.endswith(".toml"):
            settings = tomllib.loads(text).get("tool", {}).get("pytest")
        else:
            (parser := configparser.RawConfigParser()).read_string(text)
            settings = {name: dict(parser[name]) for name in ("pytest", "tool:pytest") if name in parser} or None
    except (InputError, ValueError, AttributeError, RecursionError, configparser.Error):
        return _pin(entry)
    return None if settings is None else json_digest(repr(settings))
