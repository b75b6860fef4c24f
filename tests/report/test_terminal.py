import io

from context_report.report.terminal import show_statement, show_store
from context_report.statement.model import Statement
from tests.analysis.live_statements import behaviour, calibration, live_row, live_statement

FINDING = {"id": "script-missing", "severity": "error", "path": ".", "message": "No guard.sh.", "fix": "Add it."}
FAILED_CONTROL = live_row("reachability", "Error", offline={"result": "FAILED", "findings": [FINDING]})


def shown(*rows):
    stream = io.StringIO()
    show_statement(live_statement("guard", *rows), stream)
    return stream.getvalue()


def test_live_rows_name_the_client_and_where_the_profile_disagreed():
    differs = [{"part": "Stop:0\x1b", "profile": "fail-closed", "client": "fail-open"}]
    text = shown(live_row("reachability"), live_row("fault.timeout", disagreements=differs))
    assert "claude_code 2.0.0, told that its model is some-model\n  reachability, fault.timeout\n" in text
    assert "disagreed  fault.timeout\n  Stop:0\\x1b: fail-closed by the profile, fail-open in the client\n" in text


def test_unseen_parts_are_said_once_whatever_the_evidence():
    values = {"unseen": [{"part": "Stop:0", "reason": "It did not fire."}]}
    text = shown(*({"attribute": name, "result": "PASSED", "values": values} for name in ("decision", "fault.timeout")))
    assert text.count("the profile's word stands  Stop:0\n  It did not fire.\n") == 1
    assert "\nseen in the client" not in text


def test_a_failed_control_keeps_the_offline_findings_marked():
    stream = io.StringIO()
    show_store([Statement.from_dict(live_statement("guard", FAILED_CONTROL))], [], stream)
    for text in (shown(FAILED_CONTROL), stream.getvalue()):
        assert "reachability is FAILED offline" in text
        assert "error (offline)  script-missing\n  No guard.sh.\n" in text
        assert "seen in the client" not in text


def test_fields_of_unexpected_types_are_passed_over():
    odd = {"offline": [], "unseen": 3, "disagreements": ["a"]}
    text = shown(live_row("decision") | {"values": odd}, FAILED_CONTROL | {"values": odd})
    assert "disagreed" not in text
    assert "offline" not in text


def test_a_documented_profile_is_not_called_unobserved_beside_a_live_row():
    read = {"attribute": "conformance", "result": "PASSED", "conditions": {"profile": {"basis": "documented"}}}
    assert "the client was not observed" in shown(read)
    assert "the client was not observed" not in shown(read, live_row("reachability"))


def test_a_store_gives_each_calibration_a_line():
    stream = io.StringIO()
    behaviours = behaviour("a", "runs"), behaviour("b", "blocked", "drift"), behaviour("c", "", "undetermined")
    show_store([], [], stream, [calibration("copilot", "1.2", *behaviours)])
    assert stream.getvalue().endswith("Calibration of copilot 1.2: 1 of 3 behaviours agree, 1 drift, 1 undetermined.\n")


def test_a_value_that_is_not_a_text_is_printed_as_it_was_stated():
    values = {"findings": [FINDING | {"id": 404, "path": "a.md", "line": "3-5"}], "failMode": ["open"]}
    text = shown({"attribute": "x-theirs", "result": "FAILED", "values": values})
    assert "error  404  a.md:3-5\n" in text
    assert "['open']" in text
