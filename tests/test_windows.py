"""What runs no foreign code works without the modules and functions that Windows lacks. This is not Windows itself."""

import json
import shutil
import subprocess
import sys

import pytest

# Libraries are imported first, since those built for this system would look for Windows's own modules.
AS_ON_WINDOWS = """
import json, os, pkgutil, select, signal, socket, socketserver, sys
import asyncio, concurrent.futures.process, filelock, httpx2, jsonschema, multiprocessing.connection, pandas, subprocess
import shutil, urllib.request
usage = shutil.disk_usage(".")
shutil.disk_usage = lambda path: usage  # Windows has it, by another call than statvfs.
for name in ("fcntl", "resource", "pwd", "grp", "termios", "tty", "pty"):
    sys.modules[name] = None
for module, names in {
    os: "fork getuid geteuid getgid getegid killpg setsid getpgid pread pwrite mkfifo statvfs sysconf getloadavg uname "
        "chown fchmod set_blocking posix_spawn sched_getaffinity O_DIRECTORY",
    signal: "SIGPIPE SIGKILL SIGHUP SIGQUIT SIGALRM SIGCHLD SIGXFSZ SIGUSR1 alarm setitimer",
    select: "poll epoll",
    socket: "AF_UNIX",
    socketserver: "UnixStreamServer ThreadingUnixStreamServer",
}.items():
    for name in names.split():
        vars(module).pop(name, None)

import context_report._util.windows
context_report._util.windows.on_windows = lambda: True
for name in context_report.__all__:
    getattr(context_report, name)
from context_report.cli import main
codes = [main(command.split()) for command in sys.argv[1:]]
context_report.plot_status(context_report.open_store("store")).savefig("status.png")
print(json.dumps(codes))
"""


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_reading_commands_work_and_the_rest_points_to_wsl(cli, examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hook = {"matcher": "Bash", "hooks": [{"type": "command", "command": '"${CLAUDE_PLUGIN_ROOT}/guard.sh"'}]}
    for name in ("guard/.claude-plugin", "guard/hooks"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "guard/.claude-plugin/plugin.json").write_text('{"name": "guard"}')
    (tmp_path / "guard/hooks/hooks.json").write_text(json.dumps({"hooks": {"PreToolUse": [hook]}}))
    script = tmp_path / "guard/guard.sh"
    script.write_bytes(b"#!/bin/sh\r\nexit 0\r\n")
    script.chmod(0o755)
    cli("produce", "--subject", "guard", "--sandbox", "require", "--n", "1", "--out", "linux.json")
    script.chmod(0o644)
    (tmp_path / "trials.csv").write_text("subject,task,model,arm,score\ns,t,m,with,1\ns,t,m,without,0\n")
    shutil.copy(examples / "policies/minimal.toml", tmp_path)
    for words in ("init -q", "add .", "-c user.name=a -c user.email=a@b -c commit.gpgsign=false commit -qm first"):
        subprocess.run(["git", "-C", "guard", *words.split()], check=True)
    expected = {
        "check guard --since HEAD": 0,
        "produce --subject guard --sandbox off --out windows.json": 0,
        "catalog guard --out store": 0,
        "show store": 0,
        "table store": 0,
        "ingest trials.csv --out store": 0,
        "lift store": 0,
        "verify windows.json --subject guard": 0,
        "verify linux.json --subject guard": 3,
        "gate store --policy minimal.toml": 0,
        "diff store store": 0,
        "doctor": 0,
        "cases guard": 2,
    }
    run = subprocess.run([sys.executable, "-c", AS_ON_WINDOWS, *expected], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert dict(zip(expected, json.loads(run.stdout.splitlines()[-1]), strict=True)) == expected, run.stderr
    statement = json.loads((tmp_path / "windows.json").read_text())
    rows = {row["attribute"]: row for row in statement["predicate"]["attributes"]}
    assert (rows["conformance"]["result"], rows["reachability"]["result"]) == ("PASSED", "NotAvailable")
    assert "WSL" in rows["reachability"]["reasoning"]
    assert "Error" not in {row["result"] for row in rows.values()}
    assert "execute bits and links cannot be checked on Windows" in run.stdout + run.stderr
    assert (tmp_path / "status.png").stat().st_size
