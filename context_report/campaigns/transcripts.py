"""Writes the transcripts of a campaign's attempts, and checks them against the digests in its ledger."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from context_report._util.files import dump_json, encodable_json, write_bytes
from context_report.campaigns.agents.protocol import AgentResult
from context_report.campaigns.assignments import Population
from context_report.statement.digests import scan

FORMAT = "context-report-campaign-transcript"
VERSION = 1

_AGENT_PHASES = ("plan", "revision", "work")


def transcript_path(folder: Path, assignment: str, attempt: int, phase: str) -> Path:
    """Return where the transcript of an attempt's phase lies in a campaign's folder."""
    return folder / "transcripts" / f"{assignment}-{attempt}-{phase}.json"


def write_transcript(path: Path, prompt: str, result: AgentResult) -> str:
    """Write all that is known of what an agent was asked and did, and return the file's SHA-256."""
    exchanges = [each.to_dict() for each in result.transcript.exchanges] if result.transcript else None
    document = {"format": FORMAT, "version": VERSION, "prompt": prompt, "exchanges": exchanges, "output": result.text}
    data = dump_json(encodable_json(document)).encode()
    write_bytes(path, data)
    return hashlib.sha256(data).hexdigest()


def recorded_transcripts(folder: Path, population: Population) -> Iterator[tuple[Path, object]]:
    """Yield the path of each transcript that the ledger names, with its digest there."""
    for id, assignment in population.units.items():
        for number, attempt in enumerate(assignment.attempts, 1):
            for phase in _AGENT_PHASES:
                digest = attempt.fact(phase, "transcript")
                if digest:
                    yield transcript_path(folder, id, number, phase), digest


def edited_transcripts(folder: Path, population: Population) -> Iterator[Path]:
    """Yield each transcript that is there, and is not the one that the ledger names."""
    for path, digest in recorded_transcripts(folder, population):
        if path.is_file() and scan(path).digests()["sha256"] != digest:
            yield path
