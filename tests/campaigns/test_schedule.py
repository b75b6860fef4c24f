"""Runs with several jobs, and through outages, against a provider of our own on loopback."""

import json
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from context_report import Campaign, InputError, open_store
from context_report.campaigns.folder import open_folder
from context_report.campaigns.runner import run_campaign
from context_report.campaigns.schedule import Clock

pytestmark = pytest.mark.usefixtures("sandboxed")

USAGE = {"input_tokens": 90, "output_tokens": 10}
LIMITED = 429, {"error": {"type": "rate_limit_error", "message": "slow down"}}
ASK = """
import json, os, urllib.request
body = json.dumps({"model": "any", "messages": [{"role": "user", "content": "double(x)"}]}).encode()
reply = json.load(urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", body))
open("double.py", "w").write(reply["content"][0]["text"])
"""
COMMAND = {"kind": "command", "version": "1", "command": ["python3", "-c", ASK]}


def said(text="def double(x): return 2 * x", stop="end_turn"):
    return 200, {"model": "m", "content": [{"type": "text", "text": text}], "stop_reason": stop, "usage": USAGE}


@contextmanager
def provider(respond):
    """Serve Anthropic's API with `respond`, which returns a status and a body. Yield the model's settings."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            status, body = respond()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("retry-after-ms", "1")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield {"provider": "anthropic", "id": "m", "effort": "default", "apiKeyEnv": "OUR_KEY", "baseUrl": url}
        server.shutdown()


@pytest.fixture(autouse=True)
def dummy_key(monkeypatch):
    monkeypatch.setenv("OUR_KEY", "a-made-up-secret")


class Time:
    """Time that passes only when a run pauses."""

    def __init__(self):
        self.now = 0.0

    def wait(self, _, seconds):
        self.now += seconds

    def run(self, folder, jobs=1):
        run_campaign(open_folder(folder, None), None, jobs, Clock(lambda: self.now, self.wait))
        return Campaign(folder).report()


def records(folder, kind):
    lines = (folder / "ledger.jsonl").read_text().split("\n")[:-1]
    return [each for each in map(json.loads, lines) if each["kind"] == kind]


def figures(report, name):
    return [arm[name] for arm in report.to_dict()["strata"][0]["arms"].values()]


@pytest.mark.parametrize("changes", [pytest.param({}, marks=pytest.mark.slow), {"adapter": COMMAND}])
def test_a_minute_of_429s_uses_no_retry_and_no_budget_and_leaves_the_cost_known(spec, tmp_path, changes):
    clock = Time()
    with provider(lambda: LIMITED if clock.now < 60 else said()) as model:
        Campaign(tmp_path / "c").lock(spec(model=model, budget={"attempts": 3}, **changes))
        report = clock.run(tmp_path / "c", jobs=4)
    assert (report.complete, figures(report, "verified"), figures(report, "retried")) == (True, [1] * 3, [0] * 3)
    assert [cost["tokens"]["value"] for cost in figures(report, "cost")] == [100] * 3
    assert {each.get("outage") for each in records(tmp_path / "c", "ended")} == {"rate-limit", None}
    timed = sum(each["seconds"] for each in records(tmp_path / "c", "ended") if "outage" not in each)
    assert sum(cost["seconds"]["value"] for cost in figures(report, "cost")) == pytest.approx(timed)
    assert "No retry was used" in repr(report)
    assert "Up to 4 attempts ran at once, so latency was taken under load." in repr(report)


@pytest.mark.parametrize(
    ("refusal", "changes", "cause"),
    [
        ((400, {"error": {"message": "Your credit balance is too low."}}), {"adapter": COMMAND}, "no credit left"),
        ((429, {"error": {"code": "insufficient_quota"}}), {}, "no credit left"),
        pytest.param((529, {}), {}, "server is failing", marks=pytest.mark.slow),
    ],
)
def test_an_outage_that_does_not_pass_stops_the_run_and_the_next_goes_on(spec, tmp_path, refusal, changes, cause):
    replies = [refusal]
    with provider(lambda: replies[-1]) as model:
        Campaign(tmp_path / "c").lock(spec(model=model, budget={"attempts": 1}, **changes))
        assert cause in Time().run(tmp_path / "c").progress_summary
        replies.append(said())
        report = Time().run(tmp_path / "c")
    assert sum(figures(report, "verified")) == 1
    assert sum(cost["tokens"]["value"] for cost in figures(report, "cost")) == 100


def test_work_that_passed_its_oracle_waits_for_the_judge(spec, tmp_path):
    clock = Time()
    with provider(lambda: LIMITED if clock.now < 60 else said("APPROVE")) as judge:
        Campaign(tmp_path / "c").lock(spec(review={"requirements": "r", "judge": judge}, budget={"attempts": 1}))
        clock.run(tmp_path / "c")
    assert [each["status"] for each in records(tmp_path / "c", "ended")] == ["verified"]


@pytest.mark.parametrize("budget", [{"tokens": 300}, {"attempts": 3}])
def test_the_budget_counts_attempts_in_flight(spec, tmp_path, budget):
    with provider(said) as model:
        report = Campaign(tmp_path / "c").lock(spec(model=model, repeats=3, budget=budget)).run(jobs=8)
    assert len(records(tmp_path / "c", "attempt")) == sum(figures(report, "verified")) == 3
    assert "is spent" in report.progress_summary


def test_attempts_run_side_by_side_and_the_progress_counts_them(spec, tmp_path):
    together, shown = threading.Barrier(3, timeout=60), []
    with provider(lambda: (together.wait(), said())[1]) as model:
        campaign = Campaign(tmp_path / "c").lock(spec(model=model, budget={"attempts": 9}))
        assert campaign.run(jobs=3, progress=lambda *counts: shown.append(counts)).complete
    assert (shown, together.broken) == ([(0, 3), (1, 3), (2, 3), (3, 3)], False)
    with pytest.raises(InputError, match="1 or more"):
        campaign.run(jobs=0)


def test_uneven_cut_offs_are_in_the_report_the_table_and_a_warning_of_lift(spec, tmp_path, cli):
    folder = tmp_path / "c"

    def respond():
        arms = {each["assignment"]["id"]: each["assignment"]["arm"] for each in records(folder, "assigned")}
        is_minimal = arms[records(folder, "attempt")[-1]["assignment"]] == "minimal"
        return said("def dou", "max_tokens") if is_minimal else said()

    with provider(respond) as model:
        report = Campaign(folder).lock(spec(model=model)).run()
    doubt = "cut off 0% of the candidate's replies and 100% of the other arm's"
    assert [doubt in " ".join(claim["reasons"]) for claim in report.to_dict()["claims"]] == [False, True]
    attempts = open_store(folder).campaigns("attempts")
    assert attempts.set_index("arm")["cut_off"].to_dict() == {"candidate": 0, "previous": 0, "minimal": 1}
    assert doubt in cli("lift", folder)[2]


def run_until(folder, kind, count, stop):
    """Start a run with 4 jobs, and send it the signal `stop` once the ledger has so many records of a kind."""
    run = subprocess.Popen([sys.executable, "-m", "context_report", "campaign", "run", folder, "--jobs", "4"])
    while len(records(folder, kind)) < count and run.poll() is None:
        time.sleep(0.005)
    run.send_signal(stop)
    return run.wait()


@pytest.mark.slow
def test_kill_9_at_several_points_loses_no_attempt_and_no_recorded_cost(spec, tmp_path):
    folder = tmp_path / "c"
    with provider(said) as model:
        campaign = Campaign(folder).lock(spec(model=model, adapter=COMMAND, repeats=5, budget={"attempts": 99}))
        for kind, more in (("attempt", 1), ("began", 4), ("spent", 1), ("spent", 6), ("ended", 7), ("began", 9)):
            before = records(folder, "spent")
            assert run_until(folder, kind, len(records(folder, kind)) + more, signal.SIGKILL) == -signal.SIGKILL
            assert records(folder, "spent")[: len(before)] == before
        report = campaign.run(jobs=4)
    statuses = Counter(each["status"] for each in records(folder, "ended"))
    assert (statuses.keys(), statuses["verified"]) == ({"verified", "interrupted"}, 15)
    assert statuses.total() == len(records(folder, "attempt"))
    charged = sum(cost["tokens"]["value"] or cost["tokens"]["atLeast"] for cost in figures(report, "cost"))
    assert charged == 100 * sum(len(each["calls"]) for each in records(folder, "spent"))
    assert campaign.verify().ok


@pytest.mark.slow
def test_stopping_a_run_cancels_each_attempt_in_flight(external, tmp_path):
    Campaign(tmp_path / "c").lock(external("sleep 600", budget={"attempts": 9}))
    assert run_until(tmp_path / "c", "began", 3, signal.SIGTERM) == 128 + signal.SIGTERM
    assert [each["status"] for each in records(tmp_path / "c", "ended")] == ["cancelled"] * 3
