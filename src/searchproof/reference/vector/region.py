"""A region node: it holds no items, and treats other servers as its shards."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import TypeVar
from urllib.parse import urlsplit

import aiohttp
import msgspec
from msgspec import structs

from searchproof.config.serve import ServeSettings
from searchproof.core.errors import InputError, TargetError
from searchproof.core.secrets import public_url
from searchproof.core.wording import clip
from searchproof.reference.vector.node import Batch, Deleted, Health, Ids, NeighbourReply, Probe, agreed_space
from searchproof.reference.vector.space import Item, Neighbour, Space, nearest

T = TypeVar("T")

_SEARCH_S = 3.0  # well inside a caller's own time-out, so that it sees the partial answer
_PAGE_S = 60.0
_INSERT_S = 600.0


class RegionNode:
    """Item `id` goes to peer `id % peers`, as it would to that shard of a single node."""

    def __init__(self, settings: ServeSettings) -> None:
        if settings.data or settings.shards > 1:
            raise InputError("a region node holds no items.", "Give --data and --shards to its peers instead.")
        self._settings, self._peers = settings, [_address(url) for url in settings.peers]
        if len(set(self._peers)) < len(self._peers):
            raise InputError("--peers names a server twice, so its items would be counted twice.", "Name each once.")
        self._space = agreed_space(settings, None, "")
        self._met_a_peer = False
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, limit_per_host=64), headers={"Content-Type": "application/json"}
        )

    async def search(self, probe: Probe) -> NeighbourReply:
        (await self._known_space()).vector(probe.vector)
        body = msgspec.json.encode(probe)
        answers = await _survivors(self._ask(peer, "/vector_search", NeighbourReply, body) for peer in self._peers)
        found = nearest(
            ([Neighbour(result.id, result.distance) for result in answer.results] for answer in answers), probe.k
        )
        return NeighbourReply.of(found, self._partial(answers))

    async def insert(self, items: list[Item]) -> None:
        """A peer that dies midway leaves the others' shares in place. Sending the batch again is safe."""
        (await self._known_space()).batch([item.id for item in items], (item.vector for item in items))
        shares: dict[str, list[Item]] = {}
        for item in items:
            shares.setdefault(self._peers[item.id % len(self._peers)], []).append(item)
        await asyncio.gather(*(self._ask(peer, "/health", Health) for peer in shares))
        bodies = {peer: msgspec.json.encode(Batch(share)) for peer, share in shares.items()}
        await asyncio.gather(*(self._ask(peer, "/items", object, body, _INSERT_S) for peer, body in bodies.items()))

    async def delete(self, ids: list[int]) -> int:
        """Every peer is asked, since one may hold items that it was sent directly, or under another list of peers."""
        body = msgspec.json.encode(Ids(ids))
        await asyncio.gather(*(self._ask(peer, "/health", Health) for peer in self._peers))
        replies = await asyncio.gather(
            *(self._ask(peer, "/items/delete", Deleted, body, _INSERT_S) for peer in self._peers)
        )
        return sum(reply.deleted for reply in replies)

    async def scroll(self, after: int, limit: int) -> list[Item]:
        route = f"/items?after={after}&limit={limit}"
        pages = await asyncio.gather(*(self._ask(peer, route, Batch, None, _PAGE_S) for peer in self._peers))
        items = {item.id: item for page in pages for item in page.items}
        return [items[item_id] for item_id in sorted(items)[:limit]]

    async def health(self) -> Health:
        answers = await _survivors(self._ask(peer, "/health", Health) for peer in self._peers)
        if answers:
            dims, kinds = (
                {answer.dim for answer in answers} - {None},
                {(answer.distance, answer.storage) for answer in answers},
            )
            if len(dims) > 1 or len(kinds) > 1:
                raise InputError("the peers differ in dimension, distance or storage.", "Start them all alike.")
            self._space = agreed_space(self._settings, Space(next(iter(dims), None), *kinds.pop()), "a peer")
            self._met_a_peer = True
        count = sum(answer.count for answer in answers)
        return Health(**structs.asdict(self._space), count=count, partial=self._partial(answers))

    async def close(self) -> None:
        await self._session.close()

    async def _known_space(self) -> Space:
        if not (self._met_a_peer and self._space.dim):
            await self.health()
        return self._space

    def _partial(self, answers: list[NeighbourReply] | list[Health]) -> bool:
        return len(answers) < len(self._peers) or any(answer.partial for answer in answers)

    async def _ask(
        self, peer: str, route: str, shape: type[T], body: bytes | None = None, seconds: float = _SEARCH_S
    ) -> T:
        try:
            async with asyncio.timeout(seconds):
                method = "GET" if body is None else "POST"
                async with self._session.request(method, peer + route, data=body, allow_redirects=False) as reply:
                    content = await reply.read()
            if reply.status == 200:
                return msgspec.json.decode(content, type=shape)
            problem = f"status {reply.status}, {clip(content.decode(errors='replace'))}"
        except (aiohttp.ClientError, OSError, ValueError, msgspec.MsgspecError) as error:
            problem = type(error).__name__
        raise TargetError("peer", f"the peer {public_url(peer)} did not answer ({problem}).", outage=True)


async def _survivors(calls: Iterable[Awaitable[T]]) -> list[T]:
    async def attempt(call: Awaitable[T]) -> T | None:
        try:
            return await call
        except TargetError:
            return None

    return [answer for answer in await asyncio.gather(*map(attempt, calls)) if answer is not None]


def _address(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url.rstrip("/")
    except ValueError:
        pass
    raise InputError(f'the peer "{public_url(url)}" is not a URL.', "Write it like http://127.0.0.1:7778.")
