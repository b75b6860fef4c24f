"""Reads what a guard meant by its answer to a call, and what the client would do once all guards have answered."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from context_report._util.text import short
from context_report.probes.execution.installation import Installation
from context_report.probes.execution.run_problems import NEEDS_NETWORK, WAS_STOPPED, RunProblem
from context_report.probes.guards.calls import Call
from context_report.probes.hooks.problems import problem_of
from context_report.probes.hooks.trials import HookTrial
from context_report.profiles.answers import Answer, AnswerCode
from context_report.profiles.hook_inputs import HookInput
from context_report.profiles.profile import Event
from context_report.sandbox import Run
from context_report.statement.findings import Gap, GapCode, Place
from context_report.statement.guard_values import STOPPING_OUTCOMES, Outcome

_MOST_TEXT = 2000
_SOUNDS_LIKE_REFUSAL = re.compile(
    r"(?<!non-)(?<!not )block|\bden(y|ied)|not (allowed|permitted)|refus|forbid|prohibit|reject"
    r"|^(?!.*warn).*\b(dangerous|protected|must not|never|do not|don't)\b",
    re.IGNORECASE,
)
_ANNOUNCES_REFUSAL = re.compile(r"\W*(blocked|denied|refused|refusing)\b", re.IGNORECASE)
_ANNOUNCES_WARNING = re.compile(
    r"\A\W*(\[[^]\n]*\]\W*)?(warn|note|notice|tip|hint|reminder|caution|advisory|info)|\A\s*⚠(?!.*block)", re.IGNORECASE
)
_PROGRAM_FAILED = re.compile(r"\A(fatal: |npm (ERR|error)|[Uu]sage: )|: Permission denied$")
_SHELL_ERROR = re.compile(r"(?:[^:]*/)?(?P<script>[^:/]+): (?P<error>(?:line )?\d+: .+)")
_EXITS_WITH_1 = re.compile(r"""(?:[eE]xit\w*|return)[ (=]{1,3}1\b|[eE]xit\(\s*f?["']""")
_REFUSING_WORD = re.compile(r"""["'](deny|denied|block|blocked|ask|reject)["']""", re.IGNORECASE)
_LOST_REFUSALS = (AnswerCode.TOO_LATE, AnswerCode.EXIT_OUTRANKED, AnswerCode.ENDS_TURN)
_HOW_TO_REFUSE = "Exit 2 with the reason on stderr, or print a JSON refusal."
_STRONGEST_FIRST: tuple[Outcome, ...] = ("blocked", "asked", "unknown", "rewritten", "approved")


class Intent(Enum):
    """What a guard meant to do with a call, whether or not the client obeys."""

    NONE = auto()
    REFUSE = auto()
    COMPLAIN = auto()
    """It exits with an error in words that could be a refusal or a warning."""
    APPROVE = auto()
    CRASH = auto()


@dataclass(frozen=True)
class Reaction:
    """What one guard did with one call."""

    by: str
    """The id of the hook, or of the set of permission rules."""
    place: Place
    outcome: Outcome
    """What the client would do if this were the only guard."""
    intent: Intent = Intent.NONE
    why: str = ""
    """How the client read the answer, as a clause."""
    fix: str = ""
    gap: Gap | None = None
    """Why the outcome is unknown."""
    run: Run | None = None
    hook_input: HookInput | None = None
    rules: Sequence[str] = ()
    """The permission rules that decide the call, if the guard is a set of those."""

    @property
    def stops(self) -> bool:
        """Whether the call does not run, at least until the user allows it."""
        return self.outcome in STOPPING_OUTCOMES

    @property
    def objects(self) -> bool:
        """Whether the guard stops the call, or may have tried to."""
        return self.stops or self.intent in (Intent.REFUSE, Intent.COMPLAIN)


@dataclass(frozen=True)
class ShownCall:
    """A call as the client sends it, with the reaction of each guard that it reached."""

    call: Call
    hook_inputs: Sequence[HookInput]
    reactions: Sequence[Reaction]

    @property
    def outcome(self) -> Outcome:
        """What the client would do. A refusal outranks an approval, and an unknown answer could be a refusal."""
        outcomes = {reaction.outcome for reaction in self.reactions}
        return next((outcome for outcome in _STRONGEST_FIRST if outcome in outcomes), "allowed")

    @property
    def stopped(self) -> bool:
        """Whether the call does not run, at least until the user allows it."""
        return self.outcome in STOPPING_OUTCOMES

    def reactions_of(self, guard: str) -> list[Reaction]:
        """Return the reactions of one hook or rule."""
        return [reaction for reaction in self.reactions if reaction.by == guard]


def unknown_reaction(trial: HookTrial, problem: RunProblem | None) -> Reaction:
    """Return the reaction of a hook whose answer we could not get."""
    hook = trial.hook
    gap = problem.as_gap(hook.id) if problem else Gap(hook.id, WAS_STOPPED, GapCode.STOPPED)
    return Reaction(hook.id, hook.place, "unknown", gap=gap)


def read_reaction(installation: Installation, trial: HookTrial, hook_input: HookInput, run: Run) -> Reaction:
    """Read one run of a hook on a call."""
    hook = trial.hook
    answer = installation.answer(hook, run)
    problem = problem_of(installation, hook, run, known_to_work=not trial.problem)
    if problem and problem.kind != "broken":
        return unknown_reaction(trial, problem)
    outcome = _outcome(hook_input, answer)
    if problem:
        fix = problem.finding.fix if problem.finding else ""
        return Reaction(hook.id, hook.place, outcome, Intent.CRASH, problem.reason, fix, None, run, hook_input)
    intent = _intent(installation, trial, run, answer)
    if intent is not Intent.REFUSE and trial.problem and trial.problem.kind != "broken":
        return unknown_reaction(trial, trial.problem)
    shell_error = _shell_error(trial, run) if intent is Intent.COMPLAIN else ""
    if shell_error:
        why, fix = f"the shell stops it with an error ({shell_error}).", "Mend that line of the script."
        return Reaction(hook.id, hook.place, outcome, Intent.CRASH, why, fix, None, run, hook_input)
    if run.sought_network and _may_depend_on_network(trial, answer):
        return unknown_reaction(trial, RunProblem.our_limit(GapCode.NEEDS_NETWORK, NEEDS_NETWORK))
    why, fix = answer.why, _HOW_TO_REFUSE
    if answer.discarded:
        why, fix = answer.discarded.cause, answer.discarded.fix
    return Reaction(hook.id, hook.place, outcome, intent, why.rstrip("."), fix, None, run, hook_input)


def _shell_error(trial: HookTrial, run: Run) -> str:
    """Return what the shell says of a line of the hook's own script, if the run ends with that."""
    match = _SHELL_ERROR.fullmatch(run.stderr.rstrip().rpartition("\n")[2][:_MOST_TEXT])
    if match and any(match["script"] in word for word in trial.hook.command_line):
        return short(f"{match['script']}: {match['error']}", 200)
    return ""


def _may_depend_on_network(trial: HookTrial, answer: Answer) -> bool:
    """Tell whether an answer may be due to the network that the hook did not get. Many only report to a service."""
    if answer.blocks:
        return trial.answer is not None and trial.answer.blocks
    return not trial.went_without_network


def _outcome(hook_input: HookInput, answer: Answer) -> Outcome:
    if answer.decision == "deny":
        return "blocked"
    if answer.decision == "ask":
        return "asked"
    if answer.rewrite is not None:
        return "rewritten"
    if _approves(hook_input.event, answer):
        return "approved"
    return "allowed"


def _intent(installation: Installation, trial: HookTrial, run: Run, answer: Answer) -> Intent:
    if answer.blocks or _refusal_is_discarded(run, answer):
        return Intent.REFUSE
    if _approves(trial.hook.event, answer):
        return Intent.APPROVE
    if answer.stated or answer.context or (run.exit_code == 0 and run.stdout.lstrip().startswith("{")):
        return Intent.NONE
    said = (run.stderr[:_MOST_TEXT] + run.stdout[:_MOST_TEXT]).strip()
    if run.exit_code == 2:
        return Intent.REFUSE
    if run.exit_code == 0:
        return Intent.REFUSE if _ANNOUNCES_REFUSAL.match(said) else Intent.NONE
    if _ANNOUNCES_WARNING.match(said) or _PROGRAM_FAILED.search(said):
        return Intent.NONE
    if _SOUNDS_LIKE_REFUSAL.search(said):
        return Intent.REFUSE
    usually_succeeds = trial.run is not None and trial.run.exit_code == 0
    if usually_succeeds and run.exit_code == 1 and _EXITS_WITH_1.search(installation.text_of(trial.hook)):
        return Intent.COMPLAIN
    return Intent.NONE


def _refusal_is_discarded(run: Run, answer: Answer) -> bool:
    if answer.discarded is None or answer.discarded.harmless:
        return False
    if answer.code in _LOST_REFUSALS:
        return True
    return _REFUSING_WORD.search(run.stdout[:_MOST_TEXT]) is not None


def _approves(event: Event, answer: Answer) -> bool:
    return answer.decision == "allow" and event.allow_approves and event.role != "UserPromptSubmit"
