"""The commands that run ablations and read their results."""

import logging
import shlex
import sys
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import context_report
from context_report._util.errors import InputError, UnavailableError
from context_report._util.files import dump_json
from context_report._util.text import counted, one_line
from context_report.cli.output import progress_bar, refuse_overwriting, write_statement

log = logging.getLogger("context_report")

_BACKENDS = {"cli": "claude-cli", "api": "anthropic"}


def run(arguments: Namespace) -> int:
    """Run the ablation that a manifest describes, into its out folder."""
    from context_report.efficacy.calls import Budget
    from context_report.efficacy.runner import execute

    manifest = context_report.load_manifest(arguments.manifest)
    if arguments.n is not None:
        if arguments.n < 1:
            raise InputError(f"--n must be at least 1, not {arguments.n}")
        manifest = replace(manifest, arms=replace(manifest.arms, n_per_arm=arguments.n))
    if arguments.dry_run:
        print(repr(context_report.plan_run(manifest, base_rate=arguments.base_rate, spread=arguments.spread)))
        return 0
    budget = Budget(arguments.max_calls, arguments.max_tokens)
    with progress_bar() as progress:
        folder = execute(manifest, None, arguments.resume, arguments.run_id, budget, progress)
    print(context_report.render_table(manifest.out, by="subject", run_id=folder.name))
    log.info("The run is in %s", folder)
    log.info("For each rule's lift: context-report compare %s --rules", shlex.quote(str(manifest.out)))
    return 3 if budget.reached else 0


def judge(arguments: Namespace) -> int:
    """Grade a run's stored transcripts again, with no call of the subject model."""
    address = {"base_url": arguments.base_url, "api_key_env": arguments.api_key_env}
    if not context_report.judge_run(arguments.out, arguments.judge, run_id=arguments.run_id, **address):
        log.warning("Nothing was judged: no statement of this run has transcripts that could be graded.")
        return 1
    print(context_report.render_table(arguments.out, by="subject", judged=True, run_id=arguments.run_id))
    return 0


def compare(arguments: Namespace) -> int:
    """Print one run as a table, or the history of all runs."""
    if arguments.history or arguments.rules:
        print(context_report.render_history(arguments.out, rules=arguments.rules).rstrip("\n"))
    else:
        print(
            context_report.render_table(
                arguments.out, by=arguments.by, judged=arguments.judged, run_id=arguments.run_id
            )
        )
    return 0


def ingest_eval(arguments: Namespace) -> int:
    """Write a statement whose efficacy row comes from a result of `claude plugin eval`."""
    refuse_overwriting(arguments.out, arguments.subject)
    statement = context_report.ingest_eval(
        arguments.result,
        subject=arguments.subject,
        model=arguments.model,
        subject_kind=arguments.kind,
        target=arguments.target,
        client_version=arguments.client_version,
    )
    write_statement(statement, arguments.out, arguments.subject, [arguments.result])
    return 0


def efficacy(arguments: Namespace) -> int:
    """Ablate each rule of some instruction files, with no manifest."""
    from context_report.efficacy.auto_ablation import NothingToMeasureError, Study, measure
    from context_report.efficacy.regrade import model_named, served_at
    from context_report.llm.protocol import Model

    try:
        study = Study.of(
            arguments.paths, arguments.only, arguments.scenarios, arguments.scenarios_per_rule, arguments.trials
        )
        if arguments.dry_run:
            print("\n".join(map(one_line, study.plan())))
            return 0
        if not arguments.model:
            raise NothingToMeasureError("--model must name the model to measure, unless this is a --dry-run")
        model = Model(_BACKENDS.get(arguments.backend, arguments.backend), arguments.model)
        named = model_named(arguments.judge, "--judge") if arguments.judge else None
        records = measure(
            study, model, served_at(named, arguments.base_url, arguments.api_key_env) or model, arguments.cache
        )
    except (NothingToMeasureError, UnavailableError) as error:
        log.error("error: %s", error)
        return 1
    if arguments.json:
        sys.stdout.write(dump_json(records))
        return 0
    for each in records:
        print("\n  ".join(_rule_lines(each)))
    return 0


def _rule_lines(record: Mapping[str, Any]) -> list[str]:
    """Describe one rule of `efficacy`: its verdict across tasks, and then what these very tasks showed."""
    if not record["tasks"]:
        return [f"{record['rule_id']}: {record['verdict']}. {record['advice']}", *record["caveats"]]
    pooled, across = ("[{:+.0%}, {:+.0%}]".format(*record[key]) for key in ("lift_ci", "lift_ci_across_tasks"))
    lead = f"{record['lift_across_tasks']:+.0%} {across} across {counted(record['tasks'], 'task')}"
    rates = f"{record['adherence_with']:.0%} with, {record['adherence_without']:.0%} without"
    return [
        f"{record['rule_id']}: {record['verdict_across_tasks']} {lead}, Holm p {record['p_holm']:.2g}",
        *record["caveats"],
        f"On these tasks, {rates}: {record['lift']:+.0%} {pooled}, {record['verdict']}. {record['advice']}",
    ]
