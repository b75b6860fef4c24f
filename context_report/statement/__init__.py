"""The statement: rows, findings, digests and the schema."""
