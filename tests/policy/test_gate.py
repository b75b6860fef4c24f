import copy
import json

import pytest

from context_report import InputError, gate, produce_statement, sign
from tests.report.sample_statements import efficacy


@pytest.fixture
def policy(tmp_path):
    def write(text):
        (tmp_path / "policy.toml").write_text(text)
        return tmp_path / "policy.toml"

    return write


@pytest.fixture(scope="module")
def leaky(request):
    return produce_statement(subject=request.config.rootpath / "examples/leaky-guard", n=1)


@pytest.fixture
def skill(examples):
    return produce_statement(subject=examples / "commit-message")


def edited(statement, attribute, **fields):
    statement = copy.deepcopy(statement)
    row = next(each for each in statement["predicate"]["attributes"] if each["attribute"] == attribute)
    row |= {**fields, "values": {**row.get("values", {}), **fields.get("values", {})}}
    return statement


def outcomes(result):
    return [ruling.outcome for ruling in result.rulings]


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ('results.interference = ["PASSED"]', "met"),
        ('results.decision = ["PASSED", "WARNED"]', "breached"),
        ('results.fault.timeout = ["PASSED"]', "met"),
        ('results.efficacy = ["PASSED", "WARNED", "FAILED"]', "undetermined"),
        ('results.x-trigger = ["PASSED"]', "undetermined"),
        ("max_p95_ms = 100000", "met"),
        ("max_p95_ms = 0", "breached"),
        ("max_always_loaded_tokens = 0", "met"),
        ('fail_closed = ["fault.timeout"]', "breached"),
        ('min_evidence.decision = "executed"', "met"),
        ('min_evidence.decision = "client"', "breached"),
    ],
)
def test_each_rule(text, outcome, leaky, policy):
    assert outcomes(gate(leaky, policy(text))) == [outcome]


def test_what_is_unmeasured_satisfies_no_rule(skill, policy, vectors):
    assert outcomes(gate(skill, policy("max_p95_ms = 9"))) == ["undetermined"]
    assert outcomes(gate(skill, policy("max_p95_ms = 9\nskip_not_applicable = true"))) == ["skipped"]
    partial = edited(skill, "cost.context_tokens", values={"lowerBound": True})
    limits = [policy(f"max_always_loaded_tokens = {limit}").read_text() for limit in (1000, 1)]
    assert [outcomes(gate(partial, policy(text))) for text in limits] == [["undetermined"], ["breached"]]
    strict = policy('max_always_loaded_tokens = 99999\nfail_closed = ["fault.malformedOutput"]')
    assert not any(
        "met" in outcomes(gate(case["statement"], strict)) for case in vectors("statements-valid")["cases"][:4]
    )


def test_an_ablation_is_gated_by_its_stored_result_and_told_by_its_verdict(skill, policy):
    ablated = edited(skill, **efficacy())
    (ruling,) = gate(ablated, policy('results.efficacy = ["PASSED"]')).rulings
    assert (ruling.outcome, ruling.message) == ("met", "inconclusive across tasks; the stored result is PASSED")


def test_the_worst_p95_counts_and_not_that_of_the_slowest_median(leaky, policy):
    events = {"rare": {"percentiles": {"50": 0.1, "95": 90_000}}}
    assert not gate(edited(leaky, "cost.latency_ms", values={"perEvent": events}), policy("max_p95_ms = 50000")).ok


def test_a_waiver_lifts_only_its_own_finding_and_needs_a_reason(leaky, policy):
    waiver = 'never = ["FAILED"]\n[[waive]]\nid = "skill-file-name"\n'
    result = gate(leaky, policy(f'{waiver}reason = "Known."'))
    assert [each.rule for each in result.breaches] == ["never.decision", "never.x-guard"]
    assert "waived  skill-file-name: Known." in repr(result)
    assert len(gate(leaky, policy(f'{waiver}reason = "Known."\nsubject = "other"')).breaches) == 4
    with pytest.raises(InputError, match=r"policy\.toml: waive\[0\]: 'reason' is a required"):
        gate(leaky, policy(waiver))


def test_a_baseline_excuses_only_what_is_no_worse(leaky, skill, policy):
    rules = policy('never = ["FAILED"]\nfail_closed = ["fault.timeout"]')
    assert (gate(leaky, rules).ok, gate(leaky, rules, baseline=leaky).ok) == (False, True)
    findings = next(row for row in leaky["predicate"]["attributes"] if row["attribute"] == "decision")["values"][
        "findings"
    ]
    worse = edited(leaky, "decision", values={"findings": findings * 2})
    assert [each.rule for each in gate(worse, rules, baseline=leaky).breaches] == ["never.decision"]
    rules = policy("max_always_loaded_tokens = 1")
    counts = [edited(skill, "cost.context_tokens", values={"alwaysLoaded": count}) for count in (19, 20, 21)]
    assert [gate(each, rules, baseline=counts[1]).ok for each in counts] == [True, True, False]


def test_only_a_trusted_key_will_do_whatever_the_baseline(skill, policy, keys):
    (private, _), (stranger, _) = keys("author"), keys("stranger")
    rules = policy('trusted_keys = ["author.pub.pem"]')
    documents = (sign(skill, private), sign(skill, stranger), skill)
    assert [gate(each, rules, baseline=each).ok for each in documents] == [True, False, False]
    assert "not checked" in repr(gate(documents[0], policy('never = ["FAILED"]')))


def test_a_store_s_entries_with_no_statement_are_undetermined(cli, tree, policy, tmp_path):
    entries = [{"name": "a", "source": "./a"}, {"name": "far", "source": {"source": "github", "repo": "o/r"}}]
    files = {"a/skills/s/SKILL.md": "---\nname: s\ndescription: Does it.\n---\n"}
    cli("catalog", tree({**files, ".claude-plugin/marketplace.json": {"plugins": entries}}), "--out", tmp_path / "s")
    code, out, _ = cli("gate", tmp_path / "s", "--policy", policy('never = ["FAILED"]'))
    assert (code, "undetermined  subject: far" in out) == (3, True)
    lenient = policy('never = ["FAILED"]\nskip_not_fetched = true')
    assert json.loads(cli("gate", tmp_path / "s", "--policy", lenient, "--json")[1])["ok"]
    next((tmp_path / "s").rglob("a.json")).unlink()
    assert cli("gate", tmp_path / "s", "--policy", lenient)[0] == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("max_p95 = 1", 'did you mean "max_p95_ms"'),
        ("max_p95_ms = nan", "must be a number"),
        ('results.conformence = ["PASSED"]', "is not the name of a row"),
        ('results.decision = ["NotAvailable"]', "is not one of"),
        ("version = 2\nmax_p95_ms = 1", "version"),
        ("", "sets no rule"),
        ("[results", "not valid TOML"),
    ],
)
def test_a_bad_policy_is_refused_with_its_cause(text, cause, skill, policy):
    with pytest.raises(InputError, match=rf"policy\.toml: .*{cause}"):
        gate(skill, policy(text))


def test_a_row_with_an_unmeasured_part_is_undetermined(skill, policy):
    partial = edited(skill, "conformance", values={"unmeasured": [{"part": "big.md", "reason": "It is too large."}]})
    assert outcomes(gate(partial, policy('results.conformance = ["PASSED"]'))) == ["undetermined"]


def test_a_baseline_excuses_neither_another_guard_nor_another_kind_of_subject(leaky, skill, policy):
    def failing(hook):
        return edited(leaky, "fault.timeout", values={"perHook": {hook: {"failMode": "fail-open"}}})

    rules = policy('fail_closed = ["fault.timeout"]')
    assert outcomes(gate(failing("PreToolUse:1"), rules, baseline=failing("PreToolUse:0"))) == ["breached"]
    heavy = edited(leaky, "cost.context_tokens", values={"alwaysLoaded": 9999})
    result = gate(skill, policy("max_always_loaded_tokens = 1"), baseline=heavy)
    assert (outcomes(result), "excuses nothing" in repr(result)) == (["breached"], True)


def test_rules_that_one_cause_breaches_share_a_line(leaky, policy):
    result = gate(leaky, policy('never = ["FAILED"]\n[results]\nconformance = ["PASSED", "WARNED"]'))
    assert repr(result).count("never.conformance, never.reachability, results.conformance: FAILED") == 1
    assert {"never.conformance", "results.conformance"} <= {each.rule for each in result.breaches}
