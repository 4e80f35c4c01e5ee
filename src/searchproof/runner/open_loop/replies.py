"""Turns the replies of an HTTP target into answers, at as little cost for each as it can."""

from collections.abc import Hashable
from typing import Any

import msgspec

from searchproof.runner.open_loop.connection import unzipped
from searchproof.runner.open_loop.samples import SampleBuffer, pack
from searchproof.targets.http.messages import Response
from searchproof.targets.http.search import HttpSearch

_MOST_REMEMBERED = 100_000
_BODIES_A_QUERY = 2  # if there are more, they differ every time, as with a timing field
_LONGEST_BODY = 32 << 10
_MISFITS = 50  # replies that do not fit the outline, before any that does
_NO_FIT = (ValueError, TypeError, IndexError, RecursionError, msgspec.MsgspecError)


class ReplyReader:
    """The target's own reader decides what a reply means. This only avoids asking it twice about the same thing.

    Two replies mean the same if they have the same outline: ids and flags. Where no field of a hit is scored, new ids
    need no reader either, once it has accepted those flags and has agreed with the outline about the ids.
    """

    def __init__(self, search: HttpSearch[Any], buffer: SampleBuffer, queries: int) -> None:
        self._search, self._buffer, self._most_bodies = search, buffer, _BODIES_A_QUERY * queries
        self._decoder = search.outline.decoder() if search.outline else None
        self._by_ids: dict[bytes, int] = {}
        self._indexes: dict[Hashable, int] = {}  # by outline, or else by body; the quickest way, while replies repeat
        self._whole_flags: set[Hashable] = set()
        self._misfits = 0

    def index_of(self, status: int, body: bytes) -> int:
        """Returns the answer's index in the buffer. Raises `TargetError` if the reply is no whole answer."""
        if status != 200:
            return self._read(status, body)
        if (decoder := self._decoder) is None:
            return self._by_body(body)
        if body[:1] == b"\x1f":
            body = unzipped(body)
        replies_repeat = len(self._indexes) < self._most_bodies  # if not, hashing each outline is wasted
        try:
            outline = decoder.decode(body)
            if replies_repeat and (index := self._indexes.get(outline)) is not None:
                return index
            ids, flags = decoder.ids(outline), decoder.flags(outline)
            is_whole = flags in self._whole_flags
        except _NO_FIT:
            return self._misfit(self._read(status, body))
        packed, replies = pack(ids), self._buffer.replies
        if is_whole and (index := self._by_ids.get(packed)) is not None:
            return index
        if is_whole and not self._buffer.fields:
            index = len(replies.kept)
            replies.kept.append(packed)
        else:
            index = self._read(status, body)
            if ids != replies.ids(index):
                return self._misfit(index)
            if ids:
                self._whole_flags.add(flags)
        if len(self._by_ids) < _MOST_REMEMBERED:
            self._by_ids[packed] = index
        if replies_repeat:
            self._indexes[outline] = index
        return index

    def _misfit(self, index: int) -> int:
        self._misfits += 1
        if self._misfits >= _MISFITS and not self._whole_flags:
            self._decoder = None
        return index

    def _by_body(self, body: bytes) -> int:
        if (index := self._indexes.get(body)) is None:
            index = self._read(200, body)
            if len(self._indexes) < self._most_bodies and len(body) < _LONGEST_BODY:
                self._indexes[body] = index
        return index

    def _read(self, status: int, body: bytes) -> int:
        return self._buffer.index_of(self._search.answer(Response(status, unzipped(body))))
