"""Reports on statements and stores for people to read: in a terminal, or as Markdown, HTML or SARIF."""
