"""What a driver does: set a client up, install into it, start it, and put a call into its words.

How the client then behaves is never a driver's knowledge. That is the profile's claim, which a run tests.
"""

import glob
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from context_report.clients.home_layout import HomeLayout
from context_report.clients.scenario import Package, Scenario
from context_report.llm.gateway.wire_formats import Call
from context_report.store import slug

APPROVAL = '{"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}}'


@dataclass(frozen=True)
class Handler:
    """One hook to register."""

    event: str
    command: str
    matcher: str | None = None
    timeout: float | None = None
    """In the client's own unit."""


class Driver(ABC):
    target: ClassVar[str]
    program: ClassVar[str]
    package: ClassVar[str]
    model: ClassVar[str] = "scripted"
    """The name that it is told, unless the scene has one."""
    provider: ClassVar[str] = ""
    """The provider whose API it speaks, if it can be given a real model."""
    reading_tools: ClassVar[Sequence[str]] = ()
    """The tools with which a model can read a file."""
    start_event: ClassVar[str] = "SessionStart"
    after_events: ClassVar[Sequence[str]]
    """One of these follows every call that was carried out."""
    permission_event: ClassVar[str] = ""
    """Where a hook can answer in the user's place, if the client ever asks."""
    survives_ask: ClassVar[bool] = True
    """False if a hook that has it ask the user makes it wait for ever."""
    aside_header: ClassVar[str] = ""
    """A header that marks the requests of subagents."""
    asides: ClassVar[str] = ""
    """A pattern for text in a request that speaks of this machine or project, and are no cost of an artifact's."""
    cache: ClassVar[str] = ""
    """A folder in the home that it unpacks itself into, once."""
    plugin_cache: ClassVar[str]
    """A folder in the home into which it copies what it installs from a marketplace."""
    plugin_depth: ClassVar[int] = 2
    """How many folders below the marketplace's own such a copy lies."""

    @abstractmethod
    def launch(self, site: HomeLayout, scenario: Scenario, hooks: dict[str, Any]) -> tuple[list[str], dict[str, str]]:
        """Write the user's settings, with these hooks in them, and give the arguments and the environment."""

    def install(self, site: HomeLayout, package: Package) -> tuple[str, Sequence[str]]:
        """Arrange for a plugin to load. Gives the folder to put it in, and patterns of the client's copies."""
        folder = self.plugin_folder(site, package)
        if not package.entry:
            site.flags += ["--plugin-dir", folder]
            return folder, ()
        return folder, self.install_from_marketplace(site, package, folder, "install")

    @abstractmethod
    def skill_call(self, name: str) -> Call | str:
        """The call that invokes a skill, or else the words in a prompt that do."""

    def skill_in(self, call: Call) -> str | None:
        """The name of the skill that a call invokes."""
        form = self.skill_call("")
        if isinstance(form, str) or call.name != form.name or isinstance(call.input, str):
            return None
        name = call.input.get(next(iter(form.input)))
        return name.strip().removeprefix("/") if isinstance(name, str) else None

    def call(self, tool: str, fields: Mapping[str, Any]) -> Call:
        """The model's call that a hook sees as `tool` with this input."""
        return Call(tool, fields)

    def configured(self, manifest: Mapping[str, Any]) -> Mapping[str, Any]:
        """A plugin's manifest, as if its user had enabled it, filled in its options and installed what it needs."""
        return manifest

    def hooks_file(self, handlers: Sequence[Handler]) -> dict[str, Any]:
        events: dict[str, list[Any]] = {}
        for each in handlers:
            handler = {"type": "command", "command": each.command, **given(timeout=each.timeout)}
            events.setdefault(each.event, []).append({**given(matcher=each.matcher), "hooks": [handler]})
        return {"hooks": events}

    def user_commands(self, stdout: str) -> Sequence[str] | None:
        """The names that it offers to the user, if it prints them."""
        return None

    def plugin_folder(self, site: HomeLayout, package: Package) -> str:
        """Each plugin has a folder above it to itself, so that two can share a name."""
        above = site.folder(f"{site.base}/plugins")
        name = package.name if package.name.replace("-", "").replace("_", "").isalnum() else slug(package.name)
        return f"{site.base}/plugins/m{len(list(above.iterdir()))}/{name[:200]}"

    def install_from_marketplace(self, site: HomeLayout, package: Package, folder: str, verb: str) -> list[str]:
        """List just this plugin in a marketplace, for `plugin VERB` to install. Gives patterns of the copies."""
        above, _, name = folder.rpartition("/")
        market, entry = above.rpartition("/")[2], {"name": package.name, **package.entry}
        home, source = (folder, "./") if entry.pop("atRoot", False) else (above, f"./{name}")
        document = {"name": market, "owner": {"name": "User"}, "plugins": [{**entry, "source": source}]}
        site.last[f"{home}/.claude-plugin/marketplace.json"] = document
        site.setup += [["plugin", "marketplace", "add", home], ["plugin", verb, f"{entry['name']}@{market}"]]
        return [glob.escape(f"{site.home}/{self.plugin_cache}") + f"/{market}" + "/*" * self.plugin_depth]


def given(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}
