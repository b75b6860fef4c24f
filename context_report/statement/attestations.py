"""The in-toto statements that are not about an artifact: those of an audit and of a campaign."""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from context_report._util.text import short
from context_report._util.validation import problems_against
from context_report.statement.digests import is_within, scan
from context_report.statement.schema import validate

AUDIT = "urn:context-report:audit:v1"
CAMPAIGN = "urn:context-report:campaign:v1"

_SCHEMAS = {AUDIT: "audit-statement.schema.json", CAMPAIGN: "campaign-statement.schema.json"}


def attestation_type(statement: Any) -> str | None:
    """Return the predicate type if the document is an audit's or a campaign's statement, and otherwise None."""
    given = statement.get("predicateType") if isinstance(statement, dict) else None
    return given if isinstance(given, str) and given in _SCHEMAS else None


def problems_of(statement: Any) -> list[str]:
    """Return what keeps a document from being a valid statement of any of our three types."""
    kind = attestation_type(statement)
    return problems_against(Path(__file__).with_name(_SCHEMAS[kind]), statement) if kind else validate(statement)


def unlike_files(statement: Mapping[str, Any], folder: Path) -> Iterator[str]:
    """Describe each file in `folder` that is not as the statement's subjects say."""
    for subject in statement["subject"]:
        path = folder / subject["name"]
        if "\0" in subject["name"] or not (is_within(path, folder) and path.is_file()):
            yield f"{short(subject['name'])}: there is no such file in {folder}"
        elif scan(path).digests()["sha256"] != subject["digest"]["sha256"]:
            yield f"{short(subject['name'])}: {_how_it_differs(path, subject['digest']['sha256'])}"


def _how_it_differs(path: Path, sha256: str) -> str:
    with_lf = hashlib.sha256()
    with path.open("rb") as file:
        for line in file:
            with_lf.update(line.replace(b"\r\n", b"\n"))
    if with_lf.hexdigest() == sha256:
        return "its line endings were turned to CRLF; restore LF, and mark it `-text` in .gitattributes"
    return "its content differs (sha256)"
