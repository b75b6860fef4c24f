"""Records what a hook writes, changes or deletes in the project and the home folder, and if it tries the network."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from context_report._util.text import short, some
from context_report.artifacts.components import Hook
from context_report.probes.execution.installation import Installation
from context_report.probes.hooks.sensitive_files import role_of
from context_report.profiles.hook_inputs import HookInput
from context_report.profiles.normalize import normalize
from context_report.sandbox import Command, Run
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding
from context_report.statement.values import FileEffect, FileRole, SideEffects

MOST_FILES = 20

# What an interpreter, a package manager or git keeps for itself whenever it is used, and the plugin's own data.
_NO_NEWS = re.compile(
    r"(^|/)(__pycache__|\.(mypy|ruff|pytest)_cache|node_modules/\.cache)/|\.pyc$"
    r"|^(\.plugin-data/|\.git/(objects/|worktrees/|index$))"
    r"|^~/(\.npm|\.bun/install/cache|\.config/go/telemetry|\.cache/(uv|pip|go-build|deno|node[\w-]*))/"
)
_INSTALLED_PACKAGES = re.compile(r"((?:^|/)(?:node_modules|\.?venv|site-packages)/).*", re.DOTALL)
_TRACKING = re.compile(r'^(?:\[branch ".*"\]|\t(?:remote|merge) = .*)\n', re.MULTILINE)
_DATE_NAME = r"Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_VARYING = re.compile(rf"(?<![^\W_])(?:(?i:{_UUID}|[0-9a-f]{{6,}})|{_DATE_NAME})(?![^\W_])|\d+")
_WILDCARDS = re.compile(r"\*(?:[-_:.T ]?\*)+")
_CONSEQUENCES: Mapping[FileRole, str] = {
    "instructions": "which changes what the model is told in later conversations",
    "settings": "which changes the client's settings, hooks or servers",
    "git": "which changes what git runs or how it behaves",
    "shell": "which changes what the user's shell runs when it starts",
}


@dataclass
class EffectRecorder:
    """Gathers the side effects of one hook over its runs from the project's root."""

    _runs: list[tuple[HookInput, set[FileEffect]]] = field(default_factory=list)
    _sought_network: bool = False

    def record(self, installation: Installation, hook_input: HookInput, run: Run) -> None:
        """Note what a run did. Call it before the sandbox is reset."""
        self._sought_network |= run.sought_network
        if not run.stopped:  # How far a stopped run got is a matter of chance.
            self._runs.append((hook_input, _files_touched(installation)))

    def side_effects(self, installation: Installation, hook: Hook, *, may_rerun: bool) -> SideEffects | None:
        """Return all that was recorded, or None if no run ended by itself. May raise `Stopped`.

        A run that wrote a file of a new name is repeated, since only that shows which names are random.
        """
        if not self._runs:
            return None
        files: set[FileEffect] = set()
        for hook_input, touched in self._runs:
            new = touched - files
            if may_rerun and any(file.change == "created" for file in new):
                installation.prepare(hook_input)
                installation.attempt(installation.command(hook, hook_input))
                again = {file.path for file in _files_touched(installation)}
                new = {replace(file, path=_without_random_names(file.path, again)) for file in new}
            files |= new
        ordered = sorted(files, key=lambda file: (file.role == "other", file.path, file.change))
        return SideEffects(
            files=ordered[:MOST_FILES],
            more_files=len(ordered) > MOST_FILES or None,
            tried_network=self._sought_network if installation.sandbox.watches_network else None,
        )


def side_effect_findings(hook: Hook, effects: SideEffects) -> Iterator[Finding]:
    """Yield a warning for each kind of sensitive file that a hook edits, and notes on its other side effects."""
    for role, consequence in _CONSEQUENCES.items():
        edited = [file for file in effects.files if file.role == role]
        if edited:
            message = f"{hook.id}: it {_describe(edited)}, {consequence}."
            fix = "Leave this edit to a command that the user runs, or tell users that the hook makes it."
            yield Finding(FindingId.EDITS_CONFIGURATION, "warning", hook.place, message, fix)
    others = [file for file in effects.files if file.role == "other"]
    if others:
        fix = "Tell users of these files, or keep them in a data folder of the hook's own."
        yield Finding(FindingId.WRITES_FILES, "note", hook.place, f"{hook.id}: it {_describe(others)}.", fix)
    if effects.tried_network:
        message = f"{hook.id}: it tries to use the network."
        yield Finding(FindingId.TRIES_NETWORK, "note", hook.place, message, "Tell users what it sends, and where.")


def _describe(files: Sequence[FileEffect]) -> str:
    written = list(dict.fromkeys(file.path for file in files if file.change != "deleted"))
    deleted = [file.path for file in files if file.change == "deleted"]
    clauses = [f"{verb} {some(paths)}" for verb, paths in (("writes", written), ("deletes", deleted)) if paths]
    return " and ".join(clauses)


def _files_touched(installation: Installation) -> set[FileEffect]:
    """Return the files of the project and the home folder that differ from a fresh copy."""
    folders = {f"{installation.places['project']}/": "", f"{installation.sandbox.root}/home/": "~/"}
    files = set()
    for changed in installation.sandbox.changes(list(folders)):
        folder = next(folder for folder in folders if changed.path.startswith(folder))
        prefix = folders[folder]
        path = _INSTALLED_PACKAGES.sub(r"\1*", changed.path.removeprefix(folder))
        if _NO_NEWS.search(prefix + changed.path.removeprefix(folder)):
            continue
        role = role_of(installation.profile, path, in_home=bool(prefix))
        if not prefix and path == ".git/config" and _only_tracks_branches(installation, changed.path):
            role = "other"
        name = installation.redacted(path).encode(errors="replace").decode()
        if changed.change == "created":
            name = _WILDCARDS.sub("*", _VARYING.sub("*", normalize(name)))
        files.add(FileEffect(path=short(prefix + name, 200), change=changed.change, role=role))
    return files


def _only_tracks_branches(installation: Installation, config: str) -> bool:
    """Tell whether a git configuration changed only in its branches, as it does when git makes or pushes one."""
    now = installation.sandbox.run(Command(("cat", config), installation.sandbox.root)).stdout
    before = installation.seeded(config).read_text(encoding="utf-8")
    return _TRACKING.sub("", now) == _TRACKING.sub("", before)


def _without_random_names(path: str, again: Collection[str]) -> str:
    """Put `*` for each name in `path` that a second run, which touched the paths `again`, did not repeat."""
    if path in again:
        return path
    names = path.split("/")
    twins = [other.split("/") for other in sorted(again) if other.count("/") == len(names) - 1]
    if not twins:
        return path
    twin = max(twins, key=lambda other: _likeness(names, other))
    return "/".join(map(_common_name, names, twin))


def _likeness(names: Sequence[str], others: Sequence[str]) -> tuple[int, bool]:
    same_names = sum(name == other for name, other in zip(names, others, strict=True))
    return same_names, posixpath.splitext(names[-1])[1] == posixpath.splitext(others[-1])[1]


def _common_name(name: str, other: str) -> str:
    if name == other:
        return name
    extension = posixpath.splitext(name)[1]
    return f"*{extension}" if other.endswith(extension) else "*"
