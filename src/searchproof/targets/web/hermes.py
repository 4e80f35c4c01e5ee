"""The Hermes agent's `web_search` tool, called live as the Python function that the user names."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from searchproof.core.errors import InputError, TargetError
from searchproof.core.imports import load_function
from searchproof.core.jsontext import parse_json
from searchproof.core.search import Answer, Query
from searchproof.core.wording import clip
from searchproof.targets.failures import WRONG_SHAPE, users_code
from searchproof.targets.function import FunctionOptions
from searchproof.targets.protocols import Target, is_async
from searchproof.targets.spec import TargetSpec
from searchproof.targets.web.provider import web_answer


@contextmanager
def open_hermes(spec: TargetSpec) -> Iterator[Target]:
    if "function" not in spec.table:
        raise InputError(
            f"the target {spec.name} does not say where Hermes' web_search tool is.",
            'Give its table a line such as function = "tools.web_tools:web_search_tool".',
        )
    options = spec.options(FunctionOptions)
    tool = load_function(options.function, spec.root)

    def search(query: Query) -> Answer:
        with users_code():
            return _read(tool(query.text, limit=query.k), query.k, options)

    async def search_async(query: Query) -> Answer:
        with users_code():
            return _read(await tool(query.text, limit=query.k), query.k, options)

    yield Target(spec.name, options, text=search_async if is_async(tool) else search)


def _read(returned: Any, k: int, options: FunctionOptions) -> Answer:
    try:
        envelope = parse_json(returned) if isinstance(returned, str) else returned
        if envelope.get("success") is not True:  # one of its failures has no flag at all
            raise TargetError("hermes", f"the tool failed: {clip(str(envelope.get('error') or envelope))}")
        rows = envelope["data"]["web"]
        if all(row.get("position") is not None for row in rows):
            rows = sorted(rows, key=lambda row: int(row["position"]))
        return web_answer(envelope, rows[:k], lambda row: row.get("description"), options)
    except WRONG_SHAPE:
        raise TargetError("bad-reply", f"the tool returned {clip(repr(returned))}, not Hermes' envelope.") from None
