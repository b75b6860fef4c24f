"""Checks whether a hook's matcher and condition can ever let it fire."""

import difflib
from collections.abc import Iterable

from context_report._util.text import short, some
from context_report.artifacts import shared_hooks
from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.components import Hook
from context_report.artifacts.dropped_parts import drop_hooks
from context_report.artifacts.known_clients import COMMON_TOOL_NAMES
from context_report.profiles import matchers
from context_report.profiles.hook_inputs import hook_inputs_for
from context_report.statement.finding_ids import FindingId


def check_trigger(builder: ArtifactBuilder, hook: Hook) -> bool:
    """Check a hook's matcher and condition, and return whether any input can reach the hook."""
    profile, event, matcher = builder.profile, hook.event, hook.matcher
    quoted = f'The matcher "{short(matcher)}" of {hook.id}'
    if not event.matches and matcher not in (None, "", "*", ".*"):
        message = f"{quoted} is ignored: {builder.client} runs the hook on every {event.name}."
        # On these two the author surely meant to filter, and the hook runs far more often than meant.
        report = builder.tolerated if event.role in ("UserPromptSubmit", "Stop") else builder.noted
        report(FindingId.MATCHER_IGNORED, hook.place, message, "Remove it, and filter inside the hook.")
    if hook_inputs_for(profile, event, matcher, hook.condition):
        _check_alternatives(builder, hook, quoted)
        return True
    if hook_inputs_for(profile, event, matcher, None):
        cause = "fits no tool that its matcher lets through" if event.matches == "tool" else "works only on tool events"
        message = f'The condition `if`: "{short(hook.condition)}" {cause}, so {hook.id} never fires.'
        builder.rejected(
            FindingId.CONDITION_DEAD, hook.place, message, "Give one rule, such as Bash(git push *), on a tool event."
        )
    else:
        builder.dead_hooks.append(hook)
    return False


def report_dead_matchers(builder: ArtifactBuilder) -> None:
    """Report the matchers that match nothing.

    Call it once all hooks are read, because one that names a tool which this client lacks may only repeat another.
    """
    for hook in builder.dead_hooks:
        cause, fix = _explain_dead_matcher(builder, hook, hook.matcher or "")
        message = f'The matcher "{short(hook.matcher)}" of {hook.id} {cause}, so the hook never fires.'
        if _is_spare(builder, hook):
            builder.noted(
                FindingId.MATCHER_DEAD, hook.place, f"{message} The same command runs on the tool that it meant.", fix
            )
        elif hook in builder.spare_hooks:
            message += " It seems meant for another client that the plugin ships for."
            builder.tolerated(FindingId.MATCHER_DEAD, hook.place, message, fix)
        else:
            builder.rejected(FindingId.MATCHER_DEAD, hook.place, message, fix)
            drop_hooks(builder, [hook])


def _is_spare(builder: ArtifactBuilder, hook: Hook) -> bool:
    """Return whether a live hook runs the same command on the tool that a dead one meant, as Edit for MultiEdit."""
    name = hook.matcher or ""
    if hook.event.matches != "tool" or not hook.command or not name.isalnum():
        return False
    reached: set[str] = set()
    for other in builder.hooks:
        if (other.event, other.command_line) == (hook.event, hook.command_line):
            reached.update(_tools_reached(builder, other))
    intended = _intended_tool(builder, hook, name)
    if intended:
        return intended in reached
    return any(tool and name.endswith(tool) for tool in reached)


def _tools_reached(builder: ArtifactBuilder, hook: Hook) -> list[str]:
    """Return the names of the tools that a hook's matcher lets through, whatever its condition."""
    return [hook_input.tool_name for hook_input in hook_inputs_for(builder.profile, hook.event, hook.matcher, None)]


def check_own_server_names(builder: ArtifactBuilder) -> None:
    """Report a plugin's hooks that miss the plugin's own tools, which the client renames with a prefix."""
    form = builder.profile.servers.tool_name
    prefixed = [server for server in builder.servers if server.listed_as != server.name]
    for hook in builder.hooks:
        if hook.event.matches != "tool" or not hook.matcher:
            continue
        names = _tools_reached(builder, hook)
        for server in prefixed:
            plain = form.format(server=server.name, tool="")
            real = form.format(server=server.listed_as, tool="")
            renamed = [real + name.removeprefix(plain) for name in names if name.startswith(plain)]
            if renamed and not matchers.matches(hook.matcher, hook.event.syntax, renamed):
                message = (
                    f'The matcher "{short(hook.matcher)}" of {hook.id} misses the tools of this plugin\'s own server, '
                    f"which {builder.client} names {short(real)}TOOL, so the hook never fires on them."
                )
                builder.unreached(
                    FindingId.MATCHER_MISSES, hook.place, message, f"Write {short(real)}.* in the matcher."
                )


def _explain_dead_matcher(builder: ArtifactBuilder, hook: Hook, matcher: str) -> tuple[str, str]:
    """Return why a matcher matches nothing, and the fix."""
    event = hook.event
    rule = matchers.parse_condition(matcher.partition("|")[0])
    if event.matches == "tool" and rule and rule[1] is not None:
        where = "in the handler's `if`" if "if" in builder.profile.hooks.honours else "inside the hook"
        cause = "is written like a permission rule, but is compared with the tool name alone"
        return cause, f'Use "{short(rule[0], 40)}" as the matcher, and test the arguments {where}.'
    if not matchers.is_valid(matcher, event.syntax):
        return f"is not a regular expression that {builder.client} accepts", "Mend it, or list exact names."
    if event.matches != "tool":
        return f"matches no `{event.matches}` of {event.name}", f"Use one of {', '.join(event.values)}."
    if matcher.startswith("mcp"):
        form = builder.profile.servers.tool_name.format(server="SERVER", tool=".*")
        return "matches no whole MCP tool name", f"Write it as {form}."
    close = _intended_tools(builder, hook, matchers.examples(matcher, event.syntax))
    fix = f'Write "{"|".join(dict.fromkeys(close))}".' if close else "Use the tool names of this client."
    sharers = shared_hooks.other_readers(builder.source, builder.profile, hook.place.path, event.name)
    if users := [each for each in sharers if hook_inputs_for(each, each.events[event.name], matcher, None)]:
        both = (
            f'write "{"|".join([short(matcher), *dict.fromkeys(close)])}"' if close else "add this client's tool to it"
        )
        fix = f"{users[0].title} reads the same entry and needs this matcher, so {both}."
    return f"matches no tool name of {builder.client} (names are case-sensitive)", fix


def _intended_tool(builder: ArtifactBuilder, hook: Hook, text: str) -> str | None:
    """Return this client's name for a tool that is misspelt, or is named as another client names it."""
    own_tools = builder.profile.tools
    common = set(COMMON_TOOL_NAMES.get(text, [text]))
    if text in own_tools:
        common.add(own_tools[text].common or text)
    tools_by_name = {}
    for tool in own_tools.values():
        name = tool.common if hook.event.common_tool_names and tool.common else tool.name
        tools_by_name[name] = tool
    for name, tool in tools_by_name.items():
        if name.lower() == text.lower() or (tool.common or tool.name) in common:
            return name
    return next(iter(difflib.get_close_matches(text, list(tools_by_name), n=1, cutoff=0.8)), None)


def _intended_tools(builder: ArtifactBuilder, hook: Hook, texts: Iterable[str]) -> list[str]:
    names = [_intended_tool(builder, hook, text) for text in texts]
    return [name for name in names if name]


def _check_alternatives(builder: ArtifactBuilder, hook: Hook, quoted: str) -> None:
    """Report a misspelt name in a matcher that still matches, and so misses one tool that it was meant for."""
    if hook.event.matches != "tool" or not hook.matcher or "|" not in hook.matcher or "(" in hook.matcher:
        return
    profile, event = builder.profile, hook.event
    dead = [
        part.strip() for part in hook.matcher.split("|") if part and not hook_inputs_for(profile, event, part, None)
    ]
    reached = _tools_reached(builder, hook)
    missed = [name for name in _intended_tools(builder, hook, dead) if name not in reached]
    if missed:
        message = f"{quoted} misses {some(missed)}: no tool is named {some([short(part, 30) for part in dead])}."
        builder.weakened(FindingId.MATCHER_MISSES, hook.place, message, "Spell the names as this client does.")
