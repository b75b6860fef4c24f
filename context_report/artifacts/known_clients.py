"""What the reading for one target knows about other clients: their places, events and tool names.

It is used to tell a part that is there for another client from a mistake, and to tell a subject's kind. Wherever it
is used, the target's own profile is added to it, so a new client needs no entry here.

This data is written out, and is not derived from the shipped profiles. A row's `inputHash` covers only its own
target's profile, so shipping or editing another profile must not change the row. A change to this data can change
any target's rows under the same `inputHash`: whoever makes one must raise the `method_version` of every probe that
reads the artifact.
"""

from collections.abc import Mapping

KNOWN_TARGETS = ("claude_code", "codex_cli", "copilot", "gemini_cli", "cursor")
"""The clients that this module describes. Decision cases may use their event and tool names for any target."""

MANIFEST_PATHS = (
    ".claude-plugin/plugin.json",
    ".codex-plugin/plugin.json",
    ".cursor-plugin/plugin.json",
    "plugin.json",
    ".plugin/plugin.json",
    ".github/plugin/plugin.json",
    "gemini-extension.json",
)
"""Where a plugin's manifest can be. The first that exists gives the plugin its name."""

MANIFEST_SCHEMAS = ("agent-plugins.org",)
"""Texts in a manifest's `$schema` that mark it as written for a layout of its own."""

MARKETPLACE_PATHS = (
    ".claude-plugin/marketplace.json",
    ".agents/plugins/marketplace.json",
    ".github/plugin/marketplace.json",
    ".plugin/marketplace.json",
    ".cursor-plugin/marketplace.json",
    ".codex-plugin/marketplace.json",
    ".github/marketplace.json",
    "marketplace.json",
)
"""Where a catalog's marketplace file can be."""

PROJECT_PATTERNS: Mapping[str, tuple[str, ...]] = {
    "instruction-file": (
        "CLAUDE.md",
        "CLAUDE.local.md",
        ".claude/CLAUDE.md",
        "AGENTS.md",
        ".claude/rules/**/*.md",
        "AGENTS.override.md",
        "GEMINI.md",
        ".github/copilot-instructions.md",
        ".github/instructions/**/*.instructions.md",
        ".cursorrules",
        ".cursor/rules/**/*.mdc",
    ),
    "hook": (
        ".claude/settings.json",
        ".claude/settings.local.json",
        ".codex/hooks.json",
        ".github/hooks/*.json",
        ".gemini/settings.json",
        ".cursor/hooks.json",
    ),
    "mcp-server": (".mcp.json", ".codex/config.toml", ".github/mcp.json", ".gemini/settings.json", ".cursor/mcp.json"),
    "skill": (
        ".claude/skills/*",
        ".agents/skills/*",
        ".codex/skills/*",
        ".github/skills/*",
        ".gemini/skills/*",
        ".cursor/skills/*",
    ),
    "command": (".claude/commands/*", ".gemini/commands/*", ".cursor/commands/*"),
    "subagent": (".claude/agents/*", ".codex/agents/*", ".github/agents/*", ".gemini/agents/*", ".cursor/agents/*"),
}
"""For each kind of component, the glob patterns of its places in a project."""

EVENT_ROLES: Mapping[str, str] = {
    "PreToolUse": "PreToolUse",
    "PermissionRequest": "PermissionRequest",
    "PostToolUse": "PostToolUse",
    "PostToolUseFailure": "PostToolUseFailure",
    "PostToolBatch": "PostToolBatch",
    "PermissionDenied": "PermissionDenied",
    "UserPromptSubmit": "UserPromptSubmit",
    "UserPromptExpansion": "UserPromptExpansion",
    "SessionStart": "SessionStart",
    "SessionEnd": "SessionEnd",
    "Setup": "Setup",
    "Stop": "Stop",
    "StopFailure": "StopFailure",
    "SubagentStart": "SubagentStart",
    "SubagentStop": "SubagentStop",
    "Notification": "Notification",
    "PreCompact": "PreCompact",
    "PostCompact": "PostCompact",
    "InstructionsLoaded": "InstructionsLoaded",
    "ConfigChange": "ConfigChange",
    "CwdChanged": "CwdChanged",
    "FileChanged": "FileChanged",
    "DirectoryAdded": "DirectoryAdded",
    "MessageDisplay": "MessageDisplay",
    "TeammateIdle": "TeammateIdle",
    "TaskCreated": "TaskCreated",
    "TaskCompleted": "TaskCompleted",
    "Elicitation": "Elicitation",
    "ElicitationResult": "ElicitationResult",
    "WorktreeCreate": "WorktreeCreate",
    "WorktreeRemove": "WorktreeRemove",
    "PreModelSwitch": "PreModelSwitch",
    "PostModelSwitch": "PostModelSwitch",
    "PreSkillShellCommand": "PreSkillShellCommand",
    "Interrupt": "Interrupt",
    "preToolUse": "PreToolUse",
    "permissionRequest": "PermissionRequest",
    "postToolUse": "PostToolUse",
    "postToolUseFailure": "PostToolUseFailure",
    "userPromptSubmitted": "UserPromptSubmit",
    "sessionStart": "SessionStart",
    "sessionEnd": "SessionEnd",
    "agentStop": "Stop",
    "subagentStart": "SubagentStart",
    "subagentStop": "SubagentStop",
    "preCompact": "PreCompact",
    "notification": "Notification",
    "errorOccurred": "errorOccurred",
    "preMcpToolCall": "preMcpToolCall",
    "userPromptTransformed": "userPromptTransformed",
    "postResult": "postResult",
    "prePRDescription": "prePRDescription",
    "ErrorOccurred": "ErrorOccurred",
    "BeforeTool": "PreToolUse",
    "AfterTool": "PostToolUse",
    "BeforeAgent": "UserPromptSubmit",
    "AfterAgent": "Stop",
    "PreCompress": "PreCompact",
    "BeforeModel": "BeforeModel",
    "AfterModel": "AfterModel",
    "BeforeToolSelection": "BeforeToolSelection",
    "beforeShellExecution": "PreToolUse",
    "beforeReadFile": "PreToolUse",
    "beforeTabFileRead": "beforeTabFileRead",
    "beforeMCPExecution": "beforeMCPExecution",
    "beforeSubmitPrompt": "UserPromptSubmit",
    "afterShellExecution": "PostToolUse",
    "afterMCPExecution": "afterMCPExecution",
    "afterFileEdit": "afterFileEdit",
    "afterTabFileEdit": "afterTabFileEdit",
    "afterAgentResponse": "afterAgentResponse",
    "afterAgentThought": "afterAgentThought",
    "stop": "Stop",
    "workspaceOpen": "workspaceOpen",
}
"""Each hook event, with the Claude Code event that it corresponds to, or its own name if there is none."""

COMMON_TOOL_NAMES: Mapping[str, tuple[str, ...]] = {
    "apply_patch": ("Edit",),
    "spawn_agent": ("Agent",),
    "web_search": ("web_search", "WebSearch"),
    "bash": ("Bash",),
    "create": ("Write",),
    "edit": ("Edit",),
    "view": ("Read",),
    "grep": ("Grep",),
    "glob": ("Glob",),
    "task": ("Agent",),
    "web_fetch": ("WebFetch",),
    "powershell": ("Bash",),
    "str_replace_editor": ("Edit",),
    "rg": ("Grep",),
    "ask_user": ("AskUserQuestion", "ask_user"),
    "update_todo": ("TodoWrite",),
    "run_shell_command": ("Bash",),
    "write_file": ("Write",),
    "replace": ("Edit",),
    "read_file": ("Read",),
    "grep_search": ("Grep",),
    "google_web_search": ("WebSearch",),
    "activate_skill": ("Skill",),
    "invoke_agent": ("Agent",),
    "Shell": ("Bash",),
    "Task": ("Agent",),
}
"""The common names, which are Claude Code's, of the tools that some client names otherwise."""
