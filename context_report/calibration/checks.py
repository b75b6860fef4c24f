"""Defines a check: how to predict one behaviour from a profile, and how to observe it in the client."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from context_report.calibration.amendments import Amendment
from context_report.calibration.results import Behaviour
from context_report.clients.scenario import ControlError
from context_report.profiles.profile import Profile


@dataclass(frozen=True)
class Check:
    """One behaviour to test, with the amendments to a profile that bear on it.

    The id starts with the group. `predict` starts no process, and `observe` raises `ControlError` if in doubt.
    """

    id: str
    description: str
    predict: Callable[[Profile], str]
    observe: Callable[[], str]
    amendments: Sequence[Amendment] = ()

    @property
    def group(self) -> str:
        """The first part of the id."""
        return self.id.partition(".")[0]

    def judge(self, profile: Profile) -> Behaviour:
        """Compare what the profile predicts with what the client does."""
        predicted = self.predict(profile)
        try:
            observed = self.observe()
        except ControlError as error:
            return Behaviour(self.id, self.group, self.description, predicted, "", "undetermined", str(error))
        status: Literal["agrees", "drift"] = "agrees" if observed == predicted else "drift"
        return Behaviour(self.id, self.group, self.description, predicted, observed, status)


Experiment = Sequence[Check]
"""Checks that share their runs of the client."""


def control(holds: object, failure: str) -> None:
    """Raise `ControlError` with the message `failure` unless the experiment's control holds."""
    if not holds:
        raise ControlError(failure)
