"""One line of a ledger, or its head. What is hashed is the bytes as they lie, never a re-serialisation."""

import hashlib
import hmac
import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from context_report._util.errors import ContextReportError
from context_report.ledger.keys import Key

RECORD, HEAD = b"context-report:ledger-record:v1", b"context-report:ledger-head:v1"

_ENDING = re.compile(rb',"hash":"([0-9a-f]{64})","mac":(?:null|"([0-9a-f]{64})")\}\n')
_LONGEST_ENDING = 160


class LedgerError(ContextReportError):
    """A ledger is not as its writers left it, or is not this key's."""


class Line(NamedTuple):
    fields: dict[str, Any]
    hash: str
    mac: bytes | None

    def made_with(self, key: Key, domain: bytes) -> bool:
        return hmac.compare_digest(self.mac or b"", key.mac(domain, self.hash.encode()))


def encode(fields: Mapping[str, Any], key: Key | None, domain: bytes) -> tuple[bytes, str]:
    """The line, and its hash."""
    body = json.dumps(fields, separators=(",", ":"), allow_nan=False).encode()[:-1]
    digest = hashlib.sha256(body).hexdigest()
    mac = b'"%s"' % key.mac(domain, digest.encode()) if key else b"null"
    return b'%s,"hash":"%s","mac":%s}\n' % (body, digest.encode(), mac), digest


def decode(line: bytes) -> Line | None:
    """None unless every byte of it is as it was written."""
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
