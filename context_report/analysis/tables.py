"""Reads a store as tidy DataFrames.

Columns and types are fixed, and what is unknown is missing, never zero. The schema leaves a row's `values` and
`conditions` free, so a field of an unexpected type is unknown too.
"""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

from context_report._util.text import counted
from context_report.analysis import columns
from context_report.analysis.completions import completion_rates, read_completions
from context_report.analysis.statement_tables import efficacy_lines
from context_report.analysis.store_reader import InMemoryStore, runs_with_transcripts
from context_report.statement.model import Row
from context_report.store import Store

if TYPE_CHECKING:
    import pandas as pd

    from context_report.analysis.index import IndexedStore

log = logging.getLogger("context_report")

INDEXED_FROM = 5000
"""A store with this many JSON files is read through a Parquet index."""


def open_store(path: str | os.PathLike[str]) -> "Tables":
    """Read the store at `path`. Raises `InputError`, naming the file, if any part of it is malformed."""
    return Tables(path)


class Tables:
    """A store as it was when it was opened. Each method returns a new DataFrame."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        store = Store.open(Path(path))
        self._path = store.path
        self._contents = _load(store)
        self._calibrations = list(store.calibrations())
        signed = self._contents.counts.signed
        if signed:
            signatures = "signature of 1 statement was" if signed == 1 else f"signatures of {signed:,} statements were"
            log.warning("%s: the %s not checked; `verify --key` does that.", path, signatures)

    def __repr__(self) -> str:
        known = self._contents.counts
        counts = {"statement": known.statements, "catalog": known.catalogs, "target": known.targets}
        held = ", ".join(counted(count, noun) for noun, count in counts.items())
        methods = "rows(), findings(), latency(), tokens(), entries(), live(), calibrations(), efficacy()"
        methods += ", parts(), guards(), campaigns(), completions(), completion_rates(), trials()"
        return f"<Tables of {str(self._path)!r}: {held}; {methods}>"

    def rows(self) -> "pd.DataFrame":
        """One line for each row of each statement."""
        return self._contents.frame("rows")

    def findings(self) -> "pd.DataFrame":
        """One line for each finding: where, the cause and the fix."""
        return self._contents.frame("findings")

    def parts(self) -> "pd.DataFrame":
        """One line for each skill, command, subagent, instruction file, hook and server, and whether it loads."""
        return self._contents.frame("parts")

    def latency(self) -> "pd.DataFrame":
        """One line for each hook, event and server, in milliseconds. One that was not timed says why."""
        return self._contents.frame("latency")

    def tokens(self) -> "pd.DataFrame":
        """One line for each statement: the tokens that are always loaded, and those loaded on demand."""
        return self._contents.frame("tokens")

    def guards(self) -> "pd.DataFrame":
        """One line for each call that was shown to a subject's guards, with what the client would do with it."""
        return self._contents.frame("guards")

    def entries(self) -> "pd.DataFrame":
        """One line for each catalog entry and target, whether or not it was measured."""
        return self._contents.frame("entries")

    def live(self) -> "pd.DataFrame":
        """One line for each row that rests on a real client, beside what the offline row said."""
        return self._contents.frame("live")

    def calibrations(self) -> "pd.DataFrame":
        """One line for each behaviour of each calibrated client: what its profile predicts, and what it did."""
        lines = []
        for calibration in self._calibrations:
            client = {
                "target": calibration["target"],
                "client_version": calibration["clientVersion"],
                "model": calibration["model"],
            }
            lines += [behaviour | client for behaviour in calibration["behaviours"]]
        return columns.frame(lines, columns.CALIBRATION_COLUMNS)

    def efficacy(self, *, regrade: bool = False) -> "pd.DataFrame":
        """One line for each ablation, with no `rule`, and one for each of its rules, with both intervals.

        With `regrade`, wherever there are transcripts the figures come from grading them again, by code and by the
        judge's stored verdicts, and not from the statement. No model is called.
        """
        regraded = _regraded_rows(self._path) if regrade else {}
        if not regraded:
            return self._contents.frame("efficacy")
        lines = []
        for stored in self._contents.statements():
            row = regraded.get(self._path / stored.file)
            lines += [line | stored.identity for line in efficacy_lines(stored.statement, row)]
        return columns.frame(lines, columns.EFFICACY_COLUMNS)

    def campaigns(self, of: str = "arms") -> "pd.DataFrame":
        """The store's campaigns, with a line for each of their `arms`, `assignments`, `attempts` or `claims`."""
        from context_report.analysis.campaigns import campaign_frame

        return campaign_frame(self._path, of)

    def trials(self) -> "pd.DataFrame":
        """One line for each trial that was imported, or that an ablation or a campaign made. `lift` takes them."""
        from context_report.analysis.trials.collection import store_trials
        from context_report.analysis.trials.model import COLUMNS

        return store_trials(self._path).astype(COLUMNS)

    def completions(self) -> "pd.DataFrame":
        """One line for each workspace of the false-completion study, and each judge of it."""
        return read_completions(self._path)

    def completion_rates(self) -> "pd.DataFrame":
        """Each judge's rates of detection and of false refusal in that study, with intervals."""
        return completion_rates(self.completions())


def _load(store: Store) -> "InMemoryStore | IndexedStore":
    stamps = store.stamps()
    if len(stamps) < INDEXED_FROM:
        return InMemoryStore(store, stamps)
    from context_report.analysis.index import IndexedStore

    return IndexedStore(store, stamps)


def _regraded_rows(store: Path) -> dict[Path, Row]:
    """Return, for the file of each statement that has transcripts, the row that grading them again gives."""
    from context_report.efficacy.regrade import regraded

    rows = {}
    for run in runs_with_transcripts(store):
        for stated, row in regraded(run):
            rows[stated.file] = Row.from_dict(row.to_dict())
    return rows
