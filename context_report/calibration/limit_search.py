"""Finds a limit exactly, from how much of a text arrives or from which sizes arrive at all."""

from collections.abc import Callable, Collection, Sequence

SMALL = 100
"""A size that no limit of a client's comes near."""


def numbered_text(label: str, size: int) -> str:
    """Return a text of `size` characters that starts with `label`, and in which no stretch repeats."""
    return (label + "".join(f"-{cell:06d}" for cell in range(size // 7 + 1)))[:size]


def kept_start(label: str, size: int, text: str) -> int:
    """Count how many of the first characters of `numbered_text(label, size)` are in `text`."""
    whole, pieces = numbered_text(label, size), text.split(label)[1:]
    return max((_shared(whole, label + piece) for piece in pieces), default=0)


def kept_end(label: str, size: int, text: str) -> int:
    """Count how many of the last characters of `numbered_text(label, size)` are in `text`."""
    backwards = numbered_text(label, size)[::-1]
    end = backwards[: 2 * len(label)]
    return max((_shared(backwards, end + piece) for piece in text[::-1].split(end)[1:]), default=0)


def _shared(one: str, other: str) -> int:
    """Return the length of the prefix that two texts share."""
    unlike = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(unlike, min(len(one), len(other)))


def largest_passing(
    passing: Callable[[Sequence[int]], Collection[int]], hints: Sequence[int], width: int
) -> int | None:
    """Return the largest size that passes, or None if even one beyond the `hints` does.

    `passing` returns those of some sizes that pass, and `SMALL` is taken to pass. Both sides of each hint are tried
    first, so a limit that is where a profile says takes a single round. Each later round tries `width` sizes.
    """
    sizes = sorted({size for hint in hints for size in (hint, hint + 1) if size > SMALL})
    low, high = SMALL, None
    while sizes:
        passed = passing(sizes)
        high = min((size for size in sizes if size not in passed), default=high)
        if high is None:
            return None
        low = max((size for size in sizes if size < high), default=low)
        sizes = sorted({low + (high - low) * step // (width + 1) for step in range(1, width + 1)} - {low})
    return None if high is None else low
