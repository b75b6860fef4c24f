"""Runs a real client as the agent, with the arm's artifact installed and the gateway as its model."""

from collections.abc import Mapping
from pathlib import Path

from context_report._util.errors import InputError
from context_report.artifacts.components import Artifact
from context_report.artifacts.source import Source
from context_report.artifacts.subject_kind import detect_kind
from context_report.artifacts.subjects import read_artifact
from context_report.campaigns.agents.artifact_use import reached_in_client, used_in_client
from context_report.campaigns.agents.model_access import ModelAccess, check_forwarded, provider_failure
from context_report.campaigns.agents.protocol import AgentRequest, AgentResult
from context_report.campaigns.agents.transcript import Transcript
from context_report.campaigns.spec import Json, model_of
from context_report.clients.client import Client, find_client
from context_report.clients.conversation import Conversation
from context_report.clients.installation import package_of
from context_report.clients.proxied_runs import check_pair, converse
from context_report.clients.scenario import Package, Scenario
from context_report.llm.gateway.proxy import forwarding
from context_report.llm.gateway.wire_formats import Request
from context_report.llm.reply_readers import Outcome
from context_report.profiles.profile import Profile
from context_report.profiles.registry import load_profile, no_profile_reason


def check(adapter: Json, model: Json | None, artifacts: Mapping[str, Path], base: Path) -> None:
    """Raise unless the pinned client is here, can use the model, and can install each artifact."""
    client = _client(adapter, base)
    if model:
        scripted = {"provider": client.driver.provider} if model["provider"] == "scripted" else {}
        check_pair(adapter["target"], model_of(model | scripted))
        check_forwarded(model)
    for artifact in artifacts.values():
        package_of(*_read(artifact, adapter["target"]), {})


def _client(adapter: Json, base: Path) -> Client:
    client = find_client(adapter["target"], base / adapter["client"] if "client" in adapter else None)
    if client.version != adapter["version"]:
        raise InputError(f"the client here has the version {client.version}, not {adapter['version']}")
    return client


def _read(artifact: Path, target: str) -> tuple[Artifact, Profile]:
    profile = load_profile(target)
    if profile is None:
        raise InputError(no_profile_reason(target))
    source = Source(artifact)
    kind = detect_kind(source, profile)
    if kind is None:
        raise InputError(f"{artifact.name} is no plugin, skill, hook, MCP server or instruction file")
    return read_artifact(source, kind, profile), profile


class ClientAgent:
    """An agent that is a real client, such as Claude Code, in the sandbox."""

    def __init__(self, adapter: Json, spec: Json, base: Path, access: ModelAccess) -> None:
        self._client, self._limits, self._access = _client(adapter, base), spec["limits"], access
        self._upstream = access.upstream(self._client.driver.provider)

    def work(self, request: AgentRequest) -> AgentResult:
        """Run the client on the prompt. It says that it is done by a complete last reply with no tool call."""
        client, driver = self._client, self._client.driver
        installed = _read(request.artifact, client.target) if request.artifact else None
        scenario = Scenario(
            [package_of(*installed, {}) if installed else Package("nothing", False, lambda *_: None)],
            prompt=request.prompt,
            events=[driver.permission_event],
            spaced=False,
            cap=self._limits["seconds"],
            model=self._upstream.model.id,
            checkout=request.checkout,
            mounts=request.environment.mounts,
            path_first=request.environment.path_first,
        )
        conversation = Conversation(driver.aside_header, lambda _: ())
        transcript = Transcript()

        def on_exchange(sent: Request, headers: Mapping[str, str], outcome: Outcome) -> bool:
            """Unlike a trial, an attempt goes on after a reply that was cut short."""
            transcript.add(sent, outcome, is_aside=not sent.tools)
            conversation.hear(sent, headers, outcome)
            conversation.ended = False
            return False

        with forwarding(self._upstream, on_exchange, self._limits["requests"]) as gateway:
            problem = converse(client, scenario, gateway, conversation, self._limits["seconds"], request.ready)
        last = conversation.last
        blocked_by, permanent, outage = provider_failure(gateway.outcomes)
        done = last is not None and last.ending == "complete" and not (last.calls or problem or gateway.failure)
        if not blocked_by and not gateway.outcomes:
            blocked_by = problem
        if installed and transcript.replies:
            transcript.reached = reached_in_client(transcript, *installed)
            transcript.used = used_in_client(transcript, *installed, driver)
        calls = self._access.metered(gateway.outcomes)
        return AgentResult(last.text if last else "", done, calls, blocked_by, permanent, outage, transcript)
