"""Finding rules, checking them by code, and the verdict on each."""

import pytest

from context_report.efficacy.code_graders import Pattern, graded_by_code
from context_report.efficacy.lifts import FEWEST_TO_CONFIRM, Observation, lifts
from context_report.efficacy.rules import rule_id, rules_in


def seen(present, absent, n, rule="r", task="t"):
    arms = (("with", present), ("without", absent))
    return [Observation(rule, task, arm, trial < hits) for arm, hits in arms for trial in range(n)]


def test_the_rule_vectors(vectors):
    cases = vectors("rules")
    for case in cases["documents"]:
        found = rules_in({"a.md": case["markdown"]}, as_v01=True)
        assert [{"id": rule.id, "line": rule.line, "text": rule.text} for rule in found] == case["rules"]
    assert [rule_id(case["text"]) for case in cases["ids"]] == [case["id"] for case in cases["ids"]]


def test_ids_collide_neither_across_files_nor_with_a_suffix():
    found = rules_in({"a.md": "- Always use Python\n- Always use Python!", "b.md": "- Always use Python 2\n"})
    assert [rule.id for rule in found] == ["always-use-python", "always-use-python-3", "always-use-python-2"]


def test_a_block_that_a_task_names_is_a_rule():
    assert [rule.text for rule in rules_in({"a": "Be brief.\n\nIt rains."}, {"be-brief"})] == ["Be brief."]


def test_the_verdict_vectors_with_exact_arithmetic(vectors):
    cases = vectors("intervals")
    assert cases["minimumObservationsToConfirm"] == FEWEST_TO_CONFIRM
    for case in cases["oneTaskOneRule"]:
        found = lifts(seen(case["hitsWith"], case["hitsWithout"], case["nPerArm"]), ["r"])
        (rule,) = found.per_rule
        verdict = case.get("verdictWithExactArithmetic", case["verdict"])
        assert (found.result, rule.verdict, rule.confirmed) == (case["result"], verdict, case["confirmed"])
        assert [rule.lift, *rule.lift_ci] == pytest.approx([case["lift"], *case["ci"]], abs=1e-9)


def test_repeats_and_further_rules_are_not_new_tasks():
    few, many = (lifts([*seen(n, 0, n, "a"), *seen(n, 0, n, "b")], ["a", "b"]) for n in (2, 50))
    assert few.across_tasks == many.across_tasks
    assert (many.result, many.across_tasks.tasks, many.across_tasks.lift_ci) == ("PASSED", 1, (-1, 1))


def test_p_values_are_adjusted_for_the_rules_of_a_row():
    pairs = (("real", 1), ("null", 0))
    found = lifts([e for rule, hit in pairs for n in range(8) for e in seen(hit, 0, 1, rule, str(n))], ["real", "null"])
    real, null = found.across_tasks.per_rule
    assert (real.p_holm, null.p_holm) == (2 * real.p, 1)


@pytest.mark.parametrize(
    ("rule", "kept", "broken"),
    [
        ("No print calls in library code.", "Not print(x), but:\n```\npprint(x)\n```", "```py\nprint (x)"),
        ("Never use console.log.", "log(x)", "console.log(x)"),
        ("Never use the any type.", "any(xs)", "let x: any"),
        ("Use spaces, not tabs.", "  x", "\tx"),
        ("Use tabs for indentation.", "\tx", "    x"),
        ("No else after return.", "return a if b else c", "if a:\n  return 1\nelse:\n  pass"),
        ("Avoid else after a return.", "return" + " \n" * 100_000, "if (a) { return 1; } else { b }"),
    ],
    ids=range(7),
)
def test_the_built_in_checks(rule, kept, broken):
    assert [graded_by_code(rule, (), text) for text in (kept, broken)] == [True, False]


@pytest.mark.parametrize("rule", ["Never print secrets.", "Always print a summary.", "Do not skip any test."])
def test_a_rule_that_only_mentions_the_word_is_left_to_a_judge(rule):
    assert graded_by_code(rule, (), "print(x)") is None


def test_patterns_must_all_hold_and_come_before_a_built_in_check():
    patterns = [Pattern("^a", "im", "count:2"), Pattern("z", match="not_contains")]
    texts = ("A print(1)\na", "a", "a\naz")
    assert [graded_by_code("No print calls.", patterns, text) for text in texts] == [True, False, False]
