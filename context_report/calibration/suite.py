"""Every experiment, and what none of them tests."""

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
)
from context_report.calibration.checks import Experiment
from context_report.calibration.samples import Gallery
from context_report.calibration.component_folders import KINDS
from context_report.calibration.harness import Lab

GROUPS = ("fault", "matcher", "discovery", "parsing", "cap", "context", "runtime")


def experiments(lab: Lab) -> list[Experiment]:
    gallery = Gallery(lab)
    hooks = (each for module in (guards, matchers, hook_context, hook_runtime) for each in module.experiments(lab))
    files = (
        each
        for module in (instructions, text_components, size_limits, configs, plugins)
        for each in module.experiments(gallery)
    )
    return [*hooks, *files]


def unchecked(lab: Lab) -> list[str]:
    profile = lab.tested
    events = [name for name, event in profile.events.items() if event.role not in hook_runtime.ROLES]
    called = [tool.name for tool in matchers.called_tools(lab).values()]
    unlisted = sorted(
        {f"{kind}s" for (kind, _), rules in profile.prose.items() if not rules.listing or kind not in KINDS}
    )
    lines = [
        events and f"The events {', '.join(events)}.",
        "Decisions on other events than a shell command and the prompt, and a hook's rewriting of a call.",
        not lab.client.driver.survives_ask and "A guard that asks the user, as the client then waits for ever.",
        f"The names of other tools than {', '.join(called)}, and every tool's input and response.",
        "Default timeouts, whether hooks run in parallel, hooks that are not commands, and malformed registrations.",
        "Whether a hook follows the agent or stays in the project, on a client whose agent cannot leave it.",
        unlisted and f"Where {' and '.join(unlisted)} are found, and how they are read.",
        "Frontmatter beyond the flaws tried: names, tools, models, hooks, and the conversion of commands.",
        "The exact text of listings and wrappers, and the names of built-in commands and subagents.",
        "Marketplaces, the validation of manifests, and language servers.",
        "MCP transports, variables, working folders, the limit on names, and invalid tools.",
        (
            f"Limits beyond what is tried: {text_components.DEEPEST} levels of folders, {instructions.MOST_HOPS} imports, "
            f"{size_limits.LONG_DESCRIPTION:,} characters of description, {configs.LONG_TEXT:,} of MCP text, "
            f"{hook_context.LONG_OUTPUT:,} of hook output; the listing's budget to within one entry; "
            "the size of a file, other than a skill or instructions for which a profile names a limit."
        ),
    ]
    return [line for line in lines if isinstance(line, str)]
