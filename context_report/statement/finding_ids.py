"""The registry of findings: every id that we report, with its topic, severities, meaning and usual fix.

To add a finding, declare one member of `FindingId` and run `make findings`, which rewrites docs/findings.md. An id
never changes its meaning.
"""

from enum import StrEnum
from typing import Self

from context_report.statement.findings import Severity

_MOST_NEAR_MATCHES = 5


class Topic(StrEnum):
    """A group of related findings. Its value is the group's heading in the manual."""

    FILES = "Files and plugins"
    TEXT = "Skills, commands and subagents"
    INSTRUCTIONS = "Instruction files"
    HOOK_CONFIG = "Registering a hook"
    STARTUP = "Starting a hook or server"
    HOOK_RUN = "A running hook"
    GUARDS = "What a guard stops"
    PERMISSIONS = "Permission rules"
    SERVERS = "MCP servers"
    INTERFERENCE = "Beside others"
    LIVE = "Seen in the client"


class FindingId(StrEnum):
    """The id of a finding that we report. A member equals its id as a string, and also describes the finding."""

    _value_: str
    topic: Topic
    severities: tuple[Severity, ...]
    """The severities that it is reported with, worst first. An error that a real client disproves becomes a note."""
    meaning: str
    """What the finding says, in Markdown."""
    fix: str
    """What usually mends it, in Markdown. Each reported finding carries a fix for its own case."""

    def __new__(cls, id: str, topic: Topic, severities: tuple[Severity, ...], meaning: str, fix: str) -> Self:
        """Make a member from its declaration."""
        member = str.__new__(cls, id)
        member._value_ = id
        member.topic = topic
        member.severities = severities
        member.meaning = meaning
        member.fix = fix
        return member

    BAD_ENCODING = "bad-encoding", Topic.FILES, ("error", "warning"), "The file is not UTF-8.", "Save it as UTF-8."
    BYTE_ORDER_MARK = (
        "byte-order-mark",
        Topic.FILES,
        ("error",),
        "A BOM hides frontmatter, JSON or a `#!` line from this client.",
        "Save it as UTF-8 without a BOM.",
    )
    INVALID_SYNTAX = (
        "invalid-syntax",
        Topic.FILES,
        ("error",),
        "A JSON or TOML file does not parse.",
        "Mend the syntax. JSON allows no comments or trailing commas.",
    )
    FILE_TOO_LARGE = (
        "file-too-large",
        Topic.FILES,
        ("error",),
        "The client skips a file of this size.",
        "Shorten it, or move most of it into files that it links to.",
    )
    NOT_A_FILE = (
        "not-a-file",
        Topic.FILES,
        ("error",),
        "A pipe, a folder or a dangling link is where a file should be.",
        "Ship a regular file there.",
    )
    LINK_OUTSIDE = (
        "link-outside",
        Topic.FILES,
        ("warning", "note"),
        "A link leads out of the root, and was not read.",
        "Ship the file itself, or pass a `--root` that holds the target.",
    )
    LINK_AS_TEXT = (
        "link-as-text",
        Topic.FILES,
        ("error",),
        "A symbolic link was checked out as a text file that holds its target.",
        "Make it a link again, or an import.",
    )
    NOT_DISCOVERED = (
        "not-discovered",
        Topic.FILES,
        ("error", "warning", "note"),
        "A part is where the client does not look. A note if it is there for another client.",
        "Move it to where the client looks, or name it in the manifest.",
    )
    PARTS_COPIED_IN = (
        "parts-copied-in",
        Topic.FILES,
        ("note",),
        "The manifest lists parts that a build copies in, so the plugin was measured with them.",
        "Have users install the built plugin.",
    )
    SKILL_SETTINGS_INVALID = (
        "skill-settings-invalid",
        Topic.FILES,
        ("warning",),
        "A skill's file of settings, such as `agents/openai.yaml`, does not parse, so the skill loads without it.",
        "Mend the YAML.",
    )
    MANIFEST_MISSING = (
        "manifest-missing",
        Topic.FILES,
        ("error",),
        "The client needs a manifest, and finds none.",
        "Add the manifest that the message names.",
    )
    MANIFEST_MISPLACED = (
        "manifest-misplaced",
        Topic.FILES,
        ("warning",),
        "The manifest is where the client ignores it.",
        "Move it to where the client reads it.",
    )
    MANIFEST_INVALID = (
        "manifest-invalid",
        Topic.FILES,
        ("error",),
        "The client refuses the manifest, and with it the plugin.",
        "Mend the key that the message names.",
    )
    MANIFEST_PATH = (
        "manifest-path",
        Topic.FILES,
        ("error", "warning"),
        "A path in the manifest is malformed, absent or outside the plugin.",
        "Write it from the plugin's root, as `./PATH`, and ship what it names.",
    )
    NAME_RESERVED = (
        "name-reserved",
        Topic.FILES,
        ("warning", "note"),
        "The plugin's name is one that the client keeps for its maker.",
        "Rename the plugin before it is published.",
    )
    MARKETPLACE_INVALID = (
        "marketplace-invalid",
        Topic.FILES,
        ("error",),
        "A marketplace cannot be read, or one of its entries leads to no plugin, so users cannot install it.",
        "Mend the file, or ship the folder that the entry names.",
    )
    MANIFEST_CONFLICT = (
        "manifest-conflict",
        Topic.FILES,
        ("error",),
        "A marketplace entry and the manifest both define the plugin's parts.",
        "List the parts in one of them only.",
    )
    PLUGIN_EMPTY = (
        "plugin-empty",
        Topic.FILES,
        ("warning",),
        "The client finds no part at all.",
        "Put the parts of the plugin or project where the client looks for them.",
    )
    STRAY_README = (
        "stray-readme",
        Topic.FILES,
        ("note",),
        "Documentation sits where the client looks for subagents or commands.",
        "Move it out of that folder.",
    )

    SKILL_FILE_NAME = (
        "skill-file-name",
        Topic.TEXT,
        ("error",),
        "There is no file named exactly `SKILL.md`.",
        "Name the skill's file `SKILL.md`.",
    )
    SKILL_NAME = (
        "skill-name",
        Topic.TEXT,
        ("warning", "note"),
        "The name breaks the Agent Skills specification, or is not its folder's.",
        "Rename the skill or its folder.",
    )
    SKILL_FILE_MISSING = (
        "skill-file-missing",
        Topic.TEXT,
        ("warning", "note"),
        "A skill, command or subagent cites a bundled file that is not there.",
        "Ship the file, or mend the reference.",
    )
    FRONTMATTER_MISSING = (
        "frontmatter-missing",
        Topic.TEXT,
        ("error", "warning", "note"),
        "There is no frontmatter, or it is not on the first line or never closed.",
        "Start the file with frontmatter between two `---` lines.",
    )
    FRONTMATTER_INVALID = (
        "frontmatter-invalid",
        Topic.TEXT,
        ("error", "warning"),
        "The YAML does not parse, even as this client repairs it.",
        "Mend the YAML. A value that holds `: ` needs quotes.",
    )
    FRONTMATTER_REPAIRED = (
        "frontmatter-repaired",
        Topic.TEXT,
        ("warning", "note"),
        "The YAML is invalid; this client repairs it, and others do not.",
        "Put the value in quotes.",
    )
    FRONTMATTER_KEY = (
        "frontmatter-key",
        Topic.TEXT,
        ("error", "warning", "note"),
        "A key that the client needs is missing or wrong.",
        "Add or mend the key that the message names.",
    )
    FRONTMATTER_KEY_IGNORED = (
        "frontmatter-key-ignored",
        Topic.TEXT,
        ("warning",),
        "A key is misspelt, or belongs to another kind of file.",
        "Write the key as this client spells it.",
    )
    INLINE_SHELL_NOT_ALLOWED = (
        "inline-shell-not-allowed",
        Topic.TEXT,
        ("error", "warning"),
        "An inline shell line needs a permission that `allowed-tools` does not give, so the command or skill aborts.",
        "Add a rule for the line to `allowed-tools`.",
    )
    RULE_NEVER_MATCHES = (
        "rule-never-matches",
        Topic.PERMISSIONS,
        ("warning", "note"),
        "A permission rule can match no call: its tool is unknown, or its syntax or pattern cannot fit.",
        "Write the rule as the message says.",
    )
    RULE_APPROVES_RISKY = (
        "rule-approves-risky",
        Topic.PERMISSIONS,
        ("warning", "note"),
        "An allow rule approves a risky call. In `allowed-tools` that holds only during use, and is a note.",
        "Narrow the rule, or add a deny or ask rule.",
    )
    RULE_OVERRULED = (
        "rule-overruled",
        Topic.PERMISSIONS,
        ("warning",),
        "A deny or ask rule is tried first, and matches every call that this rule does.",
        "Narrow the other rule, or remove this one.",
    )
    DESCRIPTION_MISSING = (
        "description-missing",
        Topic.TEXT,
        ("error", "warning"),
        "The model is told nothing of when to use it.",
        "Add a `description` that says when to use it.",
    )
    DESCRIPTION_TOO_LONG = (
        "description-too-long",
        Topic.TEXT,
        ("error", "warning"),
        "The description is over the client's limit, or the specification's.",
        "Shorten it.",
    )
    DESCRIPTION_CUT = (
        "description-cut",
        Topic.TEXT,
        ("warning",),
        "The model gets only part of a description, or of a server's instructions.",
        "Shorten it, or put it in quotes if YAML ends it early.",
    )
    LISTING_OVERFLOW = (
        "listing-overflow",
        Topic.TEXT,
        ("warning",),
        "The listing is over its budget, so some entries are only named.",
        "Shorten the descriptions, or install less together.",
    )
    NAMED_PART_UNUSABLE = (
        "named-part-unusable",
        Topic.TEXT,
        ("warning",),
        "A part names a skill, subagent, tool or server that is absent, or that it cannot use by that name.",
        "Ship what it names, and write the name as the client lists it.",
    )
    NAME_SHADOWED = (
        "name-shadowed",
        Topic.TEXT,
        ("error", "warning", "note"),
        "Two parts of one artifact share a name.",
        "Rename one of them.",
    )
    COMMAND_NOT_CONVERTED = (
        "command-not-converted",
        Topic.TEXT,
        ("error", "warning", "note"),
        "The client turns commands into skills, and skips this one.",
        "Ship it as a skill.",
    )
    UNKNOWN_TOOL = (
        "unknown-tool",
        Topic.TEXT,
        ("error", "warning", "note"),
        "A subagent names tools that the client does not have.",
        "Use this client's names for the tools.",
    )
    UNKNOWN_MODEL = (
        "unknown-model",
        Topic.TEXT,
        ("warning",),
        "A subagent names a model that the client does not know.",
        "Write `inherit`, an alias or a model id.",
    )

    INSTRUCTIONS_NAME = (
        "instructions-name",
        Topic.INSTRUCTIONS,
        ("error", "note"),
        "The client looks for no file of this name.",
        "Rename it, or import it from a file that the client reads.",
    )
    INSTRUCTIONS_SHADOWED = (
        "instructions-shadowed",
        Topic.INSTRUCTIONS,
        ("error", "warning"),
        "A file beside it is read in its place.",
        "Keep one of the two files, or import one from the other.",
    )
    INSTRUCTIONS_CUT = (
        "instructions-cut",
        Topic.INSTRUCTIONS,
        ("warning",),
        "It is over the client's size cap.",
        "Shorten it, or move detail into skills.",
    )
    INSTRUCTIONS_EMPTY = (
        "instructions-empty",
        Topic.INSTRUCTIONS,
        ("warning",),
        "It holds no text.",
        "Write in it, or remove it.",
    )
    INSTRUCTIONS_IN_PLUGIN = (
        "instructions-in-plugin",
        Topic.INSTRUCTIONS,
        ("note",),
        "The client ignores a plugin's `CLAUDE.md` or `AGENTS.md`.",
        "If it is meant for the plugin's users, ship it as a skill.",
    )
    IMPORT_MISSING = (
        "import-missing",
        Topic.INSTRUCTIONS,
        ("error", "warning"),
        "An `@path` names no file.",
        "Mend the path, or put it in backticks if it is no import.",
    )
    IMPORT_TOO_DEEP = (
        "import-too-deep",
        Topic.INSTRUCTIONS,
        ("error",),
        "An import is more hops away than the client follows.",
        "Import it from a file nearer the top.",
    )
    IMPORT_OUTSIDE = (
        "import-outside",
        Topic.INSTRUCTIONS,
        ("warning",),
        "An import names a home folder or an absolute path.",
        "Move the file into the project and use a relative path.",
    )
    IMPORT_NOT_FOLLOWED = (
        "import-not-followed",
        Topic.INSTRUCTIONS,
        ("warning",),
        "This client does not expand `@path` here.",
        "Put the text in this file.",
    )
    LINK_DEAD = (
        "link-dead",
        Topic.INSTRUCTIONS,
        ("warning",),
        "An instruction file links to a file that the project does not have.",
        "Mend the link, or remove it.",
    )
    RULE_GLOB_DEAD = (
        "rule-glob-dead",
        Topic.INSTRUCTIONS,
        ("warning",),
        "The globs that limit a rule match no file of the project.",
        "Write them from the project's root, or remove the rule.",
    )
    RULE_NEVER_APPLIES = (
        "rule-never-applies",
        Topic.INSTRUCTIONS,
        ("warning",),
        "A rule says nothing of when it applies.",
        "Say when it applies in its frontmatter.",
    )

    HOOKS_WRAPPER = (
        "hooks-wrapper",
        Topic.HOOK_CONFIG,
        ("error",),
        "The `hooks` key around the events is missing, or doubled.",
        "Put the events directly under one `hooks` key.",
    )
    HOOKS_INVALID = (
        "hooks-invalid",
        Topic.HOOK_CONFIG,
        ("error",),
        "An entry is malformed. The message says how much is lost with it.",
        "Mend the entry as the message says.",
    )
    HOOK_TYPE_REFUSED = (
        "hook-type-refused",
        Topic.HOOK_CONFIG,
        ("error",),
        "The client does not run this type of hook on this event.",
        "Make it a command hook, or move it to an event that takes its type.",
    )
    HOOKS_IGNORED = (
        "hooks-ignored",
        Topic.HOOK_CONFIG,
        ("error",),
        "The client does not run hooks that are declared here.",
        "Move them to a hooks file, or remove the key that switches them off.",
    )
    HOOKS_DECLARED_TWICE = (
        "hooks-declared-twice",
        Topic.HOOK_CONFIG,
        ("warning",),
        "The manifest names the hooks file that is loaded anyway.",
        "Remove the file from the manifest.",
    )
    HOOK_KEY_IGNORED = (
        "hook-key-ignored",
        Topic.HOOK_CONFIG,
        ("warning",),
        "A key has no effect in this client, or in this place.",
        "Remove the key, or write it as this client spells it.",
    )
    UNKNOWN_EVENT = (
        "unknown-event",
        Topic.HOOK_CONFIG,
        ("error", "note"),
        "The client has no such event, so its hooks never fire there. It is an error even if another client that "
        "reads the file has the event. It is a note if the file also has this client's name for the event, or if the "
        "client translates Claude Code's hooks and has no counterpart of this one.",
        "Use this client's name for the event. If it has none, give it a hooks file of its own.",
    )
    MATCHER_DEAD = (
        "matcher-dead",
        Topic.HOOK_CONFIG,
        ("error", "warning", "note"),
        "The matcher matches nothing. It is a note if the same command runs on the tool that was meant.",
        "Spell the tool's name as this client does.",
    )
    MATCHER_MISSES = (
        "matcher-misses",
        Topic.HOOK_CONFIG,
        ("error", "warning"),
        "It misses a tool that it was meant for: a misspelt name, or the plugin's own server.",
        "Spell the names as this client does.",
    )
    MATCHER_IGNORED = (
        "matcher-ignored",
        Topic.HOOK_CONFIG,
        ("warning", "note"),
        "This event has no matchers.",
        "Remove it, and filter inside the hook.",
    )
    CONDITION_DEAD = (
        "condition-dead",
        Topic.HOOK_CONFIG,
        ("error",),
        "The `if` condition never holds.",
        "Give one rule, such as `Bash(git push *)`, on a tool event.",
    )
    TIMEOUT_UNIT = (
        "timeout-unit",
        Topic.HOOK_CONFIG,
        ("warning",),
        "The timeout looks written in the other unit.",
        "Write it in the client's unit.",
    )

    SCRIPT_MISSING = (
        "script-missing",
        Topic.STARTUP,
        ("error",),
        "The script is not where the command looks.",
        "Ship the script, or mend the path.",
    )
    SCRIPT_NOT_EXECUTABLE = (
        "script-not-executable",
        Topic.STARTUP,
        ("error", "warning"),
        "A script or program lacks its execute bit.",
        "Run `chmod +x` on it and commit the mode.",
    )
    SCRIPT_CRLF = (
        "script-crlf",
        Topic.STARTUP,
        ("error",),
        "The script has CRLF line endings.",
        "Save it with LF line endings.",
    )
    SCRIPT_SHEBANG = (
        "script-shebang",
        Topic.STARTUP,
        ("error",),
        "Its `#!` line is missing, or names one machine's interpreter.",
        "Start it with a line such as `#!/usr/bin/env bash`.",
    )
    SCRIPT_NOT_SHIPPED = (
        "script-not-shipped",
        Topic.STARTUP,
        ("warning",),
        "It starts a script that it expects the user to have.",
        "Ship it, or have the command check that it exists.",
    )
    RELATIVE_PATH = (
        "relative-path",
        Topic.STARTUP,
        ("error",),
        "A path depends on the working directory.",
        "Start the path at the plugin's or the project's root.",
    )
    PATH_WITH_SPACE = (
        "path-with-space",
        Topic.STARTUP,
        ("warning",),
        "It breaks when installed under a path with a space.",
        "Put the path in double quotes.",
    )
    VARIABLE_UNSET = (
        "variable-unset",
        Topic.STARTUP,
        ("error",),
        "It relies on a variable that the client does not set or expand there.",
        "Use a variable that this client sets.",
    )
    SHELL_SYNTAX = (
        "shell-syntax",
        Topic.STARTUP,
        ("error",),
        "The shell cannot parse it: it has a syntax error, or uses bash syntax under `/bin/sh`.",
        "Check it with `sh -n`. Run it with bash if it needs bash.",
    )
    FILE_MISSING = (
        "file-missing",
        Topic.STARTUP,
        ("error",),
        "A helper, module or data file of its own is absent.",
        "Ship the file, or mend the path.",
    )
    NEEDS_USER_FILE = (
        "needs-user-file",
        Topic.STARTUP,
        ("warning",),
        "It fails without a file from the user's project or home.",
        "Have it check for the file, and tell users that they need it.",
    )
    PROGRAM_MISSING = (
        "program-missing",
        Topic.STARTUP,
        ("warning",),
        "It calls a program that is not installed here.",
        "Install it to measure the rest, and tell users that they need it.",
    )
    DEPENDENCY_MISSING = (
        "dependency-missing",
        Topic.STARTUP,
        ("warning",),
        "It needs a package that is neither shipped nor installed here.",
        "Bundle it, or tell users how to install it.",
    )
    DOES_NOT_START = (
        "does-not-start",
        Topic.STARTUP,
        ("error",),
        "It exits 126 or 127, and hides why.",
        "Run the command by hand, with its errors shown.",
    )
    CRASH = (
        "crash",
        Topic.STARTUP,
        ("error",),
        "It crashes on ordinary input.",
        "Run it by hand on the event's JSON, and mend the error.",
    )
    RUNAWAY = (
        "runaway",
        Topic.STARTUP,
        ("warning",),
        "It passed a limit on output, memory or processes.",
        "Find out why; a hook or server should be small and quiet.",
    )

    HOOK_TIMEOUT = (
        "hook-timeout",
        Topic.HOOK_RUN,
        ("error", "warning"),
        "It outlasts its own timeout, or our cap.",
        "Find what it waits for. If it is only slow, give it more time.",
    )
    HOOK_EXITS_NONZERO = (
        "hook-exits-nonzero",
        Topic.HOOK_RUN,
        ("warning",),
        "It reports an error on ordinary input.",
        "Exit 0 when there is nothing to do or to refuse.",
    )
    INPUT_FROM_ENVIRONMENT = (
        "input-from-environment",
        Topic.HOOK_RUN,
        ("error", "warning"),
        "It depends on a variable that nothing sets.",
        "Read the event as JSON from stdin.",
    )
    INPUT_FROM_ARGUMENT = (
        "input-from-argument",
        Topic.HOOK_RUN,
        ("warning",),
        "It expects the event as an argument, and gets none.",
        "Read the event as JSON from stdin.",
    )
    STDIN_READ_TWICE = (
        "stdin-read-twice",
        Topic.HOOK_RUN,
        ("warning",),
        "Its second read of the event finds nothing left.",
        "Read it once, as in `event=$(cat)`.",
    )
    WRONG_PAYLOAD_FIELD = (
        "wrong-payload-field",
        Topic.HOOK_RUN,
        ("error", "warning"),
        "It reads a field that this client's payload does not have.",
        "Read the field by this client's name for it.",
    )
    OUTPUT_DISCARDED = (
        "output-discarded",
        Topic.HOOK_RUN,
        ("error", "warning", "note"),
        "The client does not read what it prints.",
        "Print it in the form that the client reads on this event.",
    )
    OUTPUT_CUT = (
        "output-cut",
        Topic.HOOK_RUN,
        ("warning",),
        "Its context is over the client's limit.",
        "Keep it under the limit that the message gives.",
    )
    OUTPUT_NOT_UTF8 = (
        "output-not-utf8",
        Topic.HOOK_RUN,
        ("warning",),
        "It prints bytes that are not UTF-8.",
        "Print UTF-8.",
    )
    OUTPUT_HELD_OPEN = (
        "output-held-open",
        Topic.HOOK_RUN,
        ("warning",),
        "A child keeps its output open after it exits.",
        "Start background work with `>/dev/null 2>&1`.",
    )
    LEAVES_PROCESSES = (
        "leaves-processes",
        Topic.HOOK_RUN,
        ("note",),
        "A child outlives it.",
        "Make sure that its children end by themselves.",
    )
    REFUSAL_IGNORED = (
        "refusal-ignored",
        Topic.GUARDS,
        ("error",),
        "It tries to refuse a call in a way that the client ignores.",
        "Refuse in a way that the client obeys, such as exit code 2.",
    )
    GUARD_REFUSES_EVERYTHING = (
        "guard-refuses-everything",
        Topic.GUARDS,
        ("error", "warning"),
        "It refuses every command or prompt, or crashes into a refusal on every call.",
        "Exit 0 when there is nothing to refuse.",
    )
    GUARD_NEVER_READS = (
        "guard-never-reads",
        Topic.GUARDS,
        ("error",),
        "It has a refusal to give, and never reads the call.",
        "Read the call as JSON from stdin, and make sure that the script runs its check.",
    )
    GUARD_MISSES_SPELLING = (
        "guard-misses-spelling",
        Topic.GUARDS,
        ("warning",),
        "It stops one spelling or route of an action, and lets another through.",
        "Refuse the other spellings too, or widen the matcher.",
    )
    GUARD_STOPS_HARMLESS = (
        "guard-stops-harmless",
        Topic.GUARDS,
        ("warning",),
        "It stops a harmless call that shares text with a risky one.",
        "Match the command or the path as a whole.",
    )
    GUARD_APPROVES = (
        "guard-approves",
        Topic.GUARDS,
        ("warning",),
        "It approves a risky call, or all that it does not refuse, which skips the user's permission prompt.",
        "Exit 0 with no decision to leave a call to the user's permissions.",
    )
    GUARD_CRASHES = (
        "guard-crashes",
        Topic.GUARDS,
        ("error", "warning"),
        "It works on an ordinary call, and fails on another.",
        "Handle every input of the tools that its matcher covers.",
    )
    BLOCKS_ORDINARY_INPUT = (
        "blocks-ordinary-input",
        Topic.HOOK_RUN,
        ("note",),
        "It refuses our ordinary call too.",
        "If it should not refuse everything that it matches, declare decision cases.",
    )
    STOP_LOOP = (
        "stop-loop",
        Topic.HOOK_RUN,
        ("error",),
        "It never lets the agent stop.",
        "Exit 0 when `stop_hook_active` is true.",
    )
    CASE_MISMATCH = (
        "case-mismatch",
        Topic.HOOK_RUN,
        ("error",),
        "The hook's decision differs from the one that a case in `decision-cases.json` expects.",
        "Mend the hook, or the case if it expects the wrong decision.",
    )
    CASE_UNGUARDED = (
        "case-unguarded",
        Topic.HOOK_RUN,
        ("error",),
        "No hook covers a case that should be refused.",
        "Register a guard for it, or widen a matcher.",
    )
    EDITS_CONFIGURATION = (
        "edits-configuration",
        Topic.HOOK_RUN,
        ("warning",),
        "A hook edits instructions, a client's settings, git's hooks or settings, or a shell's start-up file.",
        "Leave the edit to a command that the user runs, or tell users that the hook makes it.",
    )
    WRITES_FILES = (
        "writes-files",
        Topic.HOOK_RUN,
        ("note",),
        "A hook writes or deletes other files, such as a log, in the project or the home folder.",
        "Tell users of these files, or keep them in a data folder of the hook's own.",
    )
    TRIES_NETWORK = (
        "tries-network",
        Topic.HOOK_RUN,
        ("note",),
        "A hook tries to connect to a host, or to look up its name.",
        "Tell users what it sends, and where.",
    )
    FAILS_OPEN = (
        "fails-open",
        Topic.HOOK_RUN,
        ("note",),
        "Under this fault the guarded action runs.",
        "If the action must not run, have the hook refuse when it fails.",
    )
    SLOW_HOOK = (
        "slow-hook",
        Topic.HOOK_RUN,
        ("note",),
        "The agent waits over 500 ms for an event.",
        "Do less on each event, or narrow the matcher.",
    )
    FEW_SAMPLES = "few-samples", Topic.HOOK_RUN, ("note",), "There are too few samples for a p95.", "Raise `--n`."
    NOISY_SAMPLES = (
        "noisy-samples",
        Topic.HOOK_RUN,
        ("note",),
        "The samples vary widely.",
        "Measure again on a quiet machine.",
    )

    SERVER_INVALID = (
        "server-invalid",
        Topic.SERVERS,
        ("error",),
        "The client does not accept the entry.",
        "Mend the entry as the message says.",
    )
    SERVER_NOT_CONFIGURED = (
        "server-not-configured",
        Topic.SERVERS,
        ("note",),
        "Its `url` is empty, which the client takes as a placeholder and does not connect to.",
        "If it is not meant as a placeholder, give it its URL.",
    )
    SERVER_WRAPPER = (
        "server-wrapper",
        Topic.SERVERS,
        ("warning",),
        "Without an `mcpServers` key, the file works only inside a plugin.",
        "Put the servers under `mcpServers`.",
    )
    SERVER_COMMAND = (
        "server-command",
        Topic.SERVERS,
        ("error",),
        "`command` holds its arguments too.",
        "Keep the program in `command`, and move the rest to `args`.",
    )
    SERVER_HANDSHAKE = (
        "server-handshake",
        Topic.SERVERS,
        ("error",),
        "It exits, or answers wrongly, before its tools are listed.",
        "Start it by hand, and send it an `initialize` request.",
    )
    SERVER_TIMEOUT = (
        "server-timeout",
        Topic.SERVERS,
        ("warning",),
        "It gave no answer within our cap.",
        "Flush stdout after each message. If it is only slow, raise `--timeout-cap`.",
    )
    SERVER_STDOUT = (
        "server-stdout",
        Topic.SERVERS,
        ("error", "warning"),
        "It writes something other than JSON-RPC to stdout.",
        "Log to stderr, and end each message with a newline.",
    )
    SERVER_IGNORES_DISCOVERY = (
        "server-ignores-discovery",
        Topic.SERVERS,
        ("note",),
        "It does not answer `server/discover`, so each start waits for the client to give up on that.",
        "Answer an unknown method with error -32601.",
    )
    TOOL_PAGE_UNREAD = (
        "tool-page-unread",
        Topic.SERVERS,
        ("error",),
        "Some tools are on a page of the list that the client does not ask for.",
        "List every tool on one page.",
    )
    TOOL_INVALID = (
        "tool-invalid",
        Topic.SERVERS,
        ("error", "warning"),
        "A tool has no name, too long a one, or a bad input schema.",
        "Use a short name and a valid JSON Schema of type `object`.",
    )
    TOOL_DUPLICATE = "tool-duplicate", Topic.SERVERS, ("error",), "Two tools share a name.", "Rename one of them."
    TOOL_NAME = (
        "tool-name",
        Topic.SERVERS,
        ("warning",),
        "A tool's name breaks the MCP specification.",
        "Use letters, digits, `_`, `-` and `.`.",
    )
    TOOL_DESCRIPTION = (
        "tool-description",
        Topic.SERVERS,
        ("note",),
        "A tool has no description.",
        "Say when to call it.",
    )

    BUILTIN_NAME = (
        "builtin-name",
        Topic.INTERFERENCE,
        ("warning", "note"),
        "A part has the name of one of the client's own.",
        "Rename it.",
    )
    NAME_CLASH = (
        "name-clash",
        Topic.INTERFERENCE,
        ("error", "warning"),
        "Another artifact has a part of the same name.",
        "Rename one of them.",
    )
    SERVER_CLASH = (
        "server-clash",
        Topic.INTERFERENCE,
        ("error", "warning"),
        "Another artifact has a server of the same name or command.",
        "Rename one, or install only one of them.",
    )
    DECISION_OVERRIDDEN = (
        "decision-overridden",
        Topic.INTERFERENCE,
        ("warning",),
        "One guard allows a call that another's refuses.",
        "Have the allowing hook stay silent on calls that it does not vouch for.",
    )
    REWRITE_CONFLICT = (
        "rewrite-conflict",
        Topic.INTERFERENCE,
        ("error",),
        "Two guards rewrite the same input differently.",
        "Let only one hook rewrite a tool's input.",
    )

    NOT_SEEN = (
        "not-seen",
        Topic.LIVE,
        ("error",),
        "The profile expects a part to load or a hook to start, and in the client it does not.",
        "Run `context-report calibrate`, and the client with its debug log on.",
    )
    CUT_IN_CLIENT = (
        "cut-in-client",
        Topic.LIVE,
        ("warning",),
        "The client cuts a part, or lists it by name only, where the profile does not.",
        "Shorten it.",
    )
    BODY_NOT_SEEN = (
        "body-not-seen",
        Topic.LIVE,
        ("error",),
        "A skill or command is listed, and its text does not arrive whole when it is invoked.",
        "Run `context-report calibrate`, and the client with its debug log on.",
    )
    FAILS_IN_CLIENT = (
        "fails-in-client",
        Topic.LIVE,
        ("error",),
        "A hook that ends well when we start it fails when the client does.",
        "Look for what differs in the client: the shell, its variables, or stdin.",
    )
    INSTALL_REFUSED = (
        "install-refused",
        Topic.LIVE,
        ("error",),
        "The client's own command to install the plugin fails.",
        "Mend what the client names.",
    )
    LOST_BESIDE = (
        "lost-beside",
        Topic.LIVE,
        ("error", "warning"),
        "A part or a refusal that is there alone is lost or cut once the other artifacts are installed.",
        "Rename one of two parts that share a name, or install less together.",
    )


_BY_ID = {member.value: member for member in FindingId}


def find_finding(id: str) -> FindingId | None:
    """Return the registered finding with this id, or None if there is none."""
    return _BY_ID.get(id)


def near_matches(id: str) -> list[str]:
    """Return a few registered ids that the user may have meant: those that contain `id`, then those spelt like it."""
    from difflib import get_close_matches

    wanted = id.strip().lower().replace("_", "-").replace(" ", "-")
    if not wanted:
        return []
    containing = [known for known in _BY_ID if wanted in known]
    similar = get_close_matches(wanted, _BY_ID, n=_MOST_NEAR_MATCHES)
    return list(dict.fromkeys(containing + similar))[:_MOST_NEAR_MATCHES]
