"""Our work against what it must cost: bare hashlib, a bound on memory, and hyperfine's clock."""

import hashlib
import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarking.bench import (
    OURS,
    SKILL,
    Bench,
    digest_of,
    in_turns,
    produce_arguments,
    require,
    row_of,
    seconds,
    statement_in,
    write_plugin,
)
from benchmarking.results import Result, Target
from context_report.statement.digests import scan

# A child's peak starts at the size of its parent, so the parent must be a small one.
_PEAK_BYTES = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""
_SHELL_GUARD = 'case "$(cat)" in *"rm -rf"*) echo "Not that." >&2; exit 2;; esac\n'
_PYTHON_GUARD = """import json, sys
if "rm -rf" in json.load(sys.stdin)["tool_input"].get("command", ""):
    print("Not that.", file=sys.stderr)
    sys.exit(2)
"""
_PAYLOAD = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "true"}}


def digest(bench: Bench) -> Iterator[Result]:
    folder, count = bench.scratch / "files", bench.size(20_000, 1000)
    for number in range(count):
        path = folder / f"{number // 100:03}" / f"{number:05}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.urandom(1000))

    def ours() -> str:
        return scan(folder).digests()["sha256"]

    def bare() -> str:
        whole = hashlib.sha256()
        for part in sorted(os.listdir(folder)):
            for name in sorted(os.listdir(folder / part)):
                with open(f"{folder}/{part}/{name}", "rb", buffering=0) as file:
                    whole.update(f"{part}/{name}\0{hashlib.sha256(file.read()).hexdigest()}\n".encode())
        return whole.hexdigest()

    require(ours() == bare(), "the digests differ")
    times, floor = in_turns(7, partial(seconds, ours), partial(seconds, bare))
    yield Result("digest", f"Digest of {count:,} files", Target("at-most", 2), "s", times, "bare hashlib", floor)


def memory(bench: Bench) -> Iterator[Result]:
    megabytes, out = bench.size(200, 20), bench.scratch / "large.json"

    def peak(program: Path, plugin: Path) -> tuple[float, str]:
        printed = bench.run(sys.executable, "-S", "-c", _PEAK_BYTES, program, *produce_arguments(plugin), "--out", out)
        return int(printed) / 1e6, digest_of(statement_in(out.read_text(encoding="utf-8")))

    for name, role, file, hook in (
        ("asset", "as an asset", "skills/notes/data.txt", None),
        ("skill", "as SKILL.md", "skills/notes/SKILL.md", None),
        ("hook", "beside a hook", "data.txt", "cat >/dev/null"),
    ):
        plugin = write_plugin(bench.scratch / "large", hook)
        with (plugin / file).open("wb") as large:
            large.writelines(SKILL.encode().ljust(1_000_000, b"\n") for _ in range(megabytes))
        ours, found = peak(OURS, plugin)
        require(found == scan(plugin).digests()["sha256"], "the statement is not about the plugin")
        # The peer is given no hook, and would take minutes to count the tokens of such a skill.
        peer = [peak(bench.peer, plugin)[0]] if name == "asset" else []
        work = f"Memory with a {megabytes} MB file {role}"
        yield Result(f"memory-{name}", work, Target("under", 100), "MB", [ours], "peer", peer)
        shutil.rmtree(plugin)


def latency(bench: Bench) -> Iterator[Result]:
    require(shutil.which("hyperfine"), "hyperfine is not on PATH")
    for language, interpreter, script in (("shell", "sh", _SHELL_GUARD), ("Python", "python3", _PYTHON_GUARD)):
        command = f'{interpreter} "${{CLAUDE_PLUGIN_ROOT}}/guard"'
        plugin = write_plugin(bench.scratch / f"{interpreter}-hook", command)
        (plugin / "guard").write_text(script, encoding="utf-8")
        runs = bench.size(50, 10)
        sides = partial(_our_median, bench, plugin, runs), partial(_hyperfine_median, bench, plugin, command, runs)
        ours, theirs = in_turns(bench.size(3, 1), *sides)
        work = f"Our p50 for a small {language} hook"
        yield Result(f"latency-{language.lower()}", work, Target("within", 0.2), "ms", ours, "hyperfine", theirs)


def _our_median(bench: Bench, plugin: Path, runs: int) -> float:
    row = row_of(bench.produce(OURS, plugin, "--sandbox", "require", "--n", str(runs)), "cost.latency_ms")
    require(row.get("measurement", {}).get("n") == runs, f"the hook was not timed: {row.get('reasoning')}")
    return float(row["measurement"]["percentiles"]["50"])


def _hyperfine_median(bench: Bench, plugin: Path, command: str, runs: int) -> float:
    """The hook as a client starts it: through `/bin/sh -c`, with the event on its input."""
    payload, report = bench.scratch / "payload.json", bench.scratch / "hyperfine.json"
    payload.write_text(json.dumps(_PAYLOAD), encoding="utf-8")
    line = shlex.join(["/bin/sh", "-c", f"{command} < {shlex.quote(str(payload))}"])
    # The sandbox sets this locale, and a program as small as `cat` takes measurably longer to load one.
    env = ("env", "-i", "LANG=C.UTF-8", f"PATH={os.environ['PATH']}", f"CLAUDE_PLUGIN_ROOT={plugin}")
    bench.run(*env, "hyperfine", "--shell=none", "--warmup=1", f"--runs={runs}", "--export-json", report, line)
    return 1000 * float(json.loads(report.read_bytes())["results"][0]["median"])
