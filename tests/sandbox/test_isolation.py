import os
import socket
import sys

import pytest

from context_report._util.system_packages import how_to_install
from context_report.sandbox import Command, Limits, Promise, SandboxError, bubblewrap, isolation_problem


@pytest.fixture
def fresh_verdict():
    bubblewrap._working_variant.cache_clear()
    yield
    bubblewrap._working_variant.cache_clear()


def test_the_users_files_are_unseen(any_jail, tmp_path, monkeypatch):
    (tmp_path / "secret").write_text("made-up-secret")
    monkeypatch.setenv("HOME", str(tmp_path))
    for path in (tmp_path / "secret", __file__, "/etc/shadow", "/etc/machine-id", "/sys/kernel"):
        assert any_jail.sh(f"test -e '{path}'").exit_code == 1


def test_the_user_is_anonymous(jail):
    assert jail.sh("id -un; uname -n; test -e /sys && echo sys").stdout == "sandbox\nsandbox\n"


def test_nothing_of_the_host_can_be_changed(any_jail, tmp_path):
    any_jail.sh(f"mkdir -p {tmp_path}; touch {tmp_path}/x {any_jail.seed}/x")
    assert [*tmp_path.iterdir(), *any_jail.seed.iterdir()] == []
    assert any_jail.sh("test -w /usr/bin || test -w /proc/sys/kernel/core_pattern").exit_code == 1
    assert any_jail.sh("grep -E '^CapEff:.0+$' /proc/self/status").exit_code == 0


def test_only_the_throwaway_folders_are_writable(jail):
    folders = ["/", "/usr", "/etc", "/dev", f"{bubblewrap.SHARED}/seed", "/sandbox", "/tmp", "/dev/shm"]
    script = f"for folder in {' '.join(folders)}; do test -w $folder && echo $folder; done"
    assert jail.sh(script).stdout.split() == ["/sandbox", "/tmp", "/dev/shm"]
    assert jail.sh("grep ' /proc proc ro' /proc/mounts").exit_code == 0
    assert jail.sh("grep -E '^CapEff:.0+$' /proc/self/status").exit_code == 0


def test_reset_wipes_the_scratch_folders(any_jail):
    any_jail.sh("touch /tmp/x /dev/shm/x; chmod 000 /tmp")
    assert any_jail.reset()
    assert any_jail.sh("test -e /tmp/x || test -e /dev/shm/x").exit_code == 1


def test_a_folder_in_a_shown_tree_is_covered(any_jail, monkeypatch):
    folder = next((path for path in ("/usr/include", "/usr/share/doc") if os.path.isdir(path)), None)
    if folder is None:
        pytest.skip("no folder under /usr can stand in for a project")
    monkeypatch.chdir(folder)
    run = any_jail.sh(f"ls -A {folder}; test -w {folder}")
    assert run.stdout == ""
    assert run.exit_code == 1 or Promise.READ_ONLY_SYSTEM in any_jail.backend.lacks


def test_a_command_cannot_end_or_impersonate_the_runner(jail):
    assert jail.sh("echo $PPID").stdout == "1\n"
    run = jail.sh("for s in INT TERM STOP KILL; do kill -$s $PPID; done; echo forged > /proc/1/fd/1; echo ok")
    assert run.stdout == "ok\n"
    assert "/proc/1/fd/1" in run.stderr


@pytest.mark.parametrize("network", [False, True])
def test_the_network_is_opt_in(make_box, needs_isolation, network):
    box = make_box(isolated=True, network=network)
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"import socket; socket.create_connection({server.getsockname()}, 5)"
        run = box.run(Command((os.path.realpath(sys.executable), "-c", script), box.root))
    assert (run.exit_code == 0) == network
    assert ("UV_OFFLINE" in box.sh("env").stdout) != network


def test_a_seed_that_does_not_fit(make_box, needs_isolation):
    box = make_box(isolated=True, limits=Limits(disk_bytes=1 << 20))
    (box.seed / "big").write_bytes(bytes(2 << 20))
    with pytest.raises(SandboxError, match="cannot be copied"):
        box.reset()


def test_an_older_bubblewrap_still_bounds_the_disk(needs_isolation, fresh_verdict, make_box, monkeypatch):
    monkeypatch.setattr(bubblewrap, "_VARIANTS", [each for each in bubblewrap._VARIANTS if not each[1]])
    box = make_box(isolated=True, limits=Limits(disk_bytes=1 << 20))
    assert box.sh("for i in 1 2 3; do head -c 900000 /dev/zero > $i; done; sleep 60").stopped == "memory"
    box.reset()
    assert box.sh("true").exit_code == 0


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs only on Linux")
def test_a_missing_or_broken_bubblewrap_is_explained(fresh_verdict, make_box, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert how_to_install("bubblewrap") in isolation_problem()
    with pytest.raises(SandboxError, match="not on PATH"):
        make_box(isolated=True).reset()
    assert make_box(isolated=False).sh("true").exit_code == 0
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'no namespaces' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    bubblewrap._working_variant.cache_clear()
    assert "no namespaces" in isolation_problem()
