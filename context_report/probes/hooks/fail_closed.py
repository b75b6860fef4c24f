"""Says, from the profile, how the author of a guard can make a fault block the action, if there is a way."""

import json
from dataclasses import dataclass

from context_report.profiles.profile import Event, Profile
from context_report.statement.values import FailClosedBy


@dataclass(frozen=True)
class Remedy:
    """The means that a client gives an author to fail closed, and a sentence on how to use it."""

    means: FailClosedBy
    advice: str


def remedy_for(profile: Profile, event: Event, attribute: str) -> Remedy:
    """Return the way to fail closed under the fault of the row `attribute`, for a guard on this event."""
    garbled = attribute == "fault.malformedOutput"
    setting = ", ".join(f'"{key}": {json.dumps(value)}' for key, value in profile.hooks.fail_closed.items())
    if setting and (profile.hooks.cut_json_is_failure or not garbled):
        return Remedy("setting", f"To fail closed, add {setting} to the handler.")
    refusal = _refusal(profile, event)
    if garbled or not refusal:
        fault = "garbled output" if garbled else "a broken guard"
        advice = f"{profile.title} leaves no way to make {fault} block on {event.name}."
        if event.blocking_exits != "none":
            advice += " Refuse by exit 2 with a reason on stderr, which needs no parsing."
        return Remedy("none", advice)
    if attribute == "fault.timeout":
        cause = f"{profile.title} lets the action run once its own time limit has passed."
        return Remedy("command", f"{cause} To fail closed, run the guard under a shorter `timeout` and {refusal}.")
    return Remedy("command", f"To fail closed, {refusal}.")


def _refusal(profile: Profile, event: Event) -> str | None:
    """Return how a command line can refuse once its guard has failed, or None if the event reads no refusal."""
    if event.blocking_exits == "none":
        return "end the command with `||` and an `echo` of a refusal in JSON" if event.decisions else None
    if profile.hooks.blocks_without_reason:
        return "end the command with `|| exit 2`"
    return "end the command with `|| { echo The guard failed >&2; exit 2; }`"
