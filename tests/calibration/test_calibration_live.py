"""The shipped profiles against the pinned clients."""

import copy

import pytest

from context_report.calibration.amendments import put
from context_report.calibration.runner import calibrate
from context_report.clients.drivers import DRIVERS
from context_report.profiles.profile_file import read_profile, write_profile_file
from context_report.profiles.registry import load_profile

# A behaviour that must notice, and the edit.
WRONG = {
    "fault.exit-1": (("traits", "blocks", "blocking_exits"), "any"),
    "matcher.regex-start": (("traits", "all", "syntax", "regex"), "anchored"),
    "discovery.hooks..claude/settings.local.json": (("hooks", "files"), [".claude/settings.json"]),
    "discovery.skills..claude/more": (("prose", "skill", "project", "folders"), [".claude/skills", ".claude/more"]),
    "discovery.import-hops": (("instructions", "import_hops"), 5),
    "parsing.project-skill.bom": (("prose", "skill", "bom"), False),
    "cap.skill-description": (("prose", "skill", "description_limit"), 1535),
    "cap.server-instructions": (("servers", "text_limit"), None),
    "context.SessionStart.stdout": (("events", "SessionStart", "stdout_is_context"), False),
    "runtime.shell": (("hooks", "shell"), ["bash", "-c"]),
}


@pytest.mark.parametrize("target", DRIVERS)
def test_the_shipped_profile_has_no_drift(target, client_program):
    found = calibrate(target, client=client_program(target))
    assert (found.drift, found.undetermined) == ([], [])
    assert found.client_version == found.profile_version


def test_a_wrong_profile_drifts_and_is_written_back_right(client_program, tmp_path):
    shipped = load_profile("claude_code")
    data = copy.deepcopy(dict(shipped.data)) | {"version": "1.0.0"}
    for key, value in WRONG.values():
        put(data, key, value)
    write_profile_file(tmp_path / "wrong.toml", data, [])
    program = client_program("claude_code")
    found = calibrate(client=program, profile=tmp_path / "wrong.toml", write_profile=tmp_path / "right.toml")
    assert set(WRONG) <= {each.id for each in found.drift}
    assert (found.unexplained, found.undetermined) == ([], [])
    assert read_profile(tmp_path / "right.toml").version == shipped.version
    again = calibrate(client=program, profile=tmp_path / "right.toml")
    assert (again.drift, again.undetermined) == ([], [])
