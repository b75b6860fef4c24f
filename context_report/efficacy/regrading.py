"""Grading a run's stored transcripts again. The subject model is never called."""

import os
from collections.abc import Iterator
from pathlib import Path

from context_report.efficacy.access import Access, AskerFactory
from context_report.efficacy.calling import Budget, call_all
from context_report.efficacy.folders import JUDGED, Recorded, Stated, recorded, resolve_run_dir, statements_in
from context_report.efficacy.grading import Grading
from context_report.efficacy.lifts import EfficacyRow
from context_report.efficacy.manifest import slug_of
from context_report.efficacy.row import efficacy_row
from context_report.efficacy.running import held, log, with_rows
from context_report.efficacy.shelf import Shelf
from context_report.errors import InputError
from context_report.files import dump_json, write_text
from context_report.models.protocol import Model
from context_report.statement.rows import MEASURED, short

_OF_THE_CLIENT = ("evidence", "clientVersion", "loaded")


def judge_run(
    out: str | os.PathLike[str],
    judge: str | Model | None = None,
    *,
    run_id: str | None = None,
    asker_factory: AskerFactory | None = None,
) -> list[Path]:
    """Grade a run's transcripts with `judge`, given as `provider/id`, into `.judged.json` files, and return those.

    By default the judge is the run's own, if it had one. A verdict that is stored already is not asked for again.
    """
    run = resolve_run_dir(out, run_id)
    was = recorded(run)
    model = _judge(judge, was)
    provider = Access(asker_factory, Path.cwd()).judge(model) if model else None
    written = []
    with held(run):
        for stated, subject_model, grading in _gradings(run, was, model):
            reason = call_all(provider, grading.judge_calls(), Budget()) if provider else ""
            row = _row(stated, subject_model, grading, reason and f"the judge was given up on: {reason}")
            if row.reasoning:
                log.warning("%s, %s: %s", stated.subject, subject_model.label, row.reasoning)
            if row.result in MEASURED:
                written.append(stated.file.with_name(stated.file.stem + JUDGED))
                write_text(
                    written[-1], dump_json(with_rows(stated.statement, [row.to_dict()], grading.shelf.byproducts()))
                )
    return written


def regraded(run: Path) -> Iterator[tuple[Stated, EfficacyRow]]:
    """Each statement of a run, and the row that its transcripts and stored verdicts give. No model is needed."""
    was = recorded(run)
    return ((stated, _row(stated, model, grading, "")) for stated, model, grading in _gradings(run, was, was.judge))


def model_named(label: str, flag: str) -> Model:
    provider, _, id = label.partition("/")
    if not (provider and id):
        raise InputError(f"{flag} is {short(label)!r}; write it as PROVIDER/ID")
    return Model(provider, id)


def _judge(judge: str | Model | None, was: Recorded) -> Model | None:
    """A model that the run's manifest describes keeps its settings."""
    if not isinstance(judge, str):
        return judge or was.judge
    known = (model for model in (was.judge, *was.models) if model and model.label == judge)
    return next(known, None) or model_named(judge, "--judge")


def _gradings(run: Path, was: Recorded, judge: Model | None) -> Iterator[tuple[Stated, Model, Grading]]:
    models = {slug_of(model): model for model in was.models}
    for stated in statements_in(run):
        place, model = stated.file.with_name(stated.file.stem), models.get(stated.file.stem)
        if model and stated.subject in was.designs and (place / "transcripts").is_dir():
            yield stated, model, Grading(was.designs[stated.subject], Shelf(place, stated.subject, model), judge)


def _row(stated: Stated, model: Model, grading: Grading, obstacle: str) -> EfficacyRow:
    conditions = stated.row().get("conditions", {})
    return efficacy_row(grading, model, obstacle, {key: conditions[key] for key in _OF_THE_CLIENT if key in conditions})
