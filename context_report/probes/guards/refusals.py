"""Finds the places where a hook's code refuses, or tries to, and tells a hook that cannot from one that may."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from context_report.artifacts.components import Hook
from context_report.artifacts.source import Source
from context_report.probes.guards.hook_code import CodeFile, read_code
from context_report.statement.findings import Place

Kind = Literal["exit-2", "answer", "exit-1"]

_MOST_PER_FILE = 200
_MOST_KEYWORDS = 5000
_EXIT = r"(?:\b(?:_?[eE]xit|SystemExit|halt_error|quit)(?:\(\s?| +)|\b(?i:exit_?code|exit_?status)\s?[=:]\s?)"
_CHOICE = r"(?:[^\n;()]{1,60}(?:\?|\belse|:) ?)?"
_EXIT_2 = re.compile(rf"{_EXIT}{_CHOICE}2\b(?![>.])|\b\w{{0,20}}(?:BLOCK|DENY)\w{{0,20}} ?= ?2\b")
_EXIT_1 = re.compile(rf"{_EXIT}1\b(?![>.])")
_COMPUTED_EXIT = re.compile(rf"""{_EXIT}["']?[$A-Za-z_]""")
_STATUS_2 = re.compile(r"\b(?:return|rc|code|status)(?: ?= ?| )2(?=[ \t]*+(?:[;}\n,]|if\b|$))")
_VERDICT = r"(?:deny|block|ask|ask_user)"
_QUOTE = r"""\\{0,3}["'`]"""
_DECISION_KEY = r"(?:[dD]ecision|\bpermission|\bbehavior)"
_ANSWER = re.compile(
    rf"{_DECISION_KEY}(?:{_QUOTE})?\]?\s{{0,9}}(?::|=>|=(?!=))\s{{0,40}}{_QUOTE}(?i:{_VERDICT}|denied|blocked|reject){_QUOTE}"
    rf"|\bcontinue(?:{_QUOTE})?\s?(?::|=>)\s?\$?[fF]alse\b"
)
_VERDICT_WORD = re.compile(rf"(?<![=!]=)(?<![=!]= ){_QUOTE}{_VERDICT}{_QUOTE}(?! ?:)|(?:\w |=){_VERDICT} [\"$]")
_REFUSING_WORDS = re.compile(
    r"\b(?:block(?:ed|ing)?|den(?:y|ied)|refus\w+|reject\w*|forbid\w*|prohibit\w*|disallow\w*|dangerous|destructive"
    r"|not (?:allowed|permitted)|unsafe|protected|violat\w+|do not|don't|never|instead|prevent\w*)\b|[⛔🚫🛑]",
    re.IGNORECASE,
)
_ERROR_HANDLING = re.compile(
    r"\b(?:except|catch|rescue|usage|not (?:found|installed)|command -v|(?:invalid|parse|parsing) json)\b",
    re.IGNORECASE,
)
_PRINTS = re.compile(r"echo|print|console\.|write|puts|warn|\bcat\b|log", re.IGNORECASE)
_MAY_DECIDE = re.compile(
    rf"{_DECISION_KEY}|updatedInput|modifiedArgs|updated_input|\b(?:eval|exec|execv\w*|importlib|runpy|__import__)\b"
    rf"""|{_EXIT}["']?(?:[$A-Za-z_(]|[2-9]|1\d)|\b(?:import|require)\((?!["'])|subprocess|child_process|os\.system"""
    r"|\bBun\.(?:spawn|\$)|Deno\.(?:run|Command)"
)
_ANNOUNCES_REFUSAL = re.compile(r"""["'`][^\w\n]{0,9}(?:blocked|denied|refused|refusing)[: ]""", re.IGNORECASE)
_PACKAGE_IMPORT = re.compile(
    r"""^[ \t]*+(?:from|import) +(\w+)[\w., ]*(?:\(|$)|(?:\bfrom |require\()["'](?!node:)([\w@][\w@/-]*)["']""",
    re.MULTILINE,
)
_NODE_MODULES = frozenset({"fs", "fs/promises", "path", "os", "util", "url", "crypto", "readline", "process"})
_PLAIN_PROGRAM = re.compile(
    r"(ba|z|da)?sh|\.|source|python[\d.]*|node|bun|deno|tsx|uv|jq|cat|date|mkdir|tee|touch|printf|head|tail|tr|cut"
    r"|sed|awk|grep|wc|sort|uniq|basename|dirname|realpath|git|logger|mv|cp|rm|find|ls|stat|whoami|hostname|uname"
    r"|sleep|mktemp|chmod|notify-send|osascript|terminal-notifier|afplay|paplay|say"
)


@dataclass(frozen=True)
class Refusal:
    """A place where a hook refuses: by exit 2, by a JSON answer, or by exit 1 after a refusing message."""

    place: Place
    kind: Kind


def refusals_in(source: Source, hook: Hook) -> list[Refusal]:
    """Return the places in a hook's code that refuse or try to, whether or not a client would heed them."""
    return _refusals([file for file in read_code(source, hook).files if file.language != "data"])


def only_observes(source: Source, hook: Hook) -> bool:
    """Return whether we could read all of a hook's code, and it has no way to refuse, approve or rewrite a call."""
    code = read_code(source, hook)
    scripts = [file for file in code.files if file.language != "data"]
    if not code.whole or hook.fail_closed or _refusals(scripts):
        return False
    if any(file.language == "other" or _MAY_DECIDE.search(file.code) for file in code.files):
        return False
    if hook.event.guard and any(_ANNOUNCES_REFUSAL.search(file.code) for file in scripts):
        return False
    if any(_has_unexplained_exit(file) for file in scripts) or _imports_unread_package(scripts):
        return False
    programs = (launch.program for launch in hook.launches if not (launch.direct and launch.shipped_script))
    return all(_PLAIN_PROGRAM.fullmatch(program.rpartition("/")[2]) for program in programs)


def _refusals(scripts: list[CodeFile]) -> list[Refusal]:
    computes_answer = any(re.search(rf"{_DECISION_KEY}(?:{_QUOTE})?\]? ?[:=,]", file.code) for file in scripts)
    found: dict[Place, Refusal] = {}
    for file in scripts:
        offsets = islice(_offsets(file.code, computes_answer=computes_answer), _MOST_PER_FILE)
        for offset, kind in sorted(offsets):
            place = Place(file.path, file.first_line)
            if file is not scripts[0]:
                place = Place(file.path, file.code.count("\n", 0, offset) + 1)
            found.setdefault(place, Refusal(place, kind))
    return list(found.values())


def _offsets(code: str, *, computes_answer: bool) -> Iterator[tuple[int, Kind]]:
    """Yield where some code refuses. A bare "deny" or `return 2` counts if it can become the answer or the status."""
    yield from ((match.start(), "exit-2") for match in _near(_EXIT_2, "xit|XIT|halt_error|quit|BLOCK|DENY", code))
    yield from (
        (match.start(), "answer") for match in _near(_ANSWER, "ecision|permission|behavior|continue(?!;|})", code)
    )
    if any(_near(_COMPUTED_EXIT, "xit|XIT", code)):
        yield from ((match.start(), "exit-2") for match in _near(_STATUS_2, "2(?<=[ =]2)", code))
    if computes_answer:
        yield from ((match.start(), "answer") for match in _near(_VERDICT_WORD, "deny|block|ask", code))
    for match in _near(_EXIT_1, "xit|XIT|quit", code):
        lead = _lead_up(code, match.start())
        if _REFUSING_WORDS.search(lead) and _PRINTS.search(lead) and not _ERROR_HANDLING.search(lead):
            yield match.start(), "exit-1"


def _near(pattern: re.Pattern[str], keywords: str, code: str) -> Iterator[re.Match[str]]:
    """Yield a pattern's matches around some keywords. In a large bundle, that is far quicker than a full search."""
    for keyword in islice(re.finditer(keywords, code), _MOST_KEYWORDS):
        nearby = pattern.finditer(code, max(0, keyword.start() - 30), keyword.end() + 100)
        yield from (match for match in nearby if match.start() <= keyword.start() < match.end())


def _lead_up(code: str, offset: int) -> str:
    """Return the lines before an exit, back to the start of its branch."""
    lines = code[max(0, offset - 1200) : offset].split("\n")[-15:]
    for index in reversed(range(len(lines))):
        if re.match(r"\s*+(?:\} ?)?(?:if|elif|else|except|catch|rescue|def|function|fi|done)\b", lines[index]):
            return "\n".join(lines[index:])
    return "\n".join(lines)


def _has_unexplained_exit(file: CodeFile) -> bool:
    """Return whether a script exits with 1 other than to handle an error, which its author may mean as a refusal."""
    leads = (_lead_up(file.code, match.start()) for match in _EXIT_1.finditer(file.code))
    return any(not _ERROR_HANDLING.search(lead) for lead in leads)


def _imports_unread_package(scripts: list[CodeFile]) -> bool:
    """Return whether a script imports a package that is neither its language's own nor among the files we read."""
    known = {part.partition(".")[0] for file in scripts for part in file.path.split("/")}
    known |= sys.stdlib_module_names | _NODE_MODULES
    imported = (python or node for file in scripts for python, node in _PACKAGE_IMPORT.findall(file.code))
    return any(name not in known for name in imported)
