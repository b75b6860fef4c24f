"""Laying a scene out in a fresh sandbox, and having it played there."""

import glob
import json
import os
import posixpath
import re
import shlex
import tempfile
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from context_report._util.text import short
from context_report.artifacts.components import PLUGIN, PROJECT
from context_report.artifacts.sample_project import write_sample_project
from context_report.clients import shell_wrappers as tapping
from context_report.clients.client import CACHE, LIMITS, Client, link_cache
from context_report.clients.drivers.base import APPROVAL, Handler
from context_report.clients.home_layout import CHECKOUT, PORT, HomeLayout
from context_report.clients.scenario import HOME, ControlError, Scenario, Step
from context_report.profiles.normalize import masked
from context_report.sandbox import Command, Mount, Sandbox

_SECONDS_OF_SILENCE = 30
_SYSTEM_FOLDER = re.compile(r"/(usr|bin|sbin|lib\w*|etc|proc|sys|dev|run|tmp|sandbox|nix)(/|$)|/$")


class RefusedError(ControlError):
    """The client's own command to install a plugin failed."""


def stage(
    client: Client,
    scenario: Scenario,
    player: str,
    *,
    mounts: Sequence[Mount] = (),
    timeout: float | None = None,
    ready: Callable[[Sandbox], object] = lambda _: None,
) -> dict[str, Any]:
    """The record that `player`, a module of `inside`, prints. Raises `ControlError` if there is none.

    `ready` is called when all is laid out, just before the client starts.
    """
    outside = _outside_folders(scenario.steps)
    with tempfile.TemporaryDirectory(prefix="context-report-") as scratch:
        shown = [*tapping.mounts(Path(scratch)), Mount(client.unpacked, CACHE), *(Mount(None, f) for f in outside)]
        shown += [Mount(str(scenario.checkout), CHECKOUT, writable=True)] if scenario.checkout else []
        with Sandbox(isolated=True, limits=LIMITS, programs=[client.program], mounts=[*shown, *mounts]) as box:
            site = HomeLayout(box.seed, box.root, scenario.spaced, outside=outside, checkout=scenario.checkout)
            command = _lay_out(client, scenario, site, box, player)
            ready(box)
            run = box.run(replace(command, timeout=timeout or command.timeout))
    try:
        record: dict[str, Any] = json.loads(run.stdout)
    except ValueError:
        cause = f"passed our {run.stopped} limit" if run.stopped else f"was ended ({stderr_tail(run.stderr)})"
        raise ControlError(f"the client's run {cause}") from None
    if "setup" in record:
        words = " ".join(record["setup"][1:-1])
        raise RefusedError(f"`{words}` fails: {stderr_tail(record['stderr'].strip() or record['stdout'])}")
    return record


def stderr_tail(output: str) -> str:
    """The end of what a client said, with nothing in it that differs from run to run."""
    lines = [line for line in re.sub(r"\x1b\[[\d;]*\w", "", output[-4000:]).splitlines() if line.strip()]
    return short(masked(re.sub(r"/sandbox/(My Files|files)/", "", lines[-1])), 200) if lines else "it said nothing"


def own_hooks(client: Client, scenario: Scenario) -> dict[str, str]:
    """The command of each hook of ours, and its event."""
    driver = client.driver
    calling = (*driver.after_events, driver.permission_event) if len(scenario.steps) > 1 else ()
    events = dict.fromkeys(filter(None, (*scenario.events, *calling)))
    answers = {driver.permission_event: f"echo {shlex.quote(APPROVAL)}"}
    return {f"{answers.get(event, ':')} # witness of {event}": event for event in events}


def _outside_folders(steps: Sequence[Step]) -> list[str]:
    """A case can name a file anywhere. Its folder is made, unless that would hide something of the machine's."""
    folders = {posixpath.dirname(posixpath.normpath(path)) for step in steps for path in step.files}
    wanted = (each for each in folders if each.startswith("/") and not each.startswith((PROJECT, PLUGIN, HOME, "//")))
    return sorted(each for each in wanted if not _SYSTEM_FOLDER.match(each) and not os.path.lexists(each))


def _lay_out(client: Client, scenario: Scenario, site: HomeLayout, box: Sandbox, player: str) -> Command:
    driver, project, ours = client.driver, site.folder(site.project), own_hooks(client, scenario)
    folders: dict[str, Sequence[str]] = {}
    env: dict[str, str] = {}
    for package in scenario.packages:
        folder = site.project
        if package.plugin:
            folder, copies = driver.install(site, package)
            folders.setdefault(PLUGIN, [glob.escape(folder), *copies])
        package.fill(site.folder(folder), site.real)
        env |= {name: site.real(value).replace(PLUGIN, folder) for name, value in package.env.items()}
    for path, document in site.last.items():
        site.write(path, document)
    cwd = posixpath.join(site.project, scenario.packages[0].cwd if scenario.packages else ".")
    if scenario.checkout is None:
        write_sample_project([site.on_host(cwd)], project, project / "a.txt")
    link_cache(client.target, site.folder(site.home))
    hooks = driver.hooks_file([Handler(event, command) for command, event in ours.items()])
    site.servers = {name: tapping.stand_in(tools) for name, tools in scenario.servers.items()}
    arguments, own_env = driver.launch(site, scenario, hooks)
    commands = [*ours, *(site.real(command) for package in scenario.packages for command in package.commands)]
    plan = {
        "argv": [client.program, *arguments],
        "setup": [[client.program, *words] for words in site.setup],
        "port": PORT,
        "aside": driver.aside_header,
        "cap": scenario.cap,
        "patience": scenario.cap + _SECONDS_OF_SILENCE,
        "hooks": {command: tapping.pattern_of(command) for command in commands},
        "folders": {**folders, HOME: [glob.escape(site.home)]},
        "last": [command for command, event in ours.items() if event == driver.permission_event and scenario.packages],
        "cues": [_described(step, box) for step in scenario.steps],
    }
    # Stand-ins are the only characters of their kind, so the plan can be made real as one text.
    stdin = json.dumps(plan).replace(json.dumps(PROJECT)[1:-1], site.project).encode()
    timeout = (scenario.cap + _SECONDS_OF_SILENCE) * (len(scenario.steps) + len(site.setup) + 2)
    return Command(tapping.player(player), cwd, {**env, **own_env, "HOME": site.home}, stdin, timeout)


def _described(step: Step, box: Sandbox) -> dict[str, Any]:
    def packed(files: Mapping[str, bytes | None]) -> dict[str, str | None]:
        return {path: None if data is None else b64encode(data).decode() for path, data in files.items()}

    changes = {
        command: {
            "script": change.script,
            "swaps": change.swaps,
            "path": os.pathsep.join(filter(None, (change.path_first, box.search_path(change.hidden))))
            if change.path_first or change.hidden
            else "",
        }
        for command, change in step.changes.items()
    }
    return {**asdict(step), "files": packed(step.files), "damage": packed(step.damage), "changes": changes}
