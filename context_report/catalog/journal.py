"""Stores each statement with a record of its inputs, and tells from that record whether it still stands."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from context_report._util.errors import InputError
from context_report._util.files import dump_json, parse_json, write_text
from context_report.catalog.inputs import Machine, conditions, read_again
from context_report.catalog.model import Job, Outcome
from context_report.probes.options import Options
from context_report.sandbox.git import without_credentials
from context_report.statement.digests import json_digest
from context_report.store import Store, statement_file

if TYPE_CHECKING:
    from context_report.statement.signatures import PrivateKey

_FILE = "inputs.jsonl"


class Journal:
    """The records of one catalog and target. A record that is lost or damaged costs only a measurement."""

    def __init__(self, store: Store, catalog: str, target: str, options: Options, key: "PrivateKey | None") -> None:
        self._store, self._catalog, self._target, self._key = store, catalog, target, key
        self._path = (store.path / statement_file(catalog, target, _FILE)).with_name(_FILE)
        self._conditions = conditions(options, target)
        self._records = self._read()
        self._grown = False

    def consult(self, job: Job, machines: Sequence[Machine]) -> Job | Outcome:
        """The outcome of a job whose statement stands, as one of `machines` would make it; or else the job."""
        record, remote = self._records.get(job.listed.name), job.listed.remote
        if record is None:
            return job
        try:
            stored = (self._store.path / self._file(job)).read_bytes()
            if hashlib.sha256(stored).hexdigest() != record["statement"]:
                return job
            content = record["commit"] if remote else read_again(job.sources(), record["traces"])
            if all(self._inputs(job, content, each, record["runsCode"]) != record["inputs"] for each in machines):
                return job
        except (InputError, OSError, ValueError, LookupError, TypeError, AttributeError):
            return job  # If the fault is the subject's and not the record's, measuring reports it.
        if remote and not remote.sha:
            return replace(job, settled_at=content)
        return Outcome("unchanged", commit=content if remote else None)

    def keep(self, job: Job, outcome: Outcome) -> dict[str, Any]:
        """Store a job's statement, if it has a new one, and return its entry for the catalog."""
        if outcome.status not in ("measured", "unchanged"):
            return job.entry(outcome.status, outcome.commit, reason=outcome.reason)
        if outcome.status == "measured":
            text = dump_json(self._key.sign(json.loads(outcome.statement))) if self._key else outcome.statement
            # The record goes first, so that no kill leaves a finished statement without one.
            self._append(self._record(job, outcome, text))
            self._store.write_statement(self._catalog, self._target, job.listed.name, text)
        return job.entry("measured", outcome.commit, statement=self._file(job))

    def tidy(self) -> None:
        """Leave one line for each entry, in the order of their names."""
        if self._grown:
            write_text(self._path, "".join(f"{json.dumps(record)}\n" for _, record in sorted(self._read().items())))

    def _file(self, job: Job) -> str:
        return statement_file(self._catalog, self._target, job.listed.name)

    def _record(self, job: Job, outcome: Outcome, text: str) -> dict[str, Any]:
        reading, machine = outcome.reading, outcome.machine
        if reading is None or machine is None:
            return {"name": job.listed.name}
        return {
            "name": job.listed.name,
            "statement": hashlib.sha256(text.encode()).hexdigest(),
            "inputs": self._inputs(job, outcome.commit or reading.digest, machine, reading.runs_code),
            "runsCode": reading.runs_code,
            **({"commit": outcome.commit} if outcome.commit else {"traces": reading.traces}),
        }

    def _inputs(self, job: Job, content: str, machine: Machine, runs_code: bool) -> str:
        listed, remote = job.listed, job.listed.remote
        return json_digest(
            [
                self._conditions,
                self._key and self._key.keyid,
                [listed.name, listed.kind, listed.path, dict(listed.entry), listed.project, list(listed.rivals)],
                remote and [without_credentials(remote.url), remote.sha],
                content,
                machine.isolated,
                runs_code and machine.programs,
            ]
        )

    def _read(self) -> dict[str, dict[str, Any]]:
        records = {}
        with suppress(OSError):
            for line in self._path.read_bytes().splitlines() if self._path.is_file() else ():
                with suppress(ValueError):
                    record = parse_json(line.decode())
                    if isinstance(record, dict) and isinstance(record.get("name"), str):
                        records[record["name"]] = record
        return records

    def _append(self, record: dict[str, Any]) -> None:
        """The first line break ends any line that a kill cut short."""
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            if self._path.is_symlink():
                self._path.unlink()
            with self._path.open("a", encoding="utf-8") as file:
                file.write(f"\n{json.dumps(record)}\n")
        except OSError as error:
            raise InputError(f"{self._path}: cannot be written: {error.strerror}") from None
        self._grown = True
