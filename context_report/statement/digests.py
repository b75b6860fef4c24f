"""The hashes that bind a statement to its subject and a row to its inputs. `spec/` defines each one."""

import hashlib
import json
import os
import stat
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from context_report._util.errors import InputError
from context_report._util.windows import on_windows

TREE_DIGEST = "sha256-tree-v1"

MAX_FILES = 200_000
MAX_BYTES = 4 << 30
MAX_DEPTH = 100

_READ_BYTES = os.O_RDONLY | getattr(os, "O_BINARY", 0)


@dataclass(frozen=True)
class Entry:
    """One name in a subject. `sha256` is None where v0.1 counts no content."""

    path: str
    type: Literal["file", "executable", "link", "special"]
    sha256: str | None = None
    link: str = ""


@dataclass(frozen=True)
class Tree:
    """A hashed file or folder. The entries of a folder are in the order that v0.1 hashes them."""

    is_folder: bool
    entries: tuple[Entry, ...]

    def digests(self) -> dict[str, str]:
        """Return v0.1's `sha256` and our tree digest, which also covers execute bits and links."""
        return dict(self._digests)

    @cached_property
    def _digests(self) -> dict[str, str]:
        plain, full = hashlib.sha256(), hashlib.sha256()
        for entry in self.entries:
            name = entry.path if self.is_folder else ""
            if entry.sha256:
                plain.update(_bytes(f"{name}\0{entry.sha256}\n"))
            content = entry.link if entry.type == "link" else entry.sha256 or ""
            full.update(_bytes(f"{entry.type}\0{name}\0{content}\0"))
        v01 = plain.hexdigest() if self.is_folder else str(self.entries[0].sha256)
        return {"sha256": v01, TREE_DIGEST: full.hexdigest()}


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def is_within(path: str | os.PathLike[str], folder: str | os.PathLike[str]) -> bool:
    """Whether `path`, with every link resolved, is `folder` or lies in it."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def scan(subject: Path, root: Path | None = None, ignored: Container[str] = (), hidden: Container[str] = ()) -> Tree:
    """Hash a file or folder, less `.git`, the `ignored` names, and the `hidden` paths, which are real and absolute.

    Links are read only within it or `root`, and pipes and devices never.
    """
    try:
        status = subject.stat()
        if stat.S_ISDIR(status.st_mode):
            return Tree(True, tuple(_hash_folder(subject, root or subject, ignored, hidden)))
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{subject}: a pipe, socket or device, not a regular file or a folder")
        _check_size(subject, status.st_size)
        return Tree(False, (Entry(subject.name, _file_type(status), _hash_file(subject)),))
    except FileNotFoundError as error:
        raise InputError(f"{error.filename}: no such file or folder") from None
    except OSError as error:
        raise InputError(f"{error.filename or subject}: cannot be read: {error.strerror}") from None


def _hash_folder(subject: Path, root: Path, ignored: Container[str], hidden: Container[str]) -> Iterator[Entry]:
    # Sizes come first, so that a subject over a limit is refused before anything is hashed.
    found: list[tuple[str, str, os.stat_result]] = []
    total = 0
    real = os.path.join(os.path.realpath(subject), "")

    def skips(path: str, name: str) -> bool:
        return name == ".git" or name in ignored or real + path.replace("/", os.sep) in hidden

    for name, item in _walk(subject, str(subject), "", skips):
        status = item.stat(follow_symlinks=False)
        found.append((name, item.path, status))
        total += status.st_size
        _check_size(subject, total)
        if len(found) > MAX_FILES:
            raise InputError(f"{subject}: holds more than the limit of {MAX_FILES:,} files")
    linked: dict[str, str] = {}
    for name, path, status in found:
        if stat.S_ISREG(status.st_mode):
            yield Entry(name, _file_type(status), _hash_file(path))
        elif stat.S_ISLNK(status.st_mode):
            target = os.path.realpath(path)
            if target not in linked and target not in hidden and is_within(target, root) and os.path.isfile(target):
                _check_size(subject, total := total + os.path.getsize(target))
                linked[target] = _hash_file(target)
            yield Entry(name, "link", linked.get(target), os.readlink(path))
        else:
            yield Entry(name, "special")


def _walk(
    subject: Path, folder: str, prefix: str, skips: Callable[[str, str], bool]
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    if prefix.count("/") > MAX_DEPTH:
        raise InputError(f"{subject}: folders are nested deeper than the limit of {MAX_DEPTH}")
    with os.scandir(folder) as listing:
        items = sorted(listing, key=lambda item: item.name)
    for item in items:
        if skips(prefix + item.name, item.name):
            continue
        if item.is_dir(follow_symlinks=False):
            yield from _walk(subject, item.path, f"{prefix}{item.name}/", skips)
        else:
            yield prefix + item.name, item


def _check_size(subject: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{subject}: larger than the limit of {MAX_BYTES >> 30} GiB")


def _file_type(status: os.stat_result) -> Literal["file", "executable"]:
    # On Windows, Python makes up an execute bit from a file's extension.
    return "executable" if status.st_mode & stat.S_IXUSR and not on_windows() else "file"


def _hash_file(path: str | Path) -> str:
    digest = hashlib.sha256()
    descriptor = os.open(path, _READ_BYTES)  # For a small file, a file object costs more than the hash.
    try:
        while chunk := os.read(descriptor, 1 << 16):
            digest.update(chunk)
    finally:
        os.close(descriptor)
    return digest.hexdigest()


def json_digest(value: Any) -> str:
    """The SHA-256 of a value in v0.1's canonical JSON."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def input_hash(subject: str, target: str, client_version: str | None, attribute: str, *inputs: Any) -> str:
    """Return a row's `inputHash`, from the subject's digest and whatever else the row depends on."""
    return "sha256:" + json_digest([subject, target, client_version, attribute, *inputs])
