"""Runs the user's own commands among the user's own files, with a few of those files hidden or read-only."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from context_report.sandbox import bubblewrap
from context_report.sandbox.backend import RUNNER
from context_report.sandbox.model import Limits
from context_report.sandbox.session import Sandbox

_NO_LIMITS = Limits(memory_bytes=1 << 50, processes=1 << 20, disk_bytes=1 << 50)


class InPlace(Sandbox):
    """Commands get exactly `env`, and all that they start ends with them.

    If it is `guarded`, which needs bubblewrap, they cannot read what is `hidden`, change what is `kept`, or see
    another process, and each folder in `binds` appears at the path given with it.
    """

    def __init__(
        self,
        env: Mapping[str, str],
        *,
        guarded: bool,
        hidden: Sequence[Path],
        kept: Sequence[Path],
        binds: Sequence[tuple[Path, Path]] = (),
    ) -> None:
        super().__init__(isolated=False, network=True, limits=_NO_LIMITS)
        self._env = {"PATH": os.defpath, **env}
        self.guarded, self._hidden, self._kept, self._binds = guarded, hidden, kept, binds

    def search_path(self, hide: Sequence[str] = (), path: str | None = None) -> str:
        """Return the user's own PATH. No program is hidden here."""
        return self._env["PATH"] if path is None else path

    def _launcher(self, python: list[str]) -> list[str]:
        if not self.guarded:
            return super()._launcher(python)
        guard = bubblewrap.in_place_command_line(self._hidden, self._kept, self._binds)
        return [*guard, *python, str(RUNNER.parent), "isolated"]


def guard_problem() -> str | None:
    """Return why commands cannot be `guarded` here, or None if they can."""
    return bubblewrap.Bubblewrap().problem()


def own_installation() -> list[Path]:
    """Return the folders of the code that will next be trusted with a key: this package and its libraries."""
    libraries = (Path(folder) for folder in sys.path if folder.endswith(("site-packages", "dist-packages")))
    return [RUNNER.parent.parent, *libraries]
