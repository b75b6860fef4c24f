"""Reads the runs in a result of `claude plugin eval`. A run passes or fails as it does for `ingest-eval`."""

from typing import Any

from context_report._util.nested import dig
from context_report.analysis.trials.model import Trial
from context_report.analysis.trials.sources import SourceFile, amount_in, name_in

FORMAT = "claude-plugin-eval"


def is_plugin_eval(document: Any) -> bool:
    """Say whether a JSON document is such a result."""
    return dig(document, "schemaVersion") is not None and isinstance(document.get("cases"), list)


def read_plugin_eval(file: SourceFile, document: Any) -> list[Trial]:
    """Return a trial for each run of each case."""
    from context_report.efficacy.plugin_eval import checked_result, outcome_of

    cases = checked_result(document, file.path)["cases"]
    suite = document.get("suite")
    plugins = dig(suite, "plugins")
    names = [name_in(dig(plugin, "name")) for plugin in plugins] if isinstance(plugins, list) else []
    subject = name_in(" + ".join(filter(None, names)), suite)
    trials = []
    for case in cases:
        for arm in ("with", "without"):
            for number, run in enumerate(case["arms"].get(arm) or (), 1):
                outcome = outcome_of(run)
                trial = Trial(
                    subject=subject,
                    task=str(case["name"]),
                    arm=arm,
                    trial=str(number),
                    score=float(outcome) if isinstance(outcome, bool) else None,
                    error=None if isinstance(outcome, bool) else outcome,
                    cost_usd=amount_in(run.get("costUsd")),
                    input_tokens=amount_in(dig(run, "tokens", "input")),
                    output_tokens=amount_in(dig(run, "tokens", "output")),
                    seconds=amount_in(run.get("durationSeconds")),
                )
                trials.append(file.claim(trial, FORMAT))
    return trials
