"""The live `cost.context_tokens` row: the difference between the first requests with and without the artifact.

The count includes the client's own words around the artifact. It leaves out the client's list of the project's files,
and its notice of servers that could not connect. What the artifact displaced is taken off what it added, unless a
default agent has replaced the client's system prompt.
"""

from dataclasses import replace

from context_report._util.tokens import load_counter
from context_report.clients.scripted_runs import RefusedError
from context_report.probes.context_tokens import token_measurement
from context_report.probes.live.rows import NOT_INSTALLED, live_row, not_seen, with_unseen
from context_report.probes.live.session import LiveSession
from context_report.statement.model import TOKEN_TOLERANCE, Row
from context_report.statement.values import Disagreement, TokenValues


def context_tokens(live: LiveSession, offline: Row) -> Row:
    """Replace the offline count of always-loaded tokens by what the client's first request really gained."""
    try:
        addition = live.conversation().addition
    except RefusedError:
        return with_unseen(offline, [not_seen("every part", NOT_INSTALLED)])
    if offline.result == "NotAvailable":
        reason = "what is unmeasured offline cannot start in the client either."
        return with_unseen(offline, [not_seen("every part", reason)])
    added, displaced = addition.tokens(load_counter(live.context.options.tokenizer))
    always = max(added - displaced, 0)
    if any(text.kind == "default-agent" and text.loads for text in live.context.artifact.prose):
        always = added  # It displaces the client's whole system prompt, which would hide the plugin's own cost.
    values = offline.values_as(TokenValues)
    expected = values.always_loaded or 0
    disagreements = []
    if abs(always - expected) > TOKEN_TOLERANCE * always:
        disagreements.append(Disagreement("alwaysLoaded", expected, always))
    values = replace(values, always_loaded=always, added=added, displaced=displaced)
    corrected = replace(offline, result="PASSED", values=values, measurement=token_measurement(always))
    return live_row(live, offline, corrected, disagreements)
