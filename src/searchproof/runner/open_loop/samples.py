"""What became of each request, raw. Every figure of a stage is computed from these."""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Literal, TypeAlias, cast

import msgspec
import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from searchproof.core.errors import TargetError
from searchproof.core.search import Answer, Failure, Hit
from searchproof.targets.connections import ConnectionCap

Seconds: TypeAlias = NDArray[np.float64]

clock = time.perf_counter
PENDING = -1
OUR_FAULT = "generator"  # the kind of a failure that is this machine's, such as running out of ports
_COLUMNS = ("case", "due", "late", "unread", "done", "worker")


class _Partial(TargetError):
    def __init__(self, answer: Answer) -> None:
        super().__init__("partial", str(answer.partial))
        self.ids = tuple(hit.id for hit in answer.hits)


pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder().decode


class Replies:
    """Each distinct ranking or kind of failure, once.

    A busy target may never give the same ranking twice. So one of which only the ids are known is kept as their `pack`,
    which takes a tenth of the memory, and is made into an answer when it is looked at.
    """

    def __init__(self, kept: Iterable[Answer | bytes] = ()) -> None:
        self.kept = list(kept)

    def __len__(self) -> int:
        return len(self.kept)

    def __getitem__(self, index: int) -> Answer:
        reply = self.kept[index]
        return reply if isinstance(reply, Answer) else Answer(list(map(Hit, self.ids(index))))

    def __iter__(self) -> Iterator[Answer]:
        return map(self.__getitem__, range(len(self)))

    def ids(self, index: int) -> list[str]:
        reply = self.kept[index]
        return [hit.id for hit in reply.hits] if isinstance(reply, Answer) else _unpack(reply)

    @cached_property
    def failures(self) -> dict[int, Failure]:
        """By their indexes. Read this only once the stage has ended."""
        return {n: reply.failure for n, reply in enumerate(self.kept) if type(reply) is Answer and reply.failure}


class Capped(Struct, frozen=True):
    cap: ConnectionCap
    waited: Seconds  # for each request, how long it waited for a connection


class Samples(Struct, frozen=True, kw_only=True):
    """One row for each request, in the order they fell due. Times are from the start of the stage."""

    case: NDArray[np.int64]
    due: Seconds
    late: Seconds  # how long after `due` the generator got to it
    unread: Seconds  # how long its reply may have lain unread, while the generator was held up
    done: Seconds
    worker: NDArray[np.int32]
    reply: NDArray[np.int32]  # its index in `replies`
    replies: Replies
    connections: int  # how many requests could be under way at once
    saturated: bool = False  # whether some had to wait for a connection
    capped: Capped | None = None  # set if a database's cap on connections decided the number in use
    driver_busy: float = 0.0  # the share of a core that a worker spent in a driver, whose threads can use only one
    resent: int = 0
    partial: list[tuple[int, tuple[str, ...]]] = []  # the case and the hits of each partial answer, which failed
    cut_short: Literal["generator", "silence"] | None = None

    def __len__(self) -> int:
        return len(self.due)

    @property
    def failed(self) -> NDArray[np.bool_]:
        return np.isin(self.reply, list(self.replies.failures))

    @property
    def latency(self) -> Seconds:
        """From the due time. A request that failed is infinitely slow."""
        return np.where(self.failed, np.inf, self.done - self.due)

    @property
    def waited(self) -> Seconds:
        """How long each request waited for a connection because of a cap."""
        return self.capped.waited if self.capped else np.zeros(len(self))

    @property
    def service(self) -> Seconds:
        """How long each request was with the target."""
        return self.done - self.due - self.late - self.waited


def merge(parts: Sequence[Samples]) -> Samples:
    """Merges several workers' samples into one stage's. Nothing is summarised first, so percentiles stay exact."""
    order = np.argsort(np.concatenate([part.due for part in parts]), kind="stable")
    offsets = np.cumsum([0, *(len(part.replies) for part in parts)], dtype=np.int32)
    capped = None
    if limited := [part.capped for part in parts if part.capped]:
        waits = [part.waited for part in parts]
        capped = Capped(limited[0].cap, np.concatenate(waits)[order])
    reasons = [part.cut_short for part in parts if part.cut_short]
    return Samples(
        **{name: np.concatenate([getattr(part, name) for part in parts])[order] for name in _COLUMNS},
        reply=np.concatenate([part.reply + offset for part, offset in zip(parts, offsets, strict=False)])[order],
        replies=Replies(reply for part in parts for reply in part.replies.kept),
        connections=sum(part.connections for part in parts),
        saturated=any(part.saturated for part in parts),
        capped=capped,
        driver_busy=max(part.driver_busy for part in parts),
        partial=[answer for part in parts for answer in part.partial],
        resent=sum(part.resent for part in parts),
        cut_short="generator" if "generator" in reasons else next(iter(reasons), None),
    )


def followed_by(first: Samples, second: Samples, after_s: float) -> Samples:
    """Returns the samples of a stage that was held for longer, with the second part starting so much later."""
    later = structs.replace(second, due=second.due + after_s, done=second.done + after_s)
    return structs.replace(merge([first, later]), connections=second.connections)


def view(times: Seconds) -> "memoryview[float]":
    """Returns a view of the array that is several times quicker to read and write one value at a time."""
    return cast("memoryview[float]", times.data)


class SampleBuffer:
    """Where a sender writes each request's end. It is on the hot path, hence memory views and no objects."""

    def __init__(self, requests: int, fields: Collection[str] = ()) -> None:
        self.fields = fields
        self.done = view(np.zeros(requests))
        self.started = view(np.zeros(requests))  # set only for a call that had to queue; infinite while it does
        self.reply = np.full(requests, PENDING, dtype=np.int32).data
        self.replies = Replies()
        self.partial: dict[int, tuple[str, ...]] = {}  # the hits of each partial answer, by request
        self.failures = 0
        self.answered_at = 0.0
        self.crash: BaseException | None = None  # bad input or a bug, for the generator to raise
        self._indexes: dict[tuple[str, ...] | str, int] = {}

    def index_of(self, answer: Answer) -> int:
        """Returns the answer's index in `replies`. Raises `TargetError` if it is a failure or is partial."""
        if answer.failure:
            raise TargetError(answer.failure.kind, answer.failure.message)
        if answer.partial:
            raise _Partial(answer)
        ids = tuple([hit.id for hit in answer.hits])
        if (index := self._indexes.get(ids)) is None:
            hits = [hit.with_only(self.fields) if hit.fields else hit for hit in answer.hits]
            index = self._add(ids, Answer(hits))
        return index

    def answer(self, request: int, index: int, at: float) -> None:
        if self.reply[request] == PENDING:
            self.done[request] = self.answered_at = at
            self.reply[request] = index

    def fail(self, request: int, error: TargetError) -> None:
        if self.reply[request] == PENDING:
            if (index := self._indexes.get(error.kind)) is None:
                index = self._add(error.kind, Answer(failure=error.failure))
            self.done[request], self.reply[request] = clock(), index
            self.failures += 1
            if isinstance(error, _Partial):
                self.partial[request] = error.ids

    def fail_afterwards(self, request: int, error: TargetError) -> None:
        """Counts a request as failed, although it was recorded as answered."""
        ended, self.reply[request] = self.done[request], PENDING
        self.fail(request, error)
        self.done[request] = ended

    def _add(self, key: tuple[str, ...] | str, answer: Answer) -> int:
        self._indexes[key] = len(self.replies)
        self.replies.kept.append(answer)
        return self._indexes[key]
