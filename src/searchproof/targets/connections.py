"""How many connections searchproof may hold to a database, over all of its processes together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

SERVER_FULL = "server-full"  # the kind of a failure to connect because the server allows no more connections
_ASSUMED = 10  # half of PgBouncer's default pool, which the application's own clients share with us


@dataclass(frozen=True)
class ConnectionCap:
    """One limit on our connections. A user's `concurrency` replaces an assumed cap, but never the server's."""

    count: int
    source: Literal["concurrency", "server", "assumed"]
    reason: str
    remedy: str


def server_cap(setting: str, limit: int, free: int) -> ConnectionCap:
    """Half of the free connections, so that the application can still grow and reconnect."""
    reason = f"half of the {max(free, 0):,} that were free under {setting}, which is {limit:,}"
    return ConnectionCap(max(1, free // 2), "server", reason, f"Raise {setting}, or close other clients.")


def assumed_cap(because: str) -> ConnectionCap:
    remedy = "Set concurrency in the target's table to the number of connections that it can spare."
    return ConnectionCap(_ASSUMED, "assumed", f"the default, since {because}", remedy)


def with_concurrency(caps: Sequence[ConnectionCap], concurrency: int) -> list[ConnectionCap]:
    own = ConnectionCap(concurrency, "concurrency", "the target's concurrency", "Raise concurrency in its table.")
    return [*(cap for cap in caps if cap.source != "assumed"), own]


def caps_of_parts(parts: Sequence[Sequence[ConnectionCap]]) -> list[ConnectionCap]:
    """Returns the caps of a fused target. Its databases may be one server, so they share its limit."""
    databases = sum(bool(caps) for caps in parts)

    def divided(cap: ConnectionCap) -> ConnectionCap:
        if databases == 1 or cap.source == "concurrency":
            return cap
        return replace(cap, count=max(1, cap.count // databases), reason=f"{cap.reason}, divided by {databases} parts")

    return [divided(cap) for caps in parts for cap in caps]
