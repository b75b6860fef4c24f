import json

import pytest


def skill(name, description="Does one thing."):
    return f"---\nname: {name}\ndescription: {description}\n---\nDo it.\n"


@pytest.fixture
def plugin(tree):
    def build(name, files=None, says=None, matcher="Bash"):
        if says:
            output = json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", **says}})
            group = {"matcher": matcher, "hooks": [{"type": "command", "command": f"echo '{output}'"}]}
            files = {"hooks/hooks.json": {"hooks": {"PreToolUse": [group]}}}
        return tree({".claude-plugin/plugin.json": {"name": name}, **files}, name)

    return build


@pytest.mark.parametrize(("name", "alarms"), [("status", {"builtin-name": "warning"}), ("todo-status", {})])
def test_built_ins_are_always_compared(plugin, measure, name, alarms):
    assert measure(plugin("a", {f"skills/{name}/SKILL.md": skill(name)})).alarms() == alarms


def test_a_shared_name_hides_a_lone_skill_but_only_confuses_a_prefixed_one(plugin, tree, measure):
    lone = [tree({"SKILL.md": skill("tidy")}, f"{owner}/tidy") for owner in "xy"]
    prefixed = [plugin(owner, {"skills/tidy/SKILL.md": skill("tidy")}) for owner in "ab"]
    assert measure(lone[0], with_paths=lone[1:]).alarms() == {"name-clash": "error"}
    assert measure(prefixed[0], with_paths=prefixed[1:]).alarms() == {"name-clash": "warning"}


def test_listings_that_each_fit_can_overflow_together(plugin, measure):
    one, other = (
        plugin(owner, {f"skills/{owner}{n}/SKILL.md": skill(f"{owner}{n}", "word " * 200) for n in range(13)})
        for owner in "ab"
    )
    assert measure(one).alarms() == {}
    assert measure(one, with_paths=[other]).alarms() == {"listing-overflow": "warning"}


ALLOW, DENY = {"permissionDecision": "allow"}, {"permissionDecision": "deny"}


@pytest.mark.parametrize(
    ("ours", "theirs", "matcher", "alarms"),
    [
        (ALLOW, DENY, "Bash", {"decision-overridden": "warning"}),
        (DENY, ALLOW, "Bash", {"decision-overridden": "warning"}),
        (ALLOW, DENY, "Write", {}),
        (DENY, DENY, "Bash", {}),
        ({"updatedInput": {"command": "a"}}, {"updatedInput": {"command": "b"}}, "*", {"rewrite-conflict": "error"}),
        ({"updatedInput": {"command": "a"}}, {"updatedInput": {"command": "a"}}, "*", {}),
    ],
)
@pytest.mark.slow
def test_guards_are_compared_on_calls_that_reach_both(plugin, measure, ours, theirs, matcher, alarms):
    report = measure(plugin("a", says=ours), with_paths=[plugin("b", says=theirs, matcher=matcher)])
    assert report.alarms("interference") == alarms


def test_the_neighbour_is_part_of_the_rows_inputs_and_of_no_other_rows(plugin, measure):
    subject, other = (plugin(owner, {f"skills/{owner}/SKILL.md": skill(owner)}) for owner in "ab")
    alone, together = measure(subject), measure(subject, with_paths=[other])
    assert [name for name in alone.rows if alone[name] != together[name]] == ["interference"]
    assert alone["interference"]["inputHash"] != together["interference"]["inputHash"]
