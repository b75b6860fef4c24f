"""Downloads a plugin that comes as a zip archive or as an npm package, and unpacks it. None of its code runs."""

import hashlib
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO

from context_report._util.errors import UnavailableError
from context_report._util.text import short
from context_report.artifacts.marketplace import NPM_SCHEME, Remote
from context_report.artifacts.plugin import PARTS
from context_report.sandbox.git import without_credentials
from context_report.sandbox.trusted import run_trusted

MAX_DOWNLOAD_BYTES = 256 << 20
MAX_UNPACKED_BYTES = 1 << 30
MAX_FILES = 100_000

_NPM_SECONDS = 600
_SILENT_SECONDS = 60
# To npm, any other name or version is a folder, a file or a repository, whose scripts it would run.
_NPM_NAME = re.compile(r"(@\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_NPM_VERSION = re.compile(r"[\w^~<>=*][\w.^~<>=*|+ -]*", re.ASCII)
_TARBALL_SUFFIXES = (".tgz", ".tar", ".tar.gz")
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, tarfile.TarError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class _Member:
    """A regular file in an archive."""

    name: str
    size: int
    mode: int
    content: IO[bytes]


def unpack_remote(remote: Remote, folder: Path) -> str:
    """Put the files of an archive or an npm package into `folder`, and return the SHA-256 of the download."""
    with TemporaryDirectory(dir=folder.parent) as temporary:
        scratch = Path(temporary)
        archive = _npm_pack(remote, scratch) if remote.kind == "npm" else _download(remote.url, scratch / "download")
        with archive.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if remote.sha and remote.sha.lower() != digest:
            raise UnavailableError(f'The archive has the SHA-256 {digest}, and not its entry\'s "sha256".')
        try:
            _write(_tar_members(archive) if remote.kind == "npm" else _zip_members(archive), scratch / "files")
        except _DAMAGE as error:
            cause = error.strerror if isinstance(error, OSError) and error.strerror else error
            raise UnavailableError(f"The archive cannot be unpacked: {short(cause, 160)}.") from None
        _plugin_folder(scratch / "files").rename(folder)
    return digest


def _download(url: str, file: Path) -> Path:
    from http.client import HTTPException
    from urllib.request import urlopen

    if not url.startswith(("https://", "http://")):
        raise UnavailableError('The "url" of an archive must start with https:// or http://.')
    if url != without_credentials(url):
        raise UnavailableError('The "url" of an archive must not hold a user name or password.')
    try:
        with urlopen(url, timeout=_SILENT_SECONDS) as response, file.open("wb") as out:
            while chunk := response.read(1 << 20):
                out.write(chunk)
                if out.tell() > MAX_DOWNLOAD_BYTES:
                    raise UnavailableError(f"The archive is over {MAX_DOWNLOAD_BYTES >> 20} MiB.")
    except (OSError, ValueError, HTTPException) as error:
        raise UnavailableError(f"The archive cannot be downloaded: {short(error, 160)}.") from None
    return file


def _npm_pack(remote: Remote, folder: Path) -> Path:
    """Download a package's tarball into the empty `folder`, with the user's own npm and its settings."""
    name, version = remote.url.removeprefix(NPM_SCHEME), remote.ref or "latest"
    names_a_file = any(part.lower().rstrip().endswith(_TARBALL_SUFFIXES) for part in (name, version))
    if names_a_file or not (_NPM_NAME.fullmatch(name) and _NPM_VERSION.fullmatch(version)):
        raise UnavailableError(f"{short(name, 80)}@{short(version, 40)} is not a package and version in a registry.")
    if not shutil.which("npm"):
        raise UnavailableError("It is an npm package, and npm is not on PATH.")
    registry = [f"--registry={remote.registry}"] if remote.registry else []
    flags = ["--ignore-scripts", "--loglevel=error", "--no-update-notifier", f"--prefix={folder}", *registry]
    run = run_trusted(["npm", "pack", *flags, "--", f"{name}@{version}"], cwd=folder, timeout=_NPM_SECONDS)
    tarball = next(folder.glob("*.tgz"), None)
    if run.exit_code != 0 or tarball is None:
        complaint = run.stderr.strip().partition("\n")[0] or "it gave no answer"
        raise UnavailableError(f"npm pack failed: {short(without_credentials(complaint), 200)}")
    return tarball


def _tar_members(file: Path) -> Iterator[_Member]:
    with tarfile.open(file) as archive:
        for member in archive:
            content = archive.extractfile(member) if member.isfile() else None
            if content:
                yield _Member(member.name, member.size, member.mode, content)


def _zip_members(file: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            if not (member.is_dir() or member.filename.startswith("__MACOSX/")):
                with archive.open(member) as content:
                    yield _Member(member.filename, member.file_size, member.external_attr >> 16, content)


def _write(members: Iterator[_Member], folder: Path) -> None:
    """Write each member as a regular file with its execute bit. No link is made, so none can lead out."""
    folder.mkdir()
    total = 0
    for count, member in enumerate(members, 1):
        total += member.size
        if total > MAX_UNPACKED_BYTES or count > MAX_FILES:
            raise UnavailableError(f"The archive holds over {MAX_UNPACKED_BYTES >> 20} MiB or {MAX_FILES:,} files.")
        name = PurePosixPath(member.name)
        if name.is_absolute() or ".." in name.parts:
            raise UnavailableError(f"The archive has a path that leads out of it: {short(member.name, 80)}.")
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as out:
            shutil.copyfileobj(member.content, out)
        path.chmod(0o755 if member.mode & stat.S_IXUSR else 0o644)


def _plugin_folder(unpacked: Path) -> Path:
    """Return the one folder that wraps all of an archive's files, unless that is itself a part of a plugin."""
    top = list(unpacked.iterdir())
    if len(top) == 1 and top[0].is_dir() and not top[0].name.startswith(".") and top[0].name not in PARTS:
        return top[0]
    return unpacked
