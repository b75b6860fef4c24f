"""What each attempt keeps of what happened in it, and what the report makes of that."""

import json

import pytest

from context_report import Campaign
from context_report.campaigns.activity import activity_doubts
from context_report.campaigns.agents.artifact_use import reached_by_command
from context_report.campaigns.agents.transcript import Transcript
from context_report.campaigns.assignments import AssignmentState, AttemptState, PhaseActivity
from context_report.llm.gateway.wire_formats import Request
from context_report.llm.reply_readers import Outcome

SKILL = "---\nname: doubling\ndescription: Use when asked to double a number.\n---\nMultiply the argument by two.\n"


def activity(report):
    return {name: arm["activity"] for name, arm in report.to_dict()["strata"][0]["arms"].items()}


def arm(cut_off, reached=True):
    work = PhaseActivity(100, cut_off, {}, reached, None)
    return [AssignmentState({}, {}, [AttemptState(activity={"work": work})])]


@pytest.mark.parametrize(("ours", "theirs", "doubts"), [(20, 80, 1), (11, 0, 1), (10, 0, 0), (55, 50, 0), (0, 0, 0)])
def test_only_a_large_and_uneven_share_of_cut_off_replies_prevents_a_claim(ours, theirs, doubts):
    assert len(list(activity_doubts(arm(ours), arm(theirs)))) == doubts


def test_an_artifact_that_never_arrived_prevents_a_claim_and_one_that_leaves_no_trace_does_not():
    assert list(activity_doubts(arm(0, False), arm(0))) == ["the candidate's artifact never reached the model"]
    assert not list(activity_doubts(arm(0, None), arm(0)))


def test_a_transcript_keeps_each_text_once_and_shows_what_a_command_sent(tmp_path):
    transcript = Transcript()
    transcript.add(Request(["Write only the code.", "ok"], {}), Outcome("truncated"))
    transcript.add(Request(["Write only the code.", "ok", "ok"], {}), Outcome("complete"))
    transcript.add(Request(["A title?"], {}), Outcome("truncated"), is_aside=True)
    assert [each.sent for each in transcript.exchanges] == [["Write only the code.", "ok"], ["ok"], ["A title?"]]
    assert (transcript.summary()["replies"], transcript.summary()["cutOff"]) == (2, 1)
    for text, reached in (("# Rules\n- Write only the code.", True), ("Explain every step.", False), ("ok", None)):
        (tmp_path / "AGENTS.md").write_text(text)
        assert reached_by_command(transcript, tmp_path / "AGENTS.md") is reached


@pytest.mark.usefixtures("sandboxed")
def test_a_transcript_is_kept_under_the_ledger_and_a_dry_run_learns_from_the_attempt(spec, tmp_path, cli):
    campaign = Campaign(tmp_path / "c").lock(spec(budget={"attempts": 1}, limits={"retries": 2, "seconds": 60}))
    before = (tmp_path / "c/ledger.jsonl").read_bytes()
    code, out, _ = cli("campaign", "run", tmp_path / "c", "--dry-run")
    assert (code, (tmp_path / "c/ledger.jsonl").read_bytes()) == (0, before)
    assert all(
        words in out for words in ("Attempts: 3, or up to 9 if", "ASSUMED", "would stop the run", "needs 40 tasks")
    )

    report = campaign.run()
    assert sum(each["repliesCutOff"]["of"] for each in activity(report).values()) == 1
    (file,) = (tmp_path / "c/transcripts").iterdir()
    (exchange,) = json.loads(file.read_text())["exchanges"]
    assert "Make double(x)" in exchange["sent"][0]
    spent = exchange["usage"]["input_tokens"] + exchange["usage"]["output_tokens"]
    tokens = campaign.dry_run().cost["tokens"]
    assert (tokens.least, tokens.most) == (2 * spent, 6 * spent)

    assert campaign.verify().ok
    file.write_text("{}")
    assert "was edited" in repr(campaign.verify())
    file.unlink()
    assert "not checked: 1 transcript" in repr(campaign.verify())


@pytest.mark.usefixtures("sandboxed")
@pytest.mark.parametrize(
    ("target", "call"),
    [
        ("claude_code", {"name": "Skill", "input": {"skill": "doubling"}}),
        ("codex_cli", {"name": "exec_command", "input": {"cmd": "cat .agents/skills/doubling/SKILL.md"}}),
    ],
)
def test_a_skill_s_reach_and_use_in_the_real_client(spec, tmp_path, client_program, target, call):
    """The script calls for the candidate's skill. The previous arm's is listed too, and is never called for."""
    from context_report.clients.client import find_client

    arms = {"minimal": {"artifact": None}}
    for name, skill in (("candidate", "doubling"), ("previous", "counting")):
        (spec.folder / skill).mkdir()
        (spec.folder / skill / "SKILL.md").write_text(SKILL.replace("doubling", skill))
        arms[name] = {"artifact": skill, "commit": spec.document["arms"][name]["commit"]}
    (spec.folder / "script.json").write_text(json.dumps([{"when": ["doubling"], "calls": [call]}]))
    program = client_program(target)
    adapter = {"kind": "client", "target": target, "client": str(program)}
    adapter["version"] = find_client(target, program).version
    seen = activity(Campaign(tmp_path / "c").lock(spec(adapter=adapter, arms=arms, budget={"attempts": 3})).run(jobs=3))
    rates = {name: (each["artifactReached"]["rate"], each["artifactUsed"]["rate"]) for name, each in seen.items()}
    assert rates == {"candidate": (1, 1), "previous": (1, 0), "minimal": (None, None)}
    assert seen["candidate"]["toolCalls"] == {call["name"]: 1}
