"""Lay out the campaign on one-line functions, lock it, charge its plans, and run it with a local model."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from context_report import Campaign, ContextReportError

HERE = Path(__file__).parent
SOURCES = HERE / "campaign"
MODEL = {
    "provider": "transformers",
    "id": "HuggingFaceTB/SmolLM2-360M-Instruct",
    "revision": "a10cc1512eabd3dde888204e902eca88bddb4951",
    "effort": "default",
    "maxTokens": 96,
    "temperature": 0.3,
}
# With these, the commits are the same on every machine.
IDENTITY = {"NAME": "context-report", "EMAIL": "context-report@example.invalid", "DATE": "2026-01-01T00:00:00Z"}
GIT = {f"GIT_{who}_{key}": value for who in ("AUTHOR", "COMMITTER") for key, value in IDENTITY.items()}

Json = dict[str, Any]


def write(path: Path, text: str) -> None:
    """Write a file, and create its folder if needed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def commit(repository: Path, files: dict[str, str], message: str) -> str:
    """Write and commit files, and return the commit."""
    for name, text in files.items():
        write(repository / name, text)
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", **GIT}
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", message], ["rev-parse", "HEAD"]):
        said = subprocess.run(["git", *words], cwd=repository, env=env, check=True, capture_output=True, text=True)
    return said.stdout.strip()


def lay_out_task(task: Json, work: Path) -> tuple[Json, Json]:
    """The task as the spec has it, and the charge for its plan, which a template writes with no model."""
    name, call = task["name"], f"{task['name']}({task['parameters']})"
    asserts = "".join(f"    assert {name}(*{given!r}) == {wanted!r}\n" for given, wanted in task["cases"])
    write(work / "oracles" / name / "test_it.py", f"from {name} import {name}\n\n\ndef test_it():\n{asserts}")
    step = {
        "id": 1,
        "title": f"Test {name}",
        "covers": ["works"],
        "verify": [{"type": "pytest", "args": ["-q"], "timeout": 30}],
    }
    wanted = [{"id": "works", "description": f"{call} returns {task['returns']}"}]
    oracle = {"task": f"Write {name}", "created": IDENTITY["DATE"], "requirements": wanted, "steps": [step]}
    write(work / "oracles" / f"{name}.json", json.dumps(oracle))
    started = time.monotonic()
    plan = f"Replace the body of {name} with one return statement."
    charge = {"id": f"plan-{name}", "host": "template", "phase": "plan", "task": name}
    charge |= {"usage": {"input_tokens": 0, "output_tokens": 0}, "seconds": round(time.monotonic() - started, 3)}
    return {
        "id": name,
        "intent": f"Write the Python function {call}, which returns {task['returns']}.",
        "plan": plan,
        "files": [f"{name}.py"],
        "oracle": {"plan": f"oracles/{name}.json", "files": f"oracles/{name}"},
    }, charge


def lay_out(which: str, work: Path) -> None:
    """Create the repositories and oracles for one set of tasks."""
    tasks = json.loads((SOURCES / "tasks.json").read_text(encoding="utf-8"))[which]
    stubs = {f"{each['name']}.py": f"def {each['name']}({each['parameters']}):\n    pass\n" for each in tasks}
    arms: Json = {}
    for arm in ("previous", "candidate"):
        text = (SOURCES / f"{arm}.md").read_text(encoding="utf-8")
        arms[arm] = {
            "repository": "rules",
            "artifact": "AGENTS.md",
            "commit": commit(work / "rules", {"AGENTS.md": text}, arm),
        }
    shutil.copytree(SOURCES / "review", work / "review")
    described, charges = zip(*(lay_out_task(task, work) for task in tasks), strict=True)
    strata = [{"provenance": each, "transport": "managed"} for each in ("caller-supplied", "planner-built")]
    spec = {
        "version": 1,
        "name": "one-liners" if which == "campaign" else "one-liners-pilot",
        "evidence": "model",
        "arms": {**arms, "minimal": {"artifact": None}},
        "target": {"repository": "target", "commit": commit(work / "target", stubs, "Add the stubs")},
        "tasks": described,
        "review": {
            "requirements": "One file changes, and nothing added reads input, starts a program or exits.",
            "command": ["python3", "{folder}/review.py"],
            "folder": "review",
        },
        "adapter": {"kind": "builtin", "version": "1"},
        "model": MODEL,
        "strata": strata,
        "upstream": {"intent": "excluded", "plan": "imported"},
        "policy": {"sandbox": "bubblewrap", "network": False, "cache": "none", "session": "fresh"},
        "seed": 20261225,
        "limits": {"retries": 0, "seconds": 300},
        "budget": {"seconds": 7200},
        "claim": {"metric": "tokens", "against": "previous", **strata[0], "maxSuccessLoss": 0.2, "minTasks": 20},
    }
    write(work / "campaign.json", json.dumps(spec, indent=1))
    write(work / "upstream.jsonl", "".join(f"{json.dumps(charge)}\n" for charge in charges))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="the campaign's folder; one that is begun goes on")
    parser.add_argument("--work", type=Path, required=True, help="a new folder for the repositories and oracles")
    parser.add_argument("--pilot", action="store_true", help="five other tasks")
    parser.add_argument("--key", type=Path, help="sign the result with this private key")
    arguments = parser.parse_args()
    campaign, work, out = Campaign(arguments.out), arguments.work, arguments.out
    if not (work / "campaign.json").exists():
        lay_out("pilot" if arguments.pilot else "campaign", work)
    if not (out / "campaign.lock.json").exists():
        campaign.lock(work / "campaign.json")
    campaign.import_upstream(work / "upstream.jsonl")
    report = campaign.run()
    write(out / "report.txt", f"{report!r}\n")
    if arguments.key:
        campaign.sign(arguments.key)
    print(repr(report))


if __name__ == "__main__":
    try:
        main()
    except (ContextReportError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
