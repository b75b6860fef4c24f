"""A subject in the target's real client, in front of one model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from context_report._util.errors import UnavailableError
from context_report.artifacts.components import Artifact
from context_report.artifacts.source import Source
from context_report.artifacts.subjects import read_artifact
from context_report.clients.scenario import ControlError
from context_report.clients.skill_calls import name_of
from context_report.efficacy.manifest import Subject
from context_report.llm.protocol import Answer, Model, Prompt, Provider
from context_report.profiles.profile import Profile
from context_report.profiles.registry import load_profile, no_profile_reason
from context_report.statement.model import Conditions

if TYPE_CHECKING:
    from context_report.clients.proxied_runs import ProxiedClient


def artifact_of(subject: Subject, target: str) -> tuple[Artifact, Profile]:
    """Read a subject as the target's client would, and return it with the target's profile."""
    if (profile := load_profile(target)) is None:
        raise UnavailableError(no_profile_reason(target))
    return read_artifact(Source(subject.path), subject.kind, profile), profile


@dataclass(frozen=True)
class ClientPrompt(Prompt):
    """A prompt for a client, with the artifact installed in it or not."""

    installed: bool = True
    until_skill: str | None = None


class ClientProvider:
    """A provider that sends its prompts through a real client."""

    batch = 1

    def __init__(self, client: "ProxiedClient") -> None:
        self._client = client
        self.concurrency = client.concurrency

    def answer(self, prompts: Sequence[Prompt]) -> list[Answer]:
        """Run the client once for each prompt."""
        return [
            self._client.trial(prompt, installed=prompt.installed, until_skill=prompt.until_skill)
            for prompt in prompts
            if isinstance(prompt, ClientPrompt)
        ]


class ClientBackend:
    """`statuses` are what a scripted run saw load. `problem` is why no trial can be made, if so."""

    def __init__(self, subject: Subject, target: str, model: Model) -> None:
        from context_report.clients.proxied_runs import ProxiedClient

        self.model, self.problem = model, ""
        self.statuses: dict[str, str] = {}
        self.conditions = Conditions()
        try:
            artifact, profile = artifact_of(subject, target)
            self._client = ProxiedClient(artifact, profile, model)
            self.statuses = self._client.loaded()
        except (UnavailableError, ControlError) as error:
            self.problem = str(error)
            return
        bare = _listed_by_name_only(artifact, profile)
        self.statuses |= {name: "name-only" for name in bare if self.statuses.get(name) in ("listed", "cut")}
        self.conditions = Conditions(
            evidence="client", client_version=self._client.client_version, loaded=self.statuses
        )
        if all(status == "absent" for status in self.statuses.values()):
            self.problem = "the client loads no part of it, so the arms would not differ; see `produce --live`"

    def provider(self) -> Provider:
        """Return the client as a provider, or raise `UnavailableError` if no trial can be made."""
        if self.problem:
            raise UnavailableError(self.problem)
        return ClientProvider(self._client)


def _listed_by_name_only(artifact: Artifact, profile: Profile) -> set[str]:
    """The skills and commands that this client lists with no description, whatever their files say."""
    kinds = {kind for (kind, _), rules in profile.prose.items() if "{description}" not in rules.listing}
    return {name_of(prose) for prose in artifact.prose if prose.kind in kinds & {"skill", "command"}}
