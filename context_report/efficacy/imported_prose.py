"""Follows the `@path` imports of instruction files, whose rules the model is given as well."""

import logging
import os
import posixpath
from collections.abc import Mapping
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.files import decode_text
from context_report._util.text import short
from context_report.artifacts import markdown
from context_report.artifacts.source import Source, TooLargeError, join
from context_report.statement.digests import is_within

log = logging.getLogger("context_report")

_PROSE_SUFFIXES = (".md", ".mdx", ".mdc", ".markdown", ".txt", ".rst")


def imported_prose(subject: Path, texts: Mapping[str, str], root: Path) -> dict[str, str]:
    """Return the prose that a subject's `texts` import, at any depth. All paths start at the subject's folder.

    Nothing is read outside `root`, or outside the subject's folder if `root` does not hold it.
    """
    if not any(map(markdown.imports, texts.values())):
        return {}
    source = Source(subject, root if is_within(subject, root) else None)
    seen = {source.real(path) for path in texts}
    pending, imported = list(texts.items()), {}
    while pending:
        path, text = pending.pop(0)
        for written in markdown.imports(text):
            target = join(posixpath.dirname(path), written)
            status = "outside" if written.startswith(("~", "/")) else source.status(target)
            suffix = os.path.splitext(written)[1].lower()
            if status != "file":
                if suffix in _PROSE_SUFFIXES:
                    why = f"it lies outside {source.root}" if status == "outside" else "there is no such file"
                    log.warning("%s: the import @%s is not read, as %s.", source.folder / path, short(written), why)
            elif suffix in (*_PROSE_SUFFIXES, "") and source.real(target) not in seen:
                seen.add(source.real(target))
                imported[target] = _read(source, target)
                pending.append((target, imported[target]))
    return imported


def _read(source: Source, path: str) -> str:
    try:
        return decode_text(source.read(path), "replace")
    except TooLargeError as error:
        raise InputError(f"{source.folder / path}: {error}") from None
