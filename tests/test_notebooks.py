import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from context_report.store import Store

ROOT = Path(__file__).parents[1]
each_notebook = pytest.mark.parametrize("name", ["catalog-status", "hook-latency", "context-tokens"])


def run(name, store, figures):
    settings = {"CONTEXT_REPORT_STORE": str(store), "CONTEXT_REPORT_FIGURES": str(figures)}
    command = ["nbconvert", "--to", "notebook", "--execute", "--stdout", f"notebooks/{name}.ipynb"]
    done = subprocess.run(
        [sys.executable, "-m", *command], cwd=ROOT, env=os.environ | settings, capture_output=True, timeout=180
    )
    assert done.returncode == 0, done.stderr.decode()
    outputs = [output for cell in json.loads(done.stdout)["cells"] for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 1
    assert [output for output in outputs if output["output_type"] == "stream"] == []
    assert sorted(path.name for path in figures.iterdir()) == [f"{name}.png", f"{name}.svg"]
    return {path.name: path.read_bytes() for path in figures.iterdir()}


@each_notebook
def test_no_output_is_stored(name):
    cells = json.loads((ROOT / "notebooks" / f"{name}.ipynb").read_text())["cells"]
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


@each_notebook
def test_it_runs_on_an_empty_store(tmp_path, name):
    run(name, Store.create(tmp_path / "store").path, tmp_path / "figures")


@each_notebook
def test_two_runs_write_the_same_bytes(tmp_path, name):
    store = Store.create(tmp_path / "store").path
    cases = json.loads((ROOT / "tests" / "vectors" / "statements-valid.json").read_text())["cases"]
    statements = [case["statement"] for case in cases]
    rows = statements[0]["predicate"]["attributes"]
    tokens = next(row for row in rows if row["attribute"] == "cost.context_tokens")
    tokens["values"] |= {"alwaysLoaded": 9, "onDemand": 0}
    for index, statement in enumerate(statements):
        (store / f"{index}.json").write_text(json.dumps(statement))
    assert run(name, store, tmp_path / "one") == run(name, store, tmp_path / "two")
