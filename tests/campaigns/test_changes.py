"""What an agent leaves behind, and how its work is carried to the oracle and the review."""

import os
import shutil
import sys
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace

import pytest

from context_report.campaigns import changes, oracle
from context_report.campaigns.agents import command
from context_report.campaigns.agents.protocol import AgentRequest
from context_report.campaigns.changes import ChangeWatcher, diff, overlay
from context_report.llm.protocol import Answer
from context_report.sandbox import Run


@pytest.fixture
def target(tmp_path):
    (tmp_path / "target/old/inner").mkdir(parents=True)
    for name in ("old/a.py", "old/inner/b.py", "kept.py"):
        (tmp_path / "target" / name).write_text("x\n")
    return tmp_path / "target"


def test_a_tree_deeper_than_python_s_stack_is_watched_and_removed(target, request):
    request.addfinalizer(partial(sys.setrecursionlimit, sys.getrecursionlimit()))
    sys.setrecursionlimit(200)
    with oracle.fresh_copy(target) as (checkout, _), ChangeWatcher(checkout) as watch:
        watch.begin()
        deep = str(checkout)
        for _ in range(210):
            os.mkdir(deep := f"{deep}/d")
        os.symlink(".", f"{deep}/link")
    assert watch.first
    assert not checkout.exists()


def test_a_folder_that_the_agent_removed_is_gone_for_the_oracle_too(target):
    with oracle.fresh_copy(target) as (checkout, _), ChangeWatcher(checkout) as watch:
        watch.begin()
        shutil.rmtree(checkout / "old")
        overlay(checkout, watch.changed(), target)
    assert os.listdir(target) == ["kept.py"]


def test_a_diff_is_text_of_a_bounded_length_that_names_each_path_once(target, monkeypatch):
    monkeypatch.setattr(changes, "_MAX_DIFF_CHARS", 100)
    names = [os.fsdecode(b"\xff\n+++ b"), "z"]
    with oracle.fresh_copy(target) as (checkout, _):
        for name in names:
            (checkout / name).write_text("line\n" * 50)
        shown = diff(target, checkout, names).encode().splitlines()
    assert [line for line in shown if line.startswith(b"+++")] == [rb"+++ b/\xff\n+++ b", b"+++ b/z"]
    assert shown.count(b"+line") == 50


@pytest.mark.parametrize(
    ("said", "passed"),
    [
        ("**APPROVE**: no cause to reject it", True),
        ("APPROVE\n\nApproved, as it is short.", True),
        ("Rejected.", False),
        ("APPROVE or REJECT: REJECT", None),
        ("Approve/Reject", None),
        ("Approve? No.", None),
    ],
)
def test_a_judge_that_repeats_the_question_has_not_approved(target, said, passed):
    judge = SimpleNamespace(ask=lambda *_: (Answer(said), {}))
    submission = oracle.Submission(target, [], "")
    assert oracle.review_by_judge({"review": {"requirements": "r"}}, judge, "i", submission).passed is passed


@pytest.mark.parametrize(
    ("managed", "reports", "code", "known", "permanent"),
    [
        (False, True, 0, [True], False),
        (False, True, -9, [True, False], False),
        (False, True, 127, [True], False),
        (False, False, 127, [False], True),
        (True, False, 0, [False], False),
    ],
)
def test_what_a_command_with_the_network_is_known_to_have_used(
    target, monkeypatch, managed, reports, code, known, permanent
):
    def sandbox_on(_, *mounts, network):
        if reports:
            with open(f"{mounts[0].host}/usage.jsonl", "w") as file:
                file.write('{"input_tokens": 1, "output_tokens": 1}\n')
        return nullcontext(SimpleNamespace(run=lambda _: Run(code, "", "", True, 1)))

    monkeypatch.setattr(command, "sandbox_on", sandbox_on)
    spec = {"model": {"id": "m", "effort": "default"}, "limits": {"seconds": 1, "requests": 1}}
    access = SimpleNamespace(upstream=lambda api: SimpleNamespace(model=SimpleNamespace(provider=api)))
    agent = command.CommandAgent({"command": ["x"]}, spec | {"policy": {"network": True}}, {}, access, managed=managed)
    work = agent.work(AgentRequest("", False, target, None, (), 0, lambda _: None))
    assert ([bool(each["usage"]) for each in work.calls], work.permanent) == (known, permanent)
    assert bool(work.blocked_by) == permanent
