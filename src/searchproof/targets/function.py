"""A Python function as a target: `function(query, k)`, plain or async."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from inspect import Parameter, signature
from types import CoroutineType
from typing import Any

from searchproof.core.errors import InputError, TargetError
from searchproof.core.frameworks import Retriever, is_ranking
from searchproof.core.imports import load_function
from searchproof.core.loop import wait
from searchproof.core.search import Answer, Query, VectorQuery
from searchproof.core.wording import clip, listed
from searchproof.targets.counts import CountsReader
from searchproof.targets.failures import raised
from searchproof.targets.hits import HitReader
from searchproof.targets.options import LocalOptions
from searchproof.targets.protocols import Target, is_async
from searchproof.targets.spec import TargetSpec


class FunctionOptions(LocalOptions, frozen=True, kw_only=True):
    function: Any  # "module:function", or from Python the function itself


@contextmanager
def open_function(spec: TargetSpec) -> Iterator[Target]:
    """The function gets text from the text proofs, and a numpy vector from a vector ramp."""
    options = spec.options(FunctionOptions)
    function = load_function(options.function, spec.root)
    parameters = _parameters(function)
    offset = parameters.get("offset")
    if offset and offset.default is Parameter.empty:
        function = _from_the_start(function)
    search = _searching(function, HitReader(options.fields, counts=CountsReader(options)))
    takes_any = any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters.values())
    unless_named = None if takes_any else False  # `**params` might ignore an offset
    text = partial(_without_params, search, spec.name) if isinstance(function, Retriever) else search
    yield Target(spec.name, options, text=text, vectors=search, pages=True if offset else unless_named, has_counts=True)


def _without_params(search: Callable[[Query], Answer], name: str, query: Query) -> Answer:
    if query.params:
        raise InputError(
            f"the retriever {name} takes no parameters, so {listed(query.params)} would not be sent.",
            "Wrap it in a function that takes the query, k and those keywords.",
        )
    return search(query)


def _parameters(function: Callable[..., Any]) -> Mapping[str, Parameter]:
    try:
        return signature(function).parameters
    except (TypeError, ValueError):  # native code need not say
        return {}


def _from_the_start(function: Callable[..., Any]) -> Callable[..., Any]:
    """Gives a default to a function that needs an offset. A partial of an async object would no longer look async."""
    is_plain_function = inspect.isroutine(function) or not is_async(function)
    return partial(function if is_plain_function else function.__call__, offset=0)  # type: ignore[operator]


def _searching(function: Callable[..., Any], reader: HitReader) -> Callable[[Query | VectorQuery], Any]:
    """Wraps the function as a search. It does not use `users_code`, which costs more than a quick function does."""

    def search(query: Query | VectorQuery) -> Answer:
        try:
            result = _call(function, query)
            # A lambda or a decorator around an async function looks plain until it is called.
            return _read(wait(result) if type(result) is CoroutineType else result, reader)
        except BaseException as error:
            raise raised(error) from None

    async def search_async(query: Query | VectorQuery) -> Answer:
        try:
            return _read(await _call(function, query), reader)
        except BaseException as error:
            raise raised(error) from None

    return search_async if is_async(function) else search


def _call(function: Callable[..., Any], query: Query | VectorQuery) -> Any:
    if isinstance(query, Query):
        if query.offset:
            return function(query.text, query.k, **(query.params or {}), offset=query.offset)
        return function(query.text, query.k, **query.params) if query.params else function(query.text, query.k)
    given = {"ef_search": query.ef_search, "filter": query.filter}
    return function(query.vector, query.k, **{name: value for name, value in given.items() if value is not None})


def _read(result: Any, reader: HitReader) -> Answer:
    if type(result) is not list:
        if isinstance(result, Mapping):
            return reader.reply(dict(result))
        if not is_ranking(result):
            raise TargetError("bad-reply", f"the function returned {clip(repr(result), 80)}, not a list.")
    return Answer(reader.hits(result))
