"""Opens a statement's file as a typed `Statement`."""

import os
from pathlib import Path

from context_report._util.errors import InputError
from context_report.statement.envelopes import read_signed_or_plain
from context_report.statement.model import Statement
from context_report.statement.schema import validate


def read_statement(path: str | os.PathLike[str]) -> Statement:
    """Read a statement from a file, plain or signed. A signature is not checked here; `verify` does that.

    A file that cannot be read, or that holds no valid v0.1 statement, raises `InputError`.
    """
    document, _ = read_signed_or_plain(Path(path))
    problems = validate(document)
    if problems:
        raise InputError(f"{path}: not a valid statement: {problems[0]}")
    return Statement.from_dict(document)
