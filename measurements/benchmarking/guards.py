"""The cost of the row `x-guard`: beside the hook's own time, on a subject with no guard, and on hostile guards."""

import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from benchmarking.bench import OURS, Bench, in_turns, require, row_of, seconds, write_plugin
from benchmarking.results import Result, Target

_COMMAND = 'python3 "${CLAUDE_PLUGIN_ROOT}/guard.py"'
_READ = 'import json, re, sys\ncommand = json.load(sys.stdin)["tool_input"].get("command", "")\n'
_REFUSE = '    print("Blocked.", file=sys.stderr)\n    sys.exit(2)\n'
_FORCE_PUSH = r're.search(r"\bgit\s+push\b.*--force", command)'
_BACKTRACKS = r're.search(r"^git push ([\w -]*[\w -]*)*!$", command + " and so on" * 9)'


def battery(bench: Bench) -> Iterator[Result]:
    """Compare the time that the battery adds with that of running the hook as often, on all cores."""
    plugin = _guard_plugin(bench, "python-guard", _FORCE_PUSH)
    row = _guard_row(bench, plugin)
    values = row["values"]
    require(values["riskyStopped"]["count"] and "skipped" not in values, "the battery was not shown to the guard")
    inputs = [action["input"] for action in values["actions"] if action["tool"] == "Bash"]
    inputs += [{"command": "true"}] * values["ownCallsWithoutReaction"]
    sides = partial(_added_seconds, bench, plugin), partial(seconds, partial(_run_bare, plugin, inputs))
    ours, bare = in_turns(bench.size(3, 1), *sides)
    work = f"The battery on a Python guard, {len(inputs)} calls"
    yield Result("battery", work, Target("at-most", 1.3), "s", ours, "the hook alone, on all cores", bare)

    guardless = write_plugin(bench.scratch / "no-guard")
    sides = partial(_produce_seconds, bench, guardless), partial(_produce_seconds, bench, guardless, "--no-battery")
    ours, without = in_turns(bench.size(9, 1), *sides)
    yield Result(
        "battery-no-guard", "A plugin with no guard", Target("at-most", 1.1), "s", ours, "--no-battery", without
    )


def hostile_guards(bench: Bench) -> Iterator[Result]:
    """Compare the time that the battery adds with its stated budget, on guards that could take for ever."""
    count = bench.size(50_000, 50)
    literals = ",\n".join(f'"tool{number} wipe --all"' for number in range(count))
    cases = [("battery-literals", f"A guard of {count:,} literals", f"command in [\n{literals}]")]
    if not bench.quick:
        cases.append(("battery-backtracking", "A guard whose pattern backtracks for ever", _BACKTRACKS))
    for name, work, test in cases:
        plugin = _guard_plugin(bench, name, test)
        rows: list[Any] = []
        taken = seconds(partial(_keep_guard_row, bench, plugin, rows))
        added = taken - _produce_seconds(bench, plugin, "--no-battery")
        budget = rows[0]["conditions"]["budgetSeconds"]
        detail = {"skipped": rows[0]["values"].get("skipped", {})}
        yield Result(name, work, Target("at-most", 1.05), "s", [added], "its budget", [budget], detail)


def _guard_plugin(bench: Bench, name: str, test: str) -> Path:
    plugin = write_plugin(bench.scratch / name, _COMMAND)
    (plugin / "guard.py").write_text(f"{_READ}if {test}:\n{_REFUSE}", encoding="utf-8")
    return plugin


def _guard_row(bench: Bench, plugin: Path) -> Any:
    return row_of(bench.produce(OURS, plugin, "--sandbox", "require", "--n", "1"), "x-guard")


def _keep_guard_row(bench: Bench, plugin: Path, rows: list[Any]) -> None:
    rows.append(_guard_row(bench, plugin))


def _produce_seconds(bench: Bench, plugin: Path, *flags: str) -> float:
    return seconds(partial(bench.produce, OURS, plugin, "--sandbox", "require", "--n", "1", *flags))


def _added_seconds(bench: Bench, plugin: Path) -> float:
    return _produce_seconds(bench, plugin) - _produce_seconds(bench, plugin, "--no-battery")


def _run_bare(plugin: Path, inputs: Sequence[Any]) -> None:
    """Start our own guard as a client does, once for each input. It only reads them."""
    env = {"LANG": "C.UTF-8", "PATH": os.environ["PATH"], "CLAUDE_PLUGIN_ROOT": str(plugin)}

    def run(tool_input: Any) -> None:
        payload = json.dumps({"tool_name": "Bash", "tool_input": tool_input}).encode()
        done = subprocess.run(["/bin/sh", "-c", _COMMAND], input=payload, env=env, capture_output=True)
        require(done.returncode in (0, 2), f"the guard exited with {done.returncode}")

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(run, inputs))
