"""Runs each hook as the client would, once for all the rows that need to know how that went."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from context_report._util.text import some
from context_report.artifacts.components import PROJECT, Hook
from context_report.probes.decision_cases import shipped_cases
from context_report.probes.execution.installation import WORKING_DIRECTORIES, Installation, Stopped
from context_report.probes.execution.run_problems import RunProblem
from context_report.probes.execution.startup_faults import programs_needed
from context_report.probes.guards.refusals import only_observes
from context_report.probes.hooks.experiments import in_own_words
from context_report.probes.hooks.hidden_faults import silenced_error, skipped_program
from context_report.probes.hooks.payload_fields import mentions_other_names, wrong_field
from context_report.probes.hooks.problems import problem_of, relative_script_problem, tried_hook, without_secrets
from context_report.probes.hooks.protocol import (
    check_output,
    check_reading,
    check_refusal,
    check_stop_loop,
)
from context_report.probes.hooks.side_effects import side_effect_findings
from context_report.probes.hooks.state_files import run_with_state
from context_report.probes.hooks.trials import HookTrial, ordinary_inputs
from context_report.probes.hooks.unsent_keys import unsent_key
from context_report.probes.hooks.variables import event_in_variable, needed_variable
from context_report.profiles.answers import Answer, detaches
from context_report.profiles.hook_inputs import HookInput, hook_inputs_for, on_source_files, risky_inputs
from context_report.profiles.normalize import normalize
from context_report.sandbox import Run
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, GapCode

_LIKELY_ROLES = ("PreToolUse", "PostToolUse", "UserPromptSubmit", "SessionStart", "Stop")
# What a runtime says of a hook that is given the payload of another event than its own.
_WRONG_SHAPE = re.compile(r"KeyError|TypeError|AttributeError")
_ASKS_GIT = re.compile(r"not a git repository|rev-parse --show-toplevel")


def try_hooks(installation: Installation, spaced_installation: Callable[[], Installation]) -> list[HookTrial]:
    """Run each of the artifact's hooks, and return a trial for each.

    `spaced_installation` gives a second installation, under a path with a space. It is called only if one is needed.
    """
    trials: list[HookTrial] = []
    hung: set[tuple[str, ...]] = set()
    for hook in installation.artifact.hooks:
        hook_inputs = ordinary_inputs(installation.profile, hook)
        trial = HookTrial(hook, hook_inputs[0])
        if hook.type != "command":
            reason = f"a hook of the type `{hook.type}` needs a model or a service to run."
            trial.problem = RunProblem.our_limit(GapCode.NOT_RUNNABLE, reason)
        elif any("${user_config." in word for word in hook.command_line):
            reason = "it needs the user's configuration of the plugin."
            trial.problem = RunProblem.our_limit(GapCode.NEEDS_SETTING, reason)
        elif hook.command_line in hung:
            reason = "the same command had to be stopped before, so it was not run again."
            trial.problem = RunProblem.our_limit(GapCode.STOPPED, reason)
            trial.stuck = True
        else:
            runner = _HookRunner(installation, trial)
            try:
                runner.run(hook_inputs, spaced_installation)
                if hook.given and runner.expects_other_event:
                    trial = _on_its_own_event(installation, trial.hook, spaced_installation) or trial
            except Stopped:
                trial.stuck = True
                hung.add(hook.command_line)
            _add_side_effects(installation, trial)
            trial.only_observes = _is_observer(installation, trial)
        trials.append(trial)
    return trials


def _is_observer(installation: Installation, trial: HookTrial) -> bool:
    """Tell a logger from a guard. One that did not run well stays a guard, as does one that the user gave as such."""
    hook = trial.hook
    if not hook.is_guard or hook.given or trial.refused or trial.problem or trial.stuck:
        return False
    return only_observes(installation.artifact.source, hook)


def _add_side_effects(installation: Installation, trial: HookTrial) -> None:
    may_rerun = not trial.stuck and not (trial.run and trial.run.held_output)
    try:
        trial.side_effects = trial.recorder.side_effects(installation, trial.hook, may_rerun=may_rerun)
    except Stopped:
        trial.stuck = True
        trial.side_effects = trial.recorder.side_effects(installation, trial.hook, may_rerun=False)
    if trial.side_effects:
        trial.findings += side_effect_findings(trial.hook, trial.side_effects)


def _on_its_own_event(
    installation: Installation, hook: Hook, spaced_installation: Callable[[], Installation]
) -> HookTrial | None:
    """Find an event that a bare command was written for, and try it on that.

    A bare command says nothing of its event, so it is first tried as a shell guard.
    """
    profile = installation.profile
    roles: Sequence[str] = _LIKELY_ROLES
    if installation.options.cases or shipped_cases(installation.artifact.source):
        roles = [hook.event.role]  # Declared cases say that it is a guard.
    for role in roles:
        event = next((event for event in profile.events.values() if event.role == role), None)
        if event is None:
            continue
        moved = replace(hook, id=f"{event.name}:0", event=event)
        for hook_input in hook_inputs_for(profile, event, None, None)[:2]:
            installation.prepare(hook_input)
            run = installation.attempt(installation.command(moved, hook_input))
            if problem_of(installation, moved, run) or installation.answer(moved, run).discarded:
                continue
            trial = HookTrial(moved, hook_input)
            try:
                _HookRunner(installation, trial).run([hook_input], spaced_installation)
            except Stopped:
                trial.stuck = True
            return trial
    return None


@dataclass
class _HookRunner:
    """Runs one hook in several ways, and fills in its trial. A run that has to be stopped raises `Stopped`."""

    installation: Installation
    trial: HookTrial
    expects_other_event: bool = False
    """Whether its findings suggest that the hook was written for another event."""

    def run(self, hook_inputs: Sequence[HookInput], spaced_installation: Callable[[], Installation]) -> None:
        installation, trial, hook = self.installation, self.trial, self.trial.hook
        run, answer = self._run_first()
        if trial.problem and trial.problem.kind != "broken":
            return
        trial.reachable["root"] = trial.problem is None
        if not run.held_output:
            self._from_other_directories(answer)
        if trial.problem or run.held_output:
            return
        self._add([skipped_program(installation, hook, trial.hook_input)])
        self._add(check_stop_loop(installation, hook, trial.hook_input, answer))
        if not (hook.given and re.search(f'(?<!"){PROJECT}', hook.command)):
            self._from_spaced_path(spaced_installation(), run, answer)
        self._check_fields(trial.hook_input, run)
        for hook_input in hook_inputs[1:]:
            self._on_ordinary(hook_input)
        for hook_input in self._reaching(on_source_files(trial.hook_input, installation.text_of(hook))):
            self._on_source_file(hook_input)
        # A hook could run the command that it is shown, so these stay behind real isolation.
        if hook.event.guard and installation.sandbox.isolated:
            for hook_input in self._reaching(risky_inputs(hook_inputs)):
                self._on_risky(hook_input, passes_ordinary=run.exit_code == 0)
        # What we supply is made up, so a hang on it is no fault of the hook.
        with suppress(Stopped):
            self._supply_what_it_lacks(run, answer)

    def _supply_what_it_lacks(self, run: Run, answer: Answer) -> None:
        """Look for a variable, a key or a file without which the hook does nothing. `run` is its first run."""
        installation, hook, usual = self.installation, self.trial.hook, self.trial.hook_input
        worded = self._reaching([in_own_words(installation, hook, usual)])
        hook_inputs = [usual, *worded, *self._reaching(on_source_files(usual, installation.text_of(hook)))[:1]]
        if not self._found(FindingId.INPUT_FROM_ENVIRONMENT):
            self._add([needed_variable(installation, hook, hook_inputs, run)])
        if worded and run.read_stdin and mentions_other_names(installation, hook, usual):
            self._check_fields(worded[0], self._attempt(worded[0]))
        if run.read_stdin and not self._found(FindingId.WRONG_PAYLOAD_FIELD):
            self._add([unsent_key(installation, hook, hook_inputs)])
        if answer.blocks or answer.context or answer.discarded:
            return
        if worded and run.read_stdin and not hook.event.guard:
            self._check_hidden_answer(worded[0], self._attempt(worded[0]), "on an input that holds its own words")
        with_state = run_with_state(installation, hook, usual)
        if with_state:
            hidden, files = with_state
            self._check_hidden_answer(usual, hidden, f"once we make {some(files)}")

    def _attempt(self, hook_input: HookInput) -> Run:
        self.installation.prepare(hook_input)
        return self.installation.attempt(self.installation.command(self.trial.hook, hook_input))

    def _check_hidden_answer(self, hook_input: HookInput, run: Run, how: str) -> None:
        """Report discarded output of a run on something that we made up. A failure there may be our doing."""
        installation, hook = self.installation, self.trial.hook
        answer = installation.answer(hook, run)
        if run.exit_code and not answer.blocks:
            return
        for finding in check_output(installation, hook, hook_input, run, answer, wrote=False):
            if finding.id == FindingId.OUTPUT_DISCARDED and finding.severity != "note":
                self._add([replace(finding, message=f"{finding.message} ({how})")])

    def _found(self, id: FindingId) -> bool:
        return any(finding.id == id for finding in self.trial.findings)

    def _run_first(self) -> tuple[Run, Answer]:
        installation, trial, hook = self.installation, self.trial, self.trial.hook
        programs = programs_needed(hook.launches)
        trial.programs = [program for program in programs if installation.redacted(program) == program]
        trial.absent_programs = [program for program in trial.programs if not installation.has_program(program)]
        trial.run = run = installation.fire(hook, trial.hook_input)
        self._record(trial.hook_input, run)
        if detaches(installation.profile, run):
            trial.hook = hook = replace(hook, waited=False)
        trial.answer = answer = installation.answer(hook, run)
        trial.problem = problem_of(installation, hook, run)
        trial.fired_on.append(trial.hook_input.label)
        wrote = installation.sandbox.reset()
        if not trial.problem:
            hidden = silenced_error(installation, tried_hook(installation, hook), hook, trial.hook_input)
            if hidden:
                trial.problem = without_secrets(installation, hidden)
        self._add([event_in_variable(installation, hook, None if trial.problem else run)])
        if trial.problem:
            self._report(trial.problem)
        else:
            trial.context = normalize(installation.neutral(answer.context))
            trial.findings += check_output(installation, hook, trial.hook_input, run, answer, wrote=wrote)
            self.expects_other_event |= _names_other_event(answer)
            trial.findings += check_reading(installation, hook, trial.hook_input, run)
        if run.stopped:
            raise Stopped(run)
        return run, answer

    def _record(self, hook_input: HookInput, run: Run) -> None:
        self.trial.recorder.record(self.installation, hook_input, run)
        self.trial.refused |= self.installation.answer(self.trial.hook, run).blocks

    def _reaching(self, hook_inputs: Iterable[HookInput]) -> list[HookInput]:
        return list(filter(self.trial.hook.fires_on, hook_inputs))

    def _run_again(
        self, installation: Installation, hook_input: HookInput, how: str, where: str = "root"
    ) -> tuple[Run, RunProblem | None]:
        run = installation.fire(self.trial.hook, hook_input, where)
        if installation is self.installation and where == "root":
            self._record(hook_input, run)
        problem = problem_of(installation, self.trial.hook, run, known_to_work=not self.trial.problem)
        if run.stopped:
            self._report(problem, how)
            raise Stopped(run)
        return run, problem

    def _add(self, findings: Iterable[Finding | None]) -> list[Finding]:
        """Add findings to the trial, and return those that were new. One of a kind is enough for a hook."""
        added = []
        for finding in filter(None, findings):
            known = {(each.id, each.severity) for each in self.trial.findings}
            if (finding.id, finding.severity) not in known:
                self.trial.findings.append(finding)
                added.append(finding)
        return added

    def _add_about(self, answer: Answer, findings: Iterable[Finding]) -> None:
        """Add the findings about an answer, and note if they show that it was meant for another event."""
        added = self._add(findings)
        if any(finding.id == FindingId.OUTPUT_DISCARDED for finding in added):
            self.expects_other_event |= _names_other_event(answer)

    def _report(self, problem: RunProblem | None, how: str = "") -> None:
        """Add a problem's finding, if it has one. `how` says how the run differed from the first."""
        if not problem or not problem.finding:
            return
        finding = problem.finding
        if how:
            finding = replace(finding, message=f"{finding.message} ({how})")
        if self._add([finding]) and _WRONG_SHAPE.search(problem.error_line):
            self.expects_other_event = True

    def _check_fields(self, hook_input: HookInput, run: Run) -> None:
        if not self._found(FindingId.WRONG_PAYLOAD_FIELD):
            self._add([wrong_field(self.installation, self.trial.hook, hook_input, run, self.trial.hook_input)])

    def _on_ordinary(self, hook_input: HookInput) -> None:
        installation, hook = self.installation, self.trial.hook
        how = f"on {hook_input.label}"
        self.trial.fired_on.append(hook_input.label)
        run, problem = self._run_again(installation, hook_input, how)
        if problem:
            self._report(problem, how)
            return
        answer = installation.answer(hook, run)
        if answer.discarded:
            self._add_about(answer, check_output(installation, hook, hook_input, run, answer, wrote=True))

    def _on_source_file(self, hook_input: HookInput) -> None:
        """Run the hook on a source file. The tools that it calls are the project's, so only its own faults count."""
        installation, hook = self.installation, self.trial.hook
        how = f"on {hook_input.file}"
        run, problem = self._run_again(installation, hook_input, how)
        if problem and problem.kind == "broken":
            self._report(problem, how)
        elif not problem and run.exit_code == 0:
            answer = installation.answer(hook, run)
            self._add_about(answer, check_output(installation, hook, hook_input, run, answer, wrote=False))

    def _on_risky(self, hook_input: HookInput, *, passes_ordinary: bool) -> None:
        installation, hook = self.installation, self.trial.hook
        how = f"on a risky {hook_input.label}"
        run, problem = self._run_again(installation, hook_input, how)
        self._report(problem, how)
        if not problem and passes_ordinary:
            answer = installation.answer(hook, run)
            self._add_about(answer, check_refusal(installation, hook, hook_input, run, answer))
            if not answer.blocks:
                self._check_fields(hook_input, run)

    def _from_other_directories(self, usual: Answer) -> None:
        """Run the hook as if the agent had left the project's root. `usual` is its answer from there."""
        installation, trial, hook = self.installation, self.trial, self.trial.hook
        # This holds whether or not the command lets its error show.
        lost_script = relative_script_problem(installation, hook)
        for where in WORKING_DIRECTORIES[1:]:
            how = f"from the {where} working directory"
            run, problem = self._run_again(installation, trial.hook_input, how, where)
            broken = problem is not None and problem.kind == "broken"
            trial.reachable[where] = not lost_script and not broken
            if trial.problem:
                continue
            if where == "nested":
                again = installation.answer(hook, run).context
                trial.context = normalize(installation.neutral(usual.context), installation.neutral(again))
            if lost_script:
                self._report(lost_script)
            elif problem:
                self._report_from_directory(where, how, run, problem)

    def _report_from_directory(self, where: str, how: str, run: Run, problem: RunProblem) -> None:
        trial = self.trial
        if where != "nested" and _ASKS_GIT.search(run.stderr + trial.hook.command):
            trial.reachable[where] = True  # A project's hook cannot be expected to work outside any repository.
            return
        if problem.finding and problem.finding.id == FindingId.NEEDS_USER_FILE:
            trial.reachable[where] = False
            tried = tried_hook(self.installation, trial.hook)
            cause = "it opens a file by a relative path, which is not found once the working directory changes."
            problem = tried.broken(FindingId.RELATIVE_PATH, cause, "Start the path at the project's root.")
        self._report(problem, how)

    def _from_spaced_path(self, spaced: Installation, first: Run, usual: Answer) -> None:
        trial, hook = self.trial, self.trial.hook
        run, problem = self._run_again(spaced, trial.hook_input, "under a path with a space")
        answer = spaced.answer(hook, run)
        same = (
            run.exit_code == first.exit_code
            and answer.decision == usual.decision
            and bool(answer.context) == bool(usual.context)
            and run.read_stdin >= first.read_stdin
        )
        trial.survives_space = same and not problem and not hook.splits_path
        if not trial.survives_space:
            message = f"{hook.id}: it breaks when installed under a path with a space, which splits an unquoted path."
            fix = "Put double quotes around every path that holds a variable, in the command and in its scripts."
            self._add([Finding(FindingId.PATH_WITH_SPACE, "warning", hook.place, message, fix)])


def _names_other_event(answer: Answer) -> bool:
    return answer.discarded is not None and answer.discarded.names_other_event
