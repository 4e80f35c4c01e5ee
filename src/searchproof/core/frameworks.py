"""LangChain's and LlamaIndex's retrievers and documents, known by their attributes. Neither is imported."""

import hashlib
import re
from collections.abc import Callable, Mapping
from typing import Any

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SOURCES = ("source", "file_path", "file_name")


class Retriever:
    """A retriever as a search function. It stands as it was set up, so it gives no more hits than its own k."""

    def __init__(self, retriever: Any) -> None:
        self._retrieve = getattr(retriever, "retrieve", None) or retriever.invoke
        self.__module__, self.__name__ = type(retriever).__module__, type(retriever).__name__
        self.__qualname__ = self.__name__

    def __call__(self, query: str, k: int) -> Any:
        found = self._retrieve(query)
        return list(found)[:k] if is_ranking(found) else found  # a chain has `invoke` too, and may return anything


def is_ranking(value: object) -> bool:
    """Text, mappings and pydantic's models, such as a chat message, can be iterated too, and a set has no order."""
    is_other = isinstance(value, str | bytes | Mapping | set | frozenset) or hasattr(type(value), "model_fields")
    return hasattr(value, "__iter__") and not is_other


def as_search(value: object) -> Callable[..., Any] | None:
    """Returns a function as it is, and a retriever as a function. Returns None for anything else."""
    if callable(value):
        return value
    is_retriever = any(callable(getattr(value, method, None)) for method in ("retrieve", "invoke"))
    return Retriever(value) if is_retriever else None


def document_fields(value: Any) -> dict[str, Any] | None:
    """Returns a document's metadata with its id, text, source and score. Returns None if it is no document."""
    node = getattr(value, "node", value)
    if isinstance(getattr(node, "page_content", None), str):
        text, own_id = node.page_content, getattr(node, "id", None)
    elif hasattr(node, "get_content") and hasattr(node, "node_id"):
        text, own_id = node.get_content(), node.node_id
    else:
        return None
    metadata = dict(getattr(node, "metadata", None) or {})
    source = next(filter(None, map(metadata.get, _SOURCES)), None) or getattr(node, "ref_doc_id", None)
    fields = {"metadata": metadata, **metadata, "text": text} | ({"source": source} if source else {})
    if own_id is None or _UUID.fullmatch(str(own_id)):  # the framework made that one up
        own_id = metadata.get("id", own_id)
    if (score := getattr(value, "score", None)) is not None:
        fields["score"] = score
    return fields | {"id": id_from_text(fields) if own_id is None else own_id}


def hit_fields(value: Any) -> dict[str, Any] | None:
    """As `document_fields`, but only the retriever gives a score. One in the metadata may be a rating."""
    fields = document_fields(value)
    if fields and getattr(value, "score", None) is None:
        fields.pop("score", None)
    return fields


def id_from_text(fields: Mapping[str, Any]) -> str:
    """Returns an id for a passage that has none, which is the same wherever the passage is."""
    text = f"{fields.get('source')}\0{fields['text']}".encode(errors="replace")
    return hashlib.blake2b(text, digest_size=6).hexdigest()
