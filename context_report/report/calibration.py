"""A calibration as lines for the terminal."""

from collections import Counter

from context_report._util.text import printable, some
from context_report.calibration.results import Calibration


def calibration_lines(calibration: Calibration) -> list[str]:
    """What differs comes first, and the verdict last."""
    drift, undetermined = calibration.drift, calibration.undetermined
    profile = f"a profile of {calibration.profile_version}" if calibration.profile_version else "a profile"
    lines = [f"{calibration.target} {calibration.client_version} against {profile}", ""]
    for each in drift:
        lines += [f"DRIFT {each.id}", f"  {each.description}"]
        lines += [f"  profile: {each.predicted}", f"  client:  {each.observed}", ""]
    for reason in dict.fromkeys(each.reason for each in undetermined):
        ids = [each.id for each in undetermined if each.reason == reason]
        lines += [f"UNDETERMINED {some(ids)}", f"  {reason}", ""]
    for group in dict.fromkeys(each.group for each in calibration.behaviours):
        counts = Counter(each.status for each in calibration.behaviours if each.group == group)
        rest = "".join(f", {counts[status]} {status}" for status in ("drift", "undetermined") if counts[status])
        lines.append(f"{group:<10} {counts['agrees']:>3} of {counts.total():>3} agree{rest}")
    if calibration.amendments is not None:
        lines += ["", "The written profile:" if drift else "The written profile needed no amendment."]
        lines += [f"  amends {line}" for line in calibration.amendments]
        lines += [f"  does not explain {each.id}" for each in calibration.unexplained]
    total = len(calibration.behaviours)
    verdict = f"Drift in {len(drift)} of {total}" if drift else f"No drift in {total - len(undetermined)}"
    lines += ["", f"{verdict} behaviours{f'; {len(undetermined)} undetermined' if undetermined else ''}."]
    return [printable(line) for line in lines]
