"""The same work by us and by the peer."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarking.bench import (
    OURS,
    Bench,
    digest_of,
    in_turns,
    produce_arguments,
    require,
    seconds,
    statement_in,
)
from benchmarking.results import Result, Target

_VALIDATE = """
import json, sys, time
from context_report import validate
statement = json.loads(open(sys.argv[1], "rb").read())
assert validate({**statement, "subject": []}) and not validate(statement)
calls, started = 0, time.perf_counter()
while (elapsed := time.perf_counter() - started) < 0.3:
    assert not validate(statement)
    calls += 1
print(1000 * elapsed / calls)
"""


def produce(bench: Bench) -> Iterator[Result]:
    plugin = bench.typical_plugin
    require(len({digest_of(bench.produce(program, plugin)) for program in (OURS, bench.peer)}) == 1, "digests differ")

    def once(program: Path) -> float:
        return seconds(lambda: bench.run(program, *produce_arguments(plugin)))

    ours, peer = in_turns(bench.size(15, 3), partial(once, OURS), partial(once, bench.peer))
    work = "`produce` on a plugin with no hooks, all rows"
    yield Result("produce", work, Target("faster", 1), "s", ours, "peer", peer, {"plugin": plugin.name})


def catalog(bench: Bench) -> Iterator[Result]:
    """The peer goes through the plugins once, in slices. Before each slice we measure them all, twice."""
    names, rounds = list(bench.plugins)[: bench.size(len(bench.plugins), 4)], bench.size(5, 2)

    def measure(store: Path, chosen: list[str]) -> float:
        only = [f"--only={name}" for name in chosen]
        return seconds(lambda: bench.run(OURS, "catalog", bench.catalog, "--out", store, *only))

    measure(bench.scratch / "warm-up", names[:2])
    bench.produce(bench.peer, bench.typical_plugin)
    fresh, unchanged, processes = [], [], {}
    for turn in range(rounds):
        store = bench.scratch / f"catalog-{turn}"
        fresh.append(measure(store, names))
        unchanged.append(measure(store, names))
        digests = measured_digests(store)
        require(set(digests) == set(names), f"{len(digests)} of {len(names)} plugins were measured")
        for name in names[turn::rounds]:
            out = bench.scratch / "peer.json"
            arguments = (*produce_arguments(bench.plugins[name]), "--out", str(out))
            processes[name] = seconds(partial(bench.run, bench.peer, *arguments))
            require(digest_of(json.loads(out.read_bytes())) == digests[name], f"the digests of {name} differ")
    work, total = f"`catalog` on {len(names)} plugins with no hooks", [sum(processes.values())]
    against, detail = "a peer process each", {"peerProcesses": {name: round(processes[name], 6) for name in names}}
    yield Result("catalog", work, Target("faster", 15), "s", fresh, against, total, detail)
    yield Result("catalog-unchanged", f"{work}, unchanged", Target("faster", 40), "s", unchanged, against, total)


def measured_digests(store: Path) -> dict[str, str]:
    (index,) = store.glob("catalogs/*/catalog.json")
    return {
        entry["name"]: digest_of(statement_in((store / entry["statement"]).read_text(encoding="utf-8")))
        for entry in json.loads(index.read_bytes())["entries"]
        if entry["status"] == "measured"
    }


def validate(bench: Bench) -> Iterator[Result]:
    file = bench.scratch / "statement.json"
    file.write_text(json.dumps(bench.produce(OURS, bench.typical_plugin)), encoding="utf-8")

    def per_call(python: str | Path) -> float:
        return float(bench.run(python, "-c", _VALIDATE, file))

    sides = partial(per_call, sys.executable), partial(per_call, bench.peer.with_name("python"))
    ours, peer = in_turns(bench.size(5, 1), *sides)
    yield Result("validate", "`validate` in process", Target("faster", 20), "ms", ours, "peer", peer)
