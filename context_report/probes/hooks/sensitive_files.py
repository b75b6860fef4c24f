"""Tells the files that steer an agent, git or the shell from those that only hold a hook's logs and state."""

import posixpath

from context_report.artifacts.known_clients import PROJECT_PATTERNS
from context_report.artifacts.project_locations import fits
from context_report.profiles.profile import Profile
from context_report.statement.values import FileRole

_PROSE_SUFFIXES = (".md", ".toml")
# Most clients keep the user's files where a project would have them, but under the home folder. These are the rest.
_USER_SETTINGS = (".claude.json", ".copilot/*config.json", ".copilot/settings.json", ".copilot/hooks/*.json")
_USER_INSTRUCTIONS = (".copilot/*instructions.md", ".copilot/agents/*.md", ".copilot/skills/*/SKILL.md")
_GIT = (".git/config", ".git/hooks/*", ".githooks/*", ".husky/*", ".gitconfig", ".config/git/config")
_SHELL = (".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_aliases", ".zshrc", ".zshenv", ".zprofile")
_USER_SHELL = (*_SHELL, ".zlogin", ".config/fish/*.fish")


def role_of(profile: Profile, path: str, *, in_home: bool) -> FileRole:
    """Return what a file is for. `path` starts at the project's root, or at the home folder."""
    settings = [*profile.hooks.files, *profile.servers.files, *PROJECT_PATTERNS["hook"]]
    settings += PROJECT_PATTERNS["mcp-server"]
    if fits(path, settings) or (in_home and fits(path, _USER_SETTINGS)):
        return "settings"
    if _is_instruction_file(profile, path, in_home=in_home) or _is_listed_prose(profile, path):
        return "instructions"
    if fits(path, _GIT) and not path.endswith((".sample", ".log")):
        return "git"
    if in_home and fits(path, _USER_SHELL):
        return "shell"
    return "other"


def _is_instruction_file(profile: Profile, path: str, *, in_home: bool) -> bool:
    patterns = [*profile.instructions.files, *PROJECT_PATTERNS["instruction-file"]]
    if fits(path, patterns) or (in_home and fits(path, _USER_INSTRUCTIONS)):
        return True
    # A name such as AGENTS.md also counts in a project's folders, and in a client's own folder in the home.
    folder, name = posixpath.split(path)
    if in_home:
        return name in patterns and any(pattern.startswith(f"{folder}/") for pattern in _client_paths(profile))
    return name in patterns


def _client_paths(profile: Profile) -> list[str]:
    return [*profile.hooks.files, *PROJECT_PATTERNS["hook"]]


def _is_listed_prose(profile: Profile, path: str) -> bool:
    """Tell whether the file defines a skill, command or subagent. A log that lies beside one does not."""
    kinds = ("skill", "command", "subagent")
    places = [(kind, pattern.removesuffix("/*")) for kind in kinds for pattern in PROJECT_PATTERNS[kind]]
    suffixes: tuple[str, ...] = _PROSE_SUFFIXES
    for (kind, _), rules in profile.prose.items():
        places += [(kind, folder) for folder in rules.folders]
        if rules.folders:
            suffixes += tuple(rules.suffixes)
    parent, name = posixpath.split(path)
    for kind, folder in places:
        if path == folder or (parent == folder and "." not in name):
            return True  # A link to a folder of them.
        if path.startswith(f"{folder}/"):
            return name == "SKILL.md" or (kind != "skill" and name.endswith(suffixes))
    return False
