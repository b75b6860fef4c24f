"""Gathers all the trials of a store: imported ones, and those of its ablations and campaigns."""

from pathlib import Path

import pandas as pd

from context_report._util.files import visible_files
from context_report.analysis.trials.model import joined, trial_frame
from context_report.analysis.trials.storage import imported_trials


def store_trials(store: Path) -> pd.DataFrame:
    """Return them as one table. The readers of runs and campaigns are slow to import, so each waits for its need."""
    tables = [imported_trials(store)]
    manifests = visible_files(store, "**/manifest.json")
    if runs := [file.parent for file in manifests if any(file.parent.glob("*/*/transcripts"))]:
        from context_report.analysis.trials.own_runs import run_trials

        tables.append(trial_frame(run_trials(store, runs)))
    if visible_files(store, "**/campaign.lock.json"):
        from context_report.analysis.campaigns import campaign_trials

        tables.append(trial_frame(campaign_trials(store)))
    return joined(tables)
