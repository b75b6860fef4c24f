"""`check --static` on a whole repository: beside agnix, and with many files that git ignores."""

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarking.bench import OURS, Bench, in_turns, require, seconds
from benchmarking.results import Result, Target

_FOUND_FAULTS = 1
_MEGABYTE = 1_000_000
_SMALL_FILE_BYTES = 5_000


def static_check(bench: Bench) -> Iterator[Result]:
    assert bench.agnix is not None
    agnix, repository = bench.agnix, _repository(bench, "checked")

    def lint() -> float:
        return seconds(lambda: bench.run(agnix, repository, or_exit=_FOUND_FAULTS))

    linted = json.loads(bench.run(agnix, "--format", "json", repository, or_exit=_FOUND_FAULTS))["files_checked"]
    require(linted > 0, "agnix checked no file")
    detail = {"statements": len(_digests(bench, repository)), "agnixFiles": linted}
    ours, reference = in_turns(bench.size(7, 1), lambda: _time_check(bench, repository), lint)
    work = f"`check --static` on the catalog, {detail['statements']} statements"
    yield Result("check", work, Target("at-most", 3), "s", ours, "agnix", reference, detail)


def ignored_files(bench: Bench) -> Iterator[Result]:
    """Half of the bytes are small packages inside a plugin, and half are large libraries at the root."""
    clean, cluttered, megabytes = _repository(bench, "clean"), _repository(bench, "cluttered"), bench.size(500, 2)
    plugin = cluttered / bench.typical_plugin.relative_to(bench.catalog)
    half = megabytes * _MEGABYTE // 2
    count = _fill(plugin / "node_modules", half, _SMALL_FILE_BYTES) + _fill(cluttered / ".venv", half, _MEGABYTE)
    require(_digests(bench, cluttered) == _digests(bench, clean), "the ignored files changed a digest")
    ours, reference = in_turns(
        bench.size(7, 1), lambda: _time_check(bench, cluttered), lambda: _time_check(bench, clean)
    )
    work = f"`check --static` with {megabytes} MB of ignored files"
    yield Result("check-ignored", work, Target("at-most", 1.1), "s", ours, "with none", reference, {"files": count})
    shutil.rmtree(cluttered)


def _repository(bench: Bench, name: str) -> Path:
    """Return a copy of the catalog, as a git repository that tracks all of it."""
    folder = bench.scratch / name / "agents"
    shutil.copytree(bench.catalog, folder, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    with (folder / ".gitignore").open("a", encoding="utf-8") as rules:
        rules.write("\nnode_modules/\n.venv/\n")
    bench.run("git", "init", "--quiet", folder)
    bench.run("git", "-C", folder, "add", "--force", ".")
    return folder


def _fill(folder: Path, total_bytes: int, file_bytes: int) -> int:
    """Write files, fifty to a package, and return how many there are."""
    content, count = os.urandom(file_bytes), total_bytes // file_bytes
    for number in range(count):
        package = folder / f"package-{number // 50}"
        package.mkdir(parents=True, exist_ok=True)
        (package / f"{number}.js").write_bytes(content)
    return count


def _check(bench: Bench, repository: Path, *flags: str) -> str:
    return bench.run(OURS, "check", "--static", "--root", repository, *flags, or_exit=_FOUND_FAULTS)


def _time_check(bench: Bench, repository: Path) -> float:
    return seconds(lambda: require(_check(bench, repository), "`check` printed nothing"))


def _digests(bench: Bench, repository: Path) -> list[str]:
    statements = json.loads(_check(bench, repository, "--format", "json"))["statements"]
    require(len(statements) >= len(bench.plugins), f"there are only {len(statements)} statements")
    return [each["subject"][0]["digest"]["sha256"] for each in statements]
