"""Collects every experiment, and says what none of them tests."""

from context_report.calibration import (
    configs,
    guards,
    hook_context,
    hook_runtime,
    instructions,
    matchers,
    plugins,
    size_limits,
    text_components,
    user_commands,
)
from context_report.calibration.checks import Experiment
from context_report.calibration.component_folders import KINDS
from context_report.calibration.harness import Harness
from context_report.calibration.samples import SampleLoader

GROUPS = ("fault", "matcher", "discovery", "parsing", "cap", "context", "runtime")


def experiments(harness: Harness) -> list[Experiment]:
    """Return every experiment, without running any."""
    loader = SampleLoader(harness)
    found: list[Experiment] = []
    if harness.reference.events:
        for module in (guards, matchers, hook_context, hook_runtime):
            found += module.experiments(harness)
    for module in (instructions, text_components, size_limits, configs):
        found += module.experiments(loader)
    if user_commands.can_be_called(harness):
        found += user_commands.experiments(harness)
    if harness.reference.layouts:
        found += plugins.experiments(loader)
    return found


def unchecked(harness: Harness) -> list[str]:
    """Return sentences on what the tested profile holds and no behaviour tests."""
    profile = harness.tested
    unlisted = sorted(
        {f"{kind}s" for (kind, _), rules in profile.prose.items() if not rules.listing or kind not in KINDS}
    )
    lines = _unchecked_of_hooks(harness) if harness.reference.events else ["Hooks, and the client's own tools."]
    if not harness.reference.layouts:
        lines.append("Plugins, as the profile has no layout for one.")
    if unlisted:
        beyond = ", beyond calling a few sound commands" if user_commands.can_be_called(harness) else ""
        lines.append(f"Where {' and '.join(unlisted)} are found, and how they are read{beyond}.")
    lines += [
        "Frontmatter beyond the flaws tried: names, tools, models, hooks, and the conversion of commands.",
        "The exact text of listings and wrappers, and the names of built-in commands and subagents.",
        "Marketplaces, the validation of manifests, and language servers.",
        "MCP transports, variables, working folders, the limit on names, and invalid tools.",
        (
            f"Limits beyond what is tried: {text_components.DEEPEST} levels of folders, "
            f"{instructions.MOST_HOPS} imports, "
            f"{size_limits.LONG_DESCRIPTION:,} characters of description, {configs.LONG_TEXT:,} of MCP text, "
            f"{hook_context.LONG_OUTPUT:,} of hook output; the listing's budget to within one entry; "
            "the size of a file, other than a skill or instructions for which a profile names a limit."
        ),
    ]
    return lines


def _unchecked_of_hooks(harness: Harness) -> list[str]:
    events = [name for name, event in harness.tested.events.items() if event.role not in hook_runtime.ROLES]
    called = [tool.name for tool in matchers.called_tools(harness).values()]
    lines = []
    if events:
        lines.append(f"The events {', '.join(events)}.")
    lines.append("Decisions on other events than a shell command and the prompt, and a hook's rewriting of a call.")
    if not harness.client.driver.survives_ask:
        lines.append("A guard that asks the user, as the client then waits for ever.")
    return [
        *lines,
        f"The names of other tools than {', '.join(called)}, and every tool's input and response.",
        "Default timeouts, whether hooks run in parallel, hooks that are not commands, and malformed registrations.",
        "Whether a hook follows the agent or stays in the project, on a client whose agent cannot leave it.",
    ]
