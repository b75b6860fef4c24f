"""Runs as text: one run's table, and the history of all. Wherever there is an interval there are both."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import visible_files
from context_report._util.text import counted, markdown_table, markdown_text, one_line
from context_report.efficacy.run_folders import RunStatement, read_index, resolve_run_dir, run_folders, statements_in
from context_report.efficacy.schemas import check_index
from context_report.statement.efficacy_values import EfficacyValues, TaskLift, TriggerRate, TriggerValues
from context_report.statement.efficacy_verdict import LENGTH_CAVEAT, may_be_about_length, shown_result, verdict_of
from context_report.statement.model import Row

_Path = str | os.PathLike[str]
_LEGEND = (
    "A lift is the pass rate with, less that without. The verdict goes by its 95% interval across tasks, which is "
    "about tasks like these: inconclusive means that it spans zero. The other interval is about these very tasks."
)
_INDEX_LEGEND = (
    "The index holds no verdict. Its intervals and stored results are about these very tasks, and do not say whether "
    "a subject helps on others. `compare --history` gives the verdicts."
)


def _efficacy(row: Row) -> EfficacyValues:
    return row.values_as(EfficacyValues)


def _lift_text(row: Row) -> str:
    if row.estimate is None:
        return ""
    interval = row.estimate.confidence_interval
    pooled = _span([interval.lower_bound, interval.upper_bound])
    values = _efficacy(row)
    across = _across(values.across_tasks)
    if may_be_about_length(values):
        across += f", which {LENGTH_CAVEAT}"
    stored = "" if values.across_tasks else f", stored as {row.result}"
    return f"{across}; on these tasks {row.estimate.point_estimate:+.1%} {pooled}{stored}"


def _trigger_text(row: Row) -> str:
    skills = row.values_as(TriggerValues).per_skill or ()
    return "; ".join(
        f"{each.skill}: when it should {_rate(each.should)}; when not {_rate(each.should_not)}" for each in skills
    )


def _rate(rate: TriggerRate | None) -> str:
    if rate is None:
        return ""
    across = f"across {rate.prompts} prompts {_span(rate.across_prompts_ci, '.0%')}"
    return f"{rate.invoked}/{rate.n} {_span(rate.rate_ci, '.0%')}, {across}"


def _span(bounds: Sequence[float] | None, form: str = "+.1%") -> str:
    return f"[{bounds[0]:{form}}, {bounds[1]:{form}}]" if bounds else ""


def _across(lift: TaskLift | None) -> str:
    if lift is None:
        return "(no interval across tasks is stored)"
    mean = "" if lift.lift is None else f"{lift.lift:+.1%} "
    adjusted = "" if lift.p_holm is None else f", Holm p {lift.p_holm:.2g}"
    return f"{mean}{_span(lift.lift_ci)} across {counted(lift.tasks or 0, 'task')}{adjusted}"


def _cell(row: Row) -> str:
    return f"{shown_result(row)} {_lift_text(row)}".strip()


def _tokens(row: Row) -> str:
    """v0.1 also allows one pair of counts for both arms, which the typed field cannot hold."""
    arms = row.values.stated.get("tokensPerArm")
    if not arms:
        return "n/a"
    if "with" not in arms:
        arms = {"each": arms}
    return "; ".join(f"{arm} in={n.get('inputTokens')}/out={n.get('outputTokens')}" for arm, n in arms.items())


def run_markdown(run: Path) -> str:
    """Return the text of a run's SUMMARY.md."""
    stated = list(statements_in(run))
    heads = ("subject", "model", "verdict", "lift (95% CI)", "graded/ungraded", "transcripts", "tokens per arm")
    text = f"{markdown_table(heads, [_summary_line(each) for each in stated])}\n{_LEGEND}\n"
    notes = "".join(f"- {markdown_text(note)}\n" for note in _notes(stated))
    return f"{text}\n{notes}" if notes else text


def _summary_line(stated: RunStatement) -> list[str]:
    row = stated.row()
    values = _efficacy(row)
    transcripts = visible_files(stated.file.with_suffix(""), "transcripts/*.json")
    return [
        markdown_text(stated.subject),
        markdown_text(stated.model or "none"),
        shown_result(row),
        _lift_text(row) or "n/a",
        f"{len(values.per_rule or ())}/{len(values.ungraded or ())}",
        str(len(transcripts)),
        _tokens(row),
    ]


def _notes(stated: Iterable[RunStatement]) -> Iterable[str]:
    for each in stated:
        trigger = each.row("x-trigger")
        for text in filter(None, (each.row().reasoning, _trigger_text(trigger), trigger.reasoning)):
            yield f"{each.subject}, {each.model or 'no model'}: {text}"


def render_table(out: _Path, *, by: str = "model", judged: bool = False, run_id: str | None = None) -> str:
    """One run, by default the latest, with a line for each model or for each subject."""
    if by not in ("model", "subject"):
        raise InputError(f"--by must be model or subject, not {by!r}")
    has_runs = run_id is not None or run_folders(Path(out))
    stated = list(statements_in(resolve_run_dir(out, run_id), judged=judged)) if has_runs else []
    if not stated:
        return f"No statements are recorded under {one_line(out)}."
    cells = {}
    for each in stated:
        model = each.model or "no model"
        key = (model, each.subject) if by == "model" else (each.subject, model)
        cells[key] = _cell(each.row())
    return "\n".join([*_text_table(by, cells), "", _LEGEND, *map(one_line, _notes(stated))])


def _text_table(corner: str, cells: Mapping[tuple[str, str], str]) -> list[str]:
    """Lay out cells, given by the names of their line and their column, as aligned lines of text."""
    columns = sorted({column for _, column in cells})
    lines = [[corner, *columns]]
    for name in sorted({name for name, _ in cells}):
        lines.append([name, *(cells.get((name, column), "") for column in columns)])
    lines = [list(map(one_line, line)) for line in lines]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]


def history_markdown(index: Sequence[Mapping[str, Any]]) -> str:
    """From a parsed runs.json, which holds only the interval about these tasks. `render_history` gives both."""
    check_index(list(index), "the index")
    cells = {}
    for run in index:
        for row in run["rows"]:
            cell, estimate = markdown_text(row["result"]), row.get("estimate")
            if estimate:
                cell = f"on these tasks {estimate[0]:+.1%} {_span(estimate[1:])}, stored as {cell}"
            cells[(row["subject"], row.get("model") or "none"), run["runId"]] = cell
    runs = [run["runId"] for run in index]
    return _history("Run history", _INDEX_LEGEND, ("subject", "model"), runs, cells) + _times(index)


def rule_history_markdown(out: _Path) -> str:
    """Each rule in each run."""
    runs = run_folders(Path(out))
    cells: dict[tuple[Any, str], str] = {}
    for run in runs:
        for each in statements_in(run):
            for rule, cell in _rule_cells(_efficacy(each.row())).items():
                cells[(each.subject, each.model or "none", rule), run.name] = cell
    legend = f"{_LEGEND} A rule's verdict also needs a Holm p under 0.05. Its pass rates are with / without."
    return _history("Rules in each run", legend, ("subject", "model", "rule"), [run.name for run in runs], cells)


def _rule_cells(values: EfficacyValues) -> dict[str, str]:
    per_rule = values.across_tasks.per_rule if values.across_tasks else None
    across = {each.rule_id: each for each in per_rule or ()}
    cells = dict.fromkeys(values.ungraded or (), "ungraded")
    for rule in values.per_rule or ():
        rates = f"{rule.adherence_with:.0%} / {rule.adherence_without:.0%}"
        lift = across.get(rule.rule_id)
        length = f", which {LENGTH_CAVEAT}" if may_be_about_length(values) else ""
        doubt = "" if rule.confirmed else ", unconfirmed"
        pooled = f"{rates} ({rule.lift:+.0%} {_span(rule.lift_ci)}; {markdown_text(rule.verdict or '')}{doubt})"
        cells[rule.rule_id] = f"{verdict_of(lift)} {_across(lift)}{length}; on these tasks {pooled}"
    return cells


def render_history(out: _Path, *, rules: bool = False) -> str:
    """Every run of an out folder, a column each, as Markdown."""
    runs = run_folders(Path(out))
    if not runs:
        return f"No runs are recorded under {one_line(out)}."
    if rules:
        return rule_history_markdown(out)
    stated = ((run, each) for run in runs for each in statements_in(run))
    cells = {((each.subject, each.model or "none"), run.name): _cell(each.row()) for run, each in stated}
    table = _history("Run history", _LEGEND, ("subject", "model"), [run.name for run in runs], cells)
    return table + _times(read_index(Path(out)))


def _history(
    title: str, legend: str, names: Sequence[str], runs: Sequence[str], cells: Mapping[tuple[Any, str], str]
) -> str:
    keys = dict.fromkeys(key for key, _ in cells)
    lines = ([*map(markdown_text, key), *(cells.get((key, run), "") for run in runs)] for key in keys)
    table = markdown_table([*names, *map(markdown_text, runs)], lines)
    return "\n\n".join(filter(None, (f"# {title} ({len(runs)})", legend, table)))


def _times(index: Sequence[Mapping[str, Any]]) -> str:
    spans = (f"{run['runId']}: {run.get('startedOn')} to {run.get('finishedOn')}" for run in index)
    return "".join(["\n" if index else "", *(f"- {markdown_text(span)}\n" for span in spans)])
