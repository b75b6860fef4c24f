import json
import shutil

import pytest

from context_report.sandbox import isolation_problem


@pytest.fixture(autouse=True)
def no_ledger_key(monkeypatch):
    for name in ("PLAN_AUDITOR_HMAC_KEY", "PLAN_AUDITOR_HMAC_KEY_FILE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def sandboxed():
    if problem := isolation_problem():
        pytest.skip(problem)


@pytest.fixture
def spec(examples, tmp_path):
    """Write the example's spec with one task, a quick oracle and these changes; None takes a key out."""
    folder = shutil.copytree(examples / "campaign", tmp_path / "spec")
    oracle = json.loads((folder / "oracles/double.json").read_text())
    oracle["protected"] = ["last.py"]
    oracle["steps"][0]["verify"] = [{"type": "run", "argv": ["grep", "-q", "2 . x", "double.py"]}]
    (folder / "oracles/double.json").write_text(json.dumps(oracle))
    document = json.loads((folder / "campaign.json").read_text())
    stratum = {"provenance": "caller-supplied", "transport": "managed"}
    document |= {"tasks": document["tasks"][:1], "strata": [stratum], "limits": {"retries": 0, "seconds": 60}}
    document["claim"] |= stratum

    def write(**changes):
        changed = {key: value for key, value in (document | changes).items() if value is not None}
        (folder / "campaign.json").write_text(json.dumps(changed))
        return folder / "campaign.json"

    write.document, write.folder = document, folder
    return write


@pytest.fixture
def external(spec):
    """A spec whose agent is this shell script, which reports its own usage."""

    def write(script, **changes):
        stratum = {"provenance": "caller-supplied", "transport": "external"}
        adapter = {"kind": "command", "version": "1", "command": ["sh", "-c", script]}
        return spec(**{"adapter": adapter, "strata": [stratum], "claim": spec.document["claim"] | stratum, **changes})

    return write
