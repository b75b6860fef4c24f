"""Adds up what happened in an arm's attempts: replies cut off, tool calls, and the artifact's reach and use."""

from collections import Counter
from collections.abc import Iterator, Sequence

from context_report.campaigns.assignments import AssignmentState, AttemptState, PhaseActivity
from context_report.campaigns.spec import Json

_LARGE_SHARE, _UNEVEN_BY = 0.10, 0.05


def describe_activity(assignments: Sequence[AssignmentState]) -> Json:
    """Return an arm's rates. Each is `of` what could be observed, so a rate of nothing is unknown and not zero.

    Reach and use are those of the work, in each attempt that met no outage.
    """
    attempts = [attempt for assignment in assignments for attempt in assignment.tries]
    phases = [phase for attempt in attempts for phase in attempt.activity.values()]
    work = _work_of(attempts)
    tool_calls: Counter[str] = Counter()
    for phase in phases:
        tool_calls.update(phase.tool_calls)
    return {
        "repliesCutOff": _share(sum(phase.cut_off for phase in phases), sum(phase.replies for phase in phases)),
        "toolCalls": dict(tool_calls.most_common()) if phases else None,
        "artifactReached": _share_true([phase.reached for phase in work]),
        "artifactUsed": _share_true([phase.used for phase in work]),
    }


def activity_doubts(candidate: Sequence[AssignmentState], rival: Sequence[AssignmentState]) -> Iterator[str]:
    """Yield each reason why a difference between two arms may not be the artifact's doing."""
    ours, theirs = describe_activity(candidate), describe_activity(rival)
    shares = ours["repliesCutOff"]["rate"], theirs["repliesCutOff"]["rate"]
    if None not in shares and max(shares) > _LARGE_SHARE and round(max(shares) - min(shares), 9) > _UNEVEN_BY:
        yield (
            f"a token limit cut off {shares[0]:.0%} of the candidate's replies and {shares[1]:.0%} of the other arm's, "
            "so a difference may be the limit's doing"
        )
    if ours["artifactReached"]["rate"] == 0:
        yield "the candidate's artifact never reached the model"


def _work_of(attempts: Sequence[AttemptState]) -> list[PhaseActivity]:
    return [attempt.activity["work"] for attempt in attempts if "work" in attempt.activity]


def _share_true(observations: Sequence[bool | None]) -> Json:
    return _share(observations.count(True), len(observations) - observations.count(None))


def _share(count: int, of: int) -> Json:
    return {"count": count, "of": of, "rate": count / of if of else None}
