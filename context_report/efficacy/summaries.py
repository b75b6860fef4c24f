"""Runs as text: one run's table, and the history of all. Wherever there is an interval there are both."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import read_json
from context_report._util.text import markdown_table, markdown_text, one_line
from context_report.efficacy.run_folders import Stated, resolve_run_dir, run_folders, statements_in
from context_report.efficacy.schemas import check_index

_Path = str | os.PathLike[str]
_LEGEND = (
    "A lift is the pass rate with, less that without. Its first 95% interval is about these tasks, and decides the "
    "result; the one across tasks is about tasks like them."
)


def lift_text(row: Mapping[str, Any]) -> str:
    if not (estimate := row.get("estimate")):
        return ""
    interval = estimate["confidenceInterval"]
    pooled = _span([interval["lowerBound"], interval["upperBound"]])
    return f"{estimate['pointEstimate']:+.1%} {pooled}{_across(row.get('values', {}).get('acrossTasks'))}"


def trigger_text(row: Mapping[str, Any]) -> str:
    def rate(fields: Mapping[str, Any]) -> str:
        across = f"across {fields['prompts']} prompts {_span(fields['acrossPromptsCI'], '.0%')}"
        return f"{fields['invoked']}/{fields['n']} {_span(fields['rateCI'], '.0%')}, {across}"

    skills = row.get("values", {}).get("perSkill", ())
    return "; ".join(
        f"{e['skill']}: when it should {rate(e['should'])}; when not {rate(e['shouldNot'])}" for e in skills
    )


def _span(bounds: Sequence[float], form: str = "+.1%") -> str:
    return f"[{bounds[0]:{form}}, {bounds[1]:{form}}]"


def _across(found: Mapping[str, Any] | None) -> str:
    if not found:
        return ""
    adjusted = f", Holm p {found['pHolm']:.2g}" if "pHolm" in found else ""
    return f", across {found['tasks']} task{'s' * (found['tasks'] != 1)} {_span(found['liftCI'])}{adjusted}"


def _cell(row: Mapping[str, Any]) -> str:
    return f"{row.get('result', '')} {lift_text(row)}".strip()


def _tokens(row: Mapping[str, Any]) -> str:
    tokens = row.get("values", {}).get("tokensPerArm") or {}
    arms = tokens if "with" in tokens else {"each": tokens} if tokens else {}
    return "; ".join(f"{arm} in={n.get('inputTokens')}/out={n.get('outputTokens')}" for arm, n in arms.items()) or "n/a"


def run_markdown(run: Path) -> str:
    """A run's SUMMARY.md."""
    stated, lines = list(statements_in(run)), []
    for each in stated:
        row, transcripts = each.row(), len(list(each.file.with_suffix("").glob("transcripts/*.json")))
        counts = "/".join(str(len(row.get("values", {}).get(key, ()))) for key in ("perRule", "ungraded"))
        names = [markdown_text(name) for name in (each.subject, each.model or "none")]
        lines.append([*names, row.get("result", ""), lift_text(row) or "n/a", counts, str(transcripts), _tokens(row)])
    heads = ("subject", "model", "result", "lift (95% CI)", "graded/ungraded", "transcripts", "tokens per arm")
    notes = "".join(f"- {markdown_text(note)}\n" for note in _notes(stated))
    return f"{markdown_table(heads, lines)}\n{_LEGEND}\n" + (notes and f"\n{notes}")


def _notes(stated: Iterable[Stated]) -> Iterable[str]:
    for each in stated:
        trigger = each.row("x-trigger")
        for text in filter(None, (each.row().get("reasoning"), trigger_text(trigger), trigger.get("reasoning"))):
            yield f"{each.subject}, {each.model or 'no model'}: {text}"


def render_table(out: _Path, *, by: str = "model", judged: bool = False, run_id: str | None = None) -> str:
    """One run, by default the latest, with a line for each model or for each subject."""
    if by not in ("model", "subject"):
        raise InputError(f"--by must be model or subject, not {by!r}")
    has_runs = run_id is not None or run_folders(Path(out))
    stated = list(statements_in(resolve_run_dir(out, run_id), judged=judged)) if has_runs else []
    if not stated:
        return f"No statements are recorded under {one_line(out)}."
    cells = {
        (each.model or "no model", each.subject)[:: 1 if by == "model" else -1]: _cell(each.row()) for each in stated
    }
    down, along = (sorted({key[side] for key in cells}) for side in (0, 1))
    body = [[name, *(cells.get((name, other), "") for other in along)] for name in down]
    lines = [[one_line(cell) for cell in line] for line in ([by, *along], *body)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    table = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    return "\n".join([*table, "", _LEGEND, *map(one_line, _notes(stated))])


def history_markdown(index: Sequence[Mapping[str, Any]]) -> str:
    """From a parsed runs.json, which holds only the interval about these tasks. `render_history` gives both."""
    check_index(list(index), "the index")
    cells = {}
    for run in index:
        for row in run["rows"]:
            estimate = row.get("estimate")
            lift = f" {estimate[0]:+.1%} {_span(estimate[1:])}" if estimate else ""
            cells[(row["subject"], row.get("model") or "none"), run["runId"]] = markdown_text(row["result"]) + lift
    return _history("Run history", "", ("subject", "model"), [run["runId"] for run in index], cells) + _times(index)


def rule_history_markdown(out: _Path) -> str:
    """Each rule in each run."""
    runs = run_folders(Path(out))
    cells: dict[tuple[Any, str], str] = {}
    for run, each in ((folder, each) for folder in runs for each in statements_in(folder)):
        values = each.row().get("values", {})
        across = {rule["ruleId"]: rule for rule in values.get("acrossTasks", {}).get("perRule", ())}
        key = (each.subject, each.model or "none")
        cells |= {((*key, str(id)), run.name): "ungraded" for id in values.get("ungraded", ())}
        for rule in values.get("perRule", ()):
            rates = f"{rule['adherenceWith']:.0%} / {rule['adherenceWithout']:.0%}"
            lift = f"{rule['lift']:+.0%} {_span(rule['liftCI'])}{_across(across.get(rule['ruleId']))}"
            verdict = markdown_text(rule["verdict"]) + ("" if rule["confirmed"] else ", unconfirmed")
            cells[(*key, rule["ruleId"]), run.name] = f"{rates} ({lift}; {verdict})"
    legend = f"A cell gives the pass rates with and without the rule, the lift and the verdict. {_LEGEND}"
    return _history("Rules in each run", legend, ("subject", "model", "rule"), [run.name for run in runs], cells)


def render_history(out: _Path, *, rules: bool = False) -> str:
    """Every run of an out folder, a column each, as Markdown."""
    if not (runs := run_folders(Path(out))):
        return f"No runs are recorded under {one_line(out)}."
    if rules:
        return rule_history_markdown(out)
    stated = ((run, each) for run in runs for each in statements_in(run))
    cells = {((each.subject, each.model or "none"), run.name): _cell(each.row()) for run, each in stated}
    table = _history("Run history", _LEGEND, ("subject", "model"), [run.name for run in runs], cells)
    return table + _times(read_index(Path(out)))


def read_index(out: Path) -> list[dict[str, Any]]:
    file = out / "runs.json"
    try:
        index: list[dict[str, Any]] = read_json(file) if file.exists() else []
        check_index(index, file)
    except InputError as error:
        raise InputError(f"{error}; move it away, and the next run starts another") from None
    return index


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
