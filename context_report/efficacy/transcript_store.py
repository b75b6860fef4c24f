"""What one model said about one subject in one run, on disk. `spec/runs.md` defines the files."""

import json
import os
import re
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from context_report._util.errors import InputError
from context_report._util.files import append_line, dump_json, now, read_json, visible_files, write_text
from context_report._util.text import short
from context_report.efficacy.calls import usage_of
from context_report.efficacy.design import Trial
from context_report.llm.protocol import Answer, Ending, Model, Usage
from context_report.statement.digests import json_digest, scan
from context_report.statement.model import Resource

VERSION = 1
MEDIA_TYPE = "application/vnd.context-report.transcripts+json"

_OPTIONAL: Mapping[str, type] = {"output": str, "error": str, "revision": str, "skills": list}


@dataclass(frozen=True)
class StoredAnswer:
    """An answer that is on disk, and the time of its call."""

    answer: Answer
    on: str


def settings_of(model: Model) -> str:
    """Return a digest of the settings that change a model's answers."""
    return json_digest([model.revision, model.max_tokens, model.temperature])[:16]


class TranscriptStore:
    """Transcripts are v0.1's, which has room for nothing else. The rest is in a log beside them, a line a call."""

    def __init__(self, folder: Path, subject: str, model: Model) -> None:
        self._folder, self._subject, self._model = folder, subject, model
        self._log = folder / "calls.jsonl"
        self._lines: dict[tuple[str, str], dict[str, Any]] = {}
        self._noting = threading.Lock()
        self.failures: Counter[str] = Counter()
        """For each sort of call, the attempts that failed, even if a later one did not."""
        for line in self._read_log():
            self._note(line)
        # A line is written before its transcript, so a transcript with none is the work of 0.1.0.
        transcripts = visible_files(folder, "transcripts/*.json")
        self._is_v01 = any(("trial", file.stem) not in self._lines for file in transcripts)

    def transcript(self, trial: Trial) -> StoredAnswer | None:
        """Return a trial's stored answer to this very input, or else its last failure, or else None."""
        trial = self._filed(trial)
        line = self._lines.get(("trial", trial.name), {})
        same = (line.get("input"), line.get("settings")) == (trial.input_sha256, settings_of(self._model))
        stored = _read_transcript(self._file(trial))
        if (stored.get("input_sha256"), stored.get("model")) != (trial.input_sha256, self._model.label):
            return _kept(line) if same and line["ending"] == "failed" else None
        if line and not same:
            return None
        known = line if line.get("ending") != "failed" else {}
        ending = known.get("ending", "complete" if stored["output"].strip() else "empty")
        usage = known.get("usage") or stored.get("usage")
        return _kept(
            {**known, "ending": ending, "output": stored["output"], "usage": usage, "on": stored.get("recorded_on")}
        )

    def keep_transcript(self, trial: Trial, answer: Answer) -> None:
        """Log a trial's call, and write its transcript unless the call failed."""
        file = self._file(trial := self._filed(trial))
        if file.exists():  # It answers another input, and was paid for all the same.
            aside = self._folder / "superseded" / f"{file.stem}.{scan(file).digests()['sha256'][:12]}.json"
            aside.parent.mkdir(exist_ok=True)
            os.replace(file, aside)
        line = self._append("trial", trial.name, trial.input_sha256, self._model, answer, {})
        if answer.ending != "failed":
            usage = answer.usage and {
                "inputTokens": answer.usage.input_tokens,
                "outputTokens": answer.usage.output_tokens,
            }
            transcript = {
                "subject_id": self._subject,
                "model": self._model.label,
                "task_id": trial.task.id,
                "rule_id": trial.rule_label,
                "arm": trial.arm,
                "trial": trial.number,
                "input_sha256": trial.input_sha256,
                "output": answer.text,
                "usage": usage,
                "recorded_on": line["on"],
            }
            write_text(file, dump_json(transcript))

    def reply(self, kind: str, name: str, input: str, model: Model) -> StoredAnswer | None:
        """Return the stored answer of a call with no transcript: a judge's, or a try at triggering a skill."""
        line = self._lines.get((kind, f"{model.label} {name}"), {})
        return _kept(line) if (line.get("input"), line.get("settings")) == (input, settings_of(model)) else None

    def keep_reply(self, kind: str, name: str, input: str, model: Model, answer: Answer) -> None:
        """Log a call that has no transcript, with its answer."""
        self._append(kind, f"{model.label} {name}", input, model, answer, {"output": answer.text})

    def byproducts(self) -> list[Resource]:
        """Describe the folder of transcripts for a statement, after removing unfinished writes."""
        folder = self._folder / "transcripts"
        if not folder.is_dir():
            return []
        for partial in folder.glob(".*.partial"):  # What a kill left of a write.
            partial.unlink()
        digest = {"sha256": scan(folder).digests()["sha256"]}
        return [Resource(name="transcripts", digest=digest, media_type=MEDIA_TYPE)]

    def _filed(self, trial: Trial) -> Trial:
        return trial.in_v01 if self._is_v01 and trial.in_v01 else trial

    def _file(self, trial: Trial) -> Path:
        return self._folder / "transcripts" / f"{trial.name}.json"

    def _append(
        self, kind: str, name: str, input: str, model: Model, answer: Answer, more: Mapping[str, Any]
    ) -> dict[str, Any]:
        optional = {
            "usage": answer.usage and usage_fields(answer.usage),
            "error": answer.error,
            "revision": answer.revision,
            "skills": list(answer.skills),
            "requests": answer.requests != 1 and answer.requests,
        }
        line = {"version": VERSION, "kind": kind, "name": name, "input": input, "settings": settings_of(model)}
        line |= {
            "on": now(),
            "ending": answer.ending,
            **more,
            **{key: value for key, value in optional.items() if value},
        }
        append_line(self._log, json.dumps(line))
        self._note(line)
        return line

    def _note(self, line: dict[str, Any]) -> None:
        with self._noting:
            self._lines[line["kind"], line["name"]] = line
            self.failures[line["kind"]] += line["ending"] == "failed"

    def _read_log(self) -> Iterator[dict[str, Any]]:
        for text in self._log.read_bytes().splitlines() if self._log.exists() else ():
            try:
                line = json.loads(text)
            except ValueError:
                continue  # A kill cut it short, so its call was still in flight.
            if not isinstance(line, dict) or line.get("version") != VERSION:
                raise InputError(f"{self._log}: holds a line that is not of version {VERSION}. Upgrade context-report.")
            if not all(isinstance(line.get(key), str) for key in ("kind", "name", "ending")):
                raise InputError(f"{self._log}: holds a line with no kind, name or ending")
            if line["ending"] not in get_args(Ending) or not day_of(line.get("on")):
                raise InputError(f"{self._log}: the line of {short(line['name'])} has an unknown ending, or no time")
            if not all(isinstance(line.get(key, kind()), kind) for key, kind in _OPTIONAL.items()):
                raise InputError(f"{self._log}: the line of {short(line['name'])} has a field of the wrong type")
            yield line


def _read_transcript(file: Path) -> Mapping[str, Any]:
    """Nothing, if there is none. One that another tool left half written is asked for again."""
    try:
        stored = read_json(file)
    except InputError:
        return {}
    if not isinstance(stored, dict) or not isinstance(stored.get("output"), str):
        raise InputError(f'{file}: is not a transcript, as it has no "output"; move it away, and resume the run')
    if not day_of(stored.get("recorded_on")):
        raise InputError(f'{file}: its "recorded_on" must be the time of the call, as in 2026-01-31T12:00:00Z')
    return stored


def day_of(time: object) -> str | None:
    """Return the date with which a time starts, or None if there is none."""
    found = re.match(r"\d{4}-\d\d-\d\d", time) if isinstance(time, str) else None
    return found[0] if found else None


def usage_fields(usage: Usage) -> dict[str, int]:
    """Return token counts as the log holds them."""
    counts = {
        "inputTokens": usage.input_tokens,
        "outputTokens": usage.output_tokens,
        "cachedInputTokens": usage.cached_input_tokens,
        "reasoningTokens": usage.reasoning_tokens,
    }
    return {key: count for key, count in counts.items() if count is not None}


def _kept(line: Mapping[str, Any]) -> StoredAnswer:
    answer = Answer(
        line.get("output", ""),
        line["ending"],
        usage_of(line.get("usage")),
        line.get("error", ""),
        revision=line.get("revision"),
        skills=line.get("skills", ()),
    )
    return StoredAnswer(answer, line["on"])


def is_missing(kept: StoredAnswer | None) -> bool:
    """Say whether a call has yet to be made, or made again after a failure."""
    return kept is None or kept.answer.ending == "failed"
