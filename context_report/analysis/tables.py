"""A store as tidy DataFrames. Columns and types are fixed, and what is unknown is missing, never zero.

The schema leaves a row's `values` and `conditions` free, so a field of an unexpected type is unknown too.
"""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

from context_report.analysis import columns
from context_report.analysis.completions import completion_rates, read_completions
from context_report.analysis.efficacy import efficacy_lines, regraded_rows
from context_report.analysis.live import behaviour_lines
from context_report.analysis.store_reader import Parsed, identity
from context_report.store import Store

if TYPE_CHECKING:
    import pandas as pd

    from context_report.analysis.index import Index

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
        self._held = _load(store)
        self._calibrations = list(store.calibrations())
        if signed := self._held.counts.signed:
            signatures = "signature of 1 statement was" if signed == 1 else f"signatures of {signed:,} statements were"
            log.warning("%s: the %s not checked; `verify --key` does that.", path, signatures)

    def __repr__(self) -> str:
        known = self._held.counts
        counts = {"statement": known.statements, "catalog": known.catalogs, "target": known.targets}
        held = ", ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
        methods = "rows(), findings(), latency(), tokens(), entries(), live(), calibrations(), efficacy()"
        methods += ", campaigns(), completions(), completion_rates()"
        return f"<Tables of {str(self._path)!r}: {held}; {methods}>"

    def rows(self) -> "pd.DataFrame":
        """One line for each row of each statement."""
        return self._held.frame("rows")

    def findings(self) -> "pd.DataFrame":
        """One line for each finding: where, the cause and the fix."""
        return self._held.frame("findings")

    def latency(self) -> "pd.DataFrame":
        """One line for each hook, event and server, in milliseconds. One that was not timed says why."""
        return self._held.frame("latency")

    def tokens(self) -> "pd.DataFrame":
        """One line for each statement: the tokens that are always loaded, and those loaded on demand."""
        return self._held.frame("tokens")

    def entries(self) -> "pd.DataFrame":
        """One line for each catalog entry and target, whether or not it was measured."""
        return self._held.frame("entries")

    def live(self) -> "pd.DataFrame":
        """One line for each row that rests on a real client, beside what the offline row said."""
        return self._held.frame("live")

    def calibrations(self) -> "pd.DataFrame":
        """One line for each behaviour of each calibrated client: what its profile predicts, and what it did."""
        lines = (line for calibration in self._calibrations for line in behaviour_lines(calibration))
        return columns.frame(lines, columns.CALIBRATION_COLUMNS)

    def efficacy(self, *, regrade: bool = False) -> "pd.DataFrame":
        """One line for each ablation, with no `rule`, and one for each of its rules, with both intervals.

        With `regrade`, wherever there are transcripts the figures come from grading them again, by code and by the
        judge's stored verdicts, and not from the statement. No model is called.
        """
        fresh = regraded_rows(self._path) if regrade else {}
        if not fresh:
            return self._held.frame("efficacy")
        lines = (
            {**line, **identity(stored)}
            for stored in self._held.statements()
            for row in stored.statement["predicate"]["attributes"]
            if row["attribute"] == "efficacy"
            for line in efficacy_lines(fresh.get(self._path / stored.file, row))
        )
        return columns.frame(lines, columns.EFFICACY_COLUMNS)

    def campaigns(self, of: str = "arms") -> "pd.DataFrame":
        """The store's campaigns, with a line for each of their `arms`, `assignments`, `attempts` or `claims`."""
        from context_report.analysis.campaigns import campaign_frame

        return campaign_frame(self._path, of)

    def completions(self) -> "pd.DataFrame":
        """One line for each workspace of the false-completion study, and each judge of it."""
        return read_completions(self._path)

    def completion_rates(self) -> "pd.DataFrame":
        """Each judge's rates of detection and of false refusal in that study, with intervals."""
        return completion_rates(self.completions())


def _load(store: Store) -> "Parsed | Index":
    stamps = store.stamps()
    if len(stamps) < INDEXED_FROM:
        return Parsed(store, stamps)
    from context_report.analysis.index import Index

    return Index(store, stamps)
