import json
import shutil
from pathlib import Path

import pytest

from context_report import InputError, open_store, plot_lift, simulate_coverage

STUDY = Path(__file__).parents[2] / "released/ablation-2"


def test_a_real_model_s_stored_run_follows_from_its_transcripts():
    store = open_store(STUDY)
    stated = store.efficacy()
    assert stated.equals(store.efficacy(regrade=True))
    rules = stated[stated["rule"].notna()]
    assert (rules["rule"].nunique(), rules["model"].nunique(), set(rules["tasks"])) == (3, 1, {30})


def test_an_edited_transcript_changes_the_regraded_table_and_not_the_stated_one(tmp_path):
    shutil.copytree(STUDY / "runs/own-rules", tmp_path / "runs/one")
    before = open_store(tmp_path).efficacy(regrade=True)
    for file in tmp_path.rglob("*.with.0.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"output": "def f(x: int): ..."}))
    after = open_store(tmp_path).efficacy(regrade=True)
    assert open_store(tmp_path).efficacy().equals(before)
    assert set(after["rate_with"].dropna()) <= {0.0, 1.0}
    assert not after.equals(before)


def test_the_figure_has_both_intervals_of_each_rule_and_says_what_was_not_measured():
    table = open_store(STUDY).efficacy()
    table.loc[1, ["rule", "lift"]] = ["$x$", None]
    _, first = plot_lift(table).axes
    assert "not measured" in [text.get_text() for text in first.texts]
    spans = {tuple(line.get_xdata()) for line in first.lines}
    assert {tuple(table.loc[2, ["low", "high"]]), tuple(table.loc[2, ["across_low", "across_high"]])} <= spans


def test_the_pooled_interval_loses_its_coverage_with_repeats_and_the_padded_one_does_not():
    worst = simulate_coverage([12], [10], studies=400).groupby("interval")["coverage"].min()
    assert worst["pooled Newcombe"] < 0.7
    assert worst["padded t"] > 0.95
    with pytest.raises(InputError):
        simulate_coverage([0])


def test_a_store_is_drawn_as_its_table_is():
    store = open_store(STUDY / "runs/own-rules")
    whole, table = ([text.get_text() for text in plot_lift(each).axes[0].texts] for each in (store, store.efficacy()))
    assert whole == table != []
