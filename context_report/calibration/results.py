"""The result of a calibration, and its stored form."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from context_report.store import CALIBRATION_FORMAT, CALIBRATION_VERSION


@dataclass(frozen=True)
class Behaviour:
    """One thing that the profile predicts and the client was seen to do. `reason` says why it was not seen."""

    id: str
    group: str
    description: str
    predicted: str
    observed: str
    status: Literal["agrees", "drift", "undetermined"]
    reason: str = ""


@dataclass(frozen=True, repr=False)
class Calibration:
    """What one version of a client did in each behaviour, beside what a profile predicts."""

    target: str
    client_version: str
    model: str
    profile_version: str | None
    profile_digest: str
    behaviours: Sequence[Behaviour]
    unchecked: Sequence[str]
    """What the profile holds and no behaviour tests."""
    amendments: Sequence[str] | None = None
    """How the written profile differs from the tested one. None if none was written."""
    explained: frozenset[str] = frozenset()
    """The ids of the drift that the written profile predicts."""

    @property
    def drift(self) -> list[Behaviour]:
        """The behaviours in which the client differs from the profile."""
        return [each for each in self.behaviours if each.status == "drift"]

    @property
    def undetermined(self) -> list[Behaviour]:
        """The behaviours that could not be observed, because a control failed."""
        return [each for each in self.behaviours if each.status == "undetermined"]

    @property
    def unexplained(self) -> list[Behaviour]:
        """The drift that the written profile does not account for: all of it, if none was written."""
        return [each for each in self.drift if each.id not in self.explained]

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, which `spec/calibration.md` defines."""
        return {
            "format": CALIBRATION_FORMAT,
            "version": CALIBRATION_VERSION,
            "target": self.target,
            "clientVersion": self.client_version,
            "model": self.model,
            "profile": {"digest": self.profile_digest, "clientVersion": self.profile_version},
            "behaviours": [
                {key: value for key, value in asdict(each).items() if value or key != "reason"}
                for each in self.behaviours
            ],
            "unchecked": list(self.unchecked),
        }

    def __repr__(self) -> str:
        return (
            f"<Calibration of {self.target} {self.client_version}: {len(self.behaviours)} behaviours, "
            f"{len(self.drift)} drift, {len(self.undetermined)} undetermined>"
        )
