import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import context_report
from context_report.sandbox import Command, Limits, SandboxError, run_trusted, session
from context_report.sandbox.runner.programs import start

PYTHON = os.path.realpath(sys.executable)


def test_an_ordinary_command(box):
    run = box.sh('cat; echo "$EXTRA $PWD" >&2; exit 3', stdin="é".encode(), env={"EXTRA": "x"})
    assert (run.exit_code, run.stdout, run.stderr) == (3, "é", f"x {box.root}\n")
    assert (run.utf8, run.read_stdin) == (True, True)
    assert (run.stopped, run.held_output, run.left_running) == (None, False, False)


def test_a_signal_is_a_negative_code(box):
    assert box.sh("kill -TERM $$").exit_code == -signal.SIGTERM


def test_a_broken_pipe_ends_a_writer_quietly(box):
    assert box.sh("yes | head -n 1").stderr == ""


@pytest.mark.parametrize("size", [1, 1 << 20])
def test_stdin_read_or_ignored(box, size):
    assert box.sh("wc -c", stdin=b"x" * size).stdout.strip() == str(size)
    assert box.sh("head -c 1", stdin=b"x" * size).read_stdin
    ignored = box.sh("true", stdin=b"x" * size)
    assert (ignored.exit_code, ignored.read_stdin) == (0, False)


@pytest.mark.parametrize(
    ("argv", "code", "message"),
    [
        (("no-such-program",), 127, "no-such-program: not found"),
        (("./plain",), 126, "./plain: Permission denied"),
        (("echo", "a\0b"), 126, "echo: "),
        (("echo", "\ud800"), 126, "echo: "),
        (("echo", "x" * (4 << 20)), 126, "too long"),
        ((), 127, "not found"),
    ],
)
def test_what_cannot_be_spawned(box, argv, code, message):
    (box.seed / "plain").write_text("#!/bin/sh\n")
    run = box.run(Command(argv, box.root))
    assert run.exit_code == code
    assert message in run.stderr


def test_never_exits(box, sleeper):
    run = box.sh(f"trap '' TERM; setsid {sleeper} & {sleeper}", timeout=0.3)
    assert (run.exit_code, run.stopped) == (None, "timeout")
    assert sleeper.count() == 0


def test_a_child_holds_stdout(box, sleeper):
    run = box.sh(f"{sleeper} & echo done; exit 2")
    assert (run.exit_code, run.stdout, run.stopped) == (2, "done\n", None)
    assert (run.held_output, run.left_running) == (True, True)
    assert sleeper.count() == 0


@pytest.mark.parametrize("script", ["{} >/dev/null 2>&1 &", "(setsid {} >/dev/null 2>&1 &)"])
def test_leaves_children(box, sleeper, script):
    run = box.sh(script.format(sleeper))
    assert (run.exit_code, run.held_output, run.left_running) == (0, False, True)
    assert sleeper.count() == 0
    assert not box.sh("true").left_running


@pytest.mark.parametrize("script", ["yes", "yes >&2"])
def test_prints_endlessly(make_box, isolated, script):
    run = make_box(isolated=isolated, limits=Limits(output_bytes=1000)).sh(script)
    assert (run.exit_code, run.stopped, len(run.stdout + run.stderr)) == (None, "output", 1000)


def test_output_that_is_not_utf8(box):
    run = box.sh(r"printf 'a\377'")
    assert (run.stdout, run.utf8) == ("a\ufffd", False)


def test_too_many_processes(make_box, isolated, sleeper):
    box = make_box(isolated=isolated, limits=Limits(processes=10))
    assert box.sh(f"for i in $(seq 30); do {sleeper} & done; wait").stopped == "processes"
    assert sleeper.count() == 0
    assert box.sh("true").exit_code == 0


@pytest.mark.parametrize(("count", "mib"), [(1, 150), (5, 30)])
def test_too_much_memory(make_box, isolated, count, mib):
    box = make_box(isolated=isolated, limits=Limits(memory_bytes=100 << 20))
    hog = f"'{PYTHON}' -c 'import time; x = b\"x\" * ({mib} << 20); time.sleep(60)' & "
    assert box.sh(hog * count + "wait", timeout=30).stopped == "memory"


def test_too_large_a_file(make_box, isolated):
    box = make_box(isolated=isolated, limits=Limits(disk_bytes=1 << 20))
    (box.seed / "kept").write_text("kept")
    assert box.sh("rm kept; head -c 3000000 /dev/zero > big").exit_code != 0
    box.reset()
    assert box.sh("cat kept").stdout == "kept"


def test_commands_together_run_at_once_and_are_judged_apart(box, sleeper):
    box.sh("mkfifo pipe")
    scripts = ["cat pipe", "echo met > pipe", f"{sleeper} >/dev/null 2>&1 &"]
    commands = [*map(box.command, scripts), box.command(str(sleeper), timeout=0.2)]
    runs, wall_ms = box.run_together(commands)
    assert runs[0].stdout == "met\n"
    assert [run.left_running for run in runs] == [False, False, True, False]
    assert [run.stopped for run in runs] == [None, None, None, "timeout"]
    assert wall_ms >= max(run.elapsed_ms for run in runs)
    assert box.run_together([]) == ([], 0)


def test_hiding_and_replacing_programs(box):
    assert box.sh("command -v cat", hide=("cat",)).exit_code != 0
    assert box.sh("ls", hide=("cat",)).exit_code == 0
    assert box.run(Command(("cat",), box.root, hide=("cat",))).exit_code == 127
    assert box.sh("cat").exit_code == 0
    box.write(f"{box.root}/stubs/cat", b"#!/bin/sh\necho stub", executable=True)
    assert box.sh("cat", path_first=f"{box.root}/stubs").stdout == "stub\n"


def test_which(box):
    box.write(f"{box.root}/plain", b"")
    assert box.which(box.which("sh")) == box.which("sh")
    assert [box.which(name) for name in ("no-such", f"{box.root}/plain", "/usr", "a\0", "")] == [None] * 5


def test_the_environment_is_cleared(box, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "made-up-secret")
    shown = box.sh("env; cat /proc/$PPID/environ").stdout
    assert "made-up-secret" not in shown
    assert {f"HOME={box.root}/home", "TZ=UTC", "UV_OFFLINE=1"} <= set(shown.splitlines())


def test_a_killed_runner_is_replaced(make_box, sleeper):
    box = make_box(isolated=False)
    (box.seed / "file").write_text("seed")
    with pytest.raises(SandboxError, match="died"):
        box.sh(f"rm file; setsid {sleeper} & kill -9 $PPID; {sleeper}")
    assert sleeper.count() == 0
    assert box.sh("cat file").stdout == "seed"


def test_a_stuck_runner_is_replaced(make_box, sleeper, monkeypatch):
    box = make_box(isolated=False)
    with monkeypatch.context() as patch:
        patch.setattr(session, "_PATIENCE", 0.1)
        with pytest.raises(SandboxError, match="stopped answering"):
            box.sh(f"kill -STOP $PPID; {sleeper}", timeout=0.5)
    assert sleeper.reaches(0)
    assert box.sh("true").exit_code == 0


def test_nothing_outlives_a_killed_host(isolated, sleeper, tmp_path):
    script = (
        "from context_report.sandbox import Command, Sandbox\n"
        f"box = Sandbox(isolated={isolated})\n"
        f"box.run(Command(('sh', '-c', '(setsid {sleeper} &); {sleeper}'), box.root, timeout=100))"
    )
    env = {**os.environ, "TMPDIR": str(tmp_path), "PYTHONPATH": str(Path(context_report.__file__).parents[1])}
    with subprocess.Popen([sys.executable, "-c", script], env=env) as host:
        started = sleeper.reaches(2)
        host.kill()
    assert started
    assert sleeper.reaches(0)


def test_the_runner_outlives_the_thread_that_started_it(box):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(box.sh, "echo kept > file").result()
    assert box.sh("sleep 0.1; cat file").stdout == "kept\n"


def test_trusted_programs(sleeper, tmp_path):
    run = run_trusted(["sh", "-c", 'echo "$A $HOME"; pwd -P'], cwd=tmp_path, timeout=30, env={"A": "a"})
    assert run.stdout == f"a {os.environ.get('HOME', '')}\n{tmp_path.resolve()}\n"
    assert run_trusted(["no-such-program"], timeout=30).exit_code == 127
    late = run_trusted(["sh", "-c", f"{sleeper} & {sleeper}"], timeout=0.3)
    assert (late.exit_code, late.stopped) == (None, "timeout")
    assert sleeper.reaches(0)


def test_a_python_whose_posix_spawn_lacks_setsid_still_starts_a_session(monkeypatch):
    def lacking(*_, **__):
        raise NotImplementedError

    monkeypatch.setattr(os, "posix_spawn", lacking)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    reading, writing = os.pipe()
    _, pid = start("/bin/sh", ["sh", "-c", "echo $WORD; exit 3"], {"WORD": "hello"}, (reading, writing, writing))
    os.close(writing)
    assert (os.getsid(pid), os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])) == (pid, 3)
    with open(reading) as output:
        assert output.read() == "hello\n"
