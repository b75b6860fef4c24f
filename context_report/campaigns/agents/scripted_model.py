"""A model that answers from a file. It rehearses a campaign, and is no evidence of any model's."""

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
class Script:
    """The first rule whose every `when` is in the request gives the answer: its `calls` once, and then its `text`."""

    rules: Sequence[Json]
    concurrency = batch = 1

    @classmethod
    def read(cls, path: Path) -> "Script":
        check_against(_SCHEMA, rules := read_json(path), path)
        return cls(rules)

    def answer(self, prompts: Sequence[Prompt]) -> list[Answer]:
        count = load_counter(DEFAULT_TOKENIZER)
        said = [(prompt.text, self._rule(prompt.text).get("text", "")) for prompt in prompts]
        return [Answer(text, usage=Usage(count(asked), count(text)), revision=REVISION) for asked, text in said]

    def reply(self, request: Request, _: Mapping[str, str]) -> Reply:
        rule = self._rule("\n".join(request.texts))
        calls = [Call(each["name"], each["input"]) for each in rule.get("calls", ()) if each["name"] in request.tools]
        return Reply(2, rule.get("text", "Done.")) if request.follows(1) or not calls else Reply(1, calls=calls)

    def _rule(self, text: str) -> Json:
        return next((rule for rule in self.rules if all(each in text for each in rule.get("when", ()))), {})
