"""The contract of examples/gurbani, recorded afresh from the public corpus."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from openapi_spec_validator import OpenAPIV31SpecValidator

from tests.support.cli import searchproof
from tests.support.fuzz import fuzz
from tests.support.nginx import gateway
from tests.support.serve import server_process

pytestmark = pytest.mark.data

EXAMPLE = Path(__file__).parents[2] / "examples" / "gurbani"
FIELDS = ["--text-field", "translit", "--index-field", "gurmukhi", "--section-field", "ang", "--group-field", "shabad"]


class Example:
    """A copy of the example with its lock, and no golden files."""

    def __init__(self, folder, corpus):
        self.folder, self.corpus, self.contract = folder, corpus, folder / "contract"
        self.environment = {"CORPUS": str(corpus), "SEARCHPROOF_CACHE": str(folder / ".cache")}
        shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns(".*", "golden_*", "_meta.json", "cases"))

    def run(self, command, *flags, **environment):
        config, out = self.folder / "contract.toml", self.folder / ".out" / command
        flags = ("--config", config, "--out", out, "--json", "-", *flags)
        return searchproof("contract", command, *flags, env=self.environment | environment)


@pytest.fixture(scope="module")
def example(data, tmp_path_factory):
    """After the steps of `make contract-record`."""
    example = Example(tmp_path_factory.mktemp("example") / "gurbani", data / "sggs" / "corpus.jsonl.gz")
    subprocess.run([sys.executable, example.folder / "contract_code" / "cases.py", example.corpus], check=True)
    for done in example.run("record", "--dataset", example.corpus), example.run("openapi"):
        assert done.code == 0, done.out + done.err
    return example


def test_a_fresh_recording_is_the_contract_that_was_locked(example):
    verified = example.run("verify-lock")
    assert verified.code == 0, f"{verified.summary['findings']}\nIf that is meant: make contract-lock"
    files = json.loads((example.contract / "_meta.json").read_text())["files"]
    assert files["golden_search.ndjson"] >= 68
    assert files["golden_ratio.ndjson"] >= 49
    assert files["golden_verify.ndjson"] >= 18
    assert sum(files[f"golden_{suite}.ndjson"] for suite in ("section", "group", "pick")) >= 27
    assert files["golden_statistics.ndjson"] and files["golden_pauses.ndjson"]


def test_another_process_gives_the_same_bytes(example):
    checked = example.run("check", "--strict", "--dataset", example.corpus)
    assert checked.code == 0, checked.out
    assert checked.summary["metrics"]["identical"] == checked.summary["metrics"]["records"]


def test_the_verifications_meet_every_verdict(example):
    golden = (example.contract / "golden_verify.ndjson").read_text(encoding="utf-8")
    assert all(f'"{verdict}"' in golden for verdict in ("verbatim", "variant", "wrong-section", "not-found"))


def test_the_javascript_fold_gives_the_same_bytes_for_the_whole_vocabulary(example):
    port = shlex.join(["node", (example.folder / "contract_code" / "port.mjs").as_posix()])
    checked = example.run("check", "--only", "fold", "--strict", "--command", port)
    assert checked.code == 0, checked.out
    assert checked.summary["metrics"]["identical"] > 50_000


def test_a_fuzz_of_the_inferred_openapi_finds_no_server_error(example, monkeypatch):
    monkeypatch.setenv("SEARCHPROOF_CACHE", example.environment["SEARCHPROOF_CACHE"])
    with server_process("--corpus", example.corpus, *FIELDS) as (_, url):
        assert fuzz(example.contract / "openapi.json", url) == 5


def test_the_inferred_openapi_is_valid(example):
    document = json.loads((example.contract / "openapi.json").read_text(encoding="utf-8"))
    OpenAPIV31SpecValidator(document).validate()
    parameters = document["paths"]["/search"]["get"]["parameters"]
    assert {parameter["name"]: parameter["required"] for parameter in parameters} == {"q": True, "k": False}


@pytest.mark.engines
def test_the_http_suites_hold_through_nginx_in_front_of_two_servers(example, monkeypatch):
    monkeypatch.setenv("SEARCHPROOF_CACHE", example.environment["SEARCHPROOF_CACHE"])
    flags, token = ["--corpus", example.corpus, *FIELDS], os.urandom(8).hex()
    with (
        server_process(*flags) as (first, first_url),
        server_process(*flags) as (second, second_url),
        gateway("nginx", [first_url, second_url], token) as base,
    ):

        def check(key=token):
            return example.run("check", "--base", base, "--header", "Authorization: Bearer ${TOKEN}", TOKEN=key)

        checked = check()
        assert checked.code == 0, checked.out
        assert checked.summary["metrics"]["identical"] >= 68
        assert "ratio" in checked.summary["metrics"]["skipped"]
        upstreams = Path("nginx/upstreams.log").read_text().split()
        assert {f"http://{address}" for address in upstreams} == {first_url, second_url}

        refused = check("not-the-token")
        assert (refused.code, refused.summary["metrics"]["changed"]) == (3, 0)
        assert "http-401" in refused.summary["findings"][0]["data"]["by_kind"]

        first.kill()
        first.wait()
        assert check().code == 0, "the other server answers for it"

        second.kill()
        second.wait()
        outage = check()
        assert (outage.code, outage.summary["metrics"]["changed"]) == (3, 0)
        assert "http-502" in outage.out
