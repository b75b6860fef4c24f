"""Implements a model that answers from a file. It rehearses a campaign, and is no evidence about a real model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from context_report._util.files import read_json
from context_report._util.tokens import DEFAULT_TOKENIZER, load_counter
from context_report._util.validation import check_against
from context_report.campaigns.spec import Json
from context_report.llm.gateway.wire_formats import Call, Reply, Request
from context_report.llm.protocol import Answer, Prompt, Usage

REVISION = "scripted"

_CALL = {"type": "object", "required": ["name", "input"], "properties": {"name": {"type": "string"}}}
_SCHEMA = {
    "type": "array",
    "items": {
        "type": "object",
        "additionalProperties": False,
        "properties": {
            "when": {"type": "array", "items": {"type": "string"}},
            "text": {"type": "string"},
            "calls": {"type": "array", "items": _CALL},
        },
    },
}


@dataclass(frozen=True)
class ScriptedModel:
    """A model whose answers are rules from a file.

    The first rule whose every `when` is in the request gives the answer: its `calls` once, and then its `text`.
    """

    rules: Sequence[Json]
    concurrency = batch = 1

    @classmethod
    def read(cls, path: Path) -> "ScriptedModel":
        """Read and validate a file of rules."""
        rules = read_json(path)
        check_against(_SCHEMA, rules, path)
        return cls(rules)

    def answer(self, prompts: Sequence[Prompt]) -> list[Answer]:
        """Answer plain prompts, with usage counted by the default tokenizer."""
        count = load_counter(DEFAULT_TOKENIZER)
        said = [(prompt.text, self._rule(prompt.text).get("text", "")) for prompt in prompts]
        return [Answer(text, usage=Usage(count(asked), count(text)), revision=REVISION) for asked, text in said]

    def reply(self, request: Request, _: Mapping[str, str]) -> Reply:
        """Answer a request that came through the gateway. Only the tools that it offers are called."""
        rule = self._rule("\n".join(request.texts))
        calls = [Call(each["name"], each["input"]) for each in rule.get("calls", ()) if each["name"] in request.tools]
        if calls and not request.follows(1):
            return Reply(1, calls=calls)
        return Reply(2, rule.get("text", "Done."))

    def _rule(self, text: str) -> Json:
        return next((rule for rule in self.rules if all(each in text for each in rule.get("when", ()))), {})
