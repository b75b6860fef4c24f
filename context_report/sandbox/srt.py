"""The backend on Anthropic's sandbox runtime, `srt`, which uses Seatbelt on macOS and also runs on Linux.

It allows and denies paths of the host, and cannot show a file at another path. So commands work in a throwaway folder
of the host, and whatever needs a `Mount` needs bubblewrap.
"""

import functools
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from context_report._util.errors import SandboxError
from context_report._util.text import short
from context_report.sandbox.backend import RUNNER, Access, Promise, SandboxPaths
from context_report.sandbox.toolchains import SYSTEM_TREES, Toolchains, system_settings
from context_report.sandbox.trusted import run_trusted

_INSTALL = "Install it with `npm install --global @anthropic-ai/sandbox-runtime`."
_LINUX_NEEDS = "On Linux it needs bubblewrap, socat and ripgrep."
# Seatbelt would also deny the links /etc, /tmp and /var if the root were denied, so the users' places are named.
_DENIED_ON_MACOS = ("/Users", "/Volumes", "/Network", "/private/tmp", "/private/var/folders", "/private/var/root")
_DENIED_ON_LINUX = ("/", "/sys")
_NAME_SERVICE = ("/etc/passwd", "/etc/group", "/etc/hosts", "/etc/nsswitch.conf")
_SRT_TEMPORARY = ("/tmp/claude", "/private/tmp/claude")
"""srt lets commands write here unless it is told otherwise, and the user's own agent keeps files here."""
_LACKED_EVERYWHERE = (Promise.DISK_LIMIT, Promise.PROTECTED_RUNNER, Promise.ANONYMOUS_USER)
_LACKED_ON_LINUX = (*_LACKED_EVERYWHERE, Promise.READ_ONLY_SYSTEM)
_LACKED_ON_MACOS = (
    *_LACKED_EVERYWHERE,
    *(Promise.HIDDEN_SYSTEM, Promise.PRIVATE_TMP, Promise.PRIVATE_LOOPBACK),
    *(Promise.NETWORK_WATCH, Promise.PROCESS_LIMITS, Promise.NO_SURVIVORS),
)
# srt leaves /proc writable, and root's user id may write to /proc/sys with no capability at all.
_BWRAP_WITH_READ_ONLY_PROC = """#!/bin/sh
for word do
    shift
    if [ "$word" = -- ] && [ -z "$added" ]; then added=1; set -- "$@" --remount-ro /proc; fi
    set -- "$@" "$word"
done
exec bwrap "$@"
"""
_GLOB = re.compile(r"[*?\[\]]")


class Srt:
    """Isolates commands with `srt`."""

    name = "srt"

    @property
    def lacks(self) -> tuple[Promise, ...]:
        """The promises that srt cannot keep on this system."""
        return _LACKED_ON_LINUX if sys.platform == "linux" else _LACKED_ON_MACOS

    def problem(self) -> str | None:
        """Return why srt does not work here, or None if it does. It is tried once in a process."""
        if sys.platform not in ("darwin", "linux"):
            return "srt is used only on macOS and Linux."
        program = shutil.which("srt")
        if program is None:
            return f"Anthropic's sandbox runtime (srt) is not on PATH. {_INSTALL}"
        return _trial_problem(program)

    def paths(self, folder: Path) -> SandboxPaths:
        """Return the host's own paths. On Linux, srt covers /tmp with an empty folder that commands may write to."""
        scratch = ("/tmp", "/dev/shm") if sys.platform == "linux" else ()
        return SandboxPaths(str(folder / "root"), str(folder / "shared"), scratch, in_memory=scratch)

    def command_line(self, python: Sequence[str], access: Access) -> list[str]:
        """Return the `srt` command that starts the runner with only what `access` names in reach."""
        program = shutil.which("srt")
        if program is None:
            raise SandboxError(str(self.problem()))
        if access.network:
            raise SandboxError("srt cannot open the whole network to a command")
        readable = [str(RUNNER), *_toolchain_paths(access.toolchains)]
        start = _start(program, access.shared.parent, readable, access.private_folders)
        return [*start, *python, str(RUNNER.parent), "plain"]


@functools.cache
def _trial_problem(program: str) -> str | None:
    """See that a command starts and cannot read a file of ours. Other programs are called `srt` too."""
    with tempfile.TemporaryDirectory(prefix="context-report-") as name:
        folder = Path(os.path.realpath(name))
        (folder / "private").write_text("seen\n", encoding="utf-8")
        script = ("/bin/sh", "-c", 'cat "$0" 2>/dev/null || echo hidden', str(folder / "private"))
        trial = run_trusted([*_start(program, folder, (), ()), *script], timeout=60)
    if trial.exit_code == 0 and trial.stdout == "hidden\n":
        return None
    reason = short(trial.stderr.strip().partition("\n")[0], 200) or "it gave no reason"
    advice = f"{_INSTALL} {_LINUX_NEEDS}" if sys.platform == "linux" else _INSTALL
    return f"srt is installed but cannot start a sandbox ({reason}). {advice}"


def _start(program: str, folder: Path, readable: Sequence[str], private: Sequence[str]) -> list[str]:
    """Write srt's settings into the throwaway folder, and return all that comes before the command."""
    settings, empty = folder / "srt.json", folder / "shared" / "empty"
    empty.mkdir(parents=True, exist_ok=True)
    (folder / "root").mkdir(exist_ok=True)
    content = _settings(folder, readable, private)
    if sys.platform == "linux" and os.geteuid() == 0:
        wrapper = folder / "bwrap"
        wrapper.write_text(_BWRAP_WITH_READ_ONLY_PROC, encoding="utf-8")
        wrapper.chmod(0o700)
        content["bwrapPath"] = str(wrapper)
    settings.write_text(json.dumps(content), encoding="utf-8")
    # Under its working folder, srt forbids writing files such as .git/config and .mcp.json, which the copy has.
    enter = ("/bin/sh", "-c", 'cd "$0" && exec "$@"', str(empty))
    search_path = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
    environment = ("/usr/bin/env", "-i", f"PATH={search_path}", f"HOME={empty}")
    return [*enter, *environment, os.path.abspath(program), "--settings", str(settings), "--"]


def _settings(folder: Path, readable: Sequence[str], private: Sequence[str]) -> dict[str, object]:
    """Return the content of srt's settings file. An allowed path wins over a denied one that holds it."""
    root = str(folder / "root")
    network: dict[str, object] = {"allowedDomains": [], "deniedDomains": []}
    if sys.platform == "linux":
        denied = [*_DENIED_ON_LINUX, *private]
        allowed = [*SYSTEM_TREES, *system_settings(), *_NAME_SERVICE, *readable]
        network["allowAllUnixSockets"] = True  # The host's are in denied folders, or in another network namespace.
    else:
        denied = [*_DENIED_ON_MACOS, str(folder.parent), *private]
        allowed = list(readable)
        network["allowUnixSockets"] = [root]
    filesystem = {
        "denyRead": denied,
        "allowRead": _literal([*allowed, str(folder / "shared"), root]),
        "allowWrite": _literal([root]),
        "denyWrite": list(_SRT_TEMPORARY),
    }
    return {"network": network, "filesystem": filesystem}


def _toolchain_paths(tools: Toolchains) -> list[str]:
    """Return what the toolchains need. srt shows all that a link leads to, so that must be shown already."""
    shown = (*SYSTEM_TREES, *tools.binds)

    def is_shown(path: str) -> bool:
        return any(f"{path}/".startswith(f"{tree}/") for tree in shown)

    links = [link for link in tools.links if not is_shown(link) and is_shown(os.path.realpath(link))]
    return sorted([*tools.binds, *links])


def _literal(paths: Iterable[str]) -> list[str]:
    """Leave out what does not exist, and what srt would take for a pattern that matches other files."""
    return [path for path in paths if os.path.exists(path) and not _GLOB.search(path)]
