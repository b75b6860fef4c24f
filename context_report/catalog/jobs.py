"""One catalog entry for one target. A job never raises: whatever goes wrong becomes the entry's status."""

import logging
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from context_report.artifacts.marketplace import Listed
from context_report.catalog.fetching import fetch, without_credentials
from context_report.errors import InputError, UnavailableError
from context_report.files import encodable_json
from context_report.probes.assembly import Draft, draft
from context_report.probes.options import Options
from context_report.statement.digests import is_within
from context_report.store import Store

log = logging.getLogger("context_report")


@dataclass(frozen=True)
class Job:
    catalog: str
    listed: Listed
    target: str
    folder: Path
    root: Path
    store: Store
    options: Options
    checkouts: Path | None
    """Where remote entries are cloned to; None leaves them unfetched."""
    commit: str | None = None

    def entry(self, status: str, **detail: str) -> dict[str, Any]:
        listed, remote = self.listed, self.listed.remote
        source = {"path": listed.path}
        if remote:
            source |= {
                "url": without_credentials(remote.url),
                "commit": self.commit or remote.sha or "",
                "ref": remote.ref or "",
            }
        source = {key: value for key, value in source.items() if value and not listed.problem}
        entry = {
            "name": listed.name,
            "kind": listed.kind,
            "target": self.target,
            "source": source,
            "status": status,
        }
        return dict(encodable_json(entry | detail))


@dataclass(frozen=True)
class Untimed:
    job: Job
    draft: Draft


def start(job: Job) -> dict[str, Any] | Untimed:
    """The entry's record once its statement is stored, or a draft whose latency is still to be sampled."""
    listed = job.listed
    if listed.problem:
        return job.entry("not-fetched" if listed.elsewhere else "refused", reason=listed.problem)
    try:
        if listed.remote:
            if job.checkouts is None:
                return job.entry("not-fetched", reason="It is remote and was not fetched; pass --fetch to clone it.")
            checkout = Path(tempfile.mkdtemp(dir=job.checkouts), "repository")
            checkout.mkdir()
            job = replace(job, commit=fetch(listed.remote, checkout), folder=checkout, root=checkout)
        if not is_within(job.folder / listed.path, job.root):
            return job.entry("refused", reason="Its source lies or links outside the catalog, so it was not read.")
        options = replace(job.options, with_paths=[job.folder / path for path in listed.rivals])
        root = job.root if listed.project == "." else job.folder / listed.project
        measured = draft(job.folder / listed.path, listed.kind, job.target, options, root=root, entry=listed.entry)
    except Exception as error:
        return failed(job, error)
    return Untimed(job, measured) if measured.needs_timing else finish(Untimed(job, measured))


def finish(untimed: Untimed) -> dict[str, Any]:
    job = untimed.job
    try:
        statement = untimed.draft.finish(name=job.listed.name)
    except Exception as error:
        return failed(job, error)
    finally:
        if job.commit:
            shutil.rmtree(job.folder, ignore_errors=True)  # Hundreds of checkouts would fill a disk.
    return job.entry(
        "measured", statement=job.store.write_statement(job.catalog, job.target, job.listed.name, statement)
    )


def failed(job: Job, error: BaseException) -> dict[str, Any]:
    reason = str(error)
    for folder in (job.folder.resolve(), job.folder):
        reason = reason.replace(f"{folder}/", "").replace(f"{folder}:", ".:")
    if isinstance(error, InputError | UnavailableError):
        return job.entry("refused" if isinstance(error, InputError) else "not-fetched", reason=reason)
    log.debug("measuring %s crashed", job.listed.name, exc_info=error)
    return job.entry("error", reason=f"context-report crashed on it ({type(error).__name__}); --verbose shows where.")
