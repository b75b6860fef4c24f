"""Defines the results of a check, of a step, and of a whole `auditor` command."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from context_report._util.errors import ContextReportError
from context_report._util.text import one_line

OUTCOMES = ("passed", "failed", "refused", "undetermined")
"""In the order of their exit codes."""

_MAX_DETAILS, _MAX_OUTPUT_LINES = 40, 8


@dataclass(frozen=True)
class CheckResult:
    """The result of one check. If a command failed, `output` is the end of what it printed."""

    check: str
    passed: bool
    reason: str = ""
    elapsed_ms: float = 0.0
    output: str = ""
    passed_at_seal: bool | None = None
    """Whether it passed when its plan was sealed, or None if that was not recorded."""
    fixed_tests: Sequence[str] = ()
    """The tests that failed at the seal, and pass now."""

    def failing(self, reason: str) -> Self:
        """Return this result as failed for a reason, unless the reason is empty or it has failed already."""
        return replace(self, passed=False, reason=reason) if reason and self.passed else self


@dataclass(frozen=True)
class StepResult:
    """The result of one step.

    `status` is `verified`, `failed`, `blocked`, `pending`, or `stale` if the workspace has changed since it was
    verified.
    """

    plan: str
    id: int
    title: str
    status: str
    reason: str = ""
    checks: Sequence[CheckResult] = ()


class StoppedError(ContextReportError):
    """Ends a command early, and carries the result that the command then returns."""

    def __init__(self, outcome: str, summary: str, details: Sequence[str] = ()) -> None:
        super().__init__(summary)
        self.result = AuditResult(outcome, summary, details)


@dataclass(frozen=True, repr=False)
class AuditResult:
    """The result of a command. Only that of an audit is a proof.

    `outcome` is `passed`, `failed`, `refused` or `undetermined`.
    """

    outcome: str
    summary: str
    details: Sequence[str] = ()
    steps: Sequence[StepResult] = ()
    statement: dict[str, Any] | None = None
    """The in-toto statement of an audit that ran to its end, for `sign` and `verify`."""
    diff: Sequence[str] = ()
    """The lines of a unified diff of the pinned files that an amendment approves."""

    @property
    def ok(self) -> bool:
        """Tell whether the outcome is `passed`."""
        return self.outcome == "passed"

    @property
    def exit_code(self) -> int:
        """Return the command's exit code: 0 passed, 1 failed, 2 refused, 3 undetermined."""
        return OUTCOMES.index(self.outcome)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as `--json` prints it."""
        return asdict(self)

    def __repr__(self) -> str:
        more = len(self.details) - _MAX_DETAILS
        details = list(self.details[:_MAX_DETAILS])
        if more > 0:
            details.append(f"and {more} more, which --json lists")
        summary = self.summary if self.ok else f"{self.outcome.upper()}: {self.summary}"
        return "\n".join(map(one_line, (*self.diff, *self._step_lines(), summary, *(f"  {line}" for line in details))))

    def _step_lines(self) -> Iterator[str]:
        several_plans = len({step.plan for step in self.steps}) > 1
        for step in self.steps:
            name = f"step {step.id}"
            if several_plans:
                name = f"{step.plan} {name}"
            reason = f" ({step.reason})" if step.reason else ""
            yield f"{step.status.upper():<9}{name}: {step.title}{reason}"
            for check in step.checks:
                if not check.passed:
                    yield f"  {check.check}: {check.reason}"
                    yield from (f"  | {line}" for line in check.output.strip().splitlines()[-_MAX_OUTPUT_LINES:])
