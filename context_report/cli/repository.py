"""The commands that check a whole repository, and say what changed."""

import argparse
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import context_report
from context_report.cli.output import progress_bar
from context_report.probes.defaults import DEFAULT_CHECK_SAMPLES, SANDBOX_MODES
from context_report.profiles.targets import AUTO, DEFAULT_TARGET, TARGETS

FORMATS = ("text", "json", "markdown", "sarif", "html")


def check(arguments: Namespace) -> int:
    """Say what works in each client: for the whole repository, or for PATH."""
    from context_report.cli import github_action
    from context_report.report.checks import print_check

    if arguments.dry_run and not arguments.fix:
        raise context_report.InputError("--dry-run goes with --fix; without that, check writes nothing anyway")
    if arguments.fix:
        _fix(arguments)
    if arguments.dry_run:
        return 0
    base = github_action.choose_base(arguments.since, arguments.paths) if arguments.github else None
    if base:
        arguments.since = base.ref
    names = ("targets", "root", "policy", "files", "since", "static", "sandbox", "live", "prefetch", "network")
    with progress_bar() as progress:
        options = {name: getattr(arguments, name) for name in (*names, "battery", "n")}
        result = context_report.check(arguments.paths or None, progress=progress, **options)
    result = replace(result, is_after_fix=arguments.fix)
    paths = _typed_words(arguments)
    print_check(result, arguments.format, sys.stdout, paths, everything=arguments.all)
    if base:
        github_action.publish(result, base, paths, everything=arguments.all)
    return result.exit_code(strict=arguments.strict)


def _typed_words(arguments: Namespace) -> list[str]:
    """Return the words that say what was measured, which the next command must repeat."""
    words = list(map(str, arguments.paths))
    for target in arguments.targets or ():
        words += ["--target", target]
    if arguments.root:
        words += ["--root", str(arguments.root)]
    if arguments.policy:
        words += ["--policy", str(arguments.policy)]
    if arguments.sandbox == "require":
        words += ["--sandbox", "require"]
    return [*words, "--files", "all"] if arguments.files == "all" else words


def _fix(arguments: Namespace) -> None:
    """Mend what can be mended, or print the patch. A PATH that is renamed is then checked under its new name."""
    names = ("dry_run", "targets", "root", "policy", "files", "static", "sandbox", "prefetch", "battery")
    result = context_report.fix(arguments.paths or None, **{name: getattr(arguments, name) for name in names})
    print(result, file=sys.stderr)
    if arguments.dry_run:
        sys.stdout.buffer.write(result.patch)
    elif not all(map(os.path.lexists, arguments.paths)):
        arguments.paths = [Path(os.path.relpath(path)) for path in result.paths]


def add_check_flags(command: argparse.ArgumentParser, path: Callable[[str], Path]) -> None:
    """Add the flags of `check` to its parser."""
    add = command.add_argument
    add("paths", nargs="*", type=path, metavar="PATH", help="a project, marketplace, plugin or part (default: all)")
    add(
        "--target",
        dest="targets",
        action="append",
        metavar="TARGET",
        help=f"{', '.join(TARGETS)} or {AUTO}; repeatable (default: {AUTO}, or {DEFAULT_TARGET} with a PATH)",
    )
    add("--format", choices=FORMATS, default="text", help="default: text")
    add("--fix", action="store_true", help="first mend what has one right answer, after trying it on a copy")
    add("--dry-run", action="store_true", help="with --fix, change nothing and print the patch")
    add("--all", action="store_true", help="show the notes too, and every place")
    add("--since", metavar="REF", help="show what changed since this git commit, and fail only on what got worse")
    add("--github", action="store_true", help="in GitHub Actions: compare with the event's base, and report there")
    add("--strict", action="store_true", help="exit 3 if anything was not measured")
    add("--policy", type=path, metavar="FILE", help="default: that of context-report.toml, or no row may be FAILED")
    add("--root", type=path, metavar="FOLDER", help="read nothing outside this folder (default: the repository)")
    add("--files", choices=("git", "all"), default="git", help="what git would ship (the default), or every file")
    add("--static", action="store_true", help="only read: run no hook or server")
    add("--live", action="store_true", help="also install it in the real clients, against a scripted model")
    add("--prefetch", action="store_true", help="first download the packages that npx, uvx, uv run and bunx name")
    add("--network", action="store_true", help="let hooks and servers reach the network")
    add(
        "--sandbox",
        choices=SANDBOX_MODES,
        default="auto",
        help="with no sandbox, `require` runs no foreign code, and `auto` warns and runs it (default: auto)",
    )
    add("--n", type=int, default=DEFAULT_CHECK_SAMPLES, help="latency samples (default: %(default)s)")
    add("--no-battery", dest="battery", action="store_false", help="show guards no calls")


def diff(arguments: Namespace) -> int:
    """Say what changed between two statements, stores or JSON outputs of `check`."""
    from context_report.report.checks import print_diff

    changes = context_report.diff(arguments.old, arguments.new)
    print_diff(changes, arguments.format, sys.stdout, everything=arguments.all)
    return changes.exit_code(strict=arguments.strict)


def add_diff_flags(command: argparse.ArgumentParser, path: Callable[[str], Path]) -> None:
    """Add the flags of `diff` to its parser."""
    add = command.add_argument
    add("old", type=path, metavar="OLD", help="a statement, an envelope, a store, or the JSON of `check`")
    add("new", type=path, metavar="NEW", help="any of the same")
    add("--format", choices=("text", "json", "markdown"), default="text", help="default: text")
    add("--all", action="store_true", help="show the notes too, and every place")
    add("--strict", action="store_true", help="exit 3 if anything was not measured")
