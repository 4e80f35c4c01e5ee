"""Elasticsearch: text, and kNN over a `dense_vector` field. `--ef-search` sets `num_candidates`."""

from collections.abc import Mapping
from typing import Any

from searchproof.core.search import VectorQuery
from searchproof.targets.engines.base.elastic import Elastic


class Elasticsearch(Elastic):
    key_in = ("Authorization", "ApiKey ")
    vector_type = "dense_vector"
    spaces = {"cosine": "cosine", "l2_norm": "l2", "max_inner_product": "dot", "dot_product": "dot"}

    def vector_shape(self, mapping: Mapping[str, Any]) -> tuple[int | None, str]:
        return mapping.get("dims"), mapping.get("similarity", "cosine")

    def new_index(self, dim: int, space: str) -> tuple[dict[str, Any], dict[str, Any]]:
        graph = {"index_options": {"type": "hnsw"} | self.options.hnsw} if self.options.hnsw else {}
        return {}, {"type": self.vector_type, "dims": dim, "index": True, "similarity": space} | graph

    def vector_body(self, query: VectorQuery) -> dict[str, Any]:
        knn = {"field": self.vector_field(), "query_vector": query.vector, "k": query.k}
        if query.ef_search:
            knn["num_candidates"] = max(query.k, query.ef_search)
        if query.filter:
            knn["filter"] = self.terms(query.filter)  # inside knn, it applies during the search and not after
        return {"knn": knn} | ({} if self.wants_documents else {"_source": False})

    def vector_field_request(self, field: str) -> dict[str, Any]:
        return {"fields": [field]} if field else {}  # since 9.2, vectors are left out of _source
