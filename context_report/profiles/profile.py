"""Defines a profile: the facts about how one client finds, reads and runs an artifact.

The fields of these classes are the keys of a profile file (`spec/profile.md`). Our own files are in `shipped/`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Scope = Literal["plugin", "project"]
SCOPES: tuple[Scope, ...] = ("plugin", "project")

METADATA_KEYS = (
    *("$schema", "name", "displayName", "version", "description", "author", "publisher", "homepage", "repository"),
    *("license", "keywords", "category", "tags", "logo", "icon", "interface", "metadata"),
)


@dataclass(frozen=True)
class Layout:
    """One way to arrange a plugin. A part's default is the first of its places that exists."""

    manifests: Sequence[str]
    defaults: Mapping[str, Sequence[str]]
    keys: Mapping[str, Literal["add", "replace", "fallback"]] = field(default_factory=dict)
    """The manifest keys that name parts, and what each does to the default."""
    schema: str = ""
    """Text that the manifest's `$schema` must hold for this layout to apply."""
    gives_name: bool = False
    """Whether its manifest names the plugin even when an earlier layout is the one that applies."""
    server_variables: Sequence[str] = ()
    server_cwd: Literal["project", "plugin"] = "project"


@dataclass(frozen=True)
class PluginRules:
    """What the client requires of a plugin's manifest, and where it looks for marketplaces."""

    marketplaces: Sequence[str]
    manifest_required: bool = True
    required_keys: Sequence[str] = ("name",)
    string_keys: Sequence[str] = ()
    name_pattern: str = ".+"
    reserved_names: str = ""
    """A pattern of the names that the client loads, but keeps for its maker and refuses to validate."""
    maker: str = ""
    """The author whose plugins may have those names."""
    dotted_paths: Sequence[str] = ()
    """Keys whose paths must start with "./", or the client does not load the plugin."""
    path_suffixes: Mapping[str, str] = field(default_factory=dict)
    """How the paths under a key must end, or the client does not load the plugin."""
    server_bundles: Sequence[str] = ()
    """Endings of the archives that a manifest may name in place of a file of servers."""
    inline_servers_fatal: bool = False
    """An invalid server in the manifest itself makes the whole manifest invalid."""
    entry_keys: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For a manifest key that holds named entries, the strings that each entry must have."""
    other_parts: Sequence[str] = ()
    """Files and folders that the client uses. One that no reader takes is unmeasured. A last part may be `*`."""
    other_keys: Sequence[str] = ()
    """Manifest keys that the client uses and we do not measure."""
    textless: Sequence[str] = ()
    """Those of the other parts and keys that send the model nothing, and so leave a count of tokens whole."""
    metadata_keys: Sequence[str] = METADATA_KEYS
    """Manifest keys that only describe the plugin. Any other that no reader takes is unmeasured."""
    strict_entries: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For objects in the manifest, as in `userConfig.*`, all the keys that they may have. Another drops the plugin."""
    survives_bad_manifest: bool = False
    inline_hooks_wrapped: bool = False
    """Whether hooks in the manifest are read from under a second `hooks` key, as in a hooks file."""
    inline_hooks_bare: bool = True
    """Whether they are read when the events stand directly under the manifest's `hooks`."""
    root_skill: bool = False
    style_wrapper: str = "{text}"
    """An output style as the system prompt carries it."""
    forced_style_key: str = ""
    """The frontmatter key that puts an output style into every conversation."""
    settings_file: str = ""
    """The plugin's file whose `agent` names the subagent that every conversation starts as."""
    code_manifest: str = ""
    """For a client whose plugins are programs, the file that names the program. We do not measure such a plugin."""


@dataclass(frozen=True)
class ProjectRules:
    """What else the client takes from a project, and which files show that a project is meant for it."""

    code: Sequence[str] = ()
    """Glob patterns of the files that the client runs within itself. They are unmeasured."""
    other_parts: Sequence[str] = ()
    """Glob patterns of other files that the client uses and we do not measure."""
    code_keys: Sequence[str] = ()
    """Keys beside the servers, in a file of servers, that name more such code."""
    other_keys: Sequence[str] = ()
    """Other keys there that the client uses and we do not measure."""
    borrowed: Sequence[str] = ()
    """Places that the client reads, but that do not show that a repository ships for it."""


@dataclass(frozen=True)
class TextRules:
    """How skills, commands or subagents are read and listed."""

    listing: str
    folders: Sequence[str] = ()
    suffixes: Sequence[str] = (".md",)
    depth: int = 1
    yaml: Literal["strict", "rescue", "lenient"] = "strict"
    """`rescue` quotes plain values and tries again; `lenient` falls back to reading line by line."""
    duplicate_keys: bool = False
    ends_at_any_dashes: bool = False
    bom: bool = True
    invalid_utf8: bool = True
    invalid_utf8_drops_all: bool = False
    """One file of a plugin that is not UTF-8 loses all the others of its kind."""
    max_bytes: int | None = None
    named_by: Literal["path", "frontmatter"] = "frontmatter"
    qualified: str = "{name}"
    alias: str = ""
    folders_in_name: bool = False
    folder_separator: str = ":"
    name_replaces_folders: bool = False
    """A declared name stands for the whole path, and not only for the file's name."""
    needs_name: bool = False
    needs_frontmatter: bool = False
    broken_is_dropped: bool = False
    """Frontmatter is optional, but must parse if it is there."""
    name_pattern: str = ".+"
    no_description: Literal["dropped", "unlisted", "first-line", "generic"] = "dropped"
    generic_description: str = "Agent from {plugin} plugin"
    opening_lines: int = 0
    """How many lines of the body, other than headings, stand in for a description, if it is not just the first."""
    description_limit: int | None = None
    over_limit: Literal["cut", "dropped"] = "cut"
    when_to_use: bool = False
    one_line: bool = False
    escapes: str = ""
    unescaped_tags: Sequence[str] = ()
    unlisted_leaves_name: bool = False
    """A command that is not listed lets a skill of its name be listed. Only if it is hidden does the skill also run."""
    hidden_by: Sequence[str] = ()
    hidden_by_value: Mapping[str, str] = field(default_factory=dict)
    """Keys that keep it out of the listing only if they have this value."""
    table_keys: Sequence[str] = ()
    """Keys whose value must be a mapping, or the client does not start."""
    value_patterns: Mapping[str, str] = field(default_factory=dict)
    """Keys whose value must match a pattern, or the client does not start."""
    settings_file: str = ""
    """A YAML file of further settings, from the skill's folder."""
    listed_setting: str = ""
    """The dotted key in that file which, if it is false, keeps the skill out of the listing."""
    display_settings: Sequence[str] = ()
    """The sections of that file that only people see. Any other is unmeasured."""
    unread_keys: Sequence[str] = ()
    """Keys that bring in further parts, such as servers, which we do not measure."""
    user_only_key: str = ""
    """The key that keeps the model from invoking it."""
    skills_key: str = ""
    """The key that names the skills to load into it."""
    agent_key: str = ""
    """The key that names the subagent to run it in."""
    imports: bool = False
    """Whether an `@path` in its body brings in that file of the user's project."""
    known_keys: Sequence[str] = ()
    """Keys that have an effect, so that a misspelling of one can be told."""
    mistaken_keys: Mapping[str, str] = field(default_factory=dict)
    """Keys that belong to another kind of file, each with the key that is meant."""
    string_keys: Sequence[str] = ()
    model_pattern: str = ""
    converted: str = ""
    """The file that the client makes of this one when it installs it."""
    max_converted_bytes: int | None = None
    unconvertible: Mapping[str, str] = field(default_factory=dict)
    """Patterns in the body that stop the conversion, each under the words that describe it."""
    allowed_keys: Sequence[str] = ()
    required_keys: Sequence[str] = ()
    tools: Literal["ignored", "filtered", "strict"] = "ignored"
    hooks: bool = False
    overhead: int = 0
    """The tokens of what the client writes once, if it lists any of this kind."""


@dataclass(frozen=True)
class InstructionRules:
    """Which instruction files (such as `AGENTS.md`) the client reads, and how it passes them to the model."""

    files: Sequence[str]
    """Glob patterns from the project's root."""
    wrapper: str = "{text}"
    fallbacks: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """A file that is read only when none of these others has content."""
    fallbacks_apply_below: bool = False
    """Whether a file that is read in place of another also hides those of that name in the folders below it."""
    hints: Mapping[str, str] = field(default_factory=dict)
    cut_at_bytes: int | None = None
    cap_setting: str = ""
    max_bytes: int | None = None
    import_hops: int = 0
    no_imports_in: Sequence[str] = ()
    """Patterns of file names, or of paths from the project's root."""
    strips_comments: bool = False
    scope_keys: Sequence[str] = ()
    """Frontmatter keys that limit a rule file to some paths."""
    scope_is_gitignore: bool = False
    """Whether those paths are read as lines of `.gitignore`, in which a leading `./` matches nothing."""
    always_key: str = ""
    scoped_listing: str = ""
    repeats_imports: bool = False
    """Whether one of its `files` is sent a second time when another of them imports it."""
    overhead: int = 0
    """The tokens of what the client writes once around all the files that always apply."""
    scoped_overhead: int = 0
    """The tokens of what it writes once around the lines of `scoped_listing`."""


@dataclass(frozen=True)
class MatcherSyntax:
    """How the client reads the `matcher` of a hook."""

    everything: Sequence[str] = ("", "*")
    """The matchers that match anything."""
    names: str = ""
    """A matcher of this pattern is a list of exact names."""
    regex: Literal["search", "anchored", "none"] = "search"
    inline_flags: bool = False


@dataclass(frozen=True)
class Event:
    """One hook event: what the client sends to a hook, and how it reads the answer."""

    name: str
    role: str
    """The Claude Code event that it corresponds to: the common vocabulary of decision cases."""
    payload: Mapping[str, Any] = field(default_factory=dict)
    matches: str = ""
    """What a matcher is tested against: "tool", another payload field, or nothing if matchers are ignored."""
    values: Sequence[str] = ()
    """The values that the matched field is known to take."""
    sends_matched: bool = True
    """False if a matcher is tested against a fixed word, in `values`, that is no field of the payload."""
    open_values: bool = False
    """Whether that field may also take other values, such as the name of a subagent."""
    syntax: MatcherSyntax = MatcherSyntax()
    only_tool: str = ""
    """The one tool that the event fires for. That tool's input stands at the top of the payload."""
    common_tool_names: bool = False
    """Whether the payload names tools as Claude Code does."""
    takes_aliases: bool = True
    """Whether a matcher may name a tool by one of its aliases."""
    guard: bool = False
    """Whether it can stop an action: a tool call or a prompt."""
    blocking_exits: Literal["none", "2", "above-1", "any"] = "none"
    """The exit codes that block."""
    excused_errors: str = ""
    """The exit of a plugin's hook blocks nothing if its stderr holds this pattern."""
    decisions: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For a dotted path in the JSON output, what each value means: deny, ask or allow."""
    allow_approves: bool = True
    """Whether an explicit allow skips the user's permission prompt. If not, it is the same as no decision."""
    context: Sequence[str] = ()
    """The dotted paths in the JSON output where the client looks for text to give the model."""
    rewrite: str = ""
    """The dotted path where it looks for a new input for the tool."""
    optional_keys: Sequence[str] = ()
    """All the other keys that its payload may have. If there are none, or one is "*", we do not know them all."""
    output_keys: Sequence[str] = ()
    """All the other dotted paths that the client reads in the JSON output. If there are none, we do not know them."""
    refused_types: Sequence[str] = ()
    """The types of hook that the client does not run on this event."""
    stdout_is_context: bool = False
    """Whether plain text on stdout reaches the model."""
    text_blocks: bool = False
    """Whether output that is not valid JSON blocks the action."""
    empty_matcher_invalid: bool = False
    invalid_entry_is_fatal: bool = False
    default_timeout: float | None = None


@dataclass(frozen=True)
class Tool:
    """One of the client's tools, with an ordinary input and response to show to hooks."""

    name: str
    common: str = ""
    """Claude Code's name for the same tool."""
    aliases: Sequence[str] = ()
    input: Mapping[str, Any] = field(default_factory=dict)
    response: Any = field(default_factory=dict)
    input_keys: Sequence[str] = ()
    """All the keys that its input may have, if we know them."""
    response_keys: Sequence[str] = ()
    """All the keys that its response may have, if we know them."""
    takes_patch: bool = False
    """Its `command` is a patch, in the place of a file's path and text."""
    argument: str = ""
    """The input field that an `if` condition tests."""


@dataclass(frozen=True)
class HookRules:
    """Where hooks are declared, how the client starts them, and what holds for their answers on every event."""

    files: Sequence[str]
    shell: Sequence[str]
    default_timeout: float
    shapes: Sequence[Literal["nested", "flat"]] = ("nested",)
    types: Sequence[str] = ("command",)
    refused_in_plugins: Sequence[str] = ()
    """The types of hook that the client does not run if a plugin registers them."""
    type_required: bool = True
    command_keys: Sequence[str] = ("command",)
    timeout_keys: Sequence[str] = ("timeout",)
    timeout_unit: Literal["seconds", "milliseconds"] = "seconds"
    honours: Sequence[str] = ()
    """The optional handler keys that have an effect."""
    fail_closed: Mapping[str, Any] = field(default_factory=dict)
    silence_is_failure: bool = False
    """A hook that exits 0 and prints nothing has failed, which blocks if it is set to fail closed."""
    translated_events: Mapping[str, str] = field(default_factory=dict)
    """If the client also reads hooks in Claude Code's format, its own name for each event that it takes from them."""
    translated_tools: Mapping[str, str] = field(default_factory=dict)
    """Its own name for each tool that the matchers of such hooks name otherwise."""
    top_level_keys: Sequence[str] = ()
    at_root_on: Sequence[str] = ()
    """The values of the session's start event at which the agent is certain to be at the project's root."""
    off_switch: str = ""
    """The key of a settings file that turns every hook off."""
    on_switch: str = ""
    """The dotted key of a settings file that does so if it is false."""
    parallel: bool = True
    cwd: Mapping[str, Literal["agent", "project", "plugin"]] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    plugin_env: Mapping[str, str] = field(default_factory=dict)
    plugin_text: Mapping[str, str] = field(default_factory=dict)
    """Variables that the client replaces in a plugin's command text before any shell sees it."""
    sets_exec_bit: bool = False
    detach_key: str = ""
    """A first line of output that is a JSON object with this key true sends the hook to the background."""
    blocks_without_reason: bool = True
    reads_json_on_failure: bool = True
    json_outranks_exit: bool = False
    """With a JSON object on stdout, the exit code blocks nothing."""
    needs_event_name: bool = False
    cut_json_is_failure: bool = False
    """Output that only starts like JSON is a failure of the hook, and not plain text."""
    enums: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The values allowed at a dotted path in the JSON output. Any other makes the whole output invalid."""
    context_limit: int | None = None
    context_preview: int = 0
    context_tail: int = 0
    """Of a text over the limit, the model gets the first `context_preview` characters and this many of the last."""
    context_wrapper: str = "{text}"
    fatal_drops_plugin: bool = False


@dataclass(frozen=True)
class ServerRules:
    """Where MCP servers are declared, how the client starts them, and how it lists their tools to the model."""

    files: Sequence[str]
    tool_name: str
    """The form of a tool's full name, as a hook's matcher sees it."""
    listing: Mapping[str, Any] | str
    """One tool as the first request carries it: a JSON shape, or a line of text if schemas come later."""
    first_file_only: bool = False
    """Of the `files`, only the first that a project has is read."""
    key: str = "mcpServers"
    in_settings: bool = False
    """The `files` are general settings whatever their names, so they need hold no server, and only `key` counts."""
    qualified: str = "{name}"
    bare_map: Sequence[Scope] = ()
    types: Sequence[str] = ("stdio", "http", "sse")
    url_needs_type: bool = False
    empty_url_is_placeholder: bool = False
    """An entry with an empty `url` is valid, and stands for a server that the user sets up later."""
    type_required: bool = False
    invalid_is_fatal: bool = False
    """The client does not start at all with an invalid entry."""
    command_is_list: bool = False
    """An entry's `command` is a list of the program and its arguments, and it has no `args`."""
    env_key: str = "env"
    variable_syntax: Literal["shell", "env"] = "shell"
    """How an entry names a variable: `${NAME}`, or `{env:NAME}`."""
    honours_cwd: bool = True
    expands_variables: bool = True
    instructions: str = ""
    text_limit: int | None = None
    name_limit: int | None = None
    drops_invalid_tools: bool = False
    skips_same_command: bool = False
    enabled_key: str = ""
    """The key of an entry which, if it is false, keeps the client from starting the server."""
    disabled_list_key: str = ""
    """The key of a project's settings that lists the project's servers which are not to be started."""
    tool_filters: Sequence[str] = ()
    """The keys of an entry that choose among the server's tools. We do not apply them."""
    always_load_key: str = ""
    """The key of a server's entry that sends its tools' whole definitions where `listing` is only a line."""
    always_load_meta: str = ""
    """The key of a tool's `_meta` that does so for the one tool."""
    overhead: int = 0
    """The tokens of what the client adds once any server is configured, such as tools of its own."""
    instructions_overhead: int = 0
    """The tokens of what it writes once, if any server has instructions."""
    tool_overhead: int = 0
    """The tokens that it adds to the definition of each tool."""
    plugin_description: str = "{description}"
    """The description of a tool of a plugin's server."""
    language_tool: str = ""
    """The tool that is named to the model once a plugin has a language server."""
    headers_key: str = "headers"
    """The key of a remote server's entry that holds its HTTP headers."""
    variable_headers_key: str = ""
    """The key that maps headers to the variables that hold their values."""
    token_variable_key: str = ""
    """The key that names the variable that holds a bearer token."""
    discovers: bool = True
    """It speaks protocol 2026-07-28: it asks `server/discover`, and sends `initialize` only if that fails."""
    discovery_keys: Sequence[str] = ()
    """The keys, besides the versions and capabilities, without which it takes `server/discover` to have failed."""
    restarts_after_discovery: bool = True
    """It starts a server again that exits when asked `server/discover`."""
    offered_protocol: str = "2025-11-25"
    """The version that it names in `initialize`."""
    accepted_protocols: Sequence[str] = ()
    """The versions that a server may name in its answer to `initialize`. If there are none, it may name any."""
    lists_undeclared_tools: bool = False
    """It asks for the tools of a server that does not declare the `tools` capability."""
    paging: Literal["all", "until-empty", "first"] = "all"
    """The pages of a tool list that it reads. With `until-empty`, an empty cursor ends a list after `initialize`."""
    refuses_null_cursor: bool = False
    hides_app_tools: bool = False
    """It keeps from the model a tool whose `_meta.ui.visibility` leaves the model out."""


@dataclass(frozen=True)
class PermissionSyntax:
    """Where permission rules are written, and how the client matches them. By default it has none that we read."""

    settings_key: str = ""
    """The key of a settings file that holds the lists `allow`, `ask` and `deny`."""
    frontmatter_key: str = ""
    """The key under which a command or skill grants rules for as long as it is in use."""
    unread_keys: Sequence[str] = ()
    """Dotted keys of a settings file that hold rules which we do not interpret."""
    unread_beside: Sequence[str] = ()
    """Files and folders of such rules, beside the file of hooks."""
    unread_frontmatter: Sequence[str] = ()
    other_tools: Sequence[str] = ()
    """Names that a rule may have besides the client's tools, such as the tools of its other versions."""
    shell_tool: str = ""
    wrappers: Sequence[str] = ()
    """Programs such as `timeout` that are taken off a command before any rule is tried."""
    stopping_wrappers: Sequence[str] = ()
    """Those that only deny and ask rules see through."""
    harmless_variables: Sequence[str] = ()
    """The only variables that may be assigned before a command which an allow rule is to cover."""
    read_only: Sequence[str] = ()
    """The first words of the commands that need no permission within the project."""
    partly_read_only: Sequence[str] = ()
    """Other programs of which some uses may need none."""
    exact_only: Sequence[str] = ()
    """Patterns of commands that a rule with a wildcard does not approve."""
    always_asks: Sequence[str] = ()
    """Patterns of commands that no rule approves."""
    path_tools: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each tool whose rules hold a path, the tools that those rules cover."""
    also_denied: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The further tools that its deny rules cover."""
    file_commands: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The first words of the commands whose operands its rules cover."""
    input_redirects: str = ""
    """The tool whose rules cover `< FILE`."""
    output_redirects: str = ""
    """The tool whose rules cover `> FILE`, and so every edit."""
    unmatched_path_tools: Sequence[str] = ()
    """Tools for which a rule with a path is accepted and never matched."""
    path_fields: Sequence[str] = ()
    protected_names: Sequence[str] = ()
    """Files and folders that no allow rule opens to editing."""
    domain_tool: str = ""
    """The tool whose rules hold `domain:HOST`."""
    inline_shell: Sequence[str] = ()
    """Patterns in the text of a command or skill. What the one group matches is a shell line that the client runs."""


@dataclass(frozen=True)
class Builtins:
    """The names and the room in the model's listing that the client takes for itself."""

    commands: Sequence[str] = ()
    subagents: Sequence[str] = ()
    listing_budget: int | None = None
    """Characters for all skill and command entries together."""
    listing_used: int = 0
    names_in_budget: bool = True
    """Whether an entry that is listed by name only still takes of the budget."""
    budget_note: str = ""


@dataclass(frozen=True)
class Surroundings:
    """What the machine of someone who uses the client has. Paths start at the home, unless they are the project's."""

    home_folders: Sequence[str] = ()
    home_files: Mapping[str, str] = field(default_factory=dict)
    """The text of each file that the client keeps in the home."""
    installs_under: str = ""
    """The folder under which it keeps an installed plugin, by the name of the marketplace that the user added."""
    project_folders: Sequence[str] = ()
    transcript: str = "transcript.jsonl"
    transcript_lines: Sequence[Mapping[str, Any]] = ()
    """The JSON lines of a transcript after one prompt and one answer."""
    server_env: Mapping[str, str] = field(default_factory=dict)
    """The variables that the client sets for every stdio server."""


@dataclass(frozen=True)
class Profile:
    """All that we know of one client. `name` is its `--target`, and `title` is its name in messages."""

    name: str
    title: str
    basis: Literal["observed", "documented"]
    version: str | None
    digest: str
    """The SHA-256 of the data without `format` and `target`. Comments and layout do not change it."""
    plugins: PluginRules
    layouts: Sequence[Layout]
    """There are none if the client has no plugins that are made of files which we read."""
    projects: ProjectRules
    prose: Mapping[tuple[str, Scope], TextRules]
    """The rules for each kind of text file (skill, command, subagent, workflow) in each scope that has it."""
    instructions: InstructionRules
    hooks: HookRules
    events: Mapping[str, Event]
    """There are none if the client has no hooks."""
    tools: Mapping[str, Tool]
    servers: ServerRules
    builtins: Builtins
    permissions: PermissionSyntax
    surroundings: Surroundings
    tolerates_bom: Sequence[str]
    """Which JSON files may start with a byte order mark: `manifest`, or a scope and a part such as `project-hooks`."""
    tolerates_comments: Sequence[str]
    """Which JSON files may hold comments, under the same names."""
    tolerates_trailing_commas: Sequence[str]
    data: Mapping[str, Any] = field(compare=False, repr=False)
    """The file as it was parsed, to be amended and written again."""
