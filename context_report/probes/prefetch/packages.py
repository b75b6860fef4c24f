"""The packages of one artifact: downloads them, and installs them in a sandbox."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from context_report.artifacts.components import Artifact, Hook, Launch, Server
from context_report.probes.execution.run_problems import RunProblem
from context_report.probes.options import Options
from context_report.probes.prefetch.cache import cached_download
from context_report.probes.prefetch.managers import Download
from context_report.probes.prefetch.requirements import CannotPrefetchError, Need, need_of
from context_report.sandbox import Command, Mount, Sandbox
from context_report.statement.findings import GapCode

_DOWNLOADS = "/run/context-report/downloads"
_CACHES = "/run/context-report/packages"
_CACHES_BYTES = 4 << 30
_INSTALL_SECONDS = 180
_ENV = {
    "npm_config_cache": f"{_CACHES}/npm",
    "npm_config_logs_max": "0",
    "BUN_INSTALL_CACHE_DIR": f"{_CACHES}/bun",
    "UV_CACHE_DIR": f"{_CACHES}/uv",
    "UV_PROJECT_ENVIRONMENT": f"{_CACHES}/project",
}


@dataclass(frozen=True)
class Fetched:
    """A need, and the folder of the host into which its packages were downloaded."""

    need: Need
    folder: Path
    download: Download

    @property
    def inside(self) -> str:
        """Where a sandbox sees the folder."""
        return f"{_DOWNLOADS}/{self.folder.parent.name}"


class Packages:
    """What an artifact's hooks and servers would download. With `--prefetch`, making this downloads it."""

    def __init__(self, artifact: Artifact, options: Options) -> None:
        self._fetched: dict[Launch, Fetched] = {}
        self._lacking: dict[Launch, RunProblem] = {}
        outcomes: dict[Need, Fetched | str] = {}
        parts: list[Hook | Server] = [*artifact.hooks, *artifact.servers]
        for launch in (launch for part in parts for launch in part.launches):
            try:
                need = need_of(artifact, launch)
            except CannotPrefetchError as error:
                self._lacking[launch] = RunProblem.our_limit(GapCode.NEEDS_NETWORK, f"{error}; pass --network.")
                continue
            if need is None:
                continue
            if any(launch in server.launches for server in artifact.servers):
                need = replace(need, may_be_local=False)  # A server is no tool of the project.
            outcome = outcomes[need] = outcomes.get(need) or _fetch(need, options)
            if isinstance(outcome, str):
                code = GapCode.NEEDS_NETWORK if options.prefetch else GapCode.NEEDS_PACKAGES
                self._lacking[launch] = RunProblem.our_limit(code, outcome)
            else:
                self._fetched[launch] = outcome

    @property
    def mounts(self) -> list[Mount]:
        """The downloads, which are read-only, and a folder for the sandbox's own copy of them."""
        downloads = {Mount(str(each.folder), each.inside): None for each in self._fetched.values()}
        return [*downloads, Mount(None, _CACHES, size=_CACHES_BYTES)] if downloads else []

    def fetched(self, launches: Iterable[Launch]) -> list[Fetched]:
        """Return the downloads that these launches use."""
        return [self._fetched[launch] for launch in launches if launch in self._fetched]

    def versions(self, launches: Iterable[Launch]) -> list[str]:
        """Return the packages that were downloaded for these launches, such as `pypi:httpx@0.28.1`."""
        named: set[str] = set()
        for each in self.fetched(launches):
            registry = "npm" if each.need.kind in ("npx", "bunx") else "pypi"
            named.update(f"{registry}:{name}@{version}" for name, version in each.download.versions.items())
        return sorted(named)

    def lack(self, launches: Iterable[Launch]) -> RunProblem | None:
        """Say why one of these launches does not have its packages, if one does not."""
        return next((self._lacking[launch] for launch in launches if launch in self._lacking), None)


def _fetch(need: Need, options: Options) -> Fetched | str:
    """Return the download for a need, or the reason that there is none."""
    if not options.prefetch:
        return "it downloads packages as it starts; pass --prefetch to have them ready."
    try:
        return Fetched(need, *cached_download(need))
    except CannotPrefetchError as error:
        return f"{error}."


def _if_local(need: Need) -> str:
    return "the project lacks its own copy of that tool, and its settings" if need.may_be_local else ""


class InstalledPackages:
    """One sandbox's copy of the packages. It outlasts each reset, as a user's cache outlasts a session.

    `locate` turns a path with a placeholder into one of the sandbox.
    """

    def __init__(self, packages: Packages, sandbox: Sandbox, locate: Callable[[str], str]) -> None:
        self._packages, self._sandbox, self._locate = packages, sandbox, locate
        self._copied: set[Path] = set()
        self._doubts: dict[Need, str] = {}

    def prepare(self, launches: Sequence[Launch]) -> dict[str, str]:
        """Install what these launches need, so that no run is a first one. Return the variables that lead to it."""
        env: dict[str, str] = {}
        for each in self._packages.fetched(launches):
            env |= {**_ENV, **each.download.env}
            if each.need not in self._doubts:
                self._doubts[each.need] = self._install(each, env) or each.download.doubt or _if_local(each.need)
        return env

    def doubt(self, launches: Sequence[Launch]) -> RunProblem | None:
        """Say why a failure of these launches may come from how their packages were installed here, if it may."""
        doubts = (self._doubts.get(each.need) for each in self._packages.fetched(launches))
        doubt = next(filter(None, doubts), None)
        return RunProblem.our_limit(GapCode.INCONCLUSIVE, f"it fails here, where {doubt}.") if doubt else None

    def _install(self, fetched: Fetched, env: dict[str, str]) -> str:
        """Copy a download, run its install scripts and make its environment. Return a clause on what failed."""

        def succeeds(*argv: str, cwd: str = _CACHES) -> bool:
            own = {**env, "HOME": f"{_CACHES}/home", "TMPDIR": _CACHES}
            return self._sandbox.run(Command(argv, cwd, own, timeout=_INSTALL_SECONDS)).exit_code == 0

        if fetched.folder not in self._copied:
            self._copied.add(fetched.folder)
            if not succeeds("cp", "-RPp", "--remove-destination", f"{fetched.inside}/.", _CACHES):
                return "its packages could not be copied into the sandbox"
        for folder in fetched.download.with_scripts:
            if not succeeds("npm", "rebuild", cwd=f"{_CACHES}/{folder}"):
                return "an install script of its packages fails with no network"
        argv = self._environment_command(fetched.need)
        return "" if not argv or succeeds(*argv) else "uv cannot make its environment from the downloaded wheels"

    def _environment_command(self, need: Need) -> list[str]:
        python = ["--python", need.python] if need.python else []
        if need.kind == "uvx":
            added = [f"--with={package}" for package in need.packages[1:]]
            return ["uv", "tool", "run", *python, f"--from={need.packages[0]}", *added, "python", "-c", ""]
        if need.kind in ("script", "project"):
            frozen = ["--frozen"] if need.locked else []
            return ["uv", "sync", *python, *frozen, f"--{need.kind}", self._locate(need.path)]
        return []
