from pathlib import Path

import pytest

from searchproof import InputError
from searchproof.files.queries import ListedQuery, read_queries
from tests.support.files import write


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.txt", "red, shoes\n\nblue hat\n"),
        ("q.tsv", "1\tred, shoes\n2\tblue hat\n"),
        ("q.csv", "Query\nred, shoes\nblue hat\n"),
        ("q.csv", 'QID;Query\n1;"red, shoes"\n2;blue hat\n'),
        ("q.json", '["red, shoes", "blue hat"]'),
        ("q.txt", '["red, shoes", "blue hat"]'),
        ("q.jsonl", '{"_id": 1, "text": "red, shoes"}\n{"_id": 2, "text": "blue hat"}\n'),
    ],
)
def test_a_query_list_may_take_any_usual_form(name, content):
    assert read_queries(write(name, content)) == [ListedQuery("1", "red, shoes"), ListedQuery("2", "blue hat")]


def test_a_table_carries_expected_answers_counts_and_params():
    write("q.csv", 'query,expected,count,params\nhat,x.com,12,"{""shop"": 7}"\n')
    assert read_queries(Path("q.csv")) == [ListedQuery("1", "hat", "x.com", 12, {"shop": 7})]


@pytest.mark.parametrize("count", ["1200", "1,200", "1.200", "1 200", "1.2e3"])
def test_a_count_may_have_thousands_marked(count):
    assert read_queries(write("q.csv", f"query;count\nhat;{count}\n"))[0].count == 1200


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("id,query\n", "no queries"),
        ("id,query\n1,a\n1,b\n", "duplicate id: 1"),
        ("id,query\n1,a\n2,\n", "line 3 has no query"),
        ("query,count\na,many\n", 'line 2: the count "many"'),
        ("id,words\n1,a\n", 'no column "query"'),
    ],
)
def test_a_bad_query_list_is_refused_with_the_line(content, said):
    with pytest.raises(InputError, match=said):
        read_queries(write("q.csv", content))
