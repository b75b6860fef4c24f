"""What every probe is given: an artifact, its target's profile, and the runs that rows share, each made once.

The sandbox and the trials are imported when there is something to run: they would slow every command's start.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from context_report._util.errors import InputError
from context_report._util.text import short
from context_report.artifacts.components import Artifact, Hook, Launch, Server
from context_report.probes.decision_cases import Case, load_cases, shipped_cases
from context_report.probes.execution.file_faults import certain_fault
from context_report.probes.execution.run_problems import RunProblem, TriedCommand
from context_report.probes.options import Options
from context_report.profiles.profile import Profile
from context_report.statement.findings import Gap, GapCode
from context_report.statement.model import Conditions, ProfileBasis

if TYPE_CHECKING:
    from context_report.probes.execution.installation import Installation
    from context_report.probes.guards.reactions import ShownCall
    from context_report.probes.hooks.trials import HookTrial
    from context_report.probes.prefetch.packages import Packages
    from context_report.probes.servers.trials import ServerTrial
    from context_report.statement.guard_values import GuardValues

log = logging.getLogger("context_report")


@dataclass(frozen=True)
class DeclaredCases:
    """The decision cases to replay, and the shipped files of cases that could not be used."""

    cases: Sequence[Case]
    gaps: Sequence[Gap] = ()


@dataclass(frozen=True)
class GuardReplay:
    """The calls that the guards were shown, and the way to judge them again once a real client has corrected them."""

    shown: Sequence[ShownCall]
    judge: Callable[[Sequence[ShownCall]], GuardValues]


@dataclass
class ProbeContext:
    """One artifact as one client reads it, with the options of the measurement."""

    artifact: Artifact
    profile: Profile
    options: Options
    given_cases: Sequence[Case] | None = None
    """The cases of `--cases`, which take the place of the shipped ones."""
    neighbours: Sequence[ProbeContext] = ()
    """The artifacts of `--with`, which are installed beside it."""
    guard_replay: GuardReplay | None = None
    """It is set once the row `x-guard` is made."""
    _installations: dict[bool, Installation] = field(default_factory=dict)

    def installation(self, *, spaced: bool = False) -> Installation:
        """Return the artifact installed in a sandbox, under a path with a space if `spaced`."""
        if spaced not in self._installations:
            from context_report.probes.execution.installation import Installation
            from context_report.sandbox import isolation_problem

            if not self.options.isolated and not spaced:
                why = "--sandbox is off." if self.options.sandbox == "off" else isolation_problem()
                log.warning("NO SANDBOX: the subject's code runs with access to your files and the network: %s", why)
            self._installations[spaced] = Installation(
                self.artifact, self.profile, self.options, self.packages, spaced=spaced
            )
        return self._installations[spaced]

    @cached_property
    def packages(self) -> Packages:
        """What the hooks and servers would download. With `--prefetch`, it is downloaded now."""
        from context_report.probes.prefetch.packages import Packages

        return Packages(self.artifact, self.options)

    def close(self) -> None:
        """End the sandboxes. What was seen in them stays, and a later probe gets new ones."""
        while self._installations:
            self._installations.popitem()[1].sandbox.close()
        for neighbour in self.neighbours:
            neighbour.close()

    @cached_property
    def hook_trials(self) -> list[HookTrial]:
        """What happened when each hook was run on ordinary input."""
        hooks = self.artifact.hooks
        if not hooks:
            return []
        from context_report.probes.hooks.runner import try_hooks
        from context_report.probes.hooks.trials import HookTrial, ordinary_inputs

        if self.options.refusal:
            trials = []
            for hook in hooks:
                problem = self._without_running(hook.id, hook)
                findings = [problem.finding] if problem.finding else []
                hook_input = ordinary_inputs(self.profile, hook)[0]
                trials.append(HookTrial(hook, hook_input, problem, findings=findings, stuck=True))
            return trials
        return try_hooks(self.installation(), lambda: self.installation(spaced=True))

    @cached_property
    def server_trials(self) -> list[ServerTrial]:
        """What happened when each MCP server was started and asked for its tools."""
        if not self.artifact.servers:
            return []
        from context_report.probes.servers.trials import ServerTrial, try_server

        trials = []
        for server in self.artifact.servers:
            if server.url is not None and not self.options.network:
                reason = "it is a remote server, which needs the network; pass --network."
                trial = ServerTrial(server, RunProblem.our_limit(GapCode.NEEDS_NETWORK, reason))
            elif self.options.refusal:
                problem = self._without_running(short(server.name, 40), server)
                trial = ServerTrial(server, problem, reachability=[problem.finding] if problem.finding else [])
            else:
                trial = try_server(self.installation(), server)
            trials.append(trial)
        return trials

    def _without_running(self, label: str, part: Hook | Server) -> RunProblem:
        """Return the fault that the files of a hook or server show, or else the reason that it was not run."""
        tried = TriedCommand(label, part.place, part.launches, part.unset, self.artifact.in_plugin, root_variable="")
        fault = certain_fault(self.artifact, self.profile, tried)
        if fault and fault.kind == "broken":
            return fault
        return RunProblem.our_limit(GapCode.NO_SANDBOX, self.options.refusal or "")

    @cached_property
    def declared(self) -> DeclaredCases:
        """The decision cases that were given, or else those that the artifact ships."""
        if self.given_cases is not None:
            return DeclaredCases(self.given_cases)
        if not self.artifact.hooks and "hook" not in self.artifact.lost:
            return DeclaredCases(())
        source = self.artifact.source
        cases, gaps = [], []
        for path in shipped_cases(source):
            if source.status(path) != "file":
                gaps.append(Gap(path, "it is no file within the root, nor a link to one.", GapCode.BAD_CASES))
                continue
            source.bind(path)
            try:
                cases += load_cases(source.folder / path, self.profile)
            except InputError as error:
                reason = str(error).removeprefix(f"{source.folder / path}: ")
                gaps.append(Gap(path, reason if reason.endswith("?") else f"{reason}.", GapCode.BAD_CASES))
        return DeclaredCases(cases, gaps)

    def conditions(self, ran: Iterable[HookTrial | ServerTrial] = ()) -> Conditions:
        """Return the conditions that say how a row was measured. `ran` are the trials that it rests on."""
        profile = ProfileBasis(basis=self.profile.basis, client_version=self.profile.version or None)
        static = Conditions(evidence="static", profile=profile)
        executed = [trial for trial in ran if trial.started]
        if not executed:
            return static
        programs: set[str] = set()
        launches: list[Launch] = []
        for trial in executed:
            launches += trial.launches
            programs.update(program.rpartition("/")[2] for program in trial.programs)
        from context_report.sandbox import choose_backend

        isolated = self.options.isolated
        backend = choose_backend(isolated=isolated)
        ran_code = not all(trial.is_remote for trial in executed)
        return replace(
            static,
            evidence="executed",
            sandbox=backend.name if ran_code else None,
            sandbox_lacks=list(map(str, backend.lacks)) if ran_code and backend.lacks else None,
            network=self.options.network or not isolated,
            timeout_cap_seconds=self.options.timeout_cap,
            programs=sorted(programs),
            packages=self.packages.versions(launches) or None,
            env=sorted(self.options.env) or None,
        )
