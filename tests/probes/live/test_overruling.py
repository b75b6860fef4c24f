"""A live row adds no error of its own making, and claims the client's word only for what the client was asked."""

SKILL = "---\nname: a\ndescription: Does a thing.\n---\nStep one.\n"
SCHEMA = "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json"
RULE = '---\npaths: ["**/*.py"]\n---\nAlways indent with tabs.\n'


def seen(report):
    components = report.values("reachability")["components"]
    return [(each["status"], each.get("evidence"), each.get("bodyArrives")) for each in components]


def test_a_skill_that_only_users_can_call_is_called(live, plugin):
    policy = "policy:\n  allow_implicit_invocation: false\n"
    report = live(plugin({"skills/a/SKILL.md": SKILL, "skills/a/agents/openai.yaml": policy}), "codex_cli")
    assert (report.alarms(), seen(report)) == ({}, [("unlisted", "client", True)])


def test_a_toml_command_is_called_and_its_shell_line_is_not_approved(live, plugin):
    files = {
        "commands/git/tidy.toml": 'prompt = "Tidy the branch.\\nMind {{args}}"',
        "commands/log.toml": 'prompt = "Read this.\\n!{touch made}"',
    }
    report = live(plugin(files), "gemini_cli")
    assert report.alarms() == {}
    assert sorted(seen(report), key=str) == [("unlisted", "client", True), ("unlisted", None, None)]


def test_the_marketplace_entry_has_the_name_that_the_client_goes_by(live, plugin):
    files = {"plugin.json": {"$schema": SCHEMA, "name": "portable"}, "skills/a/SKILL.md": SKILL}
    report = live(plugin(files), "codex_cli")
    assert (report.alarms(), seen(report)) == ({}, [("listed", "client", True)])


def test_a_rule_that_the_client_was_not_asked_for_keeps_its_offline_evidence(live, tree):
    name = "style.mdc"
    report = live(tree({name: RULE}) / name, subject_kind="instruction-file")
    assert report["reachability"]["conditions"]["evidence"] == "static"
    assert [each["part"] for each in report.values("reachability")["unseen"]] == [name]


def test_a_rule_for_some_files_arrives_once_such_a_file_is_read(tree, measure, client_program):
    rule = '---\npaths:\n  - "api/**/*.py"\n---\nEvery handler checks its arguments first.\n'
    project = tree({".claude/rules/api.md": rule, "api/orders.py": ""})
    report = measure(project / ".claude/rules/api.md", client=client_program("claude_code"))
    (component,) = report.values("reachability")["components"]
    assert (component["status"], component["evidence"], component["bodyArrives"]) == ("conditional", "client", True)
