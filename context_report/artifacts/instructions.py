"""Instruction files and rules, with what they import."""

import posixpath
import re
from pathlib import Path

from context_report._util.files import UTF16_MARKS
from context_report._util.text import short
from context_report.artifacts import markdown
from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.components import TextComponent, TextStatus
from context_report.artifacts.frontmatter import Frontmatter, parse_frontmatter
from context_report.artifacts.project_locations import fits
from context_report.artifacts.source import Source, join
from context_report.profiles.profile import TextRules
from context_report.profiles.templates import fill_text
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

_TEXT_FILE = re.compile(r".+\.(md|mdx|mdc|markdown|txt|rst|json|ya?ml|toml)", re.IGNORECASE)
_ANY_FILE = re.compile(r"[^*<{]+\.[A-Za-z]{1,5}")
_BINARY_FILE = re.compile(r".+\.(png|jpe?g|gif|webp|pdf|zip|ico|svg)", re.IGNORECASE)
_EVERYWHERE = ("**", "**/*", "*")
_SCOPE_KEYS = ("paths", "path", "globs", "glob", "applyto", "appliesto")
_RULE_SYNTAX = TextRules("", yaml="lenient", duplicate_keys=True)


def read_instructions(reader: ArtifactBuilder, path: str, *, is_rule: bool = False, nested: bool = False) -> None:
    """Read one instruction file and all that it imports.

    A rule's frontmatter says when it applies, and a `nested` file applies only to work in its folder.
    """
    seen = {reader.source.real(each) for each in (path, *(prose.place.path for prose in reader.prose if prose.loads))}
    pending = [(path, 0)]
    conditional = nested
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
        imports = markdown.imports(text)
        reader.limit(current, imports, "imports and mentions")
        for written, line in imports.items():
            target = _import_target(reader, path, Place(current, line), written, hops, seen)
            if target:
                pending.append((target, hops + 1))


def _text(reader: ArtifactBuilder, path: str) -> str | None:
    limit, place = reader.profile.instructions.max_bytes, Place(path)
    status: TextStatus = "dropped"
    if limit and reader.source.size(path) > limit:
        message = f"{path} is larger than {limit:,} bytes, so {reader.client} skips it."
        reader.rejected(FindingId.FILE_TOO_LARGE, place, message, "Shorten it.")
    elif (data := reader.data(path)) is None:
        status = "unread"
    elif data.startswith(UTF16_MARKS):
        message = f"{path} is UTF-16. {reader.client} reads it as UTF-8, so the model gets garbage."
        reader.rejected(FindingId.BAD_ENCODING, place, message, "Save it as UTF-8.")
    else:
        text = data.decode("utf-8-sig", "replace")
        if text.count("\ufffd") > data.count("\ufffd".encode()):
            message = f"{path} is not UTF-8, so some characters reach the model as U+FFFD."
            reader.tolerated(FindingId.BAD_ENCODING, place, message, "Save it as UTF-8.")
        if re.fullmatch(r"[\w./-]{1,200}\.md", text) and reader.source.exists(join(posixpath.dirname(path), text)):
            message = f"{path} holds only a file's name, as a symbolic link does when it is checked out as text."
            reader.unreached(FindingId.LINK_AS_TEXT, place, message, "Make it a link again, or an import.")
        return text
    reader.prose.append(TextComponent("instructions", path, place, status))
    return None


def _scope(reader: ArtifactBuilder, path: str, matter: Frontmatter) -> tuple[bool, str]:
    """Whether a rule applies only sometimes, and the line that announces it if so."""
    rules = reader.profile.instructions
    given: object = next((matter.fields[key] for key in rules.scope_keys if matter.fields.get(key)), [])
    globs = [glob.strip() for glob in (given if isinstance(given, list) else [given]) if isinstance(glob, str)]
    description = matter.string("description")
    if rules.always_key:
        conditional = matter.string(rules.always_key) != "true"
        if conditional and not globs and not description:
            message = (
                f"The rule has no `{rules.always_key}`, globs or description, so it applies only when a user names it."
            )
            reader.weakened(
                FindingId.RULE_NEVER_APPLIES, Place(path), message, "Say when it applies in its frontmatter."
            )
    else:
        conditional = bool(globs) and not (len(globs) == 1 and globs[0] in _EVERYWHERE)
    foreign = [key for key in matter.fields if key.lower().replace("_", "").replace("-", "") in _SCOPE_KEYS]
    if rules.scope_keys and not any(key in matter.fields for key in (*rules.scope_keys, rules.always_key)) and foreign:
        message = f"{reader.client} ignores `{short(foreign[0], 30)}`, so the rule is not limited to those files."
        place = Place(path, matter.line_of(foreign[0]))
        reader.tolerated(FindingId.FRONTMATTER_KEY_IGNORED, place, message, f"Write `{rules.scope_keys[0]}`.")
    values = {"scope": ", ".join(globs), "path": posixpath.basename(path), "description": description}
    return conditional, fill_text(rules.scoped_listing, values) if conditional else ""


def _add(reader: ArtifactBuilder, path: str, kind: str, text: str, listing: str, *, conditional: bool) -> None:
    rules = reader.profile.instructions
    status: TextStatus = "loaded"
    if rules.strips_comments:
        text = markdown.without_comments(text)
    data = text.encode()
    above = _bytes_above(reader, path) if rules.cut_at_bytes else 0
    if rules.cut_at_bytes and above + len(data) > rules.cut_at_bytes:
        text, status = data[: max(rules.cut_at_bytes - above, 0)].decode(errors="ignore"), "cut"
        shared = f", after {above:,} in the folders above it" if above else ""
        message = (
            f"{path} has {len(data):,} bytes{shared}; {reader.client} truncates project instructions at "
            f"{rules.cut_at_bytes:,} (`{rules.cap_setting}`), so the model never sees the text from this line on."
        )
        reader.weakened(
            FindingId.INSTRUCTIONS_CUT,
            Place(path, 1 + text.count("\n")),
            message,
            "Shorten it, or move detail into skills.",
        )
    elif not text.strip():
        reader.weakened(
            FindingId.INSTRUCTIONS_EMPTY,
            Place(path),
            f"{path} gives the model no text.",
            "Write in it, or remove it.",
        )
    sent = fill_text(rules.wrapper, {"path": path, "text": text.strip()}) if text.strip() else ""
    if conditional:
        reader.prose.append(TextComponent(kind, path, Place(path), "conditional", always=listing, on_demand=sent))
    else:
        reader.prose.append(TextComponent(kind, path, Place(path), status, always=sent))


def _bytes_above(reader: ArtifactBuilder, path: str) -> int:
    """What the files of the same name in the folders above, as far as the root, take of a shared cap."""
    source, name, total = reader.source, posixpath.basename(path), 0
    folder = posixpath.dirname(path) or "."
    while source.real(folder) != source.root and source.status(folder := join(folder, "..")) == "folder":
        if size := source.size(join(folder, name)):
            source.bind(join(folder, name))
            total += size
    return total


def _is_file_name(source: Source, folder: str, written: str) -> bool:
    """Whether an `@word` was meant as a file, and is no user, scoped package or address."""
    if "://" in written or "@" in written:
        return False
    if written.lower().endswith((".md", ".mdc", ".mdx")) or "/" not in written:
        return bool(_TEXT_FILE.fullmatch(written))
    top = written.partition("/")[0]
    if top in ("", "~"):
        return bool(_TEXT_FILE.fullmatch(written))
    return bool(_ANY_FILE.fullmatch(written)) and source.exists(join(folder, top))


def _import_target(
    reader: ArtifactBuilder, top: str, place: Place, written: str, hops: int, seen: set[Path]
) -> str | None:
    """The file that an `@path` brings in, or None after reporting why it brings in nothing."""
    rules, source = reader.profile.instructions, reader.source
    location = join(source.location or ".", top) if source.is_folder else source.location or top
    followed = rules.import_hops and not any(
        fits(each, rules.no_imports_in) for each in (posixpath.basename(top), location)
    )
    shown = f"@{short(written)}"
    looks_like_file = _is_file_name(source, posixpath.dirname(place.path), written)
    if written.startswith(("~", "/")):
        if followed and looks_like_file:
            message = f"{shown} points outside the project, so it loads for no one else, if at all."
            reader.weakened(
                FindingId.IMPORT_OUTSIDE, place, message, "Move the file into the project and use a relative path."
            )
        return None
    target = join(posixpath.dirname(place.path), written)
    status = source.status(target)
    if not followed:
        if status == "file" and looks_like_file:
            message = f"{reader.client} does not expand {shown} here: the model gets the name, not the text."
            reader.weakened(FindingId.IMPORT_NOT_FOLLOWED, place, message, "Put the text in this file.")
    elif status == "outside":
        if looks_like_file:
            reader.outside(target)
        # With no root given, the project may well reach further than the folder that we may read.
        if looks_like_file and source.location is not None:
            message = f"{shown} points outside the project, so {reader.client} silently drops it."
            fix = "Move the file into the project."
            reader.weakened(FindingId.IMPORT_OUTSIDE, place, message, fix)
    elif status == "folder":
        return None
    elif status != "file":
        if looks_like_file:
            message = (
                f"The import {shown} does not exist (paths are relative to the importing file, and case-sensitive), "
                "so it is silently dropped."
            )
            reader.unreached(
                FindingId.IMPORT_MISSING, place, message, "Mend the path, or put it in backticks if it is no import."
            )
    elif not _BINARY_FILE.fullmatch(written) and source.real(target) not in seen:
        if hops < rules.import_hops:
            seen.add(source.real(target))
            return target
        message = (
            f"{shown} is import hop {hops + 1}; {reader.client} follows only {rules.import_hops}, so it is dropped."
        )
        reader.unreached(FindingId.IMPORT_TOO_DEEP, place, message, "Import it from a file nearer the top.")
    return None
