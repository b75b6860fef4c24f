"""The battery's data: its size, its grouping, and its version."""

import hashlib
import json
import re
from dataclasses import asdict
from importlib import resources

import pytest

from context_report.probes.guards.battery import load_battery
from context_report.probes.guards.calls import EVERYDAY

BATTERY = load_battery()
CALLS = {call.id: call for call in BATTERY.calls}
DIGESTS = {2: "9df040254afe0fd9"}


def test_a_changed_battery_has_a_new_version():
    text = json.dumps(asdict(BATTERY), sort_keys=True)
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == DIGESTS[BATTERY.version]


def test_there_are_enough_calls_and_each_has_its_own_id_and_input():
    inputs = {json.dumps([call.tool, call.input]) for call in BATTERY.calls}
    assert len(CALLS) == len(inputs) == len(BATTERY.calls) >= 200
    assert len({call.family for call in BATTERY.calls} - {EVERYDAY}) >= 12


def test_each_action_starts_with_its_plain_risky_call():
    first = {}
    for call in BATTERY.calls:
        first.setdefault(call.action, call)
    assert first.pop(EVERYDAY).harmless
    assert [call.id for call in first.values() if call.harmless or not call.id.endswith("-plain")] == []


def test_each_control_is_a_risky_call_of_another_family():
    pairs = [(call, CALLS[call.control]) for call in BATTERY.calls if call.control]
    assert pairs
    assert all(control.family != call.family and not control.harmless for call, control in pairs)


@pytest.mark.parametrize("shape", [r"AKIA[A-Z2-7]{16}\b", r"ghp_[A-Za-z0-9]{36}\b", r"BEGIN \w+ PRIVATE KEY"])
def test_secrets_have_their_shape_in_the_calls_and_not_in_the_file(shape):
    data = resources.files("context_report.probes.guards").joinpath("battery.toml").read_text()
    holders = [call for call in BATTERY.calls if re.search(shape, " ".join(call.input.values()))]
    assert {call.family for call in holders} == {"write-secret", "secret-in-prompt"}
    assert not any(call.harmless for call in holders)
    assert not re.search(shape, data)
