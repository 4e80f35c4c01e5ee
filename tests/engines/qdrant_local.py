"""Qdrant's own client in local mode, behind Qdrant's routes. Run by the interpreter that has the client.

Each body goes through the client's request model, which is generated from Qdrant's OpenAPI and refuses unknown
keys. Each reply is the client's own. Local mode has no index: it searches exactly.
"""

import json
import sys
import warnings
from http.server import BaseHTTPRequestHandler, HTTPServer

from qdrant_client import QdrantClient, models

warnings.simplefilter("ignore")
client = QdrantClient(":memory:")


def result(method, name, action, body):
    match method, action:
        case "GET", "":
            return client.get_collection(name) if name else client.get_collections()
        case "PUT", "":
            asked = models.CreateCollection(**body)
            return client.create_collection(name, asked.vectors, hnsw_config=asked.hnsw_config)
        case "PUT", "index":
            asked = models.CreateFieldIndex(**body)
            return client.create_payload_index(name, asked.field_name, asked.field_schema)
        case "PUT", "points":
            return client.upsert(name, models.PointsList(**body).points)
        case "POST", "points/count":
            return client.count(name, exact=models.CountRequest(**body).exact)
        case "POST", "points/scroll":
            asked = models.ScrollRequest(**body)
            points, onward = client.scroll(
                name,
                limit=asked.limit,
                offset=asked.offset,
                with_payload=asked.with_payload,
                with_vectors=asked.with_vector,
            )
            return models.ScrollResult(points=points, next_page_offset=onward)
        case "POST", "points/query":
            asked = models.QueryRequest(**body)
            return client.query_points(
                name,
                asked.query,
                using=asked.using,
                query_filter=asked.filter,
                search_params=asked.params,
                limit=asked.limit,
                with_payload=asked.with_payload,
            )
    raise LookupError("not found")


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        name, _, action = self.path.partition("?")[0].removeprefix("/collections").strip("/").partition("/")
        try:
            found = result(self.command, name, action, body)
            status, reply = 200, {"result": found if found is True else found.model_dump(mode="json"), "status": "ok"}
        except Exception as error:
            status, reply = 404 if "not found" in str(error) else 400, {"status": {"error": str(error)}}
        if self.path == "/":
            reply = {"title": "qdrant - vector search engine", "version": "local"}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PUT = answer


HTTPServer.request_queue_size = 128
HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
