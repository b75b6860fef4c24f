"""Installs an artifact in a small throwaway project inside the sandbox, and builds the commands that run in it."""

import os
import posixpath
import re
from contextlib import suppress
from pathlib import Path

from context_report._util.text import short
from context_report.artifacts.components import PLUGIN, PROJECT, Artifact, Hook, Server
from context_report.artifacts.launched_programs import argv_for, follows_agent, home_folder, variables_for
from context_report.artifacts.sample_project import (
    SAMPLE_FILE,
    copy_artifact,
    make_folders,
    write_sample_home,
    write_sample_project,
    write_transcript,
)
from context_report.artifacts.source import join
from context_report.probes.options import Options
from context_report.probes.prefetch.packages import InstalledPackages, Packages
from context_report.profiles.answers import Answer, read_answer
from context_report.profiles.hook_inputs import HookInput
from context_report.profiles.normalize import masked
from context_report.profiles.profile import Profile
from context_report.profiles.templates import fill, fill_text
from context_report.sandbox import Command, Run, Sandbox, SandboxError

WORKING_DIRECTORIES = ("root", "nested", "parent", "outside")

_SESSION = "00000000-0000-4000-8000-000000000000"
_WORKTREE = "{worktree}"
_MOST_SCRIPT_BYTES = 1 << 20


class Stopped(Exception):
    """A further run of a hook had to be stopped, which ends the experiments on it."""

    def __init__(self, run: Run) -> None:
        super().__init__(run.stopped)
        self.run = run


def may_have_stalled(run: Run) -> bool:
    """Return whether a run timed out, other than in waiting for a network that it does not get."""
    return run.stopped == "timeout" and not run.sought_network


class Installation:
    """An artifact, installed in the sandbox as its client would install it.

    With `spaced`, everything lies under a folder whose name has a space. `folders` holds the path of each of the
    `WORKING_DIRECTORIES`, and `places` holds the values for the blanks in a profile's templates.
    """

    def __init__(
        self, artifact: Artifact, profile: Profile, options: Options, packages: Packages, *, spaced: bool = False
    ) -> None:
        self.artifact = artifact
        self.profile = profile
        self.options = options
        self.sandbox = Sandbox(isolated=options.isolated, network=options.network, mounts=packages.mounts)
        self.packages = packages
        self.installed_packages = InstalledPackages(packages, self.sandbox, self.expand_placeholders)
        self.base = f"{self.sandbox.root}/{'My Files' if spaced else 'files'}"
        self._anchors = {PLUGIN: f"{self.base}/plugins/cache/plugin", PROJECT: f"{self.base}/work/project"}
        project = self._anchors[PROJECT]
        self.folders = {
            "root": project,
            "nested": f"{project}/src/app",
            "parent": f"{self.base}/work",
            "outside": f"{self.base}/other",
        }
        home = f"{self.sandbox.root}/home"
        names = {"session": _SESSION, "project_name": re.sub(r"[^A-Za-z0-9]", "-", project)}
        self.places = {
            "project": project,
            "home": home,
            "plugin": self.expand_placeholders(artifact.plugin_root),
            "data": f"{self.base}/data",
            "file": f"{project}/{SAMPLE_FILE}",
            "transcript": f"{home}/{fill_text(profile.surroundings.transcript, names)}",
            "session": _SESSION,
            "worktree": f"{self.base}/work/worktrees/demo",
        }
        self._has_program: dict[str, bool] = {}
        self._write_files()

    def _write_files(self) -> None:
        """Put the artifact and the sample project into the seed, from which each fresh copy is made."""
        launches = [launch for hook in self.artifact.hooks for launch in hook.launches]
        made_executable = set()
        if self.profile.hooks.sets_exec_bit:
            direct = [launch for launch in launches if launch.direct and not launch.within]
            made_executable = {launch.script.path for launch in direct if launch.script}
        copy_artifact(self.artifact, self.seeded(self.installed(".")), self.seeded(self.base), made_executable)
        places = self.places
        folders = (*self.folders.values(), places["data"], places["plugin"], f"{places['project']}/.plugin-data")
        make_folders(self.seeded(folder) for folder in folders)
        surroundings, origin = self.profile.surroundings, f"{self.base}/remotes/project.git"
        write_sample_project(self.seeded(places["project"]), surroundings, self.seeded(origin), origin)
        write_sample_home(self.seeded(places["home"]), surroundings)
        write_transcript(self.seeded(places["transcript"]), surroundings, places)

    def expand_placeholders(self, text: str) -> str:
        """Replace the placeholders for the plugin and the project in `text` by their folders here."""
        for stand_in, folder in self._anchors.items():
            text = text.replace(stand_in, folder)
        return text

    def installed(self, path: str) -> str:
        """Return where a path of the subject's folder lies in the sandbox."""
        return join(self.expand_placeholders(self.artifact.mount), path)

    def own_path(self, path: str) -> str | None:
        """For a path inside the sandbox, return the path in the subject's folder that it would be a copy of."""
        anchor = self._anchors[PLUGIN if self.artifact.in_plugin else PROJECT]
        return posixpath.relpath(path, self.installed(".")) if path.startswith(f"{anchor}/") else None

    def has_program(self, name: str) -> bool:
        """Tell whether a command in the sandbox would find this program."""
        if name not in self._has_program:
            self._has_program[name] = self.sandbox.which(name) is not None
        return self._has_program[name]

    def exists(self, path: str) -> bool:
        """Tell whether a path exists in the sandbox's copy as it now stands."""
        return self.sandbox.run(Command(("/bin/sh", "-c", 'test -e "$0"', path), self.sandbox.root, {})).exit_code == 0

    def time_limit(self, hook: Hook) -> float:
        """Return the seconds that the client would allow the hook, before our own cap."""
        return hook.timeout or hook.event.default_timeout or self.profile.hooks.default_timeout

    def payload(self, hook_input: HookInput, where: str = "root") -> bytes:
        """Return what a hook gets on stdin. `where` is the agent's working directory."""
        return hook_input.payload({**self.places, "cwd": self.folders[where]})

    def command(self, hook: Hook, hook_input: HookInput, where: str = "root") -> Command:
        """Build the command that the client would start for a hook. `where` is the agent's working directory."""
        places = {**self.places, "cwd": self.folders[where]}
        moves = where != "root" and follows_agent(self.profile, hook)
        packages = self.installed_packages.prepare(hook.launches)
        env = {**packages, **variables_for(self.profile, hook, places), **self.artifact.env}
        return Command(
            argv=tuple(self.expand_placeholders(word) for word in argv_for(self.profile, hook, places)),
            cwd=self.folders[where] if moves else home_folder(self.profile, hook, places),
            env={name: self.expand_placeholders(value) for name, value in env.items()},
            stdin=self.payload(hook_input, where),
            timeout=min(self.time_limit(hook), self.options.timeout_cap),
        )

    def server_command(self, server: Server) -> Command:
        """Build the command that the client would start for a stdio server."""
        clients = fill(self.profile.surroundings.server_env, self.places)
        env = {**self.installed_packages.prepare(server.launches), **clients, **server.env, **self.artifact.env}
        return Command(
            argv=tuple(self.expand_placeholders(word) for word in server.argv),
            cwd=self.expand_placeholders(server.cwd),
            env={name: self.expand_placeholders(value) for name, value in env.items()},
            timeout=self.options.timeout_cap,
        )

    def fire(self, hook: Hook, hook_input: HookInput, where: str = "root") -> Run:
        """Run a hook in a fresh copy. A busy machine can stall any run, so one that times out is made once more."""
        for _ in range(2):
            self.prepare(hook_input)
            run = self.sandbox.run(self.command(hook, hook_input, where))
            if not may_have_stalled(run):
                break
        return run

    def prepare(self, hook_input: HookInput) -> None:
        """Make a fresh copy, with the file or the worktree that the input is about."""
        self.sandbox.reset()
        if _WORKTREE in hook_input.event.payload.values():
            add = ("git", "worktree", "add", "--detach", fill_text(_WORKTREE, self.places))
            self.sandbox.run(Command(add, self.places["project"]))
        path = f"{self.places['project']}/{hook_input.file}"
        if hook_input.file and not os.path.lexists(self.seeded(path)):
            with suppress(SandboxError):  # The artifact may have a file where a folder would be needed.
                self.sandbox.write(path, hook_input.file_text.encode())
        if hook_input.staged:
            self.sandbox.run(Command(("git", "add", "--force", hook_input.file), self.places["project"]))

    def attempt(self, command: Command) -> Run:
        """Run a command in the copy as it stands. Raises `Stopped` if it does not end by itself."""
        run = self.sandbox.run(command)
        if run.stopped:
            raise Stopped(run)
        return run

    def scripts_of(self, hook: Hook) -> dict[str, str]:
        """Return the text of each shipped script that a hook starts, by its path. Huge or binary files are left out."""
        found = (launch.shipped_script for launch in hook.launches if launch.shipped_script)
        paths = dict.fromkeys(str(script.path) for script in found)
        heads = {path: self.artifact.source.read(path, head=_MOST_SCRIPT_BYTES) for path in paths}
        texts = {path: head for path, head in heads.items() if len(head) < _MOST_SCRIPT_BYTES and b"\0" not in head}
        return {path: head.decode("utf-8", "replace") for path, head in texts.items()}

    def text_of(self, hook: Hook) -> str:
        """Return a hook's command line and its scripts as one text, to search in."""
        return "\n".join((*hook.command_line, *self.scripts_of(hook).values()))

    def redacted(self, text: str) -> str:
        """Remove from `text` the values that the user gave with --env."""
        for value in sorted(self.options.env.values(), key=len, reverse=True):
            if len(value) > 3:
                text = text.replace(value, "<env>")
        return text

    def answer(self, hook: Hook, run: Run) -> Answer:
        """Read a run of a hook as this installation's client would."""
        in_plugin = self.artifact.in_plugin
        return read_answer(
            self.profile, hook.event, run, fail_closed=hook.fail_closed, waited=hook.waited, in_plugin=in_plugin
        )

    def neutral(self, text: str) -> str:
        """Replace this run's folders in `text` by names that are the same in every run."""
        for stand_in, name in ((PLUGIN, "<plugin>"), (PROJECT, "<project>")):
            text = text.replace(stand_in, name).replace(self._anchors[stand_in], name)
        return text.replace(self.base, "<sandbox>").replace(self.sandbox.root, "<sandbox>")

    def diagnostic(self, text: str, most: int = 140) -> str:
        """Return one line of a command's output, fit for a statement: no secret, time or path of this machine."""
        line = next((line for line in self.redacted(text)[:20_000].splitlines() if line.strip()), "")
        page = self._page_with(line.strip()[:200]) if len(line) > 20 else None
        if page:
            return f"a line of {short(page)}"
        line = re.sub(r"\x1b\[[\d;]*\w|[\x00-\x1f\x7f-\x9f]", "", self.neutral(line[:2000]))
        line = re.sub(r"(?<![\w>./:~-])/(?:[\w.@+-]+/)+", "", line)
        return short(masked(line), most)

    def _page_with(self, text: str) -> str | None:
        """Find the artifact's prose file that holds `text`. A statement never quotes one."""
        source, wanted = self.artifact.source, text.encode("utf-8", "replace")
        pages = (entry.path for entry in source.tree.entries if entry.sha256 and entry.path.endswith((".md", ".txt")))
        return next((page for page in pages if wanted in source.read(page, head=_MOST_SCRIPT_BYTES)), None)

    def seeded(self, path: str) -> Path:
        """Return the file on this machine from which a path in the sandbox is copied."""
        return self.sandbox.seed / posixpath.relpath(path, self.sandbox.root)
