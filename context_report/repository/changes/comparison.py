"""Compares two whole results: pairs their subjects, and gathers the changes."""

from collections.abc import Iterator

from context_report._util.matching import match
from context_report._util.text import counted
from context_report.repository.changes.matching import match_subjects
from context_report.repository.changes.model import Change, ChangeKind, Diff
from context_report.repository.changes.subject import (
    SubjectComparison,
    change_of,
    describe_call,
    finding_change,
    stopped_risky_calls,
    unwaived_findings,
)
from context_report.repository.result import CheckResult, Measured, NotMeasured
from context_report.statement.cases_files import unusable_cases_files
from context_report.statement.causes import Cause, match_causes
from context_report.statement.overview import Overview, merged


def compare(old: CheckResult, new: CheckResult, since: str | None = None) -> Diff:
    """Return what changed. `since` names the commit, if both are results of one command in one repository."""
    subjects = match_subjects(old.measured, new.measured)
    changes = [*_repository_findings(old, new), *_newly_passed_over(old, new)]
    for before, after in subjects.pairs:
        changes += SubjectComparison(before, after, new.waivers).changes()
    for added in subjects.only_new:
        changes.append(change_of(added, ChangeKind.ADDED, f"The {added.kind} {added.name}"))
        for finding in unwaived_findings(added, new.waivers):
            changes.append(finding_change(added, ChangeKind.NEW_FINDING, finding))
    targets = {each.target for each in new.measured}
    for missing in subjects.only_old:
        changes += _missing(missing, new, was_looked_for=since is not None or missing.target in targets)
    if new.has_policy:
        changes += _new_breaches(old, new, {after.label: before.label for before, after in subjects.pairs})
    order = list(ChangeKind)
    changes = sorted(dict.fromkeys(changes), key=lambda change: (order.index(change.kind), not change.fails))
    return Diff(old, new, changes, list(dict.fromkeys(_remarks(new, changes, subjects.pairs))), since)


def _repository_findings(old: CheckResult, new: CheckResult) -> Iterator[Change]:
    before, after = ([(Cause.of(each), merged(each)) for each in result.findings] for result in (old, new))
    matches = match_causes(before, after)
    unpaired = {ChangeKind.NEW_FINDING: matches.only_new, ChangeKind.MENDED_FINDING: matches.only_old}
    for kind, findings in unpaired.items():
        for each in findings:
            fix = each.fix if kind is ChangeKind.NEW_FINDING else None
            yield Change(kind, each.path, None, each.message, each.path, each.line, each.id, each.severity, fix)


def _newly_passed_over(old: CheckResult, new: CheckResult) -> Iterator[Change]:
    def key(each: NotMeasured) -> tuple[str, str, str | None]:
        return each.path, each.part, each.target

    for each in match(old.passed_over, new.passed_over, [key]).only_new:
        if not each.excluded:
            yield Change(ChangeKind.NO_LONGER_MEASURED, each.path, each.target, each.to_dict()["reason"], each.path)


def _missing(missing: Measured, new: CheckResult, *, was_looked_for: bool) -> Iterator[Change]:
    """Yield what became of a subject that has no new statement. Only if it is gone do its guards stop nothing."""
    is_passed_over = any(
        each.path in (missing.path, missing.name) and each.target in (None, missing.target) and not each.is_empty
        for each in new.passed_over
    )
    if is_passed_over or not was_looked_for:
        yield change_of(missing, ChangeKind.NO_LONGER_MEASURED, f"The {missing.kind} {missing.name} has no statement.")
        return
    yield change_of(missing, ChangeKind.REMOVED, f"The {missing.kind} {missing.name}")
    for call in stopped_risky_calls(missing):
        yield change_of(missing, ChangeKind.NO_LONGER_STOPPED, describe_call(call))


def _new_breaches(old: CheckResult, new: CheckResult, old_labels: dict[str, str]) -> Iterator[Change]:
    by_label = {each.label: each for each in new.measured}
    for ruling in new.rulings:
        if ruling.outcome != "breached":
            continue
        key = (old_labels.get(ruling.subject), ruling.rule)
        if not any(ruling.is_no_worse_than(each) for each in old.rulings if (each.subject, each.rule) == key):
            yield change_of(by_label[ruling.subject], ChangeKind.NEW_BREACH, f"{ruling.rule}: {ruling.message}")


def _remarks(new: CheckResult, changes: list[Change], pairs: list[tuple[Measured, Measured]]) -> Iterator[str]:
    errors = sum(finding.severity == "error" for finding in new.findings)
    for measured in new.measured:
        errors += sum(each.severity == "error" for each in unwaived_findings(measured, new.waivers))
        for gap in unusable_cases_files(measured.statement):
            yield f"Nothing passes while {measured.located(gap.part)} cannot be used: {gap.reason}"
        overview = Overview(measured.statement)
        yield from (caution.text for caution in overview.cautions if caution.is_warning)
        for finding in overview.findings:
            if waiver := measured.waiver_for(finding.id, finding.path, new.waivers):
                yield f"Waived: {waiver.id}. {waiver.reason}"
    errors -= sum(change.kind is ChangeKind.NEW_FINDING and change.fails for change in changes)
    if errors > 0:
        yield f"Still there from before: {counted(errors, 'error')}."
    unmeasured = sum(not each.excluded for each in new.not_measured)
    if unmeasured:
        yield f"Not measured now, and so not compared: {counted(unmeasured, 'part or row', 'parts or rows')}."
    if any(old.statement.predicate.producer != now.statement.predicate.producer for old, now in pairs):
        yield "The statements come from different producers or versions, which can itself change a result."
