"""What is known of a hook once it has been run, and the ordinary inputs that it is run on."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from context_report.artifacts.components import Hook, Launch
from context_report.probes.execution.run_problems import RunProblem
from context_report.probes.hooks.side_effects import EffectRecorder
from context_report.profiles.answers import Answer
from context_report.profiles.hook_inputs import HookInput, hook_inputs_for
from context_report.profiles.profile import Profile
from context_report.sandbox import Run
from context_report.statement.findings import Finding
from context_report.statement.values import SideEffects

_MOST_ORDINARY_INPUTS = 4


@dataclass
class HookTrial:
    """What we learned from running one hook.

    `problem`, `run` and `answer` are those of its first run: on the ordinary `hook_input`, at the project's root.
    """

    hook: Hook
    hook_input: HookInput
    problem: RunProblem | None = None
    run: Run | None = None
    answer: Answer | None = None
    context: str = ""
    """The text that it adds for the model, with paths, dates and ids made the same in every run."""
    findings: list[Finding] = field(default_factory=list)
    fired_on: list[str] = field(default_factory=list)
    """The labels of the ordinary inputs that it was run on."""
    reachable: dict[str, bool] = field(default_factory=dict)
    """Whether it works, for each of the `WORKING_DIRECTORIES` that it was run from."""
    survives_space: bool | None = None
    """Whether it works when installed under a path with a space, or None if that was not tried."""
    programs: list[str] = field(default_factory=list)
    """The programs from outside the artifact that it calls."""
    absent_programs: list[str] = field(default_factory=list)
    stuck: bool = False
    """Some run of it had to be stopped, so no row runs it again."""
    refused: bool = False
    """Whether any of its runs blocked the action."""
    only_observes: bool = False
    """It is registered where a guard would be, but plainly only logs or adds context."""
    recorder: EffectRecorder = field(default_factory=EffectRecorder)
    side_effects: SideEffects | None = None

    @property
    def is_remote(self) -> bool:
        """False, since a hook that is tried always runs on this machine."""
        return False

    @property
    def launches(self) -> Sequence[Launch]:
        """The programs that the hook starts."""
        return self.hook.launches

    @property
    def started(self) -> bool:
        """Whether the hook was run at all."""
        return self.run is not None

    @property
    def went_without_network(self) -> bool:
        """Whether it coped with having no network, so that its time and its output may not be the usual ones."""
        return self.run is not None and self.run.sought_network and not self.problem


def ordinary_inputs(profile: Profile, hook: Hook) -> list[HookInput]:
    """Return the harmless inputs to run a hook on: a few tools for a declared tool hook, and otherwise one."""
    hook_inputs = hook_inputs_for(profile, hook.event, hook.matcher, hook.condition)
    if hook.given or hook.event.matches != "tool":
        return hook_inputs[:1]
    return hook_inputs[:_MOST_ORDINARY_INPUTS]
