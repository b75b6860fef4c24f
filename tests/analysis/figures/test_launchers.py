import json
import subprocess
import sys
from pathlib import Path

from context_report.analysis.figures.launchers import plot_launchers
from tests.analysis.figures.test_figures import assert_legible, caption, labels, opened, statement

MEASUREMENTS = Path(__file__).parents[3] / "measurements"


def test_the_fastest_comes_first_and_what_is_missing_is_said(tmp_path):
    samples = {"npx": (400, 500), "sh": (2, 3), "uv-run": ()}
    tables = opened(tmp_path, [statement(name, samples=each) for name, each in samples.items()], catalog="launchers")
    figure = plot_launchers(tables, out=tmp_path / "figure")
    assert labels(figure)[:3] == ["launcher", "sh", "npx"]
    assert labels(figure)[-3:] == ["400", "500", "200\u00d7"]
    assert "cases say: 2 of 2. Not timed, so not drawn: uv-run." in caption(figure)
    assert (figure.get_figwidth(), figure.axes[0].get_xscale()) == (7, "log")
    assert (tmp_path / "figure.svg").exists()
    assert_legible(figure)


def test_a_store_without_the_catalog_gets_advice(tmp_path):
    tables = opened(tmp_path, [statement("guard")], catalog="shop")
    assert "measure_launchers.py" in caption(plot_launchers(tables))
    assert "guard" in labels(plot_launchers(tables, catalog="shop"))


def test_the_five_plugins_share_their_cases():
    folder = MEASUREMENTS / "launchers"
    entries = json.loads((folder / ".claude-plugin/marketplace.json").read_text())["plugins"]
    cases = [(folder / entry["source"] / "decision-cases.json").resolve() for entry in entries]
    assert cases == [(folder / "decision-cases.json").resolve()] * 5


def test_the_script_names_each_missing_launcher_and_writes_nothing(tmp_path):
    command = [sys.executable, MEASUREMENTS / "measure_launchers.py", "--out", tmp_path / "store"]
    done = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True, check=False)
    assert (done.returncode, "not on PATH: sh, python3, node, npx, uv" in done.stderr) == (1, True)
    assert list(tmp_path.iterdir()) == []
