"""DSSE envelopes around statements. Opening one needs no key, and proves nothing; `signatures` does the proving."""

import binascii
import json
from base64 import b64decode
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import parse_json, read_json
from context_report._util.text import short

PAYLOAD_TYPE = "application/vnd.in-toto+json"


def is_envelope(document: Any) -> bool:
    """A document with a `_type` is a statement, whatever else it holds."""
    return (
        isinstance(document, dict) and "payload" in document and "payloadType" in document and "_type" not in document
    )


def decoded(text: Any, what: str) -> bytes:
    """DSSE allows both alphabets of base64."""
    try:
        return b64decode(text.translate({ord("-"): "+", ord("_"): "/"}) + "=" * (-len(text) % 4), validate=True)
    except (binascii.Error, AttributeError, ValueError):
        raise InputError(f"the envelope's {what} is not base64") from None


def unwrap(document: Any) -> Any:
    """The statement in an envelope. Any other document is returned as it is."""
    if not is_envelope(document):
        return document
    if document["payloadType"] != PAYLOAD_TYPE:
        raise InputError(f"the envelope holds {short(document['payloadType'])!r}, not {PAYLOAD_TYPE}")
    try:
        return parse_json(decoded(document["payload"], "payload").decode())
    except (json.JSONDecodeError, UnicodeDecodeError):
        raise InputError("the envelope's payload is not JSON in UTF-8") from None


def read_signed_or_plain(path: Path) -> tuple[Any, dict[str, Any] | None]:
    """What a file says, and the envelope that it came in, if any. No signature is checked."""
    document = read_json(path)
    try:
        return unwrap(document), document if is_envelope(document) else None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
