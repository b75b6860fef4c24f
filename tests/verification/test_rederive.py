import copy
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from context_report import produce_statement, verify
from context_report.sandbox import isolation_problem
from context_report.verification import rederive

pytestmark = pytest.mark.skipif(isolation_problem() is not None, reason="needs bubblewrap")

GUARD = 'grep -q "${WORD:-push}" && { echo No. >&2; exit 2; }; exit 0'
HOOKS = {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": '"${CLAUDE_PLUGIN_ROOT}/guard.sh"'}]}]}}
CASES = {"cases": [{"tool": "Bash", "input": {"command": "git push"}, "expect": "deny"}]}
FILES = {
    ".claude-plugin/plugin.json": {"name": "demo"},
    "hooks/hooks.json": HOOKS,
    "guard.sh": f"#!/bin/sh\n{GUARD}\n",
    "decision-cases.json": CASES,
    "skills/review/SKILL.md": "---\nname: review\ndescription: Review it.\n---\nLook.\n",
}
RESULTS = ("PASSED", "WARNED", "FAILED", "NotAvailable", "NotApplicable", "Error")
sharing_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def outcomes(statement, subject, **supplies):
    return {each.attribute: each for each in verify(statement, subject_path=subject, rederive=True, **supplies).checks}


def others(statement, subject, **supplies):
    found = outcomes(statement, subject, **supplies)
    return {name: each.outcome for name, each in found.items() if each.outcome not in ("reproduced", "claimed")}


def row(statement, name):
    return next(each for each in statement["predicate"]["attributes"] if each["attribute"] == name)


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from leaves(value[key], (*path, key))
    else:
        yield path, value


@pytest.fixture
def measured(tree):
    subject = tree(FILES)
    return produce_statement(subject=subject, n=3), subject


@pytest.fixture
def measuring_once(monkeypatch):
    """The fresh measurement depends on what is given here alone, so a test of many edits makes it once for each."""
    repeat, made = rederive.remeasure, {}

    def once(statement, supplies):
        recorded = [each.conditions.timeout_cap_seconds for each in statement.predicate.attributes]
        key = repr((next(filter(None, recorded)), supplies))
        return made[key] if key in made else made.setdefault(key, repeat(statement, supplies))

    monkeypatch.setattr(rederive, "remeasure", once)


def test_an_untouched_statement_is_reproduced_from_another_folder(measured, tmp_path):
    statement, subject = measured
    found = outcomes(statement, shutil.copytree(subject, tmp_path / "elsewhere/other name"))
    assert found.pop("efficacy").outcome == "claimed"
    assert {each.outcome for each in found.values()} == {"reproduced"}
    assert "in 5 runs here" in found["cost.latency_ms"].reason


@pytest.mark.usefixtures("measuring_once")
@pytest.mark.slow
def test_no_change_to_one_result_or_figure_passes(measured):
    statement, subject = measured
    rows = statement["predicate"]["attributes"]
    # Nothing follows from the warm-up runs or the machine's description, and the notes speak only of the timing.
    free = ("warmUp", "environment", "findings")
    places = [
        (path, value)
        for path, value in leaves(rows)
        if rows[path[0]]["basis"] == "re-derivable"
        if rows[path[0]]["attribute"] != "cost.latency_ms" or not set(path) & set(free)
    ]
    wording = ("reasoning", "message", "fix", "reason", "why")
    places = [(path, value) for path, value in places if path[-1] not in wording]
    assert len(places) > 200

    def other_values(place):
        path, value = place
        if path[1:] == ("result",):
            return st.sampled_from([each for each in RESULTS if each != value])
        if isinstance(value, bool) or value is None:
            return st.just(not value)
        if isinstance(value, str):
            return st.just(f"{value[:-1]}{'0' if value[-1:] != '0' else '1'}")
        return st.sampled_from([value + 1, value * 2 + 0.5, -1 - value])

    @settings(sharing_fixtures, max_examples=400)
    @given(st.sampled_from(places).flatmap(lambda place: st.tuples(st.just(place[0]), other_values(place))))
    def check(change):
        (*path, last), value = change
        edited = copy.deepcopy(statement)
        holder = edited["predicate"]["attributes"]
        for step in path:
            holder = holder[step]
        holder[last] = value
        assert not verify(edited, subject_path=subject, rederive=True).ok

    assert verify(statement, subject_path=subject, rederive=True).ok
    check()


@pytest.mark.slow
def test_no_change_to_one_byte_or_execute_bit_of_the_subject_passes(measured):
    statement, subject = measured

    @sharing_fixtures
    @given(st.sampled_from(sorted(FILES)), st.integers(0, 10_000), st.integers(0, 255))
    def check(name, position, mask):
        file = subject / name
        data, mode = file.read_bytes(), file.stat().st_mode
        changed = bytearray(data)
        changed[position % len(data)] ^= mask
        file.write_bytes(changed)
        file.chmod(mode if mask else mode ^ 0o111)
        try:
            assert verify(statement, subject_path=subject, rederive=True).failed
        finally:
            file.write_bytes(data)
            file.chmod(mode)

    check()


@pytest.mark.usefixtures("measuring_once")
def test_an_edited_missing_repeated_or_relabelled_row_differs(measured, cli, tmp_path):
    statement, subject = measured
    rows = statement["predicate"]["attributes"]
    row(statement, "cost.context_tokens")["values"]["alwaysLoaded"] = 5
    row(statement, "interference").update(basis="claimed")
    row(statement, "cost.latency_ms")["measurement"]["percentiles"]["95"] = 0.1
    rows.remove(row(statement, "decision"))
    rows += [row(statement, "conformance"), {**row(statement, "conformance"), "attribute": "x-decision"}]
    assert others(statement, subject) == dict.fromkeys(
        ("conformance", "decision", "cost.latency_ms", "cost.context_tokens", "interference", "x-decision"), "differs"
    )
    (tmp_path / "edited.json").write_text(json.dumps(statement))
    code, out, _ = cli("verify", tmp_path / "edited.json", "--subject", subject, "--rederive")
    assert (code, "values.alwaysLoaded: stated 5, found " in out) == (1, True)


@pytest.mark.slow
def test_the_verifier_supplies_what_the_statement_only_hashes(tree, examples):
    subject, cases = tree(FILES), tree({"c.json": {"cases": CASES["cases"] * 2}}, "cases") / "c.json"
    given = {"env": {"WORD": "git push"}, "cases": cases, "with_paths": [examples / "commit-message"]}
    statement = produce_statement(subject=subject, n=1, timeout_cap=7, **given)
    assert others(statement, subject, **given) == {}
    assert others(statement, subject, env=given["env"]) == {"decision": "unchecked", "interference": "unchecked"}
    assert "pass them with --env" in outcomes(statement, subject)["decision"].reason
    assert set(others(statement, subject, **given | {"env": {"WORD": "x"}}).values()) == {"unchecked"}


def test_a_program_that_is_missing_here_leaves_rows_unchecked(tree, monkeypatch, tmp_path):
    subject = tree({**FILES, "guard.sh": "#!/bin/sh\nhelper-of-ours\n"})
    folder = tree({"helper-of-ours": f"#!/bin/sh\n{GUARD}\n"}, "bin")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=":")
        statement = produce_statement(subject=subject, n=1)
    found = others(statement, subject)
    assert (set(found.values()), "reachability" in found, "conformance" in found) == ({"unchecked"}, True, False)


def test_a_statement_cannot_have_code_run_outside_the_sandbox_or_reach_the_network(tree, tmp_path, monkeypatch):
    mark = tmp_path / "ran"
    subject = tree({**FILES, "guard.sh": f"#!/bin/sh\ntouch {mark} 2>/dev/null\n{GUARD}\n"})
    open_network = produce_statement(subject=subject, n=1, network=True)
    assert "pass --network" in outcomes(open_network, subject)["decision"].reason
    unisolated = produce_statement(subject=subject, n=1, sandbox="off")
    mark.unlink()
    row(unisolated, "cost.context_tokens")["conditions"]["tokenizer"] = "someone/to-fetch"
    assert others(unisolated, subject) == {"cost.context_tokens": "unchecked"}
    monkeypatch.setattr("context_report.probes.options.isolation_problem", lambda: "bwrap is gone.")
    assert others(unisolated, subject)["decision"] == "unchecked"
    assert not mark.exists()


def test_a_catalog_s_entry_comes_from_the_verifier_s_root(tree, cli, tmp_path):
    entries = [{"name": "plain", "source": "./a"}, {"name": "listed", "source": "./b", "skills": ["./more/review"]}]
    skill = FILES["skills/review/SKILL.md"]
    files = {"a/skills/review/SKILL.md": skill, "b/more/review/SKILL.md": skill}
    root = tree({**files, ".claude-plugin/marketplace.json": {"name": "shop", "plugins": entries}})
    assert cli("catalog", root, "--out", tmp_path / "store")[0] == 0
    stored = tmp_path / "store/catalogs/shop/claude_code"
    flags = [("plain", "a"), ("listed", "b"), ("listed", "b", "--root", root)]
    codes = [
        cli("verify", stored / f"{n}.json", "--subject", root / p, "--rederive", *more)[0] for n, p, *more in flags
    ]
    assert codes == [0, 3, 0]


@pytest.mark.slow
def test_live_rows_need_the_client(tree, client_program, tmp_path):
    subject, client = tree({"SKILL.md": FILES["skills/review/SKILL.md"]}, "review"), client_program("claude_code")
    statement = produce_statement(subject=subject, client=client)
    assert others(statement, subject, client=client) == {}
    lacking = others(statement, subject, client=tmp_path / "gone")
    assert lacking == {"reachability": "unchecked", "cost.context_tokens": "unchecked"}


@pytest.mark.slow
def test_a_row_of_which_the_client_showed_nothing_is_put_to_it_again(tree, client_program):
    remote = {"mcpServers": {"far": {"type": "http", "url": "https://far.invalid/mcp"}}}
    subject = tree({".claude-plugin/plugin.json": {"name": "demo"}, ".mcp.json": remote})
    statement = produce_statement(subject=subject, client=(client := client_program("claude_code")))
    assert row(statement, "reachability")["values"]["unseen"]
    assert others(statement, subject, client=client) == {}


def test_the_peer_s_token_count_is_recomputed():
    run = Path(__file__).parents[1] / "vectors/run"
    statement = json.loads(next(run.glob("peer-out/runs/*/style/anthropic*.json")).read_text())
    assert others(statement, run / "style.md") == {}
    row(statement, "cost.context_tokens")["measurement"]["mean"] = 5
    row(statement, "conformance")["result"] = "PASSED"
    assert others(statement, run / "style.md") == {"conformance": "differs", "cost.context_tokens": "differs"}


@pytest.mark.slow
def test_efficacy_is_graded_again_from_the_transcripts_beside_it(cli, tmp_path):
    root = Path(__file__).parents[1] / "released/ablation-2"
    run = shutil.copytree(root / "runs/own-rules", tmp_path / "run")
    file = sorted(run.glob("messages/*.json"))[0]
    command = ("verify", file, "--subject", root / "messages.md", "--rederive")
    code, out, _ = cli(*command)
    assert "efficacy  reproduced" in out
    assert (code, "conformance  could not be checked: it was made by an earlier version" in out) == (3, True)
    statement = json.loads(file.read_text())
    row(statement, "efficacy")["estimate"]["pointEstimate"] = 0.99
    file.write_text(json.dumps(statement))
    code, out, _ = cli(*command)
    assert (code, "estimate.pointEstimate: stated 0.99" in out) == (1, True)
    row(statement, "efficacy")["conditions"]["judgeModel"] = "some/other"
    file.write_text(json.dumps(statement))
    assert cli(*command)[0] == 1
    next(file.with_name(file.stem).glob("transcripts/*")).write_text("{}")
    assert "not those that it names" in cli(*command)[1]


def test_a_folder_is_measured_under_its_stated_name_and_a_file_must_keep_its_own(tree, tmp_path):
    subject = tree({"SKILL.md": "---\ndescription: Review it.\n---\nLook.\n"}, "review")
    statement, elsewhere = produce_statement(subject=subject), shutil.copytree(subject, tmp_path / "a-long-other-name")
    assert others(statement, elsewhere) == {}
    row(statement, "cost.context_tokens")["values"]["alwaysLoaded"] = 5
    assert others(statement, elsewhere) == {"cost.context_tokens": "differs"}
    files = tree({"CLAUDE.md": "Be brief.\n", "copy/AGENTS.md": "Be brief.\n"}, "files")
    found = outcomes(produce_statement(subject=files / "CLAUDE.md"), files / "copy/AGENTS.md")
    assert "give your copy that name" in found["conformance"].reason


def test_another_root_leaves_rows_unchecked(tree):
    root = tree({"sub/CLAUDE.md": "See @../more.md\n", "more.md": "More.\n", ".claude/rules/r.md": "Be brief.\n"})
    importing, rule = root / "sub/CLAUDE.md", root / ".claude/rules/r.md"
    assert set(others(produce_statement(subject=importing), importing, root=root).values()) == {"unchecked"}
    placed = produce_statement(subject=rule, root=root)
    assert (set(others(placed, rule).values()), others(placed, rule, root=root)) == ({"unchecked"}, {})


@pytest.mark.slow
def test_a_row_that_never_comes_out_the_same_is_unchecked(tree):
    command = "python3 -c 'import random; print(\"word \" * random.randrange(1, 1500))'"
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": command}]}]}}
    hooks["hooks"]["UserPromptSubmit"] = hooks["hooks"]["SessionStart"]
    subject = tree({".claude-plugin/plugin.json": {"name": "demo"}, "hooks/hooks.json": hooks})
    assert others(produce_statement(subject=subject, n=1), subject) == {"cost.context_tokens": "unchecked"}


def test_a_twin_row_that_one_machine_could_not_make_is_unchecked(tree, monkeypatch):
    hooks = "hooks:\n  PreToolUse:\n    - hooks:\n        - {type: command, command: exit 0}\n"
    subject = tree({"SKILL.md": f"---\nname: review\ndescription: Review it.\n{hooks}---\nLook.\n"}, "review")
    statement = produce_statement(subject=subject, n=1)
    monkeypatch.setattr("context_report.probes.options.isolation_problem", lambda: "bwrap is gone.")
    assert set(others(statement, subject).values()) == {"unchecked"}


def test_a_second_subject_is_not_vouched_for(examples):
    statement = produce_statement(subject=examples / "commit-message")
    statement["subject"].append({"name": "other", "digest": {"sha256": "0" * 64}})
    assert not verify(statement, subject_path=examples / "commit-message").ok
