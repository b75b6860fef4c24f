import http.client
import json

import pytest

from context_report.llm.gateway.server import serving
from context_report.llm.gateway.wire_formats import Call, Reply

TOOL = {"name": "run", "description": "Runs it."}
REQUESTS = {
    "/v1/messages?beta=true": {
        "stream": True,
        "system": [{"type": "text", "text": "RULES", "cache_control": {"type": "ephemeral"}}],
        "messages": [
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "call_3_0", "content": "HI"}]}
        ],
        "tools": [TOOL],
    },
    "/v1/responses": {
        "stream": True,
        "instructions": "RULES",
        "input": [{"type": "function_call_output", "call_id": "call_3_0", "output": "HI"}],
        "tools": [{"type": "function", **TOOL}],
    },
    "/v1/chat/completions": {
        "stream": True,
        "messages": [
            {"role": "system", "content": "RULES"},
            {"role": "tool", "tool_call_id": "call_3_0", "content": "HI"},
        ],
        "tools": [{"type": "function", "function": TOOL}],
    },
    "/v1beta/models/m:streamGenerateContent?alt=sse": {
        "systemInstruction": {"parts": [{"text": "RULES"}]},
        "contents": [{"role": "user", "parts": [{"functionResponse": {"id": "run__call_3_0", "response": "HI"}}]}],
        "tools": [{"functionDeclarations": [TOOL]}],
    },
}


def post(port, path, body, **options):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
    connection.request("POST", path, body, **options)
    response = connection.getresponse()
    return response.status, response.read().decode()


@pytest.mark.parametrize("path", REQUESTS)
def test_each_api_is_read_alike_and_answered_in_its_own_events(path):
    seen = []

    def model(request, _):
        seen.append(request)
        return Reply(4, calls=[Call("run", {"command": "é"})])

    with serving(model) as port:
        status, text = post(port, path, json.dumps(REQUESTS[path]))
    (request,) = seen
    assert (status, request.texts, list(request.tools)) == (200, ["RULES", "HI"], ["run"])
    assert (request.follows(3), request.follows(4)) == (True, False)
    events = [json.loads(line[6:]) for line in text.splitlines() if line.startswith("data: {")]
    assert "call_4_0" in json.dumps(events)


def test_a_request_that_asks_for_no_stream_gets_one_document_even_if_it_came_in_chunks():
    with serving(lambda *_: Reply(0, "Hello")) as port:
        _, text = post(port, "/v1/messages", iter([b'{"messages"', b": []}"]))
    assert json.loads(text)["content"] == [{"type": "text", "text": "Hello"}]


@pytest.mark.parametrize(
    ("path", "body", "status"), [("/v1/messages/count_tokens", "{}", 404), ("/v1/messages", "[", 400)]
)
def test_anything_else_is_refused_without_asking_the_model(path, body, status):
    with serving(lambda *_: pytest.fail("the model was asked")) as port:
        assert post(port, path, body)[0] == status
