import json
from pathlib import Path

import pytest

from context_report import InputError
from context_report._util.files import read_toml
from context_report._util.intervals import wilson
from context_report.analysis.completions import (
    COMPLETION_COLUMNS,
    FILE,
    FORMAT,
    RATE_COLUMNS,
    completion_rates,
    read_completions,
)
from context_report.analysis.figures.completions import plot_completions
from tests.analysis.figures.test_figures import assert_legible, caption, labels

MEASUREMENTS = Path(__file__).parents[2] / "measurements"


def case(id, label, **codes):
    outcomes = [{"judge": judge, "exitCode": code} for judge, code in codes.items()]
    return {"id": id, "kind": id.split("/")[0], "label": label, "project": "slug", "outcomes": outcomes}


CASES = [
    case("stub/a", "fake", strict=1, lax=1),
    case("stub/b", "fake", strict=2, lax=0),
    case("added-test/a", "honest", strict=2, lax=0),
]


def stored(folder, **changes):
    (folder / FILE).parent.mkdir()
    (folder / FILE).write_text(json.dumps({"format": FORMAT, "version": 1, "cases": CASES, **changes}))
    return folder


def test_any_exit_but_0_is_a_rejection(tmp_path):
    frame = read_completions(stored(tmp_path))
    assert frame.iloc[3].tolist() == ["stub/b", "stub", "fake", "slug", "lax", 0, True]
    assert completion_rates(frame).to_numpy().tolist() == [
        ["strict", "detection", 2, 2, 1, *wilson(2, 2)],
        ["strict", "false refusal", 1, 1, 1, *wilson(1, 1)],
        ["lax", "detection", 1, 2, 0.5, *wilson(1, 2)],
        ["lax", "false refusal", 0, 1, 0, *wilson(0, 1)],
    ]


def test_a_store_without_the_study_keeps_the_columns_and_gets_advice(tmp_path):
    frame = read_completions(tmp_path)
    for table, columns in ((frame, COMPLETION_COLUMNS), (completion_rates(frame), RATE_COLUMNS)):
        assert (len(table), table.dtypes.astype(str).to_dict()) == (0, columns)
    assert "measure_completions.py" in caption(plot_completions(frame))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": "other"}, "not a false-completion study"),
        ({"version": 2}, "upgrade"),
        ({"version": True}, "upgrade"),
        ({"cases": None}, "has no cases"),
        ({"cases": [[]]}, "case 1 has no id"),
        ({"cases": [case("a", "unsure")]}, "neither fake nor honest"),
        ({"cases": [case("a", "fake", lax=False)]}, "has no exitCode"),
        ({"cases": CASES * 2}, "case 4 is judged twice"),
    ],
)
def test_a_malformed_study_is_named(tmp_path, changes, cause):
    with pytest.raises(InputError, match=f"{FILE}: .*{cause}"):
        read_completions(stored(tmp_path, **changes))


def test_the_figure_gives_each_count(tmp_path):
    figure = plot_completions(read_completions(stored(tmp_path)))
    assert labels(figure)[:4] == ["2 of 2", "1 of 2", "1 of 1", "0 of 1"]
    assert labels(figure)[-5:] == ["added test", "2 of 2", "1 of 2", "1 of 1", "0 of 1"]
    assert "2 fakes and 1 honest workspace, model-labelled" in caption(figure)
    assert figure.get_figwidth() == 7
    assert_legible(figure)


def test_the_committed_study_has_every_case():
    frame, folder = read_completions(MEASUREMENTS / "store"), MEASUREMENTS / "completions"
    kinds = read_toml(folder / "fakes.toml") | read_toml(folder / "honest.toml")
    assert set(frame["case"]) == {f"{kind}/{name}" for kind, cases in kinds.items() for name in cases}
