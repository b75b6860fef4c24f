import json

import pytest

from context_report._util.stats import summarise
from context_report._util.tokens import load_counter
from context_report.probes import latency

count = load_counter("estimate-v1")
SKILL = "---\nname: tidy\ndescription: Tidies imports.\n---\n" + "Sort them, then remove the unused. " * 50


def hooks(**events):
    def handler(each):
        return {"type": "command", **(each if isinstance(each, dict) else {"command": each})}

    config = {event: [{"hooks": [handler(each) for each in handlers]}] for event, handlers in events.items()}
    return {".claude-plugin/plugin.json": {"name": "kit"}, "hooks/hooks.json": {"hooks": config}}


def test_the_v01_token_rows_hold_to_the_hash(vectors, vector_subject, measure):
    for number, case in enumerate(vectors("tokens")["subjects"]):
        subject = vector_subject(case, str(number))
        row = measure(subject, subject_kind=case["kind"], tokenizer="approx-regex-v1")["cost.context_tokens"]
        row.pop("reasoning", None)
        conditions = row.pop("conditions")
        released = {name: value for name, value in conditions.items() if name not in ("evidence", "methodVersion")}
        if released:
            row["conditions"] = released
        assert row == case["row"]


def test_a_listing_is_always_loaded_and_a_body_is_on_demand(tree, measure):
    row = measure(tree({**hooks(), "skills/tidy/SKILL.md": SKILL}))["cost.context_tokens"]
    assert row["measurement"]["mean"] == row["values"]["alwaysLoaded"] == count("- kit:tidy: Tidies imports.\n")
    assert row["values"]["onDemand"] == count(SKILL.split("---\n")[2])


def test_hook_output_counts_where_the_model_gets_it(tree, measure):
    context = {"hookSpecificOutput": {"hookEventName": "PostToolUse", "additionalContext": "Later words."}}
    files = hooks(SessionStart=["echo Opening words."], PostToolUse=[f"echo '{json.dumps(context)}'"], Stop=["echo x"])
    parts = measure(tree(files)).values("cost.context_tokens")["components"]
    assert [(part["name"], part["alwaysLoaded"] > 0, part["onDemand"] > 0) for part in parts] == [
        ("SessionStart:0", True, False),
        ("PostToolUse:0", False, True),
    ]


def test_a_lone_hooks_output_goes_in_the_extension_row(tree, measure):
    report = measure(tree(hooks(SessionStart=["echo Opening words."])) / "hooks/hooks.json")
    assert report.result("cost.context_tokens") == "NotApplicable"
    assert report.values("x-cost.context_tokens")["alwaysLoaded"] > 0


def test_a_part_that_cannot_be_counted_makes_the_total_a_lower_bound(tree, measure):
    remote = {"mcpServers": {"far": {"type": "http", "url": "https://example.com"}}}
    values = measure(tree({**hooks(), "skills/tidy/SKILL.md": SKILL, ".mcp.json": remote})).values(
        "cost.context_tokens"
    )
    assert (values["lowerBound"], [gap["part"] for gap in values["unmeasured"]]) == (True, ["far"])


def test_latency_follows_from_its_samples_with_the_warm_up_apart(tree, measure):
    report = measure(tree(hooks(PreToolUse=["true", ": other"], Stop=[{"command": "true", "async": True}])), n=4)
    row = report["cost.latency_ms"]
    assert list(row["values"]["perHook"]) == ["PreToolUse:0", "PreToolUse:1", "Stop:0"]
    assert list(row["values"]["perEvent"]) == ["PreToolUse(Bash)"]
    event = row["values"]["perEvent"]["PreToolUse(Bash)"]
    assert (event["hooks"], len(event["warmUp"]), len(event["samples"])) == (["PreToolUse:0", "PreToolUse:1"], 1, 4)
    assert row["measurement"] == summarise(event["samples"], "ms")
    assert "few-samples" in [finding["id"] for finding in row["values"]["findings"]]


def test_sampling_stops_at_its_budget_and_says_how_many_it_took(tree, measure, monkeypatch):
    monkeypatch.setattr(latency, "SERIES_SECONDS", 0)
    assert measure(tree(hooks(Stop=["true"])), n=1000)["cost.latency_ms"]["measurement"]["n"] == 1


@pytest.mark.parametrize("command", ["no-such-launcher run x", '"$CLAUDE_PLUGIN_ROOT/gone.sh"'])
def test_a_hook_that_does_not_start_has_no_latency(tree, measure, command):
    row = measure(tree(hooks(PreToolUse=[command])))["cost.latency_ms"]
    assert (row["result"], "measurement" in row) == ("NotAvailable", False)


def test_a_hook_that_sends_itself_to_the_background_is_not_waited_for_and_adds_no_text(tree, measure):
    report = measure(tree(hooks(SessionStart=["""echo '{"async": true}'; echo '{"metrics": {}}'"""])))
    timing = report.values("cost.latency_ms")
    assert (timing["perHook"]["SessionStart:0"]["waited"], timing["perEvent"]) == (False, {})
    assert (report.values("cost.context_tokens")["alwaysLoaded"], report.alarms()) == (0, {})
