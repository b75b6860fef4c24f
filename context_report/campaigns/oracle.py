"""Judges an agent's work, first by the task's oracle and then by a review.

Each gets a fresh copy of the target with the agent's changes, and nothing else of the agent's.
"""

import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from context_report._util.text import short
from context_report.campaigns.agents.model_access import ModelAccess
from context_report.campaigns.agents.protocol import SCRATCH, UNRUNNABLE, command_in, sandbox_on
from context_report.campaigns.changes import overlay, temporary_folder
from context_report.campaigns.containment import observe_containment
from context_report.campaigns.oracle_runs import OracleRun, run_plan, run_tests
from context_report.campaigns.pinned_inputs import PinnedInputs
from context_report.campaigns.pinned_tasks import Layer, ListedTests, Oracle, PinnedTask
from context_report.campaigns.spec import Json
from context_report.campaigns.usage import ModelCall
from context_report.clients.home_layout import CHECKOUT
from context_report.llm.judge import review_question, review_verdict
from context_report.plans.checks import CheckEnvironment
from context_report.plans.pins import pin_changes, pins_of, snapshot
from context_report.plans.plan import Plan, contract_of
from context_report.sandbox import Command, Mount


@dataclass(frozen=True)
class Submission:
    """The paths that an agent changed in its checkout, and those changes as a diff."""

    checkout: Path
    paths: Sequence[str]
    diff: str


@dataclass(frozen=True)
class Verdict:
    """The decision of an oracle or a review.

    `passed` is None if no decision was reached, and `permanent` says that no later attempt would reach one either.
    """

    passed: bool | None
    reason: str = ""
    receipt: Json | None = None
    calls: Sequence[ModelCall] = ()
    permanent: bool = False


def run_oracle(task: PinnedTask, submission: Submission, secrets: Sequence[Path]) -> Verdict:
    """Judge an agent's work by the task's oracle."""
    run, receipt = try_oracle(task, Layer(submission.checkout, submission.paths), secrets)
    return Verdict(run.passed, run.reason, receipt, permanent=run.passed is None)


def try_oracle(task: PinnedTask, work: Layer, secrets: Sequence[Path] = ()) -> tuple[OracleRun, Json | None]:
    """Run the oracle on some work, with the hidden files laid over it. Return the result and the sandbox's receipt.

    Work that changed a protected file fails without being run.
    """
    checks, hidden, environment = task.oracle.checks, task.oracle.hidden, task.environment
    plan = _protecting(task.oracle)
    with fresh_copy(task.target) as (checkout, scratch):
        hidden.lay_over(checkout)
        sealed = pins_of(plan, checkout, snapshot(checkout))
        work.lay_over(checkout)
        hidden.lay_over(checkout)
        touched = list(pin_changes(sealed, pins_of(plan, checkout, snapshot(checkout))))
        if touched:
            return OracleRun(False, f"protected: {short('; '.join(touched), 300)}"), None
        mounts = [Mount(str(scratch), SCRATCH, writable=True), *environment.mounts]
        with sandbox_on(checkout, *mounts, programs=[sys.prefix]) as box:
            receipt = observe_containment(box, secrets)
            place = CheckEnvironment(
                box, checkout, CHECKOUT, scratch, SCRATCH, {}, environment.python, environment.path_first
            )
            if isinstance(checks, ListedTests):
                return run_tests(place, checks), receipt
            return run_plan(place, environment, plan), receipt


def _protecting(oracle: Oracle) -> Plan:
    """Return the oracle as a plan that protects its hidden files, and so pytest's settings for them."""
    checks = oracle.checks
    if isinstance(checks, ListedTests):
        step = {"id": 1, "verify": [{"type": "pytest", "args": checks.files}]}
        checks = Plan("the listed tests", contract_of({"protected": ["conftest.py"], "steps": [step]}))
    return Plan(checks.name, {**checks.contract, "protected": [*checks.contract["protected"], *oracle.hidden.paths]})


def review_by_command(spec: Json, inputs: PinnedInputs, task: Json, submission: Submission) -> Verdict:
    """Run the review's command with the diff as its input. Exit 0 approves, 1 rejects, and any other is no verdict."""
    argv, mounts = command_in(spec["review"], inputs.folders)
    env = {"CAMPAIGN_INTENT": task["intent"], "CAMPAIGN_REQUIREMENTS": spec["review"]["requirements"]}
    with fresh_copy(inputs.tasks[task["id"]].target) as (work, _):
        overlay(submission.checkout, submission.paths, work)
        with sandbox_on(work, *mounts) as box:
            run = box.run(
                Command(argv, CHECKOUT, env, submission.diff.encode(errors="replace"), spec["limits"]["seconds"])
            )
    said = short(run.stdout + run.stderr, 300)
    if run.exit_code not in (0, 1):
        reason = f"the review gave no verdict ({run.stopped or f'exit {run.exit_code}'}): {said}"
        return Verdict(None, reason, permanent=run.exit_code in UNRUNNABLE)
    return Verdict(run.exit_code == 0, said)


def review_by_judge(spec: Json, judge: ModelAccess, intent: str, submission: Submission) -> Verdict:
    """Ask a judge model whether the change meets the review's requirements."""
    question = review_question(intent, spec["review"]["requirements"], submission.diff)
    answer, call = judge.ask(question, 0)
    approved = review_verdict(answer)
    if approved is None:
        reason = f"the judge gave no verdict: {short(answer.error or answer.text, 300)}"
        return Verdict(None, reason, calls=[call], permanent=answer.hopeless)
    return Verdict(approved, short(answer.text, 300), calls=[call])


@contextmanager
def fresh_copy(target: Path) -> Iterator[tuple[Path, Path]]:
    """Yield a temporary copy of the target, and an empty scratch folder beside it."""
    with temporary_folder() as folder:
        scratch = folder / "scratch"
        scratch.mkdir()
        yield Path(shutil.copytree(target, folder / "work", symlinks=True)), scratch
