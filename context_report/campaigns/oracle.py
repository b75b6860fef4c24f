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
from context_report.campaigns.pinned_inputs import Oracle, PinnedInputs
from context_report.campaigns.spec import Json
from context_report.campaigns.usage import ModelCall
from context_report.clients.home_layout import CHECKOUT
from context_report.llm.judge import review_question, review_verdict
from context_report.plans.checks import CheckEnvironment, run_afresh
from context_report.plans.pins import pin_changes, pins_of, snapshot
from context_report.plans.plan import Plan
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


def run_oracle(inputs: PinnedInputs, oracle: Oracle, submission: Submission) -> Verdict:
    """Run the oracle's plan on the agent's work, with the hidden files laid over it.

    Work that changed a protected file fails without being run.
    """
    hidden = [entry.path for entry in snapshot(oracle.files).entries] if oracle.files else []
    contract = oracle.plan.contract
    plan = Plan(oracle.plan.name, {**contract, "protected": [*contract["protected"], *hidden]})
    with fresh_copy(inputs.target) as (work, scratch):
        overlay(oracle.files or work, hidden, work)
        sealed = pins_of(plan, work, snapshot(work))
        overlay(submission.checkout, submission.paths, work)
        overlay(oracle.files or work, hidden, work)
        touched = list(pin_changes(sealed, pins_of(plan, work, snapshot(work))))
        if touched:
            return Verdict(False, f"protected: {short('; '.join(touched), 300)}")
        with sandbox_on(work, Mount(str(scratch), SCRATCH, writable=True), programs=[sys.prefix]) as box:
            receipt = observe_containment(box, inputs.secrets)
            missing = [tool for tool in contract["required_tools"] if not box.which(tool)]
            if missing:
                return Verdict(None, f"the oracle needs {', '.join(missing)}", receipt, permanent=True)
            steps = list(run_afresh(CheckEnvironment(box, work, CHECKOUT, scratch, SCRATCH, {}), plan))
    faults: list[str] = []
    for step in steps:
        faults += (f"{check.check}: {check.reason}" for check in step.checks if not check.passed)
    return Verdict(all(step.status == "verified" for step in steps), short("; ".join(faults), 300), receipt)


def review_by_command(spec: Json, inputs: PinnedInputs, intent: str, submission: Submission) -> Verdict:
    """Run the review's command with the diff as its input. Exit 0 approves, 1 rejects, and any other is no verdict."""
    argv, mounts = command_in(spec["review"], inputs.folders)
    env = {"CAMPAIGN_INTENT": intent, "CAMPAIGN_REQUIREMENTS": spec["review"]["requirements"]}
    with fresh_copy(inputs.target) as (work, _):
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
