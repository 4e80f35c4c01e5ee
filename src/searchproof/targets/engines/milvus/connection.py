"""The connection to one Milvus collection, and what its errors mean."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

from searchproof.core.errors import InputError, TargetError
from searchproof.core.imports import import_extra
from searchproof.core.secrets import from_environment
from searchproof.targets.engines.base.engine import SLOW_S

# Milvus's own error codes.
_RATE_LIMIT, _MISSING, _NOT_LOADED = 8, 100, 101


class MilvusConnection:
    """It connects at the first call, so that a server that is down is an outage like any other."""

    def __init__(self, name: str, url: str, api_key: str | None, timeout_s: float) -> None:
        self.driver, self._grpc = import_extra("pymilvus", "milvus"), import_extra("grpc", "milvus")
        logging.getLogger("pymilvus").setLevel(logging.CRITICAL)  # it prints a traceback for each error that it raises
        try:
            parts = urlsplit(url)
            *database, self.collection = map(unquote, parts.path.strip("/").split("/"))
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or not self.collection or len(database) > 1 or parts.query:
            raise InputError(
                f"the URL of {name} must end in the name of a collection.",
                "Write it like milvus+http://host:19530/COLLECTION, or with /DATABASE/COLLECTION.",
            )
        login, _, self._address = parts.netloc.rpartition("@")
        if login and api_key:
            raise InputError(f"the target {name} has an api_key and a login in its URL.", "Remove one of the two.")
        token = unquote(login) or api_key or from_environment("MILVUS_API_KEY") or ""
        self._where = {"uri": f"{parts.scheme}://{self._address}", "db_name": "".join(database), "token": token}
        self._timeout_s = timeout_s
        self._client: Any = None

    @property
    def client(self) -> Any:
        if self._client is None:
            with self.errors():
                self._client = self.driver.MilvusClient(**self._where, timeout=self._timeout_s, dedicated=True)
        return self._client

    def close(self) -> None:
        if self._client is not None:
            self._client.close()

    def call(self, method: str, *arguments: Any, timeout: float = SLOW_S, **keywords: Any) -> Any:
        """Calls a method of `MilvusClient` on the collection."""
        with self.errors():
            return getattr(self.client, method)(self.collection, *arguments, timeout=timeout, **keywords)

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (self.driver.MilvusException, self._grpc.RpcError) as error:
            cause: Any = error  # pymilvus wraps some errors of the transport, and not others
            while cause is not None and not isinstance(cause, self._grpc.RpcError):
                cause = cause.__cause__ if cause.__cause__ is not cause else cause.__context__
            raise (_refusal(error) if cause is None else self._transport_error(cause)) from None

    def _transport_error(self, error: Any) -> TargetError:
        status = error.code().name
        if status in ("UNAUTHENTICATED", "PERMISSION_DENIED"):
            return TargetError("denied", f"Milvus refused the login: {error.details()}", fatal=True)
        if status == "UNAVAILABLE":
            return TargetError("refused", f"could not reach Milvus at {self._address}. Is it running?", outage=True)
        if status == "DEADLINE_EXCEEDED":
            return TargetError("timeout", f"Milvus at {self._address} gave no answer in time.", outage=True)
        return TargetError("rejected", f"Milvus answered {status}: {error.details()}", status == "RESOURCE_EXHAUSTED")


def _refusal(error: Any) -> TargetError:
    said = f"Milvus answered: {str(error.message).rstrip('.')}."
    if error.code == _NOT_LOADED:
        return TargetError("not-loaded", f"{said} Load the collection first.", outage=True, fatal=True)
    if error.code == _MISSING:
        return TargetError("missing", said, fatal=True)
    return TargetError("rejected", said, outage=error.retriable or error.code == _RATE_LIMIT)
