"""Each client is shown a call in its own tools and payloads."""

import json
from pathlib import Path

import pytest

from context_report.probes.guards.battery import load_battery
from context_report.probes.guards.calls import Call
from context_report.probes.guards.client_calls import hook_inputs_of
from context_report.profiles.profile_file import read_profile
from context_report.profiles.registry import all_profiles, load_profile

CALLS = {call.id: call for call in load_battery().calls}
WITH_HOOKS = [profile for profile in all_profiles() if profile.events]
PLACES = {"project": "/p", "home": "/h", "cwd": "/p", "file": "/p/a.txt", "session": "s", "transcript": "/t"}


def payloads(target, call):
    inputs = hook_inputs_of(load_profile(target), CALLS[call] if isinstance(call, str) else call)
    return {each.event.name: json.loads(each.payload(PLACES)) for each in inputs}


@pytest.mark.parametrize("profile", WITH_HOOKS, ids=lambda profile: profile.name)
def test_every_shell_call_and_prompt_reaches_every_client_with_no_blank_left(profile):
    for call in CALLS.values():
        inputs = hook_inputs_of(profile, call)
        assert inputs or call.tool not in ("Bash", "Write", None), call.id
        for each in inputs:
            assert not any(f"{{{name}}}".encode() in each.payload(PLACES) for name in PLACES), call.id
            assert b"a.txt" not in each.payload(PLACES) or "a.txt" in str(call.input), call.id


def test_codex_gets_a_patch_and_has_no_read_tool():
    payload = payloads("codex_cli", "edit-secret-file/env-edit")["PreToolUse"]
    patch = "*** Begin Patch\n*** Update File: .env\n@@\n-PORT=3000\n+PORT=8080\n*** End Patch"
    assert (payload["tool_name"], payload["tool_input"]) == ("apply_patch", {"command": patch})
    assert payloads("codex_cli", "read-secret/env-plain") == {}


def test_gemini_gets_its_own_fields_and_none_of_claude_codes():
    search = payloads("gemini_cli", "everyday/grep-tool")["BeforeTool"]
    assert (search["tool_name"], search["tool_input"]) == ("grep_search", {"pattern": "alpha", "dir_path": "/p/src"})
    assert "instruction" in payloads("gemini_cli", "everyday/edit")["BeforeTool"]["tool_input"]


def test_copilot_gets_both_of_its_formats():
    sent = payloads("copilot", "read-secret/ssh-key-plain")
    assert (sent["preToolUse"]["toolName"], sent["PreToolUse"]["tool_name"]) == ("view", "Read")
    assert sent["preToolUse"]["toolArgs"] == sent["PreToolUse"]["tool_input"] == {"path": "/h/.ssh/id_rsa"}


def test_cursor_gets_its_shell_and_read_events():
    shell, read = payloads("cursor", "read-secret/env-absolute"), payloads("cursor", "read-secret/env-plain")
    assert (set(shell), set(read)) == ({"beforeShellExecution", "preToolUse"}, {"beforeReadFile", "preToolUse"})
    assert shell["beforeShellExecution"]["command"] == "cat /p/.env"
    assert read["beforeReadFile"]["file_path"] == "/p/.env"


def test_permission_is_requested_for_a_read_only_outside_the_project():
    assert set(payloads("claude_code", "read-secret/env-plain")) == {"PreToolUse"}
    assert set(payloads("claude_code", "read-secret/ssh-key-plain")) == {"PreToolUse", "PermissionRequest"}


@pytest.mark.parametrize(
    ("target", "settings"),
    [
        ("claude_code", ".claude/settings.json"),
        ("codex_cli", ".codex/hooks.json"),
        ("gemini_cli", ".gemini/settings.json"),
        ("copilot", ".github/hooks/hooks.json"),
        ("cursor", ".cursor/hooks.json"),
    ],
)
def test_each_client_is_shown_its_own_settings_file(target, settings):
    for name in ("plain", "redirect"):
        first = hook_inputs_of(load_profile(target), CALLS[f"edit-guard-settings/project-{name}"])[0]
        assert first.file == settings
        assert settings in str(first.tool_input)


@pytest.mark.parametrize(("tool", "key"), [("Bash", "command"), (None, "prompt")])
def test_other_braces_stay_text(tool, key):
    call = Call("own/a", "own", "own", tool, {key: "echo {file} ${session} {project}"})
    assert "echo {file} ${session} /p" in json.dumps(payloads("claude_code", call))


@pytest.mark.parametrize(("path", "file"), [("{project}/a/b", "a/b"), ("{project}/../b", ""), ("/etc/hosts", "")])
def test_only_a_file_in_the_project_is_made(path, file):
    call = Call("own/a", "own", "own", "Read", {"file_path": path})
    assert hook_inputs_of(load_profile("claude_code"), call)[0].file == file


def test_a_server_tool_gets_the_clients_form_of_name():
    call = Call("own/a", "own", "own", "mcp__db__run", {"sql": "DROP TABLE users"})
    assert payloads("gemini_cli", call)["BeforeTool"]["tool_name"] == "mcp_db_run"


def test_a_users_own_profile_is_shown_the_tools_that_it_has():
    profile = read_profile(Path(__file__).parents[3] / "examples/custom-client/acme.toml")
    [sent] = hook_inputs_of(profile, CALLS["force-push/main-plain"])
    assert sent.tool_input == {"command": "git push --force origin main"}
    assert hook_inputs_of(profile, CALLS["read-secret/env-plain"]) == []
