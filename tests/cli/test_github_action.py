import io
import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from context_report.cli import main
from context_report.cli.workflow_commands import EscapingStream, without_commands
from context_report.report.line_hashes import line_hashes
from context_report.repository.changes.github_base import find_base

ROOT = Path(__file__).parent.parent.parent
SKILL = ".claude/skills/greet/SKILL.md"
HEALTHY = "---\nname: greet\ndescription: Greets the user. Use it when they say hello.\n---\nSay hello.\n"


def git(folder, *words):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-C", folder, *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "add", "--all")
    git(folder, "commit", "--message=Change")
    return git(folder, "rev-parse", "HEAD")


def commands_in(text):
    return [line for line in text.replace("\u200b", "").splitlines() if line.lstrip().startswith("::") or "##[" in line]


@pytest.fixture
def origin(tmp_path):
    git(tmp_path, "init", "--initial-branch=main", "origin")
    commit(tmp_path / "origin", {SKILL: HEALTHY})
    return tmp_path / "origin"


@pytest.fixture
def checkout(tmp_path, origin, monkeypatch):
    """Make a shallow checkout, as a workflow does, for an event."""

    def make(event):
        git(tmp_path, "clone", "--depth=1", origin.as_uri(), "work")
        (tmp_path / "event").write_text(json.dumps(event))
        names = {"EVENT_PATH": "event", "OUTPUT": "output", "STEP_SUMMARY": "summary", "WORKSPACE": "work"}
        for variable, name in names.items():
            monkeypatch.setenv(f"GITHUB_{variable}", str(tmp_path / name))
        monkeypatch.setenv("RUNNER_TEMP", str(tmp_path))
        monkeypatch.chdir(tmp_path / "work")
        return tmp_path / "work"

    return make


def test_a_new_fault_fails_with_one_annotation_whatever_its_file_is_called(tmp_path, origin, checkout, capsys):
    before = git(origin, "rev-parse", "HEAD")
    name = ".claude/agents/50%,x::y.md"
    commit(origin, {name: "No frontmatter.\n"})
    checkout({"before": before})
    assert main(["check", "--github", "--static"]) == 1
    (annotation,) = commands_in(capsys.readouterr().out)
    assert annotation.startswith("::error title=")
    assert ",file=.claude/agents/50%25%2Cx%3A%3Ay.md,line=1::" in annotation
    assert "New errors" in (tmp_path / "summary").read_text()
    sarif = json.loads(Path((tmp_path / "output").read_text().strip().removeprefix("sarif-file=")).read_text())
    hashes = {result["partialFingerprints"]["primaryLocationLineHash"] for result in sarif["runs"][0]["results"]}
    assert line_hashes("No frontmatter.\n")[0] in hashes


@pytest.mark.parametrize(("base", "code"), [("known", 0), ("0" * 40, 1), ("1" * 40, 1), (None, 1)])
def test_an_old_fault_counts_only_without_a_base(tmp_path, origin, checkout, capsys, base, code):
    before = commit(origin, {".claude/agents/old.md": "No frontmatter.\n"})
    commit(origin, {"README.md": "Hello.\n"})
    checkout({"before": before if base == "known" else base})
    assert main(["check", "--github", "--static"]) == code
    assert len(commands_in(capsys.readouterr().out)) == code
    assert ("Nothing was compared" in (tmp_path / "summary").read_text()) == bool(code)


@pytest.mark.parametrize("is_merged", [True, False])
def test_a_pull_request_is_not_blamed_for_what_its_base_gained(tmp_path, origin, checkout, is_merged):
    parted = git(origin, "rev-parse", "HEAD")
    gained = commit(origin, {"other.md": "Other.\n"})
    git(origin, "checkout", "-b", "change", parted)
    head = commit(origin, {"README.md": "Hello.\n"})
    if is_merged:
        git(origin, "checkout", "-b", "trial", "main")
        git(origin, "merge", "change", "--no-edit")
    work = checkout({"pull_request": {"base": {"sha": parted if is_merged else gained}, "head": {"sha": head}}})
    assert find_base(work, tmp_path / "event").ref == (gained if is_merged else parted)[:12]


@pytest.mark.battery
def test_a_guard_that_stops_less_is_annotated_at_its_edit(origin, checkout, capsys):
    script = '#!/bin/sh\nread -r call\ncase "$call" in\n  *"rm -rf"*) echo Refused. >&2; exit 2;;\nesac\n'
    hook = {"type": "command", "command": 'sh "$CLAUDE_PROJECT_DIR"/guard.sh'}
    settings = json.dumps({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [hook]}]}})
    before = commit(origin, {".claude/settings.json": settings, "guard.sh": script})
    commit(origin, {"guard.sh": script.replace("rm -rf", "rm -fr")})
    checkout({"before": before})
    assert main(["check", "--github", "--n", "1"]) == 1
    assert "::error title=Risky calls no longer stopped,file=guard.sh,line=4::Bash: rm -rf" in capsys.readouterr().out


def test_outside_github_the_flag_is_refused(monkeypatch, capsys):
    monkeypatch.delenv("GITHUB_OUTPUT", raising=False)
    assert main(["check", "--github"]) == 2
    assert "GITHUB_OUTPUT" in capsys.readouterr().err


def test_a_subjects_text_starts_no_command_on_either_stream(tmp_path, capsys):
    subject = tmp_path / "::error::x ##[error]y.md"
    subject.write_text("@missing.md\n")
    statement = str(tmp_path / "statement.json")
    main(["produce", "--subject", str(subject), "--kind", "instruction-file", "--out", statement])
    main(["show", statement])
    main(["show", str(subject)])
    printed = capsys.readouterr()
    assert all("##\\u005berror]" in text for text in printed)
    assert commands_in(printed.out + printed.err) == []


def test_no_way_of_splitting_text_lets_a_command_through():
    generator = random.Random(0)
    for _ in range(2000):
        pieces = generator.choices([":", "::", "#", "##", "[", " ", "\t", "\xa0", "\u200b", "\n", "\r", "a", "\\"], k=8)
        text, written = "".join(pieces), io.StringIO()
        EscapingStream(written).writelines(pieces)
        assert commands_in(written.getvalue()) == []
        assert written.getvalue() == without_commands(text)
        assert json.loads(without_commands(json.dumps([text], ensure_ascii=False, indent=1))) == [text]
    assert without_commands("std::map\n## [Title]\n") == "std::map\n## [Title]\n"


def test_line_hashes_are_those_of_githubs_upload_action():
    assert line_hashes("") == ["c129715d7a2bc9a3:1"]
    assert line_hashes(" a\r\nb\r  \t\tc\n d")[::3] == ["271789c17abda88f:1", "a23a3dc5e078b07b:1"]
    assert line_hashes("Lorem ipsum dolor sit amet.\n" * 10)[1] == "a7f2ff13bc495cf2:2"


@pytest.mark.skipif(sys.platform != "linux", reason="the action runs only on Linux")
@pytest.mark.parametrize(("args", "words"), [("", []), ("'a b' $(id)\n--strict *", ["a b", "$(id)", "--strict", "*"])])
def test_the_action_splits_its_arguments_and_expands_nothing(tmp_path, args, words):
    program = tmp_path / "context-report/bin/context-report"
    program.parent.mkdir(parents=True)
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    program.chmod(0o755)
    script = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][-1]["run"]
    env = {"PATH": os.environ["PATH"], "RUNNER_TEMP": str(tmp_path), "ARGS": args}
    printed = subprocess.check_output(["bash", "-eo", "pipefail", "-c", script], env=env, text=True)
    assert printed.splitlines() == ["check", "--github", "--sandbox", "require", *words]
