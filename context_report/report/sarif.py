"""Renders a report in SARIF 2.1.0, with a result for each finding and a notification for what was not measured.

A FAILED or WARNED row that no finding explains is one result at the subject; for `efficacy`, only the verdict `harms`
is. A fetched entry's files are in another repository, and are listed under `remote-entries/NAME/`.

Fingerprints stay the same when a line moves or a figure in the message changes. GitHub reads only
`primaryLocationLineHash`, which `check` computes from the line's text as GitHub's upload action does. `show` has no
files to read, so it gives the finding's own fingerprint.
"""

import hashlib
import json
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from context_report._util.errors import InputError
from context_report._util.files import dump_json
from context_report._util.text import encodable, one_line
from context_report._version import __version__
from context_report.report.inputs import ReportedStatement, ReportInput
from context_report.report.line_hashes import file_line_hashes
from context_report.statement.finding_ids import find_finding
from context_report.statement.findings import NOT_FILES, SEVERITIES
from context_report.statement.guard_summary import GuardSummary
from context_report.statement.overview import MergedFinding, merged
from context_report.store import slug

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_ROW_LEVELS = {"Error": "error", "NotAvailable": "warning", "NotApplicable": "none"}
_GITHUB_FINGERPRINT = "primaryLocationLineHash"
_REMOTE_FOLDER = "remote-entries"
_MAX_NAMED = 5
_MAX_SLIPS = 50
_MAX_LINE = 2**31 - 1

_Json = dict[str, Any]


class _SubjectPaths(NamedTuple):
    """Where a subject is, from the repository's root, and the folder that its findings are relative to."""

    subject: str
    folder: str


def sarif_report(report: ReportInput, subject: Path | None, root: Path | None = None) -> str:
    """Return the SARIF log.

    `subject` is where a single statement's subject lies in the repository. `root` is the repository's folder, if its
    files are known to be those that were measured.
    """
    if subject and report.is_store:
        raise InputError("a store records where each of its subjects is; leave out --subject")
    by_rule: dict[str, list[MergedFinding]] = {}
    for reported in report.statements:
        for finding in reported.findings:
            by_rule.setdefault(finding.id, []).append(finding)
    own = [merged(finding) for finding in report.findings]
    for finding in own:
        by_rule.setdefault(finding.id, []).append(finding)
    indexes = {id: index for index, id in enumerate(sorted(by_rule))}
    results = list(_repository_results(own, indexes))
    for reported in report.statements:
        results += _results(reported, subject, indexes)
    if root:
        _use_line_hashes(results, root)
    notifications = list(_notifications(report))
    run = {
        "tool": {
            "driver": {
                "name": "context-report",
                "version": __version__,
                "rules": [_rule(id, by_rule[id]) for id in indexes],
            }
        },
        "invocations": [
            {
                "executionSuccessful": all(each["level"] != "error" for each in notifications),
                "toolExecutionNotifications": notifications,
            }
        ],
        "results": results,
    }
    return dump_json({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _message(text: str) -> dict[str, str]:
    """Return a message object. Even in SARIF's plain text, braces are placeholders and `[text](target)` is a link."""
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "] (")}


def _rule(id: str, findings: Sequence[MergedFinding]) -> _Json:
    """Describe one of our ids from the registry, and any other from the findings that have it."""
    rows = sorted({row for finding in findings for row in finding.rows})
    registered = find_finding(id)
    if registered:
        description, fixes, severities = registered.meaning, [registered.fix], registered.severities
    else:
        noun = "rows" if len(rows) > 1 else "row"
        description = f"Found in the {noun} {', '.join(rows)}. Each result gives its own cause."
        fixes = list(dict.fromkeys(finding.fix for finding in findings if finding.fix))[:_MAX_NAMED]
        severities = tuple(finding.severity for finding in findings)
    return {
        "id": id,
        "shortDescription": _message(_first_sentence(description) if registered else id),
        "fullDescription": _message(description),
        "help": _message("\n".join([description, *(f"Fix: {fix}" for fix in fixes)])),
        "defaultConfiguration": {"level": min(severities, key=SEVERITIES.index)},
        "properties": {"tags": rows},
    }


def _first_sentence(text: str) -> str:
    return re.split(r"(?<=\.) ", text, maxsplit=1)[0]


def _repository_results(findings: Sequence[MergedFinding], rule_indexes: Mapping[str, int]) -> Iterator[_Json]:
    occurrences: Counter[str] = Counter()
    for finding in findings:
        result = _result(finding, f"{finding.message} Fix: {finding.fix}", finding.path, finding.line, rule_indexes)
        yield {**result, "partialFingerprints": _fingerprints([], finding, finding.path, occurrences)}


def _results(reported: ReportedStatement, subject: Path | None, rule_indexes: Mapping[str, int]) -> Iterator[_Json]:
    paths = _subject_paths(reported, subject)
    about = {
        "subject": reported.name,
        "target": reported.target,
        "catalog": reported.catalog,
        "repository": reported.origin.url,
    }
    properties = {key: one_line(value) for key, value in about.items() if value}
    occurrences: Counter[str] = Counter()
    for finding in reported.findings:
        path = _finding_path(finding, paths)
        text = _result_text(reported, finding, path)
        yield {
            **_result(finding, text, path or paths.subject, finding.line if path else None, rule_indexes),
            "partialFingerprints": _fingerprints([reported.file, _label(reported)], finding, path, occurrences),
            "properties": {**properties, "rows": finding.rows},
        }


def _result(finding: MergedFinding, text: str, path: str, line: int | None, rule_indexes: Mapping[str, int]) -> _Json:
    location = {
        "artifactLocation": {"uri": _uri(path), "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": min(line, _MAX_LINE) if line else 1},
    }
    return {
        "ruleId": finding.id,
        "ruleIndex": rule_indexes[finding.id],
        "level": finding.severity,
        "message": _message(text),
        "locations": [{"physicalLocation": location}],
    }


def _finding_path(finding: MergedFinding, paths: _SubjectPaths) -> str | None:
    """Return a finding's path from the repository's root, or None if it lies outside."""
    if finding.path in NOT_FILES:
        return paths.subject
    return _inside_root(posixpath.join(paths.folder, finding.path))


def _result_text(reported: ReportedStatement, finding: MergedFinding, path: str | None) -> str:
    text = f"{_label(reported)}: {finding.message}"
    if finding.fix:
        text += f" Fix: {finding.fix}"
    if path is None:
        text += f" It is at {finding.place}, outside the repository."
    if reported.origin.url:
        text += f" The file is in {one_line(reported.origin.url)}."
    return text


def _fingerprints(owner: Sequence[object], finding: MergedFinding, path: str | None, seen: Counter[str]) -> _Json:
    """Neither the line nor a figure in the message is part of it: both move while the fault stays."""
    message = re.sub(r"\d[\d,.]*", "0", finding.message)
    identity = [*owner, finding.id, path, message]
    digest = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]
    seen[digest] += 1
    return dict.fromkeys(("contextReportFinding/v1", _GITHUB_FINGERPRINT), f"{digest}:{seen[digest]}")


def _use_line_hashes(results: Sequence[_Json], root: Path) -> None:
    """Give each result that lies on a line of a file the fingerprint that GitHub would compute for that line."""
    hashes_of = cache(partial(file_line_hashes, root))
    for result in results:
        location = result["locations"][0]["physicalLocation"]
        hashes, line = hashes_of(unquote(location["artifactLocation"]["uri"])), location["region"]["startLine"]
        if line <= len(hashes):
            result["partialFingerprints"][_GITHUB_FINGERPRINT] = hashes[line - 1]


def _label(reported: ReportedStatement) -> str:
    return f"{reported.name} for {reported.target}"


def _subject_paths(reported: ReportedStatement, subject: Path | None) -> _SubjectPaths:
    """Locate a subject by the path that the user gave, or else by its catalog entry, or else by its name."""
    is_file = _is_one_file(reported)
    if subject:
        path = _inside_root(Path(os.path.relpath(subject)).as_posix())
        if path is None:
            raise InputError(f"{subject}: is outside the working folder; run this from the repository's root")
        if os.path.exists(subject):
            is_file = os.path.isfile(subject)
    elif reported.origin.path:
        path = _inside_root(encodable(reported.origin.path)) or "."
        if "url" in reported.origin.stated:  # Its files are not the catalog's, and must not be taken for them.
            path = posixpath.normpath(f"{_REMOTE_FOLDER}/{slug(reported.name)}/{path}")
    elif is_file:
        path = _inside_root(posixpath.basename(reported.name)) or "."
    else:
        path = "."
    return _SubjectPaths(path, posixpath.dirname(path) if is_file else path)


def _is_one_file(reported: ReportedStatement) -> bool:
    """The tree digest of one file follows from its `sha256`. Without that digest, the kind has to tell."""
    digests = reported.statement.subject.digest or {}
    if "sha256-tree-v1" not in digests:
        return reported.kind in ("instruction-file", "subagent")
    records = (f"{kind}\0\0{digests.get('sha256')}\0" for kind in ("file", "executable"))
    return any(hashlib.sha256(record.encode()).hexdigest() == digests["sha256-tree-v1"] for record in records)


def _inside_root(path: str) -> str | None:
    """Return a path in its normal form, or None if it is absolute or leads out of the root."""
    path = posixpath.normpath(path)
    return None if path.split("/")[0] in ("", "..") else path


def _uri(path: str) -> str:
    return quote(path, errors="backslashreplace")


def _notifications(report: ReportInput) -> Iterator[_Json]:
    """Yield a notification for each notice. Subjects that have the same notice share one."""
    subjects: dict[tuple[str, str], list[str]] = {}
    for reported in report.statements:
        for notice in _notices(reported):
            subjects.setdefault(notice, []).append(_label(reported))
    for entry in report.unmeasured_entries:
        level = "error" if entry.status == "error" else "warning"
        text = one_line(f"The entry is {entry.status or 'not measured'}. {entry.reason}")
        subjects.setdefault((level, text), []).append(one_line(f"{entry.name} for {entry.target or 'every target'}"))
    if report.signature_notice:
        yield {"level": "warning", "message": _message(report.signature_notice)}
    for (level, text), names in subjects.items():
        more = f" and {len(names) - _MAX_NAMED:,} more" if len(names) > _MAX_NAMED else ""
        message = _message(f"{', '.join(names[:_MAX_NAMED])}{more}: {text}")
        yield {"level": level, "message": message, "properties": {"subjects": names}}


def _guard_notice(guards: GuardSummary) -> str:
    """Return the guards' figures, and a line for each call that slipped by."""
    lines = [" ".join(f"{label}: {figure}." for label, figure in guards.figures)]
    for stopped, slipped in guards.grouped_slips(_MAX_SLIPS).items():
        lines += [f"{call}  (beside {stopped})" for call in slipped]
    if len(guards.slips) > _MAX_SLIPS:
        lines.append(f"{len(guards.slips) - _MAX_SLIPS:,} more slipped by.")
    return "\n".join(lines)


def _notices(reported: ReportedStatement) -> Iterator[tuple[str, str]]:
    """Yield the level and the text of all that a statement says besides its findings."""
    for row in reported.rows:
        if not row.is_measured:
            yield _ROW_LEVELS[row.result], one_line(f"{row.attribute} is {row.result}. {row.reasoning}")
    if reported.guards:
        yield "note", _guard_notice(reported.guards)
    for gap in reported.unmeasured:
        yield "warning", f"Not measured: {gap.parts}. {gap.reason}"
    for gap in reported.unseen:
        yield "note", f"Not seen in the client: {gap.parts}. {gap.reason}"
    for disagreement in reported.disagreements:
        yield "note", disagreement
    for caution in reported.cautions:
        yield "note", caution.text
