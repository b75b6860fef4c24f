"""What guards the paper. `make audit-paper` runs the whole of it."""

import importlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PAPER = Path(__file__).parents[1] / "paper"


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(PAPER)
    return importlib.import_module


def test_a_figure_or_text_that_differs_is_missing_or_is_left_over_is_stale(module, tree):
    same = {"figures/a.svg": "a", "figures/b.png": "b", "paper/paper.html": "h"}
    built = tree(
        {**same, "figures/a.png": "1", "figures/b.svg": "1", "paper/paper.md": "1", "paper/results.json": "r"}, "built"
    )
    root = tree(
        {**same, "figures/a.png": "2", "figures/b.svg": "2", "paper/paper.md": "2", "figures/old.svg": "o"}, "root"
    )
    assert [name.name for name in module("build").stale(built, root)] == [
        *("b.png", "b.svg", "old.svg", "paper.md", "results.json")
    ]


def test_a_claim_that_fails_or_is_worded_anew_fails_its_step(tmp_path):
    shutil.copytree(PAPER / ".plan-auditor", tmp_path / ".plan-auditor")
    shutil.copy(PAPER / "holds.py", tmp_path)

    def exit_with(**changes):
        results = json.loads((PAPER / "results.json").read_text())
        results["claims"]["tokens"] |= changes
        (tmp_path / "results.json").write_text(json.dumps(results))
        return subprocess.run([sys.executable, tmp_path / "holds.py", "tokens"], capture_output=True).returncode

    assert [exit_with(), exit_with(holds=False), exit_with(says="Plugins are free.")] == [0, 1, 1]


def test_an_unknown_figure_is_never_set_as_text(module):
    results = json.loads((PAPER / "results.json").read_text())
    results["claims"]["survey"]["crashed"] = None
    with pytest.raises(ValueError, match="not known"):
        module("typesetting").as_markdown(results)


def test_the_readme_s_headline_figures_are_the_paper_s():
    def numbers(path, heading):
        section = path.read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
        return set(re.findall(r"\d[\d,.]*\d|\d", re.sub(r"version [\d.]+", "", section)))

    assert set() < numbers(PAPER.parent / "README.md", "What it found") <= numbers(PAPER / "paper.md", "Summary")
