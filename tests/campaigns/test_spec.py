"""Honest mistakes in a spec or an import, which must be met before anything is fixed for good."""

import json

import pytest

from context_report import Campaign, InputError
from context_report.campaigns.folder import open_folder
from context_report.campaigns.spec import check_spec
from context_report.llm.gateway.apis import APIS
from context_report.llm.protocol import Model

COMMAND = {"kind": "command", "version": "1", "command": ["sh", "{folder}/agent.sh"]}
SERVED = {"provider": "openai-compatible", "id": "m", "effort": "default", "baseUrl": "http://127.0.0.1:1/v1"}
PRICES = {"currency": "EUR", "perMillionTokens": {"rehearsal": {"input": 1, "output": 1}}}
LINE = {"id": "p", "host": "h", "phase": "plan", "task": "double", "seconds": 2, "model": "rehearsal"}
LINE["usage"] = {"input_tokens": 7, "output_tokens": 3}


def on_disk(artifact):
    return {arm: {"artifact": artifact, "commit": "1" * 40} for arm in ("candidate", "previous", "minimal")}


@pytest.mark.parametrize(
    ("changes", "gap"),
    [
        ({"adapter": COMMAND | {"folder": "."}}, "adapter: the agent would be shown the oracle"),
        ({"adapter": COMMAND | {"folder": "oracles/tests"}}, "would be shown the oracle"),
        ({"arms": on_disk("oracles")}, "arms.candidate: the agent would be shown the oracle"),
        ({"arms": on_disk("project.bundle")}, "the candidate artifact: byte .* is not UTF-8"),
        ({"adapter": COMMAND}, 'no "folder" beside it'),
        ({"adapter": COMMAND | {"folder": "review"}, "model": SERVED | {"effort": "hihg"}}, "must be one of"),
        ({"model": {"provider": "openai-compatible", "id": "m", "effort": "default"}}, "needs a baseUrl"),
        ({"model": SERVED | {"baseUrl": "localhost:8000"}}, "not an HTTP address"),
        ({"model": SERVED | {"baseUrl": "http://me:made-up@127.0.0.1:1"}}, "would publish it"),
        ({"model": SERVED | {"apiKeyEnv": "sk-made-up"}}, "never the key itself"),
        ({"name": "\ud800"}, "half of a surrogate pair"),
        ({"prices": PRICES | {"perMillionTokens": {"rehearsal": {"input": 1e308, "output": 1}}}}, "rehearsal.input"),
    ],
)
def test_what_would_spoil_the_run_refuses_the_lock(spec, tmp_path, changes, gap):
    with pytest.raises(InputError, match=gap) as refusal:
        Campaign(tmp_path / "c").lock(spec(**{"target": None, "arms": None, **changes}))
    assert "made-up" not in str(refusal.value)


def test_a_campaign_cannot_lie_in_a_folder_that_it_pins(spec):
    with pytest.raises(InputError, match="would drift"):
        Campaign(spec.folder / "review/out").lock(spec(target=None, arms=None))


def test_a_target_that_is_too_big_to_watch_refuses_the_lock(spec, tmp_path, monkeypatch):
    monkeypatch.setattr("context_report.statement.digests.MAX_FILES", 1)
    with pytest.raises(InputError, match="target: its checkout: holds more"):
        Campaign(tmp_path / "c").lock(spec(arms=None))


def test_a_review_may_search_for_a_todo(spec):
    def gaps(*command):
        return check_spec(spec.document | {"review": {"requirements": "r", "command": list(command)}}, spec.folder).gaps

    assert [len(gaps(*words)) for words in (("grep", "TODO"), ("TODO",), ("grep", "TBD"))] == [0, 1, 1]


def test_an_import_that_could_not_be_taken_back_is_refused_and_the_budget_counts_one_once(spec, tmp_path):
    upstream = {"intent": "excluded", "plan": "imported"}
    campaign = Campaign(tmp_path / "c").lock(spec(arms=on_disk("script.json"), upstream=upstream, prices=PRICES))
    lines = [LINE | {"phase": "intent", "arm": "previous"}, {key: LINE[key] for key in LINE.keys() - {"model"}}]
    (file := tmp_path / "up.jsonl").write_text("\n".join([*map(json.dumps, lines), '{"seconds": 1, "seconds": 2}']))
    with pytest.raises(InputError, match=r'(?s)"excluded".*needs a "model".*given twice'):
        campaign.import_upstream(file)
    file.write_text(json.dumps(LINE))
    campaign.import_upstream(file)
    population = open_folder(tmp_path / "c", None).population
    assert [unit.cost("tokens").known for unit in population.units.values()] == [10] * 3
    assert [population.spent(metric) for metric in ("tokens", "seconds", "attempts")] == [10, 2, 0]


@pytest.mark.parametrize(
    ("provider", "path", "turns", "key", "turn"),
    [
        ("anthropic", "/v1/messages", "messages", "output_config", {"role": "system"}),
        ("openai-compatible", "/v1/responses", "input", "reasoning", {"type": "configuration_update"}),
    ],
)
def test_no_turn_can_set_an_effort_of_its_own(provider, path, turns, key, turn):
    def body(effort):
        return {"model": "m", key: {"effort": effort, "own": 1}, turns: [{}, 7, turn | {key: {"effort": effort}}]}

    assert APIS[provider][path].shaped(body("max"), Model(provider, "m"), "low") == body("low")


def test_no_turn_can_add_a_tool_that_runs_at_the_provider():
    def body(*kinds):
        tools = [{"type": kind} for kind in kinds]
        blocks = [{"type": "tool_addition", "tool": {"type": "tool_definition", "definition": each}} for each in tools]
        updates = [{"type": "configuration_update", "tools": {key: tools}} for key in ("add", "replace")]
        return {"model": "m", "messages": [{"content": "text"}, {"content": [{}, *blocks]}], "input": [7, *updates]}

    for api in (api for paths in APIS.values() for api in paths.values()):
        assert api.shaped(body("custom", "web_search"), Model("any", "m")) == body("custom")
