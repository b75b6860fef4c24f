"""What several commands share in printing: a progress bar, and writing a statement where it does no harm."""

import logging
import os
import shlex
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from context_report._util.errors import InputError
from context_report._util.files import dump_json, write_text
from context_report.statement.digests import is_within

if TYPE_CHECKING:
    from context_report.statement.signatures import PrivateKey

log = logging.getLogger("context_report")


def discard_stdout() -> None:
    """Send further output nowhere, once its reader has gone. Otherwise the flush at exit would fail too."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def write_or_print(text: str, out: Path | None) -> None:
    """Write text to the file that `--out` names, or else to stdout."""
    if out:
        write_text(out, text)
    else:
        print(text, end="", flush=True)


def refuse_overwriting(out: Path | None, subject: Path) -> None:
    """Raise `InputError` if `--out` is a folder, or would change the subject."""
    if out and is_within(out, subject):
        raise InputError(
            f"{out}: --out lies inside the subject, whose digest it would change; "
            "write it elsewhere, or run `context-report check PATH`, which writes nothing"
        )
    if out and out.is_dir():
        raise InputError(f"{out}: --out is a folder; name a file")


def write_statement(
    document: dict[str, Any],
    out: Path | None,
    subject: Path,
    inputs: Sequence[Path | None],
    signer: "PrivateKey | None" = None,
) -> None:
    """Write a statement, and sum it up on stderr. `inputs` are the other files that the measurement read."""
    from context_report.statement.model import MEASURED, UNMEASURED, Statement

    statement = Statement.from_dict(document)
    folder = subject if subject.is_dir() else subject.parent
    imports = [folder / each.name for each in statement.predicate.resolved_dependencies or () if each.name]
    if out and any(path and is_within(out, path) for path in (*imports, *inputs)):
        raise InputError(f"{out}: --out would write over, or into, something that the measurement reads")
    write_or_print(dump_json(signer.sign(document) if signer else document), out)
    if sys.stderr.isatty():
        from context_report.report.terminal import show_statement

        show_statement(document, sys.stderr)
    elif out:
        results = Counter[str](row.result for row in statement.rows.values())
        counts = ", ".join(f"{results[result]} {result}" for result in (*MEASURED, *UNMEASURED) if results[result])
        log.info("Rows: %s. To read them: context-report show %s", counts, shlex.quote(str(out)))


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    """Show a progress bar on a terminal, and give the function that moves it. Elsewhere give None."""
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
