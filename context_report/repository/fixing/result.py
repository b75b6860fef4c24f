"""What `check --fix` did."""

from collections.abc import Sequence
from dataclasses import dataclass

from context_report._util.text import one_line


@dataclass(frozen=True)
class Attempt:
    """A repair that was tried on the copy."""

    finding: str
    path: str
    action: str
    objection: str | None = None
    """Why it was not kept, if it was not."""

    def __str__(self) -> str:
        text = f"{self.path}: {self.action} ({self.finding})"
        return one_line(f"{text}: {self.objection}." if self.objection else f"{text}.")


@dataclass(frozen=True, repr=False)
class FixResult:
    """The repairs that were kept, those that were not, and the patch of the former."""

    mended: Sequence[Attempt] = ()
    withheld: Sequence[Attempt] = ()
    patch: bytes = b""
    """For `git apply`, in the repository's root."""
    dry_run: bool = False
    paths: Sequence[str] = ()
    """The paths that were given, made absolute, as they are named after the repairs."""

    def __repr__(self) -> str:
        lines = [f"{'Would fix' if self.dry_run else 'Fixed'} {each}" for each in self.mended]
        lines += [f"Did not fix {each}" for each in self.withheld]
        return "\n".join(lines) or "No finding has a repair with one right answer, so nothing was changed."
