"""Manifests, files of tasks and folders of eval cases."""

import json
from dataclasses import replace

import pytest

from context_report import load_manifest, run
from tests.efficacy.scripted import ANIMAL, JUDGE, MODEL, PRINT, STYLE, Askers, row_of, tasks

SUBJECT = {"path": "style.md", "kind": "instruction-file"}
CASE = {
    "evals/a/prompt.md": f"---\ntags: [smoke, 'rule:{ANIMAL}']\nplugins: [../../style.md]\n---\nOne.\nTwo, café.\n",
    "evals/a/graders/g.md": "---\ntype: regex\npattern: 'ZEBRA$'\nflags: i\n---\n",
}


def refusal(cli, file, *flags):
    code, printed, said = cli("run", file, *flags)
    assert (code, printed, said.count("\n"), (file.parent / "out").exists()) == (2, "", 1, False), said
    return said


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"contextReportRun": "v9"}, "contextReportRun"),
        ({"contextReportRun": None}, "contextReportRun"),
        ({"contextReportRun": "v0.1", "models": [{**MODEL, "maxTokens": 5}]}, 'needs "contextReportRun": "v0.2"'),
        ({"contextReportRun": "v0.1", "arms": {"nPerArm": 1, "mode": "installed"}}, "v0.2"),
        ({"model": []}, 'did you mean "models"'),
        ({"arms": {"nPerArm": 0}}, "arms.nPerArm"),
        ({"arms": {"nPerArm": True}}, "arms.nPerArm"),
        ({"subjects": []}, "subjects"),
        ({"subjects": [SUBJECT, SUBJECT]}, "two subjects"),
        ({"subjects": [{**SUBJECT, "id": ".."}]}, "cannot be '..'"),
        ({"subjects": [{**SUBJECT, "id": "a/b"}]}, "only letters"),
        ({"subjects": [{**SUBJECT, "path": "gone.md"}]}, "does not exist"),
        ({"subjects": [{**SUBJECT, "workdir": "."}]}, "cannot use"),
        ({"out": "."}, "overlap"),
        ({"models": [MODEL, MODEL]}, "two models"),
        ({"models": [{**MODEL, "apiKeyEnv": "sk-secret"}]}, "never the key"),
        ({"models": [{**MODEL, "baseUrl": "http://me:secret@127.0.0.1"}]}, "no user"),
        ({"tasks": None}, '"tasks"'),
        ({"tasks": tasks(1, PRINT[:-1])}, f"did you mean {PRINT}"),
        ({"tasks": tasks(1, criteria={"other": "x"})}, "other"),
        ({"tasks": tasks(1, subjects=["other"])}, "the subjects are style"),
        ({"tasks": {"tasks": tasks(1)["tasks"] * 2}}, "two tasks"),
        ({"tasks": tasks(1, graders=[{"pattern": "("}])}, "not a regular expression"),
        ({"tasks": tasks(1, graders=[{"pattern": "a", "match": "twice"}])}, "count:N"),
        ({"triggers": [{"should": ["a"], "shouldNot": ["a"]}]}, "under both"),
        ({"triggers": [{"should": ["a"], "shouldNot": ["b"]}]}, "must name one skill"),
    ],
)
def test_a_bad_manifest_is_named_with_its_fault(manifest, cli, changes, cause):
    said = refusal(cli, manifest(**changes))
    assert ("run.json" in said, cause in said, "secret" in said) == (True, True, False), said


@pytest.mark.parametrize("name", ["run.json", "tasks.json"])
@pytest.mark.parametrize("content", ["", "{", "[]", "null", b"\xff\x00\x80", "[" * 10_000], ids=range(6))
def test_a_file_that_is_no_manifest_or_tasks(manifest, cli, name, content):
    assert name in refusal(cli, manifest({name: content}, tasks="tasks.json"))


@pytest.mark.parametrize(
    ("changes", "flags", "cause"),
    [
        ({}, ["--n", "0"], "--n"),
        ({}, ["--n", "999999"], "limit"),
        ({}, ["--max-calls", "-1"], "--max-calls"),
        ({}, ["--run-id", "../up"], "--run-id"),
        ({"judge": {"provider": "other", "id": "x"}}, [], "judge's provider"),
        ({"judge": {"provider": "other", "id": "x"}}, ["--dry-run"], "judge's provider"),
        ({"judge": JUDGE}, [], "ANTHROPIC_API_KEY"),
    ],
)
def test_what_cannot_run_is_refused_before_any_call(manifest, cli, changes, flags, cause):
    assert cause in refusal(cli, manifest(**changes), *flags)


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("prompt.md", "---\ntags: []\n---\n", "no prompt"),
        ("prompt.md", "---\ntags: [a\n---\nGo.", "front matter"),
        ("prompt.md", "---\ntags:\n  - rule: x\n---\nGo.", "rule:ID"),
        ("prompt.md", "---\nplugins: [..]\n---\nGo.", "no subject"),
        ("graders/g.md", "---\ntype: magic\n---\n", "magic"),
        ("graders/g.md", "---\ntype: llm\n---\n", "criteria"),
        ("graders/g.md", "---\ntype: regex\npattern: [a-z]\n---\n", "in quotes"),
        ("graders/g.md", "---\ntype: regex\npattern: a\nflags: q\n---\n", "flags"),
    ],
)
def test_a_bad_eval_case_is_named_with_its_fault(manifest, cli, file, content, cause):
    said = refusal(cli, manifest({**CASE, f"evals/a/{file}": content}, tasks="evals"))
    assert (f"evals/a/{file}" in said, cause in said) == (True, True), said


def test_eval_cases_are_graded_by_their_own_graders(manifest, caplog):
    files = {
        **CASE,
        "evals/a/graders/tool.md": "---\ntype: tool_used\n---\n",
        "evals/b/prompt.md": f"---\ntags: ['rule:{PRINT}']\n---\nThree.",
        "evals/b/graders/g.md": "---\ntype: llm\ncriteria: It has no print.\n---\n",
        "evals/mocks/prompt.md": "Not a case.",
    }
    askers = Askers()
    row = row_of(run(load_manifest(manifest(files, tasks="evals", judge=JUDGE)), asker_factory=askers))
    assert [(each["ruleId"], each["lift"]) for each in row["values"]["perRule"]] == [(PRINT, 1), (ANIMAL, 1)]
    assert (len(askers.asked), "tool.md is not run" in caplog.text) == (8, True)
    assert any("Criterion: It has no print." in question for question in askers.judged)


@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
@pytest.mark.parametrize("given", ["evals", "tasks.json"])
def test_a_byte_order_mark_and_line_ends_make_no_difference(manifest, encoding, end, given):
    files = {**CASE, "style.md": STYLE, "tasks.json": json.dumps(tasks(2), indent=1)}
    file, asked = manifest(files, tasks=given, arms={"nPerArm": 1, "mode": "leave-one-out"}), [Askers(), Askers()]
    run(plain := load_manifest(file), asker_factory=asked[0], run_id="plain")
    for each in (file.parent / name for name in (*files, "run.json")):
        each.write_bytes(each.read_text().replace("\n", end).encode(encoding))
    run(windows := load_manifest(file), asker_factory=asked[1], run_id="windows")
    assert (windows, asked[1].asked) == (plain, asked[0].asked)


def test_a_manifest_in_the_out_folder_is_not_taken_for_a_run(manifest):
    file = manifest()
    (file.parent / "out").mkdir()
    source = file.parent / "out/manifest.json"
    source.write_text("mine")
    folder = run(replace(load_manifest(file), source=source), asker_factory=Askers(), resume=True)
    assert (source.read_text(), folder.parent.name) == ("mine", "runs")


@pytest.mark.parametrize("key", ["out", "tasks"])
def test_a_path_that_no_file_can_have_is_refused(manifest, key):
    with pytest.raises(ValueError, match=r"run\.json: no file can have the name"):
        load_manifest(manifest(**{key: "\ud800"}))
