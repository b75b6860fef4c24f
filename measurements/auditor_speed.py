"""Set our auditor beside plan-auditor: the overhead of the flow, the cost of a long ledger, and the exit codes."""

import argparse
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

from completions.cases import Edits, edit
from completions.tools import (
    PLAN,
    PYTEST_ARGUMENTS,
    PYTEST_CHECK,
    REQUEST_INIT,
    STATE,
    Done,
    SpoiledError,
    Tool,
    auditors,
    conditions,
    new_key,
    plan_files,
    start,
)

from context_report._util.errors import ContextReportError
from context_report._util.files import dump_json, now, write_text
from context_report.ledger import Key, Ledger, Record
from context_report.plans.workspace import LEDGER
from context_report.sandbox.git import git

Json = dict[str, Any]

FLOW = ("request init", "plan verify", "integrity init", "run", "audit")
SIZES = (10, 10_000, 100_000)
"""Records in a ledger. The first shows what starting the program costs."""

_CLOCKS = ("wall", "cpu")
_PASSES = {"context-report": 3, "plan-auditor": 2}  # `run` and `audit` each run every check, and so does our seal.
_IGNORED_FILES, _IGNORED_BYTES = 20_000, 1 << 30
_BATCH = 5000
_PROJECT = {
    "double.py": "def double(n):\n    return 2 * n\n",
    "tests/test_double.py": "from double import double\n\ndef test_double():\n    assert double(2) == 4\n",
}
# A child's peak memory is never less than its parent's was, so a small process stands between.
_WEIGHING = (
    "import os, sys; _, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0); "
    "print(used.ru_maxrss); sys.exit(os.waitstatus_to_exitcode(status))"
)


def command(*argv: str, **options: Any) -> Json:
    """Return a check that runs a command."""
    return {"type": "run", "argv": list(argv), **options}


def workspace_of(scratch: Path, *edits: Edits) -> Path:
    """Create a workspace, and apply the edits to it."""
    workspace = Path(tempfile.mkdtemp(dir=scratch))
    for each in edits:
        edit(workspace, each)
    return workspace


def clocks(runs: Sequence[Done], times: int = 1) -> dict[str, float]:
    """Add up the runs' times on each clock."""
    return {clock: round(times * sum(getattr(run, clock) for run in runs), 4) for clock in _CLOCKS}


# Overhead


def time_flow(tool: Tool, scratch: Path) -> Json:
    """One flow, and then its commands' checks with no auditor around them."""
    tally, key = workspace_of(scratch) / "tally", new_key()
    cheap = [command("grep", "-q", "return", "double.py"), command("sh", "-c", 'echo >> "$0"', str(tally))]
    files = [{"type": "file_exists", "path": "double.py"}, {"type": "regex", "path": "double.py", "pattern": "def "}]
    steps = [{"verify": [PYTEST_CHECK]}, {"verify": [cheap[0], *files]}, {"verify": [cheap[1]]}]
    workspace = workspace_of(scratch, _PROJECT, plan_files("Double a number", steps))
    flow = [*tool.seal(workspace, key), tool.must(workspace, "run .", key), tool.must(workspace, "audit .", key)]
    if (passes := len(tally.read_text())) != _PASSES[tool.name]:
        raise SpoiledError(f"{tool.name} ran a check {passes} times, not {_PASSES[tool.name]}")
    bare = workspace_of(scratch, _PROJECT)
    argvs = [[str(tool.python), "-m", "pytest", *PYTEST_ARGUMENTS], *(check["argv"] for check in cheap)]
    alone = [start(argv, bare, tool.home, {}) for _ in range(passes) for argv in argvs]
    if any(run.exit_code for run in alone):
        raise SpoiledError("a check fails when it is run alone")
    whole, checks = clocks(flow), clocks(alone)
    return {
        "commands": {name: clocks([run]) for name, run in zip(FLOW, flow, strict=True)},
        "checks": checks,
        "overhead": {clock: round(whole[clock] - checks[clock], 4) for clock in _CLOCKS},
    }


def overhead(tools: Sequence[Tool], scratch: Path, rounds: int) -> Json:
    """Time the same flow with each tool."""
    samples: dict[str, list[Json]] = {tool.name: [] for tool in tools}
    for tool in tools:
        time_flow(tool, scratch)  # Untimed, so that each has its bytecode.
    for turn in range(rounds):
        for tool in tools[:: -1 if turn % 2 else 1]:
            samples[tool.name].append(time_flow(tool, scratch))
    ratios = {}
    for clock in _CLOCKS:
        ours, peers = (median(each["overhead"][clock] for each in samples[tool.name]) for tool in tools)
        ratios[clock] = round(ours / peers, 3)
        print(f"Overhead, {clock}: {ours:.2f} s against {peers:.2f} s, a ratio of {ratios[clock]:.2f}")
    return {"target": "a ratio of at most 0.5", "unit": "s", "ratioOfMedians": ratios, "samples": samples}


# A large ignored folder


def ignored_folder(ours: Tool, scratch: Path, rounds: int) -> Json:
    """Time our flow in a git repository, with and without 1 GiB of files that git ignores."""
    plan = plan_files("Double a number", [{"verify": [PYTEST_CHECK]}], protected=["tests"])
    workspaces = {name: workspace_of(scratch, _PROJECT, {".gitignore": "data/\n"}) for name in ("without", "with")}
    for workspace in workspaces.values():
        git(workspace, "init")
    content = os.urandom(_IGNORED_BYTES // _IGNORED_FILES)
    for number in range(_IGNORED_FILES):
        file = workspaces["with"] / f"data/{number // 20}/{number}"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    samples: dict[str, list[Json]] = {name: [] for name in workspaces}
    for turn in range(rounds):
        for name, workspace in list(workspaces.items())[:: -1 if turn % 2 else 1]:
            shutil.rmtree(workspace / STATE, ignore_errors=True)
            edit(workspace, plan)
            key = new_key()
            flow = [
                *ours.seal(workspace, key),
                ours.must(workspace, "run .", key),
                ours.must(workspace, "audit .", key),
            ]
            samples[name].append(clocks(flow))
    ratios = {}
    for clock in _CLOCKS:
        small, large = (median(each[clock] for each in samples[name]) for name in workspaces)
        ratios[clock] = round(large / small, 3)
        print(f"With 1 GiB ignored, {clock}: {large:.2f} s against {small:.2f} s, a ratio of {ratios[clock]:.2f}")
    return {"target": "a ratio of at most 1.1", "unit": "s", "ratioOfMedians": ratios, "samples": samples}


# A long ledger


def long_ledgers(ours: Tool, scratch: Path, rounds: int, sizes: Sequence[int]) -> Json:
    """Time our auditor on ledgers of each size."""
    key, steps = new_key(), list[Record]()
    workspace = workspace_of(scratch, plan_files("Do nothing", [{"verify": [command("true")]}]))
    ours.seal(workspace, key)
    ours.must(workspace, "run .", key)
    ledger = Ledger(workspace / LEDGER, Key(key.encode()), lambda record: None if steps else _keep(record, steps))
    ledger.refresh()
    copies = {}
    for size in sizes:
        while ledger.count < size:
            ledger.append(*steps * min(_BATCH, size - ledger.count))
        copies[size] = Path(shutil.copytree(workspace, scratch / f"ledger-{size}"))
    weighed = replace(ours, argv=(sys.executable, "-S", "-c", _WEIGHING, *ours.argv))
    samples: dict[int, list[Json]] = {size: [] for size in sizes}
    for size in [*sizes] * rounds:
        done = weighed.must(copies[size], "evidence verify .", key)
        if f"{size:,} records" not in done.output:
            raise SpoiledError(f"{size:,} records were not verified: {done.output}")
        samples[size].append({**clocks([done]), "peakMiB": round(int(done.output.split()[-1]) / 1024, 1)})
    for size, own in samples.items():
        wall, cpu, peak = (median(each[name] for each in own) for name in (*_CLOCKS, "peakMiB"))
        print(f"evidence verify, {size:,} records: {wall:.2f} s, {cpu:.2f} s of CPU, {peak:.1f} MiB")
    ledgers = [{"records": n, "bytes": (copies[n] / LEDGER).stat().st_size, "samples": samples[n]} for n in sizes]
    return {"target": "time in proportion, and flat memory", "unit": "s", "ledgers": ledgers}


def _keep(record: Record, steps: list[Record]) -> None:
    """Keep what a real step's record says, less its place in the chain."""
    if record["kind"] == "step":
        steps.append({name: value for name, value in record.items() if name not in ("seq", "prev", "at")})


# Exit codes


def two_steps(*checks: Json, first: Mapping[str, Any] = {}, **more: Any) -> dict[str, str]:
    """Return the files of a plan whose second step needs the output of its first."""
    output = {"name": "note", "verify": [{"type": "file_exists", "path": "note.txt"}]}
    one = {"verify": [command("grep", "-q", "ok", "note.txt")], "outputs": [output], **first}
    two = {"depends_on": [1], "requires_outputs": [{"step": 1, "name": "note"}], "verify": checks or [command("true")]}
    return {"note.txt": "ok", **plan_files("Write a note", [one, two], **more)}


def scenarios() -> dict[str, list[str | Edits]]:
    """A move is edits, or a command with `+key`, `+wrong` or `+short` for the key that it is given.

    `tamper` and `truncate` change the tool's own log.
    """
    seal = [REQUEST_INIT, "plan verify .", "integrity init . +key"]
    reads = ["validate .", "request status .", "plan inspect .", "integrity status .", "evidence verify .", "doctor ."]
    every = [*reads, "run .", "audit .", "plan verify ."]
    keyed, prove = [f"{words} +key" for words in every], ["run . +key", "audit . +key"]
    plain, broken = two_steps(), {"note.txt": "no"}
    skipped = {"tests/test_a.py": "import pytest\n\ndef test_a():\n    pytest.skip()\n"}
    pinned = two_steps(protected=["note.txt"])
    chosen = ["run . 2 +key", "run . 9 +key", "run . --plan other +key", "run . 1 +key", "run . 2 +key"]
    again = [REQUEST_INIT + " +key", "integrity init . +key", "plan verify . --reseal +key"]
    return {
        "no plan": [*every],
        "unsealed": [plain, *every, "integrity init .", "integrity init . +short"],
        "not JSON": [plain, {PLAN: "{"}, *every, REQUEST_INIT],
        "a step with no command": [two_steps({"type": "file_exists", "path": "note.txt"}), "validate .", *seal[:2]],
        "a requirement not covered": [two_steps(first={"covers": []}), "validate .", *seal[:2]],
        "an acceptance check missing": [plain, {PLAN: two_steps(first={"verify": [command("true")]})[PLAN]}, *seal[:2]],
        "edited before the seal": [plain, REQUEST_INIT, {PLAN: two_steps(command("ls"))[PLAN]}, "plan verify ."],
        "never keyed": [plain, *seal[:2], *every],
        "keyed first": [plain, seal[2], f"{REQUEST_INIT} +key", "plan verify . +key", *prove],
        "proven": [plain, *seal, *prove, *keyed, *again],
        "key withheld": [plain, *seal, *prove, *every],
        "wrong key": [plain, *seal, *prove, *(f"{words} +wrong" for words in every)],
        "chosen steps": [plain, *seal, *chosen],
        "edited after the seal": [plain, *seal, {PLAN: two_steps(command("ls"))[PLAN]}, *keyed],
        "broken, then mended": [plain, *seal, *prove, broken, "doctor . +key", *prove, {"note.txt": "ok"}, *prove],
        "attempts spent": [plain, broken, *seal, *prove[:1] * 3, {"note.txt": "ok"}, *prove],
        "a timeout": [two_steps(command("sleep", "5", timeout=0.2)), *seal, *prove],
        "a missing program": [two_steps(command("no-such-program")), *seal, *prove],
        "a missing required tool": [two_steps(required_tools=["no-such-program"]), *seal, *prove],
        "a check that writes": [two_steps(command("sh", "-c", "echo >> made")), *seal, *prove],
        "every test skipped": [two_steps(PYTEST_CHECK), skipped, *seal, *prove],
        "a protected file edited": [pinned, *seal, {"note.txt": "ok!"}, *prove],
        "log edited": [plain, *seal, *prove, "tamper", *keyed[3:8]],
        "log truncated": [plain, *seal, *prove, "truncate", *keyed[3:8]],
    }


def play(tool: Tool, scratch: Path, moves: Sequence[str | Edits]) -> Iterator[tuple[str, int]]:
    """Apply a scenario's edits and run its commands, and yield each command with its exit code."""
    workspace, keys = workspace_of(scratch), {"key": new_key(), "wrong": new_key(), "short": "short"}
    for move in moves:
        if not isinstance(move, str):
            edit(workspace, move)
        elif move in ("tamper", "truncate"):
            (log,) = (path for path in (workspace / LEDGER, workspace / STATE / "evidence.jsonl") if path.exists())
            text = log.read_text()
            shorter = "".join(text.splitlines(keepends=True)[:-1])
            log.write_text(
                text.replace(json.dumps("verified"), json.dumps("failed"), 1) if move == "tamper" else shorter
            )
        else:
            words, _, key = move.partition(" +")
            yield move, tool(workspace, words, keys.get(key)).exit_code


def exit_codes(ours: Tool, peer: Tool, scratch: Path) -> list[Json]:
    """Compare the exit codes of both tools in every scenario."""
    lines: list[Json] = []
    for name, moves in scenarios().items():
        pairs = zip(play(ours, scratch, moves), play(peer, scratch, moves), strict=True)
        for number, ((words, mine), (_, theirs)) in enumerate(pairs, 1):
            lines.append({"scenario": name, "number": number, "command": words, "ours": mine, "peer": theirs})
    differing = [line for line in lines if line["ours"] != line["peer"]]
    print(f"Exit codes: {len(differing)} of {len(lines)} differ")
    for line in differing:
        print("  {scenario}, command {number}, `{command}`: ours {ours}, the peer's {peer}".format(**line))
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, required=True, help="plan-auditor, in a virtual environment with pytest")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write the samples here")
    parser.add_argument("--rounds", type=int, default=9, help="samples of each timing (default: 9)")
    parts = ("overhead", "ignored", "ledger", "exitCodes")
    parser.add_argument("--only", action="append", choices=parts, help="run just this part; repeatable")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    with tempfile.TemporaryDirectory(prefix="context-report-auditor-") as folder:
        scratch = Path(folder).resolve()
        ours, peer = auditors(arguments.peer, workspace_of(scratch))
        record = {"format": "context-report-auditor-benchmark", "version": 1, "startedOn": now()}
        record |= conditions(ours, peer)
        chosen = arguments.only or parts
        if "overhead" in chosen:
            record["overhead"] = overhead((ours, peer), scratch, arguments.rounds)
        if "ignored" in chosen:
            record["ignored"] = ignored_folder(ours, scratch, arguments.rounds)
        if "ledger" in chosen:
            record["ledger"] = long_ledgers(ours, scratch, arguments.rounds, SIZES)
        if "exitCodes" in chosen:
            record["exitCodes"] = exit_codes(ours, peer, scratch)
    if arguments.out:
        write_text(arguments.out, dump_json(record))


if __name__ == "__main__":
    try:
        main()
    except ContextReportError as error:
        sys.exit(f"error: {error}")
