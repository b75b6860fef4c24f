"""Measure whether agent plugins, skills, hooks, MCP servers and instruction files work, and what they cost.

The names in `__all__` are the public library, and stay compatible. Every module is private.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from context_report._util.errors import ContextReportError, InputError, UnavailableError
from context_report._util.missing_packages import LastFinder
from context_report._version import __version__

if TYPE_CHECKING:
    from context_report.analysis.coverage import simulate_coverage
    from context_report.analysis.figures.campaigns import plot_campaign_cost, plot_campaign_latency
    from context_report.analysis.figures.completions import plot_completions
    from context_report.analysis.figures.faults import plot_faults
    from context_report.analysis.figures.interval_coverage import plot_coverage
    from context_report.analysis.figures.latency import plot_latency
    from context_report.analysis.figures.launchers import plot_launchers
    from context_report.analysis.figures.lift import plot_lift
    from context_report.analysis.figures.live_tokens import plot_live_tokens
    from context_report.analysis.figures.status import plot_status
    from context_report.analysis.figures.tokens import plot_tokens
    from context_report.analysis.lifts import lift
    from context_report.analysis.planning import tasks_needed
    from context_report.analysis.tables import Tables, open_store
    from context_report.analysis.trials.importer import IngestResult, ingest
    from context_report.calibration.results import Calibration
    from context_report.calibration.runner import calibrate
    from context_report.campaigns.campaign import Campaign
    from context_report.campaigns.report import CampaignReport
    from context_report.campaigns.simulation import simulate_claims
    from context_report.catalog.runner import CatalogResult, measure_catalog
    from context_report.checkup import Checkup, doctor
    from context_report.efficacy.design import load_manifest
    from context_report.efficacy.dry_run import RunPlan, plan_run
    from context_report.efficacy.manifest import Manifest
    from context_report.efficacy.plugin_eval import ingest_eval
    from context_report.efficacy.regrade import judge_run
    from context_report.efficacy.run_folders import resolve_run_dir
    from context_report.efficacy.runner import run
    from context_report.efficacy.summaries import history_markdown, render_history, render_table, rule_history_markdown
    from context_report.plans.auditor import Auditor
    from context_report.plans.results import AuditResult
    from context_report.policy.enforcement import GateResult, gate
    from context_report.probes.context import ProbeContext
    from context_report.probes.guards.recorded_cases import record_cases
    from context_report.probes.produce import produce_statement
    from context_report.probes.registry import Probe
    from context_report.report.reports import render_report
    from context_report.repository.changes.model import Diff
    from context_report.repository.changes.sources import diff
    from context_report.repository.fixing.result import FixResult
    from context_report.repository.fixing.runner import fix
    from context_report.repository.result import CheckResult
    from context_report.repository.runner import check
    from context_report.statement.findings import Finding, Gap, Place
    from context_report.statement.model import Conditions, Row, Statement
    from context_report.statement.reader import read_statement
    from context_report.statement.schema import validate
    from context_report.statement.signatures import sign
    from context_report.statement.values import Measurement, Values
    from context_report.verification.verifier import Verification, verify

sys.meta_path.append(LastFinder)

# Imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "AuditResult": "plans.results",
    "Auditor": "plans.auditor",
    "Calibration": "calibration.results",
    "Campaign": "campaigns.campaign",
    "CampaignReport": "campaigns.report",
    "CatalogResult": "catalog.runner",
    "CheckResult": "repository.result",
    "Checkup": "checkup",
    "Conditions": "statement.model",
    "Diff": "repository.changes.model",
    "Finding": "statement.findings",
    "FixResult": "repository.fixing.result",
    "Gap": "statement.findings",
    "GateResult": "policy.enforcement",
    "IngestResult": "analysis.trials.importer",
    "Manifest": "efficacy.manifest",
    "Measurement": "statement.values",
    "Place": "statement.findings",
    "Probe": "probes.registry",
    "ProbeContext": "probes.context",
    "Row": "statement.model",
    "RunPlan": "efficacy.dry_run",
    "Statement": "statement.model",
    "Tables": "analysis.tables",
    "Values": "statement.values",
    "Verification": "verification.verifier",
    "calibrate": "calibration.runner",
    "check": "repository.runner",
    "diff": "repository.changes.sources",
    "doctor": "checkup",
    "fix": "repository.fixing.runner",
    "gate": "policy.enforcement",
    "history_markdown": "efficacy.summaries",
    "ingest": "analysis.trials.importer",
    "ingest_eval": "efficacy.plugin_eval",
    "judge_run": "efficacy.regrade",
    "lift": "analysis.lifts",
    "load_manifest": "efficacy.design",
    "measure_catalog": "catalog.runner",
    "open_store": "analysis.tables",
    "plan_run": "efficacy.dry_run",
    "plot_campaign_cost": "analysis.figures.campaigns",
    "plot_campaign_latency": "analysis.figures.campaigns",
    "plot_completions": "analysis.figures.completions",
    "plot_coverage": "analysis.figures.interval_coverage",
    "plot_faults": "analysis.figures.faults",
    "plot_latency": "analysis.figures.latency",
    "plot_launchers": "analysis.figures.launchers",
    "plot_lift": "analysis.figures.lift",
    "plot_live_tokens": "analysis.figures.live_tokens",
    "plot_status": "analysis.figures.status",
    "plot_tokens": "analysis.figures.tokens",
    "produce_statement": "probes.produce",
    "read_statement": "statement.reader",
    "record_cases": "probes.guards.recorded_cases",
    "render_history": "efficacy.summaries",
    "render_report": "report.reports",
    "render_table": "efficacy.summaries",
    "resolve_run_dir": "efficacy.run_folders",
    "rule_history_markdown": "efficacy.summaries",
    "run": "efficacy.runner",
    "sign": "statement.signatures",
    "simulate_claims": "campaigns.simulation",
    "simulate_coverage": "analysis.coverage",
    "tasks_needed": "analysis.planning",
    "validate": "statement.schema",
    "verify": "verification.verifier",
}

__all__ = [
    "AuditResult",
    "Auditor",
    "Calibration",
    "Campaign",
    "CampaignReport",
    "CatalogResult",
    "CheckResult",
    "Checkup",
    "Conditions",
    "ContextReportError",
    "Diff",
    "Finding",
    "FixResult",
    "Gap",
    "GateResult",
    "IngestResult",
    "InputError",
    "Manifest",
    "Measurement",
    "Place",
    "Probe",
    "ProbeContext",
    "Row",
    "RunPlan",
    "Statement",
    "Tables",
    "UnavailableError",
    "Values",
    "Verification",
    "__version__",
    "calibrate",
    "check",
    "diff",
    "doctor",
    "fix",
    "gate",
    "history_markdown",
    "ingest",
    "ingest_eval",
    "judge_run",
    "lift",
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
    "read_statement",
    "record_cases",
    "render_history",
    "render_report",
    "render_table",
    "resolve_run_dir",
    "rule_history_markdown",
    "run",
    "sign",
    "simulate_claims",
    "simulate_coverage",
    "tasks_needed",
    "validate",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
