"""Finds or creates the secret that authenticates a ledger.

The environment variables are plan-auditor's, so that one key serves both tools.
"""

import hashlib
import hmac
import os
from dataclasses import dataclass, field
from pathlib import Path

from context_report._util.errors import InputError
from context_report.statement.digests import is_within

KEY_VARIABLE = "PLAN_AUDITOR_HMAC_KEY"
KEY_FILE_VARIABLE = "PLAN_AUDITOR_HMAC_KEY_FILE"

_MIN_BYTES, _MAX_BYTES = 32, 1 << 16


@dataclass(frozen=True)
class Key:
    """An HMAC secret, and the file that it was read from, if any."""

    secret: bytes = field(repr=False)
    file: Path | None = None

    @property
    def id(self) -> str:
        """Return a short digest that names the key without revealing it."""
        return hashlib.sha256(self.secret).hexdigest()[:16]

    def mac(self, domain: bytes, digest: bytes) -> bytes:
        """Return the HMAC-SHA256 of a digest, in hex. The `domain` keeps a record's MAC from passing for a head's."""
        return hmac.digest(self.secret, domain + b"\0" + digest, "sha256").hex().encode()


def find_key(folder: Path, file: str | os.PathLike[str] | None = None) -> Key | None:
    """Return the key in `file`, or else the one that the environment gives, if any. It may not lie in `folder`."""
    if file is None:
        text, file = os.environ.get(KEY_VARIABLE), os.environ.get(KEY_FILE_VARIABLE)
        if text and file:
            raise InputError(f"both {KEY_VARIABLE} and {KEY_FILE_VARIABLE} are set; unset one")
        if not file:
            return _long_enough(Key(os.fsencode(text)), KEY_VARIABLE) if text else None
    path = Path(file).expanduser()
    if is_within(path, folder) or is_within(path.parent, folder):
        raise InputError(f"{path}: the key lies inside {folder}, where whoever does the work can read it; move it out")
    try:
        with path.open("rb") as opened:
            secret = opened.read(_MAX_BYTES).strip()
    except OSError as error:
        raise InputError(f"{path}: the key cannot be read: {error.strerror}") from None
    return _long_enough(Key(secret, Path(os.path.realpath(path))), path)


def _long_enough(key: Key, source: object) -> Key:
    if len(key.secret) < _MIN_BYTES:
        raise InputError(f"{source}: a key needs {_MIN_BYTES} bytes or more; `openssl rand -hex 32` makes one")
    return key


def new_key_file(path: Path) -> None:
    """Write a random key that only its owner can read. An existing file is never overwritten."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="ascii") as file:
            file.write(os.urandom(32).hex() + "\n")
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None
