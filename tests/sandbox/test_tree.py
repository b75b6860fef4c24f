import os
import sys
import time

import pytest

from context_report.sandbox import SandboxError

LISTING = "find . -printf '%p %y %m %l\\n' | sort; cat folder/file"


@pytest.fixture
def seeded(box):
    (box.seed / "folder").mkdir()
    (box.seed / "folder/file").write_text("seed")
    (box.seed / "folder/file").chmod(0o755)
    (box.seed / "link").symlink_to("folder")
    (box.seed / "dangling").symlink_to("/no/such/place")
    (box.seed / os.fsdecode(b"caf\xe9")).touch()
    (box.seed / "sealed").mkdir()
    (box.seed / "sealed/inner").touch(0o444)
    (box.seed / "sealed").chmod(0o555)
    assert not box.reset()
    return box


def test_the_copy_keeps_modes_and_links(seeded):
    lines = set(seeded.sh(LISTING).stdout.splitlines())
    assert {"./folder/file f 755 ", "./sealed d 555 ", "./dangling l 777 /no/such/place"} <= lines
    assert {"./home d 755 ", "./tmp d 755 ", "./caf\ufffd f 644 "} <= lines
    assert not seeded.reset()


@pytest.mark.parametrize(
    "script",
    [
        "printf SEED > folder/file",
        "rm folder/file",
        "rm -r folder; ln -s sealed folder",
        "rm link; mkdir link; touch link/x",
        "touch ~/x",
        "rmdir tmp",
        "mkfifo pipe",
        r"""touch "$(printf '\377')" """,
        "mkdir -p a/b; chmod 000 a/b a folder/file folder .",
        f"'{os.path.realpath(sys.executable)}' -c "
        '\'import os\nfor _ in range(3000): os.mkdir("deep"); os.chdir("deep")\'',
    ],
)
def test_reset_undoes(seeded, script):
    before = seeded.sh(LISTING).stdout
    assert seeded.sh(script, timeout=60).exit_code == 0
    assert (seeded.seed / "folder/file").read_text() == "seed"
    assert seeded.reset()
    assert seeded.sh(LISTING).stdout == before
    assert not seeded.reset()


def test_reset_leaves_unchanged_files_alone(seeded):
    time.sleep(0.05)  # A file that was only just written is copied once more.
    seeded.reset()
    before = seeded.sh("stat -c '%i %z' folder/file; touch other").stdout
    seeded.reset()
    assert seeded.sh("stat -c '%i %z' folder/file").stdout == before


def test_the_seed_can_change(seeded):
    (seeded.seed / "folder/file").write_text("SEED")
    (seeded.seed / "new").write_text("new")
    (seeded.seed / "link").unlink()
    assert not seeded.reset()
    assert seeded.sh("cat folder/file new; test -L link && echo link").stdout == "SEEDnew"


def test_our_own_edits_are_undone_but_are_not_a_commands_doing(seeded):
    before = seeded.sh(LISTING).stdout
    seeded.write(f"{seeded.root}/a/b/tool", b"#!/bin/sh\necho tool", executable=True)
    seeded.write(f"{seeded.root}/dangling", b"1")
    seeded.write(f"{seeded.root}/sealed/inner", b"2")
    seeded.write(f"{seeded.root}/link/file", b"3")
    assert seeded.sh("a/b/tool; cat dangling sealed/inner folder/file").stdout == "tool\n123"
    seeded.remove(f"{seeded.root}/folder")
    seeded.remove(f"{seeded.root}/absent")
    assert seeded.sh("test -e folder").exit_code == 1
    assert not seeded.reset()
    assert seeded.sh(LISTING).stdout == before


@pytest.mark.parametrize("path", ["out/file", "../file", "."])
def test_edits_stay_under_root(box, tmp_path, path):
    (tmp_path / "file").write_text("mine")
    (box.seed / "out").symlink_to(tmp_path)
    with pytest.raises(SandboxError, match="not under"):
        box.write(f"{box.root}/{path}", b"")
    with pytest.raises(SandboxError, match="not under"):
        box.remove(f"{box.root}/{path}")
    assert (tmp_path / "file").read_text() == "mine"


def test_closing_leaves_nothing(seeded):
    seeded.sh("mkdir -p a/b; chmod 000 a/b a")
    seeded.close()
    assert not seeded.seed.parents[1].exists()
    with pytest.raises(SandboxError, match="closed"):
        seeded.reset()
