"""Keeps the text of the pinned files beside the ledger, so that an amendment can show how they have changed."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.files import dump_json, read_json, write_text
from context_report.plans.workspace import LEDGER
from context_report.statement.digests import json_digest

_MAX_BYTES = 200_000


def read_texts(workspace: Path, paths: Iterable[str]) -> dict[str, str]:
    """Return the text of each of these files that is small, and is text."""
    texts = {}
    for path in paths:
        file = workspace / path
        if path.isprintable() and file.is_file() and not file.is_symlink() and file.stat().st_size <= _MAX_BYTES:
            content = file.read_bytes()
            if b"\0" not in content:
                texts[path] = content.decode(errors="replace")
    return texts


def keep_texts(workspace: Path, texts: dict[str, str]) -> None:
    """Store texts under their digest, which the seal holds."""
    if texts:
        write_text(_file(workspace, json_digest(texts)), dump_json(texts))


def kept_texts(workspace: Path, digest: str | None) -> dict[str, str] | None:
    """Return the texts that a seal names, or None if they are gone or were altered."""
    if digest == json_digest({}):
        return {}
    try:
        texts: dict[str, str] = read_json(_file(workspace, digest or ""))
    except InputError:
        return None
    return texts if json_digest(texts) == digest else None


def text_differences(then: dict[str, str], now: dict[str, str]) -> Iterator[str]:
    """Yield the lines of a unified diff between two sets of texts."""
    from difflib import unified_diff

    for path in sorted({*then, *now}):
        before, after = then.get(path, "").splitlines(), now.get(path, "").splitlines()
        yield from unified_diff(before, after, f"sealed/{path}", f"now/{path}", n=2, lineterm="")


def _file(workspace: Path, digest: str) -> Path:
    return (workspace / LEDGER).with_name(f"pinned-{digest[:16]}.json")
