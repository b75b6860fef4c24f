"""The design of one subject's ablation: its rules, and every trial that they call for."""

import difflib
import hashlib
import os
import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.text import short, some
from context_report.artifacts.source import Source
from context_report.efficacy.imported_prose import imported_prose
from context_report.efficacy.manifest import Arms, Manifest, Subject, read_manifest
from context_report.efficacy.rules import Rule, Skipped, prose_of, rules_in, skipped_in, whole_text
from context_report.efficacy.tasks import WHOLE, Task
from context_report.statement.digests import TREE_DIGEST, json_digest
from context_report.statement.schema import NOT_APPLICABLE

ABLATIONS = {"isolated": "prompt-prefix-v1", "leave-one-out": "leave-one-out-v1", "installed": "installed-v1"}

_MOST_TRIALS = 1_000_000


@dataclass(frozen=True)
class Trial:
    """One call. `context` is what is put ahead of the task; for an installed artifact, its digest."""

    task: Task
    rule: Rule
    arm: str
    number: int
    rule_label: str
    context: str | None
    in_v01: "Trial | None" = None
    """The same call, under the name that 0.1.0 gives it."""

    @property
    def name(self) -> str:
        """The name under which the trial's transcript is stored."""
        return f"{self.task.id}.{self.rule_label}.{self.arm}.{self.number}"

    @property
    def input_sha256(self) -> str:
        """The digest of the task's prompt and its context."""
        return json_digest([self.task.prompt, self.context])


@dataclass(frozen=True)
class Design:
    """One subject's rules and tasks, and the trials that follow from them."""

    subject: str
    arms: Arms
    rules: Sequence[Rule]
    tasks: Sequence[Task]
    texts: Mapping[str, str] = field(default_factory=dict)
    """The subject's prose, if a trial puts all of it to the model."""
    digest: str = ""
    skipped: Sequence[Skipped] = ()
    as_v01: bool = False
    """The rules were read as v0.1 reads them: without their markup, and with no import followed."""

    def rules_of(self, task: Task) -> list[Rule]:
        """Return the rules on which a task's answers are graded."""
        own = task.criterion(WHOLE) or task.patterns(WHOLE)
        if own and (task.rules == (WHOLE,) or (self.arms.mode == "installed" and not task.rules)):
            return [Rule(WHOLE, task.criterion(WHOLE) or "")]
        by_id = {rule.id: rule for rule in self.rules}
        return [by_id[id] for id in task.rules if id in by_id] if task.rules else list(self.rules)

    @cached_property
    def exercised(self) -> list[Rule]:
        """The rules that at least one task tries."""
        used = {rule.id: rule for task in self.tasks for rule in self.rules_of(task)}
        return [*(rule for rule in self.rules if rule.id in used), *([used[WHOLE]] if WHOLE in used else [])]

    def check_size(self) -> None:
        """Raise `InputError` if the design has more trials than a run can hold."""
        if sum(len(self.rules_of(task)) for task in self.tasks) * 2 * self.arms.n_per_arm > _MOST_TRIALS:
            raise InputError(f"{self.subject}: the design has more than the limit of {_MOST_TRIALS:,} calls a model")

    @cached_property
    def trials(self) -> list[Trial]:
        """In an order drawn from the seed, so that a model's drift over the run favours neither arm."""
        self.check_size()
        trials = [trial for task in self.tasks for trial in self._trials(task)]
        if self.arms.mode == "isolated":
            trials = self._named_in_v01(trials)
        random.Random(f"{self.arms.seed} {self.subject}").shuffle(trials)
        return trials

    def _named_in_v01(self, trials: Sequence[Trial]) -> list[Trial]:
        """Give each trial its name in 0.1.0, which takes rules in order and files equal prompts under one task."""
        first = {task.prompt: task for task in reversed(self.tasks)}
        places, counts = {rule.id: n for n, rule in enumerate(self.rules)}, Counter[tuple[str, str]]()
        named = {}
        for trial in sorted(trials, key=lambda trial: places.get(trial.rule.id, len(places))):
            key = trial.task.prompt, trial.rule_label
            named[trial.name] = replace(trial, task=first[trial.task.prompt], number=counts[key])
            counts[key] += 1
        return [replace(trial, in_v01=named[trial.name]) for trial in trials]

    def _trials(self, task: Task) -> Iterator[Trial]:
        n, mode = self.arms.n_per_arm, self.arms.mode
        for index, rule in enumerate(self.rules_of(task)):
            if rule.id == WHOLE and self.texts:
                present, absent = whole_text(self.texts), None
            elif mode == "leave-one-out":
                present, absent = whole_text(self.texts), whole_text(self.texts, without=rule)
            else:
                present, absent = rule.text if mode == "isolated" else self.digest, None
            for number in range(n):
                yield Trial(task, rule, "with", number, rule.id, present)
                # v0.1 files every bare prompt of a task under one name, and counts on from rule to rule.
                label, count = ("-", index * n + number) if absent is None else (rule.id, number)
                yield Trial(task, rule, "without", count, label, absent)

    def prompt(self, trial: Trial) -> str:
        """Return the text that the model is sent in a trial."""
        if not trial.context or self.arms.mode == "installed":
            return trial.task.prompt
        is_one_rule = self.arms.mode == "isolated" and trial.rule.id != WHOLE
        heading = "Follow this rule:" if is_one_rule else "Follow these instructions:"
        return f"{heading}\n{trial.context}\n\n{trial.task.prompt}"

    def seed(self, name: str) -> int:
        """Return a seed for the named call, which is the same each time that this design is run."""
        return int.from_bytes(hashlib.sha256(f"{self.arms.seed} {self.subject} {name}".encode()).digest()[:4]) >> 1


def load_manifest(path: str | os.PathLike[str]) -> Manifest:
    """Read a run manifest, with its tasks. Raises `InputError`, a `ValueError`, naming the file and the cause."""
    manifest = read_manifest(Path(path))
    designs_of(manifest)
    return manifest


def designs_of(manifest: Manifest, *, as_v01: bool = False) -> dict[str, Design]:
    """Build each subject's design, and refuse a task that names an unknown rule."""
    root = None if as_v01 else manifest.source.parent
    designs = {subject.id: design_of(subject, manifest.tasks, manifest.arms, root) for subject in manifest.subjects}
    everywhere = {rule.id for design in designs.values() for rule in design.rules}
    for task in manifest.tasks:
        known = [rule.id for subject in task.subjects for rule in designs[subject].rules]
        if task.criterion(WHOLE) or task.patterns(WHOLE):
            known.append(WHOLE)
        graded = [*task.criteria, *(pattern.rule for pattern in task.regex_graders if pattern.rule)]
        unknown = [id for id in task.rules if id not in known] + [id for id in graded if id not in {*everywhere, "*"}]
        if unknown:
            close = difflib.get_close_matches(unknown[0], known, n=1)
            advice = f"did you mean {close[0]}?" if close else f"they have {some(known, 6) or 'none'}"
            cause = f"task {task.id}, or a grader of it, names the rule {short(unknown[0])}, which its subjects lack"
            raise InputError(f"{manifest.source}: {cause}; {advice}")
    return designs


def design_of(subject: Subject, tasks: Sequence[Task], arms: Arms, root: Path | None) -> Design:
    """Read a subject's rules, and pair them with the tasks that are meant for it.

    Imports are followed within `root`. With no root the rules are read as v0.1 reads them, for a run that began so.
    """
    source, as_v01 = Source(subject.path), root is None
    if "efficacy" in NOT_APPLICABLE[subject.kind]:
        return Design(subject.id, arms, [], [], as_v01=as_v01)
    own, texts = [task for task in tasks if subject.id in task.subjects], prose_of(source, subject.kind)
    if root and subject.kind == "instruction-file":
        texts |= imported_prose(subject.path, texts, root)
    named = {id for task in own for id in (*task.rules, *task.criteria)}
    rules, digest = rules_in(texts, named, as_v01=as_v01), f"{TREE_DIGEST}:{source.tree.digests()[TREE_DIGEST]}"
    shows_all = arms.mode == "leave-one-out" or (arms.mode == "isolated" and WHOLE in named)
    if shows_all and WHOLE in named and not texts:
        raise InputError(f'{subject.path}: has no prose to put ahead of a task; use the mode "installed"')
    design = Design(subject.id, arms, rules, own, texts if shows_all else {}, digest, as_v01=as_v01)
    if [rule.id for rule in design.exercised] == [WHOLE]:
        return design
    return replace(design, skipped=skipped_in(texts, rules))
