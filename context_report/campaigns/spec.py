"""Reads a campaign's spec, and finds every gap in it that can be seen without looking at what it names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import read_json
from context_report._util.text import encodable, short
from context_report._util.validation import Problem, find_problems, place_of, repeats
from context_report.campaigns.task_files import read_tasks
from context_report.llm.protocol import Model

Json = dict[str, Any]

ARMS = ("candidate", "previous", "minimal")
SCHEMA = Path(__file__).with_name("campaign-spec.schema.json")

_PLACEHOLDER = re.compile(
    r"(tbd|tba|todo|fixme)(\s*:.*)?|unknown|unset|n/?a|x{3,}|changeme|placeholder|\?+|\.{3}|…|<[^<>]*>|(\w+:)?0{7,}",
    re.IGNORECASE | re.DOTALL,
)
_TODO_MARKERS = ("TODO", "FIXME", "XXX")
"""These are no placeholders as the arguments of a command, which may well search for them."""
_FLOATING_VERSION = re.compile(
    r"(.*[-:@/])?(latest|nightly)|main|master|head|trunk|stable|next|current|\*|[\^~>].*", re.IGNORECASE
)


@dataclass
class CheckedSpec:
    """A spec as it was written, with the gaps found in it so far. Its paths are relative to `folder`."""

    document: Any
    folder: Path
    found: list[Problem] = field(default_factory=list)

    @property
    def gaps(self) -> list[str]:
        """Return each gap as a line that starts with its place."""
        return [str(gap) for gap in self.found]

    def add_gap(self, place: str, message: str) -> None:
        """Record a gap, after which `valid_at` hides that place and all that holds it."""
        self.found.append(Problem(place, message))

    def valid_at(self, *steps: str | int) -> Any:
        """Return the value at a place, or None if it is missing or there is a gap at or below it."""
        place = place_of(steps)
        if any(gap.place == place or gap.place.startswith((f"{place}.", f"{place}[")) for gap in self.found):
            return None
        value = self.document
        for step in steps:
            if isinstance(value, str):
                return None
            try:
                value = value[step]
            except (LookupError, TypeError):
                return None
        return value

    def indexes(self, key: str) -> range:
        """Return the indexes of the list under a top-level key. There are none if it is not a list."""
        given = self.document.get(key) if isinstance(self.document, dict) else None
        return range(len(given) if isinstance(given, list) else 0)

    def valid_strata(self) -> dict[int, Json]:
        """Return the strata that have no gap, by their index."""
        strata = {index: self.valid_at("strata", index) for index in self.indexes("strata")}
        return {index: stratum for index, stratum in strata.items() if stratum}


def read_spec(path: Path) -> CheckedSpec:
    """Read a spec from its file, and check it."""
    return check_spec(spec_document(path), path.parent)


def spec_document(path: Path) -> Any:
    """Read a spec. If its `tasks` is the path of a file, that moves to `tasksFrom`, and the tasks take its place."""
    document = read_json(path, unambiguous=True)
    if isinstance(document, dict) and document.get("version") == 2 and isinstance(document.get("tasks"), str):
        file = document["tasks"]
        if _string_problem(file, ()):
            raise InputError(f"{path}: tasks: {_string_problem(file, ())}")
        return {**document, "tasks": read_tasks(path.parent / file, path.parent), "tasksFrom": file}
    return document


def check_spec(document: Any, folder: Path) -> CheckedSpec:
    """Find a spec's placeholders, its departures from the schema, and the parts that contradict each other."""
    checked = CheckedSpec(document, folder)
    checked.found += _placeholders(document, ())
    placeholders = {gap.place for gap in checked.found}
    checked.found += (problem for problem in find_problems(SCHEMA, document) if problem.place not in placeholders)
    # All are found before any is added, so that none hides a part from another rule.
    checked.found += [
        *_version_gaps(checked),
        *_task_gaps(checked),
        *_path_gaps(checked),
        *_stratum_gaps(checked),
        *_evidence_gaps(checked),
        *_command_gaps(checked),
        *_claim_gaps(checked),
        *_price_gaps(checked),
    ]
    return checked


def adapter_places(checked: CheckedSpec) -> list[tuple[str | int, ...]]:
    """Return each place where a spec can give an adapter: at the top, and in each stratum."""
    return [("adapter",), *(("strata", index, "adapter") for index in checked.indexes("strata"))]


def arms_of(spec: Json) -> list[str]:
    """Return the arms that a spec has, with the candidate first."""
    return [arm for arm in ARMS if arm in spec["arms"]]


def stratum_of(holder: Json) -> tuple[str, str]:
    """Return the provenance and the transport of a stratum, an assignment or a claim."""
    return holder["provenance"], holder["transport"]


def model_of(settings: Json) -> Model:
    """Convert a spec's settings for a model or a judge to a `Model`."""
    return Model(
        settings["provider"],
        settings["id"],
        base_url=settings.get("baseUrl"),
        api_key_env=settings.get("apiKeyEnv"),
        revision=settings.get("revision"),
        max_tokens=int(settings["maxTokens"]) if "maxTokens" in settings else None,  # JSON Schema takes 96.0 for 96.
        temperature=settings.get("temperature"),
    )


def _placeholders(value: Any, at: tuple[str | int, ...]) -> Iterator[Problem]:
    """Yield a gap for each string in a value that cannot be locked as it stands."""
    if isinstance(value, str):
        problem = _string_problem(value, at)
        if problem:
            yield Problem(place_of(at), problem)
    elif isinstance(value, dict | list) and len(at) < 6:
        items = value.items() if isinstance(value, dict) else enumerate(value)
        for key, item in items:
            yield from _placeholders(item, (*at, key))


def _string_problem(value: str, at: tuple[str | int, ...]) -> str:
    is_argument = at[-2:-1] == ("command",) and bool(at[-1])
    if _PLACEHOLDER.fullmatch(value.strip()) and not (is_argument and value in _TODO_MARKERS):
        return f"{short(value)!r} is a placeholder"
    if "\0" in value or encodable(value) != value:
        return "holds a NUL, or half of a surrogate pair"
    is_version = at[-1:] in (("version",), ("revision",)) or at[-2:] in (("model", "id"), ("judge", "id"))
    if is_version and _FLOATING_VERSION.fullmatch(value.strip()):
        return f"{short(value)!r} can move; name one version"
    return ""


def _version_gaps(checked: CheckedSpec) -> Iterator[Problem]:
    """Yield a gap for each thing in a spec of version 1 that only version 2 has."""
    if checked.valid_at("version") != 1:
        return
    places: list[tuple[str | int, ...]] = [("setup",), ("withhold",), ("tasksFrom",)]
    for index in checked.indexes("tasks"):
        places += [("tasks", index, key) for key in ("target", "setup", "solution")]
        places.append(("tasks", index, "oracle", "failToPass"))
    used = [place for place in places if checked.valid_at(*place) is not None]
    values: dict[tuple[str | int, ...], str] = {("claim", "metric"): "success"}
    values |= {("strata", index, "provenance"): "no-plan" for index in checked.indexes("strata")}
    used += [place for place, value in values.items() if checked.valid_at(*place) == value]
    if isinstance(checked.valid_at("tasks"), str):
        used.append(("tasks",))
    for place in used:
        yield Problem(place_of(place), 'as it is given, it needs "version": 2')


def _path_gaps(checked: CheckedSpec) -> Iterator[Problem]:
    places: list[tuple[str | int, ...]] = [("withhold",), ("setup", "files")]
    for index in checked.indexes("tasks"):
        places += [("tasks", index, "files"), ("tasks", index, "setup", "files")]
    for place in places:
        for path in map(PurePosixPath, checked.valid_at(*place) or ()):
            if not _is_within_target(path):
                yield Problem(place_of(place), f"{short(path)} is not a file within the target")


def _task_gaps(checked: CheckedSpec) -> Iterator[Problem]:
    ids = (checked.valid_at("tasks", index, "id") for index in checked.indexes("tasks"))
    for id in repeats(filter(None, ids)):
        yield Problem("tasks", f"the id {short(id)} is given twice")
    strata = checked.valid_strata().values()
    needs_plan = any(stratum["provenance"] == "caller-supplied" for stratum in strata)
    needs_files = any(_adapter_of(checked, stratum).get("kind") == "builtin" for stratum in strata)
    for index in checked.indexes("tasks"):
        task = checked.document["tasks"][index]
        if not isinstance(task, dict):
            continue
        if needs_plan and "plan" not in task:
            yield Problem(f"tasks[{index}].plan", "the caller-supplied stratum needs the text of a plan")
        if needs_files and "files" not in task:
            yield Problem(f"tasks[{index}].files", "the built-in agent needs the files that it is to write")
        if checked.valid_at("version") == 2 and "target" not in task and "target" not in checked.document:
            yield Problem(f"tasks[{index}].target", "it has no target, and the spec has none for all tasks")


def _is_within_target(path: PurePosixPath) -> bool:
    return bool(path.parts) and not path.is_absolute() and {"..", ".git"}.isdisjoint(path.parts)


def _adapter_of(checked: CheckedSpec, stratum: Json) -> Json:
    """Return the adapter that serves a stratum. It is empty if there is no valid one."""
    return stratum.get("adapter") or checked.valid_at("adapter") or {}


def _stratum_gaps(checked: CheckedSpec) -> Iterator[Problem]:
    strata = checked.valid_strata()
    for repeated in repeats(map(stratum_of, strata.values())):
        yield Problem("strata", f"{' and '.join(repeated)} is given twice")
    policy = checked.valid_at("policy")
    for index, stratum in strata.items():
        adapter = _adapter_of(checked, stratum)
        if not adapter or adapter["kind"] == "command":
            continue
        place = f"strata[{index}]"
        if stratum["transport"] == "external":
            yield Problem(f"{place}.transport", "only a command adapter can reach its model by itself")
        if policy and policy["network"]:
            yield Problem(place, "only a command adapter can be given the network; set policy.network to false")


def _evidence_gaps(checked: CheckedSpec) -> Iterator[Problem]:
    for place in (("model",), ("review", "judge")):
        if checked.valid_at(*place, "provider") == "scripted" and checked.valid_at("evidence") == "model":
            yield Problem("evidence", f'{place_of(place)} is scripted, so say "scripted"')


def _command_gaps(checked: CheckedSpec) -> Iterator[Problem]:
    for place in (("review",), *adapter_places(checked)):
        given = checked.valid_at(*place) or {}
        if "folder" not in given and any("{folder}" in word for word in given.get("command", ())):
            yield Problem(f"{place_of(place)}.command", 'names {folder}, and there is no "folder" beside it')


def _claim_gaps(checked: CheckedSpec) -> Iterator[Problem]:
    claim, strata = checked.valid_at("claim"), checked.valid_at("strata")
    if claim and strata and stratum_of(claim) not in map(stratum_of, strata):
        yield Problem("claim", "its provenance and transport are those of no stratum")
    arms = checked.valid_at("arms")
    if claim and arms and claim["against"] not in arms:
        yield Problem("claim.against", f"there is no arm called {claim['against']}")


def _price_gaps(checked: CheckedSpec) -> Iterator[Problem]:
    claim = checked.valid_at("claim")
    if claim and claim["metric"] == "money" and "prices" not in checked.document:
        yield Problem("claim.metric", "money cannot be counted without prices")
    if checked.valid_at("budget", "money") and "prices" not in checked.document:
        yield Problem("budget.money", "money cannot be counted without prices")
    listed = checked.valid_at("prices", "perMillionTokens")
    if not listed:
        return
    for id in (checked.valid_at("model", "id"), checked.valid_at("review", "judge", "id")):
        if id and id not in listed:
            yield Problem("prices.perMillionTokens", f"has no price for {short(id)}")
