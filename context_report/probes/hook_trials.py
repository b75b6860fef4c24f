"""Running each hook as the client would, once for every row that needs to know how that went."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from context_report.artifacts.launches import follows_agent
from context_report.artifacts.model import PROJECT, Hook
from context_report.probes.diagnosis import diagnose, overran
from context_report.probes.hook_conduct import check_input, check_output, check_refusal, check_stop_loop
from context_report.probes.stage import WORKING_DIRECTORIES, Stage
from context_report.probes.startup_faults import programs_of
from context_report.probes.trouble import Suspect, Trouble
from context_report.sandbox import Run
from context_report.statement.rows import Finding
from context_report.targets.answers import Answer
from context_report.targets.occasions import Occasion, occasions_for, provocations
from context_report.targets.profile import Profile

_MOST_OCCASIONS = 4


@dataclass
class HookTrial:
    """`trouble`, `run` and `answer` are those of the ordinary occasion at the project's root."""

    hook: Hook
    occasion: Occasion
    trouble: Trouble | None = None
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


def ordinary_occasions(profile: Profile, hook: Hook) -> list[Occasion]:
    occasions = occasions_for(profile, hook.event, hook.matcher, hook.condition)
    return occasions[: 1 if hook.given or hook.event.matches != "tool" else _MOST_OCCASIONS]


def suspect_of(profile: Profile, hook: Hook, in_plugin: bool) -> Suspect:
    rules = profile.hooks
    own = {**rules.plugin_env, **rules.plugin_text} if in_plugin else rules.env
    variable = next((f"${{{name}}}" for name, value in own.items() if value in ("{plugin}", "{project}")), None)
    unset = [*hook.unset, *hook.unset_in_scripts]
    return Suspect(hook.id, hook.place, hook.launches, unset, in_plugin, variable or "$(git rev-parse --show-toplevel)")


def try_hooks(stage: Stage, spaced_stage: Callable[[], Stage]) -> list[HookTrial]:
    trials: list[HookTrial] = []
    hung: dict[tuple[object, ...], Trouble] = {}
    for hook in stage.artifact.hooks:
        occasions = ordinary_occasions(stage.profile, hook)
        trial = HookTrial(hook, occasions[0])
        trials.append(trial)
        key = (hook.command, tuple(hook.args or ()))
        if hook.type != "command":
            trial.trouble = Trouble("limit", f"it is a {hook.type} hook, which needs a model or a service to run.")
        elif any("${user_config." in word for word in (hook.command, *(hook.args or ()))):
            trial.trouble = Trouble("limit", "it needs the user's configuration of the plugin.")
        elif key in hung:
            trial.trouble, trial.stuck = (
                Trouble("limit", "the same command had to be stopped before, so it was not run again."),
                True,
            )
        else:
            _Trying(stage, trial).run(occasions, spaced_stage)
            if trial.trouble and trial.trouble.kind == "stuck":
                hung[key] = trial.trouble
    return trials


def trouble_of(stage: Stage, hook: Hook, run: Run) -> Trouble | None:
    """What went wrong in one run of a hook, if anything did."""
    suspect = suspect_of(stage.profile, hook, in_plugin=not stage.artifact.mount.startswith(PROJECT))
    if run.stopped != "timeout":
        return overran(suspect, run) if run.stopped else diagnose(stage, suspect, run)
    allowed, cap = stage.time_limit(hook), stage.options.timeout_cap
    if not stage.options.network and any(launch.downloads for launch in hook.launches):
        return Trouble("limit", "it waited for the network until we stopped it; pass --network.")
    if allowed <= cap:
        cause = (
            f"it does not finish within its timeout of {allowed:g} s, so the client cancels it and ignores its answer."
        )
        return suspect.stuck("hook-timeout", "error", cause, "Find what it waits for, or give it more time.")
    if not hook.waited:
        return Trouble("limit", f"it runs in the background for longer than our cap of {cap:g} s; raise --timeout-cap.")
    cause = f"it timed out at our cap of {cap:g} s; the client would keep the agent waiting for up to {allowed:g} s."
    return suspect.stuck(
        "hook-timeout", "warning", cause, "Find what it waits for. If it is only slow, raise --timeout-cap."
    )


@dataclass
class _Trying:
    stage: Stage
    trial: HookTrial

    def run(self, occasions: Sequence[Occasion], spaced_stage: Callable[[], Stage]) -> None:
        stage, trial, hook = self.stage, self.trial, self.trial.hook
        trial.programs = sorted({program for launch in hook.launches for program in programs_of(launch)})
        trial.absent_programs = [program for program in trial.programs if not stage.has_program(program)]
        trial.run, trial.trouble = self._fire(stage, trial.occasion)
        trial.answer = stage.answer(hook, trial.run)
        trial.fired_on.append(trial.occasion.label)
        trial.findings += check_input(stage.profile, hook, None if trial.trouble else trial.run)
        if trial.trouble:
            self._report(trial.trouble)
            if trial.trouble.kind != "broken":
                return
        else:
            trial.context = stage.neutral(trial.answer.context)
            trial.findings += check_output(stage, hook, trial.run, trial.answer, wrote=stage.box.reset())
        trial.reachable["root"] = trial.trouble is None
        self._from_elsewhere()
        if trial.trouble or trial.stuck or trial.run.held_output:
            return
        for occasion in self._while_it_ends(occasions[1:]):
            run, trouble = self._fire(stage, occasion)
            trial.fired_on.append(occasion.label)
            if trouble:
                self._report(trouble, f" (on {occasion.label})")
            elif (answer := stage.answer(hook, run)).discarded:
                trial.findings += check_output(stage, hook, run, answer, wrote=True)
        # A hook could run the command that it is shown, so these stay behind real isolation.
        for occasion in self._while_it_ends(provocations(occasions) if hook.event.guard and stage.box.isolated else ()):
            if occasion.reaches(hook.matcher, hook.condition):
                run, trouble = self._fire(stage, occasion)
                if trouble:
                    self._report(trouble, f" (on a risky {occasion.label})")
                elif trial.run.exit_code == 0:
                    trial.findings += check_refusal(stage, hook, run, stage.answer(hook, run))
        if trial.answer.blocks and not trial.stuck:
            trial.findings += check_stop_loop(stage, hook, trial.occasion)
        if not trial.stuck and not (hook.given and re.search(f'(?<!"){PROJECT}', hook.command)):
            self._from_spaced_path(spaced_stage())

    def _while_it_ends(self, occasions: Sequence[Occasion]) -> Iterator[Occasion]:
        return (occasion for occasion in occasions if not self.trial.stuck)

    def _fire(self, stage: Stage, occasion: Occasion, where: str = "root") -> tuple[Run, Trouble | None]:
        run = stage.fire(self.trial.hook, occasion, where)
        self.trial.stuck = self.trial.stuck or run.stopped is not None
        return run, trouble_of(stage, self.trial.hook, run)

    def _report(self, trouble: Trouble, suffix: str = "") -> None:
        finding = trouble.finding
        if finding and all(earlier.id != finding.id for earlier in self.trial.findings):
            self.trial.findings.append(replace(finding, message=finding.message + suffix))

    def _from_elsewhere(self) -> None:
        stage, trial, hook = self.stage, self.trial, self.trial.hook
        for where in (where for where in WORKING_DIRECTORIES[1:] if not trial.stuck):
            run, trouble = self._fire(stage, trial.occasion, where)
            relative = [
                launch.script
                for launch in hook.launches
                if launch.script and launch.script.relative and launch.script.status == "file"
            ]
            # Such a script is not there, whether or not the command lets its error show.
            lost = relative and follows_agent(stage.profile, hook)
            trial.reachable[where] = not lost and not (trouble and trouble.kind == "broken")
            if trial.trouble:
                continue
            if lost:
                suspect = suspect_of(stage.profile, hook, in_plugin=False)
                cause = (
                    f"{relative[0].path} is started by a relative path, so it is not found once the agent's "
                    "working directory is not the project's root."
                )
                self._report(
                    suspect.broken(
                        "relative-path",
                        cause,
                        f'Write "{suspect.root_variable}/{relative[0].written.removeprefix("./")}".',
                    )
                )
            elif trouble and "not a git repository" in run.stderr:
                trial.reachable[where] = True  # Outside any repository, a project's hook is out of its depth.
            elif trouble:
                self._report(trouble, f" (from the {where} working directory)")

    def _from_spaced_path(self, spaced: Stage) -> None:
        trial, hook = self.trial, self.trial.hook
        run, trouble = self._fire(spaced, trial.occasion)
        answer, usual = spaced.answer(hook, run), trial.answer
        assert trial.run and usual
        same = (run.exit_code, answer.decision, bool(answer.context)) == (
            trial.run.exit_code,
            usual.decision,
            bool(usual.context),
        )
        trial.survives_space = same and not trouble and run.read_stdin >= trial.run.read_stdin and not hook.splits_path
        if not trial.survives_space:
            message = f"{hook.id}: it breaks when it is installed under a path with a space, which splits an unquoted variable."
            fix = "Put double quotes around every path that holds a variable, in the command and in its scripts."
            trial.findings.append(Finding("path-with-space", "warning", hook.place, message, fix))
