"""Send the agent back, once, if the plan's checks fail. The argument is the seconds that they may take.

This is advice: whatever else goes wrong, the agent may stop. Only `context-report auditor audit` proves the work.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

SIGNS_OF_A_PLAN = ("plan.json", "plans/*.json", "context-report/ledger.*")
MOST_CHARACTERS = 4000


def unchecked(cause):
    return {"systemMessage": f"sealed-plan: the plan was not checked: {cause}"}


def answer(event, seconds):
    project = os.environ.get("CLAUDE_PROJECT_DIR") or event.get("cwd") or "."
    planned = any(any(Path(project, ".plan-auditor").glob(pattern)) for pattern in SIGNS_OF_A_PLAN)
    if event.get("stop_hook_active") or not planned:
        return None
    command = ["context-report", "auditor", "preview", project, "--json"]
    try:
        preview = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    except OSError:
        return unchecked("context-report is not on PATH.")
    try:
        result = json.loads(preview.communicate(timeout=seconds)[0])
    except subprocess.TimeoutExpired:
        preview.terminate()  # On this signal it ends the checks too.
        return unchecked(f"it took more than {seconds:g} s.")
    except ValueError:
        return unchecked(f"context-report exited {preview.returncode} with no result.")
    if result["outcome"] == "passed":
        return None
    if result["outcome"] == "undetermined":
        return unchecked(result["summary"])
    advice = "Mend the work, not the plan or its tests. If you cannot, tell the user what still fails."
    return {"decision": "block", "reason": "\n".join(faults(result))[:MOST_CHARACTERS] + "\n" + advice}


def faults(result):
    yield f"`context-report auditor preview` does not pass. {result['summary']}"
    yield from result["details"]
    for step in (step for step in result["steps"] if step["status"] != "verified"):
        yield f"Step {step['id']} ({step['title']}) is {step['status']}. {step['reason']}"
        for check in (check for check in step["checks"] if not check["passed"]):
            yield f"{check['check']}: {check['reason']}\n{check['output'][-500:]}"


if __name__ == "__main__":
    try:
        event = dict(json.load(sys.stdin))
    except (ValueError, TypeError):
        reply = unchecked("the client's event could not be read.")
    else:
        reply = answer(event, float(sys.argv[1]))
    if reply:
        print(json.dumps(reply))
