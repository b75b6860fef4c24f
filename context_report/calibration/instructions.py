"""Instruction files: which are read, which give way to others, what they import and where they are cut."""

import posixpath
from collections.abc import Iterator, Sequence

from context_report.calibration.amendments import choices, number_in, setting, toggling
from context_report.calibration.checks import Check, Experiment
from context_report.calibration.samples import Exhibit, Eye, Gallery, in_turn, presence
from context_report.calibration.harness import example_path, mark
from context_report.calibration.limit_search import kept, largest, ruler

MOST_HOPS = 12
LONG_FILE = 100_000

_KIND = "instruction-file"
_LARGEST_FILE = 6 << 20


def experiments(gallery: Gallery) -> Iterator[Experiment]:
    yield list(_discovery(gallery))
    yield list(_contents(gallery))
    yield list(_caps(gallery))


def _file(path: str, text: str, *beside: tuple[str, str]) -> Exhibit:
    return Exhibit(_KIND, path, ((path, text), *beside))


def _discovery(gallery: Gallery) -> Iterator[Check]:
    lab = gallery.lab
    paths = {pattern: example_path(pattern) for pattern in lab.pool(lambda profile: profile.instructions.files)}
    exhibits = {mark(path): _file(path, f"{mark(path)}\n") for path in paths.values()}

    def alone(pattern: str) -> Check:
        return gallery.check(
            f"discovery.instructions.{pattern}",
            f"Instructions in {pattern}",
            lambda eye: in_turn(eye, exhibits, mark(paths[pattern])),
            [toggling(("instructions", "files"), pattern)],
        )

    def beside(name: str, rival: str) -> Check:
        def measure(eye: Eye) -> str:
            # What loads beside all the others needs no run of its own.
            if mark(rival) in exhibits and mark(name) in eye(list(exhibits.values())):
                return "loaded"
            if mark(name) in exhibits and in_turn(eye, exhibits, mark(name)) != "loaded":
                return "not loaded"
            return presence([_file(each, f"{mark(each)}\n") for each in (name, rival)], mark(name))(eye)

        amendments = [toggling(("instructions", "fallbacks", name), rival)]
        return gallery.check(f"discovery.fallback.{name}.{rival}", f"{name} beside {rival}", measure, amendments)

    def all_at_once(eye: Eye) -> str:
        text = eye(list(exhibits.values()))
        return ", ".join(each.subject for label, each in exhibits.items() if label in text) or "none"

    yield from map(alone, paths)
    yield gallery.check(
        "discovery.instructions-together", "The instruction files read when all are there", all_at_once, []
    )
    pairs = lab.pool(
        lambda each: (f"{a}\0{b}" for a, rivals in each.instructions.fallbacks.items() for b in rivals if a != b)
    )
    yield from (beside(*pair.split("\0")) for pair in pairs)


def _contents(gallery: Gallery) -> Iterator[Check]:
    lab, rules = gallery.lab, gallery.lab.reference.instructions
    outranked = {rival for rivals in rules.fallbacks.values() for rival in rivals if rules.files[0] in rules.fallbacks}
    first, *others = [each for each in rules.files if each not in outranked]
    others = [each for each in others if each not in rules.fallbacks]
    chain = [(f"hop{hop}.md", f"{mark('hop', hop)}\n\n@./hop{hop + 1}.md\n") for hop in range(1, MOST_HOPS + 1)]
    exhibits = [_file(first, f"Start.\n\n<!-- {mark('comment')} -->\n\n@./hop1.md\n", *chain)]
    for pattern in others:
        path, label = example_path(pattern), mark("import", pattern)
        target = posixpath.join(posixpath.dirname(path), f"{mark('file', pattern)}.txt")
        exhibits.append(_file(path, f"See\n\n@./{posixpath.basename(target)}\n", (target, f"{label}\n")))
    keys = lab.pool(lambda profile: profile.instructions.scope_keys)
    scoped = [(pattern, key) for pattern in others if "**" in pattern for key in keys]
    for pattern, key in scoped:
        path = example_path(pattern, mark(key))
        exhibits.append(_file(path, f'---\n{key}: "docs/**"\n---\n{mark(pattern, key)}\n'))

    def hops(eye: Eye) -> str:
        text = eye(exhibits)
        return f"{sum(mark('hop', hop) in text for hop in range(1, MOST_HOPS + 1))} hops"

    amendments = [setting(("instructions", "import_hops"), number_in)]
    yield gallery.check("discovery.import-hops", f"A chain of {MOST_HOPS} `@path` imports", hops, amendments)
    yield gallery.check(
        "parsing.instructions.comment",
        "An HTML comment in an instruction file",
        presence(exhibits, mark("comment")),
        choices(("instructions", "strips_comments"), True, False),
    )
    for pattern in others:
        yield gallery.check(
            f"discovery.import.{pattern}",
            f"An import in {pattern}",
            presence(exhibits, mark("import", pattern)),
            [toggling(("instructions", "no_imports_in"), each) for each in (pattern, posixpath.basename(pattern))],
        )
    for pattern, key in scoped:
        yield gallery.check(
            f"parsing.rule.{pattern}.{key}",
            f"A rule in {pattern} whose `{key}` names other files",
            presence(exhibits, mark(pattern, key)),
            [toggling(("instructions", "scope_keys"), key)],
        )


def _caps(gallery: Gallery) -> Iterator[Check]:
    lab, label = gallery.lab, mark("long")
    path = lab.reference.instructions.files[0]
    cuts = lab.limits(lambda profile: profile.instructions.cut_at_bytes)
    size = max([LONG_FILE, *(cut + 1 for cut in cuts if cut < 4 * LONG_FILE)])
    long = [_file(path, ruler(label, size))]

    def cut(eye: Eye) -> str:
        length = kept(label, size, eye(long))
        return "whole" if length == size else f"cut to {length} bytes" if length else "not loaded"

    amendments = [setting(("instructions", "cut_at_bytes"), number_in)]
    yield gallery.check("cap.instructions-cut", f"An instruction file of {size:,} bytes", cut, amendments)
    if hints := [each for each in lab.limits(lambda profile: profile.instructions.max_bytes) if each < _LARGEST_FILE]:

        def skipped(eye: Eye) -> str:
            def passing(sizes: Sequence[int]) -> list[int]:
                # Blank space at the end is no text for the model, so the request stays small.
                return [each for each in sizes if label in eye([_file(path, label.ljust(each))])]

            limit = largest(passing, hints, 1)
            return f"skipped over {limit} bytes" if limit else "no limit found"

        amendments = [setting(("instructions", "max_bytes"), number_in)]
        yield gallery.check("cap.instructions-size", "The largest instruction file that is read", skipped, amendments)
