"""Tells a provider's outage, which says nothing about a request, from the other ways in which a call can fail."""

import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from context_report._util.nested import dig
from context_report.llm.protocol import Outage, OutageKind
from context_report.llm.replies import complaint

_KINDS_BY_CODE: dict[str, OutageKind] = {
    "billing_error": "credit",
    "billing_hard_limit_reached": "credit",
    "insufficient_quota": "credit",
    "rate_limit_error": "rate-limit",
    "rate_limit_exceeded": "rate-limit",
    "api_error": "server",
    "overloaded_error": "server",
    "server_error": "server",
}
_NO_CREDIT_AT_ANTHROPIC = ("credit balance is too low", "reached your specified")
"""Anthropic gives an empty balance, or a spending limit, the status and the type of any invalid request."""


def outage_of_refusal(status: int, body: object, headers: Mapping[str, str]) -> Outage | None:
    """Return the outage that an HTTP error shows, if it shows one. `body` is its JSON."""
    out_of_credit = status == 400 and any(words in complaint(body) for words in _NO_CREDIT_AT_ANTHROPIC)
    if status == 402 or out_of_credit or _kind_named_in(body) == "credit":
        return Outage("credit")
    if status == 429:
        return Outage("rate-limit", retry_after(headers))
    if status >= 500:
        return Outage("server", retry_after(headers))
    return None


def outage_in_reply(document: object) -> Outage | None:
    """Return the outage that an error shows which came after the status 200, as in the middle of a stream."""
    kind = _kind_named_in(document)
    return Outage(kind, may_have_cost=True) if kind else None


def _kind_named_in(body: object) -> OutageKind | None:
    """Read an error's `code` and `type`. An SDK may have taken the error out of its wrapper."""
    error = dig(body, "error") or body
    kinds = (_KINDS_BY_CODE.get(str(dig(error, field))) for field in ("code", "type"))
    return next(filter(None, kinds), None)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that a response asks its client to wait, if it asks."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * unit)
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
