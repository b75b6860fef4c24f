"""One line of the speed table: its samples, its target, and how it is stored and printed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from statistics import median
from typing import Any, Literal


@dataclass(frozen=True)
class Target:
    """`faster` bounds reference / ours from below, `at-most` and `within` bound ours / reference."""

    kind: Literal["faster", "at-most", "within", "under"]
    bound: float

    def __str__(self) -> str:
        return {
            "faster": "no slower" if self.bound == 1 else f"{self.bound:g} times as fast",
            "at-most": f"at most {self.bound:g} times",
            "within": f"within {self.bound:.0%}",
            "under": f"under {self.bound:g} MB",
        }[self.kind]


@dataclass(frozen=True)
class Result:
    id: str
    work: str
    target: Target
    unit: str
    ours: list[float]
    against: str
    reference: list[float]
    detail: Mapping[str, Any] = field(default_factory=dict)

    @property
    def ratio(self) -> float:
        """Of the medians, the way round that the target puts it. With no reference, ours over the bound."""
        if self.target.kind == "under":
            return median(self.ours) / self.target.bound
        ratio = median(self.ours) / median(self.reference)
        return 1 / ratio if self.target.kind == "faster" else ratio

    @property
    def met(self) -> bool:
        ratio, bound = self.ratio, self.target.bound
        return {
            "faster": ratio >= bound,
            "at-most": ratio <= bound,
            "within": abs(ratio - 1) <= bound,
            "under": ratio < 1,
        }[self.target.kind]

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "work": self.work,
            "target": str(self.target),
            "unit": self.unit,
            "ours": [round(sample, 6) for sample in self.ours],
            "against": self.against,
            "reference": [round(sample, 6) for sample in self.reference],
            "ratio": round(self.ratio, 3),
            "met": self.met,
            "detail": dict(self.detail),
        }

    def cells(self) -> list[str]:
        ours = f"{_figure(median(self.ours))} {self.unit}"
        reference = f"{self.against}: {_figure(median(self.reference))} {self.unit}" if self.reference else ""
        wording = {"faster": "times as fast", "under": "of the limit"}.get(self.target.kind, "times")
        ratio = f"{_figure(self.ratio)} {wording}"
        return [self.work, ours, reference, ratio, str(self.target), "yes" if self.met else "**no**"]


def markdown_table(results: Iterable[Result]) -> str:
    lines = ["| Work | Ours | Reference | Ratio | Target | Met |", "|---|--:|--:|--:|---|---|"]
    return "\n".join([*lines, *(f"| {' | '.join(result.cells())} |" for result in results)])


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")
