"""Live rows and calibrations, built with no client."""

from context_report.statement.schema import PREDICATE_TYPE, STATEMENT_TYPE
from context_report.store import CALIBRATION_FORMAT, CALIBRATION_VERSION


def live_row(attribute, result="PASSED", *, offline=(), **values):
    return {
        "attribute": attribute,
        "result": result,
        "reasoning": "A control failed." if result == "Error" else "",
        "conditions": {"evidence": "client", "clientVersion": "2.0.0", "model": "some-model"},
        "values": {"offline": {"result": "PASSED", **dict(offline)}, "disagreements": [], **values},
    }


def token_row(live, offline, attribute="cost.context_tokens", **values):
    return live_row(attribute, offline={"alwaysLoaded": offline}, alwaysLoaded=live, onDemand=0, **values)


def live_statement(name, *rows):
    return {
        "_type": STATEMENT_TYPE,
        "subject": [{"name": name}],
        "predicateType": PREDICATE_TYPE,
        "predicate": {"subjectKind": "plugin", "target": {"name": "claude_code"}, "attributes": list(rows)},
    }


def behaviour(name, observed, status="agrees", **fields):
    known = {"id": f"fault.{name}", "group": "fault", "description": f"A guard on a shell command {name}"}
    return {**known, "predicted": "runs", "observed": observed, "status": status, **fields}


def calibration(target, version, *behaviours):
    return {
        "format": CALIBRATION_FORMAT,
        "version": CALIBRATION_VERSION,
        "target": target,
        "clientVersion": version,
        "model": "scripted",
        "profile": {},
        "behaviours": list(behaviours),
        "unchecked": [],
    }
