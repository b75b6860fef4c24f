"""The notebooks for users' own data, cell by cell, on other stores. `make audit-paper` runs them all in Jupyter."""

import ast
import json
import shutil
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from context_report.store import Store
from tests.analysis.live_statements import live_row, live_statement, token_row

ROOT = Path(__file__).parents[1]
FIGURES = ["catalog-status", "context-tokens", "hook-latency"]


def code_cells(path):
    return [cell for cell in json.loads(path.read_text())["cells"] if cell["cell_type"] == "code"]


@pytest.fixture
def run(monkeypatch):
    """Run a notebook, and give the value that each of its cells shows."""

    def shown(name, **settings):
        for key, value in settings.items():
            monkeypatch.setenv(f"CONTEXT_REPORT_{key.upper()}", str(value))
        scope, values = {}, []
        for cell in code_cells(ROOT / f"notebooks/{name}.ipynb"):
            code = ast.parse("".join(cell["source"]))
            last = code.body.pop() if isinstance(code.body[-1], ast.Expr) else None
            exec(compile(code, name, "exec"), scope)
            values.append(last and eval(ast.unparse(last), scope))
        return values

    return shown


def drawn(run, store, figures):
    values = run("catalog-status", store=store, figures=figures)
    assert sum(isinstance(value, Figure) for value in values) == len(FIGURES)
    files = {path.name: path.read_bytes() for path in figures.iterdir()}
    assert sorted(files) == [f"{figure}.{suffix}" for figure in FIGURES for suffix in ("png", "svg")]
    return files


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_is_committed_as_it_ran_from_top_to_bottom_with_a_figure(path):
    cells = code_cells(path)
    outputs = [output for cell in cells for output in cell["outputs"]]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not any("/tmp/" in "".join(output.get("data", {}).get("text/plain", ())) for output in outputs)


def test_the_first_look_runs_on_an_empty_store(run, tmp_path):
    drawn(run, Store.create(tmp_path / "store").path, tmp_path / "figures")


def test_two_runs_on_another_store_write_the_same_bytes(run, tmp_path):
    store = Store.create(tmp_path / "store").path
    cases = json.loads((ROOT / "tests" / "vectors" / "statements-valid.json").read_text())["cases"]
    statements = [case["statement"] for case in cases]
    rows = statements[0]["predicate"]["attributes"]
    tokens = next(row for row in rows if row["attribute"] == "cost.context_tokens")
    tokens["values"] |= {"alwaysLoaded": 9, "onDemand": 0}
    fault = live_row("fault.timeout", failMode="fail-open")
    statements.append(live_statement("guard", fault, token_row(100, 95), live_row("decision", "Error")))
    for index, statement in enumerate(statements):
        (store / f"{index}.json").write_text(json.dumps(statement))
    assert drawn(run, store, tmp_path / "one") == drawn(run, store, tmp_path / "two")


def test_the_tutorial_measures_the_reader_s_artifact(run, examples):
    findings = run("tutorial", subject=examples / "leaky-guard")[-3]
    assert "case-mismatch" in set(findings["id"])


def test_the_guide_goes_from_a_csv_to_a_forest_plot_and_a_plan(run, tmp_path):
    store = Store.create(tmp_path / "store").path
    shutil.copytree(ROOT / "measurements/store/trials", store / "trials")
    *_, pooled, from_pilots, by_repeats = run("does-it-help", store=store, figures=tmp_path)
    assert pooled["verdict"].tolist() == ["helps", "inconclusive"]
    assert from_pilots["supabase"] > 22
    assert by_repeats[1] > by_repeats[16]
    assert "gemini-3-5-flash" in (tmp_path / "forest.svg").read_text()
