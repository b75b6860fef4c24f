"""Grading a run's stored transcripts again. The subject model is never called."""

import logging
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.files import dump_json, write_text
from context_report._util.text import short
from context_report.efficacy.calls import Budget, call_all
from context_report.efficacy.grades import METHOD_VERSION, Grading
from context_report.efficacy.manifest import check_address, slug_of
from context_report.efficacy.model_access import AskerFactory, ModelAccess, check_judge
from context_report.efficacy.row import efficacy_row
from context_report.efficacy.run_folders import (
    JUDGED,
    RecordedRun,
    RunStatement,
    recorded,
    resolve_run_dir,
    statements_in,
)
from context_report.efficacy.run_lock import locked
from context_report.efficacy.run_results import with_rows, write_if_changed
from context_report.efficacy.transcript_store import TranscriptStore
from context_report.llm.protocol import Model
from context_report.statement.model import Row
from context_report.statement.records import to_json

log = logging.getLogger("context_report")


def judge_run(
    out: str | os.PathLike[str],
    judge: str | Model | None = None,
    *,
    run_id: str | None = None,
    base_url: str | None = None,
    api_key_env: str | None = None,
    asker_factory: AskerFactory | None = None,
) -> list[Path]:
    """Grade a run's transcripts with `judge`, given as `provider/id`, into `.judged.json` files, and return those.

    By default the judge is the run's own, if it had one. A verdict that is stored already is not asked for again.
    `base_url` and `api_key_env` say where the judge is served, in the place of what the run recorded.
    """
    run = resolve_run_dir(out, run_id)
    was = recorded(run)
    model = served_at(judge_model(judge, was), base_url, api_key_env)
    open_judge = cache(ModelAccess(asker_factory, Path.cwd()).judge)
    if model:
        check_judge(model)
    if not (run / "design.json").exists():
        log.warning("This run kept no regex graders. If it had any, `run --resume` with its manifest grades by them.")
    written = []
    with locked(run):
        for stated, subject_model, grading in gradings_in(run, was, model):
            calls = grading.judge_calls()
            reason = call_all(open_judge(model), calls, Budget()) if model and calls else ""
            obstacle = f"the judge was given up on: {reason}" if reason else ""
            row = _row(stated, subject_model, grading, obstacle)
            if row.reasoning:
                log.warning("%s, %s: %s", stated.subject, subject_model.label, row.reasoning)
            if row.is_measured:
                judged = with_rows(stated.statement, [row], grading.store.byproducts())
                write_text(_judged_file(stated), dump_json(judged.to_dict()))
                written.append(_judged_file(stated))
    return written


def refresh_judged(run: Path) -> None:
    """Bring a run's `.judged.json` files up to date with its transcripts, by the verdicts that are stored."""
    earlier = {each.file: each for each in statements_in(run, judged=True) if each.file.name.endswith(JUDGED)}
    if not earlier:
        return
    was = recorded(run)
    for stated, model, unjudged in gradings_in(run, was, None):
        before = earlier.get(_judged_file(stated))
        if before is None:
            continue
        label = before.row().conditions.judge_model
        grading = replace(unjudged, judge=judge_model(label, was) if label else None)
        row, byproducts = _row(stated, model, grading, ""), grading.store.byproducts()
        if not row.is_measured:
            log.warning("%s needs verdicts that are not stored; run `judge` again.", before.file)
        # Its verdicts may never have been stored, as by 0.1.0, and it still speaks of these very transcripts.
        if row.is_measured or to_json(byproducts) != to_json(before.statement.predicate.byproducts):
            write_if_changed(before.file, with_rows(stated.statement, [row], byproducts))


def _judged_file(stated: RunStatement) -> Path:
    return stated.file.with_name(stated.file.stem + JUDGED)


def regraded(
    run: Path, judge: str | None = None, method_version: int | None = None
) -> Iterator[tuple[RunStatement, Row]]:
    """Each statement of a run, and the row that its transcripts and a judge's stored verdicts give, with no call.

    The row is made by `method_version`, or else by the version that made the statement's own.
    """
    was = recorded(run)
    gradings = gradings_in(run, was, judge_model(judge, was))
    for stated, model, grading in gradings:
        version = method_version or stated.row().method_version
        yield stated, _row(stated, model, replace(grading, method_version=min(version, METHOD_VERSION)), "")


def model_named(label: str, flag: str) -> Model:
    """Parse `PROVIDER/ID`, as it was given with `flag`."""
    provider, _, id = label.partition("/")
    if not (provider and id):
        raise InputError(f"{flag} is {short(label)!r}; write it as PROVIDER/ID")
    return Model(provider, id)


def served_at(judge: Model | None, base_url: str | None, api_key_env: str | None) -> Model | None:
    """Return the judge with the address and the key's variable that the command line gave."""
    if not (base_url or api_key_env):
        return judge
    if judge is None:
        raise InputError("--base-url and --api-key-env say where a judge is served; name it with --judge")
    check_address(base_url, api_key_env, "the judge")
    return replace(judge, base_url=base_url or judge.base_url, api_key_env=api_key_env or judge.api_key_env)


def judge_model(judge: str | Model | None, was: RecordedRun) -> Model | None:
    """Return the judge that is named, or else the run's own, which keeps its settings.

    A subject model lends only its address: the rest shaped its answers.
    """
    if not isinstance(judge, str):
        return judge or was.judge
    if was.judge and was.judge.label == judge:
        return was.judge
    named = model_named(judge, "--judge")
    same = next((model for model in was.models if model.label == judge), named)
    return replace(named, base_url=same.base_url, api_key_env=same.api_key_env)


def gradings_in(run: Path, was: RecordedRun, judge: Model | None) -> Iterator[tuple[RunStatement, Model, Grading]]:
    """Yield each statement of a run that has transcripts, with its model and their grading under `judge`."""
    models = {slug_of(model): model for model in was.models}
    for stated in statements_in(run):
        place, model = stated.file.with_name(stated.file.stem), models.get(stated.file.stem)
        if model and stated.subject in was.designs and (place / "transcripts").is_dir():
            store = TranscriptStore(place, stated.subject, model)
            yield stated, model, Grading(was.designs[stated.subject], store, judge)


def _row(stated: RunStatement, model: Model, grading: Grading, obstacle: str) -> Row:
    """Only the run itself saw the client, so what it stated about that is carried over."""
    return efficacy_row(grading, model, obstacle, stated.row().conditions)
