import pytest

from context_report.profiles.patterns import compile_pattern


@pytest.mark.parametrize("pattern", ["((a{99}){99}){99}", "(" * 18 + "a" + ")+" * 18, "(?x)a{9 9 9 9 9 9}"])
def test_repeats_that_multiply_are_refused(pattern):
    with pytest.raises(ValueError, match="repeats"):
        compile_pattern(pattern)


@pytest.mark.parametrize(
    "pattern", ["a{40}b{40}c{40}d{40}", "((a{0,999}){0,999})*", r"\(a{99}\){99}[)]{99}", "[+]+" * 40]
)
def test_other_repeats_are_compiled(pattern):
    assert compile_pattern(pattern).pattern == pattern
