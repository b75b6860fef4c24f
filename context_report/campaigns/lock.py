"""The lock: a spec, the digests of what it names, and the random assignment. It is written once."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.files import now, read_json
from context_report._util.validation import problems_against
from context_report._version import __version__
from context_report.campaigns.spec import ARMS, SCHEMA, Json, stratum_of
from context_report.statement.digests import json_digest

FORMAT = "context-report-campaign-lock"
VERSION = 1
LOCK, LEDGER = "campaign.lock.json", "ledger.jsonl"


@dataclass(frozen=True)
class Lock:
    folder: Path
    document: Json
    sha256: str

    @property
    def spec(self) -> Json:
        return dict(self.document["spec"])

    @property
    def spec_file(self) -> Path:
        return Path(os.path.normpath(self.folder.resolve() / self.document["specFile"]))


def lock_document(spec: Json, spec_file: Path, pins: Json, folder: Path) -> Json:
    return {
        "format": FORMAT,
        "version": VERSION,
        "lockedOn": now(),
        "producer": f"context-report {__version__}",
        "specFile": Path(os.path.relpath(spec_file.parent.resolve() / spec_file.name, folder.resolve())).as_posix(),
        "spec": spec,
        "pins": pins,
        "assignments": list(assign(spec)),
    }


def assign(spec: Json) -> Iterator[Json]:
    """Blocks of a task in a stratum, in random order, each with its three arms in random order.

    The order is by hashes of the seed, so that it is the same in every Python.
    """
    seed = spec["seed"]
    tasks, rounds = [task["id"] for task in spec["tasks"]], range(1, int(spec.get("repeats", 1)) + 1)
    blocks = sorted(product(tasks, map(stratum_of, spec["strata"]), rounds), key=lambda each: json_digest([seed, each]))
    drawn = [(block, arm) for block in blocks for arm in sorted(ARMS, key=lambda arm: json_digest([seed, block, arm]))]
    for number, ((task, (provenance, transport), repeat), arm) in enumerate(drawn, 1):
        fields = {"task": task, "arm": arm, "provenance": provenance, "transport": transport, "repeat": repeat}
        yield {"id": f"a{number}", **fields}


def read_lock(folder: Path) -> Lock:
    path = folder / LOCK
    if not path.is_file():
        raise InputError(f"{folder}: holds no {LOCK}; `context-report campaign lock SPEC --out {folder}` writes one")
    document = read_json(path)
    if isinstance(document, dict) and document.get("format") == FORMAT and document.get("version") != VERSION:
        raise InputError(f"{path}: this release reads locks of version {VERSION}; upgrade context-report")
    problems = problems_against(Path(__file__).with_name("campaign-lock.schema.json"), document)
    if problems := problems or problems_against(SCHEMA, document["spec"]):
        raise InputError(f"{path}: is not a lock as it was written: {problems[0]}")
    return Lock(folder, document, hashlib.sha256(path.read_bytes()).hexdigest())
