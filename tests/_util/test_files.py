import os

import pytest

from context_report import InputError
from context_report._util.files import read_json, read_toml, write_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_our_own_files_are_read_however_they_were_saved(tmp_path, encoding):
    (tmp_path / "a.json").write_bytes('{\r\n"a": "é"}'.encode(encoding))
    assert read_json(tmp_path / "a.json") == {"a": "é"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"{\n,}", "line 2"), (b"[" * 100_000, "nested too deeply"), (b"NaN", "NaN"), (b'"\xe9"', "not UTF-8")],
    ids=["syntax", "depth", "nan", "latin-1"],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, data, cause):
    (tmp_path / "a.json").write_bytes(data)
    with pytest.raises(InputError, match=rf"a\.json: .*{cause}"):
        read_json(tmp_path / "a.json")


def test_a_failed_write_leaves_the_old_content_and_no_litter(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    write_text(tmp_path / "a", "old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(InputError, match="No space"):
        write_text(tmp_path / "a", "new")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


@pytest.mark.parametrize("length", [(1 << 16) - 1, 1 << 16, (1 << 16) + 1, 1 << 20])
def test_a_file_is_read_whole_whatever_its_size(tmp_path, length):
    (tmp_path / "a.json").write_text('"' + "a" * (length - 2) + '"')
    assert read_json(tmp_path / "a.json") == "a" * (length - 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "the file is empty"),
        ('{\n// why\n"a": 1}', "line 2: JSON allows no comments"),
        ("```json\n{}\n```", "Markdown fence"),
        ("[1,\n]", "comma"),
        ('{"NaN":\n-Infinity}', "line 2: -Infinity"),
    ],
)
def test_a_common_slip_in_json_is_named(tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_json(tmp_path / "a.json")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_toml_is_read_with_any_line_ends(tmp_path, end):
    (tmp_path / "a.toml").write_bytes(f"# note{end}a = 1{end}".encode("utf-8-sig"))
    assert read_toml(tmp_path / "a.toml") == {"a": 1}


def test_a_toml_integer_has_64_bits(tmp_path):
    (tmp_path / "a.toml").write_text(f"a.b = [{10**400}]")
    with pytest.raises(InputError, match=r"a\.toml: .*too long"):
        read_toml(tmp_path / "a.toml")
