"""The throwaway home and project that are prepared on the host before the client starts."""

import json
import posixpath
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from context_report.artifacts.components import PROJECT

PORT = 18080
URL = f"http://127.0.0.1:{PORT}"
DUMMY_KEY = "dummy"
CHECKOUT = "/run/context-report/checkout"


@dataclass
class HomeLayout:
    """The folders of one run, and what a driver adds to start the client in them.

    Paths are as the client sees them. `seed` is the folder of the host that appears at `root` in the sandbox. If
    `spaced`, the home and the throwaway project have a space in their paths.
    """

    seed: Path
    root: str
    spaced: bool
    flags: list[str] = field(default_factory=list)
    setup: list[list[str]] = field(default_factory=list)
    """Arguments of the client's own commands, which are run first."""
    outside: list[str] = field(default_factory=list)
    """Folders beyond the project that the model's calls name."""
    late_files: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Files to write once the plugins are in place, as a plugin can hold one of the same name."""
    servers: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The user's MCP servers."""
    checkout: Path | None = None
    port: int = PORT

    @property
    def url(self) -> str:
        """The address of the model."""
        return f"http://127.0.0.1:{self.port}"

    @property
    def base(self) -> str:
        """The folder that holds the home, the plugins and the throwaway project."""
        return f"{self.root}/{'My Files' if self.spaced else 'files'}"

    @property
    def home(self) -> str:
        """The user's home folder."""
        return f"{self.base}/home"

    @property
    def project(self) -> str:
        """The project's folder, which is the checkout if there is one."""
        return CHECKOUT if self.checkout else f"{self.base}/project"

    def resolve(self, text: str) -> str:
        """Replace the placeholder `PROJECT` in a text with the project's path."""
        return text.replace(PROJECT, self.project)

    def on_host(self, path: str) -> Path:
        """Return where a path in the sandbox lies on the host."""
        if self.checkout and Path(path).is_relative_to(CHECKOUT):
            return self.checkout / posixpath.relpath(path, CHECKOUT)
        return self.seed / posixpath.relpath(path, self.root)

    def folder(self, path: str) -> Path:
        """Create a folder of the sandbox, and return its path on the host."""
        self.on_host(path).mkdir(parents=True, exist_ok=True)
        return self.on_host(path)

    def write(self, path: str, content: str | dict[str, Any]) -> None:
        """Write a file of the sandbox, replacing any that is there. A dict is written as JSON."""
        file = self.folder(posixpath.dirname(path)) / posixpath.basename(path)
        file.unlink(missing_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
