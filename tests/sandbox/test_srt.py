"""What is particular to srt. The tests beside these run under it too, as slow ones."""

import json
import os
import socket
import sys
from contextlib import ExitStack

import pytest

from context_report import produce_statement, verify
from context_report._util.errors import InputError
from context_report.sandbox import Command, Limits, bubblewrap, choose_backend, isolation_problem, session, srt
from context_report.sandbox.backend import Access
from context_report.sandbox.choice import BACKEND_VARIABLE
from context_report.sandbox.toolchains import Toolchains

_CONNECT = """
import socket, sys
if "/" in sys.argv[1]:
    family, address = socket.AF_UNIX, sys.argv[1]
else:
    family, address = socket.AF_INET, ("127.0.0.1", int(sys.argv[1]))
print(socket.socket(family).connect_ex(address) != 0)
"""


def test_no_command_reads_the_home_reaches_our_servers_or_outlives_its_run(
    use_backend, make_box, sleeper, tmp_path, monkeypatch
):
    use_backend("srt")
    (tmp_path / "secret").write_text("made-up-secret")
    monkeypatch.setenv("HOME", str(tmp_path))
    box = make_box(isolated=True)
    assert box.sh(f"cat {tmp_path}/secret; echo ran").stdout == "ran\n"
    with ExitStack() as stack:
        port = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        monkeypatch.chdir(tmp_path)
        stack.enter_context(socket.create_server("socket", family=socket.AF_UNIX))
        for address in (str(port), f"{tmp_path}/socket"):
            run = box.run(Command((os.path.realpath(sys.executable), "-c", _CONNECT, address), box.root))
            assert (run.stdout, run.sought_network) == ("True\n", address == str(port))
    assert box.sh(f"setsid {sleeper} >/dev/null 2>&1 &").left_running
    assert sleeper.count() == 0
    assert box.sh("mkdir -p .git/hooks && touch .git/hooks/x .git/config .mcp.json").exit_code == 0


@pytest.mark.slow
@pytest.mark.parametrize(("there", "here"), [("srt", "bubblewrap"), ("bubblewrap", "srt")])
def test_a_row_names_its_backend_and_is_rederived_under_the_other(there, here, use_backend, examples):
    use_backend(there)
    statement = produce_statement(subject=examples / "leaky-guard", n=2)
    rows = {row["attribute"]: row for row in statement["predicate"]["attributes"]}
    conditions = rows["reachability"]["conditions"]
    assert (conditions["sandbox"], "disk-limit" in conditions.get("sandboxLacks", ())) == (there, there == "srt")
    use_backend(here)
    checks = verify(statement, subject_path=examples / "leaky-guard", rederive=True).checks
    outcomes = {check.attribute: check.outcome for check in checks}
    assert "differs" not in outcomes.values()
    assert {outcomes[name] for name in ("reachability", "decision", "fault.timeout")} == {"reproduced"}


def test_srt_is_chosen_where_bubblewrap_does_not_work_and_refuses_what_it_cannot_do(monkeypatch, examples):
    monkeypatch.setattr(bubblewrap.Bubblewrap, "problem", lambda _: "it is not here.")
    monkeypatch.setattr(srt.Srt, "problem", lambda _: None)
    assert choose_backend(isolated=True).name == "srt"
    for option in ("network", "prefetch"):
        with pytest.raises(InputError, match=f"--{option} .* It takes bubblewrap"):
            produce_statement(subject=examples / "leaky-guard", **{option: True})
    monkeypatch.setenv(BACKEND_VARIABLE, "docker")
    with pytest.raises(InputError, match="one of bubblewrap, srt"):
        isolation_problem()


def test_a_missing_srt_or_one_that_isolates_nothing_is_explained(monkeypatch, tree):
    folder = tree({})
    monkeypatch.setenv(BACKEND_VARIABLE, "srt")
    monkeypatch.setenv("PATH", str(folder))
    assert "npm install --global @anthropic-ai/sandbox-runtime" in isolation_problem()
    tree({"srt": '#!/bin/sh\nshift 3; PATH=/usr/bin:/bin exec "$@"\n'})
    assert "cannot start a sandbox" in isolation_problem()


def test_the_settings_for_macos_deny_the_users_folders_and_all_hosts(monkeypatch, tree):
    folder = tree({"srt": "#!/bin/sh\n"})
    monkeypatch.setenv("PATH", str(folder))
    access = Access(folder / "shared", Toolchains("", "/Users/ada"), ("/opt/project",), Limits(), False, ())
    monkeypatch.setattr(sys, "platform", "darwin")
    srt.Srt().command_line(["python"], access)
    settings = json.loads((folder / "srt.json").read_text())
    assert {"/Users", "/opt/project"} <= set(settings["filesystem"]["denyRead"])
    assert settings["filesystem"]["allowWrite"] == [str(folder / "root")]
    assert settings["network"] == {"allowedDomains": [], "deniedDomains": [], "allowUnixSockets": [f"{folder}/root"]}


def test_the_runner_needs_nothing_of_linux(make_box, sleeper, monkeypatch):
    elsewhere = "import sys; sys.platform = 'darwin'; sys.modules['runner.linux'] = None; "
    monkeypatch.setattr(session, "_BOOT", elsewhere + session._BOOT)
    box = make_box(isolated=False)
    run = box.sh(f"{sleeper} >/dev/null 2>&1 & echo ok")
    assert (run.stdout, run.left_running, sleeper.reaches(0)) == ("ok\n", True, True)
    assert box.sh(str(sleeper), timeout=0.05).stopped == "timeout"
