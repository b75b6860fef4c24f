"""Provides `Campaign`, the public interface to campaigns, with one method for each `campaign` command."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from context_report.campaigns.dry_run import CampaignEstimate, estimate
from context_report.campaigns.folder import Opened, open_folder
from context_report.campaigns.history import setup_of, write_tasks
from context_report.campaigns.lock import LEDGER, LOCK, lock_spec
from context_report.campaigns.preflight import Preflight, preflight_spec
from context_report.campaigns.report import CampaignReport, report_on, report_on_spec
from context_report.campaigns.runner import run_campaign
from context_report.campaigns.signature import sign_folder, verify_folder
from context_report.campaigns.upstream_import import import_upstream
from context_report.ledger import Key, LedgerError, find_key
from context_report.plans.results import AuditResult

_Path = str | os.PathLike[str]

_SPEC = "campaign.json"


class Campaign:
    """A campaign's folder. The ledger's key, if any, is in `key_file` or where the environment says."""

    def __init__(self, folder: _Path, *, key_file: _Path | None = None) -> None:
        self._folder, self._key_file = Path(folder), key_file

    def __repr__(self) -> str:
        return f"<Campaign in {str(self._folder)!r}>"

    @staticmethod
    def find_tasks(
        repository: _Path,
        out: _Path,
        *,
        limit: int = 30,
        setup: str | None = None,
        setup_files: Sequence[str] | None = None,
        network: bool = False,
    ) -> list[dict[str, Any]]:
        """Find up to `limit` tasks in a local repository's history, write them to `out` as JSON Lines, and return them.

        `setup` is a shell line that installs what the tests need into `$CAMPAIGN_ENV`. It has the network only with
        `network`, and sees only the `setup_files` if they are given.
        """
        return write_tasks(Path(repository), Path(out), limit, setup_of(setup, setup_files, network=network))

    @staticmethod
    def preflight(spec: _Path, *, progress: Callable[[int, int], None] | None = None) -> Preflight:
        """Try each oracle of a spec on its untouched target and on its solution. No model is called."""
        return preflight_spec(Path(spec), progress)

    def lock(self, spec: _Path) -> "Campaign":
        """Pin all that a spec names, and assign its tasks. Raises `InputError` with every gap."""
        lock_spec(Path(spec), self._folder, self._key())
        return self

    def run(self, *, jobs: int = 1, progress: Callable[[int, int], None] | None = None) -> CampaignReport:
        """Run `jobs` attempts at once until every assignment has finished or the budget is spent. Return the report."""
        opened = self._writable()
        run_campaign(opened, progress, jobs)
        return report_on(opened)

    def dry_run(self) -> CampaignEstimate:
        """Estimate the attempts, the cost and the smallest effect that could be shown. Nothing is called or written."""
        return estimate(open_folder(self._folder, None).population)

    def import_upstream(self, file: _Path) -> int:
        """Charge work that was done elsewhere, given as JSON Lines. Return the number of lines that were new."""
        return import_upstream(self._writable(), Path(file))

    def report(self) -> CampaignReport:
        """Return the report, which needs no key. For a spec, or a folder with just a `campaign.json`, it lists gaps."""
        folder = self._folder.parent if self._folder.name == LOCK else self._folder
        if folder.is_file():
            return report_on_spec(folder)
        if (folder / _SPEC).is_file() and not any((folder / name).exists() for name in (LOCK, LEDGER)):
            return report_on_spec(folder / _SPEC)
        return report_on(open_folder(folder, None))

    def sign(self, key: _Path) -> Path:
        """Sign the lock and the ledger as they stand, with a private key in PEM. Return the envelope's file."""
        return sign_folder(self._writable(), Path(key))

    def verify(self, key: _Path | None = None) -> AuditResult:
        """Check the lock and the chain; also the MACs if the ledger's key is set, and a signature by a public `key`."""
        return verify_folder(self._folder, self._key(), Path(key) if key else None)

    def _key(self) -> Key | None:
        return find_key(self._folder, self._key_file)

    def _writable(self) -> Opened:
        opened = open_folder(self._folder, self._key())
        ledger = opened.ledger
        ledger.require_writable()
        if ledger.key and not ledger.key_id:
            raise LedgerError(
                f"{ledger.path}: a key is set, and it was locked with none, or was replaced; unset the key"
            )
        return opened
