"""The notebooks on other stores than the committed one, cell by cell. `make audit-paper` runs them in Jupyter."""

import ast
import json
import shutil
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import context_report
from context_report.store import Store
from tests.analysis.live_statements import behaviour, calibration, live_row, live_statement, token_row

ROOT = Path(__file__).parents[1]
FIGURES = {
    "campaign": ["campaign-cost", "campaign-latency"],
    "catalog-status": ["catalog-status"],
    "context-tokens": ["context-tokens"],
    "cross-client": ["fault-matrix", "live-tokens"],
    "efficacy": ["lift"],
    "false-completions": ["false-completions"],
    "hook-latency": ["hook-latency"],
    "interval-coverage": ["interval-coverage"],
    "launchers": ["launchers"],
}


def cells(path):
    return json.loads(path.read_text())["cells"]


@pytest.fixture
def run(monkeypatch):
    """Run a notebook, and give the value that each of its cells shows."""
    simulate = context_report.simulate_coverage
    monkeypatch.setattr(context_report, "simulate_coverage", lambda studies: simulate(studies=20), raising=False)

    def shown(name, **settings):
        for key, value in settings.items():
            monkeypatch.setenv(f"CONTEXT_REPORT_{key.upper()}", str(value))
        scope, values = {}, []
        for cell in (cell for cell in cells(ROOT / f"notebooks/{name}.ipynb") if cell["cell_type"] == "code"):
            code = ast.parse("".join(cell["source"]))
            last = code.body.pop() if isinstance(code.body[-1], ast.Expr) else None
            exec(compile(code, name, "exec"), scope)
            values.append(last and eval(ast.unparse(last), scope))
        return values

    return shown


def drawn(run, name, store, figures):
    values = run(name, store=store, figures=figures)
    assert sum(isinstance(value, Figure) for value in values) == len(FIGURES[name])
    files = {path.name: path.read_bytes() for path in figures.iterdir()}
    assert sorted(files) == [f"{figure}.{suffix}" for figure in FIGURES[name] for suffix in ("png", "svg")]
    return files


def test_every_notebook_is_tested_and_stores_no_output():
    notebooks = list(ROOT.glob("notebooks/*.ipynb"))
    assert {path.stem for path in notebooks} == {*FIGURES, "tutorial", "does-it-help"}
    stored = (cell for path in (*notebooks, ROOT / "paper/results.ipynb") for cell in cells(path))
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in stored)


@pytest.mark.parametrize("name", FIGURES)
def test_it_runs_on_an_empty_store(run, tmp_path, name):
    drawn(run, name, Store.create(tmp_path / "store").path, tmp_path / "figures")


@pytest.mark.parametrize("name", ["campaign", "catalog-status", "context-tokens", "cross-client", "hook-latency"])
def test_two_runs_on_another_store_write_the_same_bytes(run, tmp_path, name):
    store = Store.create(tmp_path / "store").path
    shutil.copytree(ROOT / "tests/released/campaign-1", store / "campaigns/one")
    cases = json.loads((ROOT / "tests" / "vectors" / "statements-valid.json").read_text())["cases"]
    statements = [case["statement"] for case in cases]
    rows = statements[0]["predicate"]["attributes"]
    tokens = next(row for row in rows if row["attribute"] == "cost.context_tokens")
    tokens["values"] |= {"alwaysLoaded": 9, "onDemand": 0}
    fault = live_row("fault.timeout", failMode="fail-open")
    statements.append(live_statement("guard", fault, token_row(100, 95), live_row("decision", "Error")))
    Store.open(store).write_calibration(calibration("claude_code", "2.0.0", behaviour("exit-1", "runs")))
    for index, statement in enumerate(statements):
        (store / f"{index}.json").write_text(json.dumps(statement))
    assert drawn(run, name, store, tmp_path / "one") == drawn(run, name, store, tmp_path / "two")


def test_the_tutorial_measures_the_reader_s_artifact(run, examples):
    findings = run("tutorial", subject=examples / "leaky-guard")[-2]
    assert "case-mismatch" in set(findings["id"])


def test_the_guide_goes_from_a_csv_to_a_forest_plot_and_a_plan(run, tmp_path):
    store = Store.create(tmp_path / "store").path
    shutil.copytree(ROOT / "measurements/store/trials", store / "trials")
    *_, pooled, from_pilots, by_repeats = run("does-it-help", store=store, figures=tmp_path)
    assert pooled["verdict"].tolist() == ["helps", "inconclusive"]
    assert from_pilots["supabase"] > 22
    assert by_repeats[1] > by_repeats[16]
    assert "gemini-3-5-flash" in (tmp_path / "forest.svg").read_text()
