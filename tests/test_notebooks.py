import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from context_report.store import Store
from tests.render.observed import behaviour, calibration, live_row, live_statement, token_row

ROOT = Path(__file__).parents[1]
FIGURES = {
    "catalog-status": ["catalog-status"],
    "hook-latency": ["hook-latency"],
    "context-tokens": ["context-tokens"],
    "cross-client": ["fault-matrix", "live-tokens"],
    "efficacy": ["lift"],
    "interval-coverage": ["interval-coverage"],
}
each_notebook = pytest.mark.parametrize("name", FIGURES)


def run(name, store, figures):
    settings = {"CONTEXT_REPORT_STORE": str(store), "CONTEXT_REPORT_FIGURES": str(figures)}
    command = ["nbconvert", "--to", "notebook", "--execute", "--stdout", f"notebooks/{name}.ipynb"]
    done = subprocess.run(
        [sys.executable, "-m", *command], cwd=ROOT, env=os.environ | settings, capture_output=True, timeout=180
    )
    assert done.returncode == 0, done.stderr.decode()
    outputs = [output for cell in json.loads(done.stdout)["cells"] for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == len(FIGURES[name])
    assert [output for output in outputs if output["output_type"] == "stream"] == []
    assert sorted(path.name for path in figures.iterdir()) == [
        f"{figure}.{suffix}" for figure in FIGURES[name] for suffix in ("png", "svg")
    ]
    return {path.name: path.read_bytes() for path in figures.iterdir()}


@each_notebook
def test_no_output_is_stored(name):
    cells = json.loads((ROOT / "notebooks" / f"{name}.ipynb").read_text())["cells"]
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


@each_notebook
def test_it_runs_on_an_empty_store(tmp_path, name):
    run(name, Store.create(tmp_path / "store").path, tmp_path / "figures")


@pytest.mark.parametrize("name", [name for name in FIGURES if name != "interval-coverage"])
def test_two_runs_write_the_same_bytes(tmp_path, name):
    store = Store.create(tmp_path / "store").path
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
    assert run(name, store, tmp_path / "one") == run(name, store, tmp_path / "two")
