"""The `doctor` command: reports what this machine can measure, and how to install the rest."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from typing import Any

from context_report._util.errors import ContextReportError
from context_report._util.missing_packages import EXTRAS, install_advice
from context_report._util.system_packages import how_to_install
from context_report.clients.client import MissingClientError, find_client, install_command
from context_report.clients.drivers import DRIVERS
from context_report.profiles.registry import load_profile
from context_report.sandbox import bubblewrap_problem, choose_backend

_EXTRAS = {
    "dask": "catalog --scheduler",
    "tokenizers": "exact token counts (--tokenizer)",
    "local": "ablations on a local model (the provider transformers)",
    "openai": "ablations with the provider openai-compatible",
}
_FULL_INSTALL = ("pandas", "matplotlib", "scipy", "anthropic")
_PROGRAMS = {
    "git": "check in a repository, catalog --fetch, and hooks that ask git",
    "node": "hooks and servers in JavaScript, and three of the clients",
    "jq": "the many shell hooks that read their input with it",
    "uv": "hooks and servers that start with uv or uvx",
}
_NOTE_INDENT = " " * 31


@dataclass(frozen=True)
class Requirement:
    """One thing that some measurements need, and whether it is here. `fix` is empty if there is nothing to do."""

    group: str
    name: str
    available: bool
    needed_for: str
    detail: str
    fix: str = ""


@dataclass(frozen=True)
class Checkup:
    """What `doctor` found: an item for the sandbox, and for each client, extra and program."""

    items: Sequence[Requirement]

    def to_dict(self) -> dict[str, Any]:
        """Return the items as `doctor --json` prints them."""
        return {"items": [asdict(item) for item in self.items]}

    def __repr__(self) -> str:
        lines = []
        for item in self.items:
            status = "ok" if item.available else "missing"
            lines.append(f"{status:<8} {item.group:<8} {item.name:<12} {item.detail}")
            if not item.available:
                lines.append(f"{_NOTE_INDENT}Needed for {item.needed_for}.")
            if item.fix:
                lines.append(f"{_NOTE_INDENT}{item.fix}")
        return "\n".join(lines)


def doctor() -> Checkup:
    """Look for the sandbox, the clients, the extras and the programs that hooks commonly call.

    A client on PATH is asked for its version, inside the sandbox.
    """
    return Checkup([_sandbox(), *map(_client, DRIVERS), *_extras(), *_programs()])


def _sandbox() -> Requirement:
    purpose = "running other people's code safely, --live and calibrate"
    backend = choose_backend(isolated=True)
    problem = backend.problem()
    if problem:
        return Requirement("sandbox", backend.name, False, purpose, "cannot isolate", problem)
    detail = "works, but --live and calibrate need bubblewrap" if bubblewrap_problem() else "works"
    return Requirement("sandbox", backend.name, True, purpose, detail)


def _client(target: str) -> Requirement:
    purpose, profile = f"--live and calibrate with --target {target}", load_profile(target)
    try:
        client = find_client(target)
    except MissingClientError:
        detail = f"{DRIVERS[target].program} is not on PATH"
        return Requirement("client", target, False, purpose, detail, f"Run: {install_command(target)}")
    except ContextReportError as error:
        return Requirement("client", target, False, purpose, "it is on PATH, and cannot be used", f"Cause: {error}")
    detail = f"{client.version} at {client.program}"
    if profile and profile.version != client.version:
        fix = f"The shipped profile is of {profile.version}. Run: context-report calibrate --target {target}"
        return Requirement("client", target, True, purpose, detail, fix)
    return Requirement("client", target, True, purpose, detail)


def _extras() -> Iterator[Requirement]:
    yield _libraries("full", _FULL_INSTALL, "tables, figures, notebooks, ablations and campaigns", None)
    for extra, purpose in _EXTRAS.items():
        yield _libraries(extra, EXTRAS[extra], purpose, extra)


def _libraries(name: str, modules: Sequence[str], purpose: str, extra: str | None) -> Requirement:
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        return Requirement("extra", name, False, purpose, f"lacks {', '.join(missing)}", install_advice(extra))
    return Requirement("extra", name, True, purpose, "installed")


def _programs() -> Iterator[Requirement]:
    for name, purpose in _PROGRAMS.items():
        path = shutil.which(name)
        if path:
            yield Requirement("program", name, True, purpose, path)
        else:
            yield Requirement("program", name, False, purpose, "not on PATH", how_to_install(name))
