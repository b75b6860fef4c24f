- id: context-report-light
  name: context-report
  description: Measure agent plugins, skills, hooks or instruction files, and hold them to a policy.
  # As a Python hook it would get the full install, since pre-commit installs only a repository's root.
  entry: packaging/launch.py check
  args: [.]
  language: script
  pass_filenames: false
  types: []  # Links count too.
  files: &agent-files |
    (?xi)(^|/)(
      \.(agents|claude|codex|cursor|gemini|opencode|([\w-]+-)?plugin)/
      | (agents|commands|hooks|instructions|plugins?|policies|prompts|rules|scripts|servers|skills)/
      | \.github/copilot
      | (AGENTS?|CLAUDE|CONTEXT|GEMINI|SKILL)(\.\w+)?\.md$
      | \.cursorrules$
      | \.?(gemini-extension|hooks|lsp|marketplace|mcp|mcp-config|opencode|plugin)\.jsonc?$
      | context-report\.toml$
    )

- id: context-report
  name: context-report
  description: The same check from the full install, which can take additional_dependencies.
  entry: context-report check
  args: [.]
  language: python
  pass_filenames: false
  types: []
  files: *agent-files
