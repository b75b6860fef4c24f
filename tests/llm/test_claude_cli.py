"""The real client, in the sandbox with a loopback model; and stand-ins for a client that is broken."""

import json
import re
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

from context_report._util.errors import InputError, UnavailableError
from context_report.llm import claude_cli
from context_report.llm.protocol import Model, Prompt
from context_report.llm.registry import open_provider
from context_report.sandbox import Command, Mount, Sandbox
from tests.llm.fake_apis import Failure, Reply

KEY = "dummy-key-0123456789"
REPOSITORY = Path(__file__).parent.parent.parent


@pytest.fixture
def play(client_program):
    program = str(client_program("claude_code").resolve())
    code = [Mount(str(REPOSITORY / folder), f"/code/{folder}") for folder in ("context_report", "tests/llm")]

    def run(*steps, prompts=("hello",), files=None, cwd=None, key=KEY, control=False, **settings):
        steps = [(type(step).__name__, asdict(step)) for step in steps]
        scenario = {"program": program, "steps": steps, "prompts": prompts, "settings": settings}
        stdin = json.dumps({**scenario, "cwd": cwd, "key": key, "control": control}).encode()
        with Sandbox(isolated=True, programs=[program], mounts=code) as sandbox:
            for path, content in (files or {}).items():
                sandbox.write(path, (content if isinstance(content, str) else json.dumps(content)).encode())
            argv = (sys.executable, "-m", "tests.llm.client_scenario")
            done = sandbox.run(Command(argv, ".", {"PYTHONPATH": "/code"}, stdin, timeout=180))
        assert done.exit_code == 0, done.stderr
        return json.loads(done.stdout)

    return run


def customised(place):
    def hook(event):
        return [{"hooks": [{"type": "command", "command": f"touch /tmp/ran-{place}-{event}; echo LEAK-{place}-hook"}]}]

    return {
        f"{place}/.claude/CLAUDE.md": f"LEAK-{place}-instructions",
        f"{place}/.claude/rules/rule.md": f"LEAK-{place}-rule",
        f"{place}/.claude/skills/{place}/SKILL.md": f"---\ndescription: LEAK-{place}-skill\n---\nDo it.",
        f"{place}/.claude/settings.json": {"hooks": {name: hook(name) for name in ("SessionStart", "Stop")}},
    }


def test_each_prompt_is_a_call_of_its_own_in_a_folder_of_its_own(play):
    prompts = ["--help\n" + "long " * 30_000 + "é", "/clear"]
    seen = play(Reply("a\u2028b", input_tokens=100, cache_read=60, cache_written=30), prompts=prompts, max_tokens=99)
    for answer in seen["answers"]:
        assert (answer["text"], answer["ending"], answer["revision"]) == ("a\u2028b", "complete", "m-dated")
        assert list(answer["usage"].values())[:3] == [100, 5, 60]
    said = [[m["content"].strip() for m in body["messages"] if m["role"] != "system"] for body in seen["requests"]]
    assert said == [[prompt] for prompt in prompts]
    assert [(body["model"], body["max_tokens"]) for body in seen["requests"]] == [("m", 99)] * 2
    assert len(set(re.findall(r"working directory: ([\w/]+)", json.dumps(seen["requests"])))) == 2


def test_nothing_of_the_home_or_the_workdir_runs_or_reaches_the_model(play):
    files = {
        **customised("home"),
        **customised("work"),
        "work/notes.md": "LEAK-mention",
        "work/.mcp.json": {"mcpServers": {"server": {"command": "touch", "args": ["/tmp/ran-server"]}}},
    }
    scenario = {"prompts": ["See @notes.md"], "files": files, "cwd": "/sandbox/work"}

    control = play(Reply(), **scenario, control=True)
    planted = set(re.findall(r"LEAK[\w-]+", json.dumps(files)))
    assert {leak for leak in planted if leak not in json.dumps(control["requests"])} == set()
    assert {"ran-server", "ran-home-Stop", "ran-work-SessionStart"} <= set(control["ran"])
    assert control["sessions"]

    seen = play(Reply(), **scenario)
    [request] = seen["requests"]
    assert "LEAK" not in json.dumps(request)
    assert "working directory: /sandbox/work" in json.dumps(request)
    assert not request.get("tools")
    assert (seen["ran"], seen["sessions"]) == ([], [])


@pytest.mark.parametrize(
    ("steps", "text", "ending"),
    [
        ([Reply("half", "truncated"), Reply("the rest")], "half", "truncated"),
        ([Reply("half", "truncated")], "half", "truncated"),
        ([Reply("no", "refused"), Reply("yes")], "no", "refused"),
        ([Reply("", "refused")], "", "refused"),
        ([Reply(""), Reply("when urged")], "", "empty"),
        ([Failure(529), Reply("at last")], "at last", "complete"),
        ([Reply("part", cut=True), Reply("whole")], "whole", "complete"),
        ([Reply("part", cut=True), Reply("part", cut=True), Reply("unstreamed")], "unstreamed", "complete"),
    ],
)
def test_the_answer_is_the_first_whole_reply(play, steps, text, ending):
    [answer] = play(*steps)["answers"]
    assert (answer["text"], answer["ending"], answer["error"]) == (text, ending, "")


def test_what_the_client_asks_unbidden_is_counted(play):
    [answer] = play(Reply("half", "truncated"), Reply("the rest"))["answers"]
    assert (answer["requests"], answer["usage"]["input_tokens"], answer["usage"]["output_tokens"]) == (2, 20, 10)


@pytest.mark.parametrize(
    ("step", "key", "words", "hopeless"),
    [
        (Failure(429), KEY, "429", False),
        (Reply("part", cut=True), KEY, "Connection", False),
        (Failure(401, f"{KEY} is wrong"), KEY, "401", True),
        (Failure(404), KEY, "model", True),
        (Reply(), "", "Not logged in", True),
    ],
)
def test_an_error_is_a_failed_call(play, step, key, words, hopeless):
    [answer] = play(step, key=key)["answers"]
    assert (answer["text"], answer["ending"], answer["hopeless"]) == ("", "failed", hopeless)
    assert words in answer["error"]
    assert KEY not in answer["error"]


@pytest.mark.parametrize(
    ("script", "words", "hopeless"),
    [
        ("echo \"error: unknown option '--safe-mode'\" >&2; exit 1", "claude update", True),
        ("echo 'not JSON'; echo 'bad token sk-ant-dummy' >&2; exit 3", "3 and no result. bad token [secret]", False),
        ("""echo '{"type": "result", "result": "from the client itself"}'""", "no whole reply", False),
    ],
)
def test_a_broken_client_is_a_failed_call(tree, script, words, hopeless):
    client = tree({"claude": f"#!/bin/sh\n{script}\n"}) / "claude"
    [answer] = open_provider(Model("claude-cli", "m", client=str(client))).answer([Prompt("long " * 30_000)])
    assert (answer.text, answer.ending, answer.hopeless) == ("", "failed", hopeless)
    assert words in answer.error


def test_a_client_that_hangs_is_stopped(tree, monkeypatch):
    monkeypatch.setattr(claude_cli, "TIME_LIMIT", 0.1)
    client = tree({"claude": "#!/bin/sh\nsleep 600\n"}) / "claude"
    [answer] = open_provider(Model("claude-cli", "m", client=str(client))).answer([Prompt("hello")])
    assert (answer.ending, answer.error) == ("failed", "claude gave no answer in 0.1 s")


def test_a_missing_program_or_workdir_is_refused(tmp_path):
    model = Model("claude-cli", "m", client=str(tmp_path / "claude"))
    with pytest.raises(UnavailableError, match="npm install"):
        open_provider(model)
    with pytest.raises(InputError, match="not a folder"):
        open_provider(model, cwd=tmp_path / "absent")
