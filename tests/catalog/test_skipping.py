import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from context_report import InputError, measure_catalog
from context_report.catalog import inputs, remote_checkout
from context_report.probes import assembly, registry
from context_report.statement.model import Row
from context_report.statement.signatures import PublicKey
from context_report.store import Store
from tests.catalog.samples import HOOKS, SKILL, commit, key_pair, marketplace, plugin

ENTRIES = [{"name": name, "source": f"./{name}"} for name in "ab"]
A = "catalogs/shop/claude_code/a.json"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def shop(tree):
    return tree({**marketplace(*ENTRIES), **plugin("a"), **plugin("b")})


@pytest.fixture
def measured(store, monkeypatch):
    """Run `catalog`, and return the names of the entries that it really measured."""
    names = []

    def finish(self, name, real=assembly.Draft.finish):
        names.append(name)
        return real(self, name)

    monkeypatch.setattr(assembly.Draft, "finish", finish)

    def run(path, **options):
        names.clear()
        result = measure_catalog(path, **{"out": store, "n": 1, "jobs": 1, "sandbox": "auto", **options})
        assert result.skipped + len(names) == sum(entry["status"] == "measured" for entry in result.entries)
        return sorted(names)

    return run


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_unchanged_catalog_is_skipped_from_any_folder(shop, store, measured, tmp_path):
    assert measured(shop) == ["a", "b"]
    before = contents(store)
    moved = shutil.copytree(shop, tmp_path / "moved", copy_function=shutil.copy)
    assert measured(moved) == []
    assert contents(store) == before
    assert not any(str(tmp_path).encode() in data for data in before.values())
    assert "2 measured (2 unchanged and skipped)" in repr(measure_catalog(shop, out=store, n=1, sandbox="auto"))
    assert measured(shop, force=True) == ["a", "b"]
    assert len((store / A).with_name("inputs.jsonl").read_text().splitlines()) == 2


def edit_unseen(file):
    before = file.stat()
    file.write_text(file.read_text().replace("tidy", "tiny"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "bytes": lambda shop, store: edit_unseen(shop / "a/skills/tidy/SKILL.md"),
    "execute bit": lambda shop, store: (shop / "a/skills/tidy/SKILL.md").chmod(0o755),
    "link": lambda shop, store: (shop / "a/link").symlink_to("nowhere"),
    "empty folder": lambda shop, store: (shop / "a/skills/empty").mkdir(),
    "entry": lambda shop, store: (shop / ".claude-plugin/marketplace.json").write_text(
        json.dumps({"name": "shop", "plugins": [ENTRIES[0] | {"strict": False}, ENTRIES[1]]})
    ),
    "statement edited": lambda shop, store: edit_unseen(store / A),
    "statement deleted": lambda shop, store: (store / A).unlink(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_only_what_changed_is_measured_again(shop, store, measured, change):
    measured(shop)
    CHANGES[change](shop, store)
    assert (measured(shop), measured(shop)) == (["a"], [])


@pytest.mark.parametrize(
    "option",
    [
        {"n": 2},
        {"sandbox": "off"},
        {"network": True},
        {"timeout_cap": 3},
        {"tokenizer": "approx-regex-v1"},
        {"producer_id": "urn:other"},
    ],
    ids=lambda option: next(iter(option)),
)
def test_every_option_counts(shop, measured, option):
    measured(shop)
    assert measured(shop, **option) == ["a", "b"]


def test_the_tool_and_the_profile_count(shop, measured, monkeypatch, request):
    measured(shop, targets=["codex_cli"])
    monkeypatch.setattr(inputs, "__version__", "9")
    assert measured(shop, targets=["codex_cli"]) == ["a", "b"]
    assert measured(shop, profile=request.config.rootpath / "tests/released/profile-1.toml") == ["a", "b"]


def test_the_probes_and_their_methods_count(shop, measured, monkeypatch):
    measured(shop)
    probe = registry.BUILT_IN["conformance"]
    monkeypatch.setitem(registry.BUILT_IN, "conformance", replace(probe, method_version=probe.method_version + 1))
    assert (measured(shop), measured(shop)) == (["a", "b"], [])
    added = registry.Probe("x-added", lambda context: Row("x-added", "NotAvailable", "It has nothing to measure."))
    monkeypatch.setitem(registry.BUILT_IN, added.attribute, added)
    assert measured(shop) == ["a", "b"]


@pytest.mark.parametrize(
    ("files", "change", "subject"),
    [
        ({"CLAUDE.md": "See @docs/a.md"}, {"docs/a.md": "Here."}, "CLAUDE.md"),
        ({"CLAUDE.md": "See @docs/a.md", "docs/a.md": "One."}, {"docs/a.md": "Two."}, "CLAUDE.md"),
        ({"AGENTS.md": "Be brief."}, {"CLAUDE.md": "Be long."}, "AGENTS.md"),
        (
            dict.fromkeys([".claude/skills/tidy/SKILL.md", ".claude/commands/tidy.md"], SKILL),
            {".claude/commands/tidy.md": SKILL + "More."},
            ".claude/skills/tidy",
        ),
    ],
    ids=["import appears", "import changes", "sibling appears", "rival changes"],
)
def test_what_lies_around_a_subject_counts(tree, measured, files, change, subject):
    measured(tree(files))
    assert measured(tree({"src/unrelated.txt": "x"})) == []
    assert subject in measured(tree(change))


def test_a_new_program_counts_only_where_code_runs(shop, tree, measured, monkeypatch):
    monkeypatch.setenv("PATH", f"{tree({}, 'bin')}{os.pathsep}{os.environ['PATH']}")
    measured(tree({"a/hooks/hooks.json": HOOKS}))
    assert measured(shop) == []
    tree({"helper-program": "#!/bin/sh\n"}, "bin")
    assert measured(shop) == ["a"]


def test_a_statement_with_an_error_row_never_stands(shop, measured, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(registry.BUILT_IN, "conformance", registry.Probe("conformance", lambda context: 1 / 0))
        measured(shop)
    assert measured(shop) == ["a", "b"]


@pytest.mark.parametrize("damage", [{"traces": 7}, {"traces": [{"imported": [7]}]}, {"inputs": None}, {"name": []}])
def test_a_damaged_record_costs_only_a_measurement(shop, store, measured, damage):
    measured(shop)
    journal = (store / A).with_name("inputs.jsonl")
    one, other = journal.read_text().splitlines()
    journal.write_text(f'{json.dumps(json.loads(one) | damage)}\n{other}\n{{"name": "b", "sta')
    assert (measured(shop), measured(shop)) == (["a"], [])


def test_a_killed_run_resumes(shop, store, measured):
    script = (
        "import os, sys, context_report\n"
        "context_report.measure_catalog(sys.argv[1], out=sys.argv[2], n=1, jobs=1, sandbox='auto',"
        " progress=lambda *_: os.kill(os.getpid(), 9))"
    )
    assert subprocess.run([sys.executable, "-c", script, shop, store], check=False).returncode == -signal.SIGKILL
    assert measured(shop) == ["b"]
    assert [entry["status"] for entry in Store.open(store).entries()] == ["measured"] * 2


def test_a_key_signs_only_what_its_own_run_measured(shop, store, measured, tmp_path):
    key = tmp_path / "key.pem"
    measured(shop)
    for _ in range(2):
        public = PublicKey(key_pair(key))
        assert (measured(shop, key=key), measured(shop, key=key)) == (["a", "b"], [])
        assert [public.signed(each.envelope) for each in Store.open(store).statements()] == [True, True]
    assert measured(shop) == ["a", "b"]
    assert [each.envelope for each in Store.open(store).statements()] == [None, None]


def test_a_key_that_is_bad_or_within_reach_is_refused_before_any_work(shop, store, measured, tmp_path):
    key_pair(shop / "key.pem")
    public = key_pair(tmp_path / "key.pem")
    for options, cause in [
        ({"key": shop / "key.pem"}, "lies inside"),
        ({"key": tmp_path / "key.pem", "root": tmp_path}, "lies inside"),
        ({"key": public}, "not a private key"),
    ]:
        with pytest.raises(InputError, match=cause):
            measured(shop, **options)
    assert not store.exists()


def test_remote_entries_share_a_checkout_and_pinned_ones_need_none(tree, measured, monkeypatch):
    repository, fetched = tree({**plugin("a"), **plugin("b")}, "repository"), []

    def fetch(remote, *folders, real=remote_checkout._fetch):
        fetched.append(remote.sha)
        return real(remote, *folders)

    monkeypatch.setattr(remote_checkout, "_fetch", fetch)
    source, sha = {"source": "git-subdir", "url": repository.as_uri()}, commit(repository)
    pinned = [{"name": name, "source": source | {"path": name, "sha": sha}} for name in "ab"]
    shop = tree(marketplace(pinned[0], {"name": "newest", "source": source | {"path": "a"}}, pinned[1]))
    assert (measured(shop, fetch=True), fetched.count(sha)) == (["a", "b", "newest"], 1)
    fetched.clear()
    assert (measured(shop, fetch=True), fetched) == ([], [None])
    commit(tree({"a/README.md": "New."}, "repository"))
    assert measured(shop, fetch=True) == ["newest"]
