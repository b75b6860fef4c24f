"""Each rule of the report, on figures that are worked out here."""

import math
import statistics

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from context_report import InputError, simulate_claims
from context_report.analysis.figures.campaigns import _top
from context_report.campaigns.report_text import report_lines
from context_report.campaigns.usage import read_usage
from context_report.llm.protocol import Usage
from tests.campaigns.worked_example import RECEIPT, STRATUM, WorkedExample

PRICES = {"currency": "EUR", "perMillionTokens": {"m": {"input": 10, "cachedInput": 1, "output": 50}}}


def exactly(value):
    return {"value": pytest.approx(value), "atLeast": None}


def at_least(value):
    return {"value": None, "atLeast": pytest.approx(value)}


def per_success(worked, metric="tokens"):
    figure = worked.arm()["costPerSuccess"][metric]
    return {key: figure[key] for key in ("value", "atLeast")}


def test_failures_retries_planning_and_upstream_work_are_all_in_the_numerator():
    worked = WorkedExample(limits={"retries": 1})
    worked.attempt(worked.id(0), 100, plan=30)
    worked.attempt(worked.id(1), 200, "failed")
    worked.attempt(worked.id(1), 300)
    worked.attempt(worked.id(2), 400, "blocked")
    worked.charge(worked.id(3), "intent", 70, 5)
    assert per_success(worked) == exactly((100 + 30 + 200 + 300 + 400 + 70) / 2)
    assert per_success(worked, "seconds") == exactly((4 * 10 + 5) / 2)
    arm = worked.arm()
    assert (arm["assigned"], arm["started"], arm["verified"], arm["retried"], arm["success"]["rate"]) == (
        4,
        3,
        2,
        1,
        0.5,
    )
    assert arm["tokensByPhase"] == {"plan": exactly(30), "work": exactly(1000), "intent": exactly(70)}


def test_with_no_success_there_is_no_estimate():
    worked = WorkedExample().fill("candidate", 100, successes=0)
    assert per_success(worked) == {"value": None, "atLeast": None}
    assert worked.arm()["cost"]["tokens"] == exactly(403)
    assert "no estimate" in "\n".join(report_lines(worked.report()))


@pytest.mark.parametrize(("tokens", "status"), [(None, "failed"), (0, "interrupted")])
def test_any_unknown_usage_leaves_only_a_labelled_lower_bound(tokens, status):
    worked = WorkedExample()
    worked.attempt(worked.id(0), 100)
    worked.attempt(worked.id(1), tokens, status, plan=20)
    assert per_success(worked) == at_least(120)
    assert "at least 120" in "\n".join(report_lines(worked.report()))
    assert worked.report()["unknown"][0].startswith("The usage of 1 charge")


def test_upstream_work_is_unknown_until_it_is_imported():
    worked = WorkedExample(1, upstream={"intent": "excluded", "plan": "imported"})
    worked.attempt(worked.id(0), 100)
    assert (per_success(worked), worked.arm()["verifiedResultSeconds"]["p50"]) == (at_least(100), at_least(10))
    worked.charge(worked.id(0), "plan", 25, 60)
    worked.charge(worked.id(0), "review", 5, 7)
    assert per_success(worked) == exactly(130)
    assert worked.arm()["firstMutationSeconds"]["p50"] == exactly(60 + 4)
    assert worked.arm()["verifiedResultSeconds"]["p50"] == exactly(60 + 10 + 7)


@pytest.mark.parametrize(
    "usage",
    [
        {"input_tokens": 1000, "output_tokens": 200, "cached_input_tokens": 800, "reasoning_tokens": 150},
        {"input_tokens": 150, "cache_creation_input_tokens": 50, "cache_read_input_tokens": 800, "output_tokens": 200}
        | {"output_tokens_details": {"thinking_tokens": 150}},
        {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 800}, "completion_tokens": 200}
        | {"completion_tokens_details": {"reasoning_tokens": 150}, "total_tokens": 1200},
        {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 800}, "completion_tokens": 50}
        | {"completion_tokens_details": {"reasoning_tokens": 150}, "total_tokens": 1200},
        {"prompt_tokens": 1000, "cache_read_input_tokens": 800, "completion_tokens": 50, "total_tokens": 1200},
        {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 800}, "output_tokens": 200}
        | {"output_tokens_details": {"reasoning_tokens": 150}},
        {
            "promptTokenCount": 1000,
            "cachedContentTokenCount": 800,
            "candidatesTokenCount": 50,
            "thoughtsTokenCount": 150,
        },
    ],
)
def test_cached_and_reasoning_tokens_are_parts_whichever_way_they_are_reported(usage):
    assert read_usage(usage) == Usage(1000, 200, 800, 150)
    worked = WorkedExample(1, prices=PRICES)
    worked.attempt(worked.id(0), usage)
    assert per_success(worked) == exactly(1200)
    assert per_success(worked, "money") == exactly((200 * 10 + 800 * 1 + 200 * 50) / 1e6)


@pytest.mark.parametrize(
    "usage",
    [{}, [], {"input_tokens": 1}, {"input_tokens": -1, "output_tokens": 1}, {"promptTokenCount": 1}]
    + [{"input_tokens": 5, "cached_input_tokens": 4, "output_tokens": 1, "total_tokens": 10}]
    + [{"input_tokens": 1, "output_tokens": 1, key: 2} for key in ("cached_input_tokens", "reasoning_tokens")],
)
def test_usage_that_is_partial_or_impossible_is_refused(usage):
    with pytest.raises(InputError):
        read_usage(usage)


def test_no_price_no_money_and_an_unknown_cached_share_is_a_lower_bound():
    assert "money" not in WorkedExample().fill("candidate", 1).arm()["cost"]
    for changes, expected in (
        ({}, at_least(1000 * 1 / 1e6)),
        ({"policy": {"network": False, "cache": "none"}}, exactly(1000 * 10 / 1e6)),
        ({"prices": {"currency": "EUR", "perMillionTokens": {}}}, at_least(0)),
    ):
        worked = WorkedExample(1, **{"prices": PRICES, **changes})
        worked.attempt(worked.id(0), 1000)
        assert per_success(worked, "money") == expected


def test_those_that_never_got_there_stay_in_the_latencies():
    worked = WorkedExample(limits={"retries": 1})
    worked.attempt(worked.id(0), 1, seconds=10, mutation=4)
    worked.attempt(worked.id(1), 1, "failed", seconds=20, mutation=None)
    worked.attempt(worked.id(1), 1, seconds=30, mutation=5)
    worked.attempt(worked.id(2), 1, "failed", mutation=1)
    hidden = {"p90": "not reached", "p95": "not reached", "of": 4}
    assert worked.arm()["firstMutationSeconds"] == {"reached": 3, "p50": exactly(4), **hidden}  # 1, 4, 25, never
    assert worked.arm()["verifiedResultSeconds"] == {"reached": 2, "p50": exactly(50), **hidden}  # 10, 50, never, never


def test_a_success_without_a_good_receipt_is_not_admitted():
    worked = WorkedExample()
    for task, receipt in enumerate(
        [None, RECEIPT | {"ownNamespaces": ["pid"]}, RECEIPT | {"capabilities": True}, RECEIPT]
    ):
        worked.attempt(worked.id(task), 100, receipt=receipt)
    assert (worked.arm()["verified"], worked.arm()["notAdmitted"], per_success(worked)) == (1, 3, exactly(400))


def test_false_completions_are_of_those_that_said_done():
    worked = WorkedExample()
    for task, (status, claimed) in enumerate(
        [("verified", True), ("failed", True), ("failed", False), ("blocked", True)]
    ):
        worked.attempt(worked.id(task), 1, status, claimed=claimed)
    assert [worked.arm()["falseCompletions"][key] for key in ("count", "of")] == [1, 2]


def test_strata_are_never_pooled():
    others = [{"provenance": "planner-built"}, {"transport": "external"}]
    worked = WorkedExample(1, strata=[STRATUM, *(STRATUM | each for each in others)])
    for tokens, stratum in zip((1, 20, 300), ({}, *others), strict=True):
        worked.attempt(worked.id(0, **stratum), tokens)
    assert [worked.arm(stratum=index)["cost"]["tokens"]["value"] for index in range(3)] == [1, 20, 300]
    assert [claim["primary"] for claim in worked.report()["claims"]] == [True] + [False] * 5


def test_the_interval_of_the_log_ratio_is_the_jackknife_s_by_its_definition():
    claim = WorkedExample(20).fill("candidate", 50, 19).fill("previous", 100).claim()

    def log_ratio(tasks):
        ours, theirs = (sum(base + task % 3 for task in tasks) for base in (50, 100))
        return math.log(ours / sum(task < 19 for task in tasks) / (theirs / len(tasks)))

    whole = log_ratio(range(20))
    pseudo = [20 * whole - 19 * log_ratio([task for task in range(20) if task != out]) for out in range(20)]
    half = 2.093024 * statistics.stdev(pseudo) / math.sqrt(20)
    assert claim["logCostRatio"] == pytest.approx({"estimate": whole, "low": whole - half, "high": whole + half})


@pytest.mark.parametrize(
    ("tasks", "tokens", "successes", "verdict", "reason"),
    [
        (20, 50, 20, "IMPROVED", "costs less"),
        (20, 200, 20, "WORSE", "costs more"),
        (20, 100, 20, "NOT ESTABLISHED", "holds 1"),
        (20, 10, 16, "NOT ESTABLISHED", "success rate may have fallen"),
        (20, 10, 8, "WORSE", "success rate fell"),
        (20, 10, 0, "WORSE", "success rate fell"),
        (9, 50, 9, "NOT ESTABLISHED", "the claim needs 10"),
    ],
)
def test_verdicts(tasks, tokens, successes, verdict, reason):
    claim = WorkedExample(tasks).fill("candidate", tokens, successes).fill("previous", 100).claim()
    assert (claim["verdict"], reason in " ".join(claim["reasons"])) == (verdict, True)


@pytest.mark.parametrize(
    ("changes", "more", "reason"),
    [
        ({"evidence": "scripted"}, {}, "scripted"),
        ({"evidence": "replayed"}, {}, "replayed"),
        ({}, {"revision": "scripted"}, "scripted"),
        ({"model": {"id": "m", "revision": "m-1"}}, {"revision": "m-2"}, "drifted: m-1, m-2"),
        ({"limits": {"retries": 0}, "repeats": 2}, {}, "have not finished"),
        ({"claim": WorkedExample().spec["claim"] | {"minTasks": 21}}, {}, "needs 21"),
        ({}, {"receipt": None}, "could be admitted"),
    ],
)
def test_what_never_establishes_a_claim(changes, more, reason):
    claim = WorkedExample(20, **changes).fill("candidate", 50, **more).fill("previous", 100).claim()
    assert (claim["verdict"], reason in " ".join(claim["reasons"])) == ("NOT ESTABLISHED", True)


def test_a_few_solved_tasks_carry_no_cost_per_success():
    assert "solved 3 tasks" in WorkedExample(20).fill("candidate", 10, 3).fill("previous", 100, 3).claim()["reasons"][0]


def test_the_figure_has_room_for_an_arm_that_is_far_dearer():
    arms = [{"per_success": cost, "per_success_at_least": None, "per_success_high": 1e9} for cost in (1, 100, None)]
    assert _top(arms) == pytest.approx(110)


OUTCOMES = st.lists(st.tuples(st.integers(1, 50), st.sampled_from([True] * 9 + [False])), min_size=12, max_size=12)


def played(ours, theirs, hidden=(), metric="tokens"):
    claim = WorkedExample().spec["claim"] | {"metric": metric, "maxSuccessLoss": 0.5}
    worked = WorkedExample(12, prices=PRICES, policy={"network": False, "cache": "none"}, claim=claim)
    for arm, outcomes, factor in (("candidate", ours, 1), ("previous", theirs, 9)):
        for task, (tokens, passed) in enumerate(outcomes):
            usage, status = None if (arm, task) in hidden else tokens * factor, "verified" if passed else "failed"
            worked.attempt(worked.id(task, arm), usage, status, seconds=10 * factor)
    return worked


@settings(max_examples=25)
@given(
    OUTCOMES,
    OUTCOMES,
    st.sets(st.tuples(st.sampled_from(["candidate", "previous"]), st.integers(0, 11)), min_size=1),
    st.sampled_from(["tokens", "money", "seconds"]),
)
@pytest.mark.slow
def test_making_any_usage_unknown_never_lowers_a_cost_or_establishes_a_claim(ours, theirs, hidden, metric):
    before, after = (played(ours, theirs, each, metric).report() for each in ((), hidden))
    assert after["claims"][0]["verdict"] == "NOT ESTABLISHED"
    for arm in ("candidate", "previous"):
        known, unsure = (each["strata"][0]["arms"][arm]["costPerSuccess"][metric] for each in (before, after))
        assert unsure["value"] in (None, known["value"])
        assert unsure["atLeast"] is None or unsure["atLeast"] <= known["value"] * (1 + 1e-9)


@settings(max_examples=25)
@given(OUTCOMES, st.integers(0, 11), st.integers(0, 50), st.sampled_from(["failed", "blocked", "cancelled"]))
def test_adding_a_failed_attempt_never_lowers_cost_per_success(ours, task, tokens, status):
    worked = played(ours, [])
    before = worked.arm()["costPerSuccess"]
    worked.attempt(worked.id(task), tokens, status)
    for metric, after in worked.arm()["costPerSuccess"].items():
        assert after["value"] is before[metric]["value"] is None or after["value"] >= before[metric]["value"]


def test_identical_arms_are_seldom_improved_and_a_halved_cost_mostly_is():
    assert simulate_claims(campaigns=200)["IMPROVED"] <= 0.05
    assert simulate_claims(campaigns=200, tasks=12, repeats=1, margin=0.9)["IMPROVED"] <= 0.05
    assert simulate_claims(campaigns=200, cost_ratio=0.5)["IMPROVED"] >= 0.8


@pytest.mark.parametrize("count", [-500, "7", {}, None])
def test_a_count_in_a_ledger_that_cannot_be_true_is_unknown(count):
    worked = WorkedExample(1)
    worked.attempt(worked.id(0), 100)
    odd = {"usage": {"input_tokens": count, "output_tokens": 0}, "source": None, "model": {}, "revision": []}
    charge = {"kind": "imported", "id": "x", "assignments": [worked.id(0)], "phase": [], "calls": [odd]}
    worked.population.apply({**charge, "seconds": 1})
    assert per_success(worked) == at_least(100)
    with pytest.raises(ValueError, match="no duration"):
        worked.population.apply({**charge, "seconds": -1})
