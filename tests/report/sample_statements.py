"""Valid statements and stores to report on, hostile ones among them."""

import base64
import json

from context_report.statement.envelopes import PAYLOAD_TYPE
from context_report.statement.schema import PREDICATE_TYPE, STATEMENT_TYPE
from context_report.store import Store

HOSTILE = (
    "</script><script>window.hacked=1</script><img src=x onerror=window.hacked=1><!-- </title></details> "
    "[a](javascript:window.hacked=1) ![b](//x.invalid/b) https://x.invalid www.x.invalid @octocat #12 | `c` `` \\| {0}"
)


def row(attribute, result="PASSED", *findings, values=(), **fields):
    values = {**({"findings": list(findings)} if findings else {}), **dict(values)}
    return {"attribute": attribute, "basis": "claimed", "result": result, "reasoning": "", "values": values, **fields}


def finding(id="script-missing", severity="error", **fields):
    usual = {"path": "hooks/hooks.json", "line": 7, "message": "No guard.sh.", "fix": "Add it."}
    return {"id": id, "severity": severity, **usual, **fields}


def tokens(number, **values):
    return row("cost.context_tokens", values={"alwaysLoaded": number, "onDemand": 0, **values})


def statement(name, *rows, kind="plugin", target="claude_code"):
    predicate = {"subjectKind": kind, "target": {"name": target}, "producer": {"id": "urn:x"}, "attributes": list(rows)}
    subject = [{"name": name, "digest": {"sha256": "0" * 64}}]
    return {"_type": STATEMENT_TYPE, "subject": subject, "predicateType": PREDICATE_TYPE, "predicate": predicate}


def envelope(inner):
    payload = base64.b64encode(json.dumps(inner).encode()).decode()
    return {"payloadType": PAYLOAD_TYPE, "payload": payload, "signatures": [{"keyid": "", "sig": "AAAA"}]}


def efficacy(rule="be-brief"):
    interval = {"confidenceLevel": 0.95, "lowerBound": 0.1, "upperBound": 0.3}
    across = {"tasks": 30, "lift": 0.2, "liftCI": [-0.05, 0.45]}
    values = {"acrossTasks": across, "perRule": [{"ruleId": rule, "lift": 0.2, "liftCI": [0.1, 0.3]}]}
    return row("efficacy", values=values, estimate={"pointEstimate": 0.2, "confidenceInterval": interval})


def saying(text):
    """A statement with `text` in every place that is shown."""
    gaps = [{"part": text, "reason": text}]
    part = {"name": text, "kind": text, "path": text, "status": text, "alwaysLoaded": 3, "onDemand": 4}
    timed = {"unit": "ms", "n": 2, "percentiles": {"50": 1, "95": 2}}
    live = {
        "components": [part],
        "unmeasured": gaps,
        "unseen": gaps,
        "disagreements": [{"part": text, "profile": text, "client": text}],
    }
    return statement(
        text,
        row("conformance", "FAILED", finding(text, path=text, message=text, fix=text), finding(severity=text)),
        row("reachability", values=live, conditions={"evidence": "client", "clientVersion": text, "model": text}),
        row("decision", "Error", reasoning=text),
        row("interference", "NotAvailable", reasoning=text),
        row("fault.timeout", values={"failMode": text, "perHook": {text: {"failMode": text, "why": text}}}),
        row("x-cost.latency_ms", measurement=timed, values={"perHook": {text: timed | {"samples": [1, 2]}}}),
        tokens(3, components=[part]),
        efficacy(text),
        target=text,
    )


def store_of(path, catalogs, absent=()):
    """From a catalog's name to its statements, each at `plugins/NAME`. The `absent` entries go in every catalog."""
    store = Store.create(path)
    for catalog, statements in catalogs.items():
        entries = [{"kind": "plugin", "target": "claude_code", **entry} for entry in absent]
        for each in statements:
            name, target = each["subject"][0]["name"], each["predicate"]["target"]["name"]
            file = store.write_statement(catalog, target, name, each)
            source = {"path": f"plugins/{name}"}
            entries.append({"name": name, "target": target, "source": source, "status": "measured", "statement": file})
        store.write_entries(catalog, entries, [])
    return path
