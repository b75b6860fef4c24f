"""Asks each MCP server for its tools once, and explains one that does not connect."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from context_report._util.text import counted, short, some
from context_report.artifacts.components import Launch, Server
from context_report.probes.execution.diagnosis import diagnose, lacks_download, over_limit
from context_report.probes.execution.installation import Installation, may_have_stalled
from context_report.probes.execution.run_problems import NEEDS_NETWORK, RunProblem, TriedCommand
from context_report.probes.execution.startup_faults import location_variables, programs_needed
from context_report.probes.servers.mcp_client import list_tools
from context_report.probes.servers.protocol import Listing
from context_report.probes.servers.tool_schemas import check_tools, server_finding
from context_report.profiles.profile import Profile
from context_report.sandbox import Run
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, GapCode


@dataclass
class ServerTrial:
    """What we learned from starting one server."""

    server: Server
    problem: RunProblem | None = None
    """Why it did not get as far as a tool list, if it did not."""
    tools: list[dict[str, Any]] = field(default_factory=list)
    """The tools that reach the model."""
    instructions: str = ""
    conformance: list[Finding] = field(default_factory=list)
    reachability: list[Finding] = field(default_factory=list)
    programs: list[str] = field(default_factory=list)
    """The programs from outside the artifact that it needs."""
    started: bool = False

    @property
    def launches(self) -> Sequence[Launch]:
        """The programs that the server starts."""
        return self.server.launches

    @property
    def is_remote(self) -> bool:
        """Whether our own process sent the requests, so that nothing ran in the sandbox."""
        return self.server.url is not None


def try_server(installation: Installation, server: Server) -> ServerTrial:
    """Start a server in a fresh copy, or connect to a remote one, and check its handshake and its tools."""
    if server.url is None:
        installation.sandbox.reset()
        listing = list_tools(installation, server)
        if listing.failure and listing.run and may_have_stalled(listing.run):
            installation.sandbox.reset()
            listing = list_tools(installation, server)
        problem = _why_not_connected(installation, server, listing) if listing.failure else None
    else:
        from context_report.probes.servers.remote import list_remote_tools

        listing, problem = list_remote_tools(installation, server)
    trial = ServerTrial(server, problem, programs=programs_needed(server.launches), started=True)
    if trial.problem:
        if trial.problem.finding:
            trial.reachability.append(trial.problem.finding)
        return trial
    trial.instructions = installation.neutral(listing.instructions)
    profile = installation.profile
    checked = check_tools(profile, server, _for_the_model(profile, listing.tools), trial.instructions)
    trial.tools = list(checked.kept.values())
    trial.conformance = checked.conformance
    trial.reachability = checked.reachability
    unread = _for_the_model(profile, listing.unread)
    if unread:
        stop = "reads only the first page" if profile.servers.paging == "first" else "stops at an empty cursor"
        cause = f"{profile.title} {stop} of its tool list, and misses {counted(len(unread), 'tool')}."
        fix = "List every tool on one page."
        trial.reachability.append(server_finding(server, FindingId.TOOL_PAGE_UNREAD, "error", cause, fix))
    if listing.ignores_discovery and not listing.stray:  # Stray text may have garbled its answer.
        cause = f"it does not answer `server/discover`, so {profile.title} waits before it sends `initialize`."
        fix = "Answer an unknown method with error -32601."
        trial.conformance.append(server_finding(server, FindingId.SERVER_IGNORES_DISCOVERY, "note", cause, fix))
    if listing.stray:
        cause = (
            f"it writes a line that is not JSON-RPC to stdout ({installation.diagnostic(listing.stray[0], 60)}). "
            "That breaks the transport's rules, and strict clients drop the connection."
        )
        trial.conformance.append(server_finding(server, FindingId.SERVER_STDOUT, "warning", cause, "Log to stderr."))
    return trial


def time_to_list(installation: Installation, server: Server) -> float | None:
    """Return the milliseconds until a server has listed its tools once more, or None if it does not."""
    if server.url is None:
        listing = list_tools(installation, server)
        return None if listing.failure else listing.elapsed_ms
    from context_report.probes.servers.remote import list_remote_tools

    listing, problem = list_remote_tools(installation, server)
    return None if problem else listing.elapsed_ms


def _for_the_model(profile: Profile, tools: list[Any]) -> list[Any]:
    return [tool for tool in tools if not (profile.servers.hides_app_tools and _is_for_app_only(tool))]


def _is_for_app_only(tool: object) -> bool:
    match tool:
        case {"_meta": {"ui": {"visibility": list(audiences)}}}:
            return "model" not in audiences
    return False


def _why_not_connected(installation: Installation, server: Server, listing: Listing) -> RunProblem:
    run = listing.run
    assert run
    tried = _tried_command(installation, server)
    if listing.fix:
        return tried.broken(FindingId.SERVER_HANDSHAKE, f"{installation.redacted(str(listing.failure))}.", listing.fix)
    misdeclared = _declaration_fault(installation, server, tried, run)
    if misdeclared:
        return misdeclared
    if run.stopped not in (None, "timeout"):
        return over_limit(tried, run)
    said = "\n".join([run.stderr, listing.error, *listing.stray[:5]])
    problem = None
    if run.exit_code is not None or listing.answered:
        problem = diagnose(installation, tried, replace(run, exit_code=run.exit_code or 1, stderr=said))
    # A crash may only be the result of a variable that the user would have set.
    if problem and not (server.unset and problem.finding and problem.finding.id == FindingId.CRASH):
        return problem
    if server.unset:
        names = some([short(name, 40) for name in server.unset])
        return RunProblem.our_limit(GapCode.NEEDS_SETTING, f"it needs {names}; pass that with --env.")
    lack = lacks_download(installation, server.launches)
    if lack:
        return lack
    if run.sought_network:
        return RunProblem.our_limit(GapCode.NEEDS_NETWORK, NEEDS_NETWORK)
    doubt = installation.installed_packages.doubt(server.launches) or _looks_for_its_install(installation, server)
    return doubt or _handshake_fault(installation, tried, listing, run, said)


def _looks_for_its_install(installation: Installation, server: Server) -> RunProblem | None:
    """A server may find its files by the name of its marketplace, which is the user's and not the one here."""
    folder = installation.profile.surroundings.installs_under
    if not (folder and installation.artifact.in_plugin and any(folder in word for word in server.argv)):
        return None
    reason = f"it looks for its files in ~/{folder} by its marketplace's name, and is not installed under that here."
    return RunProblem.our_limit(GapCode.INCONCLUSIVE, reason)


def _tried_command(installation: Installation, server: Server) -> TriedCommand:
    variables = [name for layout in installation.profile.layouts[:1] for name in layout.server_variables]
    root_variable = f"${{{variables[0]}}}" if variables else "<an absolute path>"
    in_plugin = installation.artifact.in_plugin
    return TriedCommand(short(server.name, 40), server.place, server.launches, server.unset, in_plugin, root_variable)


def _declaration_fault(installation: Installation, server: Server, tried: TriedCommand, run: Run) -> RunProblem | None:
    """Find a mistake in how the server's command is written."""
    program = server.argv[0]
    if " " in program.strip() and run.exit_code == 127 and not program.startswith("/"):
        cause = "`command` holds arguments, but no shell splits it, so no such program is found."
        fix = "Keep the program in `command`, and move the rest to `args`."
        return tried.broken(FindingId.SERVER_COMMAND, cause, fix)
    variables = location_variables(server.unset)
    if variables:
        title = installation.profile.title
        cause = f"{title} does not expand ${{{variables[0]}}} for this server, so its files are not found."
        return tried.broken(FindingId.VARIABLE_UNSET, cause, f"Use {tried.root_variable}.")
    return None


def _handshake_fault(
    installation: Installation, tried: TriedCommand, listing: Listing, run: Run, said: str
) -> RunProblem:
    """Describe a failed handshake that has no known cause. `said` is the server's stderr and stray output."""
    garbled = next((line for line in (*listing.stray, run.stdout) if line.strip()), "")
    if garbled and not listing.answered and run.exit_code is None:
        line = installation.diagnostic(garbled, 60)
        cause = f"{listing.failure}: its stdout is not JSON-RPC, a message to a line ({line})."
        return tried.broken(FindingId.SERVER_STDOUT, cause, "End each message with a newline, and log to stderr.")
    if run.stopped == "timeout":
        cause = f"{listing.failure} within our cap of {installation.options.timeout_cap:g} s (timed out)."
        fix = "Flush stdout after each message. If it is only slow, raise --timeout-cap."
        return tried.stuck(FindingId.SERVER_TIMEOUT, "warning", cause, fix)
    cause = str(listing.failure)
    if run.exit_code is not None and not listing.answered:
        cause += f", and exits {run.exit_code}"
    cause += f": {installation.diagnostic(said)}" if said.strip() else "."
    return tried.broken(FindingId.SERVER_HANDSHAKE, cause, "Start it by hand, and send it an `initialize` request.")
