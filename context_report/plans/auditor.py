"""Provides `Auditor`, the public interface to sealed plans, with one method for each `auditor` command.

Each command is a process of its own, so modules that can start a process are imported only by the methods that need
them.
"""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from context_report._util.errors import ContextReportError, InputError, SandboxError
from context_report._util.files import dump_json, write_text
from context_report.ledger import find_key
from context_report.plans import seal
from context_report.plans.evidence import NO_KEY, Evidence
from context_report.plans.pins import STATE
from context_report.plans.results import AuditResult, StoppedError
from context_report.plans.workspace import REQUEST, Workspace
from context_report.statement.digests import is_within

_Path = str | os.PathLike[str]


class Auditor:
    """Seals, runs and audits the plans of a workspace. The key is in `key_file`, or where the environment says.

    A refusal is returned as a result like any other, with its cause, and is never raised.
    """

    def __init__(self, workspace: _Path = ".", *, key_file: _Path | None = None) -> None:
        self._path, self._key_file = Path(workspace), key_file

    def __repr__(self) -> str:
        return f"<Auditor of {str(self._path)!r}>"

    def init(self, task: str = "Make the tests pass") -> AuditResult:
        """Write a plan and a request to start from, and a key outside the workspace."""
        from context_report.plans.scaffold import scaffold

        return _result_of(lambda: scaffold(self._path, task, Path(self._key_file) if self._key_file else None))

    def validate(self, plan: str | None = None) -> AuditResult:
        """Check the form of the plans."""
        from context_report.plans import status

        return _result_of(lambda: status.validate(Workspace(self._path), plan))

    def request_init(self, file: _Path | None = None) -> AuditResult:
        """Fix what was asked for, once."""
        return self._with_evidence(lambda evidence: seal.activate(evidence, Path(file or self._path / REQUEST)))

    def request_status(self) -> AuditResult:
        """Say what was asked for, and whether the plans answer it."""
        from context_report.plans import status

        return self._with_evidence(status.request_status)

    def plan_verify(self, plan: str | None = None) -> AuditResult:
        """Seal the plans, or check that they are as they were sealed."""
        return self._with_evidence(lambda evidence: seal.seal(evidence, plan))

    def plan_inspect(self, plan: str | None = None) -> AuditResult:
        """List the steps, and what the ledger says of each."""
        from context_report.plans import status

        return self._with_evidence(lambda evidence: status.inspect(evidence, plan), keyless=True)

    def plan_amend(self, reason: str, file: _Path | None = None, *, dry_run: bool = False) -> AuditResult:
        """As the key holder, approve the plans and protected files as they are now, and a new request if given.

        With `dry_run`, only show what would be approved.
        """
        request = Path(file) if file else None
        return self._with_evidence(lambda evidence: seal.amend(evidence, reason, request, dry_run=dry_run))

    def integrity_init(self) -> AuditResult:
        """Authenticate the ledger, and all that is added to it, with the key."""
        return self._with_evidence(_authenticate)

    def integrity_status(self) -> AuditResult:
        """Say whether the ledger is authenticated, and with which key."""
        from context_report.plans import status

        return self._with_evidence(status.verify_ledger)

    def run(self, ids: Iterable[int] = (), plan: str | None = None, *, force: bool = False) -> AuditResult:
        """Attempt these steps, or all that are not verified on the workspace as it is now."""
        from context_report.plans import audit

        return self._with_evidence(lambda evidence: audit.attempt(evidence, list(ids), plan, force=force))

    def preview(self) -> AuditResult:
        """Run every check with no key, and record nothing. It is advice, and no proof."""
        from context_report.plans import audit

        return self._with_evidence(audit.preview, keyless=True)

    def audit(self, out: _Path | None = None) -> AuditResult:
        """Run every check of every plan afresh, under the key. This alone proves the work.

        An earlier audit's statement at `out` is removed first, so none is left there if this audit gives none.
        """
        from context_report.plans.stale_proof import remove_stale_proof

        def act() -> AuditResult:
            if out:
                remove_stale_proof(Path(out), self._path)
            return self._with_evidence(lambda evidence: self._audit(evidence, Path(out) if out else None))

        return _result_of(act)

    def evidence_verify(self) -> AuditResult:
        """Check every record of the ledger."""
        from context_report.plans import status

        return self._with_evidence(status.verify_ledger)

    def doctor(self) -> AuditResult:
        """Say whether the workspace stands proven, and what it lacks."""
        from context_report.plans import status

        return self._with_evidence(status.doctor)

    def _audit(self, evidence: Evidence, out: Path | None) -> AuditResult:
        from context_report.plans import audit

        key = evidence.ledger.key
        if out and is_within(out, self._path) and not is_within(out, self._path / STATE / "audits"):
            raise InputError(f"{out}: --out would change the workspace; put it outside, or in {STATE}/audits")
        if out and (out.is_dir() or (key and key.file and is_within(out, key.file))):
            raise InputError(f"{out}: --out is a folder, or the key")
        result = audit.audit(evidence)
        if out and result.statement:
            write_text(out, dump_json(result.statement))
        return result

    def _with_evidence(self, act: Callable[[Evidence], AuditResult], *, keyless: bool = False) -> AuditResult:
        return _result_of(lambda: act(Evidence(self._path, None if keyless else find_key(self._path, self._key_file))))


def _authenticate(evidence: Evidence) -> AuditResult:
    if not evidence.ledger.key:
        raise StoppedError("refused", f"The ledger cannot be authenticated, as {NO_KEY}.")
    evidence.require_unchanged()
    evidence.ledger.authenticate()
    seals = [f"{name}, sealed as {seal.plan.digest[:16]}" for name, seal in evidence.history.seals.items()]
    return AuditResult("passed", f"The ledger is authenticated with the key {evidence.ledger.key_id}.", seals)


def _result_of(act: Callable[[], AuditResult]) -> AuditResult:
    """Run a command, and turn any error that ends it into its result."""
    try:
        return act()
    except StoppedError as stop:
        return stop.result
    except SandboxError as error:
        return AuditResult("undetermined", str(error))
    except (ContextReportError, OSError) as error:
        return AuditResult("refused", str(error))
