"""Reaches the answer that a hook gives only when some file exists, by making the files that its code names."""

import re
from contextlib import suppress

from context_report.artifacts.components import Hook
from context_report.probes.execution.installation import Installation
from context_report.probes.hooks.experiments import without_comments
from context_report.profiles.hook_inputs import HookInput
from context_report.sandbox import Run, SandboxError

_MOST_FILES = 6
_TESTS_FOR_FILE = re.compile(r"(\[|test|!|&&) -[efsr] |exists|is_?file|FileNotFoundError|ENOENT", re.IGNORECASE)
_JOINS_PARTS = re.compile(r"""(?<=\w)["'](?:\s*/\s*|, ?)["'](?=[\w.])""")
_FILE = re.compile(
    r"""(?:\$\{?\w+(?::-[^{}]{0,40})?\}?"?/|~/|-[efsr] "?|(?:[(,/=] ?)["'])"""
    r"""((?:[\w.-]{1,60}/){0,5}[\w.-]{1,60})(?=["'\s;]|$)"""
)
_CODE_SUFFIXES = (".sh", ".py", ".js", ".mjs", ".cjs", ".ts")


def run_with_state(installation: Installation, hook: Hook, hook_input: HookInput) -> tuple[Run, list[str]] | None:
    """Run the hook with the files that it looks for, and return the run and their names. None if it looks for none."""
    names = _files_named(without_comments(installation.text_of(hook)))
    if not names:
        return None
    installation.prepare(hook_input)
    folders = (installation.places["project"], installation.places["data"], f"{installation.sandbox.root}/home")
    for name in names:
        if installation.exists(f"{folders[0]}/{name}"):
            continue
        content = b"alpha\n"
        if name.endswith(".json"):
            content = b'{"active": true, "enabled": true}\n'
        for folder in folders:
            with suppress(SandboxError):  # A file may stand where a folder would be needed.
                installation.sandbox.write(f"{folder}/{name}", content)
    return installation.attempt(installation.command(hook, hook_input)), names


def _files_named(code: str) -> list[str]:
    if not _TESTS_FOR_FILE.search(code):
        return []
    paths = _FILE.findall(_JOINS_PARTS.sub("/", code))
    files = [path for path in paths if re.search(r"\w/|\.[a-z]", path) and ".." not in path]
    files = [path for path in dict.fromkeys(files) if not path.endswith(_CODE_SUFFIXES) and path != ".git"]
    return [path for path in files if not any(other.startswith(f"{path}/") for other in files)][:_MOST_FILES]
