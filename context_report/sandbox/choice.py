"""Chooses the backend that isolates commands on this machine."""

import os
import sys

from context_report._util.errors import InputError
from context_report.sandbox.backend import Backend, NoIsolation
from context_report.sandbox.bubblewrap import Bubblewrap
from context_report.sandbox.srt import Srt

BACKEND_VARIABLE = "CONTEXT_REPORT_SANDBOX_BACKEND"
ISOLATING_BACKENDS: dict[str, Backend] = {backend.name: backend for backend in (Bubblewrap(), Srt())}
"""Best first."""


def choose_backend(*, isolated: bool) -> Backend:
    """Return the backend that isolates commands on this system, or the one that does not.

    That is the one that the user names, or else the first that works, or else the one that the user should install.
    """
    if not isolated:
        return NoIsolation()
    named = os.environ.get(BACKEND_VARIABLE)
    if named:
        if named not in ISOLATING_BACKENDS:
            raise InputError(f"{BACKEND_VARIABLE} must be one of {', '.join(ISOLATING_BACKENDS)}, not {named!r}")
        return ISOLATING_BACKENDS[named]
    for backend in ISOLATING_BACKENDS.values():
        if backend.problem() is None:
            return backend
    return Srt() if sys.platform == "darwin" else Bubblewrap()


def isolation_problem() -> str | None:
    """Return why commands cannot be isolated here and what to do about it, or None if they can."""
    return choose_backend(isolated=True).problem()


def bubblewrap_problem() -> str | None:
    """Return why what only bubblewrap offers, which is mounts and an open network, is not to be had here, or None."""
    chosen = choose_backend(isolated=True)
    if isinstance(chosen, Bubblewrap):
        return chosen.problem()
    return f"{chosen.name}, the sandbox here, does not offer what that needs. It takes bubblewrap, on Linux."
