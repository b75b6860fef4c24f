"""No single change to a ledger or its head is accepted by `evidence verify`."""

import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from context_report.ledger import KEY_FILE_VARIABLE


def changes(data, other):
    """Every kind of single change to a file. `other` is the same file of another ledger."""
    rows, foreign = data.splitlines(keepends=True), st.sampled_from(other.splitlines(keepends=True))
    at, row, byte = st.integers(0, len(data)), st.integers(0, len(rows) - 1), st.binary(min_size=1, max_size=1)

    def spliced(start, end, *new):
        return b"".join([*rows[:start], *new, *rows[end:]])

    return st.one_of(
        st.builds(lambda i, new: data[:i] + new + data[i + 1 :], at, byte),
        st.builds(lambda i, new: data[:i] + new + data[i:], at, byte),
        st.builds(lambda i: data[:i] + data[i + 1 :], at),
        st.builds(lambda i: data[:i], at),
        st.builds(lambda i: spliced(i, len(rows)), row),
        st.builds(lambda i: spliced(i, i + 1), row),
        st.builds(lambda i, j: spliced(i + 1, i + 1, rows[j]), row, row),
        st.builds(lambda i, j: b"".join(rows[{i: j, j: i}.get(n, n)] for n in range(len(rows))), row, row),
        st.builds(lambda i, new: spliced(i, i + 1, new), row, foreign),
        st.builds(lambda i, new: spliced(i + 1, i + 1, new), row, foreign),
    ).filter(lambda changed: changed != data)


@pytest.mark.parametrize("keyed", [True, False])
@pytest.mark.parametrize(("suffix", "examples"), [(".jsonl", 300), (".head", 100)])
@pytest.mark.slow
def test_no_single_change_is_accepted(sealed, draft, keyed, suffix, examples):
    work, other = ((sealed if keyed else draft)("true", "false", name=name) for name in ("work", "other"))
    for each in (work, other):
        assert [each.request_init().ok, each.plan_verify().ok, each.run().ok] == [not keyed, True, False]
    file = work.ledger.with_suffix(suffix)
    whole = file.read_bytes()

    @settings(max_examples=examples)
    @given(changes(whole, other.ledger.with_suffix(suffix).read_bytes()))
    def refused(changed):
        file.write_bytes(changed)
        unfinished_record = suffix == ".jsonl" and changed.startswith(whole) and not changed.endswith(b"\n")
        assert work.evidence_verify().exit_code == (3 if unfinished_record else 2)

    refused()
    file.unlink()
    assert work.evidence_verify().exit_code == 2
    file.write_bytes(whole)
    assert work.evidence_verify().ok


def test_a_crash_is_undetermined_until_the_next_run_mends_it(sealed):
    work = sealed()
    work.ledger.write_bytes(work.ledger.read_bytes() + b'{"seq":5,"pr')
    result = work.evidence_verify()
    assert (result.exit_code, "interrupted" in result.summary, "tampered" in result.summary) == (3, True, False)
    assert (work.audit().ok, work.evidence_verify().ok, len(work.records("recovered"))) == (True, True, 1)


def test_a_whole_ledger_of_another_plan_or_none_is_refused(sealed, monkeypatch):
    work, other = sealed(), sealed("true", name="other", task="Another")
    shutil.copytree(other.ledger.parent, work.ledger.parent, dirs_exist_ok=True)
    assert ("another plan" in work.evidence_verify().summary, work.audit().exit_code) == (True, 2)
    shutil.rmtree(work.ledger.parent)
    assert (work.evidence_verify().exit_code, work.audit().exit_code) == (2, 2)
    monkeypatch.delenv(KEY_FILE_VARIABLE)
    assert work.evidence_verify().summary == "There is no evidence yet."
