import csv
import json

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from context_report import InputError
from context_report.report.tabular import format_table

FRAME = pd.DataFrame(
    {
        "name": pd.array(["claude_code", None], dtype="string"),
        "n": pd.array([0, None], dtype="Int64"),
        "value": pd.array([-1.5, None], dtype="Float64"),
        "flag": pd.array([False, None], dtype="boolean"),
    }
)


def one(text, format):
    return format_table(pd.DataFrame({"text": [text]}, dtype=object), format)


def test_missing_is_not_zero_and_numbers_stay_numbers():
    assert format_table(FRAME, "csv") == "name,n,value,flag\nclaude_code,0,-1.5,false\n,,,\n"
    assert format_table(FRAME, "markdown").splitlines()[2:] == [
        "| claude_code | 0 | -1.5 | false |",
        "|  |  |  |  |",
    ]
    assert format_table(FRAME, "json").splitlines() == [
        "[",
        '{"name": "claude_code", "n": 0, "value": -1.5, "flag": false},',
        '{"name": null, "n": null, "value": null, "flag": null}',
        "]",
    ]


def test_an_empty_table_keeps_its_header():
    assert format_table(FRAME[:0], "csv") == "name,n,value,flag\n"
    assert json.loads(format_table(FRAME[:0], "json")) == []
    assert len(format_table(FRAME[:0], "markdown").splitlines()) == 2


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "  =1"])
def test_a_formula_is_quoted(text):
    assert list(csv.reader(one(text, "csv").splitlines()))[1] == [f"'{text}"]


@pytest.mark.parametrize(("format", "count"), [("csv", 2), ("json", 3), ("markdown", 3)])
def test_control_characters_are_spelled_out(format, count):
    lines = one("a\nb\r\x1b[31m\x00\x7f\x85\u2028\u202e\udc80", format).splitlines()
    assert len(lines) == count
    assert all(line.isprintable() for line in lines)


def test_json_keeps_text_exactly():
    assert json.loads(one('="a"\n\x1b é', "json")) == [{"text": '="a"\n\x1b é'}]


@pytest.mark.parametrize(
    "text", ["a|b", r"a\|b", "<img src=x>", "[a](b)", "![a](b)", "`a` *b* _c_ __d__ ~~e~~", "&amp;", "a\\"]
)
def test_markdown_shows_text_as_written(text):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(one(text, "markdown"))
    _, cell = (token for token in tokens if token.type == "inline")
    assert [(child.type, child.content) for child in cell.children] == [("text", text)]


def test_markdown_breaks_bare_links_and_mathematics():
    assert r"https\://a.example www\.a.example \$x\$" in one("https://a.example www.a.example $x$", "markdown")


def test_an_unknown_format_names_the_known_ones():
    with pytest.raises(InputError, match="csv, json, markdown"):
        format_table(FRAME, "xml")
