"""From paired trials to each subject's lift across tasks, with what it costs and what would settle it."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from context_report._util.errors import InputError
from context_report._util.intervals import holm, jackknife, padded_t, verdict
from context_report._util.power import fewest_tasks
from context_report.analysis.columns import Line, frame
from context_report.analysis.trials.arms import ArmNames
from context_report.analysis.trials.tidy import frame_cells, tidy

_RATIOS = {"cost_ratio": "cost_usd", "token_ratio": "tokens"}
LIFT_COLUMNS = {
    **dict.fromkeys(("subject", "model"), "string"),
    "tasks": "Int64",
    **dict.fromkeys(("lift", "lower", "upper"), "Float64"),
    "verdict": "string",
    **dict.fromkeys(("p", "p_holm", "score_with", "score_without", "sd"), "Float64"),
    **dict.fromkeys(("tasks_needed", "tasks_dropped", "models", "trials", "errored_with", "errored_without"), "Int64"),
    **{f"{ratio}{end}": "Float64" for ratio in _RATIOS for end in ("", "_lower", "_upper")},
    "fired": "Float64",
    "evidence": "string",
}
_GROUPS = {"model": ["subject", "model"], "subject": ["subject"]}
_Values = NDArray[np.float64]


def lift(trials: pd.DataFrame, *, by: str = "model") -> pd.DataFrame:
    """Return a row for each subject and model: the mean lift over its tasks, a 95% interval and a verdict.

    `trials` has a row for each trial, with `task`, `arm` (`with` or `without`) and `score` (0 to 1, or missing if the
    trial errored), and `subject` and `model` if there are several. A task that lacks an arm is dropped.
    `by="subject"` pools the models, by averaging their lifts within each task.
    """
    if not isinstance(trials, pd.DataFrame):
        raise InputError("lift takes a DataFrame of trials; for a store, pass `open_store(path).trials()`")
    cells = frame_cells(trials if trials.index.names == [None] else trials.reset_index(), "the DataFrame")
    defaults = {name: "unknown" for name in ("subject", "model") if name not in cells.columns}
    return lifts_of(tidy(cells, ArmNames(), defaults), by)


def lifts_of(trials: pd.DataFrame, by: str) -> pd.DataFrame:
    """Do the work of `lift` on a table that is known to be tidy."""
    if by not in _GROUPS:
        raise InputError(f"by is {by!r}; it must be {' or '.join(map(repr, _GROUPS))}")
    row = _numbered(*(trials[name].cat.codes.to_numpy() for name in _GROUPS[by]))
    task = _numbered(row, trials["task"].cat.codes.to_numpy())
    pair = _numbered(task, trials["model"].cat.codes.to_numpy(), trials["stratum"].cat.codes.to_numpy())
    is_with = (trials["arm"] == "with").to_numpy()
    score = trials["score"].to_numpy()
    measures = {
        "score": score,
        "cost_usd": trials["cost_usd"].to_numpy(),
        "tokens": trials["tokens"].fillna(trials["input_tokens"] + trials["output_tokens"]).to_numpy(),
    }
    task_of_pair, row_of_task = _parents(pair, task), _parents(task, row)
    by_task = {}
    for name, values in measures.items():
        arms = [_means(pair, np.where((is_with == arm) & ~np.isnan(score), values, np.nan)) for arm in (True, False)]
        unpaired = np.isnan(arms[0] + arms[1])
        by_task[name] = np.array([_means(task_of_pair, np.where(unpaired, np.nan, arm)) for arm in arms])

    lines = _counts(trials, row, is_with, by)
    order = np.argsort(row_of_task, kind="stable")
    for line, own in zip(lines, np.split(order, np.cumsum(np.bincount(row_of_task))), strict=False):
        known = {name: arms[:, own[~np.isnan(arms[0, own])]] for name, arms in by_task.items()}
        line |= _lift_cells(*known["score"]) | {"tasks_dropped": len(own) - known["score"].shape[1]}
        for ratio, measure in _RATIOS.items():
            line |= zip((ratio, f"{ratio}_lower", f"{ratio}_upper"), _ratio(*known[measure]), strict=False)
    tested = [line for line in lines if "p" in line]
    for line, adjusted in zip(tested, holm([line["p"] for line in tested]), strict=True):
        line["p_holm"] = adjusted
    return frame(sorted(lines, key=lambda line: (line["subject"], line.get("model", ""))), LIFT_COLUMNS)


def _numbered(first: NDArray[np.integer], *others: NDArray[np.integer]) -> NDArray[np.intp]:
    """Number the distinct combinations of some codes, from 0. A code of -1 stands for a missing value."""
    combined = first.astype(np.int64)
    for codes in others:
        combined = combined * (int(codes.max(initial=0)) + 2) + codes + 1
    return pd.factorize(combined)[0]


def _parents(child: NDArray[np.intp], parent: NDArray[np.integer]) -> NDArray[np.intp]:
    """Return, for each group of `child`, the one value that `parent` has in it."""
    parents = np.zeros(child.max(initial=-1) + 1, dtype=np.intp)
    parents[child] = parent
    return parents


def _means(group: NDArray[np.intp], values: _Values) -> _Values:
    """Return each group's mean over the values that are known, or NaN if none is."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.bincount(group, np.where(known, values, 0)) / np.bincount(group, known)


def _counts(trials: pd.DataFrame, row: NDArray[np.intp], is_with: NDArray[np.bool_], by: str) -> list[Line]:
    """Return each row's names, and the cells that count its trials."""
    errored = trials["score"].isna().to_numpy()
    fired = trials["fired"].to_numpy("float64", na_value=np.nan)
    table = pd.DataFrame(
        {
            "trials": np.bincount(row),
            "errored_with": np.bincount(row, errored & is_with),
            "errored_without": np.bincount(row, errored & ~is_with),
            "fired": _means(row, np.where(is_with & ~errored, fired, np.nan)),
        }
    )
    lines: list[Line] = [{str(key): cell for key, cell in each.items()} for each in table.to_dict("records")]
    names = {name: _distinct(row, trials[name]) for name in ("subject", "model", "evidence")}
    for line, subjects, models, evidence in zip(lines, *names.values(), strict=True):
        line |= {"subject": subjects[0], "models": len(models), "evidence": ", ".join(evidence) or None}
        if by == "model":
            line["model"] = models[0]
    return lines


def _distinct(row: NDArray[np.intp], column: "pd.Series[str]") -> list[list[str]]:
    """Return the texts that a column has in each row's trials."""
    texts = list(column.cat.categories)
    found: list[list[str]] = [[] for _ in range(row.max(initial=-1) + 1)]
    for key in pd.unique(row * (len(texts) + 1) + column.cat.codes.to_numpy() + 1).tolist():
        number, code = divmod(key, len(texts) + 1)
        if code:
            found[number].append(texts[code - 1])
    return found


def _lift_cells(present: _Values, absent: _Values) -> Line:
    """Return what the mean scores of each task, with the subject and without it, show."""
    differences = present - absent
    if not len(differences):
        return {"tasks": 0, "verdict": "inconclusive"}
    across = padded_t(differences.tolist())
    word = verdict(across.low, across.high)
    sd = float(differences.std(ddof=1)) if across.tasks > 1 else None
    return {
        "tasks": across.tasks,
        "lift": across.mean,
        "lower": across.low,
        "upper": across.high,
        "verdict": word,
        "p": across.p,
        "score_with": float(present.mean()),
        "score_without": float(absent.mean()),
        "sd": sd,
        "tasks_needed": fewest_tasks(across.mean, sd) if word == "inconclusive" and sd is not None else None,
    }


def _ratio(present: _Values, absent: _Values) -> Sequence[float]:
    """Return the ratio of two arms' totals, then its interval if there is one: a jackknife of its log, over tasks."""
    totals = float(present.sum()), float(absent.sum())
    if not totals[1]:
        return ()
    ratio = totals[0] / totals[1]
    with np.errstate(divide="ignore", invalid="ignore"):
        left_out = np.log((totals[0] - present) / (totals[1] - absent))
    if not (ratio and np.isfinite(left_out).all()):
        return (ratio,)
    with np.errstate(over="ignore"):
        return ratio, *np.exp(jackknife(math.log(ratio), left_out.tolist())).tolist()
