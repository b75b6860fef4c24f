"""What a calibration found."""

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
        return [each for each in self.behaviours if each.status == "drift"]

    @property
    def undetermined(self) -> list[Behaviour]:
        return [each for each in self.behaviours if each.status == "undetermined"]

    @property
    def unexplained(self) -> list[Behaviour]:
        """The drift that the written profile does not account for: all of it, if none was written."""
        return [each for each in self.drift if each.id not in self.explained]

    def to_dict(self) -> dict[str, Any]:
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
