"""Finds the documents that a skill points the model to, which cost tokens only if the model opens them."""

import posixpath
import re
from collections.abc import Iterator
from urllib.parse import unquote

from context_report._util.text_cache import cached_by_text
from context_report.artifacts.components import TextComponent
from context_report.artifacts.encoding import decode
from context_report.artifacts.source import Source, join

_MOST_BYTES = 4 << 20
_WORD = re.compile(r"[\w.%/-]+")
_DOCUMENTS = (".md", ".mdx", ".markdown", ".txt", ".rst", ".json", ".yaml", ".yml", ".toml", ".csv", ".xml")


def linked_references(source: Source, skill: TextComponent) -> dict[str, str]:
    """Return by path the text of each shipped document that a skill names, itself or through its Markdown files.

    Scripts are run and not read, and another skill has a figure of its own, so neither is a reference.
    """
    home = posixpath.dirname(skill.place.path)
    found: dict[str, str] = {}
    pending = [(home, skill.on_demand)]
    while pending:
        folder, text = pending.pop()
        for path in _named_documents(source, text, folder, home):
            if path in found or posixpath.basename(path) == "SKILL.md":
                continue
            found[path] = decode(source.read(path, head=_MOST_BYTES))
            if path.endswith(".md"):
                pending.append((posixpath.dirname(path), found[path]))
    return found


def _named_documents(source: Source, text: str, folder: str, home: str) -> Iterator[str]:
    """Yield the subject's documents that a text in `folder` names. `home` is the skill's folder."""
    for word in _document_names(text):
        # What starts with a slash follows a variable for the skill's folder or the plugin's.
        bases = (home, ".") if word.startswith("/") else (folder, home)
        written = unquote(word).lstrip("/")
        for path in (join(base or ".", written) for base in bases):
            if path.isprintable() and not path.startswith("../") and source.status(path) == "file":
                yield path
                break


@cached_by_text
def _document_names(text: str) -> tuple[str, ...]:
    """Return the words of a text that end as a document's name does, sorted."""
    dotted = " ".join([run for run in text.split() if "." in run])
    words = {word.rstrip(".") for word in _WORD.findall(dotted) if len(word) < 250}
    return tuple(sorted(word for word in words if word.lower().endswith(_DOCUMENTS)))
