"""Describes what an amendment would approve, beyond the changes for which an audit refuses."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from context_report._util.text import short
from context_report.plans.differences import differences
from context_report.plans.sealed_files import Seal
from context_report.plans.sealed_texts import kept_texts, text_differences


def amendment_changes(earlier: Mapping[str, Seal], seals: Mapping[str, Seal]) -> Iterator[str]:
    """Yield each way in which the new seals would judge the work otherwise than the earlier ones."""
    for name, seal in seals.items():
        if name not in earlier:
            yield f"{name}: is new"
        elif earlier[name].version != seal.version:
            yield f"{name}: its seal goes from version {earlier[name].version} to {seal.version}"
        else:
            yield from (f"{name}: {each}" for each in _seal_changes(earlier[name], seal))


def amendment_diff(workspace: Path, earlier: Mapping[str, Seal], texts: Mapping[str, dict[str, str]]) -> list[str]:
    """Return a unified diff of each plan's pinned files, from their sealed text to `texts`."""
    lines: list[str] = []
    for name, seal in earlier.items():
        then = kept_texts(workspace, seal.texts)
        if then is not None and name in texts:
            lines += text_differences(then, texts[name])
        elif seal.pins and name in texts:
            lines.append(f"{name}: the sealed text of its pinned files was not kept, so there is no diff.")
    return lines


def _seal_changes(then: Seal, now: Seal) -> Iterator[str]:
    yield from differences(then.ignore_rules, now.ignore_rules, ["git's local ignore rules"])
    yield from differences(then.held_out, now.held_out, ["the held-out folder"])
    for path in now.test_files:
        if then.plan.contract["protected"] and path not in then.test_files and path not in now.pins:
            yield f"{short(path, 200)} is new, and from now on takes part in the run of the sealed tests"
    for digest, baseline in now.baselines.items():
        before = then.baselines.get(digest)
        if before:
            yield from before.lost_tests(baseline.tests)
            for path in sorted(set(baseline.plugins).difference(before.plugins)):
                yield f"{short(path)} now acts as a plugin of pytest"
            for name in sorted(set(baseline.patches).difference(before.patches)):
                yield f"the runner's {short(name)} is now replaced"
            for path in sorted(set(baseline.unshipped).difference(before.unshipped)):
                yield f"the tests may now import {short(path)}, which git would not ship"
