import json

import pytest

from context_report.llm.gateway.wire_formats import Call
from context_report.llm.reply_readers import ChatReader


def outcome(message, **more):
    reader = ChatReader()
    reader.take(json.dumps({"choices": [{"message": message, "finish_reason": "stop"}], **more}).encode(), whole=True)
    return reader.outcome()


def test_arguments_that_nest_too_deeply_stay_text():
    call = {"id": "1", "function": {"name": "a", "arguments": (deep := "[" * 100_000)}}
    assert outcome({"tool_calls": [call]}).calls == {"1": Call("a", deep)}


@pytest.mark.parametrize("count", [-1, True, 1 << 64])
def test_an_impossible_count_leaves_the_usage_unknown(count):
    assert outcome({"content": "a"}, usage={"prompt_tokens": count, "completion_tokens": 1}).usage is None
