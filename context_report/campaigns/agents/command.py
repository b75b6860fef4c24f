"""Runs any command as the agent. The prompt is its input, and it says that it is done by exiting 0."""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.text import short
from context_report.campaigns.agents.artifact_use import reached_by_command
from context_report.campaigns.agents.model_access import ModelAccess, check_forwarded, provider_failure
from context_report.campaigns.agents.protocol import (
    SCRATCH,
    UNRUNNABLE,
    AgentRequest,
    AgentResult,
    command_in,
    sandbox_on,
)
from context_report.campaigns.agents.transcript import Transcript
from context_report.campaigns.changes import temporary_folder, text_at
from context_report.campaigns.spec import Json
from context_report.campaigns.usage import ModelCall, model_call, read_usage
from context_report.clients import shell_wrappers
from context_report.clients.home_layout import CHECKOUT, DUMMY_KEY, PORT, URL
from context_report.clients.in_sandbox.run_proxied import GATEWAY
from context_report.llm.gateway.apis import APIS
from context_report.llm.gateway.proxy import forwarding
from context_report.sandbox import Command, Mount

_ARTIFACT = "/run/context-report/artifact"
_USAGE = "usage.jsonl"
_ADDRESSES = {
    "anthropic": {"ANTHROPIC_BASE_URL": URL, "ANTHROPIC_API_KEY": DUMMY_KEY},
    "openai-compatible": {"OPENAI_BASE_URL": f"{URL}/v1", "OPENAI_API_KEY": DUMMY_KEY},
}


def check(_: Json, model: Json | None, __: Mapping[str, Path], ___: Path) -> None:
    """Raise unless the gateway can serve the model, if the command is to reach it that way."""
    if model and model["provider"] not in (*APIS, "scripted"):
        raise InputError(f"a managed command reaches its model through the gateway, which serves {' and '.join(APIS)}")
    if model:
        check_forwarded(model)


class CommandAgent:
    """An agent that is a command. One that is not `managed` gets no gateway, and reports its own usage."""

    def __init__(
        self, adapter: Json, spec: Json, folders: dict[str, Path], access: ModelAccess, *, managed: bool
    ) -> None:
        self._argv, self._mounts = command_in(adapter, folders)
        self._spec, self._access = spec, access
        self._upstream = access.upstream("anthropic") if managed else None

    def work(self, request: AgentRequest) -> AgentResult:
        """Run the command in the sandbox, and collect its usage from the gateway or from its own report."""
        model, limits, network = self._spec["model"], self._spec["limits"], self._spec["policy"]["network"]
        argv, mounts = self._argv, [*self._mounts, *request.environment.mounts]
        env = _variables(request, model)
        if request.artifact:
            mounts.append(Mount(str(request.artifact.parent), _ARTIFACT))
        with ExitStack() as stack:
            scratch = stack.enter_context(temporary_folder())
            gateway, transcript = None, Transcript()
            if self._upstream:
                gateway = stack.enter_context(forwarding(self._upstream, transcript.hear, limits["requests"]))
                mounts += [*shell_wrappers.code_mounts(), Mount(str(gateway.folder), GATEWAY)]
                argv = (*shell_wrappers.player("run_command"), str(PORT), *argv)
                env |= _ADDRESSES[self._upstream.model.provider]
            else:
                mounts.append(Mount(str(scratch), SCRATCH, writable=True))
                env["CAMPAIGN_USAGE"] = f"{SCRATCH}/{_USAGE}"
            with sandbox_on(request.checkout, *mounts, network=network) as box:
                request.ready(box)
                prompt, first = request.prompt.encode(errors="replace"), request.environment.path_first
                run = box.run(Command(argv, CHECKOUT, env, prompt, limits["seconds"], path_first=first))
            reported = _reported(scratch, model["id"], killed=run.exit_code is None or run.exit_code < 0)
        outcomes = gateway.outcomes if gateway else []
        # With the network, a command that never came to the gateway may have gone round it.
        calls = self._access.metered(outcomes) if gateway and (outcomes or not network) else reported
        blocked_by, permanent, outage = provider_failure(outcomes)
        if run.exit_code in UNRUNNABLE and not (outcomes or any(each["usage"] for each in reported)):
            blocked_by, permanent = f"the command could not be run: {short(run.stderr, 200)}", True
        if request.artifact and transcript.replies:
            transcript.reached = reached_by_command(transcript, request.artifact)
        seen = transcript if outcomes else None
        return AgentResult(run.stdout, run.exit_code == 0, calls, blocked_by, permanent, outage, seen)


def _variables(request: AgentRequest, model: Json) -> dict[str, str]:
    """Return the environment variables that tell the command what is asked of it."""
    env = {
        "CAMPAIGN_PHASE": "plan" if request.planning else "work",
        "CAMPAIGN_SEED": str(request.seed),
        "CAMPAIGN_MODEL": model["id"],
        "CAMPAIGN_EFFORT": model["effort"],
    }
    if request.artifact:
        env["CAMPAIGN_ARTIFACT"] = f"{_ARTIFACT}/{request.artifact.name}"
    return env


def _reported(scratch: Path, model: str, *, killed: bool) -> list[ModelCall]:
    """Read the usage that a command reported, one call on each line.

    If it said nothing, or was killed before it had said all, a call with unknown usage is added.
    """
    calls, whole = [], not killed
    try:
        text = text_at(scratch, _USAGE).removeprefix("\ufeff")
    except OSError:
        text = ""
    for line in filter(str.strip, text.splitlines()):
        try:
            calls.append(model_call(read_usage(json.loads(line)), "self-reported", model))
        except (ValueError, RecursionError):
            whole = False
    if not (calls and whole):
        calls.append(model_call(None, "unreported", model))
    return calls
