"""cost.context_tokens, in the client: the difference between first requests with and without the artifact."""

from context_report._util.tokens import load_counter
from context_report.clients.scripted_runs import RefusedError
from context_report.probes.context_tokens import token_measurement
from context_report.probes.live.session import Live, disagreement, with_unseen
from context_report.statement.findings import Gap
from context_report.statement.model import TOKEN_TOLERANCE
from context_report.statement.rows import Row


def context_tokens(live: Live, offline: Row) -> Row:
    try:
        addition = live.opening().addition
    except RefusedError:
        return with_unseen(offline, [Gap("every part", "the client does not install it; see reachability.")])
    added, displaced = addition.tokens(load_counter(live.context.options.tokenizer))
    if offline.result == "NotAvailable":
        return with_unseen(
            offline, [Gap("every part", "what is unmeasured offline cannot start in the client either.")]
        )
    always, expected = max(added - displaced, 0), offline.values["alwaysLoaded"]
    values = {**offline.values, "alwaysLoaded": always, "added": added, "displaced": displaced}
    differs = abs(always - expected) > TOKEN_TOLERANCE * always
    disagreements = [disagreement("alwaysLoaded", expected, always)] if differs else []
    return live.row(offline, "PASSED", values, disagreements, measurement=token_measurement(always))
