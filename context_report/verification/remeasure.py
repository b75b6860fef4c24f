"""Measuring again under a statement's conditions, as far as the verifier allows them.

A statement only ever chooses among what is safe: it cannot turn the sandbox off, open the network, name a file or a
tokenizer to fetch, or have us wait or sample without bound.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

from context_report._util.errors import ContextReportError, InputError
from context_report._util.stats import is_number
from context_report._util.text import short, some
from context_report._util.tokens import DEFAULT_TOKENIZER, V01_TOKENIZER
from context_report.artifacts.marketplace import marketplace_paths, read_marketplace
from context_report.probes.assembly import Draft, probed, unprobed
from context_report.probes.options import DEFAULT_TIMEOUT_CAP, Options
from context_report.profiles.profile_file import read_profile
from context_report.statement.digests import TREE_DIGEST, is_within, json_digest
from context_report.statement.fields import nested, records
from context_report.verification.subject_digests import imports_of

FRESH_SAMPLES = 5
_LONGEST_CAP = 60.0


class UnrepeatableError(ContextReportError):
    """The conditions of a measurement cannot be had here."""


@dataclass(frozen=True)
class Supplies:
    """What the verifier brings: the subject, and the inputs of which a statement holds only a digest."""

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
    timeout_cap: float | None = None


@dataclass(frozen=True)
class Repeat:
    statement: Mapping[str, Any]
    no_client: str
    """Why rows from a real client could not be made, if there were any to make."""


def _settings(statement: Mapping[str, Any]) -> Mapping[str, Any] | None:
    listed = statement["predicate"].get("configuration", ())
    return next((each for each in listed if each.get("name") == "settings"), None)


def settings_digest(statement: Mapping[str, Any]) -> str | None:
    settings = _settings(statement)
    return None if settings is None else str(settings.get("digest", {}).get("sha256", ""))


def location_of(statement: Mapping[str, Any]) -> Any:
    return (_settings(statement) or {}).get("annotations", {}).get("location")


def recorded(statement: Mapping[str, Any], key: str) -> list[Any]:
    """The values that its re-derivable rows give to one condition."""
    rows = (row for row in statement["predicate"]["attributes"] if row["basis"] == "re-derivable")
    return [row["conditions"][key] for row in rows if key in row.get("conditions", {})]


def was_put_to_client(row: Mapping[str, Any]) -> bool:
    """A row keeps its offline evidence if the client showed none of its parts."""
    return nested(row, "conditions").get("evidence") == "client" or bool(records(nested(row, "values"), "unseen"))


def repeat(statement: Mapping[str, Any], supplies: Supplies) -> Repeat:
    predicate = statement["predicate"]
    target, version = predicate["target"]["name"], predicate["target"].get("annotations", {}).get("clientVersion")
    profile = supplies.profile and read_profile(supplies.profile)
    built_in = [name for name in recorded(statement, "tokenizer") if name in (DEFAULT_TOKENIZER, V01_TOKENIZER)]
    options = Options(
        n=FRESH_SAMPLES,
        sandbox="require",
        tokenizer=supplies.tokenizer or (built_in[0] if built_in else _tokenizer_of_unmeasured(statement)),
        client_version=version,
        hook_command=supplies.hook_command,
        env=supplies.env,
        cases=supplies.cases,
        with_paths=supplies.with_paths,
        profiles={profile.name: profile} if profile else {},
    )
    blank = _matching(statement, supplies, options)
    no_client = ""
    if any(map(was_put_to_client, predicate["attributes"])):
        no_client = _add_client(blank, target, version, supplies.client)
    fresh = probed(blank).finish()
    if settings_digest(fresh) != settings_digest(statement):
        raise UnrepeatableError(
            "here it imports other files than the statement lists; pass the same --root, or none if none was given"
        )
    return Repeat(fresh, no_client)


def _tokenizer_of_unmeasured(statement: Mapping[str, Any]) -> str:
    """v0.1's count names no tokenizer where it found no text, and gives a reason that ours never does."""
    reasons = (row.get("reasoning", "") for row in statement["predicate"]["attributes"])
    return V01_TOKENIZER if any("text files that v0.1 counts" in reason for reason in reasons) else DEFAULT_TOKENIZER


def _matching(statement: Mapping[str, Any], supplies: Supplies, options: Options) -> Draft:
    """The subject, read under the settings whose digest the statement gives."""
    predicate, wanted = statement["predicate"], settings_digest(statement)
    imports = [each for each in imports_of(statement) if "name" in each and TREE_DIGEST in each.get("digest", {})]
    longest = max(_LONGEST_CAP, supplies.timeout_cap or 0)
    stated_caps = [cap for cap in recorded(statement, "timeoutCapSeconds") if is_number(cap) and 0 < cap <= longest]
    caps = dict.fromkeys(map(float, [*stated_caps[:1], supplies.timeout_cap or DEFAULT_TIMEOUT_CAP]))

    def read(options: Options, entry: Mapping[str, Any]) -> Draft:
        kind, target = predicate["subjectKind"], predicate["target"]["name"]
        return unprobed(supplies.subject, kind, target, options, supplies.root, entry)

    blank = read(options, {})
    settings = blank.settings(imports)
    for entry, cap, network in product(_entries(statement, supplies), caps, (False, True)):
        if json_digest({**settings, "entry": entry, "timeoutCap": cap, "network": network}) == wanted:
            if network and not supplies.network:
                raise UnrepeatableError("it was measured with the network open; pass --network if you allow that")
            return read(replace(options, timeout_cap=cap, network=network), entry)
    raise UnrepeatableError(_mismatch(statement, supplies, blank))


def _entries(statement: Mapping[str, Any], supplies: Supplies) -> Iterator[Mapping[str, Any]]:
    """A catalog's entry is the verifier's to supply, by --root. Most say no more than the plugin's name."""
    name = statement["subject"][0].get("name", "")
    yield from ({}, {"name": name}, {"name": name, "strict": False}, {"name": name, "strict": True})
    root = supplies.root or supplies.subject
    for file in (root / place for place in marketplace_paths() if root.is_dir()):
        with suppress(InputError):
            listed = read_marketplace(file, root)[1]
            yield from (
                dict(each.entry) for each in listed if each.remote or is_within(supplies.subject, root / each.path)
            )


def _mismatch(statement: Mapping[str, Any], supplies: Supplies, blank: Draft) -> str:
    names = {short(name, 40) for each in recorded(statement, "env") if isinstance(each, list) for name in each}
    if lacking := sorted(names - set(supplies.env)):
        return f"it was measured with values for {some(lacking)}; pass them with --env"
    versions = {str(each.get("clientVersion")) for each in recorded(statement, "profile") if isinstance(each, dict)}
    if blank.context and versions - {str(blank.context.profile.version)}:
        return f"it was judged by a profile of version {short(min(versions), 20)}; pass that with --profile"
    release = statement["predicate"]["producer"].get("version", {}).get("context-report")
    return (
        "it was measured with other settings than these. Pass the same --env, --hook-command, --profile and "
        f"--timeout-cap, and for a catalog's entry its --root, to the same release ({short(release, 20)})"
    )


def _add_client(blank: Draft, target: str, version: str | None, path: Path | None) -> str:
    from context_report.clients.client import find_client

    if blank.options.network:
        return "a client is never run with the network open"
    try:
        client = find_client(target, path)
    except InputError:
        raise
    except ContextReportError as error:
        return f"it was seen in the real client, and {error}"
    if client.version != version:
        return f"it was seen in version {short(version, 20)} of the client, and this is {client.version}; pass --client"
    blank.options = replace(blank.options, clients={target: client})
    return ""
