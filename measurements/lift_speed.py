"""Time a million trials through `ingest` and `lift`, beside pandas reading and grouping them. It needs Linux."""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

WRITE = """
import sys, numpy as np, pandas as pd
subjects = [f"skill-{n}" for n in range(int(sys.argv[2]) // 10_000)]
levels = [subjects, [f"model-{n}" for n in range(5)], [f"task-{n}" for n in range(250)], ["with", "without"], range(4)]
table = pd.MultiIndex.from_product(levels, names=["subject", "model", "task", "arm", "trial"]).to_frame(index=False)
random = np.random.default_rng(0)
table["score"] = random.random(len(table)).round(3)
table["cost_usd"] = random.random(len(table)).round(5)
table.sample(frac=1, random_state=0).to_csv(sys.argv[1], index=False)
"""
GROUP = """
import sys, pandas as pd
pd.read_csv(sys.argv[1]).groupby(["subject", "model", "task", "arm"])[["score", "cost_usd"]].mean()
"""


def timed(name: str, *words: object) -> float:
    """Run Python in a process of its own, print its CPU time and peak memory, and return the time."""
    process = subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed")
    seconds = usage.ru_utime + usage.ru_stime
    print(f"{name}: {seconds:.2f} s of CPU, {usage.ru_maxrss / 1024:.0f} MiB")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1_000_000, help="a multiple of 10,000")
    trials = parser.parse_args().trials
    with TemporaryDirectory() as scratch:
        table, store = Path(scratch, "trials.csv"), Path(scratch, "store")
        subprocess.run([sys.executable, "-c", WRITE, table, str(trials)], check=True)
        floor = timed("pandas", "-c", GROUP, table)
        ours = timed("ingest", "-m", "context_report", "ingest", table, "--out", store)
        ours += timed("lift", "-m", "context_report", "lift", store, "--format", "json")
    print(f"ingest and lift take {ours / floor:.1f} times as long as pandas")


if __name__ == "__main__":
    main()
