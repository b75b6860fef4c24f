"""Amends a profile until it predicts what was observed."""

import copy
from collections.abc import Iterator, Mapping, Sequence

from context_report.calibration.checks import Check
from context_report.profiles.profile import Profile
from context_report.profiles.profile_checks import ProfileError, check_profile


def fit(profile: Profile, checks: Sequence[Check], observed: Mapping[str, str]) -> tuple[Profile, set[str]]:
    """Return the amended profile, and the ids that it still gets wrong. `observed` lacks what is undetermined.

    An amendment is kept only if it mends some behaviour and breaks none, so each step leaves less drift.
    """
    checks = [check for check in checks if check.id in observed]

    def wrong(candidate: Profile, among: Sequence[Check]) -> list[Check]:
        return [check for check in among if check.predict(candidate) != observed[check.id]]

    def options_for(current: Profile, drift: Sequence[Check]) -> list[tuple[Profile, list[Check]]]:
        """Return each amended profile that mends some of the drift, with the drift that it leaves."""
        options: dict[str, tuple[Profile, list[Check]]] = {}
        for check in drift:
            for candidate in _candidates(current, check, observed[check.id]):
                if not wrong(candidate, [check]):
                    options[candidate.digest] = candidate, wrong(candidate, drift)
        return list(options.values())

    drift = wrong(profile, checks)
    while drift:
        sound = [check for check in checks if check not in drift]
        ranked = sorted(options_for(profile, drift), key=lambda option: len(option[1]))
        harmless = (each for each in ranked if all(not wrong(each[0], [check]) for check in sound))
        best = next(harmless, None)
        if best is None:
            break
        profile, drift = best
    return profile, {check.id for check in drift}


def _candidates(profile: Profile, check: Check, observed: str) -> Iterator[Profile]:
    for amend in check.amendments:
        data = copy.deepcopy(dict(profile.data))
        try:
            amend(data, observed)
            yield check_profile(data)
        except (LookupError, ProfileError):
            continue  # It speaks of an event or a layout that this profile lacks, or would leave it unusable.
