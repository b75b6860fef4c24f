"""The command line: parse, call, print, exit."""

import gc
import io
import logging
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Sequence

from context_report._util.errors import ContextReportError, GapsError
from context_report._util.text import printable

EXIT_REFUSED = 2

# For any other command, exit 0 is a verdict, which a reader that has gone must not turn into success.
_ONLY_PRINT = ("show", "table", "compare", "report", "produce", "doctor")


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


def program() -> int:
    """`main` as the whole of a process, which is too short to gain by collecting garbage early, or at its exit."""
    gc.set_threshold(50_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # An ASCII locale must not turn a report into a crash.
    code = main()
    gc.freeze()
    return code


def _parse(words: list[str]) -> Namespace:
    if words[:1] == ["auditor"]:  # It has a parser of its own, and is run too often to wait for the others.
        from context_report.cli.auditor import parse

        return parse(words[1:])
    from context_report.cli.arguments import parser

    return parser().parse_args(words)


def main(argv: Sequence[str] | None = None) -> int:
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
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the last flush would fail too.
        return 0 if arguments.run.__name__ in _ONLY_PRINT else 128 + signal.SIGPIPE
    except (ContextReportError, OSError) as error:
        log.debug("refused", exc_info=True)
        log.error("error: %s", error.summary if isinstance(error, GapsError) else error)
        for gap in error.gaps if isinstance(error, GapsError) else ():
            print(f"  {printable(gap)}", file=sys.stderr)
        return EXIT_REFUSED
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    finally:
        signal.signal(signal.SIGTERM, usual)
        log.removeHandler(notices)
    return code
