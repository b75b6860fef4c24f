"""Writes and reads a campaign's lock, and finds what has drifted from it.

A lock holds a spec, the digests of all that the spec names, and the random assignment. It is written once.
"""

import hashlib
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from context_report._util.errors import GapsError, InputError
from context_report._util.files import dump_json, now, read_json, write_text
from context_report._util.text import counted, short
from context_report._util.validation import problems_against
from context_report._version import __version__
from context_report.campaigns.pinned_inputs import PinnedInputs, gather_inputs
from context_report.campaigns.preflight import require_sandbox, try_task
from context_report.campaigns.spec import SCHEMA, CheckedSpec, Json, arms_of, read_spec, spec_document, stratum_of
from context_report.ledger import Key, Ledger
from context_report.plans.differences import differences
from context_report.statement.digests import is_within, json_digest

log = logging.getLogger("context_report")

FORMAT = "context-report-campaign-lock"
VERSIONS = (1, 2)
"""A lock has the version of its spec."""
LOCK, LEDGER = "campaign.lock.json", "ledger.jsonl"


@dataclass(frozen=True)
class Lock:
    """A lock as it was read from `folder`. `sha256` is the digest of its file."""

    folder: Path
    document: Json
    sha256: str

    @property
    def spec(self) -> Json:
        """Return the spec that was locked."""
        return dict(self.document["spec"])

    @property
    def spec_file(self) -> Path:
        """Return the path of the spec's file, to which the paths in the spec are relative."""
        return Path(os.path.normpath(self.folder.resolve() / self.document["specFile"]))


def lock_document(spec: Json, spec_file: Path, pins: Json, folder: Path) -> Json:
    """Build the content of a lock that is to be written to `folder`."""
    return {
        "format": FORMAT,
        "version": int(spec["version"]),
        "lockedOn": now(),
        "producer": f"context-report {__version__}",
        "specFile": Path(os.path.relpath(spec_file.parent.resolve() / spec_file.name, folder.resolve())).as_posix(),
        "spec": spec,
        "pins": pins,
        "assignments": list(assign(spec)),
    }


def assign(spec: Json) -> Iterator[Json]:
    """Yield the assignments in the order in which they run.

    A block is one repeat of a task in a stratum. The blocks are in random order, and so are the arms within
    each. The order is by hashes of the seed, so that it is the same in every Python.
    """
    seed = spec["seed"]
    tasks = [task["id"] for task in spec["tasks"]]
    rounds = range(1, int(spec.get("repeats", 1)) + 1)
    blocks = sorted(product(tasks, map(stratum_of, spec["strata"]), rounds), key=lambda each: json_digest([seed, each]))
    number = 0
    for block in blocks:
        task, (provenance, transport), repeat = block
        ranks = {arm: json_digest([seed, block, arm]) for arm in arms_of(spec)}
        for arm in sorted(ranks, key=ranks.__getitem__):
            number += 1
            fields = {"task": task, "arm": arm, "provenance": provenance, "transport": transport, "repeat": repeat}
            yield {"id": f"a{number}", **fields}


def read_lock(folder: Path) -> Lock:
    """Read the lock in a folder, and validate it and its spec against their schemas."""
    path = folder / LOCK
    if not path.is_file():
        raise InputError(f"{folder}: holds no {LOCK}; `context-report campaign lock SPEC --out {folder}` writes one")
    document = read_json(path)
    if isinstance(document, dict) and document.get("format") == FORMAT and document.get("version") not in VERSIONS:
        raise InputError(f"{path}: this release reads locks up to version {VERSIONS[-1]}; upgrade context-report")
    problems = problems_against(Path(__file__).with_name("campaign-lock.schema.json"), document)
    problems = problems or problems_against(SCHEMA, document["spec"])
    if problems:
        raise InputError(f"{path}: is not a lock as it was written: {problems[0]}")
    as_written = path.read_bytes().replace(b"\r\n", b"\n")  # git may have converted its line endings.
    return Lock(folder, document, hashlib.sha256(as_written).hexdigest())


def lock_spec(spec_file: Path, folder: Path, key: Key | None) -> None:
    """Pin all that a spec names, write the lock to `folder`, and start its ledger. Raise `GapsError` on any gap."""
    ledger, checked = Ledger(folder / LEDGER, key), read_spec(spec_file)
    with gather_inputs(checked) as inputs:
        for source in inputs.sources:
            if is_within(folder, source):
                checked.add_gap(str(folder), f"lies in {source}, which is pinned and would drift; name another folder")
        if checked.valid_at("version") == 2 and not checked.gaps:
            _try_oracles(checked, inputs)
        if checked.gaps:
            raise GapsError(f"{spec_file}: cannot be locked, for these gaps:", checked.gaps)
    document = lock_document(checked.document, spec_file, inputs.pins, folder)
    with ledger.exclusive():
        if ledger.count or os.path.lexists(folder / LOCK):
            raise InputError(f"{folder}: holds a campaign already, and a lock never changes; name another folder")
        text = dump_json(document)
        write_text(folder / LOCK, text)
        ledger.authenticate()
        assigned = ({"kind": "assigned", "assignment": each} for each in document["assignments"])
        ledger.append({"kind": "locked", "sha256": hashlib.sha256(text.encode()).hexdigest()}, *assigned)


def _try_oracles(checked: CheckedSpec, inputs: PinnedInputs) -> None:
    """Record a gap for each task whose oracle cannot judge."""
    require_sandbox()
    log.info("Trying the oracles of %s.", counted(len(inputs.tasks), "task"))
    for index, (id, task) in enumerate(inputs.tasks.items()):
        trial = try_task(id, task)
        if not trial.can_judge:
            checked.add_gap(f"tasks[{index}]", f"{short(id)}: {trial.reason}")


def drift(lock: Lock, checked: CheckedSpec, inputs: PinnedInputs) -> Iterator[str]:
    """Yield each way in which the spec, or something that it names, is no longer as it was locked.

    `checked` is the lock's own spec, and `inputs` are what that names today.
    """
    yield from checked.gaps
    for place, pin in inputs.pins.items():
        yield from differences(lock.document["pins"].get(place), pin, [place])
    if lock.spec_file.exists():
        yield from (f"the spec: {each}" for each in differences(lock.spec, spec_document(lock.spec_file)))
