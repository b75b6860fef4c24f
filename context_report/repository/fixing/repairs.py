"""Chooses the repair of each finding, by its id and by what its file holds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from context_report.profiles.registry import load_profile
from context_report.repository.fixing import file_repairs, hook_repairs, json_text
from context_report.repository.fixing.changes import Change, FileState
from context_report.repository.fixing.fault import Fault
from context_report.repository.result import CheckResult, Measured
from context_report.statement.finding_ids import FindingId
from context_report.statement.overview import MergedFinding, Overview


@dataclass(frozen=True)
class Remedy:
    """One way to mend a kind of finding."""

    action: str
    edit: Callable[[Fault], FileState]
    changes_reach: bool = False
    """It changes which calls a hook sees, so its trial shows guards the battery."""
    keeps_rule: bool = False
    """The hook must run only on the calls that its author's rule names, and may well refuse all of those."""


@dataclass(frozen=True)
class Repair:
    """A remedy, worked out for one finding and not yet tried."""

    finding: str
    path: str
    """The finding's path from the root. It differs from the change's if it leads through a link."""
    target: str
    remedy: Remedy
    change: Change


def _in_json(splices: Callable[[Fault, json_text.Value], Iterator[json_text.Splice]]) -> Callable[[Fault], FileState]:
    def edit(fault: Fault) -> FileState:
        content = fault.file.content
        top = json_text.parse(content)
        return fault.with_content(json_text.spliced(content, splices(fault, top))) if top else fault.file

    return edit


_MATCHER_NAMES = Remedy(
    "write the matcher as tool names joined by |", _in_json(hook_repairs.matcher_names), changes_reach=True
)
_MATCHER_RULE = Remedy(
    "move the matcher's rule into `if`", _in_json(hook_repairs.matcher_rule), changes_reach=True, keeps_rule=True
)
_QUOTE_VALUE = Remedy("quote the value that holds a colon", file_repairs.quoted_frontmatter)

_REMEDIES: Mapping[str, Sequence[Remedy]] = {
    FindingId.BYTE_ORDER_MARK: [Remedy("drop the byte order mark", file_repairs.without_bom)],
    FindingId.SCRIPT_NOT_EXECUTABLE: [Remedy("make it executable", file_repairs.executable)],
    FindingId.SCRIPT_CRLF: [Remedy("end its lines with LF", file_repairs.line_feeds)],
    FindingId.SKILL_FILE_NAME: [Remedy("rename it", file_repairs.skill_name)],
    FindingId.INSTRUCTIONS_NAME: [Remedy("rename it", file_repairs.instructions_name)],
    FindingId.MANIFEST_MISPLACED: [Remedy("move it", file_repairs.manifest_place)],
    FindingId.NOT_DISCOVERED: [Remedy("move it", file_repairs.part_place)],
    FindingId.FRONTMATTER_INVALID: [_QUOTE_VALUE],
    FindingId.FRONTMATTER_REPAIRED: [_QUOTE_VALUE],
    FindingId.HOOKS_WRAPPER: [Remedy('put the events under "hooks"', file_repairs.hooks_wrapper)],
    FindingId.SERVER_WRAPPER: [Remedy("put the servers under their key", file_repairs.servers_wrapper)],
    FindingId.HOOKS_DECLARED_TWICE: [Remedy('drop the needless "hooks" key', file_repairs.hooks_declared_once)],
    FindingId.UNKNOWN_EVENT: [Remedy("write the event in the right case", _in_json(hook_repairs.event_case))],
    FindingId.HOOKS_INVALID: [_MATCHER_NAMES],
    FindingId.MATCHER_MISSES: [_MATCHER_NAMES],
    FindingId.MATCHER_DEAD: [_MATCHER_RULE, _MATCHER_NAMES],
    FindingId.TIMEOUT_UNIT: [Remedy("write the timeout in the client's unit", _in_json(hook_repairs.timeout_unit))],
    FindingId.PATH_WITH_SPACE: [Remedy("quote the root", _in_json(hook_repairs.unquoted_root))],
    FindingId.RELATIVE_PATH: [Remedy("start the script's path at the root", _in_json(hook_repairs.relative_script))],
}


def repairs(result: CheckResult) -> Iterator[Repair]:
    """Yield a repair for each error or warning that has one and is not waived. Nothing is written or run."""
    for measured in result.measured:
        for finding in Overview(measured.statement).findings:
            is_mendable = finding.id in _REMEDIES and finding.severity != "note"
            if is_mendable and not measured.waiver_for(finding.id, finding.path, result.waivers):
                yield from _repairs_of(result, measured, finding)


def _repairs_of(result: CheckResult, measured: Measured, finding: MergedFinding) -> Iterator[Repair]:
    path = measured.located(finding.path)
    file, profile = FileState.read(result.root, path), load_profile(measured.target)
    if file is None or profile is None:
        return
    folder = measured.path if measured.is_folder else "."
    fault = Fault(file, profile, result.root, folder, in_plugin=measured.kind == "plugin")
    for remedy in _REMEDIES[finding.id]:
        mended = remedy.edit(fault)
        if mended != file:
            yield Repair(finding.id, path, measured.target, remedy, Change(file, mended))
