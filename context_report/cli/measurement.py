"""The commands that measure, and show what was measured. A function's docstring is its command's help."""

import logging
import shlex
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import context_report
from context_report._util.errors import InputError
from context_report._util.files import dump_json
from context_report._util.text import some
from context_report.cli.output import progress_bar, refuse_overwriting, write_or_print, write_statement
from context_report.statement.digests import is_within

if TYPE_CHECKING:
    from context_report.statement.signatures import PrivateKey

log = logging.getLogger("context_report")


def _shared_options(arguments: Namespace) -> dict[str, Any]:
    names = ("n", "root", "tokenizer", "sandbox", "network", "timeout_cap", "producer_id", "live", "client", "profile")
    return {name: getattr(arguments, name) for name in (*names, "battery", "prefetch", "files")}


def produce(arguments: Namespace) -> int:
    """Measure one artifact, and write its statement."""
    refuse_overwriting(arguments.out, arguments.subject)
    signer = _signer(arguments.key, [arguments.subject, *arguments.with_paths]) if arguments.key else None
    statement = context_report.produce_statement(
        subject=arguments.subject,
        subject_kind=arguments.kind,
        target=arguments.target,
        hook_command=arguments.hook_command,
        env=dict(arguments.env),
        client_version=arguments.client_version,
        cases=arguments.cases,
        with_paths=arguments.with_paths,
        **_shared_options(arguments),
    )
    read = [arguments.cases, arguments.profile, arguments.key, *arguments.with_paths]
    write_statement(statement, arguments.out, arguments.subject, read, signer)
    return 0


def _signer(key: Path, subjects: Sequence[Path]) -> "PrivateKey":
    from context_report.statement.signatures import PrivateKey

    if any(is_within(key, subject) for subject in subjects):
        raise InputError(f"{key}: --key lies inside the subject, whose hooks could read it")
    return PrivateKey(key)


def cases(arguments: Namespace) -> int:
    """Print what a guard does today as regression cases, with its misses marked."""
    from context_report.probes.guards.recorded_cases import cases_text

    document = context_report.record_cases(
        arguments.path,
        target=arguments.target,
        subject_kind=arguments.kind,
        out=arguments.out,
        root=arguments.root,
        hook_command=arguments.hook_command,
        env=dict(arguments.env),
        profile=arguments.profile,
    )
    if not arguments.out:
        sys.stdout.write(cases_text(document))
    return 0


def show(arguments: Namespace) -> int:
    """Print a statement, or a store, as people read it: in a terminal, a pull request, a code scanner or a browser."""
    from context_report.report.reports import print_report

    if arguments.format == "text" and not arguments.out:
        print_report(arguments.path, sys.stdout)
        return 0
    if arguments.out and arguments.path.is_file() and is_within(arguments.out, arguments.path):
        raise InputError(f"{arguments.out}: --out would write over the statement")
    report = context_report.render_report(arguments.path, arguments.format, subject=arguments.subject)
    write_or_print(report, arguments.out)
    return 0


def catalog(arguments: Namespace) -> int:
    """Measure a marketplace, a folder of artifacts or a project into a store."""
    with progress_bar() as progress:
        result = context_report.measure_catalog(
            arguments.path,
            out=arguments.out,
            targets=arguments.target,
            only=arguments.only,
            name=arguments.name,
            jobs=arguments.jobs,
            fetch=arguments.fetch,
            key=arguments.key,
            scheduler=arguments.scheduler,
            force=arguments.force,
            progress=progress,
            **_shared_options(arguments),
        )
    reasons: dict[str, dict[str, None]] = {}
    for entry in (entry for entry in result.entries if entry["status"] != "measured"):
        reasons.setdefault(entry["reason"], {})[entry["name"]] = None
    for reason, names in reasons.items():
        log.warning("%s: %s", some(list(names)), reason)
    log.info("%r", result)
    log.info("To read what was found: context-report show %s", shlex.quote(str(arguments.out)))
    return 0


def table(arguments: Namespace) -> int:
    """Print a store as a tidy table."""
    from context_report.report.tabular import format_table

    tables = context_report.open_store(arguments.store)
    sys.stdout.write(format_table(getattr(tables, arguments.of)(), arguments.format))
    if arguments.of == "rows":
        others = int((tables.entries()["status"] != "measured").sum())
        if others:
            log.info(
                "%d catalog entries have no current statement; `--of entries` lists them, with the reasons.", others
            )
    return 0


def calibrate(arguments: Namespace) -> int:
    """Replay the behaviours that a profile relies on in the real client, and print where they differ."""
    from context_report.report.calibration import calibration_lines

    with progress_bar() as progress:
        result = context_report.calibrate(
            arguments.target,
            client=arguments.client,
            profile=arguments.profile,
            out=arguments.out,
            write_profile=arguments.write_profile,
            progress=progress,
        )
    sys.stdout.write(dump_json(result.to_dict()) if arguments.json else "\n".join([*calibration_lines(result), ""]))
    if result.drift:
        return 1
    return 3 if result.undetermined else 0


def doctor(arguments: Namespace) -> int:
    """Say what this machine can measure, and how to get the rest."""
    checkup = context_report.doctor()
    sys.stdout.write(dump_json(checkup.to_dict()) if arguments.json else f"{checkup!r}\n")
    return 0
