"""The `interference` row: does the artifact clash with the client's built-ins, or with what is installed beside it?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from context_report._util.text import short, some
from context_report.artifacts.components import PLUGIN, Artifact, Server, TextComponent
from context_report.probes.context import ProbeContext
from context_report.probes.hook_replies import Reply, replies
from context_report.profiles.hook_inputs import HookInput, hook_inputs_of_case, risky_inputs
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Gap, Severity, describe_gaps, distinct_gaps, worst_first
from context_report.statement.model import Resource, Row, result_of
from context_report.statement.values import InterferenceValues

ATTRIBUTE = "interference"


def interference(context: ProbeContext) -> Row:
    """Compare the artifact's names, servers and hook answers with the built-ins and with each `--with` artifact."""
    artifact = context.artifact
    findings = [*_builtin_clashes(context), *_listing_overflow(context)]
    gaps = list(artifact.gaps)
    ran_hooks = False
    for other in context.neighbours:
        findings += [*_name_clashes(context, other), *_server_clashes(context, other)]
        gaps += [_gap_of(other, gap) for gap in other.artifact.gaps]
        for hook_input in shared_inputs(context, other):
            ran_hooks = True
            findings += _hook_clashes(context, other, hook_input, gaps)
    others = [
        Resource(name=short(other.artifact.name), digest=other.artifact.source.tree.digests())
        for other in context.neighbours
    ]
    checked = ["built-in names", "listing budget"]
    if others:
        checked += ["names", "servers", "hook decisions and rewrites"]
    row = Row(
        ATTRIBUTE,
        result_of(findings),
        conditions=replace(context.conditions(context.hook_trials if ran_hooks else ()), installed_with=others),
        values=InterferenceValues(findings=worst_first(findings), unmeasured=distinct_gaps(gaps), checked=checked),
        inputs=[[other.to_dict() for other in others], list(_imports_of(context.neighbours))],
    )
    comparison_incomplete = len(gaps) > len(artifact.gaps)
    if row.result == "PASSED" and (comparison_incomplete or _nothing_was_read(artifact)):
        return replace(row, result="NotAvailable", reasoning=describe_gaps(gaps))
    return row


def shared_inputs(context: ProbeContext, other: ProbeContext) -> list[HookInput]:
    """Return the ordinary, declared and risky hook inputs that reach a guard of each of two artifacts."""
    from context_report.probes.hooks.trials import ordinary_inputs

    ours = [hook for hook in context.artifact.hooks if hook.is_guard]
    theirs = [hook for hook in other.artifact.hooks if hook.is_guard]
    if not ours or not theirs:
        return []
    ordinary: list[HookInput] = []
    for hook in (*ours, *theirs):
        ordinary += ordinary_inputs(context.profile, hook)
    candidates = list(ordinary)
    for case in (*context.declared.cases, *other.declared.cases):
        candidates += hook_inputs_of_case(context.profile, case.event, case.tool, case.input)
    if context.options.isolated:
        candidates += risky_inputs(ordinary)
    shared = {}
    for hook_input in candidates:
        if any(hook.fires_on(hook_input) for hook in ours) and any(hook.fires_on(hook_input) for hook in theirs):
            shared[hook_input.label, repr(hook_input.tool_input), repr(hook_input.extra)] = hook_input
    return list(shared.values())


def _gap_of(other: ProbeContext, gap: Gap) -> Gap:
    return replace(gap, part=f"{short(other.artifact.name)}: {gap.part}")


def _imports_of(others: Sequence[ProbeContext]) -> Iterator[list[object]]:
    for other in others:
        for name, tree in sorted(other.artifact.source.imports.items()):
            yield [name, tree.digests()]


def _nothing_was_read(artifact: Artifact) -> bool:
    if artifact.hooks or artifact.servers or any(text.loads for text in artifact.prose):
        return False
    return bool(artifact.gaps)


def _listed(context: ProbeContext) -> list[TextComponent]:
    return [text for text in context.artifact.prose if text.loads and text.listed_as]


def _builtin_clashes(context: ProbeContext) -> Iterator[Finding]:
    builtins = context.profile.builtins
    for text in _listed(context):
        what, taken = "command", builtins.commands
        if text.kind == "subagent":
            what, taken = "subagent", builtins.subagents
        if text.name not in taken:
            continue
        severity: Severity = "warning"
        if text.listed_as == text.name:
            effect = "one of the two hides the other"
        elif text.listed_as.partition(":")[2] == text.name:
            effect = f"it loads as {short(text.listed_as)}, and the short name means two things"
            if text.kind == "subagent":
                severity = "note"  # Nobody types a subagent's short name, so a prefix settles it.
        else:
            continue
        message = f"The {text.kind} {text.name} has the name of a built-in {what} of {context.profile.title}: {effect}."
        yield Finding(FindingId.BUILTIN_NAME, severity, text.place, message, "Rename it.")


def _listing_overflow(context: ProbeContext) -> Iterator[Finding]:
    builtins = context.profile.builtins
    ours = [text for text in context.artifact.prose if text.listing_size]
    installed = list(context.artifact.prose)
    for other in context.neighbours:
        installed += other.artifact.prose
    needed = builtins.listing_used + sum(text.listing_size for text in installed)
    over_budget = needed > (builtins.listing_budget or needed)
    if ours and (over_budget or any(text.status == "name-only" for text in installed)):
        sharers = some(["the built-ins", *(short(other.artifact.name) for other in context.neighbours)])
        message = (
            f"With {sharers}, the skill listing overflows its budget of {builtins.listing_budget:,} characters, "
            f"so some entries are listed by name only. {builtins.budget_note}"
        )
        fix = "Shorten the descriptions, or install less together."
        yield Finding(FindingId.LISTING_OVERFLOW, "warning", ours[0].place, message, fix)


def _name_clashes(context: ProbeContext, other: ProbeContext) -> Iterator[Finding]:
    """Subagents have a namespace of their own, and skills and commands share one."""
    theirs = {(text.kind == "subagent", text.name): text for text in _listed(other)}
    for text in _listed(context):
        namesake = theirs.get((text.kind == "subagent", text.name))
        if namesake is None:
            continue
        severity: Severity = "warning"
        effect = "only their prefixes tell them apart"
        if namesake.listed_as == text.listed_as:
            severity, effect = "error", "the model is offered only one of them"
        message = (
            f"The {text.kind} {short(text.name)} has the same name as a {namesake.kind} of "
            f"{short(other.artifact.name)}, so {effect}."
        )
        yield Finding(FindingId.NAME_CLASH, severity, text.place, message, "Rename one of them.")


def _server_clashes(context: ProbeContext, other: ProbeContext) -> Iterator[Finding]:
    for ours, theirs in product(context.artifact.servers, other.artifact.servers):
        severity: Severity = "warning"
        if ours.listed_as == theirs.listed_as:
            severity, cause = "error", "the same name, so one hides the other"
        elif context.profile.servers.skips_same_command and _have_same_command(ours, theirs):
            cause = "the same command, so the client silently skips the later one"
        elif ours.name == theirs.name:
            cause = "the same name, and only their prefixes tell them apart"
        else:
            continue
        message = (
            f"The server {short(ours.name)} and the server {short(theirs.name)} of "
            f"{short(other.artifact.name)} have {cause}."
        )
        yield Finding(FindingId.SERVER_CLASH, severity, ours.place, message, "Rename one, or install only one of them.")


def _have_same_command(ours: Server, theirs: Server) -> bool:
    """A command that names the artifact's own files differs from the other once both are installed."""
    names_own_files = any(launch.script for launch in ours.launches) or PLUGIN in " ".join(ours.argv)
    return bool(ours.argv) and ours.argv == theirs.argv and not names_own_files


def _hook_clashes(
    context: ProbeContext, other: ProbeContext, hook_input: HookInput, gaps: list[Gap]
) -> Iterator[Finding]:
    """Send one input to the hooks of both artifacts. Those that give no answer are added to `gaps`."""
    ours, theirs = replies(context, hook_input), replies(other, hook_input)
    gaps += [reply.gap for reply in ours if reply.answer is None]
    gaps += [_gap_of(other, reply.gap) for reply in theirs if reply.answer is None]
    for our_reply, their_reply in product(ours, theirs):
        our_answer, their_answer = our_reply.answer, their_reply.answer
        if our_answer is None or their_answer is None:
            continue
        hook = our_reply.trial.hook
        both = (
            f"On the same {short(hook_input.label)}, {hook.id} and {their_reply.trial.hook.id} "
            f"of {short(other.artifact.name)}"
        )
        if "allow" in (our_answer.decision, their_answer.decision) and (our_answer.blocks or their_answer.blocks):
            message = f"{both} say {our_answer.decision} and {their_answer.decision}; the refusal overrides the allow."
            fix = "Have the allowing hook stay silent on calls that it does not vouch for."
            yield Finding(FindingId.DECISION_OVERRIDDEN, "warning", hook.place, message, fix)
        our_rewrite, their_rewrite = _rewrite(context, our_reply), _rewrite(other, their_reply)
        if our_rewrite and their_rewrite and our_rewrite != their_rewrite:
            message = f"{both} both rewrite the tool's input, and only the last to finish takes effect."
            fix = "Let only one hook rewrite a tool's input."
            yield Finding(FindingId.REWRITE_CONFLICT, "error", hook.place, message, fix)


def _rewrite(context: ProbeContext, reply: Reply) -> str | None:
    """Return the tool input that a hook asks for instead, without the paths of its own sandbox."""
    if reply.answer and reply.answer.rewrite:
        return context.installation().neutral(repr(reply.answer.rewrite))
    return None
