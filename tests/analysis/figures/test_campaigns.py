import shutil

import pytest

from context_report import InputError, open_store, plot_campaign_cost, plot_campaign_latency
from context_report.ledger import Ledger


@pytest.fixture
def folder(examples, tmp_path):
    return shutil.copytree(examples.parent / "tests/released/campaign-1", tmp_path / "campaign")


def caption(figure):
    return " ".join(" ".join(text.get_text() for text in figure.texts).split())


def test_each_arm_is_drawn_where_its_figures_are_and_a_rehearsal_says_so(folder):
    figure = plot_campaign_cost(open_store(folder))
    points = [tuple(line.get_xydata()[0]) for line in figure.axes[0].lines if len(line.get_xydata()) == 1]
    assert points == [(1, 132), (1, 174.5), (0.5, 320)]
    assert "A REHEARSAL" in caption(figure)
    with pytest.raises(InputError, match="it has rehearsal"):
        plot_campaign_cost(open_store(folder), campaign="other")


def test_a_curve_ends_below_the_top_where_an_assignment_never_got_there(folder):
    ends = [[line.get_ydata()[-1] for line in axes.lines] for axes in plot_campaign_latency(open_store(folder)).axes]
    assert ends == [[1, 1, 1], [1, 1, 0.5]]


def test_what_is_unknown_is_marked(folder):
    unknown = {"usage": None, "source": "imported", "model": None, "revision": None}
    charge = {"id": "x", "phase": "intent", "seconds": None, "assignments": ["a1"], "calls": [unknown]}
    Ledger(folder / "ledger.jsonl", None).append({"kind": "imported", **charge})
    assert "An arrow marks a lower bound" in caption(plot_campaign_cost(open_store(folder)))
    assert "drawn as never: 1 assignment" in caption(plot_campaign_latency(open_store(folder)))
