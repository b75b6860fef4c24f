"""A run manifest: which artifacts, tasks and models, how many trials, and where the results go."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from context_report._util.errors import InputError
from context_report._util.files import read_json
from context_report._util.text import short, some
from context_report._util.validation import repeats
from context_report.efficacy.schemas import check_manifest
from context_report.efficacy.skill_evals import skill_evals
from context_report.efficacy.tasks import Task, eval_cases, listed_tasks
from context_report.llm.protocol import Model
from context_report.statement.digests import is_within

MODEL_KEYS = {
    "baseUrl": "base_url",
    "apiKeyEnv": "api_key_env",
    "revision": "revision",
    "maxTokens": "max_tokens",
    "temperature": "temperature",
    "concurrency": "concurrency",
    "client": "client",
    "timeout": "timeout",
}
_TAKEN_NAMES = (".", "..", "manifest.json", "design.json", "SUMMARY.md", ".lock")


@dataclass(frozen=True)
class Subject:
    """An artifact that a run measures."""

    id: str
    path: Path
    kind: str
    workdir: Path | None = None


@dataclass(frozen=True)
class Target:
    """The client that a run's statements are about."""

    name: str
    client_version: str | None = None


@dataclass(frozen=True)
class Arms:
    """How many trials each arm gets, and how the arms differ."""

    n_per_arm: int
    seed: int = 0
    mode: str = "isolated"


@dataclass(frozen=True)
class Trigger:
    """Prompts that should, and should not, make the model call for a skill. None is the subject's only skill."""

    subject: str
    skill: str | None
    should: tuple[str, ...]
    should_not: tuple[str, ...]


@dataclass(frozen=True)
class Manifest:
    """Its paths are absolute. `source` is the file that it was read from."""

    subjects: tuple[Subject, ...]
    target: Target
    models: tuple[Model, ...]
    tasks: tuple[Task, ...]
    arms: Arms
    judge: Model | None
    out: Path
    source: Path
    triggers: tuple[Trigger, ...] = ()
    version: str = "v0.1"


def slug_of(model: Model) -> str:
    """Return a model's name in a form that can name a file."""
    return re.sub(r"[^A-Za-z0-9._-]+", "_", f"{model.provider}--{model.id}")


def check_id(name: str, what: str) -> str:
    """Return a name if it is safe as the name of a file, or else raise `InputError`."""
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,120}", name) or name in _TAKEN_NAMES:
        raise InputError(f"{what} cannot be {short(repr(name), 40)}; use up to 120 letters, digits, '.', '_' and '-'")
    return name


def read_manifest(path: Path) -> Manifest:
    """Read and check a manifest. The rules that its tasks name are checked later, by `designs_of`."""
    document = read_json(path)
    version = str(document.get("contextReportRun", "v0.2")) if isinstance(document, dict) else "v0.2"
    check_manifest(document, path, version)
    base, arms = Path(os.path.abspath(path)).parent, document["arms"]
    subjects = tuple(_subject(each, base, path) for each in document["subjects"])
    ids = [subject.id for subject in subjects]
    _refuse_repeats(path, "subjects", "id", ids)
    models = tuple(model_of(each, base, path) for each in document["models"])
    _refuse_repeats(path, "models", "folder name", map(slug_of, models))
    manifest = Manifest(
        subjects=subjects,
        target=Target(document["target"]["name"], document["target"].get("clientVersion")),
        models=models,
        tasks=_tasks(document.get("tasks"), base, path, version, subjects),
        arms=Arms(int(arms["nPerArm"]), int(arms.get("seed", 0)), arms.get("mode", "isolated")),
        judge=model_of(document["judge"], base, path) if document.get("judge") else None,
        out=_absolute(base, document["out"], path),
        source=base / path.name,
        triggers=tuple(_trigger(each, ids, path) for each in document.get("triggers", ())),
        version=version,
    )
    _check_whole(manifest, path)
    return manifest


def model_of(fields: Mapping[str, Any], base: Path, file: Path) -> Model:
    """Convert a manifest's entry for a model to a `Model`."""
    given = {name: fields[key] for key, name in MODEL_KEYS.items() if fields.get(key) is not None}
    given |= {name: int(given[name]) for name in ("max_tokens", "concurrency") if name in given}
    check_address(given.get("base_url"), given.get("api_key_env"), file)
    if "/" in given.get("client", ""):
        given["client"] = str(_absolute(base, given["client"], file))
    return Model(fields["provider"], fields["id"], **given)


def check_address(base_url: str | None, api_key_env: str | None, where: object) -> None:
    """Neither value is repeated in the message, as the mistake may be that it is a key."""
    if api_key_env is not None and not re.fullmatch(r"[A-Za-z_]\w{0,60}", api_key_env):
        raise InputError(f"{where}: apiKeyEnv must be the name of an environment variable, never the key itself")
    if base_url is not None and not _is_plain_url(base_url):
        raise InputError(f"{where}: baseUrl must be an http or https URL with no user, password or query")


def _is_plain_url(text: str) -> bool:
    try:
        url = urlsplit(text)
    except ValueError:
        return False
    return url.scheme in ("http", "https") and bool(url.hostname) and "@" not in url.netloc and not url.query


def _absolute(base: Path, path: str, file: Path) -> Path:
    try:
        os.fsencode(path)
    except UnicodeEncodeError:
        raise InputError(f"{file}: no file can have the name {short(ascii(path))}") from None
    return Path(os.path.abspath(base / path))


def _subject(fields: Mapping[str, Any], base: Path, file: Path) -> Subject:
    path = _absolute(base, fields["path"], file)
    workdir = _absolute(base, fields["workdir"], file) if fields.get("workdir") else None
    if not os.path.exists(path):
        raise InputError(f"{file}: the subject {short(fields['path'])} does not exist; paths start at the manifest")
    if workdir and not os.path.isdir(workdir):
        raise InputError(f"{file}: the workdir {short(fields['workdir'])} is not a folder")
    return Subject(check_id(fields.get("id", path.name), f"{file}: a subject's id"), path, fields["kind"], workdir)


def _tasks(given: Any, base: Path, file: Path, version: str, subjects: Sequence[Subject]) -> tuple[Task, ...]:
    paths = {subject.id: subject.path for subject in subjects}
    if not isinstance(given, str):
        tasks = listed_tasks(given, file) if given else []
    else:
        file = _absolute(base, given, file)
        tasks = _tasks_at(file, version, paths)
    _refuse_repeats(file, "tasks", "id", (check_id(task.id, f"{file}: a task's id") for task in tasks))
    for task in tasks:
        if unknown := [id for id in task.subjects if id not in paths]:
            known = some(list(paths))
            raise InputError(f"{file}: task {task.id} names the subject {short(unknown[0])}; the subjects are {known}")
    return tuple(replace(task, subjects=task.subjects or tuple(paths)) for task in tasks)


def _tasks_at(path: Path, version: str, subjects: Mapping[str, Path]) -> list[Task]:
    if os.path.isdir(path):
        if any(path.glob("*/prompt.md")) or not os.path.isfile(path / "evals.json"):
            return eval_cases(path, subjects)
        path /= "evals.json"
    document = read_json(path)
    if isinstance(document, dict) and "evals" in document:
        return skill_evals(document, path, subjects)
    check_manifest(document, path, version, "tasks")
    return listed_tasks(document, path)


def _trigger(fields: Mapping[str, Any], subjects: Sequence[str], file: Path) -> Trigger:
    subject = fields.get("subject", subjects[0] if len(subjects) == 1 else None)
    if subject not in subjects:
        raise InputError(f'{file}: triggers: "subject" must be one of {some(subjects)}')
    if both := set(fields["should"]) & set(fields["shouldNot"]):
        raise InputError(f"{file}: triggers: {short(min(both), 40)!r} is under both should and shouldNot")
    return Trigger(subject, fields.get("skill"), tuple(fields["should"]), tuple(fields["shouldNot"]))


def _refuse_repeats(file: Path, things: str, what: str, names: Iterable[str]) -> None:
    if repeated := repeats(names):
        raise InputError(f"{file}: two {things} have the {what} {short(repeated[0])}")


def _check_whole(manifest: Manifest, file: Path) -> None:
    if manifest.models and not (manifest.tasks or manifest.triggers):
        raise InputError(f'{file}: with "models" there must be "tasks" to put to them')
    if long := [model for model in manifest.models if len(slug_of(model)) > 200]:
        raise InputError(f"{file}: the model's id {short(long[0].id, 40)} is too long to name a folder")
    for subject in manifest.subjects:
        if is_within(manifest.out, subject.path) or is_within(subject.path, manifest.out):
            raise InputError(f"{file}: out and the subject {subject.id} overlap, and a run would change the subject")
        refusing = [
            model for model in manifest.models if model.provider in ("anthropic", "openai-compatible", "transformers")
        ]
        if subject.workdir and refusing:
            raise InputError(
                f"{file}: {subject.id} has a workdir, which the provider {refusing[0].provider} cannot use"
            )
