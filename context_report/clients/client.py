"""Finding an installed client, and asking it for its version where it can see nothing of the user's."""

import functools
import os
import re
import shutil
import tempfile
from dataclasses import dataclass, field

from context_report._util.errors import InputError, UnavailableError
from context_report._util.text import short
from context_report.clients.drivers import DRIVERS, Driver
from context_report.clients.scenario import ControlError
from context_report.profiles.registry import load_profile
from context_report.sandbox import Command, Limits, Mount, Sandbox, isolation_problem

LIMITS = Limits(memory_bytes=6 << 30, processes=512, output_bytes=256 << 20)
CACHE = "/run/context-report/cache"

_SECONDS_TO_START = 60


class MissingClientError(UnavailableError):
    """The client is not installed, or has no driver."""


@dataclass(frozen=True)
class Client:
    target: str
    program: str
    version: str
    unpacked: str = field(compare=False)
    """A folder of the host with what the client unpacks on its first run. No artifact ever gets to write there."""

    @property
    def driver(self) -> Driver:
        return DRIVERS[self.target]


def install_command(target: str) -> str:
    profile = load_profile(target)
    return f"npm install --global {DRIVERS[target].package}@{profile.version if profile else 'latest'}"


def find_client(target: str, path: str | os.PathLike[str] | None = None) -> Client:
    """The client at `path`, or else on PATH. One that is there and does not work raises `ControlError`."""
    if target not in DRIVERS:
        raise MissingClientError(f"no client can be driven for {short(target)}, only for {', '.join(DRIVERS)}")
    name = DRIVERS[target].program if path is None else os.fspath(path)
    program = name if path is not None and os.path.isfile(name) else shutil.which(name)
    if path is not None and os.path.lexists(name) and not (program and os.access(program, os.X_OK)):
        raise InputError(f"{name}: --client is not a program that can be run")
    if program is None:
        where = "is not on PATH" if path is None else "does not exist"
        raise MissingClientError(f"{name} {where}; install it with `{install_command(target)}`")
    if problem := isolation_problem():
        raise UnavailableError(f"a client is run only in the real sandbox, and {problem}")
    return _started(target, os.path.abspath(program), os.stat(program).st_mtime_ns)


_folders: list[tempfile.TemporaryDirectory[str]] = []


@functools.cache
def _started(target: str, program: str, _modified: int) -> Client:
    _folders.append(unpacked := tempfile.TemporaryDirectory(prefix="context-report-"))
    mounts = [Mount(unpacked.name, CACHE, writable=True)] if DRIVERS[target].cache else []
    with Sandbox(isolated=True, limits=LIMITS, programs=[program], mounts=mounts) as box:
        link_cache(target, box.seed / "home")
        run = box.run(Command((program, "--version"), box.root, timeout=_SECONDS_TO_START))
    version = re.search(r"\d+\.\d+\.\d+(-[\w.]*\w)?", run.stdout)
    if run.exit_code != 0 or not version:
        said = short((run.stderr or run.stdout).strip() or "nothing", 200)
        name = os.path.basename(program)
        raise ControlError(f"{name} gives no version in the sandbox (it says {said}); try `{install_command(target)}`")
    return Client(target, program, version[0], unpacked.name)


def link_cache(target: str, home: os.PathLike[str]) -> None:
    if cache := DRIVERS[target].cache:
        link = os.path.join(home, cache)
        os.makedirs(os.path.dirname(link), exist_ok=True)
        os.symlink(CACHE, link)
