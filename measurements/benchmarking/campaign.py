"""A campaign with 8 jobs against one with 1, on a loopback model that takes 2 s a call."""

import json
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarking.bench import OURS, Bench, require, seconds
from benchmarking.results import Result, Target
from context_report.llm.gateway.server import serving
from context_report.llm.gateway.wire_formats import Reply

_EXAMPLE = Path(__file__).parents[2] / "examples/campaign"
_SECONDS_A_CALL = 2


def jobs(bench: Bench) -> Iterator[Result]:
    """Time the whole of `campaign run` on one task of the example, with a plan, the work, an oracle and a review."""
    repeats = bench.size(16, 1)
    with serving(_slow_model) as port:
        spec = _write_spec(bench.scratch / "campaign", port, repeats)
        many, one = (_run_seconds(bench, spec, count) for count in (8, 1))
    work = f"`campaign run --jobs 8` on {3 * repeats} attempts, at {_SECONDS_A_CALL} s a call"
    yield Result("campaign-jobs", work, Target("faster", 4), "s", [many], "--jobs 1", [one])


def _slow_model(*_: object) -> Reply:
    time.sleep(_SECONDS_A_CALL)
    return Reply(1, "def double(x): return 2 * x")


def _write_spec(folder: Path, port: int, repeats: int) -> Path:
    """Copy the example. Its oracle becomes a `grep`, since jobs share out the waiting and cannot add processors."""
    shutil.copytree(_EXAMPLE, folder)
    oracle = json.loads((folder / "oracles/double.json").read_bytes())
    oracle["steps"][0]["verify"] = [{"type": "run", "argv": ["grep", "-q", "2 . x", "double.py"]}]
    (folder / "oracles/double.json").write_text(json.dumps(oracle), encoding="utf-8")
    spec = json.loads((folder / "campaign.json").read_bytes())
    model = {"provider": "openai-compatible", "id": "m", "effort": "default", "baseUrl": f"http://127.0.0.1:{port}/v1"}
    spec |= {"tasks": spec["tasks"][:1], "repeats": repeats, "model": model, "budget": {"tokens": 1_000_000}}
    (folder / "campaign.json").write_text(json.dumps(spec), encoding="utf-8")
    return folder / "campaign.json"


def _run_seconds(bench: Bench, spec: Path, count: int) -> float:
    out = bench.scratch / f"campaign-{count}"
    bench.run(OURS, "campaign", "lock", spec, "--out", out)
    taken = seconds(lambda: bench.run(OURS, "campaign", "run", out, "--jobs", str(count)))
    arms = json.loads(bench.run(OURS, "campaign", "report", out, "--json"))["strata"][0]["arms"].values()
    require(all(arm["verified"] == arm["assigned"] and not arm["retried"] for arm in arms), "an attempt failed")
    return taken
