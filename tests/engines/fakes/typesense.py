import json
import re

from tests.engines.fakes.base import Fake, Refused, Shelf, route

BEST_MATCH = 578730123365187705  # beyond what a float holds exactly


class FakeTypesense(Fake):
    @route("GET", "/health", gives="Health")
    def health(self, seen):
        return {"ok": True}

    @route("GET", "/collections")
    def collections(self, seen):
        return [self.collection(seen, name) for name in self.shelves]

    @route("POST", "/collections")
    def create(self, seen):
        self.shelves[seen.json["name"]] = Shelf(seen.json)
        return seen.json

    @route("GET", r"/collections/(\w+)", gives="Collection")
    def collection(self, seen, name):
        return self.shelf(name).settings | {"num_documents": len(self.shelf(name).documents), "created_at": 0}

    @route("POST", r"/collections/(\w+)/documents")
    def add(self, seen, name):
        self.shelf(name).documents[seen.json["id"]] = seen.json
        return seen.json

    @route("GET", r"/collections/(\w+)/documents/export")
    def export(self, seen, name):
        return "\n".join(map(json.dumps, self.shelf(name).documents.values())).encode()

    @route("GET", r"/collections/(\w+)/documents/search", takes="Search", gives="Found")
    def search(self, seen, name):
        return self._result(name, seen.query)

    @route("POST", "/multi_search", takes="MultiSearch")
    def multi_search(self, seen):
        [asked] = seen.json["searches"]
        try:
            return {"results": [self._result(asked["collection"], asked)]}
        except Refused as refusal:
            return {"results": [{"code": refusal.args[0], "error": refusal.args[1]}]}

    def _result(self, name, asked):
        shelf, size, page = self.shelf(name), int(asked.get("per_page", 10)), int(asked.get("page", 1))
        conditions = [re.fullmatch(r"(\w+):=`([^`]*)`", asked["filter_by"])] if "filter_by" in asked else []
        if not all(conditions):
            raise Refused(400, "the filter is malformed")
        found = shelf.matching(asked["q"], asked["query_by"].split(","), [c.groups() for c in conditions], True)
        found = shelf.browsing([c.groups() for c in conditions]) if asked["q"] == "*" else found
        hits = [{"document": shelf.documents[key], "highlight": {}, "text_match": BEST_MATCH + n} for key, n in found]
        return {
            "found": len(hits),
            "out_of": len(shelf.documents),
            "page": page,
            "request_params": {"collection_name": name, "q": asked["q"], "per_page": size},
            "search_time_ms": 1,
            "search_cutoff": False,
            "hits": hits[int(asked.get("offset", (page - 1) * size)) :][:size],
        }
