import gzip
import json
from contextlib import suppress
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from searchproof import InputError
from searchproof.files.trec import columns
from searchproof.files.trec.qrels import qrels_table, read_qrels
from searchproof.files.trec.runs import read_run, run_of, run_suffix, write_run
from tests.support.files import write

ROWS = [("007", "1e5", 2), ("007", "NA", 0), ("NA", "café", 1), ("NA", "null", -1)]
NESTED = {"007": {"1e5": 2, "NA": 0}, "NA": {"café": 1, "null": -1}}
RECORDS = [{"query_id": query, "doc_id": doc, "score": value} for query, doc, value in ROWS]


def lines(form, header=""):
    return header + "".join(form.format(*row) + "\n" for row in ROWS)


EITHER = {
    "beir.tsv": lines("{}\t{}\t{}", "query-id\tcorpus-id\tscore\n"),
    "semicolons.csv": lines("{};{};{},0", "QID;DocID;SCORE\n"),
    "titled.csv": lines('{0},"two\nlines",{1},{2}', "Exported in May\n\nQuery ID,Note,Doc ID,Score\n"),
    "spaced.txt": lines("{1} {2} {0}", "docno score topic\n"),
    "nested.json": json.dumps(NESTED, indent=1, ensure_ascii=False),
    "one-line.json": json.dumps(NESTED),
    "array.json": json.dumps(RECORDS),
    "wrapped.json": json.dumps({"rows": RECORDS}),
    "records.jsonl": "".join(json.dumps(record) + "\n" for record in RECORDS),
}
QRELS = EITHER | {
    "trec": lines("{} 0 {} {}"),
    "tabs": lines("{}\t0\t{}\t{}"),
    "aligned": lines("  {}   0 \t{}  {} "),
    "commented": lines("# 1 0 a 1\n{} Q0 {} {}"),
    "titled": lines("{} 0 {} {}", "Judgments of May\n"),
    "mixed": lines("{} 0\t{}\t{}"),
    "three.tsv": lines("{}\t{}\t{}"),
    "unheaded.csv": lines('"{}";0;"{}";{};;'),
    "quepid.csv": lines("{},{},{}", "query,docid,rating\n"),
    "detailed.csv": lines(
        "Team,Case,9,{},{},A title,{}", "Team Name,Case Name,Case ID,Query Text,Doc ID,Title,Rating\n"
    ),
}
RUNS = EITHER | {
    "trec": lines("{} Q0 {} 1 {} tag"),
    "padded": lines("{}\tQ0\t{}\t1\t  {}.00\ttag and junk"),
    "untagged": lines("{} Q0 {} 1 {}"),
    "unheaded.csv": lines("{},Q0,{},1,{},tag"),
}
SAVINGS = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "cp1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank rows": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "no last newline": lambda text: text.rstrip("\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


def saved(name, content):
    Path(name).write_bytes(content)
    return Path(name)


def run_rows(source):
    return read_run(source, "run").frame.rows()


@pytest.mark.parametrize("name", QRELS)
def test_judgments_read_the_same_however_they_were_saved(name):
    for saving, save in SAVINGS.items():
        assert read_qrels(saved(name, save(QRELS[name]))) == NESTED, saving


@pytest.mark.parametrize("name", RUNS)
def test_runs_read_the_same_however_they_were_saved(name):
    for saving, save in SAVINGS.items():
        assert run_rows(saved(name, save(RUNS[name]))) == ROWS, saving


def test_frames_parquet_and_spreadsheets_read_alike():
    pl.DataFrame(RECORDS).write_parquet("table.parquet")
    pl.DataFrame(RECORDS).write_excel("table.xlsx")
    frames = [pl.DataFrame(RECORDS), pl.LazyFrame(RECORDS), pd.DataFrame(RECORDS)]
    for source in (NESTED, *frames, Path("table.parquet"), Path("table.xlsx")):
        assert qrels_table(source).frame.rows() == run_rows(source) == ROWS


def test_numbers_as_ids_compare_as_their_text():
    frame = pd.DataFrame({"qid": [1], "docno": [70.0], "score": [2]})
    assert run_rows(frame) == run_rows({1: {70: 2}}) == [("1", "70", 2)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("msmarco.tsv", "q\tb\t2\nq\ta\t1\n"),
        ("scores.tsv", "q\tb\t0.5\nq\ta\t1\n"),
        ("snapshot.csv", "Snapshot Name,Query Text,Doc ID,Doc Position\nMay,q,b,2\nMay,q,a,1\n"),
        ("lists.json", '{"q": ["a", "b"]}'),
        ("hits.jsonl", '{"qid": "q", "hits": [{"id": "a", "score": 0.1}, {"id": "b", "score": 0.2}]}'),
    ],
)
def test_a_rank_or_a_list_gives_the_order(name, text):
    assert [doc for _, doc, _ in sorted(run_rows(write(name, text)), key=lambda row: -row[2])] == ["a", "b"]


@pytest.mark.parametrize(
    ("read", "text", "said"),
    [
        (read_qrels, "1 0 a 1\n1 0 a 2\n", "conflicting judgments.*query 1, document a has the grades 1, 2"),
        (read_qrels, '{"1": {"a": 1, "a": 2}}', "conflicting judgments"),
        (read_qrels, "1 0 a 1\n\n1 0 b high\n", 'line 3: the grade "high"'),
        (read_qrels, "1 0 a high\n1 0 b 1\n", 'line 1: the grade "high"'),
        (read_qrels, "q 0 a\nq 0 b 1\n", "line 1 has 3 columns"),
        (read_qrels, "1 0 a 1\n1 0 b 1\n1 0 c d 1\n", "line 3 has 5 columns"),
        (read_qrels, "hats\ta\nshoes\tb\t1\n", "line 1 has 2 columns"),
        (read_qrels, "1 0 a inf\n", "grade inf"),
        (read_qrels, "qid;docid;grade\n1;a;1,000\n", "line 2.*1,000"),
        (read_qrels, "qid,docid,stars\n1,a,1\n", "no column of grade"),
        (read_qrels, "word,sku,stars\n1,a,1\n", "header that is not known"),
        (read_qrels, "qid,docid,grade\n", "has no judgments"),
        (read_qrels, "\n# nothing\n", "has no judgments"),
        (run_rows, "1 Q0 a 1 2 x\n1 Q0 b 2 nan x\n", 'line 2: the score "nan"'),
        (run_rows, "1 Q0 a 1 2 x\n1 Q0 b 2 1 x\n1 Q0 c 3 0.", "line 3 has 5 columns"),
        (run_rows, "1\ta\t90\n1\tb\t70\n", "ranks or scores"),
        (run_rows, "qid,docid,score\n1,a,\n", "line 2 has no score"),
        (run_rows, "1 Q0 a 1 2 x\n1 Q0 my doc 2 1 x\n", "line 2 has 7 columns"),
        (read_qrels, "qid,docid,rating,label\n1,a,1,0\n", "several columns"),
        (run_rows, "1 0 a 1\n", "does not hold results"),
        (run_rows, '{"1": {"a": null}}', "has no score"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_place(read, text, said):
    with pytest.raises(InputError, match=said):
        read(write("file", text))


def test_a_judgment_repeated_with_one_grade_counts_once():
    assert qrels_table(write("qrels", "1 0 a 1\n1 0 a 1\n")).frame.height == 1


def test_a_line_number_is_right_deep_in_a_file(monkeypatch):
    monkeypatch.setattr(columns, "_BLOCK", 100)
    text = "A title\n" + "".join(f"1 0 d{n} 1\n" + "# note\n" * (n == 50) for n in range(200)) + "1 0 d ?\n"
    with pytest.raises(InputError, match="line 203:"):
        read_qrels(write("qrels", text))


IDS = st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from('#"{[,; \t0'), min_size=1, max_size=5)
IDS = IDS.filter(lambda text: text == text.strip())


@settings(max_examples=60)
@given(st.dictionaries(IDS, st.lists(IDS, min_size=1, max_size=3, unique=True), min_size=1, max_size=3))
def test_a_saved_run_reads_back_whatever_its_ids(rankings):
    run = run_of(rankings)
    write_run(path := Path("run" + run_suffix(run)), run)
    assert run_rows(path) == run.frame.rows()


CELLS = st.sampled_from(["1", "0.5", "-2", "1e5", "+1", "nan", "a", "é", "#", '"', "x^", "", " ", "\t", "1,5", " 3"])


@settings(max_examples=200)
@given(st.lists(st.lists(CELLS, min_size=2, max_size=4), min_size=1, max_size=3), st.sampled_from(" \t;"))
def test_the_quick_reader_never_differs_from_the_careful_one(rows, delimiter):
    block, shape = "".join(delimiter.join(row) + "\n" for row in rows), columns.Columns(delimiter, 3, 0, 1, 2)
    if (quick := columns._all_at_once(block.encode(), shape)) is not None:
        assert quick.rows() == columns._line_by_line(Path(), block, 1, shape, "grade").rows()


SCRAPS = st.binary(max_size=3) | st.sampled_from([b"\n", b'"', b",", b"\t", b" ", b"[]", b"{}", b"null", b"\\ud800"])


@settings(max_examples=200)
@given(st.sampled_from([*QRELS.items(), *RUNS.items()]), st.integers(0, 400), st.integers(0, 12), SCRAPS)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(sample, at, cut, scrap):
    name, content = sample[0], sample[1].encode()
    at %= len(content)
    path = saved(name, content[:at] + scrap + content[at + cut :])
    for read in (qrels_table, lambda path: read_run(path, "run")):
        with suppress(InputError):
            frame = read(path).frame
            assert frame.height and not any(column.has_nulls() for column in frame)
