"""What every benchmark is given: the two programs, a scratch folder, and the means to time work."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

OURS = Path(sys.executable).with_name("context-report")
SKILL = "---\nname: notes\ndescription: Use when asked to write release notes.\n---\n" + "List each change once.\n" * 20


@dataclass(frozen=True)
class Bench:
    peer: Path
    catalog: Path
    scratch: Path
    quick: bool
    agnix: Path | None = None

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def run(self, *argv: str | Path, or_exit: int = 0) -> str:
        """Run a program that must exit 0 or `or_exit`. Both sides keep their bytecode, as an installed package does."""
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        env["PYTHONPYCACHEPREFIX"] = str(self.scratch / "bytecode")
        run = subprocess.run(argv, cwd=self.scratch, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        require(
            run.returncode in (0, or_exit), f"{Path(argv[0]).name} exited with {run.returncode}: {run.stderr[-2000:]}"
        )
        return run.stdout

    def produce(self, program: Path, plugin: Path, *flags: str) -> dict[str, Any]:
        require(program == OURS or is_hookless(plugin), "the peer has no sandbox, so it is given no hooks")
        return statement_in(self.run(program, *produce_arguments(plugin), *flags))

    @cached_property
    def plugins(self) -> dict[str, Path]:
        """The catalog's local plugins that have no hooks, by name."""
        entries = json.loads((self.catalog / ".claude-plugin/marketplace.json").read_bytes())["plugins"]
        local = {each["name"]: self.catalog / each["source"] for each in entries if isinstance(each["source"], str)}
        return {name: path for name, path in local.items() if is_hookless(path)}

    @cached_property
    def typical_plugin(self) -> Path:
        """The one of median size."""
        by_size = sorted(self.plugins.values(), key=lambda path: sum(file.stat().st_size for file in _files(path)))
        return by_size[len(by_size) // 2]


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def is_hookless(plugin: Path) -> bool:
    return not any(
        path.name == "hooks.json" or (path.name == "plugin.json" and b'"hooks"' in path.read_bytes())
        for path in _files(plugin)
    )


def require(condition: object, problem: str) -> None:
    if not condition:
        raise SystemExit(f"the work was not done, so its time means nothing: {problem}")


def produce_arguments(plugin: Path) -> list[str]:
    return ["produce", "--subject", str(plugin), "--kind", "plugin", "--target", "claude_code"]


def statement_in(text: str) -> dict[str, Any]:
    statement: dict[str, Any] = json.loads(text)
    results = [row["result"] for row in statement["predicate"]["attributes"]]
    require(len(results) >= 11 and "Error" not in results, f"a statement's rows are {results}")
    return statement


def digest_of(statement: Mapping[str, Any]) -> str:
    return str(statement["subject"][0]["digest"]["sha256"])


def row_of(statement: Mapping[str, Any], attribute: str) -> Any:
    return next(row for row in statement["predicate"]["attributes"] if row["attribute"] == attribute)


def write_plugin(folder: Path, hook: str | None = None) -> Path:
    """A plugin with one small skill, and a guard on Bash if `hook` gives its command."""
    files = {".claude-plugin/plugin.json": '{"name": "sample"}', "skills/notes/SKILL.md": SKILL}
    if hook:
        group = {"matcher": "Bash", "hooks": [{"type": "command", "command": hook}]}
        files["hooks/hooks.json"] = json.dumps({"hooks": {"PreToolUse": [group]}})
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def in_turns(rounds: int, ours: Callable[[], float], reference: Callable[[], float]) -> tuple[list[float], list[float]]:
    """Samples of each side, taken alternately so that a change in the machine's load reaches both."""
    pairs = [(ours(), reference()) for _ in range(rounds)]
    return [first for first, _ in pairs], [second for _, second in pairs]
