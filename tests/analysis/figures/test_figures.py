import json
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from context_report import InputError, open_store, plot_faults, plot_latency, plot_live_tokens, plot_status, plot_tokens
from context_report.statement.schema import PREDICATE_TYPE, STATEMENT_TYPE
from context_report.store import Store
from tests.analysis.live_statements import behaviour, calibration, live_row, live_statement, token_row

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
each_plot = pytest.mark.parametrize("plot", [plot_status, plot_latency, plot_tokens])


def statement(name, *, kind="plugin", always=10, on_demand=100, samples=(5, 9), gap=False):
    gaps = {"unmeasured": [{"part": "Stop:1", "reason": "no network"}]} if gap else {}
    values = {
        "reachability": {"components": [{"kind": "hook", "name": "Stop:1"}]},
        "fault.timeout": {"failMode": "fail-open"},
        "cost.latency_ms": {"perHook": {"Stop:0": {"waited": True, "samples": samples}}, **gaps},
        "cost.context_tokens": {"alwaysLoaded": always, "onDemand": on_demand, **gaps},
    }
    rows = [{"attribute": key, "result": "PASSED", "values": value} for key, value in values.items()]
    return {
        "_type": STATEMENT_TYPE,
        "subject": [{"name": name}],
        "predicateType": PREDICATE_TYPE,
        "predicate": {"subjectKind": kind, "target": {"name": "claude_code"}, "attributes": rows},
    }


def opened(path, statements, catalog="anthropics/claude-plugins-official"):
    store = Store.create(path / "store")
    folder = store.path / store.write_statement(catalog, "claude_code", "0", statements[0])
    entries = []
    for index, each in enumerate(statements):
        file = folder.with_name(f"{index}.json")
        file.write_text(json.dumps(each))
        name = file.relative_to(store.path).as_posix()
        entries.append({"name": str(index), "target": "claude_code", "status": "measured", "statement": name})
    store.write_entries(catalog, entries, ["claude_code"])
    return open_store(store.path)


def caption(figure):
    return " ".join(figure.texts[1].get_text().split())


def labels(figure):
    return [text.get_text() for axes in figure.axes for text in axes.texts]


def assert_legible(figure):
    renderer = FigureCanvasAgg(figure).get_renderer()
    texts = [*figure.texts, *figure.legends, *(text for axes in figure.axes for text in axes.texts)]
    boxes = [text.get_window_extent(renderer).padded(-1) for text in texts]
    assert all(figure.bbox.count_contains(box.corners()) == 4 for box in boxes)
    corners = [box.extents.tolist() for box in boxes]
    assert not any(a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3] for a, b in combinations(corners, 2))


@each_plot
def test_an_empty_store_says_so(tmp_path, plot):
    figure = plot(open_store(Store.create(tmp_path).path))
    assert labels(figure)[0].startswith("No ")
    assert figure._repr_png_().startswith(b"\x89PNG")


@each_plot
@pytest.mark.slow
def test_files_are_the_same_whatever_the_users_settings(tmp_path, plot):
    tables = opened(tmp_path, [statement("a", gap=True), statement("b", always=0)])
    plot(tables, out=tmp_path / "one" / "v1.2")
    with matplotlib.rc_context({"font.size": 20, "savefig.bbox": "tight", "text.usetex": True}):
        plot(tables, out=tmp_path / "two" / "v1.2")
    for name in ("v1.2.svg", "v1.2.png"):
        assert (tmp_path / "one" / name).read_bytes() == (tmp_path / "two" / name).read_bytes()


@each_plot
def test_odd_names_stay_text(tmp_path, plot):
    names = [r"$\nope{$", r"\$a\$ $", "--><b>&\x00\n", "日本語\udc80", "W" * 5000]
    statements = [statement(name, always=10**index) for index, name in enumerate(names)]
    figure = plot(opened(tmp_path, statements, catalog="$_$"), out=tmp_path / "figure")
    ElementTree.parse(tmp_path / "figure.svg")
    assert_legible(figure)


@each_plot
@pytest.mark.parametrize("count", [1, 30, 250])
@pytest.mark.slow
def test_figures_stay_legible(tmp_path, plot, count):
    statements = [
        statement(f"a-plugin-of-some-length-{n}", always=n * 7 % 900, on_demand=n**2, samples=[n + 1, 2 * n + 2])
        for n in range(count)
    ]
    figure = plot(opened(tmp_path, statements))
    assert_legible(figure)
    width, height = figure.get_size_inches()
    assert height / width < 1.8
    assert min(text.get_fontsize() for axes in figure.axes for text in axes.texts) * 7 / width > 5.5


def test_many_subjects_are_counted_and_not_listed(tmp_path):
    statements = [statement(f"p{n}", gap=n < 10, samples=[n + 1]) for n in range(45)]
    tables = opened(tmp_path, statements)
    assert sorted(labels(plot_status(tables))) == ["10", "10", "35", "35", "45", "45"]
    assert labels(plot_latency(tables)) == ["Event", "no event named", "count", "middle", "45", "23"]


@each_plot
def test_delisted_statements_are_counted_and_not_drawn(tmp_path, plot):
    opened(tmp_path, [statement("gone")], catalog="shop")
    Store.open(tmp_path / "store").write_entries("shop", [], ["claude_code"])
    figure = plot(open_store(tmp_path / "store"))
    assert "1 delisted statement" in caption(figure)
    assert not any("gone" in text for text in labels(figure))


def test_status_tells_a_plain_pass_from_a_partial_one_and_from_failing_open(tmp_path):
    (axes,) = plot_status(opened(tmp_path, [statement("a", gap=True)])).axes
    marks = {line.get_label(): line for line in axes.lines if not line.get_label().startswith("_")}
    assert {name: len(line.get_xdata()) for name, line in marks.items()} == {
        "PASSED": 1,
        "measured: fails open": 1,
        "PASSED, parts unmeasured": 2,
    }
    assert len({(line.get_marker(), line.get_fillstyle()) for line in marks.values()}) == 3


def test_status_shows_the_plugins_of_a_large_store_unless_asked(tmp_path):
    tables = opened(tmp_path, [statement("p"), *(statement(f"s{n}", kind="skill") for n in range(40))])
    assert "40 statements of other kinds" in caption(plot_status(tables))
    assert "s39" in labels(plot_status(tables, kind="skill"))
    with pytest.raises(InputError, match="not a kind"):
        plot_status(tables, kind="plugins")


def test_latency_counts_what_it_cannot_draw(tmp_path):
    figure = plot_latency(opened(tmp_path, [statement("a", gap=True), statement("b", samples="none")]))
    assert figure.axes[0].get_xscale() == "log"
    assert "not drawn: 2 hooks" in caption(figure)


def test_zeros_lie_off_the_scale_and_unknowns_are_not_drawn(tmp_path):
    statements = [statement("a", always=0), statement("b", always=1, gap=True), statement("c", always=None)]
    figure = plot_tokens(opened(tmp_path, statements))
    (axes,) = figure.axes
    (points,) = (line for line in axes.lines if line.get_label() == "plugin")
    ticks = {text.get_text(): x for x, text in zip(axes.get_xticks(), axes.get_xticklabels(), strict=True)}
    assert list(points.get_xdata()) == [ticks["0"], ticks["1"]]
    assert "Not drawn: 1 not measured" in caption(figure)
    assert "a lower bound" in [text.get_text() for text in figure.legends[0].get_texts()]


def test_a_destination_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot be written"):
        plot_tokens(opened(tmp_path, [statement("a")]), out=tmp_path / "file" / "figure")


def calibrated(path, *calibrations):
    store = Store.create(path / "store")
    for each in calibrations:
        store.write_calibration(each)
    return open_store(store.path)


@pytest.mark.parametrize(("plot", "advice"), [(plot_faults, "calibrate"), (plot_live_tokens, "--live")])
def test_a_store_with_nothing_from_a_client_names_the_command(tmp_path, plot, advice):
    figure = plot(opened(tmp_path, [statement("a")]))
    assert labels(figure)[0].startswith("No ")
    assert advice in caption(figure)
    assert_legible(figure)


def test_faults_on_which_the_newest_clients_differ_come_first(tmp_path):
    hung = behaviour("hangs", "blocked", "undetermined")
    both = [behaviour("same", "runs"), behaviour("other", "runs", group="cap")]
    figure = plot_faults(
        calibrated(
            tmp_path,
            calibration("a", "1.9.0", behaviour("differs", "runs")),
            calibration("a", "1.10.0-rc.1", behaviour("differs", "runs")),
            calibration("a", "1.10.0", *both, behaviour("differs", "blocked", "drift"), hung),
            calibration("b", "2", *both, behaviour("differs", "runs"), behaviour("hangs", "runs")),
            calibration("c", "3", *both, behaviour("differs", "runs"), behaviour("alone", "runs")),
        )
    )
    assert [text.get_text() for text in figure.axes[0].get_xticklabels()] == ["a\n1.10.0", "b\n2", "c\n3"]
    texts = labels(figure)
    assert texts[:5] == [
        "Clients differ (1 of 3)",
        "differs",
        "Let through wherever it was seen (2 of 3)",
        "hangs",
        "same",
    ]
    assert texts[-9:] == ["blocked", "runs", "runs", "?", "runs", "n/a", "runs", "runs", "runs"]
    assert "1 case tried on one client only; 2 calibrations of older versions" in caption(figure)
    assert_legible(figure)


def test_one_client_is_drawn_and_its_odd_words_stay_text(tmp_path):
    behaviours = [behaviour(name, "runs") for name in (r"$\nope{$", "<b>&\x00\n", "W" * 5000)]
    figure = plot_faults(
        calibrated(tmp_path, calibration("$_$", r"$\no$" + "9" * 5000, *behaviours)), out=tmp_path / "f"
    )
    ElementTree.parse(tmp_path / "f.svg")
    assert labels(figure).count("runs") == 3
    assert_legible(figure)


def test_live_tokens_name_outliers_and_count_what_is_not_drawn(tmp_path):
    rows = {
        "near": token_row(100, 95),
        r"$\far{$": token_row(900, 300, lowerBound=True),
        "empty": token_row(2, 0),
        "void": token_row(2, 0),
        "broken": live_row("cost.context_tokens", "Error"),
    }
    statements = [statement("offline"), *(live_statement(name, row) for name, row in rows.items())]
    figure = plot_live_tokens(opened(tmp_path, statements), out=tmp_path / "figure")
    axes, close_up = figure.axes
    assert axes.get_title("left") == "1 of 4 (25%) are within 10%"
    assert labels(figure) == [r"\$\far{\$: 300 offline, 900 live", "2 statements: 0 offline, 2 live"]
    heights = [y for line in axes.lines if line.get_label() == "claude_code 2.0.0" for y in line.get_ydata()]
    assert heights.count(axes.get_yticks()[0]) == 2
    assert list(close_up.lines[-1].get_ydata()) == [pytest.approx(-0.05)]
    assert "1 for which the client's run gave no count to compare; 1 statement not counted" in caption(figure)
    assert "a lower bound" in [text.get_text() for text in figure.legends[0].get_texts()]
    assert_legible(figure)


def test_live_tokens_that_are_all_zero_are_drawn(tmp_path):
    figure = plot_live_tokens(opened(tmp_path, [live_statement("a", token_row(0, 0))]))
    assert figure.axes[0].get_title("left") == "1 of 1 (100%) are within 10%"
    assert_legible(figure)
