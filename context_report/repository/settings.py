"""Reads `context-report.toml`, in which a repository keeps its targets, exclusions, waivers and policy."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.files import read_json, read_toml
from context_report._util.validation import check_against
from context_report.policy.policy_file import Policy, Waiver, build_policy, read_policy
from context_report.profiles.registry import no_profile_reason
from context_report.profiles.targets import AUTO, TARGETS, full_name
from context_report.statement.finding_ids import FindingId

FILE_NAME = "context-report.toml"


@dataclass(frozen=True)
class Settings:
    """What a repository asks of `check`. `spec/repository.md` says what each field means."""

    targets: Sequence[str] = ()
    exclude: Sequence[str] = ()
    waive: Sequence[Waiver] = ()
    """Their paths start at the repository's root."""
    policy: Policy | None = None


def read_settings(root: Path, policy_file: Path | None = None) -> Settings:
    """Read the settings at a repository's root, if it has any. `policy_file` takes the place of their policy."""
    path = root / FILE_NAME
    settings = _read(path) if path.exists() else Settings()
    if policy_file:
        path, settings = policy_file, replace(settings, policy=read_policy(policy_file))
    if settings.policy and settings.policy.trusted_keys:
        raise InputError(f"{path}: has trusted_keys, and `check` signs nothing; use `gate` on a signed file")
    return settings


def _read(path: Path) -> Settings:
    data = read_toml(path)
    check_against(read_json(Path(__file__).with_name("repository.schema.json")), data, path)
    targets = [full_name(name) for name in data.get("targets", ())]
    for target in targets:
        if target not in (*TARGETS, AUTO):
            raise InputError(f"{path}: targets: {no_profile_reason(target)}")
    waivers = [Waiver(**each) for each in data.get("waive", ())]
    for waiver in waivers:
        _refuse_misspelt_id(waiver.id, path)
    policy = build_policy(data["policy"], path) if "policy" in data else None
    return Settings(targets, data.get("exclude", ()), waivers, policy)


def _refuse_misspelt_id(id: str, path: Path) -> None:
    """Refuse an id that is nearly one of ours. Any other may come from another package's probe."""
    close = difflib.get_close_matches(id.lower(), [str(each) for each in FindingId], n=1, cutoff=0.8)
    if close and close != [id]:
        raise InputError(f"{path}: waive: no finding is called {id!r}; did you mean {close[0]}?")
