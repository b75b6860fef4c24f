"""Writes the starting files for `auditor init`."""

import os
import shlex
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.files import dump_json, now, write_text
from context_report._util.text import some
from context_report.ledger import KEY_FILE_VARIABLE, find_key, new_key_file
from context_report.plans.check_isolation import key_folder
from context_report.plans.pins import STATE
from context_report.plans.plan import DEFAULT_PLAN, describe
from context_report.plans.project_tests import find_project_tests
from context_report.plans.results import AuditResult
from context_report.plans.workspace import REQUEST
from context_report.statement.digests import is_within


def scaffold(workspace: Path, task: str, key_file: Path | None) -> AuditResult:
    """Write a first plan and its request, and a key outside the workspace. No existing file is overwritten."""
    plan, request = workspace / STATE / DEFAULT_PLAN, workspace / REQUEST
    key = key_file.expanduser() if key_file else key_folder() / f"{os.urandom(6).hex()}.key"
    if not task.strip():
        raise InputError("--task is blank; say what is to be done")
    for path in (plan, request):
        if os.path.lexists(path):
            raise InputError(f"{path}: exists already, and is left as it is")
    if is_within(key, workspace):
        raise InputError(f"{key}: the key may not lie inside the workspace; name another with --key-file")
    tests = find_project_tests(workspace)
    if not key.exists():
        new_key_file(key)
    find_key(workspace, key)
    check = tests.check
    wanted = {"id": "REQ-001", "description": "The tests pass.", "priority": "must"}
    step = {"id": 1, "title": "Make the tests pass", "covers": ["REQ-001"], "depends_on": [], "verify": [check]}
    asked = {"format_version": 1, "task": task, "requirements": [{**wanted, "acceptance_checks": [check]}]}
    write_text(request, dump_json(asked))
    planned = {"task": task, "created": now(), "requirements": [wanted], "protected": tests.protected, "steps": [step]}
    write_text(plan, dump_json(planned))
    folder = shlex.quote(str(workspace))
    commands = [
        f"context-report auditor {words} {folder}" for words in ("request init", "plan verify", "integrity init")
    ]
    summary = (
        f"Wrote {plan} and {request}. They run `{describe(check)}` in {tests.found}, and pin {some(tests.protected)}. "
        "Edit them. Then, in a shell that the agent does not share:"
    )
    return AuditResult("passed", summary, [f"export {KEY_FILE_VARIABLE}={shlex.quote(str(key.absolute()))}", *commands])
