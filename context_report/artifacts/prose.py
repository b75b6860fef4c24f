"""One skill, command or subagent file: whether the client lists it, and with which text."""

import codecs
import posixpath
import re
from dataclasses import dataclass, replace

from context_report.artifacts.citations import check_citations
from context_report.artifacts.frontmatter import Frontmatter, parse_frontmatter
from context_report.artifacts.hooks import read_events
from context_report.artifacts.model import Prose, ProseStatus
from context_report.artifacts.reader import Config, Reader
from context_report.statement.rows import Place, short, some
from context_report.targets.occasions import is_server_tool
from context_report.targets.profile import ProseRules, Scope
from context_report.targets.templates import fill_text

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_ADD_FRONTMATTER = "Start the file with a `---` block that gives `name` and `description`."

# The Agent Skills specification, which all the clients cite.
_SPEC_DESCRIPTION = 1024
_SPEC_NAME = re.compile(r"(?=.{1,64}$)[a-z0-9]+(-[a-z0-9]+)*")


def read_prose(reader: Reader, kind: str, scope: Scope, path: str, stem: str, folders: tuple[str, ...] = ()) -> None:
    """Read the file at `path`. `stem` is the name that its path gives it, inside `folders`."""
    reader.prose.append(_File(reader, reader.profile.prose[kind, scope], kind, scope, path, stem, folders).read())


@dataclass
class _File:
    reader: Reader
    rules: ProseRules
    kind: str
    scope: Scope
    path: str
    stem: str
    folders: tuple[str, ...]

    def read(self) -> Prose:
        gaps = len(self.reader.gaps)
        matter = self._parse()
        if matter is None:
            return self._without_text("unread" if len(self.reader.gaps) > gaps else "dropped")
        if not (self._frontmatter_loads(matter) and self._keys_load(matter)):
            return self._without_text("dropped")
        own_name = matter.string("name")
        name = own_name if own_name and (self.rules.named_by == "frontmatter" or not self.stem) else self.stem
        prose = Prose(self.kind, name or self.reader.name, Place(self.path), "unlisted", on_demand=matter.body)
        prose = replace(prose, listed_as=self._qualified(prose.name))
        hidden = any(matter.fields.get(key) not in (None, False, "false", "no") for key in self.rules.hidden_by)
        if self.rules.listing and not hidden:
            prose = self._listed(prose, matter)
        if prose.loads:
            self._check_tools(matter)
            self._read_hooks(matter)
            if self.kind == "skill":
                self._check_specification(matter)
                check_citations(self.reader, self.path, matter)
        return prose

    def _without_text(self, status: ProseStatus) -> Prose:
        return Prose(self.kind, self.stem or self.reader.name, Place(self.path), status)

    def _qualified(self, name: str) -> str:
        inside = ":".join((*self.folders, name)) if self.rules.folders_in_name else name
        return fill_text(self.rules.qualified, {"plugin": self.reader.name, "name": inside})

    def _at(self, matter: Frontmatter, key: str) -> Place:
        return Place(self.path, matter.line_of(key))

    def _parse(self) -> Frontmatter | None:
        reader, rules, place = self.reader, self.rules, Place(self.path)
        skips = f"so {reader.client} skips the {self.kind}."
        if rules.max_bytes and reader.source.size(self.path) > rules.max_bytes:
            message = f"{self.path} is larger than {rules.max_bytes:,} bytes, {skips}"
            reader.rejected("file-too-large", place, message, "Move most of it into files that it links to.")
            return None
        if self.path.endswith(".toml"):
            config = reader.config(self.path, self.kind)
            if config is None:
                return None
            body = config.data.get("prompt") or config.data.get("developer_instructions")
            return Frontmatter("valid", body if isinstance(body, str) else "", config.data)
        data = reader.data(self.path)
        if data is None:
            return None
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            message = f"{self.path} is UTF-16. {reader.client} reads it as UTF-8 and finds no frontmatter or text."
            reader.rejected("bad-encoding", place, message, "Save it as UTF-8.")
            return None
        if data.startswith(codecs.BOM_UTF8) and not rules.bom:
            message = f"{self.path} starts with a byte order mark (BOM), which hides the frontmatter, {skips}"
            reader.rejected("byte-order-mark", place, message, "Save it as UTF-8 without a BOM.")
            return None
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            place = Place(self.path, 1 + data.count(b"\n", 0, error.start))
            if not rules.invalid_utf8:
                reader.rejected("bad-encoding", place, f"{self.path} is not UTF-8, {skips}", "Save it as UTF-8.")
                return None
            message = f"{self.path} is not UTF-8, so some characters reach the model as U+FFFD."
            reader.tolerated("bad-encoding", place, message, "Save it as UTF-8.")
            text = data.decode("utf-8-sig", "replace")
        return parse_frontmatter(text, rules)

    def _frontmatter_loads(self, matter: Frontmatter) -> bool:
        reader = self.reader
        place = Place(self.path, matter.problem_line)
        fix = "Put the value in quotes, or write it as an indented `|` block."
        invalid = f"The frontmatter is not valid YAML ({matter.problem})"
        if matter.state == "rescued":
            # The client's own documentation writes `argument-hint` this way.
            report = reader.noted if matter.rescued_keys == ("argument-hint",) else reader.tolerated
            report(
                "frontmatter-repaired",
                place,
                f"{invalid}. {reader.client} repairs it; stricter clients skip it.",
                fix,
            )
        if matter.ended_early:
            message = f"{reader.client} ends the frontmatter at a `---` inside a value, and loses what follows it."
            reader.weakened(
                "description-cut", Place(self.path, 2 + matter.text.count("\n")), message, "Remove the `---`."
            )
        if matter.state in ("valid", "rescued"):
            return True
        dropped = self.rules.needs_frontmatter or self.rules.needs_name
        loss = (
            f"{reader.client} skips the {self.kind}"
            if dropped
            else f"{reader.client} has no description of the {self.kind}"
        )
        if matter.state == "broken":
            message = f"{invalid}, so none of its keys is read and {loss}."
            if self.kind == "command" and not dropped:
                reader.tolerated("frontmatter-invalid", place, f"{message} Typing it still works.", fix)
            else:
                reader.rejected("frontmatter-invalid", place, message, fix)
        elif dropped or matter.problem or self.kind != "command":
            because = f" ({matter.problem})" if matter.problem else ""
            message = f"{self.path} has no frontmatter{because}, so {loss}."
            usable = not dropped and (self.kind == "command" or self.rules.no_description == "first-line")
            (reader.tolerated if usable else reader.rejected)("frontmatter-missing", place, message, _ADD_FRONTMATTER)
        return not dropped

    def _keys_load(self, matter: Frontmatter) -> bool:
        rules, name = self.rules, matter.string("name")
        required = [*(["name"] if rules.needs_name else []), *rules.required_keys]
        unknown = [short(key, 30) for key in matter.fields if rules.allowed_keys and key not in rules.allowed_keys]
        tools = matter.fields.get("tools")
        if missing := [key for key in required if not matter.string(key)]:
            key, cause, fix = missing[0], f"It has no `{missing[0]}`", f"Add `{missing[0]}`."
        elif name and not re.fullmatch(rules.name_pattern, name):
            key, cause, fix = (
                "name",
                f"Its name does not fit `{rules.name_pattern}`",
                "Use a short, plain name.",
            )
        elif unknown:
            key, cause, fix = unknown[0], f"It has unknown keys ({some(unknown)})", "Remove them."
        elif rules.tools == "strict" and tools and (not isinstance(tools, list) or self._unknown_tools(matter)):
            key, cause, fix = (
                "tools",
                "`tools` is not a list of this client's tools",
                "List them by its names.",
            )
        else:
            return True
        message = f"{cause}, so {self.reader.client} skips the {self.kind}."
        self.reader.rejected("frontmatter-key", self._at(matter, key), message, fix)
        return False

    def _listed(self, prose: Prose, matter: Frontmatter) -> Prose:
        reader, rules = self.reader, self.rules
        description = self._description(matter)
        if not description:
            return self._without_text("dropped") if rules.no_description == "dropped" else prose
        place, status = self._at(matter, "description"), "listed"
        if rules.one_line:
            description = re.sub(r"\s*\n\s*", " ", description)
        if rules.description_limit and len(description) > rules.description_limit:
            over = f"The description has {len(description):,} characters"
            fix = f"Shorten it to {rules.description_limit:,} characters, with the trigger words first."
            if rules.over_limit == "dropped":
                message = (
                    f"{over}; {reader.client} silently drops a {self.kind} with more than {rules.description_limit:,}."
                )
                reader.rejected("description-too-long", place, message, fix)
                return self._without_text("dropped")
            message = f"{over}; {reader.client} truncates it to {rules.description_limit:,} in its listing."
            reader.weakened("description-cut", place, message, fix)
            description, status = description[: rules.description_limit - 1] + "…", "cut"
        elif re.search(rf"^description:[ \t]+{re.escape(matter.string('description')[:2000])} +#\S", matter.text, re.M):
            message = "An unquoted ` #` starts a YAML comment, so the description is cut there."
            reader.weakened("description-cut", place, message, "Put the description in quotes.")
            status = "cut"
        for character in rules.escapes:
            description = description.replace(character, _ENTITIES[character])
        shown, alias = prose.listed_as, matter.string("name")
        if rules.alias and alias not in ("", prose.name) and " " not in alias:
            shown = fill_text(rules.alias, {"name": shown, "alias": self._qualified(alias)})
        values = {
            "name": shown,
            "description": description,
            "folder": prose.name,
            "tools": _tool_summary(matter),
        }
        return replace(prose, status="cut" if status == "cut" else "listed", always=fill_text(rules.listing, values))

    def _description(self, matter: Frontmatter) -> str:
        reader, outcome = self.reader, self.rules.no_description
        description = matter.string("description")
        when = matter.string("when_to_use") if self.rules.when_to_use else ""
        if not description:
            if when or outcome == "first-line":
                line = next((line for line in matter.body.splitlines() if line.strip()), self.kind).lstrip("# ")
                description = line if len(line) <= 100 else line[:97] + "..."
            elif outcome == "generic":
                description = f"Agent from {reader.name} plugin"
            if matter.state in ("valid", "rescued") and not when and (self.kind != "command" or outcome == "dropped"):
                self._report_no_description(matter)
        return f"{description} - {when}" if when else description

    def _report_no_description(self, matter: Frontmatter) -> None:
        reader, outcome = self.reader, self.rules.no_description
        effect = {
            "dropped": f"skips the {self.kind}",
            "unlisted": f"never tells the model of the {self.kind}",
            "generic": "lists it under a stock text that says nothing of when to use it",
            "first-line": "lists its first line instead",
        }[outcome]
        cause = "The description is empty or is not text" if "description" in matter.fields else "It has no description"
        report = reader.tolerated if outcome == "first-line" else reader.rejected
        fix = "Add a `description` that says what it does and when to use it; quote one that starts with `[`."
        report(
            "description-missing",
            self._at(matter, "description"),
            f"{cause}, so {reader.client} {effect}.",
            fix,
        )

    def _unknown_tools(self, matter: Frontmatter) -> list[str]:
        profile = self.reader.profile
        known = {name for tool in profile.tools.values() for name in (tool.name, *tool.aliases)}
        names = (entry.partition("(")[0] for entry in _tool_list(matter, "tools"))
        return [
            short(name, 40)
            for name in names
            if name not in known and "*" not in name and not is_server_tool(profile, f"{name}__x")
        ]

    def _check_tools(self, matter: Frontmatter) -> None:
        unknown = self._unknown_tools(matter) if self.rules.tools == "filtered" else []
        if not unknown:
            return
        reader, place, fix = self.reader, self._at(matter, "tools"), "Name tools as this client spells them."
        message = f"`tools` names what {reader.client} does not have ({some(unknown)})"
        if len(unknown) == len(_tool_list(matter, "tools")):
            reader.rejected(
                "unknown-tool",
                place,
                f"{message} and nothing else, so it refuses to start the subagent.",
                fix,
            )
        else:
            reader.tolerated("unknown-tool", place, f"{message}; the subagent runs without them.", fix)

    def _read_hooks(self, matter: Frontmatter) -> None:
        if not matter.fields.get("hooks"):
            return
        if self.rules.hooks:
            config = Config(self.path, matter.fields, matter.text, first_line=2)
            read_events(self.reader, config, matter.fields["hooks"], "plugin" if self.kind == "skill" else self.scope)
        else:
            message = (
                f"{self.reader.client} ignores `hooks` in the frontmatter of this {self.kind}, so they never fire."
            )
            self.reader.lost.add("hook")
            self.reader.unreached("hooks-ignored", self._at(matter, "hooks"), message, "Move them to a hooks file.")

    def _check_specification(self, matter: Frontmatter) -> None:
        name, length = matter.string("name"), len(matter.string("description"))
        if length > _SPEC_DESCRIPTION:
            message = (
                f"The description has {length:,} characters; the Agent Skills specification allows "
                f"{_SPEC_DESCRIPTION:,}, and some clients drop a longer one."
            )
            self.reader.tolerated("description-too-long", self._at(matter, "description"), message, "Shorten it.")
        folder = posixpath.basename(posixpath.dirname(self.path))
        if name and (not _SPEC_NAME.fullmatch(name) or folder not in ("", name)):
            message = "The Agent Skills specification asks for a lower-case, hyphenated name that is the folder's name."
            self.reader.noted("skill-name", self._at(matter, "name"), message, "Rename the skill or its folder.")


def _tool_list(matter: Frontmatter, key: str) -> list[str]:
    value = matter.fields.get(key)
    entries = [entry for entry in value if isinstance(entry, str)] if isinstance(value, list) else [matter.string(key)]
    return [name for entry in entries for name in re.findall(r"(?:[^,\s(]|\([^()]*\))+", entry)]


def _tool_summary(matter: Frontmatter) -> str:
    allowed, denied = _tool_list(matter, "tools"), _tool_list(matter, "disallowedTools")
    if allowed and allowed != ["*"]:
        return ", ".join(name for name in allowed if name not in denied)
    return f"All tools except {', '.join(denied)}" if denied else "All tools"
