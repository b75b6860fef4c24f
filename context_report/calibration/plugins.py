"""Plugins: which manifests are read, where each part is looked for, and what naming it in the manifest does."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from context_report.calibration import sample_components as specimens
from context_report.calibration.amendments import Amendment, Data, choices, setting, toggling
from context_report.calibration.checks import Check, Experiment
from context_report.calibration.samples import Exhibit, Eye, Gallery
from context_report.calibration.component_folders import KINDS, manifest, usual_layout
from context_report.calibration.configs import BLEMISHES
from context_report.calibration.harness import Files, document, mark
from context_report.profiles.profile import Layout, Profile

PARTS = (*KINDS.values(), "hooks", "mcpServers", "rules", "contextFileName")

_SCHEMAS = "https://agent-plugins.org/schemas/1.0.0"
_NAMED = {"skills": "extra", "commands": "extra", "hooks": "extra.json", "mcpServers": "extra.json"}


def experiments(gallery: Gallery) -> Iterator[Experiment]:
    for build in (_Plugins.manifests, _Plugins.defaults, _Plugins.keys, _Plugins.blemishes):
        yield list(build(_Plugins(gallery)))


def _in_layout(schema: str, key: Sequence[str], amendment: Any) -> Amendment:
    """`amendment` makes one for a key. Layouts are told apart by their schemas, as a user may reorder them."""

    def amend(data: Data, observed: str) -> None:
        index = {each.get("schema", ""): index for index, each in enumerate(data["layouts"])}[schema]
        amendment(("layouts", index, *key))(data, observed)

    return amend


def _toggle(schema: str, key: Sequence[str], item: str) -> Amendment:
    return _in_layout(schema, key, lambda whole: toggling(whole, item))


def _modes(part: str) -> list[Amendment]:
    def mode(value: str | None) -> Amendment:
        return _in_layout("", ("keys", part), lambda whole: setting(whole, value))

    return [mode(value) for value in ("add", "replace", "fallback", None)]


class _Plugins:
    """A plugin for each check, all installed at once."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._lab, self._exhibits = gallery, gallery.lab, list[Exhibit]()
        self._usual = usual_layout(gallery.lab.reference)

    def _check(
        self, id: str, description: str, files: Files, labels: Mapping[str, str], amendments: Sequence[Amendment]
    ) -> Check:
        """`labels` gives, for each thing that may load, what tells that it did."""
        commands = tuple(map(specimens.hook_command, labels.values()))
        self._exhibits.append(Exhibit("plugin", mark(id), files, commands))

        def measure(eye: Eye) -> str:
            text = eye(self._exhibits)
            return " and ".join(word for word, label in labels.items() if label in text) or "not loaded"

        return self._gallery.check(id, description, measure, amendments)

    def _part(self, part: str, path: str, label: str, schema: str = "") -> tuple[str, str]:
        if part == "hooks":
            return path, document(".json", specimens.start_hooks(self._lab, label))
        if part == "mcpServers":
            # Some clients take two servers with one command line for the same.
            server = specimens.server(instructions=mark("use", label))
            if schema:  # It allows no absolute path as the command.
                server = {"type": "stdio", "command": "env", "args": [server["command"], *server["args"]]}
            declared = {"$schema": f"{_SCHEMAS}/mcp.schema.json"} if schema else {}
            return path, document(".json", {**declared, "mcpServers": {label: server}})
        if part in ("rules", "contextFileName"):
            return (f"{path}/rule.md" if part == "rules" else path), f"{label}\n"
        kind = next(kind for kind, each in KINDS.items() if each == part)
        rules = self._lab.reference.prose.get((kind, "plugin"))
        file = specimens.prose_path(kind, path, label, rules.suffixes[0] if rules else ".md")
        return file, specimens.prose(file, label, kind=kind)

    def _manifest(self, id: str, layout: Layout, path: str = "", **keys: Any) -> tuple[str, str]:
        declared = {"$schema": f"{_SCHEMAS}/plugin.schema.json"} if layout.schema else {}
        return manifest(path or layout.manifests[0], mark(id), declared | keys)

    def manifests(self) -> Iterator[Check]:
        """A client that needs no manifest finds the default skill anyway, so each manifest names another."""
        for path in [*self._lab.pool(lambda profile: usual_layout(profile).manifests), ""]:
            id = f"discovery.manifest.{path or 'none'}"
            labels = {word: mark(id, word) for word in ("default", "named")}
            skills = (self._part("skills", "skills", labels["default"]), self._part("skills", "extra", labels["named"]))
            files = (self._manifest(id, self._usual, path, skills="./extra"), *skills) if path else skills
            amendments = [_toggle("", ("manifests",), path), *choices(("plugins", "manifest_required"), True, False)]
            has = f"a {path} that names a second folder of skills" if path else "no manifest"
            yield self._check(id, f"A plugin has {has}", files, labels, amendments)

    def defaults(self) -> Iterator[Check]:
        for layout in self._lab.reference.layouts:
            for part in PARTS:
                for path in self._places(layout, part):
                    id = f"discovery.{'portable-' if layout.schema else ''}plugin-{part}.{path}"
                    files = (self._manifest(id, layout), self._part(part, path, mark(id, "part"), layout.schema))
                    what = f"A plugin{' with the Agent Plugins schema' if layout.schema else ''} has {part} in {path}"
                    amendments = [_toggle(layout.schema, ("defaults", part), path)]
                    yield self._check(id, what, files, {"loaded": mark(id, "part")}, amendments)
        id = "discovery.plugin-root-skill"
        files = (self._manifest(id, self._usual), ("SKILL.md", specimens.prose("SKILL.md", mark(id, "part"))))
        amendments = choices(("plugins", "root_skill"), True, False)
        yield self._check(id, "A plugin has a SKILL.md at its root", files, {"loaded": mark(id, "part")}, amendments)

    def _places(self, layout: Layout, part: str) -> list[str]:
        def pick(profile: Profile) -> Iterator[str]:
            for each in (each for each in profile.layouts if each.schema == layout.schema):
                yield from each.defaults.get(part, ())

        return self._lab.pool(pick)

    def keys(self) -> Iterator[Check]:
        for part, default in ((part, paths[0]) for part, paths in self._usual.defaults.items() if part in PARTS[:5]):
            id = f"discovery.manifest-key.{part}"
            labels = {word: mark(id, word) for word in ("default", "named")}
            named = self._part(part, _NAMED.get(part, "extra"), labels["named"])
            # Some clients take subagents only file by file.
            own = self._manifest(
                id, self._usual, "", **{part: [f"./{named[0]}"] if part == "agents" else f"./{_NAMED[part]}"}
            )
            files = (own, named, self._part(part, default, labels["default"]))
            yield self._check(id, f"A manifest names other {part} than {default}", files, labels, _modes(part))
        id = "discovery.inline-server"
        own = self._manifest(id, self._usual, mcpServers={mark(id, "part"): specimens.server()})
        yield self._check(id, "A manifest holds a server", (own,), {"loaded": mark(id, "part")}, _modes("mcpServers"))

    def blemishes(self) -> Iterator[Check]:
        roles = {"manifest": "skills", "plugin-hooks": "hooks", "plugin-servers": "mcpServers"}
        for role, part in ((role, part) for role, part in roles.items() if part in self._usual.defaults):
            for blemish, (description, start) in BLEMISHES.items():
                id = f"parsing.{role}.{blemish}"
                files = [
                    self._manifest(id, self._usual),
                    self._part(part, self._usual.defaults[part][0], mark(id, "part")),
                ]
                path, text = files.pop(0 if role == "manifest" else 1)
                amendments = [toggling((f"tolerates_{blemish}",), role)]
                amendments += choices(("plugins", "survives_bad_manifest"), True, False)
                labels = {"loaded": mark(id, "part")}
                yield self._check(
                    id, f"A plugin's {path} {description}", (*files, (path, start + text)), labels, amendments
                )
