"""Keys and addresses, and every spelling in which a server might hand a secret back."""

import json
import os
import re
from base64 import b64encode
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from context_report._util.errors import InputError, UnavailableError
from context_report.llm.protocol import Model


def read_key(model: Model, variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    # Neither refusal repeats what it was given, which may be a key.
    if not key and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable):
        raise UnavailableError(
            f"{model.label}: apiKeyEnv names no variable that is set. Give the variable's name, never the key itself"
        )
    if not key:
        raise UnavailableError(f"{model.label} needs a key, and {variable} is not set. Export it and run again")
    if not (key.isascii() and key.isprintable()):
        raise UnavailableError(f"{model.label}: {variable} holds characters that no key has. Set it again")
    return key


def check_url(model: Model, url: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        usable = False
    if not usable:
        raise InputError(f"{model.label}: the base URL is not an HTTP address. Write it as http://HOST:PORT/PATH")


def secrets_of(*keys: str, url: str | None = None) -> set[str]:
    found = set(keys)
    parts = urlsplit(url or "")
    if parts.username or parts.password:
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        found |= {parts.netloc.rpartition("@")[0], password or user, b64encode(f"{user}:{password}".encode()).decode()}
    found |= {value for name, value in parse_qsl(parts.query) if re.search("key|token|secret|sig|pass", name, re.I)}
    quoted = {json.dumps(secret)[1:-1] for secret in found}
    escaped = {secret.replace("/", r"\/") for secret in quoted}
    return {*found, *quoted, *escaped, *(quote(secret, safe="") for secret in found)} - {""}
