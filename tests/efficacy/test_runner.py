"""Arms, endings and plans."""

import pytest

from context_report import load_manifest, plan_run, run, validate, verify
from context_report.efficacy.regrade import regraded
from tests.efficacy.scripted import (
    ANIMAL,
    JUDGE,
    KEY,
    MODEL,
    PRINT,
    Askers,
    load,
    obedient,
    row_in,
    row_of,
    snapshot,
    tasks,
)
from tests.llm.fake_apis import Failure, Reply


def test_a_run_gives_a_valid_statement_and_shows_both_intervals_everywhere(manifest, cli, api):
    server, file = api(), manifest()
    code, printed, _ = cli("run", file, "--n", 3, "--run-id", "first")
    out, row = file.parent / "out", row_of(file.parent / "out")
    assert (code, len(server.requests), row["result"], row["values"]["unexercised"]) == (0, 18, "PASSED", [ANIMAL])
    assert (row["conditions"]["nPerArm"], row["conditions"]["revisions"]) == (3, ["m-dated"])
    assert row["values"]["tokensPerArm"]["with"] == {"inputTokens": 90, "outputTokens": 45}
    assert verify(load(out / "runs/first/style/anthropic--m.json"), subject_path=file.parent / "style.md").ok
    shown = [printed, *(each.read_text() for each in out.rglob("SUMMARY.md"))]
    shown += [cli("compare", out, *flags)[1] for flags in ([], ["--run", "first"], ["--history"], ["--rules"])]
    assert all("+100.0% [-46.5%, +100.0%] across 3 tasks" in text and "[+57.7%, +100.0%]" in text for text in shown)
    assert not any(str(file.parent).encode() in content for content in snapshot(out).values())
    code, _, said = cli("run", file, "--run-id", "first")
    assert (code, "--resume" in said, len(server.requests)) == (2, True, 18)


def test_leave_one_out_takes_one_rule_from_the_whole(manifest):
    file, askers = manifest(tasks=tasks(1, PRINT), arms={"nPerArm": 1, "mode": "leave-one-out"}), Askers()
    folder = run(load_manifest(file), asker_factory=askers)
    absent, present = sorted(askers.asked, key=len)
    assert absent == "Follow these instructions:\n# Style\n\n- Always mention an animal.\n\nTask 0."
    assert present.replace("- No print calls in library code.\n", "") == absent != present
    (file.parent / "style.md").unlink()
    ((stated, again),) = regraded(folder)
    assert (again.to_dict(), again.conditions.ablation) == (stated.row().to_dict(), "leave-one-out-v1")


def test_the_seed_orders_the_calls(manifest):
    orders = []
    for number, seed in enumerate((1, 1, 2)):
        run(
            load_manifest(manifest(arms={"nPerArm": 4, "seed": seed})),
            asker_factory=(a := Askers()),
            run_id=f"r{number}",
        )
        orders.append(a.asked)
    assert orders[0] == orders[1] != orders[2]
    assert sorted(orders[0]) == sorted(orders[2])
    assert 2 < sum("rule" in prompt for prompt in orders[0][:12]) < 10


def test_only_an_answer_is_graded_and_only_a_failure_is_tried_again(manifest, cli, api):
    odd = {"0": Failure(400, f"Bad, with {KEY}"), "1": Reply("", "refused"), "2": Reply(" "), "3": None}

    def script(request):
        return odd.get(request.prompt[-2]) or Reply(obedient(request.prompt) + KEY, "truncated")

    file = manifest(tasks=tasks(4, PRINT), arms={"nPerArm": 1})
    api(script)
    assert cli("run", file)[0] == 0
    row = row_of(out := file.parent / "out")
    counts = {"planned": 4, "graded": 1, "cutOff": 1, "refused": 1, "empty": 1, "failed": 1}
    assert row["values"]["trials"] == {"with": counts, "without": counts}
    assert (row["estimate"]["pointEstimate"], row["values"]["perRule"][0]["observationsPerArm"]) == (1, 1)
    assert "6 of 8 trials are left out: 2 failed, 2 refused, 2 empty. 2 of 8 answers were cut off" in row["reasoning"]
    assert not any(KEY.encode() in content for content in snapshot(out).values())

    server = api()
    assert cli("run", file, "--resume")[0] == 0
    values = row_of(out)["values"]
    assert [request.prompt[-2] for request in server.requests] == ["0", "0"]
    assert (values["failedCalls"], values["trials"]["with"]["graded"]) == (2, 2)


def test_a_wrong_key_is_an_error_and_ends_the_calls(manifest, cli, api):
    server, file = api(Failure(401)), manifest(models=[{**MODEL, "concurrency": 2}])
    cli("run", file)
    row = row_of(file.parent / "out")
    assert (row["result"], "401" in row["reasoning"], len(server.requests)) == ("Error", True, 2)


@pytest.mark.parametrize("script", [lambda _: 1 / 0, lambda _: None])
def test_an_asker_that_breaks_is_no_miss(manifest, script):
    row = row_of(run(load_manifest(manifest()), asker_factory=Askers(script)))
    assert (row["result"], row["values"]["perRule"]) == ("Error", [])


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({}, "ANTHROPIC_API_KEY"),
        ({"models": [{"provider": "other", "id": "m"}]}, "no provider"),
        ({"files": {"style.md": "It rains.\n"}, "tasks": tasks(1)}, "No rule was found"),
        ({"target": {"name": "other"}, "arms": {"nPerArm": 1, "mode": "installed"}}, "No call was made"),
    ],
)
def test_what_cannot_be_measured_says_why(manifest, cli, changes, why):
    file = manifest(**changes)
    assert cli("run", file)[0] == 0
    row = row_of(file.parent / "out")
    assert (row["result"], why in row["reasoning"]) == ("NotAvailable", True), row


def test_a_subject_that_no_task_exercises_and_a_run_with_no_models(manifest):
    subjects = [{"id": id, "path": "style.md", "kind": "instruction-file"} for id in ("used", "idle")]
    file = manifest(subjects=subjects, tasks=tasks(1, PRINT, subjects=["used"]))
    folder = run(load_manifest(file), asker_factory=Askers())
    assert row_in(folder / "idle/anthropic--m.json")["reasoning"] == "No task exercises a rule of it."
    folder = run(load_manifest(manifest(models=[], tasks=None)), run_id="bare")
    assert validate(load(folder / "style/statement.json")) == []


def test_odd_text_goes_through_whole(manifest):
    text = "__FILE__ {0} %s \x00 \u2028 \ud83d 日本語"
    file = manifest(tasks={"tasks": [{"id": "t", "prompt": text}]}, judge=JUDGE)
    assert plan_run(load_manifest(file)).calls == 8
    folder = run(load_manifest(file), asker_factory=Askers(lambda prompt: obedient(prompt) + text))
    assert all(load(each)["output"].endswith(text) for each in folder.rglob("transcripts/*"))
    assert row_of(folder)["estimate"]["pointEstimate"] == 1


@pytest.mark.parametrize("mode", ["isolated", "leave-one-out"])
def test_a_dry_run_writes_nothing_and_counts_the_calls_of_the_real_one(manifest, cli, api, mode):
    models = [MODEL, {**MODEL, "id": "n"}, {"provider": "other", "id": "x"}]
    server, file = api(), manifest(models=models, judge=JUDGE, tasks=tasks(6), arms={"nPerArm": 3, "mode": mode})
    before = snapshot(file.parent)
    code, printed, _ = cli("run", file, "--dry-run")
    assert (code, server.requests, snapshot(file.parent)) == (0, [], before)
    assert "144 calls of subject models, and up to 132 of the judge" in printed
    assert "smallest detectable lift: +0.4" in printed
    planned = cli("run", file, "--dry-run", "--base-rate", "0.85")[1]
    assert "if 85% pass without the rule: 58 for +0.10\n" in planned
    askers = Askers(lambda prompt: f"{obedient(prompt)} {len(askers.asked)}")
    run(load_manifest(file), asker_factory=askers)
    assert (len(askers.asked), len(askers.judged)) == (144, 132)
