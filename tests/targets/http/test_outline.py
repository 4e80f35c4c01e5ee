"""The load generator decodes only a reply's outline, and must still agree with the ordinary reader."""

import json

import pytest

from searchproof.core.errors import TargetError
from searchproof.runner.open_loop.replies import ReplyReader
from searchproof.runner.open_loop.samples import SampleBuffer
from searchproof.targets.http.outline import Outline
from tests.engines.helpers import opened
from tests.support.web import web_server

SHARDS = {"total": 4, "successful": 4, "skipped": 2, "failed": 0}


def elastic(ids, **more):
    return {
        "_shards": SHARDS,
        "hits": {"hits": [{"_id": n, "_score": 1.0, "_source": {"sku": f"s{n}"}} for n in ids]},
    } | more


def solr(ids, **header):
    return {"responseHeader": header, "response": {"docs": [{"id": n} for n in ids]}}


def typesense(ids, **more):
    return {"hits": [{"document": {"id": n}} for n in ids]} | more


@pytest.mark.parametrize(
    ("path", "document"),
    [
        ("$[*].id", [{"id": 7}, {"id": "b"}]),
        (
            "$.data[1]['the hits'][*].a.b",
            {"data": [{"the hits": []}, {"the hits": [{"a": {"b": 7}}, {"a": {"b": "b"}}]}]},
        ),
        ("$.ids[0][*]", {"ids": [[7, "b"]], "other": {"ids": 1}}),
    ],
)
def test_plain_paths_are_decoded(path, document):
    decoder = Outline(path, ["$.partial"]).decoder()
    assert decoder.ids(decoder.decode(json.dumps(document).encode())) == ["7", "b"]


@pytest.mark.parametrize("path", ["$..id", "$.a[?@.b][*].id", "$.a[*].b[*].id"])
def test_other_paths_are_left_to_the_ordinary_reader(path):
    assert Outline(path).decoder() is None


@pytest.mark.parametrize(
    ("kind", "keys", "reply", "troubled", "prefix"),
    [
        ("opensearch", {}, elastic, elastic("ab", timed_out=True), ""),
        ("opensearch", {}, elastic, elastic("ab", _shards=SHARDS | {"successful": 3}), ""),
        ("elasticsearch", {"fields": {"id": "sku"}}, elastic, elastic("ab", _clusters={"failed": 1}), "s"),
        ("solr", {"fields": {"id": "id"}}, solr, solr("ab", partialResults=True), ""),
        ("typesense", {}, typesense, typesense("ab", search_cutoff=True), ""),
    ],
)
def test_new_ids_are_read_without_the_adapter_and_a_flag_never_is(kind, keys, reply, troubled, prefix):
    with web_server(lambda seen: (404, {})) as url, opened(f"{kind}+{url}/books", **keys) as target:
        buffer = SampleBuffer(1)
        reader = ReplyReader(target.text_search(), buffer, 1)
        first, second = (reader.index_of(200, json.dumps(reply(ids)).encode()) for ids in ("ab", "cd"))
        assert [hit.id for hit in buffer.replies[second].hits] == [f"{prefix}c", f"{prefix}d"]
        assert buffer.replies[second].hits[0].score is None and first != second
        with pytest.raises(TargetError):
            reader.index_of(200, json.dumps(troubled).encode())


def test_a_ranking_that_was_seen_whole_still_fails_when_it_comes_with_a_flag():
    with web_server(lambda seen: (404, {})) as url, opened(f"opensearch+{url}/books") as target:
        buffer = SampleBuffer(1)
        reader = ReplyReader(target.text_search(), buffer, 1)
        indexes = [reader.index_of(200, json.dumps(elastic(ids)).encode()) for ids in ("ab", "cd", "dc", "cd", "ab")]
        assert indexes == [0, 1, 2, 1, 0]
        assert list(map(buffer.replies.ids, range(3))) == [["a", "b"], ["c", "d"], ["d", "c"]]
        with pytest.raises(TargetError):
            reader.index_of(200, json.dumps(elastic("cd", timed_out=True)).encode())
