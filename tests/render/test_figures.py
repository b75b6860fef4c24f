import json
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from context_report import InputError, open_store, plot_latency, plot_status, plot_tokens
from context_report.statement.schema import PREDICATE_TYPE, STATEMENT_TYPE
from context_report.store import Store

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
@pytest.mark.parametrize("count", [1, 150, 250])
def test_figures_stay_legible(tmp_path, plot, count):
    statements = [
        statement(f"a-plugin-of-some-length-{n}", always=n * 7 % 900, on_demand=n**2, samples=[n + 1, 2 * n + 2])
        for n in range(count)
    ]
    figure = plot(opened(tmp_path, statements))
    assert_legible(figure)
    width, height = figure.get_size_inches()
    assert height / width < 1.8
    if plot is not plot_tokens:
        assert sum(text.startswith("a-plugin") for text in labels(figure)) == count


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
