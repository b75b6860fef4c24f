"""Reads one skill, command or subagent file, to find whether the client lists it and with which text."""

import re
from dataclasses import dataclass, replace

from context_report.artifacts.builder import ArtifactBuilder, Config, Reporter
from context_report.artifacts.cited_files import check_citations
from context_report.artifacts.command_imports import check_imports
from context_report.artifacts.components import TextComponent, TextStatus
from context_report.artifacts.dropped_parts import drop_declared
from context_report.artifacts.encoding import decode, first_invalid_line, has_bom, is_utf16
from context_report.artifacts.frontmatter import MAX_CHARACTERS, Frontmatter, parse_frontmatter
from context_report.artifacts.frontmatter_keys import KeyChecker, tool_summary
from context_report.artifacts.hooks import read_events
from context_report.artifacts.inline_shell import check_inline_shell
from context_report.artifacts.listing import with_listing_entry
from context_report.artifacts.permission_rules import read_granted_rules
from context_report.artifacts.skill_settings import read_skill_settings
from context_report.profiles.profile import Scope, TextRules
from context_report.profiles.templates import fill_text
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

_QUOTE_VALUE = "Put the value in quotes, or write it as an indented `|` block."
_ADD_FRONTMATTER = "Start the file with a `---` block that gives `name` and `description`."


def read_text_component(
    builder: ArtifactBuilder, kind: str, scope: Scope, path: str, stem: str, folders: tuple[str, ...] = ()
) -> None:
    """Read the file at `path` and add its component. `stem` is the name that its path gives it, inside `folders`."""
    rules = builder.profile.prose[kind, scope]
    builder.prose.append(_FileReader(builder, rules, kind, scope, path, stem, folders).read())


def is_hidden(rules: TextRules, matter: Frontmatter) -> bool:
    """Return whether a key of the frontmatter keeps the part from the model."""
    by_key = any(matter.fields.get(key) not in (None, False, "false", "no", "", []) for key in rules.hidden_by)
    return by_key or any(matter.string(key) == value for key, value in rules.hidden_by_value.items())


def _invalid_yaml(matter: Frontmatter) -> str:
    return f"The frontmatter is not valid YAML ({matter.problem})"


def commented_out(matter: Frontmatter) -> str:
    """Return the end of the description that an unquoted ` #` turns into a comment, or "" if there is none."""
    if " #" not in matter.text:  # Compiling a pattern for every description would cost more than parsing it.
        return ""
    commented = rf"^description:[ \t]++{re.escape(matter.string('description')[:2000])}( ++#\S.*)"
    found = re.search(commented, matter.text, re.MULTILINE)
    return found[1] if found else ""


@dataclass
class _FileReader:
    """Reads one file by the client's rules for its kind and scope."""

    builder: ArtifactBuilder
    rules: TextRules
    kind: str
    scope: Scope
    path: str
    stem: str
    folders: tuple[str, ...]

    def read(self) -> TextComponent:
        gaps = len(self.builder.gaps)
        matter = self._parse()
        if matter is None:
            return self._without_text("unread" if len(self.builder.gaps) > gaps else "dropped")
        keys = KeyChecker(self.builder, self.rules, self.kind, self.path, matter)
        if not (self._check_frontmatter(matter) and keys.check_loadable() and self._check_conversion(matter)):
            return self._without_text("dropped")
        own_name = matter.string("name")
        name = own_name if own_name and (self.rules.named_by == "frontmatter" or not self.stem) else self.stem
        component = TextComponent(
            self.kind, name or self.builder.name, Place(self.path), "unlisted", on_demand=matter.body
        )
        if own_name and self.rules.name_replaces_folders:
            self.folders = ()
        component = replace(component, listed_as=self._qualified(component.name))
        may_be_listed = read_skill_settings(self.builder, self.rules, self.path)
        if self.rules.listing and may_be_listed and not is_hidden(self.rules, matter):
            component = self._with_listing(component, matter)
        if component.loads:
            keys.check_effects()
            keys.report_unread()
            self._read_hooks(matter)
            if self.kind in ("skill", "command"):
                granted = read_granted_rules(self.builder, self.path, component.name, matter)
                check_inline_shell(self.builder, self.path, self.scope, matter, granted)
            if self.kind == "skill":
                keys.check_specification()
            self._check_references(matter)
        return component

    def _check_references(self, matter: Frontmatter) -> None:
        self.builder.frontmatter[self.path] = matter
        if self.kind == "skill" or self.scope == "plugin":
            check_citations(self.builder, self.kind, self.path, matter)
        if self.rules.imports:
            check_imports(self.builder, self.path, self.scope, matter)

    def _without_text(self, status: TextStatus) -> TextComponent:
        return TextComponent(self.kind, self.stem or self.builder.name, Place(self.path), status)

    def _qualified(self, name: str) -> str:
        inside = self.rules.folder_separator.join((*self.folders, name)) if self.rules.folders_in_name else name
        return fill_text(self.rules.qualified, {"plugin": self.builder.name, "name": inside})

    def _at(self, matter: Frontmatter, key: str) -> Place:
        return Place(self.path, matter.line_of(key))

    def _parse(self) -> Frontmatter | None:
        """Return the file's frontmatter and body, or None after recording why there are none."""
        builder, rules = self.builder, self.rules
        if rules.max_bytes and builder.source.size(self.path) > rules.max_bytes:
            cause = f"is larger than {rules.max_bytes:,} bytes"
            self._skip(FindingId.FILE_TOO_LARGE, cause, "Move most of it into files that it links to.")
            return None
        if self.path.endswith(".toml"):
            return self._parse_toml()
        text = self._read_text()
        if text is None:
            return None
        matter = parse_frontmatter(text, rules)
        if matter.state == "too-long":
            reason = f"its frontmatter is longer than the {MAX_CHARACTERS:,} characters that we parse."
            builder.not_read(self.path, reason)
            return None
        return matter

    def _parse_toml(self) -> Frontmatter | None:
        config = self.builder.config(self.path, self.kind)
        if config is None:
            return None
        body = config.data.get("prompt") or config.data.get("developer_instructions")
        return Frontmatter("valid", body if isinstance(body, str) else "", config.data)

    def _read_text(self) -> str | None:
        builder = self.builder
        data = builder.read_bytes(self.path)
        if data is None:
            return None
        if is_utf16(data):
            message = f"{self.path} is UTF-16. {builder.client} reads it as UTF-8 and finds no frontmatter or text."
            builder.rejected(FindingId.BAD_ENCODING, Place(self.path), message, "Save it as UTF-8.")
            return None
        if has_bom(data) and not self.rules.bom:
            cause = "starts with a byte order mark (BOM), which hides the frontmatter"
            self._skip(FindingId.BYTE_ORDER_MARK, cause, "Save it as UTF-8 without a BOM.")
            return None
        line = first_invalid_line(data)
        if line and not self.rules.invalid_utf8:
            self._skip(FindingId.BAD_ENCODING, "is not UTF-8", "Save it as UTF-8.", line)
            return None
        if line:
            message = f"{self.path} is not UTF-8, so some characters reach the model as U+FFFD."
            builder.tolerated(FindingId.BAD_ENCODING, Place(self.path, line), message, "Save it as UTF-8.")
        return decode(data)

    def _skip(self, id: FindingId, cause: str, fix: str, line: int = 1) -> None:
        message = f"{self.path} {cause}, so {self.builder.client} skips the {self.kind}."
        self.builder.rejected(id, Place(self.path, line), message, fix)

    def _check_frontmatter(self, matter: Frontmatter) -> bool:
        """Report frontmatter that is absent, invalid or cut short, and return whether the client loads the file."""
        builder = self.builder
        if matter.state == "rescued":
            # The client's own documentation writes `argument-hint` this way.
            report = builder.noted if matter.rescued_keys == ("argument-hint",) else builder.tolerated
            message = f"{_invalid_yaml(matter)}. {builder.client} repairs it; stricter clients skip it."
            report(FindingId.FRONTMATTER_REPAIRED, Place(self.path, matter.problem_line), message, _QUOTE_VALUE)
        if matter.ended_early and matter.state != "broken":
            message = f"{builder.client} ends the frontmatter at a `---` inside a value, and loses what follows it."
            place = Place(self.path, 2 + matter.text.count("\n"))
            builder.weakened(FindingId.DESCRIPTION_CUT, place, message, "Remove the `---`.")
        if matter.state in ("valid", "rescued"):
            return True
        rules = self.rules
        dropped = rules.needs_frontmatter or rules.needs_name or (matter.state == "broken" and rules.broken_is_dropped)
        self._report_unusable_frontmatter(matter, dropped=dropped)
        return not dropped

    def _report_unusable_frontmatter(self, matter: Frontmatter, *, dropped: bool) -> None:
        builder, outcome, broken = self.builder, self.rules.no_description, matter.state == "broken"
        report: Reporter = builder.degraded
        if dropped or (outcome == "unlisted" and self.kind != "command"):
            report = builder.rejected
        elif self.kind == "command" or (outcome == "first-line" and not broken):
            report = builder.tolerated
        place = Place(self.path, matter.problem_line)
        loss = f"{builder.client} {'skips' if dropped else 'has no description of'} the {self.kind}"
        if broken:
            message = f"{_invalid_yaml(matter)}, so none of its keys is read and {loss}."
            report(FindingId.FRONTMATTER_INVALID, place, message, _QUOTE_VALUE)
        elif dropped or matter.problem or self.kind != "command":
            because = f" ({matter.problem})" if matter.problem else ""
            message = f"{self.path} has no frontmatter{because}, so {loss}."
            report(FindingId.FRONTMATTER_MISSING, place, message, _ADD_FRONTMATTER)

    def _check_conversion(self, matter: Frontmatter) -> bool:
        """Return False, with a finding, if the client turns such files into skills and cannot convert this one."""
        rules, name = self.rules, self.rules.folder_separator.join((*self.folders, self.stem))
        values = {"name": name, "description": matter.string("description"), "body": matter.body.strip()}
        size = len(fill_text(rules.converted, values).encode(errors="replace"))
        causes = [f"holds {what}" for what, pattern in rules.unconvertible.items() if re.search(pattern, matter.body)]
        if rules.max_converted_bytes and size > rules.max_converted_bytes:
            causes.append(f"would come to {size:,} bytes, over the limit of {rules.max_converted_bytes:,}")
        if causes:
            message = f"{self.builder.client} turns a {self.kind} into a skill, and skips this one: it {causes[0]}."
            self.builder.unreached(FindingId.COMMAND_NOT_CONVERTED, Place(self.path), message, "Ship it as a skill.")
        return not causes

    def _with_listing(self, component: TextComponent, matter: Frontmatter) -> TextComponent:
        """Return the component with the entry that the client lists for it, if it lists one."""
        builder, rules = self.builder, self.rules
        description = self._description(matter)
        if not description:
            return self._without_text("dropped") if rules.no_description == "dropped" else component
        place = self._at(matter, "description")
        shown, alias = component.listed_as, matter.string("name")
        if rules.alias and alias not in ("", component.name) and " " not in alias:
            shown = fill_text(rules.alias, {"name": shown, "alias": self._qualified(alias)})
        component = with_listing_entry(
            builder, rules, component, description, place, {"name": shown, "tools": tool_summary(matter)}
        )
        if component.status == "listed" and commented_out(matter):
            message = "An unquoted ` #` starts a YAML comment, so the description is cut there."
            builder.weakened(FindingId.DESCRIPTION_CUT, place, message, "Put the description in quotes.")
            return replace(component, status="cut")
        return component

    def _description(self, matter: Frontmatter) -> str:
        """Return the description that the client lists: the declared one, or what it uses in place of that."""
        builder, outcome = self.builder, self.rules.no_description
        description = matter.string("description")
        when = matter.string("when_to_use") if self.rules.when_to_use else ""
        if not description:
            if self.rules.opening_lines:
                lines = [line for line in map(str.strip, matter.body.splitlines()) if line and line[0] != "#"]
                opening = " ".join(lines[: self.rules.opening_lines])
                description = opening[: self.rules.description_limit] or self.kind
            elif when or outcome == "first-line":
                line = next((line for line in matter.body.splitlines() if line.strip()), self.kind).lstrip("# ")
                description = line if len(line) <= 100 else line[:97] + "..."
            elif outcome == "generic":
                description = fill_text(self.rules.generic_description, {"plugin": builder.name})
            if matter.state in ("valid", "rescued") and not when and (self.kind != "command" or outcome == "dropped"):
                self._report_no_description(matter)
        return f"{description} - {when}" if when else description

    def _report_no_description(self, matter: Frontmatter) -> None:
        builder, outcome = self.builder, self.rules.no_description
        effect = {
            "dropped": f"skips the {self.kind}",
            "unlisted": f"never tells the model of the {self.kind}",
            "generic": "lists it under a stock text that says nothing of when to use it",
            "first-line": "lists its first line instead",
        }[outcome]
        cause = "The description is empty or is not text" if "description" in matter.fields else "It has no description"
        report = {"first-line": builder.tolerated, "generic": builder.degraded}.get(outcome, builder.rejected)
        fix = "Add a `description` that says what it does and when to use it; quote one that starts with `[`."
        report(
            FindingId.DESCRIPTION_MISSING,
            self._at(matter, "description"),
            f"{cause}, so {builder.client} {effect}.",
            fix,
        )

    def _read_hooks(self, matter: Frontmatter) -> None:
        if not matter.fields.get("hooks"):
            return
        if self.rules.hooks:
            config = Config(self.path, matter.fields, matter.text, first_line=2)
            read_events(self.builder, config, matter.fields["hooks"], "plugin" if self.kind == "skill" else self.scope)
        else:
            message = (
                f"{self.builder.client} ignores `hooks` in the frontmatter of this {self.kind}, so they never fire."
            )
            drop_declared(self.builder, "hook", self.path, matter.fields)
            self.builder.unreached(
                FindingId.HOOKS_IGNORED, self._at(matter, "hooks"), message, "Move them to a hooks file."
            )
