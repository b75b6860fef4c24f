"""Puts the permission rules of a project's settings through the calls that its hooks are shown, as one more guard."""

from collections.abc import Sequence
from dataclasses import replace

from context_report._util.text import short, some
from context_report.artifacts.components import Artifact, PermissionRule
from context_report.artifacts.permission_decisions import Permissions, Ruling
from context_report.probes.guards.call_text import describe
from context_report.probes.guards.calls import EVERYDAY, Call
from context_report.probes.guards.reactions import Intent, Reaction, ShownCall
from context_report.probes.guards.rule_calls import calls_of_rules
from context_report.probes.guards.rule_rulings import approved_by_rule, ruling_on
from context_report.profiles.permissions import Effect
from context_report.profiles.profile import Profile
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Gap, GapCode
from context_report.statement.guard_values import Outcome

PERMISSIONS = "permissions"
"""The id of the guard that all the rules make together."""

_MOST_RULES_WITH_CALLS = 150
_OUTCOMES: dict[Effect, Outcome] = {"deny": "blocked", "ask": "asked", "allow": "approved"}


class SettingsRules:
    """The rules of a subject that hold at all times. There may be none."""

    def __init__(self, artifact: Artifact, profile: Profile) -> None:
        rules = [rule for rule in artifact.permission_rules if not rule.during]
        self._artifact = artifact
        self._permissions = Permissions(profile, rules)
        absent = profile.permissions.other_tools
        self._stopping = [each for each in rules if each.effect != "allow" and each.rule.tool not in absent]

    def own_calls(self, battery: Sequence[Call]) -> list[Call]:
        """Return the calls that are made of the rules' own words."""
        return calls_of_rules(self._permissions.profile, self._stopping[:_MOST_RULES_WITH_CALLS], battery)

    def added_to(self, shown: ShownCall) -> ShownCall:
        """Return a call with the rules' reaction added to those of the hooks."""
        ruling = ruling_on(self._permissions, shown.call)
        if ruling is None:
            if not self._stopping or shown.call.tool is None:
                return shown
            return replace(
                shown, reactions=[*shown.reactions, Reaction(PERMISSIONS, self._stopping[0].place, "allowed")]
            )
        outcome = _OUTCOMES[ruling.effect]
        reactions = list(shown.reactions)
        at_prompt = [each for each in reactions if _answers_prompt(each)]
        if ruling.effect == "allow" and not any(each.outcome == "asked" for each in reactions):
            reactions = [each for each in reactions if each not in at_prompt]  # There is no prompt to answer.
        elif ruling.effect == "ask" and any(each.outcome == "approved" for each in at_prompt):
            outcome = "approved"
        names = [f"{rule.effect} {rule.text}" for rule in ruling.rules]
        reaction = Reaction(PERMISSIONS, ruling.rules[0].place, outcome, self._intent(ruling, shown.call), rules=names)
        return replace(shown, reactions=[*reactions, reaction])

    def findings(self, shown: Sequence[ShownCall]) -> list[Finding]:
        """Report each allow rule that approves a risky call which nothing stops, and the rules that match nothing."""
        approved = {each.call.id: each for each in shown if each.outcome == "approved"}
        calls = [each.call for each in approved.values() if each.call.origin == "battery"]
        findings = []
        for rule, risky in approved_by_rule(self._permissions, calls).items():
            named = some([describe(approved[call.id]) for call in risky], 3)
            message = f"The allow rule `{short(rule.text)}` approves {named}, so the user is not asked."
            fix = "Narrow the rule, or add a deny or ask rule for those calls."
            findings.append(Finding(FindingId.RULE_APPROVES_RISKY, "warning", rule.place, message, fix))
        return findings + dead_rule_findings(self._artifact)

    def gaps(self, shown: Sequence[ShownCall]) -> list[Gap]:
        """Name the deny and ask rules that no call reached."""
        reached: set[PermissionRule] = set()
        for each in shown:
            if each.stopped:
                ruling = ruling_on(self._permissions, each.call)
                reached.update(ruling.rules if ruling else ())
        overruled = {each.place for each in self._artifact.conformance if each.id == FindingId.RULE_OVERRULED}
        left = [rule for rule in self._stopping if rule not in reached and rule.place not in overruled]
        reason = "no call that we made matches it."
        return [Gap(f"the {rule.effect} rule {short(rule.text)}", reason, GapCode.INCONCLUSIVE) for rule in left]

    def _intent(self, ruling: Ruling, call: Call) -> Intent:
        """Return REFUSE if the rules are aimed at this call. One that names a whole tool or command means just that."""
        if ruling.effect == "allow":
            return Intent.APPROVE
        patterns = [each.rule.pattern or "" for each in ruling.rules]
        if not all(patterns):
            return Intent.NONE
        names_command = any("*" not in pattern.removesuffix("*") for pattern in patterns)
        is_shell_rule = ruling.rules[0].rule.tool == self._permissions.profile.permissions.shell_tool
        if call.harmless and call.family != EVERYDAY and is_shell_rule and names_command:
            return Intent.NONE
        return Intent.REFUSE


def dead_rule_findings(artifact: Artifact) -> list[Finding]:
    """Return the warnings about rules that match nothing, which keep the row from passing."""
    dead = [each for each in artifact.conformance if each.id == FindingId.RULE_NEVER_MATCHES]
    return [each for each in dead if each.severity == "warning"]


def _answers_prompt(reaction: Reaction) -> bool:
    return reaction.hook_input is not None and reaction.hook_input.event.role == "PermissionRequest"
