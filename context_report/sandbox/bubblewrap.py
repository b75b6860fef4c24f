"""The bubblewrap backend: Linux namespaces, and a file system that holds only what is named here."""

import functools
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from context_report._util.errors import SandboxError
from context_report._util.system_packages import how_to_install
from context_report._util.windows import NEEDS_WSL, on_windows
from context_report.sandbox.backend import RUNNER, Access, SandboxPaths
from context_report.sandbox.environment import USER, login_shell
from context_report.sandbox.toolchains import SYSTEM_TREES, Toolchains, system_settings
from context_report.sandbox.trusted import run_trusted

ROOT = "/sandbox"
SCRATCH = ("/tmp", "/dev/shm")
SHARED = "/run/context-report/shared"
CODE = "/run/context-report/code"

UID = 1000
_CONFINE = ("--die-with-parent", "--new-session", "--as-pid-1", "--cap-drop", "ALL")
_ISOLATE = ("--unshare-all", *_CONFINE, "--hostname", "sandbox")
# A read-only /proc matters for root, whose user id may write to /proc/sys with no capability at all.
_KERNEL = ("--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev")
_AS_USER = ("--unshare-user", "--uid", str(UID), "--gid", str(UID))
# Best first: older and setuid builds lack some options, and root may have no user namespaces.
_VARIANTS = (
    ((*_AS_USER, "--disable-userns"), True),
    (_AS_USER, True),
    (_AS_USER, False),
    ((), True),
    ((), False),
)
_ETC_NETWORK = ("/etc/resolv.conf", "/etc/hosts")


@functools.cache
def _working_variant() -> tuple[tuple[str, ...], bool] | str:
    """The start of a command line that works here and whether it can size a tmpfs, or why none does."""
    if on_windows():
        return NEEDS_WSL
    if sys.platform != "linux":
        return "isolation needs bubblewrap, which runs only on Linux. Use a Linux machine or container."
    program = shutil.which("bwrap")
    if program is None:
        return f"bubblewrap (bwrap) is not on PATH. {how_to_install('bubblewrap')}"
    system = [word for tree in SYSTEM_TREES for word in ("--ro-bind-try", tree, tree)]
    for options, sized in _VARIANTS:
        start = (os.path.abspath(program), *_ISOLATE, *options)
        tmpfs = _tmpfs("/tmp", 1 << 20 if sized else None)
        trial = run_trusted([*start, *system, *_KERNEL, *tmpfs, "/bin/sh", "-c", "echo $$"], timeout=20)
        if trial.exit_code == 0 and trial.stdout == "1\n":
            return start, sized
        if trial.stopped:
            break
    reason = trial.stderr.strip().partition("\n")[0] or "it gave no reason"
    return (
        f"bubblewrap is installed but cannot start a sandbox ({reason}). It needs unprivileged user "
        "namespaces: allow them in the kernel's, AppArmor's or the container's settings."
    )


class Bubblewrap:
    """Isolates commands with Linux namespaces."""

    name = "bubblewrap"
    lacks = ()

    def problem(self) -> str | None:
        """Return why bubblewrap does not work here, or None if it does. It is tried once in a process."""
        variant = _working_variant()
        return variant if isinstance(variant, str) else None

    def paths(self, folder: Path) -> SandboxPaths:
        """Return fixed paths, so that no row depends on where the host keeps its temporary files."""
        return SandboxPaths(ROOT, SHARED, SCRATCH, in_memory=(ROOT, *SCRATCH))

    def command_line(self, python: Sequence[str], access: Access) -> list[str]:
        """Return the `bwrap` command that starts the runner with only what `access` names in sight."""
        return [*_bwrap_arguments(access), *python, CODE, "isolated"]


def private_folders() -> tuple[str, ...]:
    """Return the folders that stay out of sight even where they lie in a tree that is shown."""
    folders = ["/usr/src", "/usr/local/src", os.path.expanduser("~")]
    if os.path.isdir(os.curdir) and os.stat(os.curdir).st_nlink:
        folders.append(os.getcwd())
    real = dict.fromkeys(os.path.realpath(folder) for folder in folders if os.path.isdir(folder))
    return tuple(folder for folder in real if not _is_essential(folder))


def _is_essential(folder: str) -> bool:
    """Whether covering this folder would take the system's own programs away."""
    if folder in ("/", "/usr", "/usr/local", "/usr/share", "/usr/local/bin", "/usr/local/lib"):
        return True
    trees = ("/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/libexec", *SYSTEM_TREES[1:])
    return any(Path(folder).is_relative_to(tree) for tree in trees)


def _bwrap_arguments(access: Access) -> list[str]:
    """Return everything that comes before the program's name."""
    shared, network = access.shared, access.network
    variant = _working_variant()
    if isinstance(variant, str):
        raise SandboxError(variant)
    start, sized = variant
    argv = [*start, *(["--share-net"] if network else []), *_KERNEL]
    for folder in (ROOT, *SCRATCH):
        argv += _tmpfs(folder, access.limits.disk_bytes if sized else None)
    etc = [*system_settings(), *filter(os.path.lexists, _ETC_NETWORK if network else ())]
    argv += _host_view({*filter(os.path.exists, etc)}, access.toolchains, access.private_folders)
    ids = (UID, UID) if "--uid" in start else (os.getuid(), os.getgid())
    for name, text in _synthetic_etc(*ids).items():
        if f"/etc/{name}" not in etc:
            (shared / name).write_text(text, encoding="utf-8")
            argv += ["--ro-bind", str(shared / name), f"/etc/{name}"]
    argv += ["--ro-bind", str(shared), SHARED, "--ro-bind", str(RUNNER), f"{CODE}/{RUNNER.name}"]
    for mount in access.mounts:
        if mount.host is None:
            argv += _tmpfs(mount.inside, mount.size if sized else None)
        else:
            argv += ["--bind" if mount.writable else "--ro-bind", mount.host, mount.inside]
    return [*argv, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/"]


def in_place_command_line(
    hidden: Sequence[Path], kept: Sequence[Path], binds: Sequence[tuple[Path, Path]] = ()
) -> list[str]:
    """Return a command that shows the host, but with `kept` read-only, and `hidden` and other processes gone.

    Each of `binds` is a folder of the host, and the path at which it appears.
    """
    variant = _working_variant()
    if isinstance(variant, str):
        raise SandboxError(variant)
    argv = [variant[0][0], "--unshare-user-try", "--unshare-pid", *_CONFINE, "--bind", "/", "/", *_KERNEL]
    argv += ["--bind-try", "/dev/shm", "/dev/shm"]
    # Moving a folder above one of them aside would free its name for a forgery. A mount point cannot be moved, so
    # each becomes one, in a second view that is then covered: in the first, renames across it would fail.
    real = (Path(os.path.realpath(path)) for path in (*hidden, *kept))
    above = {folder for path in real if path.exists() for folder in path.parents[:-1]}
    view = "/dev/.held"
    argv += ["--bind", "/", view]
    for folder in sorted(above, reverse=True):
        argv += ["--tmpfs", f"{view}{folder}"]
    argv += ["--tmpfs", view]
    for source, target in binds:
        argv += ["--bind", str(source), str(target)]
    for path in sorted({os.path.realpath(path) for path in kept if path.exists()}):
        argv += ["--ro-bind", path, path]
    for path in sorted({os.path.realpath(path) for path in hidden}, reverse=True):
        if os.path.isdir(path):
            argv += ["--tmpfs", path, "--remount-ro", path]
        elif os.path.isfile(path):
            argv += ["--ro-bind", os.devnull, path]
    return [*argv, "--chdir", "/"]


def _tmpfs(folder: str, size: int | None) -> list[str]:
    return [*(["--size", str(size)] if size else []), "--tmpfs", folder]


def _synthetic_etc(uid: int, gid: int) -> dict[str, str]:
    return {
        "passwd": f"{USER}:x:{uid}:{gid}::{ROOT}/home:{login_shell()}\n",
        "group": f"{USER}:x:{gid}:\n",
        "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    }


def _host_view(etc: set[str], tools: Toolchains, masks: tuple[str, ...]) -> Iterator[str]:
    """Binds, links and covers, outermost first, leaving out each one that would change nothing."""
    system = {tree for tree in SYSTEM_TREES if os.path.exists(tree)}
    links = {tree: os.readlink(tree) for tree in system if os.path.islink(tree)} | tools.links
    binds = (system | tools.binds) - links.keys() | etc
    # A toolchain under /tmp gets a read-only mount around it, which wiping /tmp leaves alone.
    islands = {"/".join(path.split("/")[:3]) for path in (*binds, *links) if path.startswith("/tmp/")}
    shown: dict[str, bool] = {}
    for path in sorted({*binds, *links, *masks, *islands}):
        outer = os.path.dirname(path)
        while outer != "/" and outer not in shown:
            outer = os.path.dirname(outer)
        visible = shown.get(outer, False)
        if path in binds:
            if not visible:
                shown[path] = True
                yield from ("--ro-bind-try", path, path)
        elif path in links:
            if not visible:
                yield from ("--symlink", links[path], path)
        elif visible or path in islands:
            shown[path] = False
            yield from ("--tmpfs", path)
    for path, visible in shown.items():
        if not visible:
            yield from ("--remount-ro", path)
