"""How much of a description is listed, how large a skill may be, and how many entries the listing takes."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from context_report.calibration.amendments import Data, choices, number_in, prose_choices, put, setting, together
from context_report.calibration.checks import Check, Experiment
from context_report.calibration.samples import Exhibit, Eye, Gallery
from context_report.calibration.component_folders import ComponentFolder, shelves
from context_report.calibration.harness import mark
from context_report.calibration.limit_search import SMALL, kept, largest, ruler
from context_report.calibration.sample_components import about, prose
from context_report.profiles.profile import Profile
from context_report.profiles.registry import build_profile

LONG_DESCRIPTION = 5000
ENTRIES, ENTRY_SIZE = 100, 400

_LARGEST_FILE = 6 << 20


def experiments(gallery: Gallery) -> Iterator[Experiment]:
    lab = gallery.lab
    places = shelves(lab, "project")
    extremes = [_described(shelf, size) for shelf in places for size in (SMALL, LONG_DESCRIPTION)]
    yield [_description(gallery, shelf, extremes) for shelf in places]
    yield [_budget(gallery, places[0])]
    yield [check for shelf in (places[0], shelves(lab, "plugin")[0]) for check in _file_size(gallery, shelf)]


def _name(shelf: ComponentFolder, size: int) -> str:
    return mark(shelf.kind, shelf.scope, size)


def _described(shelf: ComponentFolder, size: int) -> Exhibit:
    name = _name(shelf, size)
    return shelf.exhibit(name, prose(shelf.suffix, name, ruler(about(name), size), shelf.kind))


def _description(gallery: Gallery, shelf: ComponentFolder, extremes: Sequence[Exhibit]) -> Check:
    kind, scope = shelf.kind, shelf.scope
    limits = gallery.lab.limits(lambda profile: getattr(profile.prose.get((kind, scope)), "description_limit", None))
    hints = [*(limit for limit in limits if limit < LONG_DESCRIPTION), LONG_DESCRIPTION - 1]

    def measure(eye: Eye) -> str:
        def passing(sizes: Sequence[int]) -> list[int]:
            text = eye([_described(shelf, size) for size in sizes])
            return [size for size in sizes if _name(shelf, size) in text]

        text = eye(extremes)
        if about(_name(shelf, SMALL)) not in text:
            return "never shown"
        if _name(shelf, LONG_DESCRIPTION) not in text:
            return f"dropped over {largest(passing, hints, 3)} characters"
        length = kept(about(_name(shelf, LONG_DESCRIPTION)), LONG_DESCRIPTION, text)
        return "whole" if length == LONG_DESCRIPTION else f"first {length} characters"

    def with_ellipsis(observed: str) -> int:
        return (number_in(observed) or 0) + 1

    amendments = prose_choices(kind, scope, "description_limit", number_in, with_ellipsis)
    for over, value in (("dropped", number_in), ("cut", with_ellipsis)):
        pairs = zip(
            *(prose_choices(kind, scope, *each) for each in (("over_limit", over), ("description_limit", value))),
            strict=True,
        )
        amendments += [together(*pair) for pair in pairs]
    description = f"A {kind}'s description of {LONG_DESCRIPTION:,} characters"
    return gallery.check(f"cap.{kind}-description", description, measure, amendments)


def _file_size(gallery: Gallery, shelf: ComponentFolder) -> Iterator[Check]:
    lab = gallery.lab
    limits = lab.limits(lambda profile: profile.prose["skill", shelf.scope].max_bytes)
    hints = [limit for limit in limits if limit < _LARGEST_FILE]

    def measure(eye: Eye) -> str:
        def passing(sizes: Sequence[int]) -> list[int]:
            names = {size: _name(shelf, size) for size in sizes}
            parts = [shelf.exhibit(name, prose(".md", name).ljust(size)) for size, name in names.items()]
            text = eye(shelf.installed(lab, parts))
            return [size for size, name in names.items() if name in text]

        limit = largest(passing, hints, 7)
        return f"skipped over {limit} bytes" if limit else "no limit found"

    if hints:
        amendments = prose_choices("skill", shelf.scope, "max_bytes", number_in)[::-1]
        yield gallery.check(
            f"cap.{shelf.scope}-skill-size", f"The largest skill of a {shelf.scope}", measure, amendments
        )


def _budget(gallery: Gallery, shelf: ComponentFolder) -> Check:
    names = [mark("entry", number) for number in range(ENTRIES)]
    parts = [shelf.exhibit(name, prose(".md", name, ruler(about(name), ENTRY_SIZE))) for name in names]
    exhibits = [Exhibit("skill", ".", tuple(file for part in parts for file in part.files))]

    def measure(eye: Eye) -> str:
        text = eye(exhibits)
        return f"{sum(about(name) in text for name in names)} described, {sum(name in text for name in names)} named"

    def count(profile: Profile) -> int:
        return number_in(check.predict(profile)) or 0

    def search(data: Data, observed: str) -> None:
        """The smallest budget, in hundreds, under which as many are described as were seen."""

        def under(budget: int) -> int:
            put(data, key, budget)
            return count(build_profile(data))

        budgets = range(100, 3 * ENTRIES * ENTRY_SIZE, 100)
        put(data, key, budgets[bisect_left(budgets, number_in(observed) or 0, key=under)])

    key = ("builtins", "listing_budget")
    description = f"{ENTRIES} skills with descriptions of {ENTRY_SIZE} characters"
    check = gallery.check(
        "cap.listing-budget",
        description,
        measure,
        [setting(key, None), *choices(("builtins", "names_in_budget"), True, False), search],
    )
    return check
