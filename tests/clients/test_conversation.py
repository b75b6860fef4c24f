"""Following a conversation, with no client."""

from context_report.clients.conversation import Conversation
from context_report.llm.gateway.wire_formats import Call, Request, wire_of
from context_report.llm.reply_readers import Outcome

TOOLS = {"read": {}, "write": {}}
CALLING = Outcome("complete", "Wait.", {"c1": Call("read")})


def test_the_answer_is_not_that_of_a_subagent_or_a_side_call():
    conversation, final = Conversation("x-aside", lambda _: ()), Outcome("complete", "Mine.")
    conversation.hear(Request(["Go"], TOOLS), {}, CALLING)
    conversation.hear(Request(["A task"], TOOLS), {}, Outcome("complete", "Another's."))
    assert conversation.lost
    conversation.hear(Request(["Go"], TOOLS, ["c1"]), {}, final)
    for request, headers in (
        (Request(["A task"], TOOLS), {}),
        (Request(["Go", "Mine."], {}), {}),
        (Request(["Go", "Mine."], TOOLS), {"x-aside": "1"}),
    ):
        assert not conversation.hear(request, headers, Outcome("truncated", "Another's."))
    assert (conversation.last, conversation.lost) == (final, False)
    assert conversation.hear(Request(["Go", "Mine.", "Go on"], TOOLS), {}, Outcome("truncated", "More"))
    assert conversation.last.text == "More"


def test_a_skill_is_waited_for_only_a_few_turns():
    conversation = Conversation("", lambda _: ["other"], "tidy")
    assert [conversation.hear(Request([], TOOLS, ["c1"]), {}, CALLING) for _ in range(4)] == [False] * 3 + [True]
    assert (conversation.skills, conversation.triggered) == (["other"], False)


def test_tools_that_come_as_an_input_item_are_on_offer():
    body = {"input": [{"type": "additional_tools", "tools": [{"name": "functions", "tools": [{"name": "exec"}]}]}]}
    assert list(wire_of("/v1/responses").read(body).tools) == ["functions", "functions__exec"]
