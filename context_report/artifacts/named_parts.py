"""Checks that the skills, subagents, tools and servers which one part names are ones that it can use.

A name that may belong to another plugin is left alone, since the user may have that one too.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from context_report._util.text import short, some
from context_report.artifacts import markdown
from context_report.artifacts.builder import MAX_ENTRIES, ArtifactBuilder
from context_report.artifacts.cited_files import NOT_MEANT
from context_report.artifacts.components import TextComponent
from context_report.artifacts.frontmatter import Frontmatter
from context_report.artifacts.frontmatter_keys import tool_list
from context_report.artifacts.project_files import project_around
from context_report.profiles.profile import Scope, TextRules
from context_report.profiles.templates import fill_text
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

_NAME = r"(\w[\w-]{0,99}(?::\w[\w-]{0,99}){0,4})(?![\w:*<{$\[-]|[./]\w)"
_SUBAGENT_CALL = re.compile(rf"\bsubagent_type[\"'`]? ?[:=] ?[\"'`]?{_NAME}")
_SKILL_CALL = re.compile(
    rf"\bSkill\((?:skill ?[:=] ?)?[\"']?{_NAME}|\b(?i:invoke|load|call|use) the [`*]{{0,3}}{_NAME}[`*]{{0,3}} skill\b"
)
_MENTION = re.compile(rf"(?:`/?|(?<!\S)/){_NAME}")
_TOOL_ORDER = re.compile(r"\b(?i:use|call) the [`*]{0,3}(\w+)[`*]{0,3} tool\b")
_NOT_AN_ORDER = re.compile(r"\b(?:not|never|no|cannot|without|instead|user|if)\b|n't", re.IGNORECASE)


def check_named_parts(builder: ArtifactBuilder, scope: Scope) -> None:
    """Check what each loaded skill, command and subagent names. Call it once all parts are read."""
    for component in builder.prose:
        matter = builder.frontmatter.get(component.place.path)
        if matter and component.loads and not component.is_sent_whole:
            rules = builder.profile.prose[component.kind, scope]
            _NameChecker(builder, scope, rules, component, matter).check()


@dataclass(frozen=True)
class _NameChecker:
    """Checks the names in one file."""

    builder: ArtifactBuilder
    scope: Scope
    rules: TextRules
    component: TextComponent
    matter: Frontmatter

    def check(self) -> None:
        self._check_preloaded_skills()
        self._check_agent_key()
        if self.scope == "plugin" and self.rules.qualified != "{name}":
            self._check_calls()
            self._check_server_tools()
        if self.rules.tools == "filtered":
            self._check_ordered_tools()

    def _report(self, line: int, message: str, fix: str) -> None:
        place = Place(self.component.place.path, line)
        self.builder.weakened(FindingId.NAMED_PART_UNUSABLE, place, message, fix)

    def _find(self, name: str, *, subagent: bool) -> TextComponent | None:
        """Return the part that goes by a name, with or without the plugin's prefix."""
        parts = [each for each in self.builder.prose if each.loads and (each.kind == "subagent") == subagent]
        return next((each for each in parts if name in (each.listed_as, each.name)), None)

    def _is_only_for_user(self, skill: TextComponent) -> bool:
        matter = self.builder.frontmatter.get(skill.place.path)
        key = self.builder.profile.prose["skill", self.scope].user_only_key
        return matter is not None and matter.fields.get(key) in (True, "true")

    def _is_absent(self, name: str, kind: str) -> bool:
        """Return whether we can tell that the client, the plugin and the project all lack a name that was not read."""
        builder, profile = self.builder, self.builder.profile
        if name in (*profile.builtins.subagents, *profile.builtins.commands):
            return False
        if self.scope == "plugin":
            unread = any(each.status == "unread" for each in builder.prose)
            return not unread and (":" not in name or self._has_own_prefix(name))
        project = project_around(builder.source)
        if project is None or ":" in name:
            return False
        if kind == "subagent":
            # A subagent is named by its frontmatter, so any file may be the one.
            folders = profile.prose[kind, "project"].folders
            return not any(project.mentions(folder, name) for folder in folders)
        places = [f"{folder}/{name}" for folder in profile.prose["skill", "project"].folders]
        commands = profile.prose.get(("command", "project"))
        places += [f"{folder}/{name}.md" for folder in (commands.folders if commands else ())]
        return not any(map(project.has, places))

    def _has_own_prefix(self, name: str) -> bool:
        return name.startswith(fill_text(self.rules.qualified, {"plugin": self.builder.name, "name": ""}))

    def _check_preloaded_skills(self) -> None:
        key = self.rules.skills_key
        for name in tool_list(self.matter, key)[:MAX_ENTRIES] if key else ():
            skill = self._find(name, subagent=False)
            if skill and self._is_only_for_user(skill):
                cause, fix = "only the user may invoke", "Let the model invoke that skill."
            elif not skill and self._is_absent(name, "skill"):
                cause, fix = f"this {self.scope} does not have", "Ship the skill, or mend the name."
            else:
                continue
            message = f"`{key}` names {short(name, 60)}, which {cause}, so the subagent starts without it."
            self._report(self.matter.line_of(key), message, fix)

    def _check_agent_key(self) -> None:
        key = self.rules.agent_key
        name = self.matter.string(key) if key else ""
        problem = self._subagent_problem(name) if name else None
        if problem:
            message = f"`{key}` names {short(name, 60)}, {problem}, so a general subagent runs in its place."
            self._report(self.matter.line_of(key), message, "Ship the subagent, and write its full name.")

    def _subagent_problem(self, name: str) -> str | None:
        subagent = self._find(name, subagent=True)
        if subagent is None:
            return f"which this {self.scope} does not have" if self._is_absent(name, "subagent") else None
        if subagent.listed_as == name or name in self.builder.profile.builtins.subagents:
            return None
        return f"which {self.builder.client} knows only as {short(subagent.listed_as)}"

    def _lines(self, *, fenced: bool) -> Iterator[tuple[str, int]]:
        """Yield the lines of the body that give no example, each with its number in the file."""
        body = self.matter.body
        everything = ((line, number) for number, line in enumerate(body.split("\n"), 1))
        for line, number in everything if fenced else markdown.unfenced_lines(body):
            has_name = ":" in line or "kill" in line or "tool" in line or "subagent_type" in line
            if has_name and not NOT_MEANT.search(line):
                yield line, number + self.matter.body_line - 1

    def _check_calls(self) -> None:
        """Report the plugin's own parts that the body calls in vain."""
        problems: dict[str, tuple[int, str]] = {}
        for line, number in self._lines(fenced=True):
            for name, problem in self._call_problems(line):
                if len(problems) < MAX_ENTRIES:
                    problems.setdefault(name, (number, problem))
        for name, (number, problem) in problems.items():
            fix = "Name a part that the plugin ships and the model may use, by its full name."
            self._report(number, f"The {self.component.kind} names {short(name, 100)}, {problem}.", fix)

    def _call_problems(self, line: str) -> Iterator[tuple[str, str]]:
        for name in _SUBAGENT_CALL.findall(line):
            is_own = self._has_own_prefix(name) or self._find(name, subagent=True)
            problem = self._subagent_problem(name) if is_own else None
            if problem:
                yield name, problem
        called = ["".join(groups) for groups in _SKILL_CALL.findall(line)]
        for name in called:
            skill = self._find(name, subagent=False)
            is_other = skill is not None and skill is not self.component
            if skill and is_other and self._is_only_for_user(skill) and not _NOT_AN_ORDER.search(line):
                yield name, "which only the user may invoke"
        for name in filter(self._has_own_prefix, (*called, *_MENTION.findall(line))):
            if not self._is_known(name) and self._is_absent(name, "skill"):
                yield name, f"which {self.builder.client} does not find in this plugin"

    def _is_known(self, name: str) -> bool:
        """Return whether some file goes by a full name. One that does not load has a finding of its own."""
        last = name.rpartition(":")[2]
        declared = (matter.string("name") for matter in self.builder.frontmatter.values())
        return any(last == each.name for each in self.builder.prose) or last in declared or name in declared

    def _check_server_tools(self) -> None:
        """Report tools of the plugin's own servers that are named without the prefix which the client gives them."""
        builder, form = self.builder, self.builder.profile.servers.tool_name
        key = "tools" if self.rules.tools == "filtered" else builder.profile.permissions.frontmatter_key
        names = tool_list(self.matter, key) if key else []
        for server in builder.servers:
            plain, real = (form.format(server=name, tool="") for name in (server.name, server.listed_as))
            wrong = [short(name, 60) for name in names if f"{name}__".startswith(plain)]
            if wrong and not any(f"{name}__".startswith(real) for name in names):
                effect = "the subagent does not get" if key == "tools" else "it does not approve"
                message = (
                    f"`{key}` names {some(wrong, 3)}, but {builder.client} names the tools of this plugin's server "
                    f"{short(real)}TOOL, so {effect} them."
                )
                self._report(self.matter.line_of(key), message, f"Write {short(real)}TOOL.")

    def _check_ordered_tools(self) -> None:
        """Report a tool that a subagent is told to use, and that its own list of tools leaves out."""
        given = {name.partition("(")[0] for name in tool_list(self.matter, "tools")}
        if not given or "*" in given:
            return
        tools = self.builder.profile.tools.values()
        lacking = {tool.name for tool in tools if given.isdisjoint((tool.name, *tool.aliases))}
        for line, number in self._lines(fenced=False):
            for name in _TOOL_ORDER.findall(line):
                if name in lacking and not _NOT_AN_ORDER.search(line):
                    lacking.remove(name)
                    message = f"The subagent is told to use {name}, which its `tools` leaves out."
                    self._report(number, message, f"Add {name} to `tools`, or reword the instruction.")
