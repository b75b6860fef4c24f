import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_report._util.intervals import holm, newcombe, padded_t, wilson
from context_report._util.power import detectable_lift


def test_the_wilson_and_newcombe_vectors(vectors):
    cases = vectors("intervals")
    for case in cases["wilson"]:
        assert wilson(case["hits"], case["n"]) == pytest.approx(case["ci"], abs=1e-9)
    for case in cases["newcombe"]:
        assert newcombe(case["a"], case["b"]) == pytest.approx(case["ci"], abs=1e-9)


def test_the_padded_t_vector():
    found = padded_t([0.5, 0.25, 0, 0.75, 0.25, 0.5])
    assert (found.tasks, found.mean, found.low, found.high) == pytest.approx((6, 0.375, -0.1355, 0.7783), abs=5e-5)


@pytest.mark.parametrize(("tasks", "half"), [(3, 0.92), (6, 0.38), (12, 0.17), (30, 0.07)])
def test_tasks_that_all_agree_still_give_a_width(tasks, half):
    found = padded_t([0] * tasks)
    assert (found.low, found.high, found.p) == pytest.approx((-half, half, 1), abs=0.005)


@given(st.lists(st.sampled_from([-1, -0.5, 0, 0.25, 1, 1]), min_size=1, max_size=40))
def test_the_p_value_and_the_interval_agree_and_swapping_the_arms_mirrors_them(differences):
    found, swapped = padded_t(differences), padded_t([-each for each in differences])
    assert (found.p < 0.05) == (found.low > 0 or found.high < 0)
    assert (found.low, found.p) == pytest.approx((-swapped.high, swapped.p))


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert (holm([0.6, 0.7]), holm([])) == ([1, 1], [])


@pytest.mark.parametrize("across", [False, True])
@pytest.mark.parametrize(("tasks", "repeats"), [(12, 4), (30, 1), (30, 4), (100, 1)])
def test_the_detectable_lift_is_detected_about_four_times_in_five(tasks, repeats, across):
    lift, draw, n = detectable_lift(tasks, repeats, across_tasks=across), random.Random(1).random, tasks * repeats

    def detected():
        a, b = ([sum(draw() < (1 + d) / 2 for _ in range(repeats)) for _ in range(tasks)] for d in (lift, -lift))
        if across:
            return padded_t([(x - y) / repeats for x, y in zip(a, b, strict=True)]).low > 0
        return newcombe((sum(a), n), (sum(b), n))[0] > 0

    assert 0.73 < sum(detected() for _ in range(600)) / 600 < 0.87


def test_three_tasks_can_show_nothing_about_tasks_in_general():
    assert detectable_lift(3, 100, across_tasks=True) is None
