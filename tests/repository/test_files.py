"""What git would ship: `--files git`."""

import json
import os
import subprocess

import pytest

from context_report import InputError, check, measure_catalog, produce_statement, verify
from context_report.artifacts import ignored_files
from context_report.artifacts.ignored_files import FileChoice
from context_report.artifacts.source import Source
from context_report.artifacts.subject_kind import open_subject
from context_report.statement import digests

PLUGIN = {
    ".claude-plugin/plugin.json": {"name": "tidy", "version": "1.0.0", "description": "Tidies."},
    "skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidies up.\n---\nTidy up.\n",
}
SCRIPT = "#!/bin/sh\ncat >/dev/null\n"


def hooks(command):
    return {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}}


def git(*arguments):
    subprocess.run(["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *arguments], check=True)


def commit():
    git("add", "-A")
    git("commit", "-qm", "All")


def reachability(root, **options):
    statement = produce_statement(subject=root, files="git", n=1, battery=False, **options)
    return next(row for row in statement["predicate"]["attributes"] if row["attribute"].endswith("reachability"))


def shipped(path, kind="plugin"):
    return [entry.path for entry in open_subject(path, None, kind, FileChoice("git").ignored(path)).tree.entries]


def test_a_script_in_an_ignored_folder_fails_until_it_is_tracked(repo):
    command = '"${CLAUDE_PLUGIN_ROOT}/dist/stop.sh"'
    root = repo({**PLUGIN, ".gitignore": "dist/\n", "dist/stop.sh": SCRIPT, "hooks/hooks.json": hooks(command)})
    row = reachability(root)
    assert row["result"] == "FAILED"
    assert "dist/stop.sh, which git ignores" in json.dumps(row)
    git("add", "-f", "dist/stop.sh")
    assert reachability(root)["result"] == "PASSED"


def test_dependencies_that_users_install_are_no_failure(repo):
    command = '"${CLAUDE_PLUGIN_ROOT}/node_modules/.bin/stop"'
    files = {".gitignore": "node_modules\n", "node_modules/.bin/stop": SCRIPT, "hooks/hooks.json": hooks(command)}
    row = reachability(repo({**PLUGIN, **files}))
    assert row["result"] != "FAILED"
    assert "an install step has to make" in json.dumps(row)


def test_no_value_from_an_ignored_file_reaches_a_statement(repo):
    script = '#!/bin/sh\ncat >/dev/null\ncat "$(dirname "$0")/.env" >&2\nexit 1\n'
    files = {".gitignore": ".env\n", ".env": "ValueError: plum\n", "stop.sh": script}
    root = repo({**PLUGIN, **files, "hooks/hooks.json": hooks('"${CLAUDE_PLUGIN_ROOT}/stop.sh"')})
    assert "plum" in json.dumps(produce_statement(subject=root, n=1, battery=False))
    assert "plum" not in json.dumps(produce_statement(subject=root, n=1, battery=False, files="git"))


def test_ignored_folders_are_not_entered_and_count_towards_no_limit(repo, monkeypatch):
    root = repo({**PLUGIN, ".gitignore": ".venv\nnode_modules\n", ".venv/big": "x" * 2000, "node_modules/a/b.js": ""})
    monkeypatch.setattr(digests, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="larger than the limit"):
        check(static=True, files="all", path=root)
    entered, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: entered.append(str(path)) or scandir(path))
    assert [each.path for each in check(static=True).measured] == ["."]
    assert entered
    assert not [path for path in entered if path.endswith((".venv", "node_modules"))]


def test_odd_names_new_folders_the_user_s_excludes_and_inner_repositories(repo, tmp_path, monkeypatch):
    (tmp_path / "config/git").mkdir(parents=True)
    (tmp_path / "config/git/ignore").write_text("*.swp\n")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    ignored = dict.fromkeys([" a.log", 'é"\t\n.log', "new/b.log", "a.swp", "inner/out/c", "module/out/c"], "")
    rules = {".gitignore": "*.log\n", "inner/.gitignore": "out\n", "module/.gitignore": "out\n"}
    root = repo({**ignored, **rules, "new/kept": ""})
    git("init", "-q", "inner")
    git("init", "-q", "module")
    git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},module")
    (tmp_path / "link").symlink_to(root)
    assert shipped(root) == shipped(tmp_path / "link") == [*rules, "new/kept"]


def test_a_link_to_an_ignored_file_leads_nowhere(repo):
    root = repo({".gitignore": "secret\n", "secret": "plum"})
    (root / "link").symlink_to("secret")
    source = Source(root, None, FileChoice("git").ignored(root))
    assert (source.status("link"), source.tree.entries[1].sha256) == ("missing", None)


def test_everything_counts_outside_a_repository_and_in_an_ignored_path(repo, tree):
    assert shipped(tree({".gitignore": "a\n", "a": ""})) == [".gitignore", "a"]
    assert shipped(repo({".gitignore": "dist\n*.log\n", "dist/a.log": ""}) / "dist") == ["a.log"]


def test_local_settings_count_for_a_project_and_not_for_a_plugin(repo):
    local = {".claude/settings.local.json": {}, "CLAUDE.local.md": "Be brief."}
    root = repo({".gitignore": ".claude\n*.local.md\n", ".claude/notes": "", **local})
    assert shipped(root, "instruction-file") == [".claude/settings.local.json", ".gitignore", "CLAUDE.local.md"]
    assert shipped(root, "plugin") == [".gitignore"]


def test_git_is_asked_once_for_a_repository(repo, monkeypatch):
    repo({f"{name}/{path}": text for name in "abc" for path, text in PLUGIN.items()})
    asked, ask = [], ignored_files._ask_git
    monkeypatch.setattr(ignored_files, "_ask_git", lambda top: asked.append(top) or ask(top))
    assert (len(check(static=True).measured), len(asked)) == (3, 1)


@pytest.mark.parametrize("fake_git", [None, "#!/bin/sh\necho 'fatal: detected dubious ownership' >&2\nexit 128\n"])
def test_where_git_cannot_answer_only_all_files_can_be_measured(repo, tree, monkeypatch, fake_git):
    root = repo(PLUGIN)
    monkeypatch.setenv("PATH", str(tree({"git": fake_git} if fake_git else {}, "bin")))
    with pytest.raises(InputError, match=f"{'dubious ownership' if fake_git else 'not on PATH'}.*--files all"):
        check(static=True)
    assert produce_statement(subject=root)["subject"]


def test_produce_warns_of_ignored_files_and_verify_follows_its_choice(repo, caplog):
    root = repo({**PLUGIN, ".gitignore": "*.log\n", "a.log": "one"})
    of_git = produce_statement(subject=root, files="git")
    assert not caplog.text
    of_all = produce_statement(subject=root)
    assert "git ignores are included: a.log" in caplog.text
    (root / "a.log").write_text("two")
    checked = verify(of_git, subject_path=root, rederive=True)
    assert checked.subject_digest_matches
    assert not checked.failed
    assert verify(of_all, subject_path=root).subject_digest_matches is False


def test_a_catalog_leaves_out_ignored_artifacts_and_files(repo, tmp_path):
    plugins = {f"{name}/{path}": text for name in ("a", "built") for path, text in PLUGIN.items()}
    root = repo({**plugins, ".gitignore": "built\n*.log\n"})
    assert [each["name"] for each in measure_catalog(root, out=tmp_path / "store", files="git").entries] == ["a"]
    (root / "a/new.log").write_text("")
    assert measure_catalog(root, out=tmp_path / "store", files="git").skipped == 1
    assert measure_catalog(root, out=tmp_path / "store").skipped == 0


def test_a_digest_that_does_not_match_names_the_files(repo):
    root = repo({**PLUGIN, ".gitignore": "*.log\n", "gone": "", "same": ""})
    commit()
    statement = produce_statement(subject=root)
    (root / "a.log").write_text("")
    assert verify(statement, subject_path=root).differences[0].endswith("without what git ignores: a.log")
    (root / "gone").rename(root / "new")
    (root / "skills/tidy/SKILL.md").write_text("Other.")
    assert verify(statement, subject_path=root).differences[0].endswith("commit: gone, new, skills/tidy/SKILL.md")
