import json

import pytest

from context_report.llm.outages import outage_of_refusal
from context_report.llm.protocol import Outage
from context_report.llm.reply_readers import MessagesReader


@pytest.mark.parametrize(
    ("status", "body", "outage"),
    [
        (429, None, Outage("rate-limit", 7)),
        (503, "<html>", Outage("server", 7)),
        (402, {}, Outage("credit")),
        (429, {"type": "insufficient_quota"}, Outage("credit")),
        (400, {"error": {"type": "invalid_request_error", "message": "prompt is too long"}}, None),
        (400, {"error": {"type": "server_error", "code": ["odd"]}}, None),
        (401, {"error": {"type": "authentication_error"}}, None),
    ],
)
def test_only_a_refusal_that_any_request_might_meet_is_an_outage(status, body, outage):
    assert outage_of_refusal(status, body, {"retry-after": "7"}) == outage


def test_an_overload_in_the_middle_of_a_stream_may_have_cost_something():
    reader = MessagesReader()
    reader.take(json.dumps({"type": "error", "error": {"type": "overloaded_error"}}).encode())
    assert reader.outcome().outage == Outage("server", may_have_cost=True)
