"""Checks how much of a description is listed, how large a skill may be, and how many entries the listing takes."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from context_report.calibration.amendments import Data, choices, number_in, prose_choices, put, setting, together
from context_report.calibration.checks import Check, Experiment
from context_report.calibration.component_folders import ComponentFolder, listed_folders
from context_report.calibration.harness import unique_name
from context_report.calibration.limit_search import SMALL, kept_start, largest_passing, numbered_text
from context_report.calibration.sample_components import component_text, description_of
from context_report.calibration.samples import Load, Sample, SampleLoader
from context_report.profiles.profile import Profile
from context_report.profiles.registry import build_profile

LONG_DESCRIPTION = 5000
ENTRIES, ENTRY_SIZE = 100, 400

_LARGEST_FILE = 6 << 20


def experiments(loader: SampleLoader) -> Iterator[Experiment]:
    """Yield the experiments on size limits."""
    harness = loader.harness
    places = listed_folders(harness, "project")
    extremes = [_described(location, size) for location in places for size in (SMALL, LONG_DESCRIPTION)]
    yield [_description(loader, location, extremes) for location in places]
    yield [_budget(loader, places[0])]
    yield [
        check
        for location in (places[0], *listed_folders(harness, "plugin")[:1])
        for check in _file_size(loader, location)
    ]


def _name(location: ComponentFolder, size: int) -> str:
    return unique_name(location.kind, location.scope, size)


def _described(location: ComponentFolder, size: int) -> Sample:
    name = _name(location, size)
    return location.sample(
        name, component_text(location.suffix, name, numbered_text(description_of(name), size), location.kind)
    )


def _description(loader: SampleLoader, location: ComponentFolder, extremes: Sequence[Sample]) -> Check:
    kind, scope = location.kind, location.scope
    limits = loader.harness.limits(lambda profile: getattr(profile.prose.get((kind, scope)), "description_limit", None))
    hints = [*(limit for limit in limits if limit < LONG_DESCRIPTION), LONG_DESCRIPTION - 1]

    def measure(load: Load) -> str:
        def passing(sizes: Sequence[int]) -> list[int]:
            text = load([_described(location, size) for size in sizes])
            return [size for size in sizes if _name(location, size) in text]

        text = load(extremes)
        if description_of(_name(location, SMALL)) not in text:
            return "never shown"
        if _name(location, LONG_DESCRIPTION) not in text:
            return f"dropped over {largest_passing(passing, hints, 3)} characters"
        length = kept_start(description_of(_name(location, LONG_DESCRIPTION)), LONG_DESCRIPTION, text)
        return "whole" if length == LONG_DESCRIPTION else f"first {length} characters"

    def with_ellipsis(observed: str) -> int:
        return (number_in(observed) or 0) + 1

    amendments = prose_choices(kind, scope, "description_limit", number_in, with_ellipsis)
    for over, value in (("dropped", number_in), ("cut", with_ellipsis)):
        modes = prose_choices(kind, scope, "over_limit", over)
        sizes = prose_choices(kind, scope, "description_limit", value)
        amendments += [together(mode, size) for mode, size in zip(modes, sizes, strict=True)]
    description = f"A {kind}'s description of {LONG_DESCRIPTION:,} characters"
    return loader.check(f"cap.{kind}-description", description, measure, amendments)


def _file_size(loader: SampleLoader, location: ComponentFolder) -> Iterator[Check]:
    harness = loader.harness
    limits = harness.limits(lambda profile: profile.prose["skill", location.scope].max_bytes)
    hints = [limit for limit in limits if limit < _LARGEST_FILE]

    def measure(load: Load) -> str:
        def passing(sizes: Sequence[int]) -> list[int]:
            names = {size: _name(location, size) for size in sizes}
            parts = [location.sample(name, component_text(".md", name).ljust(size)) for size, name in names.items()]
            text = load(location.installed(harness, parts))
            return [size for size, name in names.items() if name in text]

        limit = largest_passing(passing, hints, 7)
        return f"skipped over {limit} bytes" if limit else "no limit found"

    if hints:
        amendments = prose_choices("skill", location.scope, "max_bytes", number_in)[::-1]
        yield loader.check(
            f"cap.{location.scope}-skill-size", f"The largest skill of a {location.scope}", measure, amendments
        )


def _budget(loader: SampleLoader, location: ComponentFolder) -> Check:
    names = [unique_name("entry", number) for number in range(ENTRIES)]
    parts = [
        location.sample(name, component_text(".md", name, numbered_text(description_of(name), ENTRY_SIZE)))
        for name in names
    ]
    samples = [Sample("skill", ".", tuple(file for part in parts for file in part.files))]

    def measure(load: Load) -> str:
        text = load(samples)
        described = sum(description_of(name) in text for name in names)
        named = sum(name in text for name in names)
        return f"{described} described, {named} named"

    def count(profile: Profile) -> int:
        return number_in(check.predict(profile)) or 0

    def search(data: Data, observed: str) -> None:
        """Set the smallest budget, in hundreds, under which as many skills are described as were seen."""

        def under(budget: int) -> int:
            put(data, key, budget)
            return count(build_profile(data))

        budgets = range(100, 3 * ENTRIES * ENTRY_SIZE, 100)
        put(data, key, budgets[bisect_left(budgets, number_in(observed) or 0, key=under)])

    key = ("builtins", "listing_budget")
    description = f"{ENTRIES} skills with descriptions of {ENTRY_SIZE} characters"
    check = loader.check(
        "cap.listing-budget",
        description,
        measure,
        [setting(key, None), *choices(("builtins", "names_in_budget"), True, False), search],
    )
    return check
