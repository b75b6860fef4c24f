"""Any command as the agent. Its prompt is its input, and exit 0 is its word that it is done."""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.text import short
from context_report.campaigns.agents.access import Access, check_forwarded, obstacle_in
from context_report.campaigns.agents.protocol import SCRATCH, UNRUNNABLE, Job, Work, command_in, sandbox_on
from context_report.campaigns.changes import text_at, throwaway_folder
from context_report.campaigns.spec import Json
from context_report.campaigns.usage import call, read_usage
from context_report.clients import shell_wrappers as tapping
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
    if model and model["provider"] not in (*APIS, "scripted"):
        raise InputError(f"a managed command reaches its model through the gateway, which serves {' and '.join(APIS)}")
    if model:
        check_forwarded(model)


class AnyCommand:
    """One that is not `managed` gets no gateway, and reports its own usage."""

    def __init__(self, adapter: Json, spec: Json, folders: dict[str, Path], access: Access, *, managed: bool) -> None:
        self._argv, self._mounts = command_in(adapter, folders)
        self._spec, self._access = spec, access
        self._upstream = access.upstream("anthropic") if managed else None

    def work(self, job: Job) -> Work:
        model, limits, network = self._spec["model"], self._spec["limits"], self._spec["policy"]["network"]
        argv, mounts = self._argv, list(self._mounts)
        env = {"CAMPAIGN_PHASE": "plan" if job.planning else "work", "CAMPAIGN_SEED": str(job.seed)}
        env |= {"CAMPAIGN_MODEL": model["id"], "CAMPAIGN_EFFORT": model["effort"]}
        if job.artifact:
            mounts.append(Mount(str(job.artifact.parent), _ARTIFACT))
            env["CAMPAIGN_ARTIFACT"] = f"{_ARTIFACT}/{job.artifact.name}"
        with ExitStack() as stack:
            scratch, gateway = stack.enter_context(throwaway_folder()), None
            if self._upstream:
                gateway = stack.enter_context(forwarding(self._upstream, lambda *_: False, limits["requests"]))
                mounts += [*tapping.code_mounts(), Mount(str(gateway.folder), GATEWAY)]
                argv = (*tapping.player("run_command"), str(PORT), *argv)
                env |= _ADDRESSES[self._upstream.model.provider]
            else:
                mounts.append(Mount(str(scratch), SCRATCH, writable=True))
                env["CAMPAIGN_USAGE"] = f"{SCRATCH}/{_USAGE}"
            with sandbox_on(job.checkout, *mounts, network=network) as box:
                job.ready(box)
                run = box.run(Command(argv, CHECKOUT, env, job.prompt.encode(errors="replace"), limits["seconds"]))
            reported = _reported(scratch, model["id"], killed=run.exit_code is None or run.exit_code < 0)
        outcomes = gateway.outcomes if gateway else []
        # With the network, a command that never came to the gateway may have gone round it.
        calls = self._access.metered(outcomes) if gateway and (outcomes or not network) else reported
        obstacle, hopeless = obstacle_in(outcomes)
        if run.exit_code in UNRUNNABLE and not (outcomes or any(each["usage"] for each in reported)):
            obstacle, hopeless = f"the command could not be run: {short(run.stderr, 200)}", True
        return Work(run.stdout, run.exit_code == 0, calls, obstacle, hopeless)


def _reported(scratch: Path, model: str, *, killed: bool) -> list[Json]:
    """One usage a line. A command that says nothing, or was killed before it had said all, has unknown usage."""
    calls, whole = [], not killed
    try:
        text = text_at(scratch, _USAGE).removeprefix("\ufeff")
    except OSError:
        text = ""
    for line in filter(str.strip, text.splitlines()):
        try:
            calls.append(call(read_usage(json.loads(line)), "self-reported", model))
        except (ValueError, RecursionError):
            whole = False
    return calls if calls and whole else [*calls, call(None, "unreported", model)]
