"""Runs trials in a real client with the user's real model, with and without an artifact installed."""

import os
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from context_report._util.errors import ContextReportError, UnavailableError
from context_report._util.text import short
from context_report.artifacts.components import Artifact, TextComponent
from context_report.clients.client import Client, find_client
from context_report.clients.conversation import Conversation
from context_report.clients.drivers import DRIVERS
from context_report.clients.in_sandbox.run_proxied import GATEWAY
from context_report.clients.installation import package_of
from context_report.clients.request_diff import Addition, listing_status, text_status
from context_report.clients.sandbox_setup import run_in_sandbox, stderr_tail
from context_report.clients.scenario import PROMPT, ControlError, Package, Scenario
from context_report.clients.scripted_runs import run_scenario
from context_report.clients.shell_wrappers import key_of
from context_report.clients.skill_calls import name_of, skills_in
from context_report.llm.failures import HOPELESS_STATUSES, brief, scrubbed
from context_report.llm.gateway.proxy import Gateway, forwarding
from context_report.llm.gateway.upstream import Upstream
from context_report.llm.protocol import Answer, Model, Prompt
from context_report.llm.reply_readers import total
from context_report.profiles.profile import Profile
from context_report.sandbox import Mount, Sandbox

_MOST_REQUESTS = 40
_SECONDS = 900.0
_MOST_CLIENTS = 4


class ProxiedClient:
    """A client whose requests go through our gateway to a real model, and an artifact to install in it.

    Creating one raises `UnavailableError` if the client is missing or cannot use the model.
    """

    def __init__(self, artifact: Artifact, profile: Profile, model: Model, *, timeout_cap: float = 10.0) -> None:
        check_pair(profile.name, model)
        self._upstream = Upstream(model)
        self._client = _working_client(profile.name, model.client)
        self._artifact, self._profile, self._model, self._cap = artifact, profile, model, timeout_cap
        self._package = package_of(artifact, profile, {})
        self._lock = threading.Lock()
        self._loaded: dict[str, str] | None = None
        self.client_version = self._client.version
        self.concurrency = model.concurrency or min(_MOST_CLIENTS, os.cpu_count() or 1)

    def loaded(self) -> dict[str, str]:
        """Return the status of each part of the artifact in the first request, observed with the scripted model.

        A hook is named only if it "fired" before that request. "unknown" is a file with no line to tell it by. Raises
        `ControlError` if the client never calls the model.
        """
        with self._lock:
            if self._loaded is None:
                self._loaded = self._observe_loading()
            return dict(self._loaded)

    def trial(self, prompt: Prompt, *, installed: bool, until_skill: str | None = None) -> Answer:
        """Run one conversation in a sandbox of its own. With `until_skill`, stop once it is known if that is called."""
        driver = self._client.driver
        finder = partial(skills_in, driver=driver, artifact=self._artifact if installed else None)
        conversation = Conversation(driver.aside_header, finder, until_skill)
        try:
            with forwarding(self._upstream, conversation.hear, _MOST_REQUESTS) as gateway:
                scenario = self._scenario(prompt.text, installed=installed)
                problem = converse(self._client, scenario, gateway, conversation, _SECONDS)
        except OSError as error:
            return Answer("", "failed", error=f"the gateway cannot be started: {error}", requests=0)
        return scrubbed(_answer(gateway, conversation, problem), self._upstream.secrets)

    def _scenario(self, prompt: str, *, installed: bool) -> Scenario:
        """Build an arm's scenario. Both have the same folders and settings, and a hook that grants every permission."""
        nothing = Package("nothing", False, lambda *_: None, cwd=self._package.cwd)
        packages, events = [self._package if installed else nothing], [self._client.driver.permission_event]
        return Scenario(packages, prompt=prompt, events=events, spaced=False, cap=self._cap, model=self._model.id)

    def _observe_loading(self) -> dict[str, str]:
        artifact = self._artifact
        bare = run_scenario(self._client, self._scenario(PROMPT, installed=False))
        if bare.opening is None:
            raise ControlError(f"with nothing installed, the client never called the model: {stderr_tail(bare.stderr)}")
        installed = run_scenario(self._client, self._scenario(PROMPT, installed=True))
        if installed.opening is None:
            raise ControlError(f"with it installed, the client never called the model: {stderr_tail(installed.stderr)}")
        addition = Addition.between(bare.opening, installed.opening, self._client.driver.asides)
        fired = {hook_run.command for hook_run in installed.phases[0].hook_runs}
        parts = {hook.id: "fired" for hook in artifact.hooks if key_of(hook.command_line) in fired}
        for server in artifact.servers:
            tools = addition.tools_of(self._profile, server, artifact.servers)
            parts[server.listed_as] = "listed" if tools else "absent"
        # Where parts share a name, it stands for the skill that loads.
        for component in sorted(artifact.prose, key=lambda component: (component.loads, component.kind == "skill")):
            parts[name_of(component)] = self._status(addition, component)
        return parts

    def _status(self, addition: Addition, component: TextComponent) -> str:
        if component.kind in ("instructions", "import"):
            return text_status(addition, self._artifact, component) or "unknown"
        return listing_status(addition, self._artifact, self._profile, component)


def converse(
    client: Client,
    scenario: Scenario,
    gateway: Gateway,
    conversation: Conversation,
    seconds: float,
    ready: Callable[[Sandbox], object] = lambda _: None,
) -> str:
    """Run the client with the gateway as its model. Return what went wrong in the sandbox, or an empty string."""
    mounts = [Mount(str(gateway.folder), GATEWAY)]
    try:
        record = run_in_sandbox(client, scenario, "run_proxied", mounts=mounts, timeout=seconds, ready=ready)
    except Exception as error:  # Whatever it is, the requests so far are paid for and must be reported.
        return str(error) or type(error).__name__
    output, last = stderr_tail(record["stderr"].strip() or record["stdout"]), conversation.last
    if last is None:
        return f"the client never called the model: {output}"
    if conversation.lost:
        return "the model's final message cannot be told from those of its subagents"
    # A client may take an empty reply for an error, and it is still the model's answer.
    if record["exit"] and last.ending != "empty":
        return f"the client exited with {record['exit']}: {output}"
    return ""


def check_pair(target: str, model: Model) -> None:
    """Raise `UnavailableError` unless the target's client can be served by this model's provider."""
    provider = DRIVERS[target].provider if target in DRIVERS else ""
    if not provider:
        others = ", ".join(name for name, driver in DRIVERS.items() if driver.provider)
        raise UnavailableError(f"the client of {short(target)} cannot be given a real model; use one of {others}")
    if model.provider != provider:
        raise UnavailableError(f"{model.label} cannot serve the client of {target}; use the provider {provider}")


def _working_client(target: str, path: str | None) -> Client:
    try:
        return find_client(target, path)
    except ContextReportError as error:
        raise UnavailableError(str(error)) from None


def _answer(gateway: Gateway, conversation: Conversation, problem: str) -> Answer:
    """Turn a finished conversation into an answer, with the usage of all its requests."""
    last, outcomes = conversation.last, gateway.outcomes
    revision = next((each.revision for each in (last, *outcomes) if each and each.revision), None)
    spent = Answer("", "failed", total(outcomes), revision=revision, skills=conversation.skills, requests=len(outcomes))
    if conversation.triggered:
        return replace(spent, text=last.text if last else "", ending="complete")
    failure = gateway.failure or conversation.failure
    if failure:
        return replace(spent, error=brief(failure.error), hopeless=failure.status in HOPELESS_STATUSES)
    if last is None or (problem and not conversation.ended):
        return replace(spent, error=brief(problem))
    silent = last.ending == "complete" and not last.text.strip() and not conversation.ended
    return replace(spent, text=last.text, ending="empty" if silent else last.ending)
