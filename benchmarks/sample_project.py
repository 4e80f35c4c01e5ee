"""A generated project with a file of each kind that the commands read, and a server for those that need one."""

import csv
import json
import random
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit

import sample_site

_CONFIG = """
target = "site"
queries = "log.csv"

[targets.site]
function = "sample_site:search"

[targets.boosted]
function = "sample_site:boosted"

[corpus]
path = "corpus.jsonl"

[run]
proofs = ["recall.roundtrip", "recall.casual", "recall.capabilities", "rules", "contract.check"]
recording = "recording"

[recall.roundtrip]
sample = 5000

[contract.suites.log]
queries = "log.csv"

[bakeoff]
contenders = ["site", "boosted"]
"""
_PROOFS, _FIGURES = 5, 6  # in each tracked run
_DEPTH = 100  # of a run file


class Size(NamedTuple):
    rows: int
    queries: int
    days: int


def write(folder: Path, size: Size, seed: int) -> None:
    rng, rows = random.Random(seed), list(sample_site.products(size.rows, seed))
    sample_site.build(folder, rows)
    (folder / "searchproof.toml").write_text(_CONFIG)
    (folder / "init").mkdir()
    # A query is a word of a row that few others have, and that row is its answer.
    answers = {max(row["text"].rstrip(".").split()[1:7], key=len): row for row in rng.sample(rows, size.queries)}
    log = [(f"q{n}", query, 1 + 10_000 // (n + 1)) for n, query in enumerate(answers)]
    _write_csv(folder / "log.csv", ["id", "query", "count"], log)
    with closing(sample_site.open_index(folder)) as index:
        hits = {query: [hit["id"] for hit in sample_site.ask(index, query, 10)] for query in answers}
    clicks = (
        (query, row, place, 200, rng.randint(0, 100 // place))
        for query, shown in hits.items()
        for place, row in enumerate(shown, 1)
    )
    _write_csv(folder / "clicks.csv", ["query", "id", "position", "impressions", "clicks"], clicks)
    grades = (f"{qid} 0 {row} {rng.randint(1, 3)}" for qid, query, _ in log for row in hits[query])
    _write_lines(folder / "qrels.txt", grades)
    for name in ("old", "new"):
        ranked = ((qid, {*hits[query], *(row["id"] for row in rng.sample(rows, _DEPTH))}) for qid, query, _ in log)
        lines = (f"{qid} Q0 {row} 0 {rng.random():.6f} {name}" for qid, ids in ranked for row in sorted(ids))
        _write_lines(folder / f"{name}.txt", lines)
    questions = ({"question": query, "answers": [row["text"].partition(".")[0]]} for query, row in answers.items())
    _write_lines(folder / "questions.jsonl", map(json.dumps, questions))
    _write_lines(folder / "history.jsonl", map(json.dumps, _history(size.days, rng)))


def _history(days: int, rng: random.Random) -> Iterator[dict[str, Any]]:
    """The first figure of each proof drops after two thirds of the days."""
    for day in range(days):
        date = (datetime(2025, 1, 1, tzinfo=UTC) + timedelta(day)).isoformat()
        for proof in range(_PROOFS):
            values = [rng.gauss(0.8 if n == 0 and 3 * day > 2 * days else 0.9, 0.01) for n in range(_FIGURES)]
            figures = {
                f"figure_{n}": {
                    "value": at,
                    "unit": "share",
                    "interval": {"low": at - 0.02, "high": at + 0.02, "n": 900},
                }
                for n, at in enumerate(values)
            }
            run = {"format": 1, "proof": f"proof{proof}", "date": date, "commit": None, "target": "site"}
            yield run | {"verdict": "pass", "corpus": f"2:{day}", "cases": "2:0", "figures": figures}


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w") as stream:
        stream.writelines(f"{line}\n" for line in lines)


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows([header, *rows])


@contextmanager
def served(folder: Path) -> Iterator[str]:
    """Yields a URL on loopback. A GET searches, and a POST is answered as a model that writes a question would."""
    prose, lock = sample_site.Prose(0, 2000), threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            given = {name: value for name, [value, *_] in parse_qs(urlsplit(self.path).query).items()}
            with lock:
                hits = sample_site.ask(index, given.get("q", ""), int(given.get("k", 10)))
            self.reply({"results": hits})

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            passage = json.loads(request["messages"][-1]["content"])["passage"]
            written = {"answer": passage.partition(".")[0], "question": f"{prose.words(8)}?"}
            self.reply({"choices": [{"message": {"content": json.dumps(written)}, "finish_reason": "stop"}]})

        def reply(self, value: object) -> None:
            body = json.dumps(value).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with closing(sample_site.open_index(folder)) as index, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
