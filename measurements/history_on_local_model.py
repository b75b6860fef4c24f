"""Runs a few tasks from a real repository's history with the built-in agent on a small local model.

It shows that usage, transcripts and cut-offs are recorded, and is far too small to show anything about the model. It
needs the `local` extra, and the file of tasks that `rehearse_history.py` writes.

    python measurements/history_on_local_model.py out/rehearsal/tasks.jsonl out/local
"""

import argparse
import json
from pathlib import Path
from typing import Any

from context_report import Campaign

TASKS = 3
MODEL = {
    "provider": "transformers",
    "id": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "revision": "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    "effort": "default",
    "maxTokens": 96,
}
STRATUM = {"provenance": "no-plan", "transport": "managed"}
SPEC = {
    "version": 2,
    "name": "history-on-a-local-model",
    "evidence": "model",
    "arms": {"candidate": {"artifact": "AGENTS.md"}, "minimal": {"artifact": None}},
    "tasks": "tasks.jsonl",
    "withhold": ["AGENTS.md", "CLAUDE.md"],
    "adapter": {"kind": "builtin", "version": "1"},
    "model": MODEL,
    "strata": [STRATUM],
    "upstream": {"intent": "excluded", "plan": "excluded"},
    "policy": {"sandbox": "bubblewrap", "network": False, "cache": "none", "session": "fresh"},
    "seed": 1,
    "limits": {"retries": 0, "seconds": 300},
    "budget": {"attempts": 4 * TASKS},
    "claim": {"metric": "success", "against": "minimal", **STRATUM, "minTasks": 10},
}


def smallest_tasks(file: Path) -> list[dict[str, Any]]:
    """Return the tasks whose files are shortest, since the model must be shown them whole."""
    tasks = [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]
    for task in tasks:
        task["repo"] = str((file.parent / task["repo"]).resolve())
    return sorted(tasks, key=lambda task: sum(Path(task["repo"], path).stat().st_size for path in task["files"]))[
        :TASKS
    ]


def main() -> None:
    """Lock the campaign unless it is there already, run it, and print its report."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    out, campaign = arguments.out, Campaign(arguments.out / "campaign")
    if not (out / "campaign").exists():
        out.mkdir(parents=True, exist_ok=True)
        (out / "tasks.jsonl").write_text("".join(f"{json.dumps(task)}\n" for task in smallest_tasks(arguments.tasks)))
        (out / "AGENTS.md").write_text("Write only the code, with no explanation.\n")
        (out / "campaign.json").write_text(json.dumps(SPEC, indent=2))
        campaign.lock(out / "campaign.json")
    print(campaign.run())


if __name__ == "__main__":
    main()
