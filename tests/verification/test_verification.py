import pytest

from context_report import produce_statement, verify


@pytest.fixture
def rules(tree):
    return tree({"CLAUDE.md": "@docs/style.md\n", "docs/style.md": "Be brief.\n"})


def test_the_peers_statements_verify_against_their_subjects(vectors, vector_subject):
    made_by_peer = [case for case in vectors("statements-valid")["cases"] if "input" in case]
    assert len(made_by_peer) == 4
    for number, case in enumerate(made_by_peer):
        result = verify(case["statement"], subject_path=vector_subject(case["input"], str(number)))
        assert (result.ok, result.subject_digest_matches, result.claimed) == (True, True, ["efficacy"])


@pytest.mark.parametrize("document", [[], None, "text", {"subject": 1}])
def test_what_is_no_statement_is_invalid(document, tmp_path):
    result = verify(document, subject_path=tmp_path)
    assert (result.ok, result.subject_digest_matches, result.rows) == (False, None, [])
    assert result.schema_errors


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        (lambda folder: (folder / "CLAUDE.md").write_text("other"), "the subject: its content"),
        (lambda folder: (folder / "CLAUDE.md").chmod(0o755), "the subject: its execute bits"),
        (lambda folder: (folder / "docs/style.md").write_text("other"), "docs/style.md: its content"),
        (lambda folder: (folder / "docs/style.md").unlink(), "no such file"),
    ],
)
def test_a_change_to_the_subject_or_an_import_is_named(rules, change, difference):
    statement = produce_statement(subject=rules / "CLAUDE.md")
    assert verify(statement, subject_path=rules / "CLAUDE.md").ok
    change(rules)
    result = verify(statement, subject_path=rules / "CLAUDE.md")
    assert (result.ok, result.subject_digest_matches) == (False, False)
    assert difference in result.differences[0]


def test_an_import_outside_the_root_is_unchecked_until_the_root_holds_it(tree):
    folder = tree({"app/CLAUDE.md": "@../shared.md\n", "shared.md": "Be brief.\n"})
    statement = produce_statement(subject=folder / "app/CLAUDE.md", root=folder)
    narrow = verify(statement, subject_path=folder / "app/CLAUDE.md")
    assert (narrow.ok, narrow.differences, len(narrow.unchecked)) == (False, [], 1)
    assert verify(statement, subject_path=folder / "app/CLAUDE.md", root=folder).ok


def test_a_link_within_the_root_counts_as_its_content_as_in_v01(tree):
    folder = tree({"linked/SKILL.md": "Do it.", "copied/SKILL.md": "Do it.", "copied/a": "text", "shared": "text"})
    (folder / "linked/a").symlink_to("../shared")
    linked, copied = (produce_statement(subject=folder / name, root=folder) for name in ("linked", "copied"))
    assert linked["subject"][0]["digest"]["sha256"] == copied["subject"][0]["digest"]["sha256"]
    assert verify(linked, subject_path=folder / "linked", root=folder).ok
    narrow = verify(linked, subject_path=folder / "linked")
    assert (narrow.ok, narrow.subject_digest_matches, narrow.differences) == (False, None, [])
