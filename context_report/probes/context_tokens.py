"""The `cost.context_tokens` row: what does every conversation pay, and what more can one pay?"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from context_report._util.text import short
from context_report._util.tokens import load_counter
from context_report.artifacts.skill_references import linked_references
from context_report.probes.context import ProbeContext
from context_report.probes.execution.run_problems import NEEDS_NETWORK
from context_report.probes.servers.tool_schemas import tool_texts
from context_report.profiles.profile import Profile, Scope
from context_report.profiles.templates import fill_text
from context_report.statement.findings import Gap, GapCode, describe_gaps, distinct_gaps
from context_report.statement.model import Row
from context_report.statement.values import ComponentTokens, Measurement, TokenValues

if TYPE_CHECKING:
    from context_report.probes.hooks.trials import HookTrial
    from context_report.probes.servers.trials import ServerTrial

ATTRIBUTE = "cost.context_tokens"


@dataclass(frozen=True)
class _ComponentText:
    """What one component puts into every conversation, and what it adds when it is used."""

    kind: str
    name: str
    always: str
    on_demand: str
    overhead: int = 0
    """The tokens that the client adds in its own words, which a profile gives as a number."""
    references: Mapping[str, str] = field(default_factory=dict)
    """By path, the documents that it links to."""


def token_measurement(total: int) -> Measurement:
    """Return a count of tokens as a v0.1 measurement of one sample."""
    return Measurement(unit="tokens", n=1, min=total, max=total, mean=total)


def context_tokens(context: ProbeContext) -> Row:
    """Count the tokens of the text that the client would send to the model for each component."""
    tokenizer = context.options.tokenizer
    count = load_counter(tokenizer)
    texts = list(_texts(context))
    references = _count_references(texts, count)
    components = [
        ComponentTokens(
            kind=text.kind,
            name=short(text.name, 200),
            always_loaded=count(text.always) + text.overhead,
            on_demand=count(text.on_demand),
            references=sum(references[path] for path in text.references) or None,
        )
        for text in texts
    ]
    always = sum(component.always_loaded or 0 for component in components)
    on_demand = sum(component.on_demand or 0 for component in components)
    hook_trials = [trial for trial in context.hook_trials if _opens_conversation(trial) or trial.context]
    conditions = replace(context.conditions([*hook_trials, *context.server_trials]), tokenizer=tokenizer)
    gaps = distinct_gaps(_gaps(context))
    if gaps and not any(text.always for text in texts):
        values = TokenValues(findings=(), unmeasured=gaps, components=components)
        return Row(ATTRIBUTE, "NotAvailable", describe_gaps(gaps), conditions, values, inputs=[tokenizer])
    values = TokenValues(always_loaded=always, on_demand=on_demand, components=components)
    values = replace(values, references=sum(references.values()) or None)
    reasoning = None
    if gaps:
        values = replace(values, findings=(), unmeasured=gaps, lower_bound=True)
        reasoning = f"A lower bound. Not measured: {describe_gaps(gaps)}"
    return Row(ATTRIBUTE, "PASSED", reasoning, conditions, values, token_measurement(always), inputs=[tokenizer])


def _count_references(texts: list[_ComponentText], count: Callable[[str], int]) -> dict[str, int]:
    """Count each linked document once, however many skills link to it."""
    documents: dict[str, str] = {}
    for text in texts:
        documents |= text.references
    return {path: count(document) for path, document in documents.items()}


def _opens_conversation(trial: HookTrial) -> bool:
    """Return whether a hook can add text in every conversation, before the model's first answer."""
    event = trial.hook.event
    if not event.context or not trial.hook.place.path.endswith(".json"):
        return False
    if event.role == "SessionStart":
        return not event.values or trial.hook_input.value == event.values[0]
    return event.role == "UserPromptSubmit"


def _gaps(context: ProbeContext) -> Iterator[Gap]:
    """Yield the parts whose text we could not get. A broken part is no gap, since it adds nothing for users either."""
    yield from (gap for gap in context.artifact.gaps if not gap.adds_no_text)
    for trial in filter(_opens_conversation, context.hook_trials):
        if trial.hook.type == "command" and trial.problem and trial.problem.kind != "broken":
            yield trial.problem.as_gap(trial.hook.id)
        elif trial.went_without_network:
            yield Gap(trial.hook.id, NEEDS_NETWORK, GapCode.NEEDS_NETWORK)
    for server_trial in context.server_trials:
        problem = server_trial.problem
        if problem and problem.kind != "broken":
            yield problem.as_gap(short(server_trial.server.name))


def _texts(context: ProbeContext) -> Iterator[_ComponentText]:
    profile = context.profile
    for text in context.artifact.prose:
        if text.loads:
            always = text.always + "\n" if text.always else ""
            references = linked_references(context.artifact.source, text) if text.kind == "skill" else {}
            yield _ComponentText(text.kind, text.listed_as or text.name, always, text.on_demand, references=references)
    language_tool = profile.servers.language_tool
    if context.artifact.language_servers and language_tool:
        yield _ComponentText("language-server", language_tool, language_tool, "")
    seen = set()
    for trial in context.hook_trials:
        output = (trial.hook.event.name, trial.hook.command, trial.context)
        if trial.context and output not in seen:
            seen.add(output)
            yield _hook_text(profile, trial)
    for server_trial in context.server_trials:
        if not server_trial.problem:
            yield _server_text(profile, server_trial, context.artifact.name)
    overhead = _listing_overhead(context) + _server_overhead(context)
    if overhead:
        yield _ComponentText("client", f"added by {profile.title}", "", "", overhead)


def _listing_overhead(context: ProbeContext) -> int:
    """Return the tokens of the headings that the client writes once for each kind of text that it sends."""
    profile, artifact = context.profile, context.artifact
    scope: Scope = "plugin" if artifact.in_plugin else "project"
    headings = {}
    for text in artifact.prose:
        if not (text.loads and text.always):
            continue
        if (text.kind, scope) in profile.prose:
            headings[text.kind] = profile.prose[text.kind, scope].overhead
        elif text.status == "conditional":
            headings["scoped"] = profile.instructions.scoped_overhead
        elif text.kind == "instructions":
            headings[text.kind] = profile.instructions.overhead
    return sum(headings.values())


def _server_overhead(context: ProbeContext) -> int:
    rules = context.profile.servers
    overhead = rules.overhead if context.server_trials else 0
    if any(trial.instructions for trial in context.server_trials if not trial.problem):
        overhead += rules.instructions_overhead
    return overhead


def _hook_text(profile: Profile, trial: HookTrial) -> _ComponentText:
    from context_report.profiles.answers import context_sent

    rules = profile.hooks
    sent = fill_text(rules.context_wrapper, {"text": context_sent(profile, trial.context)})
    if not _opens_conversation(trial):
        return _ComponentText("hook", trial.hook.id, "", sent)
    is_cut = rules.context_limit and len(trial.context) > rules.context_limit
    return _ComponentText("hook", trial.hook.id, sent, trial.context if is_cut else "")


def _server_text(profile: Profile, trial: ServerTrial, plugin: str) -> _ComponentText:
    server = trial.server
    always, on_demand = [], []
    instructions = trial.instructions[: profile.servers.text_limit]
    if instructions:
        always.append(fill_text(profile.servers.instructions, {"server": server.listed_as, "text": instructions}))
    for tool in trial.tools:
        now, later = tool_texts(profile, server, tool, plugin)
        always.append(now)
        on_demand.append(later)
    now, later = ("\n".join(filter(None, lines)) for lines in (always, on_demand))
    return _ComponentText("server", server.name, now, later, profile.servers.tool_overhead * len(trial.tools))
