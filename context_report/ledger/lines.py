"""Encodes and decodes one line of a ledger, or its head.

The hash covers the bytes on disk, never a re-serialisation. It leaves out the line ending, which git may turn to CRLF.
"""

import hashlib
import hmac
import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from context_report._util.errors import ContextReportError
from context_report.ledger.keys import Key

RECORD, HEAD = b"context-report:ledger-record:v1", b"context-report:ledger-head:v1"

_ENDING = re.compile(rb',"hash":"([0-9a-f]{64})","mac":(?:null|"([0-9a-f]{64})")\}\r?\n')
_LONGEST_ENDING = 160


class LedgerError(ContextReportError):
    """A ledger is not as its writers left it, or was authenticated with another key."""


class Line(NamedTuple):
    """A decoded line whose hash is correct. Its MAC has not been checked yet."""

    fields: dict[str, Any]
    hash: str
    mac: bytes | None

    def made_with(self, key: Key, domain: bytes) -> bool:
        """Tell whether the line's MAC was made with this key."""
        return hmac.compare_digest(self.mac or b"", key.mac(domain, self.hash.encode()))


def encode(fields: Mapping[str, Any], key: Key | None, domain: bytes) -> tuple[bytes, str]:
    """Return the line for these fields, and its hash."""
    body = json.dumps(fields, separators=(",", ":"), allow_nan=False).encode()[:-1]
    digest = hashlib.sha256(body).hexdigest()
    mac = b'"%s"' % key.mac(domain, digest.encode()) if key else b"null"
    return b'%s,"hash":"%s","mac":%s}\n' % (body, digest.encode(), mac), digest


def decode(line: bytes) -> Line | None:
    """Decode a line, or return None unless its hash matches every byte of it."""
    ending = _ENDING.search(line, max(len(line) - _LONGEST_ENDING, 0))
    if not ending or ending.end() != len(line):
        return None
    body = line[: ending.start()]
    digest = hashlib.sha256(body).hexdigest()
    if digest.encode() != ending[1]:
        return None
    try:
        return Line(json.loads(body + b"}"), digest, ending[2])
    except (ValueError, RecursionError):
        return None
