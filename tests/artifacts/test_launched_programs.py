import pytest

from context_report.artifacts.source import Source
from context_report.artifacts.subjects import read_artifact
from context_report.profiles.registry import load_profile

ROOT = '"$CLAUDE_PLUGIN_ROOT"'


@pytest.fixture
def launches(tree):
    def trace(command):
        hooks = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}}
        files = {"hooks/hooks.json": hooks, "a.py": "", "run.sh": '#!/bin/sh\nnode "$(dirname "$0")/gone.js"\n'}
        return read_artifact(Source(tree(files)), "plugin", load_profile("claude_code")).hooks[0].launches

    return trace


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (f"python3 -u {ROOT}/a.py", [("python3", "a.py")]),
        (f"env A=1 timeout 5 uv run --quiet {ROOT}/a.py", [("uv", "a.py")]),
        (f"cd {ROOT} && python3 a.py", [("python3", "a.py")]),
        (f"bash -c 'python3 {ROOT}/a.py'", [("bash", None), ("python3", "a.py")]),
        (f"sh {ROOT}/run.sh", [("sh", "run.sh"), ("node", "gone.js"), ("dirname", None)]),
        ("python3 -m json.tool a.py | jq . ; echo done", [("python3", None), ("jq", None)]),
    ],
)
def test_programs_and_their_scripts(launches, command, expected):
    assert [(each.program, each.script and each.script.path) for each in launches(command)] == expected


def test_a_launch_in_a_script_knows_its_line(launches):
    inner = launches(f"{ROOT}/run.sh")[1]
    assert (inner.within.path, inner.within.line, inner.script.status) == ("run.sh", 2, "missing")


def test_downloads_and_own_timeouts(launches):
    [launch] = launches("timeout 2.5s npx -y tool")
    assert (launch.downloads, launch.own_timeout) == (True, 2.5)
