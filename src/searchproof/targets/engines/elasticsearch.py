"""Elasticsearch: text, and kNN over a `dense_vector` field. `--ef-search` sets `num_candidates`."""

from collections.abc import Mapping
from typing import Any

from searchproof.core.errors import InputError
from searchproof.core.search import VectorQuery
from searchproof.targets.engines.base.elastic import Elastic, too_few_for_a_graph

_USUAL_CANDIDATES = 1.5  # for each hit that is asked for


class Elasticsearch(Elastic):
    key_in = ("Authorization", "ApiKey ")
    vector_type = "dense_vector"
    spaces = {"cosine": "cosine", "l2_norm": "l2", "max_inner_product": "dot", "dot_product": "dot"}

    def vector_shape(self, mapping: Mapping[str, Any]) -> tuple[int | None, str]:
        are_bits = mapping.get("element_type") == "bit"  # their l2_norm is the Hamming distance
        return mapping.get("dims"), "hamming" if are_bits else mapping.get("similarity", "cosine")

    def _flat_index(self) -> str | None:
        kind = self.vector_mapping().get("index_options", {}).get("type", "")
        return f"The vectors' index is of the type {kind}, so every search scans them all." if "flat" in kind else None

    def caveat(self) -> str | None:
        return self._flat_index() or super().caveat()

    def exact_scan(self, query: VectorQuery) -> str | None:
        return self._flat_index() or super().exact_scan(query)

    def why_scanned(self, query: VectorQuery, rows: int, matching: int) -> str | None:
        candidates = max(query.k, query.ef_search or round(_USUAL_CANDIDATES * query.k))
        return too_few_for_a_graph(matching, candidates, "num_candidates")

    def new_index(self, dim: int, space: str) -> tuple[dict[str, Any], dict[str, Any]]:
        tuning = self.options.hnsw
        graph = {"index_options": {"type": tuning.get("type") or self._usual_type(dim)} | tuning} if tuning else {}
        return {}, {"type": self.vector_type, "dims": dim, "index": True, "similarity": space} | graph

    def _usual_type(self, dim: int) -> str:
        """`index_options` must name a type, and plain `hnsw` would turn off the quantisation that is the default."""
        if (version := self.version()) is None:
            raise InputError(
                f"hnsw of the target {self.name} has no type, and the server's version, which decides it, is hidden.",
                'Add one, as in hnsw = { type = "int8_hnsw", m = 32 }.',
            )
        if version >= (9, 1) and dim >= 384:
            return "bbq_hnsw"
        return "int8_hnsw" if version >= (8, 14) else "hnsw"

    def vector_body(self, query: VectorQuery) -> dict[str, Any]:
        knn = {"field": self.vector_field(), "query_vector": query.vector, "k": query.k}
        if query.ef_search:
            knn["num_candidates"] = max(query.k, query.ef_search)
        if query.filter:
            knn["filter"] = self.terms(query.filter)  # inside knn, it applies during the search and not after
        return {"knn": knn} | ({} if self.wants_documents else {"_source": False})

    def vector_field_request(self, field: str) -> dict[str, Any]:
        return {"fields": [field]} if field else {}  # since 9.2, vectors are left out of _source
