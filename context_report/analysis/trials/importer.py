"""Imports other people's paired results into a store."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from filelock import FileLock

from context_report._util.errors import InputError
from context_report._util.text import counted, encodable, short, some
from context_report.analysis.trials.arms import ArmNames
from context_report.analysis.trials.cells import Cells
from context_report.analysis.trials.discovery import Found, find_results
from context_report.analysis.trials.harbor import read_harbor
from context_report.analysis.trials.inspect_logs import read_inspect
from context_report.analysis.trials.model import NAMES, Trial, joined, same_text, trial_frame
from context_report.analysis.trials.overlaps import are_among, check_overlaps, refuse_other_reading
from context_report.analysis.trials.plugin_eval import read_plugin_eval
from context_report.analysis.trials.skill_creator import read_skill_creator
from context_report.analysis.trials.sources import SourceFile
from context_report.analysis.trials.storage import imports_of, write_trials
from context_report.analysis.trials.table_files import read_table, records_frame
from context_report.analysis.trials.tidy import NoTableError, frame_cells, tidy
from context_report.store import Store

log = logging.getLogger("context_report")

_IDENTITY = ["sha256", *NAMES, "trial"]
_Defaults = Mapping[str, str | None]


@dataclass(frozen=True)
class IngestResult:
    """How many trials were `added`, how many of those are `errored`, and how many were `known` to the store already.

    `file` holds the added ones, and deleting it undoes the import. It is None if there were none.
    """

    added: int
    errored: int
    known: int
    file: Path | None

    def __repr__(self) -> str:
        sentences = [f"Added {counted(self.added, 'trial')}" + (f", as {self.file}." if self.file else ".")]
        if self.errored:
            sentences.append(f"Errored, and so not scored: {self.errored:,}.")
        if self.known:
            sentences.append(f"In the store already: {self.known:,}.")
        return " ".join(sentences)


def ingest(
    path: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    subject: str | None = None,
    model: str | None = None,
    with_arm: str | Sequence[str] = (),
    without_arm: str | Sequence[str] = (),
    credit: str | None = None,
) -> IngestResult:
    """Add the trials in a file or a folder to the store `out`, which is made if need be.

    It reads a tidy table, and the results of skill-creator, Harbor, Inspect and `claude plugin eval`. `subject` and
    `model` fill in what the files lack. `with_arm` and `without_arm` name the arms where the usual names do not.
    `credit` is kept with each trial. Nothing is written if it raises `InputError`, as it does for a file that has
    changed since its trials were imported.
    """
    arms = ArmNames(_listed(with_arm), _listed(without_arm))
    given = {"subject": subject, "model": model}
    defaults = {name: encodable(text.strip()) if text else None for name, text in given.items()}
    found = find_results(Path(path), Path(os.path.abspath(out)))
    trials = _tool_trials(found, arms, defaults)
    if trials.empty and not arms.unplaced:  # Beside a tool's results, tables are what its agent made.
        trials = _table_trials(found, arms, defaults)
    _check_arms(path, trials, arms)
    trials["evidence"] = same_text("imported", len(trials))
    trials["credit"] = same_text(encodable(credit) if credit else None, len(trials))
    store = Store.create(Path(out)).path
    with FileLock(store / ".store.lock"):
        imports = imports_of(store)
        refuse_other_reading(trials, imports)
        new = _new_trials(trials, joined(list(imports.values())))
        check_overlaps(new, imports)
        file = write_trials(store, new) if len(new) else None
    return IngestResult(len(new), int(new["score"].isna().sum()), len(trials) - len(new), file)


def _listed(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _tool_trials(found: Found, arms: ArmNames, defaults: _Defaults) -> pd.DataFrame:
    trials = [
        *read_skill_creator(found.benchmarks, found.gradings, arms, defaults["subject"]),
        *read_harbor(found.harbor, arms, defaults["model"]),
        *read_inspect(found.inspect, arms, defaults["subject"]),
    ]
    for file, result in found.plugin_evals.items():
        trials += read_plugin_eval(file, result)
    return trial_frame(_named(trials, defaults))


def _named(trials: list[Trial], defaults: _Defaults) -> list[Trial]:
    """Give each trial a subject and a model. Where nothing says them, a notice says what stands in."""
    if not trials:
        return []
    subject = defaults["subject"] or str(trials[0].source).partition("/")[0]
    if not defaults["subject"] and not all(trial.subject for trial in trials):
        log.warning('The files do not name the subject, so it is called "%s". --subject names it.', subject)
    if not defaults["model"] and not all(trial.model for trial in trials):
        log.warning('The files do not name the model, so it is called "unknown". --model names it.')
    model = defaults["model"] or "unknown"
    return [replace(trial, subject=trial.subject or subject, model=trial.model or model) for trial in trials]


def _table_trials(found: Found, arms: ArmNames, defaults: _Defaults) -> pd.DataFrame:
    def trials_of(file: SourceFile, cells: Cells) -> pd.DataFrame:
        table = tidy(cells, arms, defaults)
        for name, text in {"format": "table", "source": file.name, "sha256": file.sha256}.items():
            table[name] = same_text(text, len(table))
        return table

    tables = []
    for file, records in found.record_lists.items():
        tables.append(trials_of(file, frame_cells(records_frame(records), str(file.path))))
    for file in found.tables:
        try:
            tables.append(trials_of(file, read_table(file.path)))
        except NoTableError as error:
            if file.path == file.root:
                raise
            log.warning("Left out %s", error)
    return joined(tables)


def _check_arms(path: str | os.PathLike[str], trials: pd.DataFrame, arms: ArmNames) -> None:
    if arms.unplaced:
        names = some([f'"{short(name, 60)}"' for name in arms.unplaced])
        problem = f"{counted(arms.unplaced.total(), 'trial')} under {names}, which is the name of neither arm"
        if trials["arm"].nunique() < 2:
            raise InputError(f"{path}: has {problem}; name the arms with --with-arm and --without-arm")
        log.warning("Left out %s. --with-arm and --without-arm name the arms.", problem)
    if trials.empty:
        raise InputError(
            f"{path}: holds no trial. Give a table with a row for each trial, skill-creator's benchmark.json with its "
            "runs or its workspace, a folder of Harbor's jobs, Inspect's logs, or a result of `claude plugin eval`. "
            "Totals alone give no interval."
        )


def _new_trials(trials: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
    """Drop the trials of a file that was imported before, or that is a copy of another one here."""
    if trials["source"].nunique() > 1:
        sources = trials["source"].cat.codes
        first = sources.groupby([trials[name].cat.codes for name in _IDENTITY]).transform("first")
        trials = trials[sources == first]
    return trials[~are_among(trials, stored, _IDENTITY)]
