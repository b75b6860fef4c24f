"""Keeps downloads in the user's cache folder, each in a folder that is complete and never changes."""

import json
import logging
import os
import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock

from context_report._util.files import cache_folder
from context_report._util.text import some
from context_report.probes.prefetch.managers import Download, download_for_bunx, download_for_npx, download_for_uv
from context_report.probes.prefetch.requirements import CannotPrefetchError, Need
from context_report.statement.digests import json_digest

log = logging.getLogger("context_report")

_DAY = 86_400
_DOWNLOADERS = {"npx": download_for_npx, "bunx": download_for_bunx}
_SETTINGS = ("NPM_CONFIG_", "UV_", "BUN_CONFIG_")


def cached_download(need: Need) -> tuple[Path, Download]:
    """Return the folder that holds a need's packages, and their description. They are downloaded once a day."""
    root = cache_folder() / "packages"
    settings = {name: value for name, value in os.environ.items() if name.upper().startswith(_SETTINGS)}
    key = json_digest([need.kind, need.packages, need.python, need.locked, need.build, settings, time.time() // _DAY])
    entry = root / key[:32]
    try:
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{entry}.lock"):
            if not entry.exists():
                _delete_old_entries(root)
                _download(need, entry)
        return entry / "files", Download(**json.loads((entry / "download.json").read_bytes()))
    except (OSError, ValueError) as error:
        log.warning("--prefetch cannot use %s: %s", entry, error)
        raise CannotPrefetchError("the cache of --prefetch cannot be used") from None


def _download(need: Need, entry: Path) -> None:
    log.info("Downloading %s", some([*need.packages, *need.build]))
    with tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
        made, work = Path(scratch, "entry"), Path(scratch, "work")
        (made / "files").mkdir(parents=True)
        work.mkdir()
        download = _DOWNLOADERS.get(need.kind, download_for_uv)(need, made / "files", work)
        _make_links_relative(made)
        (made / "download.json").write_text(json.dumps(asdict(download)), encoding="utf-8")
        made.rename(entry)


def _make_links_relative(folder: Path) -> None:
    """Let the folder be moved, though a package manager has linked its files by their absolute paths."""
    for link in [path for path in folder.rglob("*") if path.is_symlink()]:
        target = link.readlink()
        if target.is_relative_to(folder):
            link.unlink()
            link.symlink_to(os.path.relpath(target, link.parent))


def _delete_old_entries(root: Path) -> None:
    for path in root.iterdir():
        with suppress(FileNotFoundError):  # Another process may be doing the same.
            if path.stat().st_mtime > time.time() - 2 * _DAY:
                continue
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
