"""The forwarding gateway, with no client: requests go straight to its socket."""

import http.client
import json
import socket
from contextlib import ExitStack, closing

import pytest

from context_report._util.errors import UnavailableError
from context_report.llm.gateway.proxy import forwarding
from context_report.llm.gateway.server import OVER, SOCKET
from context_report.llm.gateway.upstream import Upstream
from context_report.llm.gateway.wire_formats import Call
from context_report.llm.protocol import Model, Usage
from context_report.llm.reply_readers import Outcome, total
from tests.llm.gateway.provider import KEY, Raw, error, providing, stream

MESSAGES, CHAT, RESPONSES = PATHS = "/v1/messages", "/v1/chat/completions", "/v1/responses"
USED = Usage(100, 7, 60, 2)


def messages(text="Hi", reason="end_turn"):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30, "output_tokens": 1}
    final = {"input_tokens": None, "output_tokens": 7, "output_tokens_details": {"thinking_tokens": 2}}
    return [
        {"type": "message_start", "message": {"model": "dated", "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": final},
        {"type": "message_stop"},
    ]


def counts(read, written):
    return {
        read: 100,
        written: 7,
        f"{read}_details": {"cached_tokens": 60},
        f"{written}_details": {"reasoning_tokens": 2},
    }


def chat(text="Hi", reason="stop", key="content"):
    return [
        {"model": "dated", "choices": [{"delta": {key: text}}], "usage": None},
        {"choices": [{"delta": {}, "finish_reason": reason}]},
        {"choices": [], "usage": counts("prompt_tokens", "completion_tokens")},
        "[DONE]",
    ]


def responses(text="Hi", reason=None, part="output_text"):
    item = {"type": "message", "content": [{"type": part, "refusal" if part == "refusal" else "text": text}]}
    response = {"model": "dated", "output": [item], "usage": counts("input_tokens", "output_tokens")}
    kind = "response.incomplete" if reason else "response.completed"
    return [
        {"type": "response.output_item.done", "item": item},
        {"type": kind, "response": {**response, "incomplete_details": {"reason": reason}}},
    ]


EVENTS = {MESSAGES: messages, CHAT: chat, RESPONSES: responses}


class Line:
    """One trial's gateway, in front of a provider that gives these replies in turn and then the last for ever."""

    def __init__(self, stack, path, *replies, most=10, **settings):
        def script(_):
            return replies[min(len(self.sent), len(replies)) - 1]

        self.path = path
        url, self.sent = stack.enter_context(providing(script))
        provider, base = ("anthropic", url) if path == MESSAGES else ("openai-compatible", f"{url}/v1/")
        upstream = Upstream(Model(provider, "mine", base, "TEST_KEY", **settings))
        self.gateway = stack.enter_context(forwarding(upstream, lambda *_: False, most))

    def ask(self, path=None, headers=None, method="POST", **body):
        with closing(http.client.HTTPConnection("gateway")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.connect(str(self.gateway.folder / SOCKET))
            content = json.dumps({"model": "theirs", "stream": True, **body})
            connection.request(method, path or self.path, content, headers or {})
            response = connection.getresponse()
            return response.status, response.read().decode()

    def outcome(self):
        self.ask()
        return self.gateway.outcomes[-1]


@pytest.fixture
def line(monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    with ExitStack() as stack:
        yield lambda *arguments, **settings: Line(stack, *arguments, **settings)


@pytest.mark.parametrize("path", PATHS)
def test_a_reply_passes_unchanged_and_cached_tokens_count_once(line, path):
    reply = stream(*EVENTS[path]("One\u2028two"))
    each = line(path, reply)
    assert each.ask() == each.ask() == (200, reply.data.decode())
    assert each.gateway.outcomes[0] == Outcome("complete", "One\u2028two", {}, USED, "dated")
    assert total(each.gateway.outcomes) == Usage(200, 14, 120, 4)


@pytest.mark.parametrize(
    ("path", "reply"),
    [
        (MESSAGES, {"content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn"}),
        (CHAT, {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}),
        (RESPONSES, {"status": "completed", "output": [responses()[0]["item"]]}),
    ],
)
def test_a_reply_that_is_not_streamed_is_read_too_and_no_usage_makes_the_sum_unknown(line, path, reply):
    each = line(path, stream(*EVENTS[path]()), Raw(json.dumps(reply).encode(), headers={}))
    each.ask()
    assert json.loads(each.ask(stream=False)[1]) == reply
    assert each.gateway.outcomes[1] == Outcome("complete", "Hi")
    assert total(each.gateway.outcomes) is None


@pytest.mark.parametrize("path", PATHS)
def test_a_tool_call_is_read(line, path):
    call = Call("skill", {"skill": "tidy"})
    assert line(path, call).outcome().calls == {"call_1_0": call}


@pytest.mark.parametrize(
    ("path", "events", "ending"),
    [
        (MESSAGES, messages(reason="max_tokens"), "truncated"),
        (MESSAGES, messages(reason="refusal"), "refused"),
        (CHAT, chat(reason="length"), "truncated"),
        (CHAT, chat(reason="content_filter"), "refused"),
        (CHAT, chat(key="refusal"), "refused"),
        (RESPONSES, responses(reason="max_output_tokens"), "truncated"),
        (RESPONSES, responses(part="refusal"), "refused"),
        *((path, EVENTS[path](" "), "empty") for path in PATHS),
    ],
)
def test_an_answer_that_falls_short_is_no_failure(line, path, events, ending):
    each = line(path, stream(*events))
    assert (each.outcome().ending, each.gateway.failure, total(each.gateway.outcomes)) == (ending, None, USED)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(
    ("rest", "cut", "said"),
    [
        ([], True, "cut off"),
        ([], False, "cut off"),
        ([{"type": "error", "error": {"message": "Overloaded"}}], False, "Overloaded"),
        (["<html>"], False, "not in the form"),
    ],
)
def test_a_broken_stream_ends_the_trial_as_a_failure(line, path, rest, cut, said):
    each = line(path, stream(EVENTS[path]()[0], *rest, cut=cut))
    assert (each.outcome().ending, each.ask()[0], len(each.sent)) == ("failed", 403, 1)
    assert said in each.gateway.failure.error
    assert total(each.gateway.outcomes) is None


def test_a_rate_limit_and_an_overload_are_waited_out_for_as_long_as_the_provider_says(line, monkeypatch):
    each = line(MESSAGES, error(429, retry_after="7"), error(529, retry_after="soon"), stream(*messages()))
    waits = []
    monkeypatch.setattr(each.gateway.over, "wait", waits.append)
    assert (each.outcome().text, len(each.sent), len(each.gateway.outcomes)) == ("Hi", 3, 1)
    assert waits[0] == 7
    assert 0.75 <= waits[1] <= 1


@pytest.mark.parametrize(
    ("reply", "attempts"),
    [(error(529), 5), (error(429, retry_after="3600"), 1), (error(401), 1), (error(307, location="/elsewhere"), 1)],
)
def test_an_error_that_lasts_ends_the_trial(line, reply, attempts):
    each = line(MESSAGES, reply)
    assert (each.ask()[0], each.gateway.failure.status, len(each.sent)) == (reply.status, reply.status, attempts)
    assert (each.gateway.folder / OVER).exists()


def test_a_client_may_mend_an_invalid_request(line):
    each = line(MESSAGES, error(400, "No such field."), stream(*messages()))
    assert "No such field." in each.ask()[1]
    assert (each.outcome().text, each.gateway.failure, total(each.gateway.outcomes)) == ("Hi", None, USED)


@pytest.mark.parametrize(
    "reply",
    [
        error(401, f"Bad key {KEY}."),
        error(401, f"Bad key {KEY[:5]}***{KEY[-4:]}."),
        Raw(f"<p>{KEY[4:]}</p>".encode(), 400),
        stream({"error": {"message": KEY}}),
        stream(*messages(KEY)),
    ],
)
def test_a_key_that_the_provider_echoes_goes_no_further(line, reply):
    each = line(MESSAGES, reply)
    assert KEY[-4:] not in each.ask()[1] + repr(each.gateway.outcomes)
    assert "[key]" in repr(each.gateway.outcomes)


@pytest.mark.parametrize(
    ("path", "header", "limit"),
    [
        (MESSAGES, "x-api-key", "max_tokens"),
        (CHAT, "authorization", "max_tokens"),
        (RESPONSES, "authorization", "max_output_tokens"),
    ],
)
def test_the_key_the_model_and_the_settings_are_the_users(line, path, header, limit):
    each = line(path, "Hi", max_tokens=50, temperature=0.5)
    headers = {header: "dummy", "x-mine": "1", "anthropic-beta": "mine, effort-2025-11-24"}
    tools = [{"name": "own"}, {"type": "web_search"}]
    each.ask(f"{path}?mine", headers, tools=tools, mcp_servers=[], **{limit: 9000})
    [sent] = each.sent
    assert sent.headers[header].endswith(KEY)
    assert "mine" not in sent.path + repr(sent.headers)
    assert sent.headers.get("anthropic-beta") == ("effort-2025-11-24" if path == MESSAGES else None)
    usage = {"stream_options": {"include_usage": True}} if path == CHAT else {}
    assert sent.body == {"model": "mine", "stream": True, "tools": tools[:1], limit: 50, "temperature": 0.5, **usage}


@pytest.mark.parametrize(
    ("settings", "budget"),
    [({}, 8000), ({"max_tokens": 2000}, 1999), ({"max_tokens": 500}, None), ({"temperature": 0}, None)],
)
def test_thinking_gives_way_to_the_users_settings(line, settings, budget):
    each = line(MESSAGES, "Hi", **settings)
    each.ask(thinking={"type": "enabled", "budget_tokens": 8000})
    assert each.sent[0].body.get("thinking", {}).get("budget_tokens") == budget


def test_only_the_models_endpoint_is_forwarded_and_only_so_often(line):
    each = line(MESSAGES, "Hi", most=2)
    others = ("/v1/files", f"{MESSAGES}/count_tokens", f"/other{MESSAGES}", CHAT)
    assert {each.ask(path)[0] for path in others} | {each.ask(method="GET")[0]} == {404}
    assert each.ask(headers={"Content-Length": str(1 << 30)})[0] == 400
    assert [each.ask()[0] for _ in range(3)] == [200, 200, 403]
    assert (len(each.sent), each.gateway.failure.error) == (2, "the conversation took more than 2 requests")


def test_the_proxy_of_the_environment_is_used(line, monkeypatch):
    with providing(lambda _: "By proxy") as (url, _):
        monkeypatch.setenv("http_proxy", url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert line(MESSAGES, "Direct").outcome().text == "By proxy"


@pytest.mark.parametrize(
    ("model", "said"),
    [
        (Model("anthropic", "m", "http://127.0.0.1"), "ANTHROPIC_API_KEY is not set"),
        (Model("openai-compatible", "m", "http://127.0.0.1", "NO_SUCH_KEY"), "NO_SUCH_KEY is not set"),
        (Model("openai-compatible", "m"), "baseUrl"),
    ],
)
def test_a_model_with_no_key_or_address_is_unavailable(model, said):
    with pytest.raises(UnavailableError, match=said):
        Upstream(model)


def test_a_request_that_was_sent_twice_has_unknown_usage(line):
    outcome = line(CHAT, None, stream(*chat())).outcome()
    assert (outcome.ending, outcome.usage) == ("complete", None)


def test_tokens_that_only_the_total_shows_are_counted(line):
    usage = {"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 17}}
    assert line(CHAT, stream(*chat()[:2], usage, "[DONE]")).outcome().usage == Usage(10, 7, None, 5)
