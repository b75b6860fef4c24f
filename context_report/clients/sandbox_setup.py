"""Prepares a fresh sandbox for a scenario, and runs the client in it."""

import glob
import json
import os
import posixpath
import re
import shlex
import socket
import tempfile
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from context_report._util.text import short
from context_report.artifacts.components import PLUGIN, PROJECT
from context_report.artifacts.sample_project import make_folders, write_sample_home, write_sample_project
from context_report.clients import shell_wrappers
from context_report.clients.client import CACHE, LIMITS, Client, link_cache
from context_report.clients.drivers.base import APPROVAL, Handler
from context_report.clients.home_layout import CHECKOUT, PORT, HomeLayout
from context_report.clients.scenario import HOME, ControlError, Scenario, Step
from context_report.profiles.normalize import masked
from context_report.profiles.profile import Surroundings
from context_report.profiles.registry import load_profile
from context_report.sandbox import Command, Mount, Sandbox
from context_report.sandbox.bubblewrap import ROOT

_IDLE_SECONDS = 30
_SYSTEM_FOLDER = re.compile(r"/(usr|bin|sbin|lib\w*|etc|proc|sys|dev|run|tmp|sandbox|nix)(/|$)|/$")


class RefusedError(ControlError):
    """The client's own command to install a plugin failed."""


def run_in_sandbox(
    client: Client,
    scenario: Scenario,
    module: str,
    *,
    mounts: Sequence[Mount] = (),
    timeout: float | None = None,
    ready: Callable[[Sandbox], object] = lambda _: None,
) -> dict[str, Any]:
    """Run a scenario with `module`, a module of `in_sandbox`, and return the record that it prints.

    `ready` is called when all is prepared, just before the client starts. Raises `ControlError` if there is no record,
    and `RefusedError` if the client will not install a plugin.
    """
    if not client.isolated:
        _require_harmless(client, scenario)
    outside = _outside_folders(scenario.steps)
    with tempfile.TemporaryDirectory(prefix="context-report-") as scratch:
        if client.isolated:
            mounts = [*_own_mounts(client, scenario, Path(scratch), outside), *mounts]
            player, port = shell_wrappers.player(module), PORT
        else:
            player, port = shell_wrappers.player(module, shell_wrappers.link_code(Path(scratch))), _free_port()
        with Sandbox(isolated=client.isolated, limits=LIMITS, programs=[client.program], mounts=mounts) as sandbox:
            layout = HomeLayout(
                sandbox.seed, sandbox.root, scenario.spaced, outside=outside, checkout=scenario.checkout, port=port
            )
            command = _lay_out(client, scenario, layout, sandbox, player)
            ready(sandbox)
            run = sandbox.run(replace(command, timeout=timeout or command.timeout, path_first=scenario.path_first))
    try:
        record: dict[str, Any] = json.loads(_with_fixed_root(run.stdout, sandbox.root))
    except ValueError:
        cause = f"passed our {run.stopped} limit" if run.stopped else f"was ended ({stderr_tail(run.stderr)})"
        raise ControlError(f"the client's run {cause}") from None
    if "setup" in record:
        words = " ".join(record["setup"][1:-1])
        raise RefusedError(f"`{words}` fails: {stderr_tail(record['stderr'].strip() or record['stdout'])}")
    return record


def _own_mounts(client: Client, scenario: Scenario, scratch: Path, outside: Sequence[str]) -> list[Mount]:
    mounts = [*shell_wrappers.wrapper_mounts(scratch), Mount(client.unpacked, CACHE), *scenario.mounts]
    mounts += [Mount(None, folder) for folder in outside]
    if scenario.checkout:
        mounts.append(Mount(str(scenario.checkout), CHECKOUT, writable=True))
    return mounts


def _require_harmless(client: Client, scenario: Scenario) -> None:
    """With no sandbox nothing can keep a call from being carried out, so the model may only invoke skills."""
    for step in scenario.steps:
        if step.files or step.damage or any(client.driver.skill_in(call) is None for call in step.calls):
            raise ControlError("with no sandbox, the client is asked for nothing but skills")


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def _with_fixed_root(record: str, root: str) -> str:
    """Spell a throwaway folder as in the sandbox, so that two runs can be compared. Clients name files after it too."""
    for written, fixed in ((root, ROOT), (_as_file_name(root), _as_file_name(ROOT))):
        record = record.replace(json.dumps(written)[1:-1], fixed)
    return record


def _as_file_name(path: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "-", path)


def stderr_tail(output: str) -> str:
    """Return the last line of a client's output, with nothing in it that differs from run to run."""
    lines = [line for line in re.sub(r"\x1b\[[\d;]*\w", "", output[-4000:]).splitlines() if line.strip()]
    return short(masked(re.sub(r"/sandbox/(My Files|files)/", "", lines[-1])), 200) if lines else "it said nothing"


def own_hooks(client: Client, scenario: Scenario) -> dict[str, str]:
    """Map the command of each hook that we add to its event. They do nothing, except to grant permissions."""
    driver = client.driver
    calling = (*driver.after_events, driver.permission_event) if len(scenario.steps) > 1 else ()
    events = dict.fromkeys(filter(None, (*scenario.events, *calling)))
    answers = {}
    if scenario.granted:
        answers[driver.permission_event] = f"echo {shlex.quote(APPROVAL)}"
    return {f"{answers.get(event, ':')} # witness of {event}": event for event in events}


def _outside_folders(steps: Sequence[Step]) -> list[str]:
    """Return the folders to create for files outside the project, less any that would hide the machine's own."""
    folders = {posixpath.dirname(posixpath.normpath(path)) for step in steps for path in step.files}
    wanted = (each for each in folders if each.startswith("/") and not each.startswith((PROJECT, PLUGIN, HOME, "//")))
    return sorted(each for each in wanted if not _SYSTEM_FOLDER.match(each) and not os.path.lexists(each))


def _install_packages(
    client: Client, scenario: Scenario, layout: HomeLayout
) -> tuple[dict[str, Sequence[str]], dict[str, str]]:
    """Install each package. Return the folders that `PLUGIN` may mean, as patterns, and the packages' variables."""
    folders: dict[str, Sequence[str]] = {}
    env: dict[str, str] = {}
    for package in scenario.packages:
        folder = layout.project
        if package.plugin:
            folder, copies = client.driver.install(layout, package)
            folders.setdefault(PLUGIN, [glob.escape(folder), *copies])
        package.fill(layout.folder(folder), layout.resolve)
        env |= {name: layout.resolve(value).replace(PLUGIN, folder) for name, value in package.env.items()}
    for path, document in layout.late_files.items():
        layout.write(path, document)
    return folders, env


def _lay_out(
    client: Client, scenario: Scenario, layout: HomeLayout, sandbox: Sandbox, player: tuple[str, ...]
) -> Command:
    """Write the packages and settings, and return the command that runs `player` with the plan as its input."""
    driver, project, ours = client.driver, layout.folder(layout.project), own_hooks(client, scenario)
    folders, env = _install_packages(client, scenario, layout)
    cwd = posixpath.join(layout.project, scenario.packages[0].cwd if scenario.packages else ".")
    profile = load_profile(client.target)
    surroundings = profile.surroundings if profile else Surroundings()
    if scenario.checkout is None:
        origin = f"{layout.base}/remotes/project.git"
        make_folders([layout.on_host(cwd)])
        write_sample_project(project, surroundings, layout.on_host(origin), origin)
    write_sample_home(layout.folder(layout.home), replace(surroundings, home_files={}))  # The client writes its own.
    link_cache(client.target, layout.folder(layout.home), CACHE if client.isolated else client.unpacked)
    hooks = driver.hooks_file([Handler(event, command) for command, event in ours.items()])
    layout.servers = {name: shell_wrappers.stub_server_entry(tools) for name, tools in scenario.servers.items()}
    arguments, own_env = driver.launch(layout, scenario, hooks)
    commands = [*ours, *(layout.resolve(command) for package in scenario.packages for command in package.commands)]
    plan = {
        "argv": [client.program, *arguments],
        "setup": [[client.program, *words] for words in layout.setup],
        "port": layout.port,
        "watched": client.isolated,
        "subagent_header": driver.aside_header,
        "cap": scenario.cap,
        "idle_timeout": scenario.cap + _IDLE_SECONDS,
        "hooks": {command: shell_wrappers.command_pattern(command) for command in commands},
        "folders": folders,
        "last": [command for command, event in ours.items() if event == driver.permission_event and scenario.packages],
        "steps": [_step_plan(step, sandbox) for step in scenario.steps],
    }
    # A placeholder is made of characters that occur nowhere else, so it can be replaced in the whole text at once.
    text = json.dumps(plan).replace(json.dumps(PROJECT)[1:-1], layout.project)
    stdin = text.replace(json.dumps(HOME)[1:-1], layout.home).encode()
    timeout = (scenario.cap + _IDLE_SECONDS) * (len(scenario.steps) + len(layout.setup) + 2)
    return Command(player, cwd, {**env, **own_env, "HOME": layout.home}, stdin, timeout)


def _step_plan(step: Step, sandbox: Sandbox) -> dict[str, Any]:
    def encoded(files: Mapping[str, bytes | None]) -> dict[str, str | None]:
        return {path: None if data is None else b64encode(data).decode() for path, data in files.items()}

    changes = {}
    for command, change in step.changes.items():
        search_path = ""
        if change.path_first or change.hidden:
            search_path = os.pathsep.join(filter(None, (change.path_first, sandbox.search_path(change.hidden))))
        changes[command] = {"script": change.script, "swaps": change.swaps, "path": search_path}
    return {**asdict(step), "files": encoded(step.files), "damage": encoded(step.damage), "changes": changes}
