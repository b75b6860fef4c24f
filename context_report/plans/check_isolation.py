"""The place where a workspace's checks run: the user's own machine, less the key and the ledger."""

import importlib.util
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from context_report._util.errors import InputError, UnavailableError
from context_report.ledger import KEY_FILE_VARIABLE, KEY_VARIABLE, Key
from context_report.plans.checks import Bench, forget_bytecode
from context_report.plans.model import Plan
from context_report.plans.pins import STATE
from context_report.plans.workspace import LEDGER
from context_report.sandbox import isolation_problem
from context_report.sandbox.in_place import InPlace, own_installation
from context_report.statement.digests import is_within
from context_report.statement.signatures import PASSPHRASE_VARIABLE

log = logging.getLogger("context_report")

_SECRETS = (KEY_VARIABLE, KEY_FILE_VARIABLE, PASSPHRASE_VARIABLE)


def key_folder() -> Path:
    """Where `init` puts keys."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "context-report", "keys")


def missing_tools(plans: Sequence[Plan]) -> list[str]:
    return sorted({tool for plan in plans for tool in plan.contract["required_tools"] if not shutil.which(tool)})


def guard_problem() -> str | None:
    """Why checks would not be kept from the key, if that is so and the user has not forbidden it."""
    for name in ("PLAN_AUDITOR_CHECK_UID", "PLAN_AUDITOR_CHECK_GID"):
        if os.environ.get(name):
            raise InputError(f"{name} is set, and checks cannot be run as another user; unset it to use bubblewrap")
    problem = isolation_problem()
    if problem and os.environ.get("PLAN_AUDITOR_CHECK_ISOLATION") == "required":
        raise UnavailableError(f"PLAN_AUDITOR_CHECK_ISOLATION is required, and {problem}")
    return problem


@contextmanager
def bench_in(workspace: Path, key: Key | None, plans: Sequence[Plan]) -> Iterator[Bench]:
    if any(c["type"] == "pytest" for plan in plans for c in plan.checks()) and not importlib.util.find_spec("pytest"):
        raise UnavailableError("a pytest check runs in context-report's own Python, which lacks pytest; install it")
    if (problem := guard_problem()) and key:
        log.warning("Checks can read the key and write the ledger: %s", problem)
    workspace, secret = workspace.resolve(), os.fsdecode(key.secret) if key else None
    env = {name: text for name, text in os.environ.items() if not (name in _SECRETS or (secret and secret in text))}
    env.pop("PYTHONPYCACHEPREFIX", None)  # Bytecode that is cached there would outlive `forget_bytecode`.
    named = os.environ.get(KEY_FILE_VARIABLE)
    keys = [key_folder(), *(Path(file).expanduser() for file in (key.file if key else None, named) if file)]
    code = [folder for folder in own_installation() if not is_within(workspace, folder)]
    kept = [workspace / STATE, (workspace / LEDGER).parent, *code]
    forget_bytecode(workspace)
    with (
        tempfile.TemporaryDirectory(prefix="context-report-") as scratch,
        InPlace(env, guarded=not problem, hidden=keys, kept=kept) as box,
    ):
        yield Bench(box, workspace, str(workspace), Path(scratch), scratch, env)
