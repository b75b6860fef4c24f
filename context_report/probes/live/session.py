"""Runs the real client with an artifact installed. A run that several rows need is made only once."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from context_report.artifacts.components import Hook, TextComponent
from context_report.clients.client import Client
from context_report.clients.installation import package_of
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

_MOST_RESTARTS = 4
_INLINE_SHELL = re.compile(r"![`{]|```!")
_baselines = Once()


def command_key(hook: Hook) -> str:
    """Return the text by which a client's run names a hook's command."""
    return key_of(hook.command_line)


def is_always_registered(hook: Hook) -> bool:
    """Return whether a hook is in force from the start, unlike one in the frontmatter of a skill or subagent."""
    return hook.given or hook.place.path.endswith(".json")


def runs_commands(text: TextComponent) -> bool:
    """Return whether the client runs shell lines of a skill or command when it is invoked."""
    return _INLINE_SHELL.search(text.on_demand) is not None


def baseline_request(client: Client, spaced: bool, cwd: str, prompt: str = PROMPT) -> Request:
    """Return the first request with nothing installed: the control of every run, and the baseline of every count."""
    key = (client, client.unpacked, spaced, cwd, prompt)

    def ask() -> Request:
        nothing = Package("nothing", False, lambda *_: None, cwd=cwd)
        run = run_scenario(client, Scenario([nothing], prompt=prompt, spaced=spaced))
        if run.opening is None:
            _baselines.forget(key)  # The next subject of a catalog gets a try of its own.
            raise ControlError(f"with nothing installed, the client never called the model: {stderr_tail(run.stderr)}")
        return run.opening

    return _baselines(key, ask)


@dataclass(frozen=True)
class Conversation:
    """A run in which the client starts with some artifacts installed, and the model then invokes their skills."""

    client_run: ClientRun
    addition: Addition
    """How the first request differs from the baseline."""
    invoked: Sequence[TextComponent]


@dataclass(frozen=True, eq=False)
class LiveSession:
    """One artifact and one real client, with the runs that have been made of the two."""

    context: ProbeContext
    found: Client | ControlError
    """The client, or what is wrong with it."""
    entry: Mapping[str, Any]
    spaced: bool = True
    """Whether the artifact is installed under a path with a space."""
    once: Once = field(default_factory=Once)

    @property
    def without_space(self) -> "LiveSession":
        """The session in which the artifact is installed under a path with no space."""
        return self.once("without space", lambda: replace(self, spaced=False, once=Once()))

    @property
    def client(self) -> Client:
        """The client. Raises `ControlError` if it does not work."""
        if isinstance(self.found, ControlError):
            raise self.found
        return self.found

    @property
    def isolated(self) -> bool:
        """Whether the client runs in the sandbox. Only there are hooks watched, and calls kept from doing harm."""
        return self.context.options.isolated

    def may_invoke(self, text: TextComponent) -> bool:
        """Return whether a skill or command may be invoked. With no sandbox, one that has shell lines may not."""
        return self.isolated or not runs_commands(text)

    @property
    def client_title(self) -> str:
        """The client's name and version, for a message."""
        return f"{self.context.profile.title} {self.client.version}"

    @property
    def installed_together(self) -> tuple[ProbeContext, ...]:
        """The subject, and then the artifacts of `--with`."""
        return (self.context, *self.context.neighbours)

    @cached_property
    def muted(self) -> list[str]:
        """The commands of hooks that had to be stopped offline. The client would wait for them for minutes."""
        commands = []
        for context in self.installed_together:
            commands += [command_key(trial.hook) for trial in context.hook_trials if trial.stuck]
        return commands

    @cached_property
    def events(self) -> list[str]:
        """The events on which a silent hook of ours fires, as proof that they happened."""
        named = (trial.hook.event.name for trial in self.context.hook_trials)
        return list(dict.fromkeys([self.client.driver.start_event, *named]))

    def package(self, context: ProbeContext | None = None, time_limit: float | None = None) -> Package:
        """Return an artifact, by default the subject, as something that the client can install."""
        context = context or self.context
        artifact = replace(context.artifact, hooks=[trial.hook for trial in context.hook_trials])
        entry = self.entry if context is self.context else {}
        return package_of(artifact, context.profile, entry, time_limit=time_limit, watched=self.isolated)

    def run(self, packages: Sequence[Package], steps: Sequence[Step], **settings: Any) -> ClientRun:
        """Run the client once. `settings` are further fields of the `Scenario`."""
        steps = [replace(step, muted=[*step.muted, *self.muted]) for step in steps]
        settings.setdefault("events", self.events)
        scenario = Scenario(packages, steps, spaced=self.spaced, cap=self.context.options.timeout_cap, **settings)
        return run_scenario(self.client, scenario)

    def conversation(self, *contexts: ProbeContext) -> Conversation:
        """Return the conversation with these artifacts installed, by default the subject alone."""
        contexts = contexts or (self.context,)
        return self.once(tuple(map(id, contexts)), lambda: self._converse(contexts))

    def prompt_guards(self, contexts: Iterable[ProbeContext]) -> list[str]:
        """Return the commands of these artifacts' hooks that can refuse a prompt."""
        commands = []
        for context in contexts:
            hooks = [trial.hook for trial in context.hook_trials]
            commands += [command_key(hook) for hook in hooks if hook.is_guard and hook.event.matches != "tool"]
        return commands

    def is_active(self, hook: Hook) -> bool:
        """Return whether a hook is in force in our conversations. A subagent's is not, nor is one that we mute."""
        if hook.type != "command" or command_key(hook) in self.muted:
            return False
        return is_always_registered(hook) or hook.place.path in self._activations

    def run_steps(
        self,
        packages: Sequence[Package],
        steps: Sequence[Step],
        hook_inputs: Sequence[HookInput],
        *,
        muted: Sequence[str] = (),
        first: Sequence[Step] = (),
        granted: bool = True,
    ) -> tuple[list[StepRecord | None], Request | None]:
        """Return the record of each step, or None for one that was not completed, and the first request.

        A hook can end the conversation. The client is then started again for the steps that are left. The steps in
        `first` come before the others at each start, and have no record.
        """
        settings = self._settings_for(hook_inputs, installed=bool(packages))
        quiet = [*muted, *self.prompt_guards(self.installed_together)]
        preamble = [Step(muted=quiet)]
        if packages:
            preamble += [Step([call], muted=quiet) for call in self._activations.values()]
        preamble += first
        skills = stand_in_skills(self.context.profile, self.client.driver, steps)
        records: list[StepRecord | None] = []
        first_request = None
        for _ in range(1 + _MOST_RESTARTS):
            left = steps[len(records) :]
            if not left:
                break
            run = self.run([*packages, *skills], [*preamble, *left], granted=granted, **settings)
            first_request = first_request or run.opening
            reached = run.phases[len(preamble) : len(preamble) + len(left)]
            if not reached:
                break
            ended = run.exit_code is not None
            records += [record if record.answered or ended else None for record in reached]
        records += [None for _ in steps[len(records) :]]
        return records, first_request

    def _settings_for(self, hook_inputs: Sequence[HookInput], *, installed: bool) -> dict[str, Any]:
        """Return the scenario's fields that let these calls happen. Our servers stand in for those that are absent."""
        servers = dict(stand_ins(self.context.profile, hook_inputs))
        for trial in self.context.server_trials:
            if installed and not trial.problem:
                servers.pop(trial.server.listed_as, None)
        events = [hook_input.event.name for hook_input in hook_inputs]
        return {
            "servers": servers,
            "asks": self.client.driver.permission_event in events,
            "events": list(dict.fromkeys([*self.events, *events])),
        }

    def _converse(self, contexts: Sequence[ProbeContext]) -> Conversation:
        packages = [self.package(context) for context in contexts]
        invoked = self._invocable() if list(contexts) == [self.context] else []
        calls = [Step([call]) for _, call in invoked]
        run = self.run(packages, [Step(), *calls])
        guards = self.prompt_guards(contexts)
        if run.opening is None and guards:
            # A guard that refuses every prompt would hide all else.
            refused = run
            run = self.run(packages, [Step(muted=guards), *calls])
            first = [replace(record, hook_runs=refused.phases[0].hook_runs) for record in run.phases[:1]]
            run = replace(run, phases=[*first, *run.phases[1:]])
        baseline = baseline_request(self.client, self.spaced, packages[0].cwd)
        if run.opening is None:
            raise ControlError(f"with it installed, the client never called the model: {stderr_tail(run.stderr)}")
        addition = Addition.between(baseline, run.opening, self.client.driver.asides)
        return Conversation(run, addition, [text for text, _ in invoked])

    def listed_skills(self) -> list[TextComponent]:
        """Return the subject's skills and commands that the model is told of, and that may be invoked."""
        texts = filter(self.may_invoke, self.context.artifact.prose)
        return [text for text in texts if text.kind in ("skill", "command") and text.always]

    def _invocable(self) -> list[tuple[TextComponent, Call]]:
        """Return the listed skills and commands that the model invokes by a tool, each with that call."""
        calls = ((text, self.client.driver.skill_call(text.listed_as)) for text in self.listed_skills())
        return [(text, call) for text, call in calls if isinstance(call, Call)]

    @cached_property
    def _activations(self) -> dict[str, Call]:
        """The call for each skill that has hooks of its own, which are registered only once it is invoked."""
        files = {trial.hook.place.path for trial in self.context.hook_trials}
        return {text.place.path: call for text, call in self._invocable() if text.place.path in files}
