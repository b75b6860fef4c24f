"""A project's files of hooks and of MCP servers, and what the model gets of a server."""

from collections.abc import Iterator

from context_report.calibration import sample_components as specimens
from context_report.calibration.amendments import choices, number_in, setting, toggling
from context_report.calibration.checks import Check, Experiment
from context_report.calibration.samples import Exhibit, Eye, Gallery, in_turn, presence
from context_report.calibration.harness import Lab, document, example_path, mark
from context_report.calibration.limit_search import kept, ruler

LONG_TEXT = 20_000
BLEMISHES = {"bom": ("starts with a BOM", "\ufeff"), "comments": ("holds a comment", "// A comment\n")}


def experiments(gallery: Gallery) -> Iterator[Experiment]:
    yield list(_files(gallery, "hooks"))
    yield list(_files(gallery, "servers"))
    yield list(_server_texts(gallery))
    yield list(_blemished(gallery))


def _exhibit(lab: Lab, part: str, path: str, label: str, start: str = "") -> Exhibit:
    if part == "hooks":
        text = start + document(path, specimens.start_hooks(lab, label))
        return Exhibit("hook", path, ((path, text),), (specimens.hook_command(label),), fragile=bool(start))
    key = lab.reference.servers.key if path.endswith(".toml") else "mcpServers"
    text = start + document(path, {key: {label: specimens.server()}})
    return Exhibit("mcp-server", path, ((path, text),), fragile=bool(start))


def _files(gallery: Gallery, part: str) -> Iterator[Check]:
    lab = gallery.lab
    paths = {pattern: example_path(pattern) for pattern in lab.pool(lambda profile: getattr(profile, part).files)}
    exhibits = {mark(path): _exhibit(lab, part, path, mark(path)) for path in paths.values()}

    def alone(pattern: str) -> Check:
        return gallery.check(
            f"discovery.{part}.{pattern}",
            f"A project's {part} in {pattern}",
            lambda eye: in_turn(eye, exhibits, mark(paths[pattern])),
            [toggling((part, "files"), pattern)],
        )

    def all_at_once(eye: Eye) -> str:
        text = eye(list(exhibits.values()))
        return ", ".join(each.subject for label, each in exhibits.items() if label in text) or "none"

    yield from map(alone, paths)
    amendments = choices(("servers", "first_file_only"), True, False)
    yield gallery.check(
        f"discovery.{part}-together", f"The files of {part} read when all are there", all_at_once, amendments
    )


def _server_texts(gallery: Gallery) -> Iterator[Check]:
    rules, name = gallery.lab.reference.servers, mark("server")
    path, labels = rules.files[0], {part: mark(part) for part in ("description", "instructions")}
    server = specimens.server(*(ruler(label, LONG_TEXT) for label in labels.values()))
    exhibits = [Exhibit("mcp-server", path, ((path, document(path, {rules.key: {name: server}})),))]

    def tool_name(eye: Eye) -> str:
        return specimens.spelling(eye(exhibits), server=name, tool=specimens.TOOL)

    def text_check(part: str, key: str, *shapes: object) -> Check:
        def measure(eye: Eye) -> str:
            length = kept(labels[part], LONG_TEXT, eye(exhibits))
            return "whole" if length == LONG_TEXT else f"first {length} characters" if length else "not sent"

        amendments = [setting(("servers", "text_limit"), number_in), *choices(("servers", key), *shapes)]
        return gallery.check(
            f"cap.server-{part}", f"An MCP {part} text of {LONG_TEXT:,} characters", measure, amendments
        )

    amendments = [setting(("servers", "tool_name"), lambda observed: observed)]
    yield gallery.check("discovery.server-tool-name", "The name of an MCP server's tool", tool_name, amendments)
    whole = {"name": "{name}", "description": "{description}", "parameters": "{schema}"}
    yield text_check("description", "listing", "{name}", whole)
    yield text_check("instructions", "instructions", "{text}", None)


def _blemished(gallery: Gallery) -> Iterator[Check]:
    lab = gallery.lab
    for part in ("hooks", "servers"):
        path = example_path(getattr(lab.reference, part).files[0])
        for blemish, (description, start) in BLEMISHES.items() if path.endswith(".json") else ():
            yield gallery.check(
                f"parsing.project-{part}.{blemish}",
                f"A project's file of {part} {description}",
                presence([_exhibit(lab, part, path, mark(part, blemish), start)], mark(part, blemish)),
                [toggling((f"tolerates_{blemish}",), f"project-{part}")],
            )
