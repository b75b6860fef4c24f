"""The sandbox as its callers use it. One runner process serves many commands, so no timing includes start-up."""

import functools
import os
import sys
import tempfile
import weakref
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from context_report._util.errors import SandboxError, UnavailableError
from context_report._util.windows import NEEDS_WSL, on_windows
from context_report.sandbox import bubblewrap
from context_report.sandbox.backend import Access, Promise
from context_report.sandbox.channel import Channel
from context_report.sandbox.choice import choose_backend
from context_report.sandbox.environment import Mirrors, base_environment
from context_report.sandbox.model import ChangedFile, Command, Limits, Mount, Run, decode_output
from context_report.sandbox.runner.disk import delete
from context_report.sandbox.toolchains import Toolchains

_BOOT = "import sys; sys.path.append(sys.argv[1]); from runner.serve import main; main(sys.argv[2])"
_DEFAULT_LIMITS = Limits()
_PATIENCE = 15.0  # Seconds past a command's own timeout before the runner counts as stuck.
_DISK_PATIENCE = 300.0


class Sandbox:
    """A throwaway tree of files, and the means to run commands in it. Use it from one thread at a time.

    Fill `seed`; `root` is a copy of it from the first call on, and again after each `reset`.
    `programs` are shown with their installations, as those on PATH are; a folder is an installation itself.
    `mounts` need bubblewrap.
    """

    def __init__(
        self,
        *,
        isolated: bool,
        network: bool = False,
        limits: Limits = _DEFAULT_LIMITS,
        programs: Sequence[str] = (),
        mounts: Sequence[Mount] = (),
    ) -> None:
        self.backend = choose_backend(isolated=isolated)
        if on_windows():
            raise UnavailableError(NEEDS_WSL)
        if mounts and not isinstance(self.backend, bubblewrap.Bubblewrap):
            raise SandboxError("nothing can be mounted without isolation by bubblewrap")
        self._programs, self._mounts = programs, mounts
        self.isolated = isolated
        self.network = network
        self.limits = limits
        self._folder = Path(os.path.realpath(tempfile.mkdtemp(prefix="context-report-")))
        self._channels: list[Channel] = []
        self._clean_up = weakref.finalize(self, _clean_up, self._folder, self._channels, os.getpid())
        self._shared = self._folder / "shared"
        self._paths = self.backend.paths(self._folder)
        self._mirrors = Mirrors(self._shared / "path", f"{self._paths.shared}/path")
        self.root = self._paths.root
        self.seed = self._shared / "seed"
        self.seed.mkdir(parents=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def watches_network(self) -> bool:
        """Whether a run's `sought_network` says anything."""
        return self.isolated and not self.network and Promise.NETWORK_WATCH not in self.backend.lacks

    def close(self) -> None:
        """End every process in the sandbox, and delete its files."""
        self._clean_up()

    def interrupt(self) -> None:
        """End the command that another thread is running here, which then raises `SandboxError`."""
        for channel in self._channels:
            channel.interrupt()

    def reset(self) -> bool:
        """Make `root` a copy of `seed` again. True if commands had changed anything since the last time."""
        return bool(self._ask(_DISK_PATIENCE, "reset"))

    def changes(self, folders: Sequence[str]) -> list[ChangedFile]:
        """Return the files under `folders` that commands created, changed or deleted since the last `reset`."""
        inside = [os.path.join(self.root, folder, "") for folder in folders]
        return [ChangedFile(path, change) for path, change in self._ask(_DISK_PATIENCE, "changes", folders=inside)]

    def write(self, path: str, data: bytes, *, executable: bool = False) -> None:
        """Put a file under `root`, in place of whatever is there, until the next `reset`."""
        self._ask(_DISK_PATIENCE, "write", path=path, data=_pack(data), executable=executable)

    def remove(self, path: str) -> None:
        """Take a file or folder out of `root`, if it is there, until the next `reset`."""
        self._ask(_DISK_PATIENCE, "remove", path=path)

    def which(self, name: str) -> str | None:
        """Return where commands would find a program on the base PATH."""
        found: str | None = self._ask(_PATIENCE, "which", name=name, path=self._env["PATH"])
        return found

    def search_path(self, hide: Sequence[str] = (), path: str | None = None) -> str:
        """Return a PATH, by default the base one, on which the programs in `hide` cannot be found."""
        folders = (self._env["PATH"] if path is None else path).split(os.pathsep)
        return os.pathsep.join(
            self._mirrors.without(folder, hide) if folder in self._tools.path else folder for folder in folders
        )

    def run(self, command: Command) -> Run:
        """Run one command to its end."""
        return self.run_together([command])[0][0]

    def run_together(self, commands: Sequence[Command]) -> tuple[list[Run], float]:
        """Start commands at once, as an agent does an event's hooks. Also gives the ms until all ended."""
        if not commands:
            return [], 0.0
        patience = max(command.timeout for command in commands) + _PATIENCE
        runs, wall_ms = self._ask(patience, "run", commands=[self._describe(each) for each in commands])
        return [_to_run(run) for run in runs], wall_ms

    @contextmanager
    def converse(self, command: Command) -> Iterator["Conversation"]:
        """Start a stdio server. No other command can run until it is finished."""
        self._ask(_PATIENCE, "open", command=self._describe(command))
        conversation = Conversation(self._channels[0], command.timeout + _PATIENCE)
        try:
            yield conversation
        finally:
            with suppress(SandboxError):  # A runner that is gone has nothing left to end.
                conversation.finish()

    @functools.cached_property
    def _masks(self) -> tuple[str, ...]:
        return bubblewrap.private_folders()

    @functools.cached_property
    def _tools(self) -> Toolchains:
        tools = Toolchains(os.environ.get("PATH", os.defpath), os.path.expanduser("~"), self._masks)
        for program in (sys.executable, *self._programs):
            if os.path.isdir(program):
                tools.add_prefix(Path(program))
            tools.add_program(program)
        tools.add_prefix(Path(sys.base_prefix))
        return tools

    @functools.cached_property
    def _env(self) -> dict[str, str]:
        return base_environment(self.root, self._tools, network=self.network)

    def _describe(self, command: Command) -> dict[str, Any]:
        env = {**self._env, **command.env}
        path = self.search_path(command.hide, env["PATH"])
        env["PATH"] = os.pathsep.join([command.path_first, path]) if command.path_first else path
        return {
            "argv": command.argv,
            "cwd": os.path.join(self.root, command.cwd),
            "env": env,
            "stdin": _pack(command.stdin),
            "timeout": command.timeout,
            "merged_bytes": command.merged_bytes,
        }

    def _ask(self, patience: float, operation: str, **arguments: Any) -> Any:
        if not self._clean_up.alive:
            raise SandboxError("this sandbox is closed; make a new one")
        if not self._channels or self._channels[0].closed:
            self._start()
        return self._channels[0].ask({"operation": operation, **arguments}, patience)

    def _launcher(self, python: list[str]) -> list[str]:
        access = Access(self._shared, self._tools, self._masks, self.limits, self.network, self._mounts)
        return self.backend.command_line(python, access)

    def _start(self) -> None:
        argv = self._launcher([os.path.realpath(sys.executable), "-I", "-S", "-X", "utf8", "-c", _BOOT])
        channel = Channel(argv, self._folder / "runner.log")
        self._channels[:] = [channel]
        settings = {
            "operation": "start",
            "root": self.root,
            "seed": f"{self._paths.shared}/seed",
            "scratch": self._paths.scratch,
            "in_memory": self._paths.in_memory,
            "limits": asdict(self.limits),
            "cut_off": self.watches_network,
        }
        try:
            channel.ask(settings, _DISK_PATIENCE)
        except SandboxError:
            channel.close()
            raise


class Conversation:
    """Lines to and from a running server, which has `timeout` seconds in all for its answers."""

    def __init__(self, channel: Channel, patience: float) -> None:
        self.elapsed_ms = 0.0
        """From the spawn to the arrival of the last line read, timed inside the sandbox."""
        self._channel = channel
        self._patience = patience
        self._run: Run | None = None

    def send(self, line: bytes) -> None:
        """Send a line, adding its newline if it has none. It never waits for the server."""
        if self._run is None:
            self._ask("send", data=_pack(line if line.endswith(b"\n") else line + b"\n"))

    def read_line(self, within: float | None = None) -> bytes | None:
        """The next line without its newline. None at the end of output, the timeout or a limit.

        It is also None if no line comes `within` so many seconds, and then the server goes on.
        """
        reply = self._ask("read_line", within=within) if self._run is None else None
        if reply is None:
            return None
        line, self.elapsed_ms = reply
        return b64decode(line)

    def finish(self) -> Run:
        """End the server. `stdout` holds what `read_line` has not returned."""
        if self._run is None:
            self._run = _to_run(self._ask("finish"))
        return self._run

    def _ask(self, operation: str, **arguments: Any) -> Any:
        if self._channel.closed:
            raise SandboxError("the sandbox ended during the conversation")
        return self._channel.ask({"operation": operation, **arguments}, self._patience)


def _pack(data: bytes) -> str:
    return b64encode(data).decode()


def _to_run(fields: dict[str, Any]) -> Run:
    stdout, stderr, utf8 = decode_output(b64decode(fields["stdout"]), b64decode(fields["stderr"]))
    return Run(**{**fields, "stdout": stdout, "stderr": stderr, "utf8": utf8})


def _clean_up(folder: Path, channels: list[Channel], owner: int) -> None:
    if os.getpid() == owner:  # A forked worker must not take its parent's sandbox with it.
        for channel in channels:
            channel.close()
        with suppress(OSError):
            delete(str(folder))
