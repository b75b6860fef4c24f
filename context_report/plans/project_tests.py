"""Finds how a project runs its own tests, and where it keeps them."""

import posixpath
import re
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from context_report.plans.added_tests import is_test_file
from context_report.plans.plan import Json
from context_report.plans.shipping import local_ignore_rules, work_files

_TEST_FOLDER = re.compile(r"(.*?/)??(tests?|testing)(?=/)")


@dataclass(frozen=True)
class ProjectTests:
    """The check that runs a project's tests, the paths to pin, and why that Python was chosen."""

    check: Json
    protected: list[str]
    found: str


def find_project_tests(workspace: Path) -> ProjectTests:
    """Choose a check that runs pytest in the project's own Python, if it has one, and pin every test that ships."""
    entries = work_files(workspace, local_ignore_rules(workspace)).tree.entries if workspace.is_dir() else ()
    environments = sorted(file.parent.name for file in workspace.glob("*/pyvenv.cfg"))
    paths = [entry.path for entry in entries if entry.path.partition("/")[0] not in environments]
    tests = [path for path in paths if path.endswith(".py") and is_test_file(path) and not path.startswith(".")]
    protected = sorted({_what_to_pin(path) for path in tests})
    # With no path, pytest looks where the project's own settings say.
    arguments = ["-q"] if tests else ["-q", "tests"]
    command, found = _test_command(workspace, environments)
    check = {"type": "run", "argv": [*command, *arguments]} if command else {"type": "pytest", "args": arguments}
    return ProjectTests(check, protected or ["tests"], found)


def _what_to_pin(test_file: str) -> str:
    """Pin a folder of tests whole, with its data and helpers, and a test that lies among other code alone."""
    folder = _TEST_FOLDER.match(test_file)
    return posixpath.normpath(folder[0]) if folder else test_file


def _test_command(workspace: Path, environments: list[str]) -> tuple[list[str], str]:
    project = _pyproject(workspace)
    if (workspace / "uv.lock").is_file():
        return ["uv", "run", "--frozen", *_uv_options(project), "pytest"], "uv's Python, as there is a uv.lock"
    if (workspace / "poetry.lock").is_file():
        return ["poetry", "run", "pytest"], "Poetry's Python, as there is a poetry.lock"
    for name in environments:
        if (workspace / name / "bin/python").exists():
            return [f"{name}/bin/python", "-m", "pytest"], f"the Python of {name}"
    if "poetry" in project.get("tool", {}):
        return ["poetry", "run", "pytest"], "Poetry's Python, as pyproject.toml has its settings"
    return [], "context-report's own Python, as the project has no virtual environment, uv.lock or poetry.lock"


def _uv_options(project: Json) -> list[str]:
    """Return the option that has uv install the group or the extra which holds pytest."""
    extras = project.get("project", {}).get("optional-dependencies", {})
    for option, groups in (("--group", project.get("dependency-groups", {})), ("--extra", extras)):
        for name, requirements in groups.items():
            if any(re.match(r"pytest\b", str(each)) for each in requirements):
                return [] if (option, name) == ("--group", "dev") else [option, name]
    return []


def _pyproject(workspace: Path) -> Json:
    with suppress(OSError, ValueError):
        return tomllib.loads((workspace / "pyproject.toml").read_text("utf-8"))
    return {}
