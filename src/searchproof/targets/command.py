"""A program as a target: a JSON line `{"query", "k"}` in, a JSON line `{"results"}` out."""

from collections.abc import Iterator
from contextlib import contextmanager

from searchproof.core.search import Answer, Query
from searchproof.targets.counts import CountsReader
from searchproof.targets.hits import HitReader
from searchproof.targets.options import LocalOptions
from searchproof.targets.process import LineProcess
from searchproof.targets.protocols import Target
from searchproof.targets.spec import TargetSpec


class CommandOptions(LocalOptions, frozen=True, kw_only=True):
    command: str
    hits: str = "$.results"


@contextmanager
def open_command(spec: TargetSpec) -> Iterator[Target]:
    options = spec.options(CommandOptions)
    reader = HitReader(options.fields, options.hits, CountsReader(options))
    with LineProcess(options.command, spec.root) as process:

        async def search(query: Query) -> Answer:
            params = {"params": query.params} if query.params else {}
            offset = {"offset": query.offset} if query.offset else {}
            return reader.reply(await process.ask({"query": query.text, "k": query.k, **params, **offset}))

        yield Target(spec.name, options, text=search, pages=None, has_counts=True)
