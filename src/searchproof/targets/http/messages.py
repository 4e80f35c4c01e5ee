"""HTTP requests and responses as plain values, so that any client can carry them."""

import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec
from msgspec import Struct

from searchproof.core.errors import TargetError
from searchproof.core.jsontext import parse_json
from searchproof.core.secrets import redact
from searchproof.core.wording import clip

_OUTAGES = (408, 429, 502, 503, 504, *range(520, 531))  # from 520, a CDN could not reach the origin
_JSON = {"Content-Type": "application/json"}


class Request(Struct, frozen=True, gc=False):
    method: str
    url: str  # whole, and already percent-encoded
    body: bytes | None = None
    headers: Mapping[str, str] = {}  # on top of the client's own


def json_request(method: str, url: str, body: object) -> Request:
    return Request(method, url, msgspec.json.encode(body, enc_hook=lambda array: array.tolist()), _JSON)


class Response(Struct, frozen=True, gc=False):
    status: int
    body: bytes
    headers: Mapping[str, str] = {}  # look names up in lower case

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def outage(self) -> bool:
        """Whether the status says "not now", rather than anything about the request."""
        return self.status in _OUTAGES

    def json(self) -> Any:
        """The body of a successful response. Anything else is a `TargetError`."""
        if not self.ok:
            raise self.error()
        try:
            return parse_json(self.body)
        except ValueError as error:
            raise TargetError("bad-reply", f"the reply is not JSON ({error}): {self.excerpt()}") from None

    def error(self) -> TargetError:
        return TargetError(
            f"http-{self.status}",
            f"the target answered {self.status}: {self.excerpt()}",
            outage=self.outage,
            retry_after_s=_seconds(self.headers.get("retry-after")),
        )

    def excerpt(self) -> str:
        return clip(" ".join(redact(self.body[:20_000].decode(errors="replace")).split())) or "(no body)"


def _seconds(retry_after: str | None) -> float | None:
    if retry_after is None:
        return None
    try:
        return max(0.0, float(retry_after))
    except ValueError:
        pass
    try:
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
