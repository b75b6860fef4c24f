"""Time the light and the full install from nothing to a first result, with uv and an empty cache, and weigh them."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarking.bench import require, seconds, write_plugin
from benchmarking.results import Result, Target, markdown_table

CLONE = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Install:
    """What one install took, up to and including its first `check`."""

    seconds: float
    megabytes: float
    report: str


def run(*argv: str | Path, cwd: Path) -> str:
    """Run a program that must succeed, and return what it printed."""
    done = subprocess.run(argv, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    require(done.returncode == 0, f"{Path(argv[0]).name} exited with {done.returncode}: {done.stderr[-2000:]}")
    return done.stdout


def measure(source: str) -> Install:
    """Make an environment outside the clone, install `source` in it, and check a small plugin."""
    with tempfile.TemporaryDirectory(prefix="context-report-install-") as name:
        folder, reports = Path(name), []
        environment = folder / "environment"
        write_plugin(folder / "sample")

        def from_nothing() -> None:
            run("uv", "venv", "--no-cache", "--python", sys.executable, environment, cwd=folder)
            run("uv", "pip", "install", "--cache-dir", "cache", "--python", environment, source, cwd=folder)
            reports.append(run(environment / "bin/context-report", "check", "sample", cwd=folder))

        elapsed = seconds(from_nothing)
        size = sum(path.lstat().st_size for path in environment.rglob("*"))
        return Install(elapsed, size / 1e6, reports[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.parse_args()
    if not shutil.which("uv"):
        parser.error("this needs uv on PATH")
    url = f"git+{CLONE.as_uri()}@{run('git', 'rev-parse', 'HEAD', cwd=CLONE).strip()}"
    light, full = measure(f"{url}#subdirectory=packaging/core"), measure(url)
    require(light.report == full.report, "the two installs gave different reports")
    work, against = "The light install", "the full install"
    time = Result("install", f"{work}, to a result", Target("faster", 3), "s", [light.seconds], against, [full.seconds])
    size = Result("size", f"{work}, on disk", Target("under", 100), "MB", [light.megabytes], against, [full.megabytes])
    print(markdown_table([time, size]))


if __name__ == "__main__":
    main()
