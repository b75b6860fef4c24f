"""Ten times the plugins, and ten times the statements."""

import itertools
import json
import os
import re
import shutil
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path

from benchmarking.bench import OURS, SKILL, Bench, in_turns, require, seconds
from benchmarking.peer import measured_digests
from benchmarking.results import Result, Target
from context_report import open_store, produce_statement
from context_report.analysis.tables import INDEXED_FROM
from context_report.store import Store

_LINEAR = Target("at-most", 11)
_BYTES_ON_DISK = 10_000


def plugins(bench: Bench) -> Iterator[Result]:
    few, stores = bench.size(50, 3), (bench.scratch / f"plugins-{number}" for number in itertools.count())

    def marketplace(count: int) -> Path:
        folder, names = bench.scratch / f"marketplace-{count}", [f"plugin-{number}" for number in range(count)]
        for name in names:
            shutil.copytree(bench.typical_plugin, folder / name)
        listing = {"name": "copies", "plugins": [{"name": name, "source": f"./{name}"} for name in names]}
        (folder / ".claude-plugin").mkdir()
        (folder / ".claude-plugin/marketplace.json").write_text(json.dumps(listing), encoding="utf-8")
        return folder

    def measure(folder: Path, count: int) -> float:
        store = next(stores)
        elapsed = seconds(lambda: bench.run(OURS, "catalog", folder, "--out", store))
        require(len(measured_digests(store)) == count, f"not all of {count} plugins were measured")
        return elapsed

    large, small = (partial(measure, marketplace(count), count) for count in (10 * few, few))
    small()
    ours, reference = in_turns(bench.size(3, 1), large, small)
    yield Result("plugins", f"`catalog` on {10 * few} plugins", _LINEAR, "s", ours, f"{few} plugins", reference)


def statements(bench: Bench) -> Iterator[Result]:
    many = bench.size(100_000, INDEXED_FROM)
    few, needed = many // 10, many * _BYTES_ON_DISK
    require(shutil.disk_usage(bench.scratch).free > needed, f"it needs {needed / 1e6:,.0f} MB in the temporary folder")
    (bench.scratch / "notes").mkdir()
    (bench.scratch / "notes/SKILL.md").write_text(SKILL, encoding="utf-8")
    statement = produce_statement(subject=bench.scratch / "notes")
    rows, text = len(statement["predicate"]["attributes"]), json.dumps(statement, separators=(",", ":"))
    stores = {count: _store_of_copies(bench.scratch / f"statements-{count}", text, count) for count in (many, few)}

    def load(count: int) -> None:
        require(len(open_store(stores[count]).rows()) == count * rows, "the table lacks rows")

    def parse() -> None:
        parsed = 0
        for folder, _, names in os.walk(stores[many] / "copies"):
            for name in names:
                with open(f"{folder}/{name}", "rb", buffering=0) as file:
                    parsed += "predicate" in json.loads(file.read())
        require(parsed == many, "not every statement was parsed")

    for module in ("pandas", "pyarrow.parquet"):  # Or the first sample would pay for them.
        import_module(module)
    large, small = (partial(seconds, partial(load, count)) for count in (many, few))
    work, against = f"{many:,} statements into a DataFrame", f"{few:,} statements"
    first, first_few = in_turns(1, large, small)
    yield Result("statements-cold", f"{work}, no index yet", _LINEAR, "s", first, against, first_few)
    warm, warm_few = in_turns(bench.size(5, 2), large, small)
    yield Result("statements-warm", f"{work}, index warm", _LINEAR, "s", warm, against, warm_few)
    ours, parsing = in_turns(bench.size(3, 2), large, partial(seconds, parse))
    yield Result("index", f"{work}, index warm", Target("faster", 10), "s", ours, "parsing their JSON", parsing)


def _store_of_copies(path: Path, text: str, count: int) -> Path:
    """Each copy has its own name and hashes, or an index could shrink them all to one."""
    Store.create(path)
    first, *rest = re.split("[0-9a-f]{64}", text)
    for number in range(count):
        folder = path / "copies" / str(number // 1000)
        if number % 1000 == 0:
            folder.mkdir(parents=True)
        copy = first + "".join(os.urandom(32).hex() + part for part in rest)
        (folder / f"{number}.json").write_bytes(copy.replace('"notes"', f'"notes-{number}"').encode())
    return path
