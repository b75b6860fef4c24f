"""The command line: parse, call, print, exit."""

import argparse
import gc
import io
import logging
import signal
import sys
from collections.abc import Sequence

from context_report._util.errors import ContextReportError, GapsError
from context_report._util.text import printable
from context_report.cli import auditor
from context_report.cli.output import discard_stdout
from context_report.cli.workflow_commands import escaped_output, escaping

EXIT_REFUSED = 2
_EXIT_BROKEN_PIPE = 141  # As a shell reports SIGPIPE, which Windows does not have.

# For any other command, exit 0 is a verdict, which a reader that has gone must not turn into success.
_ONLY_PRINT = ("show", "table", "lift", "compare", "report", "produce", "doctor", "explain")


class _Notices(logging.Handler):
    """Prints each notice once, to whatever stderr is at the time, so that a progress bar can make way."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record) if record.exc_info else printable(record.getMessage())
        if text not in self.seen:
            self.seen.add(text)
            print(f"context-report: {text}", file=sys.stderr)


def _name_full_folder(error: Exception) -> None:
    """Say so if the temporary folder is full. A failed write that names no file may be one to stdout."""
    from context_report._util.disk_space import full_temporary_folder

    names_file = isinstance(error, OSError) and error.filename
    cause = full_temporary_folder(error if names_file else None)
    if cause and cause not in str(error):
        print(f"  {printable(cause)}", file=sys.stderr)


def _parse(words: list[str]) -> argparse.Namespace:
    """Parse a command line. The result's `run` is the function of the command that was asked for."""
    if words[:1] == ["auditor"]:  # One audit takes several processes, so each is spared the other commands' flags.
        top = argparse.ArgumentParser(prog="context-report auditor", description=auditor.auditor.__doc__)
        auditor.add_commands(top)
        arguments, rest = top.parse_known_args(words[1:])
        rest = auditor.take_step_ids(arguments, rest)
    else:
        from context_report.cli.arguments import parser

        top = parser()
        arguments, rest = top.parse_known_args(words)
    if rest:
        top.error(f"unrecognized arguments: {' '.join(rest)}")
    return arguments


def program() -> int:
    """Run `main` as the whole of a process."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # An ASCII locale must not turn a report into a crash.
    sys.stderr = escaping(sys.stderr)  # The traceback of a crash is printed after `main` has ended.
    code = main()
    gc.freeze()  # The process is about to end, so a last search for garbage would only delay it.
    return code


@escaped_output()
def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code. Errors that a user can act on are printed with no traceback."""
    arguments = _parse(sys.argv[1:] if argv is None else list(argv))
    log, notices = logging.getLogger("context_report"), _Notices()
    log.addHandler(notices)
    log.setLevel(logging.DEBUG if arguments.verbose else logging.INFO)
    # Unwind on SIGTERM as on Ctrl-C, so that sandboxes are removed and the store is left in order.
    usual = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        code: int = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        discard_stdout()
        return 0 if arguments.run.__name__ in _ONLY_PRINT else _EXIT_BROKEN_PIPE
    except (ContextReportError, OSError) as error:
        log.debug("refused", exc_info=True)
        log.error("error: %s", error.summary if isinstance(error, GapsError) else error)
        for gap in error.gaps if isinstance(error, GapsError) else ():
            print(f"  {printable(gap)}", file=sys.stderr)
        _name_full_folder(error)
        return EXIT_REFUSED
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    finally:
        signal.signal(signal.SIGTERM, usual)
        log.removeHandler(notices)
    return code
