#!/usr/bin/env python3
"""Runs context-report from this clone, with the same arguments, after making a light install in `.venv-light`.

It installs the first time, and again when the clone has changed. It needs only the standard library.
"""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

CLONE = Path(__file__).resolve().parents[1]
CORE = CLONE / "packaging" / "core"
ENVIRONMENT = CLONE / ".venv-light"
PROGRAMS = ENVIRONMENT / ("Scripts" if sys.platform == "win32" else "bin")
INSTALLED = ENVIRONMENT / "installed"


def is_current() -> bool:
    """Return whether the environment was installed after the last change to the code and its dependencies."""
    sources = [CLONE / "pyproject.toml", *CORE.iterdir(), *(CLONE / "context_report").rglob("*")]
    last_change = max(path.stat().st_mtime for path in sources if path.is_file() and path.suffix != ".pyc")
    return INSTALLED.exists() and INSTALLED.stat().st_mtime >= last_change


def succeeds(*command: object) -> bool:
    """Run an installer. Whatever it prints goes to stderr, since stdout is for the report."""
    return subprocess.call([str(word) for word in command], cwd=CLONE, stdout=sys.stderr) == 0


def install_with_uv() -> bool:
    """Install with uv, which is much faster than pip, and finds a Python that is new enough."""
    if not shutil.which("uv"):
        return False
    if not ENVIRONMENT.exists() and not succeeds("uv", "venv", "--quiet", ENVIRONMENT):
        return False
    return succeeds("uv", "pip", "install", "--quiet", "--python", ENVIRONMENT, CORE)


def install_with_pip() -> bool:
    """Install with pip, whose settings may reach an index that uv does not know of."""
    venv.create(ENVIRONMENT, clear=True, symlinks=sys.platform != "win32", with_pip=True)
    quietly = ("--quiet", "--disable-pip-version-check", "--no-compile")
    return succeeds(PROGRAMS / "python", "-m", "pip", "install", *quietly, CORE)


def main() -> int:
    """Install if need be, run the command, and return its exit code."""
    if not is_current():
        print(f"context-report: installing into {ENVIRONMENT}", file=sys.stderr)
        if not (install_with_uv() or install_with_pip()):
            print("context-report: error: it could not be installed; the cause is above.", file=sys.stderr)
            return 2
        INSTALLED.touch()
    return subprocess.call([str(PROGRAMS / "context-report"), *sys.argv[1:]])


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
