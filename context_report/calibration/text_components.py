"""Skills, commands and subagents: where they are found, and what flaws in them the client forgives."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from context_report.calibration.amendments import Amendment, number_in, prose_choices, toggling
from context_report.calibration.checks import Check, Experiment
from context_report.calibration.samples import Exhibit, Eye, Gallery
from context_report.calibration.component_folders import KINDS, PLUGIN_NAME, ComponentFolder, shelves
from context_report.calibration.harness import mark
from context_report.calibration.sample_components import about, listing, prose, spelling
from context_report.profiles.profile import Profile, Scope

DEEPEST = 8

_FLAG = (True, False)
_YAML = {"yaml": ("strict", "rescue", "lenient")}
_UNDESCRIBED = {"no_description": ("dropped", "unlisted", "first-line", "generic")}
_BARE = {"needs_frontmatter": _FLAG, "broken_is_dropped": _FLAG, "needs_name": _FLAG, **_UNDESCRIBED}
# For each flaw: what it is, the file, and the fields of a profile that bear on it.
_FLAWS: Mapping[str, tuple[str, str, Mapping[str, Sequence[Any]]]] = {
    "bom": ("starts with a BOM", "\ufeff---\nname: {name}\ndescription: {about}\n---\nDo it.\n", {"bom": _FLAG}),
    "crlf": ("has CRLF line ends", "---\r\nname: {name}\r\ndescription: {about}\r\n---\r\nDo it.\r\n", {}),
    "colon": ("has an unquoted colon", "---\nname: {name}\ndescription: Use when: {about}\n---\nDo it.\n", _YAML),
    "broken-yaml": ("has broken YAML", "---\nname: {name}\ndescription: {about}\n- [\n---\nDo it.\n", _YAML | _BARE),
    "duplicate-key": (
        "repeats a key",
        "---\nname: {name}\ndescription: {about}\ndescription: {about}\n---\nDo it.\n",
        {"duplicate_keys": _FLAG, **_YAML},
    ),
    "no-frontmatter": ("has no frontmatter", "{about}\n", _BARE),
    "no-description": ("has no description", "---\nname: {name}\n---\n{about}\n", _UNDESCRIBED),
    "no-name": ("has no name", "---\ndescription: {about}\n---\nDo it.\n", {"needs_name": _FLAG}),
    "not-utf8": ("is not UTF-8", "---\nname: {name}\ndescription: {about}\n---\nCaf\udce9.\n", {"invalid_utf8": _FLAG}),
    "when-to-use": (
        "has `when_to_use`",
        "---\nname: {name}\ndescription: Helps.\nwhen_to_use: {about}\n---\nDo it.\n",
        {"when_to_use": _FLAG},
    ),
    "hidden": (
        "has `disable-model-invocation`",
        "---\nname: {name}\ndescription: {about}\ndisable-model-invocation: true\n---\nDo it.\n",
        {"hidden_by": (["disable-model-invocation"], [])},
    ),
}


def experiments(gallery: Gallery) -> Iterator[Experiment]:
    yield list(_places(gallery))
    scope: Scope
    for scope in ("project", "plugin"):
        yield _Shelved(gallery, shelves(gallery.lab, scope)).checks


def _listed(exhibits: Sequence[Exhibit], name: str) -> Callable[[Eye], str]:
    return lambda eye: listing(eye(exhibits), name)


def _places(gallery: Gallery) -> Iterator[Check]:
    lab, exhibits = gallery.lab, list[Exhibit]()

    def named(kind: str, field: str) -> list[str]:
        def pick(profile: Profile) -> Sequence[str]:
            return getattr(profile.prose.get((kind, "project")), field, ())

        return lab.pool(pick)

    def check(id: str, description: str, shelf: ComponentFolder, amendments: Sequence[Amendment]) -> Check:
        exhibits.append(shelf.exhibit(mark(id)))
        return gallery.check(id, description, _listed(exhibits, mark(id)), amendments)

    for kind in KINDS:
        rules = lab.reference.prose.get((kind, "project"))
        suffix = rules.suffixes[0] if rules else ".md"
        for folder in named(kind, "folders"):
            amendments = [toggling(("prose", kind, "project", "folders"), folder)]
            shelf = ComponentFolder(kind, "project", folder, suffix)
            yield check(f"discovery.{kind}s.{folder}", f"A {kind} in {folder}", shelf, amendments)
        for suffix in named(kind, "suffixes") if rules and kind != "skill" else ():
            shelf = ComponentFolder(kind, "project", rules.folders[0] if rules else "", suffix)
            options = [toggling(("prose", kind, "suffixes"), suffix)]
            options += prose_choices(kind, "project", "suffixes", [suffix], [".md"], [suffix, ".md"])
            yield check(f"discovery.{kind}-suffix{suffix}", f"A {kind} in a {suffix} file", shelf, options)


class _Shelved:
    """Every kind in its usual folder, in one run."""

    def __init__(self, gallery: Gallery, shelves: Sequence[ComponentFolder]) -> None:
        self._gallery, self._parts, self._exhibits = gallery, list[Exhibit](), list[Exhibit]()
        self.checks = [check for shelf in shelves for check in self._checks(shelf)]
        self._exhibits += shelves[0].installed(gallery.lab, self._parts)

    def _apart(self, shelf: ComponentFolder, key: str, flawed: Exhibit) -> Check:
        """A file that cannot be decoded may take its neighbours with it, so it has a plugin and one of its own."""
        name = mark(key, "neighbour")
        self._exhibits += shelf.installed(self._gallery.lab, [flawed, shelf.exhibit(name)], mark(key, "apart"))
        return self._gallery.check(
            f"parsing.{key}.beside-not-utf8",
            f"A {shelf.scope}'s {shelf.kind} stands beside one that is not UTF-8",
            _listed(self._exhibits, name),
            prose_choices(shelf.kind, shelf.scope, "invalid_utf8_drops_all", *_FLAG),
        )

    def _checks(self, shelf: ComponentFolder) -> Iterator[Check]:
        check, kind, scope = self._gallery.check, shelf.kind, shelf.scope
        key, what = f"{scope}-{kind}", f"A {scope}'s {kind}"
        names = [mark(key, depth) for depth in range(1, DEEPEST + 1)]
        self._parts += [shelf.exhibit(name, below="d/" * depth) for depth, name in enumerate(names)]

        def depth(eye: Eye) -> str:
            text = eye(self._exhibits)
            return f"{sum(name in text for name in names)} levels"

        amendments = prose_choices(kind, scope, "depth", number_in)
        yield check(f"discovery.depth.{key}", f"{what} at each of {DEEPEST} levels of folders", depth, amendments)
        stem, own = mark(key, "stem"), mark(key, "own")
        self._parts.append(shelf.exhibit(stem, prose(shelf.suffix, own, kind=kind)))

        def qualified(eye: Eye) -> str:
            return spelling(eye(self._exhibits), plugin=PLUGIN_NAME, name=names[0])

        def named_by(eye: Eye) -> str:
            text = eye(self._exhibits)
            found = {way: text.find(name) for way, name in (("path", stem), ("frontmatter", own)) if name in text}
            return min(found, key=found.__getitem__, default="not listed")

        amendments = prose_choices(kind, scope, "qualified", lambda observed: observed)
        yield check(f"discovery.name.{key}", f"{what}, as the model is to call it", qualified, amendments)
        amendments = prose_choices(kind, scope, "named_by", "path", "frontmatter")
        yield check(f"parsing.{key}.named-by", f"{what} has a name that its path has not", named_by, amendments)
        for flaw, (description, text, fields) in _FLAWS.items() if shelf.suffix.endswith(".md") else ():
            name = mark(key, flaw)
            flawed = shelf.exhibit(name, text.format(name=name, about=about(name)))
            if flaw == "not-utf8":
                yield self._apart(shelf, key, flawed)
            else:
                self._parts.append(flawed)
            amendments = [each for field in fields for each in prose_choices(kind, scope, field, *fields[field])]
            yield check(f"parsing.{key}.{flaw}", f"{what} {description}", _listed(self._exhibits, name), amendments)
        if kind == "skill":
            name, folder = mark(key, "lower"), f"{shelf.folder}/{mark(key, 'lower')}"
            self._parts.append(Exhibit(kind, folder, ((f"{folder}/skill.md", prose("skill.md", name)),)))
            yield check(f"discovery.lower-case.{key}", f"{what} is in skill.md", _listed(self._exhibits, name), [])
