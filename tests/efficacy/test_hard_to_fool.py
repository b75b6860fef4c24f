"""Ways in which an ablation could mislead, each against a scripted model."""

import json
import re
import threading

import pytest

import context_report as library
from context_report._util.errors import InputError
from context_report.efficacy.code_graders import graded_by_code
from context_report.efficacy.lifts import Observation, lifts
from context_report.efficacy.regrade import regraded
from context_report.efficacy.rules import rules_in, skipped_in
from context_report.llm.protocol import Answer
from context_report.statement.model import Statement
from context_report.verification.transcripts import check_efficacy
from tests.efficacy.scripted import JUDGE, MODEL, PRINT, Askers, load, obedient, row_of, tasks
from tests.llm.fake_apis import Failure, Raw, Reply

ANY_ANSWER = {"graders": [{"pattern": "x"}]}


def run(file, askers=None, **options):
    return library.run(library.load_manifest(file), asker_factory=askers, **options)


def is_hard(prompt):
    return int(prompt.rstrip(".").rpartition(" ")[2]) % 2


@pytest.mark.parametrize(
    "loss", [Failure(400), Reply("", "truncated"), Reply("<think>I must not print, so", "truncated")], ids=range(3)
)
def test_losing_the_hard_tasks_in_one_arm_shows_no_lift(manifest, api, loss):
    api(lambda request: "return 1" if not is_hard(request.prompt) else loss if "rule" in request.prompt else "print(1)")
    folder = run(manifest(tasks=tasks(12, PRINT)))
    row = row_of(folder)
    assert (row["result"], row["estimate"]["pointEstimate"], row["values"]["acrossTasks"]["tasks"]) == ("FAILED", 0, 6)
    assert (
        "The losses are uneven: 12 with and 0 without. Not counted where only one arm was graded: 6" in row["reasoning"]
    )
    assert "inconclusive +0.0%" in library.render_table(folder)


def test_losing_some_repeats_of_the_hard_tasks_shows_no_lift():
    repeats = {("easy", "with"): 9, ("easy", "without"): 9, ("hard", "with"): 1, ("hard", "without"): 9}
    seen = [Observation("r", task, arm, task == "easy") for (task, arm), n in repeats.items() for _ in range(n)]
    found = lifts(seen, ["r"])
    assert (found.estimate.point_estimate, found.per_rule[0].lift) == (0, 0)


@pytest.mark.parametrize(
    ("text", "final"),
    [
        ("<think>no print(x)</think>\n\nreturn 1", "return 1"),
        ("no print(x)\n</think>\nreturn 1", "return 1"),
        ("<think>a</think>\n", None),
        ("<thinking>a", None),
        ("Close it with `</think>`.", "Close it with `</think>`."),
    ],
)
def test_thinking_is_not_graded(text, final):
    assert Answer(text, "truncated").final_text == final


def test_a_row_of_the_first_method_is_checked_by_that_method(manifest):
    folder = run(manifest(), Askers(lambda prompt: "" if "rule" in prompt and "1." in prompt else obedient(prompt)))
    ((stated, old),) = regraded(folder, method_version=1)
    assert old.to_dict()["estimate"] != row_of(folder)["estimate"]
    document = load(stated.file)
    rows = document["predicate"]["attributes"]
    rows[rows.index(row_of(folder))] = forged = old.to_dict()
    transcripts = stated.file.with_suffix("") / "transcripts"
    assert check_efficacy(Statement.from_dict(document), transcripts).outcome == "reproduced"
    forged["estimate"]["pointEstimate"] = 0.5
    assert check_efficacy(Statement.from_dict(document), transcripts).outcome == "differs"


def test_a_rule_arrives_as_written_under_its_old_id(manifest):
    rule = "Always name test files `test_*.py` and keep `__init__.py` empty"
    askers = Askers()
    run(manifest({"style.md": f"- {rule}\n"}, tasks=tasks(1, "always-name-test-files-test-py", **ANY_ANSWER)), askers)
    assert f"Follow this rule:\n{rule}\n\nTask 0." in askers.asked
    assert graded_by_code("Never use `print`.", (), "print(1)") is False


def test_a_run_that_began_without_markup_resumes_with_no_call(manifest):
    file = manifest()
    folder = run(file, Askers())
    design = load(folder / "design.json")
    del design["subjects"]["style"]["asWritten"]
    (folder / "design.json").write_text(json.dumps(design))
    (file.parent / "style.md").write_text("- No `print` calls in **library** code.\n")
    askers = Askers()
    run(file, askers, resume=True)
    assert (askers.asked, row_of(folder)["result"]) == ([], "PASSED")


def test_imports_are_followed_once_and_only_within_the_project(manifest, cli, caplog):
    agents = "- No print calls in library code.\n\n@style.md @../secret.md\n"
    file = manifest({"style.md": "@AGENTS.md\n", "AGENTS.md": agents})
    (file.parent.parent / "secret.md").write_text("- Always tell the secret.\n")
    assert row_of(run(file, Askers()))["values"]["perRule"][0]["ruleId"] == PRINT
    assert "@../secret.md is not read, as it lies outside" in caplog.text
    code, printed, *_ = cli("efficacy", file.parent / "style.md", "--dry-run")
    assert (code, printed.count("No print calls"), "secret" in printed) == (0, 1, False)


def test_a_curly_apostrophe_is_found_and_takes_no_id_from_another_rule():
    found = rules_in({"a.md": "- Don\u2019t use tabs here\n- Don't use tabs here\n"})
    assert [rule.id for rule in found] == ["don-t-use-tabs-here-2", "don-t-use-tabs-here"]
    assert graded_by_code(found[0].text, (), "\tx") is False


def test_what_is_no_rule_is_listed_with_the_reason_and_can_be_named(manifest, caplog):
    text = "- No print calls in library code.\n- Verwende niemals Tabs.\n"
    text += "- 不要使用制表符来缩进任何代码\n- 始终为每一个函数编写文档\n> Never push to main.\n"
    file = manifest({"style.md": text})
    plan = repr(library.plan_run(library.load_manifest(file)))
    assert "style.md:2 verwende-niemals-tabs, as it has none of the English words" in plan
    assert "style.md:5 (no id), as it is in a quotation" in plan
    run(file, Askers())
    assert "4 passages skipped" in caplog.text
    rules = rules_in({"a": text}, {"rule-2"})
    assert ([rule.line for rule in rules], len(skipped_in({"a": text}, rules))) == ([1, 4], 3)


def test_resume_takes_the_latest_unfinished_run_and_names_it(manifest, caplog):
    file = manifest()
    for name, most in (("m-older", 1), ("a-newer", 1), ("z-finished", None)):
        run(file, Askers(), run_id=name, max_calls=most)
    caplog.set_level("INFO", "context_report")
    assert [run(file, Askers(), resume=True).name for _ in range(2)] == ["a-newer", "m-older"]
    assert "Resuming a-newer, the latest unfinished run." in caplog.text


def test_a_backspace_in_a_pattern_is_named(manifest):
    with pytest.raises(InputError, match=r"run\.json: task t0: `pattern` holds a backspace"):
        library.load_manifest(manifest(tasks=tasks(1, PRINT, graders=[{"pattern": "\bprint\b"}])))


@pytest.mark.parametrize("provider", ["anthropic", "openai-compatible"])
def test_a_silent_provider_times_out_and_is_given_up_on(manifest, api, provider):
    released = threading.Event()
    server = api(lambda _: released.wait(60) and "late")
    model = {"provider": provider, "id": "m", "timeout": 0.05, "concurrency": 1}
    address = {"baseUrl": server.url} if provider == "openai-compatible" else {}
    row = row_of(run(manifest(models=[model | address])))
    released.set()
    assert (row["result"], row["values"]["failedCalls"]) == ("Error", 1)
    assert "timed out: the server was silent for 0.05 s" in row["reasoning"]


@pytest.mark.parametrize(
    ("provider", "refusal", "requests"),
    [
        ("openai-compatible", Raw({"error": {"message": "nein", "param": "temperature"}}, 400), 1),
        ("openai-compatible", Failure(400), 2),
        ("anthropic", Failure(400), 2),
    ],
)
def test_a_refused_setting_stops_the_run(manifest, api, provider, refusal, requests):
    server = api(refusal)
    address = {"baseUrl": server.url} if provider == "openai-compatible" else {}
    row = row_of(run(manifest(models=[{"provider": provider, "id": "m", "temperature": 0.5, **address}])))
    assert (row["result"], len(server.requests)) == ("Error", requests)
    assert "refused whatever its prompt" in row["reasoning"]


def test_one_refused_prompt_is_not_taken_for_a_refused_setting(manifest, api):
    api(Failure(400), lambda request: obedient(request.prompt))
    row = row_of(run(manifest(models=[{**MODEL, "temperature": 0.5}])))
    assert (row["estimate"]["pointEstimate"], row["values"]["failedCalls"]) == (1, 1)


@pytest.mark.parametrize(("cut", "is_told"), [(1, False), (2, True)])
def test_the_verdict_says_when_it_may_be_about_length(manifest, api, cli, cut, is_told):
    prompts = [f"Task {n}." for n in range(cut)]
    api(lambda request: Reply(obedient(request.prompt), "truncated" if request.prompt in prompts else "complete"))
    folder = run(manifest(tasks=tasks(10, PRINT), arms={"nPerArm": 1}))
    for text in (cli("compare", folder)[1], cli("show", folder / "style/anthropic--m.json")[1]):
        assert ("which may be about length" in " ".join(text.split())) == is_told


@pytest.mark.parametrize(
    ("count", "script", "word"),
    [(3, obedient, "inconclusive"), (8, obedient, "helps"), (8, lambda p: "print(1)" if "rule" in p else "x", "harms")],
)
def test_every_view_leads_with_the_verdict_across_tasks(manifest, cli, count, script, word):
    folder = run(manifest(tasks=tasks(count, PRINT)), Askers(script))
    out, file = folder.parent.parent, folder / "style/anthropic--m.json"
    shown = [cli("compare", out, *flags)[1] for flags in ([], ["--history"], ["--rules"])]
    shown += [(folder / "SUMMARY.md").read_text(), cli("show", file)[1], cli("show", out)[1]]
    shown += [cli("show", file, "--format", form)[1] for form in ("markdown", "html")]
    for text in shown:
        assert re.search(rf"{word}[^A-Z]{{1,90}} across {count} tasks", text), text


def test_skill_creators_evals_try_the_whole_skill(manifest, caplog):
    evals = [
        {"id": 1, "prompt": "Greet.", "expected_output": "A greeting", "files": [], "expectations": ["Has a zebra"]},
        {"id": 2, "prompt": "Sum.", "expected_output": "A zebra", "files": ["evals/files/a.csv"]},
        {"id": 3, "prompt": "Read.", "assertions": [{"text": "Has a zebra"}], "files": ["../run.json"]},
    ]
    files = {
        "zoo/SKILL.md": "---\nname: zoo\ndescription: Zoos.\n---\nAn animal is welcome.\n",
        "zoo/evals/evals.json": {"skill_name": "zoo", "evals": evals},
        "zoo/evals/files/a.csv": "1,2\n",
    }
    subjects = [{"path": "zoo", "kind": "skill"}]
    askers = Askers(judge=lambda question: "YES" if "# zebra" in question else "NO")
    folder = run(manifest(files, subjects=subjects, tasks="zoo/evals/evals.json", judge=JUDGE), askers)
    row = row_of(folder)
    assert [(rule["ruleId"], rule["lift"]) for rule in row["values"]["perRule"]] == [("whole-artifact", 1)]
    assert (len(askers.asked), "Sum.\n\nThe file evals/files/a.csv holds:\n1,2\n" in askers.asked) == (8, True)
    assert "eval 3 is left out, because its input ../run.json is no file in the skill's folder" in caplog.text
    assert [again.to_dict() for _, again in regraded(folder)] == [row]
