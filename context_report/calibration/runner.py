"""Runs the calibration suite in an installed client, and stores what it shows."""

import os
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from context_report._util.errors import InputError
from context_report.calibration import suite
from context_report.calibration.amendments import differences
from context_report.calibration.checks import Check, Experiment
from context_report.calibration.harness import Harness
from context_report.calibration.profile_fit import fit
from context_report.calibration.results import Calibration
from context_report.clients.client import find_client
from context_report.clients.scenario import ControlError
from context_report.profiles.profile import Profile
from context_report.profiles.profile_file import read_profile, write_profile_file
from context_report.profiles.registry import load_profile, no_profile_reason
from context_report.profiles.targets import DEFAULT_TARGET
from context_report.store import Store

_Path = str | os.PathLike[str]
_PARALLEL_EXPERIMENTS = 2


def calibrate(
    target: str | None = None,
    *,
    client: _Path | None = None,
    profile: _Path | None = None,
    out: _Path | None = None,
    write_profile: _Path | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Calibration:
    """Check a profile against the real client, which runs in the sandbox against a scripted model.

    `profile` is a file to test in the place of the shipped one. The result goes into the store at `out`, and the
    profile, amended to fit what was seen, to `write_profile`. `progress` gets the experiments done and their total.
    """
    own = None if profile is None else read_profile(Path(profile))
    if own and target not in (None, own.name):
        raise InputError(f"{profile}: is a profile of {own.name}, not of {target}; leave out --target")
    target = target or (own.name if own else DEFAULT_TARGET)
    shipped = load_profile(target)
    if shipped is None:
        raise InputError(no_profile_reason(target))
    if write_profile is not None and os.path.isdir(write_profile):
        raise InputError(f"{write_profile}: is a folder; --write-profile takes the name of a file")
    found = find_client(target, client)
    store = None if out is None else Store.create(Path(out))
    with tempfile.TemporaryDirectory(prefix="context-report-") as scratch:
        harness = Harness(found, shipped, own or shipped, Path(scratch))
        checks = observed_checks(harness, progress)
        result = Calibration(
            target=target,
            client_version=found.version,
            model=found.driver.model,
            profile_version=harness.tested.version,
            profile_digest=harness.tested.digest,
            behaviours=tuple(check.judge(harness.tested) for check in checks),
            unchecked=tuple(suite.unchecked(harness)),
        )
        if store:
            store.write_calibration(result.to_dict())
        return result if write_profile is None else _written(result, harness.tested, checks, Path(write_profile))


def observed_checks(harness: Harness, progress: Callable[[int, int], None] | None = None) -> list[Check]:
    """Run every experiment, and return the suite's checks in the order of their groups."""
    experiments = suite.experiments(harness)
    pool = ThreadPoolExecutor(_PARALLEL_EXPERIMENTS)
    try:
        for done, future in enumerate(as_completed(pool.submit(_observe_all, each) for each in experiments), 1):
            future.result()
            if progress:
                progress(done, len(experiments))
    finally:
        pool.shutdown(cancel_futures=True)
    checks = (check for experiment in experiments for check in experiment)
    return sorted(checks, key=lambda check: suite.GROUPS.index(check.group))


def _observe_all(experiment: Experiment) -> None:
    for check in experiment:
        with suppress(ControlError):  # It comes again, from the same run, when the check is judged.
            check.observe()


def _written(result: Calibration, tested: Profile, checks: Sequence[Check], path: Path) -> Calibration:
    """Fit the profile to what was observed, write it to `path`, and return the result with its amendments."""
    observed = {each.id: each.observed for each in result.behaviours if each.status != "undetermined"}
    if not observed:
        return result  # A profile that named this version would claim what nobody saw.
    fitted, wrong = fit(tested, checks, observed)
    amendments = tuple(differences(tested.data, fitted.data))
    result = replace(result, amendments=amendments, explained=frozenset(each.id for each in result.drift) - wrong)
    notes = [
        f"Calibrated on {tested.title} {result.client_version}, from a profile of {tested.version or 'no version'}."
    ]
    notes += [f"Amended: {line}" for line in amendments]
    notes += [f"Unexplained: {each.id}: the client gives: {each.observed}" for each in result.unexplained]
    notes += [f"Undetermined: {each.id}" for each in result.undetermined]
    write_profile_file(path, {**fitted.data, "version": result.client_version}, notes)
    return result
