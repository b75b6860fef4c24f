"""cost.context_tokens: what does every conversation pay, and what more can one pay?"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from context_report._util.text import short
from context_report._util.tokens import load_counter
from context_report.probes.context import ProbeContext
from context_report.probes.execution.run_problems import NEEDS_NETWORK
from context_report.probes.servers.tool_schemas import tool_texts
from context_report.profiles.templates import fill_text
from context_report.statement.findings import Gap, describe_gaps
from context_report.statement.rows import Row, listed

if TYPE_CHECKING:
    from context_report.probes.hooks.trials import HookTrial
    from context_report.probes.servers.trials import ServerTrial

ATTRIBUTE = "cost.context_tokens"


@dataclass(frozen=True)
class _Part:
    kind: str
    name: str
    always: str
    on_demand: str


def token_measurement(total: int) -> dict[str, object]:
    return {"unit": "tokens", "n": 1, "min": total, "max": total, "mean": total}


def context_tokens(context: ProbeContext) -> Row:
    gaps = list(context.artifact.gaps)
    parts = list(_parts(context, gaps))
    count = load_counter(context.options.tokenizer)
    components = [
        {
            "kind": part.kind,
            "name": short(part.name, 200),
            "alwaysLoaded": count(part.always),
            "onDemand": count(part.on_demand),
        }
        for part in parts
    ]
    always, on_demand = (sum(int(str(each[key])) for each in components) for key in ("alwaysLoaded", "onDemand"))
    trials: list[HookTrial | ServerTrial] = [
        *(trial for trial in context.hook_trials if _opens_conversation(trial) or trial.context),
        *context.server_trials,
    ]
    conditions = {**context.conditions(trials), "tokenizer": context.options.tokenizer}
    inputs = [context.options.tokenizer]
    if gaps and not always:
        return Row(
            ATTRIBUTE,
            "NotAvailable",
            describe_gaps(gaps),
            conditions,
            {**listed([], gaps), "components": components},
            inputs=inputs,
        )
    values = {"alwaysLoaded": always, "onDemand": on_demand, "components": components}
    if gaps:
        values |= {"lowerBound": True, **listed([], gaps)}
    reasoning = f"A lower bound. Not measured: {describe_gaps(gaps)}" if gaps else None
    return Row(ATTRIBUTE, "PASSED", reasoning, conditions, values, token_measurement(always), inputs=inputs)


def _opens_conversation(trial: HookTrial) -> bool:
    """Whether a hook fires in every conversation before the model's first answer."""
    event, hook_input = trial.hook.event, trial.hook_input
    starts = event.role == "SessionStart" and (not event.values or hook_input.value == event.values[0])
    return (
        trial.hook.place.path.endswith(".json") and (starts or event.role == "UserPromptSubmit") and bool(event.context)
    )


def _parts(context: ProbeContext, gaps: list[Gap]) -> Iterator[_Part]:
    profile = context.profile
    for prose in context.artifact.prose:
        if prose.loads:
            yield _Part(
                prose.kind,
                prose.listed_as or prose.name,
                prose.always and prose.always + "\n",
                prose.on_demand,
            )
    if context.artifact.language_servers and (tool := profile.servers.language_tool):
        yield _Part("language-server", tool, tool, "")
    seen = set()
    for trial in context.hook_trials:
        rules, text, always = profile.hooks, trial.context, _opens_conversation(trial)
        if always and trial.hook.type == "command" and trial.problem and trial.problem.kind != "broken":
            gaps.append(Gap(trial.hook.id, trial.problem.reason))
        elif always and trial.went_without_network:
            gaps.append(Gap(trial.hook.id, NEEDS_NETWORK))
        if text and (key := (trial.hook.event.name, trial.hook.command, text)) not in seen:
            from context_report.profiles.answers import context_sent

            seen.add(key)
            cut = rules.context_limit and len(text) > rules.context_limit
            sent = fill_text(rules.context_wrapper, {"text": context_sent(profile, text)})
            yield _Part("hook", trial.hook.id, sent if always else "", (text if cut else "") if always else sent)
    for server_trial in context.server_trials:
        server, problem = server_trial.server, server_trial.problem
        if problem and problem.kind != "broken":
            gaps.append(Gap(short(server.name), problem.reason))
        elif not problem:
            texts = [tool_texts(profile, server, tool) for tool in server_trial.tools]
            instructions = server_trial.instructions[: profile.servers.text_limit]
            header = (
                fill_text(profile.servers.instructions, {"server": server.listed_as, "text": instructions})
                if instructions
                else ""
            )
            yield _Part(
                "server",
                server.name,
                "\n".join(filter(None, [header, *(now for now, _ in texts)])),
                "\n".join(filter(None, (later for _, later in texts))),
            )
