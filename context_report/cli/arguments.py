"""The commands and their flags."""

import argparse
import textwrap
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from context_report._util.tokens import DEFAULT_TOKENIZER, V01_TOKENIZER
from context_report._version import __version__
from context_report.cli import ablations, auditor, campaigns, findings, measurement, repository, trials, verification
from context_report.probes.defaults import DEFAULT_PRODUCER, DEFAULT_SAMPLES, DEFAULT_TIMEOUT_CAP, SANDBOX_MODES
from context_report.profiles.targets import DEFAULT_TARGET, TARGETS
from context_report.statement.schema import MEASURED_KINDS

_Adder = Callable[[Callable[[argparse.Namespace], int]], argparse.ArgumentParser]

_TARGET_HELP = f"the agent: {', '.join(TARGETS)} (default: {DEFAULT_TARGET})"
_TABLES = (
    "rows",
    "findings",
    "latency",
    "tokens",
    "parts",
    "guards",
    "entries",
    "live",
    "calibrations",
    "efficacy",
    "campaigns",
    "completions",
    "trials",
)
_PREFETCH_HELP = "first download the packages that npx, uvx, uv run and bunx name"
_NO_BATTERY_HELP = "show guards no calls, which leaves the row x-guard unmeasured"
_JSON_HELP = "print the result as JSON"
_EXIT_CODES = "Exit codes: 0 done or proven; 1 a check failed; 2 refused or bad input; 3 undetermined."
_AUDIENCES = {
    "for authors": ("check", "diff", "cases", "explain", "produce", "show", "doctor"),
    "for catalog maintainers": ("catalog", "table", "sign", "verify", "gate", "calibrate"),
    "for researchers": ("ingest", "lift", "run", "judge", "compare", "efficacy", "ingest-eval", "campaign", "auditor"),
}


def parser() -> argparse.ArgumentParser:
    """Build the parser of every command."""
    top = argparse.ArgumentParser(
        prog="context-report",
        description="Measure whether an agent's artifacts load, how they break, and what they cost.",
        usage="%(prog)s [-h] [--version] COMMAND ...",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = top.add_subparsers(required=True, prog=top.prog, metavar="COMMAND", help=argparse.SUPPRESS)
    command = partial(_add_command, subparsers)

    repository.add_check_flags(command(repository.check), _path)
    repository.add_diff_flags(command(repository.diff), _path)

    produce = command(measurement.produce)
    add = produce.add_argument
    add("--subject", required=True, type=_path, metavar="PATH", help="the artifact: a file or a folder")
    add("--kind", choices=MEASURED_KINDS, help="default: detected from the subject")
    add("--target", help=_TARGET_HELP)
    add("--out", type=_path, metavar="FILE", help="write the statement here, not to stdout")
    _input_flags(produce)
    add("--client-version", metavar="VERSION", help="the target's version, to record")
    _measuring_flags(produce, sandbox="auto", root="the subject's folder")

    cases = command(measurement.cases)
    add = cases.add_argument
    add("path", type=_path, metavar="PATH", help="the artifact that holds the guard")
    add("--kind", choices=MEASURED_KINDS, help="default: detected from the subject")
    add("--target", help=_TARGET_HELP)
    add("--out", type=_path, metavar="FILE", help="write the cases to this new file, not to stdout")
    add("--root", type=_path, metavar="FOLDER", help="the project that holds it (default: its own folder)")
    add("--profile", type=_path, metavar="FILE", help="a profile of your own: for a shipped client, or for any other")
    _starting_flags(cases)

    add = command(measurement.show).add_argument
    add("path", type=_path, metavar="FILE|STORE")
    add("--format", choices=("text", "markdown", "sarif", "html"), default="text", help="default: text")
    add("--out", type=_path, metavar="FILE", help="write it here, not to stdout")
    add("--subject", type=_path, metavar="PATH", help="where the subject lies in its repository, for SARIF's paths")

    catalog = command(measurement.catalog)
    add = catalog.add_argument
    add("path", type=_path, metavar="PATH", help="a marketplace, a folder of artifacts or a project")
    add("--out", required=True, type=_path, metavar="STORE", help="the store's folder; made if need be")
    add("--target", action="append", help=f"{_TARGET_HELP}; repeatable")
    add("--name", help="the catalog's name in the store (default: the marketplace's or the folder's)")
    add("--jobs", type=int, help="entries measured at once (default: one for each processor)")
    add("--only", action="append", metavar="NAME", help="measure just this entry, and keep the rest; repeatable")
    add("--fetch", action="store_true", help="clone remote entries, at their pinned commit")
    add("--force", action="store_true", help="measure again even what has not changed")
    add("--scheduler", metavar="ADDRESS", help="run the jobs on the workers of this Dask scheduler")
    _measuring_flags(catalog, sandbox="require", root="the catalog")

    add = command(measurement.table).add_argument
    add("store", type=_path, metavar="STORE")
    add("--format", choices=("csv", "json", "markdown"), default="csv", help="default: csv")
    add(
        "--of",
        choices=_TABLES,
        default="rows",
        help="which table (default: rows)",
    )

    command(findings.explain).add_argument("id", metavar="ID", help="such as script-missing")
    _verification_commands(command)

    calibrate = command(measurement.calibrate)
    add = calibrate.add_argument
    add("--target", help=_TARGET_HELP)
    _client_flags(calibrate)
    add("--out", type=_path, metavar="STORE", help="keep the result in this store; made if need be")
    add("--write-profile", type=_path, metavar="FILE", help="write the profile, amended to fit what was seen")
    add("--json", action="store_true", help=_JSON_HELP)

    command(measurement.doctor).add_argument("--json", action="store_true", help=_JSON_HELP)
    _ablation_commands(command)
    auditor.add_commands(subparsers.add_parser("auditor", description=auditor.auditor.__doc__))
    campaign = subparsers.add_parser("campaign", description=campaigns.SUMMARY)
    _campaign_commands(partial(_add_command, campaign.add_subparsers(required=True, metavar="COMMAND")))
    top.epilog = _commands_by_audience(subparsers.choices)
    return top


def _commands_by_audience(commands: Mapping[str, argparse.ArgumentParser]) -> str:
    """Return the part of `--help` that lists the commands, grouped by who uses them."""
    lines = []
    for audience, names in _AUDIENCES.items():
        lines.append(f"commands {audience}:")
        for name in names:
            summary = commands[name].description or ""
            lines += textwrap.wrap(summary, 79, initial_indent=f"  {name:<13}", subsequent_indent=" " * 15)
        lines.append("")
    return "\n".join([*lines, *textwrap.wrap(_EXIT_CODES, 79)])


def _add_command(subparsers: Any, run: Callable[[argparse.Namespace], int]) -> argparse.ArgumentParser:
    name = run.__name__.strip("_").replace("_", "-")
    each: argparse.ArgumentParser = subparsers.add_parser(name, help=run.__doc__, description=run.__doc__)
    each.add_argument("--verbose", action="store_true", help="show tracebacks")
    each.set_defaults(run=run)
    return each


def _campaign_commands(command: _Adder) -> None:
    add = command(campaigns.tasks).add_argument
    add("repository", type=_path, metavar="REPO", help="a local clone of a Python project whose tests pytest can run")
    add("--out", type=_path, default="tasks.jsonl", metavar="FILE", help="a new file (default: tasks.jsonl)")
    add("--limit", type=int, default=30, metavar="N", help="stop at this many tasks, newest first (default: 30)")
    add("--setup", metavar="LINE", help="a shell line that installs what the tests need into $CAMPAIGN_ENV")
    add("--setup-files", nargs="*", metavar="PATH", help="show the setup only these, so that commits share its result")
    add("--network", action="store_true", help="give the setup the network")

    add = command(campaigns.preflight).add_argument
    add("spec", type=_path, metavar="SPEC")
    add("--json", action="store_true", help=_JSON_HELP)

    add = command(campaigns.lock).add_argument
    add("spec", type=_path, metavar="SPEC")
    add("--out", required=True, type=_path, metavar="DIR", help="the campaign's folder; made if need be")

    add = command(campaigns.run).add_argument
    add("dir", type=_path, metavar="DIR")
    add("--jobs", type=int, default=1, metavar="N", help="make so many attempts at once (default: 1)")
    add("--dry-run", action="store_true", help="estimate the attempts, the cost and the smallest effect; call nothing")

    add = command(campaigns.import_).add_argument
    add("dir", type=_path, metavar="DIR")
    add("file", type=_path, metavar="FILE", help="JSON Lines, one for each piece of work")

    add = command(campaigns.report).add_argument
    add("dir", type=_path, metavar="DIR|SPEC")
    add("--json", action="store_true", help=_JSON_HELP)

    add = command(campaigns.sign).add_argument
    add("dir", type=_path, metavar="DIR")
    add("--key", required=True, type=_path, metavar="PEM", help="a private Ed25519 or P-256 key")

    add = command(campaigns.verify).add_argument
    add("dir", type=_path, metavar="DIR")
    add("--key", type=_path, metavar="PEM", help="also check that this public key signed it")
    add("--json", action="store_true", help=_JSON_HELP)


def _verification_commands(command: _Adder) -> None:
    add = command(verification.sign).add_argument
    add("file", type=_path, metavar="STATEMENT")
    add("--key", required=True, type=_path, metavar="PEM", help="a private Ed25519 or P-256 key")
    add("--out", type=_path, metavar="FILE", help="write the envelope here, not to stdout")

    verify = command(verification.verify)
    add = verify.add_argument
    add("file", type=_path, metavar="FILE")
    add("--key", type=_path, metavar="PEM", help="also check that this public key signed it")
    add("--subject", type=_path, metavar="PATH", help="also check that the statement is about these bytes")
    add("--root", type=_path, metavar="FOLDER", help="the project or catalog that holds it (default: its own folder)")
    add("--json", action="store_true", help=_JSON_HELP)
    add("--rederive", action="store_true", help="also measure it again, in the sandbox; the flags below are for that")
    _input_flags(verify)
    _client_flags(verify)
    add("--tokenizer", metavar="NAME", help="the one that it was counted with, if that is not built in")
    add("--network", action="store_true", help="allow the network, if it was measured with it")
    add("--prefetch", action="store_true", help="allow downloading packages, if it was measured with that")
    add("--timeout-cap", type=float, metavar="SECONDS", help="the one that it was measured with, if not recorded")
    add("--transcripts", type=_path, metavar="FOLDER", help="of its efficacy row (default: those beside the file)")

    add = command(verification.gate).add_argument
    add("path", type=_path, metavar="STATEMENT|STORE")
    add("--policy", required=True, type=_path, metavar="FILE", help="your thresholds, in TOML")
    add("--baseline", type=_path, metavar="STATEMENT|STORE", help="fail only on what has got worse since this")
    add("--json", action="store_true", help=_JSON_HELP)


def _ablation_commands(command: _Adder) -> None:
    add = command(ablations.run).add_argument
    add("manifest", type=_path, metavar="MANIFEST")
    add("--dry-run", action="store_true", help="print the calls, the tokens and the tasks that a lift needs")
    add("--base-rate", type=float, metavar="RATE", help="for --dry-run: the share that pass without the rule, 0 to 1")
    add("--spread", type=float, default=0.0, metavar="SD", help="for --dry-run: how the lift varies between tasks")
    add("--n", type=int, help="trials of each task in each arm, in place of the manifest's nPerArm")
    add("--resume", action="store_true", help="go on with the latest unfinished run, or with --run-id")
    add("--run-id", metavar="ID", help="default: the time")
    add("--max-calls", type=int, metavar="N", help="stop after this many calls, the judge's included, and exit 3")
    add("--max-tokens", type=int, metavar="N", help="stop before more tokens than this are expected, and exit 3")

    add = command(ablations.judge).add_argument
    add("out", type=_path, metavar="OUT")
    add("--judge", metavar="PROVIDER/ID", help="default: the run's own judge, or else code alone")
    add("--base-url", metavar="URL", help="where that judge is served")
    add("--api-key-env", metavar="NAME", help="the variable that holds its key")
    add("--run", dest="run_id", metavar="ID", help="default: the latest")

    add = command(ablations.compare).add_argument
    add("out", type=_path, metavar="OUT")
    add("--by", choices=("model", "subject"), default="model", help="what the lines are (default: %(default)s)")
    add("--judged", action="store_true", help="prefer what `judge` wrote")
    add("--run", dest="run_id", metavar="ID", help="default: the latest")
    add("--history", action="store_true", help="every run, as Markdown")
    add("--rules", action="store_true", help="the history of each rule")

    trials.add_ingest_flags(command(trials.ingest), _path)
    trials.add_lift_flags(command(trials.lift), _path)

    add = command(ablations.ingest_eval).add_argument
    add("result", type=_path, metavar="RESULT", help="its aggregate-result.json")
    add("--subject", required=True, type=_path, metavar="PATH", help="the artifact that was evaluated")
    add("--model", required=True, help="the model that it was evaluated with")
    add("--kind", choices=MEASURED_KINDS, help="default: detected from the subject")
    add("--target", default=DEFAULT_TARGET, help=_TARGET_HELP)
    add("--client-version", metavar="VERSION", help="the target's version, to record")
    add("--out", type=_path, metavar="FILE", help="write the statement here, not to stdout")

    add = command(ablations.efficacy).add_argument
    add("paths", nargs="*", type=_path, metavar="PATH", help="default: CLAUDE.md, AGENTS.md and the like, here")
    add("--model", help="the model to measure")
    add("--backend", choices=("cli", "api", "transformers"), default="cli", help="claude, the Anthropic API, or local")
    add("--judge", metavar="PROVIDER/ID", help="default: the same model")
    add("--base-url", metavar="URL", help="where that judge is served")
    add("--api-key-env", metavar="NAME", help="the variable that holds its key")
    add("--trials", type=int, default=1, help="calls for each scenario in each arm (default: %(default)s)")
    add("--scenarios-per-rule", type=int, default=4, metavar="N", help="tasks that the model writes (default: 4)")
    add("--scenarios", type=_path, metavar="FILE", help='your own tasks, as {"RULE-ID": ["PROMPT"]}')
    add("--cache", type=_path, default=Path(".efficacy-cache.json"), metavar="FILE", help="default: %(default)s")
    add("--only", action="append", default=[], metavar="ID", help="just this rule; repeatable")
    add("--json", action="store_true", help=_JSON_HELP)
    add("--dry-run", action="store_true", help="list the rules and the calls, and make none")


def _measuring_flags(command: argparse.ArgumentParser, *, sandbox: str, root: str) -> None:
    add = command.add_argument
    add("--n", type=int, default=DEFAULT_SAMPLES, help="latency samples (default: %(default)s)")
    add(
        "--root",
        type=_path,
        metavar="FOLDER",
        help=f"follow imports and links within this folder (default: {root})",
    )
    add(
        "--tokenizer",
        default=DEFAULT_TOKENIZER,
        metavar="NAME",
        help=f"%(default)s (the default), {V01_TOKENIZER}, a tiktoken encoding or a Hugging Face name",
    )
    add(
        "--sandbox",
        choices=SANDBOX_MODES,
        default=sandbox,
        help="with no sandbox, `require` runs no foreign code and `auto` runs it unisolated (default: %(default)s)",
    )
    add("--network", action="store_true", help="let hooks and servers reach the network")
    add(
        "--timeout-cap",
        type=float,
        default=DEFAULT_TIMEOUT_CAP,
        metavar="SECONDS",
        help="the longest that a hook or server may take (default: %(default)g)",
    )
    add("--no-battery", dest="battery", action="store_false", help=_NO_BATTERY_HELP)
    add("--prefetch", action="store_true", help=_PREFETCH_HELP)
    add("--files", choices=("git", "all"), default="all", help="what git would ship, or every file (the default)")
    add("--live", action="store_true", help="also install it in the real client, against a scripted model")
    _client_flags(command)
    add("--key", type=_path, metavar="PEM", help="sign with this private key, into a DSSE envelope")
    add("--producer-id", default=DEFAULT_PRODUCER, metavar="URI", help="who made the statement, to record")


def _input_flags(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--cases", type=_path, metavar="FILE", help="allow and deny cases (default: the subject's decision-cases.json)")
    add(
        "--with",
        dest="with_paths",
        action="append",
        default=[],
        type=_path,
        metavar="PATH",
        help="an artifact installed beside it; repeatable",
    )
    _starting_flags(command)


def _starting_flags(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--hook-command", metavar="COMMAND", help="how a lone hook or MCP server is started")
    add(
        "--env",
        action="append",
        default=[],
        type=_assignment,
        metavar="NAME=VALUE",
        help="a variable for its hooks and servers; repeatable",
    )


def _client_flags(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--client", type=_path, metavar="PATH", help="the client's program (default: found on PATH)")
    add("--profile", type=_path, metavar="FILE", help="a profile of your own: for a shipped client, or for any other")


def _path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text)


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError("write it as NAME=VALUE")
    return name, value
