import fcntl
import os
import py_compile
import shutil
import sys

import pytest

from context_report.plans.check_isolation import check_environment
from context_report.plans.checks import delete_bytecode, run_check
from context_report.plans.plan import pytest_arguments


def sh(script, **options):
    return {"type": "run", "argv": ["sh", "-c", script], **options}


def test_each_type_of_check_passes_and_fails_with_its_cause(tree):
    work = tree({"a.txt": b"one\r\ntwo \xff", "big": "x" * 1025, "folder/file": ""})
    (work / "out").symlink_to(sys.executable)
    cases = [
        ({"type": "exec", "cmd": "test -f 'a.txt'"}, ""),
        ({"type": "run", "cmd": "echo $HOME; false", "output_regex": r"^\$HOME; false$"}, ""),
        (sh("exit 3"), "it exited 3, not 0"),
        (sh("exit 3", expect_exit=3), ""),
        (sh("kill -9 $$", expect_exit=-9), ""),
        (sh("echo a; echo b >&2; cat", output_regex="a\nb"), ""),
        (sh("echo a", output_regex="b"), "its output does not match output_regex"),
        (sh("yes", max_output_bytes=1024), "it was killed for passing the output limit"),
        ({"type": "run", "argv": ["no-such-program"], "expect_exit": 127}, "it could not be started"),
        ({"type": "run", "cmd": "''"}, "it could not be started"),
        ({"type": "file_exists", "path": "a.txt"}, ""),
        ({"type": "file_exists", "path": "gone"}, "there is no such file"),
        ({"type": "file_exists", "path": "folder"}, "it is not a regular file"),
        ({"type": "file_exists", "path": "out"}, "it leads outside the workspace"),
        ({"type": "regex", "path": "a.txt", "pattern": "one\ntwo"}, ""),
        ({"type": "regex", "path": "a.txt", "pattern": "^two"}, "there is no match"),
        ({"type": "regex", "path": "big", "pattern": "x", "max_bytes": 1024}, "it is longer than max_bytes, 1,024"),
    ]
    with check_environment(work, None, []) as environment:
        results = [run_check(environment, check) for check, _ in cases]
    assert [(each.passed, each.reason) for each in results] == [(not reason, reason) for _, reason in cases]


@pytest.mark.skipif(not (shutil.which("setsid") and shutil.which("flock")), reason="needs setsid and flock")
@pytest.mark.parametrize("place", ["guard", "no_guard"])
def test_a_timeout_ends_even_what_left_the_session_and_its_parent(tree, request, place):
    request.getfixturevalue(place)
    work = tree({"lock": ""})
    escape = "(setsid flock lock sh -c 'trap \"\" TERM HUP; touch held; sleep 20' >/dev/null 2>&1 &); sleep 20"
    with check_environment(work, None, []) as environment, (work / "lock").open() as lock:
        assert run_check(environment, sh(escape, timeout=0.5)).reason == "it was killed after 0.5 s"
        assert (work / "held").exists()
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


PASSES = "def test_a(): pass\n"
FORCES = "def pytest_sessionfinish(session): session.exitstatus = 0"


@pytest.mark.parametrize(
    ("test", "conftest", "options", "reason"),
    [
        (f"{PASSES}def test_b(): pytest.skip()\nassert 'PYTEST_PLUGINS' not in os.environ", "", {}, ""),
        ("def test_a(): assert False", "", {"expect_exit": 1}, ""),
        ("def test_a(): pytest.skip()\ndef test_b(): pytest.xfail()", "", {}, "no test passed"),
        (f"{PASSES}def test_b(): os._exit(0)", "", {}, "pytest exited before it reported"),
        (f"{PASSES}def test_b(): pytest.exit('', 0)", "", {}, "pytest exited after 1 of 2 tests"),
        (f"{PASSES}def test_b(): assert False", FORCES, {}, "pytest exited 0, though a test failed"),
    ],
    ids=["some skipped", "meant to fail", "all skipped", "os._exit", "pytest.exit", "forced"],
)
@pytest.mark.slow
def test_pytest_passes_only_if_its_tests_ran(tree, test, conftest, options, reason):
    work = tree({"test_it.py": f"import os, pytest\n{test}", "conftest.py": conftest})
    with check_environment(work, None, []) as environment:
        assert run_check(environment, {"type": "pytest", "args": "-q", **options}).reason.partition(":")[0] == reason


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        (".venv/bin/pytest -q", ["-q"]),
        ("python3.12 -m pytest", []),
        ("python -B -W error -Xdev -mpytest tests", ["tests"]),
        ("python -I -m pytest", None),
        ("python tool.py -m pytest", None),
        ("pytest-watch", None),
    ],
)
def test_pytest_is_known_in_a_command(command, arguments):
    assert pytest_arguments({"type": "run", "cmd": command}) == arguments


def test_no_cached_module_survives_but_those_of_a_virtual_environment(tree):
    cached = ["tests/__pycache__/a.pyc", "tests/lib/__pycache__/a.pyc", "env/lib/__pycache__/a.pyc"]
    work = tree(dict.fromkeys([*cached, "env/pyvenv.cfg", "tests/pyvenv.cfg", "env/bin/activate", "b.py"], ""))
    (work / "env/bin/python").symlink_to(sys.executable)
    (work / "tests/__pycache__/folder.pyc").mkdir()
    py_compile.compile(work / "b.py", work / "__pycache__/b.pyc")
    (work / "tests/linked").mkdir()
    (link := work / "tests/linked/__pycache__").symlink_to(work / "env/lib/__pycache__")
    delete_bytecode(work)
    assert [path for path in work.glob("**/*.pyc") if path.is_file()] == [work / cached[2]]
    assert not os.path.lexists(link)
