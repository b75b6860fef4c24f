"""The ways to a model in one command: its provider, a caller's asker, or a real client in front of it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from context_report.artifacts.model import Artifact
from context_report.artifacts.reading import read_artifact
from context_report.artifacts.source import Source
from context_report.efficacy.calling import AskerProvider
from context_report.efficacy.manifest import Subject
from context_report.errors import InputError, UnavailableError
from context_report.models.protocol import Answer, Model, Prompt, Provider
from context_report.models.registry import is_known, open_provider
from context_report.targets.profile import Profile
from context_report.targets.registry import load_profile, no_profile_reason

if TYPE_CHECKING:
    from context_report.witness.trials import Installation

AskerFactory = Callable[..., Any]


class Access:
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
        if not is_known(model.provider):
            raise InputError(f"the judge's provider, {model.provider}, is not one that can be called")
        return self._open(model, None, effort="low")

    def _open(self, model: Model, cwd: Path | None, effort: str | None) -> Provider:
        if self._factory and is_known(model.provider):
            return AskerProvider(self._factory(model, effort=effort, cwd=cwd))
        beside = self._base / model.id
        local = model.provider == "transformers" and os.path.isdir(beside)
        return open_provider(replace(model, id=str(beside)) if local else model, cwd=cwd)


def artifact_of(subject: Subject, target: str) -> tuple[Artifact, Profile]:
    if (profile := load_profile(target)) is None:
        raise UnavailableError(no_profile_reason(target))
    return read_artifact(Source(subject.path), subject.kind, profile), profile


@dataclass(frozen=True)
class Staged(Prompt):
    """A prompt for a client, with the artifact installed in it or not."""

    installed: bool = True
    until_skill: str | None = None


class ClientProvider:
    batch = 1

    def __init__(self, installation: "Installation") -> None:
        self._installation = installation
        self.concurrency = installation.concurrency

    def answer(self, prompts: Sequence[Prompt]) -> list[Answer]:
        return [
            self._installation.trial(prompt, installed=prompt.installed, until_skill=prompt.until_skill)
            for prompt in prompts
            if isinstance(prompt, Staged)
        ]
