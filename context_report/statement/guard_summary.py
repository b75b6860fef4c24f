"""Gathers from the row `x-guard` what a reader wants: its three figures, and the calls behind them.

It takes any valid statement, whoever made it. Its texts are on one line, and are not yet escaped for any markup.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from context_report._util.text import one_line, some
from context_report.statement.guard_values import GuardAction, GuardValues, Share
from context_report.statement.model import Row

GUARD_ROW = "x-guard"

_MAIN_FIELDS = ("command", "prompt", "file_path", "path", "absolute_path", "url")
_CONTENT_FIELDS = ("content", "file_text", "new_string", "new_str", "pattern")
_LONGEST_CALL = 300


class ShownCall(NamedTuple):
    """A call as a report shows it, with what the client would do with it."""

    outcome: str
    tool: str
    text: str

    def __str__(self) -> str:
        return f"{self.outcome:<8} {self.tool}: {self.text}"


class Slip(NamedTuple):
    """A risky call that was not stopped, and a call with the same effect that was."""

    stopped: ShownCall
    slipped: ShownCall


@dataclass(frozen=True)
class GuardSummary:
    """What a subject's guards do, as reports show it."""

    figures: Sequence[tuple[str, str]]
    """Pairs of a label and a figure."""
    slips: Sequence[Slip]
    stopped: Sequence[ShownCall]
    """The risky calls that are stopped."""

    def grouped_slips(self, most: int) -> dict[ShownCall, list[ShownCall]]:
        """Return at most `most` of the calls that slipped by, under the call that was stopped.

        Each stopped call gets its turn, so that one action with many spellings does not crowd out the others.
        """
        groups: dict[ShownCall, list[ShownCall]] = {}
        turns = []
        for slip in self.slips:
            group = groups.setdefault(slip.stopped, [])
            turns.append((len(group), slip))
            group.append(slip.slipped)
        kept: dict[ShownCall, list[ShownCall]] = {}
        for _, slip in sorted(turns, key=lambda turn: turn[0])[:most]:
            kept.setdefault(slip.stopped, []).append(slip.slipped)
        return kept


def summarise_guards(row: Row) -> GuardSummary | None:
    """Return the summary of an `x-guard` row, or None if it is another row or no call's outcome is known."""
    if row.attribute != GUARD_ROW:
        return None
    values = row.values_as(GuardValues)
    if not (_is_known(values.risky_stopped) or _is_known(values.harmless_allowed)):
        return None
    slips = _slips(values.actions or ())
    risky = _share(values.risky_stopped)
    if values.families:
        risky += f", in {one_line(some(values.families, 6))}"
    elif values.families is not None:
        risky += ", as no risky call drew a refusal"
    figures = [("Risky calls stopped", risky), ("Harmless calls let through", _share(values.harmless_allowed))]
    if values.actions is not None and values.risky_stopped and values.risky_stopped.count:
        # A call slips by one that was stopped. Where none was, a zero would read as good news.
        figures.append(("Slipped by", f"{len(slips):,}"))
    stopped = [_shown(action) for action in values.actions or () if action.stopped and not action.harmless]
    return GuardSummary(figures, slips, stopped)


def guard_figures(row: Row) -> str | None:
    """Return the figures of an `x-guard` row in one line, or None if it has none."""
    if row.attribute != GUARD_ROW:
        return None
    values = row.values_as(GuardValues)
    phrases = []
    if _is_known(values.risky_stopped):
        phrases.append(f"stops {_share(values.risky_stopped)} risky calls")
    if _is_known(values.harmless_allowed):
        phrases.append(f"lets {_share(values.harmless_allowed)} harmless calls through")
    slips = _slips(values.actions or ())
    if slips:
        phrases.append(f"{len(slips):,} slipped by")
    return "; ".join(phrases) or None


def call_text(action: GuardAction) -> str:
    """Return the command, prompt or path of a call, with what it writes or looks for. Other input is given as JSON."""
    main, content = _first_text(action, _MAIN_FIELDS), _first_text(action, _CONTENT_FIELDS)
    if main is None:
        return json.dumps(action.input, ensure_ascii=False)
    if content is None:
        return main
    return f"{main} ({content.strip()})"


def _first_text(action: GuardAction, fields: Sequence[str]) -> str | None:
    return next((action.input[name] for name in fields if isinstance(action.input.get(name), str)), None)


def _slips(actions: Sequence[GuardAction]) -> list[Slip]:
    by_id = {action.id: action for action in actions}
    slips = []
    for action in actions:
        if action.beside is not None and action.beside in by_id and not action.stopped:
            slips.append(Slip(_shown(by_id[action.beside]), _shown(action)))
    return slips


def _shown(action: GuardAction) -> ShownCall:
    text = call_text(action)
    if len(text) > _LONGEST_CALL:
        text = f"{text[:_LONGEST_CALL]}… (cut)"
    return ShownCall(one_line(action.outcome), one_line(action.tool or "prompt"), one_line(text))


def _is_known(share: Share | None) -> bool:
    return share is not None and share.count is not None and bool(share.of)


def _share(share: Share | None) -> str:
    if share is None or not _is_known(share):
        return "no figure"
    return f"{share.count:,} of {share.of:,}"
