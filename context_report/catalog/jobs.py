"""Measures one job. Nothing here raises or writes to the store: whatever goes wrong becomes the outcome."""

import logging
from dataclasses import dataclass, replace

from context_report._util.disk_space import full_temporary_folder
from context_report._util.errors import InputError, UnavailableError
from context_report._util.files import dump_json
from context_report.catalog.inputs import Reading, reading, this_machine
from context_report.catalog.model import Job, Outcome
from context_report.probes.assembly import Draft, draft
from context_report.statement.findings import GapCode

log = logging.getLogger("context_report")


@dataclass(frozen=True)
class Untimed:
    """A job whose rows are all made, except those that measure time."""

    job: Job
    draft: Draft

    def reading(self) -> Reading:
        """Return what the measurement has looked at so far."""
        context = self.draft.context
        rivals = [neighbour.artifact.source for neighbour in context.neighbours] if context else []
        runs_code = bool(context and (context.artifact.hooks or context.artifact.servers))
        return reading([self.draft.source, *rivals], runs_code=runs_code)

    def was_stopped(self) -> bool:
        """Return whether a hook or a server had to be stopped, which a less busy machine may not repeat."""
        context = self.draft.context
        if context is None:
            return False
        problems = [trial.problem for trial in context.server_trials if trial.problem]
        server_stopped = any(problem.code is GapCode.STOPPED for problem in problems)
        return server_stopped or any(trial.stuck for trial in context.hook_trials)


def start(job: Job) -> Outcome | Untimed:
    """The job's outcome, or a draft whose latency is still to be sampled."""
    try:
        fetched = job.fetched()
        if isinstance(fetched, Outcome):
            return fetched
        job, listed = fetched, job.listed
        options = replace(job.options, with_paths=job.rivals)
        measured = draft(job.subject, listed.kind, job.target, options, root=job.project, entry=listed.entry)
    except Exception as error:
        return failed(job, error)
    return Untimed(job, measured) if measured.needs_timing else finish(Untimed(job, measured))


def finish(untimed: Untimed) -> Outcome:
    """Make the timed rows, and return the outcome with its statement."""
    job = untimed.job
    try:
        if not job.stored:
            typed = untimed.draft.finish_statement(name=job.listed.name)
            return Outcome("measured", typed=typed, reading=untimed.reading() if job.traced else None)
        statement = untimed.draft.finish(name=job.listed.name)
        text, read = dump_json(statement), untimed.reading()
    except Exception as error:
        return failed(job, error)
    crashed = any(row["result"] == "Error" for row in statement["predicate"]["attributes"])
    machine = None if crashed or untimed.was_stopped() else this_machine(job.options, programs=read.runs_code)
    return Outcome("measured", commit=job.commit, statement=text, reading=read, machine=machine)


def failed(job: Job, error: BaseException) -> Outcome:
    """Turn an error into an outcome whose reason names no folder of this machine."""
    reason = str(error)
    for folder in (job.folder.resolve(), job.folder):
        reason = reason.replace(f"{folder}/", "").replace(f"{folder}:", ".:")
    if isinstance(error, InputError | UnavailableError):
        return Outcome("refused" if isinstance(error, InputError) else "not-fetched", reason, job.commit)
    log.debug("measuring %s crashed", job.listed.name, exc_info=error)
    crash = f"context-report crashed on it ({type(error).__name__}); --verbose shows where."
    return Outcome("error", full_temporary_folder(error) or crash, job.commit)
