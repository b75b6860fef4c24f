"""Makes the seals of plans: runs each check once, pins the files, and says what their approver should know."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

from context_report._util.text import counted, short
from context_report.plans.added_tests import is_test_file, outline_of
from context_report.plans.baseline import Baseline
from context_report.plans.check_isolation import check_environment, check_isolation_problem
from context_report.plans.checks import CheckEnvironment, is_command
from context_report.plans.evidence import Evidence
from context_report.plans.held_out import read_held_out
from context_report.plans.judge import Judge
from context_report.plans.pins import pin_warnings, pins_of, tree_changes
from context_report.plans.plan import Plan, describe, runs_pytest
from context_report.plans.results import CheckResult
from context_report.plans.sealed_files import SEAL_VERSION, Seal
from context_report.plans.sealed_texts import read_texts
from context_report.plans.shipping import WorkFiles, ignore_file_pins, local_ignore_rules, unshipped_pins, work_files
from context_report.plans.validation import unread_keys
from context_report.plans.workspace_copy import copy_environment
from context_report.statement.digests import json_digest

_NOTHING_FAILS = "every check passes already, so an audit will show only that they still do"


@dataclass
class NewSeals:
    """Seals that are not in the ledger yet, the texts of their pinned files, and notes for their approver."""

    seals: dict[str, Seal] = field(default_factory=dict)
    texts: dict[str, dict[str, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def make_seals(evidence: Evidence, plans: Sequence[Plan], *, amending: bool) -> NewSeals:
    """Make a seal of each plan. All seals of a workspace share a version and ignore rules, until an amendment."""
    workspace, made = evidence.workspace, NewSeals()
    settings = workspace.settings()
    other = None if amending else next(iter(evidence.history.seals.values()), None)
    version = other.version if other else SEAL_VERSION
    rules = other.ignore_rules if other else local_ignore_rules(workspace.path)
    files = work_files(workspace.path, rules)
    drafts = [Seal(plan, {}, settings, version, rules) for plan in plans]
    if version == 1:
        made.seals = {each.plan.name: replace(each, pins=pins_of(each.plan, files.path, files.tree)) for each in drafts}
        made.notes.append("warning: the other plans have seals of version 1, so this has too; `plan amend` renews all")
    else:
        _run_and_pin(evidence, drafts, files, made)
    warnings = [f"supervisor.json: {key} has no effect here" for key in settings if key != "max_attempts"]
    for name, seal in made.seals.items():
        found = (*pin_warnings(seal.plan, files.tree, seal.pins), *unread_keys(workspace.documents[name]))
        warnings += (f"{name}: {each}" for each in found)
    made.notes[:0] = (f"warning: {each}" for each in warnings)
    return made


def _run_and_pin(evidence: Evidence, drafts: Sequence[Seal], files: WorkFiles, made: NewSeals) -> None:
    plans = [draft.plan for draft in drafts]
    held_out = {plan.name: read_held_out(plan, files.path) for plan in plans}
    seals = []
    with _baseline_environment(evidence, files, plans) as environment:
        for draft in drafts:
            judge = Judge(draft, files, environment)
            checks = {json_digest(check): check for check in draft.plan.checks()}
            runs = {digest: judge.take_baseline(check) for digest, check in checks.items()}
            earlier = evidence.history.seals.get(draft.plan.name, draft).baselines
            baselines = {digest: each.after(earlier.get(digest, each)) for digest, (each, _) in runs.items()}
            seals.append(replace(draft, baselines=baselines))
            if all(baseline.passed for baseline in baselines.values()):
                made.notes.append(f"{draft.plan.name}: {_NOTHING_FAILS}")
            made.notes += (f"{draft.plan.name}: {note}" for note in _progress_notes(runs))
            made.notes += (f"warning: {draft.plan.name}: {note}" for note in _runner_warnings(draft.plan, runs))
    # The pins are of the files as the approver left them. The checks may since have made a virtual environment.
    after = work_files(files.path, drafts[0].ignore_rules)
    unshipped = unshipped_pins(after) if drafts[0].ignore_rules is not None else {}
    for change in tree_changes(files.tree, after.tree):
        made.notes.append(f"warning: the checks changed the workspace, which an audit refuses: {change}")
    for path in unshipped:
        if not path.endswith(".gitignore"):
            made.notes.append(f"warning: {short(path, 200)} can steer the checks, and git ignores it; it is pinned")
    for seal in seals:
        name, pins = seal.plan.name, seal.pins_now(files)
        ignore_files = ignore_file_pins(files) if seal.ignore_rules is not None else {}
        tests = [entry.path for entry in files.tree.entries if is_test_file(entry.path)]
        outlined = {path for path in tests if path in pins and path.endswith(".py")}
        made.texts[name] = read_texts(files.path, [*pins, *ignore_files, *unshipped])
        folder = held_out[name]
        made.seals[name] = replace(
            seal,
            pins=pins,
            ignore_files=ignore_files,
            unshipped=unshipped,
            test_files={path: outline_of(files.path / path) if path in outlined else None for path in tests},
            held_out=folder.summary() if folder else None,
            texts=json_digest(made.texts[name]),
        )


def _baseline_environment(
    evidence: Evidence, files: WorkFiles, plans: Sequence[Plan]
) -> AbstractContextManager[CheckEnvironment]:
    """Spare the workspace if bubblewrap can put a copy at its path. At another path, checks may end otherwise."""
    every_plan = [*plans, *(seal.plan for seal in evidence.history.seals.values())]
    if check_isolation_problem():
        return check_environment(files.path, evidence.ledger.key, every_plan, ignored=files.ignored)
    return copy_environment(files, evidence.ledger.key, every_plan, {})


def _progress_notes(runs: Mapping[str, tuple[Baseline, CheckResult]]) -> Iterator[str]:
    """Say which checks fail now, and how the tests that were recorded have ended."""
    for baseline, result in runs.values():
        outcomes = list(baseline.tests.values())
        counts = ", ".join(f"{outcomes.count(each)} {each}" for each in sorted(set(outcomes)))
        recorded = f"; recorded {counted(len(outcomes), 'test')}: {counts}" if outcomes else ""
        if recorded or not result.passed:
            yield f"{result.check}: {'passes now' if result.passed else f'fails now, as {result.reason}'}{recorded}"


def _runner_warnings(plan: Plan, runs: Mapping[str, tuple[Baseline, CheckResult]]) -> Iterator[str]:
    """Warn of tests that can be rewritten, and of pinned tests that no runner reported on."""
    commands = [check for check in plan.checks() if is_command(check)]
    watched = [check for check in commands if runs[json_digest(check)][0].tests]
    if watched and not plan.contract["protected"] and not any(map(runs_pytest, commands)):
        yield f'{describe(watched[0])} runs tests that can be rewritten; add "protected": ["tests"]'
    if not watched and any("test" in pattern.lower() for pattern in plan.contract["protected"]):
        yield 'no test was recorded; for a runner other than pytest, or behind tox, name its report in "junit"'
