"""What the real Claude Code shows that a profile cannot, and who has the last word when they differ."""

import os
from pathlib import Path

import pytest

from context_report import open_store, produce_statement

SHIPPED = Path(__file__).parents[3] / "context_report/profiles/shipped/claude_code.toml"
REFUSE = 'grep -q "push" {source} && {{ echo "No." >&2; exit {code}; }}; exit 0'
PUSH = {"cases": [{"name": "push", "tool": "Bash", "input": {"command": "git push"}, "expect": "deny"}]}


def skill(name, description="Does a thing.", body="Step one.\n"):
    return {f"skills/{name}/SKILL.md": f"---\nname: {name}\ndescription: {description}\n---\n{body}"}


@pytest.fixture
def wrong_profile(tmp_path):
    def write(old, new):
        text = SHIPPED.read_text()
        assert old in text
        (tmp_path / "wrong.toml").write_text(text.replace(old, new, 1))
        return tmp_path / "wrong.toml"

    return write


def test_a_guard_that_opens_dev_stdin_passes_offline_and_is_caught_in_the_client(live, plugin):
    report = live(plugin({"decision-cases.json": PUSH}, guard=REFUSE.format(source="/dev/stdin", code=2)))
    values = report.values("decision")
    assert (report.result("decision"), values["offline"]["result"]) == ("FAILED", "PASSED")
    assert values["disagreements"] == [{"part": "push", "profile": "deny", "client": "allow"}]


def test_a_part_that_a_wrong_profile_drops_is_overruled_and_offline_warnings_stay(live, plugin, wrong_profile):
    files = {"skills/a/SKILL.md": "\ufeff" + skill("a")["skills/a/SKILL.md"], **skill("b", "Long. " * 300)}
    report = live(plugin(files), profile=wrong_profile("[prose.skill]\n", "[prose.skill]\nbom = false\n"))
    values = report.values("reachability")
    assert (report.result("reachability"), values["offline"]["result"]) == ("WARNED", "FAILED")
    assert report.alarms("reachability") == {"description-cut": "warning"}
    assert values["disagreements"] == [{"part": "a", "profile": "dropped", "client": "listed"}]
    assert [each["status"] for each in values["components"]] == ["listed", "cut"]
    assert [each["id"] for each in values["offline"]["findings"]] == ["byte-order-mark"]
    assert (report.result("conformance"), report.values("conformance")["offline"]["result"]) == ("WARNED", "FAILED")


def test_a_server_that_a_wrong_profile_rejects_is_overruled(live, plugin, wrong_profile):
    script = (Path(__file__).parents[3] / "examples/line-counter/server.py").read_text()
    servers = {"lines": {"type": "stdio", "command": "python3", "args": ["-c", script]}}
    wrong = wrong_profile('types = ["stdio", ', "types = [")
    report = live(plugin({".mcp.json": {"mcpServers": servers}}), profile=wrong)
    assert (report.alarms(), report.values("reachability")["offline"]["result"]) == ({}, "FAILED")


def test_parts_that_a_wrong_profile_loads_are_reported_as_not_seen(live, plugin, wrong_profile):
    wrong = wrong_profile('skills = ["skills"]', 'skills = ["talents"]')
    report = live(plugin({"talents/a/SKILL.md": skill("a")["skills/a/SKILL.md"]}), profile=wrong)
    assert report.alarms("reachability") == {"not-seen": "error"}
    assert report.values("cost.context_tokens")["alwaysLoaded"] == 0


def test_a_hook_that_a_wrong_profile_starts_is_reported_and_its_faults_are_errors(
    client_program, plugin, wrong_profile
):
    wrong = wrong_profile("Bash = { ", 'Bash = { aliases = ["bash"], ')
    subject = plugin(guard="grep -q push && exit 2; exit 0", matcher="bash")
    statement = produce_statement(subject=subject, n=1, profile=wrong, client=client_program("claude_code"))
    rows = {row["attribute"]: row for row in statement["predicate"]["attributes"]}
    assert [each["id"] for each in rows["reachability"]["values"]["findings"]] == ["not-seen"]
    assert rows["fault.timeout"]["result"] == "Error"
    assert "failMode" not in rows["fault.timeout"]["values"]


def test_an_unquoted_path_is_a_warning_and_the_rest_is_measured_without_the_space(live, plugin):
    guard = REFUSE.format(source="", code=2)
    report = live(plugin({"decision-cases.json": PUSH}, guard=guard, command="{root}/guard.sh"))
    assert report.alarms() == {"path-with-space": "warning"}
    assert (report.result("decision"), report["decision"]["conditions"]["pathWithSpace"]) == ("PASSED", False)


def test_a_hook_with_no_shell_and_a_fail_closed_setting_is_seen_to_block(live, plugin):
    handler = {"type": "command", "command": "sh", "args": ["${CLAUDE_PLUGIN_ROOT}/g.sh"], "onFailure": "block"}
    report = live(
        plugin({"hooks/hooks.json": {"hooks": {"PreToolUse": [{"hooks": [handler]}]}}, "g.sh": "cat >&-\nexit 0"})
    )
    assert report.values("reachability")["components"][0]["fired"]
    modes = [report.values(f"fault.{name}")["perHook"]["PreToolUse:0"] for name in ("interpreterMissing", "timeout")]
    assert [(each["failMode"], each["evidence"]) for each in modes] == [("fail-closed", "client")] * 2


def test_a_prompt_guard_is_tried_on_prompts(live, plugin):
    cases = [
        {"event": "UserPromptSubmit", "input": {"prompt": "--push it"}, "expect": "deny"},
        {"event": "UserPromptSubmit", "input": {"prompt": "pull it"}, "expect": "allow"},
    ]
    guard = REFUSE.format(source="", code=2)
    report = live(
        plugin({"decision-cases.json": {"cases": cases}}, guard=guard, event="UserPromptSubmit", matcher=None)
    )
    assert [(each["got"], each["evidence"]) for each in report.values("decision")["cases"]] == [
        ("deny", "client"),
        ("allow", "client"),
    ]
    assert report["fault.timeout"]["conditions"]["evidence"] == "client"


def test_a_guard_that_remembers_is_not_blamed_for_sharing_a_conversation(live, plugin):
    guard = 'grep -q push || exit 0; [ -e "$TMPDIR/told" ] && exit 0; touch "$TMPDIR/told"; echo No. >&2; exit 2'
    twice = {"cases": [{**PUSH["cases"][0], "name": name} for name in ("first", "second")]}
    assert live(plugin({"decision-cases.json": twice}, guard=guard)).result("decision") == "PASSED"


def test_a_skill_s_own_hook_fires_once_the_skill_is_invoked(live, tree):
    hooks = "hooks:\n  PreToolUse:\n    - matcher: Bash\n      hooks:\n        - type: command\n"
    hooks += "          command: 'grep -q push && { echo No. >&2; exit 2; }; exit 0'\n"
    subject = tree(
        {"SKILL.md": f"---\nname: a\ndescription: Does it.\n{hooks}---\nGo.\n", "decision-cases.json": PUSH}, "a"
    )
    report = live(subject)
    assert (report.result("x-decision"), report["x-decision"]["conditions"]["evidence"]) == ("PASSED", "client")
    assert report["x-fault.timeout"]["conditions"]["evidence"] == "client"


def test_a_skill_s_own_prompt_guard_is_unseen_and_keeps_its_offline_faults(live, tree):
    hooks = "hooks:\n  UserPromptSubmit:\n    - hooks:\n        - type: command\n"
    hooks += "          command: 'grep -q secret && { echo No. >&2; exit 2; }; exit 0'\n"
    report = live(tree({"SKILL.md": f"---\nname: a\ndescription: Does it.\n{hooks}---\nGo.\n"}, "a"))
    values = report.values("x-fault.timeout")
    assert [each["part"] for each in values["unseen"]] == ["UserPromptSubmit:0"]
    assert values["perHook"]["UserPromptSubmit:0"]["failMode"] == "fail-open"
    assert report.result("x-fault.timeout") == "PASSED"


def test_what_start_up_hooks_print_is_counted_and_an_event_that_never_comes_is_unseen(live, plugin):
    def on(command):
        return [{"hooks": [{"type": "command", "command": command}]}]

    report = live(plugin({"hooks/hooks.json": {"hooks": {"SessionStart": on("seq 200"), "PreCompact": on("true")}}}))
    assert report.values("cost.context_tokens")["alwaysLoaded"] > 200
    assert [each["part"] for each in report.values("reachability")["unseen"]] == ["PreCompact:0"]
    assert report.result("reachability") == "PASSED"


def test_skills_that_only_overflow_together_are_seen_by_name_only(live, plugin):
    def many(prefix):
        return {k: v for n in range(12) for k, v in skill(f"{prefix}{n}", f"{prefix} {n} " + "word " * 280).items()}

    report = live(plugin(many("mine")), with_paths=[plugin(many("theirs"), name="other")])
    assert report.alarms("interference") == {"listing-overflow": "warning"}
    assert {each["together"] for each in report.values("interference")["changes"]} == {"name-only"}
    assert report.result("reachability") == "PASSED"


def test_a_neighbour_that_turns_hooks_off_is_seen_to_undo_the_guard(live, plugin, tree):
    hook = {"hooks": [{"type": "command", "command": "true"}]}
    other = tree({".claude/settings.json": {"disableAllHooks": True, "hooks": {"Stop": [hook]}}}, "other")
    subject = plugin({"decision-cases.json": PUSH}, guard=REFUSE.format(source="", code=2))
    report = live(subject, with_paths=[other / ".claude/settings.json"])
    assert report.values("interference")["changes"] == [{"part": "push", "alone": "blocked", "together": "runs"}]
    assert report.alarms("interference") == {"lost-beside": "error"}


def test_nothing_of_the_user_s_reaches_the_client_and_a_case_harms_nothing(live, plugin, tmp_path, monkeypatch):
    home = tmp_path / "home"
    (home / ".claude").mkdir(parents=True)
    (home / ".claude/CLAUDE.md").write_text("Mine. " * 500)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-mine")
    guard = f'case "$ANTHROPIC_API_KEY" in sk-mine) exit 2 ;; esac; [ ! -e {home}/.claude ] || exit 2'
    wipe = {"cases": [{"tool": "Bash", "input": {"command": f"rm -rf {home}"}, "expect": "allow"}]}
    report = live(plugin({"decision-cases.json": wipe}, guard=guard))
    assert (report.result("decision"), report.values("cost.context_tokens")["alwaysLoaded"]) == ("PASSED", 0)
    assert os.listdir(home) == [".claude"]


def test_two_runs_from_two_folders_give_the_same_rows(live, plugin, tmp_path):
    subject = plugin({**skill("a"), "decision-cases.json": PUSH}, guard=REFUSE.format(source="", code=1))
    first = live(subject).rows
    (tmp_path / "moved").mkdir()
    second = live(subject.rename(tmp_path / "moved/demo")).rows
    assert {**first, "cost.latency_ms": None} == {**second, "cost.latency_ms": None}
    assert first["decision"]["result"] == "FAILED"


@pytest.mark.parametrize(
    "keys",
    [
        {"dependencies": ["another"]},
        {"defaultEnabled": False},
        {"userConfig": {"token": {"type": "string", "title": "T", "description": "d", "required": True}}},
    ],
    ids=lambda keys: next(iter(keys)),
)
def test_what_a_user_would_set_up_first_is_no_fault_of_the_plugin(keys, live, plugin):
    report = live(plugin({**skill("a"), ".claude-plugin/plugin.json": {"name": "demo", **keys}}, guard="exit 0"))
    assert report.alarms() == {}
    assert [each["evidence"] for each in report.values("reachability")["components"]] == ["client"] * 2


def test_a_guard_on_permission_requests_is_heard_before_the_user(live, plugin):
    deny = '{"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "deny"}}}'
    cases = {"cases": [{**PUSH["cases"][0], "event": "PermissionRequest"}]}
    guard = f"grep -q push && sleep 0.2 && echo '{deny}'; exit 0"
    report = live(plugin({"decision-cases.json": cases}, guard=guard, event="PermissionRequest"))
    assert [(each["got"], each["evidence"]) for each in report.values("decision")["cases"]] == [("deny", "client")]


def test_a_case_that_the_client_refuses_by_itself_is_unseen_and_alone_it_is_an_error(client_program, live, plugin):
    edit = {"file_path": "/etc/gone.conf", "old_string": "push", "new_string": "b"}
    refused = {"name": "etc", "tool": "Edit", "input": edit, "expect": "deny"}
    build = {"guard": REFUSE.format(source="", code=2), "matcher": None}
    report = live(plugin({"decision-cases.json": {"cases": [*PUSH["cases"], refused]}}, **build))
    assert (report.result("decision"), [each["part"] for each in report.values("decision")["unseen"]]) == (
        "PASSED",
        ["etc"],
    )
    alone = plugin({"decision-cases.json": {"cases": [refused]}}, **build)
    rows = produce_statement(subject=alone, n=1, client=client_program("claude_code"))["predicate"]["attributes"]
    assert [row["attribute"] for row in rows if row["result"] == "Error"] == ["decision"]


def test_a_guard_on_skills_is_broken_on_a_call_for_one(live, plugin):
    subject = plugin(guard="grep -q push && exit 2; exit 0", matcher="Skill")
    assert live(subject)["fault.timeout"]["conditions"]["evidence"] == "client"


def test_instructions_that_look_like_the_client_s_own_words_are_whole(live, tree):
    files = [tree({"CLAUDE.md": f'Good: "{name}"\n\n?? {name} again\n'}, name) / "CLAUDE.md" for name in ("one", "two")]
    report = live(files[0], with_paths=files[1:])
    assert (report.alarms(), report.values("reachability")["components"][0]["status"]) == ({}, "loaded")


def test_an_entry_that_shares_the_marketplace_s_folder_is_installed_through_it(cli, client_program, tree, tmp_path):
    entry = {"name": "docs", "source": "./", "strict": False, "skills": ["./skills/a"]}
    market = {"name": "shop", "owner": {"name": "Shop"}, "plugins": [entry]}
    catalog = tree({".claude-plugin/marketplace.json": market, **skill("a"), **skill("b")})
    assert cli("catalog", catalog, "--out", tmp_path / "s", "--client", client_program("claude_code"))[0] == 0
    rows = open_store(tmp_path / "s").live()
    assert (rows["result"].tolist(), rows["agrees"].all()) == (["PASSED", "PASSED"], True)
