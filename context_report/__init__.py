"""Measure whether agent plugins, skills, hooks, MCP servers and instruction files work, and what they cost.

The names in `__all__` are the public library, and stay compatible. Every module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from context_report._version import __version__
from context_report.errors import ContextReportError, InputError, UnavailableError

if TYPE_CHECKING:
    from context_report.catalog.measuring import CatalogResult, measure_catalog
    from context_report.probes.produce import produce_statement
    from context_report.render.figures.faults import plot_faults
    from context_report.render.figures.latency import plot_latency
    from context_report.render.figures.live_tokens import plot_live_tokens
    from context_report.render.figures.status import plot_status
    from context_report.render.figures.tokens import plot_tokens
    from context_report.review.checkup import Checkup, doctor
    from context_report.review.verification import Verification, verify
    from context_report.statement.schema import validate
    from context_report.tables import Tables, open_store
    from context_report.witness.calibration.calibrating import calibrate
    from context_report.witness.calibration.results import Calibration

# Imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "Calibration": "witness.calibration.results",
    "CatalogResult": "catalog.measuring",
    "Checkup": "review.checkup",
    "Tables": "tables",
    "Verification": "review.verification",
    "calibrate": "witness.calibration.calibrating",
    "doctor": "review.checkup",
    "measure_catalog": "catalog.measuring",
    "open_store": "tables",
    "plot_faults": "render.figures.faults",
    "plot_latency": "render.figures.latency",
    "plot_live_tokens": "render.figures.live_tokens",
    "plot_status": "render.figures.status",
    "plot_tokens": "render.figures.tokens",
    "produce_statement": "probes.produce",
    "validate": "statement.schema",
    "verify": "review.verification",
}

__all__ = [
    "Calibration",
    "CatalogResult",
    "Checkup",
    "ContextReportError",
    "InputError",
    "Tables",
    "UnavailableError",
    "Verification",
    "__version__",
    "calibrate",
    "doctor",
    "measure_catalog",
    "open_store",
    "plot_faults",
    "plot_latency",
    "plot_live_tokens",
    "plot_status",
    "plot_tokens",
    "produce_statement",
    "validate",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
