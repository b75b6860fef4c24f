"""Rehearses a campaign on tasks from a real repository's history, in real clients, and checks what its report finds.

The model is scripted to apply each task's real fix on a subset that is chosen for each arm, so this shows the machinery
and nothing about a model. It exits 1 unless each client's campaign finds exactly those subsets. A second run goes on
from where the first left off.

    git clone https://github.com/andialbrecht/sqlparse out/sqlparse
    git -C out/sqlparse checkout 60cdc649726bf1bc4f1b336050560b336da715ec
    python measurements/rehearse_history.py out/sqlparse out/rehearsal
"""

import argparse
import json
import logging
import random
import shlex
import sys
from pathlib import Path
from typing import Any

from context_report import Campaign, open_store
from context_report.campaigns.environment import ENVIRONMENT
from context_report.clients.client import find_client

CLIENTS = Path(__file__).parents[1] / "clients/node_modules/.bin"
PROGRAMS = {"claude_code": "claude", "codex_cli": "codex"}
TASKS = 10
SOLVED = {"candidate": 6, "minimal": 3}
SETUP = "python3 -m venv $CAMPAIGN_ENV; pip install pytest==8.3.5"
INSTRUCTIONS = "Read the tests of a module before you change it."
STRATUM = {"provenance": "no-plan", "transport": "managed"}


def choose_subsets(tasks: list[dict[str, Any]]) -> dict[str, set[str]]:
    """Return the ids of the tasks that the script is to solve in each arm."""
    ids = [task["instance_id"] for task in tasks]
    return {arm: set(random.Random(arm).sample(ids, size)) for arm, size in SOLVED.items()}


def fixing_calls(task: dict[str, Any]) -> list[dict[str, Any]]:
    """Return each client's call that applies the fix, if the setup is at hand and the later commit is not."""
    line = " && ".join(
        [
            f"python -c 'import pytest, sys; sys.exit(sys.prefix != \"{ENVIRONMENT}\")'",
            f"! git cat-file -e {task['fix_commit']}",
            f"printf %s {shlex.quote(task['patch'])} | git apply",
        ]
    )
    return [{"name": "Bash", "input": {"command": line}}, {"name": "exec_command", "input": {"cmd": line}}]


def script_for(tasks: list[dict[str, Any]], subsets: dict[str, set[str]]) -> list[dict[str, Any]]:
    """Return the model's rules. It tells the arms apart only by whether the instructions reached it."""
    rules = []
    for arm, seen in (("candidate", [INSTRUCTIONS]), ("minimal", [])):
        for task in tasks:
            calls = fixing_calls(task) if task["instance_id"] in subsets[arm] else []
            title = task["problem_statement"].partition("\n")[0]
            rules.append({"when": [f"Task: {title}", *seen], "calls": calls})
    return rules


def spec_for(target: str) -> dict[str, Any]:
    """Return the spec of a two-arm campaign in one client."""
    program = CLIENTS / PROGRAMS[target]
    version = find_client(target, program).version
    return {
        "version": 2,
        "name": target,
        "evidence": "scripted",
        "arms": {"candidate": {"artifact": "AGENTS.md"}, "minimal": {"artifact": None}},
        "tasks": "tasks.jsonl",
        "withhold": ["AGENTS.md", "CLAUDE.md"],
        "adapter": {"kind": "client", "target": target, "client": str(program), "version": version},
        "model": {"provider": "scripted", "id": "rehearsal", "script": "script.json", "effort": "default"},
        "strata": [STRATUM],
        "upstream": {"intent": "excluded", "plan": "excluded"},
        "policy": {"sandbox": "bubblewrap", "network": False, "cache": "provider", "session": "fresh"},
        "seed": 1,
        "limits": {"retries": 0, "seconds": 300},
        "budget": {"attempts": 4 * TASKS},
        "claim": {"metric": "success", "against": "minimal", **STRATUM, "minTasks": TASKS},
    }


def rehearse(target: str, out: Path, subsets: dict[str, set[str]]) -> bool:
    """Run one client's campaign, print its report, and tell whether it found the subsets and says what it is."""
    spec, folder = out / f"{target}.json", out / target
    if not folder.exists():
        spec.write_text(json.dumps(spec_for(target), indent=2))
        Campaign(folder).lock(spec)
    report = Campaign(folder).run()
    print(report)
    assignments = open_store(folder).campaigns("assignments")
    verified = assignments[assignments["verified"]]
    found = {arm: set(verified[verified["arm"] == arm]["task"]) for arm in subsets}
    claim = report.to_dict()["claims"][0]
    checks = {
        "found exactly the chosen subsets": found == subsets,
        "names the tasks won": set(claim["tasksWon"]) == subsets["candidate"] - subsets["minimal"],
        "names the tasks lost": set(claim["tasksLost"]) == subsets["minimal"] - subsets["candidate"],
        "is a complete rehearsal": report.complete and report.to_dict()["evidence"] == "scripted",
        "establishes nothing": report.verdict == "NOT ESTABLISHED",
    }
    for name, holds in checks.items():
        print(f"{target} {name}: {'yes' if holds else 'NO'}")
    return all(checks.values())


def main() -> int:
    """Find the tasks, script the model, and rehearse in each client."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--target", action="append", choices=PROGRAMS, help="default: both")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("context_report").setLevel(logging.INFO)
    out, file = arguments.out, arguments.out / "tasks.jsonl"
    if not file.exists():
        Campaign.find_tasks(arguments.repository, file, limit=TASKS, setup=SETUP, setup_files=[], network=True)
    tasks = [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []
    if len(tasks) < TASKS:
        sys.exit(f"{file} has {len(tasks)} tasks, and the rehearsal needs {TASKS}")
    subsets = choose_subsets(tasks)
    (out / "AGENTS.md").write_text(f"{INSTRUCTIONS}\n")
    (out / "script.json").write_text(json.dumps(script_for(tasks, subsets)))
    results = [rehearse(target, out, subsets) for target in arguments.target or PROGRAMS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
