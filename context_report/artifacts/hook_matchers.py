"""Whether a hook's matcher and condition can ever let it fire."""

import difflib

from context_report._util.text import short, some
from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.components import Hook
from context_report.profiles import matchers
from context_report.profiles.hook_inputs import hook_inputs_for
from context_report.profiles.registry import all_profiles
from context_report.statement.finding_ids import FindingId


def check_trigger(reader: ArtifactBuilder, hook: Hook) -> bool:
    """Report a dead or ignored matcher. False if nothing can reach the hook."""
    profile, event, matcher = reader.profile, hook.event, hook.matcher
    quoted = f'The matcher "{short(matcher)}" of {hook.id}'
    if not event.matches and matcher not in (None, "", "*", ".*"):
        message = f"{quoted} is ignored: {reader.client} runs the hook on every {event.name}."
        # On these two the author surely meant to filter, and the hook runs far more often than meant.
        report = reader.tolerated if event.role in ("UserPromptSubmit", "Stop") else reader.noted
        report(FindingId.MATCHER_IGNORED, hook.place, message, "Remove it, and filter inside the hook.")
    if hook_inputs_for(profile, event, matcher, hook.condition):
        _check_alternatives(reader, hook, quoted)
        return True
    if hook_inputs_for(profile, event, matcher, None):
        cause = "fits no tool that its matcher lets through" if event.matches == "tool" else "works only on tool events"
        message = f'The condition `if`: "{short(hook.condition)}" {cause}, so {hook.id} never fires.'
        reader.rejected(
            FindingId.CONDITION_DEAD, hook.place, message, "Give one rule, such as Bash(git push *), on a tool event."
        )
    else:
        reader.dead_hooks.append(hook)
    return False


def report_dead_matchers(reader: ArtifactBuilder) -> None:
    """Once all hooks are read, since one that names a tool which this client lacks may only repeat another."""
    for hook in reader.dead_hooks:
        cause, fix = _why_dead(reader, hook, hook.matcher or "")
        message = f'The matcher "{short(hook.matcher)}" of {hook.id} {cause}, so the hook never fires.'
        if _is_spare(reader, hook):
            reader.noted(
                FindingId.MATCHER_DEAD, hook.place, f"{message} The same command runs on the tool that it meant.", fix
            )
        else:
            reader.rejected(FindingId.MATCHER_DEAD, hook.place, message, fix)


def _is_spare(reader: ArtifactBuilder, hook: Hook) -> bool:
    """As MultiEdit is beside Edit."""
    name = hook.matcher or ""
    if hook.event.matches != "tool" or not hook.command or not name.isalnum():
        return False
    twins = (each for each in reader.hooks if (each.event, each.command_line) == (hook.event, hook.command_line))
    hook_inputs = (hook_inputs_for(reader.profile, each.event, each.matcher, None) for each in twins)
    reached = {hook_input.tool_name for found in hook_inputs for hook_input in found}
    meant = _meant(reader, hook, name)
    return meant in reached if meant else any(tool and name.endswith(tool) for tool in reached)


def check_own_server_names(reader: ArtifactBuilder) -> None:
    """A plugin's hook can miss the plugin's own tools, which the client renames with a prefix."""
    form = reader.profile.servers.tool_name
    for hook in (hook for hook in reader.hooks if hook.event.matches == "tool" and hook.matcher):
        names = [hook_input.tool_name for hook_input in hook_inputs_for(reader.profile, hook.event, hook.matcher, None)]
        for server in (server for server in reader.servers if server.listed_as != server.name):
            plain, real = (form.format(server=name, tool="") for name in (server.name, server.listed_as))
            renamed = [real + name.removeprefix(plain) for name in names if name.startswith(plain)]
            if renamed and not matchers.matches(hook.matcher, hook.event.syntax, renamed):
                message = (
                    f'The matcher "{short(hook.matcher)}" of {hook.id} misses the tools of this plugin\'s own server, '
                    f"which {reader.client} names {short(real)}TOOL, so the hook never fires on them."
                )
                reader.unreached(
                    FindingId.MATCHER_MISSES, hook.place, message, f"Write {short(real)}.* in the matcher."
                )


def _why_dead(reader: ArtifactBuilder, hook: Hook, matcher: str) -> tuple[str, str]:
    event = hook.event
    rule = matchers.parse_condition(matcher.partition("|")[0])
    if event.matches == "tool" and rule and rule[1] is not None:
        where = "in the handler's `if`" if "if" in reader.profile.hooks.honours else "inside the hook"
        cause = "is written like a permission rule, but is compared with the tool name alone"
        return cause, f'Use "{short(rule[0], 40)}" as the matcher, and test the arguments {where}.'
    if not matchers.is_valid(matcher, event.syntax):
        return f"is not a regular expression that {reader.client} accepts", "Mend it, or list exact names."
    if event.matches != "tool":
        return f"matches no `{event.matches}` of {event.name}", f"Use one of {', '.join(event.values)}."
    if matcher.startswith("mcp"):
        form = reader.profile.servers.tool_name.format(server="SERVER", tool=".*")
        return "matches no whole MCP tool name", f"Write it as {form}."
    close = [name for text in matchers.examples(matcher, event.syntax) if (name := _meant(reader, hook, text))]
    fix = f'Write "{"|".join(dict.fromkeys(close))}".' if close else "Use the tool names of this client."
    return f"matches no tool name of {reader.client} (names are case-sensitive)", fix


def _meant(reader: ArtifactBuilder, hook: Hook, text: str) -> str | None:
    """This client's name for a tool that is misspelt, or is named as another client names it."""
    common = {tool.common or tool.name for other in all_profiles() if (tool := other.tools.get(text))}
    names = {
        (tool.common if hook.event.common_tool_names and tool.common else tool.name): tool
        for tool in reader.profile.tools.values()
    }
    for name, tool in names.items():
        if name.lower() == text.lower() or (tool.common or tool.name) in common:
            return name
    return next(iter(difflib.get_close_matches(text, list(names), n=1, cutoff=0.8)), None)


def _check_alternatives(reader: ArtifactBuilder, hook: Hook, quoted: str) -> None:
    """A live matcher can still hold a misspelt name, and so miss a tool that it was meant to cover."""
    if hook.event.matches != "tool" or not hook.matcher or "|" not in hook.matcher or "(" in hook.matcher:
        return
    profile, event = reader.profile, hook.event
    dead = [
        part.strip() for part in hook.matcher.split("|") if part and not hook_inputs_for(profile, event, part, None)
    ]
    reached = {hook_input.tool_name for hook_input in hook_inputs_for(profile, event, hook.matcher, None)}
    if missed := [name for part in dead if (name := _meant(reader, hook, part)) and name not in reached]:
        message = f"{quoted} misses {some(missed)}: no tool is named {some([short(part, 30) for part in dead])}."
        reader.weakened(FindingId.MATCHER_MISSES, hook.place, message, "Spell the names as this client does.")
