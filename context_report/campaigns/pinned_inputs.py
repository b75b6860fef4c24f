"""Copies and digests all that a spec names. The digests are of our copies, and the copies are what a run uses."""

import glob
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from context_report._util.errors import ContextReportError, InputError
from context_report._util.text import short
from context_report._util.validation import place_of
from context_report.campaigns.agents import check_adapter
from context_report.campaigns.agents.model_access import check_model
from context_report.campaigns.agents.scripted_model import ScriptedModel
from context_report.campaigns.pinned_tasks import PinnedTask, TaskPinner
from context_report.campaigns.setups import Setups
from context_report.campaigns.sources import check_out, copy_of, digest_of
from context_report.campaigns.spec import ARMS, CheckedSpec, Json, adapter_places
from context_report.statement.digests import is_within


@dataclass
class PinnedInputs:
    """Private copies of all that a spec names, with their digests in `pins`.

    `folders` and `scripts` are keyed by their path in the spec. `secrets` are files that no agent may be able to read.
    """

    pins: Json = field(default_factory=dict)
    artifacts: dict[str, Path] = field(default_factory=dict)
    tasks: dict[str, PinnedTask] = field(default_factory=dict)
    folders: dict[str, Path] = field(default_factory=dict)
    scripts: dict[str, ScriptedModel] = field(default_factory=dict)
    secrets: list[Path] = field(default_factory=list)
    sources: list[Path] = field(default_factory=list)
    """The originals that were copied."""


@contextmanager
def gather_inputs(checked: CheckedSpec, *, run_setups: bool = True) -> Iterator[PinnedInputs]:
    """Copy a spec's inputs to a temporary folder. Whatever cannot be had is added to the spec's gaps."""
    with TemporaryDirectory(prefix="context-report-") as scratch:
        yield _Gatherer(checked, Path(scratch).resolve(), Setups() if run_setups else None).gather()


class _Gatherer:
    """Copies each part of a spec with a method of its own, which returns that part's pin."""

    def __init__(self, checked: CheckedSpec, scratch: Path, setups: Setups | None) -> None:
        self._checked, self._scratch = checked, scratch
        self._found = PinnedInputs()
        self._pinner = TaskPinner(checked.folder, scratch, setups, checked.valid_at("withhold") or ())
        self._copy = cache(self._new_copy)
        self._hidden: list[Path] = []

    def gather(self) -> PinnedInputs:
        """Pin each valid part of the spec, and record a gap for each that cannot be pinned."""
        checked = self._checked
        if checked.valid_at("tasksFrom"):
            self._hide(checked.valid_at("tasksFrom"))
        parts: list[tuple[tuple[str | int, ...], Callable[..., object]]] = [
            (("target",), self._target),
            *((("tasks", index, "oracle"), self._oracle) for index in checked.indexes("tasks")),
            *((("tasks", index), self._task) for index in checked.indexes("tasks")),
            *((("arms", arm), self._arm) for arm in ARMS),
            *((place, self._model) for place in (("model",), ("review", "judge"))),
            (("review", "folder"), self._folder),
            *((place, self._adapter) for place in adapter_places(checked)),
        ]
        for steps, gather in parts:
            given = checked.valid_at(*steps)
            if given is None:
                continue
            try:
                pin = gather(given, steps)
            except ContextReportError as error:
                for line in str(error).splitlines():
                    checked.add_gap(place_of(steps), line)
                continue
            if pin is not None:
                self._found.pins[place_of(steps)] = pin
        return self._found

    def _target(self, given: Json, _: object) -> Json:
        return self._pinner.checkout(given)[1]

    def _task(self, given: Json, _: object) -> Json | None:
        checked = self._checked
        shared = {key: checked.valid_at(key) for key in ("target", "setup") if key in checked.document}
        if None in (shared | given).values() or "target" not in shared | given:
            return None  # Its gap is on record.
        if isinstance(given.get("solution"), str):
            self._hide(given["solution"])
        task = self._found.tasks[given["id"]] = self._pinner.pin(given, shared)
        return task.pin or None

    def _arm(self, given: Json, steps: tuple[str | int, ...]) -> Json:
        if given["artifact"] is None:
            return {"digest": None, "commit": None}
        source = self._checked.folder / given["artifact"]
        if "repository" in given:
            folder = self._scratch / "sources" / str(steps[1])
            check_out(given["repository"], self._checked.folder, given["commit"], folder)
            source = folder / given["artifact"]
            if not (is_within(source, folder) and source.exists()):
                raise InputError(f"{short(given['artifact'])} is not in the commit {given['commit']}")
        self._refuse_oracles_in(source)
        copy = self._found.artifacts[str(steps[1])] = self._copy(source)
        if self._checked.valid_at("version") == 2:
            self._refuse_twins_in_targets(copy)
        if "commit" not in given:
            return {"digest": digest_of(copy), "commit": None}
        return {"digest": digest_of(copy), "commit": given["commit"], "readFromCommit": "repository" in given}

    def _oracle(self, given: Json, _: object) -> Json | None:
        if "plan" not in given:
            return None  # Listed tests are in the spec itself, which the lock holds.
        plan = self._pinner.plan(given["plan"])
        self._hide(given["plan"])
        if "files" not in given:
            return {"plan": plan.digest, "files": None}
        self._hide(given["files"])
        return {"plan": plan.digest, "files": digest_of(self._pinner.folder(given["files"]))}

    def _model(self, given: Json, steps: tuple[str | int, ...]) -> Json:
        if given["provider"] == "scripted":
            copy = self._copy(self._checked.folder / given["script"])
            self._found.scripts[given["script"]] = ScriptedModel.read(self._checked.folder / given["script"])
            return {"script": digest_of(copy)}
        return check_model(given, self._checked.folder, judge=steps != ("model",))

    def _folder(self, given: str, _: object) -> str:
        self._found.folders[given] = self._folder_copy(given)
        return digest_of(self._found.folders[given])

    def _adapter(self, given: Json, steps: tuple[str | int, ...]) -> Json:
        checked, pin = self._checked, {"kind": given["kind"], "version": given["version"]}
        strata = checked.valid_strata().values()
        if steps[0] == "strata":
            served = [each for each in strata if each.get("adapter") == given]
        else:
            served = [each for each in strata if "adapter" not in each]
        managed = any(each["transport"] == "managed" for each in served)
        check_adapter(given, checked.valid_at("model") if managed else None, self._found.artifacts, checked.folder)
        if "folder" in given:
            self._refuse_oracles_in(checked.folder / given["folder"])
            pin["folder"] = self._folder(given["folder"], steps)
        return pin

    def _hide(self, path: str) -> None:
        """Note a file or folder that would give an answer away."""
        source = self._checked.folder / path
        self._hidden.append(source)
        self._found.sources.append(source)
        if source.is_file():
            self._found.secrets.append(source)

    def _refuse_twins_in_targets(self, artifact: Path) -> None:
        """Refuse an instruction file or skill that a target holds already, since then no arm would be without it."""
        name = glob.escape(artifact.name)
        pattern = f".*/skills/{name}" if artifact.is_dir() else name
        for id, task in self._found.tasks.items():
            for twin in task.target.glob(pattern):
                path = twin.relative_to(task.target).as_posix()
                advice = f'add "withhold": ["{path}"] to the spec'
                raise InputError(f"the target of {short(id)} holds {path}, which every arm would get; {advice}")

    def _refuse_oracles_in(self, shown: Path) -> None:
        """Refuse a path for the agent that holds an oracle.

        The agent is shown a copy, so the containment check, which looks for the original, would not find it.
        """
        for path in self._hidden:
            if is_within(path, shown):
                raise InputError(f"the agent would be shown the oracle {path}; keep that outside {shown}")

    def _folder_copy(self, path: str) -> Path:
        folder = self._checked.folder / path
        if not folder.is_dir():
            raise InputError(f"there is no folder at {folder}")
        return self._copy(folder)

    def _new_copy(self, source: Path) -> Path:
        self._found.sources.append(source)
        return copy_of(source, self._scratch / str(len(self._found.sources)))
