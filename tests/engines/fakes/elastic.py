import json
import re

from tests.engines.fakes.base import Fake, Refused, Shelf, route

SHARDS = {"total": 1, "successful": 1, "skipped": 0, "failed": 0}
_SPACES = {"cosine": "cosine", "cosinesimil": "cosine", "l2_norm": "l2", "l2": "l2"}


class FakeElasticsearch(Fake):
    def __init__(self):
        super().__init__()
        self._pending, self._scrolls = [], {}

    @route("GET", "/")
    def about(self, seen):
        return {"version": {"number": "9.5.1"}, "tagline": "You Know, for Search"}

    @route("GET", "/_cat/indices", gives="Indices")
    def indices(self, seen):
        return [{"index": name} for name in [".security", *self.shelves]]

    @route("PUT", r"/(\w+)", takes="Create")
    def create(self, seen, name):
        self.shelves[name] = Shelf(seen.json["mappings"]["properties"])
        return {"acknowledged": True, "index": name}

    @route("GET", r"/(\w+)/_mapping", gives="Mapping")
    def mapping(self, seen, name):
        return {f"{name}-000001": {"mappings": {"properties": self.shelf(name).settings}}}  # as for an alias

    @route("POST", r"/(\w+)/_bulk", gives="Bulk")
    def bulk(self, seen, name):
        lines, items = map(json.loads, seen.body.splitlines()), []
        field, dim, _ = self._vector_field(self.shelf(name))
        for action in lines:
            self.typed.append(("BulkAction", action))
            if "delete" in action:
                key = action["delete"]["_id"]
                status, result = (200, "deleted") if key in self.shelf(name).documents else (404, "not_found")
                items.append({"delete": {"_index": name, "_id": key, "status": status, "result": result}})
                self._pending.append((self.shelf(name), key, None, None))
                continue
            source = next(lines)
            item = {"_index": name, "_id": action["index"]["_id"], "status": 201}
            if field and len(source[field]) != dim:
                item |= {"status": 400, "error": {"type": "mapper_parsing_exception", "reason": "wrong dimension"}}
            else:
                self._pending.append((self.shelf(name), item["_id"], source, source.get(field)))
            items.append({"index": item})
        return {"took": 1, "errors": any("error" in item.get("index", {}) for item in items), "items": items}

    @route("POST", r"/(\w+)/_refresh")
    def refresh(self, seen, name):
        while self._pending:
            shelf, key, shelf.documents[key], shelf.vectors[key] = self._pending.pop(0)
            if shelf.documents[key] is None:
                shelf.delete(key)
        return {"_shards": SHARDS}

    @route("POST", r"/(\w+)/_count", takes="Count", gives="Counted")
    def count(self, seen, name):
        wanted = _terms(seen.json["query"].get("bool", {}).get("filter", []))
        return {"count": len(self.shelf(name).having(wanted)), "_shards": SHARDS}

    @route("GET", r"/(\w+)/_segments")
    def segments(self, seen, name):
        shard = {"segments": {"_0": {"num_docs": len(self.shelf(name).documents)}}}
        return {"indices": {name: {"shards": {"0": [shard]}}}}

    @route("POST", r"/(\w+)/_search", takes="Search", gives="Found")
    def search(self, seen, name):
        shelf, body = self.shelf(name), seen.json
        if knn := self._knn(body):
            vector, k, filters = knn
            distance = self._vector_field(shelf)[2]
            found = [(key, _lucene(each, distance)) for key, each in shelf.nearest(vector, distance, _terms(filters))]
            found = found[:k]
        elif "query" in body:
            clauses = body["query"].get("bool", {"must": [body["query"]]})
            must, wanted = clauses["must"][0], _terms(clauses.get("filter", []))
            found = shelf.browsing(wanted) if "match_all" in must else shelf.matching(*_text(must, shelf), wanted)
        else:
            found = [(key, 0.0) for key in shelf.documents]
        hits, size = [self._hit(shelf, name, key, score, body) for key, score in found], body.get("size", 10)
        if "scroll" not in seen.query:
            return _page(hits[body.get("from", 0) :][:size], len(hits))
        self._scrolls[name] = [hits[start : start + size] for start in range(size, len(hits), size)]
        return _page(hits[:size], len(hits)) | {"_scroll_id": name}

    @route("POST", "/_search/scroll", takes="Scroll", gives="Found")
    def scroll(self, seen):
        pages = self._scrolls[seen.json["scroll_id"]]
        return _page(pages.pop(0) if pages else []) | {"_scroll_id": seen.json["scroll_id"]}

    @route("DELETE", "/_search/scroll", takes="ClearScroll")
    def clear_scroll(self, seen):
        return {"succeeded": True, "num_freed": 1}

    def _knn(self, body):
        knn = body.get("knn")
        return knn and (knn["query_vector"], knn["k"], knn.get("filter", []))

    def _vector_field(self, shelf):
        for name, each in shelf.settings.items():
            if each["type"].endswith("_vector"):
                space = each.get("similarity") or each["method"]["space_type"]
                return name, each.get("dims") or each["dimension"], _SPACES.get(space, "dot")
        return None, None, None

    def _hit(self, shelf, name, key, score, body):
        hit, document = {"_index": name, "_id": key, "_score": score}, shelf.documents[key]
        if (source := body.get("_source", {})) is not False:
            left_out = [*source.get("excludes", ()), self._never_in_source(shelf)]
            hit["_source"] = {field: value for field, value in document.items() if field not in left_out}
        return hit | ({"fields": {field: document[field] for field in body["fields"]}} if "fields" in body else {})

    def _never_in_source(self, shelf):
        return self._vector_field(shelf)[0]


class FakeOpenSearch(FakeElasticsearch):
    @route("GET", "/")
    def about(self, seen):
        return {"version": {"distribution": "opensearch", "number": "3.5.0"}}

    def _knn(self, body):
        for knn in body.get("query", {}).get("knn", {}).values():
            return knn["vector"], knn["k"], knn.get("filter", {"bool": {"filter": []}})["bool"]["filter"]
        return None

    def _never_in_source(self, shelf):
        return None


def _text(clause, shelf):
    [(kind, asked)] = clause.items()
    if kind == "query_string" and re.search(
        r'[-+!(){}\[\]^"~*?:/\\]|\b(AND|OR|NOT)\b', re.sub(r"\\.", "", asked["query"])
    ):
        raise Refused(400, "the query was read as syntax")
    return re.sub(r"\\(.)", r"\1", asked["query"]), asked.get("fields", list(shelf.settings))


def _terms(filters):
    wanted = [(kind, *pair) for clause in filters for kind, fields in clause.items() for pair in fields.items()]
    if any(kind != {list: "terms", dict: "range"}.get(type(value), "term") for kind, _, value in wanted):
        raise Refused(400, "the filter is malformed")
    return [(name, value) for _, name, value in wanted]


def _lucene(similarity, distance):
    if distance == "dot":
        return similarity + 1 if similarity >= 0 else 1 / (1 - similarity)
    return (1 + similarity) / 2 if distance == "cosine" else 1 / (1 + similarity**2)


def _page(hits, matches=None):
    total = {"value": matches or len(hits), "relation": "eq"}
    found = {"total": total, "max_score": max((hit["_score"] for hit in hits), default=0.0), "hits": hits}
    return {"took": 1, "timed_out": False, "_shards": SHARDS, "hits": found}
