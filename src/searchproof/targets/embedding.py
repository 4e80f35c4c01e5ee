"""`embed`: a user's function from text to a vector, which lets any vector target answer text."""

import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import structs

from searchproof.core.errors import InputError
from searchproof.core.imports import load_function
from searchproof.core.search import Answer, Query
from searchproof.core.threads import in_thread
from searchproof.core.wording import clip
from searchproof.targets.failures import users_code
from searchproof.targets.filter_fields import ROWS_WITHIN_A_SEARCH
from searchproof.targets.placeholders import EmbeddedQuery
from searchproof.targets.protocols import Target, is_async


def with_embedding(target: Target, reference: str, root: Path) -> Target:
    """The target, answering text by the vector that the function gives for it."""
    if target.vectors is None:
        raise InputError(
            f"the target {target.name} has embed, but does not search vectors.",
            "Remove embed, or put {vector} in its template.",
        )
    nearest: Callable[[EmbeddedQuery], Any] = target.vectors
    function = load_function(reference, root)
    lock = threading.Lock()  # a model need not be thread-safe

    # A vector search has no offset unless the user's template gives it one, so a page is cut from a deeper answer.
    own_offset = target.placeholders is not None and target.placeholders.pages

    def embed(query: Query) -> EmbeddedQuery:
        with users_code(), lock:
            given = function(query.text)
        return _with_vector(query, given, reference)

    async def embed_async(query: Query) -> EmbeddedQuery:
        if not is_async(function):
            return await in_thread(embed, query)
        with users_code():
            given = await function(query.text)
        return _with_vector(query, given, reference)

    def check_filter(query: Query) -> None:
        if target.store:
            target.store.require_fields(query.params or (), ROWS_WITHIN_A_SEARCH)

    def search(query: Query) -> Answer:
        answer = nearest(embed(_for_engine(query, own_offset)))
        if query.params and not answer.hits:
            check_filter(query)
        return _page(query, own_offset, answer)

    async def search_async(query: Query) -> Answer:
        embedded = await embed_async(_for_engine(query, own_offset))
        answer = await (nearest(embedded) if is_async(nearest) else in_thread(nearest, embedded))
        if query.params and not answer.hits:
            await in_thread(check_filter, query)
        return _page(query, own_offset, answer)

    text: Any = search_async if is_async(function) or is_async(nearest) else search
    by_distance_alone = target.true_ties or target.placeholders is None
    return replace(target, text=text, pages=True if own_offset else None, true_ties=by_distance_alone)


def _with_vector(query: Query, given: Any, reference: str) -> EmbeddedQuery:
    import numpy as np

    try:
        vector = np.atleast_1d(np.asarray(given, dtype=np.float32).squeeze())  # a batch of one will do
        if vector.ndim == 1 and vector.size > 1 and np.isfinite(vector).all():
            return EmbeddedQuery(vector, query.k, filter=query.params, text=query.text, offset=query.offset)
    except (TypeError, ValueError):
        pass
    raise InputError(
        f'{reference} gave {clip(repr(given), 80)} for "{clip(query.text, 60)}", which is not a vector.',
        "Have it take one text, and return one list of finite numbers.",
    )


def _for_engine(query: Query, own_offset: bool) -> Query:
    return query if own_offset else Query(query.text, query.offset + query.k, query.params)


def _page(query: Query, own_offset: bool, answer: Answer) -> Answer:
    start = 0 if own_offset else query.offset
    return structs.replace(answer, hits=answer.hits[start : start + query.k], total=None)  # it depends on k
