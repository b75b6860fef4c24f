"""Other packages' probes, found through real entry points: a `.dist-info` folder on the path."""

import json
import logging
import pickle
import sys
import tomllib
from dataclasses import replace

import pytest

from context_report import produce_statement, validate
from context_report.probes import registry
from context_report.probes.assembly import draft
from context_report.probes.options import Options
from context_report.statement.digests import input_hash

IMPORTS = "import sys\nfrom context_report import *\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(entry_points, code, module="demo_probe"):
        metadata = tmp_path / "site" / "demo-1.0.dist-info"
        metadata.mkdir(parents=True)
        (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n")
        lines = [f"{name} = {value}" for name, value in entry_points.items()]
        (metadata / "entry_points.txt").write_text("\n".join([f"[{registry.ENTRY_POINT_GROUP}]", *lines]))
        (metadata.parent / f"{module}.py").write_text(code)
        monkeypatch.syspath_prepend(metadata.parent)
        registry.installed_probes.cache_clear()

    yield install
    registry.installed_probes.cache_clear()
    for module in ("demo_probe", "license_probe"):
        sys.modules.pop(module, None)


@pytest.fixture
def license_probe(install, examples):
    folder = examples / "license-probe"
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    code = (folder / "license_probe.py").read_text()
    install(project["entry-points"][registry.ENTRY_POINT_GROUP], code, "license_probe")


@pytest.fixture
def rows(examples):
    def rows(**options):
        statement = produce_statement(subject=examples / "commit-message", **options)
        assert validate(statement) == []
        return {row["attribute"]: row for row in statement["predicate"]["attributes"]}

    return rows


def test_the_example_package_adds_its_row_and_changes_no_other(rows, request):
    before = rows()
    request.getfixturevalue("license_probe")
    after = rows()
    added = after.pop("x-license")
    assert after == before
    assert (added["result"], added["values"]["files"]) == ("WARNED", [])
    assert added["conditions"] == {"methodVersion": 1, "evidence": "static"}
    assert registry.registered_probes()[-1].package == "demo 1.0"
    assert rows(target="nobody")["x-license"]["result"] == "NotAvailable"


@pytest.mark.usefixtures("license_probe")
def test_an_added_row_is_shown_and_derived_again(cli, examples, tmp_path):
    subject, out = examples / "commit-message", tmp_path / "statement.json"
    assert cli("produce", "--subject", subject, "--out", out)[0] == 0
    for form in ("text", "markdown", "sarif", "html"):
        assert "It has no license file." in cli("show", out, "--format", form)[1]
    code, report, _ = cli("verify", out, "--subject", subject, "--rederive")
    assert (code, "x-license" in report) == (0, True)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("1 / 0", "crashed (ZeroDivisionError)"),
        ("sys.exit(1)", "crashed (SystemExit)"),
        ("{'result': 'PASSED'}", "a dict is not a Row"),
        ("Row('conformance', 'PASSED')", "its attribute is 'conformance'"),
        ("Row('x-demo', 'GREAT')", "/result"),
        ("Row('x-demo', 'NotAvailable')", "reasoning"),
        ("Row('x-demo', 'PASSED', values=Values(extra={'a': float('nan')}))", "JSON"),
        ("Row('x-demo', 'PASSED', inputs=[object()])", "JSON"),
    ],
)
def test_a_probe_that_misbehaves_costs_only_its_own_row(install, rows, body, cause):
    before = rows()
    install({"x-demo": "demo_probe:measure"}, f"{IMPORTS}def measure(context): return {body}")
    after = rows()
    added = after.pop("x-demo")
    assert (after, added["result"]) == (before, "Error")
    assert "demo 1.0" in added["reasoning"]
    assert cause in added["reasoning"]


@pytest.mark.parametrize(
    ("name", "definition", "cause"),
    [
        ("x-demo", "import nothing_of_this_name", "ModuleNotFoundError"),
        ("x-demo", "probe = 3", "must be a Probe"),
        ("conformance", "probe = print", "must be `x-`"),
        ("x-decision", "probe = print", "own rows"),
        ("x-demo", "probe = Probe('x-demo', print, method_version=0)", "method_version"),
    ],
)
def test_a_probe_that_cannot_be_used_is_left_out_with_a_warning(install, rows, caplog, name, definition, cause):
    before = rows()
    install({name: "demo_probe:probe"}, IMPORTS + definition)
    with caplog.at_level(logging.WARNING, "context_report"):
        assert rows() == before
    assert f"The probe {name} (demo_probe:probe) is left out" in caplog.text
    assert cause in caplog.text


def test_a_row_is_added_once_and_a_probe_that_prints_does_not_spoil_the_output(install, cli, examples):
    code = IMPORTS + "probe = Probe('x-demo', lambda context: print('hello') or Row('x-demo', 'PASSED'))"
    install({"one": "demo_probe:probe", "two": "demo_probe:probe"}, code)
    out = cli("produce", "--subject", examples / "commit-message")[1]
    assert [row["attribute"] for row in json.loads(out)["predicate"]["attributes"]][10:] == ["efficacy", "x-demo"]


def test_a_timed_probe_waits_for_the_end_and_its_draft_can_change_process(install, examples):
    code = IMPORTS + "probe = Probe('x-demo', lambda context: Row('x-demo', 'PASSED'), 3, timed=True)"
    install({"demo": "demo_probe:probe"}, code)
    untimed = draft(examples / "commit-message", None, "claude_code", Options())
    assert (untimed.needs_timing, "x-demo" in untimed.rows) == (True, False)
    assert pickle.loads(pickle.dumps(untimed)).finish_statement().rows["x-demo"].method_version == 3


def test_the_method_version_is_recorded_everywhere_and_hashed_from_2_on(examples, rows, monkeypatch):
    statement = produce_statement(subject=examples / "commit-message")
    first = rows()
    assert "conditions" not in first.pop("efficacy")
    for attribute, row in first.items():
        assert row["conditions"]["methodVersion"] == registry.BUILT_IN[attribute].method_version
    leading = statement["subject"][0]["digest"]["sha256"], "claude_code", None
    settings = statement["predicate"]["configuration"][0]["digest"]["sha256"]
    assert first["decision"]["inputHash"] == input_hash(*leading, "decision", "skill", {"methodVersion": 2})
    monkeypatch.setitem(registry.BUILT_IN, "conformance", replace(registry.BUILT_IN["conformance"], method_version=1))
    second = rows()
    assert second["conformance"]["inputHash"] == input_hash(*leading, "conformance", settings)
    assert second["reachability"] == first["reachability"]
