"""Gathers all the trials of a store: imported ones, and those of its ablations and campaigns."""

import logging
from pathlib import Path

import pandas as pd

from context_report._util.errors import InputError
from context_report._util.files import visible_files
from context_report._util.text import one_line
from context_report.analysis.store_reader import runs_with_transcripts
from context_report.analysis.trials.model import joined, trial_frame
from context_report.analysis.trials.storage import imported_trials
from context_report.store import Store

log = logging.getLogger("context_report")


def store_trials(store: Path) -> pd.DataFrame:
    """Return them as one table. The readers of runs and campaigns are slow to import, so each waits for its need."""
    tables = [imported_trials(store)]
    if runs := runs_with_transcripts(store):
        from context_report.analysis.trials.own_runs import run_trials

        tables.append(trial_frame(run_trials(store, runs)))
    if visible_files(store, "**/campaign.lock.json"):
        from context_report.analysis.campaigns import campaign_trials

        tables.append(trial_frame(campaign_trials(store)))
    return joined(tables)


def ablations_without_trials(store: Store) -> list[str]:
    """Return the files of the statements that state a lift, but whose trials `store_trials` cannot read."""
    files, placing = [], store.placing()
    for file in store.stamps():
        try:
            stored = store.read(file, placing)
        except InputError as error:
            log.warning("Passed over %s", one_line(error))
            continue
        row = stored.typed.rows.get("efficacy") if stored else None
        if row and row.is_measured and not _has_transcripts(store.path / file):
            files.append(file)
    return files


def _has_transcripts(file: Path) -> bool:
    """Say whether a statement lies in a run, beside its transcripts. One that was judged again shares them."""
    own_folder = file.with_name(file.stem.removesuffix(".judged"))
    return (own_folder / "transcripts").is_dir() and (file.parent.parent / "manifest.json").is_file()
