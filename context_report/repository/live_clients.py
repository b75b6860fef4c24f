"""Says which real clients were observed, for `check` and for a store."""

from collections.abc import Iterable

from context_report._util.text import one_line
from context_report.profiles.registry import client_title
from context_report.statement.model import Row, Statement

_ROWS_OF_A_REAL_MODEL = ("efficacy", "x-efficacy", "x-trigger")


def is_scripted(row: Row) -> bool:
    """Whether a client ran against the scripted model. Only the rows about a model's behaviour ask a real one."""
    return row.is_live and row.attribute not in _ROWS_OF_A_REAL_MODEL


def observed_clients(statement: Statement) -> set[str]:
    """Return the name and version of each client in which a row was measured against the scripted model."""
    rows = [row for row in statement.predicate.attributes if is_scripted(row) and row.is_measured]
    versions = {row.conditions.client_version or "(version not stated)" for row in rows}
    return {one_line(f"{client_title(statement.target)} {version}") for version in versions}


def observed_remarks(clients: Iterable[str]) -> list[str]:
    """Return one sentence that names the clients, or none if there are none."""
    names = sorted(set(clients))
    noun = "client" if len(names) == 1 else "clients"
    return [f"Observed in the real {noun}, with a scripted model: {', '.join(names)}."] if names else []
