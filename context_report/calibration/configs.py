"""Checks which of a project's files of hooks and MCP servers are read, and what the model gets of a server."""

from collections.abc import Iterator

from context_report.artifacts.servers import server_entry
from context_report.calibration import sample_components
from context_report.calibration.amendments import choices, number_in, setting, toggling
from context_report.calibration.checks import Check, Experiment
from context_report.calibration.harness import Harness, example_path, serialize, unique_name
from context_report.calibration.limit_search import kept_start, numbered_text
from context_report.calibration.samples import (
    Load,
    Sample,
    SampleLoader,
    loaded_together,
    loads_without_rivals,
    presence,
)

LONG_TEXT = 20_000
JSON_FLAWS = {"bom": ("starts with a BOM", "\ufeff"), "comments": ("holds a comment", "// A comment\n")}


def experiments(loader: SampleLoader) -> Iterator[Experiment]:
    """Yield the experiments on configuration files."""
    if loader.harness.reference.events:
        yield list(_files(loader, "hooks"))
    yield list(_files(loader, "servers"))
    yield list(_server_texts(loader))
    yield list(_flawed_json(loader))


def _sample(harness: Harness, part: str, path: str, label: str, start: str = "") -> Sample:
    """Return a file with one hook or one server. `start` is a flaw to put in front of its text."""
    if part == "hooks":
        text = start + serialize(path, sample_components.start_hooks(harness, label))
        return Sample("hook", path, ((path, text),), (sample_components.hook_command(label),), malformed=bool(start))
    rules = harness.reference.servers
    if path.endswith(".toml") or path in rules.files:
        servers = {rules.key: {label: server_entry(rules, sample_components.server_command())}}
    else:
        servers = {"mcpServers": {label: sample_components.server()}}
    text = start + serialize(path, servers)
    return Sample("mcp-server", path, ((path, text),), malformed=bool(start))


def _files(loader: SampleLoader, part: str) -> Iterator[Check]:
    harness = loader.harness
    paths = {
        pattern: example_path(pattern)
        for pattern in harness.from_all_profiles(lambda profile: getattr(profile, part).files)
    }
    samples = {unique_name(path): _sample(harness, part, path, unique_name(path)) for path in paths.values()}

    def alone(pattern: str) -> Check:
        return loader.check(
            f"discovery.{part}.{pattern}",
            f"A project's {part} in {pattern}",
            lambda load: loads_without_rivals(load, samples, unique_name(paths[pattern])),
            [toggling((part, "files"), pattern)],
        )

    yield from map(alone, paths)
    amendments = choices(("servers", "first_file_only"), True, False)
    yield loader.check(
        f"discovery.{part}-together",
        f"The files of {part} read when all are there",
        lambda load: loaded_together(load, samples),
        amendments,
    )


def _server_texts(loader: SampleLoader) -> Iterator[Check]:
    rules, name = loader.harness.reference.servers, unique_name("server")
    path, labels = rules.files[0], {part: unique_name(part) for part in ("description", "instructions")}
    texts = [numbered_text(label, LONG_TEXT) for label in labels.values()]
    server = server_entry(rules, sample_components.server_command(*texts))
    samples = [Sample("mcp-server", path, ((path, serialize(path, {rules.key: {name: server}})),))]

    def tool_name(load: Load) -> str:
        return sample_components.spelling(load(samples), server=name, tool=sample_components.TOOL)

    def text_check(part: str, key: str, *shapes: object) -> Check:
        def measure(load: Load) -> str:
            length = kept_start(labels[part], LONG_TEXT, load(samples))
            if length == LONG_TEXT:
                return "whole"
            return f"first {length} characters" if length else "not sent"

        amendments = [setting(("servers", "text_limit"), number_in), *choices(("servers", key), *shapes)]
        return loader.check(
            f"cap.server-{part}", f"An MCP {part} text of {LONG_TEXT:,} characters", measure, amendments
        )

    amendments = [setting(("servers", "tool_name"), lambda observed: observed)]
    yield loader.check("discovery.server-tool-name", "The name of an MCP server's tool", tool_name, amendments)
    whole = {"name": "{name}", "description": "{description}", "parameters": "{schema}"}
    yield text_check("description", "listing", "{name}", whole)
    yield text_check("instructions", "instructions", "{text}", None)


def _flawed_json(loader: SampleLoader) -> Iterator[Check]:
    harness = loader.harness
    for part in ("hooks", "servers"):
        files = getattr(harness.reference, part).files
        path = example_path(files[0]) if files else ""
        if not path.endswith(".json"):
            continue
        for flaw, (description, start) in JSON_FLAWS.items():
            yield loader.check(
                f"parsing.project-{part}.{flaw}",
                f"A project's file of {part} {description}",
                presence([_sample(harness, part, path, unique_name(part, flaw), start)], unique_name(part, flaw)),
                [toggling((f"tolerates_{flaw}",), f"project-{part}")],
            )
