"""Finds everything in a repository that a client would load: projects, plugins, marketplaces and loose parts."""

import os
import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.text import short
from context_report.artifacts.known_clients import MANIFEST_PATHS
from context_report.artifacts.marketplace import Listed, marketplace_paths, read_marketplace
from context_report.artifacts.source import join
from context_report.artifacts.subject_kind import folder_kind
from context_report.catalog.entries import Search, catalog_root, is_index_of_library
from context_report.profiles.registry import load_profile
from context_report.profiles.targets import DEFAULT_TARGET
from context_report.repository import clients
from context_report.repository.clients import Sign
from context_report.repository.location import Repository
from context_report.repository.result import PROJECT, NotMeasured
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, GapCode, Place

_TEST_FOLDERS = frozenset(("test", "tests", "__tests__", "testdata", "test-data", "fixtures", "__fixtures__"))


@dataclass
class Subject:
    """Something to measure. Its paths start at the repository's root."""

    path: str
    name: str
    kind: str | None
    project: str = "."
    """The folder within which its imports, links and scripts are followed."""
    signs: list[Sign] = field(default_factory=list)
    entries: dict[str, Listed] = field(default_factory=dict)
    """Its entry in each marketplace, by that marketplace's place."""
    hints: list[Sign] = field(default_factory=list)
    """The clients that its content suits. They count if it has no sign, and say nothing of the repository."""

    def listed_for(self, target: str) -> Listed:
        """Return it as one client would install it: by its entry in the first marketplace that the client reads."""
        profile = load_profile(target)
        places = [place for place in (profile.plugins.marketplaces if profile else ()) if place in self.entries]
        entry = self.entries[places[0]].entry if places else {}
        return Listed(self.name, self.kind, self.path, entry=entry, project=self.project)


@dataclass
class Contents:
    """What was found at one path."""

    subjects: list[Subject] = field(default_factory=list)
    passed_over: list[NotMeasured] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @cached_property
    def targets(self) -> list[list[str]]:
        """The clients that each subject ships for. One with no sign of its own follows the repository."""
        certain = clients.certain_targets(sign for each in self.subjects for sign in each.signs)
        usual = clients.in_order(certain) or [DEFAULT_TARGET]
        return [clients.targets_of(each.signs or each.hints, certain) or usual for each in self.subjects]


def find_subjects(repository: Repository, path: Path) -> Contents:
    """Return what a file or folder of the repository holds."""
    finder = _Finder(repository)
    if path.is_dir():
        finder.read_folder(path.parent if path.name in clients.all_client_folders() else path)
    elif any(path.match(place) for place in marketplace_paths(None)):
        folder = catalog_root(path, None)
        finder.read_marketplace(folder, path.relative_to(folder).as_posix())
    else:
        finder.add_by_itself(path, None)
    return finder.found


@dataclass
class _Finder:
    repository: Repository
    found: Contents = field(default_factory=Contents)

    def read_folder(self, folder: Path) -> None:
        kind = folder_kind(folder, declared=True)
        is_root = folder == self.repository.root
        if kind == "skill" and not is_root:
            self.add_by_itself(folder, kind)
            return
        for place in self._marketplaces(folder):
            self.read_marketplace(folder, place)
        has_marketplace = bool(self.found.subjects or self.found.passed_over or self.found.findings)
        is_project = (is_root or kind is None) and self._add_project(folder)
        if kind is None and not (has_marketplace or is_project):
            kind = folder_kind(folder)
        if kind:
            self._add_top(folder, kind)
        self._note_unknown_clients(folder)
        self._search(folder, among_other_files=is_root or has_marketplace or is_project or bool(kind))
        self.found.subjects.sort(key=lambda subject: subject.kind != PROJECT)

    def add_by_itself(self, path: Path, kind: str | None) -> None:
        """Add one artifact. If it sits in a client's folder, the folder above that is its project."""
        place = self._place(path)
        above = [parent.parent for parent in path.parents if parent.name in clients.all_client_folders()]
        projects = [folder for folder in above if folder.is_relative_to(self.repository.root)]
        project = self._place(projects[0]) if projects else "."
        within = posixpath.relpath(place, project)
        signs = clients.project_signs(lambda pattern: Path(within).match(pattern.replace("**/", "")))
        if kind == "plugin":
            signs = clients.plugin_signs(path)
        self.found.subjects.append(Subject(place, path.name, kind, project, signs))

    def read_marketplace(self, folder: Path, place: str) -> None:
        file = self._place(folder / place)
        try:
            entries = read_marketplace(folder / place, folder)[1]
        except InputError as error:
            self._report(file, str(error).removeprefix(f"{folder / place}: "), "Mend the file.")
            return
        for listed in entries:
            name = short(listed.name)
            if listed.remote or listed.elsewhere:
                reason = "it lives in another repository; `context-report catalog --fetch` measures such entries."
                self.found.passed_over.append(NotMeasured(file, None, reason, name, GapCode.NOT_READ))
            elif listed.problem:
                self._report(file, f"{name} cannot be installed. {listed.problem}", 'Give it a "source".')
            elif not self._ships(folder / listed.path):
                cause = "is ignored by git" if (folder / listed.path).exists() else "does not exist"
                message = f"{name} cannot be installed: its source, {short(listed.path)}, {cause}."
                self._report(file, message, "Mend the path, or ship the folder.")
            else:
                self._add_entry(self._place(folder / listed.path), place, listed)

    def _marketplaces(self, folder: Path) -> list[str]:
        places = [place for place in marketplace_paths(None) if self._ships(folder / place)]
        return [place for place in places if not is_index_of_library(folder / place, folder)]

    def _add_entry(self, path: str, marketplace: str, listed: Listed) -> None:
        """Add a marketplace's entry. Entries of several marketplaces for one folder are one subject."""
        here = [each for each in self.found.subjects if each.path == path and each.kind != PROJECT]
        if any(each.name == listed.name and marketplace in each.entries for each in here):
            return
        alike = [each for each in here if marketplace not in each.entries]
        subject = next((each for each in alike if each.name == listed.name), alike[0] if alike else None)
        if subject is None:
            subject = Subject(path, listed.name, "plugin", signs=clients.plugin_signs(self.repository.root / path))
            if not self._is_left_out(path, ".", tests_too=False):
                self.found.subjects.append(subject)
        subject.kind = "plugin"
        subject.entries[marketplace] = listed
        subject.signs.append(clients.marketplace_sign(marketplace))

    def _add_project(self, folder: Path) -> bool:
        """Add the folder's agent configuration, and return whether it has any."""
        signs = clients.project_signs(lambda pattern: any(map(self._is_configuration, folder.glob(pattern))))
        signs += clients.stray_signs(folder, self._ships)
        if signs:
            place = self._place(folder)
            self.found.subjects.append(Subject(place, folder.name, PROJECT, place, signs))
        return bool(signs)

    def _is_configuration(self, path: Path) -> bool:
        """A plugin's own servers do not make it a project."""
        if path.name == ".mcp.json" and folder_kind(path.parent, declared=True) == "plugin":
            return False
        return self._ships(path)

    def _add_top(self, folder: Path, kind: str) -> None:
        """Add the folder itself, unless a marketplace lists it, or installs another folder in its name."""
        place = self._place(folder)
        entries = [subject for subject in self.found.subjects if subject.entries]
        if any(subject.path == place for subject in entries):
            return
        name = self.repository.plugin_name(folder)
        real = next((subject for subject in entries if subject.name == name), None)
        if real:
            reason = f"the marketplace installs {real.path} as {short(name)}, so nobody gets the plugin here."
            self.found.passed_over.append(NotMeasured(place, None, reason, "the manifest", excluded=True))
        else:
            self.add_by_itself(folder, kind)

    def _note_unknown_clients(self, folder: Path) -> None:
        for manifest in sorted(folder.glob(".*/plugin.json")):
            if manifest.relative_to(folder).as_posix() not in MANIFEST_PATHS and self._ships(manifest):
                reason = "it is the manifest for a client that has no profile."
                self.found.passed_over.append(NotMeasured(self._place(manifest), None, reason, code=GapCode.NOT_READ))

    def _search(self, folder: Path, *, among_other_files: bool) -> None:
        """Add what lies deeper. The parts of a plugin or a project belong to it, and are not added again."""
        top = self._place(folder)
        kinds_at_top = {subject.kind for subject in self.found.subjects if subject.path == top}
        taken = {self.repository.root / subject.path for subject in self.found.subjects}
        search = Search(folder, None, lambda path: path in taken or self.repository.ignores(path))
        projects: set[str] = set()
        for listed in search.below(in_project=among_other_files):
            is_in_project = listed.project != "."
            path = join(top, listed.project if is_in_project else listed.path)
            if self._belongs_to_top(listed, kinds_at_top) or self._is_left_out(path, top):
                continue
            if listed.problem:
                self.found.passed_over.append(NotMeasured(path, None, listed.problem, code=GapCode.NOT_READ))
            elif not is_in_project:
                self._add_found(listed, path)
            elif path not in projects:
                projects.add(path)
                self._add_project(self.repository.root / path)
        self._note_unmarked(join(top, place) for place in search.passed_over)
        for place in search.entered:
            if place != "." and join(top, place) not in projects:
                self._add_inner_project(folder / place, top)
            self._read_hidden(folder / place, top)

    def _add_inner_project(self, folder: Path, top: str) -> None:
        """Add a project that the search did not tell from a plain folder, such as one with only rules or servers."""
        names = set(os.listdir(folder))
        marks = [mark for mark in clients.project_marks() if mark.partition("/")[0] in names]
        is_marked = any(self._ships(path) for mark in marks for path in folder.glob(mark))
        if is_marked and not self._is_left_out(self._place(folder), top):
            self._add_project(folder)

    def _read_hidden(self, folder: Path, top: str) -> None:
        """Read the marketplaces in hidden folders, which the search leaves out, and name what else is there."""
        hidden = [path for path in sorted(folder.glob(".*/")) if path.name != ".git" and self._ships(path)]
        if hidden and self._place(folder) != top:
            for place in self._marketplaces(folder):
                if "/" in place and not self._is_left_out(self._place(folder / place), top):
                    self.read_marketplace(folder, place)
        for path in hidden:
            if path.name not in clients.all_client_folders() and self._hides_an_artifact(path):
                reason = "it is a hidden folder, which is not searched; give it as PATH to measure what it holds."
                self.found.passed_over.append(NotMeasured(self._place(path), None, reason, excluded=True))

    def _hides_an_artifact(self, folder: Path) -> bool:
        """Return whether a skill or a plugin that is no subject yet lies in a folder, or up to two levels below."""
        if folder.is_symlink() or os.path.lexists(folder / "plugin.json"):
            return False  # A `plugin.json` here is the manifest of the folder above.
        taken = {self.repository.root / subject.path for subject in self.found.subjects}
        below = (path for path in (folder, *folder.glob("*/"), *folder.glob("*/*/")) if path not in taken)
        return any(folder_kind(path, declared=True) and self._ships(path) for path in below)

    def _add_found(self, listed: Listed, path: str) -> None:
        """Add an artifact that the search came upon, which may be there for any client."""
        root = self.repository.root
        if listed.kind != "plugin" and any((root / path).glob("*.plugin.json")):
            reason = "it is a plugin for a client that has no profile."
            self.found.passed_over.append(NotMeasured(path, None, reason, code=GapCode.NOT_READ))
            return
        self.add_by_itself(root / path, listed.kind)
        hints = clients.hook_signs(root / path, root) if listed.kind == "hook" else []
        if listed.kind == "mcp-server" and (root / path / ".mcp.json").exists():
            hints = clients.project_signs(lambda pattern: pattern == ".mcp.json")
        self.found.subjects[-1] = replace(self.found.subjects[-1], name=self._name(listed, path), hints=hints)

    @staticmethod
    def _belongs_to_top(listed: Listed, kinds_at_top: set[str | None]) -> bool:
        if listed.kind == "plugin" or listed.project != ".":
            return False
        is_projects_own = listed.kind == "instruction-file" or listed.path == ".mcp.json"
        return bool(kinds_at_top - {PROJECT}) or (PROJECT in kinds_at_top and is_projects_own)

    def _name(self, listed: Listed, path: str) -> str:
        return posixpath.basename(path) if (self.repository.root / path).is_dir() else listed.name

    def _note_unmarked(self, paths: Iterable[str]) -> None:
        reason = "nothing marks it as an artifact; `context-report produce --kind` measures it as one."
        for path in paths:
            if not self.repository.excludes(path):
                self.found.passed_over.append(NotMeasured(path, None, reason, code=GapCode.NOT_READ))

    def _is_left_out(self, path: str, top: str, *, tests_too: bool = True) -> bool:
        """Return whether a path is excluded or is test data, and record it as not measured if so."""
        test_folder = _test_folder(posixpath.relpath(path, top).split("/")[:-1]) if tests_too else None
        if self.repository.excludes(path):
            left_out = NotMeasured(path, None, "context-report.toml excludes it.", excluded=True)
        elif test_folder:
            reason = "it looks like test data; give what it holds as PATH to measure that."
            left_out = NotMeasured(join(top, test_folder), None, reason, excluded=True)
        else:
            return False
        if left_out not in self.found.passed_over:
            self.found.passed_over.append(left_out)
        return True

    def _report(self, file: str, message: str, fix: str) -> None:
        self.found.findings.append(Finding(FindingId.MARKETPLACE_INVALID, "error", Place(file), message, fix))
        self.found.passed_over.append(NotMeasured(file, None, message, code=GapCode.BROKEN))

    def _ships(self, path: Path) -> bool:
        return os.path.lexists(path) and not self.repository.ignores(path)

    def _place(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.repository.root)).as_posix()


def _test_folder(folders: Sequence[str]) -> str | None:
    """Return the path of the first folder that is named like one for tests. A skill may be named so."""
    for index, name in enumerate(folders):
        if name in ("skills", "commands", "agents"):
            return None
        if name.lower() in _TEST_FOLDERS:
            return "/".join(folders[: index + 1])
    return None
