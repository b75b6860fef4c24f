"""The light install, and the pre-commit hooks."""

import importlib
import importlib.metadata
import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

import context_report
from context_report._util.missing_packages import install_advice
from context_report.artifacts.known_clients import MANIFEST_PATHS, MARKETPLACE_PATHS
from context_report.artifacts.project_locations import everyones_patterns
from context_report.profiles.registry import load_profile

ROOT = Path(__file__).parent.parent
CORE = tomllib.loads((ROOT / "packaging/core/pyproject.toml").read_text())
LEFT_OUT = CORE["tool"]["hatch"]["metadata"]["hooks"]["custom"]["leave-out"]
HOOKS = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())

WITHOUT_LIBRARIES = """
import json, sys
from importlib.machinery import PathFinder
left_out, commands = json.loads(sys.argv[1])
find_spec = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in left_out else find_spec(name, *rest)
from context_report.cli import main
print([main(command.split()) for command in commands])
"""


def test_what_the_light_install_leaves_out_is_a_dependency():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert set(LEFT_OUT) < {Requirement(line).name for line in dependencies}


def test_the_light_install_measures_and_gates_and_says_what_a_table_needs(examples, tmp_path):
    (tmp_path / "rules").symlink_to(examples / "team-rules")
    (tmp_path / "policy.toml").symlink_to(examples / "policies/minimal.toml")
    commands = ["catalog rules --out s", "show s", "gate s --policy policy.toml", "diff s s", "table s"]
    argv = [sys.executable, "-c", WITHOUT_LIBRARIES, json.dumps([LEFT_OUT, commands])]
    run = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout.endswith("[0, 0, 0, 0, 2]\n"), run.stderr
    assert re.search(r"error: this needs \w+, which comes with the full install\. .*pip install", run.stderr)


def test_a_function_names_the_install_line_and_other_importers_are_left_alone(uninstall, monkeypatch):
    uninstall("numpy")
    monkeypatch.delitem(sys.modules, "context_report.analysis.coverage", raising=False)
    with pytest.raises(context_report.UnavailableError, match=r"needs numpy.*pip install"):
        context_report.simulate_coverage()
    with pytest.raises(ModuleNotFoundError, match="No module named"):
        importlib.import_module("numpy")


@pytest.mark.parametrize(
    ("origin", "extra", "source"),
    [
        ({"url": "file:///my%20clone/packaging/core", "dir_info": {}}, None, "/my clone"),
        ({"url": "file:///clone", "dir_info": {"editable": True}}, "dask", "/clone[dask]"),
        ({"url": "https://host/repo", "vcs_info": {"commit_id": "abc"}}, None, "git+https://host/repo@abc"),
        ({}, "dask", ".[dask]"),
    ],
)
def test_the_install_line_leads_to_where_the_package_came_from(origin, extra, source, tree, monkeypatch):
    folder = tree({"direct_url.json": json.dumps(origin), "INSTALLER": "uv\n"})
    monkeypatch.setattr(importlib.metadata, "distributions", lambda name: [importlib.metadata.Distribution.at(folder)])
    assert install_advice(extra).endswith(f'uv pip install --python "{sys.executable}" "{source}"')


def test_the_released_hook_remains_and_the_light_one_can_start():
    light, full = HOOKS
    assert (full["id"], full["files"]) == ("context-report", light["files"])
    assert os.access(ROOT / light["entry"].split()[0], os.X_OK)


def test_the_hooks_run_for_each_place_that_a_client_reads_and_not_for_other_files():
    profiles = [load_profile(path.stem) for path in (ROOT / "context_report/profiles/shipped").glob("*.toml")]
    kinds = ("instruction-file", "hook", "mcp-server", "skill", "command", "subagent")
    patterns = {pattern for profile in profiles for kind in kinds for pattern in everyones_patterns(kind, profile)}
    places = [*MANIFEST_PATHS, *MARKETPLACE_PATHS, *(re.sub(r"\*+", "x", pattern) for pattern in patterns)]
    files = re.compile(HOOKS[0]["files"])
    assert patterns
    assert [place for place in places if not files.search(f"team/{place}")] == []
    assert not any(map(files.search, ("README.md", "src/app.py", "package.json", ".github/workflows/ci.yml")))
