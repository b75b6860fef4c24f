"""Running a manifest: the calls that are still missing, then the statements, then the summaries."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path

from context_report._util.errors import UnavailableError
from context_report._util.files import now
from context_report.efficacy.calls import Budget, Call, call_all
from context_report.efficacy.client_backend import ClientBackend, ClientPrompt
from context_report.efficacy.design import Design, designs_of
from context_report.efficacy.grades import Grading
from context_report.efficacy.manifest import Manifest, Subject, slug_of
from context_report.efficacy.model_access import AskerFactory, ModelAccess
from context_report.efficacy.regrade import refresh_judged
from context_report.efficacy.resume import began_as_v01
from context_report.efficacy.row import efficacy_row
from context_report.efficacy.rules import warn_of_skipped
from context_report.efficacy.run_folders import read_index, record
from context_report.efficacy.run_lock import locked_run_folder
from context_report.efficacy.run_results import summarise, with_rows, write_if_changed
from context_report.efficacy.transcript_store import TranscriptStore, is_missing
from context_report.efficacy.triggers import OFFERED, Attempt, trigger_attempts, trigger_row
from context_report.llm.protocol import Model, Provider
from context_report.probes.produce import produce_statement
from context_report.statement.model import Resource, Row, Statement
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

    `resume` goes on with the run `run_id`, or else the latest unfinished one, and calls only for what is missing.
    A run that reaches `max_calls` or `max_tokens` stops, and its unfinished rows are NotAvailable.
    `asker_factory(model, *, effort, cwd)` takes the place of the providers: it gives an object with
    `ask(prompt) -> str`.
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
    """Run a manifest within a budget, and return the run's folder."""
    designs, access, started = designs_of(manifest), ModelAccess(factory, manifest.source.parent), now()
    attempts = {subject.id: trigger_attempts(manifest, subject, designs[subject.id]) for subject in manifest.subjects}
    for design in designs.values():
        design.check_size()
    # Whatever is wrong with the judge or the index must show before anything is paid for.
    judge = access.judge(manifest.judge) if manifest.judge and manifest.models else None
    read_index(manifest.out)
    import_module("scipy")  # So must a light install, which cannot work out the intervals.
    with locked_run_folder(manifest, resume, run_id) as folder:
        if began_as_v01(folder):
            designs = _as_begun(manifest, designs)
        total = len(manifest.models) * sum(len(designs[id].trials) + len(attempts[id]) for id in designs)
        for design in designs.values():
            warn_of_skipped(design.subject, design.skipped)
        record(manifest, designs, folder)
        work = _Run(manifest, folder, access, judge, budget, progress, total)
        if not manifest.models:
            for subject in manifest.subjects:
                work.write(subject, folder / subject.id / "statement.json", [], [])
        for model in manifest.models:
            for subject in manifest.subjects:
                work.measure(subject, designs[subject.id], attempts[subject.id], model)
        refresh_judged(folder)
        summarise(manifest.out, folder, started)
    if budget.reached:
        log.warning("Stopped at %s, after %d calls. `run --resume` goes on from there.", budget.reached, budget.calls)
    return folder


def _as_begun(manifest: Manifest, designs: Mapping[str, Design]) -> dict[str, Design]:
    """Return the designs with their rules as an earlier release read them, so that no stored answer is lost."""
    begun = designs_of(manifest, as_v01=True)
    if any(begun[id].rules != designs[id].rules for id in designs):
        log.warning("This run keeps its rules as it began: without markup or imports. A new run takes them as written.")
    return begun


@dataclass
class _Run:
    """A run in progress."""

    manifest: Manifest
    folder: Path
    access: ModelAccess
    judge: Provider | None
    budget: Budget
    progress: Progress | None
    total: int
    done: int = 0
    _statements: dict[str, Statement] = field(default_factory=dict)
    _hopeless: dict[Model, str] = field(default_factory=dict)

    def measure(self, subject: Subject, design: Design, attempts: Sequence[Attempt], model: Model) -> None:
        """Make the missing calls for one subject and one model, grade them, and write the statement."""
        place = self.folder / subject.id / slug_of(model)
        store = TranscriptStore(place, subject.id, model)
        calls = self._trial_calls(design, store)
        installed = design.arms.mode == "installed"
        backend = None
        if attempts or (installed and design.trials):
            backend = ClientBackend(subject, self.manifest.target.name, model)
        client = None
        if backend and installed:
            obstacle, client = self._call(model, calls, backend.provider), backend.conditions
        else:
            obstacle = self._call(model, calls, partial(self.access.subject, model, subject.workdir))
        grading = Grading(design, store, self.manifest.judge)
        obstacle = obstacle or self._ask_judge(grading)
        rows = []
        if "efficacy" not in NOT_APPLICABLE[subject.kind]:
            rows.append(efficacy_row(grading, model, obstacle, client))
        if backend and attempts:
            obstacle = self._call(model, self._trigger_calls(attempts, design, store, backend), backend.provider)
            rows.append(trigger_row(attempts, design, store, model, backend.problem or obstacle, backend.conditions))
        for row in rows:
            if row.reasoning:
                log.warning("%s, %s: %s", subject.id, model.label, row.reasoning)
        self.write(subject, place.with_name(f"{place.name}.json"), rows, store.byproducts())

    def _trial_calls(self, design: Design, store: TranscriptStore) -> list[Call]:
        calls = []
        for trial in design.trials:
            if is_missing(store.transcript(trial)):
                prompt = ClientPrompt(design.prompt(trial), design.seed(trial.name), installed=trial.arm == "with")
                calls.append(Call(prompt, partial(store.keep_transcript, trial)))
        self._tick(len(design.trials) - len(calls))
        return calls

    def _ask_judge(self, grading: Grading) -> str:
        provider = self.judge
        if provider is None or grading.judge is None:
            return ""
        return self._call(grading.judge, grading.judge_calls(), lambda: provider, counted=False)

    def _trigger_calls(
        self, attempts: Sequence[Attempt], design: Design, store: TranscriptStore, backend: ClientBackend
    ) -> list[Call]:
        calls = [
            Call(
                ClientPrompt(each.prompt, design.seed(each.name), until_skill=each.skill),
                partial(store.keep_reply, "trigger", each.name, each.input(design), backend.model),
            )
            for each in attempts
            if backend.statuses.get(each.skill) in OFFERED
            if is_missing(store.reply("trigger", each.name, each.input(design), backend.model))
        ]
        self._tick(len(attempts) - len(calls))
        return calls

    def _call(
        self, model: Model, calls: Sequence[Call], open_provider: Callable[[], Provider], *, counted: bool = True
    ) -> str:
        """Make the calls, and return why some of them were not made, if so."""
        if not calls:
            return ""
        if not self.budget.reached and model not in self._hopeless:
            try:
                provider = open_provider()
            except UnavailableError as error:
                return str(error)
            tick = partial(self._tick, int(counted))
            reason = call_all(provider, calls, self.budget, tick, first_alone=model.has_settings)
            if reason:
                self._hopeless[model] = f"{model.label} was given up on: {reason}"
        if model in self._hopeless:
            return self._hopeless[model]
        return f"the run stopped at {self.budget.reached}" if self.budget.reached else ""

    def _tick(self, calls: int) -> None:
        self.done += calls
        if self.progress:
            self.progress(self.done, self.total)

    def write(self, subject: Subject, file: Path, rows: Sequence[Row], byproducts: Sequence[Resource]) -> None:
        """Write a subject's statement with the given rows added."""
        if subject.id not in self._statements:
            target = self.manifest.target
            produced = produce_statement(
                subject=subject.path,
                subject_kind=subject.kind,
                target=target.name,
                client_version=target.client_version,
            )
            self._statements[subject.id] = Statement.from_dict(produced)
        write_if_changed(file, with_rows(self._statements[subject.id], rows, byproducts))
