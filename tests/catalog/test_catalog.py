import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

from context_report import InputError, measure_catalog, open_store, verify
from context_report.catalog import jobs, local_pool
from context_report.probes import registry
from context_report.store import Store
from tests.catalog.samples import HOOKS, SKILL, commit, git, marketplace, plugin


@pytest.fixture
def run(tmp_path):
    def measure(path, **options):
        result = measure_catalog(path, **{"out": tmp_path / "store", "n": 1, "jobs": 1, "sandbox": "auto", **options})
        return {entry["name"]: entry for entry in result.entries}

    return measure


def statuses(entries):
    return {name: entry["status"] for name, entry in entries.items()}


@pytest.mark.parametrize("workers", [1, 2])
def test_no_entry_is_left_out_and_no_bad_one_stops_the_rest(tree, run, tmp_path, workers):
    tree(plugin("kit"), "outside")
    entries = [
        {"name": "good", "source": "./good"},
        {"name": "good", "source": {"source": "local", "path": "good"}},
        {"name": "../../odd name", "source": "./good"},
        {"name": "gone", "source": "./gone"},
        {"name": "escape", "source": "../outside/kit"},
        {"name": "remote", "source": {"source": "github", "repo": "example/kit"}},
        {"name": "packaged", "source": {"source": "npm", "package": "kit"}},
        {"name": "sourceless"},
        7,
    ]
    got = run(tree({**marketplace(*entries), **plugin("good", **{"good/hooks/hooks.json": HOOKS})}), jobs=workers)
    assert statuses(got) == {
        **dict.fromkeys(["good", "good (2)", "../../odd name"], "measured"),
        **dict.fromkeys(["gone", "escape", "sourceless", "entry 9"], "refused"),
        **dict.fromkeys(["remote", "packaged"], "not-fetched"),
    }
    store = Store.open(tmp_path / "store")
    assert statuses({entry["name"]: entry for entry in store.entries()}) == statuses(got)
    assert len(list(store.statements())) == 3
    assert str(tmp_path) not in json.dumps(list(store.entries()))


def test_each_target_gets_a_statement_that_verifies(tree, run, tmp_path):
    folder = tree(
        {**marketplace({"name": "kit", "source": "kit"}, metadata={"pluginRoot": "./all"}), **plugin("all/kit")}
    )
    run(folder / ".claude-plugin/marketplace.json", targets=["claude_code", "copilot"])
    stored = list(Store.open(tmp_path / "store").statements())
    assert [each.statement["predicate"]["target"]["name"] for each in stored] == ["claude_code", "copilot"]
    assert all(verify(each.statement, subject_path=folder / "all/kit").ok for each in stored)


def test_entries_that_share_a_root_each_get_their_own_skills(tree, run, tmp_path):
    entries = [{"name": name, "source": "./", "strict": False, "skills": [f"./skills/{name}"]} for name in "ab"]
    run(tree({**marketplace(*entries), "skills/a/SKILL.md": SKILL, "skills/b/SKILL.md": SKILL}))
    rows = [each.statement["predicate"]["attributes"][1] for each in Store.open(tmp_path / "store").statements()]
    assert [[part["name"] for part in row["values"]["components"]] for row in rows] == [["a:a"], ["b:b"]]


def test_a_folder_of_artifacts(tree, run):
    files = {
        **plugin("plugins/kit"),
        "skills/tidy/SKILL.md": SKILL,
        "agents/helper.md": SKILL,
        "agents/README.md": "About these.",
        "instructions/go.instructions.md": "Use gofmt.",
        "hooks/log/hooks.json": HOOKS,
    }
    assert {name: entry["kind"] for name, entry in run(tree(files)).items()} == {
        "plugins/kit": "plugin",
        "skills/tidy": "skill",
        "agents/helper.md": "subagent",
        "instructions/go.instructions.md": "instruction-file",
        "hooks/log": "hook",
    }


def test_a_projects_configuration(tree, run):
    files = {
        "CLAUDE.md": "Be brief.",
        ".claude/skills/tidy/SKILL.md": SKILL,
        ".claude/commands/ship.md": "Ship it.",
        ".claude/agents/helper.md": SKILL,
        ".claude/settings.json": HOOKS,
        ".claude/settings.local.json": {"model": "opus"},
        ".mcp.json": {"mcpServers": {}},
        "src/commands/notes.md": "Not an artifact.",
    }
    assert {name: entry["kind"] for name, entry in run(tree(files)).items()} == {
        "CLAUDE.md": "instruction-file",
        ".claude/skills/tidy": "skill",
        ".claude/commands/ship.md": "skill",
        ".claude/agents/helper.md": "subagent",
        ".claude/settings.json": "hook",
        ".mcp.json": "mcp-server",
    }


def test_latency_waits_until_every_other_job_has_ended(tree, run, monkeypatch):
    order = []
    for attribute in ("reachability", "cost.latency_ms"):

        def spy(context, probe=registry.BUILT_IN[attribute].measure, attribute=attribute):
            order.append(attribute)
            return probe(context)

        monkeypatch.setitem(registry.BUILT_IN, attribute, replace(registry.BUILT_IN[attribute], measure=spy))
    run(tree({**plugin("a"), **plugin("b"), "a/hooks/hooks.json": HOOKS, "b/hooks/hooks.json": HOOKS}))
    assert order == ["reachability", "reachability", "cost.latency_ms", "cost.latency_ms"]


def test_a_second_run_keeps_what_left_the_catalog_and_marks_it(tree, run, tmp_path):
    entries = [{"name": name, "source": "./kit"} for name in "ab"]
    run(tree({**marketplace(*entries), **plugin("kit")}))
    run(tree(marketplace(entries[0])))
    store = Store.open(tmp_path / "store")
    kept, left = store.entries()
    assert (kept["status"], left["status"]) == ("measured", "delisted")
    assert (store.path / left["earlierStatement"]).is_file()
    assert set(open_store(store.path).rows()["subject"]) == {"a"}


def test_an_interrupted_run_accounts_for_what_it_did_not_reach(tree, run, tmp_path):
    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(tree({**plugin("a"), **plugin("b")}), progress=interrupt)
    assert [entry["status"] for entry in Store.open(tmp_path / "store").entries()] == ["measured", "pending"]


def test_a_worker_that_dies_costs_only_its_own_entry(tree, run, monkeypatch):
    def draft(subject, *arguments, real=jobs.draft, **options):
        return os._exit(1) if subject.name == "a" else real(subject, *arguments, **options)

    monkeypatch.setattr(jobs, "draft", draft)
    if local_pool.worker_context().get_start_method() != "fork":
        pytest.skip("only a forked worker inherits the fault")
    assert statuses(run(tree({**plugin("a"), **plugin("b")}), jobs=2)) == {"a": "error", "b": "measured"}


@pytest.mark.parametrize(
    ("files", "out", "cause"),
    [
        ({"notes.txt": "x"}, "../store", "holds no marketplace"),
        ({".claude-plugin/marketplace.json": "[]"}, "../store", '"plugins" list'),
        (plugin("kit"), "kit/store", "lies inside kit"),
    ],
)
def test_a_refusal_writes_nothing(tree, run, files, out, cause):
    folder = tree(files)
    with pytest.raises(InputError, match=cause):
        run(folder, out=folder / out)
    assert not (folder / out).exists()


def test_fetch_measures_the_pinned_commit_and_not_the_newest(tree, run, tmp_path):
    repository = tree(plugin("inner"), "repository")
    pinned = commit(repository)
    (repository / "inner/skills/tidy/SKILL.md").write_text("changed")
    commit(repository)
    source = {"source": "git-subdir", "url": repository.as_uri(), "path": "inner"}
    pins = {"pinned": pinned, "short": pinned[:10], "absent": "0" * 40, "option": "--upload-pack=x"}
    entries = [{"name": name, "source": {**source, "sha": sha}} for name, sha in pins.items()]
    got = run(tree(marketplace(*entries, {"name": "newest", "source": source})), fetch=True)
    assert statuses(got) == {
        **dict.fromkeys(["pinned", "short", "newest"], "measured"),
        **dict.fromkeys(["absent", "option"], "not-fetched"),
    }
    assert got["short"]["source"]["commit"] == pinned != got["newest"]["source"]["commit"]
    statement = json.loads((tmp_path / "store" / got["pinned"]["statement"]).read_text())
    assert not verify(statement, subject_path=repository / "inner").ok
    git(repository, "checkout", pinned)
    assert verify(statement, subject_path=repository / "inner").ok


def test_a_file_at_the_root_hides_nothing_below_it(tree, run):
    files = {
        "CLAUDE.md": "Be brief.",
        "bare/skills/tidy/SKILL.md": SKILL,
        "agents/team/helper.md": SKILL,
        "server/.mcp.json": {"mcpServers": {}},
        "app/.claude/commands/ship.md": "Ship it.",
    }
    assert set(run(tree(files))) == {
        "CLAUDE.md",
        "bare",
        "agents/team/helper.md",
        "server",
        "app/.claude/commands/ship.md",
    }
    assert set(run(tree({**plugin("."), **plugin("plugins/other")}, "outer"))) == {"outer", "plugins/other"}


def test_loose_files_are_measured_or_named(tree, run, caplog):
    files = {"commands/git/ship.md": "Ship it.", "helper.md": SKILL, "log.json": HOOKS, "guard.sh": "exit 0"}
    assert set(run(tree(files))) == {"commands/git/ship.md", "helper.md", "log.json"}
    assert "guard.sh" in caplog.text


@pytest.mark.parametrize(("only", "notices"), [(None, 1), (["helper.md"], 0)])
def test_unmarked_files_get_one_notice_and_none_with_only(only, notices, tree, run, caplog):
    run(tree({"helper.md": SKILL, "a/x.sh": "", "b/y.sh": ""}), only=only, targets=["claude_code", "codex_cli"])
    assert [text.partition(":")[0] for text in caplog.messages if "nothing marks" in text] == [
        "a/x.sh, b/y.sh"
    ] * notices


def test_a_numbered_name_never_takes_another_entrys_place(tree, run):
    entries = [{"name": name, "source": "./kit"} for name in ("a", "a", "a (2)")]
    assert len(run(tree({**marketplace(*entries), **plugin("kit")}))) == 3


def test_a_projects_parts_that_share_a_name_clash(tree, run, tmp_path):
    places = (".claude/skills/tidy/SKILL.md", ".claude/commands/tidy.md", ".agents/skills/tidy/SKILL.md")
    run(tree(dict.fromkeys(places, SKILL)))
    clashes = open_store(tmp_path / "store").findings().query("id == 'name-clash'")
    assert sorted(clashes["subject"]) == [".claude/commands/tidy.md", ".claude/skills/tidy"]


def test_only_measures_the_entries_named_and_delists_no_other(cli, examples, tmp_path):
    store, flags = tmp_path / "store", ("--n", "1", "--sandbox", "auto")
    for name in ("commit-message", "line-counter"):
        assert cli("catalog", examples, "--out", store, "--only", name, *flags)[0] == 0
    entries = json.loads(cli("table", store, "--of", "entries", "--format", "json")[1])
    assert {each["subject"]: each["status"] for each in entries} == dict.fromkeys(
        ("commit-message", "line-counter"), "measured"
    )
    code, _, err = cli("catalog", examples, "--out", store, "--only", "nope")
    assert (code, "has no entry nope" in err) == (2, True)


def test_plugins_that_the_marketplace_forgot_are_named(tree, run, caplog):
    entries = [
        {"name": "listed", "source": "./plugins/kept"},
        {"name": "mirror", "source": "https://example.com/m.git"},
    ]
    files = {f"plugins/{name}/.claude-plugin/plugin.json": {"name": name} for name in ("kept", "mirror", "stray")}
    files |= {"plugins/docs/README.md": "", ".claude-plugin/marketplace.json": {"name": "shop", "plugins": entries}}
    assert set(run(tree(files))) == {"listed", "mirror"}
    assert [text.partition(":")[0] for text in caplog.messages if "not in the market" in text] == ["plugins/stray"]


def test_a_client_from_a_profile_file_is_searched_for_in_its_own_places(tree, tmp_path, caplog):
    codex = (Path(__file__).parents[1] / "released/profile-1.toml").read_text()
    profile = tmp_path / "acme.toml"
    profile.write_text(codex.replace("codex_cli", "acme").replace(".agents/", ".acme/").replace("AGENTS.md", "ACME.md"))

    def entries(path, store):
        result = measure_catalog(path, out=tmp_path / store, profile=profile, n=1, jobs=1)
        return {entry["name"]: entry["status"] for entry in result.entries}

    project = tree({".acme/skills/tidy/SKILL.md": SKILL, "ACME.md": "Be brief."}, "project")
    assert entries(project, "first") == {".acme/skills/tidy": "measured", "ACME.md": "measured"}
    listing = {"name": "shop", "plugins": [{"name": "listed", "source": "./a"}]}
    shop = tree({".acme/plugins/marketplace.json": listing, **plugin("a")}, "shop")
    assert entries(shop, "second") == {"listed": "measured"}
    assert entries(shop / ".acme/plugins/marketplace.json", "third") == {"listed": "measured"}
    assert "no profile" not in caplog.text
