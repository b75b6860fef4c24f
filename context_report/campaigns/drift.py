"""Turning a spec into a lock, and telling whether anything has drifted from one."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from context_report._util.errors import GapsError, InputError
from context_report._util.files import dump_json, write_text
from context_report._util.validation import read_unambiguous
from context_report.campaigns.lock import LEDGER, LOCK, Lock, lock_document
from context_report.campaigns.pinned_inputs import Materials, gathered
from context_report.campaigns.spec import Draft, read_draft
from context_report.ledger import Key, Ledger
from context_report.plans.differences import differences
from context_report.statement.digests import is_within


def lock_spec(spec_file: Path, folder: Path, key: Key | None) -> None:
    ledger, draft = Ledger(folder / LEDGER, key), read_draft(spec_file)
    with gathered(draft) as materials:
        for source in (source for source in materials.sources if is_within(folder, source)):
            draft.gaps.append(f"{folder}: lies in {source}, which is pinned and would drift; name another folder")
        if draft.gaps:
            raise GapsError(f"{spec_file}: cannot be locked, for these gaps:", draft.gaps)
    document = lock_document(draft.document, spec_file, materials.pins, folder)
    with ledger.exclusive():
        if ledger.count or os.path.lexists(folder / LOCK):
            raise InputError(f"{folder}: holds a campaign already, and a lock never changes; name another folder")
        write_text(folder / LOCK, text := dump_json(document))
        ledger.authenticate()
        assigned = ({"kind": "assigned", "assignment": each} for each in document["assignments"])
        ledger.append({"kind": "locked", "sha256": hashlib.sha256(text.encode()).hexdigest()}, *assigned)


def drift(lock: Lock, draft: Draft, materials: Materials) -> Iterator[str]:
    """`draft` is the lock's own spec, and `materials` are what it names today."""
    yield from draft.gaps
    for place, pin in materials.pins.items():
        yield from differences(lock.document["pins"].get(place), pin, [place])
    if lock.spec_file.exists():
        yield from (f"the spec: {each}" for each in differences(lock.spec, read_unambiguous(lock.spec_file)))
