"""Has the user's own package managers download packages, outside the sandbox and without running any of them.

Each function fills an empty folder with what the sandbox may see. It works in another empty folder, so that the user's
settings apply and the artifact's do not.
"""

import json
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from context_report._util.text import short, some
from context_report.probes.prefetch.requirements import CannotPrefetchError, Need
from context_report.sandbox import Run, run_trusted
from context_report.sandbox.bubblewrap import UID

_SECONDS = 600
_OLDEST_NPM = 11  # Earlier ones run the `prepare` script of a dependency from git in spite of --ignore-scripts.
_LOGIN = re.compile(r"(?<=//)[^/\s]*@")
_PIN = re.compile(r"^([\w.-]+)==([^\s;]+)", re.MULTILINE)


@dataclass(frozen=True)
class Download:
    """What was downloaded for one call."""

    versions: Mapping[str, str]
    """By name, the version of each package that the call names. For Python, also of those that they depend on."""
    env: Mapping[str, str] = field(default_factory=dict)
    """The registries' addresses, under which the cache keeps its entries."""
    with_scripts: Sequence[str] = ()
    """The folders of the cache that hold packages with install scripts."""
    doubt: str = ""
    """A clause that says why the packages may not work on this machine."""


def download_for_npx(need: Need, cache: Path, work: Path) -> Download:
    """Install packages where `npx` looks for them."""
    (work / "package.json").write_text("{}", encoding="utf-8")
    settings = json.loads(_call(need, ["npm", "config", "list", "--json"], work).stdout)
    if int(settings["npm-version"].partition(".")[0]) < _OLDEST_NPM:
        raise CannotPrefetchError(
            f"--prefetch needs npm {_OLDEST_NPM} or later, to keep packages' scripts from running"
        )
    registries = {key: value for key, value in settings.items() if re.fullmatch(r"(@.+:)?registry", key)}
    if any("@" in url or "***" in url for url in registries.values()):
        raise CannotPrefetchError("your npm registry's address holds a login; move that to `_auth` or `_authToken`")
    # `npm exec` installs, and then hands its command to the shell. With `true` for a shell, nothing runs.
    inert = ["--ignore-scripts", f"--script-shell={shutil.which('true')}", "--allow-git=none", "--git=false"]
    quiet = ["--yes", "--no-audit", "--no-fund", "--no-update-notifier", "--logs-max=0", "--loglevel=warn"]
    packages = [f"--package={spec}" for spec in need.packages]
    run = _call(need, ["npm", "exec", f"--cache={cache / 'npm'}", *inert, *quiet, *packages, "--call=true"], work)
    versions, with_scripts = {}, []
    for lock in cache.glob("npm/_npx/*/node_modules/.package-lock.json"):
        versions = _node_versions(need, lock.parent)
        if any(each.get("hasInstallScript") for each in json.loads(lock.read_bytes())["packages"].values()):
            with_scripts.append(str(lock.parents[1].relative_to(cache)))
    doubt = "one of its packages asks for another version of Node.js" if "EBADENGINE" in run.stderr else ""
    return Download(versions, {f"npm_config_{key}": url for key, url in registries.items()}, with_scripts, doubt)


def download_for_bunx(need: Need, cache: Path, work: Path) -> Download:
    """Install a package where `bunx` looks for one that it has run before."""
    spec = need.packages[0]
    version = spec[1:].partition("@")[2]
    if version[:1].isalpha():
        raise CannotPrefetchError(f"bunx asks the registry for the tag {short(version)} at each start; pass --network")
    (work / "package.json").write_text("{}", encoding="utf-8")
    _call(need, ["bun", "add", "--ignore-scripts", "--backend=copyfile", spec], work)
    private = cache / "bun" / f".bunx-{UID}"
    private.mkdir(mode=0o700, parents=True)  # Otherwise bunx does not trust it.
    folder = private / (spec if version else f"{spec}@latest")
    folder.mkdir(parents=True)
    for name in ("package.json", "node_modules"):
        (work / name).rename(folder / name)
    return Download(
        _node_versions(need, folder / "node_modules"), doubt="bunx has no network and ran no install script"
    )


def _node_versions(need: Need, modules: Path) -> dict[str, str]:
    names = [re.sub(r"(?<=.)@.*", "", spec) for spec in need.packages]
    return {name: str(json.loads((modules / name / "package.json").read_bytes()).get("version")) for name in names}


def download_for_uv(need: Need, cache: Path, work: Path) -> Download:
    """Fill uv's cache with wheels. A source distribution is never taken, since even reading one runs its code."""
    (work / "pyproject.toml").write_text("[tool.uv.workspace]\n", encoding="utf-8")
    uv = ["uv", f"--cache-dir={cache / 'uv'}", "--no-python-downloads", "--color=never"]
    found = run_trusted(
        [*uv, "python", "find", "--system", "--no-project", "--no-managed-python", need.python or "3"],
        cwd=work,
        timeout=_SECONDS,
    )
    if found.exit_code not in (0, 127):
        raise CannotPrefetchError(f"it needs Python {need.python or 3}, which is not on PATH")
    wheels = ["--only-binary=:all:", f"--python={found.stdout.strip()}"]
    versions: dict[str, str] = {}
    indexes: list[str] = []
    for label, packages, locked in (("build", need.build, ()), ("run", need.packages, need.locked)):
        if not packages:
            continue
        (work / "wanted.txt").write_text("\n".join(packages), encoding="utf-8")
        (work / "locked.txt").write_text("\n".join(locked), encoding="utf-8")
        resolve = [*uv, "pip", "compile", *wheels, "--no-header", "--emit-index-url", "-c", "locked.txt", "wanted.txt"]
        resolved = _call(need, resolve, work).stdout
        pins = dict(_PIN.findall(resolved))
        versions |= pins
        indexes = re.findall(r"^--(?:extra-)?index-url (\S+)", resolved, re.MULTILINE)
        if pins:
            exact = [f"{name}=={version}" for name, version in pins.items()]
            install = [*uv, "pip", "install", *wheels, "--no-deps", "--no-compile-bytecode", f"--target={label}"]
            _call(need, [*install, *exact], work)
        if need.kind == "project" and label == "run":
            # Locking reads about other systems' packages too. If that fails, the run in the sandbox will show it.
            run_trusted([*resolve, "--universal"], cwd=work, timeout=_SECONDS)
    _refuse_logins(indexes, cache)
    addresses = [_LOGIN.sub("", url) for url in indexes]
    env = {"UV_DEFAULT_INDEX": "".join(addresses[:1]), "UV_INDEX": " ".join(addresses[1:])}
    return Download(versions, {name: value for name, value in env.items() if value})


def _refuse_logins(indexes: Sequence[str], cache: Path) -> None:
    """Make sure that uv's records of its requests hold no login from an index's address."""
    logins = [login.encode() for url in indexes for login in _LOGIN.findall(url)]
    records = (path for path in cache.rglob("*") if path.suffix in (".http", ".rkyv", ".msgpack") and path.is_file())
    if logins and any(login in path.read_bytes() for path in records for login in logins):
        raise CannotPrefetchError("your index's address holds a login, which uv keeps in its cache; move it to .netrc")


def _call(need: Need, argv: Sequence[str], work: Path) -> Run:
    run = run_trusted(argv, cwd=work, timeout=_SECONDS)
    if run.exit_code == 0:
        return run
    if run.exit_code == 127:
        raise CannotPrefetchError(f"`{argv[0]}` is not installed here")
    lines = [line for line in run.stderr.splitlines() if not line.lower().startswith(("npm warn", "warning"))]
    # An address can hold a token anywhere, so none goes into a statement.
    said = re.sub(r"\w+://\S+|npm error|[^ -~]", " ", " ".join(lines[:4]).replace(str(work.parent), ""))
    cause = "it took too long" if run.stopped else short(" ".join(said.split()), 200)
    raise CannotPrefetchError(f"{argv[0]} could not download {some(list(need.packages))} ({cause})")
