"""What the readers of other tools' files share: a file's place and digest, and lenient access to its JSON."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from context_report._util.text import encodable
from context_report.analysis.columns import as_number
from context_report.analysis.trials.model import Trial


@dataclass(frozen=True)
class SourceFile:
    """A file of results. `root` is the file or folder that the user named. Both are absolute."""

    path: Path
    root: Path

    @property
    def name(self) -> str:
        """The path as it is stored, which starts at the root's own name and tells nothing else of this machine."""
        return encodable(self.path.relative_to(self.root.parent).as_posix())

    @property
    def folders(self) -> list[str]:
        """The names of the folders around it, the nearest first."""
        return [folder.name for folder in self.path.parents if folder.name]

    @cached_property
    def sha256(self) -> str:
        """The digest of its bytes."""
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def claim(self, trial: Trial, format: str) -> Trial:
        """Return a trial marked as this file's."""
        return replace(trial, format=format, source=self.name, sha256=self.sha256)


def name_in(*values: object) -> str | None:
    """Return the first value that is a name or a whole number. A placeholder such as `<model-name>` is neither."""
    for value in values:
        text = str(value).strip() if type(value) in (str, int) else ""
        if text and not (text.startswith("<") and text.endswith(">")):
            return text
    return None


def amount_in(*values: object) -> float | None:
    """Return the first value that is a positive number. Tools write 0 for a cost or a time that they do not know."""
    return next((number for number in map(as_number, values) if number and number > 0), None)


def score_in(value: object) -> float | None:
    """Return a number from 0 to 1, or a boolean, as a score."""
    number = float(value) if isinstance(value, bool) else as_number(value)
    return number if number is not None and 0 <= number <= 1 else None
