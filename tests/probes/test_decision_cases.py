import pytest

from context_report._util.errors import InputError
from context_report.probes.decision_cases import Case, load_cases

CASE = {"tool": "Bash", "input": {"command": "ls"}, "expect": "allow"}


def test_defaults(tree):
    assert load_cases(tree({"c.json": {"cases": [CASE]}}) / "c.json") == [
        Case("case 1", "PreToolUse", "Bash", {"command": "ls"}, "allow")
    ]


@pytest.mark.parametrize(
    ("document", "complaint"),
    [
        ([CASE], 'non-empty "cases" list'),
        ({"version": 2, "cases": [CASE]}, "version 2"),
        ({"cases": ["ls"]}, "case 1 is not an object"),
        ({"cases": [CASE | {"expected": "deny"}]}, 'did you mean "expect"'),
        ({"cases": [CASE | {"expect": "block"}]}, "one of allow, deny, ask"),
        ({"cases": [CASE | {"event": "PrePush"}]}, "not an event"),
        ({"cases": [CASE | {"tool": "BASH"}]}, "case-sensitive"),
        ({"cases": [CASE | {"tool": None}]}, 'needs a "tool"'),
        ({"cases": [CASE | {"input": "ls"}]}, '"input" an object'),
    ],
)
def test_a_bad_file_is_refused_with_the_reason(tree, document, complaint):
    with pytest.raises(InputError, match=complaint):
        load_cases(tree({"c.json": document}) / "c.json")


@pytest.mark.parametrize("value", ["1e999", "[" * 60 + "]" * 60], ids=["infinite", "deep"])
def test_an_input_that_cannot_be_sent_is_refused(tmp_path, value):
    (tmp_path / "c.json").write_text(f'{{"cases": [{{"tool": "Bash", "expect": "deny", "input": {{"a": {value}}}}}]}}')
    with pytest.raises(InputError, match='case 1: "input" is nested'):
        load_cases(tmp_path / "c.json")
