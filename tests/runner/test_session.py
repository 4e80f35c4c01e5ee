"""One way to ask deeper, and one policy on what is real."""

from collections import Counter
from itertools import cycle

import pytest

from searchproof import InputError
from searchproof.core.search import Failure
from searchproof.runner.session import Session, confirm, usual_outcomes


def session_of(answer):
    asked = []

    def send(cases, request):
        for case in cases:
            asked.append(request(case))
            yield case, answer(asked[-1])

    return Session(send, lambda got: got if isinstance(got, Failure) else None, lambda failure: failure), asked


def deepest(answer, cases=(("a", 10),), go_on=lambda case, deep: deep.depth < 1000):
    session, asked = session_of(answer)
    found = dict(session.ask_deeper(cases, lambda case, depth: (case[0], depth), go_on))
    return found, asked


def test_a_case_goes_ten_times_deeper_until_it_is_settled():
    assert deepest(lambda request: "hits") == ({"a": ("hits", 1000)}, [("a", 10), ("a", 100), ("a", 1000)])


def test_cases_with_one_request_share_it():
    found, asked = deepest(lambda request: "hits", [("a1", 10), ("a2", 10)], lambda case, deep: False)
    assert (list(found), asked) == (["a1", "a2"], [("a", 10)])


def test_the_last_whole_answer_stands_once_the_target_refuses():
    assert deepest(lambda request: Failure("http-400", "k") if request[1] > 100 else "hits")[0] == {"a": ("hits", 100)}


def test_an_outage_is_not_taken_for_a_refusal():
    outage = Failure("http-503", "down", outage=True)
    assert deepest(lambda request: outage if request[1] > 100 else "hits")[0] == {"a": (outage, 1000)}


def test_a_depth_that_the_adapter_refuses_does_not_end_the_run_unless_the_user_asked_for_it():
    def capped(request):
        if request[1] > 250:
            raise InputError("it gives at most 250 hits.", "Lower --k.")
        return "hits"

    assert deepest(capped)[0] == {"a": ("hits", 100)}
    with pytest.raises(InputError):
        list(session_of(capped)[0].ask(["a"], lambda case: (case, 300)))


def confirmed(suspects, passes_on_try):
    tries = Counter()

    def otherwise(cases):
        tries.update(cases)
        return [(case, "passed") for case in cases if passes_on_try.get(case) == tries[case]]

    return dict(confirm(suspects, otherwise)), tries.total()


def test_a_few_suspects_must_fail_four_more_times():
    assert confirmed(["real", "unlucky"], {"unlucky": 4}) == ({"real": None, "unlucky": "passed"}, 8)


def test_many_suspects_that_all_fail_again_are_asked_no_further():
    assert confirmed(range(50), {}) == (dict.fromkeys(range(50)), 50)


def test_one_that_comes_and_goes_has_all_the_others_asked_again():
    found, _ = confirmed(range(50), {0: 1, 1: 2, 2: 3})
    assert [case for case, how in found.items() if how] == [0, 1, 2]


def test_the_usual_outcome_is_the_one_of_three_tries_in_four():
    outcomes = {"steady": cycle("a"), "rarely odd": cycle("baaa"), "a coin": cycle("ab")}
    usual = usual_outcomes(list(outcomes), lambda cases: [(case, next(outcomes[case])) for case in cases], str.__eq__)
    assert usual == ["a", "a", None]
