"""What hooks and servers share: an installation in the sandbox, and the diagnosis of a command that fails in it."""
