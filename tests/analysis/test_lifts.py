"""`lift` and `tasks_needed`, on tables, on published results, and on our own runs and campaigns."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from context_report import InputError, lift, open_store, plot_lift, tasks_needed
from context_report.analysis.trials.storage import imported_trials
from tests.report.sample_statements import efficacy, statement

ROOT = Path(__file__).parents[2]


def table(*rows, more=()):
    return pd.DataFrame(rows, columns=["task", "arm", "score", *more])


def test_the_published_results_hold_to_four_places():
    trials = imported_trials(ROOT / "measurements/store")
    rows = pd.concat([lift(trials), lift(trials, by="subject").fillna({"model": "pooled"})])
    figures = rows.set_index(["subject", "model"])[["tasks", "lift", "lower", "upper"]].round(4)
    expected = {
        ("supabase", "codex-gpt-5.4-mini"): [22, 0.1818, -0.0576, 0.4054],
        ("supabase", "opencode-kimi-k3"): [22, -0.0455, -0.1724, 0.0855],
        ("supabase", "pooled"): [22, 0.0545, -0.0544, 0.1588],
        ("appwrite", "deepseek-v4-flash"): [191, 0.0743, 0.0305, 0.1175],
        ("appwrite", "gemini-3-5-flash"): [181, 0.0594, 0.0216, 0.0966],
        ("appwrite", "pooled"): [191, 0.0394, 0.0158, 0.0626],
    }
    assert {key: figures.loc[key].tolist() for key in expected} == expected


def test_a_task_counts_once_and_what_is_unknown_is_not_zero():
    trials = table(
        *[("a", "with", 1, 4, True)] * 9,
        ("a", "without", 0, 2, None),
        ("b", "with", 0.5, None, False),
        ("b", "with", None, 100, True),
        ("b", "without", 0.5, 50, None),
        ("c", "with", None, 1, None),
        ("c", "without", 0, 1, None),
        more=["cost_usd", "fired"],
    )
    row = lift(trials).iloc[0]
    names = ["tasks", "lift", "tasks_dropped", "errored_with", "errored_without", "cost_ratio", "fired", "verdict"]
    assert row[names].tolist() == [2, 0.5, 1, 2, 0, 2, 0.9, "inconclusive"]
    assert row[["cost_ratio_lower", "token_ratio"]].isna().all()
    assert row["tasks_needed"] == tasks_needed(pilot=trials) > 2


def test_each_verdict_is_drawn_and_a_row_with_no_pair_has_no_lift(tmp_path):
    scores = {"good": (1, 0), "$bad$": (0, 1), "lone": (1, None)}
    rows = [
        (task, arm, score, subject)
        for subject, both in scores.items()
        for arm, score in zip(("with", "without"), both, strict=True)
        for task in range(10)
    ]
    lifts = lift(table(*rows, more=["subject"]))
    assert lifts["verdict"].tolist() == ["harms", "helps", "inconclusive"]
    assert lifts["lift"].isna().tolist() == [False, False, True]
    assert lifts["p_holm"][0] == pytest.approx(2 * lifts["p"][0])
    plot_lift(lifts, out=tmp_path / "forest")
    assert "no task has both arms" in (tmp_path / "forest.svg").read_text()
    assert lift(table()).empty


def test_a_study_of_the_size_needed_has_its_power_and_its_coverage():
    tasks, random = tasks_needed(0.2, base_rate=0.1, spread=0.2, repeats=4), np.random.default_rng(0)
    study, task, arm = np.indices((500, tasks, 2)).reshape(3, -1)
    score = random.binomial(4, np.where(arm, random.choice([0.1, 0.5], len(arm)), 0.1)) / 4
    rows = lift(pd.DataFrame({"subject": study, "task": task, "arm": np.where(arm, "with", "without"), "score": score}))
    assert 0.74 < (rows["verdict"] == "helps").mean() < 0.86
    assert ((rows["lower"] < 0.2) & (rows["upper"] > 0.2)).mean() > 0.94


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"lift": 0.3, "base_rate": 0.9}, "from 0 to 1"), ({"lift": 0, "base_rate": 0.5}, "not even"), ({}, "or a pilot")],
)
def test_a_plan_that_cannot_be_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        tasks_needed(**arguments)


def test_our_own_run_has_the_interval_of_its_statement_and_a_rehearsal_says_so(cli, tmp_path):
    shutil.copytree(ROOT / "tests/released/ablation-1", tmp_path / "ablation")
    store = next((tmp_path / "ablation").rglob("runs")).parent
    stated = open_store(store).efficacy().query("rule.isna() and lift.notna()").iloc[-1]
    shutil.copytree(ROOT / "tests/released/campaign-1", store / "campaign")
    rows = json.loads(cli("lift", store, "--format", "json")[1])
    (own,) = [row for row in rows if row["evidence"] == "run"]
    assert [own["tasks"], own["lower"], own["upper"]] == pytest.approx(
        stated[["tasks", "across_low", "across_high"]].tolist()
    )
    assert {row["evidence"] for row in rows} == {"run", "scripted campaign"}


def test_a_lift_with_no_transcripts_is_named_as_left_out(cli, tmp_path):
    shutil.copytree(ROOT / "tests/released/ablation-1", tmp_path / "ablation")
    store = next((tmp_path / "ablation").rglob("runs")).parent
    _, rows, notices = cli("lift", store)
    assert "Left out" not in notices
    (store / "imported.json").write_text(json.dumps(statement("style", efficacy())))
    code, out, notices = cli("lift", store)
    assert (code, out) == (0, rows)
    assert "Left out 1 statement with a lift but no transcripts: imported.json." in notices


def test_a_store_from_before_trials_has_none(cli):
    assert cli("lift", ROOT / "tests/released/store-1", "--format", "json")[:2] == (0, "[]\n")
