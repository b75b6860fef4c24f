"""What experiments share: the client, two profiles, and the means to put the same files before either."""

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
class Lab:
    """`reference` is the shipped profile. It only says how to set an experiment up, and predicts nothing.

    So a wrong `tested` profile cannot make a control fail, and cannot shrink the suite.
    """

    client: Client
    reference: Profile
    tested: Profile
    scratch: Path
    _trees: dict[Files, Path] = field(default_factory=dict)
    _sources: dict[tuple[Path, str, bool], Source] = field(default_factory=dict)
    _artifacts: dict[tuple[Source, str, str], Artifact] = field(default_factory=dict)

    def pool(self, pick: Callable[[Profile], Iterable[str]]) -> list[str]:
        """What any profile names, so that one which names too little or too much is found out."""
        return list(dict.fromkeys(each for profile in (*all_profiles(), self.tested) for each in pick(profile)))

    def limits(self, pick: Callable[[Profile], int | None]) -> list[int]:
        return sorted({limit for profile in (self.reference, self.tested) if (limit := pick(profile))})

    def events(self, role: str) -> list[Event]:
        """The client's own event comes first, and then any that it takes from another client's format."""
        return [event for event in self.reference.events.values() if event.role == role]

    def tool(self, common: str) -> Tool | None:
        return next((each for each in self.reference.tools.values() if (each.common or each.name) == common), None)

    @property
    def shell(self) -> Tool:
        return next(iter(self.reference.tools.values()))

    def command(self, line: str) -> Call:
        return self.client.driver.call(self.shell.name, {**self.shell.input, "command": line})

    def take(self, scenario: Scenario) -> "Take":
        return Take(self.client, scenario)

    def read(self, profile: Profile, files: Files, subject: str, kind: str, *, placed: bool = True) -> Artifact:
        """What the offline rows make of `subject` among `files`. If not `placed`, where it lies is no matter."""
        if files not in self._trees:
            self._trees[files] = self.scratch / str(len(self._trees)) / "subject"
            write_files(files, self._trees[files], str)
        where = root, _, _ = self._trees[files], subject, placed
        if where not in self._sources:
            self._sources[where] = Source(root / subject, root if placed else None)
        key = self._sources[where], kind, profile.digest
        if key not in self._artifacts:
            self._artifacts[key] = read_artifact(key[0], kind, profile)
        return self._artifacts[key]


class Take:
    """A scene that is played when it is first needed, and only once, even if that goes wrong."""

    def __init__(self, client: Client, scenario: Scenario) -> None:
        self._client, self._scene = client, replace(scenario, spaced=False)
        self._outcome: ClientRun | ControlError | None = None

    def seen(self) -> ClientRun:
        if self._outcome is None:
            try:
                self._outcome = _as_written(run_scenario(self._client, self._scene))
            except ControlError as error:
                self._outcome = error
        if isinstance(self._outcome, ControlError):
            raise self._outcome
        return self._outcome

    def opened(self) -> ClientRun:
        """The sighting, if the client got as far as the model."""
        seen = self.seen()
        control(seen.opening, f"the client never called the model ({stderr_tail(seen.stderr.strip() or seen.stdout)})")
        return seen


def _as_written(seen: ClientRun) -> ClientRun:
    """With each hook's command as we wrote it, before the project had a place."""

    def written(hook_run: HookRun) -> HookRun:
        return replace(hook_run, command=re.sub(r"/\S*/project(?=/)", PROJECT, hook_run.command))

    return replace(seen, phases=[replace(each, hook_runs=list(map(written, each.hook_runs))) for each in seen.phases])


def write_files(files: Files, folder: Path, real: Callable[[str], str]) -> None:
    for path, text in files:
        file = folder / path
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(real(text).encode(errors="surrogateescape"))
        except (FileExistsError, NotADirectoryError, IsADirectoryError):
            raise InputError(f"{path} cannot be tried: the profile has a file where there must be a folder") from None
        file.chmod(0o755 if text.startswith("#!") and file.name != NOT_EXECUTABLE else 0o644)


def package(files: Files, commands: Sequence[str] = (), plugin: str = "") -> Package:
    return Package(plugin or "project", bool(plugin), lambda folder, real: write_files(files, folder, real), commands)


def mark(*words: object) -> str:
    """A name that is found in a request only if we put it there, and is the same on every run."""
    return f"z{hashlib.sha256(repr(words).encode()).hexdigest()[:8]}z"


def example_path(pattern: str, name: str = "one") -> str:
    return re.sub(r"[*?]+", name, pattern.replace("**/", ""))


def document(path: str, data: Mapping[str, Any]) -> str:
    import tomli_w

    return tomli_w.dumps(data) if path.endswith(".toml") else json.dumps(data, ensure_ascii=False)
