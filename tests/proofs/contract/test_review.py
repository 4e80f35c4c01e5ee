"""`review` shows the last check, and `accept` takes exactly that."""

import pytest

from searchproof import InputError
from tests.support.cli import searchproof
from tests.support.contracts import CASES, altered, contract, counts, files, golden, kinds, suite
from tests.support.files import write, write_jsonl


def tier(name):
    return altered(lambda answer: answer.update(tier=name))


def test_changes_are_grouped_by_kind_and_path_worst_first():
    cases = [{"n": n} for n in range(500)]
    contract("record", suites=suite(lambda n: {"score": n, "name": "x"}, cases))
    suites = suite(lambda n: {"score": n + (n < 412) * 0.003 / (n + 1)} | ({"name": "x"} if n else {}), cases)
    contract("check", suites=suites, out="elsewhere")
    assert [(finding.kind, finding.data) for finding in contract("review", suites=suites).findings] == [
        ("shape", {"suite": "search", "change": "removed", "path": "$.name", "records": 1}),
        ("number", {"suite": "search", "change": "drift", "path": "$.score", "records": 412, "max_difference": 0.003}),
    ]


def test_accept_writes_what_record_would_have():
    table = {"ranking": {"record_depth": 9}}
    contract("record", suites=suite(**table))
    suites = suite(tier("new"), [{"q": "first", "k": 2}, *CASES[1:]], **table) | suite(name="second")
    assert kinds(contract("check", suites=suites)) == ["value", "no-record", "no-case", "no-record"]
    assert contract("accept", suites=suites).metrics == {"accepted": 6, "left": 0}
    contract("record", suites=suites, dir="afresh")
    assert files() == files("afresh")
    assert contract("review", suites=suites).findings == []


def test_accept_takes_what_the_check_saw_and_asks_nothing():
    contract("record", suites=suite())
    contract("check", suites=suite(tier("reviewed")))
    contract("review", suites=suite())
    contract("accept", suites=suite(tier("later")))
    assert golden()[0]["result"]["tier"] == "reviewed"


def test_what_a_later_check_found_is_not_taken_until_it_is_reviewed():
    contract("record", suites=suite())
    contract("check", suites=suite(tier("reviewed")))
    contract("review", suites=suite())
    contract("check", suites=suite(tier("unseen")))
    with pytest.raises(InputError, match="did not appear in the review"):
        contract("accept", suites=suite())
    contract("review", suites=suite())
    assert contract("accept", suites=suite()).metrics["accepted"] == 2


@pytest.mark.parametrize("narrowed", ["review", "accept"])
def test_only_leaves_the_other_suites_failing(narrowed):
    contract("record", suites=suite() | suite(name="second"))
    suites = suite(tier("new")) | suite(tier("new"), name="second")
    contract("check", suites=suites)
    for command in ("review", "accept"):
        report = contract(command, suites=suites, only="second" if command == narrowed else None)
    assert report.metrics == {"accepted": 2, "left": 2}
    assert [golden(name)[0]["result"]["tier"] for name in suites] == ["exact", "new"]
    assert counts(contract("check", suites=suites)) == (4, 0, 2, 0)


def test_accept_refuses_a_contract_that_has_changed_since_the_check():
    contract("record", suites=suite())
    contract("check", suites=suite(tier("old")))
    contract("record", suites=suite(tier("newer")))
    with pytest.raises(InputError, match="has changed since the last check"):
        contract("accept", suites=suite())


def test_a_new_dataset_is_accepted_whole_or_not_at_all():
    contract("record", suites=suite() | suite(name="second"), dataset=write("data.txt", "one"))
    suites = suite(tier("new")) | suite(tier("new"), name="second")
    contract("check", suites=suites, dataset=write("data.txt", "two"))
    assert "dataset" in kinds(contract("review", suites=suites))
    with pytest.raises(InputError, match="two datasets"):
        contract("accept", suites=suites, only="second")
    contract("accept", suites=suites)
    contract("check", suites=suites, dataset="data.txt").assert_passed()


def test_a_passing_check_leaves_nothing_to_accept():
    contract("record", suites=suite())
    with pytest.raises(InputError, match="contract check"):
        contract("review", suites=suite())
    contract("check", suites=suite(tier("new")))
    contract("check", suites=suite())
    assert contract("review", suites=suite()).findings == []
    assert contract("accept", suites=suite()).metrics["accepted"] == 0


def test_the_whole_routine_from_the_command_line_shows_text_as_it_is():
    text = "[red]<b>=1+1</b>[/red] {q} ${HOME} \x1b[2J"
    write_jsonl("project/cases.jsonl", [{"q": text}])
    write("project/app.py", "import os\ndef f(q):\n    print('noise')\n    return os.environ.get('ANSWER')\n")
    write("project/sp.toml", "[contract.suites.f]\ncases = 'cases.jsonl'\ncall = 'python:app:f'\n")

    def run(command, *flags):
        return searchproof("contract", command, "--config", "project/sp.toml", *flags, env={"ANSWER": "new"})

    contract("record", config="project/sp.toml")
    checked = run("check", "--json", "-")
    assert (checked.code, checked.summary["metrics"]["changed"]) == (1, 1)
    assert "[red]<b>=1+1</b>[/red] {q} ${HOME} \\u001b[2J" in run("review").out
    assert (run("accept").code, run("check").code) == (0, 0)
