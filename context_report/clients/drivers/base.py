"""The base class of drivers, which configure a client, install into it, start it and spell its tool calls.

A driver never says how the client then behaves. That is the profile's claim, which a run tests.
"""

import glob
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from context_report.clients.home_layout import HomeLayout
from context_report.clients.scenario import Package, Scenario
from context_report.llm.gateway.wire_formats import Call
from context_report.profiles.registry import load_profile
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
    """Knows how to run one client headless against a model of ours."""

    target: ClassVar[str]
    program: ClassVar[str]
    package: ClassVar[str]
    model: ClassVar[str] = "scripted"
    """The model name that the client is told, unless the scenario names one."""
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
    shows_approval: ClassVar[bool] = False
    """Whether, headless and with its ordinary permissions, it holds back a call that it would ask a user about."""
    user_prefix: ClassVar[Mapping[str, str]] = {}
    """For each kind of part that a user can call in a headless run, what goes before its name in the prompt."""
    aside_header: ClassVar[str] = ""
    """A header that marks the requests of subagents."""
    asides: ClassVar[str] = ""
    """A pattern for text in a request that describes this machine or project, and so is no cost of an artifact's."""
    cache: ClassVar[str] = ""
    """A folder in the home that it unpacks itself into, once."""
    plugin_depth: ClassVar[int] = 2
    """How many folders below the marketplace's own it keeps the copy of a plugin that it installs."""

    @abstractmethod
    def launch(self, layout: HomeLayout, scenario: Scenario, hooks: dict[str, Any]) -> tuple[list[str], dict[str, str]]:
        """Write the user's settings with these hooks in them. Return the client's arguments and environment."""

    def install(self, layout: HomeLayout, package: Package) -> tuple[str, Sequence[str]]:
        """Arrange for a plugin to load. Return the folder to put it in, and glob patterns of the client's copies."""
        folder = self.plugin_folder(layout, package)
        if not package.entry:
            layout.flags += ["--plugin-dir", folder]
            return folder, ()
        return folder, self.install_from_marketplace(layout, package, folder, "install")

    @abstractmethod
    def skill_call(self, name: str) -> Call | str:
        """Return the tool call that invokes a skill, or else the words in a prompt that do."""

    def skill_in(self, call: Call) -> str | None:
        """Return the name of the skill that a tool call invokes, or None if it invokes none."""
        form = self.skill_call("")
        if isinstance(form, str) or call.name != form.name or isinstance(call.input, str):
            return None
        name = call.input.get(next(iter(form.input)))
        return name.strip().removeprefix("/") if isinstance(name, str) else None

    def call(self, tool: str, fields: Mapping[str, Any]) -> Call:
        """Return the call that the model must make for a hook to see `tool` with this input."""
        return Call(tool, fields)

    def configured(self, manifest: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return a plugin's manifest as if its user had enabled it, set its options and installed what it needs."""
        return manifest

    def hooks_file(self, handlers: Sequence[Handler]) -> dict[str, Any]:
        """Return the content of a hooks file that registers these handlers. The default is Claude Code's format."""
        events: dict[str, list[Any]] = {}
        for each in handlers:
            handler = {"type": "command", "command": each.command, **without_none(timeout=each.timeout)}
            events.setdefault(each.event, []).append({**without_none(matcher=each.matcher), "hooks": [handler]})
        return {"hooks": events}

    def user_commands(self, stdout: str) -> Sequence[str] | None:
        """Return the commands and skills that the client offers to the user, or None if it does not print them."""
        return None

    def plugin_folder(self, layout: HomeLayout, package: Package) -> str:
        """Choose a folder for a plugin. Each has a parent folder to itself, so that two can share a name."""
        above = layout.folder(f"{layout.base}/plugins")
        name = package.name if package.name.replace("-", "").replace("_", "").isalnum() else slug(package.name)
        return f"{layout.base}/plugins/m{len(list(above.iterdir()))}/{name[:200]}"

    def install_from_marketplace(self, layout: HomeLayout, package: Package, folder: str, verb: str) -> list[str]:
        """Make a marketplace of just this plugin, and have the client run `plugin VERB` to install it.

        Return glob patterns of the copies that the client makes.
        """
        above, _, name = folder.rpartition("/")
        marketplace, entry = above.rpartition("/")[2], {"name": package.name, **package.entry}
        entry.pop("otherKeys", None)
        home, source = (folder, "./") if entry.pop("atRoot", False) else (above, f"./{name}")
        document = {"name": marketplace, "owner": {"name": "User"}, "plugins": [{**entry, "source": source}]}
        layout.late_files[f"{home}/.claude-plugin/marketplace.json"] = document
        layout.setup += [["plugin", "marketplace", "add", home], ["plugin", verb, f"{entry['name']}@{marketplace}"]]
        profile = load_profile(self.target)
        assert profile is not None  # Every driver has a shipped profile.
        copies = glob.escape(f"{layout.home}/{profile.surroundings.installs_under}")
        return [f"{copies}/{marketplace}" + "/*" * self.plugin_depth]


def without_none(**fields: Any) -> dict[str, Any]:
    """Return the keyword arguments that are not None, as a dict."""
    return {key: value for key, value in fields.items() if value is not None}
