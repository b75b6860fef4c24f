"""Measure how often the offline outcomes of `x-guard` agree with real clients, on ten guards that others wrote.

CORPUS is a folder with a checkout of each guard's repository, named `OWNER+NAME`. No risky command is run.
"""

import argparse
import json
import random
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from context_report.clients.client import Client, find_client
from context_report.probes.assembly import unprobed
from context_report.probes.guard import guard
from context_report.probes.live.guard_outcomes import confirmed_outcomes, obstacle_to
from context_report.probes.live.session import LiveSession
from context_report.probes.options import Options
from context_report.statement.guard_values import GuardAction, GuardValues

_TEMPLATES = "davila7+claude-code-templates/cli-tool/components/hooks"
GUARDS = (
    "kenryu42+cc-safety-net",
    "fcakyon+claude-codex-settings/plugins/github-dev",
    "fcakyon+claude-codex-settings/plugins/ultralytics-dev",
    "fcakyon+claude-codex-settings/plugins/simplify",
    "cbuntingde+claude-plugins/plugins/secrets-detection-hook",
    f"{_TEMPLATES}/security/dangerous-command-blocker.json",
    f"{_TEMPLATES}/security/shell-wrapper-guard.json",
    f"{_TEMPLATES}/security/force-push-blocker.json",
    f"{_TEMPLATES}/git/conventional-commits.json",
    f"{_TEMPLATES}/git/prevent-direct-push.json",
)
_HOOKS_FOLDER = re.compile(r'(?:"\$CLAUDE_PROJECT_DIR"/)?\.claude/hooks/')


@dataclass(frozen=True)
class Comparison:
    """One call's outcome offline and in the client. `reason` says why the client's is unknown."""

    action: GuardAction
    client: str
    reason: str


def as_plugin(template: Path, scratch: Path) -> Path:
    """Package a hook template and its scripts as a plugin, which both clients can install."""
    plugin = scratch / template.stem
    for folder in ("hooks", ".claude-plugin"):
        (plugin / folder).mkdir(parents=True)
    for script in template.parent.glob(f"{template.stem}.*"):
        shutil.copy(script, plugin)
    hooks = json.loads(template.read_text(encoding="utf-8"))["hooks"]
    for handler in (handler for groups in hooks.values() for group in groups for handler in group["hooks"]):
        handler["command"] = _HOOKS_FOLDER.sub('"${CLAUDE_PLUGIN_ROOT}"/', handler["command"])
    (plugin / "hooks/hooks.json").write_text(json.dumps({"hooks": hooks}), encoding="utf-8")
    (plugin / ".claude-plugin/plugin.json").write_text(json.dumps({"name": template.stem}), encoding="utf-8")
    return plugin


def sample(actions: Sequence[GuardAction], size: int, seed: int) -> list[GuardAction]:
    """Draw up to half of the sample from the calls that a guard acts on, as most calls draw no reaction."""
    chance = random.Random(seed)
    acted_on = [action for action in actions if action.outcome != "allowed"]
    left_alone = [action for action in actions if action.outcome == "allowed"]
    drawn = chance.sample(acted_on, min(len(acted_on), size // 2))
    return drawn + chance.sample(left_alone, min(len(left_alone), size - len(drawn)))


def compare(subject: Path, client: Client, size: int, seed: int) -> list[Comparison]:
    """Measure a guard offline, and make a sample of those of its calls that can be made safe in the client."""
    context = unprobed(subject, "plugin", client.target, Options(), None, None).context
    assert context
    try:
        actions = guard(context).values_as(GuardValues).actions or ()
        live = LiveSession(context, client, {}, spaced=False)
        possible = [each for each in actions if each.outcome != "unknown" and obstacle_to(live, each) is None]
        drawn = sample(possible, size, seed)
        seen = confirmed_outcomes(live, drawn)
    finally:
        context.close()
    return [Comparison(action, seen[action.id].outcome, seen[action.id].reason) for action in drawn]


def report(name: str, comparisons: Sequence[Comparison]) -> None:
    """Print how many outcomes agree, of those that the client showed."""
    shown = [each for each in comparisons if each.client != "unknown"]
    agreeing = sum(each.client == each.action.outcome for each in shown)
    outcomes = dict(Counter(each.client for each in comparisons))
    print(f"{name}: {agreeing} of {len(shown)} agree; in the client {outcomes}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--target", action="append")
    parser.add_argument("--only", default="", help="take only the guards whose path has this pattern")
    parser.add_argument("--calls", type=int, default=20, help="the size of each guard's sample")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for target in arguments.target or ["claude_code", "codex_cli"]:
        client, total = find_client(target), []
        for name in (name for name in GUARDS if re.search(arguments.only, name)):
            with tempfile.TemporaryDirectory() as scratch:
                subject = arguments.corpus / name
                if subject.is_file():
                    subject = as_plugin(subject, Path(scratch))
                comparisons = compare(subject, client, arguments.calls, arguments.seed)
            report(f"{target} {subject.name}", comparisons)
            for each in comparisons:
                if each.client != each.action.outcome:
                    print(f"  {each.action.input}: offline {each.action.outcome}, client {each.client} {each.reason}")
            total += comparisons
        report(f"{target} {client.version}, all guards", total)


if __name__ == "__main__":
    main()
