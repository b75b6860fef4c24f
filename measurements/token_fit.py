"""Fit the weights of the token estimate to o200k_base, and print them as JSON.

    python measurements/token_fit.py FOLDER... > weights.json

The folders are read as token_accuracy.py reads them. Needs the `tokenizers` extra.
"""

import base64
import itertools
import json
import random
import string
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tiktoken
from numpy.typing import NDArray
from token_accuracy import REFERENCE, documents

from context_report._util.tokens.estimate import SCALE, character_class, features, pieces

RIDGE = 30.0
STEPS = 300
LEARNED_SEQUENCES = 9000
SYLLABIC = {"han", "kana", "hangul"}

Vector = NDArray[np.float64]


def synthetic() -> Iterator[tuple[str, str]]:
    """What real documents hold too little of: encoded bytes, long runs and rare characters."""
    rng = random.Random(0)
    for encode in base64.b64encode, base64.urlsafe_b64encode, base64.b32encode, base64.b16encode:
        yield "encoded", encode(rng.randbytes(20_000)).decode()
    yield "encoded", rng.randbytes(20_000).hex()
    for alphabet in string.ascii_lowercase, string.ascii_uppercase, string.punctuation, " \t\n":
        yield "encoded", " ".join("".join(rng.choices(alphabet, k=rng.randint(1, 60))) for _ in range(300))
    for unit in [*map(chr, range(128)), *"\xa0\u200b\u2014\u2026\u2500\u2501\u2550\u2588\u3000"]:
        yield "runs", "0".join(unit * length for length in [*range(1, 250, 7), *[256] * 40])
    for alphabet in "-=_*+~#./\\<>|:", " \t\r\n", "abhxy":
        for first, second in itertools.permutations(alphabet, 2):
            yield "runs", "0".join((first + second) * length for length in [5, 12, 20, 40, *[128] * 20])
    emoji = [chr(code) for code in (*range(0x1F300, 0x1F650), *range(0x1F680, 0x1F6C6), *range(0x1F90C, 0x1FA00))]
    yield "characters", " ".join("".join(rng.choices(emoji, k=rng.randint(1, 4))) for _ in range(3000))
    codes = [*range(0x80, 0xD800), *range(0xE000, 0x10000), *range(0x10000, 0x30000, 32)]
    yield "characters", "0".join(map(chr, codes))
    yield "characters", "0".join("".join(map(chr, codes[i : i + 4])) for i in range(0, len(codes), 16))


def weigh_pieces(folders: list[Path]) -> dict[str, float]:
    """Count the pieces, damping large groups and what one document repeats."""
    groups: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for group, text in [*documents(folders), *synthetic()]:
        for piece, count in Counter(pieces(text)).items():
            groups[group][piece] += count**0.9
    weights: dict[str, float] = defaultdict(float)
    for counts in groups.values():
        damping = (100_000 / sum(counts.values())) ** 0.5
        for piece, damped in counts.items():
            weights[piece] += damped * damping / max(1, len(piece) / 12)
    return weights


def families(encoding: tiktoken.Encoding) -> dict[str, str]:
    """Group the characters and the CJK pairs that are tokens, so that the rare ones learn from the rest."""
    found = {}
    for token in encoding.token_byte_values():
        text = token.decode("utf-8", "replace")
        if text.isascii() or "\ufffd" in text:
            continue
        if len(text) == 3 and text[0] == " " and character_class(text[1]) != "hangul":
            text = text[1:]
        classes = [character_class(character) for character in text]
        if len(text) == 1 or (len(text) == 2 and classes[1] in SYLLABIC):
            found[text] = f"family {' '.join(classes)}"
        elif len(text) == 3 and classes[0] == "space":
            found[text] = "family word"
    return found


def fit(
    samples: list[list[str]], tokens: Vector, weights: Vector, names: list[str], family: dict[str, str]
) -> dict[str, float]:
    """Ridge regression of max(1, sum of weights) on the token count, by Adam."""
    index = {name: number for number, name in enumerate([*names, *sorted(set(family.values())), "no family"])}
    parent = np.array([index[family.get(name, "no family")] for name in index])
    known = [[index[name] for name in sample if name in index] for sample in samples]
    rows = np.repeat(np.arange(len(known)), [len(sample) for sample in known])
    columns = np.array([column for sample in known for column in sample])
    ridge = np.array([RIDGE if len(name) <= 3 else RIDGE / 10 for name in index])
    own, mean, variance = np.zeros((3, len(index)))
    for step in range(1, STEPS + 1):
        predicted = np.bincount(rows, (own + own[parent])[columns], len(known))
        residual = np.where((tokens == 1) & (predicted < 1), 0, predicted - tokens) * weights
        gradient = np.bincount(columns, residual[rows], len(index))
        gradient = gradient + np.bincount(parent, gradient, len(index)) + ridge * own
        gradient[index["no family"]] = 0
        mean = 0.9 * mean + 0.1 * gradient
        variance = 0.95 * variance + 0.05 * gradient**2
        own -= 0.08 * (1 - step / STEPS) * mean / (np.sqrt(variance) + 1e-9)
    return dict(zip(names, (own + own[parent]).tolist(), strict=False))


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    encoding = tiktoken.get_encoding(REFERENCE)
    weighed = weigh_pieces([Path(folder) for folder in sys.argv[1:]])
    samples = [list(map(sys.intern, features(piece))) for piece in weighed]
    tokens = np.array([len(encoding.encode_ordinary(piece)) for piece in weighed], dtype=float)
    weights = np.array(list(weighed.values()))
    family = families(encoding)
    use: dict[str, float] = defaultdict(float)
    for sample, weight in zip(samples, weighed.values(), strict=True):
        for name in sample:
            use[name] += weight**0.5

    # Fit with every sequence that is not rare, keep those that matter most, and fit those again.
    always = {
        *family,
        *(name for name in use if (len(name) > 3 and use[name] > 5) or name in string.printable),
    }
    candidates = sorted(name for name in use if name not in always and use[name] > 30)
    fitted = fit(samples, tokens, weights, [*sorted(always), *candidates], family)
    candidates.sort(key=lambda name: -(fitted[name] ** 2) * use[name])
    fitted = fit(samples, tokens, weights, [*sorted(always), *candidates[:LEARNED_SEQUENCES]], family)

    by_weight = defaultdict(list)
    for name, weight in sorted(fitted.items()):
        by_weight[round(weight * SCALE)].append(name)
    lines = [
        f'"{weight}":{json.dumps(names, ensure_ascii=False, separators=(",", ":"))}'
        for weight, names in sorted(by_weight.items())
        if weight
    ]
    visible = ("".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in line) for line in lines)
    sys.stdout.buffer.write(("{\n" + ",\n".join(visible) + "\n}\n").encode())


if __name__ == "__main__":
    main()
