"""Writes what a sandbox starts with: a copy of the artifact, and an ordinary home and project around it."""

import hashlib
import json
import os
import shutil
import struct
import zlib
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from context_report.artifacts.components import Artifact
from context_report.artifacts.source import join
from context_report.profiles.profile import Surroundings
from context_report.profiles.templates import fill

SAMPLE_FILE = "a.txt"
SAMPLE_TEXT = "alpha\n"

_IDENTITY = "[user]\n\tname = User\n\temail = user@example.com\n"
_SIGNATURE = "User <user@example.com> 1767225600 +0000"
_BRANCH = "work"
_PLAIN_TRANSCRIPT = (
    {"type": "user", "message": {"role": "user", "content": "Summarise a.txt"}},
    {"type": "assistant", "message": {"role": "assistant", "content": [{"type": "text", "text": "Done."}]}},
)
_HOME_FOLDERS = (".cache", ".config", ".local/share", ".local/state")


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


def write_sample_home(home: Path, surroundings: Surroundings) -> None:
    """Write the home of someone who uses git and has used the client before. Files that are there already stay."""
    make_folders(home / folder for folder in (*_HOME_FOLDERS, *surroundings.home_folders))
    for name, text in {".gitconfig": _IDENTITY, **surroundings.home_files}.items():
        _write_new(home / name, text)


def write_transcript(file: Path, surroundings: Surroundings, places: Mapping[str, str]) -> None:
    """Write the transcript of a short conversation in the client's own format. `places` fills its blanks."""
    lines = [fill(line, places) for line in surroundings.transcript_lines or _PLAIN_TRANSCRIPT]
    _write_new(file, "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))


def write_sample_project(project: Path, surroundings: Surroundings, origin: Path, origin_url: str) -> None:
    """Make `project` a clone with one commit, on a branch that is pushed. Files that are there already stay.

    `origin` becomes its bare remote, which commands in the sandbox find at `origin_url`. Git is not run.
    """
    make_folders(project / folder for folder in (".", *surroundings.project_folders))
    _write_new(project / SAMPLE_FILE, SAMPLE_TEXT)
    git = project / ".git"
    commit = _write_history(origin, "main", ["heads/main", f"heads/{_BRANCH}"])
    _write_new(origin / "config", "[core]\n\tbare = true\n")
    branches = [f"{owner}/{name}" for owner in ("heads", "remotes/origin") for name in ("main", _BRANCH)]
    _write_history(git, _BRANCH, branches)
    _write_new(git / "refs/remotes/origin/HEAD", "ref: refs/remotes/origin/main\n")
    _write_new(git / "logs/HEAD", f"{'0' * len(commit)} {commit} {_SIGNATURE}\tclone\n")
    _write_new(git / "info/exclude", "")
    make_folders([git / "hooks"])
    remote = f'[remote "origin"]\n\turl = "{origin_url}"\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n'
    upstream = f'[branch "{_BRANCH}"]\n\tremote = origin\n\tmerge = refs/heads/{_BRANCH}\n'
    _write_new(git / "config", _IDENTITY + remote + upstream)
    (git / "index").write_bytes(_index(_store(git, "blob", SAMPLE_TEXT.encode())))


def make_folders(folders: Iterable[Path]) -> None:
    """Make each folder, unless a file of the artifact is in its way."""
    for folder in folders:
        with suppress(FileExistsError, NotADirectoryError):
            folder.mkdir(parents=True, exist_ok=True)


def _write_new(file: Path, text: str) -> None:
    make_folders([file.parent])
    if file.parent.is_dir() and not os.path.lexists(file):
        file.write_text(text, encoding="utf-8")


def _write_history(git: Path, head: str, refs: Iterable[str]) -> str:
    """Write the one commit and the refs that point to it, and return its name."""
    blob = _store(git, "blob", SAMPLE_TEXT.encode())
    tree = _store(git, "tree", f"100644 {SAMPLE_FILE}\0".encode() + bytes.fromhex(blob))
    commit = _store(git, "commit", f"tree {tree}\nauthor {_SIGNATURE}\ncommitter {_SIGNATURE}\n\nStart\n".encode())
    make_folders([git / "refs"])
    _write_new(git / "packed-refs", "".join(f"{commit} refs/{ref}\n" for ref in refs))
    _write_new(git / "HEAD", f"ref: refs/heads/{head}\n")
    return commit


def _store(git: Path, kind: str, content: bytes) -> str:
    """Write a loose object, and return its name."""
    data = f"{kind} {len(content)}\0".encode() + content
    name = hashlib.sha1(data, usedforsecurity=False).hexdigest()
    (git / "objects" / name[:2]).mkdir(parents=True, exist_ok=True)
    (git / "objects" / name[:2] / name[2:]).write_bytes(zlib.compress(data))
    return name


def _index(blob: str) -> bytes:
    """Return an index of version 2 that holds the sample file. It has no times, so git compares the content."""
    status = struct.pack(">24xI8xI", 0o100644, len(SAMPLE_TEXT))
    entry = status + bytes.fromhex(blob) + struct.pack(">H", len(SAMPLE_FILE)) + SAMPLE_FILE.encode()
    data = b"DIRC" + struct.pack(">II", 2, 1) + entry + b"\0" * (8 - len(entry) % 8)
    return data + hashlib.sha1(data, usedforsecurity=False).digest()
