"""The out folder: its runs, what each was run with, and the statements in it. `spec/runs.md` defines it."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import dump_json, read_json, visible_files, write_text
from context_report._util.text import some
from context_report.efficacy.design import Design, design_of
from context_report.efficacy.manifest import MODEL_KEYS, Arms, Manifest, Subject, check_id, model_of
from context_report.efficacy.rules import Rule
from context_report.efficacy.schemas import check_index, check_manifest, check_values
from context_report.efficacy.tasks import Task, pattern_of
from context_report.llm.protocol import Model
from context_report.statement.model import Row, Statement
from context_report.statement.schema import STATEMENT_TYPE, validate

DESIGN_FORMAT, DESIGN_VERSION = "context-report-design", 1
JUDGED = ".judged.json"


@dataclass(frozen=True)
class RunStatement:
    """One statement of a run. `model` is None in a run that had no models."""

    subject: str
    file: Path
    statement: Statement

    def row(self, attribute: str = "efficacy") -> Row:
        """Return one of the statement's rows, or a row whose result is empty if it has none of that name."""
        return self.statement.rows.get(attribute) or Row.from_dict({"attribute": attribute})

    @property
    def model(self) -> str | None:
        """The label of the model, from the rows or else from the file's name. It is None in a run with no models."""
        named = self.row().conditions.model or self.row("x-trigger").conditions.model
        if named:
            return named
        stem = self.file.name.removesuffix(JUDGED).removesuffix(".json")
        return None if stem == "statement" else stem.replace("--", "/", 1)


def run_folders(out: Path) -> list[Path]:
    """Return the folders of the runs, oldest first. A folder that holds a manifest.json itself is one run."""
    starts = start_times(out)
    runs = sorted(starts, key=lambda run: (starts[run], run))
    return runs or ([out] if (out / "manifest.json").is_file() else [])


def read_index(out: Path) -> list[dict[str, Any]]:
    """Read an out folder's runs.json. The list is empty if there is no such file."""
    file = out / "runs.json"
    try:
        index: list[dict[str, Any]] = read_json(file) if file.exists() else []
        check_index(index, file)
    except InputError as error:
        raise InputError(f"{error}; move it away, and the next run starts another") from None
    return index


def start_times(out: Path) -> dict[Path, str]:
    """Return when each run under `runs/` began. A run that was killed is not in runs.json, and goes by its files."""
    try:
        index = read_index(out)
    except InputError:
        index = []
    noted = {entry["runId"]: entry.get("startedOn") for entry in index}
    starts = {}
    for file in visible_files(out, "runs/*/manifest.json"):
        written = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(file.stat().st_mtime))
        starts[file.parent] = str(noted.get(file.parent.name) or written)
    return starts


def resolve_run_dir(out: str | os.PathLike[str], run_id: str | None = None) -> Path:
    """Return the folder of one run in an out folder, by default the latest. Raise `InputError` if there is none."""
    runs = run_folders(Path(out))
    if not runs:
        raise InputError(f"{out}: holds no run; `context-report run MANIFEST` makes one")
    named = [run for run in runs if run_id in (None, run.name)]
    if not named:
        raise InputError(f"{out}: has no run {run_id}; its runs are {some([run.name for run in reversed(runs)])}")
    return named[-1]


def statements_in(run: Path, *, judged: bool = False) -> Iterator[RunStatement]:
    """Yield a run's statements. With `judged`, one that was graded again takes the place of the run's own."""
    for own in visible_files(run, "*/*.json"):
        if own.name.endswith(JUDGED):
            continue
        again = own.with_name(own.stem + JUDGED)
        file = again if judged and again.exists() else own
        document = read_json(file)
        if isinstance(document, dict) and document.get("_type") == STATEMENT_TYPE:
            yield _validated(file, document)


def _validated(file: Path, document: dict[str, Any]) -> RunStatement:
    errors = validate(document)
    if errors:
        raise InputError(f"{file}: not a valid statement: {errors[0]}")
    stated = RunStatement(file.parent.name, file, Statement.from_dict(document))
    for attribute in ("efficacy", "x-trigger"):
        check_values(stated.row(attribute).values.stated, file, attribute)
    return stated


def record(manifest: Manifest, designs: Mapping[str, Design], run: Path) -> None:
    """Write what a run is run with. Paths start at its folder, so that it can be moved and shared."""

    def relative(path: Path | None) -> str | None:
        return os.path.relpath(path, run) if path else None

    def described(model: Model) -> dict[str, Any]:
        given = {key: getattr(model, name) for key, name in MODEL_KEYS.items() if key != "client"}
        return {"provider": model.provider, "id": model.id, **{k: v for k, v in given.items() if v is not None}}

    triggers = [
        {"subject": each.subject, "skill": each.skill, "should": each.should, "shouldNot": each.should_not}
        for each in manifest.triggers
    ]
    document = {
        "contextReportRun": manifest.version,
        "subjects": [
            {"id": each.id, "path": relative(each.path), "kind": each.kind, "workdir": relative(each.workdir)}
            for each in manifest.subjects
        ],
        "target": {"name": manifest.target.name, "clientVersion": manifest.target.client_version},
        "models": [described(model) for model in manifest.models],
        "tasks": [{k: v for k, v in asdict(task).items() if k != "regex_graders"} for task in manifest.tasks],
        "arms": {"nPerArm": manifest.arms.n_per_arm, "seed": manifest.arms.seed, "mode": manifest.arms.mode},
        "judge": manifest.judge and described(manifest.judge),
        "out": relative(manifest.out),
        **({"triggers": triggers} if triggers else {}),
    }
    subjects = {
        id: {"digest": design.digest, "rules": _rules(design), "texts": design.texts, "asWritten": not design.as_v01}
        for id, design in designs.items()
    }
    graders = {task.id: [asdict(each) for each in task.regex_graders] for task in manifest.tasks if task.regex_graders}
    header = {"format": DESIGN_FORMAT, "version": DESIGN_VERSION}
    write_text(run / "design.json", dump_json({**header, "subjects": subjects, "graders": graders}))
    write_text(run / "manifest.json", dump_json(document))


def _rules(design: Design) -> list[dict[str, Any]]:
    """No more of an artifact's text is kept than was put to a model."""
    return [asdict(rule if rule in design.exercised else replace(rule, text="")) for rule in design.rules]


@dataclass(frozen=True)
class RecordedRun:
    """What a run was run with, as far as grading needs it."""

    designs: Mapping[str, Design]
    models: tuple[Model, ...]
    judge: Model | None


def recorded(run: Path) -> RecordedRun:
    """Read back the designs, the models and the judge of a run."""
    file = run / "manifest.json"
    try:
        return _recorded(run, file, read_json(file))
    except InputError:
        raise
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"{run}: its manifest.json or design.json is not as a run writes it ({error!r})") from None


def _recorded(run: Path, file: Path, document: Mapping[str, Any]) -> RecordedRun:
    own = read_json(run / "design.json") if (run / "design.json").exists() else None
    if own is not None and (own["format"], own["version"]) != (DESIGN_FORMAT, DESIGN_VERSION):
        raise InputError(f"{run / 'design.json'}: is not of version {DESIGN_VERSION}. Upgrade context-report.")
    check_manifest(_as_input(document), file, "v0.2")
    given = document["arms"]
    arms = Arms(int(given["nPerArm"]), int(given.get("seed") or 0), given.get("mode") or "isolated")
    ids = tuple(check_id(subject["id"], f"{file}: a subject's id") for subject in document["subjects"])
    graders = own["graders"] if own else {}
    tasks = [_recorded_task(each, ids, graders, run) for each in document.get("tasks") or ()]
    designs = {}
    for id, subject in zip(ids, document["subjects"], strict=True):
        if own is None:
            path = _subject_path(run, document, subject["path"])
            designs[id] = design_of(Subject(id, path, subject["kind"]), tasks, arms, None)
        else:
            designs[id] = _recorded_design(id, own["subjects"][id], tasks, arms, run)
    models = tuple(model_of(each, run, file) for each in document["models"])
    judge = document.get("judge")
    return RecordedRun(designs, models, judge and model_of(judge, run, file))


def _recorded_task(fields: Mapping[str, Any], subjects: Sequence[str], graders: Mapping[str, Any], run: Path) -> Task:
    """Rebuild a task from its entry in manifest.json and its regex graders in design.json."""
    id = check_id(fields["id"], f"{run / 'manifest.json'}: a task's id")
    return Task(
        id,
        fields["prompt"],
        tuple(fields.get("subjects") or subjects),
        tuple(fields.get("rules") or ()),
        fields.get("criteria") or {},
        tuple(pattern_of(grader, str(run / "design.json")) for grader in graders.get(id, ())),
    )


def _recorded_design(subject: str, fields: Mapping[str, Any], tasks: Sequence[Task], arms: Arms, run: Path) -> Design:
    """Rebuild a subject's design from its entry in design.json."""
    rules = []
    for each in fields["rules"]:
        rule = Rule(**each)
        rules.append(replace(rule, id=check_id(rule.id, f"{run}: a rule's id")))
    own_tasks = [task for task in tasks if subject in task.subjects]
    return Design(
        subject, arms, rules, own_tasks, fields["texts"], fields["digest"], as_v01=not fields.get("asWritten")
    )


def _as_input(document: Mapping[str, Any]) -> dict[str, Any]:
    """A recorded manifest has nulls, and its tasks as a bare list, which one that is read as input may not."""

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: filled(each) for key, each in value.items() if each is not None}
        return [filled(each) for each in value] if isinstance(value, list) else value

    tasks = document.get("tasks")
    return dict(filled({**document, "tasks": {"tasks": tasks} if tasks else None}))


def _subject_path(run: Path, document: Mapping[str, Any], path: str) -> Path:
    """A 0.1.0 run kept no rules, only the subject's absolute path, and both may have moved since."""
    out = run.parent.parent if run.parent.name == "runs" else run
    moved = Path(os.path.normpath(out / os.path.relpath(path, document["out"])))
    for place in (moved, run / path):
        if place.exists():
            return place
    raise InputError(f"{run}: this run did not keep its rules, and its subject is neither at {path} nor at {moved}")
