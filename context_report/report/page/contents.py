"""The data that the page shows. A figure that is not known is null."""

from context_report._util.text import one_line
from context_report.analysis.live import is_live
from context_report.report.overview import Account, Reading, evidence, said
from context_report.report.page.series import charts
from context_report.report.summary import summarise_calibration, summarise_row
from context_report.statement.fields import Line, as_count, as_number, nested, records
from context_report.statement.model import MEASURED
from context_report.statement.schema import ATTRIBUTES, extension_attribute


def page_contents(reading: Reading) -> Line:
    items = [*map(_measured, reading.accounts), *map(_unmeasured, reading.unmeasured_entries)]
    catalogs = {item["catalog"] for item in items} - {""}
    if reading.is_store:
        title = catalogs.pop() if len(catalogs) == 1 else "Measured artifacts"
    else:
        title = reading.accounts[0].name
    # Most rows of a store say the same as many others, so each is written once and named by its index.
    rows: dict[tuple[str, ...], int] = {}
    for item in items:
        item["rows"] = [rows.setdefault(row, len(rows)) for row in item["rows"]]
    return {
        "title": title,
        "isStore": reading.is_store,
        "attributes": ATTRIBUTES,
        "rows": list(rows),
        "items": items,
        "calibrations": [one_line(summarise_calibration(each)) for each in reading.calibrations],
    }


def _unmeasured(entry: Line) -> Line:
    return {
        **{key: said(entry, key) for key in ("name", "kind", "target", "catalog")},
        "status": said(entry, "status", "(no status)"),
        "reason": said(entry, "reason", "No reason is given."),
        "rows": [],
    }


def _measured(account: Account) -> Line:
    tokens, latency = _row(account, "cost.context_tokens"), _row(account, "cost.latency_ms")
    severities = [problem.severity for problem in account.problems]
    counts_known = any(row["result"] in MEASURED for row in account.rows) or bool(severities)
    return {
        "id": one_line(account.file),
        "name": account.name,
        "kind": account.kind,
        "target": account.target,
        "catalog": one_line(account.catalog or ""),
        "signed": account.signed,
        "errors": severities.count("error") if counts_known else None,
        "warnings": severities.count("warning") if counts_known else None,
        "tokens": as_count(nested(tokens, "values").get("alwaysLoaded")),
        "p95": as_number(nested(_in_ms(latency), "percentiles").get("95")),
        "atLeast": [
            key for key, row in (("tokens", tokens), ("p95", latency)) if nested(row, "values").get("lowerBound")
        ],
        "rows": [
            (row["attribute"], row["result"], one_line(summarise_row(row)), evidence(row), row["basis"])
            for row in account.rows
        ],
        "findings": [
            [each.severity, each.id, each.place, each.message, each.fix, ", ".join(each.rows)]
            for each in account.problems
        ],
        "unmeasured": account.gaps("unmeasured"),
        "unseen": account.gaps("unseen"),
        "disagreements": account.disagreements,
        "cautions": account.cautions,
        "components": [
            [said(each, key) for key in ("name", "kind", "path", "status")]
            for each in records(nested(_row(account, "reachability"), "values"), "components")
        ],
        "charts": charts([row for row in account.rows if row["result"] in MEASURED]),
        "facts": _facts(account),
    }


def _row(account: Account, attribute: str) -> Line:
    """The measured row of that name, or the `x-` row that stands in for it."""
    names = attribute, extension_attribute(attribute)
    return next((row for row in account.rows if row["attribute"] in names and row["result"] in MEASURED), {})


def _in_ms(row: Line) -> Line:
    measurement = nested(row, "measurement")
    return measurement if measurement.get("unit") == "ms" else {}


def _facts(account: Account) -> list[tuple[str, str]]:
    predicate, source = account.statement["predicate"], nested(account.entry, "source")
    conditions = [nested(row, "conditions") for row in account.rows]
    live = [nested(row, "conditions") for row in account.rows if is_live(row)]
    producer = predicate["producer"]
    facts = {
        "Source": [said(source, key) for key in ("url", "commit", "path")],
        "Client version": [
            said(nested(predicate["target"], "annotations"), "clientVersion"),
            *(said(each, "clientVersion") for each in live),
        ],
        "Profile calibrated on": [said(nested(each, "profile"), "clientVersion") for each in conditions],
        "Model": [said(each, "model") for each in conditions],
        "Sandbox": [said(each, "sandbox") for each in conditions],
        "Tokenizer": [said(each, "tokenizer") for each in conditions],
        "Timed on": [said(nested(row, "environment"), "platform") for row in account.rows],
        "Producer": [producer["id"], *(f"{name} {version}" for name, version in producer.get("version", {}).items())],
        "Finished": [said(nested(predicate, "metadata"), "finishedOn")],
        "SHA-256": [said(account.statement["subject"][0]["digest"], "sha256")],
        "Statement": [account.file],
    }
    return [(name, one_line(", ".join(dict.fromkeys(filter(None, each))))) for name, each in facts.items() if any(each)]
