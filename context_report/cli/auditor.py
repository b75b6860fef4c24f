"""`context-report auditor`: sealed plans, in plan-auditor's words."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any, NoReturn

from context_report._util.errors import InputError
from context_report._util.files import dump_json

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
        [("--reason", {"required": True, "help": "why, for the ledger"}), ("--file", {"help": "a new request"})],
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
    if not (named := options.pop("named", None)) or (result := plans.validate(named)).ok:
        result = getattr(plans, method)(**options)
    try:
        print(dump_json(result.to_dict()) if as_json else f"{result!r}\n", end="", flush=True)
    except BrokenPipeError:  # The verdict stands, though nobody reads it.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return result.exit_code


def parse(words: list[str]) -> argparse.Namespace:
    """Only the parser of the command that is asked for is built."""
    name = next((name for name in _COMMANDS if name.split() == words[: name.count(" ") + 1]), None)
    if name is None:
        _explain(words)
    summary, flags = _COMMANDS[name]
    parser = argparse.ArgumentParser(prog=f"context-report auditor {name}", description=f"{summary.capitalize()}.")
    parser.add_argument("dir", nargs="?", default=".", metavar="DIR", help="the workspace (default: here)")
    for flag, settings in flags:
        parser.add_argument(flag, **settings)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    arguments = parser.parse_intermixed_args(words[name.count(" ") + 1 :])
    if name == "run" and arguments.dir.isdecimal() and not Path(arguments.dir).is_dir():
        arguments.dir, arguments.ids = ".", [int(arguments.dir), *arguments.ids]
    arguments.method, arguments.run, arguments.verbose = name.replace(" ", "_"), auditor, False
    return arguments


def _explain(words: list[str]) -> NoReturn:
    parser = argparse.ArgumentParser(
        prog="context-report auditor",
        usage="%(prog)s COMMAND [DIR] ...",
        description="commands:\n" + "".join(f"  {name:<18}{each[0]}\n" for name, each in _COMMANDS.items()),
        epilog="Exit codes: 0 done (only `audit` means proven); 1 failed or invalid; 2 refused; 3 undetermined.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    if words and words[0] in _OUT_OF_SCOPE:
        parser.error(f"`{words[0]}` is not supported: it is for plan-auditor's {_OUT_OF_SCOPE[words[0]]}")
    parser.parse_known_args(words)
    parser.error(f"give one of these commands: {', '.join(_COMMANDS)}")
