"""One skill, command or subagent file: whether the client lists it, and with which text."""

import codecs
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from context_report._util.files import UTF16_MARKS
from context_report.artifacts.builder import ArtifactBuilder, Config
from context_report.artifacts.cited_files import check_citations
from context_report.artifacts.components import TextComponent, TextStatus
from context_report.artifacts.frontmatter import MAX_CHARACTERS, Frontmatter, parse_frontmatter
from context_report.artifacts.frontmatter_keys import Keys, tool_summary
from context_report.artifacts.hooks import read_events
from context_report.artifacts.listing import list_prose
from context_report.profiles.profile import Scope, TextRules
from context_report.profiles.templates import fill_text
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Gap, Place

_ADD_FRONTMATTER = "Start the file with a `---` block that gives `name` and `description`."


def read_prose(
    reader: ArtifactBuilder, kind: str, scope: Scope, path: str, stem: str, folders: tuple[str, ...] = ()
) -> None:
    """Read the file at `path`. `stem` is the name that its path gives it, inside `folders`."""
    reader.prose.append(_File(reader, reader.profile.prose[kind, scope], kind, scope, path, stem, folders).read())


def _is_cut_by_comment(matter: Frontmatter) -> bool:
    if " #" not in matter.text:  # Compiling a pattern for every description would cost more than parsing it.
        return False
    commented = rf"^description:[ \t]++{re.escape(matter.string('description')[:2000])} ++#\S"
    return re.search(commented, matter.text, re.MULTILINE) is not None


@dataclass
class _File:
    reader: ArtifactBuilder
    rules: TextRules
    kind: str
    scope: Scope
    path: str
    stem: str
    folders: tuple[str, ...]

    def read(self) -> TextComponent:
        gaps = len(self.reader.gaps)
        matter = self._parse()
        if matter is None:
            return self._without_text("unread" if len(self.reader.gaps) > gaps else "dropped")
        keys = Keys(self.reader, self.rules, self.kind, self.path, matter)
        if not (self._frontmatter_loads(matter) and keys.load() and self._converts(matter)):
            return self._without_text("dropped")
        own_name = matter.string("name")
        name = own_name if own_name and (self.rules.named_by == "frontmatter" or not self.stem) else self.stem
        prose = TextComponent(self.kind, name or self.reader.name, Place(self.path), "unlisted", on_demand=matter.body)
        prose = replace(prose, listed_as=self._qualified(prose.name))
        hidden = any(matter.fields.get(key) not in (None, False, "false", "no", "", []) for key in self.rules.hidden_by)
        if self.rules.listing and not hidden:
            prose = self._listed(prose, matter)
        if prose.loads:
            keys.check()
            self._read_hooks(matter)
            if self.kind == "skill":
                keys.check_specification()
                check_citations(self.reader, self.path, matter)
        return prose

    def _without_text(self, status: TextStatus) -> TextComponent:
        return TextComponent(self.kind, self.stem or self.reader.name, Place(self.path), status)

    def _qualified(self, name: str) -> str:
        inside = self.rules.folder_separator.join((*self.folders, name)) if self.rules.folders_in_name else name
        return fill_text(self.rules.qualified, {"plugin": self.reader.name, "name": inside})

    def _at(self, matter: Frontmatter, key: str) -> Place:
        return Place(self.path, matter.line_of(key))

    def _parse(self) -> Frontmatter | None:
        reader, rules, place = self.reader, self.rules, Place(self.path)
        skips = f"so {reader.client} skips the {self.kind}."
        if rules.max_bytes and reader.source.size(self.path) > rules.max_bytes:
            message = f"{self.path} is larger than {rules.max_bytes:,} bytes, {skips}"
            reader.rejected(FindingId.FILE_TOO_LARGE, place, message, "Move most of it into files that it links to.")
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
        if data.startswith(UTF16_MARKS):
            message = f"{self.path} is UTF-16. {reader.client} reads it as UTF-8 and finds no frontmatter or text."
            reader.rejected(FindingId.BAD_ENCODING, place, message, "Save it as UTF-8.")
            return None
        if data.startswith(codecs.BOM_UTF8) and not rules.bom:
            message = f"{self.path} starts with a byte order mark (BOM), which hides the frontmatter, {skips}"
            reader.rejected(FindingId.BYTE_ORDER_MARK, place, message, "Save it as UTF-8 without a BOM.")
            return None
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            place = Place(self.path, 1 + data.count(b"\n", 0, error.start))
            if not rules.invalid_utf8:
                reader.rejected(
                    FindingId.BAD_ENCODING, place, f"{self.path} is not UTF-8, {skips}", "Save it as UTF-8."
                )
                return None
            message = f"{self.path} is not UTF-8, so some characters reach the model as U+FFFD."
            reader.tolerated(FindingId.BAD_ENCODING, place, message, "Save it as UTF-8.")
            text = data.decode("utf-8-sig", "replace")
        matter = parse_frontmatter(text, rules)
        if matter.state == "too-long":
            reason = f"its frontmatter is longer than the {MAX_CHARACTERS:,} characters that we parse."
            reader.gaps.append(Gap(self.path, reason))
            return None
        return matter

    def _frontmatter_loads(self, matter: Frontmatter) -> bool:
        reader = self.reader
        place = Place(self.path, matter.problem_line)
        fix = "Put the value in quotes, or write it as an indented `|` block."
        invalid = f"The frontmatter is not valid YAML ({matter.problem})"
        report: Callable[[str, Place, str, str], None]
        if matter.state == "rescued":
            # The client's own documentation writes `argument-hint` this way.
            report = reader.noted if matter.rescued_keys == ("argument-hint",) else reader.tolerated
            report(
                FindingId.FRONTMATTER_REPAIRED,
                place,
                f"{invalid}. {reader.client} repairs it; stricter clients skip it.",
                fix,
            )
        if matter.ended_early and matter.state != "broken":
            message = f"{reader.client} ends the frontmatter at a `---` inside a value, and loses what follows it."
            reader.weakened(
                FindingId.DESCRIPTION_CUT, Place(self.path, 2 + matter.text.count("\n")), message, "Remove the `---`."
            )
        if matter.state in ("valid", "rescued"):
            return True
        rules, broken = self.rules, matter.state == "broken"
        dropped = rules.needs_frontmatter or rules.needs_name or (broken and rules.broken_is_dropped)
        loss = f"{reader.client} {'skips' if dropped else 'has no description of'} the {self.kind}"
        if dropped or (rules.no_description == "unlisted" and self.kind != "command"):
            report = reader.rejected
        elif self.kind == "command" or (rules.no_description == "first-line" and not broken):
            report = reader.tolerated
        else:
            report = reader.degraded
        if broken:
            report(FindingId.FRONTMATTER_INVALID, place, f"{invalid}, so none of its keys is read and {loss}.", fix)
        elif dropped or matter.problem or self.kind != "command":
            because = f" ({matter.problem})" if matter.problem else ""
            message = f"{self.path} has no frontmatter{because}, so {loss}."
            report(FindingId.FRONTMATTER_MISSING, place, message, _ADD_FRONTMATTER)
        return not dropped

    def _converts(self, matter: Frontmatter) -> bool:
        rules, name = self.rules, self.rules.folder_separator.join((*self.folders, self.stem))
        values = {"name": name, "description": matter.string("description"), "body": matter.body.strip()}
        size = len(fill_text(rules.converted, values).encode(errors="replace"))
        causes = [f"holds {what}" for what, pattern in rules.unconvertible.items() if re.search(pattern, matter.body)]
        if rules.max_converted_bytes and size > rules.max_converted_bytes:
            causes.append(f"would come to {size:,} bytes, over the limit of {rules.max_converted_bytes:,}")
        if causes:
            message = f"{self.reader.client} turns a {self.kind} into a skill, and skips this one: it {causes[0]}."
            self.reader.unreached(FindingId.COMMAND_NOT_CONVERTED, Place(self.path), message, "Ship it as a skill.")
        return not causes

    def _listed(self, prose: TextComponent, matter: Frontmatter) -> TextComponent:
        reader, rules = self.reader, self.rules
        description = self._description(matter)
        if not description:
            return self._without_text("dropped") if rules.no_description == "dropped" else prose
        place, shown, alias = self._at(matter, "description"), prose.listed_as, matter.string("name")
        if rules.alias and alias not in ("", prose.name) and " " not in alias:
            shown = fill_text(rules.alias, {"name": shown, "alias": self._qualified(alias)})
        prose = list_prose(reader, rules, prose, description, place, {"name": shown, "tools": tool_summary(matter)})
        if prose.status == "listed" and _is_cut_by_comment(matter):
            message = "An unquoted ` #` starts a YAML comment, so the description is cut there."
            reader.weakened(FindingId.DESCRIPTION_CUT, place, message, "Put the description in quotes.")
            return replace(prose, status="cut")
        return prose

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
        report = {"first-line": reader.tolerated, "generic": reader.degraded}.get(outcome, reader.rejected)
        fix = "Add a `description` that says what it does and when to use it; quote one that starts with `[`."
        report(
            FindingId.DESCRIPTION_MISSING,
            self._at(matter, "description"),
            f"{cause}, so {reader.client} {effect}.",
            fix,
        )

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
            self.reader.unreached(
                FindingId.HOOKS_IGNORED, self._at(matter, "hooks"), message, "Move them to a hooks file."
            )
