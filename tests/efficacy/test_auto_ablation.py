"""The `efficacy` command."""

import json

import pytest

from tests.efficacy.scripted import ANIMAL, KEY, PRINT, STYLE, fair, load, obedient, snapshot
from tests.llm.fake_apis import Failure

COMMAND, CACHE = ("efficacy", "--backend", "api", "--model", "m"), ".efficacy-cache.json"


def model(request):
    if request.prompt.startswith("Write "):
        return 'Here:\n```json\n["One.", "Two.", "Two.", "Three.", "Four.", "Five."]\n```'
    return (fair if "Criterion:" in request.prompt else obedient)(request.prompt)


@pytest.fixture(autouse=True)
def here(tree, monkeypatch):
    monkeypatch.chdir(folder := tree({"CLAUDE.md": STYLE, "s.json": {PRINT: ["Mine."]}}))
    return folder


def test_it_measures_each_rule_and_a_second_time_costs_nothing(cli, api, here):
    server = api(model)
    assert "Up to 26 calls" in cli("efficacy", "--dry-run")[1]
    assert not (here / CACHE).exists()
    code, printed, _ = cli(*COMMAND, "--json")
    records = json.loads(printed)
    assert (code, len(server.requests)) == (0, 26)
    assert [(e["rule_id"], e["verdict"], e["lift"], e["scenarios"]) for e in records] == [
        (PRINT, "keep", 1, 4),
        (ANIMAL, "keep", 1, 4),
    ]
    assert {"confirmed", "advice", "adherence_with", "adherence_without", "lift_ci", "trials"} < records[0].keys()
    assert f"{PRINT}: inconclusive +100% [-3%, +100%] across 4 tasks" in cli(*COMMAND)[1]
    assert (len(server.requests), KEY in (here / CACHE).read_text()) == (26, False)


def test_each_trial_is_a_call_of_its_own(cli, api):
    server, flags = api(model), ("--scenarios", "s.json", "--only", PRINT, "--json", "--trials")
    for trials in (3, 5):
        (record,) = json.loads(cli(*COMMAND, *flags, trials)[1])
        assert (record["observations_per_arm"], len(server.requests)) == (trials, 2 * trials)
    assert all(request.prompt.endswith("Mine.") for request in server.requests)


def test_a_failed_call_is_no_miss_and_is_not_cached(cli, api):
    api(lambda request: Failure(400) if request.prompt == "One." else model(request))
    _, printed, said = cli(*COMMAND, "--only", PRINT, "--json")
    assert (json.loads(printed)[0]["observations_per_arm"], "1 calls failed" in said) == (3, True)
    server = api(model)
    cli(*COMMAND, "--only", PRINT)
    assert [request.prompt for request in server.requests] == ["One."]


def test_a_model_that_writes_no_tasks_leaves_the_rule_ungraded(cli, api):
    api("I would rather not.")
    assert f"{PRINT}: ungraded. The model wrote no tasks" in cli(*COMMAND)[1]


def test_the_judge_may_be_served_elsewhere(cli, api):
    judge, _ = api(model), api(model)
    assert cli(*COMMAND, "--judge", "openai-compatible/j", "--base-url", f"{judge.url}/v1")[0] == 0
    assert [request.body["model"] for request in judge.requests] == ["j"] * 8


def test_the_entries_of_the_peers_cache_stay(cli, api, here):
    api(model)
    (here / CACHE).write_text(json.dumps(theirs := {"ab" * 32: "an answer"}))
    assert cli(*COMMAND)[0] == 0
    assert load(here / CACHE).items() > theirs.items()


@pytest.mark.parametrize("content", ["notes", "[1]", '{"name": "my-package"}', '{"context-report-cache-1:a": 3}'])
def test_another_file_is_not_made_a_cache(cli, api, here, content):
    server = api(model)
    (here / "other.json").write_text(content)
    before = snapshot(here)
    code, _, said = cli(*COMMAND, "--cache", "other.json")
    assert (code, "other.json" in said, snapshot(here), server.requests) == (2, True, before, [])


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["efficacy"], 1, "--model"),
        (["efficacy", "--model", "m"], 1, "claude"),
        (COMMAND, 1, "ANTHROPIC_API_KEY"),
        ([*COMMAND, "s.json"], 1, "no rule"),
        ([*COMMAND, "--only", "other"], 1, "no rule"),
        ([*COMMAND, "--only", PRINT, "--only", "other"], 2, "other"),
        ([*COMMAND, "gone.md"], 2, "gone.md"),
        ([*COMMAND, "--trials", "0"], 2, "--trials"),
        ([*COMMAND, "--scenarios", "CLAUDE.md"], 2, "CLAUDE.md"),
        ([*COMMAND, "--judge", "other/j"], 2, "judge's provider"),
    ],
)
def test_exit_codes(cli, here, monkeypatch, arguments, code, cause):
    monkeypatch.setenv("PATH", str(here))
    found, _, said = cli(*arguments)
    assert (found, cause in said) == (code, True), said
