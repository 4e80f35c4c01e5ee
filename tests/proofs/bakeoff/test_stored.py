"""A bake-off folder that release 0.1 made, stopped at two stages. Every later release must go on from them."""

import json
import shutil
from pathlib import Path

import pytest

import searchproof
from searchproof import InputError

SAMPLES = Path(__file__).parents[2] / "stored" / "bakeoff"


def opened(stage):
    shutil.copytree(SAMPLES / stage, ".", dirs_exist_ok=True)


def assert_as_it_was(report):
    figures = {
        name: (standing["score"], standing["cost_per_query"]) for name, standing in report.metrics["contenders"].items()
    }
    assert figures == {"paid": (1, 0.005), "free": (pytest.approx(1 / 3), 0)}
    assert (report.metrics["recommended"], report.metrics["hits_cut"], len(report.metrics["agreement"])) == (
        "free",
        2,
        1,
    )


def test_a_revealed_bake_off_reveals_the_same():
    opened("revealed-1")
    assert_as_it_was(searchproof.bakeoff_reveal())


def test_its_packs_sheet_and_scores_can_still_be_judged():
    opened("revealed-1")
    Path("bakeoff/revealed.json").unlink()
    searchproof.bakeoff_judge(judge="file:bakeoff/sheet.csv").assert_passed()
    assert_as_it_was(searchproof.bakeoff_reveal())


def test_an_unfinished_collection_resumes():
    opened("unfinished-1")
    assert searchproof.bakeoff_collect().metrics["cost"] == 0.005
    searchproof.bakeoff_blind().assert_passed()


@pytest.mark.parametrize("name", ["manifest", "raw/paid", "shuffle", "key", "scores/expected", "revealed"])
def test_a_file_from_a_newer_release_is_refused(name):
    opened("revealed-1")
    if name != "revealed":
        Path("bakeoff/revealed.json").unlink()
    path = Path(f"bakeoff/{name}.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(InputError, match="newer searchproof"):
        searchproof.bakeoff_reveal()


def test_a_journal_from_a_newer_release_is_refused():
    opened("unfinished-1")
    Path("bakeoff/raw/.paid.unfinished/journal.jsonl").write_text('{"format": 99}\n')
    with pytest.raises(InputError, match="newer searchproof"):
        searchproof.bakeoff_collect()
