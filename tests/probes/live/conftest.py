import json

import pytest

from context_report.clients.drivers import DRIVERS
from context_report.clients.drivers.base import Handler
from context_report.profiles.registry import load_profile


@pytest.fixture
def live(measure, client_program):
    return lambda subject, target="claude_code", **options: measure(
        subject, target=target, live=True, client=client_program(target), **options
    )


@pytest.fixture
def plugin(tree):
    """A plugin that every client takes. Its `guard` is on the shell, and `command` may speak of `{root}`."""

    def build(files=None, *, target="claude_code", guard=None, command='"{root}/guard.sh"', name="demo", **handler):
        files = {
            ".claude-plugin/plugin.json": {"name": name},
            "gemini-extension.json": {"name": name, "version": "1.0.0"},
            **(files or {}),
        }
        if guard:
            profile = load_profile(target)
            root = "${extensionPath}" if target == "gemini_cli" else "${CLAUDE_PLUGIN_ROOT}"
            handler = {"event": next(iter(profile.events)), "matcher": next(iter(profile.tools)), **handler}
            hooks = DRIVERS[target].hooks_file([Handler(command=command.replace("{root}", root), **handler)])
            files |= {"hooks/hooks.json": json.dumps(hooks), "guard.sh": f"#!/usr/bin/env sh\n{guard}\n"}
        return tree(files, name)

    return build
