"""Running a manifest: the calls that are still missing, then the statements, then the summaries."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from context_report._util.errors import UnavailableError
from context_report._util.files import now
from context_report.efficacy.calls import Budget, Call, call_all
from context_report.efficacy.client_backend import ClientBackend, Staged
from context_report.efficacy.design import Design, designs_of
from context_report.efficacy.grades import Grading
from context_report.efficacy.manifest import Manifest, Subject, slug_of
from context_report.efficacy.model_access import Access, AskerFactory
from context_report.efficacy.regrade import refresh_judged
from context_report.efficacy.row import efficacy_row
from context_report.efficacy.run_folders import record
from context_report.efficacy.run_lock import own_folder
from context_report.efficacy.run_results import summarise, with_rows, write_if_changed
from context_report.efficacy.summaries import read_index
from context_report.efficacy.transcript_store import TranscriptStore, is_missing
from context_report.efficacy.triggers import OFFERED, Attempt, trigger_attempts, trigger_row
from context_report.llm.protocol import Model, Provider
from context_report.probes.produce import produce_statement
from context_report.statement.schema import NOT_APPLICABLE

log = logging.getLogger("context_report")

Progress = Callable[[int, int], None]


def run(
    manifest: Manifest,
    *,
    asker_factory: AskerFactory | None = None,
    resume: bool = False,
    run_id: str | None = None,
    max_calls: int | None = None,
    max_tokens: int | None = None,
    progress: Progress | None = None,
) -> Path:
    """Run an ablation into the manifest's out folder, and return the run's own folder.

    `resume` goes on with the run `run_id`, or else the latest, and calls only for what is missing. A run that
    reaches `max_calls` or `max_tokens` stops, and its unfinished rows are NotAvailable. `asker_factory(model, *,
    effort, cwd)` takes the place of the providers: it gives an object with `ask(prompt) -> str`.
    """
    return execute(manifest, asker_factory, resume, run_id, Budget(max_calls, max_tokens), progress)


def execute(
    manifest: Manifest,
    factory: AskerFactory | None,
    resume: bool,
    run_id: str | None,
    budget: Budget,
    progress: Progress | None,
) -> Path:
    designs, access, started = designs_of(manifest), Access(factory, manifest.source.parent), now()
    attempts = {subject.id: trigger_attempts(manifest, subject, designs[subject.id]) for subject in manifest.subjects}
    total = len(manifest.models) * sum(len(designs[id].trials) + len(attempts[id]) for id in designs)
    # Whatever is wrong with the judge or the index must show before anything is paid for.
    judge = access.judge(manifest.judge) if manifest.judge and manifest.models else None
    read_index(manifest.out)
    with own_folder(manifest, resume, run_id) as folder:
        record(manifest, designs, folder)
        work = _Run(manifest, folder, access, judge, budget, lambda done: progress and progress(done, total))
        for subject in manifest.subjects if not manifest.models else ():
            work.write(subject, folder / subject.id / "statement.json", [], [])
        for model in manifest.models:
            for subject in manifest.subjects:
                work.measure(subject, designs[subject.id], attempts[subject.id], model)
        refresh_judged(folder)
        summarise(manifest.out, folder, started)
    if budget.reached:
        log.warning("Stopped at %s, after %d calls. `run --resume` goes on from there.", budget.reached, budget.calls)
    return folder


@dataclass
class _Run:
    manifest: Manifest
    folder: Path
    access: Access
    judge: Provider | None
    budget: Budget
    report: Callable[[int], object]
    done: int = 0
    _statements: dict[str, dict[str, Any]] = field(default_factory=dict)
    _hopeless: dict[Model, str] = field(default_factory=dict)

    def measure(self, subject: Subject, design: Design, attempts: Sequence[Attempt], model: Model) -> None:
        place = self.folder / subject.id / slug_of(model)
        shelf, installed = TranscriptStore(place, subject.id, model), design.arms.mode == "installed"
        calls = [
            Call(
                Staged(design.prompt(trial), design.seed(trial.name), trial.arm == "with"),
                partial(shelf.keep_transcript, trial),
            )
            for trial in design.trials
            if is_missing(shelf.transcript(trial))
        ]
        self._tick(len(design.trials) - len(calls))
        seat = (
            ClientBackend(subject, self.manifest.target.name, model)
            if attempts or (installed and design.trials)
            else None
        )
        if seat and installed:
            obstacle = self._call(model, calls, seat.provider)
        else:
            obstacle = self._call(model, calls, partial(self.access.subject, model, subject.workdir))
        grading = Grading(design, shelf, self.manifest.judge)
        if (judge := self.judge) and self.manifest.judge and not obstacle:
            obstacle = self._call(self.manifest.judge, grading.judge_calls(), lambda: judge, counted=False)
        rows = [efficacy_row(grading, model, obstacle, seat.conditions if seat and installed else {})]
        rows = [] if "efficacy" in NOT_APPLICABLE[subject.kind] else rows
        if seat and attempts:
            obstacle = self._call(model, self._trigger_calls(attempts, design, shelf, seat), seat.provider)
            rows.append(
                trigger_row(attempts, design, shelf, model, seat.statuses, seat.problem or obstacle, seat.conditions)
            )
        for row in (row for row in rows if row.reasoning):
            log.warning("%s, %s: %s", subject.id, model.label, row.reasoning)
        self.write(subject, place.with_name(f"{place.name}.json"), [row.to_dict() for row in rows], shelf.byproducts())

    def _trigger_calls(
        self, attempts: Sequence[Attempt], design: Design, shelf: TranscriptStore, seat: ClientBackend
    ) -> list[Call]:
        calls = [
            Call(
                Staged(each.prompt, design.seed(each.name), until_skill=each.skill),
                partial(shelf.keep_reply, "trigger", each.name, each.input(design), seat.model),
            )
            for each in attempts
            if seat.statuses.get(each.skill) in OFFERED
            if is_missing(shelf.reply("trigger", each.name, each.input(design), seat.model))
        ]
        self._tick(len(attempts) - len(calls))
        return calls

    def _call(self, model: Model, calls: Sequence[Call], reach: Callable[[], Provider], *, counted: bool = True) -> str:
        """Why some of the calls were not made, if so."""
        if calls and not self.budget.reached and model not in self._hopeless:
            try:
                provider = reach()
            except UnavailableError as error:
                return str(error)
            if reason := call_all(provider, calls, self.budget, partial(self._tick, int(counted))):
                self._hopeless[model] = f"{model.label} was given up on: {reason}"
        if not calls:
            return ""
        return self._hopeless.get(model) or (self.budget.reached and f"the run stopped at {self.budget.reached}")

    def _tick(self, calls: int) -> None:
        self.done += calls
        self.report(self.done)

    def write(self, subject: Subject, file: Path, rows: Sequence[Mapping[str, Any]], byproducts: Sequence[Any]) -> None:
        if subject.id not in self._statements:
            target = self.manifest.target
            self._statements[subject.id] = produce_statement(
                subject=subject.path,
                subject_kind=subject.kind,
                target=target.name,
                client_version=target.client_version,
            )
        write_if_changed(file, with_rows(self._statements[subject.id], rows, byproducts))
