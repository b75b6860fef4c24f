"""Other tools' results are recognised by themselves."""

import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from context_report import InputError, ingest, open_store


def write(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))


def imported(path, *columns, **flags):
    store = path.parent / "store"
    ingest(path, store, **flags)
    trials = open_store(store).trials()[list(columns)].astype(object)
    return trials.where(trials.notna(), None).to_numpy().tolist()


def test_a_benchmark_s_placeholders_and_zeros_are_unknown_and_its_gradings_count_once(tmp_path):
    runs = [
        {"eval_id": 0, "configuration": "with_skill", "result": {"pass_rate": 0.75, "total": 4, "tokens": 0}},
        {"eval_id": 0, "configuration": "without_skill", "result": {"pass_rate": 0.0, "total": 0, "tokens": 9}},
    ]
    metadata = {"skill_name": "pdf", "executor_model": "<model-name>"}
    write(tmp_path / "work/benchmark.json", {"metadata": metadata, "runs": runs})
    write(tmp_path / "work/eval-0/with_skill/grading.json", {"summary": {"pass_rate": 0.75}})
    assert imported(tmp_path / "work", "subject", "model", "task", "score", "tokens", subject="x", model="m") == [
        ["pdf", "m", "0", 0.75, None],
        ["pdf", "m", "0", None, 9],
    ]


@pytest.mark.parametrize(
    "layout", ["{task}/{arm}", "{task}/{arm}/run-1", "{arm}/{task}", "{task}-{arm}", "{task}/{arm}/outputs"]
)
def test_a_workspace_of_gradings(tmp_path, layout):
    root = tmp_path / "pdf-workspace"
    gradings = {"with_skill": {"passed": 2, "total": 2}, "no-skill": {"expectations": [{"passed": False}]}}
    for arm, grading in gradings.items():
        write(root / "iteration-1" / layout.format(task="eval-1", arm=arm) / "grading.json", grading)
    rows = imported(root, "subject", "task", "arm", "score")
    assert sorted(rows) == [["pdf", "eval-1", "with", 1], ["pdf", "eval-1", "without", 0]]


def test_two_versions_of_a_skill_need_their_arms_named(tmp_path):
    for arm in ("with_skill", "old_skill"):
        write(tmp_path / "work/eval-1" / arm / "grading.json", {"pass_rate": 1})
    with pytest.raises(InputError, match=r'"old_skill".*--without-arm'):
        ingest(tmp_path / "work", tmp_path / "store")
    assert imported(tmp_path / "work", "arm", without_arm="old_skill") == [["without"], ["with"]]


def test_harbor_s_jobs_at_any_depth(tmp_path):
    root = tmp_path / "skills"
    trial = {
        "task_name": "t",
        "config": {"agent": {"model_name": "openai/gpt"}},
        "agent_info": {"name": "codex", "model_info": None},
        "agent_result": None,
        "verifier_result": {"rewards": {"reward": 1.0}},
    }
    write(root / "a/with-skills/job/result.json", {"n_total_trials": 1})
    write(root / "a/with-skills/job/t__1/result.json", trial | {"agent_result": {"cost_usd": 0.5}})
    write(root / "a/without-skills/t__2/result.json", trial | {"exception_info": {"exception_type": "Timeout"}})
    write(root / "a/self-generated/t__3/result.json", trial)
    shutil.copytree(root / "a", root / "copy")
    assert imported(root, "model", "arm", "score", "error", "cost_usd") == [
        ["gpt", "with", 1, None, 0.5],
        ["gpt", "without", None, "Timeout", None],
    ]
    write(root / "a/with-skills/job/t__4/result.json", trial | {"trial_name": "t__4"})
    assert ingest(root, tmp_path / "store").added == 1


def test_a_result_of_claude_plugin_eval(tmp_path):
    graders = [{"passed": True}, {"passed": False, "withOnly": True}]
    arms = {"with": [{"graders": graders, "costUsd": 0.1}], "without": [{"error": "lost", "graders": graders}]}
    result = {"schemaVersion": 1, "suite": {"plugins": [{"name": "demo"}]}, "cases": [{"name": "c", "arms": arms}]}
    write(tmp_path / "any.json", result)
    rows = imported(tmp_path / "any.json", "subject", "score", "cost_usd")
    assert rows == [["demo", 1, 0.1], ["demo", None, None]]


@pytest.mark.slow
def test_inspect_s_logs(tmp_path, monkeypatch):
    inspect = pytest.importorskip("inspect_ai")
    from inspect_ai.dataset import Sample
    from inspect_ai.scorer import includes

    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    for name, target in (("greet_with_skill", "output"), ("greet_baseline", "never said")):
        task = inspect.Task([Sample("hi", id="a", target=target)], solver=_says_output(), scorer=includes(), name=name)
        inspect.eval(task, "mockllm/model", log_dir=str(tmp_path / "logs"), display="none")
    rows = imported(tmp_path / "logs", "subject", "task", "model", "arm", "score")
    assert sorted(rows) == [["greet", "a", "mockllm/model", "with", 1], ["greet", "a", "mockllm/model", "without", 0]]


def _says_output():
    from inspect_ai.model import ModelOutput
    from inspect_ai.solver import solver

    async def solve(state, generate):
        state.output = ModelOutput.from_content("mockllm/model", "output")
        return state

    return solver(name="says_output")(lambda: solve)()


KEYS = "runs eval_id configuration with_skill result pass_rate passed total expectations metadata agent_info rewards"
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 0.5, 7, "", "with_skill", "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4),
    max_leaves=8,
)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(VALUES, VALUES)
def test_any_json_gives_scores_or_a_clear_error(tmp_path_factory, first, second):
    root = tmp_path_factory.mktemp("any") / "results"
    run = {"eval_id": 1, "configuration": "with_skill", "result": first, "expectations": second}
    write(root / "a/benchmark.json", {"runs": [run, first], "metadata": second})
    write(root / "b/with_skill/grading.json", first)
    write(root / "with_skill/t/result.json", {"task_name": "t", "verifier_result": first, "agent_info": second})
    try:
        scores = imported(root, "score")
    except InputError:
        assert not (root.parent / "store").exists()
    else:
        assert all(score is None or 0 <= score <= 1 for (score,) in scores)
