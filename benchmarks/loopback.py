"""Servers on loopback for the load generator to be measured against, and a workload that they answer rightly."""

import json
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from searchproof.proofs.knee.data.oracle import NeighbourQuestion, scan
from searchproof.proofs.knee.data.synthetic import Synthetic
from searchproof.proofs.knee.data.workload import NearestNeighbours
from searchproof.targets.protocols import Items

HITS = json.dumps([{"id": n, "distance": 0.123456789 + n} for n in range(10)])
_PRODUCT = {
    "title": "Stainless steel kettle with a temperature control, 1.7 litres",
    "description": "Boils quickly and keeps water warm for an hour. Five settings suit green tea and filter coffee.",
    "brand": "Hearth",
    "price": 49.99,
    "in_stock": True,
    "tags": ["kitchen", "electric", "kettles"],
}
# nginx fills these in: nine follow the query, and the last is new in every reply.
_IDS = [*(f"$arg_q-{n}" for n in range(9)), "$connection-$connection_requests"]
PRODUCTS = json.dumps(
    {
        "timed_out": False,
        "_shards": {"total": 1, "successful": 1, "skipped": 0, "failed": 0},
        "hits": {
            "total": {"value": 412, "relation": "eq"},
            "max_score": 12.3456,
            "hits": [{"_index": "shop", "_id": _IDS[n], "_score": 12.3456 - n, "_source": _PRODUCT} for n in range(10)],
        },
    }
)
NGINX = """
daemon off; pid nginx.pid; master_process off; events {{ worker_connections 2048; }}
http {{
  access_log off; keepalive_requests 100000000; default_type application/json;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; scgi_temp_path t; uwsgi_temp_path t;
  server {{
    listen 127.0.0.1:{port};
    location /same/ {{ return 200 '{{"results": {hits}}}'; }}
    location /fresh/ {{ return 200 '{{"took": "$connection.$connection_requests", "results": {hits}}}'; }}
    location /shop/ {{ return 200 '{{"took": $connection$connection_requests, {products}'; }}
  }}
}}
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as held:
        return held.getsockname()[1]


@contextmanager
def listening(port: int, *command: str) -> Iterator[str]:
    with subprocess.Popen(command) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def nginx(folder: Path) -> AbstractContextManager[str]:
    """It answers `HITS` under /same/, and under /fresh/ with a field that differs in every reply.

    Under /shop/ it answers `PRODUCTS`, which is shaped as Elasticsearch's reply is, and whose ids vary.
    """
    port = free_port()
    (folder / "nginx.conf").write_text(NGINX.format(port=port, hits=HITS, products=PRODUCTS[1:]))
    return listening(port, "nginx", "-e", "stderr", "-p", str(folder), "-c", "nginx.conf")


def ten_items(dim: int) -> NearestNeighbours:
    """A hundred queries, to each of which `HITS` is the right answer."""
    question = NeighbourQuestion(Synthetic(0, 100, dim, "queries").read(0, 100), 10, "cosine")
    return NearestNeighbours(question, scan([Items(range(10), Synthetic(0, 10, dim).read(0, 10))], question))
