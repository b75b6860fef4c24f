"""A campaign's spec, and every gap in it that can be seen without looking at what it names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from context_report._util.files import encodable
from context_report._util.text import short
from context_report._util.validation import place_of, problems_against, read_unambiguous, repeats
from context_report.llm.protocol import Model

Json = dict[str, Any]

ARMS = ("candidate", "previous", "minimal")
SCHEMA = Path(__file__).with_name("campaign-spec.schema.json")

_PLACEHOLDER = re.compile(
    r"(tbd|tba|todo|fixme)(\s*:.*)?|unknown|unset|n/?a|x{3,}|changeme|placeholder|\?+|\.{3}|…|<[^<>]*>|(\w+:)?0{7,}",
    re.IGNORECASE | re.DOTALL,
)
_MARKS = ("TODO", "FIXME", "XXX")
"""A command may well search for these."""
_MOVING = re.compile(
    r"(.*[-:@/])?(latest|nightly)|main|master|head|trunk|stable|next|current|\*|[\^~>].*", re.IGNORECASE
)


@dataclass
class Draft:
    """A spec that may have gaps. Each gap starts with its place."""

    document: Any
    folder: Path
    gaps: list[str] = field(default_factory=list)

    def sound(self, *steps: str | int) -> Any:
        """The value at a place, or None if it is missing or has a gap."""
        value, place = self.document, place_of(steps)
        if any(gap.startswith((f"{place}:", f"{place}.", f"{place}[")) for gap in self.gaps):
            return None
        for step in steps:
            try:
                value = None if isinstance(value, str) else value[step]
            except (LookupError, TypeError):
                return None
        return value

    def indexes(self, key: str) -> range:
        given = self.document.get(key) if isinstance(self.document, dict) else None
        return range(len(given) if isinstance(given, list) else 0)


def read_draft(path: Path) -> Draft:
    return draft_of(read_unambiguous(path), path.parent)


def draft_of(document: Any, folder: Path) -> Draft:
    placeholders = dict(_placeholders(document, ()))
    malformed = (gap for gap in problems_against(SCHEMA, document) if gap.partition(": ")[0] not in placeholders)
    draft = Draft(document, folder, [*(f"{place}: {why}" for place, why in placeholders.items()), *malformed])
    draft.gaps += [*_task_gaps(draft), *_stratum_gaps(draft), *_command_gaps(draft), *_claim_gaps(draft)]
    return draft


def adapter_places(draft: Draft) -> list[tuple[str | int, ...]]:
    return [("adapter",), *(("strata", index, "adapter") for index in draft.indexes("strata"))]


def stratum_of(holder: Json) -> tuple[str, str]:
    return holder["provenance"], holder["transport"]


def model_of(settings: Json) -> Model:
    return Model(
        settings["provider"],
        settings["id"],
        base_url=settings.get("baseUrl"),
        api_key_env=settings.get("apiKeyEnv"),
        revision=settings.get("revision"),
        max_tokens=int(settings["maxTokens"]) if "maxTokens" in settings else None,  # JSON Schema takes 96.0 for 96.
        temperature=settings.get("temperature"),
    )


def _placeholders(value: Any, at: tuple[str | int, ...]) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        if _PLACEHOLDER.fullmatch(value.strip()) and not (at[-2:-1] == ("command",) and at[-1] and value in _MARKS):
            yield place_of(at), f"{short(value)!r} is a placeholder"
        elif "\0" in value or encodable(value) != value:
            yield place_of(at), "holds a NUL, or half of a surrogate pair"
        elif (at[-1:] in (("version",), ("revision",)) or at[-2:] in (("model", "id"), ("judge", "id"))) and (
            _MOVING.fullmatch(value.strip())
        ):
            yield place_of(at), f"{short(value)!r} can move; name one version"
    elif isinstance(value, dict | list) and len(at) < 6:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _placeholders(item, (*at, key))


def _task_gaps(draft: Draft) -> Iterator[str]:
    ids = (draft.sound("tasks", index, "id") for index in draft.indexes("tasks"))
    yield from (f"tasks: the id {short(id)} is given twice" for id in repeats(filter(None, ids)))
    strata = [each for index in draft.indexes("strata") if (each := draft.sound("strata", index))]
    adapters = [each.get("adapter") or draft.sound("adapter") or {} for each in strata]
    for index in draft.indexes("tasks"):
        if not isinstance(task := draft.document["tasks"][index], dict):
            continue
        if "plan" not in task and any(each["provenance"] == "caller-supplied" for each in strata):
            yield f"tasks[{index}].plan: the caller-supplied stratum needs the text of a plan"
        if "files" not in task and any(each.get("kind") == "builtin" for each in adapters):
            yield f"tasks[{index}].files: the built-in agent needs the files that it is to write"
        for path in map(PurePosixPath, draft.sound("tasks", index, "files") or ()):
            if path.is_absolute() or {"..", ".git"} & {*path.parts} or not path.parts:
                yield f"tasks[{index}].files: {short(path)} is not a file within the target"


def _stratum_gaps(draft: Draft) -> Iterator[str]:
    strata = {index: each for index in draft.indexes("strata") if (each := draft.sound("strata", index))}
    yield from (f"strata: {' and '.join(each)} is given twice" for each in repeats(map(stratum_of, strata.values())))
    for index, stratum in strata.items():
        adapter, policy = stratum.get("adapter") or draft.sound("adapter"), draft.sound("policy")
        if adapter and stratum["transport"] == "external" and adapter["kind"] != "command":
            yield f"strata[{index}].transport: only a command adapter can reach its model by itself"
        if adapter and policy and policy["network"] and adapter["kind"] != "command":
            yield f"strata[{index}]: only a command adapter can be given the network; set policy.network to false"
    for place in (("model",), ("review", "judge")):
        if draft.sound(*place, "provider") == "scripted" and draft.sound("evidence") == "model":
            yield f'evidence: {place_of(place)} is scripted, so say "scripted"'


def _command_gaps(draft: Draft) -> Iterator[str]:
    for place in (("review",), *adapter_places(draft)):
        given = draft.sound(*place) or {}
        if "folder" not in given and any("{folder}" in word for word in given.get("command", ())):
            yield f'{place_of(place)}.command: names {{folder}}, and there is no "folder" beside it'


def _claim_gaps(draft: Draft) -> Iterator[str]:
    claim, strata = draft.sound("claim"), draft.sound("strata")
    if claim and strata and stratum_of(claim) not in map(stratum_of, strata):
        yield "claim: its provenance and transport are those of no stratum"
    for place, uses in (
        ("claim.metric", claim and claim["metric"] == "money"),
        ("budget.money", draft.sound("budget", "money")),
    ):
        if uses and "prices" not in draft.document:
            yield f"{place}: money cannot be counted without prices"
    listed = draft.sound("prices", "perMillionTokens")
    for id in (draft.sound("model", "id"), draft.sound("review", "judge", "id")) if listed else ():
        if id and id not in listed:
            yield f"prices.perMillionTokens: has no price for {short(id)}"
