"""The committed measurements as the notebooks read them, and the record of what they hand to the paper."""

import json
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from context_report import open_store

MEASUREMENTS = Path(__file__).resolve().parents[1] / "measurements"
STORE = Path(os.environ.get("CONTEXT_REPORT_STORE", MEASUREMENTS / "store"))
CLIENTS = {
    "claude_code": "Claude Code",
    "codex_cli": "Codex",
    "copilot": "Copilot",
    "gemini_cli": "Gemini",
    "opencode": "OpenCode",
}

store = open_store(STORE)


@cache
def aliases() -> pd.DataFrame:
    """Return the entries that give the same parts of the same folder as another does. The shortest name is no alias."""
    parts = store.parts().groupby("file")["path"].agg(lambda paths: "\n".join(sorted(paths))).rename("parts")
    entries = store.entries().join(parts, on="file", how="inner")
    entries = entries.assign(length=entries["subject"].str.len()).sort_values(["length", "subject"])
    repeated = entries[entries.duplicated(["catalog", "target", "path", "parts"])]
    return repeated[["catalog", "subject"]].drop_duplicates()


@cache
def _design() -> pd.DataFrame:
    """Return the lines of design.csv that are not about an alias."""
    design = pd.read_csv(STORE / "design.csv", dtype={"subject": "string"})
    is_alias = pd.MultiIndex.from_frame(design[["catalog", "subject"]]).isin(pd.MultiIndex.from_frame(aliases()))
    return design[~is_alias]


def public(table: pd.DataFrame) -> pd.DataFrame:
    """Keep a table's lines about the public repositories, aliases aside, and add the design's columns to them.

    Those are `repository`, `corpus` (tuned or held-out), `shipped` (whether the authors ship it for that client) and
    `live`. `artifact` names a subject whatever the client, so that a rate can count it once.
    """
    joined = table.merge(_design(), on=["catalog", "subject", "target"], validate="many_to_one")
    return joined.assign(artifact=joined["catalog"] + ": " + joined["subject"], client=joined["target"].map(CLIENTS))


def first_client(table: pd.DataFrame) -> pd.DataFrame:
    """Keep each artifact's lines for one client: the first that it ships for, in the order of `CLIENTS`."""
    shipped = table[table["shipped"]]
    rank = shipped["target"].map(list(CLIENTS).index)
    return shipped[rank == rank.groupby(shipped["artifact"]).transform("min")]


def claim(id: str, says: str, *, holds: Any, **figures: Any) -> str:
    """Hand a claim and its figures to the paper, if it is being built, and say whether the store bears it out."""
    folder = os.environ.get("CONTEXT_REPORT_CLAIMS")
    if folder:
        record = _plain({"says": says, "holds": bool(holds), **figures})
        Path(folder, f"{id}.json").write_text(json.dumps(record), encoding="utf-8")
    return f"{'Holds' if holds else 'DOES NOT HOLD'}: {says}"


def _plain(value: Any) -> Any:
    """Return a value in JSON's types. Six digits are kept, so that processors that round differently agree."""
    if isinstance(value, pd.DataFrame):
        return _plain(value.to_dict("records"))
    if isinstance(value, pd.Series):
        return _plain(value.to_dict())
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if pd.api.types.is_list_like(value):
        return [_plain(each) for each in value]
    if pd.isna(value):
        return None
    if isinstance(value, np.generic):
        value = value.item()
    return float(f"{value:.6g}") if isinstance(value, float) else value
