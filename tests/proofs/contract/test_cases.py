"""Case files as people save them."""

import json
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from searchproof import InputError
from tests.support.contracts import contract, golden

CASES = [
    {"q": "café, au\nlait", "k": 3, "sku": "007"},
    {"q": "1984", "k": 10, "sku": "1e5"},
    {"q": "NA", "k": 1, "sku": "12"},
]
JSONL = "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in CASES)
CSV = 'q,k,sku\n"café, au\nlait",3,007\n1984,10,1e5\nNA,1,12\n'
SEMICOLONS = 'q;k;sku\n"café, au\nlait";3;007\n1984;10;1e5\nNA;1;12\n'


def recorded(name, content=None):
    if content is not None:
        Path(name).write_bytes(content)
    contract("record", suites={"echo": {"cases": name, "call": lambda **args: args}})
    return [record["result"] for record in golden("echo")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cases.jsonl", JSONL.encode("utf-8-sig")),
        ("cases.jsonl", JSONL.replace("\n", "\r\n\r\n").encode("utf-16")),
        ("cases.jsonl", JSONL.encode("cp1252")),
        ("cases.json", json.dumps(CASES, indent=2).encode()),
        ("cases.csv", CSV.encode()),
        ("cases.csv", SEMICOLONS.replace("\n", "\r\n").encode("cp1252")),
        ("cases.csv", ("Our cases\n\n" + CSV.replace("q,k,sku", "Q,K,SKU") + ",,\n").encode("utf-8-sig")),
        ("cases.tsv", SEMICOLONS.replace(";", "\t").encode("utf-16")),
        ("cases.txt", SEMICOLONS.replace(";", "\t").encode("utf-16")),
    ],
    ids=range(9),
)
def test_every_way_of_saving_gives_the_same_cases(name, content):
    assert recorded(name, content) == CASES


def test_spreadsheets_and_parquet_give_the_same_cases():
    with xlsxwriter.Workbook("cases.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([list(CASES[0]), *(case.values() for case in CASES)]):
            sheet.write_row(number, 0, list(row))
    pl.DataFrame(CASES).write_parquet("cases.parquet")
    assert recorded("cases.xlsx") == recorded("cases.parquet") == CASES


def test_an_empty_cell_is_empty_text_or_an_absent_number():
    assert recorded("cases.csv", b"q,Top K,exact\n,3,TRUE\nb,,false\n") == [
        {"q": "", "top_k": 3, "exact": True},
        {"q": "b", "exact": False},
    ]


def test_strings_in_json_stay_strings_and_are_never_expanded():
    cases = [{"q": "12"}, {"q": "${HOME} {q}"}]
    assert recorded("cases.json", json.dumps(cases).encode()) == cases


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b'{"q":"a","k":1}\n\n{"k":1,"q":"a"}\n', r'1 duplicate case: \{"k":1,"q":"a"\} \(lines 1 and 3\)'),
        (b"\n", "has no cases"),
        (b'{"k":Infinity}\n', "line 1 has an infinite number"),
        (b'{"q":"a"}\n{"q":\n', "line 2 is not JSON"),
        (b'{"q":"a"}\n["b"]\n', "line 2 is not a JSON object"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(content, said):
    with pytest.raises(InputError, match=said):
        recorded("cases.jsonl", content)
