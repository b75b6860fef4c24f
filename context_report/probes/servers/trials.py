"""Starting each stdio MCP server once, and explaining one that does not connect."""

from dataclasses import dataclass, field, replace
from typing import Any

from context_report._util.text import short, some
from context_report.artifacts.components import Server
from context_report.probes.execution.diagnosis import diagnose, overran
from context_report.probes.execution.installation import Installation
from context_report.probes.execution.run_problems import NEEDS_NETWORK, RunProblem, TriedCommand
from context_report.probes.execution.startup_faults import LOCATION_VARIABLE, programs_of
from context_report.probes.servers.mcp_client import Listing, list_tools
from context_report.probes.servers.tool_schemas import check_tools
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, GapCode


@dataclass
class ServerTrial:
    server: Server
    problem: RunProblem | None = None
    tools: list[dict[str, Any]] = field(default_factory=list)
    instructions: str = ""
    conformance: list[Finding] = field(default_factory=list)
    reachability: list[Finding] = field(default_factory=list)
    programs: list[str] = field(default_factory=list)
    started: bool = False


def try_server(stage: Installation, server: Server) -> ServerTrial:
    stage.box.reset()
    listing = list_tools(stage, server)
    trial = ServerTrial(server, _trouble(stage, server, listing) if listing.failure else None, started=True)
    trial.programs = sorted({program for launch in server.launches for program in programs_of(launch)})
    if trial.problem:
        trial.reachability += [trial.problem.finding] if trial.problem.finding else []
        return trial
    if stray := listing.stray:
        message = (
            f"{short(server.name, 40)}: it writes a line that is not JSON-RPC to stdout "
            f"({stage.diagnostic(stray[0], 60)}). "
            "That breaks the transport's rules, and strict clients drop the connection."
        )
        trial.conformance.append(Finding(FindingId.SERVER_STDOUT, "warning", server.place, message, "Log to stderr."))
    trial.instructions = stage.neutral(listing.instructions)
    trial.tools, trial.conformance[:0], trial.reachability = check_tools(
        stage.profile, server, listing.tools, trial.instructions
    )
    return trial


def _trouble(stage: Installation, server: Server, listing: Listing) -> RunProblem:
    run = listing.run
    assert run
    variables = stage.profile.layouts[0].server_variables
    root = f"${{{variables[0]}}}" if variables else "<an absolute path>"
    suspect = TriedCommand(
        short(server.name, 40), server.place, server.launches, server.unset, stage.artifact.in_plugin, root
    )
    if " " in server.argv[0].strip() and run.exit_code == 127 and not server.argv[0].startswith("/"):
        cause = "`command` holds arguments, but no shell splits it, so no such program is found."
        return suspect.broken(
            FindingId.SERVER_COMMAND, cause, "Keep the program in `command`, and move the rest to `args`."
        )
    if located := [name for name in server.unset if LOCATION_VARIABLE.search(name)]:
        cause = f"{stage.profile.title} does not expand ${{{located[0]}}} for this server, so its files are not found."
        return suspect.broken(FindingId.VARIABLE_UNSET, cause, f"Use {root}.")
    if run.stopped not in (None, "timeout"):
        return overran(suspect, run)
    said = "\n".join([run.stderr, *listing.stray[:5]])
    ended = run.exit_code is not None or listing.answered
    problem = diagnose(stage, suspect, replace(run, exit_code=run.exit_code or 1, stderr=said)) if ended else None
    # A crash may only be the result of a variable that the user would have set.
    if problem and not (server.unset and problem.finding and problem.finding.id == FindingId.CRASH):
        return problem
    if server.unset:
        return RunProblem.our_limit(
            GapCode.NEEDS_SETTING, f"it needs {some([short(name, 40) for name in server.unset])}; pass that with --env."
        )
    if not stage.options.network and any(launch.downloads for launch in server.launches):
        return RunProblem.our_limit(GapCode.NEEDS_NETWORK, NEEDS_NETWORK)
    garbled = next((line for line in (*listing.stray, run.stdout) if line.strip()), "")
    if garbled and not listing.answered and run.exit_code is None:
        cause = f"{listing.failure}: its stdout is not JSON-RPC, a message to a line ({stage.diagnostic(garbled, 60)})."
        return suspect.broken(FindingId.SERVER_STDOUT, cause, "End each message with a newline, and log to stderr.")
    if run.stopped == "timeout":
        cause = f"{listing.failure} within our cap of {stage.options.timeout_cap:g} s (timed out)."
        return suspect.stuck(
            FindingId.SERVER_TIMEOUT,
            "warning",
            cause,
            "Flush stdout after each message. If it is only slow, raise --timeout-cap.",
        )
    exited = f", and exits {run.exit_code}" if run.exit_code is not None and not listing.answered else ""
    detail = f": {stage.diagnostic(said)}" if said.strip() else "."
    return suspect.broken(
        FindingId.SERVER_HANDSHAKE,
        f"{listing.failure}{exited}{detail}",
        "Start it by hand, and send it an `initialize` request.",
    )
