import json
import os
import shutil
from pathlib import Path

import pytest

from context_report.clients.drivers import DRIVERS
from context_report.profiles.registry import load_profile
from context_report.sandbox import isolation_problem


@pytest.mark.skipif(isolation_problem() is not None, reason="needs bubblewrap")
def test_doctor_tells_a_newer_a_broken_and_a_missing_client_apart(cli, tree, monkeypatch):
    folder = tree({"claude": "#!/bin/sh\necho '9.0.1 (Claude Code)'\n", "codex": "#!/bin/sh\nexit 3\n"})
    (folder / "bwrap").symlink_to(shutil.which("bwrap"))
    monkeypatch.setenv("PATH", os.fspath(folder))
    code, out, _ = cli("doctor", "--json")
    items = {item["name"]: item for item in json.loads(out)["items"]}
    assert code == 0
    assert [items[name]["available"] for name in ("bubblewrap", *DRIVERS, "git")] == [
        True,
        True,
        *[False] * len(DRIVERS),
    ]
    assert "calibrate --target claude_code" in items["claude_code"]["fix"]
    assert "gives no version" in items["codex_cli"]["fix"]
    assert "npm install --global @github/copilot@" in cli("doctor")[1]


def test_the_pinned_clients_are_those_that_the_profiles_name():
    pins = json.loads((Path(__file__).parents[1] / "clients/package.json").read_text())["dependencies"]
    assert pins == {driver.package: load_profile(target).version for target, driver in DRIVERS.items()}
