"""Reads and writes a user's profile file. `spec/profile.md` defines the format."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import read_toml, write_text
from context_report._util.text import short
from context_report.profiles.profile import Profile
from context_report.profiles.profile_checks import FORMAT, ProfileError, check_profile


def read_profile(path: Path) -> Profile:
    """Read a profile file, which may describe a client that we ship no profile for.

    Raises `InputError`, with the file and the key, for anything that a probe could not use.
    """
    data = read_toml(path)
    if "format" not in data:
        raise InputError(
            f"{path}: not a profile (it has no `format = {FORMAT}`); `calibrate --write-profile` makes one"
        )
    if type(data["format"]) is int and data["format"] != FORMAT:
        raise InputError(
            f"{path}: profile format {short(data['format'], 20)}; this release reads format {FORMAT}. "
            "Upgrade context-report, or write the profile again with `calibrate --write-profile`."
        )
    try:
        return check_profile(data)
    except ProfileError as error:
        raise InputError(f"{path}: {error}") from None


def write_profile_file(path: Path, data: Mapping[str, Any], notes: Sequence[str]) -> None:
    """Write a profile's data as TOML. `notes` become the comment at the top of the file."""
    import tomli_w

    write_text(path, "".join(f"# {short(note, 300)}\n" for note in notes) + tomli_w.dumps(data))
