"""Each user's page runs as it is written. A command exits 0, unless its comment says otherwise."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from context_report import gate
from context_report.llm.protocol import Answer
from tests.test_docs import ROOT, blocks


class Scripted:
    concurrency, batch = 1, 32

    def answer(self, prompts):
        return [Answer("Answer: tea." if '"Answer"' in prompt.text else "Tea.") for prompt in prompts]


@pytest.fixture
def walk(cli, examples, tmp_path, monkeypatch):
    for name in ("ci", "policies", "leaky-guard"):
        shutil.copytree(examples / name, tmp_path / "examples" / name)
    monkeypatch.chdir(tmp_path)

    def follow(page):
        """Run a page's commands, and return what they print."""
        printed = ""
        for line in (line for block in blocks(page, "sh") for line in block.splitlines()):
            program, *arguments = shlex.split(line, comments=True)
            ours = program == "context-report"
            code, out, err = cli(*arguments) if ours else (subprocess.call([program, *arguments]), "", "")
            assert code == int((re.findall(r"# exits (\d)$", line) or [0])[0]), f"{line}\n{out}{err}"
            printed += out
        return printed

    return follow


def test_an_author_s(walk):
    assert "Fix: Name the skill's file" in walk("docs/authors.md")


def test_a_maintainer_s(walk):
    assert "no worse than the baseline" in walk("docs/maintainers.md")
    assert "leaky-guard" in Path("site/index.html").read_text()
    (waiver,) = blocks("docs/maintainers.md", "toml")
    Path("policy.toml").write_text(Path("examples/policies/minimal.toml").read_text() + waiver)
    assert "waived  skill-file-name" in repr(gate("store", "policy.toml"))


def test_a_first_ablation_with_a_scripted_model(walk, cli, monkeypatch):
    (rules,), (manifest,), (drawing,) = (
        blocks("docs/first-ablation.md", kind) for kind in ("markdown", "json", "python")
    )
    Path("AGENTS.md").write_text(rules)
    Path("run.json").write_text(manifest)
    monkeypatch.setattr("context_report.efficacy.model_access.open_provider", lambda model, cwd: Scripted())
    printed = walk("docs/first-ablation.md")
    assert ("32 calls" in printed, "100% / 0%" in printed, "UNGRADED" in printed) == (True, True, False)
    assert "inconclusive  efficacy on " in cli("show", "out")[1]
    exec(drawing, {})
    assert Path("lift.png").exists()


@pytest.mark.parametrize(
    ("subject", "failed"), [("", {"conformance", "reachability", "decision"}), ("team-rules", set())]
)
def test_the_tutorial_measures_its_own_plugin_or_the_reader_s(subject, failed, examples, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CONTEXT_REPORT_SUBJECT", subject and str(examples / subject / "CLAUDE.md"))
    cells = json.loads((ROOT / "notebooks/tutorial.ipynb").read_text())["cells"]
    names = {}
    for cell in (cell for cell in cells if cell["cell_type"] == "code"):
        exec("".join(cell["source"]), names)
    rows = names["store"].rows()
    assert set(rows[rows["result"] == "FAILED"]["attribute"]) == failed
    assert (capfd.readouterr(), list(tmp_path.iterdir())) == (("", ""), [])
