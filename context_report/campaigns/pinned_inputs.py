"""Gathering all that a spec names. The digests are of our copies, and the copies are what a run uses."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from context_report._util.errors import ContextReportError, InputError
from context_report._util.text import short
from context_report._util.validation import place_of, read_unambiguous
from context_report.campaigns.agents import check_adapter
from context_report.campaigns.agents.access import check_model
from context_report.campaigns.agents.scripted import Script
from context_report.campaigns.sources import check_out, copy_of, digest_of
from context_report.campaigns.spec import ARMS, Draft, Json, adapter_places
from context_report.plans.coverage import uncovered
from context_report.plans.model import Plan, contract_of
from context_report.plans.pins import snapshot
from context_report.plans.validation import plan_problems, unrunnable
from context_report.statement.digests import is_within


@dataclass(frozen=True)
class Oracle:
    """`files` are laid over the agent's work, and the agent never sees them."""

    plan: Plan
    files: Path | None


@dataclass
class Materials:
    """`folders` and `scripts` are by their path in the spec. `secrets` are files that no agent may be able to read."""

    target: Path
    pins: Json = field(default_factory=dict)
    artifacts: dict[str, Path] = field(default_factory=dict)
    oracles: dict[str, Oracle] = field(default_factory=dict)
    folders: dict[str, Path] = field(default_factory=dict)
    scripts: dict[str, Script] = field(default_factory=dict)
    secrets: list[Path] = field(default_factory=list)
    sources: list[Path] = field(default_factory=list)
    """What was copied."""


@contextmanager
def gathered(draft: Draft) -> Iterator[Materials]:
    """What cannot be had is added to the draft's gaps."""
    with TemporaryDirectory(prefix="context-report-") as scratch:
        yield _Gatherer(draft, Path(scratch).resolve()).gather()


class _Gatherer:
    def __init__(self, draft: Draft, scratch: Path) -> None:
        self._draft, self._scratch = draft, scratch
        self._found = Materials(scratch / "target")
        self._copy = cache(self._new_copy)
        self._hidden: list[Path] = []

    def gather(self) -> Materials:
        draft = self._draft
        parts: list[tuple[tuple[str | int, ...], Callable[..., object]]] = [
            (("target",), self._target),
            *((("tasks", index, "oracle"), self._oracle) for index in draft.indexes("tasks")),
            *((("arms", arm), self._arm) for arm in ARMS),
            *((place, self._model) for place in (("model",), ("review", "judge"))),
            (("review", "folder"), self._folder),
            *((place, self._adapter) for place in adapter_places(draft)),
        ]
        for steps, gather in parts:
            if (given := draft.sound(*steps)) is not None:
                try:
                    self._found.pins[place_of(steps)] = gather(given, steps)
                except ContextReportError as error:
                    draft.gaps += (f"{place_of(steps)}: {line}" for line in str(error).splitlines())
        return self._found

    def _target(self, given: Json, _: object) -> Json:
        tree = check_out(given["repository"], self._draft.folder, given["commit"], self._found.target)
        try:
            snapshot(self._found.target)
        except InputError as error:  # Every attempt would meet it.
            raise InputError(str(error).replace(str(self._found.target), "its checkout")) from None
        return {"commit": given["commit"], "tree": tree}

    def _arm(self, given: Json, steps: tuple[str | int, ...]) -> Json:
        if given["artifact"] is None:
            return {"digest": None, "commit": None}
        source = self._draft.folder / given["artifact"]
        if "repository" in given:
            folder = self._scratch / "sources" / str(steps[1])
            check_out(given["repository"], self._draft.folder, given["commit"], folder)
            if not (is_within(source := folder / given["artifact"], folder) and source.exists()):
                raise InputError(f"{short(given['artifact'])} is not in the commit {given['commit']}")
        self._refuse_oracles_in(source)
        copy = self._found.artifacts[str(steps[1])] = self._copy(source)
        return {"digest": digest_of(copy), "commit": given["commit"], "readFromCommit": "repository" in given}

    def _oracle(self, given: Json, steps: tuple[str | int, ...]) -> Json:
        path = self._draft.folder / given["plan"]
        document = read_unambiguous(path)
        if not (problems := plan_problems(document)):
            plan = Plan(given["plan"], contract_of(document))
            problems = [*uncovered(plan), *unrunnable(plan)]
        if problems:
            raise InputError("\n".join(short(problem, 300) for problem in problems))
        files = self._folder_copy(given["files"]) if "files" in given else None
        self._found.oracles[self._draft.sound(*steps[:2], "id")] = Oracle(plan, files)
        self._found.secrets.append(path)
        self._hidden += [path, *([self._draft.folder / given["files"]] if files else ())]
        return {"plan": plan.digest, "files": files and digest_of(files)}

    def _model(self, given: Json, steps: tuple[str | int, ...]) -> Json:
        if given["provider"] == "scripted":
            copy = self._copy(self._draft.folder / given["script"])
            self._found.scripts[given["script"]] = Script.read(self._draft.folder / given["script"])
            return {"script": digest_of(copy)}
        return check_model(given, self._draft.folder, judge=steps != ("model",))

    def _folder(self, given: str, _: object) -> str:
        self._found.folders[given] = self._folder_copy(given)
        return digest_of(self._found.folders[given])

    def _adapter(self, given: Json, steps: tuple[str | int, ...]) -> Json:
        draft, pin = self._draft, {"kind": given["kind"], "version": given["version"]}
        strata = [each for index in draft.indexes("strata") if (each := draft.sound("strata", index))]
        own = steps[0] == "strata"
        served = [each for each in strata if (each.get("adapter") == given if own else "adapter" not in each)]
        managed = any(each["transport"] == "managed" for each in served)
        check_adapter(given, draft.sound("model") if managed else None, self._found.artifacts, draft.folder)
        if "folder" in given:
            self._refuse_oracles_in(draft.folder / given["folder"])
            pin["folder"] = self._folder(given["folder"], steps)
        return pin

    def _refuse_oracles_in(self, shown: Path) -> None:
        """An agent is shown a copy, so no probe for the original would find it."""
        for path in (path for path in self._hidden if is_within(path, shown)):
            raise InputError(f"the agent would be shown the oracle {path}; keep that outside {shown}")

    def _folder_copy(self, path: str) -> Path:
        if not (folder := self._draft.folder / path).is_dir():
            raise InputError(f"there is no folder at {folder}")
        return self._copy(folder)

    def _new_copy(self, source: Path) -> Path:
        self._found.sources.append(source)
        return copy_of(source, self._scratch / str(len(self._found.sources)))
