import hashlib

import pytest

from context_report._util.errors import InputError
from context_report.ledger import KEY_FILE_VARIABLE, KEY_VARIABLE, find_key, new_key_file


def test_a_variable_and_a_file_give_the_same_key(tmp_path, monkeypatch):
    assert find_key(tmp_path / "work") is None
    (file := tmp_path / "key").write_bytes(b" " + b"k" * 32 + b"\r\n")
    monkeypatch.setenv(KEY_VARIABLE, "k" * 32)
    keys = [find_key(tmp_path / "work"), find_key(tmp_path / "work", file)]
    assert {key.id for key in keys} == {hashlib.sha256(b"k" * 32).hexdigest()[:16]}
    assert "kkk" not in repr(keys)


@pytest.mark.parametrize(
    ("text", "file", "cause"),
    [
        ("k" * 31, "", "32 bytes"),
        ("k" * 32, "key", "both"),
        ("", "gone", "cannot be read"),
        ("", "work/key", "inside"),
        ("", "link-in", "inside"),
        ("", "work/link-out", "inside"),
    ],
)
def test_a_key_that_cannot_be_trusted_is_refused(tree, monkeypatch, text, file, cause):
    monkeypatch.chdir(folder := tree({"key": "k" * 32, "work/key": "k" * 32}))
    (folder / "link-in").symlink_to("work/key")
    (folder / "work/link-out").symlink_to("../key")
    monkeypatch.setenv(KEY_VARIABLE, text)
    monkeypatch.setenv(KEY_FILE_VARIABLE, file)
    with pytest.raises(InputError, match=cause):
        find_key(folder / "work")


def test_a_new_key_is_private_and_never_replaces_one(tmp_path):
    new_key_file(file := tmp_path / "keys/a.key")
    first = file.read_text()
    with pytest.raises(InputError, match="exists"):
        new_key_file(file)
    assert (file.stat().st_mode & 0o777, len(first), file.read_text()) == (0o600, 65, first)
