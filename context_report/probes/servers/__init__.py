"""Starts an artifact's MCP servers in the sandbox and checks their tools, for the rows that need to know."""
