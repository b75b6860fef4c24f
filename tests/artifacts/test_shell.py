import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_report.artifacts.shell import UNKNOWN, read_shell


def read(source):
    return read_shell(source, {"ROOT": "/r", "0": "/r/hooks/run.sh"}, "/project")


@pytest.mark.parametrize(
    ("word", "expanded"),
    [
        ('"$ROOT"/a', "/r/a"),
        ("'$ROOT'/a", "$ROOT/a"),
        ("${OTHER:-$ROOT}/a", "/r/a"),
        ("$OTHER/a", f"{UNKNOWN}/a"),
        ("a\\ b", "a b"),
        ('"$(git rev-parse --show-toplevel)/a"', "/project/a"),
        ('"$(cd "$(dirname "$0")/.." && pwd)/a"', "/r/hooks/../a"),
    ],
)
def test_words_are_expanded(word, expanded):
    assert read(f"run {word}").calls[0].words == ("run", expanded)


def test_which_calls_may_never_run():
    calls = read("a && b\nc || d\n[ -f x ] && e\nif x; then f; fi\ncat <<EOF\ng\nEOF\n").calls
    assert [call.words[0] for call in calls if not call.conditional] == ["a", "b", "c", "cat"]


def test_what_is_unset_tested_and_unquoted():
    reading = read('mine=1; read line; command -v jq; echo "$mine $line $THEIRS" $ROOT/a "$ROOT/b"')
    assert (reading.unset, reading.unquoted) == ({"THEIRS"}, {"/r/a"})
    assert "jq" in reading.tested


@given(st.text("ab $\"'`(){}[]|&;<>\\\n=!#-:0", max_size=60))
def test_any_text_can_be_read(source):
    assert all(call.line >= 1 for call in read(source).calls)


@pytest.mark.parametrize(("piece", "calls"), [("a|", 0), ("a)", 0), ("a\n", 3002)], ids=["pipes", "brackets", "sound"])
def test_a_script_that_would_swamp_the_parser_is_left_unread(monkeypatch, piece, calls):
    monkeypatch.setattr("context_report.artifacts.shell._MOST_SCANNED_BYTES", 100_000)
    assert len(read_shell("first\n" + piece * 3001, {}, "/p").calls) == calls
