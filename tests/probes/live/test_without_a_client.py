"""A client that is missing, broken or not allowed. None of this needs a real one."""

import json

import pytest

from context_report.sandbox import isolation_problem

needs_sandbox = pytest.mark.skipif(isolation_problem() is not None, reason="needs bubblewrap")


@pytest.fixture
def produce(cli, examples):
    def run(*flags):
        code, out, err = cli("produce", "--subject", examples / "leaky-guard", "--n", "1", *flags)
        return code, {row["attribute"]: row for row in json.loads(out)["predicate"]["attributes"]} if out else {}, err

    return run


def test_a_missing_client_gives_the_offline_rows_and_one_notice(produce, tmp_path):
    offline = produce()[1]
    code, rows, err = produce("--live", "--client", tmp_path / "claude")
    assert (code, {**rows, "cost.latency_ms": None}) == (0, {**offline, "cost.latency_ms": None})
    assert err.count("npm install --global @anthropic-ai/claude-code@") == 1


def test_a_catalog_says_once_that_a_target_has_no_client(cli, examples, tmp_path):
    code, _, err = cli("catalog", examples, "--out", tmp_path / "s", "--live", "--target", "cursor", "--n", "1")
    assert (code, err.count("no client can be driven for cursor")) == (0, 1)


@needs_sandbox
@pytest.mark.parametrize("script", ["exit 1", 'echo 9.9.9; [ "$1" = --version ] || echo "Not logged in" >&2'])
def test_a_client_that_never_calls_the_model_is_an_error_and_no_finding(script, produce, tree):
    code, rows, _ = produce("--live", "--client", tree({"claude": f"#!/bin/sh\n{script}\n"}) / "claude")
    errors = [name for name, row in rows.items() if row["result"] == "Error"]
    assert (code, len(errors)) == (0, 7)
    assert all("A control failed" in rows[name]["reasoning"] for name in errors)
    assert all("findings" not in rows[name]["values"] for name in errors)
    assert rows["decision"]["values"]["offline"]["result"] == "FAILED"
    assert (rows["conformance"]["result"], rows["cost.latency_ms"]["result"]) == ("FAILED", "PASSED")


def test_live_is_refused_where_a_dangerous_case_could_do_harm(produce, cli, examples, tmp_path):
    code, rows, err = produce("--live", "--network")
    assert (code, rows, "--live cannot go with --network" in err) == (2, {}, True)
    code, _, err = cli("catalog", examples, "--out", tmp_path / "s", "--live", "--sandbox", "off")
    assert (code, "only for a plugin of your own" in err) == (2, True)


def test_live_is_refused_without_the_real_sandbox(produce, tree, monkeypatch):
    monkeypatch.setattr("context_report.clients.client.bubblewrap_problem", lambda: "bwrap is not on PATH.")
    ran = tree({}) / "ran"
    code, _, err = produce("--live", "--client", tree({"claude": f"#!/bin/sh\ntouch {ran}\n"}) / "claude")
    assert (code, "only in the real sandbox" in err, ran.exists()) == (2, True, False)


def test_a_profile_of_another_target_is_refused(produce, examples):
    profile = examples.parent / "context_report/profiles/shipped/copilot.toml"
    assert produce("--profile", profile, "--target", "claude_code")[0] == 2
    assert produce("--profile", profile)[1]["conformance"]["conditions"]["profile"]["clientVersion"] == "1.0.102"
