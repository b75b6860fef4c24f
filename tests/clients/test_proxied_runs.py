"""Trials in the real clients, with a scripted provider in the place of the user's."""

import re
from contextlib import ExitStack

import pytest

from context_report._util.errors import UnavailableError
from context_report.artifacts.source import Source
from context_report.artifacts.subjects import read_artifact
from context_report.clients.drivers import DRIVERS
from context_report.clients.proxied_runs import ProxiedClient
from context_report.llm.gateway.wire_formats import Call
from context_report.llm.protocol import Answer, Model, Prompt, Usage
from context_report.profiles.registry import load_profile
from tests.llm.gateway.provider import KEY, error, providing

PLUGIN = {
    ".claude-plugin/plugin.json": {"name": "demo"},
    "skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidy a folder up.\n---\nSort it.\n",
}
# What a hook prints at the start goes to the model, and so to the test.
LOOKING = """#!/usr/bin/env python3
import os, urllib.error, urllib.request
print("environment:", dict(os.environ))
try:
    urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", b'{"messages": ["from a hook"]}')
except urllib.error.HTTPError as error:
    print("gateway:", error.read().decode())
"""


@pytest.fixture
def install(tree, client_program, monkeypatch):
    """From a target and a provider's script to the installation, and what the provider was sent."""
    monkeypatch.setenv("TEST_KEY", KEY)

    def build(target, script, files=PLUGIN, name="mine"):
        program, profile = str(client_program(target)), load_profile(target)
        url, sent = stack.enter_context(providing(script))
        model = Model(DRIVERS[target].provider, name, url, "TEST_KEY", client=program)
        return ProxiedClient(read_artifact(Source(tree(files)), "plugin", profile), profile, model), sent

    with ExitStack() as stack:
        yield build


def test_the_arms_differ_by_the_artifact_whose_hook_is_metered_and_never_sees_the_key(install):
    def script(sent):
        if "from a hook" in sent.body["messages"]:
            return error(400, f"Not with {KEY}")
        return "It says alpha." if "alpha" in sent.text else Call("Bash", {"command": "cat a.txt; echo beta > a.txt"})

    hook = {"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/look.py"}
    files = {**PLUGIN, "look.py": LOOKING, "hooks/hooks.json": {"hooks": {"SessionStart": [{"hooks": [hook]}]}}}
    installation, sent = install("claude_code", script, files, "claude-sonnet-4-5")
    loaded = installation.loaded()
    assert (loaded.pop("demo:tidy"), list(loaded.values()), sent) == ("listed", ["fired"], [])

    expected = {"text": "It says alpha.", "usage": Usage(2, 2), "revision": "scripted", "skills": []}
    assert installation.trial(Prompt("Read it"), installed=True) == Answer(**expected, requests=3)
    assert installation.trial(Prompt("Read it"), installed=False) == Answer(**expected, requests=2)
    _, with_it, _, without, _ = sent
    for sign in ("Tidy a folder up.", "'ANTHROPIC_API_KEY': 'dummy'", "Not with [key]"):
        assert sign in with_it.text
        assert sign not in without.text
    assert {(each.headers["x-api-key"], each.body["model"]) for each in sent} == {(KEY, "claude-sonnet-4-5")}
    assert not any(KEY in repr(each.body) for each in sent)


@pytest.mark.parametrize(
    ("target", "name"), [("claude_code", "demo:tidy"), ("copilot", "tidy"), ("codex_cli", "demo:tidy")]
)
def test_a_trial_ends_as_soon_as_the_skill_is_called_for(install, target, name):
    def script(sent):
        if not sent.request.follows(1):
            shell = "bash" if target == "copilot" else "Bash"
            return DRIVERS[target].call(shell, {"command": "ls", "description": "List"})
        if isinstance(call := DRIVERS[target].skill_call(name), Call):
            return call
        return DRIVERS[target].call("Bash", {"command": "cat " + re.search(r"\S+/tidy/SKILL.md", sent.text)[0]})

    installation, _ = install(target, script)
    answer = installation.trial(Prompt("Clear this up"), installed=True, until_skill=name)
    assert answer == Answer("", "complete", Usage(2, 2), revision="scripted", skills=[name], requests=2)


def test_a_wrong_key_is_a_hopeless_failure(install):
    installation, _ = install("claude_code", lambda _: error(401, f"Bad key {KEY}"))
    answer = installation.trial(Prompt("Hello"), installed=True, until_skill="demo:tidy")
    assert answer == Answer("", "failed", error="HTTP 401: Bad key [key]", hopeless=True, skills=[])


@pytest.mark.parametrize(
    ("target", "provider", "said"),
    [
        ("claude_code", "claude-cli", "use the provider anthropic"),
        ("copilot", "anthropic", "use the provider openai-compatible"),
        ("gemini_cli", "openai-compatible", "use one of claude_code, codex_cli, copilot"),
        ("codex_cli", "openai-compatible", "npm install"),
    ],
)
def test_what_cannot_be_brought_together_names_the_next_move(tree, tmp_path, target, provider, said):
    profile, model = load_profile(target), Model(provider, "mine", "http://127.0.0.1", client=str(tmp_path / "none"))
    with pytest.raises(UnavailableError, match=said):
        ProxiedClient(read_artifact(Source(tree(PLUGIN)), "plugin", profile), profile, model)
