"""Tells from the words in an environment variable's name what its reader expects to find there."""

import re

_SYSTEM = re.compile(
    r"HOME|PATH|USER|USERNAME|USERPROFILE|LOGNAME|SHELL|SHLVL|(OLD)?PWD|TMP|TEMP|TMPDIR|LANG|LANGUAGE|TZ|DISPLAY|CI"
    r"|EDITOR|VISUAL|PAGER|BROWSER|IFS|S?RANDOM|SECONDS|LINENO|LINES|COLUMNS|REPLY|FUNCNAME|PIPESTATUS|OPTARG|OPTIND"
    r"|(P|E)?[UP]ID|OS|(OS|MACH|HOST)TYPE|HOSTNAME|(LOCAL)?APPDATA|COMSPEC|MSYSTEM|VIRTUAL_ENV|COLORTERM|STY"
    r"|(BASH|ZSH|EPOCH|TERM|ITERM|KITTY|WEZTERM|GHOSTTY|TMUX|ZELLIJ|WSL|WAYLAND|DBUS|PYTHON|VSCODE)\w*"
    r"|(LC|XDG|SSH|GIT|GITHUB|NODE|NPM|NVM|CONDA|WT|CLAUDE_CODE|CLAUDE_PLUGIN_OPTION)_\w+"
)
_SETTING = re.compile(
    r"(^|_)(URL|URI|WEBHOOK|TOKEN|KEY|SECRET|PASSWORD|HOST|PORT|ENDPOINT|PROXY|EMAIL|CHANNEL|CHAT|TOPIC|DEBUG|VERBOSE"
    r"|TRACE|LOG|QUIET|ENABLED?|DISABLED?|SKIP|NO|ALLOW|FORCE|STRICT|DRY|MODE|LEVEL|PROFILE|CONFIG|STATE|CACHE|ENV"
    r"|MAX|MIN|LIMIT|THRESHOLD|TIMEOUT|HOME|ROOT|DIR|BIN|SOUND)(_|$)"
)
_SENDERS = {"CLAUDE", "CODEX", "COPILOT", "CURSOR", "GEMINI", "HOOK", "TOOL"}
_EVENT_PARTS = {
    *("TOOL", "INPUT", "OUTPUT", "RESULT", "RESPONSE", "ARGS", "ARGUMENTS", "PARAMS", "PARAMETERS", "PAYLOAD"),
    *("FILE", "FILES", "FILEPATH", "FILENAME", "PATHS", "COMMAND", "CONTENT", "PROMPT", "MESSAGE", "NOTIFICATION"),
    *("EVENT", "TRANSCRIPT"),
}
_QUALIFIERS = {"USER", "BASH", "EDITED", "CHANGED", "MODIFIED", "NAME", "PATH"}


def is_system_variable(name: str) -> bool:
    """Tell whether a shell, a terminal, a common tool or a client's own configuration may set the variable."""
    return _SYSTEM.fullmatch(name) is not None


def is_setting(name: str) -> bool:
    """Tell whether the name is that of something that a user chooses, such as a token, a folder or a switch."""
    return _SETTING.search(name) is not None


def names_event_part(name: str) -> bool:
    """Tell whether the name is that of a part of a hook's event, as `CLAUDE_TOOL_FILE_PATH` and `USER_PROMPT` are."""
    words = name.upper().split("_")
    if len(words) < 2 or is_setting(name) or is_system_variable(name) or _EVENT_PARTS.isdisjoint(words):
        return False
    if words[0] in _SENDERS:
        return True
    return not _QUALIFIERS.isdisjoint(words) and set(words) <= _EVENT_PARTS | _QUALIFIERS
