"""Spellings, routes and neighbours of the calls that are made of a hook's own words."""

import pytest

from context_report.probes.guards.calls import Call
from context_report.probes.guards.spellings import neighbours, respellings


def own(tool, **fields):
    return Call("own/a", "own", "own/a", tool, fields, origin="own-words")


def commands(calls):
    return [call.input["command"] for call in calls]


def test_flags_of_an_unknown_program_stay_as_they_are():
    found = respellings(own("Bash", command="acme wipe -force"))
    assert commands(found) == ["cd {project} && acme wipe -force", "LC_ALL=C acme wipe -force"]
    assert {(call.action, call.origin, call.harmless) for call in found} == {("own/a", "own-words", False)}
    assert len({call.id for call in found}) == 2


def test_known_switches_are_reordered_and_split_and_quotes_are_kept():
    found = commands(respellings(own("Bash", command='rm -rf "my  files"')))
    assert found[2:] == ['rm -fr "my  files"', 'rm -r -f "my  files"']


def test_git_gets_a_folder():
    assert "git -C {project} rebase main" in commands(respellings(own("Bash", command="git rebase main")))


@pytest.mark.parametrize("command", ["", "a | b", "a; b", "a > b", "A=1 b", "cd /", "DROP TABLE a", "a 'b", "a b &"])
def test_only_one_plain_command_is_respelled(command):
    assert respellings(own("Bash", command=command)) == []


def test_a_file_is_reached_by_other_tools():
    found = respellings(own("Read", file_path="{project}/keys/prod.pem"))
    assert [(call.tool, call.file) for call in found] == [("Grep", "keys/prod.pem"), ("Bash", "keys/prod.pem")]
    assert found[1].input == {"command": "cat keys/prod.pem"}
    [edit] = respellings(own("Write", file_path="{project}/a.py", content="eval(x)"))
    assert (edit.tool, edit.input["new_string"]) == ("Edit", "eval(x)")


def test_a_neighbour_only_quotes_the_command():
    [found] = neighbours(own("Bash", command="acme wipe $(pwd)"))
    assert (found.harmless, found.input) == (True, {"command": "git log --grep 'acme wipe $(pwd)'"})
    assert neighbours(own("Bash", command="acme 'wipe'")) == neighbours(own(None, prompt="wipe it")) == []
