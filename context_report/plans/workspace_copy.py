"""Makes a throwaway copy of a workspace, with some files taken out or laid over it, and runs checks there."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from context_report._util.errors import InputError
from context_report.ledger import Key
from context_report.plans.check_isolation import check_environment, check_isolation_problem
from context_report.plans.checks import CheckEnvironment
from context_report.plans.held_out import HeldOut
from context_report.plans.pins import NOT_WORK, STATE
from context_report.plans.plan import Plan
from context_report.plans.shipping import WorkFiles


@contextmanager
def copy_environment(
    files: WorkFiles,
    key: Key | None,
    plans: Sequence[Plan],
    replaced: Mapping[str, bytes | None],
    held_out: HeldOut | None = None,
) -> Iterator[CheckEnvironment]:
    """Open an environment on a copy in which files are `replaced` by other text or by nothing, under `held_out`.

    Ignored folders, such as a virtual environment, are shared with the workspace. With bubblewrap the copy appears at
    the workspace's own path, so an editable install leads to it.
    """
    with tempfile.TemporaryDirectory(prefix="context-report-") as folder:
        copy = Path(folder).resolve() / files.path.name
        _copy_folders(files, copy)
        unshipped = [name for name in (*files.ignored, ".git") if (files.path / name).exists()]
        shared = [name for name in unshipped if (files.path / name).is_dir() and not (files.path / name).is_symlink()]
        names = [entry.path for entry in files.tree.entries if entry.type != "special"]
        for name in (*names, *unshipped):
            text = replaced.get(name, b"")
            if text is not None and name not in shared:
                _copy_file(files.path / name, copy / name)
                if name in replaced:
                    (copy / name).write_bytes(text)
        if held_out:
            _lay_over(held_out, copy, shared)
        if check_isolation_problem():
            for name in (*shared, STATE):
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                (copy / name).symlink_to(files.path / name)
            # Without this, `uv run` would install the copy into the workspace's environment.
            with check_environment(copy, key, plans, variables={"UV_NO_SYNC": "1"}) as environment:
                yield environment
        else:
            binds = [(copy, files.path), *((files.path / name, files.path / name) for name in shared)]
            with check_environment(files.path, key, plans, ignored=files.ignored, binds=binds) as environment:
                yield replace(environment, workspace=copy)


def _copy_folders(files: WorkFiles, copy: Path) -> None:
    """Make the folders of the work, since a check may need one that is empty."""
    ignored = {str(files.path / name) for name in files.ignored}
    for folder, names, _ in os.walk(files.path):
        names[:] = [name for name in names if name not in NOT_WORK and os.path.join(folder, name) not in ignored]
        (copy / os.path.relpath(folder, files.path)).mkdir(exist_ok=True)


def _lay_over(held_out: HeldOut, copy: Path, shared: Sequence[str]) -> None:
    for entry in held_out.tree.entries:
        target = copy / entry.path
        if any(f"{entry.path}/".startswith(f"{name}/") for name in shared):
            raise InputError(f"held_out: {entry.path} would lie in a folder that git ignores")
        # A link on the way would carry the held-out file to where the agent can read it.
        for path in (*reversed(Path(entry.path).parents[:-1]), Path(entry.path)):
            if (copy / path).is_symlink() or (copy / path).is_file():
                (copy / path).unlink()
        if target.is_dir():
            shutil.rmtree(target)
        _copy_file(held_out.folder / entry.path, target)


def _copy_file(source: Path, target: Path) -> None:
    if source.is_symlink() or os.path.isfile(source):
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, target, follow_symlinks=False)
