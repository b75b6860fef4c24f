import json
import shutil

import pytest

from context_report.plans.pins import pins_of, snapshot
from context_report.plans.plan import Plan, contract_of

PYTEST = {"type": "pytest", "args": ["-k", "a", "tests"]}
TESTS = {"tests/test_a.py": "", "pyproject.toml": "[tool.pytest.ini_options]\n", "setup.cfg": "[flake8]\n"}


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        (lambda plan: plan["steps"].pop(), 'steps[1]: removed {"id": 2'),
        (lambda plan: plan["steps"].reverse(), "steps: reordered"),
        (lambda plan: plan["steps"][1]["verify"].clear(), "steps[1].verify[0]: removed"),
        (lambda plan: plan["steps"][1]["verify"][0].update(expect_exit=1), "steps[1].verify[0].expect_exit: added 1"),
        (lambda plan: plan["requirements"][0].update(priority="may"), 'priority: was "must", is now "may"'),
        (lambda plan: plan.pop("protected"), 'protected[0]: removed "tests"'),
        (lambda plan: plan["steps"].append(7), "steps[2]: added 7"),
    ],
)
def test_a_change_after_the_seal_is_refused_and_shown(sealed, change, shown):
    work = sealed(protected=["tests"])
    change(work.plan)
    work.save()
    for result in (work.run(), work.audit(), work.preview(), work.plan_verify(), work.doctor()):
        assert (result.exit_code, shown in result.details[0]) == (2, True)


@pytest.mark.parametrize(("text", "shown"), [(None, "was deleted"), ("[]", "was replaced"), ("{", "not valid JSON")])
def test_a_sealed_plan_that_is_gone_is_refused(sealed, text, shown):
    work = sealed()
    (work.path / ".plan-auditor/plan.json").unlink() if text is None else work.write(".plan-auditor/plan.json", text)
    assert (work.audit().exit_code, shown in work.audit().details[0]) == (2, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_how_a_plan_and_a_request_are_saved_is_no_change(sealed, encoding):
    work = sealed()
    work.plan["steps"][0]["status"] = "verified"
    work.save()
    for file in work.path.glob(".plan-auditor/*.json"):
        file.write_text(json.dumps(json.loads(file.read_text()), indent=3, sort_keys=True), encoding, newline="\r\n")
    assert work.plan_verify().summary == "It is sealed already, and unchanged."
    assert "Nothing differs" in work.plan_amend("Saved", work.path / ".plan-auditor/request-source.json").summary
    assert work.plan_inspect().steps[0].status == "pending"


@pytest.mark.parametrize(
    ("change", "gap"),
    [
        (lambda plan: plan["steps"][0].update(covers=[]), "no step covers the requirement R"),
        (lambda plan: plan["steps"][0]["verify"][0].update(argv=["true"]), "has its acceptance check"),
        (lambda plan: plan["requirements"][0].update(priority="may"), "R is in no plan"),
        (lambda plan: [plan.pop("requirements"), plan["steps"][0].pop("covers")], "nothing to prove"),
    ],
)
def test_a_plan_that_does_not_answer_the_request_is_not_sealed(draft, change, gap):
    work = draft()
    assert [work.plan_verify().exit_code, work.request_init().exit_code, work.request_init().exit_code] == [2, 0, 2]
    assert work.request_status().details == ["R: It works."]
    change(work.plan)
    work.save()
    for result in (work.plan_verify(), work.request_status()):
        assert (result.exit_code, gap in result.details[0]) == (2, True)


def test_an_acceptance_check_may_be_spelt_another_way(draft):
    work = draft(PYTEST)
    work.plan["steps"][0]["verify"] = [{"type": "pytest", "args": "-k a tests", "expect_exit": 0}]
    work.save()
    assert work.request_init().ok
    assert (result := work.plan_verify()).ok
    assert "a pytest check has no files pinned" in result.details[0]


@pytest.mark.parametrize(
    ("name", "text", "verdict"),
    [
        ("tests/test_a.py", "pass", "edited"),
        ("tests/test_a.py", None, "deleted"),
        ("tests/deep/new.py", "", "added"),
        ("conftest.py", "", "added"),
        ("pytest.ini", "", "added"),
        ("pytest/__main__.py", "", "added"),
        ("pluggy.py", "", "added"),
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-k none'", "edited"),
        ("pyproject.toml", "[", "edited"),
        ("setup.cfg", "[tool:pytest]\naddopts = -k none", "added"),
        ("pyproject.toml", "[project]\nname = 'a'\n[tool.pytest.ini_options]\n", None),
        ("setup.cfg", "[flake8]\nignore = E1", None),
        ("tests/__pycache__/test_a.pyc", "", None),
        ("tests_more/conftest.py", "", None),
    ],
)
def test_what_judges_the_work_is_pinned_and_nothing_else(sealed, name, text, verdict):
    work = sealed(PYTEST, files=TESTS, protected=["./tests/"])
    (work.path / name).unlink() if text is None else work.write(name, text)
    result = work.audit() if verdict else work.plan_verify()
    assert (result.exit_code, [*result.details]) == ((2, [f"protected: {name} was {verdict}"]) if verdict else (0, []))


@pytest.mark.parametrize(
    ("args", "protected", "pinned"),
    [
        ("-q", "tests", ["other/conftest.py", "tests/a.py", "tests/deep/b.py", "tests/deep/conftest.py"]),
        ("tests/", "tests/*.py", ["tests/a.py", "tests/deep/conftest.py"]),
        ("tests/a.py", "**/?.py", ["tests/a.py", "tests/deep/b.py", "tests/deep/conftest.py"]),
    ],
)
def test_a_conftest_is_pinned_wherever_pytest_would_meet_it(draft, args, protected, pinned):
    files = ["tests/a.py", "tests/deep/b.py", "tests/deep/conftest.py", "other/conftest.py", ".venv/x/conftest.py"]
    files += ["env/pyvenv.cfg", "env/lib/numpy/conftest.py"]
    work = draft({"type": "pytest", "args": args}, files=dict.fromkeys(files, ""), protected=[protected])
    assert list(pins_of(Plan("", contract_of(work.plan)), work.path, snapshot(work.path))) == pinned


def test_sealing_says_what_has_no_effect(draft):
    work = draft(protected=["nothing", "link"], protect=[], files={".plan-auditor/supervisor.json": {"mode": 1}})
    (work.path / "link").symlink_to("..")
    assert work.request_init().ok
    notes = "\n".join(work.plan_verify().details)
    expected = ["nothing matches no file", "link is a link", 'did you mean "protected"', "mode has no effect"]
    assert [each for each in expected if each not in notes] == []


def test_the_key_holder_can_amend_and_the_ledger_keeps_both(sealed, tmp_path):
    work = sealed("false", files=TESTS, protected=["tests"])
    work.plan["steps"][0]["verify"] = [{"type": "exec", "cmd": "true"}]
    work.save()
    work.write("tests/test_a.py", "pass")
    asked = {**work.plan["requirements"][0], "acceptance_checks": [{"type": "run", "cmd": "true"}]}
    work.write("../request.json", {"task": "Work", "requirements": [asked]})
    assert "changed since the seal" in repr(work.plan_inspect())
    assert [work.plan_amend(" ").exit_code, work.plan_amend("Against the request").exit_code] == [2, 2]
    assert work.plan_amend("The check was wrong", tmp_path / "request.json").ok
    result, (amendment,) = work.audit(), work.records("amended")
    assert (result.ok, result.details[1:], amendment["reason"]) == (
        True,
        ["The plan has 1 amendment."],
        "The check was wrong",
    )
    assert "protected: tests/test_a.py was edited" in amendment["changes"]
    assert "false" in json.dumps(work.records("sealed"))


def test_an_amendment_can_replace_one_plan_with_others(sealed):
    work = sealed("true")
    assert work.run().ok
    for name in "ab":
        work.write(f".plan-auditor/plans/{name}.json", work.plan)
    (work.path / ".plan-auditor/plan.json").unlink()
    assert work.plan_amend("Split").details[:3] == [
        "plan.json: was deleted",
        "plans/a.json: is new",
        "plans/b.json: is new",
    ]
    assert "say with --plan" in work.run([1]).summary


def test_a_workspace_that_plan_auditor_has_used_loses_nothing(sealed):
    theirs = ["request.json", "activation.json", "seal.json", "evidence.jsonl", "evidence.head.json", "archive/1.jsonl"]
    work = sealed(files={f".plan-auditor/{name}": name for name in theirs})
    assert (work.run().ok, work.audit().ok) == (True, True)
    shutil.rmtree(work.ledger.parent)
    left = {str(each.relative_to(work.ledger.parents[1])): each for each in work.path.glob(".plan-auditor/**/*.*")}
    assert json.loads(left.pop("plan.json").read_text()) == work.plan
    assert {name: file.read_text() for name, file in left.items() if name != "request-source.json"} == {
        name: name for name in theirs
    }
