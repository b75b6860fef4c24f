import os

import pytest

from context_report.ledger import Key


@pytest.fixture(autouse=True)
def no_keys(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("PLAN_AUDITOR_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture
def key():
    return Key(b"k" * 32)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state/ledger.jsonl"
