"""Decides how each entry of a catalog is measured: for which clients, how often it is timed, and whether live.

Nothing is run here, so no result can sway a choice.
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from context_report._util.errors import InputError
from context_report.artifacts.components import Artifact, Hook, Server
from context_report.artifacts.ignored_files import FileChoice
from context_report.artifacts.marketplace import Listed
from context_report.catalog.entries import contents
from context_report.probes.assembly import unprobed
from context_report.probes.options import Options
from context_report.probes.prefetch.requirements import CannotPrefetchError, need_of
from context_report.profiles.registry import load_profile
from context_report.repository.location import Repository
from context_report.repository.result import PROJECT
from context_report.repository.subjects import find_subjects
from corpus.pins import Pin

TARGETS = ("claude_code", "codex_cli", "copilot", "gemini_cli")
TAKE_CLAUDE_PLUGINS = ("codex_cli", "copilot")
SAMPLES, FEW_SAMPLES = 20, 3
LIVE_IF_SHIPPED, LIVE_IF_MOVED = 3, 1
"""How many entries of each catalog, with hooks and without, go into each real client."""


@dataclass(frozen=True)
class Assignment:
    """How one entry is measured for one client."""

    subject: str
    target: str
    shipped: bool
    """Whether its authors ship it for this client. If not, it is a Claude Code plugin that the client also installs."""
    has_hooks: bool = False
    can_be_live: bool = False
    """A client starts without the packages of --prefetch, so an entry that names some is never live."""
    samples: int = FEW_SAMPLES
    live: bool = False


def assignments(pin: Pin, part: str, root: Path) -> list[Assignment]:
    """Return the design for one part of an unpacked repository."""
    shipped_for = _targets_by_path(root)
    planned = []
    for target in TARGETS:
        for listed in _entries(root / part, target):
            path = (root / part / listed.path).relative_to(root).as_posix() if _is_local(listed) else None
            own = pin.targets or shipped_for.get((path, listed.kind == "plugin"), shipped_for[None, False])
            is_moved = listed.kind == "plugin" and "claude_code" in own and target in TAKE_CLAUDE_PLUGINS
            if path is None and target == own[0]:
                planned.append(Assignment(listed.name, target, shipped=True))
            elif path is not None and (target in own or is_moved):
                planned.append(_assignment(listed, root / part, root, target, own))
    return list(_with_live_sample(planned, seed=pin.catalog(part)))


def _is_local(listed: Listed) -> bool:
    return not (listed.remote or listed.elsewhere or listed.problem)


def _targets_by_path(root: Path) -> dict[tuple[str | None, bool], Sequence[str]]:
    """Map a subject's path, and whether it is a plugin, to its clients. The path None stands for everything else."""
    found = find_subjects(Repository.around(root, root, None, FileChoice("all")), root)
    by_path: dict[tuple[str | None, bool], Sequence[str]] = {}
    for subject, targets in zip(found.subjects, found.targets, strict=True):
        if subject.kind != PROJECT:
            by_path[subject.path, subject.kind == "plugin"] = targets
    everywhere = {target for targets in found.targets for target in targets}
    by_path[None, False] = [target for target in TARGETS if target in everywhere]
    return by_path


def _entries(folder: Path, target: str) -> list[Listed]:
    try:
        return contents(folder, folder, load_profile(target), folder / ".git")[1]
    except InputError:
        return []  # The folder holds nothing for this client.


def _assignment(listed: Listed, folder: Path, root: Path, target: str, own: Sequence[str]) -> Assignment:
    assignment = Assignment(listed.name, target, shipped=target in own)
    project = root if listed.project == "." else folder / listed.project
    try:
        context = unprobed(folder / listed.path, listed.kind, target, Options(), project, listed.entry).context
    except InputError:
        return assignment  # The store will say why it was refused.
    assert context
    names_packages = _names_packages(context.artifact)
    samples = SAMPLES if target == own[0] and not names_packages else FEW_SAMPLES
    return replace(assignment, has_hooks=bool(context.artifact.hooks), can_be_live=not names_packages, samples=samples)


def _names_packages(artifact: Artifact) -> bool:
    parts: list[Hook | Server] = [*artifact.hooks, *artifact.servers]
    try:
        return any(need_of(artifact, launch) for part in parts for launch in part.launches)
    except CannotPrefetchError:
        return True


def _with_live_sample(planned: Sequence[Assignment], seed: str) -> Iterator[Assignment]:
    strata = defaultdict(list)
    for each in planned:
        if each.can_be_live:
            strata[each.target, each.shipped, each.has_hooks].append(each)
    chance = random.Random(seed)
    drawn = set()
    for (_, shipped, _), stratum in strata.items():
        size = LIVE_IF_SHIPPED if shipped else LIVE_IF_MOVED
        drawn.update(chance.sample(stratum, min(size, len(stratum))))
    return (replace(each, live=each in drawn) for each in planned)
