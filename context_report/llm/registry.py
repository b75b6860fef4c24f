"""Opens a provider by its name, whether it is built in or added through an entry point."""

import importlib
import math
import os
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path

from context_report._util.errors import ContextReportError, InputError, UnavailableError
from context_report.llm.protocol import Model, Provider

ENTRY_POINT_GROUP = "context_report.providers"

# Named and not imported, so that a run pays for the one SDK that it uses.
_BUILT_IN = {
    "anthropic": ("messages_api", "MessagesProvider"),
    "claude-cli": ("claude_cli", "ClaudeCliProvider"),
    "openai-compatible": ("chat_api", "ChatProvider"),
    "transformers": ("local", "LocalProvider"),
}

# A setting that was silently ignored would be recorded as a condition of a run that it never touched.
_SETTINGS_TAKEN = {
    "anthropic": {"baseUrl", "apiKeyEnv", "temperature", "timeout"},
    "claude-cli": {"client", "workdir"},
    "openai-compatible": {"baseUrl", "apiKeyEnv", "temperature", "timeout"},
    "transformers": {"revision", "temperature"},
}


def is_known(provider: str) -> bool:
    """Say whether a provider is built in or added by an installed package. Nothing is loaded to find out."""
    return provider in _BUILT_IN or provider in _added().names


def open_provider(model: Model, *, cwd: Path | None = None) -> Provider:
    """Make a provider ready, with no call to its model. `cwd` is the folder that `claude-cli` starts in.

    UnavailableError says what this machine lacks, and InputError which setting makes no sense.
    """
    if not is_known(model.provider):
        known = ", ".join(sorted({*_BUILT_IN, *_added().names}))
        raise UnavailableError(
            f"there is no provider {model.provider!r}. Use one of {known}, or install a package that adds it"
        )
    check_settings(model, cwd)
    if model.provider not in _BUILT_IN:
        return _open_added(model)
    module, name = _BUILT_IN[model.provider]
    make: Callable[..., Provider] = getattr(importlib.import_module(f"{__package__}.{module}"), name)
    return make(model) if cwd is None else make(model, cwd)


def with_local_weights(model: Model, base: Path) -> Model:
    """Return a `transformers` model whose id names a folder in `base` with that folder's path as its id.

    Any other model is returned as it is.
    """
    folder = base / model.id
    if model.provider == "transformers" and os.path.isdir(folder):
        return replace(model, id=str(folder))
    return model


def _added() -> EntryPoints:
    return entry_points(group=ENTRY_POINT_GROUP)


def _open_added(model: Model) -> Provider:
    entry = _added()[model.provider]
    try:
        make: Callable[[Model], Provider] = entry.load()
        return make(model)
    except ContextReportError:
        raise
    except Exception as error:
        # Only the type: we can't know which of its words are secret.
        raise UnavailableError(
            f"provider {model.provider!r} ({entry.value}) raised {type(error).__name__} as it started. "
            "Repair or reinstall the package that adds it"
        ) from error


def check_settings(model: Model, cwd: Path | None = None) -> None:
    """Raise `InputError` for a setting that is out of range, or that the model's provider would ignore."""
    if not model.id.strip():
        raise InputError(f"a model of provider {model.provider} has an empty id. Name the model")
    for name, count in (("maxTokens", model.max_tokens), ("concurrency", model.concurrency)):
        if count is not None and count < 1:
            raise InputError(f"{model.label}: {name} is {count}. Make it 1 or more")
    if model.temperature is not None and not 0 <= model.temperature < math.inf:
        raise InputError(f"{model.label}: temperature is {model.temperature}. Make it 0 or more")
    if model.timeout is not None and not 0 < model.timeout < math.inf:
        raise InputError(f"{model.label}: timeout is {model.timeout}. Make it a number of seconds above 0")
    given = {
        "baseUrl": model.base_url,
        "apiKeyEnv": model.api_key_env,
        "revision": model.revision,
        "temperature": model.temperature,
        "client": model.client,
        "timeout": model.timeout,
        "workdir": cwd,
    }
    takes = _SETTINGS_TAKEN.get(model.provider, given.keys() - {"workdir"})
    for name, value in given.items():
        if value is not None and name not in takes:
            takers = " or ".join(provider for provider, settings in _SETTINGS_TAKEN.items() if name in settings)
            raise InputError(f"{model.label}: {name} has no meaning for this provider. Remove it, or use {takers}")
