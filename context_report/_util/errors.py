"""The one exception family. Only the command line turns these into exit codes."""


class ContextReportError(Exception):
    """Something the user can act on. The message names the cause and the next move."""


class InputError(ContextReportError, ValueError):
    """A file or an argument cannot be used as given."""


class GapsError(InputError):
    """An input has several problems, which are reported together."""

    def __init__(self, summary: str, gaps: list[str]) -> None:
        super().__init__("\n  ".join([summary, *gaps]))
        self.summary, self.gaps = summary, gaps


class UnavailableError(ContextReportError):
    """This machine lacks something that was asked for: a sandbox, an extra, a vocabulary."""


class SandboxError(ContextReportError):
    """The sandbox itself failed. A command that misbehaves gives a `Run` instead."""
