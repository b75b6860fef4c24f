"""Installs an artifact for a client: copies its own bytes to the places where a user would put them."""

import json
import posixpath
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.components import PLUGIN, PROJECT, Artifact, TextComponent
from context_report.artifacts.frontmatter import parse_frontmatter
from context_report.artifacts.manifest import all_manifest_paths
from context_report.artifacts.plugin import PARTS
from context_report.artifacts.project_locations import everyones_patterns, fits, project_patterns
from context_report.artifacts.sample_project import copy_artifact
from context_report.artifacts.servers import server_entry
from context_report.artifacts.source import join
from context_report.clients.drivers import DRIVERS
from context_report.clients.drivers.base import Handler
from context_report.clients.scenario import Package
from context_report.clients.shell_wrappers import key_of, wrapped_command_line
from context_report.profiles.profile import Profile, TextRules
from context_report.statement.finding_ids import FindingId

_COMMAND_KEYS = ("bash", "command")
_MOST_CONFIG_BYTES = 1 << 20
_MOST_CONFIG_DEPTH = 3
_TOLERANT = TextRules("", yaml="lenient", duplicate_keys=True)


def package_of(
    artifact: Artifact,
    profile: Profile,
    entry: Mapping[str, Any],
    *,
    time_limit: float | None = None,
    watched: bool = True,
) -> Package:
    """Return a package that installs the artifact, as a plugin or as files in the project.

    `entry` is its entry in a marketplace. A `time_limit`, in seconds, replaces the timeout of each of its hooks.
    Hooks that are not `watched` are left as they are.
    """
    in_plugin = artifact.in_plugin and artifact.kind != "instruction-file" and bool(profile.layouts)
    has_manifest = any(artifact.source.exists(path) for layout in profile.layouts for path in layout.manifests)
    needs_entry = any(part in entry for part in PARTS) or (profile.plugins.manifest_required and not has_manifest)
    installer = _Installer(artifact, profile, time_limit, needs_entry and bool(entry.get("atRoot")), watched)
    commands = [key_of(hook.command_line) for hook in artifact.hooks if hook.type == "command"]
    return Package(
        artifact.name,
        in_plugin,
        installer.fill_plugin if in_plugin else installer.fill_project,
        list(dict.fromkeys([*commands, *registered_commands(artifact, profile)])),
        entry if needs_entry else {},
        artifact.env,
        installer.instructions_home()[1],
    )


def is_put_in_place(artifact: Artifact, profile: Profile, component: TextComponent) -> bool:
    """Return whether a part is installed where its author put it or the client reads it, so that its absence tells.

    That is not so for a loose file which the profile rejects, nor for one whose place another file has taken.
    """
    if artifact.kind in ("plugin", "project") or component.kind == "import":
        return True
    if not component.loads:
        kind = "instruction-file" if component.kind == "instructions" else component.kind
        location = artifact.source.location_of(component.place.path) or component.place.path
        return artifact.source.is_placed or fits(location, everyones_patterns(kind, profile))
    own = profile.instructions.files
    if component.kind != "instructions" or fits(component.place.path, own):
        return True
    home = _usual_home(artifact, component, own)
    rivals = [each for each in _instruction_files(artifact) if _usual_home(artifact, each, own) == home]
    return rivals[0] is component


def collide(packages: Iterable[Package]) -> bool:
    """Return whether two packages would write different contents to one file of the project.

    JSON files do not count, as one of them can hold the entries of both.
    """
    taken: set[tuple[Path, bytes]] = set()
    for package in packages:
        if package.plugin:
            continue
        with tempfile.TemporaryDirectory(prefix="context-report-") as scratch:
            package.fill(Path(scratch), str)
            files = (file for file in Path(scratch).rglob("*") if file.is_file() and file.suffix != ".json")
            taken.update((file.relative_to(scratch), file.read_bytes()) for file in files)
    return len({path for path, _ in taken}) < len(taken)


def registered_commands(artifact: Artifact, profile: Profile) -> dict[str, str]:
    """Map each hook command in the artifact's JSON files to its file, whether or not the profile would load it."""
    found: dict[str, str] = {}
    for entry in artifact.source.tree.entries:
        path = entry.path
        if path.count("/") > _MOST_CONFIG_DEPTH or not path.endswith(".json") or "node_modules/" in path:
            continue
        for handler in _handlers(_read_config(artifact, profile, path)):
            found |= {handler[key]: path for key in _COMMAND_KEYS if _is_command(handler.get(key))}
    return found


def _is_command(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip()) and "\0" not in value


def _read_config(artifact: Artifact, profile: Profile, path: str) -> Any:
    source = artifact.source
    if source.status(path) != "file" or source.size(path) > _MOST_CONFIG_BYTES or source.is_import(path):
        return None
    tolerant = replace(profile, tolerates_bom=["any"], tolerates_comments=["any"])
    config = ArtifactBuilder(source, tolerant, artifact.name).config(path, "any")
    return config.data if config else None


def _handlers(document: Any) -> Iterator[dict[str, Any]]:
    """Yield the objects that have a command and are items of a list. A server's entry is never in a list."""
    pending = [document]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            yield from (each for each in value if isinstance(each, dict) and not set(_COMMAND_KEYS).isdisjoint(each))
            pending += value
        elif isinstance(value, dict):
            pending += value.values()


@dataclass(frozen=True)
class _Installer:
    """Writes one artifact into a plugin's folder or into the project."""

    artifact: Artifact
    profile: Profile
    time_limit: float | None
    holds_marketplace: bool
    """Whether the plugin is installed from a marketplace whose folder is its own."""
    watched: bool

    def fill_plugin(self, folder: Path, _: Callable[[str], str]) -> None:
        """Copy the artifact into a plugin's folder."""
        artifact = self.artifact
        mount = self._copy(folder, artifact.mount.removeprefix(PLUGIN))
        if artifact.kind == "plugin":
            self._configure(folder)
            if self.holds_marketplace:
                _remove_marketplaces(folder, self.profile)
            return
        # A single file that refers to a plugin's root is wrapped in the smallest plugin that the client accepts.
        layout = next(layout for layout in self.profile.layouts if not layout.schema)
        part = "hooks" if artifact.kind == "hook" else "mcpServers"
        manifest: dict[str, Any] = {"name": re.sub(r"[^\w-]", "-", artifact.name), "version": "1.0.0"}
        for path in self._configs()[:1]:
            homes = layout.defaults.get(part)
            if homes:
                _move(mount / path, folder / homes[0])
            else:
                manifest[part] = self._servers(lambda text: text.replace(PLUGIN, f"${{{layout.server_variables[0]}}}"))
        if not any((folder / path).exists() for path in all_manifest_paths() if path in layout.manifests):
            _write(folder / layout.manifests[0], json.dumps(manifest))

    def _configure(self, folder: Path) -> None:
        """Rewrite the plugin's manifests as if its user had set it up. One that loads nothing is left alone."""
        artifact = self.artifact
        loads = artifact.hooks or artifact.servers or any(component.loads for component in artifact.prose)
        if not loads:
            return
        for layout in self.profile.layouts:
            for path in layout.manifests:
                with suppress(OSError, ValueError, AttributeError, RecursionError):
                    manifest = json.loads((folder / path).read_bytes())
                    configured = DRIVERS[self.profile.name].configured(manifest)
                    if configured != manifest:
                        _write(folder / path, json.dumps(configured))

    def fill_project(self, project: Path, resolve: Callable[[str], str]) -> None:
        """Copy the artifact into the project, and put its parts where the client looks for them."""
        artifact, source = self.artifact, self.artifact.source
        if artifact.kind == "instruction-file":
            home = self.instructions_home()[0]
            mount = self._copy(project, home if source.is_folder else posixpath.dirname(home))
            if not source.is_folder and mount / source.name != project / home:
                (mount / source.name).replace(project / home)
            self._place_loose_instructions(project, mount)
            return
        mount = self._copy(project, artifact.mount.removeprefix(PROJECT))
        if artifact.kind == "hook":
            self._register_hooks(project, mount, resolve)
        elif artifact.kind == "mcp-server":
            self._register_servers(project, mount, resolve)
        elif artifact.kind != "project":
            self._place_text_components(project, mount)

    def instructions_home(self) -> tuple[str, str]:
        """Return where in the project the subject goes, and the folder from which an agent would read it."""
        source, own = self.artifact.source, self.profile.instructions.files
        if self.artifact.kind != "instruction-file" or source.is_folder:
            location = source.location if source.is_placed else None
            return location or ".", "."
        location = source.location or source.name
        if fits(location, own) or not any(component.loads for component in self.artifact.prose[:1]):
            return location, "."
        home, folder = _usual_home(self.artifact, self.artifact.prose[0], own), posixpath.dirname(location) or "."
        return (home, ".") if "/" in home else (join(folder, home), folder)

    def _place_loose_instructions(self, project: Path, mount: Path) -> None:
        own = self.profile.instructions.files
        if not self.artifact.source.is_folder:
            return
        for component in self.artifact.prose:
            file = mount / component.place.path
            is_nested = component.status == "conditional" and file.name in own
            is_loose = component.kind == "instructions" and component.loads and not is_nested
            if is_loose and not _is_discovered(file, project, own):
                home = project / _usual_home(self.artifact, component, own)
                if not home.exists():
                    _move(file, home)

    def _copy(self, folder: Path, below: str) -> Path:
        """Copy the artifact's files to `below` in `folder`, and return that place."""
        artifact, source = self.artifact, self.artifact.source
        mount = folder / join(below.lstrip("/") or ".")
        links = [entry.path for entry in source.tree.entries if entry.type == "link" and source.is_import(entry.path)]
        whole = [] if artifact.kind == "project" else ["." if source.is_folder else source.name]
        shipped = {*whole, *artifact.shipped, *source.imports, *links}
        copy_artifact(replace(artifact, shipped=sorted(shipped)), mount, folder, ())
        for path in {hook.place.path for hook in artifact.hooks if hook.args is not None or self.time_limit}:
            if self.watched and (mount / path).is_file() and not artifact.hooks[0].given:
                self._edit_hooks(mount / path, path)
        return mount

    def _edit_hooks(self, file: Path, path: str) -> None:
        """Apply the time limit to a file's hooks, and register those that have `args` through the wrapper."""
        rules, text = self.profile.hooks, file.read_bytes().decode("utf-8-sig", "replace")
        frontmatter = None if path.endswith(".json") else parse_frontmatter(text, _TOLERANT)
        document = frontmatter.fields if frontmatter else _read_config(self.artifact, self.profile, path)
        for handler in _handlers(document):
            if self.time_limit:
                key = next((key for key in rules.timeout_keys if key in handler), rules.timeout_keys[0])
                handler[key] = self._declared_limit()
                handler.pop("once", None)  # The hook must run again for each fault that is injected.
            if "args" in rules.honours and isinstance(handler.get("args"), list):
                with suppress(KeyError, TypeError):
                    handler["command"], *handler["args"] = wrapped_command_line([handler["command"], *handler["args"]])
        if document:
            written = json.dumps(document, default=str)
            _write(file, f"---\n{written}\n---\n{frontmatter.body}" if frontmatter else written)

    def _declared_limit(self) -> int | None:
        factor = 1000 if self.profile.hooks.timeout_unit == "milliseconds" else 1
        return round(self.time_limit * factor) if self.time_limit else None

    def _configs(self) -> list[str]:
        """Return the configuration files of a single hook or server, less those that the client would not discover."""
        undiscovered = {
            finding.place.path for finding in self.artifact.reachability if finding.id == FindingId.NOT_DISCOVERED
        }
        named = [*self.artifact.checked, *(finding.place.path for finding in self.artifact.reachability)]
        return [
            path
            for path in dict.fromkeys(named)
            if path.endswith((".json", ".jsonc", ".toml")) and path not in undiscovered
        ]

    def _register_hooks(self, project: Path, mount: Path, resolve: Callable[[str], str]) -> None:
        files = self.profile.hooks.files
        home = project / files[0].replace("*", "installed")
        given = [hook for hook in self.artifact.hooks if hook.given]
        if given:
            # The offline trials have found the event that a bare command was written for.
            handlers = [
                Handler(hook.event.name, resolve(hook.command), timeout=self._declared_limit()) for hook in given
            ]
            _merge(home, json.dumps(DRIVERS[self.profile.name].hooks_file(handlers)).encode())
            return
        for path in self._configs():
            file = mount / path
            if file.is_file() and not _is_discovered(file, project, files):
                _merge(home, file.read_bytes())
                file.unlink()

    def _register_servers(self, project: Path, mount: Path, resolve: Callable[[str], str]) -> None:
        import tomli_w

        rules, files = self.profile.servers, [mount / path for path in self._configs()]
        home = project / rules.files[0]
        bare = any(finding.id == FindingId.SERVER_WRAPPER for finding in self.artifact.conformance)
        if any(_is_discovered(file, project, rules.files) for file in files) and not bare:
            return
        if files and files[0].suffix == home.suffix and not bare:
            _merge(home, files[0].read_bytes())
            return
        servers = self._servers(resolve)
        if servers:
            document = {rules.key: servers}
            _write(home, tomli_w.dumps(document) if home.suffix == ".toml" else json.dumps(document))

    def _servers(self, resolve: Callable[[str], str]) -> dict[str, Any]:
        return {
            server.name: server_entry(
                self.profile.servers,
                [resolve(word) for word in server.argv],
                {name: resolve(value) for name, value in {**server.env, **self.artifact.env}.items()},
            )
            for server in self.artifact.servers
            if server.argv
        }

    def _place_text_components(self, project: Path, mount: Path) -> None:
        """Copy skills, commands and subagents into the client's own folders, as a user would from `skills/`."""
        for component in self.artifact.prose:
            if not component.loads:
                continue
            file, rules = mount / component.place.path, self.profile.prose[component.kind, "project"]
            home = project / rules.folders[0]
            found = _is_discovered(file, project, project_patterns(self.profile, component.kind))
            if not found and component.kind == "skill":
                shutil.copytree(file.parent, home / file.parent.name, symlinks=True, dirs_exist_ok=True)
            elif not found or (component.kind == "subagent" and file.parent.parent == home):
                _move(file, home / file.name)


def _remove_marketplaces(folder: Path, profile: Profile) -> None:
    """Remove from a plugin's copy the marketplace files that the client would read in place of the one we write."""
    for path in profile.plugins.marketplaces:
        file = folder / path
        if file.parent.resolve().is_relative_to(folder.resolve()) and file.is_file():
            file.unlink()


def _usual_home(artifact: Artifact, component: TextComponent, patterns: Sequence[str]) -> str:
    """Return where a user would put an instruction file, given the patterns that the client reads.

    A file with no name that the client knows takes the place of its main one. It becomes a rule, if the client has
    rules, when it is one of several or is only for some paths.
    """
    name = posixpath.basename(component.place.path)
    for pattern in patterns:
        if not pattern.endswith("/*.md") and fnmatchcase(name, posixpath.basename(pattern)):
            return join(posixpath.dirname(pattern).removesuffix("/**"), name)
    is_rule = component.status == "conditional" or len(_instruction_files(artifact)) > 1
    for pattern in patterns:
        if is_rule and "/**/*" in pattern:
            return pattern.replace("**/*", posixpath.splitext(name)[0])
    return patterns[0]


def _instruction_files(artifact: Artifact) -> list[TextComponent]:
    return [component for component in artifact.prose if component.kind == "instructions" and component.loads]


def _is_discovered(file: Path, project: Path, patterns: Sequence[str]) -> bool:
    return fits(file.relative_to(project).as_posix(), patterns)


def _write(file: Path, content: str | bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    file.write_bytes(content.encode() if isinstance(content, str) else content)


def _move(file: Path, home: Path) -> None:
    if file != home and file.is_file():
        _write(home, file.read_bytes())
        file.unlink()


def _merge(home: Path, content: bytes) -> None:
    """Write `content` to `home`. If both are JSON settings, join their entries, as a user of two artifacts would."""
    with suppress(OSError, ValueError, AttributeError, TypeError):
        joined = json.loads(home.read_bytes())
        for key, entries in json.loads(content).items():
            if not isinstance(entries, dict):
                joined.setdefault(key, entries)
                continue
            joined.setdefault(key, {})
            for name, entry in entries.items():
                earlier = joined[key].get(name)
                joined[key][name] = earlier + entry if isinstance(earlier, list) else entry
        content = json.dumps(joined).encode()
    _write(home, content)
