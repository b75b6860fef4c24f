"""Sets up where a workspace's checks run: the user's own machine, with the key hidden and the ledger read-only."""

import importlib.util
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from context_report._util.errors import InputError, UnavailableError
from context_report._util.missing_packages import install_advice
from context_report.ledger import KEY_FILE_VARIABLE, KEY_VARIABLE, Key
from context_report.plans.checks import CheckEnvironment, delete_bytecode
from context_report.plans.held_out import held_out_folder
from context_report.plans.pins import STATE
from context_report.plans.plan import Plan
from context_report.plans.workspace import LEDGER
from context_report.sandbox.in_place import InPlace, guard_problem, own_installation
from context_report.statement.digests import is_within
from context_report.statement.signatures import PASSPHRASE_VARIABLE

log = logging.getLogger("context_report")

_SECRETS = (KEY_VARIABLE, KEY_FILE_VARIABLE, PASSPHRASE_VARIABLE)


def key_folder() -> Path:
    """Return the folder in which `init` puts keys."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "context-report", "keys")


def missing_tools(plans: Sequence[Plan]) -> list[str]:
    """Return the tools that the plans require and that are not on PATH."""
    return sorted({tool for plan in plans for tool in plan.contract["required_tools"] if not shutil.which(tool)})


def check_isolation_problem() -> str | None:
    """Return why checks cannot be kept from the key, or None. Raise if the user's settings forbid going on so."""
    for name in ("PLAN_AUDITOR_CHECK_UID", "PLAN_AUDITOR_CHECK_GID"):
        if os.environ.get(name):
            raise InputError(f"{name} is set, and checks cannot be run as another user; unset it to use bubblewrap")
    problem = guard_problem()
    if problem and os.environ.get("PLAN_AUDITOR_CHECK_ISOLATION") == "required":
        raise UnavailableError(f"PLAN_AUDITOR_CHECK_ISOLATION is required, and {problem}")
    return problem


@contextmanager
def check_environment(
    workspace: Path,
    key: Key | None,
    plans: Sequence[Plan],
    *,
    ignored: Sequence[str] = (),
    binds: Sequence[tuple[Path, Path]] = (),
    variables: Mapping[str, str] = {},
) -> Iterator[CheckEnvironment]:
    """Open the environment in which these plans' checks run. It is isolated if this machine allows that.

    `ignored` are the paths that are no part of the work, and `binds` are as for `InPlace`.
    """
    needs_pytest = any(check["type"] == "pytest" for plan in plans for check in plan.checks())
    if needs_pytest and not importlib.util.find_spec("pytest"):
        raise UnavailableError(
            f"a pytest check runs in context-report's Python, which lacks pytest. {install_advice()}"
        )
    problem = check_isolation_problem()
    if problem and key:
        log.warning("Checks can read the key and write the ledger: %s", problem)
    workspace = workspace.resolve()
    env = {**_variables_without_secrets(key), **variables}
    hidden = [*_key_paths(key), *filter(None, (held_out_folder(plan, workspace) for plan in plans))]
    code = [folder for folder in own_installation() if not is_within(workspace, folder)]
    kept = [workspace / STATE, (workspace / LEDGER).parent, *code]
    delete_bytecode(workspace, ignored)
    with (
        tempfile.TemporaryDirectory(prefix="context-report-") as scratch,
        InPlace(env, guarded=not problem, hidden=hidden, kept=kept, binds=binds) as box,
    ):
        yield CheckEnvironment(box, workspace, str(workspace), Path(scratch), scratch, env)


def _variables_without_secrets(key: Key | None) -> dict[str, str]:
    env = {name: text for name, text in os.environ.items() if name not in _SECRETS}
    if key and key.secret:
        secret = os.fsdecode(key.secret)
        env = {name: text for name, text in env.items() if secret not in text}
    env.pop("PYTHONPYCACHEPREFIX", None)  # Bytecode that is cached there would outlive `delete_bytecode`.
    return env


def _key_paths(key: Key | None) -> list[Path]:
    files = (key.file if key else None, os.environ.get(KEY_FILE_VARIABLE))
    return [key_folder(), *(Path(file).expanduser() for file in files if file)]
