"""One run of a real client against the scripted model: have the scene played, and read the record."""

from collections.abc import Mapping, Sequence
from typing import Any

from context_report.clients.client import Client
from context_report.clients.sandbox_setup import RefusedError, last_words, own_hooks, stage
from context_report.clients.scenario import Firing, Phase, Scene, Sighting
from context_report.llm.gateway.wire_formats import Request

__all__ = ["RefusedError", "last_words", "watch"]


def watch(client: Client, scene: Scene) -> Sighting:
    """Raises `ControlError` if there is no record. That the client did nothing is a record too."""
    record, ours = stage(client, scene, "run_scripted"), own_hooks(client, scene)
    firings = [Firing(**firing) for firing in record["firings"]]
    phases = [
        _phase(client, fields, [firing for firing in firings if firing.phase == number], ours)
        for number, fields in enumerate(record["phases"])
    ]
    opening = record["opening"] and Request(**record["opening"])
    return Sighting(opening, phases, record["exit"], record["stdout"], record["stderr"])


def _phase(client: Client, fields: Mapping[str, Any], firings: Sequence[Firing], ours: Mapping[str, str]) -> Phase:
    events: dict[str, list[Firing]] = {}
    for firing in (firing for firing in firings if firing.command in ours):
        events.setdefault(ours[firing.command], []).append(firing)
    # An artifact can turn all hooks off, ours too. Then the start of a shell is the only sign.
    followed = any(event in events for event in client.driver.after_events)
    return Phase(
        texts=fields["texts"],
        answered=fields["answered"],
        ran=fields["effect"] or followed or (fields["defused"] and not events),
        events=events,
        asked=client.driver.permission_event in events,
        firings=[firing for firing in firings if firing.command not in ours],
    )
