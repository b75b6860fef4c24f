import pytest

from context_report._util.stats import percentile, summarise


def test_the_v01_measurements_hold(vectors):
    for case in vectors("intervals")["measurements"]:
        got, expected = summarise(case["samples"], "ms"), case["measurement"]
        assert got.pop("percentiles") == expected.pop("percentiles")
        assert got == pytest.approx(expected)


def test_no_samples_is_an_error_and_never_zero():
    with pytest.raises(ValueError, match="at least one"):
        percentile([], 50)
