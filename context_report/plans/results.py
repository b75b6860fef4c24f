"""How a command of the auditor's ends."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from context_report._util.errors import ContextReportError
from context_report._util.text import one_line

OUTCOMES = ("passed", "failed", "refused", "undetermined")
"""In the order of their exit codes."""

_MOST_DETAILS, _MOST_OUTPUT_LINES = 40, 8


@dataclass(frozen=True)
class CheckResult:
    """`output` is the end of what a command printed, if it failed."""

    check: str
    passed: bool
    reason: str = ""
    elapsed_ms: float = 0.0
    output: str = ""


@dataclass(frozen=True)
class StepResult:
    """`status` is `verified`, `failed`, `blocked`, `pending`, or `stale` if the workspace has changed since."""

    plan: str
    id: int
    title: str
    status: str
    reason: str = ""
    checks: Sequence[CheckResult] = ()


class StoppedError(ContextReportError):
    """It ends a command early, and becomes its result."""

    def __init__(self, outcome: str, summary: str, details: Sequence[str] = ()) -> None:
        super().__init__(summary)
        self.result = AuditResult(outcome, summary, details)


@dataclass(frozen=True, repr=False)
class AuditResult:
    """`outcome` is `passed`, `failed`, `refused` or `undetermined`. Only that of an audit is a proof."""

    outcome: str
    summary: str
    details: Sequence[str] = ()
    steps: Sequence[StepResult] = ()
    statement: dict[str, Any] | None = None
    """Of an audit that ran to its end: an in-toto statement, for `sign` and `verify`."""

    @property
    def ok(self) -> bool:
        return self.outcome == "passed"

    @property
    def exit_code(self) -> int:
        return OUTCOMES.index(self.outcome)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        more = len(self.details) - _MOST_DETAILS
        details = [*self.details[:_MOST_DETAILS], *[f"and {more} more, which --json lists"] * (more > 0)]
        summary = self.summary if self.ok else f"{self.outcome.upper()}: {self.summary}"
        return "\n".join(map(one_line, (*self._step_lines(), summary, *(f"  {line}" for line in details))))

    def _step_lines(self) -> Iterator[str]:
        several = len({step.plan for step in self.steps}) > 1
        for step in self.steps:
            name = f"{step.plan} " * several + f"step {step.id}"
            yield f"{step.status.upper():<9}{name}: {step.title}" + (step.reason and f" ({step.reason})")
            for check in (check for check in step.checks if not check.passed):
                yield f"  {check.check}: {check.reason}"
                yield from (f"  | {line}" for line in check.output.strip().splitlines()[-_MOST_OUTPUT_LINES:])
