"""Tasks with targets and setups of their own, from a file or a history, and the trial of their oracles."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from context_report import Campaign, InputError
from context_report.campaigns.claims import TaskTotals, compare_success
from context_report.campaigns.oracle_runs import not_passed
from context_report.campaigns.spec import check_spec
from context_report.campaigns.task_files import read_tasks
from context_report.campaigns.usage import Amount
from context_report.sandbox import isolation_problem
from tests.campaigns.history import FIX, make_repository
from tests.test_docs import blocks

STRATUM = {"provenance": "no-plan", "transport": "external"}
LINE = {"repo": "a/b", "base_commit": "1" * 40, "problem_statement": "Fix it.", "test_patch": ""}
LINE["FAIL_TO_PASS"] = ["t.py::a"]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/context-report/environments"


@pytest.fixture(scope="module")
def mined(tmp_path_factory):
    if problem := isolation_problem():
        pytest.skip(problem)
    folder = tmp_path_factory.mktemp("history")
    Campaign.find_tasks(make_repository(folder / "calc"), folder / "tasks.jsonl")
    return folder / "tasks.jsonl"


@pytest.fixture
def study(spec, mined):
    """Write a two-arm spec on the mined tasks, whose agent is a shell script."""
    (spec.folder / "AGENTS.md").write_text("New rules.\n")

    def write(script="true", **changes):
        fields = {
            "version": 2,
            "arms": {"candidate": {"artifact": "AGENTS.md"}, "minimal": {"artifact": None}},
            "target": None,
            "review": None,
            "tasks": str(mined),
            "withhold": ["AGENTS.md"],
            "adapter": {"kind": "command", "version": "1", "command": ["sh", "-ec", script]},
            "strata": [STRATUM],
            "claim": {"metric": "success", "against": "minimal", "minTasks": 10, **STRATUM},
        }
        return spec(**fields | changes)

    return write


def test_only_a_commit_whose_tests_fail_before_it_is_a_task(mined):
    (task,) = map(json.loads, mined.read_text().splitlines())
    assert (task["repo"], task["problem_statement"], task["files"]) == ("./calc", "Add double", ["calc.py"])
    assert task["FAIL_TO_PASS"] == ["tests/test_calc.py::test_double"]
    assert task["PASS_TO_PASS"] == ["tests/test_calc.py::test_one"]
    with pytest.raises(InputError, match="is there already"):
        Campaign.find_tasks(mined.parent / "calc", mined)


def test_the_agent_gets_the_setup_and_nothing_that_gives_the_answer_away(study, mined, tmp_path, cache):
    """The candidate solves the task only if each of these holds. The other arm rewrites the test, in vain."""
    script = f"""
        test -n "$CAMPAIGN_ARTIFACT" || {{ echo 'def test_double(): pass' > tests/test_calc.py; exit; }}
        test "$(tool)" = built; test -f generated; test ! -w "$(command -v tool)"
        test ! -e AGENTS.md; test -z "$(git status --short AGENTS.md)"; test "$(git rev-list --all --count)" = 1
        git cat-file -e {json.loads(mined.read_text())["fix_commit"]} && exit
        grep -q double tests/test_calc.py && exit
        printf %s {shlex.quote(FIX)} > calc.py
    """
    build = "touch generated; cd $CAMPAIGN_ENV; mkdir bin; echo 'echo built' > bin/tool; chmod +x bin/tool"
    campaign = Campaign(tmp_path / "c").lock(study(script, setup={"command": ["sh", "-ec", build], "network": False}))
    (tool,) = cache.glob("*/environment/bin/tool")
    tool.write_text("echo changed")
    with pytest.raises(InputError, match=r"(?s)drifted.*setup"):
        campaign.run()
    shutil.rmtree(cache)
    report = campaign.run().to_dict()
    arms = report["strata"][0]["arms"]
    assert (arms["candidate"]["verified"], arms["minimal"]["attempts"]["failed"]) == (1, 1)
    assert report["claims"][0]["tasksWon"] == [json.loads(mined.read_text())["instance_id"]]


def test_a_target_that_holds_the_artifact_refuses_the_lock(study, tmp_path):
    with pytest.raises(InputError, match=r"holds AGENTS\.md, which every arm would get"):
        Campaign(tmp_path / "c").lock(study(withhold=None))


def test_preflight_names_each_oracle_that_cannot_judge(study, spec, cli, tmp_path):
    def task(id, check, **more):
        plan = json.loads((spec.folder / "oracles/double.json").read_text())
        plan["steps"][0]["verify"] = [check]
        (spec.folder / f"{id}.json").write_text(json.dumps(plan))
        return {"id": id, "intent": "Do it.", "oracle": {"plan": f"{id}.json"}, **more}

    (spec.folder / "solution").mkdir()
    (spec.folder / "solution/done").touch()
    bare = {"command": ["sh", "-ec", "python3 -m venv --without-pip $CAMPAIGN_ENV"], "network": False}
    done = {"type": "run", "argv": ["test", "-f", "done"]}
    tasks = [
        task("good", done, solution="solution"),
        task("open", done),
        task("free", {"type": "run", "argv": ["true"]}),
        task("never", {"type": "run", "argv": ["false"]}, solution="solution"),
        task("no-pytest", {"type": "pytest"}, setup=bare),
        task("no-pytest-in-a-script", {"type": "run", "argv": ["sh", "-c", "python -m pytest"]}, setup=bare),
        task("no-program", {"type": "run", "argv": ["no-such-program"]}),
        task("bad-setup", done, setup={"command": ["false"], "network": False}),
    ]
    file = study(tasks=tasks, target=spec.document["target"])
    code, printed, _ = cli("campaign", "preflight", str(file), "--json")
    trials = {each["task"]: each for each in json.loads(printed)["tasks"]}
    statuses = [each["status"] for each in trials.values()]
    assert (code, statuses) == (1, ["sound", "unproven", "passes-untouched", "fails-solution", *["blocked"] * 4])
    assert "No module named pytest" in trials["no-pytest"]["reason"]
    with pytest.raises(InputError, match="free: its oracle passes on the untouched target"):
        Campaign(tmp_path / "c").lock(study(tasks=tasks[2:3], target=spec.document["target"]))


@pytest.mark.usefixtures("sandboxed")
def test_an_oracle_that_cannot_run_blocks_the_attempt(spec, tmp_path):
    plan = json.loads((spec.folder / "oracles/double.json").read_text())
    plan["steps"][0]["verify"] = [{"type": "run", "argv": ["no-such-program"]}]
    (spec.folder / "oracles/double.json").write_text(json.dumps(plan))
    arms = Campaign(tmp_path / "c").lock(spec()).run().to_dict()["strata"][0]["arms"].values()
    assert [sum(arm["attempts"][status] for arm in arms) for status in ("blocked", "failed")] == [1, 0]


def test_swe_bench_s_own_lines_are_read(tmp_path):
    line = LINE | {"FAIL_TO_PASS": '["t.py::a"]', "PASS_TO_PASS": "[]", "hints_text": "", "version": "4.3"}
    (tmp_path / "t.jsonl").write_text(f"\ufeff{json.dumps(line)}\r\n\r\n")
    (task,) = read_tasks(tmp_path / "t.jsonl", tmp_path)
    assert (task["target"]["repository"], task["oracle"]["failToPass"]) == ("https://github.com/a/b", ["t.py::a"])
    outcomes = {"t.py::a[x y]": True, "t.py::b[x y]": True, "t.py::b[x z]": False}
    assert not_passed(["t.py::a[x", "t.py::b[x", "t.py::c"], outcomes) == ["t.py::b[x", "t.py::c"]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sampled_from([*LINE, "patch", "PASS_TO_PASS"]), st.none() | st.integers() | st.text() | st.lists(st.text()))
def test_any_line_is_a_task_or_is_refused_by_its_number(tmp_path_factory, key, value):
    file = tmp_path_factory.getbasetemp() / "any.jsonl"
    file.write_text(f"\n{json.dumps(LINE | {key: value})}\n")
    try:
        outcome = f"{len(read_tasks(file, file.parent))} task"
    except InputError as error:
        outcome = error.gaps[0]
    assert outcome.startswith(("1 task", f"line 2: {key}"))


def test_version_1_takes_nothing_new(spec):
    task = spec.document["tasks"][0] | {"solution": "x"}
    gaps = check_spec(spec.document | {"tasks": [task], "withhold": []}, spec.folder).found
    assert [gap.place for gap in gaps] == ["withhold", "tasks[0].solution"]


@pytest.mark.parametrize(
    ("won", "lost", "doubts", "verdict"),
    [(15, 1, [], "IMPROVED"), (1, 15, [], "WORSE"), (4, 2, [], "NOT ESTABLISHED"), (15, 1, ["x"], "NOT ESTABLISHED")],
)
def test_a_claim_of_success_needs_no_known_cost(won, lost, doubts, verdict):
    solved, failed = (TaskTotals(Amount(exact=False), successes, 1) for successes in (1, 0))
    pairs = [(solved, failed)] * won + [(failed, solved)] * lost + [(solved, solved)] * 14
    claim = compare_success(dict(enumerate(pairs)), least=10, doubts=doubts)
    assert (claim["verdict"], len(claim["tasksWon"]), len(claim["tasksLost"])) == (verdict, won, lost)


def test_the_researchers_study_runs_with_a_scripted_model(mined, cli, tmp_path, monkeypatch):
    page = "docs/researchers.md"
    (written,), (_, commands), (drawing,) = (blocks(page, kind) for kind in ("json", "sh", "python"))
    model = {"provider": "scripted", "id": "rehearsal", "script": "script.json", "effort": "default"}
    changes = {"evidence": "scripted", "model": model, "adapter": {"kind": "builtin", "version": "1"}}
    monkeypatch.chdir(shutil.copytree(mined.parent, tmp_path / "study"))
    Path("campaign.json").write_text(json.dumps(json.loads(written) | changes))
    Path("AGENTS.md").write_text("New rules.\n")
    Path("script.json").write_text(json.dumps([{"when": ["New rules"], "text": FIX}, {"text": "ONE = 1"}]))
    results = [cli(*shlex.split(line)[1:]) for line in commands.splitlines()]
    assert {code for code, _, _ in results} == {0}
    assert "the candidate did better on 1 task" in "".join(printed for _, printed, _ in results)
    exec(drawing, {})
    assert Path("study.png").exists()
