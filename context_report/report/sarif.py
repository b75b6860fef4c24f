"""A report in SARIF 2.1.0: a result for each finding, and a notification for what was not measured."""

import hashlib
import json
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from context_report._util.errors import InputError
from context_report._util.files import dump_json
from context_report._util.text import one_line
from context_report._version import __version__
from context_report.report.overview import SEVERITIES, Account, Problem, Reading, said
from context_report.statement.fields import Line, as_text, nested
from context_report.store import slug

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_ROW_LEVELS = {"Error": "error", "NotAvailable": "warning", "NotApplicable": "none"}
_REMOTE_FOLDER = "remote-entries"
_NOT_FILES = (".", "(marketplace entry)")
_MAX_NAMED = 5
_MAX_LINE = 2**31 - 1


def sarif_report(reading: Reading, subject: Path | None) -> str:
    if subject and reading.is_store:
        raise InputError("a store records where each of its subjects is; leave out --subject")
    by_rule: dict[str, list[Problem]] = {}
    for account in reading.accounts:
        for problem in account.problems:
            by_rule.setdefault(problem.id, []).append(problem)
    indexes = {id: index for index, id in enumerate(sorted(by_rule))}
    notifications = list(_notifications(reading))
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
        "results": [result for account in reading.accounts for result in _results(account, subject, indexes)],
    }
    return dump_json({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _message(text: str) -> dict[str, str]:
    """Even in SARIF's plain text, braces are placeholders and `[text](target)` is a link."""
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "] (")}


def _rule(id: str, problems: list[Problem]) -> Line:
    rows = sorted({row for problem in problems for row in problem.rows})
    fixes = list(dict.fromkeys(problem.fix for problem in problems if problem.fix))[:_MAX_NAMED]
    about = f"Found in the row{'s' * (len(rows) > 1)} {', '.join(rows)}. Each result gives its own cause."
    return {
        "id": id,
        "shortDescription": _message(id),
        "fullDescription": _message(about),
        "help": _message("\n".join([about, *(f"Fix: {fix}" for fix in fixes)])),
        "defaultConfiguration": {"level": min((problem.severity for problem in problems), key=SEVERITIES.index)},
        "properties": {"tags": rows},
    }


def _results(account: Account, subject: Path | None, indexes: dict[str, int]) -> Iterator[Line]:
    itself, folder = _home(account, subject)
    repository = said(nested(account.entry, "source"), "url")
    about = {"subject": account.name, "target": account.target, "catalog": account.catalog, "repository": repository}
    seen: Counter[str] = Counter()
    for problem in account.problems:
        path = itself if problem.path in _NOT_FILES else _within(posixpath.join(folder, problem.path))
        text = f"{_label(account)}: {problem.message}" + (f" Fix: {problem.fix}" if problem.fix else "")
        if path is None:
            text += f" It is at {problem.place}, outside the repository."
        if repository:
            text += f" The file is in {repository}."
        # Neither the line nor a figure in the message is part of it: both move while the fault stays.
        identity = [account.file, _label(account), problem.id, path, re.sub(r"\d[\d,.]*", "0", problem.message)]
        digest = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]
        seen[digest] += 1
        location = {
            "artifactLocation": {"uri": _uri(path or itself), "uriBaseId": "%SRCROOT%"},
            "region": {"startLine": min(problem.line, _MAX_LINE) if path and problem.line else 1},
        }
        yield {
            "ruleId": problem.id,
            "ruleIndex": indexes[problem.id],
            "level": problem.severity,
            "message": _message(text),
            "locations": [{"physicalLocation": location}],
            "partialFingerprints": {"contextReportFinding/v1": f"{digest}:{seen[digest]}"},
            "properties": {key: one_line(value) for key, value in about.items() if value} | {"rows": problem.rows},
        }


def _label(account: Account) -> str:
    return f"{account.name} for {account.target}"


def _home(account: Account, subject: Path | None) -> tuple[str, str]:
    """The subject's path from the root, and the folder that its findings are relative to."""
    source, is_file = nested(account.entry, "source"), _is_one_file(account)
    if subject:
        path = _within(Path(os.path.relpath(subject)).as_posix())
        if path is None:
            raise InputError(f"{subject}: is outside the working folder; run this from the repository's root")
        is_file = os.path.isfile(subject) if os.path.exists(subject) else is_file
    elif listed := as_text(source.get("path")):
        path = _within(listed) or "."
        if "url" in source:  # Its files are not the catalog's, and must not be taken for them.
            path = posixpath.normpath(f"{_REMOTE_FOLDER}/{slug(account.name)}/{path}")
    else:
        path = (_within(posixpath.basename(account.name)) if is_file else None) or "."
    return path, posixpath.dirname(path) if is_file else path


def _is_one_file(account: Account) -> bool:
    """The tree digest of one file follows from its `sha256`. Without that digest, the kind has to tell."""
    digests = account.statement["subject"][0]["digest"]
    if "sha256-tree-v1" not in digests:
        return account.kind in ("instruction-file", "subagent")
    records = (f"{kind}\0\0{digests.get('sha256')}\0" for kind in ("file", "executable"))
    return any(hashlib.sha256(record.encode()).hexdigest() == digests["sha256-tree-v1"] for record in records)


def _within(path: str) -> str | None:
    path = posixpath.normpath(path)
    return None if path.split("/")[0] in ("", "..") else path


def _uri(path: str) -> str:
    return quote(path, errors="backslashreplace")


def _notifications(reading: Reading) -> Iterator[Line]:
    """Subjects of which the same is to be said share one."""
    subjects: dict[tuple[str, str], list[str]] = {}
    for account in reading.accounts:
        for notice in _notices(account):
            subjects.setdefault(notice, []).append(_label(account))
    for entry in reading.unmeasured_entries:
        status = said(entry, "status", "not measured")
        notice = "error" if status == "error" else "warning", f"The entry is {status}. {said(entry, 'reason')}"
        subjects.setdefault(notice, []).append(one_line(f"{entry['name']} for {entry['target']}"))
    if unchecked := reading.signature_notice:
        yield {"level": "warning", "message": _message(unchecked)}
    for (level, text), names in subjects.items():
        more = f" and {len(names) - _MAX_NAMED:,} more" if len(names) > _MAX_NAMED else ""
        message = _message(f"{', '.join(names[:_MAX_NAMED])}{more}: {text}")
        yield {"level": level, "message": message, "properties": {"subjects": names}}


def _notices(account: Account) -> Iterator[tuple[str, str]]:
    for row in account.rows:
        if level := _ROW_LEVELS.get(row["result"]):
            yield level, one_line(f"{row['attribute']} is {row['result']}. {row['reasoning']}")
    yield from (("warning", f"Not measured: {parts}. {reason}") for parts, reason in account.gaps("unmeasured"))
    yield from (("note", f"Not seen in the client: {parts}. {reason}") for parts, reason in account.gaps("unseen"))
    yield from (("note", text) for text in (*account.disagreements, *account.cautions))
