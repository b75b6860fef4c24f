"""The ways to a model in one command: its provider, a caller's asker, or a real client in front of it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report.efficacy.calls import AskerProvider
from context_report.llm.protocol import Model, Provider
from context_report.llm.registry import is_known, open_provider, with_local_weights

AskerFactory = Callable[..., Any]


def check_judge(model: Model) -> None:
    """Raise `InputError` if the judge's provider is unknown."""
    if not is_known(model.provider):
        raise InputError(f"the judge's provider, {model.provider}, is not one that can be called")


class ModelAccess:
    """A provider is opened when there is a call to make of it, and only the last one is held: it can be large."""

    def __init__(self, factory: AskerFactory | None, base: Path) -> None:
        self._factory, self._base = factory, base
        self._held: tuple[tuple[Model, Path | None], Provider] | None = None

    def subject(self, model: Model, cwd: Path | None = None) -> Provider:
        """Raises `UnavailableError` if this machine cannot reach the model."""
        if self._held is None or self._held[0] != (model, cwd):
            self._held = None
            self._held = (model, cwd), self._open(model, cwd, effort=None)
        return self._held[1]

    def judge(self, model: Model) -> Provider:
        """Open the provider of a judge."""
        check_judge(model)
        return self._open(model, None, effort="low")

    def _open(self, model: Model, cwd: Path | None, effort: str | None) -> Provider:
        if self._factory and is_known(model.provider):
            return AskerProvider(self._factory(model, effort=effort, cwd=cwd))
        return open_provider(with_local_weights(model, self._base), cwd=cwd)
