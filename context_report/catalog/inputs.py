"""Everything that a statement depends on, as digests that are the same from any folder and on any day."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from context_report._version import __version__
from context_report.artifacts.ignored_files import IgnoredFiles
from context_report.artifacts.source import Source
from context_report.probes import guards
from context_report.probes.options import Options
from context_report.probes.registry import registered_probes
from context_report.profiles.registry import load_profile
from context_report.statement.digests import TREE_DIGEST, json_digest

Trace = dict[str, list[str]]
"""The paths around a subject that were `asked` about, `listed` and `imported`. An empty list is left out."""


@dataclass(frozen=True)
class Reading:
    """What a measurement looked at, for the subject and then each rival, and a digest of what it saw there."""

    traces: Sequence[Trace]
    digest: str
    runs_code: bool = False


@dataclass(frozen=True)
class Machine:
    """What a statement depends on in the machine that makes it."""

    isolated: bool
    programs: str
    """A digest of the names of all programs on PATH, as a script can call one that no command line names."""


def this_machine(options: Options, *, programs: bool = True) -> Machine:
    """Describe this machine. Its `programs` matter only to a subject that runs code."""
    if not programs:
        return Machine(options.isolated, "")
    names: set[str] = set()
    for folder in {*os.environ.get("PATH", os.defpath).split(os.pathsep), "/usr/bin", "/bin"}:
        if os.path.isabs(folder):
            with suppress(OSError):
                names.update(name for name in os.listdir(folder) if os.access(f"{folder}/{name}", os.X_OK))
    return Machine(options.isolated, json_digest(sorted(names)))


def conditions(options: Options, target: str) -> str:
    """A digest of what all the subjects of a run have in common."""
    profile, client = options.profiles.get(target) or load_profile(target), options.clients.get(target)
    return json_digest(
        {
            "version": __version__,
            "probes": probes_digest(),
            "target": target,
            "profile": profile and profile.digest,
            "client": str(client) if isinstance(client, Exception) else client and client.version,
            "n": options.n,
            "battery": options.battery and _battery_digest(),
            "sandbox": options.sandbox,
            "network": options.network,
            "prefetch": options.prefetch,
            "files": options.ignored.choice,
            "timeoutCap": float(options.timeout_cap),
            "tokenizer": [options.tokenizer, vocabulary(options.tokenizer)],
            "producer": options.producer_id,
        }
    )


def _battery_digest() -> str:
    """Return a digest of the battery's file. An unchanged catalog should not pay to parse it."""
    return hashlib.sha256(Path(guards.__file__).with_name("battery.toml").read_bytes()).hexdigest()


def probes_digest() -> str:
    """Return a digest of the probes that are installed, with the versions of their methods and packages."""
    return json_digest([[probe.attribute, probe.method_version, probe.package] for probe in registered_probes()])


def vocabulary(tokenizer: str) -> str | None:
    """The digest of a tokenizer that is a file."""
    path = os.path.expanduser(tokenizer)
    with suppress(OSError), open(f"{path}/tokenizer.json" if os.path.isdir(path) else path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def reading(sources: Sequence[Source], *, runs_code: bool = False) -> Reading:
    """Record what a measurement has looked at in and around its sources."""
    traces = [_trace(source) for source in sources]
    return Reading(traces, json_digest(list(map(_seen, sources, traces))), runs_code)


def read_again(sources: Sequence[Source], traces: Sequence[Trace]) -> str:
    """The digest of what the same questions find now. While it is the same, a measurement would ask no others."""
    for source, trace in zip(sources, traces, strict=False):
        for path in trace.get("asked", ()):
            source.status(path)
        for path in trace.get("listed", ()):
            source.names(path)
        for path in trace.get("imported", ()):
            source.bind(path)
    return json_digest(list(map(_seen, sources, traces)))


def _trace(source: Source) -> Trace:
    listed = sorted(folder for folder in source.listings if not source.is_plainly_own(folder))
    trace = {"asked": source.asked_around(), "listed": listed, "imported": sorted(source.imports)}
    return {key: paths for key, paths in trace.items() if paths}


def _seen(source: Source, trace: Trace) -> list[Any]:
    return [
        [source.name, source.folder_name, source.location, os.path.relpath(source.subject, source.root)],
        source.tree.digests(),
        sorted(_folders(str(source.folder), "", source.ignored)) if source.is_folder else None,
        {path: _answer(source, path) for path in trace.get("asked", ())},
        {path: source.names(path) for path in trace.get("listed", ())},
        {path: tree.digests()[TREE_DIGEST] for path, tree in source.imports.items()},
    ]


def _answer(source: Source, path: str) -> list[Any]:
    status = source.status(path)
    if status in ("missing", "outside"):
        return [status]
    figures = [source.size(path), source.is_executable(path)] if status == "file" else []
    return [status, os.path.relpath(source.real(path), source.root), *figures]


def _folders(folder: str, prefix: str, ignored: IgnoredFiles) -> Iterator[str]:
    """No digest of a subject covers an empty folder, and yet one can change how it is read."""
    with os.scandir(folder) as listing:
        below = [item for item in listing if item.is_dir(follow_symlinks=False) and item.name != ".git"]
    for item in below:
        if item.path not in ignored:
            yield prefix + item.name
            yield from _folders(item.path, f"{prefix}{item.name}/", ignored)
