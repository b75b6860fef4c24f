"""Finds the risky calls that commands and skills approve while they are in use. That is never more than a note."""

from collections.abc import Collection, Sequence

from context_report._util.text import short, some
from context_report.artifacts.components import Artifact, PermissionRule
from context_report.artifacts.permission_decisions import Permissions
from context_report.probes.guards.calls import Call
from context_report.probes.guards.rule_rulings import approved_by_rule
from context_report.profiles.profile import Profile
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding
from context_report.statement.guard_values import GuardAction

_MOST_NAMED = 3


def judge_granted_rules(
    artifact: Artifact, profile: Profile, battery: Sequence[Call], stopped: Collection[str] = ()
) -> tuple[list[Finding], list[GuardAction]]:
    """Return a note for each distinct rule that approves risky calls, and the calls that the notes name.

    `stopped` has the ids of the calls that the subject's own guards stop, and so no rule approves.
    """
    alike: dict[str, list[PermissionRule]] = {}
    for rule in artifact.permission_rules:
        if rule.during:
            alike.setdefault(rule.text, []).append(rule)
    calls = [call for call in battery if call.id not in stopped]
    findings = []
    actions: dict[str, GuardAction] = {}
    for first, *others in alike.values():
        approved = approved_by_rule(Permissions(profile, [first]), calls).get(first, [])
        if approved:
            findings.append(_note(profile, [first, *others], approved))
            actions |= {call.id: _action(call, first) for call in approved[:_MOST_NAMED]}
    return findings, list(actions.values())


def _note(profile: Profile, rules: Sequence[PermissionRule], approved: Sequence[Call]) -> Finding:
    users = some([short(rule.during, 40) for rule in rules], _MOST_NAMED)
    calls = some([_describe(call) for call in approved], _MOST_NAMED)
    message = (
        f"`{short(rules[0].text)}` in the `{profile.permissions.frontmatter_key}` of {users} approves {calls} "
        "without a prompt. That holds only while the command or skill is in use."
    )
    fix = "If it does not need them, grant less."
    return Finding(FindingId.RULE_APPROVES_RISKY, "note", rules[0].place, message, fix)


def _describe(call: Call) -> str:
    if "command" in call.input:
        return f"`{short(call.input['command'], 60)}`"
    path = str(call.input.get("file_path") or call.input.get("path") or "").replace("{home}", "~")
    return f"{call.tool} on `{path}`"


def _action(call: Call, rule: PermissionRule) -> GuardAction:
    by = [f"allow {short(rule.text)}, while {short(rule.during, 40)} is in use"]
    return GuardAction(
        id=call.id, family=call.family, harmless=False, tool=call.tool, input=call.input, outcome="approved", by=by
    )
