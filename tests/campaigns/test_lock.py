import json
import shutil
import subprocess

import pytest

from context_report import Campaign, InputError, open_store, verify
from context_report.campaigns.agents.builtin import edits_in
from context_report.campaigns.lock import assign
from context_report.llm.protocol import Answer


def test_every_gap_is_listed_at_once_and_nothing_is_written(spec, tmp_path, cli):
    given = spec.document
    given["arms"]["candidate"]["commit"] = "main"
    given["arms"]["previous"]["commit"] = "0" * 40
    given["arms"]["minimal"] = {"artifact": "absent.md", "commit": "1" * 40}
    given["target"]["commit"] = "1" * 40
    given["tasks"][0] |= {"intent": "TBD", "files": ["../x"], "oracle": {"plan": "script.json"}}
    given["adapter"]["version"] = "latest"
    given["model"]["effort"] = "unknown"
    file = spec(budget=None, seeds=1, claim=given["claim"] | {"metric": "money", "transport": "external"})
    code, _, err = cli("campaign", "lock", file, "--out", tmp_path / "c")
    places = [line.strip().partition(": ")[0] for line in err.splitlines()[1:]]
    assert (code, (tmp_path / "c").exists()) == (2, False)
    assert sorted(places) == [
        *("adapter.version", "arms.candidate.commit", "arms.minimal", "arms.previous.commit", "claim", "claim.metric"),
        *("model.effort", "target", "tasks[0].files", "tasks[0].intent", "tasks[0].oracle", *["the top level"] * 2),
    ]
    code, out, _ = cli("campaign", "report", file)
    assert (code, out.count("A gap in the spec"), "NOT ESTABLISHED" in out) == (0, len(places), True)


@pytest.mark.parametrize("wrong", [[], "text", 7, {"x": []}, [[]], [{}]])
def test_any_part_of_the_wrong_type_is_a_gap_and_no_crash(spec, tmp_path, wrong):
    for key in spec.document.keys() - {"name", "seed"}:
        with pytest.raises(InputError, match=key):
            Campaign(tmp_path / "c").lock(spec(**{"target": None, "arms": None, key: wrong}))


@pytest.mark.parametrize(
    ("changes", "gap"),
    [
        ({"evidence": "model"}, "model is scripted"),
        ({"adapter": {"kind": "builtin", "version": "0.1"}}, 'has the version "1"'),
        ({"adapter": {"kind": "builtin", "version": "1", "target": "x"}}, "has no meaning"),
        ({"model": {"provider": "transformers", "id": "a/b", "effort": "default"}}, "whole commit of its weights"),
        ({"model": {"provider": "anthropic", "id": "a", "effort": "high"}}, "cannot set an effort"),
        ({"model": {"provider": "anthropic", "id": "a-latest", "effort": "default"}}, "can move"),
        ({"strata": [{"provenance": "planner-built", "transport": "external"}]}, "only a command adapter"),
        (
            {"prices": {"currency": "EUR", "perMillionTokens": {"x": {"input": 1, "output": 1}}}},
            "no price for rehearsal",
        ),
        ({"review": {"requirements": "r", "command": ["x"], "folder": "absent"}}, "no folder"),
    ],
)
def test_what_could_not_be_honoured_is_a_gap(spec, tmp_path, changes, gap):
    with pytest.raises(InputError, match=gap):
        Campaign(tmp_path / "c").lock(spec(target=None, arms=None, **changes))


def test_the_assignment_is_balanced_and_follows_its_seed(spec):
    document = spec.document | {"tasks": [{"id": f"t{n}"} for n in range(9)], "repeats": 2}
    one, again, other = (list(assign(document | {"seed": seed})) for seed in (1, 1, 2))
    assert one == again != other
    assert len({(each["task"], each["arm"], each["repeat"]) for each in one}) == len(one) == 54
    assert {each["arm"] for each in one[::3]} == {"candidate", "previous", "minimal"}


def test_a_lock_is_never_written_twice(spec, tmp_path):
    campaign = Campaign(tmp_path / "c").lock(spec())
    before = (tmp_path / "c/campaign.lock.json").read_bytes()
    with pytest.raises(InputError, match="never changes"):
        campaign.lock(spec(seed=2))
    assert (tmp_path / "c/campaign.lock.json").read_bytes() == before
    assert str(tmp_path).encode() not in before


@pytest.mark.usefixtures("sandboxed")
def test_all_that_has_drifted_refuses_the_run(spec, tmp_path):
    (spec.folder / "AGENTS.md").write_text("Be brief.")
    spec.document["arms"]["minimal"] = {"artifact": "AGENTS.md", "commit": "1" * 40}
    campaign = Campaign(tmp_path / "c").lock(spec())
    assert "The commit of minimal is the spec's word" in repr(campaign.report())
    for path in ("AGENTS.md", "script.json", "review/one-file.sh", "oracles/tests/test_last.py"):
        with (spec.folder / path).open("a") as file:
            file.write("\n")
    (spec.folder / "project.bundle").unlink()
    spec(seed=2)
    with pytest.raises(InputError) as refusal:
        campaign.run()
    assert {gap.partition(": ")[0] for gap in refusal.value.gaps} == {
        *("target", "arms.candidate", "arms.previous", "arms.minimal.digest"),
        *("model.script", "review.folder", "tasks[0].oracle.files", "the spec"),
    }
    assert campaign.report().to_dict()["state"] == "not started"


def test_upstream_work_is_imported_whole_or_not_at_all_and_only_once(spec, tmp_path, cli):
    strata = [{"provenance": each, "transport": "managed"} for each in ("caller-supplied", "planner-built")]
    Campaign(folder := tmp_path / "c").lock(spec(strata=strata, upstream={"intent": "excluded", "plan": "imported"}))
    line = {"id": "p", "host": "h", "phase": "plan", "task": "double", "seconds": 2}
    line["usage"] = {"prompt_tokens": 7, "completion_tokens": 3}

    def bring(*lines):
        (file := tmp_path / "up.jsonl").write_text("\ufeff" + "".join(f"{json.dumps(each)}\r\n\r\n" for each in lines))
        return cli("campaign", "import", folder, file)

    code, _, err = bring(line, line | {"seconds": 3}, line | {"id": "q", "task": "none"}, {"id": "r"})
    assert (code, [each.split(":")[0] for each in err.splitlines()[1:]]) == (2, ["  line 3", "  line 5", "  line 7"])
    assert ["1 new line" in bring(line)[2], "0 new lines" in bring(line)[2]] == [True, True]
    tokens = open_store(folder).campaigns("assignments").groupby("provenance")["tokens"].sum()
    assert tokens.to_dict() == {"caller-supplied": 30, "planner-built": 0}


@pytest.fixture
def released(tmp_path, examples):
    return shutil.copytree(examples.parent / "tests/released/campaign-1", tmp_path / "copy")


def rewrite(path, change):
    path.write_bytes(b"".join(change(path.read_bytes().splitlines(keepends=True))))


def swap(old, new):
    return lambda lines: [b"".join(lines).replace(old, new, 1)]


@pytest.mark.parametrize(
    ("name", "change", "said"),
    [
        ("campaign.lock.json", swap(b'"minTasks": 40', b'"minTasks": 2'), "was edited"),
        ("campaign.lock.json", swap(b'"seed"', b'"seeds"'), "not a lock as it was written"),
        ("ledger.jsonl", swap(b'"status":"failed"', b'"status":"verified"'), "was edited"),
        ("ledger.jsonl", lambda lines: [line for line in lines if b'"attempt":2' not in line], "removed"),
        ("ledger.jsonl", lambda lines: lines[:-1], "truncated"),
    ],
)
def test_verify_catches_an_edited_lock_and_an_edited_or_removed_attempt(released, cli, name, change, said):
    (released / "campaign.signed.json").unlink()
    assert cli("campaign", "verify", released)[0] == 0
    rewrite(released / name, change)
    code, out, _ = cli("campaign", "verify", released)
    assert (code, said in out) == (1, True)
    assert [cli("campaign", command, released)[0] for command in ("report", "run")] == [2, 2]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_key_or_a_signature_catches_a_ledger_that_was_made_anew(spec, tmp_path, released, cli, monkeypatch):
    subprocess.run(["openssl", "genpkey", "-algorithm", "ed25519", "-out", pem := tmp_path / "own.pem"], check=True)
    public = released / "signer.pub.pem"
    assert Campaign(released).verify(public).ok
    assert verify(json.loads((released / "campaign.signed.json").read_text()), key=public, subject_path=released).ok
    Campaign(forged := tmp_path / "forged").lock(spec())
    assert Campaign(forged).verify().ok
    shutil.copy(released / "campaign.signed.json", forged)
    assert "differs" in Campaign(forged).verify(public).summary
    assert cli("campaign", "sign", forged, "--key", pem)[0] == 0
    assert "no signature in it" in Campaign(forged).verify(public).summary
    monkeypatch.setenv("PLAN_AUDITOR_HMAC_KEY", "k" * 32)
    assert (Campaign(forged).verify().exit_code, cli("campaign", "run", forged)[0]) == (3, 2)
    assert Campaign(keyed := tmp_path / "keyed").lock(spec()).verify().details == ["Every record's MAC is the key's."]
    monkeypatch.delenv("PLAN_AUDITOR_HMAC_KEY")
    assert (Campaign(keyed).verify().ok, cli("campaign", "run", keyed)[0]) == (True, 2)


def test_a_version_1_campaign_opens_whole(released):
    store = open_store(released)
    assert store.campaigns().query("metric == 'tokens'")["per_success"].tolist() == [132, 174.5, 320]
    assert store.campaigns("attempts")["status"].value_counts().to_dict() == {"verified": 5, "failed": 2}
    assert store.campaigns("assignments")["verified_result"].isna().sum() == 1
    assert store.campaigns("claims")["verdict"].tolist() == ["NOT ESTABLISHED"] * 2
    assert store.rows().empty


@pytest.mark.parametrize(
    ("text", "files", "edits"),
    [
        ("Here:\n```py\nx\n```\nUse:\n```\ny\n```", ["a"], {"a": "x\n"}),
        ("x = 1", ["a"], {"a": "x = 1\n"}),
        ("```py\nx", ["a"], {}),
        (
            "**ba.py**\n````\n```\n````\na.py:\n```\ny\n```\nc\n```\nz\n```",
            ["a.py", "ba.py"],
            {"ba.py": "```\n", "a.py": "y\n"},
        ),
    ],
)
def test_the_built_in_agent_writes_whole_blocks_to_the_task_s_files(text, files, edits):
    assert edits_in(Answer(text), files) == edits


def test_only_version_2_may_leave_out_the_previous_arm(spec, tmp_path):
    arms = {arm: spec.document["arms"][arm] for arm in ("candidate", "minimal")}
    with pytest.raises(InputError, match="'previous' is a required"):
        Campaign(tmp_path / "out").lock(spec(arms=arms))
    with pytest.raises(InputError, match="no arm called previous"):
        Campaign(tmp_path / "out").lock(spec(version=2, arms=arms))
    claim = spec.document["claim"] | {"against": "minimal"}
    report = Campaign(tmp_path / "out").lock(spec(version=2, arms=arms, claim=claim)).report().to_dict()
    assert list(report["strata"][0]["arms"]) == ["candidate", "minimal"]
    assert [each["against"] for each in report["claims"]] == ["minimal"]
