"""Checks which plugin manifests are read, where each part is looked for, and what naming it in the manifest does."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from context_report.artifacts.manifest import default_layout
from context_report.calibration import sample_components
from context_report.calibration.amendments import Amendment, Data, Key, choices, setting, toggling
from context_report.calibration.checks import Check, Experiment
from context_report.calibration.component_folders import KINDS, manifest
from context_report.calibration.configs import JSON_FLAWS
from context_report.calibration.harness import Files, serialize, unique_name
from context_report.calibration.samples import Load, Sample, SampleLoader
from context_report.profiles.profile import Layout, Profile

PARTS = (*KINDS.values(), "hooks", "mcpServers", "rules", "contextFileName")

_SCHEMAS = "https://agent-plugins.org/schemas/1.0.0"
_NAMED = {"skills": "extra", "commands": "extra", "hooks": "extra.json", "mcpServers": "extra.json"}


def experiments(loader: SampleLoader) -> Iterator[Experiment]:
    """Yield the experiments on plugins."""
    for build in (_Plugins.manifests, _Plugins.defaults, _Plugins.keys, _Plugins.flawed_json):
        yield list(build(_Plugins(loader)))


def _in_layout(schema: str, key: Sequence[str], amendment: Callable[[Key], Amendment]) -> Amendment:
    """Return an amendment of a key in one plugin layout. `amendment` makes one from the key's full path.

    Layouts are told apart by their schemas, as a user may reorder them.
    """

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
    """Builds the checks of one experiment. Each check has a plugin of its own, and all are installed at once."""

    def __init__(self, loader: SampleLoader) -> None:
        self._loader, self._harness, self._samples = loader, loader.harness, list[Sample]()
        self._usual = default_layout(loader.harness.reference)

    def _check(
        self, id: str, description: str, files: Files, labels: Mapping[str, str], amendments: Sequence[Amendment]
    ) -> Check:
        """Add a plugin and return its check. `labels` maps each thing that may load to the text that shows it did."""
        commands = tuple(map(sample_components.hook_command, labels.values()))
        self._samples.append(Sample("plugin", unique_name(id), files, commands))

        def measure(load: Load) -> str:
            text = load(self._samples)
            return " and ".join(word for word, label in labels.items() if label in text) or "not loaded"

        return self._loader.check(id, description, measure, amendments)

    def _part(self, part: str, path: str, label: str, schema: str = "") -> tuple[str, str]:
        """Return the path and text of a file that gives a plugin this part."""
        if part == "hooks":
            return path, serialize(".json", sample_components.start_hooks(self._harness, label))
        if part == "mcpServers":
            # Some clients take two servers with one command line for the same.
            server = sample_components.server(instructions=unique_name("use", label))
            if schema:  # It allows no absolute path as the command.
                server = {"type": "stdio", "command": "env", "args": [server["command"], *server["args"]]}
            declared = {"$schema": f"{_SCHEMAS}/mcp.schema.json"} if schema else {}
            return path, serialize(".json", {**declared, "mcpServers": {label: server}})
        if part in ("rules", "contextFileName"):
            return (f"{path}/rule.md" if part == "rules" else path), f"{label}\n"
        kind = next(kind for kind, each in KINDS.items() if each == part)
        rules = self._harness.reference.prose.get((kind, "plugin"))
        file = sample_components.component_path(kind, path, label, rules.suffixes[0] if rules else ".md")
        return file, sample_components.component_text(file, label, kind=kind)

    def _manifest(self, id: str, layout: Layout, path: str = "", **keys: Any) -> tuple[str, str]:
        declared = {"$schema": f"{_SCHEMAS}/plugin.schema.json"} if layout.schema else {}
        return manifest(path or layout.manifests[0], unique_name(id), declared | keys)

    def manifests(self) -> Iterator[Check]:
        """Check each place for a manifest. The default skill may load without one, so each names a second folder."""
        for path in [*self._harness.from_all_profiles(lambda profile: default_layout(profile).manifests), ""]:
            id = f"discovery.manifest.{path or 'none'}"
            labels = {word: unique_name(id, word) for word in ("default", "named")}
            skills = (self._part("skills", "skills", labels["default"]), self._part("skills", "extra", labels["named"]))
            files = (self._manifest(id, self._usual, path, skills="./extra"), *skills) if path else skills
            amendments = [_toggle("", ("manifests",), path), *choices(("plugins", "manifest_required"), True, False)]
            has = f"a {path} that names a second folder of skills" if path else "no manifest"
            yield self._check(id, f"A plugin has {has}", files, labels, amendments)

    def defaults(self) -> Iterator[Check]:
        """Check each default place of each part."""
        for layout in self._harness.reference.layouts:
            for part in PARTS:
                for path in self._places(layout, part):
                    id = f"discovery.{'portable-' if layout.schema else ''}plugin-{part}.{path}"
                    files = (self._manifest(id, layout), self._part(part, path, unique_name(id, "part"), layout.schema))
                    what = f"A plugin{' with the Agent Plugins schema' if layout.schema else ''} has {part} in {path}"
                    amendments = [_toggle(layout.schema, ("defaults", part), path)]
                    yield self._check(id, what, files, {"loaded": unique_name(id, "part")}, amendments)
        id = "discovery.plugin-root-skill"
        files = (
            self._manifest(id, self._usual),
            ("SKILL.md", sample_components.component_text("SKILL.md", unique_name(id, "part"))),
        )
        amendments = choices(("plugins", "root_skill"), True, False)
        yield self._check(
            id, "A plugin has a SKILL.md at its root", files, {"loaded": unique_name(id, "part")}, amendments
        )

    def _places(self, layout: Layout, part: str) -> list[str]:
        def pick(profile: Profile) -> Iterator[str]:
            for each in profile.layouts:
                if each.schema == layout.schema:
                    yield from each.defaults.get(part, ())

        return self._harness.from_all_profiles(pick)

    def keys(self) -> Iterator[Check]:
        """Check whether a path in the manifest adds to a part's default place or replaces it."""
        for part, paths in self._usual.defaults.items():
            if part not in PARTS[:5]:
                continue
            default = paths[0]
            id = f"discovery.manifest-key.{part}"
            labels = {word: unique_name(id, word) for word in ("default", "named")}
            named = self._part(part, _NAMED.get(part, "extra"), labels["named"])
            # Some clients take subagents only file by file.
            value = [f"./{named[0]}"] if part == "agents" else f"./{_NAMED[part]}"
            own = self._manifest(id, self._usual, "", **{part: value})
            files = (own, named, self._part(part, default, labels["default"]))
            yield self._check(id, f"A manifest names other {part} than {default}", files, labels, _modes(part))
        id = "discovery.inline-server"
        own = self._manifest(id, self._usual, mcpServers={unique_name(id, "part"): sample_components.server()})
        yield self._check(
            id, "A manifest holds a server", (own,), {"loaded": unique_name(id, "part")}, _modes("mcpServers")
        )

    def flawed_json(self) -> Iterator[Check]:
        """Check which flaws the client tolerates in a plugin's JSON files."""
        roles = {"manifest": "skills", "plugin-hooks": "hooks", "plugin-servers": "mcpServers"}
        for role, part in roles.items():
            if part not in self._usual.defaults:
                continue
            for flaw, (description, start) in JSON_FLAWS.items():
                id = f"parsing.{role}.{flaw}"
                files = [
                    self._manifest(id, self._usual),
                    self._part(part, self._usual.defaults[part][0], unique_name(id, "part")),
                ]
                path, text = files.pop(0 if role == "manifest" else 1)
                amendments = [toggling((f"tolerates_{flaw}",), role)]
                amendments += choices(("plugins", "survives_bad_manifest"), True, False)
                labels = {"loaded": unique_name(id, "part")}
                yield self._check(
                    id, f"A plugin's {path} {description}", (*files, (path, start + text)), labels, amendments
                )
