"""Shows the rows of `lift` to a person."""

import pandas as pd

from context_report._util.text import counted, one_line
from context_report.analysis.columns import Line, plain_values

_NOTE = (
    "Lift is in points, with a 95% interval across tasks. Inconclusive does not mean that there is no effect.\n"
    "A verdict is of its own row. Holm p allows for there being several rows.\n"
)


def lifts_text(lifts: pd.DataFrame) -> str:
    """Return a table with a line for each row, and under it what else that row has to tell."""
    lines = [dict(zip(lifts.columns, values, strict=True)) for values in plain_values(lifts)]
    table = [["subject", "model", "tasks", "lift", "95% interval", "verdict", "Holm p"], *map(_cells, lines)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    text = []
    for cells, remarks in zip(table, ["", *map(_remarks, lines)], strict=True):
        text.append("  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip())
        if remarks:
            text.append(f"    {remarks}")
    return "\n".join([*text, "", _NOTE])


def _cells(line: Line) -> list[str]:
    names = [one_line(line["subject"]), one_line(line["model"] or counted(line["models"], "model"))]
    if not line["tasks"]:
        return [*names, "0", "", "no task has both arms", line["verdict"], ""]
    lift, lower, upper = (f"{line[name] * 100:+.1f}" for name in ("lift", "lower", "upper"))
    p = "<0.001" if line["p_holm"] < 0.001 else f"{line['p_holm']:.3f}"
    return [*names, f"{line['tasks']:,}", lift, f"{lower} to {upper}", line["verdict"], p]


def _remarks(line: Line) -> str:
    remarks = [one_line(line["evidence"])] if line["evidence"] else []
    if line["tasks_dropped"]:
        remarks.append(f"{counted(line['tasks_dropped'], 'task')} dropped for a missing arm")
    if line["errored_with"] or line["errored_without"]:
        remarks.append(f"errored trials: {line['errored_with']:,} with, {line['errored_without']:,} without")
    remarks.append(_ratio(line, "cost_ratio", "cost") or _ratio(line, "token_ratio", "tokens") or "cost unknown")
    if line["fired"] is not None:
        remarks.append(f"fired in {line['fired']:.0%}")
    if line["tasks_needed"]:
        remarks.append(f"about {line['tasks_needed']:,} tasks would settle a lift of this size")
    return "; ".join(remarks)


def _ratio(line: Line, name: str, noun: str) -> str:
    if line[name] is None:
        return ""
    lower, upper = line[f"{name}_lower"], line[f"{name}_upper"]
    interval = "" if lower is None or upper is None else f" ({lower:.2f} to {upper:.2f})"
    return f"{line[name]:.2f} times the {noun}{interval}"
