"""Checks the frontmatter keys of a skill, command or subagent against the client's rules."""

import posixpath
import re
from dataclasses import dataclass

from context_report._util.text import short, some
from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.frontmatter import Frontmatter
from context_report.profiles.hook_inputs import is_server_tool
from context_report.profiles.profile import TextRules
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

# The Agent Skills specification, which all the clients cite.
_SPEC_DESCRIPTION = 1024
_SPEC_NAME = re.compile(r"(?=.{1,64}$)[a-z0-9]+(-[a-z0-9]+)*")


@dataclass(frozen=True)
class KeyChecker:
    """Checks the keys of one file's frontmatter, and reports to the builder."""

    builder: ArtifactBuilder
    rules: TextRules
    kind: str
    path: str
    matter: Frontmatter

    def check_loadable(self) -> bool:
        """Return whether the client accepts the keys. If they make it skip the file, report that."""
        rules, fields, name = self.rules, self.matter.fields, self.matter.string("name")
        required = ["name", *rules.required_keys] if rules.needs_name else rules.required_keys
        for key in required:
            if not self.matter.string(key):
                return self._reject(key, f"It has no `{key}`", f"Add `{key}`.")
        if name and not re.fullmatch(rules.name_pattern, name):
            cause = f"Its name, of {len(name):,} characters, does not fit `{rules.name_pattern}`"
            return self._reject("name", cause, "Use a short, lower-case, hyphenated name.")
        unknown = [short(key, 30) for key in fields if key not in rules.allowed_keys]
        if rules.allowed_keys and unknown:
            return self._reject(unknown[0], f"It has unknown keys ({some(unknown)})", "Remove them.")
        for key in rules.string_keys:
            if isinstance(fields.get(key), list | dict):
                return self._reject(key, f"YAML reads its `{key}` as a list or a map", "Put it in quotes.")
        for key in rules.table_keys:
            if key in fields and not isinstance(fields[key], dict):
                return self._refuse(key, f"Its `{key}` is not a map", "Write one `NAME: VALUE` to a line below it.")
        for key, pattern in rules.value_patterns.items():
            if key in fields and not re.fullmatch(pattern, self.matter.string(key)):
                return self._refuse(key, f"Its `{key}` does not fit `{pattern}`", "Write such a value, in quotes.")
        if rules.tools == "strict" and not self._has_valid_tool_list():
            return self._reject("tools", "`tools` is not a list of this client's tools", "List them by its names.")
        return True

    def _reject(self, key: str, cause: str, fix: str) -> bool:
        message = f"{cause}, so {self.builder.client} skips the {self.kind}."
        self.builder.rejected(FindingId.FRONTMATTER_KEY, self._at(key), message, fix)
        return False

    def _refuse(self, key: str, cause: str, fix: str) -> bool:
        message = f"{cause}, so {self.builder.client} refuses to start."
        self.builder.rejected(FindingId.FRONTMATTER_KEY, self._at(key), message, fix)
        return False

    def _has_valid_tool_list(self) -> bool:
        tools = self.matter.fields.get("tools")
        return not tools or (isinstance(tools, list) and not self._unknown_tools())

    def check_effects(self) -> None:
        """Report keys that load and do not have the effect that was meant."""
        builder, rules, fields = self.builder, self.rules, self.matter.fields
        known = {_bare(key): key for key in ("name", "description", *rules.hidden_by, *rules.known_keys)}
        for key in fields:
            meant = rules.mistaken_keys.get(key) or known.get(_bare(key), key)
            if meant not in fields:
                message = f"{builder.client} ignores `{short(key, 40)}` in a {self.kind}; the key is `{meant}`."
                builder.tolerated(FindingId.FRONTMATTER_KEY_IGNORED, self._at(key), message, f"Write `{meant}`.")
        model = self.matter.string("model")[:200]
        if rules.model_pattern and model and not re.fullmatch(rules.model_pattern, model):
            message = f"{builder.client} knows no model {short(model, 40)}, and sends that name to the API as it is."
            builder.tolerated(
                FindingId.UNKNOWN_MODEL, self._at("model"), message, "Write `inherit`, an alias or a model id."
            )
        if rules.tools == "filtered":
            self._check_tools()

    def report_unread(self) -> None:
        """Record a gap for each key that brings in parts which we do not measure."""
        for key in self.rules.unread_keys:
            if self.matter.fields.get(key):
                self.builder.not_read(self.path, f"we do not measure what its `{key}` brings in.")

    def _check_tools(self) -> None:
        builder, unknown = self.builder, self._unknown_tools()
        if not unknown:
            return
        place, fix = self._at("tools"), "Name tools as this client spells them (case-sensitive)."
        message = f"`tools` names what {builder.client} does not have ({some(unknown)})"
        if len(unknown) == len(tool_list(self.matter, "tools")):
            message += " and nothing else, so it refuses to start the subagent."
            builder.rejected(FindingId.UNKNOWN_TOOL, place, message, fix)
        elif all(map(self._is_retired, unknown)):
            builder.noted(FindingId.UNKNOWN_TOOL, place, f"{message}; other versions of it do.", fix)
        else:
            builder.tolerated(FindingId.UNKNOWN_TOOL, place, f"{message}; the subagent runs without them.", fix)

    def _is_retired(self, name: str) -> bool:
        """Return whether a tool is of another version, and the list has its heir too, as Edit is of MultiEdit."""
        profile, given = self.builder.profile, tool_list(self.matter, "tools")
        heirs = [each for each in profile.tools if name.endswith(each)]
        return name in profile.permissions.other_tools and all(each in given for each in heirs)

    def check_specification(self) -> None:
        """Report a skill's name or description that breaks the Agent Skills specification."""
        name, length = self.matter.string("name"), len(self.matter.string("description"))
        if length > _SPEC_DESCRIPTION:
            message = (
                f"The description has {length:,} characters; the Agent Skills specification allows "
                f"{_SPEC_DESCRIPTION:,}, and some clients drop a longer one."
            )
            self.builder.tolerated(FindingId.DESCRIPTION_TOO_LONG, self._at("description"), message, "Shorten it.")
        if name and not _SPEC_NAME.fullmatch(name):
            message = (
                "The Agent Skills specification allows a name only lowercase letters, digits and hyphens, up to 64."
            )
            self.builder.tolerated(FindingId.SKILL_NAME, self._at("name"), message, "Rename the skill.")
        elif name and posixpath.basename(posixpath.dirname(self.path)) not in ("", name):
            message = "The Agent Skills specification asks for a name that is the folder's name."
            self.builder.noted(FindingId.SKILL_NAME, self._at("name"), message, "Rename the skill or its folder.")

    def _at(self, key: str) -> Place:
        return Place(self.path, self.matter.line_of(key))

    def _unknown_tools(self) -> list[str]:
        profile = self.builder.profile
        known = {name for tool in profile.tools.values() for name in (tool.name, *tool.aliases)}
        names = (entry.partition("(")[0][:200] for entry in tool_list(self.matter, "tools"))
        return [
            short(name, 40)
            for name in names
            if name not in known and "*" not in name and not is_server_tool(profile, f"{name}__x")
        ]


def tool_summary(matter: Frontmatter) -> str:
    """Describe a subagent's tools as its entry in the client's listing does."""
    allowed, denied = tool_list(matter, "tools"), dict.fromkeys(tool_list(matter, "disallowedTools"))
    if allowed and allowed != ["*"]:
        return ", ".join(name for name in allowed if name not in denied)
    return f"All tools except {', '.join(denied)}" if denied else "All tools"


def tool_list(matter: Frontmatter, key: str) -> list[str]:
    """Return the tools under a key, which holds a list of them or one text with commas or spaces."""
    value = matter.fields.get(key)
    entries = [entry for entry in value if isinstance(entry, str)] if isinstance(value, list) else [matter.string(key)]
    names = []
    for entry in dict.fromkeys(entries):
        names += re.findall(r"(?:[^,\s(]|\([^()]*\))++", entry)
    return names


def _bare(key: str) -> str:
    """Return a key without the case and separators in which its misspellings differ."""
    return re.sub("[-_ ]", "", key.lower())
