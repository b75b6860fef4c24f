"""Checks the settings of a campaign's model, and reaches it by plain prompts or through the gateway."""

import re
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from context_report._util.errors import InputError
from context_report.campaigns.agents.scripted_model import ScriptedModel
from context_report.campaigns.spec import Json, model_of
from context_report.campaigns.usage import ModelCall, model_call
from context_report.llm.credentials import check_url, secrets_of
from context_report.llm.failures import HOPELESS_STATUSES, brief
from context_report.llm.gateway.apis import EFFORTS
from context_report.llm.gateway.server import serving
from context_report.llm.gateway.upstream import Upstream
from context_report.llm.local import folder_digest
from context_report.llm.protocol import Answer, Model, Outage, Prompt, Provider
from context_report.llm.registry import check_settings, is_known, open_provider
from context_report.llm.reply_readers import Outcome

DEFAULT_EFFORT = "default"
"""The effort that is left to the provider, or to the client."""

_COMMIT = re.compile("[0-9a-f]{40}")
_VARIABLE = re.compile(r"[^\W\d]\w*")


def check_model(settings: Json, base: Path, *, judge: bool) -> Json:
    """Check the settings of a model or a judge, and return what else pins it: its weights, if it runs locally."""
    if judge:
        check_prompted(settings)
    if "baseUrl" in settings:
        check_url(model_of(settings), settings["baseUrl"])
        if secrets_of(url=settings["baseUrl"]):
            raise InputError("baseUrl holds a secret, and the lock would publish it; name a variable as apiKeyEnv")
    if not _VARIABLE.fullmatch(settings.get("apiKeyEnv", "_")):
        raise InputError("apiKeyEnv must be the name of a variable, and never the key itself")
    if is_known(settings["provider"]):
        check_settings(replace(model_of(settings), revision=None))
    if settings["provider"] != "transformers":
        return {}
    if (base / settings["id"]).is_dir():
        if "revision" in settings:
            raise InputError('a folder of weights is pinned by its digest; remove "revision"')
        return {"weights": folder_digest(base / settings["id"])}
    if not _COMMIT.fullmatch(settings.get("revision", "")):
        raise InputError('a model from a hub can move; give the whole commit of its weights as "revision"')
    return {"weights": settings["revision"]}


def check_prompted(settings: Json) -> None:
    """Check the settings of a model that is to be given plain prompts."""
    if settings["provider"] != "scripted" and not is_known(settings["provider"]):
        raise InputError(f"there is no provider {settings['provider']!r}")
    if settings["effort"] != DEFAULT_EFFORT:
        raise InputError(f'plain prompts cannot set an effort, so the model\'s must be "{DEFAULT_EFFORT}"')
    _check_address(settings)


def check_forwarded(settings: Json) -> None:
    """Check the settings of a model behind the gateway. An effort that it does not know would fail every request."""
    known = EFFORTS.get(settings["provider"])
    if known and settings["effort"] not in (DEFAULT_EFFORT, *known):
        raise InputError(f"the model's effort must be one of {', '.join((DEFAULT_EFFORT, *known))}")
    _check_address(settings)


def _check_address(settings: Json) -> None:
    if settings["provider"] == "openai-compatible" and "baseUrl" not in settings:
        raise InputError("the model needs a baseUrl")


class OutageError(Exception):
    """A plain prompt met the provider's outage. `calls` holds its call, if that may have cost something."""

    def __init__(self, message: str, outage: Outage, calls: list[ModelCall]) -> None:
        super().__init__(message)
        self.outage, self.calls = outage, calls


class ModelAccess:
    """The connection to one model. Nothing is opened until it is asked for, and all is closed with `stack`."""

    def __init__(
        self, settings: Json, base: Path, scripts: Mapping[str, ScriptedModel], stack: ExitStack, jobs: int = 1
    ) -> None:
        self.settings, self._stack = settings, stack
        self._script = scripts[settings["script"]] if settings["provider"] == "scripted" else None
        self._model = model_of(settings)
        if self._model.provider == "transformers" and (base / self._model.id).is_dir():
            self._model = replace(self._model, id=str(base / self._model.id))
        elif self._model.provider != "transformers":  # An API's revision only says what is expected to answer.
            self._model = replace(self._model, revision=None, concurrency=jobs)
        self._provider: Provider | None = self._script
        self._turns = threading.Semaphore()

    def open(self) -> Provider:
        """Return the model's provider, opening it the first time."""
        if self._provider is None:
            self._provider = open_provider(self._model)
            self._turns = threading.Semaphore(self._provider.concurrency)
        return self._provider

    def ask(self, text: str, seed: int) -> tuple[Answer, ModelCall]:
        """Send one prompt, and return the answer with the record of its call. An outage raises `OutageError`."""
        provider = self.open()
        with self._turns:
            (answer,) = provider.answer([Prompt(text, seed)])
        call = model_call(answer.usage, "script" if self._script else "provider", self.settings["id"], answer.revision)
        if answer.outage:
            raise OutageError(answer.error, answer.outage, [call] if answer.outage.may_have_cost else [])
        return answer, call

    def upstream(self, api: str) -> Upstream:
        """Return where the gateway is to send requests. A scripted model is served in the API of the provider `api`."""
        effort = None if self.settings["effort"] == DEFAULT_EFFORT else self.settings["effort"]
        if self._script is None:
            return Upstream(self._model, effort=effort)
        url = f"http://127.0.0.1:{self._stack.enter_context(serving(self._script.reply))}"
        return Upstream(Model(api, self._model.id, url), effort=effort, keyless=True)

    def metered(self, outcomes: Sequence[Outcome]) -> list[ModelCall]:
        """Return the calls that the gateway counted. A request that was turned down used nothing."""
        served = (each for each in outcomes if each.status is None and (not each.outage or each.outage.may_have_cost))
        return [model_call(each.usage, "gateway", self.settings["id"], each.revision) for each in served]


def provider_failure(outcomes: Sequence[Outcome]) -> tuple[str, bool, Outage | None]:
    """Return how the provider failed, or "", whether it always will, and the outage if it was one."""
    failed = next((each for each in outcomes if each.is_provider_failure), None)
    if failed is None:
        return "", False, None
    return brief(failed.error), failed.status in HOPELESS_STATUSES and not failed.outage, failed.outage
