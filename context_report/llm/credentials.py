"""Looks up a model's address and key, and lists every spelling in which a server might echo a secret."""

import json
import os
import re
from base64 import b64encode
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from context_report._util.errors import InputError, UnavailableError
from context_report.llm.protocol import Model

_ANTHROPIC_URL = "https://api.anthropic.com"
_ANTHROPIC_KEY, _ANTHROPIC_TOKEN = "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"


@dataclass(frozen=True)
class Credentials:
    """The address of a model's API, and the key for it. The key is empty for a server that needs none."""

    url: str = field(repr=False)
    key: str = field(repr=False)
    is_bearer_token: bool = False
    """The key is the user's ANTHROPIC_AUTH_TOKEN, which is sent in another header than an API key."""

    @property
    def secrets(self) -> set[str]:
        """Every spelling of the key, and of any secret in the address."""
        return secrets_of(self.key, url=self.url)


def credentials_of(model: Model, *, keyless: bool = False, allow_token: bool = False) -> Credentials:
    """Look up a model's address and key in its settings, and then in its provider's usual variables.

    With `keyless` no key is read. With `allow_token`, ANTHROPIC_AUTH_TOKEN serves where there is no API key.
    Raises `UnavailableError` if the address or the key is missing, and `InputError` if the address is not HTTP.
    """
    url, variable = model.base_url, model.api_key_env
    is_token = False
    if model.provider == "anthropic":
        url = url or os.environ.get("ANTHROPIC_BASE_URL") or _ANTHROPIC_URL
        if not variable:
            is_token = allow_token and bool(os.environ.get(_ANTHROPIC_TOKEN)) and not os.environ.get(_ANTHROPIC_KEY)
            variable = _ANTHROPIC_TOKEN if is_token else _ANTHROPIC_KEY
    if not url:
        raise UnavailableError(f"{model.label} has no address; give it a baseUrl")
    check_url(model, url)
    key = _read_key(model, variable) if variable and not keyless else ""
    return Credentials(url, key, is_token)


def _read_key(model: Model, variable: str) -> str:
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
    """Raise `InputError` unless the URL is an HTTP address. The message does not repeat it."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        usable = False
    if not usable:
        raise InputError(f"{model.label}: the base URL is not an HTTP address. Write it as http://HOST:PORT/PATH")


def secrets_of(*keys: str, url: str | None = None) -> set[str]:
    """Return the keys and any secret in the URL, each as it is and as JSON or a URL would escape it."""
    found = set(keys)
    parts = urlsplit(url or "")
    if parts.username or parts.password:
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        found |= {parts.netloc.rpartition("@")[0], password or user, b64encode(f"{user}:{password}".encode()).decode()}
    found |= {value for name, value in parse_qsl(parts.query) if re.search("key|token|secret|sig|pass", name, re.I)}
    in_json = {json.dumps(secret)[1:-1] for secret in found}
    with_escaped_slashes = {secret.replace("/", r"\/") for secret in in_json}
    in_urls = {quote(secret, safe="") for secret in found}
    return (found | in_json | with_escaped_slashes | in_urls) - {""}
