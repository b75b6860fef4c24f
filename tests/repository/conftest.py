import subprocess

import pytest


@pytest.fixture
def repo(tree, monkeypatch):
    """Write files into a new git repository, and work in it."""

    def make(files):
        root = tree(files, "repo")
        subprocess.run(["git", "init", "-q", root], check=True)
        monkeypatch.chdir(root)
        return root

    return make
