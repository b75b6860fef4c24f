"""The real SDKs against a loopback server."""

import json
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor

import pytest

from context_report._util.errors import InputError, UnavailableError
from context_report.llm.protocol import Answer, Model, Outage, Prompt, Usage
from context_report.llm.registry import open_provider
from tests.llm.fake_apis import Failure, FakeApi, Raw, Reply

KEY = "dummy/key-0123456789"
STREAMED = 64_000  # A limit for which the API asks for a stream.
both = pytest.mark.parametrize("provider", ["anthropic", "openai-compatible"])
every_way = pytest.mark.parametrize(
    ("provider", "limit"), [("anthropic", None), ("anthropic", STREAMED), ("openai-compatible", None)]
)


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)


def connect(provider, url, **settings):
    url += "/v1" if provider == "openai-compatible" else ""
    return open_provider(Model(provider, "m", **{"base_url": url, "api_key_env": "TEST_KEY", **settings}))


def ask(provider, *steps, **settings):
    with FakeApi(*steps) as api:
        [answer] = connect(provider, api.url, **settings).answer([Prompt("hello", seed=7)])
    return answer, api.requests


def completion(message, **rest):
    return Raw({"choices": [{"message": message, "finish_reason": "stop"}], **rest})


@every_way
def test_an_answer_counts_cached_and_reasoning_tokens_once(provider, limit):
    reply = Reply("héllo", input_tokens=100, cache_read=60, cache_written=30, output_tokens=9, reasoning_tokens=4)
    answer, [request] = ask(provider, reply, max_tokens=limit)
    assert answer == Answer("héllo", usage=Usage(100, 9, 60, 4), revision="m-dated")
    assert request.body["messages"] == [{"role": "user", "content": "hello"}]
    assert request.key == KEY
    assert request.body["max_tokens"] == (limit or 4096)
    assert bool(request.body.get("stream")) == (limit == STREAMED)
    assert "temperature" not in request.body


@both
def test_a_temperature_of_zero_is_sent(provider):
    assert ask(provider, Reply(), temperature=0)[1][0].body["temperature"] == 0


@every_way
@pytest.mark.parametrize(
    ("reply", "ending"),
    [
        (Reply("half an", "truncated"), "truncated"),
        (Reply("", "truncated"), "truncated"),
        (Reply("", "refused"), "refused"),
        (Reply(""), "empty"),
        (Reply(" \n"), "empty"),
    ],
)
def test_endings(provider, limit, reply, ending):
    answer, requests = ask(provider, reply, max_tokens=limit)
    assert (answer.text, answer.ending, answer.error, len(requests)) == (reply.text, ending, "", 1)
    assert answer.usage.input_tokens == 10


@every_way
def test_a_rate_limit_and_overload_are_retried(provider, limit):
    answer, requests = ask(provider, Failure(429), Failure(529), "at last", max_tokens=limit)
    assert (answer.text, answer.ending, len(requests)) == ("at last", "complete", 3)


@both
@pytest.mark.parametrize(
    ("status", "calls", "hopeless"),
    [(429, 3, False), (529, 3, False), (400, 1, False), (401, 1, True), (403, 1, True), (404, 1, True)],
)
def test_an_error_is_a_failed_call(provider, status, calls, hopeless):
    answer, requests = ask(provider, Failure(status, "no\nluck"))
    outage = {429: Outage("rate-limit", 0.001), 529: Outage("server", 0.001)}.get(status)
    assert answer == Answer("", "failed", error=f"HTTP {status}: no luck", hopeless=hopeless, outage=outage)
    assert len(requests) == calls


@every_way
def test_a_cut_reply_is_a_failed_call(provider, limit):
    answer, _ = ask(provider, Reply("this much arrived", cut=True), max_tokens=limit)
    assert (answer.text, answer.ending, answer.hopeless) == ("", "failed", False)


def test_an_error_in_the_middle_of_a_stream_is_a_failed_call():
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    stream = Raw(f"event: error\ndata: {json.dumps(error)}\n\n", content_type="text/event-stream")
    answer, _ = ask("anthropic", stream, max_tokens=STREAMED)
    assert (answer.ending, answer.hopeless) == ("failed", False)
    assert "Overloaded" in answer.error


@both
@pytest.mark.parametrize(
    "step",
    [
        Raw("<html>Sign in</html>", content_type="text/html"),
        Raw(""),
        Raw([]),
        Raw({"error": {"message": "the upstream is down"}}),
        Raw({"content": [{"type": "text", "text": 3}], "choices": [{"message": {"content": 3}}]}),
        Reply("so far", "error"),
    ],
)
def test_a_malformed_reply_is_a_failed_call(provider, step):
    answer, _ = ask(provider, step)
    assert (answer.text, answer.ending) == ("", "failed")
    assert answer.error


@both
def test_usage_that_is_not_reported_stays_unknown(provider):
    body = {"content": [{"type": "text", "text": "a\ud800"}], "choices": [{"message": {"content": "a\ud800"}}]}
    assert ask(provider, Raw(body))[0] == Answer("a?")


@both
@pytest.mark.parametrize(
    "step",
    [
        Failure(401, f"the key {KEY} is wrong"),
        Failure(400, "x" * 280 + KEY + "y" * 5000),
        Raw(KEY.replace("/", "%2F") + " " + KEY.replace("/", "\\/"), 400, "text/plain"),
        Raw({"detail": [KEY]}, 422),
        Reply(f"you sent {KEY}"),
    ],
)
def test_an_echoed_key_is_removed(provider, step):
    answer, _ = ask(provider, step)
    assert "dummy" not in repr(answer)
    assert "[secret]" in repr(answer)
    assert len(answer.error) <= 300


@both
def test_credentials_in_the_address_are_removed(provider):
    basic = b64encode(b"me:open sesame").decode()
    with FakeApi(Failure(401, f"me:open%20sesame, open sesame, {basic}")) as api:
        [answer] = connect(provider, api.url.replace("//", "//me:open%20sesame@")).answer([Prompt("hello")])
    assert answer.error == "HTTP 401: [secret], [secret], [secret]"


@both
def test_a_stand_in_key_that_is_a_plain_word_leaves_answers_alone(provider, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "none")
    assert ask(provider, "there are none")[0].text == "there are none"


@both
def test_threads_call_at_once_and_each_gets_its_own_answer(provider):
    together = threading.Barrier(4, timeout=60)

    def echo(request):
        together.wait()
        return request.prompt

    with FakeApi(echo) as api:
        model = connect(provider, api.url, concurrency=4)
        with ThreadPoolExecutor(model.concurrency) as pool:
            answers = list(pool.map(lambda number: model.answer([Prompt(str(number))])[0].text, range(12)))
    assert answers == [str(number) for number in range(12)]
    assert (len(api.requests), api.most_at_once) == (12, 4)


@both
@pytest.mark.parametrize(("variable", "value"), [("TEST_KEY", " "), ("TEST_KEY", "two\nlines"), ("sk-pasted", None)])
def test_an_unusable_key_is_refused_and_not_repeated(provider, variable, value, monkeypatch):
    if value:
        monkeypatch.setenv(variable, value)
    with FakeApi() as api, pytest.raises(UnavailableError, match=r"TEST_KEY|apiKeyEnv") as refusal:
        connect(provider, api.url, api_key_env=variable)
    assert "lines" not in str(refusal.value)
    assert "pasted" not in str(refusal.value)


@both
@pytest.mark.parametrize("url", ["127.0.0.1:80", "ftp://me:sesame@127.0.0.1", "http://[", "http://127.0.0.1:sesame"])
def test_a_bad_address_is_refused_and_not_repeated(provider, url):
    with pytest.raises(InputError, match="not an HTTP address") as refusal:
        connect(provider, url)
    assert "sesame" not in str(refusal.value)


@pytest.mark.parametrize("variable", ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"])
def test_anthropic_takes_its_usual_variables(variable, monkeypatch):
    with FakeApi() as api:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", api.url)
        with pytest.raises(UnavailableError, match="ANTHROPIC_API_KEY is not set"):
            open_provider(Model("anthropic", "m"))
        monkeypatch.setenv(variable, KEY + "\n")
        open_provider(Model("anthropic", "m")).answer([Prompt("hello")])
    assert [(request.path, request.key) for request in api.requests] == [("/v1/messages", KEY)]


def test_another_server_gets_nothing_of_the_users_openai_account(monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: private\nauthorization: Bearer private")
    answer, [request] = ask("openai-compatible", Reply(), api_key_env=None)
    assert answer.ending == "complete"
    assert "private" not in repr(request)


def test_chat_passes_the_seed():
    assert ask("openai-compatible", Reply())[1][0].body["seed"] == 7


def test_chat_learns_which_name_of_the_limit_a_server_wants():
    def picky(request):
        return Failure(400, "Use 'max_completion_tokens' instead.") if "max_tokens" in request.body else "ok"

    with FakeApi(picky) as api:
        answers = connect("openai-compatible", api.url, max_tokens=9).answer([Prompt("a"), Prompt("b")])
    assert [answer.text for answer in answers] == ["ok", "ok"]
    assert [request.body.get("max_completion_tokens") for request in api.requests] == [None, 9, 9]


@pytest.mark.parametrize(("code", "ending"), [("unsupported_parameter", "complete"), ("invalid_value", "failed")])
def test_chat_goes_by_the_fields_of_an_error_before_its_words(code, ending):
    refusal = Raw({"error": {"message": "nein", "param": "max_tokens", "code": code}}, 400)
    answer, _ = ask("openai-compatible", lambda request: refusal if "max_tokens" in request.body else "ok")
    assert (answer.ending, answer.hopeless) == (ending, ending == "failed")


def test_chat_reads_a_refusal_beside_the_content():
    answer, _ = ask("openai-compatible", completion({"content": None, "refusal": "I can't"}))
    assert (answer.text, answer.ending) == ("I can't", "refused")


def test_chat_adds_reasoning_that_a_server_counts_apart():
    details = {"completion_tokens_details": {"reasoning_tokens": 30}}
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 42, **details}
    assert ask("openai-compatible", completion({"content": "a"}, usage=usage))[0].usage == Usage(10, 32, None, 30)


def test_chat_needs_an_address_and_its_extra(uninstall):
    with pytest.raises(InputError, match="needs a baseUrl"):
        open_provider(Model("openai-compatible", "m"))
    uninstall("openai")
    with FakeApi() as api, pytest.raises(UnavailableError, match=r'pip install .*\[openai\]"'):
        connect("openai-compatible", api.url)
