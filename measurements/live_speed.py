"""Time `produce --live` on a hook plugin against bare runs of the same client."""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from context_report.clients.client import find_client
from context_report.clients.scenario import Scenario
from context_report.clients.scripted_runs import run_scenario
from context_report.sandbox import run_trusted

EXAMPLE = Path(__file__).parent.parent / "examples/push-guard"


def median_seconds(work: Callable[[], object], rounds: int) -> float:
    """Run the work `rounds` times, and return the median of its wall times."""
    times = []
    for _ in range(rounds):
        started = time.monotonic()
        work()
        times.append(time.monotonic() - started)
    return statistics.median(times)


def produce(*flags: str) -> None:
    """Run `context-report produce`, and stop if the measurement fails."""
    run = run_trusted(["context-report", "produce", *flags], timeout=600)
    if run.exit_code != 0 or '"result": "Error"' in run.stdout:
        raise SystemExit(f"the measurement failed, so its time means nothing: {run.stderr}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subject", default=str(EXAMPLE))
    parser.add_argument("--target", action="append")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    print("| Client | Bare run | Offline | With `--live` | In bare runs |\n|---|--:|--:|--:|--:|")
    for target in arguments.target or ["claude_code", "codex_cli", "copilot"]:
        flags = ("--subject", arguments.subject, "--target", target)
        works = (
            partial(run_scenario, find_client(target), Scenario()),
            partial(produce, *flags),
            partial(produce, *flags, "--live"),
        )
        bare, offline, live = (median_seconds(work, arguments.rounds) for work in works)
        print(f"| {target} | {bare:.2f} s | {offline:.1f} s | {live:.1f} s | {live / bare:.1f} |")


if __name__ == "__main__":
    main()
