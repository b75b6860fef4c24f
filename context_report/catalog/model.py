"""One catalog entry for one target, and what came of it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from context_report._util.files import encodable_json
from context_report.artifacts.ignored_files import FileChoice, IgnoredFiles
from context_report.artifacts.marketplace import Listed
from context_report.artifacts.source import Source
from context_report.artifacts.subject_kind import open_subject
from context_report.catalog.inputs import Machine, Reading
from context_report.catalog.remote_checkout import shared_checkout
from context_report.probes.options import Options
from context_report.sandbox.git import without_credentials
from context_report.statement.digests import is_within
from context_report.statement.model import Statement


@dataclass(frozen=True)
class Outcome:
    """What came of a job: a statement, or the reason that there is no new one."""

    status: Literal["measured", "unchanged", "not-fetched", "refused", "error"]
    reason: str = ""
    commit: str | None = None
    statement: str = ""
    """The text of a measured entry's statement."""
    reading: Reading | None = None
    machine: Machine | None = None
    """Where it was measured. None if a row is an Error, as such a statement must not stand."""
    typed: Statement | None = None
    """The statement of a job that is not to be stored."""


@dataclass(frozen=True)
class Job:
    """One entry of a catalog, to be measured for one target."""

    listed: Listed
    target: str
    folder: Path
    root: Path
    options: Options
    checkouts: Path | None
    """Where remote entries are cloned to; None leaves them unfetched."""
    commit: str | None = None
    settled_at: str | None = None
    """The commit at which a remote entry's stored statement still stands."""
    stored: bool = True
    """Whether its statement goes into a store, which also needs to know what it depends on."""
    traced: bool = False
    """Whether to record what it depends on even though it is not stored."""

    @property
    def key(self) -> tuple[str, str]:
        """What tells this job from the others of its run."""
        return self.listed.name, self.target

    @property
    def subject(self) -> Path:
        """The file or folder to measure."""
        return self.folder / self.listed.path

    @property
    def project(self) -> Path:
        """The folder within which the subject's imports and links are followed."""
        return self.root if self.listed.project == "." else self.folder / self.listed.project

    @property
    def rivals(self) -> list[Path]:
        """The other components of the project that have the subject's name."""
        return [self.folder / path for path in self.listed.rivals]

    def sources(self) -> list[Source]:
        """The subject and then its rivals, opened as a measurement opens them."""
        ignored = self.options.ignored
        rivals = [open_subject(rival, None, None, ignored) for rival in self.rivals]
        return [open_subject(self.subject, self.project, self.listed.kind, ignored), *rivals]

    def with_files(self, choice: FileChoice) -> "Job":
        """The job with what `--files` leaves out around its subject. A remote entry is a fresh checkout."""
        is_local = not (self.listed.remote or self.obstacle())
        ignored = choice.ignored(self.subject, self.root) if is_local else IgnoredFiles(choice.name)
        return replace(self, options=replace(self.options, ignored=ignored))

    def obstacle(self) -> Outcome | None:
        """Why there is nothing to measure, as far as that is plain before any file is read or fetched."""
        listed = self.listed
        if listed.problem:
            return Outcome("not-fetched" if listed.elsewhere else "refused", listed.problem)
        if listed.remote and not self.commit:
            unfetched = Outcome("not-fetched", "It is remote and was not fetched; pass --fetch to download it.")
            return None if self.checkouts else unfetched
        if not is_within(self.subject, self.root):
            return Outcome("refused", "Its source lies or links outside the catalog, so it was not read.", self.commit)
        return None

    def fetched(self) -> "Job | Outcome":
        """The job with its files on this machine, or its outcome if fetching them settles it."""
        if not (self.listed.remote and self.checkouts):
            return self
        checkout, commit = shared_checkout(self.listed.remote, self.checkouts, self.listed.path)
        if commit == self.settled_at:
            return Outcome("unchanged", commit=commit)
        job = replace(self, commit=commit, folder=checkout, root=checkout)
        return job.obstacle() or job

    def entry(self, status: str, commit: str | None = None, **detail: str) -> dict[str, Any]:
        """Return the job's record for the store's `catalog.json`."""
        listed, remote = self.listed, self.listed.remote
        source = {"path": listed.path}
        if remote:
            source |= {
                "url": without_credentials(remote.url),
                "commit" if remote.kind == "git" else "sha256": commit or remote.sha or "",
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
