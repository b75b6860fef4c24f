"""An artifact in its surroundings: what every probe is given. Runs that rows share are made once.

The sandbox and the trials are imported when there is something to run: they would slow every command's start.
"""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from context_report._util.errors import InputError
from context_report.artifacts.components import Artifact
from context_report.probes.decision_cases import Case, load_cases, shipped_cases
from context_report.probes.execution.run_problems import RunProblem
from context_report.probes.options import Options
from context_report.profiles.profile import Profile
from context_report.statement.findings import Gap

if TYPE_CHECKING:
    from context_report.probes.execution.installation import Installation
    from context_report.probes.hooks.trials import HookTrial
    from context_report.probes.servers.trials import ServerTrial

log = logging.getLogger("context_report")


@dataclass
class ProbeContext:
    artifact: Artifact
    profile: Profile
    options: Options
    given_cases: Sequence[Case] | None = None
    neighbours: Sequence[ProbeContext] = ()
    _stages: dict[bool, Installation] = field(default_factory=dict)

    def stage(self, *, spaced: bool = False) -> Installation:
        if spaced not in self._stages:
            from context_report.probes.execution.installation import Installation
            from context_report.sandbox import isolation_problem

            if not self.options.isolated and not spaced:
                why = "--sandbox is off." if self.options.sandbox == "off" else isolation_problem()
                log.warning("NO SANDBOX: the subject's code runs with access to your files and the network: %s", why)
            self._stages[spaced] = Installation(self.artifact, self.profile, self.options, spaced=spaced)
        return self._stages[spaced]

    def close(self) -> None:
        """End the sandboxes. What was seen in them stays, and a later probe gets new ones."""
        while self._stages:
            self._stages.popitem()[1].box.close()
        for neighbour in self.neighbours:
            neighbour.close()

    @cached_property
    def hook_trials(self) -> list[HookTrial]:
        hooks = self.artifact.hooks
        if not hooks:
            return []
        from context_report.probes.hooks.trials import HookTrial, ordinary_inputs, try_hooks

        if refusal := self.options.refusal:
            return [
                HookTrial(hook, ordinary_inputs(self.profile, hook)[0], RunProblem("limit", refusal), stuck=True)
                for hook in hooks
            ]
        return try_hooks(self.stage(), lambda: self.stage(spaced=True))

    @cached_property
    def server_trials(self) -> list[ServerTrial]:
        if not self.artifact.servers:
            return []
        from context_report.probes.servers.trials import ServerTrial, try_server

        trials = []
        for server in self.artifact.servers:
            remote = "it is a remote server, which needs the network; only stdio servers are started."
            refusal = remote if server.url is not None else self.options.refusal
            trials.append(
                ServerTrial(server, RunProblem("limit", refusal)) if refusal else try_server(self.stage(), server)
            )
        return trials

    @cached_property
    def cases(self) -> tuple[list[Case], list[Gap]]:
        """The cases to replay, and the shipped files of cases that could not be used."""
        if self.given_cases is not None:
            return list(self.given_cases), []
        source, cases, gaps = self.artifact.source, [], []
        for path in shipped_cases(source) if self.artifact.hooks or "hook" in self.artifact.lost else ():
            source.bind(path)
            try:
                cases += load_cases(source.folder / path)
            except InputError as error:
                gaps.append(Gap(path, str(error).removeprefix(f"{source.folder / path}: ") + "."))
        return cases, gaps

    def conditions(self, ran: Iterable[HookTrial | ServerTrial] = ()) -> dict[str, Any]:
        """How a row knows what it says. `ran` are the trials that it rests on."""
        profile = {"basis": self.profile.basis, "clientVersion": self.profile.version}
        conditions: dict[str, Any] = {
            "evidence": "static",
            "profile": {key: value for key, value in profile.items() if value},
        }
        if executed := [trial for trial in ran if trial.started]:
            isolated = self.options.isolated
            conditions |= {
                "evidence": "executed",
                "sandbox": "bubblewrap" if isolated else "none",
                "network": self.options.network or not isolated,
                "timeoutCapSeconds": self.options.timeout_cap,
                "programs": sorted({program.rpartition("/")[2] for trial in executed for program in trial.programs}),
            }
            if self.options.env:
                conditions["env"] = sorted(self.options.env)
        return conditions
