"""What the routes need of a vector node, and the node that holds its items itself."""

import threading
from typing import Protocol

from msgspec import Struct, structs

from searchproof.config.serve import Ef, ServeSettings
from searchproof.config.values import Depth
from searchproof.core.errors import InputError
from searchproof.core.threads import in_thread
from searchproof.reference.vector.index import VectorIndex
from searchproof.reference.vector.space import Filter, Item, ItemId, Neighbour, Space
from searchproof.reference.vector.store import Store, StoredVector


class Probe(Struct, frozen=True, gc=False, omit_defaults=True):
    vector: list[float]
    k: Depth = 10
    ef_search: Ef | None = None
    filter: Filter | None = None


class NeighbourHit(Struct, frozen=True, gc=False):
    id: int
    distance: float


class NeighbourReply(Struct, frozen=True, gc=False, omit_defaults=True):
    results: list[NeighbourHit]
    partial: bool = False

    @classmethod
    def of(cls, neighbours: list[Neighbour], partial: bool = False) -> "NeighbourReply":
        return cls([NeighbourHit(*neighbour) for neighbour in neighbours], partial)


class Batch(Struct, frozen=True):
    items: list[Item]


class Ids(Struct, frozen=True):
    ids: list[ItemId]


class Deleted(Struct, frozen=True):
    deleted: int


class Health(Space, frozen=True, kw_only=True):
    count: int
    partial: bool = False


class Node(Protocol):
    """A caller's mistake raises `InputError`, and a failure of the disk or a peer `TargetError`."""

    async def search(self, probe: Probe) -> NeighbourReply: ...

    async def insert(self, items: list[Item]) -> None: ...

    async def delete(self, ids: list[int]) -> int:
        """Returns how many of them were there."""

    async def scroll(self, after: int, limit: int) -> list[Item]: ...

    async def health(self) -> Health: ...

    async def close(self) -> None: ...


def agreed_space(settings: ServeSettings, found: Space | None, where: str) -> Space:
    """The space that was asked for, which must not contradict the one found."""
    asked = {name: value for name in Space.__struct_fields__ if (value := getattr(settings, name))}
    for name, value in asked.items():
        if (held := getattr(found, name, None)) not in (None, value):
            raise InputError(f"--{name} is {value}, but {where} has {name} {held}.", f"Leave --{name} out.")
    return structs.replace(found or Space(), **asked)


class LocalNode:
    def __init__(self, settings: ServeSettings) -> None:
        self._store = Store(settings.data)
        self._writing = threading.Lock()
        self._closed = False
        space = agreed_space(settings, self._store.space(), str(settings.data))
        self._index = VectorIndex(space, settings.m, settings.ef_construction, settings.shards)
        for item in self._store.in_order_of_arrival():
            self._index.add([item.id], [item.vector], [item.fields])

    async def search(self, probe: Probe) -> NeighbourReply:
        return NeighbourReply.of(self._index.search(probe.vector, probe.k, probe.ef_search, probe.filter))

    async def insert(self, items: list[Item]) -> None:
        if items:
            await in_thread(self._insert, items)

    async def delete(self, ids: list[int]) -> int:
        return await in_thread(self._delete, ids)

    async def scroll(self, after: int, limit: int) -> list[Item]:
        found = await in_thread(self._store.after, after, limit)
        return [Item(item.id, item.vector.tolist(), item.fields) for item in found]

    async def health(self) -> Health:
        return Health(**structs.asdict(self._index.space), count=len(self._index))

    async def close(self) -> None:
        self._closed = True
        with self._writing:  # a thread that is still inside faiss at exit would abort the process
            self._store.close()

    def _delete(self, ids: list[int]) -> int:
        with self._writing:
            deleted = self._store.delete(ids)
            self._index.delete(ids)
            return deleted

    def _insert(self, items: list[Item]) -> None:
        with self._writing:
            vectors = self._index.space.batch([item.id for item in items], (item.vector for item in items))
            space = structs.replace(self._index.space, dim=len(vectors[0]))
            batch = [StoredVector(item.id, vector, item.fields) for item, vector in zip(items, vectors, strict=True)]
            for item in self._store.put(space, batch):
                if not self._closed:
                    self._index.add([item.id], [item.vector], [item.fields])
