import csv
import gzip
import io
import json
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from searchproof import InputError
from searchproof.files import text
from searchproof.files.corpus import CorpusSource, read_corpus
from searchproof.files.queries import read_queries
from tests.support.files import write

ROWS = [
    {"id": "007", "text": 'Café "noir", s’il vous plaît'},
    {"id": "1e5", "text": "two lines;\nthe second"},
    {"id": "NA", "text": "=1+1 ${HOME} {query}"},
]


def delimited(rows=ROWS, delimiter=",", header=("id", "text")):
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter, lineterminator="\n").writerows([header, *(row.values() for row in rows)])
    return stream.getvalue()


def jsonl(rows=ROWS):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def read(name, content=None, **fields):
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    corpus = read_corpus(CorpusSource(Path(name), **fields))
    return [{"id": row_id, "text": line} for row_id, line in zip(corpus.ids, corpus.texts, strict=True)]


LAYOUTS = {
    "c.jsonl": jsonl(),
    "blank-lines.jsonl": "\n" + jsonl().replace("\n", "\n  \n"),
    "upper.jsonl": jsonl().replace('"id"', '"ID"').replace('"text"', '"Text"'),
    "lines.json": jsonl(),
    "c.json": json.dumps(ROWS, indent=1, ensure_ascii=False),
    "c.csv": delimited(),
    "c.tsv": delimited(delimiter="\t"),
    "tabs.txt": delimited(delimiter="\t"),
    "semicolons.csv": delimited(delimiter=";"),
    "upper.csv": delimited(header=(" ID", "Text ")),
    "titled.csv": "Exported, on Monday\n,\n\n" + delimited() + ",\n\n",
    "title-is-a-column-name.csv": "Text\n" + delimited(),
    "fenced.csv": "```csv\n" + delimited() + "```\n",
    "spaced.csv": delimited(delimiter="\t").replace("\t", "| "),
    "excel-hint.csv": "sep=;\n" + delimited(delimiter=";"),
}
SAVINGS = {
    "utf-8": str.encode,
    "mark": lambda content: content.encode("utf-8-sig"),
    "utf-16": lambda content: content.encode("utf-16"),
    "utf-16 unmarked": lambda content: content.encode("utf-16-le"),
    "windows-1252": lambda content: content.encode("cp1252"),
    "crlf": lambda content: content.replace("\n", "\r\n").encode(),
    "gzip": lambda content: gzip.compress(content.encode("utf-16")),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", LAYOUTS)
def test_a_corpus_reads_the_same_however_it_was_saved(name, saving):
    assert read(name, SAVINGS[saving](LAYOUTS[name])) == ROWS


def test_a_corpus_may_be_parquet_or_a_spreadsheet():
    pl.DataFrame(ROWS).write_parquet("c.parquet")
    pl.DataFrame(ROWS).write_excel("c.xlsx", position="B3")
    assert read("c.parquet") == read("c.xlsx") == ROWS


def test_plain_lines_are_numbered_and_keep_their_commas():
    assert read("c.txt", "one, two\n\n[three], four\n") == [
        {"id": "1", "text": "one, two"},
        {"id": "2", "text": "[three], four"},
    ]


def test_a_quotation_across_the_rows_of_a_tsv_does_not_swallow_them():
    rows = read("c.tsv", 'id\ttext\n1\t"Come here\n2\tsaid he\n3\tand go"\n')
    assert [row["text"] for row in rows] == ['"Come here', "said he", 'and go"']


def test_where_selects_the_rows_to_probe_and_keeps_the_rest():
    write("c.csv", "id,type,text\na,verse,x\nb,heading,y\nc,rahao,z\n")
    corpus = read_corpus(CorpusSource(Path("c.csv"), where=(("type", ("verse", "rahao")),)))
    assert (len(corpus), list(corpus.probed)) == (3, [0, 2])


@pytest.mark.parametrize(
    ("name", "content", "fields", "said"),
    [
        ("c.csv", None, {}, "does not exist"),
        ("c.csv", "", {}, "has no rows"),
        ("c.csv", "id,text\n", {}, "has no rows"),
        ("c.csv", "id,text\n1, \n", {}, "empty"),
        ("c.csv", "id,page,line\n1,2,some words\n", {}, r"it has: id, page, line\)\.\n.*--text-field line"),
        ("c.csv", "id,text\n1,a\n", {"section_field": "ang"}, 'no column "ang"'),
        ("c.csv", "id,text\n1,a\n", {"where": (("id", ("2",)),)}, 'id = "2"'),
        ("c.csv", "id,text\na7,a\nb,b\na7,c\n", {}, "duplicate id: a7"),
        ("c.csv", "id,text\n1,a\n,b\n", {}, 'line 3 has no "id"'),
        ("c.csv", "id,text\n1,a\n2,b,c\n3,d\n", {}, "line 3 has 3 cells"),
        ("c.csv", 'id,text\n1,a\n2,"b\n3,c\n', {}, "line 3 has a stray or unclosed quote"),
        ("c.csv", "id,text,text\n1,a,b\n", {}, "two columns"),
        ("c.jsonl", '{"text": "a"}\n{"text": \n', {}, "line 2 is not JSON"),
        ("c.jsonl", '{"text": "a"}\n{"text": "\\ud800"}\n', {}, "line 2 is not JSON"),
        ("c.txt", "é\n".encode() + b"caf\xe9\n", {}, "line 2 holds bytes"),
        ("c.txt", "Съешь же ещё этих мягких булок\n".encode("cp1251"), {}, "Save it as UTF-8"),
        ("c.txt.gz", gzip.compress(b"line\n" * 1000, mtime=0)[:-12], {}, "damaged gzip"),
        ("c.xlsx", b"PK\x03\x04nothing", {}, "not a readable spreadsheet"),
        ("c.parquet", b"PAR1nothing", {}, "damaged Parquet"),
    ],
)
def test_a_bad_corpus_is_refused_with_the_cause(name, content, fields, said):
    with pytest.raises(InputError, match=said):
        read(name, content, **fields)


def test_a_line_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(text, "MAX_LINE_BYTES", 1 << 20)
    with pytest.raises(InputError, match="line 2 is longer than the limit of 1 MB"):
        read("c.txt", "short\n" + "x" * (5 << 20))


cells = st.text(st.sampled_from("ab \"',;|\né兰"), min_size=1).filter(str.strip)


@given(st.lists(cells, min_size=1, max_size=6), st.sampled_from(",;\t"), st.sampled_from(["utf-8", "utf-16"]))
def test_whatever_a_csv_writer_wrote_is_read_back(texts, delimiter, encoding):
    rows = [{"id": f"r{number}", "text": line} for number, line in enumerate(texts)]
    assert read("c.csv", delimited(rows, delimiter).encode(encoding)) == rows


@given(
    st.sampled_from(list(LAYOUTS)),
    st.lists(st.tuples(st.integers(0, 200), st.integers(0, 9), st.binary(max_size=4)), min_size=1, max_size=4),
)
def test_a_damaged_file_is_read_or_refused_and_never_a_crash(name, edits):
    content = bytearray(LAYOUTS[name].encode())
    for start, length, inserted in edits:
        content[start : start + length] = inserted
    Path(name).write_bytes(content)
    for reader in (read, lambda name: read_queries(Path(name))):
        try:
            assert reader(name)
        except InputError as error:
            assert name in error.problem and error.remedy
