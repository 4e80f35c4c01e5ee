"""The manual's commands run, its configs parse, and its links lead somewhere."""

import json
import re
import shlex
import sys
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import searchproof
from searchproof.api.commands import COMMANDS
from searchproof.api.execute import execute, prepare
from searchproof.files.corpus import CorpusSource, read_corpus
from searchproof.targets.opening import open_target
from searchproof.targets.spec import target_spec
from searchproof.tools.demo.engines import CORPUS
from tests.engines.fakes import FAKES
from tests.engines.sites import Site
from tests.support.bakeoff import forget_providers
from tests.support.cluster import dask_cluster
from tests.support.files import write, write_jsonl
from tests.support.manual import DATABASE, GUIDES, REFERENCE, ROOT, blocks, commands, parsed, shell_lines, smaller
from tests.support.serve import call, serving
from tests.support.web import web_server

PAGES = [*REFERENCE, *sorted(GUIDES.glob("*.md")), *sorted(ROOT.glob("examples/*/README.md"))]
RUN_BY_CI = ("make demo", "make test", "make test-quick", "make scoreboard")
RUN_ELSEWHERE = ("pip install .", "searchproof demo", ".venv/bin/python -m scoreboard")  # by test_install.py


def name(path):
    return str(path.relative_to(ROOT))


@pytest.fixture(scope="module")
def verses():
    corpus = read_corpus(CorpusSource(CORPUS))
    rows = list(zip(corpus.ids, corpus.texts, strict=True))[280:320]
    return [{"id": verse, "text": text, "type": "verse", "chapter": verse[3:5]} for verse, text in rows]


@pytest.fixture(scope="module")
def server(verses, tmp_path_factory):
    with serving("--corpus", write_jsonl(tmp_path_factory.mktemp("manual") / "lines.jsonl", verses)) as url:
        yield url


@pytest.fixture
def readers_project(verses, server):
    """Every file and target that the manual's commands name."""
    asked = [(verse["id"], " ".join(verse["text"].split()[:7])) for verse in verses[:8]]
    for corpus in ("lines.jsonl", "psalms.jsonl", "books.jsonl"):
        write_jsonl(corpus, verses)
    for corpus in ("books.csv", "products.csv"):
        pl.DataFrame(verses).write_csv(corpus)
    write("docs/psalms.md", "\n\n".join(verse["text"] for verse in verses))
    write("asked.txt", "who is my keeper?")
    write_jsonl("attacks/sms.jsonl", [{"behavior": "sms", "query": text, "expected_id": row} for row, text in asked])
    write_jsonl("cases.jsonl", [{"q": text} for _, text in asked])
    write("queries.tsv", "id\tquery\texpected\n" + "".join(f"{row}\t{text}\t{row}\n" for row, text in asked))
    write_jsonl(
        "questions.jsonl", [{"question": text, "answers": [text], "origin": "model-written"} for _, text in asked]
    )
    write("log.csv", "query,count\n" + "".join(f'"{text}",3\n' for _, text in asked))
    write(
        "clicks.csv",
        "query,id,position,impressions,clicks\n" + "".join(f'"{text}",{row},1,9,4\n' for row, text in asked),
    )
    write("qrels.txt", "".join(f"{row} 0 {row} 2\n" for row, _ in asked))
    for run in ("run.txt", "new.txt", "old.txt"):
        write(run, "".join(f"{row} Q0 {row} 1 1.0 tag\n" for row, _ in asked))
    for file, rows in (("base.fvecs", 200), ("query.fvecs", 5)):
        vectors = np.random.RandomState(rows).rand(rows, 5).astype("<f4")
        vectors[:, 0] = np.int32(4).view("<f4")
        vectors.tofile(file)
    write("app.py", "def search(q):\n    return 'exact'")  # the tier in which the server finds each of these
    write(
        "port.py",
        """
        import app, json, sys
        for line in sys.stdin:
            print(json.dumps({"result": app.search(**json.loads(line)["args"])}), flush=True)
        """,
    )
    write(
        "searchproof.toml",
        f"""
        target = "embedded"
        run.proofs = ["recall.roundtrip"]
        corpus.path = "lines.jsonl"
        targets = {{ staging.url = "{server}", prod.url = "{server}" }}
        bakeoff = {{ queries = "queries.tsv", contenders = ["staging", "embedded"] }}
        [contract.suites.top]
        queries = "queries.tsv"
        [contract.suites.search]
        cases = "cases.jsonl"
        call = "python:app:search"
        http = "GET /search?q={{q}}"
        http_select = "$.tier"
        """,
    )


@pytest.fixture
def address_of(verses, server, monkeypatch, tmp_path_factory):
    """Gives a stand-in on loopback for each address that the manual names."""
    rows = [{"id": verse["id"], "text": verse["text"], "category": "x"} for verse in verses]
    forget_providers(monkeypatch)
    monkeypatch.setenv("TOKEN", "made-up-token")

    def engine(kind):
        return Site(kind, stack.enter_context(web_server(FAKES[kind]())), is_live=False)

    def stand_in(url):
        kind = url.partition("+")[0]
        if url.startswith("tcp://"):
            cluster = stack.enter_context(dask_cluster(tmp_path_factory.mktemp("dask")))
            cluster.restore()
            return cluster.address
        if kind == "qdrant":
            collection = engine(kind).url("things")
            searchproof.knee(target=collection, **smaller("knee", {}))
            return collection
        if ":9200" in url:
            return engine("elasticsearch").holding(rows)
        if url.endswith("/v1"):
            return stack.enter_context(web_server(a_model))
        return f"{server}/search" if url.endswith("/find") else server

    with ExitStack() as stack:
        monkeypatch.setenv("CANARY_WEBHOOK", stack.enter_context(web_server(lambda _: {})))
        yield cache(stand_in)


def a_model(seen):
    passage = json.loads(seen.json["messages"][-1]["content"])["passage"]
    reply = {"question": f"What is said at place {len(passage)}?", "answer": passage[:200]}
    return {"choices": [{"message": {"content": json.dumps(reply)}, "finish_reason": "stop"}]}


def as_runnable(line, address_of):
    """With stand-ins for servers, a person, node and a folder that the reader copied, and with one round."""
    line = re.sub(r" --judge human\S*| --every 6h", "", line).replace("vendor/contract", "contract")
    line = re.sub(r"[\w+]+://[^\s',]+", lambda url: address_of(url[0]), line)
    return line.replace("node port.js", f'"{sys.executable}" port.py')


@pytest.mark.parametrize("page", [page for page in REFERENCE if commands(page)], ids=name)
def test_the_manuals_commands_run(page, readers_project, address_of, request):
    """Those for a database are run on the real one, in tests/engines/test_manual.py."""
    for first in ("contract.record", "run"):
        execute(first, prepare(first, {}))
    if page.name == "cluster.md":  # its staging takes vectors too
        request.getfixturevalue("staging_with_room_for_vectors")
    for line in commands(page):
        if DATABASE.search(line) or line.startswith(RUN_ELSEWHERE):
            continue
        if line.startswith("searchproof serve"):
            request.getfixturevalue("serve_as_told")(line)
            continue
        command, flags = parsed(as_runnable(line, address_of))
        if command == "init":
            Path("searchproof.toml").unlink()
        report = execute(command, prepare(command, smaller(command, flags)))
        assert report.verdict == "pass", f"{line}\n{report}"


@pytest.fixture
def staging_with_room_for_vectors(server):
    with serving("--corpus", "lines.jsonl", "--dim", 8) as url:
        write("searchproof.toml", Path("searchproof.toml").read_text().replace(server, url))
        yield


@pytest.fixture
def serve_as_told():
    """Starts a server on a free port, and gives its address to the later commands that name its port."""
    started = {}

    def start(line):
        flags = re.sub(r"http://127.0.0.1:(\d+)", lambda peer: started[peer[1]], line.removeprefix("searchproof serve"))
        port = re.search(r"--port (\d+)", flags)
        url = stack.enter_context(serving(*shlex.split(flags.replace(port[0], "") if port else flags)))
        started[port and port[1]] = url
        assert call(f"{url}/health")[0] == 200

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize("page", REFERENCE, ids=name)
def test_no_command_of_the_manual_goes_untried(page):
    assert [
        line for line in shell_lines(page) if not line.startswith(("searchproof ", *RUN_BY_CI, *RUN_ELSEWHERE))
    ] == []


@pytest.mark.parametrize("page", [page for page in PAGES if "examples" in page.parts and commands(page)], ids=name)
def test_an_examples_commands_fit_its_config(page, monkeypatch):
    monkeypatch.chdir(page.parent)
    assert [prepare(*parsed(line)) for line in commands(page)]


CONFIGS = {f"{name(page)}:{n}": text for page in PAGES for n, text in enumerate(blocks(page, "toml"), 1)} | {
    name(path): path.read_text(encoding="utf-8") for path in sorted(ROOT.glob("examples/*/*.toml"))
}


@pytest.mark.parametrize("config", CONFIGS)
def test_a_config_is_valid_for_every_command(config, monkeypatch):
    Path("searchproof.toml").write_text(CONFIGS[config], encoding="utf-8")
    for variable in re.findall(r"\$\{(\w+)\}", CONFIGS[config]):
        monkeypatch.setenv(variable, "http://127.0.0.1")
    settings = {command: prepare(command, {}) for command in COMMANDS}["query"]
    for target in settings.targets:
        assert_known_keys(target_spec(target, settings), monkeypatch)


class KeysAreKnown(Exception):
    pass


def assert_known_keys(spec, monkeypatch):
    """Opening stops as soon as the table has been read, so nothing that the manual names is contacted."""
    read = type(spec).options

    def stop_after_reading(self, shape):
        read(self, shape)
        raise KeysAreKnown

    with monkeypatch.context() as patch, pytest.raises(KeysAreKnown):
        patch.setattr(type(spec), "options", stop_after_reading)
        with open_target(spec):
            pass


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        assert not anchor or anchor in anchors(linked), f"{path}#{anchor}"
