"""Turns `--target`, `--profile`, `--live` and `--client` into the profiles and clients that a measurement uses."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from context_report._util.errors import InputError, UnavailableError
from context_report.probes.options import Options
from context_report.profiles.targets import DEFAULT_TARGET, full_name

StrPath = str | os.PathLike[str]

log = logging.getLogger("context_report")


def select_targets(
    options: Options, targets: Sequence[str] | None, profile: StrPath | None, live: bool, client: StrPath | None
) -> tuple[Options, Sequence[str]]:
    """Return the options with their profiles and clients, and the targets. With no target, a profile names its own."""
    if targets is not None and profile is None:
        targets = [full_name(target) if isinstance(target, str) else target for target in targets]
    if profile is not None:
        from context_report.profiles.profile_file import read_profile

        given = read_profile(Path(profile))
        if targets is not None and given.name not in targets:
            raise InputError(f"{profile}: is a profile of {given.name}, which is not the --target")
        options = replace(options, profiles={given.name: given})
        targets = targets or [given.name]
    if targets is None:
        targets = [DEFAULT_TARGET]
    if live or client is not None:
        options = _with_clients(options, targets, client)
    return options, targets


def _with_clients(options: Options, targets: Sequence[str], path: StrPath | None) -> Options:
    from context_report.clients.client import Client, MissingClientError, find_client
    from context_report.clients.scenario import ControlError

    if options.network:
        raise InputError("--live cannot go with --network: the client is asked to run dangerous commands")
    if options.prefetch:
        raise InputError("--live cannot go with --prefetch: the client would start without the downloaded packages")
    if path is not None and len(targets) > 1:
        raise InputError("--client names one program; for several targets, put their clients on PATH")
    clients: dict[str, Client | ControlError] = {}
    for target in targets:
        try:
            clients[target] = find_client(target, path, isolated=options.sandbox != "off")
        except MissingClientError as error:
            log.warning("No live evidence, so the rows are the offline ones: %s.", error)
        except ControlError as error:
            clients[target] = error
        except UnavailableError as error:
            raise UnavailableError(f"{error} For a plugin of your own, you can pass --sandbox off.") from None
    if clients and options.sandbox == "off":
        log.warning("NO SANDBOX: the client, with its hooks and servers, can reach your files and the network.")
    return replace(options, clients=clients)
