"""The registry of findings matches the code that reports them."""

import ast
import pickle
from pathlib import Path

import pytest

import context_report
from context_report.statement import finding_ids
from context_report.statement.finding_ids import FindingId, find_finding, near_matches
from context_report.statement.findings import SEVERITIES


@pytest.fixture(scope="module")
def nodes():
    """Every syntax node of the package outside the registry, with its file."""
    files = set(Path(context_report.__file__).parent.rglob("*.py")) - {Path(finding_ids.__file__)}
    return [(file, node) for file in files for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))]


def test_every_registered_finding_is_used(nodes):
    attributes = [node for _, node in nodes if isinstance(node, ast.Attribute)]
    used = {node.attr for node in attributes if isinstance(node.value, ast.Name) and node.value.id == "FindingId"}
    assert set(FindingId.__members__) - used == set()


def test_no_finding_is_made_from_a_string_literal(nodes):
    def scoped(file, name):
        """Private functions of one name, in different files, may take the id in different positions."""
        return (file, name) if name.startswith("_") else name

    id_positions = {"Finding": 0}
    for file, function in nodes:
        if isinstance(function, ast.FunctionDef):
            parameters = [each for each in function.args.args if each.arg != "self"]
            types = [ast.unparse(each.annotation) if each.annotation else "" for each in parameters]
            if "FindingId" in types:
                id_positions[scoped(file, function.name)] = types.index("FindingId")
    assert len(id_positions) > 5

    literals = []
    for file, call in nodes:
        if not isinstance(call, ast.Call) or len(call.args) + len(call.keywords) < 3:
            continue
        position = id_positions.get(scoped(file, ast.unparse(call.func).rpartition(".")[2]))
        if position is not None:
            ids = call.args[position : position + 1] + [each.value for each in call.keywords if each.arg == "id"]
            literals += [(file, call.lineno) for id in ids if isinstance(id, ast.Constant | ast.JoinedStr)]
    assert literals == []


def test_each_declaration_is_complete():
    assert len(FindingId.__members__) == len(FindingId)
    for finding in FindingId:
        assert finding == finding.name.lower().replace("_", "-")
        assert finding.severities == tuple(each for each in SEVERITIES if each in finding.severities) != ()
        assert finding.meaning.endswith(".")
        assert finding.fix.endswith(".")


def test_a_finding_is_found_by_its_id():
    assert find_finding("script-crlf") is FindingId.SCRIPT_CRLF
    assert find_finding("SCRIPT_CRLF") is None
    assert pickle.loads(pickle.dumps(FindingId.SCRIPT_CRLF)) is FindingId.SCRIPT_CRLF


@pytest.mark.parametrize("typed", ["script-clrf", "SCRIPT_CRLF", "crlf"])
def test_the_nearest_id_comes_first(typed):
    assert near_matches(typed)[0] == "script-crlf"


@pytest.mark.parametrize("typed", ["", "zzzzzz"])
def test_nothing_is_near_to_nonsense(typed):
    assert near_matches(typed) == []
