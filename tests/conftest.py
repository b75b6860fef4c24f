import base64
import json
import os
import re
import sys
from importlib.machinery import PathFinder
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519
from hypothesis import settings

from context_report import produce_statement, validate
from context_report.cli import main
from context_report.clients.drivers import DRIVERS
from context_report.sandbox import isolation_problem
from context_report.sandbox.choice import BACKEND_VARIABLE
from context_report.statement.finding_ids import find_finding

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

_CREDENTIAL = re.compile(r"^(ANTHROPIC|CLAUDE|OPENAI|CODEX|COPILOT|GEMINI|GOOGLE|CURSOR)|(API_KEY|_TOKEN)$")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark every test that drives a real client as slow, apart from the smoke tests."""
    for item in items:
        if "client_program" in item.fixturenames and not item.get_closest_marker("smoke"):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def no_credentials(monkeypatch):
    """No test may see a model's key or a client's settings."""
    for name in list(os.environ):
        if _CREDENTIAL.search(name):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def no_battery(request, monkeypatch):
    """The battery takes seconds for each guard, so only a test that is marked `battery` finds guards to show it to."""
    if not request.node.get_closest_marker("battery"):
        monkeypatch.setattr("context_report.probes.guard.guards_of", lambda artifact: [])


@pytest.fixture
def tree(tmp_path):
    """Write files and return their folder. A dict or list is JSON; text that starts with `#!` is executable."""

    def write(files, name="subject"):
        folder = tmp_path / name
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            file = folder / path
            file.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, dict | list):
                content = json.dumps(content, indent=2)
            data = content.encode() if isinstance(content, str) else content
            file.write_bytes(data)
            file.chmod(0o755 if data.startswith(b"#!") else 0o644)
        return folder

    return write


def _is_registered(finding):
    registered = find_finding(finding["id"])
    overruled = finding["severity"] == "note" and "the client did not bear it out" in finding["message"]
    return registered is not None and ("error" if overruled else finding["severity"]) in registered.severities


class Report:
    """A statement that is valid, has no Error row and has only registered findings, by attribute."""

    def __init__(self, statement):
        assert validate(statement) == []
        self.statement = statement
        self.rows = {row["attribute"]: row for row in statement["predicate"]["attributes"]}
        assert [name for name, row in self.rows.items() if row["result"] == "Error"] == []
        own_rows = [name for name in self.rows if not name.startswith("x-")]
        assert [finding for finding in self.findings(*own_rows) if not _is_registered(finding)] == []

    def __getitem__(self, attribute):
        return self.rows[attribute]

    def result(self, attribute):
        return self.rows[attribute]["result"]

    def values(self, attribute):
        return self.rows[attribute]["values"]

    def findings(self, *attributes):
        rows = [self.rows[name] for name in attributes or self.rows]
        return [finding for row in rows for finding in row.get("values", {}).get("findings", [])]

    def alarms(self, *attributes):
        """{id: severity} of the errors and warnings, in the rows named or in all."""
        ordered = sorted(self.findings(*attributes), key=lambda finding: finding["severity"], reverse=True)
        return {finding["id"]: finding["severity"] for finding in ordered if finding["severity"] != "note"}


@pytest.fixture
def measure():
    return lambda subject, **options: Report(produce_statement(subject=subject, **{"n": 1, **options}))


@pytest.fixture
def vectors():
    return lambda name: json.loads((Path(__file__).parent / "vectors" / f"{name}.json").read_text(encoding="utf-8"))


@pytest.fixture
def vector_subject(tree):
    """Build the inline tree of a vector, and return the path of its subject."""

    def build(case, name):
        files = {
            path: base64.b64decode(content["base64"]) if isinstance(content, dict) else content
            for path, content in case["files"].items()
        }
        folder = tree(files, name)
        for path in case.get("emptyDirs", ()):
            (folder / path).mkdir(parents=True)
        for path in case.get("executable", ()):
            (folder / path).chmod(0o755)
        for path, target in case.get("symlinks", {}).items():
            (folder / path).symlink_to(target)
        return folder / case["subject"]

    return build


@pytest.fixture
def uninstall(monkeypatch):
    """Make libraries look as if they were not installed, until the test ends."""

    def hide(*libraries):
        find_spec = PathFinder.find_spec
        monkeypatch.setattr(
            PathFinder, "find_spec", lambda name, *rest: None if name in libraries else find_spec(name, *rest)
        )
        for name in libraries:
            monkeypatch.delitem(sys.modules, name, raising=False)

    return hide


@pytest.fixture
def examples():
    return Path(__file__).parent.parent / "examples"


@pytest.fixture
def cli(capsys):
    """Run a command, and return its exit code, stdout and stderr."""

    def run(*arguments):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return run


def _installed_client(target):
    """Only the copy that `make clients` installed is ever run, never one that is on PATH."""
    program = Path(__file__).parent.parent / "clients/node_modules/.bin" / DRIVERS[target].program
    if not program.exists():
        pytest.skip(f"needs the real {program.name}; `make clients` installs it")
    if problem := isolation_problem():
        pytest.skip(problem)
    return program


@pytest.fixture
def client_program():
    """From a target to the path of its real client. The test is skipped if that is not installed."""
    return _installed_client


@pytest.fixture
def use_backend(monkeypatch, tmp_path_factory):
    """Choose the sandbox's backend by name, or skip the test. srt is the copy that `make clients` installed."""

    def use(name):
        if name == "srt":
            program = Path(__file__).parent.parent / "clients/node_modules/.bin/srt"
            if not program.exists():
                pytest.skip("needs srt; `make clients` installs it")
            folder = tmp_path_factory.getbasetemp() / "srt-bin"  # The clients beside it must stay off PATH.
            if not folder.exists():
                folder.mkdir()
                (folder / "srt").symlink_to(program.resolve())
            monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
        monkeypatch.setenv(BACKEND_VARIABLE, name)
        if problem := isolation_problem():
            pytest.skip(problem)

    return use


@pytest.fixture
def keys(tmp_path):
    """Write a key pair, and give the paths of its private and its public half."""

    def write(name="key", key=None, encryption=None):
        key, pem = key or ed25519.Ed25519PrivateKey.generate(), serialization.Encoding.PEM
        private, public = tmp_path / f"{name}.pem", tmp_path / f"{name}.pub.pem"
        form = serialization.PrivateFormat.PKCS8
        private.write_bytes(key.private_bytes(pem, form, encryption or serialization.NoEncryption()))
        public.write_bytes(key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo))
        return private, public

    return write
