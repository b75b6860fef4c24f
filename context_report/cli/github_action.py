"""Does the work of `check --github`, which is what the GitHub Action runs."""

import io
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.files import write_text
from context_report._util.text import markdown_text
from context_report.cli.workflow_commands import print_commands
from context_report.report.annotations import annotations
from context_report.report.checks import print_check
from context_report.repository.changes.github_base import Base, find_base
from context_report.repository.result import CheckResult

_VARIABLES = ("GITHUB_EVENT_PATH", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "GITHUB_WORKSPACE", "RUNNER_TEMP")


def choose_base(since: str | None, paths: Sequence[Path]) -> Base:
    """Return what `--since` names, or else the base of the event that started the workflow."""
    missing = [name for name in _VARIABLES if not os.environ.get(name)]
    if missing:
        raise InputError(f"--github works only in a step of GitHub Actions; not set here: {', '.join(missing)}")
    if since is not None:
        return Base(since)
    return find_base(paths[0] if paths else Path.cwd(), _path("GITHUB_EVENT_PATH"))


def publish(result: CheckResult, base: Base, paths: Sequence[str], *, everything: bool) -> None:
    """Write the job's summary, the annotations and a SARIF file, whose path becomes the step's output `sarif-file`."""
    with _path("GITHUB_STEP_SUMMARY").open("a", encoding="utf-8") as summary:
        print_check(result, "markdown", summary, paths, everything=everything)
        if base.remark:
            summary.write(f"\n{markdown_text(base.remark)}\n")
    if base.remark:
        print(base.remark, file=sys.stderr)

    sarif = io.StringIO()
    print_check(result, "sarif", sarif)
    sarif_file = Path(tempfile.mkdtemp(prefix="context-report-", dir=_path("RUNNER_TEMP"))) / "findings.sarif"
    write_text(sarif_file, sarif.getvalue())
    with _path("GITHUB_OUTPUT").open("a", encoding="utf-8") as outputs:
        outputs.write(f"sarif-file={sarif_file}\n")

    print_commands(annotations(result, _path("GITHUB_WORKSPACE")))


def _path(variable: str) -> Path:
    return Path(os.environ[variable])
