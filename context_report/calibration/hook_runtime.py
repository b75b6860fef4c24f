"""Checks what a hook is started with: its shell, its folder, its variables and the fields of its input."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator

from context_report.artifacts.components import PROJECT, Hook
from context_report.artifacts.launched_programs import argv_for, follows_agent, home_folder, variables_for
from context_report.artifacts.manifest import default_layout
from context_report.calibration.amendments import Amendment, choices, event_entry, setting, together
from context_report.calibration.checks import Check, Experiment, control
from context_report.calibration.component_folders import PLUGIN_NAME, manifest
from context_report.calibration.harness import Harness, package, serialize
from context_report.calibration.hook_files import HookEntry, Registration, hooks_document, id_prefix
from context_report.clients.scenario import ControlError, HookRun, Scenario, Step
from context_report.profiles.hook_inputs import HookInput
from context_report.profiles.profile import Event, Profile, Scope

ROLES = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop")

_PLACES = {"project": "{project}", "plugin": "{plugin}"}
_SCOPES: tuple[Scope, ...] = ("project", "plugin")


def experiments(harness: Harness) -> Iterator[Experiment]:
    """Yield the one experiment on how hooks are started."""
    yield list(_Runtime(harness).checks())


def _command(scope: Scope, event: Event) -> str:
    return f": {scope} {event.name}"


class _Runtime:
    """One conversation, in which the model moves to a subfolder, prints where it is, and prints what a hook wrote."""

    def __init__(self, harness: Harness) -> None:
        self._harness = harness
        self._start, self._guard = harness.events("SessionStart")[0], harness.events("PreToolUse")[0]
        self._events = [event for role in ROLES for event in harness.events(role)]
        self._names = harness.from_all_profiles(lambda each: (*each.hooks.env, *each.hooks.plugin_env))
        self._texts = harness.from_all_profiles(
            lambda each: (name for name in each.hooks.plugin_text if re.fullmatch(r"[\w/]+", name))
        )
        quoted = " ".join(f"'<{number}=${{{name}}}>'" for number, name in enumerate(self._texts))
        self._echo = f"echo {quoted} > {PROJECT}/echoed"
        entries = [HookEntry(event, _command("project", event)) for event in self._events]
        self._project = Registration(harness, entries, (("src/b.txt", "beta\n"),))
        entries = [HookEntry(event, _command("plugin", event)) for event in (self._start, self._guard)]
        entries.append(HookEntry(self._start, self._echo))
        layout = default_layout(harness.reference)
        hooks = layout.defaults["hooks"][0], serialize(".json", hooks_document(harness, entries))
        self._plugin = (manifest(layout.manifests[0], PLUGIN_NAME), hooks)
        plugin = package(self._plugin, [entry.command for entry in entries], PLUGIN_NAME)
        steps = [Step([harness.shell_call(line)]) for line in ("cd src", f'echo "at=$PWD"; cat {PROJECT}/echoed')]
        self._run = harness.prepare_run(Scenario([self._project.package, plugin], [Step(), *steps]))

    def checks(self) -> Iterator[Check]:
        yield self._check(
            "runtime.shell",
            "The shell that runs a hook",
            _command("project", self._guard),
            lambda profile, hook: posixpath.basename(argv_for(profile, hook, _PLACES)[0]),
            lambda hook_run: posixpath.basename(hook_run.shell),
            [setting(("hooks", "shell"), lambda observed: ["/bin/sh" if observed == "sh" else observed, "-c"])],
        )
        yield from map(self._folder, _SCOPES)
        yield from (self._variable(scope, name) for scope in _SCOPES for name in self._names)
        yield from (self._replacement(number, name) for number, name in enumerate(self._texts))
        yield from map(self._payload, self._events)

    def _check(
        self,
        id: str,
        description: str,
        command: str,
        expect: Callable[[Profile, Hook], str],
        read: Callable[[HookRun], str],
        amendments: list[Amendment],
    ) -> Check:
        def predict(profile: Profile) -> str:
            hooks = self._harness.read(profile, self._plugin, ".", "plugin", placed=False).hooks
            hook = next((hook for hook in hooks if hook.command == command), self._project.hook(profile, command))
            return expect(profile, hook) if hook else "not registered"

        return Check(id, description, predict, lambda: read(self._checked_hook_run(command)), amendments)

    def _checked_hook_run(self, command: str) -> HookRun:
        hook_runs = [hook_run for hook_run in self._run.result_with_request().hook_runs if hook_run.command == command]
        control(hook_runs, "the hook did not fire")
        return hook_runs[-1]

    def _output(self) -> str:
        phase = self._run.result_with_request().completed(2)
        text = "\n".join(phase.texts) if phase else ""
        control("at=/" in text, "the model's command did not run")
        return text

    def _place(self, path: str) -> str:
        """Return the placeholder for a path that is the project's or the plugin's folder, or else an empty string."""
        if path.endswith(("/project", "/project/")):
            return "{project}"
        return "{plugin}" if re.search(rf"/{PLUGIN_NAME}(/1\.0\.0)?/?$", path) and "data" not in path else ""

    def _agent_moved(self) -> bool:
        """Return whether the agent's `cd` lasted. Some clients start each command afresh in the project."""
        try:
            return re.search(r"at=/\S*/src\b", self._output()) is not None
        except ControlError:
            return False

    def _folder(self, scope: Scope) -> Check:
        def expect(profile: Profile, hook: Hook) -> str:
            moved = follows_agent(profile, hook) and self._agent_moved()
            return "agent" if moved else home_folder(profile, hook, _PLACES).strip("{}")

        def read(hook_run: HookRun) -> str:
            self._output()
            if hook_run.cwd.endswith("/project/src"):
                return "agent"
            return self._place(hook_run.cwd).strip("{}") or "elsewhere"

        description = f"The folder in which a {scope}'s hook runs after the agent's `cd`"
        amendments = [setting(("hooks", "cwd", scope), lambda observed: observed)]
        return self._check(f"runtime.cwd.{scope}", description, _command(scope, self._guard), expect, read, amendments)

    def _variable(self, scope: Scope, name: str) -> Check:
        def expect(profile: Profile, hook: Hook) -> str:
            value = variables_for(profile, hook, _PLACES).get(name)
            if value is None:
                return "unset"
            return value if value in _PLACES.values() else "set"

        def read(hook_run: HookRun) -> str:
            if name not in hook_run.env:
                return "unset"
            return self._place(hook_run.env[name]) or "set"

        def value(observed: str) -> str | None:
            return {"unset": None, "set": "{data}" if re.search("DATA|FILE|DIR", name) else "1"}.get(observed, observed)

        everywhere, in_plugins = ("hooks", "env", name), ("hooks", "plugin_env", name)
        amendments = [setting(everywhere, value), setting(in_plugins, value)]
        amendments.append(together(setting(everywhere, None), setting(in_plugins, value)))
        id, description = f"runtime.variable.{scope}.{name}", f"${name} in a {scope}'s hook at the start of a session"
        return self._check(id, description, _command(scope, self._start), expect, read, amendments)

    def _replacement(self, number: int, name: str) -> Check:
        def describe(text: str) -> str:
            return "left" if f"<{number}=${{{name}}}>" in text else "replaced"

        def read(_: HookRun) -> str:
            control(f"<{number}=" in self._output(), "the hook wrote nothing")
            return describe(self._output())

        meant = self._harness.from_all_profiles(
            lambda each: [each.hooks.plugin_text[name]] if name in each.hooks.plugin_text else []
        )
        return self._check(
            f"runtime.replaced.{name}",
            f"${{{name}}} within single quotes in a plugin's hook",
            self._echo,
            lambda profile, hook: describe(argv_for(profile, hook, _PLACES)[-1]),
            read,
            choices(("hooks", "plugin_text", name), None, meant[0]),
        )

    def _payload(self, event: Event) -> Check:
        def sent(profile: Profile, own: Event) -> dict[str, object]:
            return dict(json.loads(HookInput(own, profile.tools.get(self._harness.shell.name)).payload({})))

        tested = self._harness.tested
        claimed = {*sent(self._harness.reference, event), *sent(tested, tested.events.get(event.name, event))}

        def amend(data: dict[str, object], observed: str) -> None:
            received = observed.split(", ")
            for key in sorted(claimed - {event.matches}):
                if key not in received or key not in sent(tested, tested.events[event.name]):
                    value = event.payload.get(key) if key in received else None
                    event_entry(event.name, "payload", key, value)(data, observed)

        return self._check(
            f"{id_prefix(self._harness, 'runtime', event)}.input.{event.role}",
            f"The fields, of those in a profile, that {event.name} sends",
            _command("project", event),
            lambda profile, hook: ", ".join(sorted(claimed & {*sent(profile, hook.event)})),
            lambda hook_run: ", ".join(sorted(claimed & {*hook_run.payload})),
            [amend],
        )
