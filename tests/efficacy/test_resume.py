"""Nothing that was paid for is lost, or paid for twice."""

import json
import random
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from context_report import InputError, load_manifest, run
from context_report.efficacy.regrade import regraded
from tests.efficacy.scripted import (
    JUDGE,
    MODEL,
    PRINT,
    STYLE,
    Askers,
    load,
    obedient,
    row_of,
    serve,
    snapshot,
    tasks,
)


def undated(row):
    return {**row, "conditions": {**row["conditions"], "measuredOn": ""}}


@pytest.mark.parametrize(
    ("flag", "limit", "calls"),
    [("--max-calls", 0, 0), ("--max-calls", 7, 7), ("--max-calls", 26, 26), ("--max-tokens", 100, 6)],
)
@pytest.mark.slow
def test_a_budget_stops_the_run_and_resume_makes_the_rest(manifest, cli, api, flag, limit, calls):
    whole, server = manifest(name="whole", judge=JUDGE, tasks=tasks(3)), api()
    assert (cli("run", whole, "--max-calls", 36)[0], len(server.requests)) == (0, 36)

    file, server = manifest(judge=JUDGE, tasks=tasks(3)), api()
    assert (cli("run", file, flag, limit)[0], len(server.requests)) == (3, calls)
    row = row_of(file.parent / "out")
    assert (row["result"], "estimate" in row, flag in row["reasoning"]) == ("NotAvailable", False, True)
    assert (cli("run", file, "--resume")[0], len(server.requests)) == (0, 36)
    assert undated(row_of(file.parent / "out")) == undated(row_of(whole.parent / "out"))


def test_a_run_stopped_before_its_last_verdict_is_not_regraded_into_a_result(manifest):
    folder = run(load_manifest(manifest(judge=JUDGE, tasks=tasks(3))), asker_factory=Askers(), max_calls=26)
    assert [row.result for _, row in regraded(folder)] == ["NotAvailable"]


@pytest.mark.parametrize("at", random.Random(4).sample(range(5, 60), 2))
@pytest.mark.slow
def test_a_killed_run_repeats_only_the_calls_in_flight(manifest, cli, api, at):
    settings = {"models": [{**MODEL, "concurrency": 4}], "judge": {**JUDGE, "concurrency": 4}, "tasks": tasks(8)}
    whole, needed = manifest(name="whole", **settings), api()
    cli("run", whole)

    def killing(request):
        if len(server.requests) >= at:
            process.kill()
        return serve(request)

    file, server = manifest(**settings), api(killing)
    with subprocess.Popen([sys.executable, "-m", "context_report", "run", file]) as process:
        assert process.wait() == -9
    kept, rest = snapshot(file.parent / "out"), api()
    assert cli("run", file, "--resume")[0] == 0
    made, wanted = (Counter(r.prompt for s in each for r in s.requests) for each in ((server, rest), (needed,)))
    assert (wanted - made, (made - wanted).total() <= 4) == (Counter(), True)
    assert snapshot(file.parent / "out").items() >= {k: v for k, v in kept.items() if "/transcripts/t" in k}.items()
    assert undated(row_of(file.parent / "out")) == undated(row_of(whole.parent / "out"))


def test_what_a_kill_left_half_written_is_made_again(manifest):
    loaded = load_manifest(manifest())
    model_folder = (folder := run(loaded, asker_factory=Askers())) / "style/anthropic--m"
    expected, log = row_of(folder), model_folder / "calls.jsonl"
    name = json.loads(log.read_text().splitlines()[-1])["name"]
    log.write_bytes(log.read_bytes()[:-20])
    (model_folder / f"transcripts/{name}.json").rename(model_folder / "transcripts/.1234.partial")
    run(loaded, asker_factory=(askers := Askers()), resume=True)
    assert (len(askers.asked), len(list((model_folder / "transcripts").iterdir()))) == (1, 12)
    assert undated(row_of(folder)) == undated(expected)


def test_resuming_a_finished_run_needs_no_key_and_changes_no_statement(manifest):
    before = snapshot(folder := run(loaded := load_manifest(manifest()), asker_factory=Askers()))
    assert snapshot(run(loaded, resume=True)) == before == snapshot(folder)


@pytest.mark.parametrize(
    ("changes", "calls", "superseded"),
    [
        ({"files": {"style.md": STYLE.replace("code.", "code, ever.")}}, 6, 6),
        ({"models": [{**MODEL, "temperature": 0}]}, 12, 12),
        ({"models": [{**MODEL, "concurrency": 2}]}, 0, 0),
        ({"tasks": tasks(4, PRINT)}, 4, 0),
        ({"arms": {"nPerArm": 3}}, 6, 0),
    ],
)
def test_a_change_costs_only_the_calls_that_it_touches(manifest, changes, calls, superseded):
    run(load_manifest(manifest()), asker_factory=Askers())
    folder = run(load_manifest(manifest(**changes)), asker_factory=(askers := Askers()), resume=True)
    assert (len(askers.asked), len(list(folder.rglob("superseded/*")))) == (calls, superseded)


def test_two_runs_share_an_out_folder_and_never_a_run(manifest):
    loaded, both = load_manifest(manifest()), threading.Barrier(2, timeout=60)

    def in_step(prompt):
        both.wait()
        return obedient(prompt)

    with ThreadPoolExecutor() as pool:
        folders = list(pool.map(lambda _: run(loaded, asker_factory=Askers(in_step)), range(2)))
    assert [each["runId"] for each in load(loaded.out / "runs.json")] == sorted({each.name for each in folders})
    assert [row_of(each)["result"] for each in set(folders)] == ["PASSED"] * 2

    def intrude(_):
        with pytest.raises(InputError, match="another process") as refused:
            run(loaded, asker_factory=Askers(), resume=True, run_id="held")
        return str(refused.value)

    assert row_of(run(loaded, asker_factory=Askers(intrude), run_id="held"))["values"]["trials"]["with"]["graded"] == 6


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("style/anthropic--m/calls.jsonl", '"version": 1', '"version": 2', "Upgrade"),
        ("style/anthropic--m/calls.jsonl", '"complete"', '"other"', "unknown ending"),
        ("style/anthropic--m/calls.jsonl", '"usage"', '"skills"', "wrong type"),
        ("design.json", '"version": 1', '"version": 2', "Upgrade"),
        ("design.json", '"rules"', '"other"', "not as a run writes it"),
        ("design.json", '"pattern": "return"', '"pattern": "("', "regular expression"),
    ],
)
def test_a_newer_or_damaged_file_of_ours_is_refused(manifest, cli, file, old, new, cause):
    folder = run(load_manifest(manifest(tasks=tasks(1, graders=[{"pattern": "return"}]))), asker_factory=Askers())
    (folder / file).write_text((folder / file).read_text().replace(old, new))
    code, _, said = cli("judge", folder.parent.parent)
    assert (code, file in said, cause in said) == (2, True, True), said
