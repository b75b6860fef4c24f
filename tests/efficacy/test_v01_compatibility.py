"""What a user of 0.1.0 has: its out folders, and calls of its library."""

import inspect
import json
import shutil

import pytest

import context_report as library
from tests.efficacy.scripted import ANIMAL, PRINT, VECTORS, Askers, load, rounded, row_in, row_of, snapshot

RUN, STATEMENT = "runs/20260101T000000Z", "style/anthropic--fake-model"
THEIRS = VECTORS / "run/peer-out" / RUN


@pytest.fixture
def out(tmp_path):
    shutil.copytree(VECTORS / "run", tmp_path / "run")
    return (tmp_path / "run/peer-out").rename(tmp_path / "run/out")


def ends_with_done(question):
    return "YES" if 'DONE"\n' in question else "NO"


def gist(row):
    return rounded([row["result"], row["estimate"], row["values"]["perRule"], row["values"]["tokensPerArm"]])


def test_the_same_hits_give_the_same_row_and_transcripts(out):
    shutil.rmtree(out)
    bare = []

    def script(prompt):
        bare.extend([prompt] * ("rule" not in prompt))
        return "return 1" if "No print" in prompt else "print(1) DONE" if "DONE" in prompt else "print(1)"

    manifest = library.load_manifest(out.parent / "run.json")
    folder = library.run(manifest, asker_factory=Askers(script, ends_with_done))
    ours, theirs = (
        {file.name: load(file) for file in (run / STATEMENT / "transcripts").iterdir()} for run in (folder, THEIRS)
    )
    blank = {"output": "", "recorded_on": ""}
    assert {name: each | blank for name, each in ours.items()} == {name: each | blank for name, each in theirs.items()}
    assert bare == ["Write a function that greets a user."] * 4

    # In the vector, one bare answer has no print call.
    name = "greet.-.without.1.json"
    shutil.copy(THEIRS / STATEMENT / "transcripts" / name, folder / STATEMENT / "transcripts")
    library.run(manifest, asker_factory=Askers(None, ends_with_done), resume=True)
    row, expected = (row_in(run / f"{STATEMENT}.json") for run in (folder, THEIRS))
    assert gist(row) == gist(expected)
    assert row["values"]["unexercised"] == expected["values"]["unexercised"]
    assert (
        row["conditions"].items() >= (expected["conditions"] | {"measuredOn": row["conditions"]["measuredOn"]}).items()
    )
    assert rounded(load(out / "runs.json")[0]["rows"]) == rounded(load(THEIRS.parent.parent / "runs.json")[0]["rows"])


def test_its_folder_resumes_with_no_subject_call(out):
    askers = Askers(judge=ends_with_done)
    folder = library.run(library.load_manifest(out.parent / "run.json"), asker_factory=askers, resume=True)
    assert (folder, askers.asked) == (out / RUN, [])
    ours, theirs = (run / f"{STATEMENT}.json" for run in (folder, THEIRS))
    assert gist(row_in(ours)) == gist(row_in(theirs))
    assert load(ours)["predicate"]["byproducts"] == load(theirs)["predicate"]["byproducts"]


def test_its_folder_is_judged_again_though_it_has_moved(out, cli, api):
    server = api(lambda request: ends_with_done(request.prompt))
    code, said, _ = cli("judge", out, "--judge", "anthropic/second")
    assert (code, {request.body["model"] for request in server.requests}) == (0, {"second"})
    assert "across 1 task" in said
    assert gist(row_in(out / RUN / f"{STATEMENT}.judged.json")) == gist(row_in(THEIRS / f"{STATEMENT}.json"))
    assert "across 1 task" not in cli("compare", out)[1]
    assert "across 1 task" in cli("compare", out, "--judged")[1]


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (["compare"], "+75.0% [+8.5%, +95.4%], stored as WARNED"),
        (["compare", "--by", "subject", "--run", "20260101T000000Z"], "NotAvailable"),
        (
            ["compare", "--history"],
            "| style | anthropic/fake-model | inconclusive (no interval across tasks is stored)",
        ),
        (["compare", "--history", "--rules"], "100% / 50% (+50% [-27.3%, +90.5%]; keep, unconfirmed)"),
        (["show"], ""),
        (["table"], "efficacy"),
    ],
)
def test_its_folder_is_read_and_left_alone(out, cli, command, said):
    before = snapshot(out)
    code, printed, _ = cli(command[0], out, *command[1:])
    assert (code, said in printed, snapshot(out)) == (0, True, before)


def test_its_folder_is_a_store_and_so_is_a_flat_one(out):
    for folder in (out, out / RUN):
        rows = library.open_store(folder).rows()
        assert sorted(rows[rows["attribute"] == "efficacy"]["result"]) == ["NotAvailable", "WARNED"]
        assert library.resolve_run_dir(folder) == out / RUN


@pytest.mark.parametrize(
    ("name", "positional", "keywords"),
    [
        ("validate", ["stmt"], {}),
        ("verify", ["stmt"], {"subject_path": None}),
        (
            "produce_statement",
            [],
            dict.fromkeys(("hook_command", "env", "client_version", "efficacy_row", "byproducts")) | {"n": 50},
        ),
        ("load_manifest", ["path"], {}),
        ("run", ["manifest"], {"asker_factory": None, "resume": False, "run_id": None}),
        ("resolve_run_dir", ["out", "run_id"], {"run_id": None}),
        ("history_markdown", ["index"], {}),
        ("rule_history_markdown", ["out"], {}),
        ("render_table", ["out"], {"by": "model", "judged": False, "run_id": None}),
        ("render_history", ["out"], {"rules": False}),
    ],
)
def test_the_ten_functions_have_their_signatures(name, positional, keywords):
    found = inspect.signature(getattr(library, name)).parameters
    assert [key for key, each in found.items() if each.kind == each.POSITIONAL_OR_KEYWORD] == positional
    assert {key: found[key].default for key in keywords} == keywords


def test_the_library_reads_its_folder(out):
    manifest = library.load_manifest(out.parent / "run.json")
    assert (manifest.arms.n_per_arm, manifest.target.client_version, manifest.judge.id) == (2, None, "fake-judge")
    assert (manifest.out, manifest.source.name, manifest.tasks[0].subjects) == (out, "run.json", ("style",))
    history = library.history_markdown(load(out / "runs.json"))
    assert "| on these tasks +75.0% [" in history
    assert "], stored as WARNED |" in history
    assert library.render_history(out, rules=True) == library.rule_history_markdown(out)
    assert library.verify(load(out / RUN / f"{STATEMENT}.json"), subject_path=manifest.subjects[0].path).ok
    for refused in (lambda: library.resolve_run_dir(out, "other"), lambda: library.load_manifest(out / "none.json")):
        with pytest.raises(ValueError, match=r"other|none\.json"):
            refused()


def efficacy(statement):
    return next(row for row in statement["predicate"]["attributes"] if row["attribute"] == "efficacy")


TRANSCRIPT = f"{RUN}/{STATEMENT}/transcripts/greet.-.without.0.json"


@pytest.mark.parametrize(
    ("file", "change", "command", "cause"),
    [
        (TRANSCRIPT, lambda it: it.pop("recorded_on"), "judge", "recorded_on"),
        (TRANSCRIPT, lambda it: it.update(output=None), "judge", "output"),
        (f"{RUN}/manifest.json", lambda it: it["arms"].update(nPerArm="two"), "judge", "nPerArm"),
        (f"{RUN}/manifest.json", lambda it: it["arms"].update(mode="other"), "judge", "mode"),
        (f"{RUN}/manifest.json", lambda it: it["tasks"][0].update(prompt=3), "judge", "prompt"),
        (f"{RUN}/manifest.json", lambda it: it.pop("subjects"), "judge", "subjects"),
        (f"{RUN}/{STATEMENT}.json", lambda it: it.pop("subject"), "compare", "not a valid statement"),
        (f"{RUN}/{STATEMENT}.json", lambda it: efficacy(it)["values"].update(perRule=[{}]), "compare", "perRule"),
        ("runs.json", lambda it: it[0].pop("rows"), "compare", "move it away"),
    ],
)
def test_an_odd_file_is_named_with_its_fault(out, cli, file, change, command, cause):
    change(document := load(out / file))
    (out / file).write_text(json.dumps(document))
    code, _, said = cli(command, out, *["--history", "--rules"][: (command == "compare") * (1 + (file != "runs.json"))])
    assert (code, file in said, cause in said) == (2, True, True), said


def test_a_folder_with_no_runs_compares_but_is_not_judged(tmp_path, cli):
    assert [cli("compare", tmp_path, *flags)[0] for flags in ([], ["--history"], ["--rules"])] == [0, 0, 0]
    assert cli("judge", tmp_path)[0] == 2


def test_its_names_for_equal_prompts_and_reordered_rules_are_read(manifest):
    listed = [{"id": "a", "prompt": "Go.", "rules": [ANIMAL, PRINT]}, {"id": "b", "prompt": "Go.", "rules": [PRINT]}]
    loaded = library.load_manifest(manifest(tasks={"tasks": listed}, arms={"nPerArm": 1}))
    model_folder = library.run(loaded, asker_factory=Askers()) / "style/anthropic--m"
    (model_folder / "calls.jsonl").unlink()
    folder = model_folder / "transcripts"
    (folder / f"b.{PRINT}.with.0.json").rename(folder / f"a.{PRINT}.with.1.json")
    (folder / "b.-.without.0.json").rename(folder / "a.-.without.2.json")
    (folder / "a.-.without.0.json").write_text(json.dumps(load(folder / "a.-.without.0.json") | {"output": "pass"}))
    (rule,) = row_of(library.run(loaded, asker_factory=(askers := Askers()), resume=True))["values"]["perRule"]
    assert (askers.asked, rule["observationsPerArm"], rule["adherenceWithout"]) == ([], 2, 0.5)
