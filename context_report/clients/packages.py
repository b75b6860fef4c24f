"""An artifact as something to install: its own bytes, in the places where a user of the client would put them."""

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
from context_report.artifacts.components import PLUGIN, PROJECT, Artifact
from context_report.artifacts.frontmatter import parse_frontmatter
from context_report.artifacts.manifest import all_manifest_paths
from context_report.artifacts.plugin import PARTS
from context_report.artifacts.project_locations import fits, project_patterns
from context_report.artifacts.sample_project import copy_artifact
from context_report.artifacts.source import join
from context_report.clients.drivers import DRIVERS
from context_report.clients.drivers.base import Handler
from context_report.clients.scenario import Package
from context_report.clients.shell_wrappers import key_of, through_tap
from context_report.profiles.profile import Profile, TextRules

_COMMAND_KEYS = ("bash", "command")
_MOST_CONFIG_BYTES = 1 << 20
_TOLERANT = TextRules("", yaml="lenient", duplicate_keys=True)


def package_of(
    artifact: Artifact, profile: Profile, entry: Mapping[str, Any], *, time_limit: float | None = None
) -> Package:
    """`entry` is its entry in a marketplace. A `time_limit`, in seconds, replaces that of each of its hooks."""
    packing = _Packing(artifact, profile, time_limit)
    in_plugin = artifact.in_plugin and artifact.kind != "instruction-file"
    has_manifest = any(artifact.source.exists(path) for layout in profile.layouts for path in layout.manifests)
    needs_entry = any(part in entry for part in PARTS) or (profile.plugins.manifest_required and not has_manifest)
    commands = [key_of(hook.command_line) for hook in artifact.hooks if hook.type == "command"]
    return Package(
        artifact.name,
        in_plugin,
        packing.fill_plugin if in_plugin else packing.fill_project,
        list(dict.fromkeys([*commands, *registered_commands(artifact, profile)])),
        entry if needs_entry else {},
        artifact.env,
        packing.instructions_home()[1],
    )


def collide(packages: Iterable[Package]) -> bool:
    """Whether two would go into one file of the project, other than a JSON file that holds the entries of both."""
    taken: set[tuple[Path, bytes]] = set()
    for package in (package for package in packages if not package.plugin):
        with tempfile.TemporaryDirectory(prefix="context-report-") as scratch:
            package.fill(Path(scratch), str)
            files = (file for file in Path(scratch).rglob("*") if file.is_file() and file.suffix != ".json")
            taken.update((file.relative_to(scratch), file.read_bytes()) for file in files)
    return len({path for path, _ in taken}) < len(taken)


def registered_commands(artifact: Artifact, profile: Profile) -> dict[str, str]:
    """Every command that its JSON files give to a hook, and the file, whether or not the profile would load it."""
    entries = (entry.path for entry in artifact.source.tree.entries if entry.path.count("/") <= 3)
    found: dict[str, str] = {}
    for path in (path for path in entries if path.endswith(".json") and "node_modules/" not in path):
        for handler in _handlers(_parsed(artifact, profile, path)):
            found |= {handler[key]: path for key in _COMMAND_KEYS if _is_command(handler.get(key))}
    return found


def _is_command(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip()) and "\0" not in value


def _parsed(artifact: Artifact, profile: Profile, path: str) -> Any:
    source = artifact.source
    if source.status(path) != "file" or source.size(path) > _MOST_CONFIG_BYTES or source.is_import(path):
        return None
    tolerant = replace(profile, tolerates_bom=["any"], tolerates_comments=["any"])
    config = ArtifactBuilder(source, tolerant, artifact.name).config(path, "any")
    return config and config.data


def _handlers(document: Any) -> Iterator[dict[str, Any]]:
    """The objects with a command that stand in a list. A server's entry never does."""
    pending = [document]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            yield from (each for each in value if isinstance(each, dict) and not set(_COMMAND_KEYS).isdisjoint(each))
        pending += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


@dataclass(frozen=True)
class _Packing:
    artifact: Artifact
    profile: Profile
    time_limit: float | None

    def fill_plugin(self, folder: Path, _: Callable[[str], str]) -> None:
        artifact = self.artifact
        mount = self._copy(folder, artifact.mount.removeprefix(PLUGIN))
        if artifact.kind == "plugin":
            self._configure(folder)
            return
        # A lone file that speaks of a plugin's root gets the least plugin around it that the client takes.
        layout = next(layout for layout in self.profile.layouts if not layout.schema)
        part = "hooks" if artifact.kind == "hook" else "mcpServers"
        manifest: dict[str, Any] = {"name": re.sub(r"[^\w-]", "-", artifact.name), "version": "1.0.0"}
        for path in self._configs()[:1]:
            if homes := layout.defaults.get(part):
                _place(mount / path, folder / homes[0])
            else:
                manifest[part] = self._servers(lambda text: text.replace(PLUGIN, f"${{{layout.server_variables[0]}}}"))
        if not any((folder / path).exists() for path in all_manifest_paths() if path in layout.manifests):
            _write(folder / layout.manifests[0], json.dumps(manifest))

    def _configure(self, folder: Path) -> None:
        artifact = self.artifact
        loads = artifact.hooks or artifact.servers or any(prose.loads for prose in artifact.prose)
        for path in (path for layout in self.profile.layouts for path in layout.manifests if loads):
            with suppress(OSError, ValueError, AttributeError, RecursionError):
                manifest = json.loads((folder / path).read_bytes())
                if (configured := DRIVERS[self.profile.name].configured(manifest)) != manifest:
                    _write(folder / path, json.dumps(configured))

    def fill_project(self, project: Path, real: Callable[[str], str]) -> None:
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
            self._register_hooks(project, mount, real)
        elif artifact.kind == "mcp-server":
            self._register_servers(project, mount, real)
        else:
            self._place_prose(project, mount)

    def instructions_home(self) -> tuple[str, str]:
        """Where in the project the subject goes, and the folder from which an agent would read it."""
        source, own = self.artifact.source, self.profile.instructions.files
        if self.artifact.kind != "instruction-file" or source.is_folder:
            return source.location or "." if source.is_placed else ".", "."
        location = source.location or source.name
        if fits(location, own) or not any(prose.loads for prose in self.artifact.prose[:1]):
            return location, "."
        home, folder = _usual_home(source.name, own), posixpath.dirname(location) or "."
        return (home, ".") if "/" in home else (join(folder, home), folder)

    def _place_loose_instructions(self, project: Path, mount: Path) -> None:
        own = self.profile.instructions.files
        for prose in self.artifact.prose if self.artifact.source.is_folder else ():
            file, path = mount / prose.place.path, prose.place.path
            if prose.kind == "instructions" and prose.status in ("loaded", "cut") and not _is_found(file, project, own):
                home = project / _usual_home(posixpath.basename(path), own)
                if not home.exists():
                    _place(file, home)

    def _copy(self, folder: Path, below: str) -> Path:
        artifact, source = self.artifact, self.artifact.source
        mount = folder / join(below.lstrip("/") or ".")
        links = [entry.path for entry in source.tree.entries if entry.type == "link" and source.is_import(entry.path)]
        shipped = {"." if source.is_folder else source.name, *artifact.shipped, *source.imports, *links}
        copy_artifact(replace(artifact, shipped=sorted(shipped)), mount, folder, ())
        for path in {hook.place.path for hook in artifact.hooks if hook.args is not None or self.time_limit}:
            if (mount / path).is_file() and not artifact.hooks[0].given:
                self._amend_hooks(mount / path, path)
        return mount

    def _amend_hooks(self, file: Path, path: str) -> None:
        rules, text = self.profile.hooks, file.read_bytes().decode("utf-8-sig", "replace")
        matter = None if path.endswith(".json") else parse_frontmatter(text, _TOLERANT)
        document = matter.fields if matter else _parsed(self.artifact, self.profile, path)
        for handler in _handlers(document):
            if self.time_limit:
                key = next((key for key in rules.timeout_keys if key in handler), rules.timeout_keys[0])
                handler[key] = self._declared_limit()
                handler.pop("once", None)  # It is broken in one way after another.
            if "args" in rules.honours and isinstance(handler.get("args"), list):
                with suppress(KeyError, TypeError):
                    handler["command"], *handler["args"] = through_tap([handler["command"], *handler["args"]])
        if document:
            written = json.dumps(document, default=str)
            _write(file, f"---\n{written}\n---\n{matter.body}" if matter else written)

    def _declared_limit(self) -> int | None:
        factor = 1000 if self.profile.hooks.timeout_unit == "milliseconds" else 1
        return round(self.time_limit * factor) if self.time_limit else None

    def _configs(self) -> list[str]:
        """The configuration files of a lone hook or server that are not known to be astray."""
        astray = {finding.place.path for finding in self.artifact.reachability if finding.id == "not-discovered"}
        named = [*self.artifact.checked, *(finding.place.path for finding in self.artifact.reachability)]
        return [path for path in dict.fromkeys(named) if path.endswith((".json", ".toml")) and path not in astray]

    def _register_hooks(self, project: Path, mount: Path, real: Callable[[str], str]) -> None:
        files = self.profile.hooks.files
        home = project / files[0].replace("*", "installed")
        if given := [hook for hook in self.artifact.hooks if hook.given]:
            # The offline trials have found the event that a bare command was written for.
            handlers = [Handler(hook.event.name, real(hook.command), timeout=self._declared_limit()) for hook in given]
            _merge(home, json.dumps(DRIVERS[self.profile.name].hooks_file(handlers)).encode())
        for file in (mount / path for path in self._configs() if not given):
            if file.is_file() and not _is_found(file, project, files):
                _merge(home, file.read_bytes())
                file.unlink()

    def _register_servers(self, project: Path, mount: Path, real: Callable[[str], str]) -> None:
        import tomli_w

        rules, files = self.profile.servers, [mount / path for path in self._configs()]
        home = project / rules.files[0]
        bare = any(finding.id == "server-wrapper" for finding in self.artifact.conformance)
        if any(_is_found(file, project, rules.files) for file in files) and not bare:
            return
        if files and files[0].suffix == home.suffix and not bare:
            _merge(home, files[0].read_bytes())
        elif servers := self._servers(real):
            document = {rules.key: servers}
            _write(home, tomli_w.dumps(document) if home.suffix == ".toml" else json.dumps(document))

    def _servers(self, real: Callable[[str], str]) -> dict[str, Any]:
        return {
            server.name: {
                "command": real(server.argv[0]),
                "args": [real(word) for word in server.argv[1:]],
                "env": {name: real(value) for name, value in {**server.env, **self.artifact.env}.items()},
            }
            for server in self.artifact.servers
            if server.argv
        }

    def _place_prose(self, project: Path, mount: Path) -> None:
        """A folder such as `skills` is a source, from which a user copies into the client's own."""
        for prose in (prose for prose in self.artifact.prose if prose.loads):
            file, rules = mount / prose.place.path, self.profile.prose[prose.kind, "project"]
            home = project / rules.folders[0]
            found = _is_found(file, project, project_patterns(self.profile, prose.kind))
            if not found and prose.kind == "skill":
                shutil.copytree(file.parent, home / file.parent.name, symlinks=True, dirs_exist_ok=True)
            elif not found or (prose.kind == "subagent" and file.parent.parent == home):
                _place(file, home / file.name)


def _usual_home(name: str, patterns: Sequence[str]) -> str:
    telling = (each for each in patterns if not each.endswith("/*.md") and fnmatchcase(name, posixpath.basename(each)))
    pattern = next(telling, None)
    return join(posixpath.dirname(pattern).removesuffix("/**"), name) if pattern else patterns[0]


def _is_found(file: Path, project: Path, patterns: Sequence[str]) -> bool:
    return fits(file.relative_to(project).as_posix(), patterns)


def _write(file: Path, content: str | bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    file.write_bytes(content.encode() if isinstance(content, str) else content)


def _place(file: Path, home: Path) -> None:
    if file != home and file.is_file():
        _write(home, file.read_bytes())
        file.unlink()


def _merge(home: Path, content: bytes) -> None:
    """Two artifacts can belong in one settings file, and a user would then join their entries."""
    with suppress(OSError, ValueError, AttributeError, TypeError):
        joined = json.loads(home.read_bytes())
        for key, entries in json.loads(content).items():
            joined.setdefault(key, {} if isinstance(entries, dict) else entries)
            for name, entry in entries.items() if isinstance(entries, dict) else ():
                earlier = joined[key].get(name)
                joined[key][name] = earlier + entry if isinstance(earlier, list) else entry
        content = json.dumps(joined).encode()
    _write(home, content)
