"""A report in GitHub's Markdown that fits one pull-request comment. What comes from a statement stays text."""

import html
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from context_report._util.text import counted, markdown_table, markdown_text, one_line
from context_report.report.overview import Account, Problem, Reading, evidence, said
from context_report.report.summary import summarise_calibration, summarise_row
from context_report.statement.model import MEASURED, UNMEASURED

MAX_BYTES = 65_000
_RESERVED = 2_000  # For the notices of what was left out.
_MAX_TEXT = 700
_MAX_NAME = 160
_MAX_PER_SUBJECT = 8
# GitHub finds mentions, references, addresses and emoji after it has undone backslashes, but never in code.
_LIVE_WORD = re.compile(r"@|#\d|gh-\d|://|www\.|:[a-z_+-][\w+-]*:|:(100|1234):|[0-9a-f]{7}", re.IGNORECASE)
_BETWEEN_WORDS = re.compile(r"([\s`|\\]+)")


@dataclass(frozen=True)
class _Section:
    """Any of its items can be left out, from the end. `what` names them."""

    opening: str
    items: Sequence[str]
    what: str
    closing: str = ""

    @property
    def size(self) -> int:
        return sum(len(part.encode()) for part in (self.opening, *self.items, self.closing))


def markdown_report(reading: Reading) -> str:
    heading, sections = _store(reading) if reading.is_store else _statement(reading.accounts[0])
    if notice := reading.signature_notice:
        heading += f"\n> {notice} `context-report verify FILE --key PUBLIC.pem` checks one.\n"
    sections = [section for section in sections if section.items]
    room, written = MAX_BYTES - _RESERVED - len(heading.encode()), {}
    # The smallest go first, so that a flood of findings cannot crowd out what was not measured.
    for done, index in enumerate(sorted(range(len(sections)), key=lambda index: sections[index].size)):
        written[index] = _within(sections[index], room // (len(sections) - done))
        room -= len(written[index].encode())
    return "\n".join([heading, *(written[index] for index in sorted(written))])


def _within(section: _Section, room: int) -> str:
    room -= len((section.opening + section.closing).encode())
    kept = []
    for item in section.items:
        room -= len(item.encode())
        if room < 0:
            break
        kept.append(item)
    text = section.opening + "".join(kept) + section.closing
    if left_out := len(section.items) - len(kept):
        text += (
            f"\n**Left out to fit a comment: {left_out:,} of {len(section.items):,} {section.what}.** "
            "`--format html` has them all.\n"
        )
    return text


def _statement(account: Account) -> tuple[str, list[_Section]]:
    heading = f"## context-report: {_code(account.name)}\n\n{account.kind} for {_text(account.target, _MAX_NAME)}. "
    heading += "Each row stands alone; in cost and fault rows, PASSED only means measured.\n"
    heading += "".join(f"\n> {caution}\n" for caution in account.cautions)
    rows = [
        _table_line(
            _code(row["attribute"]),
            f"**{row['result']}**" if row["result"] in ("FAILED", "WARNED", "Error") else row["result"],
            _text(summarise_row(row)),
            _text(evidence(row), _MAX_NAME),
        )
        for row in account.rows
    ]
    notes = [_finding(problem) for problem in account.problems if problem.severity == "note"]
    return heading, [
        _Section(markdown_table(("Row", "Result", "What was seen, or why not", "Evidence"), []), rows, "rows"),
        _Section("### Findings\n\n", [_finding(problem) for problem in _alarms(account)], "errors and warnings"),
        _folded(f"{counted(len(notes), 'note')}; a note changes no result", notes, "notes"),
        _Section("### Parts not measured\n\n", _gaps(account, "unmeasured"), "reasons"),
        _Section("### Not seen in the client, so the profile's word stands\n\n", _gaps(account, "unseen"), "reasons"),
        _Section("### The profile disagreed with the client\n\n", _disagreements(account), "disagreements"),
    ]


def _store(reading: Reading) -> tuple[str, list[_Section]]:
    accounts, absent = reading.accounts, reading.unmeasured_entries
    flagged = [account for account in accounts if _alarms(account) or _errors(account) or account.disagreements]
    flagged.sort(key=lambda account: not any(problem.severity == "error" for problem in account.problems))
    heading = (
        f"## context-report: {counted(len(accounts), 'statement')}\n\n"
        f"With an error, a warning or a disagreement: {len(flagged):,}. Entries not measured: {len(absent):,}. "
        "Each row stands alone; in cost and fault rows, PASSED only means measured.\n"
    )
    for caution, number in Counter(caution for account in accounts for caution in account.cautions).items():
        heading += f"\n> In {counted(number, 'statement')}: {caution}\n"
    results = (*MEASURED, *UNMEASURED)
    counts: dict[str, Counter[str]] = {}
    reasons: Counter[tuple[str, str]] = Counter()
    for account in accounts:
        reasons.update(account.gaps("unmeasured"))
        for row in account.rows:
            counts.setdefault(row["attribute"], Counter())[row["result"]] += 1
            if row["result"] == "NotAvailable":
                reasons[row["attribute"], row["reasoning"]] += 1
    table = [_table_line(_code(name), *(f"{count[each]:,}" for each in results)) for name, count in counts.items()]
    gaps = [
        f"- {_code(part)} in {counted(number, 'statement')}: {_text(reason)}\n"
        for (part, reason), number in reasons.most_common()
    ]
    calibrations = [f"- {_text(summarise_calibration(each))}\n" for each in reading.calibrations]
    return heading, [
        _Section(markdown_table(("Row", *results), []), table, "rows"),
        _Section("### Needs attention\n", [_subject(account) for account in flagged], "statements"),
        _folded(f"{counted(len(absent), 'entry', 'entries')} not measured", _absent(reading), "reasons"),
        _folded("Rows and parts not measured, and why", gaps, "reasons"),
        _folded("Calibrations", calibrations, "calibrations"),
    ]


def _subject(account: Account) -> str:
    alarms, errors, disagreements = _alarms(account), _errors(account), _disagreements(account)
    counts = Counter(problem.severity for problem in alarms)
    counts.update({"Error row": len(errors), "disagreement": len(disagreements)})
    lines = [*map(_finding, alarms), *errors, *disagreements]
    if (more := len(lines) - _MAX_PER_SUBJECT) > 0:
        lines[_MAX_PER_SUBJECT:] = [f"- {more:,} more are left out; `--format html` has them.\n"]
    name, target, catalog = (
        f"<code>{html.escape(_clipped(each, _MAX_NAME))}</code>"
        for each in (account.name, account.target, account.catalog or account.file)
    )
    tally = ", ".join(counted(number, noun) for noun, number in counts.items() if number)
    return f"\n<details><summary>{name} for {target} in {catalog}: {tally}</summary>\n\n{''.join(lines)}\n</details>\n"


def _absent(reading: Reading) -> list[str]:
    groups: dict[tuple[str, str], list[str]] = {}
    for entry in reading.unmeasured_entries:
        why = said(entry, "status", "(no status)"), said(entry, "reason", "No reason is given.")
        groups.setdefault(why, []).append(entry["name"])
    lines = []
    for (status, reason), names in groups.items():
        more = f" and {len(names) - _MAX_PER_SUBJECT:,} more" if len(names) > _MAX_PER_SUBJECT else ""
        lines.append(f"- {_code(status)}: {_text(reason)} ({', '.join(map(_code, names[:_MAX_PER_SUBJECT]))}{more})\n")
    return lines


def _alarms(account: Account) -> list[Problem]:
    return [problem for problem in account.problems if problem.severity != "note"]


def _errors(account: Account) -> list[str]:
    rows = (row for row in account.rows if row["result"] == "Error")
    return [f"- **Error** in {_code(row['attribute'])}: {_text(row['reasoning'])}\n" for row in rows]


def _disagreements(account: Account) -> list[str]:
    return [f"- In {_text(each)}\n" for each in account.disagreements]


def _gaps(account: Account, key: str) -> list[str]:
    return [f"- {_code(parts, _MAX_TEXT)}: {_text(reason)}\n" for parts, reason in account.gaps(key)]


def _finding(problem: Problem) -> str:
    place = f" at {_code(problem.place, _MAX_TEXT)}" if problem.place else ""
    fix = f"  - Fix: {_text(problem.fix)}\n" if problem.fix else ""
    return f"- **{problem.severity}** {_code(problem.id)}{place}: {_text(problem.message)}\n{fix}"


def _folded(summary: str, items: Sequence[str], what: str) -> _Section:
    return _Section(f"<details><summary>{summary}</summary>\n\n", items, what, "\n</details>\n")


def _table_line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |\n"


def _clipped(text: str, limit: int) -> str:
    text = one_line(text)
    return text if len(text) <= limit else f"{text[:limit]}… (cut)"


def _text(text: str, limit: int = _MAX_TEXT) -> str:
    """For anywhere but the start of a line."""
    words = _BETWEEN_WORDS.split(_clipped(text, limit))
    return "".join(f"`{word}`" if _LIVE_WORD.search(word) else markdown_text(word) for word in words)


def _code(text: str, limit: int = _MAX_NAME) -> str:
    """For outside a table, or for a row's name, which has no bar in it."""
    text = _clipped(text, limit).strip() or "(empty)"
    if "`" in text:
        return f"“{_text(text, limit * 2)}”"
    return f"`{text}`"
