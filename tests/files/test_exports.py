"""Files as test collections, engines, shops and analytics tools write them. Each sample was written for this test."""

import json
from pathlib import Path

import pytest

from searchproof import InputError, evaluate
from searchproof.files.context import reading_files
from searchproof.files.corpus import CorpusSource, read_corpus
from searchproof.files.queries import QueryColumns, read_queries
from searchproof.files.questions import read_questions
from searchproof.files.trec.qrels import qrels_table, read_qrels
from tests.support.cli import searchproof
from tests.support.files import write, write_jsonl


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


TOPICS = {
    "topics.sgml": """
        <top>
        <num> Number: 051
        <title> Topic: salt &amp; pepper
        <desc> Description:
        Where do they
        come from?
        </top>

        <top>
        <num> Number: 302 <title> tide tables
        <desc> Description: When is high water?
        </top>
        """,
    "topics.xml": """
        <?xml version="1.0"?>
        <topics>
          <!-- <topic number="9"><query>withdrawn</query></topic> -->
          <topic number="51"><query><![CDATA[salt & pepper]]></query><desc>Where do they come from?</desc></topic>
          <topic number="302"><query>tide
            tables</query><desc>When is high water?</desc></topic>
        </topics>
        """,
    "cran.qry": ".I 051\n.W\nsalt &\npepper\n.I 302\n.W\ntide tables\n.I 0\n",
}


@pytest.mark.parametrize("name", TOPICS)
def test_topics_are_read_by_their_numbers(name):
    queries = read_queries(write(name, TOPICS[name]))
    assert {query.id: query.text for query in queries} == {"51": "salt & pepper", "302": "tide tables"}


@pytest.mark.parametrize("name", ["topics.sgml", "topics.xml"])
def test_another_part_of_a_topic_can_be_the_query(name):
    queries = read_queries(write(name, TOPICS[name]), named=QueryColumns(text="desc"))
    assert [query.text for query in queries] == ["Where do they come from?", "When is high water?"]


def test_a_plain_list_with_a_tag_in_it_is_still_a_plain_list():
    assert len(read_queries(write("q.txt", "<b>bold</b> type\nred hat\nblue hat\n"))) == 3


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("shop.xml", "<shop><item>hat</item></shop>", "no <top>, <topic> or <DOC>"),
        ("q.jsonl", lines({"query": ["hat", "cap"]}, {"query": ["tie"]}), "list of 2 values"),
        ("q.jsonl", lines({"title": "Hat", "price": 3}, {"title": "Cap", "price": 4}), "title, price"),
        ("q.json", json.dumps({"easy": [{"query": "hat"}], "hard": [{"query": "cap"}]}), "easy, hard"),
        ("topics", "<top>\n<num> 1\n<title> hat\n", "never closed"),
        ("topics", "<top>\n<title> hat\n</top>\n", "no number"),
        ("q.yaml", "queries:\n  - hat\n", "YAML"),
        ("q.jsonl", lines({"query": {"match": {"title": "hat"}}}, {"query": "cap"}), "query.match.title"),
        ("q.csv", "Phrase,Visits\nhat,3\n", "Phrase, Visits"),
    ],
)
def test_a_layout_that_is_not_understood_is_refused_with_what_was_seen(name, content, said):
    with pytest.raises(InputError, match=said):
        read_queries(write(name, content))


_UBI = {"client_id": "c", "query": '{"match_all": {}}'}
LOGS = {
    "search-console.csv": 'Top queries,Clicks,Impressions,CTR,Position\nred hat,9,"1,200",1%,2.5\ncap,1,3,33%,1\n',
    "ga4.csv": "# ------\n# Site search\n# ------\n\nSearch term,Event count\n(not set),70\nred hat,1200\ncap,3\n",
    "with-total.csv": "Search term,Event count\nred hat,1200\ncap,3\nTotal,1203\n",
    "algolia.json": json.dumps(
        {"searches": [{"search": q, "count": n, "nbHits": 4} for q, n in [("red hat", 1200), ("", 5), ("cap", 3)]]}
    ),
    "algolia.csv": "search,count,nbHits,withFilterCount\nred hat,1200,4,2\ncap,3,0,0\n",
}
LISTS = {
    "ragas.jsonl": lines(*({"user_input": q, "reference": "Yes."} for q in ("red hat", "cap"))),
    "query-set.json": json.dumps({"name": "s", "querySetQueries": [{"queryText": "red hat"}, {"queryText": "cap"}]}),
    "lists.json": json.dumps({"name": "s", "questions": ["red hat", "cap"], "truths": ["Aisle 1.", "Aisle 2."]}),
    "pandas.json": json.dumps({"query": {"0": "red hat", "1": "cap"}, "note": {"0": "", "1": ""}}),
    "llama-index.json": json.dumps({"queries": {"a": "red hat", "b": "cap"}, "corpus": {"d": "Hats."}}),
    "passages.jsonl": lines(*({"text": "A passage.", "question": q} for q in ("red hat", "cap"))),
    "ubi.jsonl": lines(*(_UBI | {"user_query": q} for q in ("red hat", "cap"))),
    "ubi-dump.jsonl": lines(*({"_id": q, "_source": _UBI | {"user_query": q}} for q in ("red hat", "cap"))),
}


@pytest.mark.parametrize("name", LOGS)
def test_a_search_log_is_read_with_its_counts(name):
    queries = read_queries(write(name, LOGS[name]))
    assert [(query.text, query.count) for query in queries] == [("red hat", 1200), ("cap", 3)]


def test_a_search_for_the_word_total_is_a_query():
    assert len(read_queries(write("ga4.csv", "Search term,Event count\nred hat,1200\ncap,3\ntotal,2\n"))) == 3


@pytest.mark.parametrize("name", LISTS)
def test_an_exported_query_set_is_read(name):
    assert [query.text for query in read_queries(write(name, LISTS[name]))] == ["red hat", "cap"]


def test_a_named_list_gives_a_query_for_each_member():
    path = write("set.json", json.dumps({"asks": ["hat", "cap"], "counts": [5, 2], "queries": ["other"]}))
    queries = read_queries(path, named=QueryColumns("asks"))
    assert [(query.text, query.count) for query in queries] == [("hat", 5), ("cap", 2)]


_QAS = [
    {"id": "a", "question": "When?", "answers": [{"text": text, "answer_start": 3} for text in ("at six", "six")]},
    {"id": "b", "question": "Why?", "answers": [], "is_impossible": True, "plausible_answers": [{"text": "so"}]},
]
_ARTICLES = [{"title": "Ferry", "paragraphs": [{"context": "Go at six.", "qas": [one]}]} for one in _QAS]
_FLAT = [
    {"title": "Ferry", "question": "When?", "answers": {"text": ["at six", "six"], "answer_start": [3, 6]}},
    {"title": "Ferry", "question": "Why?", "answers": {"text": [], "answer_start": []}},
]
QUESTIONS = {
    "squad.json": json.dumps({"version": "2.0", "data": _ARTICLES}),
    "articles.json": json.dumps(_ARTICLES),
    "mrqa.jsonl": lines({"header": {"dataset": "x"}}, {"context": "Go at six.", "qas": _QAS}),
    "hugging-face.jsonl": lines(*_FLAT),
    "rows-api.json": json.dumps({"features": [{"name": "question"}], "rows": [{"row": row} for row in _FLAT]}),
    "hugging-face.csv": "question,answers\n"
    """When?,"{'text': array(['at six', 'six'], dtype=object), 'answer_start': array([3, 6], dtype=int32)}"\n"""
    """Why?,"{'text': array([], dtype=object), 'answer_start': array([], dtype=int32)}"\n""",
    "numpy.csv": "question,answers\nWhen?,['at six' 'six']\nWhy?,[]\n",
    "lists.json": json.dumps({"questions": ["When?", "Why?"], "answers": [["at six", "six"], []]}),
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_questions_are_read_with_their_answers(name):
    path = write(name, QUESTIONS[name])
    assert [(one.query.text, one.answers) for one in read_questions(path)] == [
        ("When?", ("at six", "six")),
        ("Why?", ()),
    ]
    assert [query.text for query in read_queries(path)] == ["When?", "Why?"]


def test_a_generated_answer_is_not_taken_for_a_passage():
    row = {"question": "When?", "answer": "It goes at six.", "contexts": ["Go at six."], "ground_truth": "At six."}
    with pytest.raises(InputError, match="no answers"):
        read_questions(write_jsonl("ragas.jsonl", [row, row]))


def test_any_column_or_path_can_be_named_as_the_query_and_its_count():
    write_jsonl("q.jsonl", [{"event": {"typed": "hat"}, "n": 1.2}, {"event": {"typed": "cap"}, "n": 7}])
    queries = read_queries(Path("q.jsonl"), named=QueryColumns("event.typed", "n"))
    assert [(query.text, query.count) for query in queries] == [("hat", 1.2), ("cap", 7)]


_HITS = [
    {"_index": "shop", "_id": "a7", "_source": {"id": 1, "name": {"en": "red hat"}}},
    {"_index": "shop", "_id": "b8", "_source": {"id": 2, "name": {"en": "blue cap"}}},
]
CORPORA = {
    "bulk.ndjson": lines(*(line for hit in _HITS for line in ({"index": {"_id": hit["_id"]}}, hit["_source"]))),
    "bulk.json": json.dumps([line for hit in _HITS for line in ({"index": {"_id": hit["_id"]}}, hit["_source"])]),
    "dump.json": lines(*_HITS),
    "reply.json": json.dumps({"took": 1, "hits": {"total": {"value": 2}, "hits": _HITS}}, indent=1),
    "wrapped.json": json.dumps({"products": [hit["_source"] | {"id": hit["_id"]} for hit in _HITS]}),
}


@pytest.mark.parametrize("name", CORPORA)
def test_an_engines_export_gives_the_ids_that_the_engine_returns(name):
    corpus = read_corpus(CorpusSource(write(name, CORPORA[name]), text_field="name.en"))
    assert (corpus.ids, corpus.texts) == (["a7", "b8"], ["red hat", "blue cap"])


def test_an_object_is_never_typed_as_a_query():
    with pytest.raises(InputError, match=r"name\.en"):
        read_corpus(CorpusSource(write("dump.json", CORPORA["dump.json"]), text_field="name"))


def test_a_products_variants_are_one_row_that_has_all_their_values():
    write("shop.csv", "Handle,Title,Option1 Value\nhat ,Red hat,S\nhat,,M\nhat,,\ncap,Blue cap,S\n")
    corpus = read_corpus(CorpusSource(Path("shop.csv"), "Handle", "Title", where=(("Option1 Value", ("M",)),)))
    assert (corpus.ids, corpus.texts, list(corpus.probed)) == (["hat", "cap"], ["Red hat", "Blue cap"], [0])


def test_two_products_with_one_id_are_still_refused():
    with pytest.raises(InputError, match="duplicate id"):
        read_corpus(CorpusSource(write("shop.csv", "Handle,Title\nhat,Red hat\nhat,Blue cap\n"), "Handle", "Title"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("rows.jsonl", lines({"text": "a", "tags": ["on sale", "new"]}, {"text": "b", "tags": ["renewed"]})),
        ("rows.csv", 'text,tags\na,"[""on sale"", ""new""]"\nb,"[""renewed""]"\n'),
        ("rows.csv", "text,tags\na,\"['on sale', 'new']\"\nb,['renewed']\n"),
    ],
)
def test_where_matches_a_member_of_a_list(name, content):
    assert list(read_corpus(CorpusSource(write(name, content), where=(("tags", ("new",)),))).probed) == [0]


def test_a_typed_value_is_not_parsed_again():
    write_jsonl("rows.jsonl", [{"text": "a", "store": "7"}, {"text": "b", "store": '["x"]'}])
    corpus = read_corpus(CorpusSource(Path("rows.jsonl"), param_fields=("store",)))
    assert [corpus.params_of(row) for row in (0, 1)] == [{"store": "7"}, {"store": '["x"]'}]


JUDGMENTS = {
    "quepid.json": {"queries": [{"query": "hat", "ratings": {"a": 2, "b": 0}}]},
    "quepid-case.json": {
        "case_name": "shop",
        "queries": [{"query_text": "hat", "ratings": [{"doc_id": "a", "rating": 2}, {"doc_id": "b", "rating": 0}]}],
    },
    "quepid-book.json": {
        "name": "shop",
        "query_doc_pairs": [
            {"query_text": "hat", "doc_id": "a", "position": 1, "judgements": [{"rating": n} for n in (3, 2, 0)]},
            {"query_text": "hat", "doc_id": "b", "judgements": [{"rating": 0}, {"rating": None, "unrateable": True}]},
            {"query_text": "hat", "doc_id": "c", "judgements": []},
        ],
    },
    "opensearch.json": {
        "type": "IMPORT_JUDGMENT",
        "judgmentRatings": [
            {"query": "hat", "ratings": [{"docId": "a", "rating": "2.000"}, {"docId": "b", "rating": "0.000"}]}
        ],
    },
    "rre.json": {
        "query_groups": [
            {
                "queries": [{"placeholders": {"$query": "hat"}}],
                "relevant_documents": {"a": {"gain": 2}, "b": {"gain": 0}},
            }
        ]
    },
    "rre-by-grade.json": {
        "topics": [{"queries": [{"placeholders": {"$query": "hat"}}], "relevant_documents": {"2": ["a"], "0": ["b"]}}]
    },
}


@pytest.mark.parametrize("name", JUDGMENTS)
def test_exported_judgments_are_read(name):
    assert read_qrels(write(name, json.dumps(JUDGMENTS[name], indent=1))) == {"hat": {"a": 2, "b": 0}}


@pytest.mark.parametrize(
    ("content", "grades", "texts"),
    [
        ("query,docid,Ann,bo@example.com\n1,a,3.0,1.0\n1,b,,0.0\n1,c,,\n", {"a": 2, "b": 0}, {"1": "1"}),
        (json.dumps({"queries": {"1": "hat"}, "corpus": {}, "relevant_docs": {"1": ["a"]}}), {"a": 1}, {"1": "hat"}),
        ("# qid:1: hat*1\n\n2\tqid:1\t# a\tA red hat\n0 qid:1 # b Cap\n", {"a": 2, "b": 0}, {"1": "hat"}),
        ("2.0 qid:1 # a red hat\n0.0 qid:1 # b red hat\n", {"a": 2, "b": 0}, {"1": "red hat"}),
        ("2 qid:1 1:0.5 2:1 #docid = a inc = 1\n0 qid:1 1:0 2:0 #docid = b inc = 1\n", {"a": 2, "b": 0}, {}),
        ("2 qid:1 # 7\n0 qid:1 # 8\n", {"7": 2, "8": 0}, {}),
        ("     1     28\t0\t0.000000\n     1     35\t0\t0.000000\n", {"28": 1, "35": 1}, {}),
        ("01 1410  0 0\n01 1572  0 0\n", {"1410": 1, "1572": 1}, {}),
    ],
)
def test_books_ranklib_and_smart_are_judgments(content, grades, texts):
    path = write("judgments", content)
    assert (read_qrels(path), qrels_table(path).texts) == ({"1": grades}, texts)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("2 qid:1 1:0.5 2:1\n", "document's id"),
        ("1 28;0;0\n1 35;0;0\n", "columns are not known"),
        ("query,docid,position\nhat,a,1\n", "no column of grade"),
    ],
)
def test_judgments_that_lack_a_part_are_refused(content, said):
    with pytest.raises(InputError, match=said):
        read_qrels(write("judgments", content))


@pytest.mark.parametrize("judgments", ["query,docid,rating\nsun hat,a,1\n", "71 0 a 1\n"])
def test_a_snapshot_is_a_run_by_its_queries_ids_or_texts(judgments):
    docs = [{"id": "x", "rated_only": True}, {"id": "b", "rated_only": False}, {"id": "a", "rated_only": False}]
    write("snapshot.json", json.dumps({"docs": {"71": docs}, "queries": [{"query_id": 71, "query_text": "sun hat"}]}))
    report = evaluate(write("judgments", judgments), runs=[Path("snapshot.json")], measures=["RR"])
    assert report.metrics["runs"]["snapshot.json"]["RR"] == 0.5


@pytest.mark.parametrize(
    ("content", "words", "grades"),
    [
        ("id\tquery_id\tproduct_id\tlabel\n0\tq\ta\tExact\n1\tq\tb\tIrrelevant\n2\tq\tc\tPartial\n", None, [2, 0, 1]),
        ("query_id,product_id,esci_label\nq,a,E\nq,b,I\nq,c,S\n", None, [3, 0, 2]),
        ("query_id,product_id,esci_label\nq,a,E\nq,b,I\nq,c,S\n", {"e": 1, "S": 0.1, "I": 0}, [1, 0, 0.1]),
    ],
)
def test_grades_may_be_words(content, words, grades):
    assert read_qrels(write("labels.csv", content), words=words) == {"q": dict(zip("abc", grades, strict=True))}


@pytest.mark.parametrize("words", [None, {"good": 1}])
def test_a_word_with_no_number_is_refused(words):
    with pytest.raises(InputError, match="--grades"):
        read_qrels(write("labels.csv", "query_id,doc_id,grade\nq,a,good\nq,b,poor\n"), words=words)


def test_windows_1252_is_said_to_be_assumed_and_another_encoding_can_be_named():
    Path("rows.csv").write_bytes("id,text\n1,żółta łódź\n2,kot\n".encode("cp1250"))
    heard = []
    with reading_files(None, heard.append):
        read_corpus(CorpusSource(Path("rows.csv")))
    assert len(heard) == 1 and "--encoding" in heard[0]
    found = searchproof("query", "żółta łódź", "--corpus", "rows.csv", "--encoding", "cp1250")
    assert "żółta łódź" in found.out and "Windows-1252" not in found.err


@pytest.mark.parametrize("codec", ["punycode", "idna", "unicode_escape", "base64"])
def test_a_codec_that_is_no_character_set_is_refused(codec):
    assert searchproof("query", "a", "--corpus", write("rows.csv", "text\na\n"), "--encoding", codec).code == 2


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("ascii_bytes", [65_535, 300_000])
def test_the_first_accent_may_come_late(encoding, ascii_bytes):
    Path("rows.txt").write_bytes(b"x" * (ascii_bytes - 4) + "\ncafé\n".encode(encoding))
    assert read_corpus(CorpusSource(Path("rows.txt"))).texts[-1] == "café"


def test_a_named_encoding_leaves_unicode_files_alone():
    assert read_corpus(CorpusSource(write("rows.csv", "text\nżółta\n"), encoding="cp1250")).texts == ["żółta"]
