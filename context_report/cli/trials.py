"""The commands that import paired results and say what they show."""

import logging
import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

import context_report
from context_report._util.text import counted, one_line, some

log = logging.getLogger("context_report")


def add_ingest_flags(parser: ArgumentParser, path: Callable[[str], Path]) -> None:
    """Declare the flags of `ingest`."""
    add = parser.add_argument
    tools = "the results of skill-creator, Harbor, Inspect or `claude plugin eval`"
    add("path", type=path, metavar="PATH", help=f"a CSV, JSON Lines or Parquet table of up to 512 MiB, or {tools}")
    add("--out", required=True, type=path, metavar="STORE", help="the store's folder; made if need be")
    add("--subject", metavar="NAME", help="what was tried, where the files do not say")
    add("--model", metavar="NAME", help="the model, where the files do not say")
    for arm in ("with", "without"):
        described = f"what the files or folders call the arm {arm} the subject; repeatable"
        add(f"--{arm}-arm", action="append", default=[], metavar="NAME", help=described)
    add("--credit", metavar="TEXT", help="the authors and the licence, to keep with each trial")


def add_lift_flags(parser: ArgumentParser, path: Callable[[str], Path]) -> None:
    """Declare the flags of `lift`."""
    add = parser.add_argument
    add("store", type=path, metavar="STORE", help="a store, or the folder of a run or a campaign")
    add("--by", choices=("model", "subject"), default="model", help="subject pools the models (default: model)")
    add("--format", choices=("text", "json", "csv", "markdown"), default="text", help="default: text")


def ingest(arguments: Namespace) -> int:
    """Import trials with and without an artifact, from a table or another tool, into a store."""
    flags = ("subject", "model", "with_arm", "without_arm", "credit")
    result = context_report.ingest(arguments.path, arguments.out, **{name: getattr(arguments, name) for name in flags})
    print(one_line(result))
    log.info("To see what they show: context-report lift %s", shlex.quote(str(arguments.out)))
    return 0


def lift(arguments: Namespace) -> int:
    """Say whether each subject helps, from a store's imported trials, ablations and campaigns."""
    from context_report.analysis.lifts import lifts_of
    from context_report.analysis.trials.collection import ablations_without_trials, store_trials
    from context_report.report.lifts import lifts_text
    from context_report.report.tabular import format_table
    from context_report.store import Store

    store = Store.open(arguments.store)
    lifts = lifts_of(store_trials(store.path), arguments.by)
    if left_out := ablations_without_trials(store):
        log.warning(
            "Left out %s with a lift but no transcripts: %s. `show` gives the verdict of each, and `ingest` reads the "
            "trials from a result of `claude plugin eval`.",
            counted(len(left_out), "statement"),
            one_line(some(left_out)),
        )
    if lifts.empty:
        log.warning("%s holds no scored trial; `context-report ingest` or `run` adds some.", arguments.store)
    if arguments.format != "text":
        sys.stdout.write(format_table(lifts, arguments.format))
    elif not lifts.empty:
        sys.stdout.write(lifts_text(lifts))
    return 0
