import json
import random
import shutil
import signal
import subprocess
import sys

import pytest

from context_report import InputError, check, fix
from context_report.cli import main
from context_report.repository.fixing import json_text
from context_report.repository.fixing.changes import Change, FileState
from context_report.repository.fixing.commands import with_quoted_roots, with_rooted_script

MANIFEST = {"name": "tidy", "version": "1.0.0", "description": "Tidies."}
PLUGIN = {".claude-plugin/plugin.json": MANIFEST}
SKILL = "---\nname: tidy\ndescription: Tidies up.\n---\nTidy up."
SCRIPT = "#!/bin/sh\ncat >/dev/null\n"
COMMAND = '"${CLAUDE_PLUGIN_ROOT}/run.sh"'


def hooks(event="PreToolUse", matcher="Bash", **handler):
    return {"hooks": {event: [{"matcher": matcher, "hooks": [{"type": "command", **handler, "command": COMMAND}]}]}}


def state(root):
    files = [path for path in root.rglob("*") if path.is_file() and ".git" not in path.parts]
    return {path.relative_to(root).as_posix(): (path.read_bytes(), path.stat().st_mode & 0o100) for path in files}


@pytest.mark.parametrize(
    ("broken", "mended"),
    [
        (hooks()["hooks"], hooks()),
        (hooks("pretooluse"), hooks()),
        (hooks(timeout=5000), hooks(timeout=5)),
        (hooks(matcher=["Edit", "Write"]), hooks(matcher="Edit|Write")),
        (hooks(matcher="bash"), hooks()),
        (hooks(matcher="Bash(git push*)"), hooks(**{"if": "Bash(git push*)"})),
    ],
)
def test_a_hooks_file_is_mended_in_its_own_formatting(repo, broken, mended):
    def text(data):
        return json.dumps(data, indent="\t").replace("\n", "\r\n").encode()

    root = repo({**PLUGIN, "run.sh": SCRIPT, "hooks/hooks.json": text(broken)})
    assert len(fix(static=True).mended) == 1
    assert (root / "hooks/hooks.json").read_bytes() == text(mended)


def test_faults_that_hide_each_other_are_all_mended_and_the_patch_does_the_same(repo, tmp_path, capsysbinary):
    events = json.dumps(hooks()["hooks"]).replace('\\"', "")
    skill = "\ufeff" + SKILL.replace("Tidies up.", 'Use when: it is "untidy".')
    script = SCRIPT.replace("\n", "\r\n")
    root = repo({**PLUGIN, "hooks/hooks.json": events, "run.sh": script, "skills/tidy é/skill.md": skill})
    (root / "run.sh").chmod(0o644)
    before, patched = state(root), shutil.copytree(root, tmp_path / "patched")

    assert main(["check", "--fix", "--dry-run"]) == 0
    assert state(root) == before
    subprocess.run(["git", "apply"], input=capsysbinary.readouterr().out, cwd=patched, check=True)

    mended = {each.finding for each in fix().mended}
    assert mended >= {"hooks-wrapper", "script-not-executable", "script-crlf", "path-with-space", "skill-file-name"}
    assert state(root) == state(patched)
    assert json.loads((root / "hooks/hooks.json").read_text()) == hooks()
    assert not fix().mended
    assert check(n=1).exit_code() == 0


def test_a_repair_that_harms_another_client_is_withheld(repo):
    files = {"gemini-extension.json": MANIFEST, "hooks/hooks.json": hooks("SessionStart", "startup", timeout=5)}
    root = repo({**PLUGIN, **files, "run.sh": SCRIPT})
    before = state(root)
    [attempt] = fix(".", targets="gemini", static=True).withheld
    assert attempt.objection == "in Claude Code, it would cause timeout-unit"
    assert state(root) == before
    assert "no number suits both" in " ".join(repr(check(static=True)).split())


def test_a_hook_that_would_block_everything_is_not_revived(repo):
    root = repo({**PLUGIN, "hooks/hooks.json": hooks(), "run.sh": SCRIPT + "echo No >&2; exit 2\n"})
    (root / "run.sh").chmod(0o644)
    result = fix()
    assert (len(result.mended), len(result.withheld)) == (0, 1)


def test_the_screen_offers_it_and_a_waived_finding_is_left(repo):
    root = repo({**PLUGIN, "skills/tidy/skill.md": SKILL})
    assert "context-report check --fix" in repr(check())
    (root / "context-report.toml").write_text('[[waive]]\nid = "skill-file-name"\nreason = "Known."\n')
    assert "--fix" not in repr(check())
    assert not fix().mended


def test_nothing_is_written_outside_the_root_or_over_a_file(tree):
    outside = tree({"run.sh": SCRIPT}, "outside")
    root = tree({"a": "one", "b": "two"})
    (root / "link").symlink_to(outside)
    assert FileState.read(root, "link/run.sh") is None
    old = FileState.read(root, "a")
    for path in ("b", "link/a"):
        with pytest.raises(InputError):
            Change(old, FileState(path, old.content, old.mode)).write(root)
    assert [(root / name).read_text() for name in "ab"] == ["one", "two"]


def test_a_kill_in_the_middle_of_a_write_leaves_the_file_whole(tree):
    root = tree({"a": "old"})
    program = """
import os, pathlib, signal
from context_report.repository.fixing.changes import Change, FileState
os.fsync = lambda descriptor: os.kill(os.getpid(), signal.SIGKILL)
old = FileState.read(pathlib.Path(), "a")
Change(old, FileState("a", b"new", old.mode)).write(pathlib.Path())
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=root, check=False).returncode == -signal.SIGKILL
    assert (root / "a").read_text() == "old"


def test_only_bare_roots_and_the_script_s_own_path_are_rewritten():
    assert with_quoted_roots('sh $R/a.sh "$R/b" ${R}/*.c $X', ["R"]) == 'sh "$R/a.sh" "$R/b" "${R}/"*.c $X'
    assert with_rooted_script("sh ./a.sh a.sh", "${R}", lambda path: path == "a.sh") == 'sh "${R}/a.sh" a.sh'


def test_json_edits_change_only_what_they_name():
    chance = random.Random(0)
    for _ in range(100):
        keys = chance.sample(["a", "é", 'q"', "//", "", "\\"], chance.randint(1, 4))
        data = {key: chance.choice([-1.5e-9, None, "}\n,", [1, {}], {"a": True}]) for key in keys}
        content = json.dumps(data, indent=chance.choice([None, 0, 4]), ensure_ascii=chance.random() < 0.5).encode()
        top, key = json_text.parse(content), chance.choice(keys)
        member = top.members[key]
        assert json.loads(json_text.wrapped(top, "all", keys)) == {"all": data}
        assert json.loads(json_text.spliced(content, [member.followed_by("new", 1)])) == {**data, "new": 1}
        del data[key]
        assert json.loads(json_text.spliced(content, [member.removed()])) == data
