"""The design by which the public repositories are measured."""

import importlib
from pathlib import Path

import pytest

HOOKS = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}
SERVERS = {"mcpServers": {"memory": {"command": "npx", "args": ["-y", "some-server"]}}}


@pytest.fixture
def design(monkeypatch, tree):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "measurements")
    names = [f"plain-{number}" for number in range(5)] + ["hooked", "served", "ported"]
    entries = [{"name": name, "source": f"./{name}"} for name in names]
    entries.append({"name": "far", "source": {"source": "github", "repo": "a/b"}})
    files = {f"{name}/.claude-plugin/plugin.json": {"name": name} for name in names}
    files[".claude-plugin/marketplace.json"] = {"name": "shop", "owner": {"name": "A"}, "plugins": entries}
    files |= {"hooked/hooks/hooks.json": HOOKS, "served/.mcp.json": SERVERS}
    files["ported/.codex-plugin/plugin.json"] = {"name": "ported"}
    pin = importlib.import_module("corpus.pins").Pin("a/shop", "0" * 40, "tuned")
    return importlib.import_module("corpus.design").assignments(pin, ".", tree(files))


def test_a_plugin_is_shipped_only_for_the_clients_that_it_has_files_for(design):
    def clients(name):
        return {each.target: each.shipped for each in design if each.subject == name}

    assert clients("hooked") == {"claude_code": True, "codex_cli": False, "copilot": False}
    assert clients("ported") == {"claude_code": True, "codex_cli": True, "copilot": False}
    assert clients("far") == {"claude_code": True}


def test_the_live_sample_takes_hooks_apart_and_nothing_that_needs_a_download(design):
    live = {each.subject for each in design if each.live and each.target == "claude_code"}
    assert (len(live), live & {"hooked", "served", "far"}) == (4, {"hooked"})
