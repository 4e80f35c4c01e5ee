from math import log2

import pytest

import searchproof
from tests.support.judged import means

QRELS = {"q": {"a": 3, "b": 0, "c": 1, "d": 2, "e": -1}}
RUN = {"q": ["b", "a", "x", "c", "e"]}
IDEAL = 3 + 2 / log2(3) + 1 / 2


@pytest.mark.parametrize(
    ("measure", "value"),
    [
        ("nDCG", (3 / log2(3) + 1 / log2(5)) / IDEAL),
        ("nDCG@2", (3 / log2(3)) / (3 + 2 / log2(3))),
        ("nDCG(dcg='exp-log2')@3", (7 / log2(3)) / (7 + 3 / log2(3) + 1 / 2)),
        ("nDCG(gains={1:10})@2", (3 / log2(3)) / (10 + 3 / log2(3))),
        ("AP", (1 / 2 + 2 / 4) / 3),
        ("AP@2", 1 / 2 / 3),
        ("AP(rel=2)", 1 / 2 / 2),
        ("RR", 1 / 2),
        ("RR@1", 0),
        ("P@10", 2 / 10),
        ("P(rel=3)@2", 1 / 2),
        ("R@3", 1 / 3),
        ("Rprec", 1 / 3),
        ("Bpref", 0),
        ("Bpref(rel=2)", (1 - 1 / 2) / 2),
        ("Success@1", 0),
        ("Success@2", 1),
        ("Judged@3", 2 / 3),
        ("Judged@10", 4 / 5),
        ("ERR@10", 7 / 16 / 2 + 9 / 16 * 1 / 16 / 4),
        ("ERR(max_rel=3)@2", 7 / 8 / 2),
        ("RBP", 0.2 * (0.8 + 0.8**3 / 3)),
        ("RBP(p=0.5,rel=1)", 0.5 * (0.5 + 0.5**3)),
        ("IPrec@0.8", 1 / 2),
        ("IPrec(trec_eval=9)@0.8", 0),
        ("NumQ", 1),
        ("NumRet", 5),
        ("NumRet(rel=1)", 2),
        ("NumRel", 3),
        ("NumRelRet@2", 1),
    ],
)
def test_each_measure_follows_its_definition_and_keeps_its_name(measure, value):
    assert means(QRELS, RUN, measure) == {measure: pytest.approx(value)}


@pytest.mark.parametrize(
    ("typed", "names"),
    [
        ("map", ["AP"]),
        ("ndcg_cut.10", ["nDCG@10"]),
        ("ndcg_cut_10", ["nDCG@10"]),
        ("P.5,10", ["P@5", "P@10"]),
        ("recip_rank", ["RR"]),
        ("success", ["Success@1", "Success@5", "Success@10"]),
        ("iprec_at_recall..10,.25", ["IPrec@0.1", "IPrec@0.25"]),
        ("ndcg.1=3,2=9", ["nDCG(gains={1:3,2:9})"]),
        ("rbp", ["RBP(p=0.9)"]),
        ("MRR@10, ndcg@5 recall@3", ["RR@10", "nDCG@5", "R@3"]),
        ("nDCG(dcg=exp-log2)@5", ["nDCG(dcg='exp-log2')@5"]),
        ("RBP(p=0.5, rel=2)", ["RBP(p=0.5,rel=2)"]),
        ("P@5(rel=2)", ["P(rel=2)@5"]),
    ],
)
def test_other_spellings_give_a_name_that_parses_back(typed, names):
    assert list(means(QRELS, RUN, typed)) == names
    assert means(QRELS, RUN, *names) == means(QRELS, RUN, typed)


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("nDGC@10", 'Did you mean "nDCG"'),
        ("P@0", "whole number from 1"),
        ("P@1.5", "whole number from 1"),
        ("Precision", "needs a cut-off"),
        ("IPrec@2", "recall level"),
        ("nDCG(rel=2)@10", 'no parameter "rel"'),
        ("AP(rel=0)", "above 0"),
        ("RBP(p=1)", "between 0 and 1"),
        ("AP(rel=", "not a measure"),
        ("ERR(max_rel=2)@10", "max_rel=3"),
    ],
)
def test_a_measure_that_cannot_be_meant_is_refused(typed, said):
    with pytest.raises(searchproof.InputError, match=said):
        means(QRELS, RUN, typed)


def test_rel_and_depth_apply_to_every_measure():
    found = means(QRELS, RUN, "AP", "P(rel=1)@4", "NumRet", rel=2, depth=3)
    assert found == {"AP(rel=2)": 0.25, "P(rel=1)@4": 0.25, "NumRet": 3}
