"""The live `reachability` row: was each component in a request to the model, or seen to fire?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from context_report._util.text import short
from context_report.artifacts.components import TextComponent
from context_report.clients.installation import is_put_in_place, registered_commands
from context_report.clients.scenario import HookRun
from context_report.clients.scripted_runs import RefusedError
from context_report.probes.execution.run_problems import RunProblem
from context_report.probes.live.component_status import ARRIVES, bodies_arrived, status_in
from context_report.probes.live.hook_runs import HookObservations, ObservedHook, observe_hooks
from context_report.probes.live.rows import UNWATCHED, live_row, not_seen, with_overruled, with_unseen
from context_report.probes.live.scoped_rules import rules_that_arrive
from context_report.probes.live.session import LiveSession, command_key
from context_report.probes.live.unloaded_servers import unloaded_servers
from context_report.probes.live.user_calls import called_by_user, is_never_listed
from context_report.probes.servers.trials import ServerTrial
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Gap, Place, worst_first
from context_report.statement.model import Row, result_of
from context_report.statement.values import Component, Disagreement, ReachabilityValues

_REPORT = "Run `context-report calibrate` to see whether the client has changed, and the client with its debug log on."
_NOT_IN_FIRST_REQUEST = "it is not meant to be in the first request."
_NOT_BROUGHT_ABOUT = "no headless conversation of ours brought it about."
_NOT_INVOKED = "it was not invoked, because its shell lines would run with no sandbox."
_LOSES_SERVER = (
    FindingId.SERVER_INVALID,
    FindingId.SERVER_WRAPPER,
    FindingId.BYTE_ORDER_MARK,
    FindingId.NOT_DISCOVERED,
)
_CUTS = (FindingId.DESCRIPTION_CUT, FindingId.INSTRUCTIONS_CUT)


def reachability(live: LiveSession, offline: Row) -> Row:
    """Correct each component's status, and the findings about it, by what the client did with it."""
    values = offline.values_as(ReachabilityValues)
    correction = _Correction(live, list(offline.findings), list(values.components or ()))
    try:
        observations = correction.choose_install_path()
    except RefusedError as refusal:
        correction.record_refusal(str(refusal))
    else:
        correction.correct_texts()
        correction.correct_hooks(observations.hooks)
        correction.correct_servers()
        correction.add_unexpected_servers()
        correction.add_unexpected_hooks(observations.hook_runs)
    any_seen = any(component.evidence == "client" for component in correction.components)
    if not any_seen and not correction.absence_confirmed:
        return with_unseen(offline, correction.unseen)
    result = result_of(correction.findings)
    if result == "PASSED" and offline.result == "NotAvailable" and not any_seen:
        result = "NotAvailable"
    values = replace(values, findings=worst_first(correction.findings), components=correction.components)
    corrected = replace(offline, result=result, values=values)
    row = live_row(correction.live, offline, corrected, correction.disagreements, correction.unseen)
    return with_overruled(row, correction.overruled)


def _offered_tools(live: LiveSession, trial: ServerTrial) -> list[str]:
    return live.conversation().addition.tools_of(live.context.profile, trial.server, live.context.artifact.servers)


def _broken_in_client(live: LiveSession, observations: HookObservations) -> dict[str, Place]:
    """Return, by name, the places of the hooks and servers that work offline and not in the client."""
    broken = {each.trial.hook.id: each.trial.hook.place for each in observations.hooks if each.failure}
    for trial in live.context.server_trials:
        if trial.tools and not _offered_tools(live, trial):
            broken[short(trial.server.name, 40)] = trial.server.place
    return broken


def _seen(component: Component, status: str) -> Component:
    return replace(component, status=status, evidence="client")


@dataclass
class _Correction:
    """The offline row's findings and components, as the client's runs correct them."""

    live: LiveSession
    findings: list[Finding]
    components: list[Component]
    disagreements: list[Disagreement] = field(default_factory=list)
    unseen: list[Gap] = field(default_factory=list)
    overruled: list[Finding] = field(default_factory=list)
    """The offline findings against parts that the client was seen to use."""
    absence_confirmed: bool = False
    """Whether the client was asked about something that has no component, because it does not load."""

    def choose_install_path(self) -> HookObservations:
        """Install under a path with a space. What that alone breaks gets a warning, and is then tried without."""
        spaced = observe_hooks(self.live)
        broken = _broken_in_client(self.live, spaced)
        if not broken and all(trial.survives_space is not False for trial in self.live.context.hook_trials):
            return spaced
        plain_session = self.live.without_space
        plain = observe_hooks(plain_session)
        still_broken = _broken_in_client(plain_session, plain)
        mended = {name: place for name, place in broken.items() if name not in still_broken}
        warned = {finding.place for finding in self.findings if finding.id == FindingId.PATH_WITH_SPACE}
        if not mended and not warned:
            return spaced
        self.live = plain_session
        for name, place in mended.items():
            if place not in warned:
                self._warn_of_space(name, place)
        return plain

    def _warn_of_space(self, name: str, place: Place) -> None:
        if any(hook.given for hook in self.live.context.artifact.hooks):
            return
        message = f"{name}: it fails in the client when it is installed under a path with a space."
        fix = "Put double quotes around every path that holds a variable."
        self.findings.append(Finding(FindingId.PATH_WITH_SPACE, "warning", place, message, fix))
        self.disagreements.append(Disagreement(name, "survives a space", "breaks on a space"))

    def record_refusal(self, cause: str) -> None:
        """Record that the client does not install the artifact, so that every component is dropped."""
        artifact = self.live.context.artifact
        self.absence_confirmed = True
        if any(text.loads for text in artifact.prose) or artifact.hooks or artifact.servers:
            message = f"{self.live.client_title} does not install it: {cause}"
            fix = "Mend what the client names."
            self.findings.append(Finding(FindingId.INSTALL_REFUSED, "error", Place("."), message, fix))
            self.disagreements.append(Disagreement(short(artifact.name), "installed", "refused"))
        self.components = [_seen(component, "dropped") for component in self.components]

    def correct_texts(self) -> None:
        """Correct the skills, commands, subagents and instruction files, which come first among the components."""
        live, texts = self.live, self.live.context.artifact.prose
        statuses = [status_in(live, live.conversation(), live.context, text) for text in texts]
        listed = [text for text, status in zip(texts, statuses, strict=True) if status in ARRIVES]
        unlisted = [text for text, status in zip(texts, statuses, strict=True) if status in (None, "absent")]
        arrived = bodies_arrived(live, listed)
        called = called_by_user(live, unlisted)
        rules = rules_that_arrive(live, unlisted)
        if listed and self._nothing_expected():
            self._overrule_read_errors()
        for number, (text, status) in enumerate(zip(texts, statuses, strict=True)):
            component, path = self.components[number], text.place.path
            if path in rules:
                self.components[number] = replace(_seen(component, text.status), body_arrives=True)
                continue
            if called.get(path) is not None:
                status = "unlisted" if called[path] else "absent"
            excuse = self._excuse_for_text(text, status, called)
            if excuse or status is None:
                self.unseen.append(not_seen(component.name, excuse or _NOT_IN_FIRST_REQUEST))
                continue
            component = _seen(component, self._text_status(text, status, component.name))
            if called.get(path):
                component = replace(component, body_arrives=True)
            elif path in arrived:
                component = self._with_body(component, text, arrived[path])
            elif text.kind in ("skill", "command") and not live.may_invoke(text):
                self.unseen.append(not_seen(component.name, _NOT_INVOKED))
            self.components[number] = component
        if not any(component.status in ("name-only", "cut") or not component.evidence for component in self._listed()):
            self._overrule([each for each in self.findings if each.id == FindingId.LISTING_OVERFLOW])

    def _listed(self) -> list[Component]:
        """Return the components that share the client's budget for its listing."""
        texts = self.live.context.artifact.prose
        return [self.components[number] for number, text in enumerate(texts) if text.listing_size]

    def _excuse_for_text(
        self, text: TextComponent, status: str | None, called: Mapping[str, bool | None]
    ) -> str | None:
        """Say why a part's absence from the requests tells nothing, or return None if it is there or does tell."""
        live = self.live
        if status not in (None, "absent"):
            return None
        if text.place.path in called:
            told = called[text.place.path] is not None
            return None if told else "it is not listed for the model, and calling it as a user showed nothing."
        if text.status in ("conditional", "unread") or is_never_listed(live.context, text):
            return _NOT_IN_FIRST_REQUEST
        if not is_put_in_place(live.context.artifact, live.context.profile, text):
            return "it was not installed in any place where the client reads such a file."
        if text.loads and live.conversation().addition.lost_tools:
            return "the artifact takes tools away, and their listings with them."
        return None

    def _text_status(self, text: TextComponent, status: str, name: str) -> str:
        """Return the status to report. Findings are added, or overruled, where it is not the profile's."""
        if status == "absent" and text.status == "other-client":
            return text.status
        if status == "absent":
            if text.loads:
                self._report_missing(f"The {text.kind} {name} is not in what it sends to the model", text.place)
            status = "dropped" if text.loads else text.status
        elif status != text.status:
            if not text.loads:
                self._overrule_read_errors(text.place.path)
            if status in ("cut", "name-only"):
                how = "by name only" if status == "name-only" else "cut short"
                message = f"{self.live.client_title} gives the model the {text.kind} {name} {how}."
                self.findings.append(Finding(FindingId.CUT_IN_CLIENT, "warning", text.place, message, "Shorten it."))
            elif status in ARRIVES:
                self._overrule([each for each in self.findings if each.id in _CUTS and each.path == text.place.path])
        if status != text.status:
            self.disagreements.append(Disagreement(name, text.status, status))
        return status

    def _with_body(self, component: Component, text: TextComponent, arrived: bool | None) -> Component:
        if arrived is None:
            return replace(component, extra={"bodyArrives": None})  # It is null, not absent, because it was tried.
        foreseen = any(each.id == FindingId.NAME_SHADOWED and each.path == text.place.path for each in self.findings)
        if not arrived and not foreseen:
            message = f"{component.name} is listed, but its text does not arrive whole when it is invoked."
            self.findings.append(Finding(FindingId.BODY_NOT_SEEN, "error", text.place, message, _REPORT))
            self.disagreements.append(Disagreement(component.name, "body arrives", "no body"))
        return replace(component, body_arrives=arrived)

    def correct_hooks(self, hooks: Sequence[ObservedHook]) -> None:
        """Correct each hook by whether the client started it, and how it ended there."""
        for observed, number in zip(hooks, self._numbers_of("hook"), strict=True):
            component = self.components[number]
            if not observed.hook_runs and (not observed.due or component.status == "unmeasured"):
                self.unseen.append(not_seen(component.name, _NOT_BROUGHT_ABOUT if self.live.isolated else UNWATCHED))
                continue
            status = self._hook_status(observed, component.status)
            if status != component.status:
                self.disagreements.append(Disagreement(component.name, component.status, status))
            self.components[number] = replace(_seen(component, status), fired=bool(observed.hook_runs))

    def _hook_status(self, observed: ObservedHook, offline_status: str) -> str:
        trial, hook, failure = observed.trial, observed.trial.hook, observed.failure
        if not observed.hook_runs:
            self._report_missing(f"It did not start {hook.id}, though it started a hook of ours there", hook.place)
            return "dropped"
        if failure and (failure != 2 or hook.is_guard):
            message = f"{hook.id}: it exits {failure} when {self.live.client_title} starts it, and not when we do."
            fix = "Look for what differs there: the shell, its variables, or a stdin that is a socket, not a pipe."
            self.findings.append(Finding(FindingId.FAILS_IN_CLIENT, "error", hook.place, message, fix))
            return "broken"
        failed_offline = trial.problem is not None and trial.run is not None and bool(trial.run.exit_code)
        if failed_offline and all(hook_run.exit == 0 and not hook_run.muted for hook_run in observed.hook_runs):
            self._overrule_problem(trial.problem)
            return "runs"
        return offline_status

    def correct_servers(self) -> None:
        """Correct each MCP server by which of its tools the client offers to the model."""
        for trial, number in zip(self.live.context.server_trials, self._numbers_of("server"), strict=True):
            component = self.components[number]
            tools = _offered_tools(self.live, trial)
            excuse = None if tools else self._excuse_for_no_tools(trial, component)
            if excuse:
                self.unseen.append(not_seen(component.name, excuse))
                continue
            status = self._server_status(trial, component, tools)
            if (status, len(tools)) != (component.status, len(trial.tools)):
                expected = f"{component.status}, {len(trial.tools)} tools"
                self.disagreements.append(Disagreement(component.name, expected, f"{status}, {len(tools)} tools"))
                component = replace(component, tools=[short(tool, 200) for tool in tools])
            self.components[number] = _seen(component, status)

    def _excuse_for_no_tools(self, trial: ServerTrial, component: Component) -> str | None:
        if component.status in ("unmeasured", "needs-program") or not (trial.tools or trial.problem):
            return "it offers no tool here by which to see it."
        if not trial.problem and self.live.context.options.env:
            return "the client may keep --env from it."
        return None

    def _server_status(self, trial: ServerTrial, component: Component, tools: Sequence[str]) -> str:
        name, place = component.name, trial.server.place
        if tools and trial.problem:
            self._overrule_problem(trial.problem)
            return "connects"
        if not tools and not trial.problem:
            self._report_missing(f"None of the tools of {name} is in what it sends to the model", place)
            return "dropped"
        if len(tools) < len(trial.tools):
            self._report_missing(f"It offers {len(tools)} of the {len(trial.tools)} tools of {name}", place)
        return component.status

    def add_unexpected_servers(self) -> None:
        """Add servers whose tools are offered although the profile says that they do not load."""
        context, addition = self.live.context, self.live.conversation().addition
        if "server" not in context.artifact.lost:
            return
        for path, servers in unloaded_servers(context.artifact, context.profile).items():
            tools = {each.name: addition.tools_of(context.profile, each, context.artifact.servers) for each in servers}
            for name in filter(tools.get, tools):
                self.disagreements.append(Disagreement(short(name), "dropped", f"connects, {len(tools[name])} tools"))
                component = Component(kind="server", name=short(name), path=path, status="connects", evidence="client")
                self._replace_dropped(component, component.name)
            if all(tools.values()):
                self._overrule([each for each in self.findings if each.id in _LOSES_SERVER and each.path == path])

    def add_unexpected_hooks(self, hook_runs: Sequence[HookRun]) -> None:
        """Add hooks that fired although the profile says that they do not load. Their silence is evidence too."""
        context = self.live.context
        if not self.live.isolated and "hook" in context.artifact.lost:
            self.unseen.append(not_seen("each hook that is not loaded", UNWATCHED))
        elif context.artifact.lost:
            self.absence_confirmed = True
        expected = {command_key(trial.hook) for trial in context.hook_trials}
        lost_by_file: dict[str, set[str]] = {}
        for command, path in registered_commands(context.artifact, context.profile).items():
            if command not in expected:
                lost_by_file.setdefault(path, set()).add(command)
        fired = {hook_run.command for hook_run in hook_runs}
        for path, commands in sorted(lost_by_file.items()):
            if commands & fired:
                self.disagreements.append(Disagreement(path, "a hook in it never fires", "it fires"))
            for _ in commands & fired:
                self._replace_dropped(Component(kind="hook", name=path, path=path, status="runs", evidence="client"))
            if commands <= fired:
                self._overrule_read_errors(path)

    def _numbers_of(self, kind: str) -> list[int]:
        """Return the positions of the hooks or servers that were tried. Those that are dropped come after them."""
        tried = self.components[: len(self.components) - len(self.live.context.artifact.dropped)]
        return [number for number, component in enumerate(tried) if component.kind == kind]

    def _replace_dropped(self, seen: Component, name: str | None = None) -> None:
        """Put a part that the client used in the place of one of its file that was taken for dropped."""
        for number, each in enumerate(self.components):
            is_alike = (each.kind, each.path) == (seen.kind, seen.path) and name in (None, each.name)
            if is_alike and each.status == "dropped" and not each.evidence:
                self.components[number] = replace(seen, name=each.name)
                return
        self.components.append(seen)

    def _nothing_expected(self) -> bool:
        artifact = self.live.context.artifact
        dropped = all(text.status in ("dropped", "other-client") for text in artifact.prose)
        return dropped and not artifact.hooks and not artifact.servers and not artifact.lost

    def _report_missing(self, what: str, place: Place) -> None:
        message = f"{self.live.client_title} was run. {what}."
        self.findings.append(Finding(FindingId.NOT_SEEN, "error", place, message, _REPORT))

    def _overrule_read_errors(self, path: str | None = None) -> None:
        """Take back the errors that were read from one file, or any. Warnings stay: they are of what is fragile."""
        read = self.live.context.artifact.reachability
        self._overrule([finding for finding in read if finding.severity == "error" and path in (None, finding.path)])

    def _overrule_problem(self, problem: RunProblem | None) -> None:
        if problem and problem.finding:
            self._overrule([problem.finding])

    def _overrule(self, wrong: Sequence[Finding]) -> None:
        self.overruled += [finding for finding in self.findings if finding in wrong]
        self.findings = [finding for finding in self.findings if finding not in wrong]
