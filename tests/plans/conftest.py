import json
import os

import pytest

from context_report import Auditor
from context_report.ledger import KEY_FILE_VARIABLE
from context_report.plans import check_isolation
from context_report.sandbox import isolation_problem

WANTED = {"id": "R", "description": "It works.", "priority": "must"}


@pytest.fixture(autouse=True)
def no_keys(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("PLAN_AUDITOR_", "PYTEST_ADDOPTS"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # They would be most of a pytest check's time.


@pytest.fixture
def guard():
    if problem := isolation_problem():
        pytest.skip(problem)


@pytest.fixture
def no_guard(monkeypatch):
    monkeypatch.setattr(check_isolation, "guard_problem", lambda: "bubblewrap is not on PATH.")


@pytest.fixture
def key_file(tmp_path):
    (file := tmp_path / "keys/test.key").parent.mkdir()
    file.write_text("secret" * 8)
    return file


def step(id, check):
    check = {"type": "run", "argv": ["sh", "-c", check]} if isinstance(check, str) else check
    return {
        "id": id,
        "title": f"Step {id}",
        "covers": ["R"] * (id == 1),
        "depends_on": [id - 1] * (id > 1),
        "requires_outputs": [{"step": id - 1, "name": "made"}] * (id > 1),
        "verify": [check],
        "outputs": [{"name": "made", "verify": [{"type": "file_exists", "path": "a.txt"}]}],
    }


class ExampleWorkspace(Auditor):
    """An auditor, with the files of its workspace at hand."""

    def __init__(self, path, plan):
        super().__init__(path)
        self.path, self.plan, self.ledger = path, plan, path / ".plan-auditor/context-report/ledger.jsonl"

    def write(self, name, content):
        (file := self.path / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))

    def save(self):
        self.write(".plan-auditor/plan.json", self.plan)

    def records(self, kind):
        return [each for each in map(json.loads, self.ledger.read_bytes().splitlines()) if each["kind"] == kind]


@pytest.fixture
def draft(tree):
    """A workspace whose plan is a chain of steps, one for each check. A string is a shell script."""

    def build(*checks, files=(), name="work", **fields):
        steps = [step(id, check) for id, check in enumerate(checks or ["grep -q ok a.txt", "true"], 1)]
        plan = {"task": "Work", "created": "2026-01-01T00:00:00Z", "requirements": [dict(WANTED)], "steps": steps}
        request = {"task": "Work", "requirements": [{**WANTED, "acceptance_checks": steps[0]["verify"]}]}
        folder = tree({"a.txt": "ok", ".plan-auditor/request-source.json": request, **dict(files)}, name)
        (work := ExampleWorkspace(folder, plan | fields)).save()
        return work

    return build


@pytest.fixture
def sealed(draft, key_file, monkeypatch):
    """The same, sealed and authenticated, with the key set."""

    def build(*checks, **options):
        work = draft(*checks, **options)
        monkeypatch.setenv(KEY_FILE_VARIABLE, str(key_file))
        results = [work.request_init(), work.plan_verify(), work.integrity_init()]
        assert [result for result in results if not result.ok] == []
        return work

    return build
