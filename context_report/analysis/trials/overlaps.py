"""Keeps a corrected file from counting beside its earlier version."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from context_report._util.errors import InputError
from context_report._util.text import counted, short
from context_report.analysis.trials.model import NAMES, joined

log = logging.getLogger("context_report")

_TRIAL = (*NAMES, "trial")


def check_overlaps(new: pd.DataFrame, imports: Mapping[Path, pd.DataFrame]) -> None:
    """Refuse a changed file whose trials are stored, and warn of trials that a file of another name has too.

    A file of another name may be a corrected copy or a further run, and only its user knows which.
    """
    for file, stored in imports.items():
        changed = new[are_among(new, stored, ("source", *_TRIAL))]
        if len(changed):
            raise InputError(
                f"{_source(changed)}: has changed since it was imported, and {counted(len(changed), 'trial')} would "
                f"count twice. If it was corrected, delete {file}, which undoes that whole import, and import it "
                "again. If these are further runs, import them from a file or folder of another name."
            )
    for file, stored in imports.items():
        _warn_of_repeats(new[are_among(new, stored, _TRIAL)], f"an earlier import, {file}")
    tables = new[new["format"] == "table"] if new["source"].nunique() > 1 else new.iloc[:0]
    codes = pd.DataFrame({name: tables[name].cat.codes for name in (*_TRIAL, "source")})
    first_source = codes.groupby(list(_TRIAL))["source"].transform("first")
    _warn_of_repeats(tables[codes["source"] != first_source], "another table of this import")


def refuse_other_reading(trials: pd.DataFrame, imports: Mapping[Path, pd.DataFrame]) -> None:
    """Refuse a file that is stored already with other scores, as it is when its arms were named the other way round."""
    identity = ("sha256", *_TRIAL)
    for file, stored in imports.items():
        known = trials[are_among(trials, stored, identity)]
        if not are_among(known, stored, (*identity, "score")).all():
            raise InputError(
                f"{_source(known)}: was imported before with its arms named otherwise. To import it in this way, "
                f"first delete {file}, which undoes that whole import."
            )


def are_among(new: pd.DataFrame, stored: pd.DataFrame, columns: Sequence[str]) -> "pd.Series[bool]":
    """Tell of each new trial whether a stored one agrees with it in these columns."""
    stored = stored[stored[columns[0]].isin(new[columns[0]].cat.categories)]
    if stored.empty or new.empty:
        return pd.Series(False, index=new.index)
    both = joined([stored, new])
    identities = both.groupby(list(columns), observed=True, dropna=False, sort=False).ngroup()
    return identities.iloc[len(stored) :].isin(identities.iloc[: len(stored)]).set_axis(new.index)


def _warn_of_repeats(repeats: pd.DataFrame, other: str) -> None:
    if len(repeats):
        log.warning(
            "%s repeats the subject, task, model, arm and trial of %s (%s in all). Both are counted. If one corrects "
            "the other, delete their files in the store, and import only the right one.",
            _source(repeats),
            other,
            counted(len(repeats), "trial"),
        )


def _source(trials: pd.DataFrame) -> str:
    return short(trials["source"].iloc[0], 200)
