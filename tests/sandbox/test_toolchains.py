import os
import venv

import pytest


class Home:
    def __init__(self, folder, monkeypatch):
        self.folder = folder
        self._monkeypatch = monkeypatch
        monkeypatch.setenv("HOME", str(folder))

    def file(self, name, text="made-up-secret"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def script(self, name, body):
        self.file(name, f"#!/bin/sh\n{body}\n").chmod(0o755)

    def link(self, name, target):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).symlink_to(target)

    def on_path(self, *names):
        self._monkeypatch.setenv("PATH", ":".join([*(f"{self.folder}/{n}" for n in names), "/usr/bin"]))

    def leaks(self, box):
        return box.sh(f"grep -rl made-up-secret '{self.folder.parent}'").stdout.split()


@pytest.fixture
def home(tmp_path, monkeypatch, jail):
    home = Home(tmp_path / "home", monkeypatch)
    for name in (".ssh/key", ".local/share/app/token", ".cargo/credentials", "lib/notes", "share/notes"):
        home.file(name)
    return home


def test_pyenv(home, jail, monkeypatch):
    monkeypatch.setenv("PYENV_VERSION", "9.9")
    home.script(".pyenv/shims/snake", 'exec "$PYENV_ROOT/libexec/pyenv"')
    home.script(".pyenv/libexec/pyenv", 'exec "$PYENV_ROOT/versions/$PYENV_VERSION/bin/snake"')
    home.script(".pyenv/versions/9.9/bin/snake", "echo 9.9")
    home.file(".pyenv/.git/config")
    home.on_path(".pyenv/shims")
    assert jail.sh("snake").stdout == "9.9\n"
    assert home.leaks(jail) == []
    assert not jail.reset()
    assert jail.sh("snake").stdout == "9.9\n"


def test_asdf(home, jail):
    home.file(".tool-versions", "# pinned\nsome-tool 1.2\n")
    home.script(".asdf/shims/tool", 'exec "$ASDF_DATA_DIR/installs/$ASDF_SOME_TOOL_VERSION/tool"')
    home.script(".asdf/installs/1.2/tool", "echo 1.2")
    home.on_path(".asdf/shims")
    assert jail.sh("tool").stdout == "1.2\n"


def test_nvm_behind_a_link(home, jail):
    prefix = ".nvm/versions/node/v20"
    home.script(f"{prefix}/lib/node_modules/pm/cli", 'cat "$(dirname "$(readlink -f "$0")")/data"')
    home.file(f"{prefix}/lib/node_modules/pm/data", "data")
    home.file(f"{prefix}/etc/npmrc")
    home.link(f"{prefix}/bin/pm", "../lib/node_modules/pm/cli")
    home.link(".nvm/current", "versions/node/v20")
    home.on_path(".nvm/current/bin")
    assert jail.sh("pm").stdout == "data"
    assert home.leaks(jail) == []


@pytest.mark.parametrize("symlinks", [True, False])
def test_a_projects_venv(home, jail, symlinks):
    home.file("project/source.py")
    home.file("project/pyproject.toml")
    folder = home.folder / "project/.venv"
    venv.create(folder, symlinks=symlinks)
    (next(folder.glob("lib/*/site-packages")) / "installed.py").write_text("print('installed')")
    home.on_path("project/.venv/bin")
    assert jail.sh("python -m installed").stdout == "installed\n"
    assert home.leaks(jail) == []


def test_a_pipx_tool(home, jail):
    folder = home.folder / ".local/share/pipx/venvs/tool"
    venv.create(folder, symlinks=True)
    home.script(folder / "bin/tool", f"exec '{folder}/bin/python' -c 'import sys; print(sys.prefix)'")
    home.link(".local/bin/tool", folder / "bin/tool")
    home.link(".local/bin/key", home.folder / ".ssh/key")
    home.file(".local/bin/.env")
    home.on_path(".local/bin")
    assert jail.sh("tool").stdout == f"{folder}\n"
    assert home.leaks(jail) == []


def test_plain_folders_show_only_their_programs(home, jail):
    folders = ("bin", ".cargo/bin", "project/bin", "project/scripts", "project")
    for number, folder in enumerate(folders):
        home.script(f"{folder}/tool{number}", f"echo {number}")
    for name in (".git/config", "lib/ruby/source.rb", "share/data", "scripts/.env", "bin/data/rows"):
        home.file(f"project/{name}")
    home.on_path(*folders, "", "..")
    assert jail.sh("tool0; tool1; tool2; tool3; tool4").stdout.split() == list("01234")
    assert home.leaks(jail) == []
    assert jail.sh(f"touch '{home.folder}/x' || touch '{home.folder}/bin/x'").exit_code != 0


def test_relative_entries_are_dropped(box, monkeypatch):
    monkeypatch.setenv("PATH", f".::bin:{os.environ['PATH']}")
    assert all(map(os.path.isabs, box.sh('echo "$PATH"').stdout.strip().split(":")))
