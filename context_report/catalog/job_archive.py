"""A job's files, packed to be laid out again on a machine that shares no disk with this one."""

import os
import stat
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from context_report._util.errors import InputError
from context_report.artifacts.ignored_files import IgnoredFiles
from context_report.artifacts.source import MAX_READ_BYTES, Source
from context_report.catalog.inputs import Trace
from context_report.catalog.model import Job

MAX_ARCHIVE_BYTES = 512 << 20

_MOST_LINKS = 40


@dataclass(frozen=True)
class _Item:
    type: Literal["folder", "file", "link", "special"]
    content: bytes | None = None
    """A link's target or a file's bytes. A file of which only the name and size matter has none."""
    size: int = 0
    executable: bool = False


@dataclass(frozen=True)
class JobArchive:
    """The job's `root` is one name, and its `folder` and the items' paths start from there and pass no link."""

    job: Job
    items: dict[str, _Item]

    def unpack(self, place: Path) -> Job:
        """Lay the files out in `place`, and return the job that measures them there."""
        root = place / self.job.root
        root.mkdir()
        for name, item in sorted(self.items.items()):
            path = root / name
            if item.type == "folder":
                path.mkdir(exist_ok=True)
            elif item.type == "link":
                path.symlink_to(os.fsdecode(item.content or b""))
            elif item.type == "special":
                if sys.platform != "win32":  # Windows has no named pipes among its files.
                    os.mkfifo(path)
            else:
                with path.open("xb") as file:
                    file.write(item.content or b"")
                    file.truncate(item.size)
                path.chmod(0o755 if item.executable else 0o644)
        return replace(self.job, root=root, folder=root / self.job.folder)


def pack(job: Job, sources: Sequence[Source], traces: Sequence[Trace]) -> JobArchive:
    """The subjects, what their links lead to, and what `traces` name. Nothing comes from outside the root."""
    packer = _Packer(Path(os.path.realpath(job.root)), sources[0].ignored if sources else job.options.ignored)
    folder = Path(os.path.realpath(job.folder))
    listed = replace(job.listed, remote=None, path=os.path.relpath(job.subject, job.folder))
    try:
        for path in (listed.path, *listed.rivals):
            packer.add(folder / path, "all")
        for source, trace in zip(sources, traces, strict=False):
            for path in trace.get("listed", ()):
                for name in source.names(path):
                    packer.add(source.folder / path / name, "name")
            for path in trace.get("asked", ()):
                packer.add(source.folder / path, "name" if source.status(path) == "outside" else "file")
            for path in source.imports:
                packer.add(source.folder / path, "all")
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}") from None
    name = (job.folder if folder == packer.root else packer.root).name or "root"
    moved = replace(job, listed=listed, root=Path(name), folder=folder.relative_to(packer.root), checkouts=None)
    options = replace(job.options, ignored=IgnoredFiles(job.options.ignored.choice))  # They were not packed.
    return JobArchive(replace(moved, options=options), packer.items)


@dataclass
class _Packer:
    root: Path
    ignored: IgnoredFiles
    items: dict[str, _Item] = field(default_factory=dict)
    entered: set[Path] = field(default_factory=set)
    total: int = 0

    def add(self, path: Path, extent: Literal["name", "file", "all"]) -> None:
        """`extent` is just its name and size, also its bytes if it is a small file, or all that it holds."""
        pending = [path]
        while pending:
            real = self._follow(pending.pop())
            if real is None:
                continue
            name = real.relative_to(self.root).as_posix()
            item = self.items.get(name, _Item("folder"))
            wanted = extent == "all" or (extent == "file" and item.size <= MAX_READ_BYTES)
            if item.type == "file" and item.content is None and wanted:
                self.total += item.size
                if self.total > MAX_ARCHIVE_BYTES:
                    raise InputError(f"It is over the {MAX_ARCHIVE_BYTES >> 20} MiB that we send; drop --scheduler.")
                self.items[name] = replace(item, content=real.read_bytes())
            elif item.type == "folder" and extent == "all" and real not in self.entered:
                self.entered.add(real)
                pending += (real / child for child in os.listdir(real))

    def _follow(self, path: Path) -> Path | None:
        """Where a path leads, if that exists within the root. Every step there is packed."""
        current, links = self.root, 0
        rest = list(reversed((path.relative_to(current) if path.is_relative_to(current) else path).parts))
        while rest and links <= _MOST_LINKS:
            part = rest.pop()
            current = current.parent if part == ".." else current / part
            if current == self.root or not current.is_relative_to(self.root):
                continue
            item = None if part == ".git" or current in self.ignored else self._note(current)
            if item is None and ".." not in rest:
                return None
            if item and item.type == "link":
                current, links = current.parent, links + 1
                rest += reversed(Path(os.fsdecode(item.content or b"")).parts)
        there = current == self.root or os.path.relpath(current, self.root) in self.items
        return current if there and not rest else None

    def _note(self, path: Path) -> _Item | None:
        name = path.relative_to(self.root).as_posix()
        if name not in self.items:
            if path.parent != self.root and os.path.dirname(name) not in self.items:
                return None
            try:
                status = path.lstat()
            except (OSError, ValueError):
                return None
            if stat.S_ISLNK(status.st_mode):
                self.items[name] = _Item("link", os.fsencode(os.readlink(path)))
            elif stat.S_ISREG(status.st_mode):
                self.items[name] = _Item("file", None, status.st_size, bool(status.st_mode & stat.S_IXUSR))
            else:
                self.items[name] = _Item("folder" if stat.S_ISDIR(status.st_mode) else "special")
        return self.items[name]
