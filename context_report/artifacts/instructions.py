"""Reads instruction files and rules, and follows their `@path` imports as far as the client does."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from context_report._util.text import short
from context_report.artifacts import markdown
from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.cited_files import check_links
from context_report.artifacts.components import TextComponent, TextStatus
from context_report.artifacts.encoding import cut_to_bytes, decode, first_invalid_line, is_utf16
from context_report.artifacts.frontmatter import Frontmatter, parse_frontmatter
from context_report.artifacts.ignored_files import is_local_settings
from context_report.artifacts.project_locations import fits
from context_report.artifacts.rule_globs import check_globs
from context_report.artifacts.source import Source, join
from context_report.profiles.profile import TextRules
from context_report.profiles.templates import fill_text
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

_TEXT_FILE = re.compile(r".+\.(md|mdx|mdc|markdown|txt|rst|json|ya?ml|toml)", re.IGNORECASE)
_ANY_FILE = re.compile(r"[^*<{]+\.[A-Za-z]{1,5}")
_PLACEHOLDER = re.compile(r"<[\w-]+>|\{\{")
_BINARY_FILE = re.compile(r".+\.(png|jpe?g|gif|webp|pdf|zip|ico|svg)", re.IGNORECASE)
_EVERYWHERE = ("**", "**/*", "*")
_SCOPE_KEYS = ("paths", "path", "globs", "glob", "applyto", "appliesto")
_RULE_SYNTAX = TextRules("", yaml="lenient", duplicate_keys=True)


def read_instructions(builder: ArtifactBuilder, path: str, *, is_rule: bool = False, nested: bool = False) -> None:
    """Read one instruction file and all that it imports.

    A rule's frontmatter says when it applies, and a `nested` file applies only to work in its folder.
    """
    rules = builder.profile.instructions
    sent = [component.place.path for component in builder.prose if component.loads and component.is_sent_whole]
    loaded = [] if rules.repeats_imports else sent
    seen = {builder.source.real(each) for each in (path, *loaded)}
    follows_imports = _follows_imports(builder, path)
    pending = [(path, 0)]
    conditional = nested
    while pending:
        current, hops = pending.pop(0)
        text = _read_text(builder, current)
        if text is None:
            continue
        body, listing = text, ""
        globs: list[str] = []
        if is_rule and not hops:
            matter = parse_frontmatter(text, _RULE_SYNTAX)
            conditional, listing = _rule_scope(builder, current, matter)
            body, globs = matter.body, _scope_globs(matter, rules.scope_keys)
        _add_component(builder, current, "import" if hops else "instructions", body, listing, conditional=conditional)
        if conditional and globs:
            builder.prose[-1] = replace(builder.prose[-1], globs=tuple(globs))
        check_links(builder, current, text)
        imports = markdown.imports(text)
        builder.enforce_limit(current, imports, "imports and mentions")
        for written, line in imports.items():
            place = Place(current, line)
            target = _import_target(builder, place, written, followed=follows_imports)
            if target and _check_hop(builder, place, written, target, hops, seen):
                seen.add(builder.source.real(target))
                pending.append((target, hops + 1))
                if rules.repeats_imports:
                    _add_own_copy(builder, target)


def _add_own_copy(builder: ArtifactBuilder, path: str) -> None:
    """Add the copy of an imported file that the client also sends because it looks for that file by name."""
    is_added = any(other.kind == "instructions" and other.place.path == path for other in builder.prose)
    if not is_added and (builder.source.location_of(path) or path) in builder.profile.instructions.files:
        text = decode(builder.read_bytes(path) or b"")
        _add_component(builder, path, "instructions", text, "", conditional=False)


def _read_text(builder: ArtifactBuilder, path: str) -> str | None:
    """Return a file's text, or None after recording why the model gets none of it."""
    limit, place = builder.profile.instructions.max_bytes, Place(path)
    if limit and builder.source.size(path) > limit:
        message = f"{path} is larger than {limit:,} bytes, so {builder.client} skips it."
        builder.rejected(FindingId.FILE_TOO_LARGE, place, message, "Shorten it.")
        builder.prose.append(TextComponent("instructions", path, place, "dropped"))
        return None
    data = builder.read_bytes(path)
    if data is None:
        builder.prose.append(TextComponent("instructions", path, place, "unread"))
        return None
    if is_utf16(data):
        message = f"{path} is UTF-16. {builder.client} reads it as UTF-8, so the model gets garbage."
        builder.rejected(FindingId.BAD_ENCODING, place, message, "Save it as UTF-8.")
        builder.prose.append(TextComponent("instructions", path, place, "dropped"))
        return None
    if first_invalid_line(data):
        message = f"{path} is not UTF-8, so some characters reach the model as U+FFFD."
        builder.tolerated(FindingId.BAD_ENCODING, place, message, "Save it as UTF-8.")
    text = decode(data)
    if re.fullmatch(r"[\w./-]{1,200}\.md", text) and builder.source.exists(join(posixpath.dirname(path), text)):
        message = f"{path} holds only a file's name, as a symbolic link does when it is checked out as text."
        builder.unreached(FindingId.LINK_AS_TEXT, place, message, "Make it a link again, or an import.")
    return text


def _rule_scope(builder: ArtifactBuilder, path: str, matter: Frontmatter) -> tuple[bool, str]:
    """Return whether a rule applies only sometimes, and if so the line that announces it to the model."""
    rules = builder.profile.instructions
    globs = _scope_globs(matter, rules.scope_keys)
    description = matter.string("description")
    if rules.always_key:
        conditional = matter.string(rules.always_key) != "true"
        if conditional and not globs and not description:
            message = (
                f"The rule has no `{rules.always_key}`, globs or description, so it applies only when a user names it."
            )
            fix = "Say when it applies in its frontmatter."
            builder.weakened(FindingId.RULE_NEVER_APPLIES, Place(path), message, fix)
    else:
        everywhere = len(globs) == 1 and globs[0] in _EVERYWHERE
        conditional = bool(globs) and not everywhere
    _check_scope_key(builder, path, matter)
    if not conditional:
        return False, ""
    # A rule with a description may be picked by the model, and a plugin's rule is for projects that we do not see.
    if globs and not builder.is_plugin and not (rules.always_key and description):
        key = next(key for key in rules.scope_keys if matter.fields.get(key))
        check_globs(builder, Place(path, matter.line_of(key)), globs)
    values = {"scope": ", ".join(globs), "path": posixpath.basename(path), "description": description}
    return True, fill_text(rules.scoped_listing, values)


def _scope_globs(matter: Frontmatter, keys: Sequence[str]) -> list[str]:
    """Return the globs under the first of `keys` that has a value."""
    given: object = next((matter.fields[key] for key in keys if matter.fields.get(key)), [])
    globs = given if isinstance(given, list) else [given]
    return [glob.strip() for glob in globs if isinstance(glob, str)]


def _check_scope_key(builder: ArtifactBuilder, path: str, matter: Frontmatter) -> None:
    """Report a rule that is limited to some files only by a key which this client does not read."""
    rules = builder.profile.instructions
    if not rules.scope_keys or any(key in matter.fields for key in (*rules.scope_keys, rules.always_key)):
        return
    foreign = [key for key in matter.fields if key.lower().replace("_", "").replace("-", "") in _SCOPE_KEYS]
    if foreign:
        message = f"{builder.client} ignores `{short(foreign[0], 30)}`, so the rule is not limited to those files."
        place = Place(path, matter.line_of(foreign[0]))
        builder.tolerated(FindingId.FRONTMATTER_KEY_IGNORED, place, message, f"Write `{rules.scope_keys[0]}`.")


def _add_component(
    builder: ArtifactBuilder, path: str, kind: str, text: str, listing: str, *, conditional: bool
) -> None:
    """Add a file's text as the client sends it: without comments if it strips them, cut at its cap, and wrapped."""
    rules = builder.profile.instructions
    status: TextStatus = "loaded"
    if rules.strips_comments:
        text = markdown.without_comments(text)
    size = len(text.encode())
    above = _bytes_above(builder, path) if rules.cut_at_bytes else 0
    if rules.cut_at_bytes and above + size > rules.cut_at_bytes:
        text, status = cut_to_bytes(text, max(rules.cut_at_bytes - above, 0)), "cut"
        shared = f", after {above:,} in the folders above it" if above else ""
        message = (
            f"{path} has {size:,} bytes{shared}; {builder.client} truncates project instructions at "
            f"{rules.cut_at_bytes:,} (`{rules.cap_setting}`), so the model never sees the text from this line on."
        )
        builder.weakened(
            FindingId.INSTRUCTIONS_CUT,
            Place(path, 1 + text.count("\n")),
            message,
            "Shorten it, or move detail into skills.",
        )
    elif not text.strip():
        builder.weakened(
            FindingId.INSTRUCTIONS_EMPTY,
            Place(path),
            f"{path} gives the model no text.",
            "Write in it, or remove it.",
        )
    sent = fill_text(rules.wrapper, {"path": path, "text": text.strip()}) if text.strip() else ""
    if conditional:
        builder.prose.append(TextComponent(kind, path, Place(path), "conditional", always=listing, on_demand=sent))
    else:
        builder.prose.append(TextComponent(kind, path, Place(path), status, always=sent))


def _bytes_above(builder: ArtifactBuilder, path: str) -> int:
    """Return how much of a shared cap the files of the same name take in the folders above, as far as the root."""
    source, name, total = builder.source, posixpath.basename(path), 0
    folder = posixpath.dirname(path) or "."
    while source.real(folder) != source.root:
        folder = join(folder, "..")
        if source.status(folder) != "folder":
            break
        size = source.size(join(folder, name))
        if size:
            source.bind(join(folder, name))
            total += size
    return total


def _is_file_name(source: Source, folder: str, written: str) -> bool:
    """Return whether an `@word` was meant as a file, and is no user, scoped package, address or placeholder."""
    if "://" in written or "@" in written or _PLACEHOLDER.search(written):
        return False
    if written.lower().endswith((".md", ".mdc", ".mdx")) or "/" not in written:
        return bool(_TEXT_FILE.fullmatch(written))
    top = written.partition("/")[0]
    if top in ("", "~"):
        return bool(_TEXT_FILE.fullmatch(written))
    return bool(_ANY_FILE.fullmatch(written)) and source.exists(join(folder, top))


def _follows_imports(builder: ArtifactBuilder, path: str) -> bool:
    """Return whether the client expands the imports that start from this file."""
    rules, source = builder.profile.instructions, builder.source
    names = (posixpath.basename(path), source.location_of(path) or path)
    return bool(rules.import_hops) and not any(fits(name, rules.no_imports_in) for name in names)


def _import_target(builder: ArtifactBuilder, place: Place, written: str, *, followed: bool) -> str | None:
    """Return the file that an `@path` brings in. If it brings in none and was meant to, report why."""
    source, folder = builder.source, posixpath.dirname(place.path)
    meant_as_file = _is_file_name(source, folder, written)
    if written.startswith(("~", "/")):
        if followed and meant_as_file:
            message = f"@{short(written)} points outside the project, so it loads for no one else, if at all."
            fix = "Move the file into the project and use a relative path."
            builder.weakened(FindingId.IMPORT_OUTSIDE, place, message, fix)
        return None
    target = join(folder, written)
    if source.status(target) == "file" and followed:
        return target
    if meant_as_file:
        _report_lost_import(builder, place, written, target, followed=followed)
    return None


def _report_lost_import(builder: ArtifactBuilder, place: Place, written: str, target: str, *, followed: bool) -> None:
    shown, status = f"@{short(written)}", builder.source.status(target)
    if not followed:
        if status == "file":
            message = f"{builder.client} does not expand {shown} here: the model gets the name, not the text."
            builder.weakened(FindingId.IMPORT_NOT_FOLLOWED, place, message, "Put the text in this file.")
    elif status == "outside":
        builder.report_outside(target)
        # With no root given, the project may well reach further than the folder that we may read.
        if builder.source.location is not None:
            message = f"{shown} points outside the project, so {builder.client} silently drops it."
            builder.weakened(FindingId.IMPORT_OUTSIDE, place, message, "Move the file into the project.")
    elif builder.source.is_left_out(target) and is_local_settings(place.path):
        builder.not_read(target, f"git ignores it, as it does {short(place.path)}; pass --files all.")
    elif builder.source.is_left_out(target):
        message = f"The import {shown} is dropped for everyone else, because git ignores it."
        builder.unreached(FindingId.IMPORT_MISSING, place, message, "Commit it, or import it from a local file.")
    elif status != "folder":
        message = (
            f"The import {shown} does not exist (paths are relative to the importing file, and case-sensitive), "
            "so it is silently dropped."
        )
        fix = "Mend the path, or put it in backticks if it is no import."
        builder.unreached(FindingId.IMPORT_MISSING, place, message, fix)


def _check_hop(builder: ArtifactBuilder, place: Place, written: str, target: str, hops: int, seen: set[Path]) -> bool:
    """Return whether an imported file is text that is still to be read. Report it if it is a hop too far."""
    if _BINARY_FILE.fullmatch(written) or builder.source.real(target) in seen:
        return False
    most_hops = builder.profile.instructions.import_hops
    if hops < most_hops:
        return True
    message = (
        f"@{short(written)} is import hop {hops + 1}; {builder.client} follows only {most_hops}, so it is dropped."
    )
    builder.unreached(FindingId.IMPORT_TOO_DEEP, place, message, "Import it from a file nearer the top.")
    return False
