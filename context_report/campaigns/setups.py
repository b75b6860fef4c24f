"""Runs a task's setup once, in the sandbox, and keeps what it built in the user's cache folder."""

import logging
import os
import platform
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from context_report._util.errors import InputError
from context_report._util.files import cache_folder
from context_report._util.text import short
from context_report.campaigns.agents.protocol import sandbox_on
from context_report.campaigns.changes import changed_paths, overlay, temporary_folder
from context_report.campaigns.environment import ENVIRONMENT, Environment
from context_report.campaigns.sources import digest_of
from context_report.campaigns.spec import Json
from context_report.clients.home_layout import CHECKOUT
from context_report.plans.pins import snapshot
from context_report.sandbox import Command, Mount
from context_report.sandbox.git import without_credentials
from context_report.statement.digests import json_digest

log = logging.getLogger("context_report")

_SECONDS = 1800
_CERTIFICATES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS")
"""The only variables of the user's that a setup gets. Behind a company's proxy, no download works without them."""


@dataclass(frozen=True)
class Built:
    """What a setup built. `left` holds the files that it added to the checkout or changed there."""

    environment: Environment
    left: Path
    digest: str


class Setups:
    """Builds each distinct setup at most once, and digests it once for all the tasks that share it."""

    def __init__(self) -> None:
        self._built: dict[str, Built | InputError] = {}

    def build(self, setup: Json, target: Path) -> Built:
        """Return what a setup builds from a checkout. Raise `InputError` if it fails.

        The setup sees only its `files`, if it lists any, so tasks in which those are the same share one result.
        """
        with temporary_folder() as folder:
            seen = folder / "checkout"
            if "files" in setup:
                seen.mkdir()
                entries = snapshot(target).entries
                overlay(target, [each.path for each in entries if _is_listed(each.path, setup["files"])], seen)
            else:
                shutil.copytree(target, seen, symlinks=True)
            key = json_digest([setup["command"], setup["network"], digest_of(seen), platform.machine(), sys.version])
            if key not in self._built:
                try:
                    self._built[key] = _cached(setup, seen, cache_folder() / "environments" / key[:32])
                except InputError as error:
                    self._built[key] = error
        built = self._built[key]
        if isinstance(built, InputError):
            raise built
        return built


def _is_listed(path: str, files: list[str]) -> bool:
    return any(Path(path).is_relative_to(listed) for listed in files)


def _cached(setup: Json, checkout: Path, entry: Path) -> Built:
    """Return a cache entry, after building it if need be. An entry appears only when it is whole."""
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{entry}.lock"):
            if not entry.exists():
                with TemporaryDirectory(dir=entry.parent) as scratch:
                    made = Path(scratch, "entry")
                    _run(setup, checkout, made)
                    made.rename(entry)
    except OSError as error:
        raise InputError(f"the setup cannot be kept in {entry.parent}: {error.strerror}") from None
    # Bytecode is left out of the digest: it records when it was compiled, so no two builds would be alike.
    digest = digest_of(entry, ignored=("__pycache__",))
    return Built(Environment(entry / "environment"), entry / "checkout", digest)


def _run(setup: Json, checkout: Path, entry: Path) -> None:
    log.info("Running the setup: %s", short(without_credentials(shlex.join(setup["command"])), 160))
    for name in ("environment", "checkout"):
        (entry / name).mkdir(parents=True)
    before = snapshot(checkout)
    env = {"CAMPAIGN_ENV": ENVIRONMENT, **{name: os.environ[name] for name in _CERTIFICATES if name in os.environ}}
    seconds = setup.get("seconds", _SECONDS)
    command = Command(tuple(setup["command"]), CHECKOUT, env, timeout=seconds, path_first=f"{ENVIRONMENT}/bin")
    mount = Mount(str(entry / "environment"), ENVIRONMENT, writable=True)
    with sandbox_on(checkout, mount, network=setup["network"]) as box:
        run = box.run(command)
    if run.exit_code != 0:
        ending = f"passed its {run.stopped} limit" if run.stopped else f"exited {run.exit_code}"
        hint = " It had no network." if run.sought_network else ""
        said = " ".join(without_credentials(run.stderr.strip() or run.stdout).split())[-300:]
        raise InputError(f"the setup {ending}: {said or 'it said nothing.'}{hint}")
    overlay(checkout, changed_paths(before, snapshot(checkout)), entry / "checkout")
