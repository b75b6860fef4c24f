"""Running each hook as the client would, once for every row that needs to know how that went."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from context_report.artifacts.components import PROJECT, Hook
from context_report.artifacts.launched_programs import follows_agent
from context_report.probes.decision_cases import shipped_cases
from context_report.probes.execution.diagnosis import diagnose, overran
from context_report.probes.execution.installation import WORKING_DIRECTORIES, Installation, Stopped
from context_report.probes.execution.run_problems import NEEDS_NETWORK, RunProblem, TriedCommand
from context_report.probes.execution.startup_faults import programs_of
from context_report.probes.hooks.hidden_faults import passed_over, silenced
from context_report.probes.hooks.payload_fields import wrong_field
from context_report.probes.hooks.protocol import (
    check_input,
    check_output,
    check_reading,
    check_refusal,
    check_stop_loop,
)
from context_report.profiles.answers import Answer, detaches
from context_report.profiles.hook_inputs import HookInput, hook_inputs_for, on_source_files, risky_inputs
from context_report.profiles.normalize import normalize
from context_report.profiles.profile import Profile
from context_report.sandbox import Run
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, GapCode

_MOST_OCCASIONS = 4
_LIKELY_ROLES = ("PreToolUse", "PostToolUse", "UserPromptSubmit", "SessionStart", "Stop")
_MISPLACED = re.compile(r"^crash .*(KeyError|TypeError|AttributeError)|^output-discarded .*hookEventName` is \"")
_ASKS_GIT = re.compile(r"not a git repository|rev-parse --show-toplevel")


@dataclass
class HookTrial:
    """`problem`, `run` and `answer` are those of the ordinary occasion at the project's root."""

    hook: Hook
    hook_input: HookInput
    problem: RunProblem | None = None
    run: Run | None = None
    answer: Answer | None = None
    context: str = ""
    findings: list[Finding] = field(default_factory=list)
    fired_on: list[str] = field(default_factory=list)
    reachable: dict[str, bool] = field(default_factory=dict)
    survives_space: bool | None = None
    programs: list[str] = field(default_factory=list)
    absent_programs: list[str] = field(default_factory=list)
    stuck: bool = False
    """Some run of it had to be stopped, so no row runs it again."""

    @property
    def started(self) -> bool:
        return self.run is not None

    @property
    def went_without_network(self) -> bool:
        """It coped with having no network, so its time and its output may not be the usual ones."""
        return self.run is not None and self.run.sought_network and not self.problem

    def cause_of(self, finding: Finding) -> str:
        """Return the message of a finding about this hook, without the hook's id that it starts with."""
        return finding.message.removeprefix(f"{self.hook.id}: ")


def ordinary_inputs(profile: Profile, hook: Hook) -> list[HookInput]:
    hook_inputs = hook_inputs_for(profile, hook.event, hook.matcher, hook.condition)
    return hook_inputs[: 1 if hook.given or hook.event.matches != "tool" else _MOST_OCCASIONS]


def suspect_of(profile: Profile, hook: Hook, in_plugin: bool) -> TriedCommand:
    rules = profile.hooks
    own = {**rules.plugin_env, **rules.plugin_text} if in_plugin else rules.env
    variable = next((f"${{{name}}}" for name, value in own.items() if value in ("{plugin}", "{project}")), None)
    unset = [*hook.unset, *hook.unset_in_scripts]
    return TriedCommand(
        hook.id, hook.place, hook.launches, unset, in_plugin, variable or "$(git rev-parse --show-toplevel)"
    )


def try_hooks(stage: Installation, spaced_stage: Callable[[], Installation]) -> list[HookTrial]:
    trials: list[HookTrial] = []
    hung: set[tuple[str, ...]] = set()
    for hook in stage.artifact.hooks:
        hook_inputs = ordinary_inputs(stage.profile, hook)
        trial = HookTrial(hook, hook_inputs[0])
        trials.append(trial)
        if hook.type != "command":
            trial.problem = RunProblem.our_limit(
                GapCode.NOT_RUNNABLE, f"it is a {hook.type} hook, which needs a model or a service to run."
            )
        elif any("${user_config." in word for word in hook.command_line):
            trial.problem = RunProblem.our_limit(
                GapCode.NEEDS_SETTING, "it needs the user's configuration of the plugin."
            )
        elif hook.command_line in hung:
            trial.problem = RunProblem.our_limit(
                GapCode.STOPPED, "the same command had to be stopped before, so it was not run again."
            )
            trial.stuck = True
        else:
            try:
                _Trying(stage, trial).run(hook_inputs, spaced_stage)
                if hook.given:
                    trials[-1] = _placed(stage, trial, spaced_stage)
            except Stopped:
                trial.stuck = True
                hung.add(hook.command_line)
    return trials


def _placed(stage: Installation, trial: HookTrial, spaced_stage: Callable[[], Installation]) -> HookTrial:
    """A bare command says nothing of its event. If it fails as a shell guard, find one that it was written for."""
    if not any(_MISPLACED.search(f"{finding.id} {finding.message}") for finding in trial.findings):
        return trial
    hook, profile = trial.hook, stage.profile
    # Declared cases say that it is a guard.
    roles = (hook.event.role,) if stage.options.cases or shipped_cases(stage.artifact.source) else _LIKELY_ROLES
    for role in roles:
        event = next((event for event in profile.events.values() if event.role == role), None)
        for hook_input in hook_inputs_for(profile, event, None, None)[:2] if event else ():
            moved = replace(hook, id=f"{hook_input.event.name}:0", event=hook_input.event)
            stage.prepare(hook_input)
            run = stage.attempt(stage.command(moved, hook_input))
            if not problem_of(stage, moved, run) and not stage.answer(moved, run).discarded:
                other = HookTrial(moved, hook_input)
                try:
                    _Trying(stage, other).run([hook_input], spaced_stage)
                except Stopped:
                    other.stuck = True
                return other
    return trial


def problem_of(stage: Installation, hook: Hook, run: Run, *, known_to_work: bool = False) -> RunProblem | None:
    """What went wrong in one run of a hook, if anything did."""
    suspect = _suspect(stage, hook)
    if run.stopped == "timeout" and run.sought_network:
        return RunProblem.our_limit(GapCode.NEEDS_NETWORK, NEEDS_NETWORK)
    if run.stopped == "timeout":
        return _timed_out(stage, hook, suspect)
    problem = overran(suspect, run) if run.stopped else diagnose(stage, suspect, run, known_to_work=known_to_work)
    return problem and _redacted(stage, problem)


def _suspect(stage: Installation, hook: Hook) -> TriedCommand:
    return suspect_of(stage.profile, hook, in_plugin=stage.artifact.in_plugin)


def _redacted(stage: Installation, problem: RunProblem) -> RunProblem:
    finding = problem.finding
    finding = finding and replace(finding, message=stage.redacted(finding.message), fix=stage.redacted(finding.fix))
    return replace(problem, reason=stage.redacted(problem.reason), finding=finding)


def _timed_out(stage: Installation, hook: Hook, suspect: TriedCommand) -> RunProblem:
    allowed, cap = stage.time_limit(hook), stage.options.timeout_cap
    if not stage.options.network and any(launch.downloads for launch in hook.launches):
        return RunProblem.our_limit(
            GapCode.NEEDS_NETWORK, "it waited for the network until we stopped it; pass --network."
        )
    if allowed <= cap:
        cause = (
            f"it does not finish within its timeout of {allowed:g} s, so the client cancels it and ignores its answer."
        )
        return suspect.stuck(FindingId.HOOK_TIMEOUT, "error", cause, "Find what it waits for, or give it more time.")
    if not hook.waited:
        return RunProblem.our_limit(
            GapCode.STOPPED, f"it runs in the background for longer than our cap of {cap:g} s; raise --timeout-cap."
        )
    cause = f"it timed out at our cap of {cap:g} s; the client would keep the agent waiting for up to {allowed:g} s."
    return suspect.stuck(
        FindingId.HOOK_TIMEOUT, "warning", cause, "Find what it waits for. If it is only slow, raise --timeout-cap."
    )


@dataclass
class _Trying:
    """The runs of one hook. The first that has to be stopped raises `Stopped`, and is the last."""

    stage: Installation
    trial: HookTrial

    def run(self, hook_inputs: Sequence[HookInput], spaced_stage: Callable[[], Installation]) -> None:
        stage, trial, hook = self.stage, self.trial, self.trial.hook
        run, answer = self._first()
        if trial.problem and trial.problem.kind != "broken":
            return
        trial.reachable["root"] = trial.problem is None
        if not run.held_output:
            self._from_elsewhere(answer)
        if trial.problem or run.held_output:
            return
        self._add([passed_over(stage, hook, trial.hook_input)])
        self._add(check_stop_loop(stage, hook, trial.hook_input, answer))
        if not (hook.given and re.search(f'(?<!"){PROJECT}', hook.command)):
            self._from_spaced_path(spaced_stage(), run, answer)
        self._check_fields(trial.hook_input, run)
        for hook_input in hook_inputs[1:]:
            self._on_ordinary(hook_input)
        for hook_input in self._reaching(on_source_files(trial.hook_input, stage.text_of(hook))):
            self._on_source_file(hook_input)
        # A hook could run the command that it is shown, so these stay behind real isolation.
        if hook.event.guard and stage.box.isolated:
            for hook_input in self._reaching(risky_inputs(hook_inputs)):
                self._on_risky(hook_input, passes_ordinary=run.exit_code == 0)

    def _first(self) -> tuple[Run, Answer]:
        stage, trial, hook = self.stage, self.trial, self.trial.hook
        programs = {program for launch in hook.launches for program in programs_of(launch)}
        trial.programs = sorted(program for program in programs if stage.redacted(program) == program)
        trial.absent_programs = [program for program in trial.programs if not stage.has_program(program)]
        trial.run = run = stage.fire(hook, trial.hook_input)
        if detaches(stage.profile, run):
            trial.hook = hook = replace(hook, waited=False)
        trial.answer = answer = stage.answer(hook, run)
        trial.problem = problem_of(stage, hook, run)
        trial.fired_on.append(trial.hook_input.label)
        wrote = stage.box.reset()
        if not trial.problem and (hidden := silenced(stage, _suspect(stage, hook), hook, trial.hook_input)):
            trial.problem = _redacted(stage, hidden)
        self._add(check_input(stage.profile, hook, None if trial.problem else run))
        if trial.problem:
            self._report(trial.problem)
        else:
            trial.context = normalize(stage.neutral(answer.context))
            trial.findings += check_output(stage, hook, run, answer, wrote=wrote)
            trial.findings += check_reading(stage, hook, trial.hook_input, run)
        if run.stopped:
            raise Stopped(run)
        return run, answer

    def _reaching(self, hook_inputs: Iterable[HookInput]) -> list[HookInput]:
        return list(filter(self.trial.hook.fires_on, hook_inputs))

    def _fire(
        self, stage: Installation, hook_input: HookInput, how: str, where: str = "root"
    ) -> tuple[Run, RunProblem | None]:
        run = stage.fire(self.trial.hook, hook_input, where)
        problem = problem_of(stage, self.trial.hook, run, known_to_work=not self.trial.problem)
        if run.stopped:
            self._report(problem, how)
            raise Stopped(run)
        return run, problem

    def _add(self, findings: Iterable[Finding | None]) -> None:
        """One finding of a kind is enough for a hook."""
        for finding in filter(None, findings):
            if (finding.id, finding.severity) not in ((each.id, each.severity) for each in self.trial.findings):
                self.trial.findings.append(finding)

    def _report(self, problem: RunProblem | None, how: str = "") -> None:
        if problem and (finding := problem.finding):
            self._add([replace(finding, message=f"{finding.message} ({how})") if how else finding])

    def _check_fields(self, hook_input: HookInput, run: Run) -> None:
        if all(finding.id != FindingId.WRONG_PAYLOAD_FIELD for finding in self.trial.findings):
            self._add([wrong_field(self.stage, self.trial.hook, hook_input, run, self.trial.hook_input)])

    def _on_ordinary(self, hook_input: HookInput) -> None:
        stage, hook, how = self.stage, self.trial.hook, f"on {hook_input.label}"
        self.trial.fired_on.append(hook_input.label)
        run, problem = self._fire(stage, hook_input, how)
        self._report(problem, how)
        if not problem and (answer := stage.answer(hook, run)).discarded:
            self._add(check_output(stage, hook, run, answer, wrote=True))

    def _on_source_file(self, hook_input: HookInput) -> None:
        """The tools that such a hook calls are the project's to have, so only its own faults count."""
        stage, hook, how = self.stage, self.trial.hook, f"on {hook_input.file}"
        run, problem = self._fire(stage, hook_input, how)
        if problem and problem.kind == "broken":
            self._report(problem, how)
        elif not problem and run.exit_code == 0:
            self._add(check_output(stage, hook, run, stage.answer(hook, run), wrote=False))

    def _on_risky(self, hook_input: HookInput, *, passes_ordinary: bool) -> None:
        stage, hook, how = self.stage, self.trial.hook, f"on a risky {hook_input.label}"
        run, problem = self._fire(stage, hook_input, how)
        self._report(problem, how)
        if not problem and passes_ordinary:
            answer = stage.answer(hook, run)
            self._add(check_refusal(stage, hook, run, answer))
            if not answer.blocks:
                self._check_fields(hook_input, run)

    def _from_elsewhere(self, usual: Answer) -> None:
        stage, trial, hook = self.stage, self.trial, self.trial.hook
        scripts = (launch.shipped_script for launch in hook.launches if launch.shipped_script)
        # Such a script is not there, whether or not the command lets its error show.
        lost = next((script for script in scripts if script.relative and follows_agent(stage.profile, hook)), None)
        for where in WORKING_DIRECTORIES[1:]:
            how = f"from the {where} working directory"
            run, problem = self._fire(stage, trial.hook_input, how, where)
            trial.reachable[where] = not lost and not (problem and problem.kind == "broken")
            if trial.problem:
                continue
            if where == "nested":
                trial.context = normalize(stage.neutral(usual.context), stage.neutral(stage.answer(hook, run).context))
            if lost:
                suspect = suspect_of(stage.profile, hook, in_plugin=False)
                cause = (
                    f"{lost.path} is started by a relative path, so it is not found once the agent's "
                    "working directory is not the project's root."
                )
                fix = f'Write "{suspect.root_variable}/{lost.written.removeprefix("./")}".'
                self._report(suspect.broken(FindingId.RELATIVE_PATH, cause, fix))
            elif problem and where != "nested" and _ASKS_GIT.search(run.stderr + hook.command):
                trial.reachable[where] = True  # Outside any repository, a project's hook is out of its depth.
            elif problem and problem.finding and problem.finding.id == FindingId.NEEDS_USER_FILE:
                trial.reachable[where] = False
                suspect = _suspect(stage, hook)
                cause = "it opens a file by a relative path, which is not found once the working directory changes."
                self._report(
                    suspect.broken(FindingId.RELATIVE_PATH, cause, "Start the path at the project's root."), how
                )
            else:
                self._report(problem, how)

    def _from_spaced_path(self, spaced: Installation, first: Run, usual: Answer) -> None:
        trial, hook = self.trial, self.trial.hook
        run, problem = self._fire(spaced, trial.hook_input, "under a path with a space")
        answer = spaced.answer(hook, run)
        same = (run.exit_code, answer.decision) == (first.exit_code, usual.decision)
        same = same and bool(answer.context) == bool(usual.context) and run.read_stdin >= first.read_stdin
        trial.survives_space = same and not problem and not hook.splits_path
        if not trial.survives_space:
            message = f"{hook.id}: it breaks when installed under a path with a space, which splits an unquoted path."
            fix = "Put double quotes around every path that holds a variable, in the command and in its scripts."
            self._add([Finding(FindingId.PATH_WITH_SPACE, "warning", hook.place, message, fix)])
