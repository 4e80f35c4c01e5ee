"""OpenSearch: text, and kNN over a `knn_vector` field. `--ef-search` sets `ef_search`."""

from collections.abc import Mapping
from typing import Any

from searchproof.core.search import VectorQuery
from searchproof.targets.engines.base.elastic import Elastic, too_few_for_a_graph

_SETTINGS = "_settings/index.knn.advanced.*?include_defaults=true&flat_settings=true"
_SCANNED_VALUES = 2_048_000  # the k-NN plug-in scans what passes a filter if its vectors hold no more numbers


class OpenSearch(Elastic):
    vector_type = "knn_vector"
    spaces = {"cosinesimil": "cosine", "l2": "l2", "innerproduct": "dot"}

    def vector_shape(self, mapping: Mapping[str, Any]) -> tuple[int | None, str]:
        space = mapping.get("space_type") or mapping.get("method", {}).get("space_type")
        if "model_id" in mapping:  # the distance is then the trained model's, and the mapping does not show it
            return mapping.get("dimension"), space or f"the model {mapping['model_id']}"
        return mapping.get("dimension"), space or ("hamming" if mapping.get("data_type") == "binary" else "l2")

    def why_scanned(self, query: VectorQuery, rows: int, matching: int) -> str | None:
        mapping = self.vector_mapping()
        if mapping.get("method", {}).get("engine") == "lucene":
            return too_few_for_a_graph(matching, max(query.k, query.ef_search or 0), "the number of candidates")
        graph_from = self._setting("approximate_threshold", 0)
        if graph_from < 0 or rows < graph_from:
            return (
                f"The largest segment has {rows:,} vectors, and approximate_threshold is {graph_from:,}. "
                "So OpenSearch has built no graph, and every search is an exact scan."
            )
        most = self._setting("filtered_exact_search_threshold", -1)
        most = max(query.k, most if most >= 0 else _SCANNED_VALUES // len(query.vector))
        if not query.filter or matching > most:
            return None
        return (
            f"About {matching:,} vectors of the largest segment pass the filter. "
            f"Up to {most:,}, OpenSearch makes an exact scan, and does not use its graph."
        )

    def _setting(self, name: str, usual: int) -> int:
        indexes = self.statistics(f"{self.collection_url}/{_SETTINGS}") or {}
        index: Mapping[str, Any] = next(iter(indexes.values()), {})
        return int((index.get("defaults", {}) | index.get("settings", {})).get(f"index.knn.advanced.{name}", usual))

    def new_index(self, dim: int, space: str) -> tuple[dict[str, Any], dict[str, Any]]:
        version = self.version() if space == "cosinesimil" else None
        engine = "lucene" if version and version < (2, 19) else "faiss"  # which has had the cosine only since then
        method = {"name": "hnsw", "engine": engine, "space_type": space, "parameters": self.options.hnsw}
        return {"settings": {"index": {"knn": True}}}, {"type": self.vector_type, "dimension": dim, "method": method}

    def vector_body(self, query: VectorQuery) -> dict[str, Any]:
        knn: dict[str, Any] = {"vector": query.vector, "k": query.k}
        if query.ef_search:
            knn["method_parameters"] = {"ef_search": query.ef_search}
        if query.filter:
            knn["filter"] = {"bool": {"filter": self.terms(query.filter)}}
        return {"query": {"knn": {self.vector_field(): knn}}} | ({} if self.wants_documents else {"_source": False})
