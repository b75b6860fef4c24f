"""The client's runs that rows share, each made once, and what every row from the client says of itself."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from context_report.artifacts.components import Hook, TextComponent
from context_report.clients.client import Client
from context_report.clients.packages import package_of
from context_report.clients.request_diff import Addition
from context_report.clients.sandbox_setup import stderr_tail
from context_report.clients.scenario import PROMPT, ClientRun, ControlError, Package, Scenario, Step, StepRecord
from context_report.clients.scripted_runs import run_scenario
from context_report.clients.shell_wrappers import key_of
from context_report.clients.tool_calls import stand_in_skills, stand_ins
from context_report.llm.gateway.wire_formats import Call, Request
from context_report.probes.context import ProbeContext
from context_report.probes.live.once import Once
from context_report.profiles.hook_inputs import HookInput
from context_report.statement.findings import Gap
from context_report.statement.model import Result
from context_report.statement.rows import Row

_MOST_RESTARTS = 4
_baselines = Once()


def key(hook: Hook) -> str:
    return key_of(hook.command_line)


def disagreement(part: str, profile: object, client: object) -> dict[str, Any]:
    return {"part": part, "profile": profile, "client": client}


def bare_request(client: Client, spaced: bool, cwd: str, prompt: str = PROMPT) -> Request:
    """The first request with nothing installed: the control of every run, and the baseline of every count."""

    def ask() -> Request:
        seen = run_scenario(
            client, Scenario([Package("nothing", False, lambda *_: None, cwd=cwd)], prompt=prompt, spaced=spaced)
        )
        if seen.opening is None:
            _baselines.forget(which)  # The next subject of a catalog gets a try of its own.
            raise ControlError(f"with nothing installed, the client never called the model: {stderr_tail(seen.stderr)}")
        return seen.opening

    which = (client, client.unpacked, spaced, cwd, prompt)
    return _baselines(which, ask)


@dataclass(frozen=True)
class Opening:
    """A conversation's start with the artifact installed, and the invoking of its skills."""

    client_run: ClientRun
    addition: Addition
    invoked: Sequence[TextComponent]


@dataclass(frozen=True, eq=False)
class Live:
    context: ProbeContext
    found: Client | ControlError
    entry: Mapping[str, Any]
    spaced: bool = True
    """Whether the artifact is installed under a path with a space."""
    once: Once = field(default_factory=Once)

    @property
    def plain(self) -> "Live":
        return self.once("plain", lambda: replace(self, spaced=False, once=Once()))

    @property
    def client(self) -> Client:
        if isinstance(self.found, ControlError):
            raise self.found
        return self.found

    def package(self, context: ProbeContext | None = None, time_limit: float | None = None) -> Package:
        context = context or self.context
        artifact = replace(context.artifact, hooks=[trial.hook for trial in context.hook_trials])
        return package_of(
            artifact, context.profile, self.entry if context is self.context else {}, time_limit=time_limit
        )

    @cached_property
    def muted(self) -> list[str]:
        """Hooks that had to be stopped offline. The client would wait for them for minutes."""
        trials = (trial for each in (self.context, *self.context.neighbours) for trial in each.hook_trials)
        return [key(trial.hook) for trial in trials if trial.stuck]

    @cached_property
    def events(self) -> list[str]:
        named = (trial.hook.event.name for trial in self.context.hook_trials)
        return list(dict.fromkeys([self.client.driver.start_event, *named]))

    def watch(self, packages: Sequence[Package], steps: Sequence[Step], **settings: Any) -> ClientRun:
        steps = [replace(step, muted=[*step.muted, *self.muted]) for step in steps]
        settings = {"events": self.events, **settings}
        return run_scenario(
            self.client, Scenario(packages, steps, spaced=self.spaced, cap=self.context.options.timeout_cap, **settings)
        )

    def opening(self, *surveys: ProbeContext) -> Opening:
        """With these artifacts installed; by default the subject alone."""
        surveys = surveys or (self.context,)
        return self.once(tuple(map(id, surveys)), lambda: self._open(surveys))

    def _open(self, surveys: Sequence[ProbeContext]) -> Opening:
        packages = [self.package(context) for context in surveys]
        invoked = self._invocable() if list(surveys) == [self.context] else []
        steps = [Step(), *(Step([call]) for _, call in invoked)]
        seen = self.watch(packages, steps)
        if seen.opening is None and (guards := self.prompt_guards(surveys)):
            # A guard that refuses every prompt would hide all else.
            first, seen = seen, self.watch(packages, [Step(muted=guards), *steps[1:]])
            phases = [replace(phase, hook_runs=first.phases[0].hook_runs) for phase in seen.phases[:1]]
            seen = replace(seen, phases=[*phases, *seen.phases[1:]])
        baseline = bare_request(self.client, self.spaced, packages[0].cwd)
        if seen.opening is None:
            raise ControlError(f"with it installed, the client never called the model: {stderr_tail(seen.stderr)}")
        addition = Addition.between(baseline, seen.opening, self.client.driver.asides)
        return Opening(seen, addition, [prose for prose, _ in invoked])

    def prompt_guards(self, surveys: Iterable[ProbeContext]) -> list[str]:
        hooks = (trial.hook for context in surveys for trial in context.hook_trials)
        return [key(hook) for hook in hooks if hook.is_guard and hook.event.matches != "tool"]

    def _invocable(self) -> list[tuple[TextComponent, Call]]:
        """The skills and commands that the model is told of, and how it calls for each."""
        listed = (p for p in self.context.artifact.prose if p.kind in ("skill", "command") and p.always)
        calls = ((prose, self.client.driver.skill_call(prose.listed_as)) for prose in listed)
        return [(prose, call) for prose, call in calls if isinstance(call, Call)]

    @cached_property
    def _activations(self) -> dict[str, Call]:
        """A skill's own hooks are registered once it is invoked."""
        files = {trial.hook.place.path for trial in self.context.hook_trials}
        return {prose.place.path: call for prose, call in self._invocable() if prose.place.path in files}

    def is_staged(self, hook: Hook) -> bool:
        """Whether a hook is in force in our conversations. A subagent's is not, nor is one that we mute."""
        lasting = hook.given or hook.place.path.endswith(".json")
        return (
            hook.type == "command" and key(hook) not in self.muted and (lasting or hook.place.path in self._activations)
        )

    def play(
        self,
        packages: Sequence[Package],
        steps: Sequence[Step],
        hook_inputs: Sequence[HookInput],
        *,
        muted: Sequence[str] = (),
    ) -> tuple[list[StepRecord | None], Request | None]:
        """The phase of each cue, in as few runs as the hooks allow, since one can end the conversation."""
        context, installed = self.context, bool(packages)
        own = {trial.server.listed_as for trial in context.server_trials if installed and not trial.problem}
        settings = {
            "servers": {
                name: tools for name, tools in stand_ins(context.profile, hook_inputs).items() if name not in own
            },
            "asks": any(hook_input.event.name == self.client.driver.permission_event for hook_input in hook_inputs),
            "events": list(dict.fromkeys([*self.events, *(hook_input.event.name for hook_input in hook_inputs)])),
        }
        quiet = [*muted, *self.prompt_guards([context, *context.neighbours])]
        first = [Step(muted=quiet), *(Step([call], muted=quiet) for call in self._activations.values() if installed)]
        skills = stand_in_skills(context.profile, self.client.driver, steps)
        phases: list[StepRecord | None] = []
        opening = None
        for _ in range(1 + _MOST_RESTARTS):
            if len(phases) == len(steps):
                break
            seen = self.watch([*packages, *skills], [*first, *steps[len(phases) :]], **settings)
            opening = opening or seen.opening
            reached = seen.phases[len(first) : len(first) + len(steps) - len(phases)]
            if not reached:
                break
            phases += [phase if phase.answered or seen.exit_code is not None else None for phase in reached]
        return [*phases, *[None] * (len(steps) - len(phases))], opening

    def row(
        self,
        offline: Row,
        result: Result,
        values: Mapping[str, Any],
        disagreements: Sequence[Mapping[str, Any]],
        unseen: Iterable[Gap] = (),
        **fields: Any,
    ) -> Row:
        """A row that rests on the client. It keeps the gist of the offline row, so that the two can be compared."""
        gist = {key: offline.values[key] for key in ("failMode", "alwaysLoaded") if key in offline.values}
        values = {**values, "offline": {"result": offline.result, **gist}, "disagreements": list(disagreements)}
        inputs = [*(offline.inputs or ()), self._conditions()]
        row = replace(offline, result=result, conditions=self._in(offline), values=values, inputs=inputs, **fields)
        return with_unseen(row, unseen)

    def failed(self, offline: Row, cause: str) -> Row:
        reasoning = f"A control failed, so the client's run says nothing of the artifact: {cause.rstrip('.')}."
        kept = {"result": offline.result, "findings": offline.values.get("findings", [])}
        inputs = [*(offline.inputs or ()), self._conditions()]
        return Row(offline.attribute, "Error", reasoning, self._in(offline), {"offline": kept}, inputs=inputs)

    def _in(self, offline: Row) -> dict[str, Any]:
        return {**self.context.conditions(), **offline.conditions, **self._conditions()}

    def _conditions(self) -> dict[str, Any]:
        conditions = {"evidence": "client", "sandbox": "bubblewrap", "network": False, "pathWithSpace": self.spaced}
        if isinstance(self.found, Client):
            conditions |= {"clientVersion": self.found.version, "model": self.found.driver.model}
        return conditions


def with_unseen(row: Row, unseen: Iterable[Gap]) -> Row:
    """`unseen` are the parts of which the client showed nothing, so that the profile's word stands."""
    parts = [gap.to_dict() for gap in dict.fromkeys(unseen)]
    return replace(row, values={**row.values, "unseen": parts}) if parts else row
