import copy

import pytest

from context_report._util.errors import InputError
from context_report.profiles.profile_file import read_profile, write_profile_file
from context_report.profiles.registry import load_profile
from context_report.profiles.targets import SHIPPED_FOLDER, TARGETS, targets_in

TEXT = (SHIPPED_FOLDER / "claude_code.toml").read_text(encoding="utf-8")


@pytest.mark.parametrize("target", TARGETS)
def test_a_shipped_profile_is_a_profile_file_and_survives_being_written(target, tmp_path):
    profile = read_profile(SHIPPED_FOLDER / f"{target}.toml")
    write_profile_file(tmp_path / "again.toml", profile.data, ["A note\nof two lines"])
    assert profile == load_profile(target) == read_profile(tmp_path / "again.toml")
    assert profile.name == target


@pytest.mark.parametrize("name", ["acme", "acme_cli", "acme-2"])
def test_a_profile_file_may_name_a_client_that_is_not_shipped(name, tmp_path):
    (tmp_path / "p.toml").write_text(TEXT.replace('target = "claude_code"', f'target = "{name}"'), encoding="utf-8")
    assert read_profile(tmp_path / "p.toml").name == name


def test_the_shipped_targets_are_the_files_in_their_folder(tmp_path):
    assert TARGETS[:5] == ("claude_code", "codex_cli", "copilot", "gemini_cli", "cursor")
    for name in ("zed.toml", "cursor.toml", "acme.toml", "claude_code.toml", "notes.md", "._acme.toml"):
        (tmp_path / name).touch()
    assert targets_in(tmp_path) == ("claude_code", "cursor", "acme", "zed")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_how_it_was_saved_makes_no_difference(encoding, tmp_path):
    text = (SHIPPED_FOLDER / "codex_cli.toml").read_text(encoding="utf-8")
    (tmp_path / "p.toml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_profile(tmp_path / "p.toml") == load_profile("codex_cli")


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("format = 1", "", "not a profile"),
        ("format = 1", "format = 2", "profile format 2; this release reads format 1"),
        ("format = 1", "format = ", "not valid TOML"),
        ('target = "claude_code"', 'target = "claude-code"', '`target` cannot be .* did you mean "claude_code"'),
        ('target = "claude_code"', 'target = "../acme"', "`target` .* small letters"),
        ('target = "claude_code"', 'target = ""', "`target` .* small letters"),
        ("import_hops = 4", "import_hop = 4", '`instructions.import_hop` .* did you mean "import_hops"'),
        ("import_hops = 4", 'import_hops = "4"', "`instructions.import_hops` .* a whole number"),
        ("import_hops = 4", "import_hops = true", "a whole number"),
        ("import_hops = 4", "import_hops = -1", "between 0 and"),
        ("default_timeout = 600", "default_timeout = nan", "`hooks.default_timeout`"),
        ("default_timeout = 600", "", "`hooks.default_timeout` is missing"),
        ('blocking_exits = "2"', "blocking_exits = 2", '`traits.blocks.blocking_exits` .* did you mean "2"'),
        ('shell = ["/bin/sh", "-c"]', "shell = []", "`hooks.shell` is missing or empty"),
        ('shell = ["/bin/sh", "-c"]', 'shell = "sh"', "`hooks.shell` .* a list"),
        ('plugin = "agent", ', "", "`hooks.cwd.plugin` is missing"),
        ("[traits.context]", "[traits.contexts]", 'traits` cannot be .* did you mean "contexts"'),
        ("name_pattern = '\\S+'", "name_pattern = '('", "`plugins.name_pattern` is not a regular expression"),
        ('folders = [".claude/skills"], ', "", "`prose.skill.project.folders` is missing"),
        ('files = [".mcp.json"]', 'files = ["../mcp.json"]', "`servers.files` .* relative path"),
        ("[[layouts]]", '[[layouts]]\nschema = "x"', "one layout with no `schema`"),
        ("duration_ms = 10", "duration_ms = 2026-01-01", "a value that JSON has"),
        ("mcp__{server}__{tool}", "mcp__{srv}__{tool}", "`servers.tool_name`"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_key(old, new, said, tmp_path):
    assert old in TEXT
    (tmp_path / "mine.toml").write_text(TEXT.replace(old, new, 1), encoding="utf-8")
    with pytest.raises(InputError, match=f"mine.toml: .*{said}"):
        read_profile(tmp_path / "mine.toml")


@pytest.mark.parametrize("table", ["hooks", "prose", "traits", "layouts", "events", "tools"])
@pytest.mark.parametrize("value", [None, {}, [], 1, {"x": 1}])
def test_a_table_that_is_missing_empty_or_something_else_is_refused(table, value, tmp_path):
    data = copy.deepcopy(dict(load_profile("claude_code").data)) | {table: value}
    write_profile_file(tmp_path / "p.toml", {key: each for key, each in data.items() if each is not None}, [])
    with pytest.raises(InputError):
        read_profile(tmp_path / "p.toml")
