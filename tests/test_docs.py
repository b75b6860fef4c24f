"""The manual's commands run, its links lead somewhere, and it lists every finding."""

import pkgutil
import re
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from context_report import read_statement
from context_report.sandbox import isolation_problem
from context_report.statement.findings_page import findings_page

ROOT = Path(__file__).parent.parent
PAGES = sorted({*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("spec/*.md"), *ROOT.glob("*/README.md")})
PACKAGE = ROOT / "context_report"
NOT_MODULES = {"context_report.providers"}  # An entry point group.


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def checkout(examples, tmp_path, monkeypatch):
    shutil.copytree(examples, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("checkout")
def test_the_commands_of_the_manual_run(cli):
    lines = [line for block in blocks("docs/usage.md", "sh") for line in block.splitlines()]
    assert len(lines) > 5
    assert [cli(*shlex.split(line)[1:])[0] for line in lines] == [0] * len(lines)


@pytest.mark.skipif(
    isolation_problem() is not None or not shutil.which("openssl"), reason="needs bubblewrap and openssl"
)
@pytest.mark.usefixtures("checkout")
def test_the_walk_from_an_author_to_a_catalog_s_page(cli):
    lines = [shlex.split(line) for block in blocks("docs/trust.md", "sh") for line in block.splitlines()]
    runs = [cli(*line[1:]) if line[0] == "context-report" else (subprocess.call(line), "") for line in lines]
    assert [run[:2] for run in runs if run[0]] == []
    assert any("Every re-derivable row was reproduced" in run[1] for run in runs)
    assert "plugins/guard" in Path("site/index.html").read_text()


@pytest.mark.usefixtures("checkout")
def test_the_library_example_runs(capsys):
    overview, typed = blocks("docs/library.md", "python")
    exec(overview, {})
    assert "conformance" in capsys.readouterr().out
    exec(typed, {})
    assert "error " in capsys.readouterr().out


@pytest.mark.battery
@pytest.mark.skipif(isolation_problem() is not None, reason="needs bubblewrap")
@pytest.mark.usefixtures("checkout")
def test_the_report_in_the_authors_guide_is_the_real_one(cli):
    subprocess.run(["git", "init", "-q"], check=True)
    shutil.copytree("examples/leaky-guard", "my-plugin")
    (transcript,) = blocks("docs/authors.md", "console")
    command, _, shown = transcript.partition("\n")
    code, printed, _ = cli(*shlex.split(command)[2:])
    assert (code, [part for part in shown.split("...\n") if part not in printed]) == (1, [])


def test_the_report_in_the_readme_is_that_of_the_stored_statement():
    (transcript,) = blocks("README.md", "console")
    (file,) = ROOT.glob("measurements/store/catalogs/karanb192*/claude_code/block-dangerous-commands.json")
    values = read_statement(file).rows["x-guard"].to_dict()["values"]
    shown = " ".join(transcript.split())
    assert "risky calls stopped {count} of {of}".format(**values["riskyStopped"]) in shown
    assert "safe calls allowed {count} of {of}".format(**values["harmlessAllowed"]) in shown
    assert values["findings"][0]["message"] in shown


@pytest.mark.slow
@pytest.mark.battery
@pytest.mark.skipif(isolation_problem() is not None, reason="needs bubblewrap")
@pytest.mark.usefixtures("checkout")
def test_the_output_on_the_page_of_guards_is_the_real_one(cli):
    subprocess.run(["git", "init", "-q"], check=True)
    (transcript,) = blocks("docs/guards.md", "console")
    command, _, shown = transcript.partition("\n")
    code, printed, _ = cli(*shlex.split(command)[2:])
    assert (code, [part for part in shown.split("...\n") if part not in printed]) == (0, [])
    assert blocks("docs/guards.md", "json")[0].strip() in cli("cases", "examples/push-guard")[1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def missing_modules(text):
    """Return the paths of Python files, and the dotted names in the package, that a text names and that are gone."""
    paths = re.findall(r"`((?:[\w.]+/)+\w+\.py|context_report/[\w/]*)`", text)
    missing = [path for path in paths if not (ROOT / path).exists() and not (PACKAGE / path).exists()]
    for name in re.findall(r"(?<![\w/])context_report(?:\.\w+)+", text):
        try:
            pkgutil.resolve_name(name)
        except (ImportError, AttributeError):
            missing.append(name)
    return [name for name in missing if name not in NOT_MODULES]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_modules_that_a_page_names_exist(page):
    assert missing_modules(page.read_text()) == []


def test_a_module_that_is_gone_is_noticed():
    text = "`cli/arguments.py`, `cli/gone.py`, `context_report/gone/`, context_report.store and context_report.gone"
    assert missing_modules(text) == ["cli/gone.py", "context_report/gone/", "context_report.gone"]


def test_the_architecture_lists_the_layers_of_the_contract():
    (contract,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    cells = re.findall(r"^\| (`.*?`) \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    assert [cell.replace("`", "").replace(", ", " | ") for cell in cells] == contract["layers"]


def test_the_page_of_findings_is_the_generated_one():
    assert (ROOT / "docs/findings.md").read_text() == findings_page(), "run `make findings`"


@pytest.mark.skipif(isolation_problem() is not None, reason="needs bubblewrap")
@pytest.mark.usefixtures("checkout")
def test_the_campaign_of_the_manual_is_the_real_one(cli, monkeypatch):
    for name in ("PLAN_AUDITOR_HMAC_KEY", "PLAN_AUDITOR_HMAC_KEY_FILE"):
        monkeypatch.delenv(name, raising=False)
    (transcript,) = blocks("docs/campaigns.md", "console")
    for step in transcript.split("$ context-report ")[1:]:
        command, _, shown = step.partition("\n")
        code, printed, _ = cli(*shlex.split(command))
        assert (code, [part for part in shown.split("...\n") if part not in printed]) == (0, [])
