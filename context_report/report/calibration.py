"""Describes a calibration: in full for the terminal, or in one line for the report of a store."""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from context_report._util.text import printable, some

if TYPE_CHECKING:
    from context_report.calibration.results import Calibration


def calibration_lines(calibration: "Calibration") -> list[str]:
    """Return the lines that `calibrate` prints. What differs comes first, and the verdict last."""
    profile = f"a profile of {calibration.profile_version}" if calibration.profile_version else "a profile"
    lines = [
        f"{calibration.target} {calibration.client_version} against {profile}",
        "",
        *_differences(calibration),
        *_group_counts(calibration),
        *_amendments(calibration),
        "",
        _verdict(calibration),
    ]
    return [printable(line) for line in lines]


def summarise_calibration(calibration: Mapping[str, Any]) -> str:
    """Return one line that counts how many behaviours of a stored calibration agree with the profile."""
    statuses = Counter(behaviour["status"] for behaviour in calibration["behaviours"])
    client = f"{calibration['target']} {calibration['clientVersion']}"
    agreeing = f"{statuses['agrees']} of {statuses.total()} behaviours agree"
    return f"Calibration of {client}: {agreeing}{_other_statuses(statuses)}."


def _differences(calibration: "Calibration") -> list[str]:
    lines = []
    for behaviour in calibration.drift:
        lines += [f"DRIFT {behaviour.id}", f"  {behaviour.description}"]
        lines += [f"  profile: {behaviour.predicted}", f"  client:  {behaviour.observed}", ""]
    for reason in dict.fromkeys(behaviour.reason for behaviour in calibration.undetermined):
        ids = [behaviour.id for behaviour in calibration.undetermined if behaviour.reason == reason]
        lines += [f"UNDETERMINED {some(ids)}", f"  {reason}", ""]
    return lines


def _group_counts(calibration: "Calibration") -> list[str]:
    groups: dict[str, Counter[str]] = {}
    for behaviour in calibration.behaviours:
        groups.setdefault(behaviour.group, Counter())[behaviour.status] += 1
    return [
        f"{group:<10} {statuses['agrees']:>3} of {statuses.total():>3} agree{_other_statuses(statuses)}"
        for group, statuses in groups.items()
    ]


def _other_statuses(statuses: Counter[str]) -> str:
    return "".join(f", {statuses[status]} {status}" for status in ("drift", "undetermined") if statuses[status])


def _amendments(calibration: "Calibration") -> list[str]:
    if calibration.amendments is None:
        return []
    return [
        "",
        "The written profile:" if calibration.drift else "The written profile needed no amendment.",
        *(f"  amends {line}" for line in calibration.amendments),
        *(f"  does not explain {behaviour.id}" for behaviour in calibration.unexplained),
    ]


def _verdict(calibration: "Calibration") -> str:
    total, undetermined = len(calibration.behaviours), len(calibration.undetermined)
    if calibration.drift:
        verdict = f"Drift in {len(calibration.drift)} of {total} behaviours"
    else:
        verdict = f"No drift in {total - undetermined} behaviours"
    if undetermined:
        verdict += f"; {undetermined} undetermined"
    return f"{verdict}."
