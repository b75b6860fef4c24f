"""A throwaway home and project, as they are laid out before the client starts."""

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
    """Paths are as the client sees them. A driver adds what it takes to start the client here."""

    seed: Path
    root: str
    spaced: bool
    flags: list[str] = field(default_factory=list)
    setup: list[list[str]] = field(default_factory=list)
    """Arguments of the client's own commands, which are run first."""
    outside: list[str] = field(default_factory=list)
    """Folders beyond the project that the model's calls name."""
    last: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Files to write once the plugins are in place, as a plugin can hold one of the same name."""
    servers: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The user's MCP servers."""
    checkout: Path | None = None

    @property
    def base(self) -> str:
        return f"{self.root}/{'My Files' if self.spaced else 'files'}"

    @property
    def home(self) -> str:
        return f"{self.base}/home"

    @property
    def project(self) -> str:
        return CHECKOUT if self.checkout else f"{self.base}/project"

    def real(self, text: str) -> str:
        return text.replace(PROJECT, self.project)

    def on_host(self, path: str) -> Path:
        if self.checkout and Path(path).is_relative_to(CHECKOUT):
            return self.checkout / posixpath.relpath(path, CHECKOUT)
        return self.seed / posixpath.relpath(path, self.root)

    def folder(self, path: str) -> Path:
        self.on_host(path).mkdir(parents=True, exist_ok=True)
        return self.on_host(path)

    def write(self, path: str, content: str | dict[str, Any]) -> None:
        file = self.folder(posixpath.dirname(path)) / posixpath.basename(path)
        file.unlink(missing_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
