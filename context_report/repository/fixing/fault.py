"""A finding together with what a repair needs to know about it."""

from dataclasses import dataclass, replace
from pathlib import Path

from context_report.profiles.profile import Profile
from context_report.repository.fixing.changes import FileState


@dataclass(frozen=True)
class Fault:
    """The file that a finding is about, and the client that it holds for."""

    file: FileState
    profile: Profile
    root: Path
    folder: str
    """The folder of the plugin or project, from the root."""
    in_plugin: bool

    def with_content(self, content: bytes) -> FileState:
        """Return the file with other content."""
        return replace(self.file, content=content)

    def ships(self, path: str) -> bool:
        """Return whether the plugin or project has a file at a path from its own folder."""
        return not path.startswith("..") and (self.root / self.folder / path).is_file()
