"""Reads the list of pinned repositories, and unpacks one at its commit."""

import posixpath
import subprocess
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

PINS = Path(__file__).parents[1] / "catalogs.toml"


@dataclass(frozen=True)
class Pin:
    """A repository at one commit. The head of catalogs.toml explains the fields."""

    name: str
    commit: str
    corpus: Literal["held-out", "tuned"]
    without: Sequence[str] = ()
    parts: Sequence[str] = (".",)
    targets: Sequence[str] = ()

    @property
    def url(self) -> str:
        """The repository's address."""
        return f"https://github.com/{self.name}"

    def catalog(self, part: str) -> str:
        """Return the name that one of its parts has in the store."""
        return self.name if part == "." else f"{self.name}/{posixpath.basename(part)}"


def read_pins(path: Path = PINS) -> list[Pin]:
    """Return the repositories of a file, in its order."""
    return [Pin(**table) for table in tomllib.loads(path.read_text(encoding="utf-8"))["repositories"]]


def clone_of(repository: str, clones: Path) -> Path:
    """Return the clone of a GitHub repository under `clones`, and make it first if need be."""
    clone = clones / repository
    if not clone.exists():
        subprocess.run(["git", "clone", "--bare", f"https://github.com/{repository}.git", clone], check=True)
    return clone


@contextmanager
def exported(pin: Pin, clones: Path) -> Iterator[Path]:
    """Unpack the pinned commit into a temporary folder. `git archive` keeps execute bits and links."""
    left_out = [f":(exclude){pattern}" for pattern in pin.without]
    command = ["git", "-C", str(clone_of(pin.name, clones)), "archive", pin.commit, "--", *left_out]
    archive = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, posixpath.basename(pin.name))
        folder.mkdir()
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield folder
