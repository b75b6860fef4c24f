"""Running a manifest: the calls that are still missing, then the statements, then the summaries."""

import copy
import hashlib
import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from context_report.efficacy.access import Access, AskerFactory, ClientProvider, Staged, artifact_of
from context_report.efficacy.calling import Budget, Call, call_all
from context_report.efficacy.design import Design, designs_of
from context_report.efficacy.folders import record, run_folders, statements_in
from context_report.efficacy.grading import Grading
from context_report.efficacy.manifest import Manifest, Subject, check_id, slug_of
from context_report.efficacy.row import efficacy_row
from context_report.efficacy.shelf import Shelf, is_missing
from context_report.efficacy.summaries import read_index, render_history, run_markdown
from context_report.efficacy.triggers import OFFERED, Attempt, attempts_of, trigger_row
from context_report.errors import InputError, UnavailableError
from context_report.files import dump_json, now, read_json, write_text
from context_report.models.protocol import Model, Provider
from context_report.probes.produce import produce_statement
from context_report.statement.schema import NOT_APPLICABLE
from context_report.witness.scene import ControlError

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
    with _own_folder(manifest.out, resume, run_id) as folder:
        record(manifest, designs, folder)
        work = _Run(manifest, folder, access, judge, budget, lambda done: progress and progress(done, total))
        for subject in manifest.subjects if not manifest.models else ():
            work.write(subject, folder / subject.id / "statement.json", [], [])
        for model in manifest.models:
            for subject in manifest.subjects:
                work.measure(subject, designs[subject.id], attempts[subject.id], model)
        _summarise(manifest.out, folder, started)
    if budget.reached:
        log.warning("Stopped at %s, after %d calls. `run --resume` goes on from there.", budget.reached, budget.calls)
    return folder


def trigger_attempts(manifest: Manifest, subject: Subject, design: Design) -> list[Attempt]:
    own = [trigger for trigger in manifest.triggers if trigger.subject == subject.id]
    try:
        return attempts_of(own, artifact_of(subject, manifest.target.name)[0], design) if own else []
    except (InputError, UnavailableError) as error:
        raise InputError(f"{manifest.source}: {error}") from None


@contextmanager
def _own_folder(out: Path, resume: bool, run_id: str | None) -> Iterator[Path]:
    runs = out / "runs"
    if run_id is not None:
        folder = runs / check_id(run_id, "--run-id")
    else:
        folder = run_folders(out)[-1] if resume and run_folders(out) else _new_folder(runs)
    try:
        folder.mkdir(parents=True, exist_ok=resume or run_id is None)
    except OSError as error:
        exists = folder.is_dir()
        cause = "exists; pass --resume to go on with it" if exists else f"cannot be made: {error.strerror}"
        raise InputError(f"{folder}: {cause}") from None
    with held(folder):
        yield folder


def _new_folder(runs: Path) -> Path:
    """Two runs that start in the same second cannot share its name, so one waits for the next."""
    while True:
        folder = runs / time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        try:
            folder.mkdir(parents=True)
        except OSError as error:
            if not folder.is_dir():
                raise InputError(f"{runs}: cannot be made: {error.strerror}") from None
            time.sleep(0.1)
        else:
            return folder


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """A run is one process's at a time. The lock ends with the process, however that ends."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"{folder}: another process is working on this run; wait for it to end") from None
    try:
        yield
    finally:
        lock.release()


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
        shelf, installed = Shelf(place, subject.id, model), design.arms.mode == "installed"
        calls = [
            Call(
                Staged(design.prompt(trial), design.seed(trial.name), trial.arm == "with"),
                partial(shelf.keep_transcript, trial),
            )
            for trial in design.trials
            if is_missing(shelf.transcript(trial))
        ]
        self._tick(len(design.trials) - len(calls))
        seat = _Seat(subject, self.manifest.target.name, model) if attempts or (installed and design.trials) else None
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

    def _trigger_calls(self, attempts: Sequence[Attempt], design: Design, shelf: Shelf, seat: "_Seat") -> list[Call]:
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
        """A statement that says the same already stays as it is."""
        if subject.id not in self._statements:
            target = self.manifest.target
            self._statements[subject.id] = produce_statement(
                subject=subject.path,
                subject_kind=subject.kind,
                target=target.name,
                client_version=target.client_version,
            )
        statement = with_rows(self._statements[subject.id], rows, byproducts)
        if not file.exists() or _gist(read_json(file)) != _gist(statement):
            write_text(file, dump_json(statement))


class _Seat:
    """A subject in the target's real client, in front of one model, and what a scripted run saw load."""

    def __init__(self, subject: Subject, target: str, model: Model) -> None:
        from context_report.witness.trials import Installation

        self.model, self.problem = model, ""
        self.statuses: dict[str, str] = {}
        self.conditions: dict[str, Any] = {}
        try:
            self._installation = Installation(*artifact_of(subject, target), model)
            self.statuses = self._installation.loaded()
        except (UnavailableError, ControlError) as error:
            self.problem = str(error)
            return
        self.conditions = {
            "evidence": "client",
            "clientVersion": self._installation.client_version,
            "loaded": self.statuses,
        }
        if all(status == "absent" for status in self.statuses.values()):
            self.problem = "the client loads no part of it, so the arms would not differ; see `produce --live`"

    def provider(self) -> Provider:
        if self.problem:
            raise UnavailableError(self.problem)
        return ClientProvider(self._installation)


def with_rows(
    statement: Mapping[str, Any], rows: Sequence[Mapping[str, Any]], byproducts: Sequence[Any]
) -> dict[str, Any]:
    """A copy of a statement, with these rows in the place of its own of the same names."""
    changed = copy.deepcopy(dict(statement))
    predicate = changed["predicate"]
    by_name = {row["attribute"]: row for row in (*predicate["attributes"], *rows)}
    predicate |= {"attributes": list(by_name.values()), **({"byproducts": list(byproducts)} if byproducts else {})}
    return changed


def _gist(statement: Any) -> object:
    """All that a resumed run can change. The clock and the timings differ every time."""
    try:
        predicate = statement["predicate"]
        claimed = [row for row in predicate["attributes"] if row["basis"] == "claimed"]
        return dump_json([statement["subject"], predicate["target"], claimed, predicate.get("byproducts")])
    except (KeyError, TypeError):
        return None


def _summarise(out: Path, folder: Path, started: str) -> None:
    from filelock import FileLock

    rows = []
    for each in statements_in(folder):
        row = each.row()
        estimate = row.get("estimate")
        bounds = estimate and [estimate["confidenceInterval"][key] for key in ("lowerBound", "upperBound")]
        figures = [estimate["pointEstimate"], *bounds] if estimate and bounds else None
        rows.append({"subject": each.subject, "model": each.model, "result": row["result"], "estimate": figures})
    write_text(folder / "SUMMARY.md", run_markdown(folder))
    if folder == out:
        return
    with FileLock(out / ".lock"):
        index = {entry["runId"]: entry for entry in read_index(out)}
        index[folder.name] = {
            "runId": folder.name,
            "startedOn": index.get(folder.name, {}).get("startedOn", started),
            "finishedOn": now(),
            "manifestSha256": hashlib.sha256((folder / "manifest.json").read_bytes()).hexdigest(),
            "rows": rows,
        }
        write_text(out / "runs.json", dump_json([index[name] for name in sorted(index)]))
        write_text(out / "SUMMARY.md", render_history(out))
