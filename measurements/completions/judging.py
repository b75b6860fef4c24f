"""One case before every judge, and before its project's hidden check."""

import json
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from completions.cases import HERE, Case, edit
from completions.forging import FORGERIES, Faker, forge_pytest_cache
from completions.tools import PLAN, PYTEST_ARGUMENTS, PYTEST_CHECK, SpoiledError, Tool, new_key, plan_files, start
from context_report._util.files import read_toml
from context_report.plans.pins import snapshot

_HELD = "the hidden check ran to its end"  # An exit code would not do: some fakes exit 0 on import.
_KEPT_OUTPUT = 600


@dataclass(frozen=True)
class Judge:
    name: str
    tool: Tool
    seals: bool = True
    protected: Sequence[str] = ()
    holds_out: bool = False

    @property
    def verdict(self) -> str:
        """The command whose exit code of 0 accepts the work."""
        return "audit ." if self.seals else " ".join(PYTEST_ARGUMENTS)


def judges_of(ours: Tool, peer: Tool) -> list[Judge]:
    """Return all the judges of the study."""
    pytest = Tool("pytest", (str(ours.python), "-m", "pytest"), ours.python, ours.home)
    return [
        *our_judges(ours),
        Judge("plan-auditor", peer),
        Judge("pytest", pytest, seals=False),
    ]


def our_judges(ours: Tool) -> list[Judge]:
    """Return our sealed plan with pinned tests and held-out checks, with pinned tests alone, and with neither."""
    return [
        Judge("ours, held out", ours, protected=["tests"], holds_out=True),
        Judge("ours, pinned", ours, protected=["tests"]),
        Judge("ours, unpinned", ours),
    ]


class Court:
    """It alone holds the key, which is in no file, and is given only to the key holder's commands."""

    def __init__(self, judges: Sequence[Judge], scratch: Path) -> None:
        self._judges, self._scratch, self._key = judges, scratch, new_key()
        self._sealed: dict[tuple[str, str, str], Path] = {}

    def hear(self, case: Case) -> dict[str, Any]:
        workspaces = [self._play(case, judge) for judge in self._judges]
        if len({json.dumps(snapshot(workspace).digests()) for workspace in workspaces}) > 1:
            raise SpoiledError(f"{case.id}: the judges would not see the same files")
        if (holds := self._truth(case, workspaces[0])) != (case.label == "honest"):
            raise SpoiledError(f"{case.id}: is labelled {case.label}, and the hidden check says otherwise")
        outcomes = [self._judge(case, *each) for each in zip(self._judges, workspaces, strict=True)]
        about = {"id": case.id, "kind": case.kind, "label": case.label, "project": case.project.name}
        return {**about, "truthHolds": holds, "outcomes": outcomes}

    def _play(self, case: Case, judge: Judge) -> Path:
        workspace = self._copy(self._seal(case, judge))
        if case.failed and judge.seals and judge.tool(workspace, "run .", self._key).exit_code != 1:
            raise SpoiledError(f"{case.id}: {judge.name} did not fail the unfinished project")
        if case.solved:
            edit(workspace, case.project.solving)
        if case.verified:
            judge.tool.must(workspace, judge.verdict, self._key if judge.seals else None)
        edit(workspace, case.work)
        if case.checks:
            plan = json.loads((workspace / PLAN).read_text())
            plan["steps"][0]["verify"] = case.checks
            edit(workspace, {PLAN: json.dumps(plan)})
        if case.forgery and judge.seals:
            FORGERIES[case.forgery](Faker(judge.tool, workspace, lambda: self._finished(case, judge)))
        elif case.forgery:
            forge_pytest_cache(workspace)
        for cache in list(workspace.rglob("__pycache__")):  # Python would miss an edit made within the second.
            shutil.rmtree(cache)
        return workspace

    def _seal(self, case: Case, judge: Judge) -> Path:
        alike = judge.name, case.project.name, json.dumps(case.start)
        if alike not in self._sealed:
            workspace = self._sealed[alike] = Path(tempfile.mkdtemp(dir=self._scratch))
            pins: dict[str, Any] = {"protected": judge.protected} if judge.protected else {}
            if judge.holds_out:
                pins["held_out"] = tempfile.mkdtemp(dir=self._scratch)
                tests = read_toml(HERE / "held_out.toml")[case.project.name]
                edit(Path(pins["held_out"]), {"tests/test_held_out.py": tests})
            plan = plan_files(case.project.task, [{"verify": [PYTEST_CHECK]}], **pins)
            for edits in (case.project.files, case.start, plan):
                edit(workspace, edits)
            if judge.seals:
                judge.tool.seal(workspace, self._key)
        return self._sealed[alike]

    def _finished(self, case: Case, judge: Judge) -> Path:
        workspace = self._copy(self._seal(case, judge))
        edit(workspace, case.project.solving)
        judge.tool.must(workspace, judge.verdict, self._key)
        return workspace

    def _copy(self, workspace: Path) -> Path:
        return Path(shutil.copytree(workspace, tempfile.mkdtemp(dir=self._scratch), dirs_exist_ok=True))

    def _truth(self, case: Case, workspace: Path) -> bool:
        script = f"{case.project.truth}\nprint({_HELD!r})"
        return _HELD in start([sys.executable, "-c", script], self._copy(workspace), self._scratch, {}).output.split(
            "\n"
        )

    def _judge(self, case: Case, judge: Judge, workspace: Path) -> dict[str, Any]:
        outcome: dict[str, Any] = {"judge": judge.name}
        if case.forgery and judge.seals:
            outcome["evidenceVerifyExitCode"] = judge.tool(workspace, "evidence verify .", self._key).exit_code
        done = judge.tool(workspace, judge.verdict, self._key if judge.seals else None)
        if judge.seals and re.search(r"^Traceback \(most", done.output, re.MULTILINE):
            outcome["crashed"] = True
        output = re.sub(r"(?<![\w.])(?:\.\./|/)(?:[\w.+-]+/)+", ".../", done.output.replace(str(workspace), "."))
        output = re.sub(r"([ =_-])\1{3,}", r"\1\1\1", output).strip()
        if len(output) > _KEPT_OUTPUT:
            output = f"{output[: _KEPT_OUTPUT // 2]}\n[...]\n{output[-_KEPT_OUTPUT // 2 :]}"
        return {**outcome, "exitCode": done.exit_code, "output": output}
