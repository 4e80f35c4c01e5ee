import json
from pathlib import Path

from tests.support.cli import searchproof
from tests.support.fuzz import fuzz
from tests.support.serve import serving, write_verses

VECTOR = [0.5, 1.5]
ROUTES = {
    "GET /search?q={q}&k={k}": {"q": "still waters", "k": 3},
    "POST /search": {"q": "still waters", "k": 3},
    "GET /verify?q={q}&section={section}": {"q": "still waters", "section": "23"},
    "GET /section/{n}": {"n": "23"},
    "GET /group/{id}": {"id": "psalm"},
    "GET /pick?seed={seed}": {"seed": "1"},
    "POST /items": {"items": [{"id": 0, "vector": VECTOR, "fields": {"shelf": 1}}]},
    "GET /items?after={after}&limit={limit}": {"after": -1, "limit": 5},
    "POST /vector_search": {"vector": VECTOR, "k": 1, "ef_search": 9, "filter": {"shelf": 1}},
    "GET /health": {},
}


def test_a_fuzz_of_every_route_finds_no_server_error():
    config = ""
    for n, (route, case) in enumerate(ROUTES.items()):
        Path(f"{n}.jsonl").write_text(json.dumps(case))
        config += f'[contract.suites.s{n}]\ncases = "{n}.jsonl"\nhttp = "{route}"\n'
    Path("contract.toml").write_text(config)
    with serving("--dim", 2, "--shards", 2, "--corpus", write_verses(Path())) as url:
        for command in ("record", "--base", url), ("openapi",):
            done = searchproof("contract", *command, "--config", "contract.toml")
            assert done.code == 0, done.out + done.err
        assert fuzz("contract/openapi.json", url, examples=10) == len(ROUTES)
