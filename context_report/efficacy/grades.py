"""From the transcripts of a design to a pass or a fail for each, by code where it can and else by the judge."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, zip_longest

from context_report._util.intervals import wilson
from context_report.efficacy.calls import Call
from context_report.efficacy.code_graders import graded_by_code
from context_report.efficacy.design import Design, Trial
from context_report.efficacy.transcript_store import StoredAnswer, TranscriptStore, is_missing
from context_report.llm.judge import criterion_question, criterion_verdict
from context_report.llm.protocol import Model, Prompt
from context_report.statement.digests import json_digest
from context_report.statement.efficacy_values import JudgeAgreement
from context_report.statement.model import FIRST_METHOD_VERSION

MOST_SPOT_CHECKS = 30
"""How many answers that code can grade are put to the judge as well, to see how far it can be trusted."""

METHOD_VERSION = 2
"""Version 1 graded a reply's thinking too, even with no answer after it, and counted tasks that had only one arm."""

_NEAR_CHANCE = 0.7


@dataclass(frozen=True)
class Graded:
    """A trial, its stored answer and its grade. `passed` is None if it could not be graded."""

    trial: Trial
    kept: StoredAnswer | None
    passed: bool | None = None
    by_judge: bool = False


@dataclass(frozen=True)
class Grading:
    """Grades the stored answers of one design, by code and by the judge's stored verdicts."""

    design: Design
    store: TranscriptStore
    judge: Model | None
    method_version: int = METHOD_VERSION

    @property
    def is_first_method(self) -> bool:
        """Whether this grades as version 1 did, to check a row that it made."""
        return self.method_version == FIRST_METHOD_VERSION

    def output(self, kept: StoredAnswer | None) -> str | None:
        """Return the text to grade. A reply with no answer would keep every prohibition, and break every other rule."""
        if kept is None or not kept.answer.is_gradable:
            return None
        return kept.answer.text if self.is_first_method else kept.answer.final_text

    @cached_property
    def _answers(self) -> list[tuple[Trial, StoredAnswer | None, bool | None]]:
        """Each trial, what was kept of it, and what code makes of that."""
        answers = []
        for trial in self.design.trials:
            kept = self.store.transcript(trial)
            output = self.output(kept)
            by_code = None
            if output is not None:
                patterns = trial.task.patterns(trial.rule.id)
                by_code = graded_by_code(trial.rule.text, patterns, output, literally=self.is_first_method)
            answers.append((trial, kept, by_code))
        return answers

    def judge_calls(self) -> list[Call]:
        """Return the calls that the judge has yet to answer. Answers that are the same get one verdict."""
        if self.judge is None:
            return []
        calls = []
        for question in self._questions:
            if is_missing(self._reply(question)):
                digest = json_digest(question)
                keep = partial(self.store.keep_reply, "verdict", digest, digest, self.judge)
                calls.append(Call(Prompt(question, self.design.seed(digest)), keep))
        return calls

    def has_unasked(self) -> bool:
        """Say whether some question has never been put to the judge."""
        return self.judge is not None and not all(map(self._reply, self._questions))

    def graded(self) -> list[Graded]:
        """Return the grade of every trial."""
        grades = []
        for trial, kept, code in self._answers:
            if _is_for_judge(trial, self.output(kept), code):
                grades.append(Graded(trial, kept, self._verdict(_question(trial, self.output(kept))), by_judge=True))
            else:
                grades.append(Graded(trial, kept, code))
        return grades

    def agreement(self) -> JudgeAgreement | None:
        """Compare the judge with code on the spot checks. Return None if the judge answered none of them."""
        said = [(code, self._verdict(question)) for question, code in self._spot_checks]
        pairs = [(code, judge) for code, judge in said if judge is not None]
        return agreement(pairs) if pairs else None

    def judge_replies(self) -> list[StoredAnswer]:
        """Return the judge's stored replies to this design's questions."""
        return [reply for reply in map(self._reply, self._questions) if reply]

    @cached_property
    def _questions(self) -> Sequence[str]:
        outputs = [(trial, self.output(kept), code) for trial, kept, code in self._answers]
        needed = [_question(trial, output) for trial, output, code in outputs if _is_for_judge(trial, output, code)]
        return list(dict.fromkeys([*needed, *(question for question, _ in self._spot_checks)]))

    @cached_property
    def _spot_checks(self) -> Sequence[tuple[str, bool]]:
        """As many passes as fails, as far as there are both. The trials are in random order already."""
        checkable = {
            _question(trial, self.output(kept)): code
            for trial, kept, code in self._answers
            # A built-in check speaks of the rule, and the judge would be asked about the task's own criterion.
            if code is not None and (trial.task.patterns(trial.rule.id) or not trial.task.criterion(trial.rule.id))
            if trial.task.criterion(trial.rule.id) or trial.rule.text
        }
        passes = [(question, code) for question, code in checkable.items() if code]
        fails = [(question, code) for question, code in checkable.items() if not code]
        alternating = chain.from_iterable(zip_longest(passes, fails))
        return [pair for pair in alternating if pair][:MOST_SPOT_CHECKS]

    def _reply(self, question: str) -> StoredAnswer | None:
        digest = json_digest(question)
        return self.store.reply("verdict", digest, digest, self.judge) if self.judge else None

    def _verdict(self, question: str) -> bool | None:
        reply = self._reply(question)
        return criterion_verdict(reply.answer) if reply else None


def agreement(pairs: Sequence[tuple[bool, bool]]) -> JudgeAgreement:
    """Measure how often the judge agrees with code, from what each said of the same answers.

    `balanced` weighs passes and fails alike, so that a judge who always says the same is at 0.5, like a coin.
    """
    agreed = sum(code == judge for code, judge in pairs)
    rates = []
    for truth in (True, False):
        group = [judge == code for code, judge in pairs if code == truth]
        if group:
            rates.append(sum(group) / len(group))
    balanced = sum(rates) / len(rates)
    return JudgeAgreement(
        n=len(pairs),
        agreement=agreed / len(pairs),
        agreement_ci=wilson(agreed, len(pairs)),
        balanced=balanced if len(rates) == 2 else None,
        near_chance=balanced < _NEAR_CHANCE,
    )


def _is_for_judge(trial: Trial, output: str | None, code: bool | None) -> bool:
    criterion = trial.task.criterion(trial.rule.id)
    return output is not None and bool(criterion or (code is None and trial.rule.text))


def _question(trial: Trial, output: str | None) -> str:
    criterion = trial.task.criterion(trial.rule.id) or trial.rule.text
    return criterion_question(criterion, trial.task.prompt, output or "")
