"""Checks where skills, commands and subagents are found, and which flaws in them the client tolerates."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from context_report.calibration.amendments import Amendment, number_in, prose_choices, toggling
from context_report.calibration.checks import Check, Experiment
from context_report.calibration.component_folders import KINDS, PLUGIN_NAME, ComponentFolder, listed_folders
from context_report.calibration.harness import unique_name
from context_report.calibration.sample_components import component_text, description_of, listing, spelling
from context_report.calibration.samples import Load, Sample, SampleLoader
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


def experiments(loader: SampleLoader) -> Iterator[Experiment]:
    """Yield the experiment on folders and suffixes, and one on depth, names and flaws for each scope."""
    yield list(_places(loader))
    scope: Scope
    for scope in ("project", "plugin"):
        locations = listed_folders(loader.harness, scope)
        if locations:
            yield _FolderChecks(loader, locations).checks


def _listed(samples: Sequence[Sample], name: str) -> Callable[[Load], str]:
    return lambda load: listing(load(samples), name)


def _places(loader: SampleLoader) -> Iterator[Check]:
    harness, samples = loader.harness, list[Sample]()

    def named(kind: str, field: str) -> list[str]:
        def pick(profile: Profile) -> Sequence[str]:
            return getattr(profile.prose.get((kind, "project")), field, ())

        return harness.from_all_profiles(pick)

    def check(id: str, description: str, location: ComponentFolder, amendments: Sequence[Amendment]) -> Check:
        samples.append(location.sample(unique_name(id)))
        return loader.check(id, description, _listed(samples, unique_name(id)), amendments)

    for kind in KINDS:
        rules = harness.reference.prose.get((kind, "project"))
        suffix = rules.suffixes[0] if rules else ".md"
        for folder in named(kind, "folders"):
            amendments = [toggling(("prose", kind, "project", "folders"), folder)]
            location = ComponentFolder(kind, "project", folder, suffix)
            yield check(f"discovery.{kind}s.{folder}", f"A {kind} in {folder}", location, amendments)
        if not rules or kind == "skill":
            continue
        for suffix in named(kind, "suffixes"):
            location = ComponentFolder(kind, "project", rules.folders[0], suffix)
            options = [toggling(("prose", kind, "suffixes"), suffix)]
            options += prose_choices(kind, "project", "suffixes", [suffix], [".md"], [suffix, ".md"])
            yield check(f"discovery.{kind}-suffix{suffix}", f"A {kind} in a {suffix} file", location, options)


class _FolderChecks:
    """The checks of every kind of component in its usual folder, which share one run."""

    def __init__(self, loader: SampleLoader, locations: Sequence[ComponentFolder]) -> None:
        self._loader, self._parts, self._samples = loader, list[Sample](), list[Sample]()
        self.checks = [check for location in locations for check in self._checks(location)]
        self._samples += locations[0].installed(loader.harness, self._parts)

    def _neighbour_check(self, location: ComponentFolder, key: str, flawed: Sample) -> Check:
        """Check a file beside one that cannot be decoded. That may spoil its neighbours, so the two are kept apart."""
        name = unique_name(key, "neighbour")
        self._samples += location.installed(
            self._loader.harness, [flawed, location.sample(name)], unique_name(key, "apart")
        )
        return self._loader.check(
            f"parsing.{key}.beside-not-utf8",
            f"A {location.scope}'s {location.kind} stands beside one that is not UTF-8",
            _listed(self._samples, name),
            prose_choices(location.kind, location.scope, "invalid_utf8_drops_all", *_FLAG),
        )

    def _flaw_checks(self, location: ComponentFolder, key: str, what: str) -> Iterator[Check]:
        for flaw, (description, text, fields) in _FLAWS.items():
            name = unique_name(key, flaw)
            flawed = location.sample(name, text.format(name=name, about=description_of(name)))
            if flaw == "not-utf8":
                yield self._neighbour_check(location, key, flawed)
            else:
                self._parts.append(flawed)
            amendments = []
            for field, values in fields.items():
                amendments += prose_choices(location.kind, location.scope, field, *values)
            measure = _listed(self._samples, name)
            yield self._loader.check(f"parsing.{key}.{flaw}", f"{what} {description}", measure, amendments)

    def _checks(self, location: ComponentFolder) -> Iterator[Check]:
        check, kind, scope = self._loader.check, location.kind, location.scope
        key, what = f"{scope}-{kind}", f"A {scope}'s {kind}"
        names = [unique_name(key, depth) for depth in range(1, DEEPEST + 1)]
        self._parts += [location.sample(name, below="d/" * depth) for depth, name in enumerate(names)]

        def depth(load: Load) -> str:
            text = load(self._samples)
            return f"{sum(name in text for name in names)} levels"

        amendments = prose_choices(kind, scope, "depth", number_in)
        yield check(f"discovery.depth.{key}", f"{what} at each of {DEEPEST} levels of folders", depth, amendments)
        stem, own = unique_name(key, "stem"), unique_name(key, "own")
        self._parts.append(location.sample(stem, component_text(location.suffix, own, kind=kind)))

        def qualified(load: Load) -> str:
            return spelling(load(self._samples), plugin=PLUGIN_NAME, name=names[0])

        def named_by(load: Load) -> str:
            text = load(self._samples)
            found = {way: text.find(name) for way, name in (("path", stem), ("frontmatter", own)) if name in text}
            return min(found, key=found.__getitem__, default="not listed")

        amendments = prose_choices(kind, scope, "qualified", lambda observed: observed)
        yield check(f"discovery.name.{key}", f"{what}, as the model is to call it", qualified, amendments)
        amendments = prose_choices(kind, scope, "named_by", "path", "frontmatter")
        yield check(f"parsing.{key}.named-by", f"{what} has a name that its path has not", named_by, amendments)
        if location.suffix.endswith(".md"):
            yield from self._flaw_checks(location, key, what)
        if kind == "skill":
            name, folder = unique_name(key, "lower"), f"{location.folder}/{unique_name(key, 'lower')}"
            self._parts.append(Sample(kind, folder, ((f"{folder}/skill.md", component_text("skill.md", name)),)))
            yield check(f"discovery.lower-case.{key}", f"{what} is in skill.md", _listed(self._samples, name), [])
