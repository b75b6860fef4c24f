"""The state of one reading of a subject: what was found so far, and what is wrong with it."""

import codecs
import json
import re
import tomllib
from collections.abc import Sized
from dataclasses import dataclass, field
from typing import Any

from context_report._util.files import UTF16_MARKS, parse_json
from context_report._util.text import short
from context_report.artifacts.components import PLUGIN, Hook, LanguageServer, Server, TextComponent
from context_report.artifacts.source import Source, TooLargeError
from context_report.profiles.profile import Profile
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Gap, Place

MAX_ENTRIES = 1000

_SEARCHED_CHARACTERS = 1 << 18
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)


@dataclass(frozen=True)
class Config:
    """A parsed JSON or TOML file that can still say on which line a key or value stands."""

    path: str
    data: Any
    text: str = ""
    first_line: int = 1

    def place(self, *trail: object) -> Place:
        """The line of the last of `trail`, looking for each after the one before."""
        offset = 0
        for step in trail:
            if isinstance(step, str):
                spellings = (json.dumps(step, ensure_ascii=False), json.dumps(step), step)
                found = [self.text.find(each, offset, _SEARCHED_CHARACTERS) for each in spellings]
                offset = next((at for at in found if at >= 0), offset)
        return Place(self.path, self.first_line + self.text.count("\n", 0, offset))


@dataclass
class ArtifactBuilder:
    source: Source
    profile: Profile
    name: str
    mount: str = PLUGIN
    plugin_root: str = PLUGIN
    prose: list[TextComponent] = field(default_factory=list)
    hooks: list[Hook] = field(default_factory=list)
    servers: list[Server] = field(default_factory=list)
    language_servers: list[LanguageServer] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    checked: list[str] = field(default_factory=list)
    conformance: list[Finding] = field(default_factory=list)
    reachability: list[Finding] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    lost: set[str] = field(default_factory=set)
    dead_hooks: list[Hook] = field(default_factory=list)
    hook_counts: dict[str, int] = field(default_factory=dict)
    plugin_dropped: bool = False

    @property
    def client(self) -> str:
        return self.profile.title

    def rejected(self, id: FindingId, place: Place, message: str, fix: str) -> None:
        """It breaks the client's rules, and so is not loaded."""
        self.conformance.append(Finding(id, "error", place, message, fix))
        self.unreached(id, place, message, fix)

    def fatal(self, id: FindingId, place: Place, message: str, fix: str) -> None:
        """It breaks the client's rules so that nothing of the plugin is loaded."""
        self.plugin_dropped = True
        self.rejected(id, place, f"{message} {self.client} drops the whole plugin.", fix)

    def tolerated(self, id: FindingId, place: Place, message: str, fix: str) -> None:
        """It breaks a rule or is not read as meant, and still loads."""
        self.conformance.append(Finding(id, "warning", place, message, fix))

    def unreached(self, id: FindingId, place: Place, message: str, fix: str) -> None:
        """It is well formed, and never gets to the agent."""
        self.reachability.append(Finding(id, "error", place, message, fix))

    def weakened(self, id: FindingId, place: Place, message: str, fix: str) -> None:
        """It gets to the agent, but not whole."""
        self.reachability.append(Finding(id, "warning", place, message, fix))

    def noted(self, id: FindingId, place: Place, message: str, fix: str) -> None:
        self.conformance.append(Finding(id, "note", place, message, fix))

    def degraded(self, id: FindingId, place: Place, message: str, fix: str) -> None:
        """It breaks the client's rules, and only a remnant of it gets to the agent."""
        self.conformance.append(Finding(id, "error", place, message, fix))
        self.weakened(id, place, message, fix)

    def limit(self, path: str, entries: Sized, what: str) -> None:
        if len(entries) > MAX_ENTRIES:
            self.source.refuse(f"{path} holds more than the limit of {MAX_ENTRIES:,} {what}")

    def outside(self, path: str) -> None:
        self.gaps.append(Gap(path, "lies or links outside the root, so it was not read; pass --root."))

    def link_out(self, path: str, target: str) -> None:
        if target.startswith("/") and any(f"{gap.part}/".startswith(f"{path}/") for gap in self.gaps):
            message = f"{path} is a link to an absolute path, so it leads nowhere on other machines."
            self.weakened(FindingId.LINK_OUTSIDE, Place(path), message, "Ship the file itself, or use a relative link.")
            return
        message = f"{path} is a link out of the root. It was not read, and an installed copy may lack its target."
        fix = "Ship the file itself, or pass a --root that holds the target."
        self.reachability.append(Finding(FindingId.LINK_OUTSIDE, "note", Place(path), message, fix))

    def data(self, path: str) -> bytes | None:
        """The bytes of a file that the client would open, or None after saying why there are none."""
        status = self.source.status(path)
        if status == "outside":
            self.outside(path)
        elif status != "file":
            what = {"missing": "a link to nothing", "folder": "a folder"}.get(status, "a pipe or device")
            self.rejected(FindingId.NOT_A_FILE, Place(path), f"{path} is {what}.", "Ship a regular file there.")
        else:
            try:
                data = self.source.read(path)
            except TooLargeError as error:
                self.gaps.append(Gap(path, f"{error}."))
            else:
                self.checked.append(path)
                return data
        return None

    def config(self, path: str, role: str) -> Config | None:
        """Parse a configuration file as the client parses those of this role, or say why it cannot."""
        data = self.data(path)
        if data is None:
            return None
        if data.startswith(UTF16_MARKS):
            message = f"{path} is UTF-16, which {self.client} cannot read."
            self.rejected(FindingId.BAD_ENCODING, Place(path), message, "Save it as UTF-8.")
            return None
        if data.startswith(codecs.BOM_UTF8) and role not in self.profile.tolerates_bom:
            message = f"{path} starts with a byte order mark (BOM), so {self.client} rejects the file."
            self.rejected(FindingId.BYTE_ORDER_MARK, Place(path), message, "Save it as UTF-8 without a BOM.")
            return None
        text = data.decode("utf-8-sig", "replace")
        try:
            if path.endswith(".toml"):
                return Config(path, tomllib.loads(text), text)
            return Config(path, parse_json(self._uncommented(text, role)), text)
        except json.JSONDecodeError as error:
            place, cause = Place(path, error.lineno), f"JSON ({error.msg})"
        except (ValueError, RecursionError) as error:
            place, cause = (
                Place(path),
                f"TOML ({short(error) if isinstance(error, ValueError) else 'nested too deeply'})",
            )
        fix = "Mend the syntax." + ("" if path.endswith(".toml") else " JSON allows no comments or trailing commas.")
        self.rejected(FindingId.INVALID_SYNTAX, place, f"{path} is not valid {cause}, so none of it is read.", fix)
        return None

    def _uncommented(self, text: str, role: str) -> str:
        if role not in self.profile.tolerates_comments:
            return text
        return _STRING_OR_COMMENT.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)
