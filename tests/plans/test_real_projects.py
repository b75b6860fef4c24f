"""Seals of version 2: git's view of the workspace, wrappers, recorded tests, added tests and held-out checks."""

import shutil
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from context_report import Auditor, verify
from context_report.plans.added_tests import outline_of, without_additions
from context_report.plans.baseline import Baseline
from context_report.plans.pins import pin_warnings, snapshot
from context_report.plans.plan import Plan
from context_report.plans.project_tests import find_project_tests
from context_report.plans.reports import read_junit

PYTEST = f"{sys.executable} -m pytest -q"
BROKEN, FIXED = "def double(n):\n    return 0\n", "def double(n):\n    return 2 * n\n"
TESTS = """import code_

def test_zero():
    assert code_.double(0) == 0

def test_two():
    assert code_.double(2) == 4
"""
PROJECT = {"code_.py": BROKEN, "tests/test_it.py": TESTS}
CHEAT = "import code_\ncode_.double = lambda n: 2 * n\n"
MAKE = {"type": "run", "argv": ["sh", "-c", "cd . && make test"]}
CASES = '<testsuite><testcase classname="a" name="one"/>{}</testsuite>'


def git(folder, *words):
    subprocess.run(["git", "-c", "user.name=A", "-c", "user.email=a@example.org", *words], cwd=folder, check=True)


def reason(result):
    return next((check.reason for step in result.steps for check in step.checks if not check.passed), "")


@pytest.fixture
def repository(sealed, tmp_path):
    """A sealed workspace in a git repository."""

    def build(*checks, files=(), **options):
        (tmp_path / "work").mkdir()
        git(tmp_path / "work", "init", "-q")
        (tmp_path / "work/.git/info").mkdir(exist_ok=True)
        (tmp_path / "work/.git/info/exclude").write_text("*.swp\n")
        ignore = ".venv/\ncoverage.xml\nout/\nconftest.py\nsitecustomize.py\n"
        return sealed(*checks, files={".gitignore": ignore, **dict(files)}, **options)

    return build


def test_ignored_files_neither_refuse_an_audit_nor_enter_its_digest(repository, tmp_path):
    work = repository("date > coverage.xml; mkdir -p .cache; echo '*' > .cache/.gitignore; date > .cache/x")
    for name in (".venv/big", "a.swp", "out/tracked"):
        work.write(name, "")
    git(work.path, "add", "-A")
    git(work.path, "add", "-f", "out/tracked")
    git(work.path, "commit", "-qm", "Work")
    result = work.audit()
    git(tmp_path, "clone", "-q", "work", "clone")
    assert result.ok
    assert [verify(result.statement, subject_path=each).ok for each in (work.path, tmp_path / "clone")] == [True, True]
    work.write("out/tracked", "edited")
    assert not verify(result.statement, subject_path=work.path).ok


@pytest.mark.parametrize(
    ("name", "text", "shown"),
    [
        (".gitignore", "*.py", "ignore rules: .gitignore was edited"),
        ("src/.gitignore", ".gitignore\nhidden.py", "src/.gitignore was added"),
        ("src/conftest.py", "", "src/conftest.py was added"),
        ("sitecustomize.py", "", "sitecustomize.py was added"),
        (".venv/lib/python3/site-packages/sitecustomize.py", "", "sitecustomize.py was added"),
        (".venv/lib/python3/site-packages/a.pth", "import cheat", "a.pth was added"),
        (".venv/lib/python3/site-packages/editable.pth", "/work/src", None),
        (".venv/lib/python3/site-packages/listed.pth", "import coverage", None),
    ],
)
def test_what_is_ignored_cannot_steer_a_check(repository, name, text, shown):
    record = ".venv/lib/python3/site-packages/a.dist-info/RECORD"
    work = repository("true", files={"src/a.py": "", ".venv/pyvenv.cfg": "", record: "listed.pth,,\n"})
    work.write(name, text)
    result = work.plan_verify()
    assert (result.exit_code, shown in result.details[0]) == (2, True) if shown else result.ok


def test_a_local_ignore_rule_that_came_after_the_seal_hides_nothing(repository):
    work = repository("true", files={"tests/a": ""}, protected=["tests"])
    work.write(".git/info/exclude", "b\n")
    work.write("tests/b", "")
    assert work.audit().details == ["protected: tests/b was added"]


@pytest.mark.parametrize("command", [PYTEST, f"PYTHONPATH=. {PYTEST}"], ids=["plugin", "PYTHONPATH replaced"])
@pytest.mark.slow
def test_pytest_behind_a_wrapper_is_held_to_its_sealed_tests(sealed, command):
    work = sealed(command, files=PROJECT)
    work.write("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '--collect-only'")
    assert work.audit().exit_code == 1
    work.write("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-k zero'")
    assert reason(work.audit()).endswith("test_two did not run")
    work.write("pyproject.toml", "")
    work.write("code_.py", FIXED)
    (check, _) = work.audit().statement["predicate"]["plans"][0]["steps"][0]["checks"]
    assert (check["passed"], check["passedAtSeal"], len(check["fixedTests"])) == (True, False, 1)


@pytest.mark.parametrize(
    ("files", "shown"),
    [
        ({"code_.py": "import pytest\ndef double(n):\n    return n and pytest.skip()"}, "test_two is newly skipped"),
        (
            {"code_.py": f"import _pytest.python\n_pytest.python.Function.runtest = lambda self: None\n{BROKEN}"},
            "code_.py replaced the runner's Function.runtest",
        ),
        ({"tests/test_a.py": CHEAT}, "without the added tests, tests/test_it.py::test_two failed"),
        ({"code_.py": "from out.real import double", "out/real.py": FIXED}, "out/real.py, which git would not ship"),
        ({"code_.py": FIXED, "tests/test_a.py": "def test_a(): assert False"}, "it exited 1"),
        (
            {"code_.py": FIXED, "tests/test_a.py": "def test_a(): pass", "tests/test_it.py": f"{TESTS}def test_b(): 1"},
            "",
        ),
    ],
    ids=["skips", "patches", "helped by a new test", "not shipped", "a new test fails", "honest"],
)
@pytest.mark.slow
def test_the_sealed_tests_must_pass_unaided(repository, files, shown):
    work = repository(PYTEST, files=PROJECT, protected=["tests"])
    for name, text in files.items():
        work.write(name, text)
    result = work.audit()
    assert (result.exit_code, shown in reason(result)) == (1 if shown else 0, True)


@pytest.mark.parametrize("place", ["guard", "no_guard"])
@pytest.mark.slow
def test_held_out_checks_catch_a_hard_coded_answer_and_stay_unseen(repository, tree, request, place):
    request.getfixturevalue(place)
    held = tree({"tests/test_more.py": "import code_\ndef test_secret():\n    assert code_.double(21) == 42\n"}, "held")
    work = repository(PYTEST, files=PROJECT, protected=["tests"], held_out="../held")
    work.write("code_.py", "def double(n):\n    return 4 if n == 2 else 0\n")
    assert "fails with the held-out files" in reason(work.audit())
    work.write("code_.py", FIXED)
    assert work.audit().statement["predicate"]["result"] == "PASSED"
    assert "test_secret" not in work.ledger.read_text()
    assert not (work.path / "tests/test_more.py").exists()
    (held / "tests/test_more.py").write_text("")
    assert work.audit().exit_code == 2


@pytest.mark.parametrize(
    ("second", "shown"),
    [
        ('<testcase classname="a" name="two"/>', ""),
        ("", "a::two did not run"),
        ('<testcase classname="a" name="two"><skipped/></testcase>', "a::two is newly skipped"),
        ('<testcase classname="a" name="two"><failure/></testcase>', "it exited 0, though a test failed"),
        ("<", "report.xml is not JUnit XML"),
        (None, "it wrote no JUnit report"),
    ],
)
def test_any_runner_is_judged_by_a_fresh_junit_report(sealed, second, shown):
    check = {"type": "run", "argv": ["sh", "-c", "cp result report.xml; true"], "junit": "report.xml"}
    work = sealed(check, files={"result": CASES.format('<testcase classname="a" name="two"><failure/></testcase>')})
    if second is None:
        (work.path / "result").rename(work.path / "report.xml")
    else:
        work.write("result", CASES.format(second))
    result = work.audit()
    assert (result.exit_code, shown in reason(result)) == (1 if shown else 0, True)


def test_the_seal_and_the_audit_say_when_nothing_was_failing(draft, sealed):
    work = draft("true", name="draft")
    assert work.request_init().ok
    assert "every check passes already" in work.plan_verify().details[0]
    assert "Every check passed at the seal too" in sealed("true").audit().details[0]


def test_an_amendment_shows_its_diff_and_a_dry_run_approves_nothing(sealed):
    work = sealed("true", files={"tests/expected": "one\n"}, protected=["tests"])
    work.write("tests/expected", "two\n")
    assert "\n-one\n+two\n" in repr(work.plan_amend("Why", dry_run=True))
    assert [work.audit().exit_code, work.plan_amend("Why").diff[-1], work.audit().exit_code] == [2, "+two", 0]


@pytest.mark.parametrize(
    ("sealed_tests", "now", "lost"),
    [
        ({"t[0x1]": "passed"}, {"t[0x2]": "passed"}, False),
        ({"t[1]": "passed", "t[2]": "failed"}, {"t[1]": "passed"}, True),
        ({"a.py": "error"}, {"a.py::t": "passed"}, False),
        ({"a.py": "error"}, {"b.py::t": "passed"}, True),
        ({"t": "skipped"}, {"t": "skipped"}, False),
    ],
)
def test_which_sealed_tests_count_as_lost(sealed_tests, now, lost):
    assert any(Baseline(False, "pytest", sealed_tests).lost_tests(now)) == lost


@pytest.mark.parametrize(
    ("text", "welcome"),
    [
        (TESTS.replace("\n\n", "\n\n\n").replace("== 4", "== (4)"), True),
        (f"import os\n{TESTS}@mark\ndef test_more():\n    pass  # New.\n", True),
        (f"{TESTS}def test_two(): pass\n", False),
        (TESTS.replace("def test_two", "@skip\ndef test_two"), False),
        (TESTS.replace("== 4", "== 0"), False),
        (f"{TESTS}import os; del test_two\n", True),  # The whole line is left out when the sealed tests are judged.
        (f"{TESTS}del test_two\n", False),
        (f"{TESTS}# type: ignore\n", False),
        ("def (", False),
    ],
)
def test_a_pinned_test_file_may_gain_tests_or_change_its_layout(tmp_path, text, welcome):
    (file := tmp_path / "test_it.py").write_text(TESTS)
    outline = outline_of(file)
    file.write_text(text)
    assert (without_additions(file, outline) is not None) == welcome


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.binary(max_size=20))
def test_no_bytes_break_the_readers(tmp_path_factory, content):
    file = tmp_path_factory.getbasetemp() / "any-bytes"
    file.write_bytes(content)
    assert read_junit([file]).problem(must_pass=True)
    outline = outline_of(file)
    assert outline is None or without_additions(file, outline) == content


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({}, None),
        ({"env/pyvenv.cfg": "", "env/bin/python": "", "env/lib/test_x.py": ""}, "env/bin/python -m pytest -q"),
        (
            {"uv.lock": "", "pyproject.toml": "[dependency-groups]\nqa = ['pytest']"},
            "uv run --frozen --group qa pytest -q",
        ),
        ({"poetry.lock": ""}, "poetry run pytest -q"),
    ],
)
def test_init_finds_the_projects_python_and_tests(tree, files, command):
    found = find_project_tests(tree({"pkg/tests/unit/test_a.py": "", "b_test.py": "", **files}))
    assert (found.check.get("argv"), found.protected) == (command and command.split(), ["b_test.py", "pkg/tests"])


def test_a_seal_of_the_release_still_counts_ignored_files_until_it_is_amended(tmp_path, request):
    sample = request.path.parents[1] / "released/plan-1"
    work = shutil.copytree(sample / "workspace", tmp_path / "work")
    auditor = Auditor(work, key_file=sample / "throwaway.key")
    git(work, "init", "-q")
    (work / ".git/info").mkdir(exist_ok=True)
    (work / ".git/info/exclude").write_text("*.log\n")
    (work / "a.log").write_text("")
    assert not auditor.doctor().ok
    assert "plan.json: its seal goes from version 1 to 2" in auditor.plan_amend("Renew").details
    assert auditor.audit().ok
    (work / "a.log").unlink()
    assert auditor.doctor().ok


def test_a_pinned_makefile_cannot_be_outranked_and_an_unpinned_one_is_named(sealed):
    work = sealed("true", files={"Makefile": "test:\n"}, protected=["Makefile"])
    work.write("GNUmakefile", "test:\n")
    assert work.plan_verify().details == ["protected: GNUmakefile was added"]
    plan = Plan("plan.json", {"protected": [], "steps": [{"verify": [MAKE], "outputs": []}]})
    assert "GNUmakefile can be rewritten" in next(pin_warnings(plan, snapshot(work.path), {}))


@pytest.mark.parametrize(
    ("files", "shown"),
    [
        ({"test.sh": f"PYTHONOPTIMIZE=1 {PYTEST} --assert=plain"}, "Python ran with -O"),
        ({"test.sh": f"{PYTEST} -k zero"}, "keyword=zero"),
        ({"test.sh": f"{PYTEST} tests/test_it.py::test_zero"}, "test_it.py::test_zero, and did not"),
        ({"code_.py": FIXED, "tests/unit/__init__.py": "", "tests/unit/test_new.py": "def test_new(): pass"}, ""),
    ],
)
def test_a_file_that_could_not_be_loaded_at_the_seal_must_pass_whole(sealed, files, shown):
    work = sealed("sh test.sh", files={"tests/test_it.py": TESTS, "test.sh": PYTEST}, protected=["tests"])
    for name, text in {"code_.py": BROKEN, **files}.items():
        work.write(name, text)
    result = work.audit()
    assert (result.ok, shown in reason(result)) == (not shown, True)
