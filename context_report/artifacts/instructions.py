"""Instruction files and rules, with what they import."""

import codecs
import posixpath
import re
from fnmatch import fnmatchcase
from pathlib import Path

from context_report.artifacts import markdown
from context_report.artifacts.frontmatter import Frontmatter, parse_frontmatter
from context_report.artifacts.model import Prose, ProseStatus
from context_report.artifacts.reader import Reader
from context_report.artifacts.source import join
from context_report.statement.rows import Place, short
from context_report.targets.profile import ProseRules
from context_report.targets.templates import fill_text

_TEXT_FILE = re.compile(r".+\.(md|mdx|mdc|markdown|txt|rst|json|ya?ml|toml)", re.IGNORECASE)
_BINARY_FILE = re.compile(r".+\.(png|jpe?g|gif|webp|pdf|zip|ico|svg)", re.IGNORECASE)
_EVERYWHERE = ("**", "**/*", "*")
_RULE_SYNTAX = ProseRules("", yaml="lenient", duplicate_keys=True)


def read_instructions(reader: Reader, path: str, *, is_rule: bool = False) -> None:
    """Read one instruction file and all that it imports. A rule's frontmatter says when it applies."""
    seen = {reader.source.real(path)}
    pending = [(path, 0)]
    conditional = False
    while pending:
        current, hops = pending.pop(0)
        text = _text(reader, current)
        if text is None:
            continue
        listing = ""
        if is_rule and not hops:
            matter = parse_frontmatter(text, _RULE_SYNTAX)
            conditional, listing = _scope(reader, current, matter)
            body = matter.body
        else:
            body = text
        _add(reader, current, "import" if hops else "instructions", body, listing, conditional=conditional)
        for written, line in markdown.imports(text):
            target = _import_target(reader, path, Place(current, line), written, hops, seen)
            if target:
                pending.append((target, hops + 1))


def _text(reader: Reader, path: str) -> str | None:
    limit, place = reader.profile.instructions.max_bytes, Place(path)
    status: ProseStatus = "dropped"
    if limit and reader.source.size(path) > limit:
        message = f"{path} is larger than {limit:,} bytes, so {reader.client} skips it."
        reader.rejected("file-too-large", place, message, "Shorten it.")
    elif (data := reader.data(path)) is None:
        status = "unread"
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        message = f"{path} is UTF-16. {reader.client} reads it as UTF-8, so the model gets garbage."
        reader.rejected("bad-encoding", place, message, "Save it as UTF-8.")
    else:
        text = data.decode("utf-8-sig", "replace")
        if text.count("\ufffd") > data.count("\ufffd".encode()):
            message = f"{path} is not UTF-8, so some characters reach the model as U+FFFD."
            reader.tolerated("bad-encoding", place, message, "Save it as UTF-8.")
        return text
    reader.prose.append(Prose("instructions", path, place, status))
    return None


def _scope(reader: Reader, path: str, matter: Frontmatter) -> tuple[bool, str]:
    """Whether a rule applies only sometimes, and the line that announces it if so."""
    rules = reader.profile.instructions
    given: object = next((matter.fields[key] for key in rules.scope_keys if matter.fields.get(key)), [])
    globs = [glob.strip() for glob in (given if isinstance(given, list) else [given]) if isinstance(glob, str)]
    description = matter.string("description")
    if rules.always_key:
        conditional = matter.fields.get(rules.always_key) is not True
        if conditional and not globs and not description:
            message = (
                f"The rule has no `{rules.always_key}`, globs or description, so it applies only when a user names it."
            )
            reader.weakened("rule-never-applies", Place(path), message, "Say when it applies in its frontmatter.")
    else:
        conditional = bool(globs) and not (len(globs) == 1 and globs[0] in _EVERYWHERE)
    values = {"scope": ", ".join(globs), "path": posixpath.basename(path), "description": description}
    return conditional, fill_text(rules.scoped_listing, values) if conditional else ""


def _add(reader: Reader, path: str, kind: str, text: str, listing: str, *, conditional: bool) -> None:
    rules = reader.profile.instructions
    status: ProseStatus = "loaded"
    if rules.strips_comments:
        text = markdown.without_comments(text)
    data = text.encode()
    if rules.cut_at_bytes and len(data) > rules.cut_at_bytes:
        text, status = data[: rules.cut_at_bytes].decode(errors="ignore"), "cut"
        message = (
            f"{path} has {len(data):,} bytes; {reader.client} truncates project instructions at "
            f"{rules.cut_at_bytes:,} (`{rules.cap_setting}`), so the model never sees the text from this line on."
        )
        reader.weakened(
            "instructions-cut",
            Place(path, 1 + text.count("\n")),
            message,
            "Shorten it, or move detail into skills.",
        )
    if not text.strip():
        reader.weakened(
            "instructions-empty",
            Place(path),
            f"{path} gives the model no text.",
            "Write in it, or remove it.",
        )
    sent = fill_text(rules.wrapper, {"path": path, "text": text.strip()}) if text.strip() else ""
    if conditional:
        reader.prose.append(Prose(kind, path, Place(path), "conditional", always=listing, on_demand=sent))
    else:
        reader.prose.append(Prose(kind, path, Place(path), status, always=sent))


def _import_target(reader: Reader, top: str, place: Place, written: str, hops: int, seen: set[Path]) -> str | None:
    """The file that an `@path` brings in, or None after reporting why it brings in nothing."""
    rules, source = reader.profile.instructions, reader.source
    followed = rules.import_hops and not any(fnmatchcase(posixpath.basename(top), name) for name in rules.no_imports_in)
    shown = f"@{short(written)}"
    looks_like_file = bool(_TEXT_FILE.fullmatch(written)) and "://" not in written
    if written.startswith(("~", "/")):
        if followed and looks_like_file:
            message = f"{shown} points outside the project, so it loads for no one else, if at all."
            reader.weakened("import-outside", place, message, "Move the file into the project and use a relative path.")
        return None
    target = join(posixpath.dirname(place.path), written)
    status = source.status(target)
    if not followed:
        if status == "file" and looks_like_file:
            message = f"{reader.client} does not expand {shown} here: the model gets the name, not the text."
            reader.weakened("import-not-followed", place, message, "Put the text in this file.")
    elif status == "outside":
        if looks_like_file:
            reader.outside(target)
    elif status != "file":
        if looks_like_file:
            message = f"The import {shown} does not exist (paths are relative to the importing file), so it is silently dropped."
            reader.unreached(
                "import-missing", place, message, "Mend the path, or put it in backticks if it is no import."
            )
    elif not _BINARY_FILE.fullmatch(written) and source.real(target) not in seen:
        if hops < rules.import_hops:
            seen.add(source.real(target))
            return target
        message = (
            f"{shown} is import hop {hops + 1}; {reader.client} follows only {rules.import_hops}, so it is dropped."
        )
        reader.unreached("import-too-deep", place, message, "Import it from a file nearer the top.")
    return None


def check_fallback(reader: Reader, name: str) -> bool:
    """Whether the client reads `name` although a file that outranks it sits beside it."""
    source = reader.source
    rivals = [
        rival
        for rival in reader.profile.instructions.fallbacks.get(name, ())
        if source.status(rival) == "file" and source.size(rival)
    ]
    for rival in rivals:
        source.bind(rival)
        trial = Reader(source, reader.profile, reader.name)
        read_instructions(trial, rival)
        if any(source.real(prose.place.path) == source.real(name) for prose in trial.prose):
            return True
        if source.size(rival) == source.size(name) and source.read(rival, head=1 << 20) == source.read(
            name, head=1 << 20
        ):
            return True
    if rivals:
        imports = reader.profile.instructions.import_hops
        fix = f"Add a line `@{name}` to {rivals[0]}." if imports else f"Merge them, or remove {rivals[0]}."
        message = f"{rivals[0]} sits beside {name} and does not import it, so {reader.client} reads only {rivals[0]}."
        reader.unreached("instructions-shadowed", Place(name), message, fix)
        reader.prose.append(Prose("instructions", name, Place(name), "shadowed"))
    return not rivals
