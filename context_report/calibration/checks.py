"""A behaviour before it is known: how to predict it, how to observe it, and what in a profile bears on it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from context_report.calibration.amendments import Amendment
from context_report.calibration.results import Behaviour
from context_report.clients.scenario import ControlError
from context_report.profiles.profile import Profile


@dataclass(frozen=True)
class Check:
    """The id starts with the group. `predict` starts no process, and `observe` raises `ControlError` if in doubt."""

    id: str
    description: str
    predict: Callable[[Profile], str]
    observe: Callable[[], str]
    amendments: Sequence[Amendment] = ()

    def judge(self, profile: Profile) -> Behaviour:
        known = self.id, self.id.partition(".")[0], self.description, self.predict(profile)
        try:
            observed = self.observe()
        except ControlError as error:
            return Behaviour(*known, "", "undetermined", str(error))
        return Behaviour(*known, observed, "agrees" if observed == known[-1] else "drift")


Experiment = Sequence[Check]
"""Checks that share their runs of the client."""


def control(holds: object, failure: str) -> None:
    if not holds:
        raise ControlError(failure)
