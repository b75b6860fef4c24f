"""Gives the same sample files to the client and to a profile, so that one function measures what each loads."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from context_report.artifacts.components import Artifact
from context_report.artifacts.project_locations import fits, project_patterns
from context_report.calibration import sample_components
from context_report.calibration.amendments import Amendment
from context_report.calibration.checks import Check, control
from context_report.calibration.harness import CachedRun, Files, Harness, package, unique_name
from context_report.clients.scenario import Scenario
from context_report.clients.scripted_runs import RefusedError
from context_report.llm.gateway.wire_formats import strings_in
from context_report.profiles.profile import Profile

_CONTROL = unique_name("control")
# A client may draw the project's folders for the model. A name there does not mean that its file was loaded.
_TREE_LINE = re.compile(r"[├└]──.*")


@dataclass(frozen=True)
class Sample:
    """The files of one artifact to install.

    `subject` is a path in the project, or the name of a plugin. `commands` are those of its hooks.
    """

    kind: str
    subject: str
    files: Files
    commands: tuple[str, ...] = ()
    malformed: bool = False
    """Whether it is malformed on purpose, so a client may refuse to start with it."""


Load = Callable[[Sequence[Sample]], str]
"""Installs samples, and returns the text of the first request and the commands of the hooks that fired by then."""


class SampleLoader:
    """Makes checks of what is loaded from samples, and runs the client once for each set of them.

    A healthy skill is installed beside every set, as proof that the client looked.
    """

    def __init__(self, harness: Harness) -> None:
        self.harness = harness
        folder = harness.reference.prose["skill", "project"].folders[0]
        self._control: Files = (
            (f"{folder}/{_CONTROL}/SKILL.md", sample_components.component_text("SKILL.md", _CONTROL)),
        )
        self._runs: dict[tuple[Sample, ...], CachedRun] = {}

    def check(
        self, id: str, description: str, measure: Callable[[Load], str], amendments: Sequence[Amendment]
    ) -> Check:
        """Return a check that applies `measure` to the profile to predict, and to the client to observe."""

        def predict(profile: Profile) -> str:
            return measure(lambda samples: "\n".join(self._offline(profile, samples)))

        return Check(id, description, predict, lambda: measure(self._live), amendments)

    def _project(self, samples: Sequence[Sample]) -> Files:
        return (*self._control, *(file for each in samples if each.kind != "plugin" for file in each.files))

    def _offline(self, profile: Profile, samples: Sequence[Sample]) -> Iterator[str]:
        project = self._project(samples)
        for each in samples:
            if each.kind == "plugin":
                yield from _predicted_texts(
                    profile, self.harness.read(profile, each.files, ".", "plugin", placed=False)
                )
            # A reader takes a file in no client's folder for one that is yet to be installed. These are installed.
            elif each.subject == "." or fits(each.subject, project_patterns(profile, each.kind)):
                kind = "skill" if each.kind == "command" else each.kind
                yield from _predicted_texts(profile, self.harness.read(profile, project, each.subject, kind))

    def _live(self, samples: Sequence[Sample]) -> str:
        cached_run = self._run_with(tuple(samples))
        try:
            client_run = cached_run.result()
            failed = not client_run.opening and bool(client_run.exit_code)
            refused = failed and any(each.malformed for each in samples)
        except RefusedError:
            refused = True
        if refused:
            return self._live_in_halves(samples)
        client_run = cached_run.result_with_request()
        request = client_run.opening
        assert request
        texts = [*request.texts, *request.tools, *strings_in(dict(request.tools))]
        texts += [hook_run.command for hook_run in client_run.hook_runs]
        text = "\n".join(texts)
        control(_CONTROL in text, "a healthy skill in the project did not reach the model")
        return _TREE_LINE.sub("", text)

    def _run_with(self, samples: tuple[Sample, ...]) -> CachedRun:
        if samples not in self._runs:
            commands = [command for each in samples if each.kind != "plugin" for command in each.commands]
            plugins = [package(each.files, each.commands, each.subject) for each in samples if each.kind == "plugin"]
            scenario = Scenario([package(self._project(samples), commands), *plugins])
            self._runs[samples] = self.harness.prepare_run(scenario)
        return self._runs[samples]

    def _live_in_halves(self, samples: Sequence[Sample]) -> str:
        """Load each half of a set that the client refuses. A refused sample adds nothing, if the rest works."""
        half = len(samples) // 2
        if half == 0:
            return self._live(())
        return f"{self._live(samples[:half])}\n{self._live(samples[half:])}"


def _predicted_texts(profile: Profile, artifact: Artifact) -> Iterator[str]:
    yield from (component.always for component in artifact.prose)
    yield from (hook.command for hook in artifact.hooks)
    yield from (sample_components.server_text(profile, server) for server in artifact.servers)


def presence(samples: Sequence[Sample], label: str) -> Callable[[Load], str]:
    """Return a measure of whether `label` reaches the model when these samples are installed."""
    return lambda load: "loaded" if label in load(samples) else "not loaded"


def loads_without_rivals(load: Load, samples: dict[str, Sample], label: str) -> str:
    """Measure whether the sample of this label loads once those that may outrank it are removed."""
    while True:
        text = load(list(samples.values()))
        if label in text:
            return "loaded"
        rest = {key: each for key, each in samples.items() if key not in text}
        if len(rest) == len(samples):
            return "not loaded"
        samples = rest


def loaded_together(load: Load, samples: dict[str, Sample]) -> str:
    """Measure which of the samples, given by their labels, load when all are installed at once."""
    text = load(list(samples.values()))
    return ", ".join(each.subject for label, each in samples.items() if label in text) or "none"
