"""interference: does it clash with the client's built-ins, or with what is installed beside it?"""

from collections.abc import Iterator

from context_report._util.text import short, some
from context_report.artifacts.components import PLUGIN, TextComponent
from context_report.probes.context import ProbeContext
from context_report.probes.decision import replies
from context_report.profiles.hook_inputs import HookInput, hook_inputs_of_case, risky_inputs
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Gap, Severity, describe_gaps
from context_report.statement.model import result_of
from context_report.statement.rows import Row, listed

ATTRIBUTE = "interference"


def interference(context: ProbeContext) -> Row:
    artifact = context.artifact
    findings = [*_against_builtins(context), *_listing_overflow(context)]
    gaps = list(artifact.gaps)
    compared = False
    for other in context.neighbours:
        findings += [*_prose_clashes(context, other), *_server_clashes(context, other)]
        gaps += [Gap(f"{short(other.artifact.name)}: {gap.part}", gap.reason) for gap in other.artifact.gaps]
        for hook_input in shared_inputs(context, other):
            compared = True
            findings += _hook_clashes(context, other, hook_input, gaps)
    others = [
        {"name": short(other.artifact.name), "digest": other.artifact.source.tree.digests()}
        for other in context.neighbours
    ]
    conditions = {**context.conditions(context.hook_trials if compared else ()), "with": others}
    checked = [
        "built-in names",
        "listing budget",
        *(["names", "servers", "hook decisions and rewrites"] if others else []),
    ]
    values = {**listed(findings, gaps), "checked": checked}
    inputs = [
        others,
        [
            [name, tree.digests()]
            for other in context.neighbours
            for name, tree in sorted(other.artifact.source.imports.items())
        ],
    ]
    hooks_unknown = len(gaps) > len(artifact.gaps)
    nothing_read = artifact.gaps and not (
        any(prose.loads for prose in artifact.prose) or artifact.hooks or artifact.servers
    )
    if result_of(findings) == "PASSED" and (hooks_unknown or nothing_read):
        return Row(ATTRIBUTE, "NotAvailable", describe_gaps(gaps), conditions, values, inputs=inputs)
    return Row(ATTRIBUTE, result_of(findings), None, conditions, values, inputs=inputs)


def _named(context: ProbeContext) -> list[TextComponent]:
    return [prose for prose in context.artifact.prose if prose.loads and prose.listed_as]


def _against_builtins(context: ProbeContext) -> Iterator[Finding]:
    builtins, client = context.profile.builtins, context.profile.title
    for prose in _named(context):
        is_agent = prose.kind == "subagent"
        prefixed = prose.listed_as != prose.name
        if prose.name not in (builtins.subagents if is_agent else builtins.commands) or (
            prefixed and prose.listed_as.partition(":")[2] != prose.name
        ):
            continue
        if prefixed:
            effect = f"it loads as {short(prose.listed_as)}, and the short name means two things"
        else:
            effect = "one of the two hides the other"
        what = "subagent" if is_agent else "command"
        message = f"The {prose.kind} {prose.name} has the name of a built-in {what} of {client}: {effect}."
        # Nobody types a subagent's short name, so a prefix settles it.
        yield Finding(
            FindingId.BUILTIN_NAME, "note" if is_agent and prefixed else "warning", prose.place, message, "Rename it."
        )


def _listing_overflow(context: ProbeContext) -> Iterator[Finding]:
    builtins = context.profile.builtins
    ours = [prose for prose in context.artifact.prose if prose.listing_size]
    everyones = [prose for each in (context, *context.neighbours) for prose in each.artifact.prose]
    needed = builtins.listing_used + sum(prose.listing_size for prose in everyones)
    overflows = any(prose.status == "name-only" for prose in everyones) or needed > (builtins.listing_budget or needed)
    if ours and overflows:
        sharers = some(["the built-ins", *(short(other.artifact.name) for other in context.neighbours)])
        message = (
            f"With {sharers}, the skill listing overflows its budget of {builtins.listing_budget:,} characters, "
            f"so some entries are listed by name only. {builtins.budget_note}"
        )
        yield Finding(
            FindingId.LISTING_OVERFLOW,
            "warning",
            ours[0].place,
            message,
            "Shorten the descriptions, or install less together.",
        )


def _prose_clashes(context: ProbeContext, other: ProbeContext) -> Iterator[Finding]:
    theirs = {(prose.kind == "subagent", prose.name): prose for prose in _named(other)}
    for prose in _named(context):
        if rival := theirs.get((prose.kind == "subagent", prose.name)):
            same = rival.listed_as == prose.listed_as
            effect = "the model is offered only one of them" if same else "only their prefixes tell them apart"
            message = (
                f"The {prose.kind} {short(prose.name)} has the same name as a {rival.kind} of "
                f"{short(other.artifact.name)}, so {effect}."
            )
            yield Finding(
                FindingId.NAME_CLASH, "error" if same else "warning", prose.place, message, "Rename one of them."
            )


def _server_clashes(context: ProbeContext, other: ProbeContext) -> Iterator[Finding]:
    for server in context.artifact.servers:
        for rival in other.artifact.servers:
            severity: Severity = "warning"
            own_files = any(launch.script for launch in server.launches) or PLUGIN in " ".join(server.argv)
            if server.listed_as == rival.listed_as:
                severity, cause = "error", "the same name, so one hides the other"
            elif (
                context.profile.servers.skips_same_command
                and server.argv
                and server.argv == rival.argv
                and not own_files
            ):
                cause = "the same command, so the client silently skips the later one"
            elif server.name == rival.name:
                cause = "the same name, and only their prefixes tell them apart"
            else:
                continue
            message = (
                f"The server {short(server.name)} and the server {short(rival.name)} of "
                f"{short(other.artifact.name)} have {cause}."
            )
            yield Finding(
                FindingId.SERVER_CLASH, severity, server.place, message, "Rename one, or install only one of them."
            )


def shared_inputs(context: ProbeContext, other: ProbeContext) -> list[HookInput]:
    """Ordinary, risky and declared occasions that reach a guard of each of the two."""
    from context_report.probes.hooks.trials import ordinary_inputs

    profile = context.profile
    guards = [[hook for hook in each.artifact.hooks if hook.is_guard] for each in (context, other)]
    ordinary = [hook_input for hooks in guards for hook in hooks for hook_input in ordinary_inputs(profile, hook)]
    cases = [case for each in (context, other) for case in each.cases[0]] if all(guards) else []
    declared = [
        hook_input for case in cases for hook_input in hook_inputs_of_case(profile, case.event, case.tool, case.input)
    ]
    shared = {}
    for hook_input in (
        *ordinary,
        *declared,
        *(risky_inputs(ordinary) if all(guards) and context.options.isolated else ()),
    ):
        if all(any(hook.fires_on(hook_input) for hook in hooks) for hooks in guards):
            shared[hook_input.label, repr(hook_input.tool_input), repr(hook_input.extra)] = hook_input
    return list(shared.values())


def _hook_clashes(
    context: ProbeContext, other: ProbeContext, hook_input: HookInput, gaps: list[Gap]
) -> Iterator[Finding]:
    name, label = short(other.artifact.name), short(hook_input.label)
    ours, theirs = replies(context, hook_input), replies(other, hook_input)
    gaps += [Gap(reply.trial.hook.id, reply.why) for reply in ours if reply.answer is None]
    gaps += [Gap(f"{name}: {reply.trial.hook.id}", reply.why) for reply in theirs if reply.answer is None]
    for mine, rival in ((mine, rival) for mine in ours for rival in theirs):
        if not (mine.answer and rival.answer):
            continue
        place = mine.trial.hook.place
        both = f"On the same {label}, {mine.trial.hook.id} and {rival.trial.hook.id} of {name}"
        decisions = (mine.answer.decision, rival.answer.decision)
        if "allow" in decisions and (mine.answer.blocks or rival.answer.blocks):
            message = f"{both} say {decisions[0]} and {decisions[1]}; the refusal overrides the allow."
            yield Finding(
                FindingId.DECISION_OVERRIDDEN,
                "warning",
                place,
                message,
                "Have the allowing hook stay silent on calls that it does not vouch for.",
            )
        rewrites = [
            each.stage().neutral(repr(reply.answer.rewrite))
            for each, reply in ((context, mine), (other, rival))
            if reply.answer and reply.answer.rewrite
        ]
        if len(set(rewrites)) == 2:
            message = f"{both} both rewrite the tool's input, and only the last to finish takes effect."
            yield Finding(
                FindingId.REWRITE_CONFLICT, "error", place, message, "Let only one hook rewrite a tool's input."
            )
