import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parent.parent.parent

every_workflow = pytest.mark.parametrize("workflow", sorted(ROOT.glob("examples/ci/*.yml")), ids=lambda path: path.name)


@every_workflow
@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint on PATH")
def test_actionlint_accepts_it(workflow):
    checked = subprocess.run(["actionlint", workflow], capture_output=True, text=True, check=False)
    assert (checked.returncode, checked.stdout) == (0, "")


@every_workflow
def test_no_secret_is_where_foreign_code_runs(workflow):
    document = yaml.safe_load(workflow.read_text())
    assert document["permissions"] == {}
    assert "vars." not in str(document)
    for job in document["jobs"].values():
        scripts = "\n".join(step.get("run", "") for step in job["steps"])
        assert "${{" not in scripts
        if any(step.get("uses", "").startswith("OWNER/context-report@") for step in job["steps"]):
            assert job["permissions"] == {"contents": "read"}
            assert "secrets." not in str(job)
        if "secrets." in str(job):
            assert job["if"] == "github.event_name == 'push'"
            assert "actions/checkout" not in str(job)


def test_the_manual_names_the_pre_commit_hook():
    hook = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())[0]
    snippet = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/reports.md").read_text(), re.DOTALL)[1]
    assert yaml.safe_load(snippet)["repos"][0]["hooks"][0]["id"] == hook["id"]
    assert not hook["pass_filenames"]
