"""Finds an installed client and asks for its version in the sandbox, where it sees nothing of the user's."""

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
from context_report.sandbox import Command, Limits, Mount, Sandbox, bubblewrap_problem

LIMITS = Limits(memory_bytes=6 << 30, processes=512, output_bytes=256 << 20)
CACHE = "/run/context-report/cache"

_SECONDS_TO_START = 60


class MissingClientError(UnavailableError):
    """The client is not installed, or has no driver."""


@dataclass(frozen=True)
class Client:
    """An installed client that is known to start in the sandbox."""

    target: str
    program: str
    version: str
    unpacked: str = field(compare=False)
    """A folder of the host with what the client unpacks on its first run. No sandboxed artifact can write there."""
    isolated: bool = True
    """If not, it runs as the user with a throwaway home. Its hooks are not watched, and it is asked only for skills."""

    @property
    def driver(self) -> Driver:
        """The driver that sets up and starts this client."""
        return DRIVERS[self.target]


def install_command(target: str) -> str:
    """Return the shell command that installs the version of a client that its profile describes."""
    profile = load_profile(target)
    version = profile.version if profile else "latest"
    return f"npm install --global {DRIVERS[target].package}@{version}"


def find_client(target: str, path: str | os.PathLike[str] | None = None, *, isolated: bool = True) -> Client:
    """Find the client at `path`, or else on PATH. Raises `ControlError` if it is there and does not work."""
    if target not in DRIVERS:
        raise MissingClientError(f"no client can be driven for {short(target)}, only for {', '.join(DRIVERS)}")
    program = _program_path(target, path)
    problem = bubblewrap_problem() if isolated else None
    if problem:
        raise UnavailableError(f"a client is run only in the real sandbox, and {problem}")
    return _inspect_client(target, os.path.abspath(program), os.stat(program).st_mtime_ns, isolated=isolated)


def _program_path(target: str, path: str | os.PathLike[str] | None) -> str:
    if path is None:
        name, complaint = DRIVERS[target].program, "is not on PATH"
        program = shutil.which(name)
    else:
        name, complaint = os.fspath(path), "does not exist"
        program = name if os.path.isfile(name) else shutil.which(name)
        if os.path.lexists(name) and not (program and os.access(program, os.X_OK)):
            raise InputError(f"{name}: --client is not a program that can be run")
    if program is None:
        raise MissingClientError(f"{name} {complaint}; install it with `{install_command(target)}`")
    return program


_cache_folders: list[tempfile.TemporaryDirectory[str]] = []


@functools.cache
def _inspect_client(target: str, program: str, _modified: int, *, isolated: bool) -> Client:
    """Run the client once for its version. The modification time is an argument only to be part of the cache key."""
    unpacked = tempfile.TemporaryDirectory(prefix="context-report-")
    _cache_folders.append(unpacked)  # It lasts as long as this process.
    mounts = [Mount(unpacked.name, CACHE, writable=True)] if isolated and DRIVERS[target].cache else []
    with Sandbox(isolated=isolated, limits=LIMITS, programs=[program], mounts=mounts) as sandbox:
        link_cache(target, sandbox.seed / "home", CACHE if isolated else unpacked.name)
        run = sandbox.run(Command((program, "--version"), sandbox.root, timeout=_SECONDS_TO_START))
    version = re.search(r"\d+\.\d+\.\d+(-[\w.]*\w)?", run.stdout)
    if run.exit_code != 0 or not version:
        said = short((run.stderr or run.stdout).strip() or "nothing", 200)
        name = os.path.basename(program)
        raise ControlError(f"{name} gives no version in the sandbox (it says {said}); try `{install_command(target)}`")
    return Client(target, program, version[0], unpacked.name, isolated)


def link_cache(target: str, home: os.PathLike[str], shared_copy: str) -> None:
    """Link the folder into which the client unpacks itself, if it has one, to the copy that all runs share."""
    cache = DRIVERS[target].cache
    if cache:
        link = os.path.join(home, cache)
        os.makedirs(os.path.dirname(link), exist_ok=True)
        os.symlink(shared_copy, link)
