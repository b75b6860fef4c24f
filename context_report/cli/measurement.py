"""One function for each command. Its docstring is the command's help, and it imports only what it needs."""

import logging
import shlex
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import context_report
from context_report._util.errors import InputError
from context_report._util.files import dump_json, write_text
from context_report._util.text import some
from context_report.statement.digests import is_within
from context_report.statement.model import MEASURED, UNMEASURED

if TYPE_CHECKING:
    from context_report.statement.signatures import PrivateKey

log = logging.getLogger("context_report")


def _measuring(arguments: Namespace) -> dict[str, Any]:
    names = ("n", "root", "tokenizer", "sandbox", "network", "timeout_cap", "producer_id", "live", "client", "profile")
    return {name: getattr(arguments, name) for name in names}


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
        **_measuring(arguments),
    )
    read = [arguments.cases, arguments.profile, arguments.key, *arguments.with_paths]
    put_statement(statement, arguments.out, arguments.subject, read, signer)
    return 0


def _signer(key: Path, subjects: Sequence[Path]) -> "PrivateKey":
    from context_report.statement.signatures import PrivateKey

    if any(is_within(key, subject) for subject in subjects):
        raise InputError(f"{key}: --key lies inside the subject, whose hooks could read it")
    return PrivateKey(key)


def refuse_overwriting(out: Path | None, subject: Path) -> None:
    if out and is_within(out, subject):
        raise InputError(
            f"{out}: --out lies inside the subject, whose digest it would change; "
            "write it elsewhere, or run `context-report check PATH`, which writes nothing"
        )
    if out and out.is_dir():
        raise InputError(f"{out}: --out is a folder; name a file")


def put_statement(
    statement: dict[str, Any],
    out: Path | None,
    subject: Path,
    read: Sequence[Path | None],
    signer: "PrivateKey | None" = None,
) -> None:
    """`read` are the other files that the measurement read."""
    folder = subject if subject.is_dir() else subject.parent
    imports = [folder / each["name"] for each in statement["predicate"].get("resolvedDependencies", ())]
    if out and any(path and is_within(out, path) for path in (*imports, *read)):
        raise InputError(f"{out}: --out would write over, or into, something that the measurement reads")
    text = dump_json(signer.sign(statement) if signer else statement)
    if out:
        write_text(out, text)
    else:
        print(text, end="", flush=True)
    if sys.stderr.isatty():
        from context_report.report.terminal import show_statement

        show_statement(statement, sys.stderr)
    elif out:
        results = Counter(row["result"] for row in statement["predicate"]["attributes"])
        counts = ", ".join(f"{results[result]} {result}" for result in (*MEASURED, *UNMEASURED) if results[result])
        log.info("Rows: %s. To read them: context-report show %s", counts, shlex.quote(str(out)))


def show(arguments: Namespace) -> int:
    """Print a statement, or a store, as people read it: in a terminal, a pull request, a code scanner or a browser."""
    from context_report.report.reports import print_report

    if arguments.format == "text" and not arguments.out:
        print_report(arguments.path, sys.stdout)
        return 0
    if arguments.out and arguments.path.is_file() and is_within(arguments.out, arguments.path):
        raise InputError(f"{arguments.out}: --out would write over the statement")
    report = context_report.render_report(arguments.path, arguments.format, subject=arguments.subject)
    if arguments.out:
        write_text(arguments.out, report)
    else:
        sys.stdout.write(report)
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
            **_measuring(arguments),
        )
    reasons: dict[str, dict[str, None]] = {}
    for entry in (entry for entry in result.entries if entry["status"] != "measured"):
        reasons.setdefault(entry["reason"], {})[entry["name"]] = None
    for reason, names in reasons.items():
        log.warning("%s: %s", some(list(names)), reason)
    log.info("%r", result)
    log.info("To read what was found: context-report show %s", shlex.quote(str(arguments.out)))
    return 0


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    # It is redrawn only between entries, so that it takes no time from a hook that is being timed.
    columns = ("Measuring", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), auto_refresh=False, transient=True) as bar:
        task = bar.add_task("", total=None)
        bar.refresh()
        yield lambda done, total: bar.update(task, completed=done, total=total, refresh=True)


def table(arguments: Namespace) -> int:
    """Print a store as a tidy table."""
    from context_report.report.tabular import format_table

    tables = context_report.open_store(arguments.store)
    sys.stdout.write(format_table(getattr(tables, arguments.of)(), arguments.format))
    if arguments.of == "rows" and (others := int((tables.entries()["status"] != "measured").sum())):
        log.info(
            "%d catalog entries have no current statement; `--of entries` lists them, with the reasons.",
            others,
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
    return 1 if result.drift else 3 if result.undetermined else 0


def doctor(arguments: Namespace) -> int:
    """Say what this machine can measure, and how to get the rest."""
    checkup = context_report.doctor()
    sys.stdout.write(dump_json(checkup.to_dict()) if arguments.json else f"{checkup!r}\n")
    return 0
