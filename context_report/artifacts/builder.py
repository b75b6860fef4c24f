"""Collects the components, findings and gaps of one subject while it is being read."""

import json
import re
import tomllib
from collections.abc import Callable, Sized
from dataclasses import dataclass, field
from typing import Any

from context_report._util.files import parse_json
from context_report._util.text import short
from context_report.artifacts.components import (
    PLUGIN,
    DroppedPart,
    Hook,
    LanguageServer,
    PermissionRule,
    Server,
    TextComponent,
)
from context_report.artifacts.encoding import decode, has_bom, is_utf16
from context_report.artifacts.frontmatter import Frontmatter
from context_report.artifacts.source import Source, TooLargeError
from context_report.profiles.profile import Profile
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Gap, GapCode, Place

MAX_ENTRIES = 1000

Reporter = Callable[[FindingId, Place, str, str], None]
"""A method of the builder that records a finding from its id, place, message and fix."""

_SEARCHED_CHARACTERS = 1 << 18
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|,(?=\s*+[\]}])')


@dataclass(frozen=True)
class Config:
    """A parsed JSON or TOML file, which can still say on which line a key or value stands."""

    path: str
    data: Any
    text: str = ""
    first_line: int = 1

    def place(self, *trail: object) -> Place:
        """Return the place of the last string in `trail`. Each is searched for after the one before it."""
        offset = 0
        for step in trail:
            if isinstance(step, str):
                spellings = (json.dumps(step, ensure_ascii=False), json.dumps(step), step)
                found = [self.text.find(each, offset, _SEARCHED_CHARACTERS) for each in spellings]
                offset = next((at for at in found if at >= 0), offset)
        return Place(self.path, self.first_line + self.text.count("\n", 0, offset))


@dataclass
class ArtifactBuilder:
    """The mutable state of one reading, from which `read_artifact` makes an `Artifact`.

    The fields are those of `Artifact`, and a few that matter only while reading. A finding is recorded by the method
    that names its consequence, which decides its severity and whether it is in the conformance row, the reachability
    row or both.
    """

    source: Source
    profile: Profile
    name: str
    mount: str = PLUGIN
    plugin_root: str = PLUGIN
    prose: list[TextComponent] = field(default_factory=list)
    hooks: list[Hook] = field(default_factory=list)
    servers: list[Server] = field(default_factory=list)
    language_servers: list[LanguageServer] = field(default_factory=list)
    permission_rules: list[PermissionRule] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    checked: list[str] = field(default_factory=list)
    conformance: list[Finding] = field(default_factory=list)
    reachability: list[Finding] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    unread_code: list[Gap] = field(default_factory=list)
    lost: set[str] = field(default_factory=set)
    dropped: list[DroppedPart] = field(default_factory=list)
    """A hook is named by its event alone, until all hooks are read."""
    dead_hooks: list[Hook] = field(default_factory=list)
    """Hooks whose matchers match nothing. They are reported once all hooks are read."""
    spare_hooks: list[Hook] = field(default_factory=list)
    """Those of them that are there for another client, so that users of this one lose nothing."""
    frontmatter: dict[str, Frontmatter] = field(default_factory=dict)
    """The parsed file of each skill, command and subagent that loads, by its path."""
    hook_counts: dict[str, int] = field(default_factory=dict)
    """How many handlers each event has had so far, valid or not."""
    disabled_servers: dict[str, str] = field(default_factory=dict)
    """For each server that a project's settings turn off, the file that does so."""
    is_plugin: bool = False
    plugin_dropped: bool = False

    @property
    def client(self) -> str:
        """The client's name, as messages give it."""
        return self.profile.title

    @property
    def running_kinds(self) -> set[str]:
        """Which of the kinds "hook" and "server" have a part that loads."""
        return {kind for kind, parts in (("hook", self.hooks), ("server", self.servers)) if parts}

    def rejected(self, id: FindingId, place: Place, message: str, fix: str) -> None:
        """Report a part that breaks the client's rules and so is not loaded: an error in both rows."""
        self.conformance.append(Finding(id, "error", place, message, fix))
        self.unreached(id, place, message, fix)

    def fatal(self, id: FindingId, place: Place, message: str, fix: str) -> None:
        """Report a fault for which the client drops the whole plugin: an error in both rows."""
        self.plugin_dropped = True
        self.rejected(id, place, f"{message} {self.client} drops the whole plugin.", fix)

    def tolerated(self, id: FindingId, place: Place, message: str, fix: str) -> None:
        """Report a part that loads, but breaks a rule or is not read as meant: a conformance warning."""
        self.conformance.append(Finding(id, "warning", place, message, fix))

    def unreached(self, id: FindingId, place: Place, message: str, fix: str) -> None:
        """Report a part that is well formed and never gets to the agent: a reachability error."""
        self.reachability.append(Finding(id, "error", place, message, fix))

    def weakened(self, id: FindingId, place: Place, message: str, fix: str) -> None:
        """Report a part that gets to the agent, but not whole: a reachability warning."""
        self.reachability.append(Finding(id, "warning", place, message, fix))

    def noted(self, id: FindingId, place: Place, message: str, fix: str) -> None:
        """Report something that is worth knowing and loses nothing: a conformance note."""
        self.conformance.append(Finding(id, "note", place, message, fix))

    def degraded(self, id: FindingId, place: Place, message: str, fix: str) -> None:
        """Report a broken part of which only a remnant loads: a conformance error and a reachability warning."""
        self.conformance.append(Finding(id, "error", place, message, fix))
        self.weakened(id, place, message, fix)

    def enforce_limit(self, path: str, entries: Sized, what: str) -> None:
        """Refuse the subject if the file at `path` holds more `entries` than we read. `what` names them."""
        if len(entries) > MAX_ENTRIES:
            self.source.refuse(f"{path} holds more than the limit of {MAX_ENTRIES:,} {what}")

    def not_read(self, part: str, reason: str, *, adds_no_text: bool = False) -> None:
        """Record a part that we did not read. That is a limit of ours, and so a gap and no finding."""
        self.gaps.append(Gap(part, reason, GapCode.NOT_READ, adds_no_text))

    def report_outside(self, path: str) -> None:
        """Record that a path which the client would read is outside the root."""
        self.not_read(path, "lies or links outside the root, so it was not read; pass --root.")

    def report_outside_link(self, path: str, target: str) -> None:
        """Report that the link at `path` leads to `target`, which is outside the root."""
        if target.startswith("/") and any(f"{gap.part}/".startswith(f"{path}/") for gap in self.gaps):
            message = f"{path} is a link to an absolute path, so it leads nowhere on other machines."
            self.weakened(FindingId.LINK_OUTSIDE, Place(path), message, "Ship the file itself, or use a relative link.")
            return
        message = f"{path} is a link out of the root. It was not read, and an installed copy may lack its target."
        fix = "Ship the file itself, or pass a --root that holds the target."
        self.reachability.append(Finding(FindingId.LINK_OUTSIDE, "note", Place(path), message, fix))

    def read_bytes(self, path: str) -> bytes | None:
        """Return the bytes of a file that the client would open, or None after reporting why there are none."""
        status = self.source.status(path)
        if status == "outside":
            self.report_outside(path)
        elif status != "file":
            what = {"missing": "a link to nothing", "folder": "a folder"}.get(status, "a pipe or device")
            self.rejected(FindingId.NOT_A_FILE, Place(path), f"{path} is {what}.", "Ship a regular file there.")
        else:
            try:
                data = self.source.read(path)
            except TooLargeError as error:
                self.not_read(path, f"{error}.")
            else:
                self.checked.append(path)
                return data
        return None

    def config(self, path: str, role: str) -> Config | None:
        """Parse a configuration file as the client would, or return None after reporting why it cannot.

        `role` is the profile's name for such files, as in `manifest` or `project-hooks`.
        """
        data = self.read_bytes(path)
        if data is None:
            return None
        if is_utf16(data):
            message = f"{path} is UTF-16, which {self.client} cannot read."
            self.rejected(FindingId.BAD_ENCODING, Place(path), message, "Save it as UTF-8.")
            return None
        if has_bom(data) and role not in self.profile.tolerates_bom:
            message = f"{path} starts with a byte order mark (BOM), so {self.client} rejects the file."
            self.rejected(FindingId.BYTE_ORDER_MARK, Place(path), message, "Save it as UTF-8 without a BOM.")
            return None
        return self._parse(path, decode(data), role)

    def _parse(self, path: str, text: str, role: str) -> Config | None:
        is_toml = path.endswith(".toml")
        try:
            if is_toml:
                return Config(path, tomllib.loads(text), text)
            return Config(path, parse_json(self._as_strict_json(text, role)), text)
        except json.JSONDecodeError as error:
            place, cause = Place(path, error.lineno), f"JSON ({error.msg})"
        except ValueError as error:
            place, cause = Place(path), f"TOML ({short(error)})"
        except RecursionError:
            place, cause = Place(path), "TOML (nested too deeply)"
        fix = "Mend the syntax." if is_toml else "Mend the syntax. JSON allows no comments or trailing commas."
        self.rejected(FindingId.INVALID_SYNTAX, place, f"{path} is not valid {cause}, so none of it is read.", fix)
        return None

    def _as_strict_json(self, text: str, role: str) -> str:
        """Return the text without the comments and trailing commas that the client tolerates in such a file."""
        if role in self.profile.tolerates_comments:
            text = _STRING_OR_COMMENT.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)
        if role in self.profile.tolerates_trailing_commas:
            text = _STRING_OR_TRAILING_COMMA.sub(lambda match: match[1] or "", text)
        return text
