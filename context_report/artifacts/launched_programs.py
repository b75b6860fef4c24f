"""Works out how the client starts a hook or server, and which programs and shipped scripts that starts in turn."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.components import PLUGIN, PROJECT, Hook, Launch, Script, Server
from context_report.artifacts.encoding import decode
from context_report.artifacts.shell import MAX_SOURCE_CHARACTERS, UNKNOWN, Call, ShellSummary, read_shell
from context_report.artifacts.source import join
from context_report.profiles.hook_inputs import HookInput
from context_report.profiles.profile import Profile
from context_report.profiles.templates import fill
from context_report.statement.findings import Place

SHELLS = ("sh", "bash", "zsh", "dash", "ksh", ".", "source")
_BUILTIN = re.compile(
    r":|\[\[?|alias|bg|break|builtin|caller|case|cd|command|compgen|continue|coproc|declare|dirs|disown|echo|enable"
    r"|eval|exec|exit|export|false|fg|getopts|jobs|kill|let|local|mapfile|popd|printf|pushd|pwd|read|readarray"
    r"|readonly|return|set|shift|shopt|test|times|trap|true|typeset|type|ulimit|umask|unalias|unset|wait"
    r"|if|then|elif|else|fi|for|while|until|do|done|esac"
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
_DEEPEST_SCRIPT = 4
_WRAPPERS = ("env", "exec", "command", "nohup", "time", "nice", "timeout", "setsid")
_INLINE_CODE = ("-c", "-e", "-m", "-p", "-r", "--eval", "-Command")
_SCRIPT_SUFFIX = re.compile(r".*\.(sh|bash|py|[cm]?[jt]s|rb|pl|php|ps1|lua|go|R)")
_READS_VARIABLE = re.compile(r"""(?:environ(?:\.get)?|getenv|ENV|process\.env|Bun\.env)[.\[(]\s*["']?(\w+)""")


def variables_for(profile: Profile, hook: Hook, places: Mapping[str, str]) -> dict[str, str]:
    """Return the environment that the client gives a hook. `places` fills the profile's placeholders for folders."""
    own = profile.hooks.plugin_env if hook.scope == "plugin" else {}
    variables: dict[str, str] = fill({**profile.hooks.env, **own}, places)
    return variables | dict(hook.env)


def argv_for(profile: Profile, hook: Hook, places: Mapping[str, str]) -> list[str]:
    """Return what the client executes for a hook, after its own replacements in the command's text."""
    if hook.args is not None:
        return [_expand_variables(word, variables_for(profile, hook, places)) for word in (hook.command, *hook.args)]
    replacements = fill(profile.hooks.plugin_text, places) if hook.scope == "plugin" else {}
    return [*profile.hooks.shell, _expand_variables(hook.command, replacements)]


def _expand_variables(text: str, variables: Mapping[str, str]) -> str:
    return re.sub(r"\$\{([^{}]+)\}", lambda match: variables.get(match[1], match[0]), text)


def follows_agent(profile: Profile, hook: Hook) -> bool:
    """Return whether a hook runs in the agent's current folder, wherever the agent has moved."""
    return hook.given or (profile.hooks.cwd[hook.scope] == "agent" and not _fires_only_at_root(profile, hook))


def _fires_only_at_root(profile: Profile, hook: Hook) -> bool:
    """Return whether a project's hook fires only as a new session starts, before the agent can have moved."""
    if hook.scope != "project" or hook.event.role != "SessionStart" or not profile.hooks.at_root_on:
        return False
    later = [value for value in hook.event.values if value not in profile.hooks.at_root_on]
    return not any(hook.fires_on(HookInput(hook.event, value=value)) for value in later)


def home_folder(profile: Profile, hook: Hook, places: Mapping[str, str]) -> str:
    """Return the folder in which a hook runs while the agent is at the project's root."""
    in_plugin_folder = not hook.given and profile.hooks.cwd[hook.scope] == "plugin"
    base = places["plugin" if in_plugin_folder else "project"]
    return join(base, _expand_variables(hook.cwd or ".", variables_for(profile, hook, places)))


def trace_hook(builder: ArtifactBuilder, hook: Hook) -> Hook:
    """Return the hook with the programs that it starts and the variables that it reads and nothing sets."""
    if hook.type != "command":
        return hook
    places = {"plugin": builder.plugin_root, "project": PROJECT, "data": UNKNOWN, "session": UNKNOWN}
    variables = {**variables_for(builder.profile, hook, places), **builder.env, "PWD": ".", "HOME": "~"}
    tracer = _Tracer(builder, variables, home_folder(builder.profile, hook, places))
    argv = argv_for(builder.profile, hook, places)
    launches = list(tracer.launches(ShellSummary([Call(tuple(argv), 1, False)]), None, 0))
    if hook.args is None:
        launches = launches[1:]  # The client's own shell.
    return replace(
        hook,
        launches=launches,
        unset=sorted(tracer.unset),
        unset_in_scripts=sorted(tracer.unset_in_scripts),
        splits_path=tracer.splits_path,
    )


def trace_server(builder: ArtifactBuilder, server: Server) -> Server:
    """Return the server with the programs that it starts."""
    tracer = _Tracer(builder, {**server.env, **builder.env, "PWD": ".", "HOME": "~"}, server.cwd)
    calls = [Call(tuple(server.argv), 1, False)] if server.argv else []
    return replace(server, launches=list(tracer.launches(ShellSummary(calls), None, 0)))


class _Tracer:
    """Follows one command into the shell scripts that it starts, without running anything."""

    def __init__(self, builder: ArtifactBuilder, variables: Mapping[str, str], cwd: str) -> None:
        self.builder, self.variables, self.cwd = builder, variables, cwd
        self.moved = False
        self.splits_path = False
        self.unset: set[str] = set()
        self.unset_in_scripts: set[str] = set()
        self.opened: set[str] = set()

    def launches(self, summary: ShellSummary, script: str | None, depth: int) -> Iterator[Launch]:
        """Yield what some shell text starts. `script` is the file that holds it, or None for the command line."""
        if script:
            self.unset_in_scripts.update(summary.unset)
        else:
            self.unset.update(summary.unset)
        # A name in a script that loads others may be defined there.
        loads_others = bool(script) and any(call.words[0] in (".", "source", "eval") for call in summary.calls)
        for call in summary.calls:
            words, own_timeout = _without_wrappers(call.words)
            if words[:1] == ("cd",) and not script:
                self.cwd, self.moved = join(self.cwd, words[-1]), words[-1].startswith("/")
            if not words or words[0] in summary.functions or _BUILTIN.fullmatch(words[0]):
                continue
            launch = self._launch(summary, replace(call, words=words), script, loads_others=loads_others)
            yield replace(launch, own_timeout=own_timeout, words=words, cwd=self.cwd)
            if depth < _DEEPEST_SCRIPT:
                for inner in self._inner_launches(words, launch.script, script, depth + 1):
                    yield replace(inner, optional=inner.optional or launch.optional)

    def _launch(self, summary: ShellSummary, call: Call, script: str | None, *, loads_others: bool) -> Launch:
        """Describe the program that one call starts."""
        program = call.words[0]
        written, direct = _script_word(call.words)
        found = self._script(written) if written else None
        anchored = found is not None and found.path is not None and not found.relative
        # Inside a script, only what is anchored in the artifact can be told from the outside.
        if script and not anchored:
            found, direct = None, False
        tested = program in summary.tested or written in summary.tested
        optional = call.conditional or tested or (loads_others and not found)
        if found and anchored and found.status == "file" and not call.conditional:
            self.splits_path |= written in summary.unquoted
        within = Place(script, call.line) if script else None
        return Launch(program, found, direct, optional, within, _is_downloader(call.words))

    def _inner_launches(
        self, words: Sequence[str], found: Script | None, script: str | None, depth: int
    ) -> Iterator[Launch]:
        """Yield what a call's inline code or shell script starts, and note the variables that other code reads."""
        program = posixpath.basename(words[0])
        if program in SHELLS and len(words) > 2 and re.fullmatch("-[a-z]*c", words[1]):
            yield from self.launches(read_shell(words[2], self.variables, PROJECT), script, depth)
        elif not found and _INTERPRETER.fullmatch(program):
            self._note_variables(" ".join(words))
        elif found and found.path and found.status == "file" and found.path not in self.opened:
            self.opened.add(found.path)
            text = decode(self.builder.source.read(found.path, head=MAX_SOURCE_CHARACTERS), keep_bom=True)
            if "\0" in text:
                return
            if _is_shell_script(text, program, direct=found.written == words[0]):
                variables = {**self.variables, "0": found.installed}
                yield from self.launches(read_shell(text, variables, PROJECT), found.path, depth)
            self._note_variables(text)

    def _note_variables(self, code: str) -> None:
        self.unset_in_scripts.update(set(_READS_VARIABLE.findall(code)) - set(self.variables))

    def _script(self, written: str) -> Script:
        """Resolve the word that names a script, and look at the file if the artifact ships it."""
        source, mount = self.builder.source, self.builder.mount
        relative = not written.startswith(("/", "~", "$", UNKNOWN))
        installed = join(self.cwd, written) if relative else join(written)
        anchor = PLUGIN if mount.startswith(PLUGIN) else PROJECT
        ours = installed.startswith(f"{anchor}/") and UNKNOWN not in written and "*" not in written
        path = posixpath.relpath(installed, mount) if ours else None
        status = source.status(path) if path else "missing"
        script = Script(written, installed, path, status, relative and not self.moved)
        if path and script.status == "file":
            head = source.read(path, head=4096)
            first_line = head.partition(b"\n")[0][:200]
            return replace(script, executable=source.is_executable(path), first_line=first_line, crlf=b"\r\n" in head)
        name = posixpath.basename(written).lower()
        shipped = (entry.path for entry in source.tree.entries if posixpath.basename(entry.path).lower() == name)
        return replace(script, namesake=next(shipped, None))


def _is_downloader(words: Sequence[str]) -> bool:
    """Return whether a call fetches what it runs, as `npx` does."""
    return bool(_DOWNLOADERS.match(" ".join((posixpath.basename(words[0]), *words[1:2]))))


def _is_shell_script(text: str, program: str, *, direct: bool) -> bool:
    """Return whether a shell runs this script. It does so too if a script with no `#!` line is started directly."""
    if program in SHELLS or re.match(r"#!.*\b(ba|z|da)?sh\b", text):
        return True
    return direct and not text.startswith("#!")


def _without_wrappers(words: tuple[str, ...]) -> tuple[tuple[str, ...], float | None]:
    """Return a call without `env`, `timeout` and the like in front, and the seconds that `timeout` allows."""
    seconds = None
    while words and posixpath.basename(words[0]) in _WRAPPERS:
        wrapper, words = posixpath.basename(words[0]), words[1:]
        while words and re.fullmatch(r"-.*|\w+=.*|\d+(\.\d+)?s?|KILL|TERM", words[0], re.DOTALL):
            if wrapper == "timeout" and words[0][0].isdigit() and "=" not in words[0]:
                seconds = float(words[0].rstrip("s"))
            words = words[1:]
    return words, seconds


def _script_word(words: Sequence[str]) -> tuple[str | None, bool]:
    """Return the word that names a call's script, and whether that script is itself the program."""
    program = posixpath.basename(words[0])
    is_runner = len(words) > 2 and _RUNNERS.get(program) in words[1:3]
    interprets = program in SHELLS or _INTERPRETER.fullmatch(program) or is_runner
    if interprets and not words[0].startswith((PLUGIN, PROJECT, "./")):
        return _script_argument(program, words[1:], is_runner=is_runner), False
    is_path = "/" in words[0] and not re.match(r"/(usr|bin|sbin)/", words[0])
    if is_path or _SCRIPT_SUFFIX.fullmatch(words[0]):
        return words[0], True
    return None, False


def _script_argument(program: str, arguments: Sequence[str], *, is_runner: bool) -> str | None:
    """Return the argument that names the script of an interpreter, or of a runner such as `uv run`."""
    previous = ""
    for word in arguments:
        if word in ("--directory", "--cwd") or _starts_inline_code(program, word, is_runner=is_runner):
            return None
        is_path = "/" in word and not is_runner and not previous.startswith("--")
        if (is_path or _SCRIPT_SUFFIX.fullmatch(word)) and not word.startswith("-") and "://" not in word:
            return word
        previous = word
    return None


def _starts_inline_code(program: str, word: str, *, is_runner: bool) -> bool:
    if program in SHELLS:
        return re.fullmatch("-[a-z]*c", word) is not None
    return word in _INLINE_CODE and not is_runner
