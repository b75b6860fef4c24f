"""Measure whether agent plugins, skills, hooks, MCP servers and instruction files work, and what they cost.

The names in `__all__` are the public library, and stay compatible. Every module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from context_report._version import __version__
from context_report.errors import ContextReportError, InputError, UnavailableError

if TYPE_CHECKING:
    from context_report.campaigns.campaign import Campaign
    from context_report.campaigns.reporting import CampaignReport
    from context_report.campaigns.simulation import simulate_claims
    from context_report.catalog.measuring import CatalogResult, measure_catalog
    from context_report.efficacy.design import load_manifest
    from context_report.efficacy.folders import resolve_run_dir
    from context_report.efficacy.ingesting import ingest_eval
    from context_report.efficacy.manifest import Manifest
    from context_report.efficacy.planning import RunPlan, plan_run
    from context_report.efficacy.regrading import judge_run
    from context_report.efficacy.running import run
    from context_report.efficacy.summaries import history_markdown, render_history, render_table, rule_history_markdown
    from context_report.plans.auditor import Auditor
    from context_report.plans.results import AuditResult
    from context_report.probes.produce import produce_statement
    from context_report.render.figures.campaigns import plot_campaign_cost, plot_campaign_latency
    from context_report.render.figures.completions import plot_completions
    from context_report.render.figures.coverage import plot_coverage
    from context_report.render.figures.faults import plot_faults
    from context_report.render.figures.latency import plot_latency
    from context_report.render.figures.launchers import plot_launchers
    from context_report.render.figures.lift import plot_lift
    from context_report.render.figures.live_tokens import plot_live_tokens
    from context_report.render.figures.status import plot_status
    from context_report.render.figures.tokens import plot_tokens
    from context_report.render.reports import render_report
    from context_report.review.checkup import Checkup, doctor
    from context_report.review.gating import GateResult, gate
    from context_report.review.verification import Verification, verify
    from context_report.statement.schema import validate
    from context_report.statement.signatures import sign
    from context_report.tables import Tables, open_store
    from context_report.tables.coverage import simulate_coverage
    from context_report.witness.calibration.calibrating import calibrate
    from context_report.witness.calibration.results import Calibration

# Imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "AuditResult": "plans.results",
    "Auditor": "plans.auditor",
    "Calibration": "witness.calibration.results",
    "Campaign": "campaigns.campaign",
    "CampaignReport": "campaigns.reporting",
    "CatalogResult": "catalog.measuring",
    "Checkup": "review.checkup",
    "GateResult": "review.gating",
    "Manifest": "efficacy.manifest",
    "RunPlan": "efficacy.planning",
    "Tables": "tables",
    "Verification": "review.verification",
    "calibrate": "witness.calibration.calibrating",
    "doctor": "review.checkup",
    "gate": "review.gating",
    "history_markdown": "efficacy.summaries",
    "ingest_eval": "efficacy.ingesting",
    "judge_run": "efficacy.regrading",
    "load_manifest": "efficacy.design",
    "measure_catalog": "catalog.measuring",
    "open_store": "tables",
    "plan_run": "efficacy.planning",
    "plot_campaign_cost": "render.figures.campaigns",
    "plot_campaign_latency": "render.figures.campaigns",
    "plot_completions": "render.figures.completions",
    "plot_coverage": "render.figures.coverage",
    "plot_faults": "render.figures.faults",
    "plot_latency": "render.figures.latency",
    "plot_launchers": "render.figures.launchers",
    "plot_lift": "render.figures.lift",
    "plot_live_tokens": "render.figures.live_tokens",
    "plot_status": "render.figures.status",
    "plot_tokens": "render.figures.tokens",
    "produce_statement": "probes.produce",
    "render_history": "efficacy.summaries",
    "render_report": "render.reports",
    "render_table": "efficacy.summaries",
    "resolve_run_dir": "efficacy.folders",
    "rule_history_markdown": "efficacy.summaries",
    "run": "efficacy.running",
    "sign": "statement.signatures",
    "simulate_claims": "campaigns.simulation",
    "simulate_coverage": "tables.coverage",
    "validate": "statement.schema",
    "verify": "review.verification",
}

__all__ = [
    "AuditResult",
    "Auditor",
    "Calibration",
    "Campaign",
    "CampaignReport",
    "CatalogResult",
    "Checkup",
    "ContextReportError",
    "GateResult",
    "InputError",
    "Manifest",
    "RunPlan",
    "Tables",
    "UnavailableError",
    "Verification",
    "__version__",
    "calibrate",
    "doctor",
    "gate",
    "history_markdown",
    "ingest_eval",
    "judge_run",
    "load_manifest",
    "measure_catalog",
    "open_store",
    "plan_run",
    "plot_campaign_cost",
    "plot_campaign_latency",
    "plot_completions",
    "plot_coverage",
    "plot_faults",
    "plot_latency",
    "plot_launchers",
    "plot_lift",
    "plot_live_tokens",
    "plot_status",
    "plot_tokens",
    "produce_statement",
    "render_history",
    "render_report",
    "render_table",
    "resolve_run_dir",
    "rule_history_markdown",
    "run",
    "sign",
    "simulate_claims",
    "simulate_coverage",
    "validate",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
