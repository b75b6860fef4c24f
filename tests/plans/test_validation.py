import pytest


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ({"type": "run"}, "exactly one of"),
        ({"type": "run", "cmd": "true", "shell": False}, "no check runs in a shell"),
        ({"type": "run", "cmd": "echo 'a"}, "cannot be split"),
        ({"type": "run", "argv": ["a\0"]}, "NUL"),
        ({"type": "run", "argv": ["echo", "\ud800"]}, "half a character"),
        ({"type": "run", "cmd": "true", "timeout": True}, "must be of the type number"),
        ({"type": "run", "cmd": "true", "output_regex": "("}, "not a regular expression"),
        ({"type": "pytest", "cmd": "pytest"}, 'takes "args"'),
        ({"type": "http"}, "is not one of"),
        ({"type": "file_exists", "path": "a.txt"}, "needs a check that runs something"),
    ],
)
def test_a_bad_check_is_named_in_a_plan_and_in_a_request(draft, check, cause):
    work = draft(check)
    results = [work.validate(), work.request_init()]
    assert [(each.exit_code, cause in repr(each)) for each in results] == [(1, True), (2, True)]


@pytest.mark.parametrize(
    ("step", "fields", "cause"),
    [
        (None, {"created": "today"}, "is not a time"),
        (None, {"protected": ["../tests"]}, "must be relative"),
        (None, {"protected": [".git/hooks"]}, "cannot be pinned"),
        (None, {"requirements": ["Bare"]}, "covers R, which is no requirement"),
        (0, {"id": 2}, "the step 2 is given twice"),
        (0, {"depends_on": [2]}, "wait for each other"),
        (0, {"depends_on": [9]}, "there is none"),
        (0, {"depends_on": None}, 'each needs "depends_on"'),
        (1, {"depends_on": []}, "on which it does not depend"),
        (1, {"requires_outputs": []}, "must name one of its outputs"),
        (0, {"outputs": []}, "which step 1 does not have"),
    ],
)
def test_a_bad_plan_fails_with_its_cause(draft, step, fields, cause):
    work = draft()
    changed = work.plan if step is None else work.plan["steps"][step]
    changed.update(fields)
    for name in (name for name, value in fields.items() if value is None):
        del changed[name]
    work.save()
    assert cause in repr(work.validate())
    assert [work.validate().exit_code, work.run().exit_code, work.audit().exit_code] == [1, 1, 2]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("plan.json", '{"task": 1, "task": 2}', "given twice"),
        ("plan.json", " " * 2_000_001, "larger than the limit"),
        ("plans/a b.json", "{}", "a plan's name"),
        ("plans/a.json/file", "", "not a regular file"),
        ("supervisor.json", "[]", "must be an object"),
        ("supervisor.json", '{"max_attempts": true}', "from 1 to 100"),
        ("policies/rule.json", "{}", "policies are not supported"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_cannot_be_used_stops_the_seal(draft, name, text, cause):
    work = draft()
    work.write(f".plan-auditor/{name}", text)
    assert (work.request_init().ok, cause in repr(work.plan_verify()), work.records("sealed")) == (True, True, [])


def test_formal_planning_is_named_and_never_ignored(draft):
    work = draft({"type": "run", "cmd": "true", "formal_planning": {}})
    assert work.request_init().ok
    for result in (work.validate(), work.plan_verify(), work.preview(), work.audit()):
        assert (result.exit_code, "formal planning is not supported" in repr(result)) == (2, True)
