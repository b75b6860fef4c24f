import platform
import sys

import pytest

from context_report._util.system_packages import how_to_install


@pytest.mark.parametrize(
    ("system", "program", "advice"),
    [
        ({"ID": "pop", "ID_LIKE": "ubuntu debian"}, "node", "`sudo apt install nodejs npm`"),
        ({"ID": "debian"}, "uv", "`sudo apt install pipx && pipx install uv`"),
        ({"ID": "rocky", "ID_LIKE": "rhel centos fedora"}, "bubblewrap", "`sudo dnf install bubblewrap`"),
        ({"ID": "arch"}, "jq", "`sudo pacman -S jq`"),
        ({"ID": "nixos"}, "jq", "Install jq with your package manager."),
        ("darwin", "node", "`brew install node`"),
        ("win32", "git", "`winget install --exact --id Git.Git`"),
    ],
)
def test_the_advice_fits_the_system(system, program, advice, monkeypatch):
    def os_release():
        if isinstance(system, str):
            raise FileNotFoundError
        return system

    with monkeypatch.context() as patch:
        patch.setattr(platform, "freedesktop_os_release", os_release)
        patch.setattr(sys, "platform", system if isinstance(system, str) else "linux")
        given = how_to_install(program)
    assert advice in given
