from contextlib import ExitStack

import pytest

from tests.efficacy.scripted import KEY, MODEL, PRINT, STYLE, serve, tasks
from tests.llm.fake_apis import FakeApi


@pytest.fixture
def manifest(tree):
    """Write a manifest of twelve calls, with these keys changed, and give its path. None takes a key out."""

    def write(files=(), name="study", **changes):
        document = {
            "contextReportRun": "v0.2",
            "subjects": [{"id": "style", "path": "style.md", "kind": "instruction-file"}],
            "target": {"name": "claude_code"},
            "models": [MODEL],
            "tasks": tasks(3, PRINT),
            "arms": {"nPerArm": 2},
            "out": "out",
            **changes,
        }
        kept = {key: value for key, value in document.items() if value is not None}
        return tree({"style.md": STYLE, "run.json": kept, **dict(files)}, name) / "run.json"

    return write


@pytest.fixture
def api(monkeypatch):
    """Start a loopback API, and point the provider `anthropic` at it."""

    def start(*steps):
        server = stack.enter_context(FakeApi(*steps or [serve]))
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        return server

    with ExitStack() as stack:
        yield start
