import hashlib
import os

import pytest

from context_report import InputError
from context_report.statement import digests
from context_report.statement.digests import TREE_DIGEST, input_hash, scan


def test_the_v01_digests_hold(vectors, vector_subject):
    for number, case in enumerate(vectors("digests")["cases"]):
        assert scan(vector_subject(case, str(number))).digests()["sha256"] == case["sha256"], case["name"]


def test_the_v01_input_hashes_hold(vectors):
    for case in vectors("input-hashes")["cases"]:
        assert input_hash(*case["array"]) == case["inputHash"]


def test_the_tree_digest_is_the_one_in_the_specification(tree):
    folder = tree({"a.sh": "#!/bin/sh\n"})
    (folder / "b").symlink_to("a.sh")
    content = hashlib.sha256(b"#!/bin/sh\n").hexdigest()
    records = f"executable\0a.sh\0{content}\0link\0b\0a.sh\0"
    assert scan(folder).digests()[TREE_DIGEST] == hashlib.sha256(records.encode()).hexdigest()


@pytest.mark.parametrize(
    "change",
    [lambda folder: (folder / "a").chmod(0o755), lambda folder: (folder / "link").symlink_to("nowhere")],
    ids=["execute bit", "link"],
)
def test_only_the_tree_digest_sees_modes_and_links(tree, change):
    folder = tree({"a": "text"})
    before = scan(folder).digests()
    change(folder)
    after = scan(folder).digests()
    assert after["sha256"] == before["sha256"]
    assert after[TREE_DIGEST] != before[TREE_DIGEST]


def test_nothing_outside_is_read_and_no_pipe_is_opened(tree):
    folder, outside = tree({"a": "text"}), tree({"secret": "one"}, "outside")
    (folder / "link").symlink_to(outside / "secret")
    os.mkfifo(folder / "pipe")
    before = scan(folder).digests()
    (outside / "secret").write_text("two")
    assert scan(folder).digests() == before


def test_a_git_folder_above_the_subject_hides_nothing(tree):
    assert scan(tree({"a": "text"}, ".git/inner")).digests() == scan(tree({"a": "text"})).digests()


@pytest.mark.parametrize(("limit", "cause"), [("MAX_FILES", "files"), ("MAX_BYTES", "larger"), ("MAX_DEPTH", "nested")])
def test_a_subject_over_a_limit_is_refused(tree, monkeypatch, limit, cause):
    monkeypatch.setattr(digests, limit, 1)
    with pytest.raises(InputError, match=cause):
        scan(tree({"a": "text", "b/c/d": "text"}))
