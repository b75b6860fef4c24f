"""What a hook's or a server's command starts: programs, and the scripts that the artifact ships."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.components import PLUGIN, PROJECT, Hook, Launch, Script, Server
from context_report.artifacts.shell import MAX_SOURCE_CHARACTERS, UNKNOWN, Call, Reading, read_shell
from context_report.artifacts.source import join
from context_report.profiles.profile import Profile
from context_report.profiles.templates import fill
from context_report.statement.findings import Place

SHELLS = ("sh", "bash", "zsh", "dash", "ksh", ".", "source")
_BUILTIN = re.compile(
    r":|\[\[?|alias|bg|break|builtin|caller|case|cd|command|compgen|continue|coproc|declare|dirs|disown|echo|enable"
    r"|eval|exec|exit|export|false|fg|getopts|jobs|kill|let|local|mapfile|popd|printf|pushd|pwd|read|readarray"
    r"|readonly|return|set|shift|shopt|test|times|trap|true|typeset|type|ulimit|umask|unalias|unset|wait"
)
_INTERPRETER = re.compile(r"(python|pypy)[\d.]*|node(js)?|ruby|perl|php|pwsh|lua|Rscript|tsx|ts-node|bun|deno")
_RUNNERS = {
    "uv": "run",
    "bun": "run",
    "deno": "run",
    "go": "run",
    "npx": "tsx",
    "poetry": "run",
    "pipenv": "run",
}
_DOWNLOADERS = re.compile(r"(npx|uvx|bunx|pnpx|pipx|docker|podman)\b|(pnpm|yarn) dlx|npm exec|uv tool")
_WRAPPERS = ("env", "exec", "command", "nohup", "time", "nice", "timeout", "setsid")
_INLINE_CODE = ("-c", "-e", "-m", "-p", "-r", "--eval", "-Command")
_SCRIPT_SUFFIX = re.compile(r".*\.(sh|bash|py|[cm]?[jt]s|rb|pl|php|ps1|lua|go|R)")
_READS_VARIABLE = re.compile(r"""(?:environ(?:\.get)?|getenv|ENV|process\.env|Bun\.env)[.\[(]\s*["']?(\w+)""")


def variables_for(profile: Profile, hook: Hook, places: Mapping[str, str]) -> dict[str, str]:
    """The environment that the client gives a hook."""
    own = profile.hooks.plugin_env if hook.scope == "plugin" else {}
    variables: dict[str, str] = fill({**profile.hooks.env, **own}, places)
    return variables | dict(hook.env)


def argv_for(profile: Profile, hook: Hook, places: Mapping[str, str]) -> list[str]:
    """What the client executes for a hook, after its own replacements in the text."""
    if hook.args is not None:
        return [_replaced(word, variables_for(profile, hook, places)) for word in (hook.command, *hook.args)]
    replacements = fill(profile.hooks.plugin_text, places) if hook.scope == "plugin" else {}
    return [*profile.hooks.shell, _replaced(hook.command, replacements)]


def _replaced(text: str, variables: Mapping[str, str]) -> str:
    return re.sub(r"\$\{([^{}]+)\}", lambda match: variables.get(match[1], match[0]), text)


def follows_agent(profile: Profile, hook: Hook) -> bool:
    return hook.given or profile.hooks.cwd[hook.scope] == "agent"


def home_folder(profile: Profile, hook: Hook, places: Mapping[str, str]) -> str:
    """Where a hook runs while the agent is at the project's root."""
    base = places["plugin" if not hook.given and profile.hooks.cwd[hook.scope] == "plugin" else "project"]
    return posixpath.normpath(posixpath.join(base, _replaced(hook.cwd or ".", variables_for(profile, hook, places))))


def trace_hook(reader: ArtifactBuilder, hook: Hook) -> Hook:
    if hook.type != "command":
        return hook
    places = {"plugin": reader.plugin_root, "project": PROJECT, "data": UNKNOWN, "session": UNKNOWN}
    variables = {**variables_for(reader.profile, hook, places), **reader.env, "PWD": ".", "HOME": "~"}
    tracer = _Tracer(reader, variables, home_folder(reader.profile, hook, places))
    argv = argv_for(reader.profile, hook, places)
    launches = list(tracer.launches(Reading([Call(tuple(argv), 1, False)]), None, 0))
    if hook.args is None:
        launches = launches[1:]  # The client's own shell.
    return replace(
        hook,
        launches=launches,
        unset=sorted(tracer.unset),
        unset_in_scripts=sorted(tracer.unset_in_scripts),
        splits_path=tracer.splits_path,
    )


def trace_server(reader: ArtifactBuilder, server: Server) -> Server:
    tracer = _Tracer(reader, {**server.env, **reader.env, "PWD": ".", "HOME": "~"}, server.cwd)
    calls = [Call(tuple(server.argv), 1, False)] if server.argv else []
    return replace(server, launches=list(tracer.launches(Reading(calls), None, 0)))


class _Tracer:
    def __init__(self, reader: ArtifactBuilder, variables: Mapping[str, str], cwd: str) -> None:
        self.reader, self.variables, self.cwd = reader, variables, cwd
        self.moved = False
        self.splits_path = False
        self.unset: set[str] = set()
        self.unset_in_scripts: set[str] = set()
        self.opened: set[str] = set()

    def launches(self, reading: Reading, script: str | None, depth: int) -> Iterator[Launch]:
        (self.unset_in_scripts if script else self.unset).update(reading.unset)
        # A name in a script that loads others may be defined there.
        opaque = script and any(call.words[0] in (".", "source", "eval") for call in reading.calls)
        for call in reading.calls:
            words, own_timeout = _unwrapped(call.words)
            if words[:1] == ("cd",) and not script:
                self.cwd, self.moved = join(self.cwd, words[-1]), words[-1].startswith("/")
            if not words or words[0] in reading.functions or _BUILTIN.fullmatch(words[0]):
                continue
            written, direct = _script_word(words)
            found = self._script(written) if written else None
            # Inside a script, only what is anchored in the artifact can be told from the outside.
            if script and not (found and found.path and not found.relative):
                found, direct = None, False
            optional = (
                call.conditional
                or bool(opaque and not found)
                or any(word in reading.tested for word in (words[0], written))
            )
            if found and found.status == "file" and not found.relative and not call.conditional:
                self.splits_path |= written in reading.unquoted
            within = Place(script, call.line) if script else None
            downloads = bool(_DOWNLOADERS.match(" ".join((posixpath.basename(words[0]), *words[1:2]))))
            yield Launch(words[0], found, direct, optional, within, downloads, own_timeout)
            if depth < 4:
                inner = self._inside(words, found, script, depth + 1)
                yield from (replace(launch, optional=True) if optional else launch for launch in inner)

    def _inside(self, words: Sequence[str], found: Script | None, script: str | None, depth: int) -> Iterator[Launch]:
        program = posixpath.basename(words[0])
        if program in SHELLS and len(words) > 2 and re.fullmatch("-[a-z]*c", words[1]):
            yield from self.launches(read_shell(words[2], self.variables, PROJECT), script, depth)
        elif not found and _INTERPRETER.fullmatch(program):
            self.unset_in_scripts.update(set(_READS_VARIABLE.findall(" ".join(words))) - set(self.variables))
        elif found and found.path and found.status == "file" and found.path not in self.opened:
            self.opened.add(found.path)
            text = self.reader.source.read(found.path, head=MAX_SOURCE_CHARACTERS).decode("utf-8", "replace")
            shebang = text.startswith("#!")
            if "\0" in text:
                return
            if (
                program in SHELLS
                or re.match(r"#!.*\b(ba|z|da)?sh\b", text)
                or (found.written == words[0] and not shebang)
            ):
                variables = {**self.variables, "0": found.installed}
                yield from self.launches(read_shell(text, variables, PROJECT), found.path, depth)
            self.unset_in_scripts.update(set(_READS_VARIABLE.findall(text)) - set(self.variables))

    def _script(self, written: str) -> Script:
        source, mount = self.reader.source, self.reader.mount
        relative = not written.startswith(("/", "~", "$", UNKNOWN))
        installed = join(self.cwd, written) if relative else join(written)
        anchor = PLUGIN if mount.startswith(PLUGIN) else PROJECT
        ours = installed.startswith(f"{anchor}/") and UNKNOWN not in written and "*" not in written
        path = posixpath.relpath(installed, mount) if ours else None
        script = Script(
            written, installed, path, source.status(path) if path else "missing", relative and not self.moved
        )
        if path and script.status == "file":
            head = source.read(path, head=4096)
            first_line = head.partition(b"\n")[0][:200]
            return replace(script, executable=source.is_executable(path), first_line=first_line, crlf=b"\r\n" in head)
        name = posixpath.basename(written).lower()
        shipped = (entry.path for entry in source.tree.entries if posixpath.basename(entry.path).lower() == name)
        return replace(script, namesake=next(shipped, None))


def _unwrapped(words: tuple[str, ...]) -> tuple[tuple[str, ...], float | None]:
    """A call without `env`, `timeout` and the like in front, and the seconds that `timeout` allows."""
    seconds = None
    while words and (wrapper := posixpath.basename(words[0])) in _WRAPPERS:
        words = words[1:]
        while words and re.fullmatch(r"-.*|\w+=.*|\d+(\.\d+)?s?|KILL|TERM", words[0], re.DOTALL):
            if wrapper == "timeout" and words[0][0].isdigit() and "=" not in words[0]:
                seconds = float(words[0].rstrip("s"))
            words = words[1:]
    return words, seconds


def _script_word(words: Sequence[str]) -> tuple[str | None, bool]:
    """The word that names a call's script, and whether that script is itself the program."""
    program = posixpath.basename(words[0])
    runner = len(words) > 2 and _RUNNERS.get(program) in words[1:3]
    interprets = program in SHELLS or _INTERPRETER.fullmatch(program) or runner
    if not interprets or words[0].startswith((PLUGIN, PROJECT, "./")):
        is_path = "/" in words[0] and not re.match(r"/(usr|bin|sbin)/", words[0])
        return (words[0], True) if is_path or _SCRIPT_SUFFIX.fullmatch(words[0]) else (None, False)
    previous = ""
    for word in words[1:]:
        if word in ("--directory", "--cwd") or (
            word in _INLINE_CODE and not runner and (program not in SHELLS or word == "-c")
        ):
            break
        if program in SHELLS and re.fullmatch("-[a-z]*c", word):
            break
        names_file = _SCRIPT_SUFFIX.fullmatch(word) or (not runner and not previous.startswith("--") and "/" in word)
        if names_file and not word.startswith("-") and "://" not in word:
            return word, False
        previous = word
    return None, False
