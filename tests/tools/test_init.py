import tomllib
from pathlib import Path

import pytest

import searchproof
from searchproof.api.execute import execute, prepare
from tests.engines.fakes import FAKES
from tests.engines.sites import Site
from tests.support import cli
from tests.support.files import write, write_jsonl
from tests.support.serve import serving
from tests.support.shop import products
from tests.support.storefront import Storefront
from tests.support.web import refusing_url, web_server

SECRET = "marked-secret-123"
THINGS = [f"the {colour} {thing}" for colour in ("red", "blue", "green") for thing in ("shoe", "hat", "coat", "lamp")]
ROWS = [{"sku": f"p{n}", "price": n + 0.5, "category": name.split()[-1], "name": name} for n, name in enumerate(THINGS)]


def init(target, **keys):
    return execute("init", prepare("init", {"target": target, **keys}))


def config():
    return tomllib.loads(Path("searchproof.toml").read_text(encoding="utf-8"))


def ranked(text):
    scored = [(len(set(text.split()) & set(row["name"].split())), row) for row in ROWS]
    return sorted((pair for pair in scored if pair[0]), key=lambda pair: -pair[0])[:10]


def shop(seen):
    """An API of its own design, which takes its query in `search`."""
    if seen.path != "/api/find":
        return 404, {}
    found = ranked(seen.json.get("search", "") if seen.body else seen.query.get("search", ""))
    hits = [{"position": n, "match": score / 3, "product": row} for n, (score, row) in enumerate(found, 1)]
    return {"facets": [{"id": n} for n in range(20)], "payload": {"the list": hits}}


@pytest.mark.parametrize("path", ["/api/find?search={query}", "/api/find", "/api/find?search=hat&limit=5"])
def test_an_unknown_api_is_worked_out_and_run_passes_at_once(path):
    write_jsonl("things.jsonl", ROWS)
    with web_server(shop) as url:
        report = init(url + path, corpus="things.jsonl")
        ran = searchproof.run()
    assert report.verdict == ran.verdict == "pass" and ran.reports[0].metrics["pass_at_1_by_id"] == 1
    assert config()["corpus"] == {
        "path": "things.jsonl",
        "id_field": "sku",
        "text_field": "name",
        "section_field": "category",
    }
    target = config()["targets"]["search"]
    assert target["hits"] == "$.payload['the list']"
    assert target["fields"] == {"id": "product.sku", "score": "match", "text": "product.name"}
    assert all(guess in str(report) for guess in ("$.payload", "product.sku", '"name"'))


def test_an_api_that_takes_only_posts_is_found():
    write_jsonl("things.jsonl", ROWS)
    with web_server(lambda seen: shop(seen) if seen.body else (405, {})) as url:
        init(f"{url}/api/find", corpus="things.jsonl").assert_passed()
    assert config()["targets"]["search"]["body"] == {"search": "{query}"}


def test_the_id_is_the_field_that_matches_the_corpus_whatever_it_is_called():
    write("things.csv", "Code;Label\n" + "".join(f"{row['sku']};{row['name']}\n" for row in ROWS))

    def reply(seen):
        return [{"id": f"internal-{row['price']}", "ref": row["sku"]} for _, row in ranked(seen.query["q"])]

    with web_server(reply) as url:
        init(url + "/?q={query}", corpus="things.csv").assert_passed()
        searchproof.run().assert_passed()
    assert (config()["corpus"]["id_field"], config()["targets"]["search"]["fields"]["id"]) == ("Code", "ref")


def test_the_text_is_the_column_that_the_target_searches():
    rows = [row | {"text": f"ein anderes Ding Nummer n{row['sku']}"} for row in ROWS]
    write_jsonl("things.jsonl", rows)
    with web_server(shop) as url:
        init(url + "/api/find?search={query}", corpus="things.jsonl")
    assert config()["corpus"]["text_field"] == "name"


def test_without_a_corpus_an_api_gives_one_from_its_hits_and_a_warning():
    with web_server(shop) as url:
        report = init(url + "/api/find?search={query}")
        searchproof.run().assert_passed()
    assert "are not all" in str(report) and "cannot be noticed" in str(report)


def test_the_wrong_corpus_is_not_a_pass():
    write_jsonl("other.jsonl", [{"id": f"z{n}", "text": f"the other thing n{n}"} for n in range(9)])
    with web_server(shop) as url:
        report = init(url + "/api/find?search={query}", corpus="other.jsonl")
    assert (report.verdict, report.findings[0].kind) == ("inconclusive", "no-overlap")


@pytest.mark.parametrize("name", ["searchproof.toml", "corpus.jsonl"])
def test_nothing_is_overwritten(name):
    write(name, "# mine")
    with refusing_url() as url, pytest.raises(searchproof.InputError, match="overwrites nothing"):
        init(url)
    assert Path(name).read_text() == "# mine"


def test_a_target_that_is_down_is_inconclusive_and_leaves_no_file():
    with refusing_url() as url:
        assert init(url).verdict == init(f"solr+{url}/books").verdict == "inconclusive"
    assert not [*Path().glob("*.toml"), *Path().glob("*.jsonl")]


def test_a_page_that_is_no_search_api_is_refused_with_the_next_step():
    with web_server(lambda _: b"<html>") as url, pytest.raises(searchproof.InputError, match=r"with \{query\} in it"):
        init(url)


def test_typed_secrets_become_references(monkeypatch):
    write_jsonl("things.jsonl", ROWS)
    with web_server(lambda seen: shop(seen) if seen.headers.get("x-token") == SECRET else (401, {})) as url:
        typed = url.replace("//", f"//me:{SECRET}@") + f"/api/find?search={{query}}&key={SECRET}"
        done = cli.searchproof("init", typed, "--corpus", "things.jsonl", "--header", f"X-Token: {SECRET}")
        written = "".join(path.read_text(encoding="utf-8") for path in Path().rglob("*.*") if path.is_file())
        assert done.code == 0 and SECRET not in done.out + done.err + written
        for name in ("SEARCH_PASSWORD", "SEARCH_KEY", "SEARCH_X_TOKEN"):
            assert name in done.out
            monkeypatch.setenv(name, SECRET)
        searchproof.run().assert_passed()


def test_the_only_collection_is_taken_and_several_are_listed():
    rows = [{"id": row["sku"], "text": row["name"], "category": "x"} for row in ROWS]
    with web_server(FAKES["elasticsearch"]()) as url:
        site = Site("elasticsearch", url)
        first = site.holding(rows).partition("+")[2]
        init(url, config="first/searchproof.toml").assert_passed()
        searchproof.run(config="first/searchproof.toml").assert_passed()
        second = site.holding(rows).rpartition("/")[2]
        with pytest.raises(searchproof.InputError, match=second):
            init(url)
    assert f'url = "{first}"' in Path("first/searchproof.toml").read_text()


def test_a_function_is_a_target_too():
    write_jsonl("things.jsonl", ROWS)
    write("app.py", f"def search(query, k): return [row['sku'] for row in {ROWS} if row['name'] == query]")
    init("python:app:search", corpus="things.jsonl").assert_passed()
    assert searchproof.recall_roundtrip().metrics["pass_at_1"] == 1


def test_our_own_server_is_known_by_its_address():
    write_jsonl("things.jsonl", [{"id": row["sku"], "text": row["name"]} for row in ROWS])
    with serving("--corpus", "things.jsonl") as url:
        assert init(url).metrics["kind"] == "serve"
        assert searchproof.run().reports[0].metrics["cases"] == len(ROWS)


@pytest.mark.parametrize("wrong_id", ["ROWS[n - 1]['sku']", "f'lost-{n}'"])
def test_the_first_config_catches_rows_that_come_back_under_the_wrong_id(wrong_id, monkeypatch):
    write_jsonl("things.jsonl", [*ROWS, *({**ROWS[0], "sku": f"twin{n}"} for n in range(5))])
    write(
        "app.py",
        f"""
        import os
        from tests.tools.test_init import ROWS, ranked

        def search(query, k):
            found = [(ROWS.index(row), row) for _, row in ranked(query)]
            wrong = lambda n: n >= 8 and "WRONG" in os.environ
            return [{{"id": {wrong_id} if wrong(n) else row["sku"], "text": row["name"]}} for n, row in found[:1]]
        """,
    )
    init("python:app:search", corpus="things.jsonl").assert_passed()
    assert searchproof.run().reports[0].metrics["pass_at_1"] == 1  # a twin's id is as good as the row's own
    monkeypatch.setenv("WRONG", "1")
    report = searchproof.run().reports[0]
    assert report.verdict == "fail"
    assert [each.ids for each in report.findings if each.kind == "wrong-ids"] == [["p8", "p9", "p10", "p11"]]


def test_a_header_that_is_not_plainly_public_stays_out_of_the_config():
    write_jsonl("things.jsonl", ROWS)
    with web_server(shop) as url:
        init(f"{url}/api/find", corpus="things.jsonl", header=[f"X-Vault: {SECRET}", "Accept-Language: de"])
    assert config()["targets"]["search"]["headers"] == {"X-Vault": "${SEARCH_X_VAULT}", "Accept-Language": "de"}


def ordinary_api(storefront, size="size", start="from"):
    def reply(seen):
        given = seen.query
        sort = {"price_asc": "cheap", "views_desc": "popular"}.get(given.get("sort"))
        k, offset = int(given.get(size, 20)), int(given.get(start, 0))
        found = storefront.search(given.get("q", ""), k, offset, given.get("category"), sort)
        items = [{("highlight" if name == "snippet" else name): hit[name] for name in hit} for hit in found["results"]]
        facets = [{"name": name, "values": list(counts.items())} for name, counts in found["facets"].items()]
        return {"items": items, "meta": {"count": len(items), "totalCount": found["total"]}, "facets": facets}

    return reply


@pytest.mark.slow
def test_the_whole_reply_of_an_ordinary_api_is_found_and_then_checked():
    write_jsonl("products.jsonl", products())
    storefront = Storefront()
    with web_server(ordinary_api(storefront)) as url:
        init(f"{url}/search", corpus="products.jsonl")
        sound = searchproof.rules(sample=60)
        storefront.total = lambda hits, _: min(len(hits), 15)
        capped = searchproof.rules(sample=60)
    target, rules = config()["targets"]["search"], config()["rules"]
    assert "size={k}" in target["url"] and "from={offset}" in target["url"]
    assert (target["total"], target["facets"]) == ("$.meta.totalCount", "$.facets")
    assert (rules["filters"], rules["shown"]) == (["category"], ["price"])
    assert rules["sorts"] == {"price_asc": "price", "views_desc": "-views"}
    assert [name for name, rule in sound.metrics["rules"].items() if not rule["checked"]] == []
    assert (sound.verdict, [finding.kind for finding in capped.findings]) == ("pass", ["total-wrong"])


def test_an_api_with_no_size_or_offset_that_can_be_found_is_not_written_in_silence():
    write_jsonl("products.jsonl", products())
    with web_server(ordinary_api(Storefront(), size="howmany", start="after")) as url:
        report = init(f"{url}/search", corpus="products.jsonl")
    assert {finding.data.get("key") for finding in report.findings if finding.kind == "caveat"} >= {"k", "offset"}
