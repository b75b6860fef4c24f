"""reachability, in the client: was each component in a request, or seen to fire?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from context_report._util.text import short
from context_report.artifacts.components import TextComponent
from context_report.clients.packages import registered_commands
from context_report.clients.scenario import HookRun
from context_report.clients.scripted_runs import RefusedError
from context_report.probes.live.component_status import ARRIVES, bodies, status_in
from context_report.probes.live.hook_runs import HookSighting, sight_hooks
from context_report.probes.live.session import Live, disagreement, key, with_unseen
from context_report.probes.servers.trials import ServerTrial
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Gap, Place
from context_report.statement.model import result_of
from context_report.statement.rows import Row, findings_in, listed, overruled

_REPORT = "Run `context-report calibrate` to see whether the client has changed, and the client with its debug log on."


def reachability(live: Live, offline: Row) -> Row:
    review = _Review(live, findings_in(offline.values), [dict(each) for each in offline.values["components"]])
    try:
        hooks, hook_runs = review.settle_path()
    except RefusedError as refusal:
        review.refused(str(refusal))
    else:
        review.prose()
        review.hooks(hooks)
        review.servers()
        review.surprises(hook_runs)
    if not review.seen:
        return with_unseen(offline, review.unseen)
    values = {**offline.values, **listed(review.findings), "components": review.components}
    result = result_of(review.findings)
    arrived = any(component.get("evidence") == "client" for component in review.components)
    result = "NotAvailable" if result == "PASSED" and offline.result == "NotAvailable" and not arrived else result
    return review.live.row(offline, result, values, review.disagreements, review.unseen)


def _tools(live: Live, trial: ServerTrial) -> list[str]:
    return live.opening().addition.tools_of(live.context.profile, trial.server, live.context.artifact.servers)


def _broken(live: Live, hooks: Sequence[HookSighting]) -> dict[str, Place]:
    """The hooks and servers that work offline, and not in the client."""
    servers = (trial.server for trial in live.context.server_trials if trial.tools and not _tools(live, trial))
    return {
        **{each.trial.hook.id: each.trial.hook.place for each in hooks if each.failure},
        **{short(server.name, 40): server.place for server in servers},
    }


@dataclass
class _Review:
    """The offline row's findings and components, as the client's runs correct them."""

    live: Live
    findings: list[Finding]
    components: list[dict[str, Any]]
    disagreements: list[dict[str, Any]] = field(default_factory=list)
    unseen: list[Gap] = field(default_factory=list)
    seen: bool = False

    def settle_path(self) -> tuple[list[HookSighting], list[HookRun]]:
        """Install under a path with a space. What that alone breaks gets a warning, and is then tried without."""
        spaced = sight_hooks(self.live)
        broken = _broken(self.live, spaced[0])
        if not broken and all(trial.survives_space is not False for trial in self.live.context.hook_trials):
            return spaced
        plain = sight_hooks(self.live.plain)
        mended = {name: place for name, place in broken.items() if name not in _broken(self.live.plain, plain[0])}
        warned = {finding.place for finding in self.findings if finding.id == FindingId.PATH_WITH_SPACE}
        if not mended and not warned:
            return spaced
        self.live = live = self.live.plain
        for name, place in mended.items():
            if place not in warned and not any(hook.given for hook in live.context.artifact.hooks):
                message = f"{name}: it fails in the client when it is installed under a path with a space."
                fix = "Put double quotes around every path that holds a variable."
                self.findings.append(Finding(FindingId.PATH_WITH_SPACE, "warning", place, message, fix))
                self.disagreements.append(disagreement(name, "survives a space", "breaks on a space"))
        return plain

    def refused(self, cause: str) -> None:
        artifact, self.seen = self.live.context.artifact, True
        if any(prose.loads for prose in artifact.prose) or artifact.hooks or artifact.servers:
            message = f"{self._client} does not install it: {cause}"
            self.findings.append(
                Finding(FindingId.INSTALL_REFUSED, "error", Place("."), message, "Mend what the client names.")
            )
            self.disagreements.append(disagreement(short(artifact.name), "installed", "refused"))
        for component in self.components:
            component |= {"status": "dropped", "evidence": "client"}

    def prose(self) -> None:
        live, artifact = self.live, self.live.context.artifact
        arrived = bodies(live)
        statuses = [status_in(live, live.opening(), live.context, prose) for prose in artifact.prose]
        if any(status in ARRIVES for status in statuses) and self._nothing_expected():
            self._overrule(lambda _: True)
        for prose, status, component in zip(artifact.prose, statuses, self.components, strict=False):
            if status is None or (status == "absent" and prose.status in ("conditional", "unread")):
                self.unseen.append(Gap(component["name"], "it is not meant to be in the first request."))
                continue
            if status == "absent" and prose.loads and live.opening().addition.lost_tools:
                self.unseen.append(
                    Gap(component["name"], "the artifact takes tools away, and their listings with them.")
                )
                continue
            self._saw(component, self._judged(prose, status, component["name"]))
            if status in ARRIVES and prose.place.path in arrived:
                component["bodyArrives"] = arrived[prose.place.path]
                if component["bodyArrives"] is False:
                    message = f"{component['name']} is listed, but its text does not arrive whole when it is invoked."
                    self.findings.append(Finding(FindingId.BODY_NOT_SEEN, "error", prose.place, message, _REPORT))
                    self.disagreements.append(disagreement(component["name"], "body arrives", "no body"))

    def _judged(self, prose: TextComponent, status: str, name: str) -> str:
        """The status to report. Findings are added, or overruled, where it is not the profile's."""
        if status == "absent" and prose.status == "other-client":
            return prose.status
        if status == "absent":
            explained = any(each.severity == "error" for each in self.findings) and not prose.loads
            if not explained and prose.status != "shadowed":
                self._missed(f"The {prose.kind} {name} is not in what it sends to the model", prose.place)
            status = "dropped" if prose.loads else prose.status
        elif status != prose.status:
            self._overrule(lambda finding: finding.place.path == prose.place.path)
            if status in ("cut", "name-only"):
                what = "by name only" if status == "name-only" else "cut short"
                message = f"{self._client} gives the model the {prose.kind} {name} {what}."
                self.findings.append(Finding(FindingId.CUT_IN_CLIENT, "warning", prose.place, message, "Shorten it."))
        if status != prose.status:
            self.disagreements.append(disagreement(name, prose.status, status))
        return status

    def hooks(self, sightings: Sequence[HookSighting]) -> None:
        for each, component in zip(sightings, self._of("hook"), strict=True):
            trial, hook, status = each.trial, each.trial.hook, component["status"]
            if not each.hook_runs and (not each.due or status == "unmeasured"):
                self.unseen.append(Gap(hook.id, "no headless conversation of ours brought it about."))
                continue
            component["fired"] = bool(each.hook_runs)
            if not each.hook_runs:
                status = "dropped"
                self._missed(f"It did not start {hook.id}, though it started a hook of ours there", hook.place)
            elif each.failure and (each.failure != 2 or hook.is_guard):
                status = "broken"
                message = f"{hook.id}: it exits {each.failure} when {self._client} starts it, and not when we do."
                fix = "Look for what differs there: the shell, its variables, or a stdin that is a socket, not a pipe."
                self.findings.append(Finding(FindingId.FAILS_IN_CLIENT, "error", hook.place, message, fix))
            elif status == "broken" and trial.run and trial.run.exit_code and all(f.exit == 0 for f in each.hook_runs):
                status, cause = "runs", trial.problem and trial.problem.finding
                self.findings = [overruled(each) if each == cause else each for each in self.findings]
            if status != component["status"]:
                self.disagreements.append(disagreement(hook.id, component["status"], status))
            self._saw(component, status)

    def servers(self) -> None:
        for trial, component in zip(self.live.context.server_trials, self._of("server"), strict=True):
            tools, status, name = _tools(self.live, trial), component["status"], component["name"]
            if not tools and (status in ("unmeasured", "needs-program") or not (trial.tools or trial.problem)):
                self.unseen.append(Gap(name, "it offers no tool here by which to see it."))
                continue
            if not tools and not trial.problem and self.live.context.options.env:
                self.unseen.append(Gap(name, "the client may keep --env from it."))
                continue
            if tools and trial.problem:
                status = "connects"
                self.findings = [overruled(each) if each == trial.problem.finding else each for each in self.findings]
            elif not tools and not trial.problem:
                status = "dropped"
                self._missed(f"None of the tools of {name} is in what it sends to the model", trial.server.place)
            elif len(tools) < len(trial.tools):
                self._missed(f"It offers {len(tools)} of the {len(trial.tools)} tools of {name}", trial.server.place)
            if (status, len(tools)) != (component["status"], len(trial.tools)):
                expected = f"{component['status']}, {len(trial.tools)} tools"
                self.disagreements.append(disagreement(name, expected, f"{status}, {len(tools)} tools"))
                component["tools"] = [short(tool, 200) for tool in tools]
            self._saw(component, status)

    def surprises(self, hook_runs: Sequence[HookRun]) -> None:
        """Hooks that the profile gives up for lost. The client's silence on them is evidence too."""
        context = self.live.context
        self.seen = self.seen or bool(context.artifact.lost)
        expected = {key(trial.hook) for trial in context.hook_trials}
        lost = {
            c: path for c, path in registered_commands(context.artifact, context.profile).items() if c not in expected
        }
        fired = {hook_run.command for hook_run in hook_runs}
        for path in sorted({path for command, path in lost.items() if command in fired}):
            self.seen = True
            self.disagreements.append(disagreement(path, "a hook in it never fires", "it fires"))
            self.components.append({"kind": "hook", "name": path, "path": path, "status": "runs", "evidence": "client"})
            if all(command in fired for command, where in lost.items() if where == path):
                self._overrule(lambda finding, path=path: finding.place.path == path)  # type: ignore[misc]

    @property
    def _client(self) -> str:
        return f"{self.live.context.profile.title} {self.live.client.version}"

    def _of(self, kind: str) -> list[dict[str, Any]]:
        return [component for component in self.components if component["kind"] == kind]

    def _nothing_expected(self) -> bool:
        artifact = self.live.context.artifact
        dropped = all(prose.status in ("dropped", "other-client") for prose in artifact.prose)
        return dropped and not artifact.hooks and not artifact.servers and not artifact.lost

    def _saw(self, component: dict[str, Any], status: str) -> None:
        component |= {"status": status, "evidence": "client"}
        self.seen = True

    def _missed(self, what: str, place: Place) -> None:
        self.findings.append(Finding(FindingId.NOT_SEEN, "error", place, f"{self._client} was run. {what}.", _REPORT))

    def _overrule(self, concerns: Callable[[Finding], bool]) -> None:
        """Errors that were read from the files become notes. Warnings stay: they are of what is fragile."""
        read = self.live.context.artifact.reachability
        self.findings = [overruled(each) if each in read and concerns(each) else each for each in self.findings]
