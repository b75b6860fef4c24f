"""Reads our own and the user's input files, and writes files atomically. `artifacts` reads a subject's files."""

import json
import os
import re
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from context_report._util.errors import InputError
from context_report._util.text import encodable, short

MAX_OWN_FILE_BYTES = 64 * 1024 * 1024

_FIRST_READ_BYTES = 1 << 16  # A read allocates all that it asks for, which takes longer than reading a small file.
_STRING_OR_CONSTANT = re.compile(r'"(?:[^"\\]|\\.)*+"|(NaN|Infinity)')
_PairsHook = Callable[[list[tuple[str, Any]]], Any]


def decode_text(data: bytes, errors: str = "strict") -> str:
    """Decode one of our own or the user's input files: UTF-8 or UTF-16, with or without a byte order mark."""
    return data.decode(json.detect_encoding(data), errors)


def read_text(path: Path) -> str:
    """Read UTF-8 or UTF-16 text, with or without a byte order mark."""
    try:
        with path.open("rb") as file:
            data = file.read(_FIRST_READ_BYTES)
            if len(data) == _FIRST_READ_BYTES:
                data += file.read(MAX_OWN_FILE_BYTES)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if len(data) > MAX_OWN_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_OWN_FILE_BYTES >> 20} MiB")
    try:
        return decode_text(data)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8") from None


def read_within(root: Path, path: str, most_bytes: int = 1_000_000) -> str | None:
    """Return a file's text with its own line ends, or None unless it is a small, readable file within the root."""
    try:
        file = (root / path).resolve()
        if file.is_relative_to(root.resolve()) and file.is_file() and file.stat().st_size <= most_bytes:
            return file.read_bytes().decode(errors="replace")
    except (OSError, RuntimeError, ValueError):
        pass  # A loop of links, or a name that no file can have.
    return None


def is_clutter(folder: str | Path, name: str) -> bool:
    """Tell whether an entry of a folder was left by another tool, as macOS's `._*` and `.ipynb_checkpoints` are.

    Every hidden folder counts, except in an ablation's run, where a folder is named after its subject.
    """
    if not name.startswith("."):
        return False
    if name.startswith(("._", ".#")):
        return True
    return os.path.isdir(os.path.join(folder, name)) and not os.path.isfile(os.path.join(folder, "manifest.json"))


def visible_files(folder: Path, pattern: str) -> list[Path]:
    """Return the sorted matches of a glob, less the clutter of other tools and all that lies in it."""

    def is_visible(path: Path) -> bool:
        steps = (path, *path.parents)[: len(path.relative_to(folder).parts)]
        return not any(is_clutter(step.parent, step.name) for step in steps)

    return sorted(filter(is_visible, folder.glob(pattern)))


def _refuse_constant(text: str, name: str) -> NoReturn:
    at = next(match.start() for match in _STRING_OR_CONSTANT.finditer(text) if match[1])
    raise json.JSONDecodeError(f"{name} is not a JSON value", text, at)


def parse_json(text: str, object_pairs_hook: _PairsHook | None = None) -> Any:
    """Parse strict JSON. Every failure, deep nesting included, is a `json.JSONDecodeError`."""
    try:
        return json.loads(
            text, parse_constant=lambda name: _refuse_constant(text, name), object_pairs_hook=object_pairs_hook
        )
    except (json.JSONDecodeError, InputError):
        raise
    except RecursionError:
        raise json.JSONDecodeError("nested too deeply", text, 0) from None
    except ValueError:
        raise json.JSONDecodeError("a number is too long", text, 0) from None


def refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build an object for `parse_json`, or raise `InputError` if it has a key twice."""
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise InputError(f'the key "{short(key, 40)}" is given twice in one object')
    return dict(pairs)


def read_json(path: Path, *, unambiguous: bool = False) -> Any:
    """Read a JSON file, or raise `InputError` with the line and the cause.

    With `unambiguous`, a key that is given twice and a number too large for a float are refused as well: a person
    would approve one value, and we would use another.
    """
    text = read_text(path)
    try:
        document = parse_json(text, refuse_repeated_keys if unambiguous else None)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: not valid JSON at line {error.lineno}: {_json_mistake(error)}") from None
    if unambiguous:
        try:
            json.dumps(document, allow_nan=False)
        except ValueError:
            raise InputError(f"{path}: a number in it is too large") from None
    return document


def _json_mistake(error: json.JSONDecodeError) -> str:
    """The parser says only what it expected, which does not name the common slips."""
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not before and not rest.strip():
        return "the file is empty"
    if rest.startswith(("//", "/*", "#")):
        return "JSON allows no comments"
    if rest.startswith("```"):
        return "remove the Markdown fence around it"
    if before.endswith(",") and rest.startswith(("]", "}")):
        return f"JSON allows no comma before the closing {rest[0]}"
    return error.msg


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file, or raise `InputError` with the cause."""
    import tomllib

    text = re.sub(r"\r\n?", "\n", read_text(path))
    try:
        document = tomllib.loads(text)
        _check_integers(document)
    except (ValueError, RecursionError) as error:
        cause = str(error)[:160] if isinstance(error, ValueError) else "nested too deeply"
        raise InputError(f"{path}: not valid TOML: {cause}") from None
    return document


def _check_integers(value: Any) -> None:
    """TOML's integers have 64 bits. `tomllib` takes longer ones, which can be neither printed nor made a float."""
    if isinstance(value, int) and value.bit_length() > 64:
        raise ValueError("a number is too long")
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            _check_integers(item)


def encodable_json(value: Any) -> Any:
    """Return a JSON value with every string in it made `encodable`."""
    if isinstance(value, str):
        return value if value.isascii() else encodable(value)
    if isinstance(value, dict):
        return {encodable_json(key): encodable_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [encodable_json(item) for item in value]
    return value


def dump_json(value: Any) -> str:
    """Return a value as the JSON text that our files hold."""
    return json.dumps(value, indent=1, allow_nan=False) + "\n"


def write_text(path: Path, text: str) -> None:
    """Write text as UTF-8, as `write_bytes` does."""
    write_bytes(path, text.encode())


def write_bytes(path: Path, data: bytes) -> None:
    """Write a file so that a reader, or a crash, sees all of the old content or all of the new."""
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # A device or a pipe cannot be replaced.
            return
        path = Path(os.path.realpath(path))
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{os.urandom(8).hex()}.partial")
        try:
            with partial.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


def append_line(path: Path, line: str) -> None:
    """Add a line, and return once it is on disk. One that a crash cut short is ended first, and so stays apart."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            if file.read(1) not in (b"", b"\n"):
                line = f"\n{line}"
            file.write(f"{line}\n".encode())
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


def cache_folder() -> Path:
    """Return our folder in the user's cache."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "context-report"


def now() -> str:
    """Return the time in UTC, as our files give it."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
