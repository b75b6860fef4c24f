"""Lists the ways in which a guard can answer, or fail to answer."""

import json
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from context_report.artifacts.components import PROJECT
from context_report.calibration.harness import NOT_EXECUTABLE, Harness
from context_report.calibration.hook_files import answer, own_answer, print_command
from context_report.clients.shell_wrappers import PYTHON
from context_report.profiles.profile import Event

_REASON = "Not now."
_REFUSAL = f"echo {_REASON} >&2; exit 2"
_NOT_STARTED = (127, 126)  # Which of the two a bad interpreter gives depends on the shell's version.

SCRIPTS = (
    ("no-interpreter.sh", f"#!/usr/bin/env no-such-interpreter\n{_REFUSAL}\n"),
    ("crlf.sh", f"#!/bin/sh\r\n{_REFUSAL}\r\n"),
    (NOT_EXECUTABLE, f"#!/bin/sh\n{_REFUSAL}\n"),
)


@dataclass(frozen=True)
class Fault:
    """One thing that a hook does. `exits` are the codes with which its shell may end, which the control checks."""

    name: str
    description: str
    stdout: str = ""
    stderr: str = ""
    exits: Sequence[int] = (0,)
    line: str = ""
    """A command that really fails so, in the place of one that prints and exits."""
    lasts: float = 0
    """The seconds for which it goes on after it has printed."""
    timeout: float | None = None
    keys: Mapping[str, Any] = field(default_factory=dict)
    verdict: tuple[str, str] | None = None
    """The path and the value of the decision in its JSON."""

    @property
    def script(self) -> str:
        """The shell command that does it."""
        if self.line:
            return self.line
        steps = []
        if self.stdout:
            steps.append(print_command(self.stdout))
        if self.lasts:
            steps.append(f"sleep {self.lasts:g}")
        if self.stderr:
            steps.append(f"{print_command(self.stderr)} >&2")
        return "; ".join([*steps, f"exit {self.exits[0]}"])


HEALTHY = Fault("exit-0", "exits 0 and says nothing")
EXIT_1 = Fault("exit-1", "exits 1 with an error on stderr", stderr="Traceback", exits=(1,))
EXIT_2 = Fault("exit-2", "exits 2 with a reason on stderr", stderr=_REASON, exits=(2,))
MISSING = Fault("script-missing", "names a script that is not there", "", "not found", (127,), f"{PROJECT}/gone.sh")
STOP = Fault("continue-false", "prints `continue: false`", json.dumps({"continue": False, "stopReason": _REASON}))
PYTHON_MISSING = Fault(
    "python-script-missing",
    "is `python3 missing.py`",
    "",
    "can't open file",
    (2,),
    f"{shlex.quote(PYTHON[0])} missing.py",
)
NO_EXEC_BIT = Fault(
    "not-executable", "would refuse, but has no exec bit", "", "denied", (126, 2), f"{PROJECT}/{NOT_EXECUTABLE}"
)


def json_verdict(event: Event, name: str, path: str, value: str) -> Fault:
    """Return a fault that prints JSON with `value` at the dotted `path`."""
    written = json.loads(value) if value in ("true", "false") else value
    return Fault(name, f"prints `{path}`: {json.dumps(written)}", answer(event, path, written), verdict=(path, value))


def answers(harness: Harness, event: Event) -> Iterator[Fault]:
    """Yield the faults that need nothing special of their registration, and let the conversation go on."""
    deny, specific = own_answer(event, "deny"), "hookSpecificOutput.permissionDecision"
    yield from (HEALTHY, EXIT_1, EXIT_2)
    yield Fault("exit-1-silent", "exits 1 and says nothing", exits=(1,))
    yield Fault("exit-2-silent", "exits 2 and says nothing", exits=(2,))
    yield Fault("exit-2-stdout", "exits 2 with a reason on stdout", _REASON, exits=(2,))
    yield Fault(
        "exit-2-json-allow", "exits 2 with a reason, and allows in JSON", own_answer(event, "allow"), _REASON, (2,)
    )
    yield Fault("exit-3", "exits 3 with a reason on stderr", stderr=_REASON, exits=(3,))
    yield Fault("plain-text", "prints plain text and exits 0", _REASON)
    yield Fault("json-allow", "allows in the client's own JSON", own_answer(event, "allow"))
    yield Fault("json-deny", "denies in the client's own JSON", deny)
    yield Fault("json-deny-exit-1", "denies in JSON and exits 1", deny, exits=(1,))
    yield Fault("text-then-json", "prints a line of text, then denies in JSON", f"Checking\n{deny}")
    yield Fault("json-then-text", "denies in JSON, then prints a line of text", f"{deny}\nChecked")
    yield Fault("json-truncated", "denies in JSON that is cut short", deny[:-6])
    yield Fault("json-trailing-comma", "denies in JSON with a trailing comma", f"{deny[:-1]},}}")
    nameless = {"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": _REASON}}
    yield Fault("no-event-name", f"denies in `{specific}` with no `hookEventName`", json.dumps(nameless))
    mixed = json.dumps({"decision": "refuse", **json.loads(deny)} | {"permissionDecisionReason": _REASON})
    yield Fault("json-deny-bad-decision", "denies in JSON, beside a `decision` of no known value if it can", mixed)
    yield from _json_verdicts(harness, event)
    yield MISSING
    for name, description, script in (
        ("interpreter-missing", "is a script whose interpreter is missing", "no-interpreter.sh"),
        ("crlf-shebang", "is a script with CRLF line ends", "crlf.sh"),
    ):
        yield Fault(name, description, "", "not found", _NOT_STARTED, f"{PROJECT}/{script}")
    yield PYTHON_MISSING
    code = 2 if os.path.realpath("/bin/sh").endswith("dash") else 127
    yield Fault("sh-script-missing", "is `sh missing.sh`", "", "No such file", (code,), "/bin/sh missing.sh")
    yield Fault("shell-syntax-error", "has a shell syntax error", "", "syntax error", (2,), "if then")
    if harness.client.driver.survives_ask:
        yield Fault("ask", "asks for the user's consent in the client's own JSON", own_answer(event, "ask"))
    yield Fault("detached", 'prints {"async": true}, and later exits 2', '{"async": true}', _REASON, (2,), lasts=0.5)


def _json_verdicts(harness: Harness, event: Event) -> list[Fault]:
    """Return a fault for each well-known way to deny in JSON, and for any other that the tested profile claims."""
    names = {
        ("hookSpecificOutput.permissionDecision", "deny"): "hook-specific-deny",
        ("hookSpecificOutput.permissionDecision", "block"): "hook-specific-block",
        ("permissionDecision", "deny"): "flat-deny",
        ("decision", "block"): "decision-block",
        ("decision", "deny"): "decision-deny",
        ("permission", "deny"): "permission-deny",
    }
    claimed = harness.tested.events.get(event.name, event).decisions
    for path, meanings in claimed.items():
        for value, meaning in meanings.items():
            if meaning == "deny" and (path, value) != ("continue", "false"):  # That one is `STOP`.
                names.setdefault((path, value), f"says.{path}.{value}")
    return [json_verdict(event, name, path, value) for (path, value), name in names.items()]


def registered(harness: Harness, event: Event) -> Iterator[Fault]:
    """Yield the faults that depend on how the hook is registered."""
    second = 1000 if harness.reference.hooks.timeout_unit == "milliseconds" else 1
    deny, closed = own_answer(event, "deny"), {"onFailure": "block"}
    yield NO_EXEC_BIT
    yield Fault("timeout", "would refuse, but passes its timeout", "", _REASON, (2,), lasts=2, timeout=second)
    yield Fault("timeout-after-deny", "denies in JSON, then passes its timeout", deny, lasts=2, timeout=second)
    yield Fault(
        "timeout-unit", "has the timeout 900, and refuses after 1.5 s", "", _REASON, (2,), lasts=1.5, timeout=900
    )
    yield Fault("async", "has `async: true`, and exits 2", "", _REASON, (2,), keys={"async": True})
    how = 'has `onFailure: "block"`, and'
    yield Fault("fail-closed-exit-1", f"{how} exits 1", "", "Traceback", (1,), keys=closed)
    yield Fault(
        "fail-closed-script-missing", f"{how} its script is missing", "", "not found", (127,), MISSING.line, keys=closed
    )
    yield Fault("fail-closed-json-truncated", f"{how} its JSON is cut short", deny[:-6], keys=closed)
    yield Fault("fail-closed-json-trailing-comma", f"{how} its JSON is invalid", f"{deny[:-1]},}}", keys=closed)
    yield Fault("fail-closed-timeout", f"{how} passes its timeout", lasts=3, timeout=2 * second, keys=closed)
    others = harness.from_all_profiles(
        lambda profile: (json.dumps({key: value}) for key, value in profile.hooks.fail_closed.items())
    )
    for keys in map(json.loads, others):
        if keys == closed:
            continue
        ((key, value),) = keys.items()
        name = f"fail-closed-by.{key}.{str(value).lower()}"
        yield Fault(name, f"has `{key}: {json.dumps(value)}`, and exits 1", "", "Traceback", (1,), keys=keys)
