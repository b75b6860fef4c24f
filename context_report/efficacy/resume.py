"""Chooses the run that `--resume` goes on with."""

import logging
from collections.abc import Sequence
from pathlib import Path

from context_report._util.errors import InputError
from context_report.efficacy.grades import Grading
from context_report.efficacy.manifest import Manifest, slug_of
from context_report.efficacy.run_folders import RecordedRun, recorded, start_times, statements_in
from context_report.efficacy.transcript_store import TranscriptStore, is_missing
from context_report.llm.registry import is_known

log = logging.getLogger("context_report")


def run_to_resume(manifest: Manifest, runs: Sequence[Path]) -> Path:
    """Return the latest unfinished run, or else the latest, and say which it is.

    Several studies may share an out folder, so runs of other subjects or models count only if there are no others.
    """
    starts = start_times(manifest.out)
    latest_first = sorted(runs, key=lambda run: (starts.get(run, ""), (run / "manifest.json").stat().st_mtime_ns))[::-1]
    records = {run: _readable(run) for run in latest_first}
    alike = [run for run, was in records.items() if was is None or _is_same_study(manifest, was)] or latest_first
    for run in alike:
        was = records[run]
        if was and _is_unfinished(run, was):
            log.info("Resuming %s, the latest unfinished run.", run.name)
            return run
    log.info("Resuming %s, the latest run; none is unfinished.", alike[0].name)
    return alike[0]


def began_as_v01(run: Path) -> bool:
    """Say whether a run's rules were read as v0.1 reads them. Its stored answers are to those very words."""
    if not (run / "design.json").exists():
        return (run / "manifest.json").exists()
    was = _readable(run)
    return was is not None and any(design.as_v01 for design in was.designs.values())


def _readable(run: Path) -> RecordedRun | None:
    try:
        return recorded(run)
    except InputError:
        return None


def _is_same_study(manifest: Manifest, was: RecordedRun) -> bool:
    subjects = {subject.id for subject in manifest.subjects}
    models = {model.label for model in manifest.models}
    return subjects >= set(was.designs) and models >= {model.label for model in was.models}


def _is_unfinished(run: Path, was: RecordedRun) -> bool:
    """Say whether a run was killed, or has a call that is still to be made or that failed."""
    if not (run / "SUMMARY.md").exists():
        return True
    for subject, design in was.designs.items():
        for model in (model for model in was.models if is_known(model.provider)):
            store = TranscriptStore(run / subject / slug_of(model), subject, model)
            if any(is_missing(store.transcript(trial)) for trial in design.trials):
                return True
            if (run / "design.json").exists() and Grading(design, store, was.judge).judge_calls():
                return True
    return any(each.row("x-trigger").result in ("NotAvailable", "Error") for each in statements_in(run))
