"""What this machine can measure, and how to get the rest."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from typing import Any

from context_report._util.errors import ContextReportError
from context_report.clients.client import MissingClientError, find_client, install_command
from context_report.clients.drivers import DRIVERS
from context_report.profiles.registry import load_profile
from context_report.sandbox import isolation_problem

_EXTRAS = {
    "dask": (("distributed",), "catalog --scheduler"),
    "tokenizers": (("tiktoken", "tokenizers", "huggingface_hub"), "exact token counts (--tokenizer)"),
    "local": (("torch", "transformers"), "ablations on a local model (the provider transformers)"),
    "openai": (("openai",), "ablations with the provider openai-compatible"),
}
_PROGRAMS = {
    "git": "catalog --fetch, and hooks that ask git",
    "node": "hooks and servers in JavaScript, and three of the clients",
    "jq": "the many shell hooks that read their input with it",
    "uv": "hooks and servers that start with uv or uvx",
}


@dataclass(frozen=True)
class Item:
    """`fix` is empty when there is nothing to do."""

    group: str
    name: str
    available: bool
    needed_for: str
    detail: str
    fix: str = ""


@dataclass(frozen=True)
class Checkup:
    items: Sequence[Item]

    def to_dict(self) -> dict[str, Any]:
        return {"items": [asdict(item) for item in self.items]}

    def __repr__(self) -> str:
        lines = []
        for item in self.items:
            lines.append(f"{'ok' if item.available else 'missing':<8} {item.group:<8} {item.name:<12} {item.detail}")
            notes = ["" if item.available else f"Needed for {item.needed_for}.", item.fix]
            lines += [f"{'':<31}{note}" for note in notes if note]
        return "\n".join(lines)


def doctor() -> Checkup:
    """Look for the sandbox, the clients, the extras and the programs that hooks commonly call.

    A client on PATH is asked for its version, inside the sandbox.
    """
    problem = isolation_problem()
    purpose = "running other people's code safely, --live and calibrate"
    sandbox = Item(
        "sandbox", "bubblewrap", not problem, purpose, "cannot isolate" if problem else "works", problem or ""
    )
    return Checkup([sandbox, *map(_client, DRIVERS), *_extras(), *_programs()])


def _client(target: str) -> Item:
    purpose, profile = f"--live and calibrate with --target {target}", load_profile(target)
    try:
        client = find_client(target)
    except MissingClientError:
        detail = f"{DRIVERS[target].program} is not on PATH"
        return Item("client", target, False, purpose, detail, f"Run: {install_command(target)}")
    except ContextReportError as error:
        return Item("client", target, False, purpose, "it is on PATH, and cannot be used", f"Cause: {error}")
    detail = f"{client.version} at {client.program}"
    if profile and profile.version != client.version:
        fix = f"The shipped profile is of {profile.version}. Run: context-report calibrate --target {target}"
        return Item("client", target, True, purpose, detail, fix)
    return Item("client", target, True, purpose, detail)


def _extras() -> Iterator[Item]:
    for extra, (modules, purpose) in _EXTRAS.items():
        missing = [module for module in modules if find_spec(module) is None]
        fix = f'In a clone, run: pip install ".[{extra}]"' if missing else ""
        yield Item("extra", extra, not missing, purpose, f"lacks {', '.join(missing)}" if missing else "installed", fix)


def _programs() -> Iterator[Item]:
    for name, purpose in _PROGRAMS.items():
        path = shutil.which(name)
        fix = "" if path else "Install it with your package manager."
        yield Item("program", name, bool(path), purpose, path or "not on PATH", fix)
