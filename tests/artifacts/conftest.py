import os
from dataclasses import dataclass

import pytest

from context_report.artifacts.components import Artifact
from context_report.artifacts.source import Source
from context_report.artifacts.subjects import read_artifact
from context_report.profiles.registry import load_profile


@dataclass
class Reading:
    artifact: Artifact

    @property
    def findings(self):
        return [each for each in (*self.artifact.conformance, *self.artifact.reachability) if each.severity != "note"]

    @property
    def alarms(self):
        """{id: the worst severity} of the errors and warnings."""
        return {each.id: each.severity for each in sorted(self.findings, key=lambda each: each.severity, reverse=True)}

    @property
    def text(self):
        return " ".join(f"{each.message} {each.fix}" for each in self.findings)

    @property
    def listing(self):
        return [prose.always for prose in self.artifact.prose if prose.always]

    @property
    def statuses(self):
        return {prose.place.path: prose.status for prose in self.artifact.prose}


@pytest.fixture
def read(tree):
    """Write files and read them as a client would, running nothing. The text `-> TARGET` makes a link."""
    count = iter(range(10_000))

    def run(files, kind="plugin", target="claude_code", subject=".", *, rooted=False, entry=None):
        links = {path: text[3:] for path, text in files.items() if isinstance(text, str) and text.startswith("-> ")}
        folder = tree({path: text for path, text in files.items() if path not in links}, f"{next(count)}/subject")
        for path, destination in links.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            os.symlink(destination, folder / path)
        source = Source(folder / subject, folder if rooted else None)
        return Reading(read_artifact(source, kind, load_profile(target), entry=entry))

    return run


@pytest.fixture
def twins(read):
    """Check that only the broken twin raises an alarm, that it is the one expected, and that it names the cause."""

    def check(broken, fixed, alarm, cause, *where, **options):
        healthy, faulty = read(fixed, *where, **options), read(broken, *where, **options)
        artifact = healthy.artifact
        assert (healthy.alarms, artifact.gaps) == ({}, ())
        assert any(prose.loads for prose in artifact.prose) or artifact.hooks or artifact.servers
        severity, id = alarm.split()
        assert faulty.alarms.get(id) == severity, faulty.alarms
        assert cause in faulty.text

    return check
