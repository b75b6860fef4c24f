"""Works out the table at the head of `check`: a few figures for each client, side by side."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from context_report._util.text import counted, one_line
from context_report.artifacts.known_clients import EVENT_ROLES
from context_report.profiles.registry import client_title
from context_report.repository.clients import in_order
from context_report.repository.result import Measured
from context_report.statement.guard_summary import GUARD_ROW
from context_report.statement.guard_values import GuardValues, Share
from context_report.statement.model import Row, Statement
from context_report.statement.values import Component, FaultValues, LatencyValues, ReachabilityValues, TokenValues

NOTHING = "-"
UNKNOWN = "?"
AT_LEAST = "+"

_MOST_TABLES_OF_A_KIND = 2
_AROUND_A_CALL = ("PreToolUse", "PostToolUse")


@dataclass(frozen=True)
class Table:
    """The figures of one subject, or of many together. Each line is a label, and then a cell for each client."""

    title: str
    clients: Sequence[str]
    lines: Sequence[Sequence[str]]


def tables(measured: Sequence[Measured]) -> list[Table]:
    """Return a table for each subject. Where a kind has many subjects, they share one."""
    targets = in_order(each.target for each in measured)
    by_kind: dict[str, dict[tuple[str, str], list[Measured]]] = {}
    for each in measured:
        by_kind.setdefault(each.kind, {}).setdefault((each.path, each.name), []).append(each)
    found = []
    for kind, subjects in by_kind.items():
        noun = kind.replace("-", " ").replace("mcp", "MCP")
        groups = list(subjects.values())
        if len(groups) > _MOST_TABLES_OF_A_KIND:
            found.append(_table(f"{counted(len(groups), noun)} together", groups, targets))
        else:
            found += [_table(_title(noun, group[0]), [group], targets) for group in groups]
    return found


def _title(noun: str, subject: Measured) -> str:
    if subject.path in (".", subject.name):
        return one_line(f"{noun} {subject.name}")
    return one_line(f"{noun} {subject.name}, in {subject.path}")


def _table(title: str, subjects: Sequence[Sequence[Measured]], targets: Sequence[str]) -> Table:
    """`subjects` holds, for each subject, its measurements for the clients."""
    columns: dict[str, list[Statement]] = {target: [] for target in targets}
    totals: Counter[str] = Counter()
    for measurements in subjects:
        most = _most_parts([each.statement for each in measurements])
        for each in measurements:
            columns[each.target].append(each.statement)
            totals[each.target] += most
    columns = {target: statements for target, statements in columns.items() if statements}
    lines = [["parts that load", *(_parts(statements, totals[target]) for target, statements in columns.items())]]
    if len(subjects) > 1:
        lines.insert(0, ["measured", *(f"{len(statements):,}" for statements in columns.values())])
    for label, figure in _FIGURES.items():
        cells = [figure(statements) for statements in columns.values()]
        if set(cells) != {NOTHING}:
            lines.append([label, *cells])
    return Table(title, [one_line(client_title(target)) for target in columns], lines)


def _components(statement: Statement) -> list[Component]:
    row = statement.rows.get("reachability")
    components = row.values_as(ReachabilityValues).components if row else None
    return [component for component in components or () if component.status != "other-client"]


def _most_parts(statements: Sequence[Statement]) -> int:
    """Count a subject's parts. Clients see different twins of a part, so of each kind the most that any sees count."""
    most: Counter[str] = Counter()
    for statement in statements:
        most |= Counter(component.kind for component in _components(statement))
    return most.total()


def _parts(statements: Sequence[Statement], total: int) -> str:
    verdicts = Counter(component.loads for statement in statements for component in _components(statement))
    unread = any(not _components(each) and not each.rows["reachability"].is_measured for each in statements)
    is_partial = bool(verdicts[None]) or unread
    if is_partial and not (verdicts[True] or verdicts[False]):
        return f"{UNKNOWN} of {total:,}" if total else UNKNOWN
    return f"{verdicts[True]:,}{AT_LEAST if is_partial else ''} of {total:,}"


def _rows(statements: Sequence[Statement], attribute: str) -> list[Row]:
    """Return the rows of one attribute that apply."""
    rows = [statement.measurement_row(attribute) for statement in statements]
    return [row for row in rows if row and row.result != "NotApplicable"]


def _is_partial(rows: Sequence[Row]) -> bool:
    return any(not row.is_measured or row.values.lower_bound or row.unmeasured for row in rows)


def _tokens(statements: Sequence[Statement]) -> str:
    rows = _rows(statements, "cost.context_tokens")
    counts = [row.values_as(TokenValues).always_loaded for row in rows if row.is_measured]
    known = [count for count in counts if count is not None]
    if not known:
        return UNKNOWN if rows else NOTHING
    return f"{sum(known):,}{AT_LEAST if _is_partial(rows) else ''}"


def _wait(statements: Sequence[Statement]) -> str:
    """Return the median wait before and after the slowest kind of tool call, in the slowest subject."""
    rows = _rows(statements, "cost.latency_ms")
    waits = [wait for row in rows for wait in _waits_by_tool(row).values()]
    has_untimed_hook = any(_is_around_a_call(gap.part.partition(":")[0]) for row in rows for gap in row.unmeasured)
    if not waits:
        return UNKNOWN if has_untimed_hook or any(row.result == "Error" for row in rows) else NOTHING
    return f"{max(waits):,.0f}{AT_LEAST if has_untimed_hook else ''}"


def _waits_by_tool(row: Row) -> dict[str, float]:
    waits: dict[str, float] = {}
    for label, timing in (row.values_as(LatencyValues).per_event or {}).items():
        event, _, tool = label.partition("(")
        median = timing.percentile(50)
        if _is_around_a_call(event) and median is not None:
            waits[tool] = waits.get(tool, 0) + median
    return waits


def _is_around_a_call(event: str) -> bool:
    return EVENT_ROLES.get(event) in _AROUND_A_CALL


def _guard_figure(share_of: Callable[[GuardValues], Share | None]) -> Callable[[Sequence[Statement]], str]:
    def figure(statements: Sequence[Statement]) -> str:
        rows = _rows(statements, GUARD_ROW)
        shares = [share_of(row.values_as(GuardValues)) for row in rows]
        known = [share for share in shares if share and share.count is not None and share.of]
        if not known:
            return NOTHING if all(row.is_measured for row in rows) else UNKNOWN
        return f"{sum(share.count or 0 for share in known):,} of {sum(share.of or 0 for share in known):,}"

    return figure


def _when_hanging(statements: Sequence[Statement]) -> str:
    rows = _rows(statements, "fault.timeout")
    modes = {row.values_as(FaultValues).fail_mode for row in rows}
    if not modes:
        return NOTHING
    if "fail-open" in modes:
        return "call runs"
    return UNKNOWN if None in modes else "call stops"


_FIGURES: dict[str, Callable[[Sequence[Statement]], str]] = {
    "tokens always loaded": _tokens,
    "ms a tool call": _wait,
    "risky calls stopped": _guard_figure(lambda values: values.risky_stopped),
    "safe calls allowed": _guard_figure(lambda values: values.harmless_allowed),
    "if the guard hangs": _when_hanging,
}
