import pytest
from durations import parse


def test_units_add_up():
    assert parse("1h30m5s") == 5405


def test_other_text_is_refused():
    with pytest.raises(ValueError, match="not a duration"):
        parse("soon")
