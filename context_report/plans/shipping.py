"""Finds the files of a workspace that git would ship, and the ignored ones that could still steer a check."""

import os
import posixpath
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from context_report._util.errors import ContextReportError, InputError
from context_report.plans.pins import NOT_WORK, SHADOWS_PYTEST, STEERS_PYTHON, entry_pin
from context_report.statement.digests import Tree, scan

_IMPORT_LINE = re.compile(rb"^import[ \t]", re.MULTILINE)
_VIRTUALENV_OWN = "_virtualenv.pth"  # uv and virtualenv write this into every environment, and no package lists it.


@dataclass(frozen=True)
class WorkFiles:
    """The files that make up the work, and the files and whole folders that git's rules left out of it."""

    path: Path
    tree: Tree
    ignored: Sequence[str] = ()

    def ignored_part(self, path: str) -> str | None:
        """Return the ignored file or folder that a path is or lies in, if there is one."""
        return next((each for each in self.ignored if f"{path}/".startswith(f"{each}/")), None)


def in_repository(workspace: Path) -> bool:
    """Tell whether a workspace is a git work tree, or lies in one."""
    real = workspace.resolve()
    return any(os.path.isfile(f"{each}/.git") or os.path.exists(f"{each}/.git/HEAD") for each in (real, *real.parents))


def local_ignore_rules(workspace: Path) -> list[str] | None:
    """Return the user's and the clone's own ignore rules, which no commit holds, or None outside a repository."""
    if not in_repository(workspace):
        return None
    from context_report.sandbox.git import GitError, git

    default = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git", "ignore")
    try:
        users = git(workspace, "config", "--type=path", "--default", str(default), "core.excludesFile")
        clones = git(workspace, "rev-parse", "--git-path", "info/exclude")
    except GitError as error:
        raise _git_cannot_say(workspace, error) from None
    files = [file for file in (workspace / users, workspace / clones) if file.is_file()]
    lines = [line for file in files for line in file.read_text("utf-8-sig", "replace").splitlines()]
    return [line for line in lines if line.strip() and not line.startswith("#")]


def work_files(workspace: Path, local_rules: Sequence[str] | None) -> WorkFiles:
    """Hash what git would ship by its `.gitignore` files and these rules. With None, hash every file."""
    real = workspace.resolve()
    ignored = _ignored(real, local_rules) if local_rules is not None and in_repository(real) else []
    tree = scan(workspace, ignored=NOT_WORK, hidden={str(real / name) for name in ignored})
    return WorkFiles(real, tree, ignored)


def ignore_file_pins(files: WorkFiles) -> dict[str, str]:
    """Return a digest of each `.gitignore` that ships."""
    return {each.path: entry_pin(each) for each in files.tree.entries if posixpath.basename(each.path) == ".gitignore"}


def unshipped_pins(files: WorkFiles) -> dict[str, str]:
    """Return a digest of each file outside the work that git, Python or pytest would obey without being told to."""
    paths = [*_ignore_files_above(files.path)]
    for name in files.ignored:
        path = files.path / name
        if path.is_dir():
            paths += _startup_files(path)
            candidates = [f"{name}/__init__.py", f"{name}/__main__.py"]
        else:
            candidates = [name]
        paths += (files.path / each for each in candidates if _is_obeyed(each))
    found = (path for path in paths if path.is_file())
    return {Path(os.path.relpath(path, files.path)).as_posix(): entry_pin(scan(path).entries[0]) for path in found}


def _is_obeyed(path: str) -> bool:
    return bool(STEERS_PYTHON.search(path) or SHADOWS_PYTEST.fullmatch(path) or f"/{path}".endswith("/.gitignore"))


def _ignore_files_above(workspace: Path) -> Iterator[Path]:
    folder = workspace
    while not (folder / ".git").exists() and in_repository(folder):
        folder = folder.parent
        yield folder / ".gitignore"


def _startup_files(environment: Path) -> Iterator[Path]:
    """Yield the code that a virtual environment's Python runs as it starts, less what installed packages brought."""
    if not (environment / "pyvenv.cfg").is_file():
        return
    for packages in environment.glob("[lL]ib/*/site-packages"):
        found = [*packages.glob("*customize.*"), *packages.glob("*customize/__init__.*")]
        for file in packages.glob("*.pth"):
            if file.name != _VIRTUALENV_OWN and file.is_file() and _IMPORT_LINE.search(file.read_bytes()):
                found.append(file)
        records = [b"\n" + each.read_bytes() for each in packages.glob("*.dist-info/RECORD")] if found else []
        for file in found:
            listing = b"\n" + os.fsencode(file.relative_to(packages)) + b","
            if not any(listing in record for record in records):
                yield file


def _ignored(workspace: Path, local_rules: Sequence[str]) -> list[str]:
    """Return the outermost ignored paths. If the workspace is itself ignored, no repository ships it, so none is."""
    from context_report.artifacts.ignored_files import ignored_paths

    with tempfile.TemporaryDirectory(prefix="context-report-") as folder:
        rules = Path(folder, "exclude")
        rules.write_text("".join(f"{rule}\n" for rule in local_rules), "utf-8")
        options = (f"--exclude-from={rules}", "--exclude-per-directory=.gitignore")
        try:
            if _is_ignored_whole(workspace):
                return []
            paths = {Path(path).relative_to(workspace) for path in ignored_paths(workspace, options)}
        except ContextReportError as error:
            raise _git_cannot_say(workspace, error) from None
    outermost = (path for path in paths if path.parts and paths.isdisjoint(path.parents))
    return sorted(path.as_posix() for path in outermost if NOT_WORK.isdisjoint(path.parts))


def _is_ignored_whole(workspace: Path) -> bool:
    from context_report.sandbox.git import git

    if (workspace / ".git").exists():
        return False
    return not git(workspace, "ls-files", "--cached", "--others", "--exclude-standard")


def _git_cannot_say(workspace: Path, error: ContextReportError) -> InputError:
    return InputError(f"{workspace}: git cannot say which files it ignores ({error}). Make `git status` work there.")
