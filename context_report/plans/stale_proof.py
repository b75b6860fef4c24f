"""Removes the statement of an earlier audit, so that it cannot pass for that of an audit which gave none."""

from pathlib import Path

from context_report._util.errors import InputError
from context_report.plans.pins import STATE
from context_report.statement.attestations import AUDIT, attestation_type
from context_report.statement.digests import is_within
from context_report.statement.envelopes import read_signed_or_plain


def remove_stale_proof(out: Path, workspace: Path) -> None:
    """Delete `out` if it holds an audit's statement, signed or not. Any other file stays, as does the work itself."""
    is_part_of_work = is_within(out, workspace) and not is_within(out, workspace / STATE / "audits")
    if is_part_of_work or not out.is_file():
        return
    try:
        statement, _ = read_signed_or_plain(out)
    except InputError:
        return
    if attestation_type(statement) != AUDIT:
        return
    try:
        out.resolve().unlink()
    except OSError as error:
        raise InputError(f"{out}: holds an earlier audit, and cannot be removed: {error.strerror}") from None
