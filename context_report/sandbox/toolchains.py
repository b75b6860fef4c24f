"""Find the least of the host's files that keeps the programs on the user's PATH working.

A venv is shown with its packages and base interpreter, an installation with its programs and libraries, and a version
manager with its installed versions. A link to a program brings the installation that it belongs to, and
`~/.local/bin` brings the packages in `~/.local/lib`. Of any other folder only the executable files are shown: the
first 200, if it holds anything else.
"""

import functools
import glob
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

SYSTEM_TREES = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store")

_SYSTEM_PREFIXES = tuple(f"{tree}/" for tree in SYSTEM_TREES)
_PROJECT_MARKS = (".git", ".hg", "pyproject.toml", "package.json", "Cargo.toml", "go.mod", "Gemfile")
_PREFIX_PARTS = ("bin", "lib", "lib64", "libexec", "share")
# What shows a folder to be an installation, and the parts that kind needs beyond the usual ones.
_PREFIX_MARKS = {
    "lib*/python3*/os.py": (),
    "lib/pypy3*/os.py": (),
    "lib/node_modules": (),
    "lib/ruby": (),
    "lib/perl5": (),
    "lib/rustlib": (),
    "lib/jvm.cfg": ("conf",),
    "conda-meta": ("ssl",),
    "pkg/tool": ("pkg", "src", "go.env", "VERSION"),
    "Cellar": ("Cellar", "opt"),
}
_MANAGER_PARTS = ("shims", "bin", "lib", "libexec", "plugins", "versions", "installs", "version", "*env.d")
_MAX_SINGLE_FILES = 200  # Each costs a mount, and bubblewrap takes a bounded number of arguments.
_MAX_LINKS = 40
_ETC = (
    *("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "ld-musl-*", "os-release", "mime.types"),
    *("protocols", "services", "terminfo", "python3*", "perl", "java-*", "ssl/openssl.cnf"),
    "crypto-policies",
    # Also with no network: without them a download fails before it connects, and the attempt goes unseen.
    *("ssl/certs", "ssl/cert.pem", "ca-certificates", "pki/ca-trust", "pki/tls/certs", "pki/tls/cert.pem"),
)


def system_settings() -> list[str]:
    """Return the parts of /etc that programs need, and that hold nothing of the user's."""
    return [path for name in _ETC for path in glob.glob(f"/etc/{name}")]


class Toolchains:
    """The PATH, variables, files and links that commands get, at the paths they have on the host."""

    def __init__(self, path: str, home: str, masks: tuple[str, ...] = ()) -> None:
        self.path: list[str] = []
        self.env: dict[str, str] = {}
        self.binds: set[str] = set()
        self.links: dict[str, str] = {}
        self._home = Path(os.path.realpath(home))
        self._masks = tuple(f"{mask}/" for mask in masks)
        self._read_link = functools.cache(_read_link)
        self._seen: set[tuple[str, Path]] = set()
        for entry in dict.fromkeys(map(os.path.normpath, [*path.split(os.pathsep), "/usr/bin", "/bin"])):
            if os.path.isabs(entry) and os.path.isdir(entry) and not self._holds_home(_real(entry)):
                self.path.append(entry)
                with suppress(OSError):
                    self._add_folder(self._follow(Path(entry)))

    def add_program(self, path: str | Path) -> None:
        """Show an executable, with the installation that it belongs to."""
        if not _is_program(path):
            return
        real = self._follow(path)
        if self._is_system(real):
            return
        self._show(real)
        if "node_modules" in real.parts:
            self._show(Path(*real.parts[: real.parts.index("node_modules") + 1]))
        elif real.parent.name == "bin":
            self.add_prefix(real.parent.parent)

    def add_prefix(self, prefix: Path) -> bool:
        """Show the working parts of an installation. False if the folder is not one."""
        prefix = self._follow(prefix)
        if ("prefix", prefix) in self._seen or self._is_system(prefix):
            return True
        if self._holds_home(prefix) or prefix == _real(self._home / ".local"):
            self._show_all(prefix, "lib*/python3*", "lib*/libpython3*", "lib/node_modules")
            return False
        if os.path.isfile(prefix / "pyvenv.cfg"):
            self._seen.add(("prefix", prefix))
            self._add_venv(prefix)
            return True
        kinds = [parts for mark, parts in _PREFIX_MARKS.items() if any(prefix.glob(mark))]
        if not kinds and not (prefix.is_relative_to("/opt") and not self._in_project(prefix)):
            return False
        if _is_project(prefix):
            return False
        self._seen.add(("prefix", prefix))
        self._show_all(prefix, *_PREFIX_PARTS, *(part for parts in kinds for part in parts))
        return True

    def _add_folder(self, folder: Path) -> None:
        if ("folder", folder) in self._seen:
            return
        self._seen.add(("folder", folder))
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        if not (
            self._is_system(folder)
            or (folder.name == "shims" and self._add_manager(folder.parent))
            or (folder.name == "bin" and self.add_prefix(folder.parent))
        ):
            self._show_programs(folder, [Path(entry.path) for entry in entries if not entry.is_symlink()])
        for entry in entries:
            with suppress(OSError):
                if entry.is_symlink():
                    self.add_program(entry.path)
        if folder == _real(self._home / ".local/bin") and any(folder.parent.glob("lib/python3*")):
            self.env["PYTHONUSERBASE"] = str(folder.parent)
        if any(entry.name == "rustup" for entry in entries):
            rustup = Path(os.environ.get("RUSTUP_HOME") or self._home / ".rustup")
            self._show_all(rustup, "toolchains", "settings.toml", "update-hashes", "downloads", "tmp")
            self.env["RUSTUP_HOME"] = str(rustup)

    def _show_programs(self, folder: Path, files: list[Path]) -> None:
        """Any folder can be put on PATH, so whatever else it holds stays out of sight."""
        programs = [path for path in files if _is_program(path)]
        if programs == files:
            self._show(folder)
            return
        for path in programs[:_MAX_SINGLE_FILES]:
            self._show(path)

    def _add_venv(self, venv: Path) -> None:
        self._show_all(venv, "bin", "pyvenv.cfg", "lib*/python3*", "lib*/pypy3*")
        self.add_program(venv / "bin/python")
        for line in _lines(venv / "pyvenv.cfg"):
            key, _, value = line.partition("=")
            if key.strip() == "home" and os.path.isabs(value.strip()):
                self.add_prefix(Path(value.strip()).parent)

    def _add_manager(self, root: Path) -> bool:
        """pyenv, rbenv, asdf and their kin, which would look for their versions under the new HOME."""
        if self._holds_home(root) or not any(os.path.isdir(root / part) for part in ("versions", "installs")):
            return False
        self._show_all(root, *_MANAGER_PARTS)
        name = root.name.lstrip(".").upper()
        for variable in ("PYENV_ROOT", "RBENV_ROOT", "NODENV_ROOT", "ASDF_DATA_DIR", "MISE_DATA_DIR"):
            if os.environ.get(variable) and _real(os.environ[variable]) == root:
                name = variable.partition("_")[0]
        if os.path.isdir(root / "versions"):
            self.env[f"{name}_ROOT"] = str(root)
        else:
            self.env[f"{name}_DATA_DIR"] = str(root)
            for line in _lines(self._home / ".tool-versions"):
                if len(words := line.partition("#")[0].split()) > 1:
                    self.env[f"{name}_{words[0].upper().replace('-', '_')}_VERSION"] = words[1]
        for variable, value in os.environ.items():
            if variable.startswith(f"{name}_") and variable.endswith("_VERSION"):
                self.env[variable] = value
        return True

    def _show_all(self, folder: Path, *patterns: str) -> None:
        for pattern in patterns:
            for path in folder.glob(pattern):
                self._show(path)

    def _show(self, path: Path) -> None:
        real = self._follow(path)
        if os.path.exists(real) and not self._is_system(real) and not self._holds_home(real):
            self.binds.add(str(real))

    def _follow(self, path: str | Path) -> Path:
        """Resolve a path, noting each link on the way so that it resolves alike inside."""
        real, rest, hops = "/", str(path).split("/")[::-1], 0
        while rest and hops < _MAX_LINKS:
            step = os.path.normpath(f"{real.rstrip('/')}/{rest.pop()}")
            target = self._read_link(step)
            if target is None:
                real = step
                continue
            self.links[step] = target
            hops += 1
            rest += target.split("/")[::-1]
            if os.path.isabs(target):
                real = "/"
        return Path(real)

    def _is_system(self, path: Path) -> bool:
        name = f"{path}/"
        return name.startswith(_SYSTEM_PREFIXES) and not name.startswith(self._masks)

    def _holds_home(self, path: Path) -> bool:
        """Such a folder is never shown whole, and nor is /tmp, which holds anyone's files."""
        return (self._home.is_relative_to(path) or path == Path("/tmp")) and not self._is_system(path)

    def _in_project(self, path: Path) -> bool:
        return any(map(_is_project, (path, *path.parents)))


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def _read_link(path: str) -> str | None:
    try:
        return os.readlink(path)
    except OSError:
        return None


def _is_program(path: str | Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def _is_project(folder: Path) -> bool:
    """Homebrew is a git checkout too, but an installation all the same."""
    marked = any(os.path.lexists(folder / mark) for mark in _PROJECT_MARKS)
    return marked and not os.path.isdir(folder / "Cellar")


def _lines(path: Path) -> Iterator[str]:
    with suppress(OSError):
        yield from path.read_text(encoding="utf-8", errors="surrogateescape").splitlines()
