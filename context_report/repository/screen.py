"""Chooses what `check` shows: the figures, each cause once, what was not measured, and the next command."""

import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from context_report._util.text import counted, one_line, some
from context_report.policy.policy_file import Waiver
from context_report.profiles.registry import client_title
from context_report.repository.figures import AT_LEAST, NOTHING, UNKNOWN, Table, tables
from context_report.repository.fixing.repairs import repairs
from context_report.repository.live_clients import observed_clients, observed_remarks
from context_report.repository.result import CheckResult, Measured, NotMeasured
from context_report.statement.cases_files import unusable_cases_files
from context_report.statement.findings import SEVERITIES, GapCode, Severity
from context_report.statement.overview import Overview

_LEGEND = {NOTHING: "nothing to measure", UNKNOWN: "not measured", AT_LEAST: "at least: a part was not measured"}
_FLAG_THAT_MEASURES = {
    GapCode.NEEDS_PACKAGES: ("--prefetch", "downloads the packages that hooks and servers start"),
    GapCode.NEEDS_NETWORK: ("--network", "lets hooks and servers reach the network, if you trust them"),
}


@dataclass
class Cause:
    """One message, with every place and client that it holds for."""

    message: str
    fix: str
    places: list[str] = field(default_factory=list)
    clients: list[str] = field(default_factory=list)
    """Empty if it holds for every client that was measured."""


@dataclass(frozen=True)
class Problem:
    """The findings of one id and severity."""

    severity: Severity
    id: str
    causes: Sequence[Cause]

    @property
    def place_count(self) -> int:
        """How many different places have it."""
        return len({place for cause in self.causes for place in cause.places})


@dataclass(frozen=True)
class Step:
    """A command to type next, and what it does."""

    command: str
    purpose: str


@dataclass(frozen=True)
class Screen:
    """All that a report of `check` shows. Its texts are on one line, and are not yet escaped for any markup."""

    tables: Sequence[Table]
    legend: str
    problems: Sequence[Problem]
    not_measured: Sequence[Cause]
    rulings: Sequence[str]
    """The rules of the user's policy that were breached or could not be decided."""
    remarks: Sequence[str]
    next_step: Step | None

    def of_severity(self, severity: Severity) -> list[Problem]:
        """Return the errors, the warnings or the notes."""
        return [problem for problem in self.problems if problem.severity == severity]

    @property
    def tally(self) -> str:
        """How many kinds of finding there are of each severity."""
        return ", ".join(counted(len(self.of_severity(severity)), severity) for severity in SEVERITIES) + "."


def build_screen(result: CheckResult, typed: Sequence[str] = ()) -> Screen:
    """Sum up a result. `typed` are the paths and flags that the next command is to repeat."""
    figures = tables(result.measured)
    problems, waived = _problems(result)
    rulings = [each for each in result.rulings if result.has_policy and each.outcome in ("breached", "undetermined")]
    cautions = [caution.text for each in result.statements for caution in Overview(each).cautions if caution.is_warning]
    observed = observed_remarks(client for each in result.statements for client in observed_clients(each))
    return Screen(
        tables=figures,
        legend=legend(figures),
        problems=problems,
        not_measured=_not_measured(result),
        rulings=list(dict.fromkeys(one_line(ruling) for ruling in rulings)),
        remarks=list(dict.fromkeys([*cautions, *observed, *_documented_only(result), *waived])),
        next_step=_next_step(result, problems, typed),
    )


def legend(figures: Sequence[Table]) -> str:
    """Say what the signs in some tables mean."""
    cells = [cell for table in figures for line in table.lines for cell in line[1:]]
    return "; ".join(f"{sign} {meaning}" for sign, meaning in _LEGEND.items() if any(sign in cell for cell in cells))


def _documented_only(result: CheckResult) -> Iterator[str]:
    for statement in result.statements:
        profile = statement.rows["reachability"].conditions.profile
        if profile and profile.basis == "documented":
            yield f"What {client_title(statement.target)} does is taken from its documentation, and was not observed."


class _Causes:
    """Gathers messages, and joins those that differ only in their client."""

    def __init__(self, measured: Sequence[Measured]) -> None:
        self._all_clients = {client_title(each.target) for each in measured}
        self._causes: dict[tuple[str, str], Cause] = {}

    def add(self, message: str, fix: str, place: str, target: str | None) -> None:
        client = client_title(target) if target else ""
        general = (_for_any_client(message, client), _for_any_client(fix, client))
        cause = self._causes.setdefault(general, Cause(message, fix))
        if place not in cause.places:
            cause.places.append(place)
        if client and client not in cause.clients:
            cause.clients.append(client)
        if len(cause.clients) > 1:
            cause.message, cause.fix = general

    def listed(self) -> list[Cause]:
        """Return the causes, the most widespread first."""
        for cause in self._causes.values():
            if set(cause.clients) == self._all_clients:
                cause.clients = []
        return sorted(self._causes.values(), key=lambda cause: -len(cause.places))


def gather_causes(measured: Sequence[Measured], entries: Sequence[tuple[str, str, str, str | None]]) -> list[Cause]:
    """Return each cause once. An entry is a message, a fix, a place and a target."""
    causes = _Causes(measured)
    for entry in entries:
        causes.add(*entry)
    return causes.listed()


def _for_any_client(text: str, client: str) -> str:
    if not client:
        return text
    inner = text.replace(f". {client}", ". The client")
    if inner.startswith(client):
        inner = "The client" + inner.removeprefix(client)
    return inner.replace(client, "the client")


def _problems(result: CheckResult) -> tuple[list[Problem], list[str]]:
    """Return the findings by id, the worst first, and a sentence for each waiver that hid any."""
    groups: dict[tuple[Severity, str], _Causes] = {}
    waived = [_waived(waiver) for waiver in result.waived]
    for own in result.findings:
        causes = groups.setdefault((own.severity, str(own.id)), _Causes(result.measured))
        causes.add(one_line(own.message), one_line(own.fix), _place(own.path, own.line), None)
    for measured in result.measured:
        for finding in Overview(measured.statement).findings:
            waiver = measured.waiver_for(finding.id, finding.path, result.waivers)
            if waiver:
                waived.append(_waived(waiver))
                continue
            if (finding.severity, finding.id) not in groups:
                groups[finding.severity, finding.id] = _Causes(result.measured)
            place = _place(measured.located(finding.path), None if finding.path == "." else finding.line)
            groups[finding.severity, finding.id].add(finding.message, finding.fix, place, measured.target)
    problems = [Problem(severity, id, causes.listed()) for (severity, id), causes in groups.items()]
    return sorted(problems, key=lambda problem: SEVERITIES.index(problem.severity)), waived


def _waived(waiver: Waiver) -> str:
    return one_line(f"Waived: {waiver.id}. {waiver.reason}")


def _place(path: str, line: int | None) -> str:
    return one_line(f"{path}:{line}" if line else path)


def _not_measured(result: CheckResult) -> list[Cause]:
    causes = _Causes(result.measured)
    alone = all(each.path == "." for each in result.measured)
    for each in result.not_measured:
        if each.code is GapCode.BROKEN:
            continue  # A finding above says that it does not work, and why.
        reason = one_line(each.reason)
        causes.add(reason[:1].upper() + reason[1:], "", one_line(_part_name(each, alone=alone)), each.target)
    return causes.listed()


def _part_name(each: NotMeasured, *, alone: bool) -> str:
    """Name a part and its subject. A subject at the root that is `alone` needs no naming."""
    if not each.part:
        return each.path
    if each.path == ".":
        return each.part if alone else f"{each.part} at the root"
    return f"{each.part} in {each.path}"


def _next_step(result: CheckResult, problems: Sequence[Problem], typed: Sequence[str]) -> Step | None:
    again = shlex.join(["context-report", "check", *typed])
    worst = next((problem for problem in problems if problem.severity != "note"), None)
    if worst and not result.is_after_fix and (repair := next(repairs(result), None)):
        flags = "--static --fix" if result.is_static else "--fix"
        return Step(f"{again} {flags}", f"mends what has one right answer, such as {repair.finding}")
    if worst and worst.severity == "error":
        return Step(f"context-report explain {shlex.quote(worst.id)}", "says more about the first error")
    for each in result.measured:
        for gap in unusable_cases_files(each.statement):
            return Step(again, one_line(f"once {each.located(gap.part)} is mended; until then nothing passes"))
    if result.is_static and any(each.code is GapCode.NO_SANDBOX for each in result.not_measured):
        return Step(again, "also runs the hooks and servers")
    for code, (flag, purpose) in _FLAG_THAT_MEASURES.items():
        if any(each.code is code for each in result.not_measured):
            return Step(f"{again} {flag}", purpose)
    if result.other_targets:
        clients = some([client_title(target) for target in result.other_targets])
        return Step(f"{again} --target auto", f"also measures it for {clients}")
    if worst:
        return Step(f"context-report explain {shlex.quote(worst.id)}", "says more about the first warning")
    is_live = any(row.is_live for each in result.statements for row in each.rows.values())
    if not is_live and _has_a_client(result):
        return Step(f"{again} --live", "confirms this in the real clients")
    return None


def _has_a_client(result: CheckResult) -> bool:
    """Return whether the client of some target is installed, with the sandbox that it runs in."""
    from context_report.clients.drivers import DRIVERS
    from context_report.sandbox.choice import bubblewrap_problem

    programs = {DRIVERS[each.target].program for each in result.measured if each.target in DRIVERS}
    return any(map(shutil.which, programs)) and bubblewrap_problem() is None
