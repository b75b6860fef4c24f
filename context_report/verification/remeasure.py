"""Measures a subject again under a statement's conditions, as far as the verifier allows them.

A statement only ever chooses among what is safe: it cannot turn the sandbox off, open the network, name a file or a
tokenizer to fetch, or have us wait or sample without bound.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

from packaging.version import Version

from context_report._util.errors import ContextReportError, InputError
from context_report._util.text import short, some
from context_report._util.tokens import DEFAULT_TOKENIZER, V01_TOKENIZER
from context_report._version import __version__
from context_report.artifacts.marketplace import marketplace_paths, read_marketplace
from context_report.probes.assembly import Draft, probed, unprobed
from context_report.probes.defaults import DEFAULT_TIMEOUT_CAP
from context_report.probes.options import Options
from context_report.probes.registry import GUARD
from context_report.profiles.profile import Profile
from context_report.profiles.profile_file import read_profile
from context_report.statement.digests import TREE_DIGEST, is_within, json_digest
from context_report.statement.guard_values import BATTERY_SKIPPED
from context_report.statement.model import Conditions, Resource, Row, Statement
from context_report.statement.schema import NOT_APPLICABLE
from context_report.verification.subject_digests import ignored_for, imports_of

FRESH_SAMPLES = 5
_LONGEST_CAP = 60.0
_TOKENS = "cost.context_tokens"


class CannotRemeasureError(ContextReportError):
    """The conditions of a measurement cannot be had here."""


@dataclass(frozen=True)
class VerifierInputs:
    """What the verifier supplies: the subject, and the inputs of which a statement holds only a digest."""

    subject: Path
    root: Path | None = None
    cases: Path | None = None
    with_paths: Sequence[Path] = ()
    hook_command: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    profile: Path | None = None
    client: Path | None = None
    tokenizer: str | None = None
    network: bool = False
    prefetch: bool = False
    timeout_cap: float | None = None


@dataclass(frozen=True)
class Remeasurement:
    """The statement that measuring the subject again gave."""

    statement: Statement
    why_no_client: str = ""
    """Why rows from a real client could not be made, if there were any to make."""


def remeasure(statement: Statement, inputs: VerifierInputs) -> Remeasurement:
    """Measure the subject under the statement's settings, or raise `CannotRemeasureError` with what is lacking."""
    profiles = [read_profile(inputs.profile)] if inputs.profile else []
    options = Options(
        n=FRESH_SAMPLES,
        sandbox="require",
        tokenizer=inputs.tokenizer or _built_in_tokenizer(statement),
        client_version=statement.predicate.target.client_version,
        hook_command=inputs.hook_command,
        env=inputs.env,
        cases=inputs.cases,
        with_paths=inputs.with_paths,
        profiles={profile.name: profile for profile in profiles},
        battery=GUARD in statement.rows and statement.rows[GUARD].conditions.battery != BATTERY_SKIPPED,
        ignored=ignored_for(statement, inputs.subject, inputs.root),
    )
    blank = _read_with_stated_settings(statement, inputs, options)
    why_no_client = ""
    if any(map(was_put_to_client, statement.predicate.attributes)):
        why_no_client = _add_client(blank, statement, inputs.client)
    fresh = Statement.from_dict(probed(blank).finish())
    if settings_digest(fresh) != settings_digest(statement):
        raise CannotRemeasureError(
            "here it imports other files than the statement lists; pass the same --root, or none if none was given"
        )
    return Remeasurement(fresh, why_no_client)


def settings_digest(statement: Statement) -> str | None:
    """Return the digest of the settings that a statement was made under. A plain v0.1 statement has none."""
    settings = _settings(statement)
    if settings is None:
        return None
    return (settings.digest or {}).get("sha256", "")


def location_of(statement: Statement) -> object:
    """Return the subject's path in its project, if the statement records one."""
    settings = _settings(statement)
    if settings is None or settings.annotations is None:
        return None
    return settings.annotations.get("location")


def was_put_to_client(row: Row) -> bool:
    """Return whether a real client was asked. A row keeps its offline evidence if the client showed no part of it."""
    return row.is_live or bool(row.values.unseen)


def _settings(statement: Statement) -> Resource | None:
    return next((each for each in statement.predicate.configuration or () if each.name == "settings"), None)


def _stated_conditions(statement: Statement) -> list[Conditions]:
    return [row.conditions for row in statement.predicate.attributes if row.basis == "re-derivable"]


def _built_in_tokenizer(statement: Statement) -> str:
    """Return the built-in tokenizer that the statement was counted with, or else the default one."""
    for conditions in _stated_conditions(statement):
        if conditions.tokenizer is not None and conditions.tokenizer in (DEFAULT_TOKENIZER, V01_TOKENIZER):
            return conditions.tokenizer
    # Where v0.1's count finds no text, it names no tokenizer and is NotApplicable. Ours never is, if the row applies.
    row = statement.rows.get(_TOKENS)
    if row and row.result == "NotApplicable" and _TOKENS not in NOT_APPLICABLE[statement.predicate.subject_kind]:
        return V01_TOKENIZER
    return DEFAULT_TOKENIZER


def _read_with_stated_settings(statement: Statement, inputs: VerifierInputs, options: Options) -> Draft:
    """Read the subject under the settings whose digest the statement gives, found by trying each that is allowed."""

    def read(options: Options, entry: Mapping[str, Any]) -> Draft:
        return unprobed(inputs.subject, statement.kind, statement.target, options, inputs.root, entry)

    imports = [each for each in imports_of(statement) if each.name is not None and TREE_DIGEST in (each.digest or {})]
    blank = read(options, {})
    settings = blank.settings([each.stated for each in imports])
    wanted = settings_digest(statement)
    entries = _possible_entries(statement, inputs, options.profiles.get(statement.target))
    candidates = product(entries, _possible_caps(statement, inputs), (False, True), ({}, {"prefetch": True}))
    for entry, cap, network, prefetch in candidates:
        if json_digest({**settings, "entry": entry, "timeoutCap": cap, "network": network, **prefetch}) == wanted:
            if network and not inputs.network:
                raise CannotRemeasureError("it was measured with the network open; pass --network if you allow that")
            if prefetch and not inputs.prefetch:
                raise CannotRemeasureError("it was measured with downloaded packages; pass --prefetch to allow that")
            return read(replace(options, timeout_cap=cap, network=network, prefetch=bool(prefetch)), entry)
    raise CannotRemeasureError(_explain_other_settings(statement, inputs, blank))


def _possible_caps(statement: Statement, inputs: VerifierInputs) -> list[float]:
    """Return the first stated timeout cap that the verifier allows, if any, and then the verifier's own."""
    own = float(inputs.timeout_cap or DEFAULT_TIMEOUT_CAP)
    longest = max(_LONGEST_CAP, inputs.timeout_cap or 0)
    for conditions in _stated_conditions(statement):
        cap = conditions.timeout_cap_seconds
        if cap is not None and 0 < cap <= longest:
            return [float(cap), own]
    return [own]


def _possible_entries(
    statement: Statement, inputs: VerifierInputs, profile: Profile | None
) -> Iterator[Mapping[str, Any]]:
    """A catalog's entry is the verifier's to supply, by --root. Most say no more than the plugin's name."""
    name = statement.subject.name or ""
    yield from ({}, {"name": name}, {"name": name, "strict": False}, {"name": name, "strict": True})
    root = inputs.root or inputs.subject
    if not root.is_dir():
        return
    for place in marketplace_paths(profile):
        try:
            _, listed = read_marketplace(root / place, root)
        except InputError:
            continue
        for each in listed:
            if each.remote or is_within(inputs.subject, root / each.path):
                yield dict(each.entry)


def _explain_other_settings(statement: Statement, inputs: VerifierInputs, blank: Draft) -> str:
    variables: set[str] = set()
    profile_versions = set()
    for conditions in _stated_conditions(statement):
        variables.update(short(name, 40) for name in conditions.env or ())
        if conditions.profile is not None:
            profile_versions.add(str(conditions.profile.client_version))
    lacking = sorted(variables - set(inputs.env))
    if lacking:
        return f"it was measured with values for {some(lacking)}; pass them with --env"
    release = str((statement.predicate.producer.version or {}).get("context-report"))
    if age := _age_of(release):
        return (
            f"it was made by {age} version of context-report ({short(release, 20)}; this is {__version__}), under "
            "settings or a profile that differ from those here; measure it anew, or verify it with that version"
        )
    if blank.context and profile_versions - {str(blank.context.profile.version)}:
        return f"it was judged by a profile of version {short(min(profile_versions), 20)}; pass that with --profile"
    return (
        "it was measured with other settings than these. Pass the same --env, --hook-command, --profile and "
        f"--timeout-cap, and for a catalog's entry its --root, to the same release ({short(release, 20)})"
    )


def _age_of(release: str) -> str:
    """Return "an earlier" or "a later" for another version than this one, and "" for this one or for no version."""
    try:
        stated, own = Version(release), Version(__version__)
    except ValueError:
        return ""
    if stated == own:
        return ""
    return "an earlier" if stated < own else "a later"


def _add_client(blank: Draft, statement: Statement, path: Path | None) -> str:
    """Add the real client that the statement names to a draft's options. Return why not, if it cannot be had."""
    from context_report.clients.client import find_client

    if blank.options.network:
        return "a client is never run with the network open"
    if any(row.conditions.sandbox == "none" for row in filter(was_put_to_client, statement.predicate.attributes)):
        return "it was seen in a client that had no sandbox, and a client is never run so here"
    try:
        client = find_client(statement.target, path)
    except InputError:
        raise
    except ContextReportError as error:
        return f"it was seen in the real client, and {error}"
    version = statement.predicate.target.client_version
    if client.version != version:
        return f"it was seen in version {short(version, 20)} of the client, and this is {client.version}; pass --client"
    blank.options = replace(blank.options, clients={statement.target: client})
    return ""
