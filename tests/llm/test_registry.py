import subprocess
import sys

import pytest

from context_report._util.errors import InputError, UnavailableError
from context_report.llm.protocol import Model, Prompt
from context_report.llm.registry import is_known, open_provider

ECHO = """
from context_report.llm.protocol import Answer

class Echo:
    concurrency = batch = 1

    def __init__(self, model):
        self.model = model

    def answer(self, prompts):
        return [Answer(f"{self.model.id}: {prompt.text}") for prompt in prompts]
"""


@pytest.fixture
def added(tree, monkeypatch):
    entries = "[context_report.providers]\necho = echo_provider:Echo\nbroken = absent_provider:Provider\n"
    files = {
        "echo_provider.py": ECHO,
        "echo-1.dist-info/METADATA": "Name: echo\nVersion: 1\n",
        "echo-1.dist-info/entry_points.txt": entries,
    }
    monkeypatch.syspath_prepend(tree(files))


def test_an_unknown_provider_is_unavailable():
    assert is_known("transformers")
    assert not is_known("oracle")
    with pytest.raises(UnavailableError, match="anthropic, claude-cli, openai-compatible, transformers"):
        open_provider(Model("oracle", "m"))


def test_no_sdk_is_imported_before_it_is_needed():
    modules = ", ".join(f"context_report.llm.{name}" for name in ("registry", "local", "chat_api", "messages_api"))
    code = f"import sys, {modules}; sys.exit(bool(sys.modules.keys() & {{'anthropic', 'openai', 'torch'}}))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_package_adds_a_provider(added):
    assert is_known("echo")
    assert open_provider(Model("echo", "m", revision="any")).answer([Prompt("hello")])[0].text == "m: hello"
    with pytest.raises(UnavailableError, match="ModuleNotFoundError"):
        open_provider(Model("broken", "m"))


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (Model("anthropic", " "), "empty id"),
        (Model("anthropic", "m", max_tokens=0), "maxTokens is 0"),
        (Model("anthropic", "m", concurrency=-1), "concurrency is -1"),
        (Model("anthropic", "m", temperature=float("nan")), "temperature is nan"),
        (Model("anthropic", "m", revision="main"), "revision has no meaning .* use transformers"),
        (Model("claude-cli", "m", temperature=0), "temperature has no meaning"),
        (Model("transformers", ".", revision="main"), "a folder has no revision"),
        (Model("transformers", "m", api_key_env="KEY"), "apiKeyEnv has no meaning"),
    ],
)
def test_a_setting_that_makes_no_sense_is_refused(model, words):
    with pytest.raises(InputError, match=words):
        open_provider(model)


@pytest.mark.parametrize("provider", ["anthropic", "echo"])
def test_only_the_client_has_a_workdir(added, provider, tmp_path):
    with pytest.raises(InputError, match=r"workdir .* use claude-cli"):
        open_provider(Model(provider, "m"), cwd=tmp_path)


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(UnavailableError, match=r'pip install .*\[local\]"'):
        open_provider(Model("transformers", "m"))
