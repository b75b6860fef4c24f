"""Works out the table at the head of `check`: a few figures for each client, side by side."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from context_report._util.text import counted, one_line, some
from context_report.artifacts.known_clients import EVENT_ROLES
from context_report.profiles.registry import client_title
from context_report.repository.clients import in_order
from context_report.repository.result import PROJECT, Measured
from context_report.statement.findings import NOT_FILES, GapCode
from context_report.statement.guard_summary import GUARD_ROW
from context_report.statement.guard_values import GuardValues, Share
from context_report.statement.model import Row, Statement
from context_report.statement.values import Component, FaultValues, LatencyValues, ReachabilityValues, TokenValues

NOTHING = "-"
UNKNOWN = "?"
AT_LEAST = "+"

_MOST_TABLES_OF_A_KIND = 2
_INSTRUCTIONS = "instructions"
_AROUND_A_CALL = ("PreToolUse", "PostToolUse")


@dataclass(frozen=True)
class Table:
    """The figures of one subject, or of many together. Each line is a label, and then a cell for each client."""

    title: str
    clients: Sequence[str]
    lines: Sequence[Sequence[str]]
    remarks: Sequence[str] = ()
    """They say what a client lacks where no finding would, and which aliases are not counted."""


def tables(measured: Sequence[Measured]) -> list[Table]:
    """Return a table for each subject. Where a kind has many subjects, they share one. An alias is not counted."""
    targets = in_order(each.target for each in measured)
    by_kind: dict[str, dict[tuple[str, str], list[Measured]]] = {}
    for each in measured:
        by_kind.setdefault(each.kind, {}).setdefault((each.path, each.name), []).append(each)
    found = []
    for kind, subjects in by_kind.items():
        noun = kind.replace("-", " ").replace("mcp", "MCP")
        groups = _without_aliases(map(_entries, subjects.values()))
        if len(groups) > _MOST_TABLES_OF_A_KIND:
            found.append(_table(f"{counted(len(groups), noun)} together", groups, targets))
        else:
            found += [_table(_title(noun, group[0].own), [group], targets) for group in groups]
    return found


def subject_table(measured: Sequence[Measured]) -> Table:
    """Return the table of one subject, which each client may know by another name."""
    return _table(one_line(measured[0].name), [_entries(measured)], in_order(each.target for each in measured))


def _title(noun: str, subject: Measured) -> str:
    if subject.path in (".", subject.name):
        return one_line(f"{noun} {subject.name}")
    return one_line(f"{noun} {subject.name}, in {subject.path}")


@dataclass(frozen=True)
class _Entry:
    """One subject for one client, beside what the other clients make of the same subject."""

    own: Measured
    others: Sequence[Statement]
    aliases: list[str] = field(default_factory=list)
    """The names of the other subjects that give this client the same parts of the same folder."""

    @property
    def statement(self) -> Statement:
        return self.own.statement

    @property
    def may_have_more_parts(self) -> bool:
        """Whether something that we did not read may bring in parts, so that none is known to be absent."""
        return any(gap.code is GapCode.ADDS_PARTS for gap in self.statement.rows["reachability"].unmeasured)

    @property
    def absent(self) -> Counter[str]:
        """By kind, the parts that another client gets and this one never looks at.

        Clients have their own twins of a part, so parts are counted and not matched. Each has its own instruction
        files too, so those are missed only by a project that has none.
        """
        if self.may_have_more_parts:
            return Counter()
        own = _kinds(self.statement)
        absent: Counter[str] = Counter()
        for other in self.others:
            absent |= _kinds(other) - own
        if absent.pop(_INSTRUCTIONS, 0) and self.own.kind == PROJECT and not own[_INSTRUCTIONS]:
            absent[_INSTRUCTIONS] = 1
        return absent

    @property
    def identity(self) -> Hashable:
        """What it shares with an alias. A part that a marketplace's entry itself defines is never shared."""
        own = self.own
        if not own.components or any(each.path in NOT_FILES for each in own.components):
            return own.target, own.path, own.name
        # Names are left out, since a client may put the entry's name before that of each part.
        parts = Counter((each.kind, each.path, each.status) for each in own.components)
        return own.target, own.path, frozenset(parts.items()), frozenset(self.absent.items())

    @property
    def has_no_working_hook(self) -> bool:
        if self.may_have_more_parts:
            return False
        hooks = [component for component in _components(self.statement) if component.kind == "hook"]
        return self.statement.rows["reachability"].is_measured and all(hook.loads is False for hook in hooks)


def _entries(measurements: Sequence[Measured]) -> list[_Entry]:
    """Return an entry for each client that one subject was measured for."""
    return [_Entry(each, [other.statement for other in measurements if other is not each]) for each in measurements]


def _without_aliases(subjects: Iterable[Sequence[_Entry]]) -> list[list[_Entry]]:
    """Keep the first of the entries that are alike, and give it the names of the rest."""
    firsts: dict[Hashable, _Entry] = {}
    distinct = []
    for entries in subjects:
        kept = []
        for entry in entries:
            first = firsts.setdefault(entry.identity, entry)
            if first is entry:
                kept.append(entry)
            else:
                first.aliases.append(entry.own.name)
        if kept:
            distinct.append(kept)
    return distinct


def _table(title: str, subjects: Sequence[Sequence[_Entry]], targets: Sequence[str]) -> Table:
    """`subjects` holds, for each subject, its entries for the clients."""
    by_target: dict[str, list[_Entry]] = {target: [] for target in targets}
    for subject in subjects:
        for entry in subject:
            by_target[entry.own.target].append(entry)
    columns = {one_line(client_title(target)): entries for target, entries in by_target.items() if entries}
    lines = []
    if len(subjects) > 1:
        lines.append(["measured", *(f"{len(entries):,}" for entries in columns.values())])
    for label, figure in _FIGURES.items():
        cells = [figure(entries) for entries in columns.values()]
        if set(cells) != {NOTHING}:
            lines.append([label, *cells])
    remarks = [_absences(client, entries) for client, entries in columns.items()]
    return Table(title, list(columns), lines, [*filter(None, remarks), *_alias_remarks(columns)])


def _alias_remarks(columns: Mapping[str, Sequence[_Entry]]) -> Iterator[str]:
    """Name the aliases, with their clients unless they are aliases in all."""
    clients_by_names: dict[str, list[str]] = {}
    for client, entries in columns.items():
        if names := [name for entry in entries for name in entry.aliases]:
            clients_by_names.setdefault(some(names), []).append(client)
    for listed, clients in clients_by_names.items():
        where = f" for {', '.join(clients)}" if len(clients) < len(columns) else ""
        yield one_line(f"Not counted again{where}, as another entry loads the same parts: {listed}.")


def _absences(client: str, entries: Sequence[_Entry]) -> str:
    absent = sum((entry.absent for entry in entries), Counter[str]())
    nouns = {kind: "instruction file" if kind == _INSTRUCTIONS else kind.replace("-", " ") for kind in absent}
    parts = ", ".join(counted(number, nouns[kind]) for kind, number in absent.items())
    return one_line(f"{client} does not get {parts} that another client gets.") if parts else ""


def _components(statement: Statement) -> list[Component]:
    """Return the parts that are meant for the client.

    One that is shadowed with no alarm is a second way to a part that loads, such as a link, and is not counted again.
    """
    row = statement.rows.get("reachability")
    if row is None:
        return []
    alarmed = {finding.path for finding in row.findings if finding.severity != "note"}
    meant = [each for each in row.values_as(ReachabilityValues).components or () if each.status != "other-client"]
    loaded = {each.kind for each in meant if each.loads}
    return [each for each in meant if each.status != "shadowed" or each.path in alarmed or each.kind not in loaded]


def _kinds(statement: Statement) -> Counter[str]:
    return Counter(_INSTRUCTIONS if each.kind == "import" else each.kind for each in _components(statement))


def _parts(entries: Sequence[_Entry]) -> str:
    statements = [entry.statement for entry in entries]
    verdicts = Counter(component.loads for statement in statements for component in _components(statement))
    total = verdicts.total() + sum(entry.absent.total() for entry in entries)
    unread = any(not _components(each) and not each.rows["reachability"].is_measured for each in statements)
    is_open = any(entry.may_have_more_parts for entry in entries)
    is_partial = bool(verdicts[None]) or unread or is_open
    if is_partial and not (verdicts[True] or verdicts[False]):
        return f"{UNKNOWN} of {total:,}" if total else UNKNOWN
    return f"{verdicts[True]:,}{AT_LEAST if is_partial else ''} of {total:,}{AT_LEAST if is_open else ''}"


def _rows(entries: Sequence[_Entry], attribute: str) -> list[Row]:
    """Return the rows of one attribute that apply."""
    rows = [entry.statement.measurement_row(attribute) for entry in entries]
    return [row for row in rows if row and row.result != "NotApplicable"]


def _is_partial(rows: Sequence[Row]) -> bool:
    return any(not row.is_measured or row.values.lower_bound or row.unmeasured for row in rows)


def _tokens(entries: Sequence[_Entry]) -> str:
    rows = _rows(entries, "cost.context_tokens")
    counts = [row.values_as(TokenValues).always_loaded for row in rows if row.is_measured]
    known = [count for count in counts if count is not None]
    if not known:
        return UNKNOWN if rows else NOTHING
    return f"{sum(known):,}{AT_LEAST if _is_partial(rows) else ''}"


def _wait(entries: Sequence[_Entry]) -> str:
    """Return the median wait before and after the slowest kind of tool call, in the slowest subject."""
    rows = _rows(entries, "cost.latency_ms")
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


def _risky_stopped(entries: Sequence[_Entry]) -> str:
    return _guard_figure(entries, lambda values: values.risky_stopped, all_without_guard=False)


def _safe_allowed(entries: Sequence[_Entry]) -> str:
    return _guard_figure(entries, lambda values: values.harmless_allowed, all_without_guard=True)


def _guard_figure(
    entries: Sequence[_Entry], share_of: Callable[[GuardValues], Share | None], *, all_without_guard: bool
) -> str:
    """Add up a share of calls. A client that loads no guard lets through all the calls that another's was shown.

    A hook that was shown only harmless calls is not known to be a guard, so it gives no figure to another client.
    """

    shares, is_partial = [], False
    for entry in entries:
        row, own = entry.statement.rows.get(GUARD_ROW), _known_share(entry.statement, share_of)
        guarded = [other for other in entry.others if _known_share(other, lambda values: values.risky_stopped)]
        shown_elsewhere = max((share[1] for other in guarded if (share := _known_share(other, share_of))), default=0)
        if own:
            shares.append(own)
        elif row and not row.is_measured:
            is_partial = True
        elif row is None and shown_elsewhere and entry.has_no_working_hook:
            shares.append((shown_elsewhere if all_without_guard else 0, shown_elsewhere))
    if not shares:
        return UNKNOWN if is_partial else NOTHING
    return f"{sum(count for count, _ in shares):,}{AT_LEAST if is_partial else ''} of {sum(of for _, of in shares):,}"


def _known_share(statement: Statement, share_of: Callable[[GuardValues], Share | None]) -> tuple[int, int] | None:
    row = statement.rows.get(GUARD_ROW)
    share = share_of(row.values_as(GuardValues)) if row else None
    return (share.count, share.of) if share and share.count is not None and share.of else None


def _when_hanging(entries: Sequence[_Entry]) -> str:
    rows = _rows([entry for entry in entries if not entry.has_no_working_hook], "fault.timeout")
    modes = {row.values_as(FaultValues).fail_mode for row in rows}
    if not modes:
        return NOTHING
    if "fail-open" in modes:
        return "call runs"
    return UNKNOWN if None in modes else "call stops"


_FIGURES: dict[str, Callable[[Sequence[_Entry]], str]] = {
    "parts that load": _parts,
    "tokens always loaded": _tokens,
    "ms a tool call": _wait,
    "risky calls stopped": _risky_stopped,
    "safe calls allowed": _safe_allowed,
    "if the guard hangs": _when_hanging,
}
