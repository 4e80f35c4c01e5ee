"""Sends a batch of rows in requests that are small enough for the server, and for a gateway in front of it."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from searchproof.targets.http.messages import Request, Response

Row = TypeVar("Row")

_MOST_BYTES = 5 << 20  # half of what the smaller instances of AWS's OpenSearch take
_TOO_LARGE = 413


def send_in_parts(
    rows: Sequence[Row], build: Callable[[Sequence[Row]], Request], send: Callable[[Request], Response]
) -> list[Response]:
    """Returns the responses, all successful. A part is halved while it is too large: a gateway often takes 1 MB."""
    request, is_divisible = build(rows), len(rows) > 1
    if len(request.body or b"") <= _MOST_BYTES or not is_divisible:
        response = send(request)
        if response.ok:
            return [response]
        if response.status != _TOO_LARGE or not is_divisible:
            raise response.error()
    middle = len(rows) // 2
    return send_in_parts(rows[:middle], build, send) + send_in_parts(rows[middle:], build, send)
