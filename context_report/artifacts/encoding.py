"""Decodes a subject's files as the clients do: always as UTF-8, whatever the file is really written in.

Our own files and the user's input files are decoded by `_util.files`, which accepts UTF-16 too.
"""

import codecs


def decode(data: bytes, *, keep_bom: bool = False) -> str:
    """Decode bytes as UTF-8, with U+FFFD for whatever is invalid.

    A byte order mark is dropped, unless `keep_bom` says that the reader would see it, as a shell does.
    """
    return data.decode("utf-8" if keep_bom else "utf-8-sig", "replace")


def is_utf16(data: bytes) -> bool:
    """Return whether the bytes start with a byte order mark of UTF-16."""
    return data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def has_bom(data: bytes) -> bool:
    """Return whether the bytes start with the byte order mark of UTF-8."""
    return data.startswith(codecs.BOM_UTF8)


def first_invalid_line(data: bytes) -> int | None:
    """Return the number of the first line that is not valid UTF-8, or None if all are."""
    try:
        data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        return 1 + data.count(b"\n", 0, error.start)
    return None


def cut_to_bytes(text: str, limit: int) -> str:
    """Return the whole characters of `text` that fit in `limit` bytes of UTF-8."""
    return text.encode()[:limit].decode(errors="ignore")
