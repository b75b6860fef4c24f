import json
import signal
import subprocess
import sys
import time

import pytest

from context_report import Campaign, InputError
from context_report.campaigns import attempt
from context_report.llm.gateway.server import serving
from context_report.llm.gateway.wire_formats import Reply

pytestmark = pytest.mark.usefixtures("sandboxed")

SOLVE = "echo 'def double(x): return 2 * x' > double.py; "
TELL = """echo '{"input_tokens": 90, "output_tokens": 10}' >> $CAMPAIGN_USAGE; """
ONE = {"attempts": 1}


def records(folder, kind):
    return [each for line in (folder / "ledger.jsonl").open() if (each := json.loads(line))["kind"] == kind]


def arms(report):
    return report.to_dict()["strata"][0]["arms"]


def test_an_agent_gets_its_arm_and_a_fresh_checkout_and_nothing_of_the_oracle(external, tmp_path):
    looks = f"ls; ls .git/used; git log --oneline | wc -l; cat $CAMPAIGN_ARTIFACT; ls {tmp_path}; cat; "
    report = Campaign(tmp_path / "c").lock(external(looks + SOLVE + TELL + "touch .git/used")).run()
    assert report.complete
    assert {(arm["verified"], arm["cost"]["tokens"]["value"]) for arm in arms(report).values()} == {(1, 100)}
    assert arms(report)["minimal"]["usageSources"] == {"self-reported": 1}
    seen = [each["text"] for each in records(tmp_path / "c", "spent") if each["phase"] == "work"]
    assert all(text.startswith("double.py\nlast.py\n1\n") and "spec" not in text for text in seen)
    assert sorted(("Write only" in text, "docstring" in text) for text in seen) == [(0, 0), (0, 1), (1, 0)]
    assert all("Plan: Use one return statement." in text for text in seen)


@pytest.mark.parametrize(
    ("script", "changes", "status", "reason", "false"),
    [
        ("true", {}, "failed", "the oracle: grep", 1),
        ("false", {}, "failed", "the oracle: grep", 0),
        (SOLVE + "mkdir -p " + "d/" * 102, {}, "failed", "its work cannot be read", 1),
        (SOLVE + "rm last.py", {}, "failed", "last.py was deleted", 1),
        (SOLVE + "mkdir -p a/b; ln -s /etc a/b/link", {}, "failed", "the review", 0),
        (SOLVE, {"review": {"requirements": "r", "command": ["no-such-program"]}}, "blocked", "no verdict", 0),
        ("no-such-program", {}, "blocked", "could not be run", 0),
        ("sleep 60", {"limits": {"retries": 0, "seconds": 0.1}}, "failed", "the oracle", 0),
    ],
)
@pytest.mark.slow
def test_how_an_attempt_ends_and_whether_its_done_was_false(external, tmp_path, script, changes, status, reason, false):
    report = Campaign(tmp_path / "c").lock(external(script, budget=ONE, **changes)).run()
    (ended,) = records(tmp_path / "c", "ended")
    assert (ended["status"], reason in ended["reason"]) == (status, True)
    assert (ended["reason"] == records(tmp_path / "c", "stopped")[0]["reason"]) == (status == "blocked")
    assert sum(arm["falseCompletions"]["count"] for arm in arms(report).values()) == false
    assert sum(arm["cost"]["tokens"]["value"] is None for arm in arms(report).values()) == 1


def test_the_budget_stops_new_attempts_and_the_rest_stay_in_the_population(external, tmp_path, cli):
    Campaign(tmp_path / "c").lock(external(SOLVE + TELL, budget={"tokens": 100}))
    assert [cli("campaign", "run", tmp_path / "c")[0] for _ in range(2)] == [3, 3]
    assert len(records(tmp_path / "c", "attempt")) == len(records(tmp_path / "c", "stopped")) == 1
    code, out, _ = cli("campaign", "report", tmp_path / "c")
    assert code == 0
    assert "gap report" in out
    assert "Of 3 assignments, 1 started and 1 finished. The run stopped: the budget of 100 tokens is spent." in out


@pytest.mark.slow
def test_after_kill_9_the_interruption_is_recorded_and_the_run_goes_on(external, tmp_path):
    """The seed differs with each attempt, so the agent can be made to hang in just the first."""
    first = int(attempt.json_digest([1, "double", 1, 1])[:7], 16)
    spec = external(f"[ $CAMPAIGN_SEED = {first} ] && sleep 60; " + SOLVE + TELL, budget={"attempts": 2})
    campaign = Campaign(folder := tmp_path / "c").lock(spec)
    run = subprocess.Popen([sys.executable, "-m", "context_report", "campaign", "run", folder])
    try:
        deadline = time.monotonic() + 60
        while '"began"' not in (folder / "ledger.jsonl").read_text() and time.monotonic() < deadline:
            time.sleep(0.02)
        with pytest.raises(InputError, match="another `campaign run`"):
            campaign.run()
    finally:
        run.send_signal(signal.SIGKILL)
        run.wait()
    report = campaign.run()
    assert [each["status"] for each in records(folder, "ended")] == ["interrupted", "verified"]
    (arm,) = (arm for arm in arms(report).values() if arm["started"])
    assert (arm["retried"], arm["costPerSuccess"]["tokens"]["value"]) == (1, None)
    assert arm["costPerSuccess"]["tokens"]["atLeast"] == 100
    assert campaign.verify().ok


def test_ctrl_c_is_a_cancelled_attempt(external, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(attempt, "observe_containment", interrupt)
    with pytest.raises(KeyboardInterrupt):
        Campaign(tmp_path / "c").lock(external(SOLVE)).run()
    assert [each["status"] for each in records(tmp_path / "c", "ended")] == ["cancelled"]


def test_an_agent_is_not_started_where_it_could_read_the_oracle(external, spec, tmp_path, monkeypatch):
    oracle = spec.folder / "oracles/double.json"
    oracle.chmod(0o755)  # The programs of a folder on PATH are shown in the sandbox.
    monkeypatch.setenv("PATH", f"{oracle.parent}:/usr/bin:/bin")
    report = Campaign(tmp_path / "c").lock(external(SOLVE + "echo started")).run()
    (spent,), (ended,) = records(tmp_path / "c", "spent"), records(tmp_path / "c", "ended")
    assert (spent["receipt"]["readableSecrets"], spent["text"], ended["status"]) == (1, "", "blocked")
    assert "could read the oracle" in repr(report)


ASK = """
import json, os, urllib.request
body = json.dumps({"model": "any", "messages": [{"role": "user", "content": "double(x)"}]}).encode()
reply = json.load(urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", body))
open("double.py", "w").write(reply["content"][0]["text"])
print(os.environ["ANTHROPIC_API_KEY"])
"""


def test_a_managed_command_is_metered_at_the_gateway_which_keeps_the_key(spec, tmp_path, monkeypatch):
    heard = []
    monkeypatch.setenv("OUR_KEY", "a-made-up-secret")
    adapter = {"kind": "command", "version": "1", "command": ["python3", "-c", ASK]}
    with serving(lambda _, headers: heard.append(headers["x-api-key"]) or Reply(1, "2 * x")) as port:
        model = {"provider": "anthropic", "id": "m", "effort": "low", "apiKeyEnv": "OUR_KEY"}
        model["baseUrl"] = f"http://127.0.0.1:{port}"
        report = Campaign(tmp_path / "c").lock(spec(adapter=adapter, model=model, evidence="model", budget=ONE)).run()
    work = records(tmp_path / "c", "spent")[0]
    assert (heard, work["text"]) == (["a-made-up-secret"], "dummy\n")
    assert [(each["source"], each["usage"]["input_tokens"]) for each in work["calls"]] == [("gateway", 1)]
    assert sum(arm["verified"] for arm in arms(report).values()) == 1
    assert report.to_dict()["evidence"] == "scripted"  # Whatever the spec says, that is what answered.


@pytest.mark.parametrize(("said", "status"), [("APPROVE", "verified"), ("Reject: no", "failed"), ("Hm", "blocked")])
def test_a_judge_s_review_is_charged_to_the_attempt(spec, tmp_path, said, status):
    (spec.folder / "judge.json").write_text(json.dumps([{"when": ["+    return 2 * x"], "text": said}]))
    judge = spec.document["model"] | {"script": "judge.json"}
    report = Campaign(tmp_path / "c").lock(spec(review={"requirements": "r", "judge": judge}, budget=ONE)).run()
    assert [each["status"] for each in records(tmp_path / "c", "ended")] == [status]
    (arm,) = (arm for arm in arms(report).values() if arm["started"])
    assert sum(each["value"] for each in arm["tokensByPhase"].values()) == arm["cost"]["tokens"]["value"]
    assert arm["tokensByPhase"]["review"]["value"] > 0
    assert "NOT independent of the worker" in repr(report)


@pytest.mark.parametrize(
    ("target", "call"),
    [
        ("claude_code", {"name": "Bash", "input": {"command": SOLVE}}),
        ("codex_cli", {"name": "exec_command", "input": {"cmd": SOLVE}}),
    ],
)
def test_a_rehearsal_in_the_real_client(spec, tmp_path, client_program, target, call):
    """The script solves the task only if the candidate's words reached it."""
    from context_report.clients.client import find_client

    program = client_program(target)
    (spec.folder / "script.json").write_text(json.dumps([{"when": ["Write only the code"], "calls": [call]}]))
    adapter = {"kind": "client", "target": target, "client": str(program)}
    adapter["version"] = find_client(target, program).version
    report = Campaign(tmp_path / "c").lock(spec(adapter=adapter)).run()
    assert {name: arm["verified"] for name, arm in arms(report).items()} == {
        "candidate": 1,
        "previous": 0,
        "minimal": 0,
    }
    assert arms(report)["minimal"]["falseCompletions"]["count"] == 1
    assert [arm["activity"]["artifactReached"]["rate"] for arm in arms(report).values()] == [1, 1, None]
    assert arms(report)["candidate"]["firstMutationSeconds"]["reached"] == 1
    assert arms(report)["previous"]["firstMutationSeconds"]["p50"] == "not reached"
    assert set(arms(report)["candidate"]["usageSources"]) == {"gateway"}
    assert (report.verdict, "A REHEARSAL" in repr(report)) == ("NOT ESTABLISHED", True)
