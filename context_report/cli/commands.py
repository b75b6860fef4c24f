"""One function for each command. Its docstring is the command's help, and it imports only what it needs."""

import logging
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import context_report
from context_report.errors import InputError
from context_report.files import dump_json, read_json, write_text
from context_report.statement.digests import is_within
from context_report.statement.rows import some
from context_report.text import printable

log = logging.getLogger("context_report")


def _measuring(arguments: Namespace) -> dict[str, Any]:
    names = ("n", "root", "tokenizer", "sandbox", "network", "timeout_cap", "producer_id", "live", "client", "profile")
    return {name: getattr(arguments, name) for name in names}


def produce(arguments: Namespace) -> int:
    """Measure one artifact, and write its statement."""
    refuse_overwriting(arguments.out, arguments.subject)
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
    put_statement(
        statement, arguments.out, arguments.subject, [arguments.cases, arguments.profile, *arguments.with_paths]
    )
    return 0


def refuse_overwriting(out: Path | None, subject: Path) -> None:
    if out and is_within(out, subject):
        raise InputError(f"{out}: --out lies inside the subject, whose digest it would change")
    if out and out.is_dir():
        raise InputError(f"{out}: --out is a folder; name a file")


def put_statement(statement: dict[str, Any], out: Path | None, subject: Path, read: Sequence[Path | None]) -> None:
    """`read` are the other files that the measurement read."""
    folder = subject if subject.is_dir() else subject.parent
    imports = [folder / each["name"] for each in statement["predicate"].get("resolvedDependencies", ())]
    if out and any(path and is_within(out, path) for path in (*imports, *read)):
        raise InputError(f"{out}: --out would write over, or into, something that the measurement reads")
    if out:
        write_text(out, dump_json(statement))
    else:
        print(dump_json(statement), end="", flush=True)
    if sys.stderr.isatty():
        from context_report.render.terminal import show_statement

        show_statement(statement, sys.stderr)


def show(arguments: Namespace) -> int:
    """Print a statement, or a store's findings, as people read them."""
    from context_report.render.terminal import show_statement, show_store
    from context_report.store import Store

    path = arguments.path
    if path.is_dir():
        store = Store.open(path)
        show_store(
            (_valid(path / each.file, each.statement) for each in store.statements()),
            store.entries(),
            sys.stdout,
            store.calibrations(),
        )
    else:
        show_statement(_valid(path, read_json(path)), sys.stdout)
    return 0


def _valid(path: Path, statement: Any) -> Any:
    if errors := context_report.validate(statement):
        raise InputError(f"{path}: not a valid statement: {errors[0]}")
    return statement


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
            progress=progress,
            **_measuring(arguments),
        )
    reasons: dict[str, dict[str, None]] = {}
    for entry in (entry for entry in result.entries if entry["status"] != "measured"):
        reasons.setdefault(entry["reason"], {})[entry["name"]] = None
    for reason, names in reasons.items():
        log.warning("%s: %s", some(list(names)), reason)
    log.info("%r", result)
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
    from context_report.render.tabular import format_table

    tables = context_report.open_store(arguments.store)
    sys.stdout.write(format_table(getattr(tables, arguments.of)(), arguments.format))
    if arguments.of == "rows" and (others := int((tables.entries()["status"] != "measured").sum())):
        log.info(
            "%d catalog entries have no current statement; `--of entries` lists them, with the reasons.",
            others,
        )
    return 0


def verify(arguments: Namespace) -> int:
    """Check that a statement is well formed, and that it is about a subject's bytes."""
    result = context_report.verify(read_json(arguments.file), subject_path=arguments.subject, root=arguments.root)
    if arguments.json:
        print(dump_json(result.to_dict()), end="")
    else:
        lines = [f"{row.attribute}  {row.basis}  {row.result}" for row in result.rows]
        lines += [f"invalid: {error}" for error in result.schema_errors]
        lines += [f"differs: {difference}" for difference in result.differences]
        lines += [f"unchecked: {binding}" for binding in result.unchecked]
        if result.ok:
            bound = (
                "and bound to the subject"
                if arguments.subject
                else "but not checked against a subject (pass --subject)"
            )
            lines.append(f"Well formed, {bound}. No row was recomputed.")
        print("\n".join(map(printable, lines)))
    return 1 if result.schema_errors or result.differences else 3 if result.unchecked else 0


def calibrate(arguments: Namespace) -> int:
    """Replay the behaviours that a profile relies on in the real client, and print where they differ."""
    from context_report.render.calibration import calibration_lines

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
