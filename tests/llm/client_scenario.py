"""Runs inside the sandbox: the claude-cli provider, the real client and a loopback model. JSON in and out."""

import json
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from context_report.llm.protocol import Model, Prompt
from context_report.llm.registry import open_provider
from tests.llm import fake_apis


def play(program, steps, prompts, settings, cwd, key, control):
    with fake_apis.FakeApi(*(getattr(fake_apis, kind)(**fields) for kind, fields in steps)) as api:
        os.environ.update(ANTHROPIC_BASE_URL=api.url, ANTHROPIC_API_KEY=key, CLAUDE_CODE_MAX_RETRIES="1")
        if control:
            env = {**os.environ, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
            subprocess.run([program, "-p"], input=prompts[0].encode(), cwd=cwd, env=env, capture_output=True)
            answers = []
        else:
            provider = open_provider(Model("claude-cli", "m", client=program, **settings), cwd=cwd and Path(cwd))
            answers = provider.answer([Prompt(text) for text in prompts])
    return {
        "answers": [asdict(answer) for answer in answers],
        "requests": [request.body for request in api.requests],
        "ran": sorted(path.name for path in Path("/tmp").glob("ran-*")),
        "sessions": [path.name for path in Path.home().glob(".claude/projects/*/*.jsonl")],
    }


if __name__ == "__main__":
    json.dump(play(**json.load(sys.stdin)), sys.stdout)
