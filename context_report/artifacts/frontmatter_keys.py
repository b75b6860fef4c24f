"""The keys of a skill's, command's or subagent's frontmatter, held against the client's rules."""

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
class Keys:
    reader: ArtifactBuilder
    rules: TextRules
    kind: str
    path: str
    matter: Frontmatter

    def load(self) -> bool:
        """False, with a finding, if they make the client skip the file."""
        rules, fields, name = self.rules, self.matter.fields, self.matter.string("name")
        required = [*(["name"] if rules.needs_name else []), *rules.required_keys]
        unknown = [short(key, 30) for key in fields if rules.allowed_keys and key not in rules.allowed_keys]
        tools = fields.get("tools")
        if missing := [key for key in required if not self.matter.string(key)]:
            key, cause, fix = missing[0], f"It has no `{missing[0]}`", f"Add `{missing[0]}`."
        elif name and not re.fullmatch(rules.name_pattern, name):
            key, fix = "name", "Use a short, lower-case, hyphenated name."
            cause = f"Its name, of {len(name):,} characters, does not fit `{rules.name_pattern}`"
        elif unknown:
            key, cause, fix = unknown[0], f"It has unknown keys ({some(unknown)})", "Remove them."
        elif mistyped := [key for key in rules.string_keys if isinstance(fields.get(key), list | dict)]:
            key, cause, fix = mistyped[0], f"YAML reads its `{mistyped[0]}` as a list or a map", "Put it in quotes."
        elif rules.tools == "strict" and tools and (not isinstance(tools, list) or self._unknown_tools()):
            key, cause, fix = "tools", "`tools` is not a list of this client's tools", "List them by its names."
        else:
            return True
        message = f"{cause}, so {self.reader.client} skips the {self.kind}."
        self.reader.rejected(FindingId.FRONTMATTER_KEY, self._at(key), message, fix)
        return False

    def check(self) -> None:
        """Report keys that load and do not have the effect that was meant."""
        reader, rules, fields = self.reader, self.rules, self.matter.fields
        known = {_bare(key): key for key in ("name", "description", *rules.hidden_by, *rules.known_keys)}
        for key in fields:
            meant = rules.mistaken_keys.get(key) or known.get(_bare(key), key)
            if meant not in fields:
                message = f"{reader.client} ignores `{short(key, 40)}` in a {self.kind}; the key is `{meant}`."
                reader.tolerated(FindingId.FRONTMATTER_KEY_IGNORED, self._at(key), message, f"Write `{meant}`.")
        model = self.matter.string("model")[:200]
        if rules.model_pattern and model and not re.fullmatch(rules.model_pattern, model):
            message = f"{reader.client} knows no model {short(model, 40)}, and sends that name to the API as it is."
            reader.tolerated(
                FindingId.UNKNOWN_MODEL, self._at("model"), message, "Write `inherit`, an alias or a model id."
            )
        if rules.tools == "filtered" and (unknown := self._unknown_tools()):
            place, fix = self._at("tools"), "Name tools as this client spells them (case-sensitive)."
            message = f"`tools` names what {reader.client} does not have ({some(unknown)})"
            if len(unknown) == len(_tool_list(self.matter, "tools")):
                message += " and nothing else, so it refuses to start the subagent."
                reader.rejected(FindingId.UNKNOWN_TOOL, place, message, fix)
            else:
                reader.tolerated(FindingId.UNKNOWN_TOOL, place, f"{message}; the subagent runs without them.", fix)

    def check_specification(self) -> None:
        name, length = self.matter.string("name"), len(self.matter.string("description"))
        if length > _SPEC_DESCRIPTION:
            message = (
                f"The description has {length:,} characters; the Agent Skills specification allows "
                f"{_SPEC_DESCRIPTION:,}, and some clients drop a longer one."
            )
            self.reader.tolerated(FindingId.DESCRIPTION_TOO_LONG, self._at("description"), message, "Shorten it.")
        if name and not _SPEC_NAME.fullmatch(name):
            message = (
                "The Agent Skills specification allows a name only lowercase letters, digits and hyphens, up to 64."
            )
            self.reader.tolerated(FindingId.SKILL_NAME, self._at("name"), message, "Rename the skill.")
        elif name and posixpath.basename(posixpath.dirname(self.path)) not in ("", name):
            message = "The Agent Skills specification asks for a name that is the folder's name."
            self.reader.noted(FindingId.SKILL_NAME, self._at("name"), message, "Rename the skill or its folder.")

    def _at(self, key: str) -> Place:
        return Place(self.path, self.matter.line_of(key))

    def _unknown_tools(self) -> list[str]:
        profile = self.reader.profile
        known = {name for tool in profile.tools.values() for name in (tool.name, *tool.aliases)}
        names = (entry.partition("(")[0][:200] for entry in _tool_list(self.matter, "tools"))
        return [
            short(name, 40)
            for name in names
            if name not in known and "*" not in name and not is_server_tool(profile, f"{name}__x")
        ]


def tool_summary(matter: Frontmatter) -> str:
    """A subagent's tools, as its entry in the listing words them."""
    allowed, denied = _tool_list(matter, "tools"), dict.fromkeys(_tool_list(matter, "disallowedTools"))
    if allowed and allowed != ["*"]:
        return ", ".join(name for name in allowed if name not in denied)
    return f"All tools except {', '.join(denied)}" if denied else "All tools"


def _tool_list(matter: Frontmatter, key: str) -> list[str]:
    value = matter.fields.get(key)
    entries = [entry for entry in value if isinstance(entry, str)] if isinstance(value, list) else [matter.string(key)]
    return [name for entry in dict.fromkeys(entries) for name in re.findall(r"(?:[^,\s(]|\([^()]*\))++", entry)]


def _bare(key: str) -> str:
    return re.sub("[-_ ]", "", key.lower())
