"""Defines a task's environment: what its setup installed, as the agent's and the oracle's sandboxes show it."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from context_report.sandbox import Mount, Sandbox

ENVIRONMENT = "/run/context-report/environment"
"""Where it is in every sandbox, since installed programs remember their paths."""


@dataclass(frozen=True)
class Environment:
    """The folder that a setup filled. A task with no setup has None, and gets the machine's own programs."""

    folder: Path | None = None

    @property
    def mounts(self) -> list[Mount]:
        """Return the read-only mount of the folder."""
        return [Mount(str(self.folder), ENVIRONMENT)] if self.folder else []

    @property
    def path_first(self) -> str | None:
        """Return the folder to put first on PATH."""
        return f"{ENVIRONMENT}/bin" if self.folder else None

    @property
    def python(self) -> str:
        """Return the Python that runs pytest: the environment's if it has one, and otherwise ours."""
        return f"{ENVIRONMENT}/bin/python" if self._provides("python") else sys.executable

    def finds(self, program: str, box: Sandbox) -> bool:
        """Tell whether a command in `box` would find a program on PATH."""
        return self._provides(program) or box.which(program) is not None

    def _provides(self, program: str) -> bool:
        return self.folder is not None and "/" not in program and os.path.lexists(self.folder / "bin" / program)
