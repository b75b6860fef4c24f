"""Finds out whether a rule that is limited to some files arrives once the model reads such a file."""

from collections.abc import Sequence
from dataclasses import replace

from context_report.artifacts.components import PROJECT, TextComponent
from context_report.artifacts.encoding import decode
from context_report.artifacts.rule_globs import expand
from context_report.clients.request_diff import body_arrived
from context_report.clients.scenario import Step
from context_report.probes.live.session import LiveSession
from context_report.profiles.pattern_examples import glob_examples
from context_report.profiles.templates import fill

_MOST_RULES = 8


def rules_that_arrive(live: LiveSession, texts: Sequence[TextComponent]) -> set[str]:
    """Return the files of the rules that were seen to arrive. Of any other, nothing is known."""
    tools = live.context.profile.tools.values()
    reader = next((tool for tool in tools if "Read" in (tool.name, tool.common)), None)
    files = {text: file for text in texts if text.status == "conditional" and (file := _file_in_scope(text))}
    rules = list(files)[:_MOST_RULES]
    if reader is None or not rules or not live.isolated:
        return set()
    steps = [Step(muted=live.prompt_guards([live.context]))]
    for rule in rules:
        call = live.client.driver.call(reader.name, fill(reader.input, {"file": files[rule]}))
        steps.append(Step([call], {files[rule]: b"alpha\n"}))
    sent = [text for phase in live.run([live.package()], steps).phases[1:] for text in phase.texts]
    return {rule.place.path for rule in rules if body_arrived(_unwrapped(live, rule), sent)}


def _unwrapped(live: LiveSession, rule: TextComponent) -> TextComponent:
    """Keep only the rule's own lines, since the client introduces a late rule in other words than an early one."""
    written = decode(live.context.artifact.source.read(rule.place.path))
    return replace(rule, on_demand="\n".join(line for line in rule.on_demand.splitlines() if line in written))


def _file_in_scope(rule: TextComponent) -> str | None:
    """Return a path in the project that one of a rule's globs matches."""
    for glob in rule.globs:
        for example in glob_examples(next(expand(glob), "")):
            if example and not example.startswith(("!", "/")) and ".." not in example.split("/"):
                return f"{PROJECT}/{example}"
    return None
