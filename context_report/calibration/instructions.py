"""Checks which instruction files are read, which give way to others, what they import and where they are cut."""

import posixpath
from collections.abc import Iterator, Sequence

from context_report.calibration.amendments import choices, number_in, setting, toggling
from context_report.calibration.checks import Check, Experiment
from context_report.calibration.harness import example_path, unique_name
from context_report.calibration.limit_search import kept_start, largest_passing, numbered_text
from context_report.calibration.samples import (
    Load,
    Sample,
    SampleLoader,
    loaded_together,
    loads_without_rivals,
    presence,
)
from context_report.profiles.profile import Profile

MOST_HOPS = 12
LONG_FILE = 100_000

_KIND = "instruction-file"
_LARGEST_FILE = 6 << 20


def experiments(loader: SampleLoader) -> Iterator[Experiment]:
    """Yield the experiments on instruction files."""
    yield list(_discovery(loader))
    yield list(_contents(loader))
    yield list(_caps(loader))


def _file(path: str, text: str, *beside: tuple[str, str]) -> Sample:
    return Sample(_KIND, path, ((path, text), *beside))


def _discovery(loader: SampleLoader) -> Iterator[Check]:
    harness = loader.harness
    paths = {
        pattern: example_path(pattern)
        for pattern in harness.from_all_profiles(lambda profile: profile.instructions.files)
    }
    samples = {unique_name(path): _file(path, f"{unique_name(path)}\n") for path in paths.values()}

    def alone(pattern: str) -> Check:
        return loader.check(
            f"discovery.instructions.{pattern}",
            f"Instructions in {pattern}",
            lambda load: loads_without_rivals(load, samples, unique_name(paths[pattern])),
            [toggling(("instructions", "files"), pattern)],
        )

    def beside(name: str, rival: str) -> Check:
        def measure(load: Load) -> str:
            # What loads beside all the others needs no run of its own.
            if unique_name(rival) in samples and unique_name(name) in load(list(samples.values())):
                return "loaded"
            if unique_name(name) in samples and loads_without_rivals(load, samples, unique_name(name)) != "loaded":
                return "not loaded"
            return presence([_file(each, f"{unique_name(each)}\n") for each in (name, rival)], unique_name(name))(load)

        amendments = [toggling(("instructions", "fallbacks", name), rival)]
        return loader.check(f"discovery.fallback.{name}.{rival}", f"{name} beside {rival}", measure, amendments)

    yield from map(alone, paths)
    yield loader.check(
        "discovery.instructions-together",
        "The instruction files read when all are there",
        lambda load: loaded_together(load, samples),
        [],
    )
    for pair in harness.from_all_profiles(_fallback_pairs):
        yield beside(*pair.split("\0"))


def _fallback_pairs(profile: Profile) -> Iterator[str]:
    """Yield each fallback file with each file that it gives way to, joined by a NUL."""
    for name, rivals in profile.instructions.fallbacks.items():
        yield from (f"{name}\0{rival}" for rival in rivals if rival != name)


def _compatible_files(profile: Profile) -> tuple[str, list[str]]:
    """Return the main instruction file, and the patterns of the others that load beside it."""
    rules = profile.instructions
    outranked: set[str] = set()
    if rules.files[0] in rules.fallbacks:
        outranked.update(*rules.fallbacks.values())
    first, *others = [each for each in rules.files if each not in outranked]
    return first, [each for each in others if each not in rules.fallbacks]


def _contents(loader: SampleLoader) -> Iterator[Check]:
    harness = loader.harness
    first, others = _compatible_files(harness.reference)
    chain = [(f"hop{hop}.md", f"{unique_name('hop', hop)}\n\n@./hop{hop + 1}.md\n") for hop in range(1, MOST_HOPS + 1)]
    samples = [_file(first, f"Start.\n\n<!-- {unique_name('comment')} -->\n\n@./hop1.md\n", *chain)]
    for pattern in others:
        path, label = example_path(pattern), unique_name("import", pattern)
        target = posixpath.join(posixpath.dirname(path), f"{unique_name('file', pattern)}.txt")
        samples.append(_file(path, f"See\n\n@./{posixpath.basename(target)}\n", (target, f"{label}\n")))
    keys = harness.from_all_profiles(lambda profile: profile.instructions.scope_keys)
    scoped = [(pattern, key) for pattern in others if "**" in pattern for key in keys]
    for pattern, key in scoped:
        path = example_path(pattern, unique_name(key))
        samples.append(_file(path, f'---\n{key}: "docs/**"\n---\n{unique_name(pattern, key)}\n'))

    def hops(load: Load) -> str:
        text = load(samples)
        return f"{sum(unique_name('hop', hop) in text for hop in range(1, MOST_HOPS + 1))} hops"

    amendments = [setting(("instructions", "import_hops"), number_in)]
    yield loader.check("discovery.import-hops", f"A chain of {MOST_HOPS} `@path` imports", hops, amendments)
    yield loader.check(
        "parsing.instructions.comment",
        "An HTML comment in an instruction file",
        presence(samples, unique_name("comment")),
        choices(("instructions", "strips_comments"), True, False),
    )
    for pattern in others:
        yield loader.check(
            f"discovery.import.{pattern}",
            f"An import in {pattern}",
            presence(samples, unique_name("import", pattern)),
            [toggling(("instructions", "no_imports_in"), each) for each in (pattern, posixpath.basename(pattern))],
        )
    for pattern, key in scoped:
        yield loader.check(
            f"parsing.rule.{pattern}.{key}",
            f"A rule in {pattern} whose `{key}` names other files",
            presence(samples, unique_name(pattern, key)),
            [toggling(("instructions", "scope_keys"), key)],
        )


def _caps(loader: SampleLoader) -> Iterator[Check]:
    harness, label = loader.harness, unique_name("long")
    path = harness.reference.instructions.files[0]
    cuts = harness.limits(lambda profile: profile.instructions.cut_at_bytes)
    size = max([LONG_FILE, *(cut + 1 for cut in cuts if cut < 4 * LONG_FILE)])
    long = [_file(path, numbered_text(label, size))]

    def cut(load: Load) -> str:
        length = kept_start(label, size, load(long))
        if length == size:
            return "whole"
        return f"cut to {length} bytes" if length else "not loaded"

    amendments = [setting(("instructions", "cut_at_bytes"), number_in)]
    yield loader.check("cap.instructions-cut", f"An instruction file of {size:,} bytes", cut, amendments)
    limits = harness.limits(lambda profile: profile.instructions.max_bytes)
    hints = [limit for limit in limits if limit < _LARGEST_FILE]
    if hints:

        def skipped(load: Load) -> str:
            def passing(sizes: Sequence[int]) -> list[int]:
                # Blank space at the end is no text for the model, so the request stays small.
                return [each for each in sizes if label in load([_file(path, label.ljust(each))])]

            limit = largest_passing(passing, hints, 1)
            return f"skipped over {limit} bytes" if limit else "no limit found"

        amendments = [setting(("instructions", "max_bytes"), number_in)]
        yield loader.check("cap.instructions-size", "The largest instruction file that is read", skipped, amendments)
