"""Measure the public repositories pinned in catalogs.toml into a store, and record the design in its design.csv."""

import argparse
import logging
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from corpus.design import Assignment, assignments
from corpus.pins import PINS, Pin, exported, read_pins

from context_report import ContextReportError, measure_catalog
from context_report.store import Store

HERE = Path(__file__).parent


def measure(pin: Pin, part: str, root: Path, planned: Sequence[Assignment], store: Path) -> None:
    """Measure one part of an unpacked repository. Entries with the same options go into one run of `catalog`."""
    runs = defaultdict(list)
    for each in planned:
        runs[each.target, each.shipped, each.live, each.samples].append(each.subject)
    name = pin.catalog(part)
    for (target, shipped, live, samples), subjects in runs.items():
        measure_catalog(
            root / part,
            out=store,
            name=name,
            root=root,
            targets=[target],
            only=subjects,
            n=samples,
            live=live,
            prefetch=not live,
            battery=shipped,
            force=True,
        )
    Store.open(store).write_origin(name, url=pin.url, commit=pin.commit, path=part)


def design_table(pin: Pin, part: str, planned: Sequence[Assignment]) -> pd.DataFrame:
    """Return the lines of design.csv for one part of a repository."""
    table = pd.DataFrame(planned).assign(catalog=pin.catalog(part), repository=pin.name, corpus=pin.corpus)
    return table[["catalog", "subject", "target", "repository", "corpus", "shipped", "live"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clones", type=Path, required=True, help="where clones are, or are put, as OWNER/NAME")
    parser.add_argument("--pins", type=Path, default=PINS, help="the repositories (default: catalogs.toml)")
    parser.add_argument("--out", type=Path, default=HERE / "store", help="the store (default: the committed one)")
    parser.add_argument("--dry-run", action="store_true", help="only say how much would be measured")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    tables = []
    for pin in read_pins(arguments.pins):
        with exported(pin, arguments.clones) as root:
            for part in pin.parts:
                started = time.monotonic()
                planned = assignments(pin, part, root)
                tables.append(design_table(pin, part, planned))
                if not arguments.dry_run:
                    measure(pin, part, root, planned, arguments.out)
                    pd.concat(tables).to_csv(arguments.out / "design.csv", index=False, lineterminator="\n")
                hooked, live = sum(each.has_hooks for each in planned), sum(each.live for each in planned)
                counts = f"{len(planned)} entries, {hooked} with hooks, {live} live"
                print(f"{pin.catalog(part)}: {counts}, in {time.monotonic() - started:.0f} s", flush=True)


if __name__ == "__main__":
    try:
        main()
    except (ContextReportError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
