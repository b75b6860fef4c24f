"""Files that are shown to the client and to a profile alike, so that one measure serves for both."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from context_report.artifacts.components import Artifact
from context_report.artifacts.project_locations import fits, project_patterns
from context_report.calibration import sample_components as specimens
from context_report.calibration.amendments import Amendment
from context_report.calibration.checks import Check, control
from context_report.calibration.harness import Files, Lab, Take, mark, package
from context_report.clients.scenario import Scenario
from context_report.clients.scripted_runs import RefusedError
from context_report.llm.gateway.wire_formats import strings_in
from context_report.profiles.profile import Profile

_CONTROL = mark("control")
# A client may draw the project's folders for the model. A name there does not mean that its file was loaded.
_TREE_LINE = re.compile(r"[├└]──.*")


@dataclass(frozen=True)
class Exhibit:
    """`subject` is a path in the project, or the name of a plugin. `commands` are those of its hooks."""

    kind: str
    subject: str
    files: Files
    commands: tuple[str, ...] = ()
    fragile: bool = False
    """It is malformed on purpose, so a client may refuse to start with it."""


Eye = Callable[[Sequence[Exhibit]], str]
"""With these installed: the text of the first request, and the commands of the hooks that had fired by then."""


class Gallery:
    """A healthy skill stands beside every set of exhibits, as proof that the client looked."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        folder = lab.reference.prose["skill", "project"].folders[0]
        self._control: Files = ((f"{folder}/{_CONTROL}/SKILL.md", specimens.prose("SKILL.md", _CONTROL)),)
        self._takes: dict[tuple[Exhibit, ...], Take] = {}

    def check(self, id: str, description: str, measure: Callable[[Eye], str], amendments: Sequence[Amendment]) -> Check:
        def predict(profile: Profile) -> str:
            return measure(lambda exhibits: "\n".join(self._offline(profile, exhibits)))

        return Check(id, description, predict, lambda: measure(self._live), amendments)

    def _project(self, exhibits: Sequence[Exhibit]) -> Files:
        return (*self._control, *(file for each in exhibits if each.kind != "plugin" for file in each.files))

    def _offline(self, profile: Profile, exhibits: Sequence[Exhibit]) -> Iterator[str]:
        project = self._project(exhibits)
        for each in exhibits:
            if each.kind == "plugin":
                yield from _sent(profile, self.lab.read(profile, each.files, ".", "plugin", placed=False))
            # A reader takes a file in no client's folder for one that is yet to be installed. These are installed.
            elif each.subject == "." or fits(each.subject, project_patterns(profile, each.kind)):
                kind = "skill" if each.kind == "command" else each.kind
                yield from _sent(profile, self.lab.read(profile, project, each.subject, kind))

    def _live(self, exhibits: Sequence[Exhibit]) -> str:
        key = tuple(exhibits)
        if key not in self._takes:
            commands = [command for each in key if each.kind != "plugin" for command in each.commands]
            plugins = [package(each.files, each.commands, each.subject) for each in key if each.kind == "plugin"]
            self._takes[key] = self.lab.take(Scenario([package(self._project(key), commands), *plugins]))
        try:
            seen = self._takes[key].seen()
            refused = not seen.opening and seen.exit_code and any(each.fragile for each in key)
        except RefusedError:
            refused = True
        if refused:
            return self._apart(key)
        seen = self._takes[key].opened()
        opening = (
            (*seen.opening.texts, *seen.opening.tools, *strings_in(dict(seen.opening.tools))) if seen.opening else ()
        )
        text = "\n".join((*opening, *(hook_run.command for hook_run in seen.hook_runs)))
        control(_CONTROL in text, "a healthy skill in the project did not reach the model")
        return _TREE_LINE.sub("", text)

    def _apart(self, exhibits: Sequence[Exhibit]) -> str:
        """The client refuses one of them. That one gives the model nothing, if the client works without it."""
        if (half := len(exhibits) // 2) == 0:
            return self._live(())
        return f"{self._live(exhibits[:half])}\n{self._live(exhibits[half:])}"


def _sent(profile: Profile, artifact: Artifact) -> Iterator[str]:
    yield from (prose.always for prose in artifact.prose)
    yield from (hook.command for hook in artifact.hooks)
    yield from (specimens.server_text(profile, server) for server in artifact.servers)


def presence(exhibits: Sequence[Exhibit], label: str) -> Callable[[Eye], str]:
    return lambda eye: "loaded" if label in eye(exhibits) else "not loaded"


def in_turn(eye: Eye, exhibits: dict[str, Exhibit], label: str) -> str:
    """Whether the exhibit of this label loads once those that may outrank it are out of the way."""
    while label not in (text := eye(list(exhibits.values()))):
        rest = {key: each for key, each in exhibits.items() if key not in text}
        if len(rest) == len(exhibits):
            return "not loaded"
        exhibits = rest
    return "loaded"
