"""What guards the paper. `make audit-paper` runs the whole of it."""

import base64
import importlib
import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest
from PIL import Image

from tests.report.browser import chromium, programs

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


def test_a_notebook_is_stale_if_its_pixels_differ_and_not_if_their_compression_does(module, tree):
    def notebook(colour, level):
        picture = io.BytesIO()
        Image.new("RGB", (50, 50), colour).save(picture, "png", compress_level=level)
        return {"cells": [{"outputs": [{"data": {"image/png": base64.b64encode(picture.getvalue()).decode()}}]}]}

    built = tree({"notebooks/a.ipynb": notebook("red", 0), "notebooks/b.ipynb": notebook("red", 9)}, "built")
    root = tree({"notebooks/a.ipynb": notebook("red", 9), "notebooks/b.ipynb": notebook("blue", 9)}, "root")
    assert [name.name for name in module("build").stale(built, root)] == ["b.ipynb"]


def test_a_claim_that_fails_or_is_worded_anew_fails_its_step(tmp_path):
    shutil.copytree(PAPER / ".plan-auditor", tmp_path / ".plan-auditor")
    shutil.copy(PAPER / "holds.py", tmp_path)

    def exit_with(**changes):
        results = json.loads((PAPER / "results.json").read_text())
        results["claims"]["costs"] |= changes
        (tmp_path / "results.json").write_text(json.dumps(results))
        return subprocess.run([sys.executable, tmp_path / "holds.py", "costs"], capture_output=True).returncode

    assert [exit_with(), exit_with(holds=False), exit_with(says="Plugins are free.")] == [0, 1, 1]


def test_an_unknown_figure_is_never_set_as_text(module):
    results = json.loads((PAPER / "results.json").read_text())
    results["claims"]["guards"]["repositories"] = None
    with pytest.raises(ValueError, match="not known"):
        module("typesetting").as_markdown(results)


def test_the_readme_s_headline_figures_are_the_paper_s():
    def numbers(path, heading):
        section = path.read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
        return set(re.findall(r"\d[\d,.]*\d|\d", re.sub(r"version [\d.]+", "", section)))

    assert set() < numbers(PAPER.parent / "README.md", "What it found") <= numbers(PAPER / "paper.md", "Summary")


def test_the_page_of_speed_has_the_stored_tables():
    page = (PAPER.parent / "docs/speed.md").read_text()
    tables = [PAPER.parent / f"measurements/store/benchmarks/{name}.txt" for name in ("speed", "install", "live")]
    assert [table.name for table in tables if table.read_text().strip() not in page] == []


@pytest.mark.skipif(not programs(), reason="needs chromium and chromedriver on PATH")
def test_on_a_phone_the_page_fits_and_its_links_work(tmp_path):
    with chromium(tmp_path) as browser:
        phone = {"width": 360, "height": 740, "deviceScaleFactor": 2, "mobile": True}
        browser.call("/goog/cdp/execute", {"cmd": "Emulation.setDeviceMetricsOverride", "params": phone})
        browser.open((PAPER / "paper.html").as_uri())
        width = browser.run("return document.documentElement.scrollWidth")
        links = browser.run("return [...document.links].map(link => link.href)")
        scales = browser.run("return [...document.images].map(image => image.width / image.naturalWidth)")
        browser.click("a[href$='battery.md']")
        opened = browser.run("return document.body.innerText")
    assert width == 360
    assert len(links) == len(re.findall(r"(?<!!)\[[^\]]+\]\(", (PAPER / "paper.md").read_text()))
    files = [Path(url2pathname(urlsplit(link).path)) for link in links if link.startswith("file:")]
    assert [file for file in files if not file.is_file()] == []
    assert "The battery" in opened
    assert min(scales) * 10.5 > 7, "the figures' type of 10.5 points must stay above 7"
