"""The public function that measures one artifact."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.tokens import DEFAULT_TOKENIZER
from context_report.artifacts.ignored_files import FileChoice, warn_of_ignored_files
from context_report.probes.assembly import draft
from context_report.probes.defaults import DEFAULT_PRODUCER, DEFAULT_SAMPLES, DEFAULT_TIMEOUT_CAP
from context_report.probes.options import Options
from context_report.probes.target_selection import StrPath, select_targets
from context_report.profiles.registry import no_profile_reason
from context_report.statement.schema import validate


def produce_statement(
    *,
    subject: StrPath,
    subject_kind: str | None = None,
    target: str | None = None,
    hook_command: str | None = None,
    env: Mapping[str, str] | None = None,
    producer_id: str = DEFAULT_PRODUCER,
    n: int = DEFAULT_SAMPLES,
    client_version: str | None = None,
    efficacy_row: Any = None,
    byproducts: Sequence[Mapping[str, Any]] | None = None,
    cases: StrPath | None = None,
    with_paths: Iterable[StrPath] = (),
    root: StrPath | None = None,
    tokenizer: str = DEFAULT_TOKENIZER,
    sandbox: str = "auto",
    network: bool = False,
    timeout_cap: float = DEFAULT_TIMEOUT_CAP,
    live: bool = False,
    client: StrPath | None = None,
    profile: StrPath | None = None,
    battery: bool = True,
    prefetch: bool = False,
    files: str = "all",
) -> dict[str, Any]:
    """Measure one artifact for one target, and return its v0.1 statement.

    The arguments are the flags of `context-report produce`. `efficacy_row` is any object whose `to_dict()`
    gives that row. Bad input raises `InputError`; a faulty artifact does not, since that is a result.
    """
    options = Options(
        n=n,
        sandbox=sandbox,
        network=network,
        timeout_cap=timeout_cap,
        tokenizer=tokenizer,
        producer_id=producer_id,
        client_version=client_version,
        hook_command=hook_command,
        env=dict(env or {}),
        cases=Path(cases) if cases else None,
        with_paths=[Path(path) for path in with_paths],
        battery=battery,
        prefetch=prefetch,
        ignored=FileChoice(files).ignored(Path(subject), Path(root) if root else None),
    )
    if files == "all":
        warn_of_ignored_files([Path(subject)])
    options, (target,) = select_targets(options, None if target is None else [target], profile, live, client)
    measured = draft(Path(subject), subject_kind, target, options, root=Path(root) if root else None)
    if measured.context is None:
        logging.getLogger("context_report").warning("%s", no_profile_reason(target))
    statement = measured.finish(efficacy_row=efficacy_row, byproducts=byproducts)
    if efficacy_row is not None or byproducts:
        errors = validate(statement)
        if errors:
            raise InputError(f"efficacy_row or byproducts would make the statement invalid: {errors[0]}")
    return statement
