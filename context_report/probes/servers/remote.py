"""Connects to a remote MCP server, and says why one gave no tool list.

A server that cannot be reached, is out of order or wants a login says nothing about the artifact, and is unmeasured.
"""

from http import HTTPStatus
from typing import NamedTuple

import httpx2

from context_report._util.text import short, some
from context_report.artifacts.components import Server
from context_report.probes.execution.installation import Installation
from context_report.probes.execution.run_problems import RunProblem
from context_report.probes.servers.http_transports import OtherOrigin, ServerSentEvents, StreamableHttp, TooMuchData
from context_report.probes.servers.protocol import Listing, read_listing
from context_report.probes.servers.tool_schemas import server_finding
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import GapCode

_LOGIN = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
_NO_ENDPOINT = (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED, HTTPStatus.GONE)
_CHECK_ENTRY = "Check the `url`, and that `type` names the transport that it serves."


class RemoteListing(NamedTuple):
    """What a remote server listed, or else the problem that kept it from that."""

    listing: Listing
    problem: RunProblem | None = None


def list_remote_tools(installation: Installation, server: Server) -> RemoteListing:
    """Connect to a server at its URL, and read its tool list."""
    if server.transport == "ws":
        return _unmeasured(GapCode.NOT_RUNNABLE, "it is a WebSocket server, to which we do not connect.")
    if server.unset:
        names = some([short(name, 40) for name in server.unset])
        return _unmeasured(GapCode.NEEDS_SETTING, f"it needs {names}; pass that with --env.")
    try:
        listing = _connect(installation, server)
    except httpx2.HTTPStatusError as error:
        return _refused(server, error.response)
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol, httpx2.LocalProtocolError, UnicodeError):
        return _unmeasured(GapCode.NOT_RUNNABLE, "its `url` and headers do not make an HTTP request that we can send.")
    except httpx2.TimeoutException:
        return _unmeasured(
            GapCode.STOPPED, f"it did not answer within our cap of {installation.options.timeout_cap:g} s."
        )
    except httpx2.HTTPError as error:
        return _unmeasured(GapCode.NEEDS_NETWORK, f"it cannot be reached from here ({type(error).__name__}).")
    except OtherOrigin:
        return _unmeasured(GapCode.INCONCLUSIVE, "it sends us to another origin, perhaps to log in; we do not follow.")
    except TooMuchData:
        return _unmeasured(GapCode.STOPPED, "its answer is larger than we read.")
    if not listing.failure:
        return RemoteListing(listing)
    failure = installation.redacted(listing.failure)
    if listing.fix:
        return _broken(server, f"{failure}.", listing.fix)
    if listing.error:
        said = installation.diagnostic(listing.error)
        return _unmeasured(GapCode.INCONCLUSIVE, f"{failure}, and may want a login: {said}")
    return _unmeasured(GapCode.INCONCLUSIVE, f"{failure}: what its URL returns is not MCP, and may be a login page.")


def _connect(installation: Installation, server: Server) -> Listing:
    """Use the entry's transport. If it names none, a client that has SSE tries that second."""
    assert server.url is not None
    profile, timeout = installation.profile, installation.options.timeout_cap
    if server.transport != "sse":
        try:
            with StreamableHttp(server.url, server.headers, timeout) as http:
                return read_listing(http, profile, discover=profile.servers.discovers, timeout=timeout)
        except httpx2.HTTPStatusError as error:
            may_be_sse = server.transport is None and "sse" in profile.servers.types
            if not may_be_sse or error.response.status_code not in (HTTPStatus.BAD_REQUEST, *_NO_ENDPOINT):
                raise
    with ServerSentEvents(server.url, server.headers, timeout) as events:
        return read_listing(events, profile, discover=False, timeout=timeout)


def _refused(server: Server, response: httpx2.Response) -> RemoteListing:
    status = response.status_code
    if status in _LOGIN or "www-authenticate" in response.headers:
        return _unmeasured(GapCode.NEEDS_SETTING, f"it wants a login (HTTP {status}), and we do not log in.")
    if status in _NO_ENDPOINT:
        return _broken(server, f"its URL answers HTTP {status}, so the client finds no MCP server there.", _CHECK_ENTRY)
    return _unmeasured(GapCode.INCONCLUSIVE, f"it answers HTTP {status}.")


def _unmeasured(code: GapCode, reason: str) -> RemoteListing:
    return RemoteListing(Listing(), RunProblem.our_limit(code, reason))


def _broken(server: Server, cause: str, fix: str) -> RemoteListing:
    finding = server_finding(server, FindingId.SERVER_HANDSHAKE, "error", cause, fix)
    return RemoteListing(Listing(), RunProblem("broken", cause, finding, GapCode.BROKEN))
