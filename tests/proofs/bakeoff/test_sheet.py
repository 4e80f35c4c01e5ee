from pathlib import Path

import pytest
import xlsxwriter

import searchproof
from searchproof import InputError
from tests.support.bakeoff import blinded, label_of, save_sheet, sheet_rows
from tests.support.files import write

QUERIES = 'id,query,expected\n007,=1+1,-a.org\n7,"café, ""two""\nlines",b.org\n1e5,@home,open\n'


@pytest.fixture
def filled():
    """The sheet with a grade of 3 for each list of one contender, and of 1 for the other's."""
    contenders = {"one": lambda query, k: ["a"], "two": lambda query, k: ["b"]}
    searchproof.bakeoff_collect(contenders=contenders, queries=write("queries.csv", QUERIES))
    searchproof.bakeoff_blind()
    return [row | {"grade": "3" if row["pack"] == label_of("one") else "1"} for row in sheet_rows()]


def assert_read_rightly(judge):
    searchproof.bakeoff_judge(judge=judge).assert_passed()
    metrics = searchproof.bakeoff_reveal().metrics
    scores = {name: figures["score"] for name, figures in metrics["contenders"].items()}
    assert metrics["queries"] == 3 and scores == pytest.approx({"one": 1, "two": 1 / 3}, abs=0.005)


def test_the_sheet_is_empty_shows_what_a_judge_needs_and_holds_no_formula(filled):
    rows = sheet_rows()
    assert [(row["query"], row["expected"], row["pack"]) for row in rows[:2]] == [("'=1+1", "'-a.org", p) for p in "AB"]
    assert rows[2]["query"] == 'café, "two"\nlines' and (rows[4]["query"], rows[4]["expected"]) == ("'@home", "open")
    assert not any(row["grade"] or row["score"] for row in rows)


@pytest.mark.parametrize(
    "saving",
    [
        {},
        {"encoding": "utf-8-sig"},
        {"encoding": "utf-16", "delimiter": "\t"},
        {"encoding": "cp1252", "delimiter": ";"},
    ],
)
def test_a_sheet_reads_alike_however_it_was_saved(filled, saving):
    assert_read_rightly(save_sheet(filled[::-1], **saving))


def test_a_sheet_may_gain_a_title_blank_rows_and_capitals(filled):
    save_sheet(
        [{name.upper(): cell.lower() if name == "pack" else cell for name, cell in row.items()} for row in filled]
    )
    Path("filled.csv").write_bytes(b"Round one\r\n\r\n" + Path("filled.csv").read_bytes() + b",,,,,,,\r\n")
    assert_read_rightly("file:filled.csv")


@pytest.mark.parametrize("third", ["0.333", "0,33", "33%"])
def test_scores_may_stand_in_for_grades(filled, third):
    rows = [
        {"query_id": row["query_id"], "pack": row["pack"], "score": {"3": "1", "1": third}[row["grade"]]}
        for row in filled
    ]
    assert_read_rightly(save_sheet(rows, delimiter=";"))


def test_a_workbook_that_turned_ids_into_numbers_still_reads(filled):
    with xlsxwriter.Workbook("filled.xlsx", {"strings_to_numbers": True}) as book:
        sheet = book.add_worksheet()
        for place, cells in enumerate([list(filled[0]), *(list(row.values()) for row in filled)]):
            sheet.write_row(place, 0, cells)
    assert_read_rightly("file:filled.xlsx")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"grade": "4"}, "line 2 has the grade 4"),
        ({"grade": "0.5"}, "line 2 has the grade 0.5"),
        ({"grade": "yes"}, 'line 2 has the grade "yes"'),
        ({"grade": "", "score": "3"}, "line 2 has the score 3"),
        ({"grade": "", "score": "nan"}, "line 2 has the score nan"),
        ({"grade": "0", "score": "1"}, "line 2 has both"),
        ({"pack": "Z"}, 'line 2 names the pack "Z"'),
        ({"pack": "B"}, "line 3 is a second row for query 007 and pack B"),
        ({"position": "3"}, "line 2 does not name one query"),
    ],
)
def test_a_doubtful_row_is_refused_with_its_line(filled, change, said):
    with pytest.raises(InputError, match=said):
        searchproof.bakeoff_judge(judge=save_sheet([filled[0] | change, *filled[1:]]))


def test_a_sheet_from_an_earlier_shuffle_is_refused(filled):
    searchproof.bakeoff_blind()
    with pytest.raises(InputError, match="another shuffle"):
        searchproof.bakeoff_judge(judge=save_sheet(filled))


def test_a_blank_cell_is_a_missing_score_and_not_a_zero(filled):
    report = searchproof.bakeoff_judge(judge=save_sheet([filled[0] | {"grade": ""}, *filled[1:]]))
    assert (report.verdict, report.metrics["unjudged"]) == ("inconclusive", 1)
    with pytest.raises(InputError, match="missing for 1 query: 007"):
        searchproof.bakeoff_reveal()


def test_judges_may_share_out_the_queries(filled):
    assert_read_rightly([save_sheet(filled[:2], "ann.csv"), save_sheet(filled[2:], "bo.csv")])


def test_an_untouched_sheet_is_refused():
    blinded()
    with pytest.raises(InputError, match="has no scores in it"):
        searchproof.bakeoff_judge(judge="file:bakeoff/sheet.csv")
