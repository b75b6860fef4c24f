"""A table reads the same however it was saved, or the message names the cause."""

import csv
import io
import json

import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from context_report import InputError, ingest, open_store
from context_report.analysis.trials.arms import ArmNames
from context_report.analysis.trials.table_files import MOST_BYTES, read_table
from context_report.analysis.trials.tidy import tidy

HEAD = "subject,task,model,arm,score,cost_usd,input_tokens\n"
PLAIN = HEAD + "s,NA,m,with,0.125,1.234,1200\ns,007,m,without,1,,900\n"
READ = [["NA", "with", 0.125, 1.234, 1200], ["007", "without", 1, -1, 900]]
FORMS = {
    "plain": PLAIN.encode(),
    "german": b"Ergebnisse;;\r\n\r\nSubject;Task;Model;Arm;Score;Cost (USD);Input tokens\r\n"
    b"s;NA;m;With;0,125;1,234;1.200\r\n;;;;;;\r\n\r\ns;007;m;WITHOUT;1;;900\r\n",
    "formatted": (HEAD + 's, NA ,m,with_skill,12.5%,$1.234,"1,200"\ns,007,m,baseline,TRUE,n/a,900').encode("utf-8-sig"),
    "unicode text": PLAIN.replace(",", "\t").encode("utf-16"),
    "old mac": ("sep=,\n" + PLAIN).replace("\n", "\r").encode(),
    "json lines": "\n\n".join(map(json.dumps, csv.DictReader(io.StringIO(PLAIN)))).encode(),
    "parquet": pd.read_csv(io.StringIO(PLAIN), dtype={"task": str}, keep_default_na=False).to_parquet(),
}


def read(file):
    trials = tidy(read_table(file), ArmNames(), {})
    return trials[["task", "arm", "score", "cost_usd", "input_tokens"]].fillna({"cost_usd": -1}).to_numpy().tolist()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(tmp_path, form):
    (tmp_path / "table").write_bytes(FORMS[form])
    assert read(tmp_path / "table") == READ


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEAD + "\ns,t,m,with,7,,", 'row 3: its score is "7"; a score runs from 0 to 1'),
        (HEAD + "s,t,m,with,#DIV/0!,,", "write a number"),
        (HEAD + "s,t,m,wiht,1,,", "--with-arm"),
        (HEAD + "s,t,m,with,0,5,,", "row 2 has 8 cells"),
        (HEAD + 's,t,m,with,1,"1,234",', "decimals or thousands"),
        (HEAD + "s,t,m,with,1,-1,", "negative"),
        (HEAD + "s,t,m,with,1,,\nTotal,,,,1,,", "row 3: its task is empty"),
        (HEAD + "s,\xe9,m,with,1,,", "not UTF-8"),
        (HEAD, "holds no trial"),
        ("task,arm,score\nt,with,1", "--subject"),
        ("task,arm,reward\nt,with,1", "no column named score"),
        ("task,arm,score,Score\nt,with,1,0", "two columns"),
        ('{"task": 1}\n{', "line 2"),
        ("PK\x03\x04", "save the sheet as CSV"),
        ("PAR1", "not a valid Parquet"),
    ],
)
def test_a_table_that_cannot_be_read_is_refused_and_nothing_is_written(tmp_path, content, cause):
    (tmp_path / "table.csv").write_bytes(content.encode("latin-1"))
    with pytest.raises(InputError, match=cause):
        ingest(tmp_path / "table.csv", tmp_path / "store")
    assert not (tmp_path / "store").exists()


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(MOST_BYTES + 1)
    with pytest.raises(InputError, match="512 MiB"):
        ingest(tmp_path / "big.csv", tmp_path / "store")


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.text('a,;"\n|é', max_size=5), st.floats(0, 1)), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from(".,"),
)
def test_what_a_csv_writer_writes_is_read_back(tmp_path_factory, rows, delimiter, decimal):
    file = tmp_path_factory.getbasetemp() / "written.csv"
    lines = [["s", f"<{task}>", "m", "with", repr(score).replace(".", decimal)] for task, score in rows]
    with file.open("w", newline="", encoding="utf-8") as out:
        csv.writer(out, delimiter=delimiter).writerows([HEAD.split(",")[:5], *lines])
    assert [(task[1:-1], score) for task, _, score, *_ in read(file)] == rows


def test_importing_twice_adds_nothing_and_repeats_are_kept(tmp_path, caplog):
    file, store = tmp_path / "t.csv", tmp_path / "store"
    file.write_text("task,arm,score,error\nt,new,1,\nt,new,1,false\nT,old,0,timeout\nt,other,1,\n")
    flags = {"subject": "s", "with_arm": "new", "without_arm": "old", "credit": "Ann, MIT"}
    first, again, other = (ingest(file, store, model=model, **flags) for model in ("m", "m", "n"))
    assert [(each.added, each.errored, each.known) for each in (first, again, other)] == [
        (3, 1, 0),
        (0, 0, 3),
        (3, 1, 0),
    ]
    assert 'Left out 1 trial under "other"' in caplog.text
    assert '"t" and "T" count as two tasks' in caplog.text
    kept = open_store(store).trials()[["evidence", "source", "credit"]].drop_duplicates()
    assert kept.to_numpy().tolist() == [["imported", "t.csv", "Ann, MIT"]]

    stored = pq.read_table(first.file)
    pq.write_table(stored.replace_schema_metadata(stored.schema.metadata | {b"version": b"2"}), first.file)
    with pytest.raises(InputError, match="upgrade"):
        open_store(store).trials()


def test_corrected_results_never_count_twice_in_silence(tmp_path, caplog):
    (folder := tmp_path / "results").mkdir()
    file, store, names = folder / "t.csv", tmp_path / "store", {"subject": "s", "model": "m"}
    file.write_text("task,arm,score\na,with,1\na,without,0\n")
    first = ingest(file, store, **names)
    file.write_text("task,arm,score\na,with,0.5\na,without,0\n")
    with pytest.raises(InputError, match=f"2 trials would count twice.*{first.file.name}"):
        ingest(file, store, **names)
    first.file.unlink()
    assert (ingest(file, store, **names).added, caplog.text) == (2, "")
    (folder / "u.csv").write_text("task,arm,score\na,with,0\nb,with,0\n")
    assert ingest(folder / "u.csv", store, **names).added == 2
    assert "of an earlier import" in caplog.text
    assert ingest(folder, tmp_path / "other", **names).added == 4
    assert "of another table of this import (1 trial in all)" in caplog.text


def test_a_file_imported_again_with_its_arms_swapped_is_refused(tmp_path):
    file, store, names = tmp_path / "t.csv", tmp_path / "store", {"subject": "s", "model": "m"}
    file.write_text("task,arm,score\na,red,1\na,blue,0\nb,red,\nb,blue,0.5\n")
    first = ingest(file, store, with_arm="red", without_arm="blue", **names)
    assert ingest(file, store, with_arm="red", without_arm="blue", **names).added == 0
    with pytest.raises(InputError, match=f"arms named otherwise.*{first.file.name}"):
        ingest(file, store, with_arm="blue", without_arm="red", **names)
