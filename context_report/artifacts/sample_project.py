"""Writes the files that a sandbox starts with: a copy of the artifact, and a small project for it to act on."""

import hashlib
import json
import os
import shutil
import zlib
from collections.abc import Container, Iterable
from contextlib import suppress
from pathlib import Path

from context_report.artifacts.components import Artifact
from context_report.artifacts.source import join

_TRANSCRIPT = [
    {"type": "user", "message": {"role": "user", "content": "Summarise a.txt"}},
    {"type": "assistant", "message": {"role": "assistant", "content": [{"type": "text", "text": "Done."}]}},
]


def copy_artifact(artifact: Artifact, mount: Path, base: Path, made_executable: Container[str | None]) -> None:
    """Copy what the artifact ships to `mount`, and never above `base`.

    A link within the subject stays a link, made relative. One to elsewhere in the root becomes a copy, and
    any other is left out, so nothing in the copy leads out of it.
    """
    source = artifact.source
    pending = list(artifact.shipped)
    entered: set[Path] = set()
    while pending:
        path = pending.pop()
        status, real = source.status(path), source.real(path)
        target = Path(os.path.normpath(mount / path))
        if status not in ("file", "folder") or not target.is_relative_to(base) or target.is_symlink():
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_folder and real.is_relative_to(source.folder) and real != source.folder / path:
            if not target.exists():
                target.symlink_to(os.path.relpath(mount / real.relative_to(source.folder), target.parent))
        elif status == "file":
            shutil.copyfile(real, target)
            target.chmod(0o755 if source.is_executable(path) or path in made_executable else 0o644)
        elif real not in entered:
            entered.add(real)
            target.mkdir(exist_ok=True)
            pending += [join(path, name) for name in source.names(path)]


def write_sample_project(folders: Iterable[Path], project: Path, file: Path, transcript: Path | None = None) -> None:
    """Write the folders, file and transcript that a hook's payload refers to, and make `project` a repository.

    Where the artifact has a file of the same name, that stays.
    """
    for folder in folders:
        with suppress(FileExistsError, NotADirectoryError):
            folder.mkdir(parents=True, exist_ok=True)
    if not os.path.lexists(file):
        file.write_text("alpha\n")
    if transcript:
        transcript.write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in _TRANSCRIPT))
    _write_repository(project / ".git")


def _write_repository(git: Path) -> None:
    """Write a repository with one empty commit, without running git. Many hooks ask git about the project."""

    def store(kind: str, content: bytes) -> str:
        data = f"{kind} {len(content)}\0".encode() + content
        name = hashlib.sha1(data, usedforsecurity=False).hexdigest()
        (git / "objects" / name[:2]).mkdir(parents=True, exist_ok=True)
        (git / "objects" / name[:2] / name[2:]).write_bytes(zlib.compress(data))
        return name

    person = "User <user@example.com> 1767225600 +0000"
    commit = store("commit", f"tree {store('tree', b'')}\nauthor {person}\ncommitter {person}\n\nStart\n".encode())
    (git / "refs" / "heads").mkdir(parents=True)
    (git / "refs" / "heads" / "work").write_text(f"{commit}\n")
    (git / "HEAD").write_text("ref: refs/heads/work\n")
    (git / "config").write_text("[user]\n\tname = User\n\temail = user@example.com\n")
