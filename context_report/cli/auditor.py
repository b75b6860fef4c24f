"""`context-report auditor`: sealed plans, in plan-auditor's words."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

from context_report._util.errors import InputError
from context_report._util.files import dump_json
from context_report.cli.output import discard_stdout

_PLAN = ("--plan", {"metavar": "NAME", "help": "just this one of .plan-auditor/plans (default: all)"})
_Flag = tuple[str, dict[str, Any]]
_COMMANDS: dict[str, tuple[str, list[_Flag]]] = {
    "init": (
        "write a plan and a request to start from, and a key",
        [
            ("--task", {"default": argparse.SUPPRESS, "help": "what is to be done"}),
            ("--key-file", {"metavar": "FILE", "help": "default: a new one in ~/.config/context-report/keys"}),
        ],
    ),
    "validate": ("check the form of the plans", [_PLAN]),
    "request init": ("fix what was asked for", [("--file", {"help": "default: .plan-auditor/request-source.json"})]),
    "request status": ("say what was asked for, and whether the plans answer it", []),
    "plan verify": ("seal the plans", [_PLAN, ("--reseal", {"action": "store_true", "help": argparse.SUPPRESS})]),
    "plan inspect": ("list the steps, and what the ledger says of each", [_PLAN]),
    "plan amend": (
        "as the key holder, approve the plans and protected files as they are now",
        [
            ("--reason", {"required": True, "help": "why, for the ledger"}),
            ("--file", {"help": "a new request"}),
            ("--dry-run", {"action": "store_true", "help": "only show what would be approved"}),
        ],
    ),
    "integrity init": ("authenticate the ledger with the key", []),
    "integrity status": ("say whether the ledger is authenticated", []),
    "run": (
        "attempt steps, and record how they went",
        [
            ("ids", {"nargs": "*", "type": int, "metavar": "ID", "help": "default: all that are not verified"}),
            _PLAN,
            ("--force", {"action": "store_true", "help": "run a step whose attempts are spent"}),
        ],
    ),
    "preview": ("run every check with no key, and record nothing", []),
    "audit": (
        "run every check afresh; only this proves the work",
        [
            ("--out", {"metavar": "FILE", "help": "write an in-toto statement here"}),
            ("--plan", {"dest": "named", "metavar": "NAME", "help": "must exist; every plan is audited all the same"}),
        ],
    ),
    "evidence verify": ("check every record of the ledger", []),
    "doctor": ("say whether the workspace stands proven, and what it lacks", []),
}
_OUT_OF_SCOPE = {
    "supervisor": "daemon",
    "task": "daemon",
    "agents": "agent registry",
    "formal": "formal planning",
    "snapshot": "snapshots",
    "rollback": "snapshots",
    "status": "core script; `plan inspect` lists the steps",
}


def auditor(arguments: argparse.Namespace) -> int:
    """Seal a plan's checks before the work starts, and prove by a fresh run of them that it was done."""
    from context_report.plans.auditor import Auditor

    options = {name: value for name, value in vars(arguments).items() if name not in ("run", "verbose")}
    method, folder, as_json = (options.pop(name) for name in ("method", "dir", "json"))
    if options.pop("reseal", False):
        raise InputError("a seal is never replaced; the key holder can approve a change with `auditor plan amend`")
    plans = Auditor(folder, key_file=options.pop("key_file", None))
    named = options.pop("named", None)
    if named and options["out"]:  # A plan that is not valid ends the command before the audit can do this.
        from context_report.plans.stale_proof import remove_stale_proof

        remove_stale_proof(Path(options["out"]), Path(folder))
    result = plans.validate(named) if named else None
    if result is None or result.ok:
        result = getattr(plans, method)(**options)
    try:
        print(dump_json(result.to_dict()) if as_json else f"{result!r}\n", end="", flush=True)
    except BrokenPipeError:  # The verdict stands, though nobody reads it.
        discard_stdout()
    return result.exit_code


def add_commands(parser: argparse.ArgumentParser) -> None:
    """Add the auditor's commands, of one word or two, to its parser."""
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    listing = "".join(f"  {name:<18}{summary}\n" for name, (summary, _) in _COMMANDS.items())
    exit_codes = "Exit codes: 0 done (only `audit` means proven); 1 failed or invalid; 2 refused; 3 undetermined."
    parser.epilog = f"commands:\n{listing}\n{exit_codes}"
    parser.set_defaults(run=_ask_for_command, verbose=False)
    groups = {"": parser.add_subparsers(metavar="COMMAND")}
    for name, (summary, flags) in _COMMANDS.items():
        group, _, word = name.rpartition(" ")
        if group not in groups:
            groups[group] = groups[""].add_parser(group).add_subparsers(metavar="COMMAND")
        command = groups[group].add_parser(word, description=f"{summary.capitalize()}.")
        command.add_argument("dir", nargs="?", default=".", metavar="DIR", help="the workspace (default: here)")
        for flag, settings in flags:
            command.add_argument(flag, **settings)
        command.add_argument("--json", action="store_true", help="print the result as JSON")
        command.set_defaults(run=auditor, method=name.replace(" ", "_"))
    for name in _OUT_OF_SCOPE:
        command = groups[""].add_parser(name, prefix_chars="\0", add_help=False)  # Whatever follows is ignored.
        command.add_argument("rest", nargs="*")
        command.set_defaults(run=_refuse_unsupported, name=name)


def take_step_ids(arguments: argparse.Namespace, rest: list[str]) -> list[str]:
    """Let `auditor run` take its folder and its ids before, between or after its flags. Return the words left."""
    if getattr(arguments, "method", None) != "run":
        return rest
    if arguments.dir.isdecimal() and not Path(arguments.dir).is_dir():
        arguments.ids = [int(arguments.dir), *arguments.ids]
        arguments.dir = "."
    arguments.ids += [int(word) for word in rest if word.isdecimal()]
    return [word for word in rest if not word.isdecimal()]


def _ask_for_command(_: argparse.Namespace) -> NoReturn:
    raise InputError(f"give one of these commands: {', '.join(_COMMANDS)}")


def _refuse_unsupported(arguments: argparse.Namespace) -> NoReturn:
    raise InputError(f"`{arguments.name}` is not supported: it is for plan-auditor's {_OUT_OF_SCOPE[arguments.name]}")
