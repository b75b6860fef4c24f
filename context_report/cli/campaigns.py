"""Implements `context-report campaign`, which locks, runs and reports on a comparison of two or three arms."""

import logging
import sys
from argparse import Namespace

import context_report
from context_report._util.files import dump_json
from context_report._util.text import counted
from context_report.cli.output import progress_bar

SUMMARY = "Compare an agent with and without an artifact on real tasks, under a lock, with every cost counted."

log = logging.getLogger("context_report")


def tasks(arguments: Namespace) -> int:
    """Find tasks in a repository's history: commits whose tests fail before and pass after. Exit 1 if there is none."""
    found = context_report.Campaign.find_tasks(
        arguments.repository,
        arguments.out,
        limit=arguments.limit,
        setup=arguments.setup,
        setup_files=arguments.setup_files,
        network=arguments.network,
    )
    return 0 if found else 1


def preflight(arguments: Namespace) -> int:
    """Try each oracle on its untouched target and on its solution, with no model. Exit 1 if one cannot judge."""
    with progress_bar() as progress:
        result = context_report.Campaign.preflight(arguments.spec, progress=progress)
    sys.stdout.write(dump_json(result.to_dict()) if arguments.json else f"{result!r}\n")
    return 0 if result.ok else 1


def lock(arguments: Namespace) -> int:
    """Pin all that a spec names, and assign its tasks."""
    context_report.Campaign(arguments.out).lock(arguments.spec)
    log.info("Locked. `context-report campaign run %s` starts it.", arguments.out)
    return 0


def run(arguments: Namespace) -> int:
    """Work through the assignments, from wherever the ledger left off. Exit 3 if some are left."""
    if arguments.dry_run:
        sys.stdout.write(f"{context_report.Campaign(arguments.dir).dry_run()!r}\n")
        return 0
    with progress_bar() as progress:
        result = context_report.Campaign(arguments.dir).run(jobs=arguments.jobs, progress=progress)
    log.info("%s", result.progress_summary)
    return 0 if result.complete else 3


def import_(arguments: Namespace) -> int:
    """Charge upstream work that was done on another host."""
    log.info(
        "Imported %s.", counted(context_report.Campaign(arguments.dir).import_upstream(arguments.file), "new line")
    )
    return 0


def report(arguments: Namespace) -> int:
    """Print the costs, the claims and the gaps."""
    result = context_report.Campaign(arguments.dir).report()
    sys.stdout.write(dump_json(result.to_dict()) if arguments.json else f"{result!r}\n")
    return 0


def sign(arguments: Namespace) -> int:
    """Sign the lock and the ledger, so that a reader needs no secret."""
    log.info("Wrote %s.", context_report.Campaign(arguments.dir).sign(arguments.key))
    return 0


def verify(arguments: Namespace) -> int:
    """Check that the lock and the ledger are as they were written."""
    result = context_report.Campaign(arguments.dir).verify(arguments.key)
    sys.stdout.write(dump_json(result.to_dict()) if arguments.json else f"{result!r}\n")
    return result.exit_code
