"""Time context-report beside the peer and other references, print the speed table, and store its samples."""

import argparse
import os
import platform
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarking import campaign, floors, guards, peer, repository, scale
from benchmarking.bench import Bench
from benchmarking.results import Result, markdown_table
from corpus.pins import exported, read_pins

from context_report import ContextReportError, __version__
from context_report._util.files import dump_json, now, write_text
from context_report.store import Store

CATALOG = "wshobson/agents"
BENCHMARKS: dict[str, Callable[[Bench], Iterator[Result]]] = {
    "produce": peer.produce,
    "catalog": peer.catalog,
    "validate": peer.validate,
    "digest": floors.digest,
    "memory": floors.memory,
    "latency": floors.latency,
    "battery": guards.battery,
    "hostile-guards": guards.hostile_guards,
    "check": repository.static_check,
    "ignored": repository.ignored_files,
    "plugins": scale.plugins,
    "statements": scale.statements,
    "campaign": campaign.jobs,
}
_PEER_VERSION = "from importlib.metadata import version; print(version('context-report'))"


def environment() -> dict[str, Any]:
    """Describe the machine that the benchmark runs on."""
    return {
        "system": platform.system(),
        "machine": platform.machine(),
        "cpus": os.cpu_count(),
        "memoryGB": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9, 1),
        "loadAtStart": round(os.getloadavg()[0], 2),
    }


def versions(bench: Bench, names: list[str]) -> dict[str, str]:
    """Return the versions of the tools that are compared."""
    found = {
        "context-report": __version__,
        "peer": bench.run(bench.peer.with_name("python"), "-c", _PEER_VERSION).strip(),
        "python": platform.python_version(),
        **{package: version(package) for package in ("jsonschema-rs", "pandas", "pyarrow")},
    }
    if bench.agnix:
        found["agnix"] = bench.run(bench.agnix, "--version").split()[-1]
    return found | ({"hyperfine": bench.run("hyperfine", "--version").split()[-1]} if "latency" in names else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, required=True, help="its executable, in a virtual environment of its own")
    parser.add_argument("--agnix", type=Path, help="its executable, which the benchmark `check` needs")
    parser.add_argument("--clones", type=Path, required=True, help=f"where the clone of {CATALOG} is, or is put")
    parser.add_argument("--out", type=Path, metavar="STORE", help="write benchmarks/speed.json in this store")
    parser.add_argument("--only", action="append", choices=BENCHMARKS, help="run just this benchmark; repeatable")
    parser.add_argument("--quick", action="store_true", help="small sizes, to show that the script works")
    arguments = parser.parse_args()
    for path in (arguments.peer, arguments.peer.with_name("python")):
        if not path.exists():
            parser.error(f"{path}: no such file or folder")
    try:
        store = arguments.out and Store.create(arguments.out)
    except ContextReportError as error:
        parser.error(str(error))
    names = [name for name in BENCHMARKS if name in (arguments.only or BENCHMARKS)]
    if "check" in names and not (arguments.agnix and arguments.agnix.is_file()):
        parser.error("the benchmark `check` needs --agnix, with the path of its executable")
    agnix = arguments.agnix and arguments.agnix.absolute()
    record = {"format": "context-report-benchmark", "version": 1, "startedOn": now(), "quick": arguments.quick}
    record["environment"] = environment()
    results: list[Result] = []
    pin = next(pin for pin in read_pins() if pin.name == CATALOG)
    with (
        tempfile.TemporaryDirectory(prefix="context-report-benchmark-") as scratch,
        exported(pin, arguments.clones) as catalog,
    ):
        bench = Bench(arguments.peer.absolute(), catalog, Path(scratch), arguments.quick, agnix)
        for name in names:
            started = time.monotonic()
            results += BENCHMARKS[name](bench)
            print(f"{name}: done in {time.monotonic() - started:.0f} s", file=sys.stderr)
        record |= {"versions": versions(bench, names), "results": [result.to_dict() for result in results]}
    if arguments.quick:
        print("A quick run: its sizes are too small for the figures to mean anything.\n")
    print(markdown_table(results))
    if store:
        write_text(store.path / "benchmarks/speed.json", dump_json(record))


if __name__ == "__main__":
    main()
