"""Properties of the reader that finds which keys of the payload a hook's code takes."""

from hypothesis import given
from hypothesis import strategies as st

from context_report.probes.hooks.key_reads import key_reads

HOLDERS = ["tool_input"]
KEYS = st.text("abZ_9", max_size=6).map("key{}".format)
PATHS = st.lists(KEYS, min_size=1, max_size=4).map(tuple)
PARSERS = st.sampled_from(["json.load(sys.stdin)", "json.loads(sys.stdin.read())", "JSON.parse(fs.readFileSync(0))"])
WAYS_TO_TAKE = st.sampled_from([".%s", "?.%s", "['%s']", '["%s"]', ".get('%s')", '.get("%s", {})', "?.['%s']"])
PIECES = st.sampled_from(["json.load(sys.stdin)", "data", "tool_input", ".get(", "length", " or ", *".=;,(){}[]'\" \n"])


def taken(data, path):
    return "".join(data.draw(WAYS_TO_TAKE) % key for key in path)


@given(st.lists(PIECES | st.text("aé9$/?\\", max_size=3), max_size=40).map("".join))
def test_any_text_gives_only_keys_that_it_holds(code):
    for read in key_reads(code, HOLDERS):
        assert read.path
        assert all(key and key in code for key in read.path)
        assert read.path not in read.alternatives


@given(PARSERS, PATHS, st.data())
def test_every_way_to_take_a_key_gives_the_same_path(parser, path, data):
    reads = key_reads(f"event = {parser}\nprint(event{taken(data, path)})", HOLDERS)
    assert [(read.path, read.only_named) for read in reads] == [(path, False)]


@given(PARSERS, PATHS, PATHS, st.data())
def test_a_path_is_followed_through_a_name(parser, first, rest, data):
    code = f"event = {parser}\npart = event{taken(data, first)}\nprint(part{taken(data, rest)})"
    reads = key_reads(code, HOLDERS)
    assert [(read.path, read.only_named) for read in reads] == [(first, True), (first + rest, False)]


@given(st.lists(KEYS, min_size=2, max_size=4, unique=True), st.sampled_from([" // ", " || ", " ?? ", " or "]))
def test_each_choice_has_the_others_as_alternatives(keys, operator):
    paths = [("tool_input", key) for key in keys]
    reads = key_reads(operator.join(f".tool_input.{key}" for key in keys), HOLDERS)
    assert [read.path for read in reads] == paths
    assert all({read.path, *read.alternatives} == set(paths) for read in reads)


@given(PARSERS, PATHS, st.sampled_from(["# print(event%s)", "// print(event%s)", "print(settings%s)"]), st.data())
def test_comments_and_other_objects_are_no_reads(parser, path, line, data):
    assert key_reads(f"event = {parser}\n{line % taken(data, path)}", []) == []
