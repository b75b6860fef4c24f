"""What all experiments share: the client, two profiles, and ways to give the same files to each."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report.artifacts.components import PROJECT, Artifact
from context_report.artifacts.source import Source
from context_report.artifacts.subjects import read_artifact
from context_report.calibration.checks import control
from context_report.clients.client import Client
from context_report.clients.sandbox_setup import stderr_tail
from context_report.clients.scenario import ClientRun, ControlError, HookRun, Package, Scenario
from context_report.clients.scripted_runs import run_scenario
from context_report.llm.gateway.wire_formats import Call
from context_report.profiles.profile import Event, Profile, Tool
from context_report.profiles.registry import all_profiles

Files = tuple[tuple[str, str], ...]
"""Paths and their texts. A text that starts with `#!` is made executable, unless its name says otherwise."""

NOT_EXECUTABLE = "not-executable.sh"


@dataclass
class Harness:
    """The client and the profiles of one calibration.

    `reference` is the shipped profile. It only says how to set an experiment up, and predicts nothing. So a wrong
    `tested` profile cannot make a control fail, and cannot shrink the suite.
    """

    client: Client
    reference: Profile
    tested: Profile
    scratch: Path
    _trees: dict[Files, Path] = field(default_factory=dict)
    _sources: dict[tuple[Path, str, bool], Source] = field(default_factory=dict)
    _artifacts: dict[tuple[Source, str, str], Artifact] = field(default_factory=dict)

    def from_all_profiles(self, pick: Callable[[Profile], Iterable[str]]) -> list[str]:
        """Collect what `pick` finds in any profile, so that one which names too little or too much is found out."""
        return list(dict.fromkeys(each for profile in (*all_profiles(), self.tested) for each in pick(profile)))

    def limits(self, pick: Callable[[Profile], int | None]) -> list[int]:
        """Return the values that the reference and the tested profile give a limit, in ascending order."""
        return sorted({limit for limit in map(pick, (self.reference, self.tested)) if limit})

    def events(self, role: str) -> list[Event]:
        """Return the events of a role: the client's own first, then any that it takes from another's format."""
        return [event for event in self.reference.events.values() if event.role == role]

    def tool(self, common: str) -> Tool | None:
        """Return the client's tool that has this common name, if any."""
        return next((each for each in self.reference.tools.values() if (each.common or each.name) == common), None)

    @property
    def shell(self) -> Tool:
        """The client's shell tool, which a profile lists first."""
        return next(iter(self.reference.tools.values()))

    def shell_call(self, line: str) -> Call:
        """Return the tool call that runs a shell command."""
        return self.client.driver.call(self.shell.name, {**self.shell.input, "command": line})

    def prepare_run(self, scenario: Scenario) -> "CachedRun":
        """Return a run of the scenario that is made when its result is first needed."""
        return CachedRun(self.client, scenario)

    def read(self, profile: Profile, files: Files, subject: str, kind: str, *, placed: bool = True) -> Artifact:
        """Read `subject` among `files` as the offline rows would. If not `placed`, where it lies does not matter."""
        if files not in self._trees:
            self._trees[files] = self.scratch / str(len(self._trees)) / "subject"
            write_files(files, self._trees[files], str)
        root = self._trees[files]
        where = root, subject, placed
        if where not in self._sources:
            self._sources[where] = Source(root / subject, root if placed else None)
        source = self._sources[where]
        key = source, kind, profile.digest
        if key not in self._artifacts:
            self._artifacts[key] = read_artifact(source, kind, profile)
        return self._artifacts[key]


class CachedRun:
    """A scenario that is run when it is first needed, and only once, even if that goes wrong."""

    def __init__(self, client: Client, scenario: Scenario) -> None:
        self._client, self._scenario = client, replace(scenario, spaced=False)
        self._outcome: ClientRun | ControlError | None = None

    def result(self) -> ClientRun:
        """Return the record of the run. Raises `ControlError` if there is none."""
        if self._outcome is None:
            try:
                self._outcome = _as_written(run_scenario(self._client, self._scenario))
            except ControlError as error:
                self._outcome = error
        if isinstance(self._outcome, ControlError):
            raise self._outcome
        return self._outcome

    def result_with_request(self) -> ClientRun:
        """Return the record of the run. Raises `ControlError` unless the client got as far as the model."""
        client_run = self.result()
        output = stderr_tail(client_run.stderr.strip() or client_run.stdout)
        control(client_run.opening, f"the client never called the model ({output})")
        return client_run


def _as_written(client_run: ClientRun) -> ClientRun:
    """Put the placeholder `PROJECT` back into each hook's command, so that it is as we wrote it."""

    def written(hook_run: HookRun) -> HookRun:
        return replace(hook_run, command=re.sub(r"/\S*/project(?=/)", PROJECT, hook_run.command))

    return replace(
        client_run, phases=[replace(each, hook_runs=list(map(written, each.hook_runs))) for each in client_run.phases]
    )


def write_files(files: Files, folder: Path, resolve: Callable[[str], str]) -> None:
    """Write files into a folder, passing each text through `resolve`."""
    for path, text in files:
        file = folder / path
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(resolve(text).encode(errors="surrogateescape"))
        except (FileExistsError, NotADirectoryError, IsADirectoryError):
            raise InputError(f"{path} cannot be tried: the profile has a file where there must be a folder") from None
        file.chmod(0o755 if text.startswith("#!") and file.name != NOT_EXECUTABLE else 0o644)


def package(files: Files, commands: Sequence[str] = (), plugin: str = "") -> Package:
    """Return a package of these files: a plugin of the name `plugin`, or else files for the project."""
    return Package(
        plugin or "project", bool(plugin), lambda folder, resolve: write_files(files, folder, resolve), commands
    )


def unique_name(*words: object) -> str:
    """Return a name that is found in a request only if we put it there, and is the same on every run."""
    return f"z{hashlib.sha256(repr(words).encode()).hexdigest()[:8]}z"


def example_path(pattern: str, name: str = "one") -> str:
    """Return a path that matches a glob pattern, with `name` in the place of its wildcards."""
    return re.sub(r"[*?]+", name, pattern.replace("**/", ""))


def serialize(path: str, data: Mapping[str, Any]) -> str:
    """Return the data as TOML or JSON, according to the path's suffix."""
    import tomli_w

    return tomli_w.dumps(data) if path.endswith(".toml") else json.dumps(data, ensure_ascii=False)
