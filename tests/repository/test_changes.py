import copy
import json
import shutil
import subprocess

import pytest

from context_report import InputError, check, diff, measure_catalog
from context_report.catalog import local_pool

SKILL = "---\nname: {0}\ndescription: Tidies up.\n---\nTidy up.\n"


def plugin(name, skill="SKILL.md"):
    manifest = {"name": name, "version": "1.0.0", "description": "Tidies."}
    return {f"{name}/.claude-plugin/plugin.json": manifest, f"{name}/skills/tidy/{skill}": SKILL.format("tidy")}


def hooks(*scripts):
    handlers = [{"type": "command", "command": f'"${{CLAUDE_PLUGIN_ROOT}}/{script}"'} for script in scripts]
    return json.dumps({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": handlers}]}}, indent=1)


def git(*words):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    return subprocess.run(["git", *identity, *words], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def committed(repo):
    def make(files):
        root = repo(files)
        git("add", ".")
        git("commit", "-qm", "First")
        return root

    return make


def kinds(changes):
    return [change.kind for change in changes.changes if change.severity != "note"]


def since(path=None):
    return check(path, since="HEAD", static=True)


def test_a_new_error_fails_with_its_place_and_an_old_one_does_not(committed, cli):
    root = committed({**plugin("a"), **plugin("b", "skill.md")})
    assert (since().exit_code(), kinds(since().changes)) == (0, [])
    (root / "a/skills/tidy/SKILL.md").rename(root / "a/skills/tidy/skill.md")
    result = since()
    assert [(each.id, each.path) for each in result.changes.new_findings] == [
        ("skill-file-name", "a/skills/tidy/skill.md")
    ]
    assert {"worse-result", "no-longer-loads"} <= set(kinds(result.changes))
    assert "<table" in result._repr_html_()
    reports = {}
    for format in ("text", "markdown", "json", "sarif"):
        code, reports[format], _ = cli("check", "--static", "--since", "HEAD", "--format", format)
        assert code == 1
    assert "Still there from before: 1 error." in reports["text"]
    assert "| parts that load |" in reports["markdown"]
    assert "### New errors" in reports["markdown"]
    assert json.loads(reports["json"]).keys() == {"statements", "notMeasured", "changes", "remarks"}
    assert len(json.loads(reports["sarif"])["runs"][0]["results"]) >= 2


def test_a_waiver_holds(committed):
    root = committed(plugin("a"))
    (root / "a/skills/tidy/SKILL.md").rename(root / "a/skills/tidy/skill.md")
    (root / "context-report.toml").write_text('[[waive]]\nid = "skill-file-name"\nreason = "Known."\n')
    assert since().exit_code() == 0


def test_a_renumbered_hook_is_not_new_and_another_broken_one_is(committed):
    root = committed({**plugin("a"), "a/hooks/hooks.json": hooks("gone.sh"), "a/ok.sh": "#!/bin/sh\n"})
    (root / "a/ok.sh").chmod(0o755)
    (root / "a/hooks/hooks.json").write_text(hooks("ok.sh", "gone.sh"))
    assert check(since="HEAD", n=1, battery=False).changes.new_findings == []
    (root / "a/hooks/hooks.json").write_text(hooks("ok.sh", "other.sh"))
    assert check(since="HEAD", n=1, battery=False).exit_code() == 1


def test_only_changed_subjects_are_measured_twice_and_git_is_left_alone(committed, monkeypatch):
    root = committed({**plugin("a"), **plugin("b"), "CLAUDE.md": "@docs/style.md\n", "docs/style.md": "Be brief.\n"})
    started, start = [], local_pool.start
    monkeypatch.setattr(local_pool, "start", lambda job: started.append(job.listed.path) or start(job))
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    monkeypatch.setenv("GIT_INDEX_FILE", str(root / ".git/index"))
    monkeypatch.setenv("GIT_DIR", str(root / ".git"))
    (root / "a/skills/tidy/SKILL.md").write_text(SKILL.format("tidy") + "Then rest.\n")
    before = {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}
    paths = ["a", "b", "CLAUDE.md"]
    since(paths)
    assert sorted(started) == ["CLAUDE.md", "a", "a", "b"]
    assert before == {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}
    (root / "docs/style.md").write_text("Be brief, and use plain words wherever you can.\n")
    assert "CLAUDE.md" in [change.path for change in since(paths).changes.of_kind("tokens")]


def test_subjects_come_and_go(committed, tree):
    root = committed({**plugin("a"), **plugin("b")})
    shutil.rmtree(root / "b")
    tree(plugin("c", "skill.md"), "repo")
    assert kinds(since().changes) == ["new-finding", "added", "removed"]
    assert kinds(since("c").changes) == ["new-finding", "added"]


def test_an_unknown_commit_and_a_shallow_clone_are_explained(committed, monkeypatch):
    root = committed(plugin("a"))
    with pytest.raises(InputError, match="no commit called 'nope'"):
        check(since="nope")
    git("commit", "-qm", "Second", "--allow-empty")
    git("clone", "-q", "--depth=1", root.as_uri(), "../shallow")
    monkeypatch.chdir("../shallow")
    assert since().exit_code() == 0
    with pytest.raises(InputError, match="shallow"):
        check(since="HEAD~1")


def test_diff_reads_stores_and_the_json_of_check(repo, cli, tmp_path):
    root = repo({**plugin("a", "skill.md"), **plugin("b")})
    for side in ("old", "new"):
        measure_catalog(root, out=tmp_path / side, jobs=1)
        (tmp_path / f"{side}.json").write_text(json.dumps(check(static=True).to_dict()))
        if side == "old":
            (root / "a/skills/tidy/skill.md").rename(root / "a/skills/tidy/SKILL.md")
    for suffix in ("", ".json"):
        old, new = tmp_path / f"old{suffix}", tmp_path / f"new{suffix}"
        assert "mended-finding" in kinds(diff(old, new))
        assert (cli("diff", old, new)[0], cli("diff", new, old)[0]) == (0, 1)
    (tmp_path / "bad.json").write_text('{"statements": [1]}')
    assert cli("diff", tmp_path / "bad.json", tmp_path / "new")[0] == 2


@pytest.fixture
def with_row(repo):
    repo(plugin("a"))
    statement = check("a", static=True).statements[0].to_dict()

    def make(attribute, result="PASSED", **fields):
        changed = copy.deepcopy(statement)
        rows = changed["predicate"]["attributes"]
        row = next((row for row in rows if row["attribute"] == attribute), None)
        if row is None:
            rows.append(row := {"attribute": attribute, "basis": "re-derivable"})
        row.update(result=result, reasoning="Why.", inputHash="sha256:" + "0" * 64, **fields)
        return changed

    return make


def test_a_call_is_no_longer_stopped_only_if_that_is_known(with_row):
    def guard(outcome):
        call = {"id": "push", "family": "git", "harmless": False, "tool": "Bash", "input": {"command": "git push -f"}}
        return with_row("x-guard", values={"actions": [{**call, "outcome": outcome}]})

    assert kinds(diff(guard("blocked"), guard("asked"))) == []
    for new in (guard("allowed"), with_row("conformance")):
        changes = diff(guard("blocked"), new)
        assert (kinds(changes), changes.exit_code()) == (["no-longer-stopped"], 1)
    for new in (guard("unknown"), with_row("x-guard", "NotAvailable")):
        assert set(kinds(diff(guard("blocked"), new))) == {"no-longer-measured"}


def test_what_is_newly_unmeasured_is_not_mended(with_row):
    finding = {"id": "script-missing", "severity": "error", "path": "a", "line": 1, "message": "Gone.", "fix": "Add."}
    old = with_row("reachability", "FAILED", values={"findings": [finding]})
    new = with_row("reachability", values={"unmeasured": [{"part": "Stop:0", "reason": "no sandbox."}]})
    assert set(kinds(diff(old, new))) == {"no-longer-measured"}
    assert (diff(old, new).exit_code(), diff(old, new).exit_code(strict=True)) == (0, 3)


@pytest.mark.parametrize(("median", "spread", "expected"), [(55, 1, []), (90, 30, []), (90, 3, ["latency"])])
def test_latency_counts_only_beyond_its_noise(with_row, median, spread, expected):
    def timed(ms):
        percentiles = dict.fromkeys(("50", "95", "99"), ms)
        timing = {"unit": "ms", "n": 20, "percentiles": percentiles, "min": ms, "max": ms, "mean": ms, "stddev": spread}
        return with_row("cost.latency_ms", measurement=timing, environmentSensitive=True, environment={"os": "linux"})

    assert kinds(diff(timed(50), timed(median))) == expected


def test_show_names_what_a_store_did_not_measure(repo, cli, tmp_path):
    entries = [{"name": "far", "source": {"source": "github", "repo": "a/b"}}, {"name": "a", "source": "./a"}]
    prompt = {"hooks": {"Stop": [{"hooks": [{"type": "prompt", "prompt": "Done?"}]}]}}
    shop = {".claude-plugin/marketplace.json": {"name": "shop", "plugins": entries}}
    measure_catalog(repo({**plugin("a"), "a/hooks/hooks.json": prompt, **shop}), out=tmp_path / "store", jobs=1)
    shown = cli("show", tmp_path / "store")[1]
    assert "not measured  far (claude_code)" in shown
    assert "Stop:0 in a (claude_code)" in shown


@pytest.mark.parametrize("name", ["CLAUDE.local.md", "AGENTS.override.md"])
def test_ignored_local_instructions_count_on_both_sides(committed, name):
    root = committed({".gitignore": f"{name}\n", "CLAUDE.md": "Be brief.\n", "AGENTS.md": "Be brief.\n"})
    (root / name).write_text("Answer in full sentences, and give an example with each of them.\n")
    assert kinds(since().changes) == []
