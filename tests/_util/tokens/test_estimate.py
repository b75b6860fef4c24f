import base64
import hashlib
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from context_report._util.tokens import estimate
from context_report._util.tokens.estimate import estimate_tokens, pieces

SAMPLES = json.loads(Path(__file__).with_name("samples.json").read_text(encoding="utf-8"))
LOOSER = {"arabic", "hindi", "thai"}
NOISE = hashlib.shake_256(b"noise").digest(1500)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample["name"])
def test_estimate_is_close_to_o200k(sample: dict[str, Any]) -> None:
    tolerance = 0.2 if sample["name"] in LOOSER else 0.15
    assert estimate_tokens(sample["text"]) == pytest.approx(sample["o200k_base"], rel=tolerance)


@pytest.mark.parametrize(
    ("text", "o200k_base"),
    [
        pytest.param(base64.b64encode(NOISE).decode(), 1387, id="base64"),
        pytest.param(NOISE.hex(), 1702, id="hex"),
        pytest.param("1" * 3000, 1000, id="digits"),
        pytest.param("\n" * 3000, 188, id="newlines"),
        pytest.param("=" * 3000, 48, id="rule"),
        pytest.param("-=" * 3000, 379, id="patterned rule"),
        pytest.param("[" * 3000, 1500, id="brackets"),
        pytest.param("a" * 3000, 375, id="one letter"),
    ],
)
def test_estimate_is_sensible_on_what_is_not_language(text: str, o200k_base: int) -> None:
    assert estimate_tokens(text) == pytest.approx(o200k_base, rel=0.3)


@given(st.text() | st.text("ab =-\0\n\u2500"))
def test_a_piece_costs_the_weights_of_the_features_that_were_fitted(text: str) -> None:
    for piece in pieces(text):
        fitted = sum(estimate._weights().get(feature, 0) for feature in estimate.features(piece))
        assert estimate._cost(piece) == max(estimate.SCALE, fitted)


def test_a_full_cache_of_costs_changes_no_count(monkeypatch: pytest.MonkeyPatch) -> None:
    text = "One two three, one two three; four five six."
    usual = estimate_tokens(text)
    monkeypatch.setattr(estimate, "_PIECE_COSTS", estimate._Costs(estimate._cost))
    monkeypatch.setattr(estimate, "_MOST_COSTS_KEPT", 3)
    assert estimate_tokens(text) == usual
    assert len(estimate._PIECE_COSTS) <= 3


def test_counts_do_not_drift() -> None:
    """Stored statements name this counter. If this fails, give the changed counter a new name."""
    assert sum(estimate_tokens(sample["text"]) for sample in SAMPLES) == 2436


@settings(deadline=None, database=None)
@given(st.text(st.characters(exclude_categories=()) | st.sampled_from(" \t\r\n\f\x1c'sA1/")))
def test_every_character_is_in_a_piece_and_every_piece_costs(text: str) -> None:
    assert "".join(pieces(text)) == text
    assert estimate_tokens(text) >= len(pieces(text))


@pytest.mark.parametrize("unit", [" ", " \t", "\n ", "A", "=", "'", "\u4e2d"])
def test_a_long_run_takes_linear_time(unit: str) -> None:
    start = time.process_time()
    assert estimate_tokens(unit * 1_000_000 + "x") > 1000
    assert time.process_time() - start < 5


def test_estimating_needs_only_the_standard_library() -> None:
    code = "from context_report._util.tokens import load_counter; assert load_counter('estimate-v1')('Hi') == 1"
    subprocess.run([sys.executable, "-S", "-c", code], cwd=Path(__file__).parents[3], check=True)
