"""Finding a limit from the sizes that pass, or from how much of a text arrives."""

import pytest

from context_report.calibration.limit_search import kept_end, kept_start, largest_passing, numbered_text


@pytest.mark.parametrize("limit", [100, 101, 1023, 1024, 1025, 4000])
@pytest.mark.parametrize("width", [1, 3])
def test_a_limit_is_found_exactly_wherever_the_hints_are(limit, width):
    assert largest_passing(lambda sizes: [size for size in sizes if size <= limit], [1024, 4999], width) == limit
    assert largest_passing(lambda sizes: sizes, [1024], width) is None


def test_a_cut_is_read_off_the_numbered_text():
    text = numbered_text("zlabelz", 5000)
    assert kept_start("zlabelz", 5000, f"zlabelz, and {text[:1234]}…") == 1234
    assert kept_end("zlabelz", 5000, f"{text[:50]}…{text[-777:]}\n") == 777
    assert (kept_start("zlabelz", 5000, "nothing"), kept_end("zlabelz", 5000, text[:4000])) == (0, 0)
