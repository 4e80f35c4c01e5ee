"""Synonyms in the layouts that engines document. Each sample was written for this test."""

import json

import pytest

from searchproof import InputError
from searchproof.files.synonyms import read_synonyms
from tests.support.files import write

PAIRS = {("sofa", "couch"), ("couch", "sofa"), ("tv", "television"), ("tv", "telly")}
_RULES = ["sofa, couch", "tv => television, telly"]
_BY_WORD = {"sofa": ["couch"], "couch": "sofa", "tv": ["television", "telly"]}
_ALGOLIA = [
    {"objectID": "1", "type": "synonym", "synonyms": ["sofa", "couch"]},
    {"objectID": "2", "type": "oneWaySynonym", "input": "tv", "synonyms": ["television"]},
    {"objectID": "3", "type": "altCorrection1", "word": "tv", "corrections": ["telly"]},
    {"objectID": "4", "type": "placeholder", "placeholder": "<n>", "replacements": ["1", "2"]},
]
_TYPESENSE = [
    {"id": "a", "root": "", "synonyms": ["sofa", "couch"]},
    {"id": "b", "root": "tv", "synonyms": ["television", "telly"]},
]
_FILTER = {"type": "synonym_graph", "lenient": "true", "synonyms": _RULES}
DOCUMENTS = {
    "algolia": _ALGOLIA,
    "algolia's reply": {"hits": _ALGOLIA, "nbHits": 4},
    "typesense": {"synonyms": _TYPESENSE},
    "typesense's sets": [{"name": "shop", "items": _TYPESENSE}],
    "elasticsearch": {"count": 2, "synonyms_set": [{"id": f"r{n}", "synonyms": rule} for n, rule in enumerate(_RULES)]},
    "index settings": {"settings": {"analysis": {"filter": {"s": _FILTER, "t": {"stopwords": ["a", "the"]}}}}},
    "solr": {"responseHeader": {"QTime": 3}, "synonymMappings": {"initArgs": {"format": "x"}, "managedMap": _BY_WORD}},
    "meilisearch": _BY_WORD,
    "meilisearch's settings": {"stopWords": ["a", "the"], "synonyms": _BY_WORD},
    "azure": {"name": "map", "format": "solr", "synonyms": "\n".join(_RULES)},
    "rules": _RULES,
    "groups and rules": [["sofa", "couch"], _RULES[1]],
}
TEXTS = {
    "solr.txt": "# Solr's\nsofa, couch|0.8\n\ntv => television|0.9, telly\n",
    "sheet.csv": '\ufeff"sofa","couch"\r\n"tv=>television, telly",',
    "quoted.csv": '"sofa"," couch"\n"tv => television"," telly"\n',
    "algolia.ndjson": "\n".join(map(json.dumps, _ALGOLIA)),
    "ids.csv": 'id,synonyms\n1,"sofa, couch"\n2,"tv => television, telly"\n',
    "terms.csv": "Synonyms of May\nID;Term;Synonyms\n1;sofa;couch\n2;couch;sofa\n3;tv;television|telly\n",
    "columns.csv": "id,input,synonym1,synonym2\n1,,sofa,couch\n2,tv,television,telly\n",
    "kinds.csv": 'type,term,synonyms\n two-way ,sofa,couch\none-way,tv,"television, telly"\n',
    "labels.yml": "---\n- both: sofa, couch\n- search: tv => television, telly\n",
    "words.yaml": "sofa: couch\ncouch: [sofa]\ntv:\n  - television\n  - telly\n",
    "sections.yaml": "home:\n  - [sofa, couch]\nscreens:\n  - tv => television, telly\n",
    "boosts.tsv": 'sofa|0.5\t"couch|2"\ntv => television\ttelly\n',
    "bars.txt": "sofa|couch\ntv => television|telly|0.5\n",
    "rules.yaml": "synonyms:\n  - sofa, couch\n  - tv => television, telly\n",
    "misnamed.txt": "- id: 1\n  synonyms: [sofa, couch]\n- id: 2\n  from: tv\n  to: [television, telly]\n",
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_an_engines_json_gives_its_pairs(name):
    assert set(read_synonyms(write("synonyms.json", json.dumps(DOCUMENTS[name])))) == PAIRS


@pytest.mark.parametrize("name", TEXTS)
def test_lines_tables_and_yaml_give_their_pairs(name):
    assert set(read_synonyms(write(name, TEXTS[name]))) == PAIRS


@pytest.mark.parametrize(
    ("name", "content", "pair"),
    [
        ("a.txt", r"1\,000 => thousand", ("1,000", "thousand")),
        ("a.txt", r"a\=>b => c", ("a=>b", "c")),
        ("a.txt", "id, identifier\ntv, telly", ("id", "identifier")),
        ("a.json", '{"synonyms": ["Paris, Texas", "Paris TX"]}', ("Paris, Texas", "Paris TX")),
        ("a.txt", "word, term", ("word", "term")),
        ("a.csv", '"1,000",thousand', ("1,000", "thousand")),
        ("a.yaml", "no: [007]", ("no", "007")),
        ("a.json", '{"search": ["find"]}', ("search", "find")),
        ("a.json", '{"to": ["two"], "word": ["term"], "tv": ["telly"]}', ("to", "two")),
    ],
)
def test_a_word_stays_as_it_was_meant(name, content, pair):
    assert read_synonyms(write(name, content))[0] == pair


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.csv", "1,sofa,couch\n2,rug,carpet\n", "may be an id"),
        ("a.csv", "head,synonyms\nsofa,couch\n", "head, synonyms"),
        ("a.csv", "id,left,right\n1,sofa,couch\n", "left, right"),
        ("a.json", '[{"left": "sofa", "right": "couch"}]', "left, right"),
        ("a.json", '{"sofa": [{"word": "couch"}]}', "no synonyms"),
        ("a.txt", "sofa =>\n  SYNONYM: couch\n", "both sides"),
        ("a.csv", "name,synonyms\nsofa,couch\n", "name, synonyms"),
        ("a.toml", 'sofa = ["couch", "settee"]', "where a word"),
        ("a.xml", "<group>sofa, couch</group>", "where a word"),
        ("a.pl", "s(100000001,1,'sofa',n,1,0).\n", "where a word"),
    ],
)
def test_a_layout_that_is_not_understood_is_refused(name, content, said):
    with pytest.raises(InputError, match=said):
        read_synonyms(write(name, content))
